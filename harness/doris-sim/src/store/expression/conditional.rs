//! Comparisons, logical operators, and the functions that choose among their arguments.

use std::cmp::Ordering;

use super::arithmetic::{coerce_text_literal, get_decimal_scale};
use super::{Call, Node, Value, encode_boolean, is_true};
use crate::error::Outcome;
use crate::store::predicate::like;
use crate::value::Type;

pub(super) fn bind_call(call: &Call<'_>) -> Outcome<Option<Node>> {
    let node = match (call.name, call.arguments.len()) {
        ("=", 2) => bind_comparison(call, Ordering::is_eq)?,
        ("<>", 2) => bind_comparison(call, Ordering::is_ne)?,
        ("<", 2) => bind_comparison(call, Ordering::is_lt)?,
        ("<=", 2) => bind_comparison(call, Ordering::is_le)?,
        (">", 2) => bind_comparison(call, Ordering::is_gt)?,
        (">=", 2) => bind_comparison(call, Ordering::is_ge)?,
        ("<=>", 2) => {
            let (ty, operands) = coerce_for_comparison(call)?;
            Node::from_function(Type::Boolean, operands, move |values| {
                let order = ty.compare_nullable(values[0].as_deref(), values[1].as_deref());
                Ok(Some(encode_boolean(order.is_eq())))
            })
        }
        ("IS NULL" | "isnull", 1) => Node::from_function(Type::Boolean, call.arguments.clone(), |values| {
            Ok(Some(encode_boolean(values[0].is_none())))
        }),
        ("LIKE", 2) => Node::from_strict_function(Type::Boolean, call.cast_arguments(&[Type::String])?, |values| {
            let text = String::from_utf8_lossy(&values[0]);
            let pattern = Vec::from_iter(String::from_utf8_lossy(&values[1]).chars());
            Ok(Some(encode_boolean(like(&text, &pattern))))
        }),
        ("NOT", 1) => Node::from_strict_function(Type::Boolean, call.cast_arguments(&[Type::Boolean])?, |values| {
            Ok(Some(encode_boolean(values[0] == b"0")))
        }),
        ("AND", _) => bind_junction(call, false)?,
        ("OR", _) => bind_junction(call, true)?,
        ("if", 3) => {
            let ty = find_result_type(call, &call.arguments[1..])?;
            Node::from_function(ty, call.cast_arguments(&[Type::Boolean, ty])?, |mut values| {
                let index = if is_true(&values[0]) { 1 } else { 2 };
                Ok(values.swap_remove(index))
            })
        }
        ("coalesce", 1..) | ("ifnull" | "nvl", 2) => {
            let ty = find_result_type(call, &call.arguments)?;
            Node::from_function(ty, call.cast_arguments(&[ty])?, |values| {
                Ok(values.into_iter().flatten().next())
            })
        }
        ("nullif", 2) => {
            let ty = find_result_type(call, &call.arguments)?;
            Node::from_function(ty, call.cast_arguments(&[ty])?, move |mut values| {
                let order = ty.compare_nullable(values[0].as_deref(), values[1].as_deref());
                Ok(values.swap_remove(0).filter(|_| order.is_ne()))
            })
        }
        _ => return Ok(None),
    };
    Ok(Some(node))
}

fn bind_comparison(call: &Call<'_>, is_satisfied: fn(Ordering) -> bool) -> Outcome<Node> {
    let (ty, operands) = coerce_for_comparison(call)?;
    Ok(Node::from_strict_function(Type::Boolean, operands, move |values| {
        let order = ty.compare(&values[0], &values[1]);
        Ok(Some(encode_boolean(is_satisfied(order))))
    }))
}

/// Returns the type whose ordering applies, and the operands.
fn coerce_for_comparison(call: &Call<'_>) -> Outcome<(Type, Vec<Node>)> {
    let has_type = |is_match: fn(Type) -> bool| {
        let mut operands = call.arguments.iter().filter(|operand| !operand.is_null_literal());
        operands.any(|operand| is_match(operand.ty))
    };
    let ty = if has_type(|ty| ty == Type::Json) {
        return Err(call.build_signature_error());
    } else if has_type(Type::is_time) {
        Type::DateTime { scale: 6 }
    } else if !has_type(|ty| !ty.is_text()) {
        Type::String
    } else if has_type(|ty| ty == Type::Boolean) && has_type(Type::is_text) {
        Type::Boolean
    } else {
        let operands = Vec::from_iter(call.arguments.iter().map(coerce_text_literal));
        if operands.iter().all(|operand| get_decimal_scale(operand.ty).is_some()) {
            // This ordering is exact for numbers of any scale.
            return Ok((Type::BIGINT, operands));
        }
        Type::Double
    };
    Ok((ty, call.cast_arguments(&[ty])?))
}

/// `decisive` is the value of an operand that determines the result.
fn bind_junction(call: &Call<'_>, decisive: bool) -> Outcome<Node> {
    let operands = call.cast_arguments(&[Type::Boolean])?;
    Ok(Node::from_function(Type::Boolean, operands, move |values| {
        let decisive_value: Value = Some(encode_boolean(decisive));
        if values.contains(&decisive_value) {
            return Ok(decisive_value);
        }
        Ok((!values.contains(&None)).then(|| encode_boolean(!decisive)))
    }))
}

fn find_result_type(call: &Call<'_>, alternatives: &[Node]) -> Outcome<Type> {
    let mut types = alternatives
        .iter()
        .filter(|node| !node.is_null_literal())
        .map(|node| node.ty);
    let first = types.next().unwrap_or(Type::TINYINT);
    types
        .try_fold(first, find_wider_type)
        .ok_or_else(|| call.build_signature_error())
}

fn find_wider_type(left: Type, right: Type) -> Option<Type> {
    use Type::{Boolean, Date, DateTime, Double, Integer, Json};
    Some(match (left, right) {
        _ if left.is_text() || right.is_text() => Type::String,
        _ if left == right => left,
        (DateTime { scale: left }, DateTime { scale: right }) => DateTime { scale: left.max(right) },
        (Date, wider @ DateTime { .. }) | (wider @ DateTime { .. }, Date) => wider,
        (Date | DateTime { .. } | Json, _) | (_, Date | DateTime { .. } | Json) => return None,
        (Integer { bits: left }, Integer { bits: right }) => Integer { bits: left.max(right) },
        (Boolean, wider @ Integer { .. }) | (wider @ Integer { .. }, Boolean) => wider,
        _ => match (get_decimal_scale(left), get_decimal_scale(right)) {
            (Some(left), Some(right)) => Type::from_decimal_scale(left.max(right)),
            _ => Double,
        },
    })
}

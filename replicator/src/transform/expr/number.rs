//! Arithmetic. A result that outgrows its type is a fault, and a division by zero is NULL.

use sqlparser::ast::BinaryOperator::{self, Divide, Minus, Multiply, Plus};

use super::digits::{self, decimal, overflow, scale, whole};
use super::node::{Code, Compiled, Gap, Node, Outcome, code, map};
use crate::model::ColumnType::{self, BigInt, Decimal, Double, Float, Int};

pub fn literal(text: &str) -> Compiled {
    let unreadable = || format!("{text} is not a number of at most {} digits", digits::MOST);
    if text.contains(['e', 'E']) {
        let value: f64 = text.parse().map_err(|_| unreadable())?;
        return Ok(Node::Float(code(move |_| Ok(value)), Double));
    }
    let (before, after) = text.split_once('.').unwrap_or((text, ""));
    let (before, after) = (before.trim_start_matches('0').len(), after.len());
    let is_short = before + after <= digits::MOST.into();
    let value = digits::parse(text, after as u16)
        .filter(|_| is_short)
        .ok_or_else(unreadable)?;
    let integer = [Int, BigInt]
        .into_iter()
        .find(|&kind| after == 0 && digits::fits(value, kind));
    Ok(Node::Exact(
        code(move |_| Ok(value)),
        integer.unwrap_or(decimal(before as u16, after as u16)),
    ))
}

pub fn checked(value: Code<i128>, kind: ColumnType) -> Node {
    Node::Exact(
        map(value, move |value| {
            if digits::fits(value, kind) {
                Ok(value)
            } else {
                Err(overflow())
            }
        }),
        kind,
    )
}

pub fn floating(value: Code<f64>, kind: ColumnType) -> Node {
    let narrow = |value: f64| check_overflow(f64::from(value as f32), [value]);
    Node::Float(if kind == Float { map(value, narrow) } else { value }, kind)
}

fn check_overflow<const N: usize>(result: f64, operands: [f64; N]) -> Outcome<f64> {
    let has_overflowed = result.is_infinite() && operands.iter().all(|operand| operand.is_finite());
    if has_overflowed { Err(overflow()) } else { Ok(result) }
}

/// The narrowest type that holds two kinds of number.
pub fn common(a: ColumnType, b: ColumnType) -> ColumnType {
    match (a, b) {
        _ if a == b => a,
        (Double, _) | (_, Double) | (Float, Decimal { .. }) | (Decimal { .. }, Float) => Double,
        (Float, _) | (_, Float) => Float,
        (Decimal { .. }, _) | (_, Decimal { .. }) => decimal(whole(a).max(whole(b)), scale(a).max(scale(b))),
        _ if whole(a) > whole(b) || b == ColumnType::Boolean => a,
        _ => b,
    }
}

pub fn arithmetic(left: &Node, operator: &BinaryOperator, right: &Node) -> Compiled {
    let (a, b) = (left.float()?, right.float()?);
    if matches!(left, Node::Null) || matches!(right, Node::Null) {
        return Ok(Node::Null);
    }
    let kind = common(left.kind(), right.kind());
    if !matches!(kind, Float | Double) {
        return exact(left, operator, right, kind);
    }
    let apply: fn(f64, f64) -> Option<f64> = match operator {
        Plus => |a, b| Some(a + b),
        Minus => |a, b| Some(a - b),
        Multiply => |a, b| Some(a * b),
        Divide => |a, b| (b != 0.0).then(|| a / b),
        _ => |a, b| (b != 0.0).then(|| a % b),
    };
    let result = code(move |frame| {
        let (a, b) = (a(frame)?, b(frame)?);
        check_overflow(apply(a, b).ok_or(Gap::Null)?, [a, b])
    });
    Ok(floating(result, kind))
}

fn exact(left: &Node, operator: &BinaryOperator, right: &Node, shared: ColumnType) -> Compiled {
    type Apply = fn(i128, i128) -> Option<i128>;
    let (a, b, both) = (left.kind(), right.kind(), scale(shared));
    let sum = decimal(whole(shared) + 1, both);
    // The scales to take the operands in, and the type if one of them is a decimal.
    let (apply, scales, kind): (Apply, _, _) = match operator {
        Plus => (i128::checked_add, (both, both), sum),
        Minus => (i128::checked_sub, (both, both), sum),
        Multiply => (
            i128::checked_mul,
            (scale(a), scale(b)),
            decimal(whole(a) + whole(b), scale(a) + scale(b)),
        ),
        // The quotient keeps the dividend's scale.
        Divide => (
            i128::checked_div,
            (scale(a) + scale(b), scale(b)),
            decimal(whole(a) + scale(b), scale(a)),
        ),
        _ => (i128::checked_rem, (both, both), shared),
    };
    if scale(kind) > digits::MOST {
        return Err(format!("a product has more than {} decimal places", digits::MOST));
    }
    let (a, b) = (left.exact(scales.0)?, right.exact(scales.1)?);
    let value = code(move |frame| {
        let (a, b) = (a(frame)?, b(frame)?);
        apply(a, b).ok_or_else(|| if b == 0 { Gap::Null } else { overflow() })
    });
    Ok(checked(
        value,
        if matches!(shared, Decimal { .. }) {
            kind
        } else {
            common(shared, Int)
        },
    ))
}

/// A function that keeps its argument's type.
pub fn unary(number: &Node, exact: fn(i128) -> i128, float: fn(f64) -> f64) -> Compiled {
    match number.clone() {
        Node::Null => Ok(Node::Null),
        Node::Exact(value, kind) if kind != ColumnType::Boolean => {
            Ok(checked(map(value, move |value| Ok(exact(value))), kind))
        }
        Node::Float(value, kind) => Ok(Node::Float(map(value, move |value| Ok(float(value))), kind)),
        other => other.mismatch("a number"),
    }
}

pub fn floor(number: &Node) -> Compiled {
    match number.clone() {
        Node::Exact(value, Decimal { precision, scale }) => {
            let floor = map(value, move |value| Ok(value.div_euclid(digits::unit(scale))));
            Ok(Node::Exact(floor, decimal(precision, 0)))
        }
        other => unary(&other, |value| value, f64::floor),
    }
}

pub fn negate(number: &Node) -> Compiled {
    unary(number, |value| -value, |value| -value)
}

pub fn ceil(number: &Node) -> Compiled {
    match number.clone() {
        decimal @ Node::Exact(_, Decimal { .. }) => negate(&floor(&negate(&decimal)?)?),
        other => unary(&other, |value| value, f64::ceil),
    }
}

/// A half goes away from zero. With negative `places`, digits before the point become zeros.
pub fn round(number: &Node, places: i8) -> Compiled {
    let (kept, zeros) = (
        u16::from(places.max(0).unsigned_abs()),
        u16::from(places.min(0).unsigned_abs()),
    );
    let round = move |value, scale: u16| digits::shifted(digits::rounded(value, scale - kept + zeros), zeros);
    match number.clone() {
        Node::Exact(_, kind) if zeros == 0 && kept >= scale(kind) => Ok(number.clone()),
        Node::Exact(value, kind) => {
            let rounded = if matches!(kind, Decimal { .. }) {
                decimal(whole(kind) + 1, kept)
            } else {
                kind
            };
            Ok(checked(map(value, move |value| round(value, scale(kind))), rounded))
        }
        Node::Float(value, kind) => {
            let rounded = code(move |frame| {
                let value = value(frame)?;
                let Some(exact) = digits::from_float(value, kind, kept + 1, frame.spare) else {
                    return Ok(value);
                };
                Ok(digits::to_float(round(exact, kept + 1)?, kept, frame.spare))
            });
            Ok(floating(rounded, kind))
        }
        Node::Null => Ok(Node::Null),
        other => other.mismatch("a number"),
    }
}

//! Arithmetic. A text operand is a DOUBLE, and so is the quotient of two integers.

use super::{Call, Node, Value, parse_value};
use crate::error::{DorisError, Outcome, doris_error};
use crate::sql::Literal;
use crate::value::{MAX_DECIMAL_PRECISION, Type, is_plain_number, parse_unscaled};

/// The default of `div_precision_increment`.
const DIVISION_SCALE_INCREMENT: u8 = 4;

#[derive(Clone, Copy, PartialEq)]
enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

pub(super) fn bind_call(call: &Call<'_>) -> Outcome<Option<Node>> {
    let node = match (call.name, call.arguments.len()) {
        ("+", 2) => bind_operator(call, Operator::Add)?,
        ("-", 2) => bind_operator(call, Operator::Subtract)?,
        ("*", 2) => bind_operator(call, Operator::Multiply)?,
        ("/", 2) => bind_operator(call, Operator::Divide)?,
        ("%" | "mod", 2) => bind_operator(call, Operator::Remainder)?,
        ("DIV", 2) => {
            let bits = find_integer_bits(&call.arguments).unwrap_or(64);
            bind_integers(call, Operator::Divide, bits)?
        }
        ("abs", 1) => {
            let is_exact = get_decimal_scale(call.arguments[0].ty).is_some();
            let ty = if is_exact { call.arguments[0].ty } else { Type::Double };
            Node::from_strict_function(ty, call.cast_arguments(&[ty])?, |values| {
                let magnitude = values[0].strip_prefix(b"-").unwrap_or(&values[0]);
                Ok(Some(magnitude.to_vec()))
            })
        }
        ("floor", 1) => match call.arguments[0].ty {
            Type::Decimal { scale, .. } => {
                let ty = Type::from_decimal_scale(0);
                Node::from_strict_function(ty, call.arguments.clone(), move |values| {
                    let one = 10_i128.pow(scale.into());
                    Ok(parse_unscaled(&values[0]).and_then(|unscaled| encode_number(ty, unscaled.div_euclid(one))))
                })
            }
            _ => Node::from_strict_function(Type::Double, call.cast_arguments(&[Type::Double])?, |values| {
                Ok(encode_number(Type::Double, parse_value::<f64>(&values[0])?.floor()))
            }),
        },
        _ => return Ok(None),
    };
    Ok(Some(node))
}

/// The narrowest type that holds a numeric literal.
pub(super) fn infer_literal_type(digits: &str) -> Type {
    if !is_plain_number(digits.as_bytes()) {
        return Type::Double;
    }
    let candidates = match digits.split_once('.') {
        None => Vec::from([8, 16, 32, 64, 128].map(|bits| Type::Integer { bits })),
        Some((_, fraction)) => {
            let scale = u8::try_from(fraction.len()).ok();
            let scale = scale.filter(|scale| *scale <= MAX_DECIMAL_PRECISION);
            Vec::from_iter(scale.map(Type::from_decimal_scale))
        }
    };
    let narrowest = candidates
        .into_iter()
        .find(|ty| ty.value_of(digits.as_bytes()).is_some());
    narrowest.unwrap_or(Type::Double)
}

/// Beside a number, the FE reads a quoted number as a numeric literal.
pub(super) fn coerce_text_literal(node: &Node) -> Node {
    match node.get_text_literal() {
        Some(text) if is_plain_number(text.as_bytes()) => Node::from_literal(&Literal::Number(text.to_owned())),
        _ => node.clone(),
    }
}

/// `None` unless `ty` is an exact number.
pub(super) fn get_decimal_scale(ty: Type) -> Option<u8> {
    match ty {
        Type::Boolean | Type::Integer { .. } => Some(0),
        Type::Decimal { scale, .. } => Some(scale),
        _ => None,
    }
}

/// The width of the widest operand, or `None` if one is not an integer.
fn find_integer_bits(operands: &[Node]) -> Option<u8> {
    operands.iter().try_fold(8_u8, |widest, operand| match operand.ty {
        Type::Boolean => Some(widest),
        Type::Integer { bits } => Some(widest.max(bits)),
        _ => None,
    })
}

fn bind_operator(call: &Call<'_>, operator: Operator) -> Outcome<Node> {
    let operands = Vec::from_iter(call.arguments.iter().map(coerce_text_literal));
    let scales = (get_decimal_scale(operands[0].ty), get_decimal_scale(operands[1].ty));
    match (find_integer_bits(&operands), scales) {
        (Some(bits), _) if operator != Operator::Divide => {
            let promoted_bits = if bits < 64 { bits * 2 } else { bits };
            bind_integers(call, operator, promoted_bits)
        }
        (None, (Some(left_scale), Some(right_scale))) => bind_decimals(operands, operator, left_scale, right_scale),
        _ => bind_doubles(call, operator),
    }
}

/// An overflow wraps around, and a division by zero is NULL.
fn bind_integers(call: &Call<'_>, operator: Operator, bits: u8) -> Outcome<Node> {
    let ty = Type::Integer { bits };
    let unused_bits = 128 - bits;
    let operands = call.cast_arguments(&[ty])?;
    Ok(Node::from_strict_function(ty, operands, move |values| {
        let left: i128 = parse_value(&values[0])?;
        let right: i128 = parse_value(&values[1])?;
        let result = match operator {
            Operator::Add => Some(left.wrapping_add(right)),
            Operator::Subtract => Some(left.wrapping_sub(right)),
            Operator::Multiply => Some(left.wrapping_mul(right)),
            Operator::Divide => left.checked_div(right),
            Operator::Remainder => left.checked_rem(right),
        };
        Ok(result.and_then(|result| encode_number(ty, (result << unused_bits) >> unused_bits)))
    }))
}

fn bind_doubles(call: &Call<'_>, operator: Operator) -> Outcome<Node> {
    let operands = call.cast_arguments(&[Type::Double])?;
    Ok(Node::from_strict_function(Type::Double, operands, move |values| {
        let left: f64 = parse_value(&values[0])?;
        let right: f64 = parse_value(&values[1])?;
        let result = match operator {
            Operator::Add => left + right,
            Operator::Subtract => left - right,
            Operator::Multiply => left * right,
            Operator::Divide | Operator::Remainder if right == 0.0 => return Ok(None),
            Operator::Divide => left / right,
            Operator::Remainder => left % right,
        };
        Ok(encode_number(Type::Double, result))
    }))
}

fn bind_decimals(operands: Vec<Node>, operator: Operator, left_scale: u8, right_scale: u8) -> Outcome<Node> {
    // Each unscaled operand is first multiplied by ten to the power of its shift.
    let (scale, left_shift, right_shift) = match operator {
        Operator::Multiply => (left_scale + right_scale, 0, 0),
        Operator::Divide => (
            left_scale + DIVISION_SCALE_INCREMENT,
            right_scale + DIVISION_SCALE_INCREMENT,
            0,
        ),
        _ => {
            let scale = left_scale.max(right_scale);
            (scale, scale - left_scale, scale - right_scale)
        }
    };
    if scale.max(left_shift) > MAX_DECIMAL_PRECISION {
        return Err(DorisError::not_implemented(format_args!(
            "a DECIMAL result with scale {scale}"
        )));
    }
    let ty = Type::from_decimal_scale(scale);
    Ok(Node::from_strict_function(ty, operands, move |values| {
        let build_overflow_error =
            || doris_error!("[ARITHMETIC_OVERFLOW_ERRROR]Arithmetic overflow, result type: {ty}");
        let read_operand = |index: usize, shift: u8| -> Outcome<i128> {
            let factor = 10_i128.pow(shift.into());
            let shifted = parse_unscaled(&values[index]).and_then(|unscaled| unscaled.checked_mul(factor));
            shifted.ok_or_else(build_overflow_error)
        };
        let left = read_operand(0, left_shift)?;
        let right = read_operand(1, right_shift)?;
        let unscaled = match operator {
            Operator::Add => left.checked_add(right),
            Operator::Subtract => left.checked_sub(right),
            Operator::Multiply => left.checked_mul(right),
            Operator::Divide | Operator::Remainder if right == 0 => return Ok(None),
            Operator::Divide => left.checked_div(right),
            Operator::Remainder => left.checked_rem(right),
        };
        let result = unscaled.and_then(|unscaled| encode_number(ty, format_args!("{unscaled}e-{scale}")));
        result.map(Some).ok_or_else(build_overflow_error)
    }))
}

fn encode_number(ty: Type, number: impl std::fmt::Display) -> Value {
    ty.value_of(number.to_string().as_bytes())
}

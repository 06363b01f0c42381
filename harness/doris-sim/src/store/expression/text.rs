//! String functions. Positions and lengths count characters, except in `length`.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::{Call, Node, Value, parse_value};
use crate::error::Outcome;
use crate::value::Type;

const INT: Type = Type::Integer { bits: 32 };
const TEXT: Type = Type::String;

type TextFunction = fn(&[Vec<u8>]) -> Outcome<Value>;

pub(super) fn bind_call(call: &Call<'_>) -> Outcome<Option<Node>> {
    let (parameters, result_type, function): (&[Type], Type, TextFunction) = match (call.name, call.arguments.len()) {
        ("concat", 1..) => (&[TEXT], TEXT, |values| Ok(Some(values.concat()))),
        ("replace", 3) => (&[TEXT], TEXT, replace_text),
        ("substr" | "substring", 2 | 3) => (&[TEXT, INT], TEXT, take_substring),
        ("lpad", 3) => (&[TEXT, INT, TEXT], TEXT, pad_left),
        ("lower" | "lcase", 1) => (&[TEXT], TEXT, |values| Ok(Some(values[0].to_ascii_lowercase()))),
        ("upper" | "ucase", 1) => (&[TEXT], TEXT, |values| Ok(Some(values[0].to_ascii_uppercase()))),
        ("length", 1) => (&[TEXT], INT, |values| Ok(Some(values[0].len().to_string().into()))),
        ("hex", 1) if call.arguments[0].ty.is_text() => (&[TEXT], TEXT, encode_hex),
        ("hex", 1) => return Err(call.build_signature_error()),
        ("unhex", 1) => (&[TEXT], TEXT, decode_hex),
        ("to_base64", 1) => (&[TEXT], TEXT, |values| {
            Ok(Some(BASE64_STANDARD.encode(&values[0]).into()))
        }),
        ("from_base64", 1) => (&[TEXT], TEXT, |values| Ok(BASE64_STANDARD.decode(&values[0]).ok())),
        _ => return Ok(None),
    };
    let arguments = call.cast_arguments(parameters)?;
    Ok(Some(Node::from_strict_function(result_type, arguments, function)))
}

fn replace_text(values: &[Vec<u8>]) -> Outcome<Value> {
    let text = &values[0];
    let pattern = &values[1];
    if pattern.is_empty() {
        return Ok(Some(text.clone()));
    }
    let mut result = Vec::new();
    let mut copied_length = 0;
    for start in memchr::memmem::find_iter(text, pattern) {
        result.extend_from_slice(&text[copied_length..start]);
        result.extend_from_slice(&values[2]);
        copied_length = start + pattern.len();
    }
    result.extend_from_slice(&text[copied_length..]);
    Ok(Some(result))
}

/// The position counts from 1, or from the end if it is negative.
fn take_substring(values: &[Vec<u8>]) -> Outcome<Value> {
    let text = String::from_utf8_lossy(&values[0]);
    let position: i64 = parse_value(&values[1])?;
    let length = values.get(2).map_or(Ok(i64::MAX), |length| parse_value(length))?;
    let start = if position < 0 {
        text.chars().count() as i64 + position
    } else {
        position - 1
    };
    let (Ok(start), Ok(length)) = (usize::try_from(start), usize::try_from(length)) else {
        return Ok(Some(Vec::new()));
    };
    Ok(Some(String::from_iter(text.chars().skip(start).take(length)).into()))
}

fn pad_left(values: &[Vec<u8>]) -> Outcome<Value> {
    let text = String::from_utf8_lossy(&values[0]);
    let padding = String::from_utf8_lossy(&values[2]);
    let Ok(length) = usize::try_from(parse_value::<i32>(&values[1])?) else {
        return Ok(None);
    };
    let missing_count = length.saturating_sub(text.chars().count());
    if missing_count > 0 && padding.is_empty() {
        return Ok(Some(Vec::new()));
    }
    let characters = padding.chars().cycle().take(missing_count).chain(text.chars());
    Ok(Some(String::from_iter(characters.take(length)).into()))
}

fn encode_hex(values: &[Vec<u8>]) -> Outcome<Value> {
    Ok(Some(hex::encode_upper(&values[0]).into()))
}

/// Invalid input gives an empty string.
fn decode_hex(values: &[Vec<u8>]) -> Outcome<Value> {
    Ok(Some(hex::decode(&values[0]).unwrap_or_default()))
}

//! Date and time functions. A result out of range fails the load, as in Doris 4.1; older releases return NULL.

use jiff::civil::{DateTime, datetime};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

use super::{Call, Node, Value, parse_value};
use crate::error::{DorisError, Outcome, doris_error, require};
use crate::value::{Type, time};

const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);
const MICROSECOND_TYPE: Type = Type::DateTime { scale: 6 };
const SECOND_TYPE: Type = Type::DateTime { scale: 0 };

const MILLISECOND: i64 = 1000;
const SECOND: i64 = 1000 * MILLISECOND;
const DAY: i64 = 86_400 * SECOND;

/// The prefixes of the `_add` and `_sub` functions, with their lengths in microseconds.
const UNITS: [(&str, i64); 7] = [
    ("microseconds", 1),
    ("milliseconds", MILLISECOND),
    ("seconds", SECOND),
    ("minutes", 60 * SECOND),
    ("hours", 3600 * SECOND),
    ("days", DAY),
    ("date", DAY),
];

pub(super) fn bind_call(call: &Call<'_>) -> Outcome<Option<Node>> {
    let node = match (call.name, call.arguments.len()) {
        ("from_second", 1) => bind_from_epoch(call, SECOND, SECOND_TYPE)?,
        ("from_millisecond", 1) => bind_from_epoch(call, MILLISECOND, Type::DateTime { scale: 3 })?,
        ("from_microsecond", 1) => bind_from_epoch(call, 1, MICROSECOND_TYPE)?,
        ("from_unixtime", 1) => bind_from_epoch(call, SECOND, SECOND_TYPE)?.cast(Type::String, call.zone)?,
        ("from_unixtime", 2) => bind_format(call, bind_from_epoch(call, SECOND, SECOND_TYPE)?)?,
        ("date_format", 2) => bind_format(call, call.arguments[0].clone().cast(MICROSECOND_TYPE, call.zone)?)?,
        ("convert_tz", 3) => bind_convert_tz(call)?,
        ("date" | "to_date", 1) => call.arguments[0].clone().cast(Type::Date, call.zone)?,
        ("now" | "current_timestamp", 0) => {
            let now = call.zone.to_datetime(Timestamp::now());
            Node::from_constant(SECOND_TYPE, encode_time(SECOND_TYPE, now))
        }
        (name, 2) => {
            let (unit_name, sign) = match name.split_once('_') {
                Some((unit_name, "add")) => (unit_name, 1),
                Some((unit_name, "sub")) => (unit_name, -1),
                _ => return Ok(None),
            };
            let Some((_, unit)) = UNITS.into_iter().find(|(known, _)| *known == unit_name) else {
                return Ok(None);
            };
            bind_addition(call, sign * unit)?
        }
        _ => return Ok(None),
    };
    Ok(Some(node))
}

/// The type as which a function reads the argument `node`.
fn infer_time_type(node: &Node) -> Type {
    match node.get_text_literal() {
        _ if node.ty.is_time() => node.ty,
        Some(text) if !text.contains(':') => Type::Date,
        Some(text) if !text.contains('.') => SECOND_TYPE,
        _ => MICROSECOND_TYPE,
    }
}

/// The first argument counts from 1970, in units of `unit` microseconds.
fn bind_from_epoch(call: &Call<'_>, unit: i64, ty: Type) -> Outcome<Node> {
    let count = call.arguments[0].clone().cast(Type::BIGINT, call.zone)?;
    let name = call.name.to_owned();
    let zone = call.zone.clone();
    Ok(Node::from_strict_function(ty, vec![count], move |values| {
        let count: i64 = parse_value(&values[0])?;
        let utc_time = add_units(EPOCH, count, unit).filter(|_| count >= 0);
        let local_time = utc_time.and_then(|time| convert_zone(time, &TimeZone::UTC, &zone));
        let result = local_time.and_then(|time| encode_time(ty, time));
        require!(result.is_some(), "[E-218]Operation {name} of {count} out of range");
        Ok(result)
    }))
}

/// `unit` is in microseconds, and negative for a subtraction.
fn bind_addition(call: &Call<'_>, unit: i64) -> Outcome<Node> {
    let ty = match infer_time_type(&call.arguments[0]) {
        _ if unit.abs() < SECOND => MICROSECOND_TYPE,
        Type::Date if unit.abs() < DAY => SECOND_TYPE,
        ty => ty,
    };
    let arguments = call.cast_arguments(&[ty, Type::BIGINT])?;
    let name = call.name.to_owned();
    Ok(Node::from_strict_function(ty, arguments, move |values| {
        let start: DateTime = parse_value(&values[0])?;
        let count: i64 = parse_value(&values[1])?;
        require!(
            i32::try_from(count).is_ok(),
            "[INVALID_ARGUMENT]the amount {count} of {name} overflows INT, which is its type in Doris 2.1 and 3.1"
        );
        let result = add_units(start, count, unit).and_then(|time| encode_time(ty, time));
        require!(
            result.is_some(),
            "[E-218]Operation {name} of {start}, {count} out of range"
        );
        Ok(result)
    }))
}

fn bind_convert_tz(call: &Call<'_>) -> Outcome<Node> {
    let ty = match infer_time_type(&call.arguments[0]) {
        Type::Date => SECOND_TYPE,
        ty => ty,
    };
    let arguments = call.cast_arguments(&[ty, Type::String])?;
    Ok(Node::from_strict_function(ty, arguments, move |values| {
        let parse_zone = |index: usize| {
            let name = String::from_utf8_lossy(&values[index]);
            time::zone(&name)
                .ok_or_else(|| doris_error!("[INVALID_ARGUMENT]Operation convert_tz invalid timezone: {name}"))
        };
        let start: DateTime = parse_value(&values[0])?;
        let converted = convert_zone(start, &parse_zone(1)?, &parse_zone(2)?);
        let result = converted.and_then(|time| encode_time(ty, time));
        require!(result.is_some(), "[E-218]Operation convert_tz of {start} out of range");
        Ok(result)
    }))
}

/// Prints `time` in the format that is the second argument of `call`.
fn bind_format(call: &Call<'_>, time: Node) -> Outcome<Node> {
    let format = call.arguments[1].get_text_literal();
    let format = translate_format(format.ok_or_else(|| call.build_signature_error())?)?;
    Ok(Node::from_strict_function(Type::String, vec![time], move |values| {
        let time: DateTime = parse_value(&values[0])?;
        Ok(Some(time.strftime(&format).to_string().into_bytes()))
    }))
}

/// Translates MySQL's specifiers to those of `strftime`.
fn translate_format(format: &str) -> Outcome<String> {
    let format = match format {
        "yyyyMMdd" => "%Y%m%d",
        "yyyy-MM-dd" => "%Y-%m-%d",
        "yyyy-MM-dd HH:mm:ss" => "%Y-%m-%d %T",
        other => other,
    };
    let mut translated = String::new();
    let mut characters = format.chars();
    while let Some(character) = characters.next() {
        translated.push(character);
        if character != '%' {
            continue;
        }
        match characters.next() {
            Some(same @ ('Y' | 'm' | 'd' | 'H' | 'S' | 'T' | '%')) => translated.push(same),
            Some('i') => translated.push('M'),
            Some('s') => translated.push('S'),
            Some('f') => translated.push_str("6f"),
            _ => return Err(DorisError::not_implemented(format_args!("the date format '{format}'"))),
        }
    }
    Ok(translated)
}

fn add_units(start: DateTime, count: i64, unit: i64) -> Option<DateTime> {
    let duration = SignedDuration::from_micros(count.checked_mul(unit)?);
    start.checked_add(duration).ok()
}

fn convert_zone(start: DateTime, from: &TimeZone, to: &TimeZone) -> Option<DateTime> {
    add_units(start, time::get_zone_shift(start, from, to), SECOND)
}

/// `None` before the year 0.
fn encode_time(ty: Type, time: DateTime) -> Value {
    let text = time.strftime("%Y-%m-%d %H:%M:%S%.6f").to_string();
    let printed_length = match ty {
        Type::DateTime { scale } => "0000-00-00 00:00:00.".len() + usize::from(scale),
        _ => "0000-00-00".len(),
    };
    (time.year() >= 0).then(|| text[..printed_length].trim_end_matches('.').into())
}

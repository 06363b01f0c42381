//! `CAST`. Text that is no number gives NULL. A number that is too large for the type is a fault.

use std::fmt::Write;

use jiff::civil::DateTime;

use super::node::{Code, Compiled, Frame, Gap, Node, Outcome, Piece, code, map, null};
use super::{digits, number};
use crate::model::ColumnType;

/// `to` is a type's name in capitals, and then its numbers.
pub fn cast(value: &Node, to: &str) -> Compiled {
    let mut words = to.split(['(', ',', ')']).map(str::trim).filter(|word| !word.is_empty());
    let name = words.next().unwrap_or_default();
    let sizes: Vec<_> = words.map(|word| word.parse::<u16>().ok()).collect();
    let integer = |kind| Ok(number::checked(truncated(value, 0)?, kind));
    match (name, sizes.as_slice()) {
        ("STRING" | "VARCHAR" | "CHAR", _) => Ok(Node::Text(to_text(value))),
        ("BOOLEAN", []) => to_boolean(value).map(Node::boolean),
        ("TINYINT", []) => integer(ColumnType::TinyInt),
        ("SMALLINT", []) => integer(ColumnType::SmallInt),
        ("INT" | "INTEGER", []) => integer(ColumnType::Int),
        ("BIGINT", []) => integer(ColumnType::BigInt),
        ("FLOAT", []) => Ok(number::floating(to_float(value)?, ColumnType::Float)),
        ("DOUBLE" | "DOUBLE PRECISION", []) => Ok(Node::Float(to_float(value)?, ColumnType::Double)),
        ("DECIMAL" | "NUMERIC", []) => to_decimal(value, 10, 0),
        ("DECIMAL" | "NUMERIC", &[Some(precision)]) => to_decimal(value, precision, 0),
        ("DECIMAL" | "NUMERIC", &[Some(precision), Some(scale)]) => to_decimal(value, precision, scale),
        // Whatever precision is named, Flink CDC keeps the value's digits.
        ("TIMESTAMP", [] | [Some(_)]) => Ok(Node::Time(value.time()?, ColumnType::DateTime { precision: 6 })),
        _ => Err(format!("CAST AS {to} is not supported")),
    }
}

fn from_text<T>(text: Code<Piece>, read: impl Fn(&str) -> Option<T> + Send + Sync + 'static) -> Code<T> {
    code(move |frame| {
        let piece = text(frame)?;
        read(&frame.text[piece]).ok_or(Gap::Null)
    })
}

fn to_boolean(value: &Node) -> Compiled<Code<bool>> {
    match value.clone() {
        Node::Text(text) => Ok(from_text(text, |text| Some(text.eq_ignore_ascii_case("true")))),
        number => Ok(map(number.float()?, |value| Ok(value != 0.0))),
    }
}

fn read_float(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|value: &f64| value.is_finite())
}

fn to_float(value: &Node) -> Compiled<Code<f64>> {
    match value.clone() {
        Node::Text(text) => Ok(from_text(text, read_float)),
        number => number.float(),
    }
}

/// In units of `scale` digits, with any further ones cut off.
fn truncated(value: &Node, scale: u16) -> Compiled<Code<i128>> {
    match value.clone() {
        Node::Null => Ok(null()),
        Node::Exact(value, kind) if digits::scale(kind) > scale => Ok(map(value, move |value| {
            Ok(value / digits::unit(digits::scale(kind) - scale))
        })),
        Node::Exact(..) => value.exact(scale),
        Node::Float(value, kind) => Ok(code(move |frame| {
            digits::from_float(value(frame)?, kind, scale, frame.spare).ok_or_else(digits::overflow)
        })),
        Node::Text(text) => Ok(code(move |frame| {
            let piece = text(frame)?;
            let text = &frame.text[piece];
            if let Some(units) = digits::parse(text.trim(), scale) {
                return Ok(units);
            }
            let number = read_float(text).ok_or(Gap::Null)?;
            digits::from_float(number, ColumnType::Double, scale, frame.spare).ok_or_else(digits::overflow)
        })),
        Node::Time(..) => value.mismatch("a number"),
    }
}

fn to_decimal(value: &Node, precision: u16, scale: u16) -> Compiled {
    if !(scale.max(1)..=digits::MOST).contains(&precision) {
        return Err(format!("there is no DECIMAL({precision}, {scale})"));
    }
    let kind = ColumnType::Decimal { precision, scale };
    // One more digit decides the rounding.
    let extra = u16::from(!matches!(value, Node::Exact(_, from) if digits::scale(*from) <= scale));
    let rounded = map(truncated(value, scale + extra)?, move |value| {
        Ok(digits::rounded(value, extra))
    });
    Ok(number::checked(rounded, kind))
}

/// As Java's `toString` has it, except that a decimal never has an exponent.
pub fn to_text(value: &Node) -> Code<Piece> {
    fn written<T: 'static>(
        value: Code<T>,
        write: impl Fn(T, &mut String) -> std::fmt::Result + Send + Sync + 'static,
    ) -> Code<Piece> {
        code(move |frame: &mut Frame| -> Outcome<Piece> {
            let value = value(frame)?;
            frame.build(|_, out| write(value, out).map_err(|error| Gap::Fault(error.to_string())))
        })
    }
    match value.clone() {
        Node::Null => null(),
        Node::Text(text) => text,
        Node::Exact(value, ColumnType::Boolean) => written(value, |value, out| write!(out, "{}", value == 1)),
        Node::Exact(value, kind) => written(value, move |value, out| {
            digits::write(value, digits::scale(kind), out);
            Ok(())
        }),
        Node::Float(value, ColumnType::Float) => written(value, |value, out| java_float(value as f32, out)),
        Node::Float(value, _) => written(value, java_float),
        Node::Time(value, ColumnType::Date) => written(value, |value, out| write!(out, "{}", value.date())),
        Node::Time(value, _) => written(value, java_time),
    }
}

/// `out` must be empty.
fn java_float<F>(value: F, out: &mut String) -> std::fmt::Result
where
    F: Into<f64> + Copy + std::fmt::Display + std::fmt::UpperExp,
{
    let wide: f64 = value.into();
    if !wide.is_finite() {
        return out.write_str(if wide.is_nan() {
            "NaN"
        } else {
            &"-Infinity"[usize::from(wide > 0.0)..]
        });
    }
    if wide == 0.0 || (1e-3..1e7).contains(&wide.abs()) {
        write!(out, "{value}")
    } else {
        write!(out, "{value:E}")
    }?;
    if !out.contains('.') {
        out.insert_str(out.find('E').unwrap_or(out.len()), ".0");
    }
    Ok(())
}

fn java_time(value: DateTime, out: &mut String) -> std::fmt::Result {
    write!(out, "{}T{:02}:{:02}", value.date(), value.hour(), value.minute())?;
    match (value.second(), value.subsec_nanosecond() / 1000) {
        (0, 0) => Ok(()),
        (second, 0) => write!(out, ":{second:02}"),
        (second, micros) if micros % 1000 == 0 => write!(out, ":{second:02}.{:03}", micros / 1000),
        (second, micros) => write!(out, ":{second:02}.{micros:06}"),
    }
}

//! A column's value in a Kafka message, and whether it equals the text that a query prints.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Deserialize;
use serde_json::value::RawValue;

/// A FLOAT has about seven significant digits, and MySQL prints six.
const FLOAT_TOLERANCE: f64 = 1e-5;
const DATETIME_FORMAT: &str = "%F %T%.f";

/// A column's entry in a Kafka Connect schema.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct FieldSchema {
    pub field: String,
    pub fields: Vec<FieldSchema>,
    #[serde(rename = "type")]
    physical_type: String,
    #[serde(rename = "name")]
    logical_type: Option<String>,
    parameters: Option<serde_json::Map<String, serde_json::Value>>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Null,
    Bool(bool),
    /// The schema says that it is the column's own text.
    PlainText(String),
    /// A number, or a string that may be some encoding of the column's value.
    Other(String),
}

impl Value {
    pub fn decode(json: &RawValue, schema: Option<&FieldSchema>) -> Self {
        let text = match json.get() {
            "null" => return Self::Null,
            "true" => return Self::Bool(true),
            "false" => return Self::Bool(false),
            quoted if quoted.starts_with('"') => serde_json::from_str(quoted).unwrap_or_else(|_| quoted.to_owned()),
            unquoted => unquoted.to_owned(),
        };
        let Some(schema) = schema else { return Self::Other(text) };
        if schema.physical_type == "string" && schema.logical_type.is_none() {
            return Self::PlainText(text);
        }
        let is_quoted = json.get().starts_with('"');
        let decoded = if is_quoted {
            schema.decode_decimal(&text)
        } else {
            schema.decode_time(&text)
        };
        Self::Other(decoded.unwrap_or(text))
    }

    /// `None` for NULL.
    pub fn get_text(&self) -> Option<&str> {
        match self {
            Self::Null => None,
            Self::Bool(value) => Some(if *value { "1" } else { "0" }),
            Self::PlainText(text) | Self::Other(text) => Some(text),
        }
    }

    /// Whether it is the value that the checker shows as `expected`. `None` if the difference may be one of encoding.
    pub fn compare_with(&self, expected: Option<&str>) -> Option<bool> {
        let Some(expected) = expected else {
            return Some(*self == Self::Null);
        };
        let is_shortened = expected.starts_with("...") || expected.ends_with("...");
        match self {
            // A zero date is sent as NULL.
            Self::Null => (!expected.contains("-00")).then_some(false),
            Self::Bool(value) => match expected {
                "0" | "false" => Some(!value),
                "1" | "true" => Some(*value),
                _ => None,
            },
            Self::PlainText(text) | Self::Other(text) if text == expected => Some(true),
            // PostgreSQL sends no unchanged TOAST value.
            Self::PlainText(text) if is_shortened || text == "__debezium_unavailable_value" => None,
            Self::PlainText(text) => {
                let may_be_padded = text.trim_end() == expected.trim_end();
                let may_be_decimal = text.contains('.') && compare_numbers(text, expected) != Some(false);
                let is_numeric = text.parse::<f64>().is_ok();
                (!may_be_padded && !(is_numeric && may_be_decimal)).then_some(false)
            }
            Self::Other(text) => compare_numbers(text, expected),
        }
    }
}

/// Also finds two timestamps equal that differ only in the zeros of their fractions.
fn compare_numbers(actual: &str, expected: &str) -> Option<bool> {
    if trim_fraction(actual) == trim_fraction(expected) {
        return Some(true);
    }
    if let (Ok(actual), Ok(expected)) = (actual.parse::<i128>(), expected.parse::<i128>()) {
        return (actual != expected).then_some(false);
    }
    let actual: f64 = actual.parse().ok()?;
    let expected: f64 = expected.parse().ok()?;
    ((actual - expected).abs() > expected.abs() * FLOAT_TOLERANCE).then_some(false)
}

fn trim_fraction(text: &str) -> &str {
    match text.rsplit_once('.') {
        Some((_, fraction)) if fraction.bytes().all(|byte| byte.is_ascii_digit()) => {
            text.trim_end_matches('0').trim_end_matches('.')
        }
        _ => text,
    }
}

impl FieldSchema {
    /// `text` is the Base64 of the unscaled number, in big-endian two's complement.
    fn decode_decimal(&self, text: &str) -> Option<String> {
        if self.logical_type.as_deref() != Some("org.apache.kafka.connect.data.Decimal") {
            return None;
        }
        let scale: usize = self
            .parameters
            .as_ref()?
            .get("scale")?
            .as_str()?
            .parse::<u16>()
            .ok()?
            .into();
        let bytes = BASE64_STANDARD.decode(text).ok()?;
        let is_negative = bytes.first()? & 0x80 != 0;
        let mut extended = [if is_negative { 0xff } else { 0 }; size_of::<i128>()];
        let start = extended.len().checked_sub(bytes.len())?;
        extended[start..].copy_from_slice(&bytes);
        let magnitude = i128::from_be_bytes(extended).unsigned_abs();
        let digits = format!("{magnitude:0width$}", width = scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        let sign = if is_negative { "-" } else { "" };
        let point = if scale > 0 { "." } else { "" };
        Some(format!("{sign}{whole}{point}{fraction}"))
    }

    fn decode_time(&self, text: &str) -> Option<String> {
        let (microseconds_per_unit, format) = match self.logical_type.as_deref()? {
            "io.debezium.time.Date" | "org.apache.kafka.connect.data.Date" => (86_400_000_000, "%F"),
            "io.debezium.time.Timestamp" | "org.apache.kafka.connect.data.Timestamp" => (1000, DATETIME_FORMAT),
            "io.debezium.time.MicroTimestamp" => (1, DATETIME_FORMAT),
            _ => return None,
        };
        let microseconds = text.parse::<i64>().ok()?.checked_mul(microseconds_per_unit)?;
        Some(
            jiff::Timestamp::from_microsecond(microseconds)
                .ok()?
                .strftime(format)
                .to_string(),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DECIMAL: &str =
        r#"{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","parameters":{"scale":"2"}}"#;
    const TEXT: &str = r#"{"type":"string"}"#;

    #[test]
    fn a_value_is_unequal_only_where_no_encoding_explains_it() {
        let timestamp = r#"{"type":"int64","name":"io.debezium.time.Timestamp"}"#;
        let date = r#"{"type":"int32","name":"io.debezium.time.Date"}"#;
        for (json, schema, expected, outcome) in [
            ("18446744073709551615", "null", Some("18446744073709551615"), Some(true)),
            ("8", "null", Some("7"), Some(false)),
            (r#""12.5""#, "null", Some("12.50"), Some(true)),
            ("0.10000000149", "null", Some("0.1"), None),
            ("true", "null", Some("1"), Some(true)),
            ("null", "null", None, Some(true)),
            ("null", "null", Some("7"), Some(false)),
            ("null", "null", Some("0000-00-00"), None),
            (r#""BOI=""#, DECIMAL, Some("12.50"), Some(true)),
            (r#""+w==""#, DECIMAL, Some("-0.05"), Some(true)),
            (r#""+w==""#, DECIMAL, Some("12.50"), Some(false)),
            (r#""BOI=""#, "null", Some("12.50"), None),
            ("86400500", timestamp, Some("1970-01-02 00:00:00.500"), Some(true)),
            ("31", date, Some("1970-02-01"), Some(true)),
            ("31", "null", Some("1970-02-01"), None),
            (r#""a\"b""#, TEXT, Some("a\"b"), Some(true)),
            (r#""old""#, TEXT, Some("new"), Some(false)),
            (r#""old""#, TEXT, Some("...ld"), None),
            (r#""bmV3""#, "null", Some("new"), None),
        ] {
            let schema: Option<FieldSchema> = serde_json::from_str(schema).unwrap();
            let value = Value::decode(serde_json::from_str(json).unwrap(), schema.as_ref());

            assert_eq!(value.compare_with(expected), outcome, "{json} with {expected:?}");
        }
    }
}

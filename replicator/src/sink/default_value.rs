//! Which values can be the default of an added column. No I/O.
//!
//! Doris keeps a default as text. A frontend validates it, parses it as SQL when it plans a load, and prints it
//! unescaped for `CREATE TABLE ... LIKE`. A backend parses it for each row that is older than the column.

use super::types::LONGEST_VARCHAR;
use super::{DorisType, encode};
use crate::model::ColumnType;

/// The magnitudes that are written without an exponent.
const PLAIN_MAGNITUDES: std::ops::Range<f64> = 1e-4..1e15;

/// The text of a default that survives all of that on every release, and gives older rows exactly `value`.
/// `None` if there is no such text, so that the rows need a repair.
pub fn format_default(value: &str, source_type: ColumnType) -> Option<String> {
    let is_exact = match DorisType::of(source_type, false) {
        // A frontend takes only the text of a double that is exactly a float, which `0.1` is not.
        DorisType::Float => return format_double(value.parse::<f32>().ok()?.into()),
        DorisType::Double => return format_double(value.parse().ok()?),
        DorisType::Varchar { bytes } | DorisType::Char { bytes } => is_exact_text(value, bytes),
        DorisType::String => is_exact_text(value, LONGEST_VARCHAR),
        DorisType::Boolean
        | DorisType::Integer { .. }
        | DorisType::Decimal { .. }
        | DorisType::Date
        | DorisType::DateTime { .. } => encode::is_storable(value, source_type),
        DorisType::Other(_) => false,
    };
    is_exact.then(|| value.to_owned())
}

fn format_double(number: f64) -> Option<String> {
    let is_positive_zero = number.to_bits() == 0;
    if is_positive_zero || PLAIN_MAGNITUDES.contains(&number.abs()) {
        return Some(number.to_string());
    }
    if !number.is_normal() {
        return None;
    }
    // Doris 4 takes `1e20` for a column's name when it plans a load, and `1e+20` for a number.
    let text = format!("{number:e}");
    Some(if text.contains("e-") {
        text
    } else {
        text.replace('e', "e+")
    })
}

fn is_exact_text(text: &str, max_bytes: u32) -> bool {
    // Releases differ on escapes in a default, and `LIKE` encloses it in double quotes.
    let needs_escape = text.contains(|character: char| matches!(character, '"' | '\\') || character.is_control());
    // A backend reads `NULL` as no value, and a frontend finds the clock functions by their text.
    let is_keyword = text.eq_ignore_ascii_case("NULL") || text.to_ascii_uppercase().starts_with("CURRENT_");
    !needs_escape && !is_keyword && text.len() <= max_bytes as usize
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ColumnType::{Date, DateTime, Decimal, Double, Float, Text, Varchar};

    #[test]
    fn a_floating_point_default_is_an_exact_double_with_a_signed_exponent() {
        for (source_type, value, expected) in [
            (Float, "0.5", "0.5"),
            (Float, "0.1", "0.10000000149011612"),
            (Float, "3.4028235e38", "3.4028234663852886e+38"),
            (Double, "0", "0"),
            (Double, "-0.1", "-0.1"),
            (Double, "1e20", "1e+20"),
            (Double, "-1e-05", "-1e-5"),
        ] {
            assert_eq!(format_default(value, source_type).as_deref(), Some(expected));
        }
    }

    #[test]
    fn an_ordinary_default_is_unchanged() {
        for (source_type, value) in [
            (Text, ""),
            (Text, "it's"),
            (Text, "PI"),
            (Varchar { chars: 1 }, "E"),
            (Decimal { precision: 5, scale: 2 }, "-0.50"),
            (DateTime { precision: 3 }, "2024-02-29 23:59:59.120"),
        ] {
            assert_eq!(format_default(value, source_type).as_deref(), Some(value));
        }
    }

    #[test]
    fn a_value_that_doris_would_reject_or_change_is_no_default() {
        for (source_type, value) in [
            (Text, r#"{"a": 1}"#),
            (Text, r"a\b"),
            (Text, "a\nb"),
            (Text, "NULL"),
            (Text, "CURRENT_TIMESTAMP"),
            (Text, &"x".repeat(70_000)),
            (Varchar { chars: 1 }, "longer"),
            (Float, "NaN"),
            (Double, "-Infinity"),
            (Double, "-0"),
            (Double, "5e-324"),
            (Decimal { precision: 5, scale: 2 }, "NaN"),
            (Date, "0000-00-00"),
            (Date, "infinity"),
        ] {
            assert_eq!(format_default(value, source_type), None, "{value:.20}");
        }
    }
}

//! Lengths of time and sizes, as people type them.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::BadInput;
use super::forms::from_text;

const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

/// A length of time: `250ms`, `10 s`, `1.5m`, `1h 30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

impl FromStr for Span {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        // Lower case, or `5M` would be five months.
        match humantime::parse_duration(&text.trim().to_lowercase()) {
            Ok(span) if span <= LONGEST => Ok(Self(span)),
            Ok(_) => Err(BadInput(format!("`{text}` is longer than the limit of a year"))),
            Err(_) => Err(BadInput(format!(
                "`{text}` is not a length of time; give a unit, as in 500ms, 10s or 2m"
            ))),
        }
    }
}

impl Span {
    pub fn scale(&mut self, factor: f64) -> Result<(), BadInput> {
        let scaled = Duration::try_from_secs_f64(self.0.as_secs_f64() * factor)
            .ok()
            .filter(|span| *span <= LONGEST);
        self.0 = scaled.ok_or_else(|| BadInput(format!("`{self}` times {factor} is past the limit of a year")))?;
        Ok(())
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// A number of bytes: `512`, `64kB`, `1.5 MiB`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        let bad = || BadInput(format!("`{text}` is not a size; write it as in 512, 64kB or 2MiB"));
        let lower = text.trim().to_lowercase();
        let (number, unit) = lower.split_at(lower.find(|c: char| c.is_alphabetic()).unwrap_or(lower.len()));
        let factor: u64 = match unit {
            "" | "b" => 1,
            "kb" | "k" => 1_000,
            "mb" | "m" => 1_000_000,
            "gb" | "g" => 1_000_000_000,
            "kib" => 1 << 10,
            "mib" => 1 << 20,
            "gib" => 1 << 30,
            _ => return Err(bad()),
        };
        let number = number
            .trim()
            .parse::<f64>()
            .ok()
            .filter(|n| *n >= 0.0)
            .ok_or_else(bad)?;
        Ok(Self((number * factor as f64) as u64))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}B", self.0)
    }
}

macro_rules! written_as_text {
    ($unit:ident) => {
        impl<'de> Deserialize<'de> for $unit {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                from_text(deserializer, str::parse)
            }
        }

        impl Serialize for $unit {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl JsonSchema for $unit {
            fn schema_name() -> Cow<'static, str> {
                stringify!($unit).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": ["string", "integer"]})
            }
        }
    };
}

written_as_text!(Span);
written_as_text!(Size);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn everyday_spellings_of_a_time_agree() {
        for text in [
            "90s",
            "90 s",
            " 90S ",
            "1.5m",
            "1.5 min",
            "1m 30s",
            "90 seconds",
            "90000ms",
        ] {
            assert_eq!(text.parse::<Span>().unwrap().0, Duration::from_secs(90), "{text}");
        }
    }

    #[test]
    fn a_time_without_a_unit_is_refused() {
        assert!("10".parse::<Span>().unwrap_err().0.contains("give a unit"));
    }

    #[test]
    fn sizes_take_decimal_and_binary_units() {
        let sizes = ["512", "64 kB", "1.5MiB"].map(|text| text.parse::<Size>().unwrap().0);
        assert_eq!(sizes, [512, 64_000, 1_572_864]);
    }
}

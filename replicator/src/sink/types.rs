//! Doris's column types, and which of them can stand for another.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::model::ColumnType;

pub(super) const LONGEST_VARCHAR: u32 = 65_533;
const LONGEST_CHAR: u32 = 255;
const WIDEST_DECIMAL: u16 = 38;
/// Doris counts a VARCHAR's length in bytes.
const BYTES_PER_CHAR: u32 = 4;
const INTEGERS: [(&str, u8); 5] = [
    ("TINYINT", 1),
    ("SMALLINT", 2),
    ("INT", 4),
    ("BIGINT", 8),
    ("LARGEINT", 16),
];

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum DorisType {
    Boolean,
    Integer {
        bytes: u8,
    },
    Float,
    Double,
    Decimal {
        precision: u16,
        scale: u16,
    },
    Date,
    DateTime {
        precision: u8,
    },
    Varchar {
        bytes: u32,
    },
    String,
    /// One that only a user's own table has, such as JSON. Doris alone judges its values.
    Other(std::string::String),
    /// Only a user's own table has it.
    Char {
        bytes: u32,
    },
}

use DorisType::*;

impl DorisType {
    pub fn of(kind: ColumnType, is_key: bool) -> Self {
        let plain = match kind {
            ColumnType::Boolean => Boolean,
            ColumnType::TinyInt => Integer { bytes: 1 },
            ColumnType::SmallInt => Integer { bytes: 2 },
            ColumnType::Int => Integer { bytes: 4 },
            ColumnType::BigInt => Integer { bytes: 8 },
            ColumnType::Float => Float,
            ColumnType::Double => Double,
            ColumnType::Decimal { precision, scale } if precision <= WIDEST_DECIMAL => Decimal { precision, scale },
            ColumnType::Date => Date,
            ColumnType::DateTime { precision } => DateTime { precision },
            ColumnType::Varchar { chars } if chars <= LONGEST_VARCHAR / BYTES_PER_CHAR => Varchar {
                bytes: chars.max(1) * BYTES_PER_CHAR,
            },
            ColumnType::Decimal { .. } | ColumnType::Varchar { .. } | ColumnType::Text => String,
        };
        if is_key { plain.as_key() } else { plain }
    }

    /// The nearest type that a key column may have.
    pub fn as_key(self) -> Self {
        match self {
            Float | Double | String => Varchar { bytes: LONGEST_VARCHAR },
            other => other,
        }
    }

    /// Reads the spellings that `DESC` has had, such as `bigint(20)` and `DECIMALV3(9, 2)`.
    pub fn parse(text: &str) -> Self {
        let upper = text.to_ascii_uppercase();
        let mut parts = upper.split(['(', ',', ')']).map(str::trim);
        let name = parts.next().unwrap_or_default();
        let (first, second) = (parts.next().and_then(|n| n.parse::<u16>().ok()), parts.next());
        match name.trim_end_matches("V2").trim_end_matches("V3") {
            "BOOLEAN" => Boolean,
            "FLOAT" => Float,
            "DOUBLE" => Double,
            "DECIMAL" => Decimal {
                precision: first.unwrap_or(9),
                scale: second.and_then(|n| n.parse().ok()).unwrap_or(0),
            },
            "DATE" => Date,
            "DATETIME" => DateTime {
                precision: first.map_or(0, |digits| digits.min(6) as u8),
            },
            "CHAR" | "CHARACTER" => Char {
                bytes: first.map_or(LONGEST_CHAR, u32::from),
            },
            "VARCHAR" => Varchar {
                bytes: first.map_or(LONGEST_VARCHAR, u32::from),
            },
            "STRING" | "TEXT" => String,
            name => match INTEGERS.iter().find(|(known, _)| *known == name) {
                Some(&(_, bytes)) => Integer { bytes },
                None => Other(text.to_owned()),
            },
        }
    }

    /// The narrowest type that holds both and that Doris can convert `self` to. It may be `self`.
    pub fn widened(&self, other: &Self) -> Option<Self> {
        Some(match (self, other) {
            _ if self == other => self.clone(),
            (Integer { bytes: a }, Integer { bytes: b }) => Integer { bytes: *a.max(b) },
            (Float | Double, Float | Double) => Double,
            (&Decimal { precision: p, scale: s }, &Decimal { precision: q, scale: t }) => {
                let precision = p.saturating_sub(s).max(q.saturating_sub(t)) + s.max(t);
                (precision <= WIDEST_DECIMAL).then_some(Decimal {
                    precision,
                    scale: s.max(t),
                })?
            }
            (DateTime { precision: a }, DateTime { precision: b }) => DateTime { precision: *a.max(b) },
            (Char { bytes: a }, Varchar { bytes: b }) if a >= b => self.clone(),
            (Char { bytes: a } | Varchar { bytes: a }, Varchar { bytes: b }) => Varchar { bytes: *a.max(b) },
            (Char { .. } | Varchar { .. } | String, Varchar { .. } | String) => String,
            _ => return None,
        })
    }

    /// Whether values of `other` arrive unchanged or are refused, but never rounded.
    pub fn tolerates(&self, other: &Self) -> bool {
        match (self, other) {
            (Char { .. } | Varchar { .. } | String | Other(_), _) | (Integer { .. }, Boolean) => true,
            (Integer { bytes: 16 }, Decimal { scale: 0, .. }) | (Double, Integer { bytes: ..=4 }) => true,
            (Decimal { precision, scale }, Integer { bytes }) => {
                precision.saturating_sub(*scale) >= (u16::from(*bytes) * 5).div_ceil(2)
            }
            _ => self.widened(other).as_ref() == Some(self),
        }
    }

    /// A type for a column that two shards declare differently.
    pub fn merged(&self, other: &Self) -> Self {
        let holder =
            |a: &Self, b: &Self| (a.tolerates(b) && !matches!(a, Char { .. } | Varchar { .. })).then(|| a.clone());
        self.widened(other)
            .or_else(|| holder(self, other))
            .or_else(|| holder(other, self))
            .unwrap_or(String)
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Boolean | Integer { .. } | Float | Double | Decimal { .. })
    }

    pub fn is_json(&self) -> bool {
        matches!(self, Other(name) if name.eq_ignore_ascii_case("JSON") || name.eq_ignore_ascii_case("JSONB"))
    }

    /// Whether `=` finds a value by the text it was loaded from.
    pub fn is_searchable(&self) -> bool {
        !matches!(self, Float | Double | Other(_))
    }
}

impl fmt::Display for DorisType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Boolean => f.write_str("BOOLEAN"),
            Integer { bytes } => f.write_str(INTEGERS[bytes.ilog2() as usize].0),
            Float => f.write_str("FLOAT"),
            Double => f.write_str("DOUBLE"),
            Decimal { precision, scale } => write!(f, "DECIMAL({precision},{scale})"),
            Date => f.write_str("DATE"),
            DateTime { precision } => write!(f, "DATETIME({precision})"),
            Varchar { bytes } => write!(f, "VARCHAR({bytes})"),
            Char { bytes } => write!(f, "CHAR({bytes})"),
            String => f.write_str("STRING"),
            Other(text) => f.write_str(text),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_type_reads_the_same() {
        for (spelled, plain) in [
            ("bigint(20)", "BIGINT"),
            ("decimalv3(9, 2)", "DECIMAL(9,2)"),
            ("DATETIMEV2(3)", "DATETIME(3)"),
            ("datetime", "DATETIME(0)"),
            ("datev2", "DATE"),
            ("varchar(*)", "VARCHAR(65533)"),
            ("character(255)", "CHAR(255)"),
            ("text", "STRING"),
            ("array<int>", "array<int>"),
        ] {
            assert_eq!(DorisType::parse(spelled).to_string(), plain);
        }
    }

    #[test]
    fn a_type_that_would_round_is_not_tolerated() {
        for (have, want) in [
            ("DATETIME(0)", "DATETIME(3)"),
            ("DECIMAL(20,2)", "DECIMAL(8,3)"),
            ("FLOAT", "DOUBLE"),
        ] {
            assert!(
                !DorisType::parse(have).tolerates(&DorisType::parse(want)),
                "{have} for {want}"
            );
        }
    }

    #[test]
    fn shards_merge_into_a_type_that_holds_both() {
        for (a, b, merged) in [
            ("INT", "BIGINT", "BIGINT"),
            ("DECIMAL(10,2)", "DECIMAL(6,4)", "DECIMAL(12,4)"),
            ("DECIMAL(38,0)", "DECIMAL(6,4)", "STRING"),
            ("BIGINT", "DECIMAL(20,0)", "DECIMAL(20,0)"),
            ("VARCHAR(4)", "INT", "STRING"),
        ] {
            assert_eq!(DorisType::parse(a).merged(&DorisType::parse(b)).to_string(), merged);
        }
    }
}

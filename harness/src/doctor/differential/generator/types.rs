//! Column types, and the types that a column is changed to.

use cdcbench_replicator::model::ColumnType;
use cdcbench_replicator::sink::DorisType;

use super::random::Random;

impl Random {
    /// What the replicator maps a source's type to, or a type that only a user's own table has.
    pub fn generate_type(&mut self, is_key: bool) -> DorisType {
        match self.pick_in(0..16) {
            0 => DorisType::Integer { bytes: 16 },
            1 => DorisType::Char {
                bytes: self.pick(&[1, 10, 255]),
            },
            2 if !is_key => DorisType::Other("JSON".to_owned()),
            _ => DorisType::of(self.generate_source_type(), is_key),
        }
    }

    fn generate_source_type(&mut self) -> ColumnType {
        match self.pick_in(0..15) {
            0 => ColumnType::Boolean,
            1 => ColumnType::TinyInt,
            2 => ColumnType::SmallInt,
            3 => ColumnType::Int,
            4 => ColumnType::BigInt,
            5 => ColumnType::Float,
            6 => ColumnType::Double,
            7 | 8 => {
                let precision = self.pick(&[1, 9, 10, 18, 19, 20, 27, 38, 39, 65]);
                ColumnType::Decimal {
                    precision,
                    scale: self.pick(&[0, 2, 8, 30, precision]).min(precision),
                }
            }
            9 => ColumnType::Date,
            10 | 11 => ColumnType::DateTime {
                precision: self.pick_in(0..7),
            },
            12 | 13 => ColumnType::Varchar {
                chars: self.pick(&[0, 1, 5, 50, 255, 16_383, 16_384]),
            },
            _ => ColumnType::Text,
        }
    }

    /// A type just past a limit that the replicator's mapping observes.
    pub fn generate_out_of_range_type(&mut self) -> DorisType {
        self.pick(&[
            DorisType::Decimal {
                precision: 39,
                scale: 0,
            },
            DorisType::Decimal { precision: 5, scale: 6 },
            DorisType::Decimal { precision: 0, scale: 0 },
            DorisType::DateTime { precision: 7 },
            DorisType::Varchar { bytes: 0 },
            DorisType::Varchar { bytes: 65_534 },
            DorisType::Char { bytes: 256 },
        ])
    }

    /// Mostly a widening, as the replicator sends; otherwise any type.
    pub fn generate_changed_type(&mut self, present: &DorisType) -> DorisType {
        const MAX_ATTEMPTS: usize = 30;
        if self.is_chosen(0.75) {
            let mut widenings = (0..MAX_ATTEMPTS).filter_map(|_| present.widened(&self.generate_type(false)));
            if let Some(widened) = widenings.find(|widened| widened != present) {
                return widened;
            }
        }
        self.generate_type(false)
    }
}

/// A source type whose values a column of type `kind` holds.
pub fn get_source_type(kind: &DorisType) -> ColumnType {
    match *kind {
        DorisType::Boolean => ColumnType::Boolean,
        DorisType::Integer { .. } => ColumnType::BigInt,
        DorisType::Float => ColumnType::Float,
        DorisType::Double => ColumnType::Double,
        DorisType::Decimal { precision, scale } => ColumnType::Decimal { precision, scale },
        DorisType::Date => ColumnType::Date,
        DorisType::DateTime { precision } => ColumnType::DateTime { precision },
        _ => ColumnType::Text,
    }
}

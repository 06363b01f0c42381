//! Encodes a key number in the columns of a unique index, as the digits of a mixed-radix number.
//!
//! Distinct key numbers therefore give distinct index entries, whatever the columns' types, and each column of a
//! composite index repeats its values as it does in real data.

use super::numbering::KeyRange;
use super::value::scramble;
use crate::scenario::KeySequence;

/// Every key number, from 1.
const ALL_KEYS: KeyRange = KeyRange {
    start: 1,
    step: 1,
    count: u64::MAX,
};

#[derive(Clone, Debug)]
pub struct Encoding {
    /// The number that is encoded is the key's index in this range.
    keys: KeyRange,
    /// For an alternate key, the numbers that replace those of `keys`, index by index.
    sequence: Option<KeyRange>,
    /// The least significant is first.
    digits: Vec<Digit>,
}

/// `column` is an index into the table's columns.
#[derive(Clone, Debug)]
pub enum Digit {
    /// The digit is the ordinal of the column's value.
    Value { column: usize, radix: u64 },
    /// The digit selects a row that is never deleted from the parent of a foreign key.
    Parent(Parent),
    /// A column that is not needed for uniqueness. Its ordinal is a hash of the key number.
    Hashed { column: usize, ordinal_count: u64 },
    /// A column that is not needed for uniqueness, and that tells the table from other shards.
    Constant { column: usize, ordinal: u64 },
}

/// The rows that a foreign key can refer to.
#[derive(Clone, Debug)]
pub struct Parent {
    pub initial_keys: KeyRange,
    /// The encoding of the referenced index, with the columns of the child.
    pub encoding: Encoding,
}

impl Digit {
    fn get_radix(&self) -> u64 {
        match self {
            Self::Value { radix, .. } => *radix,
            Self::Parent(parent) => parent.initial_keys.count_unreserved(),
            Self::Hashed { .. } | Self::Constant { .. } => 1,
        }
    }
}

impl Encoding {
    pub fn new(digits: Vec<Digit>) -> Self {
        Self {
            keys: ALL_KEYS,
            sequence: None,
            digits,
        }
    }

    pub fn with_sequence(self, sequence: Option<KeySequence>) -> Self {
        let convert = |KeySequence { start, step }| KeyRange {
            start: start.get().into(),
            step: step.get().into(),
            ..ALL_KEYS
        };
        Self {
            sequence: sequence.map(convert),
            ..self
        }
    }

    pub fn has_sequence(&self) -> bool {
        self.sequence.is_some()
    }

    pub fn push_digit(&mut self, digit: Digit) {
        self.digits.push(digit);
    }

    pub fn has_parent(&self) -> bool {
        self.digits.iter().any(|digit| matches!(digit, Digit::Parent(_)))
    }

    /// Parent rows are scarce, so an encoding that has them counts only the keys of its own table. So does one with a
    /// sequence, whose first number is for the table's first row.
    pub fn set_table_keys(&mut self, keys: KeyRange) {
        if self.has_parent() || self.has_sequence() {
            self.keys = keys;
        }
    }

    /// The largest key number that can be encoded.
    pub fn get_max_key(&self) -> u64 {
        let capacity = self.digits.iter().map(Digit::get_radix).fold(1, u64::saturating_mul);
        let sequence = self.sequence.unwrap_or(ALL_KEYS);
        capacity
            .checked_sub(sequence.start)
            .map_or(0, |distance| self.keys.get_key(distance / sequence.step))
    }

    /// The largest key number whose most significant column has an ordinal up to `get_max_ordinal(column)`.
    pub fn get_last_key_within(&self, get_max_ordinal: impl Fn(usize) -> Option<u64>) -> Option<u64> {
        let position = self
            .digits
            .iter()
            .rposition(|digit| !matches!(digit, Digit::Hashed { .. } | Digit::Constant { .. }))?;
        let Digit::Value { column, .. } = self.digits[position] else {
            return None;
        };
        let radixes = self.digits[..position].iter().map(Digit::get_radix);
        Some(radixes.fold(get_max_ordinal(column)? + 1, u64::saturating_mul))
    }

    pub fn list_columns(&self) -> Vec<usize> {
        self.collect_columns(true)
    }

    /// The columns that [`Self::decode`] reads.
    pub fn list_identifying_columns(&self) -> Vec<usize> {
        self.collect_columns(false)
    }

    fn collect_columns(&self, includes_redundant: bool) -> Vec<usize> {
        let mut columns = Vec::new();
        for digit in &self.digits {
            match digit {
                Digit::Value { column, .. } => columns.push(*column),
                Digit::Parent(parent) => columns.extend(parent.encoding.collect_columns(includes_redundant)),
                Digit::Hashed { column, .. } | Digit::Constant { column, .. } => {
                    columns.extend(includes_redundant.then_some(column))
                }
            }
        }
        columns.sort_unstable();
        columns
    }

    /// Replaces each column index by `get_new_column(column)`.
    pub fn map_columns(&mut self, get_new_column: &impl Fn(usize) -> usize) {
        for digit in &mut self.digits {
            match digit {
                Digit::Value { column, .. } | Digit::Hashed { column, .. } | Digit::Constant { column, .. } => {
                    *column = get_new_column(*column)
                }
                Digit::Parent(parent) => parent.encoding.map_columns(get_new_column),
            }
        }
    }

    /// The ordinal of the value of `requested_column` in the row `key`. `None` if the column is not encoded here.
    pub fn get_ordinal(&self, requested_column: usize, key: u64) -> Option<u64> {
        let index = self.keys.find_index(key)?;
        let number = self.sequence.map(|sequence| sequence.get_key(index));
        let mut remainder = number.map_or(index, |number| number - 1);
        for digit in &self.digits {
            let radix = digit.get_radix();
            let value = remainder % radix;
            remainder /= radix;
            match digit {
                Digit::Value { column, .. } if *column == requested_column => return Some(value),
                Digit::Hashed { column, ordinal_count } if *column == requested_column => {
                    return Some(scramble(number.unwrap_or(key)) % ordinal_count);
                }
                Digit::Constant { column, ordinal } if *column == requested_column => return Some(*ordinal),
                Digit::Parent(Parent { initial_keys, encoding }) => {
                    let ordinal = encoding.get_ordinal(requested_column, initial_keys.get_unreserved_key(value));
                    if ordinal.is_some() {
                        return ordinal;
                    }
                }
                _ => {}
            }
        }
        None
    }

    /// The key number of the row whose columns have the ordinals `get_ordinal(column)`.
    pub fn decode(&self, get_ordinal: &impl Fn(usize) -> Option<u64>) -> Option<u64> {
        let mut index: u64 = 0;
        for digit in self.digits.iter().rev() {
            let value = match digit {
                Digit::Value { column, radix } => get_ordinal(*column).filter(|ordinal| ordinal < radix)?,
                Digit::Parent(Parent { initial_keys, encoding }) => {
                    initial_keys.find_unreserved_position(encoding.decode(get_ordinal)?)?
                }
                Digit::Hashed { .. } | Digit::Constant { .. } => 0,
            };
            index = index.checked_mul(digit.get_radix())?.checked_add(value)?;
        }
        if let Some(sequence) = self.sequence {
            index = sequence.find_index(index.checked_add(1)?)?;
        }
        Some(self.keys.get_key(index))
    }
}

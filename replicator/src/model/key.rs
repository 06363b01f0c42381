//! The identity of a row.

use xxhash_rust::xxh3::xxh3_128_with_seed;

use super::{Cell, ColumnType, TableSchema};

/// A 128-bit hash that stands for a key, so that keys are never stored or compared. It is never saved either.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct KeyId(u128);

impl KeyId {
    /// `seed` tells apart equal keys of different shards. `None` if a cell of the key is absent.
    #[inline]
    pub fn of(schema: &TableSchema, cells: &[Cell], seed: u64) -> Option<Self> {
        let mut id = u128::from(seed);
        for &index in &schema.key {
            let hash = match cells[index] {
                Cell::Value(text) => xxh3_128_with_seed(significant(text, schema.columns[index].kind), id as u64),
                Cell::Null => 1,
                Cell::Absent => return None,
            };
            id = hash ^ id.rotate_left(64);
        }
        Some(Self(id))
    }

    /// Evenly spread already, so a hash table can take them as they are.
    #[inline]
    pub fn bits(self) -> u64 {
        self.0 as u64 ^ (self.0 >> 64) as u64
    }
}

/// Doris and the source may pad a fraction differently.
#[inline]
fn significant(text: &[u8], kind: ColumnType) -> &[u8] {
    if !matches!(kind, ColumnType::Decimal { .. } | ColumnType::DateTime { .. }) || !text.contains(&b'.') {
        return text;
    }
    let zeros = text.iter().rev().take_while(|&&byte| byte == b'0').count();
    let text = &text[..text.len() - zeros];
    text.strip_suffix(b".").unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::{cells, schema};

    #[test]
    fn keys_differ_by_bytes_and_bounds_but_not_by_padding() {
        let decimal = ColumnType::Decimal { precision: 9, scale: 2 };
        let schema = schema(&[
            (1, "a", ColumnType::Text),
            (2, "b", ColumnType::Text),
            (3, "c", decimal),
        ]);
        let schema = TableSchema {
            key: vec![0, 1, 2],
            ..schema
        };
        let id = |row| KeyId::of(&schema, &cells(row), 0);

        assert_eq!(id("ab,c,10.00"), id("ab,c,10"));
        for other in ["a,bc,10", "AB,c,10", "c,ab,10", "ab,c,1"] {
            assert_ne!(id("ab,c,10"), id(other));
        }
        assert_eq!(id("ab,?,10"), None);
    }
}

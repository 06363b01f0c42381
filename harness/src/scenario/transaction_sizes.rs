//! `rows_per_txn`: one transaction size, or a distribution of sizes.

use std::borrow::Cow;
use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::input::{BadInput, Scalar};

#[derive(Clone, Debug, PartialEq)]
pub struct TransactionSizes {
    /// Each size in rows with its fraction of the transactions, by increasing size. Not empty.
    fractions: Vec<(u64, f64)>,
}

impl TransactionSizes {
    pub fn with_one_size(size: u64) -> Self {
        Self {
            fractions: vec![(size, 1.0)],
        }
    }

    fn from_shares(mut shares: Vec<(u64, f64)>) -> Result<Self, BadInput> {
        if shares.is_empty() || !shares.iter().all(|(_, share)| *share > 0.0 && *share < 1e12) {
            return Err(BadInput::new(
                "`rows_per_txn` needs at least one size, each with a share above zero",
            ));
        }
        shares.sort_by_key(|(size, _)| *size);
        let total: f64 = shares.iter().map(|(_, share)| share).sum();
        Ok(Self {
            fractions: shares.into_iter().map(|(size, share)| (size, share / total)).collect(),
        })
    }

    pub fn list_fractions(&self) -> &[(u64, f64)] {
        &self.fractions
    }

    pub fn get_mean(&self) -> f64 {
        self.fractions
            .iter()
            .map(|&(size, fraction)| size as f64 * fraction)
            .sum()
    }

    /// The size that `fraction` of the transactions do not exceed.
    pub fn get_quantile(&self, fraction: f64) -> u64 {
        let mut cumulative = 0.0;
        for &(size, share) in &self.fractions {
            cumulative += share;
            if fraction < cumulative {
                return size;
            }
        }
        self.fractions[self.fractions.len() - 1].0
    }
}

fn parse_size(text: &str) -> Result<u64, BadInput> {
    let size = text.trim().parse().map(NonZeroU64::get);
    size.map_err(|_| {
        BadInput(format!(
            "`{text}` is not a transaction size: give a number of rows above 0"
        ))
    })
}

impl FromStr for TransactionSizes {
    type Err = BadInput;

    fn from_str(text: &str) -> Result<Self, BadInput> {
        parse_size(text).map(Self::with_one_size)
    }
}

struct SizesVisitor;

impl<'de> Visitor<'de> for SizesVisitor {
    type Value = TransactionSizes;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a number of rows, or a map from numbers of rows to shares")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<TransactionSizes, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, size: u64) -> Result<TransactionSizes, E> {
        self.visit_str(&size.to_string())
    }

    fn visit_i64<E: de::Error>(self, size: i64) -> Result<TransactionSizes, E> {
        self.visit_str(&size.to_string())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<TransactionSizes, A::Error> {
        let mut shares = Vec::new();
        while let Some((Scalar(size), share)) = entries.next_entry()? {
            shares.push((parse_size(&size).map_err(de::Error::custom)?, share));
        }
        TransactionSizes::from_shares(shares).map_err(de::Error::custom)
    }
}

impl<'de> Deserialize<'de> for TransactionSizes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(SizesVisitor)
    }
}

impl JsonSchema for TransactionSizes {
    fn schema_name() -> Cow<'static, str> {
        "TransactionSizes".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [
            {"type": "integer", "minimum": 1},
            {"type": "object", "minProperties": 1, "additionalProperties": {"type": "number", "exclusiveMinimum": 0}},
        ]})
    }
}

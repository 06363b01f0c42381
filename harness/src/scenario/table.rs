//! The `tables` of a scenario.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::Mix;
use super::load::{SKEW_RANGE, SKEW_RULE};
use crate::input::{self, Size};

pub(super) const MAX_ROWS: u64 = 1_000_000_000;
const MAX_COLUMNS: u32 = 1000;
const MAX_VALUE_BYTES: u64 = 64 << 20;

/// A table whose rows are generated.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Table {
    pub name: String,
    /// Without one, `setup` must create the table.
    pub preset: Option<Preset>,
    /// Rows that it holds before the pipeline starts.
    #[serde(default)]
    pub rows: u64,
    /// That many like tables, `NAME_0` and on.
    pub count: Option<NonZeroU32>,
    /// Which of the scenario's `databases` holds it; the first by default.
    pub database: Option<String>,
    /// Columns of the preset `wide`; 50 by default.
    pub columns: Option<u32>,
    /// Length of generated text, where the column has room.
    pub value_bytes: Option<Size>,
    /// Generate text with accents, Chinese and emoji.
    #[serde(default)]
    pub unicode: bool,
    /// Its share of the writes, against the other tables'; 1 by default.
    pub weight: Option<f64>,
    /// Its own mix, for loads that give none.
    pub mix: Option<Mix>,
    /// Its own skew, for loads that give none.
    pub skew: Option<f64>,
    /// Its own key numbers. By default, tables of one name share a sequence, so that their keys never overlap.
    pub key_sequence: Option<KeySequence>,
    /// Keys that are numbered independently of `key_sequence`.
    #[serde(default)]
    pub alternate_keys: Vec<AlternateKey>,
    /// With `false`, its rows hold no NULLs, negative numbers or other edge values.
    pub edge_values: Option<bool>,
}

/// Columns that are unique together, with or without an index.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AlternateKey {
    pub columns: Vec<String>,
    /// Tables with equal sequences hold equal values in `columns`.
    #[serde(default)]
    pub sequence: KeySequence,
}

/// The key numbers `start`, `start + step`, and so on. Both are 1 by default.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct KeySequence {
    pub start: NonZeroU32,
    pub step: NonZeroU32,
}

impl Default for KeySequence {
    fn default() -> Self {
        Self {
            start: NonZeroU32::MIN,
            step: NonZeroU32::MIN,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, JsonSchema)]
#[schemars(rename_all = "lowercase")]
pub enum Preset {
    /// Seven columns, about 110 bytes a row.
    Orders,
    /// A key and one number.
    Narrow,
    /// Many columns of mixed types.
    Wide,
    /// A key, a number and one long text.
    Document,
}

impl<'de> Deserialize<'de> for Preset {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        input::keyword(deserializer)
    }
}

impl Table {
    pub fn count(&self) -> u32 {
        self.count.map_or(1, NonZeroU32::get)
    }

    pub fn has_edge_values(&self) -> bool {
        self.edge_values.unwrap_or(true)
    }

    pub fn names(&self) -> Vec<String> {
        match self.count {
            Some(count) => (0..count.get())
                .map(|number| format!("{}_{number}", self.name))
                .collect(),
            None => vec![self.name.clone()],
        }
    }

    pub(super) fn validate(&self) -> Result<(), String> {
        let cause = if self.rows > MAX_ROWS {
            format!("more than the limit of {MAX_ROWS} rows")
        } else if self.columns.is_some() && self.preset != Some(Preset::Wide) {
            "`columns` is for the preset `wide`".into()
        } else if self
            .columns
            .is_some_and(|columns| !(2..=MAX_COLUMNS).contains(&columns))
        {
            format!("`columns` must be from 2 to {MAX_COLUMNS}")
        } else if self.value_bytes.is_some_and(|size| size.0 > MAX_VALUE_BYTES) {
            format!("`value_bytes` is over the limit of {} MiB", MAX_VALUE_BYTES >> 20)
        } else if self.weight.is_some_and(|weight| !(weight.is_finite() && weight >= 0.0)) {
            "`weight` must be zero or more".into()
        } else if self.mix.is_some_and(|mix| !mix.is_valid()) {
            Mix::RULE.into()
        } else if self.skew.is_some_and(|skew| !SKEW_RANGE.contains(&skew)) {
            SKEW_RULE.into()
        } else if self.alternate_keys.iter().any(|key| key.columns.is_empty()) {
            "an entry of `alternate_keys` has no `columns`".into()
        } else {
            return Ok(());
        };
        Err(format!("table `{}`: {cause}", self.name))
    }
}

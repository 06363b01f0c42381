//! What an apply stage must know of the capture stage's messages, beyond their format.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

pub type MessageFeatures = BTreeSet<MessageFeature>;

/// Messages have a feature only if the capture stage's configuration shows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum MessageFeature {
    /// Each value is wrapped as `{schema, payload}`.
    Schemas,
    /// No value is wrapped.
    NoSchemas,
    /// A decimal is its digits, as a JSON string or number, and never Base64.
    PlainDecimals,
    /// Dates and times are text, such as `2024-01-31 12:00:00.123`.
    TextTemporals,
    /// Dates and times are Debezium's counts of days, milliseconds or microseconds, by the column's precision.
    EpochTemporals,
    /// No message holds several rows.
    OneRowPerMessage,
    /// A table's topic is `DATABASE_TABLE` in lower case, since Canal replaces every dot of a name.
    UnderscoredTopics,
    /// No message has a row from before the capture stage's start, so a run fills its tables after that.
    NoSnapshot,
    /// As Canal itself writes them: binary is ISO-8859-1 text, BIT, ENUM and SET are numbers, and TIMESTAMP is in the
    /// source's zone.
    CanalValues,
}

impl MessageFeature {
    /// Follows "needs messages", and names the settings that give the feature.
    pub fn describe(self) -> &'static str {
        match self {
            Self::Schemas => {
                "with schemas (`value.converter.schemas.enable=true` in Debezium, \
                 `debezium-json.include-schema.enabled: true` in a pipeline file)"
            }
            Self::NoSchemas => {
                "without schemas (`value.converter.schemas.enable=false` in Debezium, \
                 `debezium-json.include-schema.enabled: false` in a pipeline file)"
            }
            Self::PlainDecimals => {
                "whose decimals are digits and not Base64 (`decimal.handling.mode=string` and \
                 `value.converter.decimal.format=NUMERIC` in Debezium)"
            }
            Self::TextTemporals => "whose dates and times are text, which Debezium does not write",
            Self::EpochTemporals => "whose dates and times are counts (the default `time.precision.mode` in Debezium)",
            Self::OneRowPerMessage => "that hold one row each",
            Self::UnderscoredTopics => "in topics named DATABASE_TABLE",
            Self::NoSnapshot => "with no snapshot",
            Self::CanalValues => "with Canal's own encoding of values",
        }
    }
}

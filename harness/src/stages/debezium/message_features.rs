//! The connector properties that decide each [`MessageFeature`].

use super::flavor::Log;
use crate::model::{MessageFeature, MessageFeatures};
use crate::stages::kafka_connect::Properties;

const SCHEMAS_KEY: &str = "value.converter.schemas.enable";
const DECIMAL_MODE_KEY: &str = "decimal.handling.mode";
const DECIMAL_FORMAT_KEY: &str = "value.converter.decimal.format";

/// What the default configuration needs in order to have `feature`.
pub(super) fn list_feature_properties(feature: MessageFeature) -> &'static [(&'static str, &'static str)] {
    match feature {
        MessageFeature::NoSchemas => &[("key.converter.schemas.enable", "false"), (SCHEMAS_KEY, "false")],
        // The mode does not cover a precise BIGINT UNSIGNED, and the converter's format does.
        MessageFeature::PlainDecimals => &[(DECIMAL_MODE_KEY, "string"), (DECIMAL_FORMAT_KEY, "NUMERIC")],
        _ => &[],
    }
}

pub(super) fn detect_features(properties: &Properties, log: Log) -> MessageFeatures {
    let get_value = |key: &str, default: &str| properties.get(key).map_or(default, String::as_str).to_lowercase();
    let has_schemas = get_value(SCHEMAS_KEY, "true") == "true";
    let has_numeric_format = get_value(DECIMAL_FORMAT_KEY, "base64") == "numeric";
    let has_precise_decimals = get_value(DECIMAL_MODE_KEY, "precise") == "precise";
    let has_plain_decimals = match log {
        Log::Binlog => {
            let has_precise_integers = get_value("bigint.unsigned.handling.mode", "long") == "precise";
            has_numeric_format || !(has_precise_decimals || has_precise_integers)
        }
        // A precise `numeric` with no scale is an object that holds Base64, in either format.
        Log::WriteAhead => !has_precise_decimals,
    };
    let has_epoch_temporals = get_value("time.precision.mode", "adaptive").starts_with("adaptive");
    let features = [
        has_schemas.then_some(MessageFeature::Schemas),
        (!has_schemas).then_some(MessageFeature::NoSchemas),
        has_plain_decimals.then_some(MessageFeature::PlainDecimals),
        has_epoch_temporals.then_some(MessageFeature::EpochTemporals),
        Some(MessageFeature::OneRowPerMessage),
    ];
    features.into_iter().flatten().collect()
}

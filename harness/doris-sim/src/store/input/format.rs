//! The format of a load's body, from the headers that a BE validates before it begins a transaction.

use super::csv::Csv;
use super::json::Json;
use super::properties::LoadProperties;
use super::rows::Builder;
use crate::error::{DorisError, Outcome, doris_error, require};
use crate::http::Head;

const MAX_BODY_BYTES: u64 = 10_240 << 20;
const MAX_JSON_DOCUMENT_BYTES: u64 = 100 << 20;

/// Headers that change what Doris loads, and so must not be ignored.
const UNIMPLEMENTED: [&str; 4] = ["temporary_partitions", "sql", "compute_group", "cloud_cluster"];

pub struct Format {
    pub syntax: Syntax,
    pub gzipped: bool,
}

pub enum Syntax {
    Csv(Csv),
    Json(Json),
}

impl Syntax {
    pub fn from_properties(properties: &impl LoadProperties) -> Outcome<Self> {
        let build_csv = |header_lines: usize| Csv::of(properties, header_lines).map(Self::Csv);
        match properties.get_text("format").unwrap_or("csv").to_lowercase().as_str() {
            "csv" => build_csv(properties.parse_value("skip_lines")?.unwrap_or(0)),
            "csv_with_names" => build_csv(1),
            "csv_with_names_and_types" => build_csv(2),
            "json" => Json::from_properties(properties).map(Self::Json),
            other @ ("arrow" | "parquet" | "orc") => {
                Err(DorisError::not_implemented(format_args!("the format {other}")))
            }
            other => Err(doris_error!(
                "[DATA_FILE_TYPE_ERROR]unknown data format, format={other}"
            )),
        }
    }

    /// Adds the records of one file or message to `rows`.
    pub fn read(&self, bytes: &[u8], rows: &mut Builder<'_>) {
        match self {
            Self::Csv(csv) => csv.read(bytes, rows),
            Self::Json(json) => json.read(bytes, rows),
        }
    }
}

impl Format {
    pub fn of(head: &Head) -> Outcome<Self> {
        reject_unimplemented(head)?;
        let length = head.content_length();
        require!(
            length.is_some() || head.is_chunked(),
            "[INVALID_ARGUMENT]content_length is empty and transfer-encoding!=chunked"
        );
        require!(
            length.is_none() || !head.is_chunked(),
            "[INVALID_ARGUMENT]please do not set both content_length and transfer-encoding"
        );
        require!(
            length <= Some(MAX_BODY_BYTES),
            "[EXCEEDED_LIMIT]body size exceed BE's conf `streaming_load_max_mb`"
        );
        let syntax = Syntax::from_properties(head)?;
        if let Syntax::Json(json) = &syntax {
            require!(
                json.by_line || length <= Some(MAX_JSON_DOCUMENT_BYTES),
                "[EXCEEDED_LIMIT]json body size exceed BE's conf `streaming_load_json_max_mb`"
            );
        }
        match head.header("compress_type") {
            Some(other) if !other.eq_ignore_ascii_case("gz") => {
                Err(DorisError::not_implemented(format_args!("compress_type {other}")))
            }
            compression => Ok(Self {
                syntax,
                gzipped: compression.is_some(),
            }),
        }
    }
}

fn reject_unimplemented(head: &Head) -> Outcome<()> {
    if let Some(mode) = head
        .header("group_commit")
        .filter(|mode| !mode.eq_ignore_ascii_case("off_mode"))
    {
        require!(
            head.header("label").is_none() || head.is_chunked(),
            "[INVALID_ARGUMENT]label and group_commit can't be set at the same time"
        );
        return Err(DorisError::not_implemented(format_args!("group commit ({mode})")));
    }
    let switch = ["negative", "fuzzy_parse"]
        .into_iter()
        .find(|name| head.says(name, "true"));
    let used = UNIMPLEMENTED
        .into_iter()
        .find(|name| head.header(name).is_some())
        .or(switch);
    used.map_or(Ok(()), |name| {
        Err(DorisError::not_implemented(format_args!("the header {name}")))
    })
}

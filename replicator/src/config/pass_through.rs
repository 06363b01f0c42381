//! Options that Flink CDC hands on unread to Debezium, the JDBC driver or Stream Load.

use cdcbench_connection::TlsOptions;
use cdcbench_pipeline_config::yaml::Entry;
use cdcbench_pipeline_config::{Block, ParseResult};

const NO_DEBEZIUM: &str = "it tunes Debezium, which is not used";
const ALREADY_SO: &str = "values are always kept exactly";
const CHANGES_ROWS: &str = "it could change which rows or values arrive";

/// Beginnings of Debezium options that cannot change a row.
const DEBEZIUM_TUNING: &[&str] = &[
    "binlog.buffer.size",
    "connect.",
    "database.allowPublicKeyRetrieval",
    "database.connectTimeout",
    "database.history",
    "database.server.name",
    "database.socketTimeout",
    "database.tcpKeepAlive",
    "heartbeat.",
    "include.schema.changes",
    "max.batch.size",
    "max.queue.size",
    "min.row.count.to.stream.results",
    "poll.interval.ms",
    "retriable.restart.connector.wait.ms",
    "schema.history.",
    "slot.max.retries",
    "slot.retry.delay.ms",
    "snapshot.delay.ms",
    "snapshot.fetch.size",
    "snapshot.lock",
    "snapshot.max.threads",
    "status.update.interval.ms",
    "tombstones.on.delete",
    "xmin.fetch.interval.ms",
];

/// Debezium options that do change rows, with the values that ask for what happens anyway.
const DEBEZIUM_MODES: &[(&str, &[&str])] = &[
    ("bigint.unsigned.handling.mode", &["precise"]),
    ("binary.handling.mode", &["bytes", "base64"]),
    ("decimal.handling.mode", &["precise", "string"]),
    ("enable.time.adjuster", &["false"]),
    ("event.deserialization.failure.handling.mode", &["fail"]),
    ("event.processing.failure.handling.mode", &["fail"]),
    ("include.unknown.datatypes", &["true"]),
    ("inconsistent.schema.handling.mode", &["fail"]),
    ("interval.handling.mode", &["string"]),
    ("plugin.name", &["pgoutput"]),
    ("slot.drop.on.stop", &["false"]),
    ("snapshot.mode", &["initial"]),
];

pub(super) fn debezium(source: &mut Block) -> ParseResult<()> {
    for (name, entry) in source.take_prefixed("debezium.") {
        if DEBEZIUM_TUNING.iter().any(|start| name.starts_with(start)) {
            source.note_ignored(&entry, NO_DEBEZIUM);
            continue;
        }
        let (_, values) = DEBEZIUM_MODES
            .iter()
            .find(|(mode, _)| *mode == name)
            .ok_or_else(|| entry.refusal(CHANGES_ROWS))?;
        only(source, &entry, values, ALREADY_SO)?;
    }
    Ok(())
}

pub(super) fn jdbc(source: &mut Block) -> ParseResult<()> {
    for (name, entry) in source.take_prefixed("jdbc.properties.") {
        match name.to_lowercase().as_str() {
            "zerodatetimebehavior" => only(
                source,
                &entry,
                &["convertToNull", "CONVERT_TO_NULL"],
                "that is the rule",
            )?,
            "sessionvariables" | "options" => return Err(entry.refusal(CHANGES_ROWS)),
            "channelbinding" | "gssencmode" => {
                only(
                    source,
                    &entry,
                    &["disable", "allow", "prefer"],
                    "it is optional, and is not used",
                )?;
            }
            // Left to be ignored, a misspelt TLS option would weaken the connection in silence.
            _ if TlsOptions::is_option(&name) || strsim::levenshtein(&name.to_lowercase(), "sslmode") <= 2 => {
                return Err(entry.refusal("write `sslmode`, `sslrootcert`, `useSSL` or `requireSSL`"));
            }
            _ => source.note_ignored(&entry, "it tunes the JDBC driver, which is not used"),
        }
    }
    Ok(())
}

/// The `sink.properties.*` that go on every load, with names in lower case.
pub(super) fn load_headers(sink: &mut Block) -> ParseResult<Vec<(String, String)>> {
    let mut headers = Vec::new();
    for (name, entry) in sink.take_prefixed("sink.properties.") {
        let name = name.to_lowercase();
        match name.as_str() {
            "format" | "read_json_by_line" | "strip_outer_array" | "column_separator" | "line_delimiter"
            | "enclose" | "escape" | "escape_delimiters" | "compress_type" | "fuzzy_parse" | "num_as_string"
            | "trim_double_quotes" => sink.note_ignored(&entry, "the replicator chooses the format of its loads"),
            "strict_mode" => sink.note_ignored(&entry, "loads are always strict"),
            "timeout" => sink.note_ignored(&entry, "recovery depends on the replicator's own load timeout"),
            "timezone" => sink.note_ignored(&entry, "instants are sent as wall clocks of `local-time-zone`"),
            "max_filter_ratio" => only(sink, &entry, &["0", "0.0"], "no row is ever filtered")?,
            "group_commit" => only(sink, &entry, &["off_mode"], "every load has its own label")?,
            "partial_columns" | "two_phase_commit" => only(sink, &entry, &["false"], "that is the rule")?,
            "columns"
            | "where"
            | "jsonpaths"
            | "json_root"
            | "merge_type"
            | "delete"
            | "hidden_columns"
            | "partitions"
            | "temporary_partitions"
            | "function_column.sequence_col"
            | "unique_key_update_mode"
            | "skip_lines"
            | "sql"
            | "txn_id"
            | "txn_operation" => return Err(entry.refusal(CHANGES_ROWS)),
            "label" | "expect" | "host" | "authorization" | "content-length" | "transfer-encoding" | "connection" => {
                return Err(entry.refusal("the replicator sets this header itself"));
            }
            _ if http::HeaderName::try_from(&name).is_err() => return Err(entry.refusal("it is not a header name")),
            _ => headers.push((name, sink.convert(&entry, header_value)?)),
        }
    }
    Ok(headers)
}

fn header_value(text: &str) -> Result<String, String> {
    let checked = http::HeaderValue::try_from(text.trim()).map(|_| text.trim().to_owned());
    checked.map_err(|_| "a header cannot hold control characters".into())
}

/// Accepts an option, as ignored, only with one of these values.
pub(super) fn only(block: &Block, entry: &Entry, values: &[&str], reason: &'static str) -> ParseResult<()> {
    block.convert(entry, |text| {
        let allowed = values.iter().any(|value| value.eq_ignore_ascii_case(text.trim()));
        allowed
            .then_some(())
            .ok_or_else(|| format!("only {} is supported", values.join(" or ")))
    })?;
    block.note_ignored(entry, reason);
    Ok(())
}

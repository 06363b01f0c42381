//! Parses and validates LOAD LABEL.

use std::collections::BTreeMap;
use std::time::Duration;

use sqlparser::tokenizer::Token;

use super::parse_properties;
use super::s3::S3Server;
use crate::error::{DorisError, Outcome, doris_error};
use crate::sql::{LoadColumn, TableName, Tokens, parse_expression, parse_load_column};
use crate::store::input::{LoadOptions, MergeType, Syntax};
use crate::store::query::Command;

const DEFAULT_TIMEOUT_SECONDS: u32 = 14_400;
const DEFAULT_TIME_ZONE: &str = "Asia/Shanghai";
/// Doris rejects any other in the statement's own PROPERTIES.
const JOB_PROPERTIES: [&str; 15] = [
    "cluster",
    "exec_mem_limit",
    "load_parallelism",
    "load_to_single_tablet",
    "max_filter_ratio",
    "partial_columns",
    "partial_update_new_key_behavior",
    "priority",
    "send_batch_parallelism",
    "skip_lines",
    "strict_mode",
    "timeout",
    "timezone",
    "trim_double_quotes",
    "use_new_load_scan_node",
];

pub struct BrokerLoad {
    /// Its `table` is the label.
    pub label: TableName,
    pub file_groups: Vec<FileGroup>,
    pub server: S3Server,
    pub timeout: Duration,
}

/// The files of one table.
pub struct FileGroup {
    pub uris: Vec<String>,
    pub table: String,
    pub syntax: Syntax,
    pub options: LoadOptions,
}

pub fn parse_command(tokens: &mut Tokens) -> Outcome<Option<Box<dyn Command>>> {
    if !tokens.words("LOAD LABEL") {
        return Ok(None);
    }
    let label = tokens.table_name()?;
    let mut file_groups = tokens.bracketed(parse_file_group)?;
    tokens.expect_words("WITH S3")?;
    let server = S3Server::from_properties(parse_properties(tokens)?)?;
    let mut properties = tokens.after("PROPERTIES", parse_properties)?.unwrap_or_default();
    tokens.after("COMMENT", Tokens::string)?;

    if let Some(name) = properties.keys().find(|name| !JOB_PROPERTIES.contains(&name.as_str())) {
        return Err(doris_error!("{name} is invalid property"));
    }
    properties.entry("timezone".into()).or_insert(DEFAULT_TIME_ZONE.into());
    let job_options = LoadOptions::from_properties(&properties)?;
    for FileGroup { options, .. } in &mut file_groups {
        options.strict = job_options.strict;
        options.max_filter_ratio = job_options.max_filter_ratio;
        options.update_mode = job_options.update_mode;
        options.zone = job_options.zone.clone();
    }
    let timeout_seconds = properties.get("timeout").map(|text| text.parse::<u32>()).transpose();
    let timeout_seconds = timeout_seconds.map_err(|_| doris_error!("timeout is not a number."))?;
    Ok(Some(Box::new(BrokerLoad {
        label,
        file_groups,
        server,
        timeout: Duration::from_secs(timeout_seconds.unwrap_or(DEFAULT_TIMEOUT_SECONDS).into()),
    })))
}

fn parse_file_group(tokens: &mut Tokens) -> Outcome<FileGroup> {
    tokens.words("WITH");
    let merge_keyword = ["APPEND", "DELETE", "MERGE"]
        .into_iter()
        .find(|word| tokens.words(word));
    tokens.expect_words("DATA INFILE")?;
    let uris = tokens.bracketed(Tokens::string)?;
    tokens.expect_words("INTO TABLE")?;
    let table = tokens.name()?;
    let mut format_properties = parse_format_clauses(tokens)?;
    let options = parse_row_clauses(tokens, merge_keyword)?;
    format_properties.extend(tokens.after("PROPERTIES", parse_properties)?.unwrap_or_default());

    let has_compressed_name = |uri: &String| [".gz", ".bz2", ".lz4", ".lzo"].iter().any(|end| uri.ends_with(end));
    if uris.iter().any(has_compressed_name) {
        return Err(DorisError::not_implemented("a compressed file in LOAD LABEL"));
    }
    Ok(FileGroup {
        uris,
        table,
        syntax: Syntax::from_properties(&format_properties)?,
        options,
    })
}

/// Returns them under the names of Stream Load's headers.
fn parse_format_clauses(tokens: &mut Tokens) -> Outcome<BTreeMap<String, String>> {
    let parse_format = |tokens: &mut Tokens| {
        if tokens.at_string() {
            tokens.string()
        } else {
            tokens.name()
        }
    };
    let column_separator = tokens.after("COLUMNS TERMINATED BY", Tokens::string)?;
    let line_delimiter = tokens.after("LINES TERMINATED BY", Tokens::string)?;
    let format = tokens.after("FORMAT AS", parse_format)?;
    let clauses = [
        ("column_separator", column_separator),
        ("line_delimiter", line_delimiter),
        ("format", format),
        ("read_json_by_line", Some("true".to_owned())),
    ];
    let to_entry = |(name, value): (&str, Option<String>)| Some((name.to_owned(), value?));
    Ok(clauses.into_iter().filter_map(to_entry).collect())
}

fn parse_row_clauses(tokens: &mut Tokens, merge_keyword: Option<&str>) -> Outcome<LoadOptions> {
    let mut columns = Vec::new();
    if *tokens.peek(0) == Token::LParen {
        columns.extend(tokens.bracketed(Tokens::name)?.into_iter().map(LoadColumn::Field));
    }
    if tokens.words("SET") {
        columns.extend(tokens.bracketed(parse_load_column)?);
    }
    let preceding_filter = tokens.after("PRECEDING FILTER", parse_expression)?;
    let filter = tokens.after("WHERE", parse_expression)?;
    let merge_type = match (merge_keyword, tokens.after("DELETE ON", parse_expression)?) {
        (Some("MERGE"), Some(condition)) => MergeType::Merge(condition),
        (Some("MERGE"), None) => return Err(doris_error!("Excepted DELETE ON clause when merge type is MERGE.")),
        (_, Some(_)) => {
            return Err(doris_error!(
                "not support DELETE ON clause when merge type is not MERGE."
            ));
        }
        (Some("DELETE"), None) => MergeType::Delete,
        (_, None) => MergeType::Append,
    };
    Ok(LoadOptions {
        columns,
        preceding_filter,
        filter,
        merge_type,
        sequence_field: tokens.after("ORDER BY", Tokens::name)?,
        ..LoadOptions::default()
    })
}

//! The comment of a table that a replicator made. It proves whose the table is, even without the saved state.

use std::collections::{BTreeSet, HashMap};
use std::fmt;

use xxhash_rust::xxh3::xxh3_64;

use crate::config::Pipeline;
use crate::model::{PipelineId, TableName};

const PREFIX: &str = "Replicated by cdcbench from ";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signature {
    /// The source server's `host:port`.
    pub source_address: String,
    /// `None` in the signatures that go with state format 1.
    pub details: Option<SignatureDetails>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SignatureDetails {
    pub pipeline_id: PipelineId,
    /// From [`digest_source_tables`].
    pub source_tables: u64,
    /// From [`digest_columns`], of the columns that the replicator made.
    pub own_columns: u64,
    /// A copy made with `CREATE TABLE ... LIKE` has the comment too, but another partition. `None` until the table exists.
    pub partition_id: Option<u64>,
    /// The table may hold rows that the source has deleted.
    pub has_history: bool,
    /// Several pipelines may feed the table, each under its own `sink.shard-name`.
    pub is_joint: bool,
    /// New at each change of the table, so that an older state does not match it.
    pub revision: u64,
}

impl Signature {
    /// `None` if no replicator wrote `comment`.
    pub fn parse(comment: &str) -> Option<Self> {
        let text = comment.strip_prefix(PREFIX)?;
        Some(match text.split_once("; ") {
            Some((address, details)) => Self {
                source_address: address.into(),
                details: Some(parse_details(details)?),
            },
            None => Self {
                source_address: text.into(),
                details: None,
            },
        })
    }

    /// Whether the two differ at most in their revision.
    pub fn is_equivalent(&self, other: &Self) -> bool {
        let without_revision = |details: SignatureDetails| SignatureDetails { revision: 0, ..details };
        self.source_address == other.source_address
            && self.details.map(without_revision) == other.details.map(without_revision)
    }
}

fn parse_details(text: &str) -> Option<SignatureDetails> {
    let fields: HashMap<_, _> = text.split(' ').filter_map(|field| field.split_once('=')).collect();
    let parse_hex = |name| u64::from_str_radix(fields.get(name)?, 16).ok();
    Some(SignatureDetails {
        pipeline_id: PipelineId::parse(fields.get("pipeline")?)?,
        source_tables: parse_hex("tables")?,
        own_columns: parse_hex("columns")?,
        partition_id: fields.get("partition").and_then(|id| id.parse().ok()),
        has_history: fields.get("history")?.parse().ok()?,
        is_joint: fields.get("joint")?.parse().ok()?,
        revision: parse_hex("revision")?,
    })
}

/// It has no quote or backslash, which `SHOW CREATE TABLE` would not give back.
impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PREFIX}{}", self.source_address)?;
        let Some(details) = &self.details else { return Ok(()) };
        write!(
            f,
            "; pipeline={} tables={:x}",
            details.pipeline_id, details.source_tables
        )?;
        write!(f, " columns={:x} history={}", details.own_columns, details.has_history)?;
        write!(f, " joint={} revision={:x}", details.is_joint, details.revision)?;
        details.partition_id.map_or(Ok(()), |id| write!(f, " partition={id}"))
    }
}

pub fn format_source_address(pipeline: &Pipeline) -> String {
    pipeline.source.describe_address()
}

/// Identifies the source rows that a table holds: the source tables, each with its filter.
pub fn digest_source_tables<'a>(pipeline: &Pipeline, tables: impl IntoIterator<Item = &'a TableName>) -> u64 {
    let describe = |table: &TableName| {
        let rule = pipeline.transform_for(table.get_namespace(), &table.table);
        let filter = rule
            .and_then(|rule| rule.filter.as_ref())
            .map_or("", |filter| &filter.text);
        format!("{table}\0{filter}")
    };
    digest_texts(&tables.into_iter().map(describe).collect())
}

/// `names` are in lower case.
pub fn digest_columns(names: &BTreeSet<String>) -> u64 {
    digest_texts(names)
}

/// It is stored in Doris, so it must be the same in every build.
fn digest_texts(texts: &BTreeSet<String>) -> u64 {
    xxh3_64(&postcard::to_vec(texts).expect("strings can be serialized"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_forms_are_parsed_and_written_back_unchanged() {
        let current = "Replicated by cdcbench from [::1]:3306; pipeline=000000000000000000000000000000ff tables=a \
                       columns=b history=true joint=false revision=c partition=10023";
        for comment in ["Replicated by cdcbench from db:5432", current] {
            assert_eq!(Signature::parse(comment).unwrap().to_string(), comment);
        }
        assert_eq!(
            Signature::parse(current).unwrap().details.unwrap().partition_id,
            Some(10023)
        );
    }

    #[test]
    fn an_edited_comment_is_no_signature() {
        assert_eq!(Signature::parse("Orders. Replicated by cdcbench from db:5432"), None);
        assert_eq!(
            Signature::parse("Replicated by cdcbench from db:5432; ask the data team"),
            None
        );
    }
}

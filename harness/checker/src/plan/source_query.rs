//! One source table as it should appear in the target, in SQL that the source can run.

use crate::TableName;
use crate::kind::Kind;
use crate::server::Table;

/// The key column in which a merged table holds each row's source table.
pub(crate) const SHARD_COLUMN: &str = "_cdc_shard";

#[derive(Clone, PartialEq)]
pub(crate) struct SourceQuery {
    /// Its server's index among the sources.
    pub(crate) server: usize,
    pub(crate) table: TableName,
    pub(crate) from: String,
    pub(crate) outputs: Vec<Output>,
    /// What [`SHARD_COLUMN`] must hold, if the target has that column.
    pub(crate) shard: Option<Output>,
    pub(crate) skipped: Vec<Skipped>,
    /// It takes every source column, also those that the account does not see.
    pub(crate) has_wildcard: bool,
    /// Names of outputs. Empty for a keyless table.
    pub(crate) key: Vec<String>,
    pub(crate) filter: Option<String>,
    pub(crate) filter_ambiguities: Vec<Ambiguity>,
    pub(crate) soft_delete: bool,
    /// `sink.enable-delete: false`.
    pub(crate) ignores_deletes: bool,
}

impl SourceQuery {
    pub(super) fn whole(table: &Table) -> Self {
        let outputs = table
            .columns
            .iter()
            .map(|column| Output::new(&column.name, column.sql.clone(), column.kind));
        Self {
            server: 0,
            table: table.name.clone(),
            from: table.from.clone(),
            outputs: outputs.collect(),
            shard: None,
            skipped: Vec::new(),
            has_wildcard: true,
            key: table
                .columns
                .iter()
                .filter(|column| column.in_key)
                .map(|column| column.name.clone())
                .collect(),
            filter: None,
            filter_ambiguities: Vec::new(),
            soft_delete: false,
            ignores_deletes: false,
        }
    }
}

#[derive(Clone, PartialEq)]
pub(crate) struct Output {
    pub(crate) name: String,
    /// As in [`crate::ColumnDefinition::expression`].
    pub(crate) expression: String,
    pub(crate) sql: String,
    pub(crate) kind: Kind,
    /// For a value that follows from the kind of change alone, `sql` is for an insert and these are for `+U`, `-U`, `-D`.
    pub(crate) by_event: Option<[String; 3]>,
    pub(crate) ambiguities: Vec<Ambiguity>,
}

impl Output {
    pub(super) fn new(name: &str, sql: String, kind: Kind) -> Self {
        Self {
            name: name.into(),
            expression: name.into(),
            sql,
            kind,
            by_event: None,
            ambiguities: Vec::new(),
        }
    }
}

/// Rows for which the source's value of an expression may not be Java's.
#[derive(Clone, PartialEq)]
pub(crate) struct Ambiguity {
    /// SQL that is true for those rows.
    pub(crate) condition: String,
    /// Completes "the rows with".
    pub(crate) reason: &'static str,
}

/// A column that the target should have, but whose values cannot be worked out.
#[derive(Clone, PartialEq)]
pub(crate) struct Skipped {
    pub(crate) name: String,
    pub(crate) expression: String,
    pub(crate) obstacle: Obstacle,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Obstacle {
    #[error("it depends on when and how the pipeline saw the row (`unrepeatable-column`)")]
    Unrepeatable,
    #[error("the source cannot be asked for {0}")]
    Untranslatable(String),
}

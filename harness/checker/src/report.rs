//! What a comparison found, and the verdict that follows from it.

use serde::Serialize;

use crate::{Loss, NotCompared, Options, TableName, Tolerance, UnusedRule};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    Pass,
    Fail,
    Inconclusive,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub tables: Vec<TableReport>,
    pub schema: Vec<SchemaDifference>,
    pub not_compared: Vec<NotCompared>,
    /// What was not compared and is allowed by name.
    pub allowed: Vec<NotCompared>,
    /// The entries of `tables` that match no source table.
    pub unmatched_entries: Vec<String>,
    pub unused_rules: Vec<UnusedRule>,
}

/// The report of a comparison that could not begin.
impl From<NotCompared> for Report {
    fn from(gap: NotCompared) -> Self {
        Self {
            not_compared: vec![gap],
            ..Self::default()
        }
    }
}

impl Report {
    /// A difference that was found stands even when something else could not be compared.
    pub fn verdict(&self) -> Verdict {
        if self.tables.iter().any(TableReport::fails) || self.schema.iter().any(|found| found.kind.fails()) {
            Verdict::Fail
        } else if self.tables.is_empty() || !self.not_compared.is_empty() {
            Verdict::Inconclusive
        } else {
            Verdict::Pass
        }
    }

    /// Whether nothing is wrong, and waiting for the pipeline would not let more be compared.
    pub fn is_settled(&self) -> bool {
        self.verdict() != Verdict::Fail && self.not_compared.iter().all(NotCompared::is_permanent)
    }

    pub(crate) fn apply_allowances(&mut self, options: &Options) {
        let is_allowed = |gap: &mut NotCompared| gap.allow_name.as_ref().is_some_and(|name| options.allows_name(name));
        self.allowed.extend(self.not_compared.extract_if(.., is_allowed));
    }

    pub fn totals(&self) -> Counts {
        self.tables
            .iter()
            .map(|table| table.counts)
            .fold(Counts::default(), |sum, counts| Counts {
                source_rows: sum.source_rows + counts.source_rows,
                target_rows: sum.target_rows + counts.target_rows,
                missing: sum.missing + counts.missing,
                extra: sum.extra + counts.extra,
                duplicated: sum.duplicated + counts.duplicated,
                different: sum.different + counts.different,
                kept: sum.kept + counts.kept,
            })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Counts {
    pub source_rows: u64,
    pub target_rows: u64,
    /// In the source only.
    pub missing: u64,
    /// In the target only.
    pub extra: u64,
    /// Further target rows under a key that the source has.
    pub duplicated: u64,
    /// On both sides, with a value that no named loss explains.
    pub different: u64,
    /// In the target only, where the file keeps deleted rows. They are not wrong.
    pub kept: u64,
}

impl Counts {
    pub fn wrong(&self) -> u64 {
        self.missing + self.extra + self.duplicated + self.different
    }
}

/// One target table against all that feeds it. Columns have the target's names.
#[derive(Clone, Debug, Serialize)]
pub struct TableReport {
    pub target: TableName,
    pub sources: Vec<TableName>,
    /// For each source that has a filter, its name and the SQL that it was read by.
    #[serde(skip)]
    pub filters: Vec<String>,
    /// Empty for a keyless table.
    pub key: Vec<String>,
    pub columns: Vec<String>,
    #[serde(skip)]
    pub column_definitions: Vec<ColumnDefinition>,
    /// Rows that the source deletes stay in this table, marked or not.
    pub keeps_deleted_rows: bool,
    #[serde(flatten)]
    pub counts: Counts,
    /// Rows that differed at first and agreed when read again.
    pub settled: u64,
    /// The first few of each kind.
    pub examples: Vec<Example>,
    pub losses: Vec<LossReport>,
    pub tolerances: Vec<ToleranceReport>,
}

/// What one source table puts in one target column.
#[derive(Clone, Debug)]
pub struct ColumnDefinition {
    pub column: String,
    pub source: TableName,
    /// The projection's expression in a normal form, or the name of the source column.
    pub expression: String,
    /// `None` if the target lacks the column.
    pub target_type: Option<String>,
}

impl TableReport {
    pub fn fails(&self) -> bool {
        self.counts.wrong() > 0 || self.losses.iter().any(|loss| !loss.allowed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Mismatch {
    Missing,
    Extra,
    Duplicated,
    Different,
}

/// A wrong row. `None` is NULL throughout, and long values are cut around their first difference.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Example {
    pub kind: Mismatch,
    /// Every column, for a keyless table.
    pub key: Vec<Field>,
    /// The columns that differ, or all the others for a row that one side lacks.
    pub columns: Vec<ColumnValues>,
}

impl Example {
    /// The key as `id=7, region='eu'`.
    pub fn key_text(&self) -> String {
        let parts = self
            .key
            .iter()
            .map(|field| format!("{}={}", field.column, crate::quoted(field.value.as_deref())));
        parts.collect::<Vec<_>>().join(", ")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Field {
    pub column: String,
    pub value: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ColumnValues {
    pub column: String,
    pub source: Option<String>,
    pub target: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct LossReport {
    pub loss: Loss,
    pub column: String,
    pub values: u64,
    pub allowed: bool,
    /// `None` for a column that was left out as a whole.
    pub example: Option<Example>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct ToleranceReport {
    pub tolerance: Tolerance,
    pub column: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum SchemaChange {
    MissingTable,
    MissingColumn,
    ExtraTable,
    ExtraColumn,
    DifferentKey,
    /// An extra table or column that the pipeline should have removed.
    Leftover,
}

impl SchemaChange {
    /// What only the target has loses nothing, so it is reported without failing.
    pub fn fails(self) -> bool {
        matches!(self, Self::MissingTable | Self::MissingColumn | Self::Leftover)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct SchemaDifference {
    pub kind: SchemaChange,
    /// The target table.
    pub table: TableName,
    pub column: Option<String>,
    /// The difference as a sentence.
    pub detail: String,
}

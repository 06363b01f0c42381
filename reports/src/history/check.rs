//! What the exact row check found.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// One comparison of source and target: the last attempt, once they were equal or the deadline had passed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub at: Duration,
    #[serde(rename = "moment")]
    pub trigger: CheckTrigger,
    /// The deadline for settling passed first.
    pub timed_out: bool,
    pub tables: Vec<TableCheck>,
    /// Whatever could not be compared, and why.
    pub not_compared: Vec<String>,
    /// Every tolerance used in comparing, by name.
    pub tolerances: Vec<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckTrigger {
    Snapshot,
    /// A `check` step, or the end of a drain.
    #[default]
    Step,
    End,
    /// After the pipeline stopped. The target may be behind, but must hold only versions that the source held.
    Stopped,
}

/// One target table. Names are the scenario's, without the run's own database name, so that runs compare.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TableCheck {
    pub table: String,
    /// The source tables that feed it.
    pub sources: Vec<String>,
    /// How those that have a filter were read. `None` where that was not recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub filters: Option<Vec<String>>,
    pub key: Vec<String>,
    pub columns: Vec<String>,
    /// Every column that the file feeds, also those not compared. `None` where that was not recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub column_definitions: Option<Vec<ColumnDefinition>>,
    /// Rows in the source.
    pub rows: u64,
    pub missing: u64,
    pub extra: u64,
    pub duplicated: u64,
    pub different: u64,
    /// Unmarked rows that stayed after their deletion. `None` unless the file keeps deleted rows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<u64>,
    /// At [`CheckTrigger::Stopped`]: target rows that are no version the source held. `None` if that was not judged.
    pub never_held: Option<u64>,
    pub examples: Vec<WrongRow>,
    /// Those that fail the check, such as a missing table or column.
    pub schema_differences: Vec<String>,
    /// Values stored with a loss. They are not counted in `different`.
    pub losses: Vec<Loss>,
}

/// What one source table puts in one target column.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ColumnDefinition {
    pub column: String,
    /// As in [`TableCheck::sources`].
    pub source: String,
    /// The projection's expression in a normal form, or the name of the source column.
    pub expression: String,
    /// As the target declares it. `None` if the target lacks the column.
    pub target_type: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct WrongRow {
    pub kind: WrongKind,
    /// Such as `id=7`.
    pub key: String,
    pub columns: Vec<ValuePair>,
    /// Labels of the loads that touched the row, where the target tells.
    pub loads: Vec<String>,
    /// `None` if there is no Kafka in the path, or what it holds for the key is unknown.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kafka: Option<KafkaEvidence>,
}

/// The last record of a row's key in Kafka.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KafkaEvidence {
    pub version: KafkaVersion,
    pub position: Option<KafkaPosition>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum KafkaVersion {
    /// It is the source's current row, or the delete of a row that the source no longer has.
    Right,
    Wrong,
    /// No record has the key.
    Absent,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct KafkaPosition {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WrongKind {
    Missing,
    Extra,
    Duplicated,
    #[default]
    Different,
    NeverHeld,
}

/// One column's value at both ends, as it should be shown: `NULL`, `7`, `'text'`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ValuePair {
    pub column: String,
    pub source: String,
    pub target: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Loss {
    /// The name by which `expect.allow` accepts it.
    pub name: String,
    pub values: u64,
    /// The key of the row that `example` is from.
    pub key: String,
    pub example: ValuePair,
}

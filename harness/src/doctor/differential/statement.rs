//! A generated statement, and what its kind says about how it is run and compared.

use std::fmt;

use cdcbench_replicator::sink::{DorisTable, LoadColumns};
use serde::{Deserialize, Serialize};

/// Starts every generated database name. A run replaces the zeros with its id, which has the same length.
pub const DATABASE_PREFIX: &str = "cdcbench_0000000000_";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum StatementKind {
    SessionSetting,
    CreateDatabase,
    DropDatabase,
    CreateTable,
    CreateLike,
    ReplaceTable,
    TruncateTable,
    DropTable,
    AddColumn,
    DropColumn,
    RenameColumn,
    ModifyColumn,
    ModifyComment,
    Delete,
    Load,
    Sync,
    Describe,
    ShowCreateTable,
    ShowPartitions,
    ShowAlterJobs,
    ShowDatabases,
    ShowTables,
    InformationSchema,
    /// A query about the cluster or the account.
    ClusterQuery,
    KeyLookup,
    Probe,
    Scan,
}

/// The cells of a result that are compared. The names of its columns always are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ComparedCells {
    All,
    /// The other columns hold ids, times, sizes or the cluster's own settings.
    Columns(&'static [&'static str]),
    None,
}

impl StatementKind {
    /// Whether later statements of the sequence depend on its effect.
    pub fn changes_catalog(self) -> bool {
        let changes_table = matches!(self, Self::CreateTable | Self::CreateLike | Self::ModifyComment);
        let changes_database = matches!(self, Self::CreateDatabase | Self::DropDatabase);
        changes_table || changes_database || self.changes_column() || self.fills_recycle_bin()
    }

    /// Such a change may start an asynchronous job.
    pub fn changes_column(self) -> bool {
        matches!(
            self,
            Self::AddColumn | Self::DropColumn | Self::RenameColumn | Self::ModifyColumn
        )
    }

    pub fn fills_recycle_bin(self) -> bool {
        matches!(self, Self::ReplaceTable | Self::TruncateTable | Self::DropTable)
    }

    pub fn get_compared_cells(self) -> ComparedCells {
        match self {
            Self::ShowPartitions => ComparedCells::Columns(&[
                "PartitionName",
                "State",
                "PartitionKey",
                "Range",
                "DistributionKey",
                "ReplicationNum",
            ]),
            Self::ShowAlterJobs => ComparedCells::Columns(&["TableName", "IndexName", "State", "Msg"]),
            Self::ClusterQuery => ComparedCells::None,
            _ => ComparedCells::All,
        }
    }
}

impl fmt::Display for StatementKind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.serialize(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Request {
    Sql(String),
    /// A Stream Load with no rows, which Doris still has to plan.
    Load {
        table: DorisTable,
        columns: LoadColumns,
    },
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Sql(sql) => f.write_str(sql),
            Self::Load { table, columns } => {
                let (name, value) = columns.get_header();
                write!(
                    f,
                    "-- an empty JSON Stream Load into {table}, with the header {name}: {value}"
                )
            }
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    pub kind: StatementKind,
    pub request: Request,
}

/// Statements for one connection and one database of their own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sequence {
    pub database: String,
    pub statements: Vec<Statement>,
}

//! Errors, sorted by what happens next.

use std::fmt::{self, Display};

use super::TableName;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The text reaches logs and the health endpoint, so it must never hold a password.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// May pass by itself: a lost connection, a restarting server, a lock timeout. The work is tried again.
    #[error("{0}")]
    Retry(String),
    /// Needs a person. The replicator delivers what came before, keeps its position and exits.
    #[error("{0}")]
    Stop(String),
    /// A stop that concerns one table.
    #[error(transparent)]
    Table(Box<TableError>),
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("table {table}: {cause}; {remediation}")]
pub struct TableError {
    pub table: TableRef,
    pub cause: Cause,
    /// What the operator can do, as an imperative clause.
    pub remediation: String,
    pub retry_policy: RetryPolicy,
}

/// The table that an error names.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TableRef {
    Source(TableName),
    /// The qualified name of a table in the sink.
    Target(String),
}

impl From<&TableName> for TableRef {
    fn from(name: &TableName) -> Self {
        Self::Source(name.clone())
    }
}

impl Display for TableRef {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Source(name) => name.fmt(formatter),
            Self::Target(name) => name.fmt(formatter),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{description}")]
pub struct Cause {
    pub kind: CauseKind,
    pub description: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CauseKind {
    /// The source table's schema cannot be replicated under this pipeline file.
    UnsupportedSchema,
    /// A row has a value that the sink cannot store or that a transform cannot compute.
    UnsupportedValue,
    /// The table or its log cannot be read, or the log lacks what replication needs.
    UnreadableSource,
    /// The target table belongs to another pipeline, or cannot take updates and deletes.
    UnusableTarget,
    /// Going on would remove or overwrite data that the replicator cannot prove to be its own.
    ProtectedData,
    RejectedStatement,
    RejectedLoad,
}

/// When the work that failed is tried again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RetryPolicy {
    /// At the source table's next schema. If the source has changed the table since, the table is suspended until the
    /// log reaches that change. Otherwise the error is a stop.
    OnSchemaChange,
    /// At the next start, after the remediation.
    OnRestart,
}

impl CauseKind {
    fn get_retry_policy(self) -> RetryPolicy {
        match self {
            Self::UnsupportedSchema | Self::UnusableTarget | Self::ProtectedData | Self::RejectedStatement => {
                RetryPolicy::OnSchemaChange
            }
            Self::UnsupportedValue | Self::UnreadableSource | Self::RejectedLoad => RetryPolicy::OnRestart,
        }
    }
}

impl Error {
    pub fn retry(cause: impl Display) -> Self {
        Self::Retry(cause.to_string())
    }

    /// A stop that concerns no single table.
    pub fn stop(cause: impl Display, remedy: impl Display) -> Self {
        Self::Stop(format!("{cause}; {remedy}"))
    }

    /// A stop on something in one table.
    pub fn table(
        table: impl Into<TableRef>,
        kind: CauseKind,
        description: impl Display,
        remediation: impl Display,
    ) -> Self {
        Self::Table(Box::new(TableError {
            table: table.into(),
            cause: Cause {
                kind,
                description: description.to_string(),
            },
            remediation: remediation.to_string(),
            retry_policy: kind.get_retry_policy(),
        }))
    }

    pub fn is_retry(&self) -> bool {
        matches!(self, Self::Retry(_))
    }
}

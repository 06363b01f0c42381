//! The cases in which a topic cannot support the replicator's guarantees.

use serde::{Deserialize, Serialize};

use super::location::Location;
use crate::config::Risk;
use crate::model::{Error, TableName};

/// The remedy for changes that the topic no longer has, or never had.
pub const RESYNC_REMEDY: &str = "have the producer take a new snapshot of every table that this pipeline reads \
    (--copy-again does that for `sink.type: kafka`), drop their Doris tables, and start once with --start-over, with \
    `scan.startup.mode: timestamp` set to just before that snapshot";

#[derive(Debug, PartialEq, Eq)]
pub enum Conflict {
    NoPosition,
    PossibleRepeat,
    OtherLog,
    SecondSnapshot,
    LateTruncate,
    UnorderedPartitions,
    /// The earlier messages that would decide are gone, or too many.
    HistoryUnavailable(String),
    Unlogged(UnloggedChange),
    MovedKey,
    SecondProducer,
    ReusedDorisKey,
}

/// Rows of the source have changed with no messages. Each variant says how.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum UnloggedChange {
    Values(String),
    Rows(String),
    Cascade(String),
}

impl UnloggedChange {
    pub fn get_risk(&self) -> Risk {
        match self {
            Self::Values(_) => Risk::UnknownValues,
            Self::Rows(_) => Risk::MissedRows,
            Self::Cascade(_) => Risk::Cascades,
        }
    }

    /// The cause and the remedy.
    pub fn describe(&self) -> (String, String) {
        match self {
            Self::Values(change) => (
                format!("{change}, and the topic does not say what the existing rows now hold"),
                "add `unknown-values` to `scan.accept`, which leaves those rows as they are, and have the producer send \
                 them again in an incremental snapshot"
                    .into(),
            ),
            Self::Rows(change) => (
                format!("{change}, so the topics may not account for every row"),
                format!(
                    "{RESYNC_REMEDY}; or leave the table out with `tables.exclude`; or add `missed-rows` to \
                     `scan.accept`, which leaves Doris's rows as they are"
                ),
            ),
            Self::Cascade(change) => (
                format!("{change}, and the binlog has no events for the rows that a cascade changes"),
                "leave the table out with `tables.exclude`; or capture with `sink.type: kafka`, which reads those rows; \
                 or, if the application or the server changes them in logged statements, add `cascades` to `scan.accept`"
                    .into(),
            ),
        }
    }
}

impl From<UnloggedChange> for Conflict {
    fn from(change: UnloggedChange) -> Self {
        Self::Unlogged(change)
    }
}

impl Conflict {
    pub fn into_error(self, table: &TableName, location: Location) -> Error {
        let (cause, remedy) = self.describe();
        Error::stop(format_args!("table {table}, at {location}: {cause}"), remedy)
    }

    fn describe(self) -> (String, String) {
        let (cause, remedy) = match self {
            Self::NoPosition => (
                "the message has no position in the database's log, so a repeat cannot be told from a new change",
                "add `repeats` to `scan.accept` to apply messages as they come, which lets a row go back while the \
                 producer repeats itself (for Debezium on MariaDB 11.4 or later, also set binlog_legacy_event_pos=ON)",
            ),
            Self::PossibleRepeat => (
                "the message has the content of an earlier one, and nothing shows whether it is a repeat",
                "add `repeats` to `scan.accept` to apply it, which lets a row go back until the producer has caught up",
            ),
            Self::OtherLog => (
                "the message's position is of another log than those before it, as after a failover or with a second \
                 connector, so they cannot be compared",
                "if the new server has every transaction of the old one, add `log-switch` to `scan.accept`",
            ),
            Self::SecondSnapshot => (
                "a second snapshot begins, and the topic does not say which rows were deleted before it",
                "set `scan.second-snapshot` to `replace` if the snapshot has the whole table, which empties the Doris \
                 table first, or to `upsert` to keep the rows that it lacks",
            ),
            Self::LateTruncate => (
                "a truncate or drop arrived after later changes from other partitions had been applied",
                "start once with --start-over, which reads the partitions again in order; a topic with one partition \
                 never has this problem",
            ),
            Self::UnorderedPartitions => {
                let cause = "a key change, truncate or drop must be ordered with the table's rows in other partitions, \
                             and the messages have no position to order them by";
                return (
                    cause.into(),
                    format!("send the table to one partition, then {RESYNC_REMEDY}"),
                );
            }
            Self::HistoryUnavailable(reason) => {
                let cause = format!("the change is older than others that were applied, and {reason}");
                return (
                    cause,
                    "start once with --start-over, which reads the partitions again in order".into(),
                );
            }
            Self::Unlogged(change) => return change.describe(),
            Self::SecondProducer => {
                let cause = "`sink.type: kafka` writes the table, and this message is another producer's";
                return (
                    cause.into(),
                    format!("stop one of the two producers, then {RESYNC_REMEDY}"),
                );
            }
            Self::MovedKey => {
                let cause = "a key has moved between partitions, and the messages have no position to order its \
                             changes by";
                return (cause.into(), RESYNC_REMEDY.into());
            }
            Self::ReusedDorisKey => (
                "`primary-keys` lets a Doris key pass from one source row to another, and the changes of two source \
                 rows are not ordered across partitions",
                "add the source's key columns to `primary-keys`",
            ),
        };
        (cause.into(), remedy.into())
    }
}

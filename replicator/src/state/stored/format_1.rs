//! State format 1, which is only read.

use serde::Deserialize;

use super::parts::{BufferRecord, DorisTable, Progress, Recorded, SnapshotProgress, Step, TableName, TableSchema};
use super::{convert_all, convert_option, convert_pairs};
use crate::state::{self, Alignment, Signing};

#[derive(Deserialize)]
pub struct State {
    progress: Option<Progress>,
    source: Vec<u8>,
    uncopied: Vec<TableName>,
    targets: Vec<(DorisTable, SavedTarget)>,
    recorded: Vec<Recorded>,
}

#[derive(Deserialize)]
struct SavedTarget {
    table: TableRecord,
    buffer: BufferRecord,
    replicators: Vec<(TableName, ReplicatorRecord)>,
}

#[derive(Deserialize)]
pub struct TableRecord {
    owned: bool,
    staging_table: Option<DorisTable>,
    steps: Vec<Step>,
}

#[derive(Deserialize)]
pub struct ReplicatorRecord {
    schema: TableSchema,
    scan: Option<SnapshotProgress>,
}

#[derive(Deserialize)]
pub enum Change {
    Progress(Progress),
    Source(Vec<u8>),
    Uncopied(Vec<TableName>),
    Table(DorisTable, TableRecord),
    Buffer(DorisTable, BufferRecord),
    Replicator(DorisTable, TableName, Option<ReplicatorRecord>),
    /// No release wrote this variant. It keeps the indexes of the later ones.
    Unused(Unwritten),
    Record(Recorded),
    All(Box<State>),
}

#[derive(Deserialize)]
pub enum Unwritten {}

impl From<Change> for state::Change {
    fn from(change: Change) -> Self {
        match change {
            Change::Progress(progress) => Self::Progress(progress.into()),
            Change::Source(source) => Self::Source(source.into()),
            Change::Uncopied(tables) => Self::Uncopied(convert_all(tables)),
            Change::Table(target, record) => Self::Table(target.into(), record.into()),
            Change::Buffer(target, record) => Self::Buffer(target.into(), record.into()),
            Change::Replicator(target, table, record) => {
                Self::Replicator(target.into(), table.into(), convert_option(record))
            }
            Change::Record(recorded) => Self::Record(recorded.into()),
            Change::All(state) => Self::All(Box::new((*state).into())),
        }
    }
}

impl From<State> for state::State {
    fn from(state: State) -> Self {
        Self {
            progress: convert_option(state.progress),
            source: state.source.into(),
            uncopied: convert_all(state.uncopied),
            targets: convert_pairs(state.targets),
            recorded: convert_all(state.recorded),
            ..Self::default()
        }
    }
}

impl From<SavedTarget> for state::SavedTarget {
    fn from(target: SavedTarget) -> Self {
        let replicators = convert_pairs(target.replicators);
        Self {
            table: target.table.into(),
            buffer: target.buffer.into(),
            replicators,
            ..Self::default()
        }
    }
}

impl From<TableRecord> for state::TableRecord {
    fn from(record: TableRecord) -> Self {
        Self {
            signing: Signing::Format1 {
                was_owned: record.owned,
            },
            staging_table: convert_option(record.staging_table),
            steps: convert_all(record.steps),
            ..Self::default()
        }
    }
}

impl From<ReplicatorRecord> for state::ReplicatorRecord {
    fn from(record: ReplicatorRecord) -> Self {
        Self {
            schema: record.schema.into(),
            scan: convert_option(record.scan),
            alignment: Alignment::Exact,
            skips_unchanged_rows: false,
        }
    }
}

//! State format 2.

use std::convert::identity;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::parts::{BufferRecord, DorisTable, Progress, Recorded, SnapshotProgress, Step, TableName, TableSchema};
use super::{convert_all, convert_option, convert_pairs, stored_enum, stored_struct};
use crate::{model, sink, state};

stored_struct!(State for state::State {
    pipeline_id: Option<PipelineId> = convert_option,
    source_claims: Vec<u8> = identity,
    settings: Option<Settings> = convert_option,
    progress: Option<Progress> = convert_option,
    source: Arc<Vec<u8>> = identity,
    uncopied: Vec<TableName> = convert_all,
    requests: Vec<(TableName, CopyRequest)> = convert_pairs,
    targets: Vec<(DorisTable, SavedTarget)> = convert_pairs,
    recorded: Vec<Recorded> = convert_all,
});

#[derive(Serialize, Deserialize)]
pub struct PipelineId(u128);

impl From<model::PipelineId> for PipelineId {
    fn from(id: model::PipelineId) -> Self {
        Self(id.0)
    }
}

impl From<PipelineId> for model::PipelineId {
    fn from(id: PipelineId) -> Self {
        Self(id.0)
    }
}

stored_struct!(Settings for state::Settings {
    source_address: String = identity,
    time_zone: String = identity,
    applies_deletes: bool = identity,
    shard_name: Option<String> = identity,
});

stored_enum!(CopyRequest for state::CopyRequest {
    StartOver,
    CopyAgain,
});

stored_struct!(SavedTarget for state::SavedTarget {
    table: TableRecord = Into::into,
    buffer: BufferRecord = Into::into,
    replicators: Vec<(TableName, ReplicatorRecord)> = convert_pairs,
    fingerprint: Option<Fingerprint> = convert_option,
    load_attempt_count: u64 = identity,
});

stored_struct!(TableRecord for state::TableRecord {
    signing: Signing = Into::into,
    own_columns: Vec<String> = convert_all,
    history: Vec<TableName> = convert_all,
    staging_table: Option<DorisTable> = convert_option,
    steps: Vec<Step> = convert_all,
    topic: Option<String> = identity,
});

stored_enum!(Signing for state::Signing {
    Unsigned,
    Signed,
    Format1 { was_owned: bool },
});

stored_struct!(Fingerprint for sink::Fingerprint {
    partition_versions: Vec<(u64, u64)> = convert_pairs,
    column_names: Vec<String> = identity,
    revision: Option<u64> = identity,
});

stored_struct!(ReplicatorRecord for state::ReplicatorRecord {
    schema: TableSchema = Into::into,
    scan: Option<SnapshotProgress> = convert_option,
    alignment: Alignment = Into::into,
    skips_unchanged_rows: bool = identity,
});

stored_enum!(Alignment for state::Alignment {
    Exact,
    ColumnsOnly,
    Unknown,
});

#[derive(Serialize, Deserialize)]
pub enum Change {
    Progress(Progress),
    Source(Arc<Vec<u8>>),
    SourceClaims(Vec<u8>),
    Uncopied(Vec<TableName>),
    FinishRequest(TableName),
    Table(DorisTable, TableRecord),
    Buffer(DorisTable, BufferRecord),
    Replicator(DorisTable, TableName, Option<ReplicatorRecord>),
    Fingerprint(DorisTable, Option<Fingerprint>),
    CountLoadAttempt(DorisTable),
    Record(Recorded),
    All(Box<State>),
}

/// The same conversion serves both directions.
macro_rules! convert_change {
    ($from:ty => $to:ty) => {
        impl From<$from> for $to {
            fn from(change: $from) -> Self {
                type Input = $from;
                match change {
                    Input::Progress(progress) => Self::Progress(progress.into()),
                    Input::Source(source) => Self::Source(source),
                    Input::SourceClaims(claims) => Self::SourceClaims(claims),
                    Input::Uncopied(tables) => Self::Uncopied(convert_all(tables)),
                    Input::FinishRequest(table) => Self::FinishRequest(table.into()),
                    Input::Table(target, record) => Self::Table(target.into(), record.into()),
                    Input::Buffer(target, record) => Self::Buffer(target.into(), record.into()),
                    Input::Replicator(target, table, record) => {
                        Self::Replicator(target.into(), table.into(), convert_option(record))
                    }
                    Input::Fingerprint(target, value) => Self::Fingerprint(target.into(), convert_option(value)),
                    Input::CountLoadAttempt(target) => Self::CountLoadAttempt(target.into()),
                    Input::Record(recorded) => Self::Record(recorded.into()),
                    Input::All(state) => Self::All(Box::new((*state).into())),
                }
            }
        }
    };
}

convert_change!(state::Change => Change);
convert_change!(Change => state::Change);

//! The saved state and the changes to it, as the runtime sees them. [`super::stored`] has their form on disk.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use crate::model::ChangeOffset;
use crate::model::{Checkpoint, PipelineId, Position, TableName, TableSchema};
use crate::sink::{Action, DorisTable, Fingerprint, Format1Record, Step};
use crate::snapshot::SnapshotProgress;

const RECORDED_POSITIONS: usize = 48;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct State {
    /// `None` only until a [`Store`](super::Store) has opened the directory.
    pub pipeline_id: Option<PipelineId>,
    /// What the source has made or altered on its server, in its own format.
    pub source_claims: Vec<u8>,
    /// `None` before the first start, and in format 1.
    pub settings: Option<Settings>,
    /// `None` before the first start.
    pub progress: Option<Progress>,
    /// The source's own state as of `progress.resume`.
    pub source: Arc<Vec<u8>>,
    /// Tables of the first start that the startup mode says not to copy.
    pub uncopied: BTreeSet<TableName>,
    /// Copies that an operator has asked for, and that have not finished.
    pub requests: BTreeMap<TableName, CopyRequest>,
    pub targets: BTreeMap<DorisTable, SavedTarget>,
    /// Positions to rewind to, oldest first.
    pub recorded: VecDeque<Recorded>,
}

/// The options that decide what the rows in Doris hold, and that no table's schema shows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Settings {
    pub source_address: String,
    pub time_zone: String,
    pub applies_deletes: bool,
    pub shard_name: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CopyRequest {
    /// `--start-over`, which also takes over another pipeline's table.
    StartOver,
    /// `--copy-again`, which also overwrites columns that the source does not feed.
    CopyAgain,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Progress {
    /// Where the stream starts again.
    pub resume: Position,
    /// Every buffer is durable through here. Prepared transactions and rows to be read again keep `resume` behind.
    pub settled: Position,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct SavedTarget {
    pub table: TableRecord,
    pub buffer: BufferRecord,
    pub replicators: BTreeMap<TableName, ReplicatorRecord>,
    /// `None` until the table has been seen, and while it is being changed.
    pub fingerprint: Option<Fingerprint>,
    /// Loads sent since `fingerprint` was taken, each of which may have added a version to the table.
    pub load_attempt_count: u64,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct TableRecord {
    pub signing: Signing,
    /// The columns that the replicator made and that hold only what the source has, in lower case.
    pub own_columns: BTreeSet<String>,
    /// Source tables of which Doris may hold rows that the source has deleted, because the file asked to keep them.
    pub history: BTreeSet<TableName>,
    /// The table being filled to replace this one. Loads go there meanwhile.
    pub staging_table: Option<DorisTable>,
    /// What is left of a schema change. Only the first step can be in doubt.
    pub steps: VecDeque<Step>,
    /// For a Kafka sink: the topic that has the target's changes up to the saved position.
    pub topic: Option<String>,
}

impl TableRecord {
    pub fn is_owned(&self) -> bool {
        matches!(self.signing, Signing::Signed | Signing::Format1 { was_owned: true })
    }

    pub fn get_format_1_record(&self) -> Format1Record {
        match self.signing {
            Signing::Format1 { was_owned: true } => Format1Record::Owned,
            Signing::Format1 { was_owned: false } => Format1Record::Named,
            Signing::Unsigned | Signing::Signed => Format1Record::Missing,
        }
    }

    pub fn record_finished_step(&mut self, action: &Action) {
        let was_own = action
            .get_vacated_column()
            .is_some_and(|name| self.own_columns.remove(&name));
        match action {
            Action::AddColumn(column) => _ = self.own_columns.insert(column.name.to_lowercase()),
            Action::RenameColumn { to, .. } if was_own => _ = self.own_columns.insert(to.to_lowercase()),
            _ => {}
        }
    }

    /// Leaves only the removal of the staging tables that the steps would have used up.
    pub fn discard_steps(&mut self) {
        let is_unused_staging = |table: &DorisTable| table.is_staging() && Some(table) != self.staging_table.as_ref();
        let tables: BTreeSet<_> = self
            .steps
            .drain(..)
            .map(|step| step.table)
            .filter(is_unused_staging)
            .collect();
        self.steps = tables
            .into_iter()
            .map(|table| Step {
                table,
                action: Action::DropTable,
            })
            .collect();
    }
}

/// What the table's comment said when it was last seen.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Signing {
    #[default]
    Unsigned,
    /// It had this pipeline's signature.
    Signed,
    /// State format 1 names the table. Its signatures have only a server's address, and prove nothing without that.
    Format1 { was_owned: bool },
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct BufferRecord {
    /// Changes through here are in Doris.
    pub durable: ChangeOffset,
    /// Changes through here may be in Doris, so the next load must reach at least as far.
    pub in_doubt: Option<ChangeOffset>,
    /// The attempt that carries `in_doubt`, if it may still commit.
    pub label: Option<String>,
}

/// One source table's way into one Doris table.
#[derive(Debug, Clone, PartialEq)]
pub struct ReplicatorRecord {
    /// The schema that the Doris table fits, once the saved steps are done.
    pub schema: Arc<TableSchema>,
    pub scan: Option<SnapshotProgress>,
    pub alignment: Alignment,
    /// The last copy in the stream need not write the rows that it shows as unchanged.
    pub skips_unchanged_rows: bool,
}

/// How much is known of how the Doris table corresponds to the source table. Later variants know less.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alignment {
    /// It has every change so far, apart from those that a scan is fetching.
    #[default]
    Exact,
    /// Its columns are those of the saved schema, and its rows need a repair.
    ColumnsOnly,
    /// Its columns must be matched by name, and its rows need a repair.
    Unknown,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Recorded {
    pub at_second: i64,
    pub checkpoint: Checkpoint,
    /// The position as the source writes it.
    pub text: String,
}

#[derive(Debug, Clone)]
pub enum Change {
    Progress(Progress),
    Source(Arc<Vec<u8>>),
    SourceClaims(Vec<u8>),
    Uncopied(BTreeSet<TableName>),
    FinishRequest(TableName),
    Table(DorisTable, TableRecord),
    Buffer(DorisTable, BufferRecord),
    Replicator(DorisTable, TableName, Option<ReplicatorRecord>),
    Fingerprint(DorisTable, Option<Fingerprint>),
    CountLoadAttempt(DorisTable),
    Record(Recorded),
    All(Box<State>),
}

impl State {
    pub fn checkpoint(&self) -> Option<Checkpoint> {
        Some(Checkpoint {
            position: self.progress.as_ref()?.resume.clone(),
            state: self.source.to_vec(),
        })
    }

    pub fn apply(&mut self, change: Change) {
        match change {
            Change::Progress(progress) => self.progress = Some(progress),
            Change::Source(state) => self.source = state,
            Change::SourceClaims(claims) => self.source_claims = claims,
            Change::Uncopied(tables) => self.uncopied = tables,
            Change::FinishRequest(table) => drop(self.requests.remove(&table)),
            Change::Table(target, record) => self.targets.entry(target).or_default().table = record,
            Change::Buffer(target, record) => self.targets.entry(target).or_default().buffer = record,
            Change::Replicator(target, table, record) => {
                let replicators = &mut self.targets.entry(target).or_default().replicators;
                replicators.remove(&table);
                replicators.extend(record.map(|record| (table, record)));
            }
            Change::Fingerprint(target, fingerprint) => {
                let saved = self.targets.entry(target).or_default();
                saved.fingerprint = fingerprint;
                saved.load_attempt_count = 0;
            }
            Change::CountLoadAttempt(target) => self.targets.entry(target).or_default().load_attempt_count += 1,
            Change::Record(recorded) => {
                self.recorded.push_back(recorded);
                self.recorded
                    .drain(..self.recorded.len().saturating_sub(RECORDED_POSITIONS));
            }
            Change::All(state) => *self = *state,
        }
    }
}

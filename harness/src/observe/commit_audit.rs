//! Replays doris-sim's record of commits for one table name, and finds every state that a query must not have seen.
//!
//! The record may be read in parts. The state between two parts grows with the rows that the table holds, and not with
//! the rows that were ever written.

mod deleted_keys;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use cdcbench_reports::history::{Anomaly, AnomalyKind};
use deleted_keys::DeletedKeys;
pub use deleted_keys::KeyPosition;
use doris_sim::{Commits, CommittedRow};
use indexmap::IndexMap;
use tokio_util::task::AbortOnDropHandle;
use xxhash_rust::xxh3::xxh3_128;

use super::anomaly::{KeyState, Seen, format_key};

/// Keys listed for each defect in a table. The rest are counted.
const MAX_LISTED_KEYS: usize = 1000;
const MAX_SHOWN_VALUE_CHARS: usize = 80;
const BYTES_PER_BLOCKING_TASK: usize = 1 << 20;

/// A target table while one part of its record is read, with the target's column names.
pub struct AuditedTable {
    /// The table's name in the result.
    pub display_name: String,
    /// The columns that are read, starting with those of the key.
    pub columns: Vec<String>,
    pub key_column_count: usize,
    /// Whether a key may rightly leave the table and return, as under a filter.
    pub keys_may_return: bool,
    pub oracle: Box<dyn RowOracle>,
    /// The time that anomalies in this part are given.
    pub read_at: Duration,
}

/// What the source is known to have held. `values` are those of [`AuditedTable::columns`].
pub trait RowOracle: Send {
    fn read_version(&self, values: &[Option<String>]) -> Seen;

    fn is_committed(&self, version: u64) -> bool;

    /// The indexes of the values that the source did not write with this version.
    fn find_wrong_columns(&self, values: &[Option<String>], version: u64) -> Vec<usize>;

    /// `None` unless `key_values`, the values of the target's key, are those of a generated row.
    fn find_key_position(&self, key_values: &[Option<String>]) -> Option<KeyPosition>;
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Defect {
    /// The key's version, or its presence, is out of order.
    WrongState(AnomalyKind),
    WrongValue {
        column: String,
    },
    /// The row was missing while the table was absent or empty.
    Emptied,
    /// The row was missing from a table that replaced this one.
    LeftOut,
}

impl Defect {
    pub fn get_kind(&self) -> AnomalyKind {
        match self {
            Self::WrongState(kind) => *kind,
            Self::WrongValue { .. } => AnomalyKind::WrongValue,
            Self::Emptied | Self::LeftOut => AnomalyKind::Emptied,
        }
    }
}

pub struct Finding {
    pub defect: Defect,
    pub anomaly: Anomaly,
    /// Whether the key's latest row still has the defect.
    pub is_current: bool,
    key_hash: KeyHash,
}

pub struct Findings {
    /// A key is listed once for each defect.
    pub listed: Vec<Finding>,
    /// The defects of rows that the table holds now.
    pub current_defects: BTreeSet<Defect>,
}

/// Keeps millions of keys small.
type KeyHash = [u8; 16];

/// Rows that became visible together.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BatchId {
    Load(u64),
    /// All that a table held when it got the name, in this generation.
    Inherited(u32),
}

/// What is kept of a key's last row in a batch.
struct JudgedRow {
    seen: Seen,
    key_position: Option<KeyPosition>,
    label: Arc<str>,
    /// The index and value of each wrong column.
    wrong_values: Vec<(usize, Option<String>)>,
}

/// A key whose latest row is not a delete.
#[derive(Clone, Copy)]
struct LiveKey {
    state: KeyState,
    /// The generation of the key's latest row.
    generation: u32,
}

#[derive(Default)]
pub struct CommitAudit {
    live_keys: HashMap<KeyHash, LiveKey>,
    deleted_keys: DeletedKeys,
    generation: u32,
    /// The latest generation at or before whose start the name had no table, or an empty one.
    last_empty_generation: u32,
    batch_id: Option<BatchId>,
    /// The last row of each key in the batch: the only one that was ever visible.
    batch: IndexMap<String, JudgedRow>,
    /// Only for keys whose latest row, in this generation, has some.
    current_defects: HashMap<KeyHash, Vec<Defect>>,
    /// The defects that are counted for each key that is live or listed.
    counted_defects: HashMap<KeyHash, Vec<Defect>>,
    key_counts: BTreeMap<Defect, usize>,
    listed_keys: HashSet<KeyHash>,
    listed: Vec<Finding>,
}

impl CommitAudit {
    /// Judges the next part of the record, which must not end within a load. It runs as a task of its own, so that it
    /// and the generator do not hold each other up.
    pub async fn read_commits(self, table: AuditedTable, commits: Commits) -> Result<Self> {
        AbortOnDropHandle::new(tokio::spawn(self.judge_commits(table, commits))).await?
    }

    async fn judge_commits(mut self, mut table: AuditedTable, mut commits: Commits) -> Result<Self> {
        loop {
            let rows = read_rows(&mut commits).await?;
            let is_finished = rows.is_empty();
            let judge_rows = move || {
                rows.into_iter().for_each(|row| self.add_row(&table, row));
                if is_finished {
                    self.judge_batch(&table);
                    self.batch.shrink_to_fit();
                }
                (self, table)
            };
            (self, table) = tokio::task::spawn_blocking(judge_rows).await?;
            if is_finished {
                return Ok(self);
            }
        }
    }

    fn add_row(&mut self, table: &AuditedTable, row: CommittedRow) {
        let batch_id = if row.is_inherited {
            BatchId::Inherited(row.generation)
        } else {
            BatchId::Load(row.load)
        };
        if self.batch_id != Some(batch_id) || self.generation != row.generation {
            self.judge_batch(table);
            self.batch_id = Some(batch_id);
        }
        if self.generation != row.generation {
            let is_atomic_swap = row.is_inherited && row.generation == self.generation + 1;
            if !is_atomic_swap {
                self.last_empty_generation = row.generation;
            }
            self.generation = row.generation;
            self.current_defects.clear();
        }
        let oracle = &table.oracle;
        let seen = if row.deleted {
            Seen::Deleted
        } else {
            oracle.read_version(&row.values)
        };
        let wrong_columns = match seen {
            Seen::Version(version) if oracle.is_committed(version) => oracle.find_wrong_columns(&row.values, version),
            _ => Vec::new(),
        };
        let wrong_values = wrong_columns
            .into_iter()
            .map(|index| (index, row.values[index].clone()))
            .collect();
        let key_values = &row.values[..table.key_column_count];
        let judged_row = JudgedRow {
            seen,
            key_position: oracle.find_key_position(key_values),
            label: row.label,
            wrong_values,
        };
        self.batch.insert(format_key(&table.columns, key_values), judged_row);
    }

    fn judge_batch(&mut self, table: &AuditedTable) {
        let mut batch = std::mem::take(&mut self.batch);
        for (key, row) in batch.drain(..) {
            let key_hash = xxh3_128(key.as_bytes()).to_le_bytes();
            if row.seen == Seen::Deleted {
                self.delete_key(table, key_hash, row.key_position);
                continue;
            }
            let defects = self.advance_key(table, key_hash, &row);
            if defects.is_empty() {
                self.current_defects.remove(&key_hash);
                continue;
            }
            let current_defects = defects.iter().map(|(defect, _)| defect.clone()).collect();
            self.current_defects.insert(key_hash, current_defects);
            for (defect, description) in defects {
                let anomaly = Anomaly {
                    kind: defect.get_kind(),
                    at: table.read_at,
                    table: table.display_name.clone(),
                    key: key.clone(),
                    detail: format!("load {} wrote {description}", row.label),
                };
                self.record_finding(key_hash, defect, anomaly);
            }
        }
        self.batch = batch;
    }

    fn delete_key(&mut self, table: &AuditedTable, key_hash: KeyHash, position: Option<KeyPosition>) {
        self.live_keys.remove(&key_hash);
        self.current_defects.remove(&key_hash);
        if !self.listed_keys.contains(&key_hash) {
            self.counted_defects.remove(&key_hash);
        }
        if !table.keys_may_return {
            self.deleted_keys.insert(key_hash, position);
        }
    }

    /// Advances the key to `row`, and returns each defect with a description of what was written.
    fn advance_key(&mut self, table: &AuditedTable, key_hash: KeyHash, row: &JudgedRow) -> Vec<(Defect, String)> {
        let mut defects = Vec::new();
        let previous = self.live_keys.get(&key_hash).copied();
        if let Some(defect) = previous.and_then(|previous| self.find_absence(table, previous)) {
            let description = "it again, though neither the source nor a load had removed it";
            defects.push((defect, description.to_owned()));
        }

        let mut state = match previous {
            Some(previous) => previous.state,
            None if !table.keys_may_return && self.deleted_keys.contains(key_hash, row.key_position) => {
                KeyState::Deleted
            }
            None => KeyState::Unseen,
        };
        if let Some((kind, description)) = state.see(row.seen, |version| table.oracle.is_committed(version)) {
            defects.push((Defect::WrongState(kind), description));
        }
        let generation = self.generation;
        self.live_keys.insert(key_hash, LiveKey { state, generation });

        for (index, value) in &row.wrong_values {
            let column = table.columns[*index].clone();
            let description = format!("{} to {column}", format_value(value.as_deref()));
            defects.push((Defect::WrongValue { column }, description));
        }
        defects
    }

    /// Whether a key that is written again was missing since its previous row.
    fn find_absence(&self, table: &AuditedTable, previous: LiveKey) -> Option<Defect> {
        if previous.generation < self.last_empty_generation {
            return Some(Defect::Emptied);
        }
        let is_carried_over = self.batch_id == Some(BatchId::Inherited(previous.generation + 1));
        let was_left_out = previous.generation != self.generation && !is_carried_over;
        let must_stay = matches!(previous.state, KeyState::At(_)) && !table.keys_may_return;
        (was_left_out && must_stay).then_some(Defect::LeftOut)
    }

    fn record_finding(&mut self, key_hash: KeyHash, defect: Defect, anomaly: Anomaly) {
        let counted_defects = self.counted_defects.entry(key_hash).or_default();
        if counted_defects.contains(&defect) {
            return;
        }
        counted_defects.push(defect.clone());
        let key_count = self.key_counts.entry(defect.clone()).or_default();
        *key_count += 1;
        if *key_count <= MAX_LISTED_KEYS {
            self.listed_keys.insert(key_hash);
            self.listed.push(Finding {
                defect,
                anomaly,
                is_current: false,
                key_hash,
            });
        }
    }

    pub fn into_findings(mut self) -> Findings {
        for finding in &mut self.listed {
            let defects = self.current_defects.get(&finding.key_hash);
            finding.is_current = defects.is_some_and(|defects| defects.contains(&finding.defect));
            // Only the first finding of a defect has the count.
            let key_count = self.key_counts.remove(&finding.defect);
            if let Some(key_count) = key_count.filter(|&key_count| key_count > MAX_LISTED_KEYS) {
                finding.anomaly.detail += &format!("; {key_count} keys in all, of which {MAX_LISTED_KEYS} are listed");
            }
        }
        Findings {
            listed: self.listed,
            current_defects: self.current_defects.into_values().flatten().collect(),
        }
    }
}

/// Empty at the end of `commits`.
async fn read_rows(commits: &mut Commits) -> Result<Vec<CommittedRow>> {
    let mut rows = Vec::new();
    let mut byte_count = 0;
    while byte_count < BYTES_PER_BLOCKING_TASK
        && let Some(row) = commits.next().await?
    {
        byte_count += size_of::<CommittedRow>() + row.values.iter().flatten().map(String::len).sum::<usize>();
        rows.push(row);
    }
    Ok(rows)
}

fn format_value(value: Option<&str>) -> String {
    let Some(value) = value else { return "NULL".into() };
    let shown: String = value.chars().take(MAX_SHOWN_VALUE_CHARS).collect();
    let ellipsis = if shown.len() < value.len() { "..." } else { "" };
    format!("'{}'{ellipsis}", shown.escape_debug())
}

#[cfg(test)]
mod tests;

//! What happened when: phases and faults.

use std::time::Duration;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Phase {
    /// The step's `name`. A named load gets figures of its own.
    pub name: Option<String>,
    pub start: Duration,
    pub end: Duration,
    /// CPU time that the pipeline used between `start` and `end`.
    pub pipeline_cpu: Option<Duration>,
    /// Run only to warm the pipeline. Its rows are checked, but it is part of no figure.
    pub warm_up: bool,
    pub kind: PhaseKind,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PhaseKind {
    /// From the pipeline's start until the rows that were already there are visible.
    Snapshot(Transfer),
    /// From the first write's due time until the last write returned.
    Load(Load),
    /// A backlog is written while the pipeline is held.
    Backlog,
    /// From the pipeline's release until the backlog is visible.
    Drain(Transfer),
    /// Faults are healed and equality is awaited.
    Settle,
    /// Any other step.
    #[default]
    Step,
}

/// A known number of row changes, moved as fast as the pipeline can.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Transfer {
    pub rows: u64,
    /// False if the phase ended first, by its deadline or a stop.
    pub finished: bool,
    /// The target spooled the loads and applied them afterwards.
    pub pipeline_only: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Load {
    /// The step's `for`.
    pub planned: Duration,
    /// Rows that the schedule held for that time.
    pub requested_rows: u64,
    pub committed: RowCounts,
    /// Rows written and then rolled back on purpose. They count towards the requested rate.
    pub rolled_back_rows: u64,
    /// Rows whose commit got no reply.
    pub indeterminate_rows: u64,
    /// The replicated tables that it wrote to. `None` where that was not recorded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tables: Option<Vec<TableWrites>>,
}

/// What one load committed to one source table.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TableWrites {
    /// As in [`super::TableCheck::sources`].
    pub table: String,
    /// Without the deletes that the pipeline file turns off.
    pub row_count: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsampled: Option<UnsampledWrites>,
}

/// Row changes that give no latency sample, because the target shows no usable key or version.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct UnsampledWrites {
    pub row_count: u64,
    pub cause: String,
    pub remedy: String,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RowCounts {
    pub inserts: u64,
    pub updates: u64,
    pub deletes: u64,
}

impl RowCounts {
    pub fn total(&self) -> u64 {
        self.inserts + self.updates + self.deletes
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Fault {
    /// Such as `kill pipeline` or `delay 200ms on pipeline-to-doris`.
    pub name: String,
    /// From when it struck until it was healed. `None` if it did not fire.
    pub window: Option<Window>,
    /// The source could not take writes at its usual pace in the window, so those due then are not owed.
    pub hinders_writes: bool,
}

/// The step or fault that should make the pipeline stop.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct StopTrigger {
    pub name: String,
    pub at: Duration,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub start: Duration,
    pub end: Duration,
}

impl Window {
    pub fn length(self) -> Duration {
        self.end.saturating_sub(self.start)
    }

    pub fn contains(self, time: Duration) -> bool {
        (self.start..=self.end).contains(&time)
    }

    pub(crate) fn get_midpoint(self) -> Duration {
        self.start + self.length() / 2
    }

    /// The time that both windows cover.
    pub fn overlap(self, other: Window) -> Duration {
        self.end.min(other.end).saturating_sub(self.start.max(other.start))
    }
}

impl Phase {
    pub fn window(&self) -> Window {
        Window {
            start: self.start,
            end: self.end,
        }
    }

    /// The window, extended for a load to its planned length.
    pub(crate) fn get_write_window(&self) -> Window {
        match &self.kind {
            PhaseKind::Load(load) => Window {
                start: self.start,
                end: self.end.max(self.start + load.planned),
            },
            _ => self.window(),
        }
    }
}

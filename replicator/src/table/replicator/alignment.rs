//! What a table replicator knows of its Doris table.

use super::{Declared, TableReplicator};
use crate::model::TableSchema;
use crate::snapshot::{SnapshotPlanner, SnapshotProgress};
use crate::state::Alignment;

impl TableReplicator {
    /// The schema whose columns the Doris table is known to have.
    pub fn get_baseline(&self) -> Option<&TableSchema> {
        self.applied.as_deref().filter(|_| self.alignment != Alignment::Unknown)
    }

    pub fn is_aligned(&self) -> bool {
        self.alignment == Alignment::Exact
    }

    pub fn lower_alignment(&mut self, alignment: Alignment) {
        if self.applied.is_some() && alignment > self.alignment {
            self.alignment = alignment;
            self.is_dirty = true;
        }
    }

    /// Whether the source table writes to the Doris table, or has rows there that are not dealt with yet.
    pub fn is_feeding(&self) -> bool {
        let may_resume = self.is_stale || !matches!(self.declared, Declared::Dropped);
        self.schema().is_some() || (self.applied.is_some() && may_resume)
    }

    /// Whether the source table is gone with this declaration, even if another has taken its name.
    pub fn is_replaced_by(&self, declared: &Declared) -> bool {
        match (&self.declared, declared) {
            (Declared::Table(old) | Declared::Suspended(old), Declared::Table(new)) => old.lineage != new.lineage,
            (_, declared) => matches!(declared, Declared::Dropped),
        }
    }

    /// Its rows are skipped from here on, so a repair must follow. An orphan check that is due stays due.
    pub fn suspend(&mut self) {
        self.lower_alignment(Alignment::ColumnsOnly);
        let orphan_check = self.planner.awaits_orphan_check().then(|| self.planner.repair_scan());
        self.planner = SnapshotPlanner::new(orphan_check);
        self.is_stale = false;
        self.needs_repair = false;
        self.is_dirty = true;
    }

    /// Leaves the saved record as it is until the source declares the table. A repair that is due stays due.
    pub fn await_declaration(&mut self) {
        if self.needs_repair {
            self.lower_alignment(Alignment::ColumnsOnly);
        }
        self.is_stale = false;
        self.needs_repair = false;
    }

    /// Nothing more is copied until the rows in Doris are known to be the source's.
    pub fn require_orphan_check(&mut self) {
        if self.applied.is_some() {
            self.planner = SnapshotPlanner::new(Some(SnapshotProgress::after_orphan_check()));
            self.is_dirty = true;
        }
    }

    /// A repair takes the place of an orphan check that is due.
    pub fn waive_orphan_check(&mut self) {
        if self.planner.awaits_orphan_check() {
            self.planner = SnapshotPlanner::new(Some(SnapshotProgress::sweeping()));
            self.is_dirty = true;
        }
    }

    /// If the source table is replicated again, that is its first time.
    pub fn forget_target(&mut self) {
        self.applied = None;
        self.alignment = Alignment::Exact;
        self.planner = SnapshotPlanner::new(None);
        self.needs_repair = false;
        self.is_dirty = true;
    }
}

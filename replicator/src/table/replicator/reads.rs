//! Rows that were read from the source table, on their way into the buffer.

use hashbrown::HashSet;

use super::{Output, TableReplicator};
use crate::model::{Cell, Error, KeyId, Result, TableSchema};
use crate::sink::changelog::RowCause;
use crate::snapshot::{Fetched, OrphanAction, Read};

impl TableReplicator {
    /// Passes on the reads that the stream has caught up with, for as long as the buffer has room.
    pub fn release_reads(&mut self, out: &mut Output) -> Result<()> {
        while !out.buffer.is_full()
            && let Some(read) = self.planner.take_ready(out.cursor.position())
            && let Some(schema) = self.schema().cloned()
        {
            self.write_read(&schema, &read, out)?;
            if let Some(boundary) = self.planner.advance(read, out.buffer.written()) {
                out.buffer.keep(&boundary);
            }
        }
        Ok(())
    }

    /// A key that the log has written since the read began is left alone: the log's version is the newest.
    fn write_read(&mut self, schema: &TableSchema, read: &Read, out: &mut Output) -> Result<()> {
        let (rows, asked) = match read.fetched() {
            Fetched::Range(chunk) => (&chunk.rows, None),
            Fetched::Keys { asked, chunk } => (&chunk.rows, Some(asked)),
            Fetched::Bounds(_) | Fetched::TooMany => return Ok(()),
        };
        let counter = if asked.is_some() {
            &out.status.reread_rows
        } else {
            &out.status.copied_rows
        };
        counter.inc_by(rows.len() as u64);
        if let Some(mapping) = self.transform().cloned() {
            return self.transformed(&mapping, out, |replicator, scratch| {
                replicator.write_read(read, rows, asked, scratch)
            });
        }
        let (mut cells, mut found) = (Vec::new(), HashSet::new());
        for row in rows.iter() {
            cells.clear();
            cells.extend(row.cells());
            let key = (cells.len() == schema.columns.len())
                .then(|| KeyId::of(schema, &cells, self.seed))
                .flatten();
            let key = key.ok_or_else(|| self.misread())?;
            found.extend(asked.map(|_| key));
            if !read.is_touched(key) && !read.only_deletes() {
                self.upsert(schema, key, &cells, out)?;
            }
        }
        let mut cells = vec![Cell::Absent; schema.columns.len()];
        for asked in asked.iter().flat_map(|keys| keys.iter()) {
            schema
                .key
                .iter()
                .zip(asked.cells())
                .for_each(|(&index, cell)| cells[index] = cell);
            if let Some(key) =
                KeyId::of(schema, &cells, self.seed).filter(|k| !found.contains(k) && !read.is_touched(*k))
            {
                self.handle_orphan(read, key, &cells, out);
            }
        }
        Ok(())
    }

    /// `read` has found that the source lacks this row of Doris.
    pub(super) fn handle_orphan(&mut self, read: &Read, key: KeyId, cells: &[Cell], out: &mut Output) {
        match self.planner.decide_orphan_action(read) {
            OrphanAction::Delete(proof) if read.only_deletes() => self.delete(proof, key, cells, RowCause::Sweep, out),
            OrphanAction::Delete(proof) => self.delete(proof, key, cells, RowCause::Read, out),
            OrphanAction::Keep => {}
            OrphanAction::Count => self.planner.count_orphan(),
            OrphanAction::Repair => self.needs_repair = true,
        }
    }

    pub(super) fn misread(&self) -> Error {
        Error::retry(format_args!("a read of {} had other columns", self.table))
    }
}

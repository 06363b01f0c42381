//! Keeps the saved provenance close behind the stream, without saving the whole state with every transaction.

use std::time::{Duration, Instant};

use super::Tracker;
use crate::model::Result;
use crate::source::ChangeWriter;
use crate::source::mysql::provenance::Anchor;

const MIN_SAVE_INTERVAL: Duration = Duration::from_secs(1);
/// A larger state is saved less often.
const SAVED_BYTES_PER_SECOND: u64 = 16 << 10;

#[derive(Default)]
pub(super) struct SaveSchedule {
    next_save_at: Option<Instant>,
    /// As of the last batch, so that no transaction has to read the clock.
    is_due: bool,
    has_unsaved_anchor: bool,
}

impl SaveSchedule {
    pub(super) fn restart(&mut self, state_bytes: usize) {
        let interval = Duration::from_secs(state_bytes as u64 / SAVED_BYTES_PER_SECOND).max(MIN_SAVE_INTERVAL);
        *self = Self {
            next_save_at: Some(Instant::now() + interval),
            is_due: false,
            has_unsaved_anchor: false,
        };
    }
}

impl Tracker {
    /// Call before each batch.
    pub fn update_save_schedule(&mut self) {
        self.schedule.is_due = self.schedule.next_save_at.is_none_or(|due_at| Instant::now() >= due_at);
    }

    /// Call before saving at the commit of `anchor.txn`.
    #[inline]
    pub fn record_anchor(&mut self, anchor: Anchor) {
        if let Some(provenance) = &mut self.state.provenance {
            provenance.anchor = Some(anchor);
            self.schedule.has_unsaved_anchor = true;
            self.unsaved |= self.schedule.is_due;
        }
    }

    /// Between transactions only.
    pub fn record_file_start(&mut self, created_at_ms: i64, feed: &mut ChangeWriter) -> Result<()> {
        let Some(provenance) = &mut self.state.provenance else {
            return Ok(());
        };
        let previous_ms = provenance.file_created_at_ms.replace(created_at_ms);
        if previous_ms == Some(created_at_ms) {
            Ok(())
        } else {
            self.publish_state(feed)
        }
    }

    /// Between transactions only. Saves an anchor that no further commit has come to save.
    pub fn publish_anchor(&mut self, feed: &mut ChangeWriter) -> Result<()> {
        if self.schedule.has_unsaved_anchor && self.schedule.is_due {
            self.publish_state(feed)
        } else {
            Ok(())
        }
    }

    fn publish_state(&mut self, feed: &mut ChangeWriter) -> Result<()> {
        self.unsaved = true;
        self.save(feed);
        feed.publish()
    }
}

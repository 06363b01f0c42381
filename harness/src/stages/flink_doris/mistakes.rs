//! The mistakes that a sink's options show.

use std::time::Duration;

use cdcbench_pipeline_config::secret::is_secret_key;
use cdcbench_pipeline_config::units::parse_size;

use super::keys::{
    BATCH_MODE, BUFFER_COUNT, BUFFER_SIZE, ENABLE_DELETE, FLUSH_INTERVAL, FLUSH_MAX_BYTES, FLUSH_MAX_ROWS,
    FLUSH_QUEUE_SIZE, HEADER_PREFIX, IGNORE_COMMIT_ERROR, KeyKind, LABEL_PREFIX, TWO_PHASE_COMMIT, check_option,
    classify_key, is_known_option,
};
use super::{CheckpointSettings, DorisSinkOptions};
use crate::stages::Mistake;

/// More than the whole heap of a TaskManager with Flink's default memory.
const LARGE_BUFFER_MEBIBYTES: u64 = 512;
const EXCESSIVE_BUFFER_MEBIBYTES: u64 = 8192;
const LONG_CHECKPOINT_PERIOD: Duration = Duration::from_secs(10);

impl DorisSinkOptions {
    pub fn find_mistakes(&self, checkpoints: CheckpointSettings) -> Vec<Mistake> {
        let option_mistakes = self.0.iter().filter_map(|(key, value)| inspect_option(key, value));
        let sink_mistakes = [
            self.inspect_delivery(),
            self.inspect_label_prefix(),
            self.inspect_unused_batch_options(),
            self.inspect_queue_memory(),
            self.inspect_buffer_memory(),
            self.inspect_checkpoint_delay(checkpoints),
            self.inspect_deletes(),
            self.inspect_commit_errors(),
            self.inspect_filter_ratio(),
            self.inspect_row_filter(),
            self.inspect_format(),
        ];
        option_mistakes.chain(sink_mistakes.into_iter().flatten()).collect()
    }

    fn inspect_delivery(&self) -> Option<Mistake> {
        const CONSEQUENCE: &str = "after a crash the rows since the last checkpoint are loaded again, so rows go back to \
                                   older versions for a time";
        match (self.is_batch_mode(), self.has_value(TWO_PHASE_COMMIT, "true")) {
            (false, true) => None,
            (true, true) => Some(Mistake::problem(format!(
                "batch mode ignores `{TWO_PHASE_COMMIT}=true`, and is not exactly once: {CONSEQUENCE}; remove one of the two"
            ))),
            (true, false) => Some(Mistake::note(format!(
                "batch mode is not exactly once, and its random labels skip nothing: {CONSEQUENCE}; for exactly once, \
                 replace it with `{TWO_PHASE_COMMIT}=true`"
            ))),
            (false, false) => Some(Mistake::note(format!(
                "two-phase commit is off, which is the default for a UNIQUE KEY table: {CONSEQUENCE}; write out \
                 `{TWO_PHASE_COMMIT}=true`"
            ))),
        }
    }

    fn inspect_label_prefix(&self) -> Option<Mistake> {
        let prefix = self.get(LABEL_PREFIX)?;
        let is_label_character = |character: char| character.is_ascii_alphanumeric() || "-_:".contains(character);
        if !prefix.chars().all(is_label_character) {
            return Some(Mistake::problem(format!(
                "the connector expands nothing in `{LABEL_PREFIX}={prefix}`, and Doris rejects such a label; use only \
                 letters, digits, `-`, `_` and `:`"
            )));
        }
        self.uses_two_phase_commit().then(|| {
            Mistake::note(format!(
                "`{LABEL_PREFIX}={prefix}` does not make a second start skip loaded rows: with two-phase commit, a start \
                 without a checkpoint or savepoint fails on the used labels; give such a start a new prefix"
            ))
        })
    }

    pub fn inspect_unused_batch_options(&self) -> Option<Mistake> {
        let mut batch_keys = [FLUSH_INTERVAL, FLUSH_MAX_ROWS, FLUSH_MAX_BYTES, FLUSH_QUEUE_SIZE].into_iter();
        let key = batch_keys.find(|key| self.0.contains_key(*key) && !self.is_batch_mode())?;
        Some(Mistake::problem(format!(
            "`{key}` has no effect outside batch mode, where only a checkpoint ends a load; remove it, or set \
             `{BATCH_MODE}=true`"
        )))
    }

    fn inspect_queue_memory(&self) -> Option<Mistake> {
        // One more buffer fills while the queue is full.
        let buffer_count = self.get(FLUSH_QUEUE_SIZE)?.parse::<u32>().ok()?.saturating_add(1);
        self.inspect_memory([FLUSH_QUEUE_SIZE, FLUSH_MAX_BYTES], buffer_count, "when Doris is slow")
    }

    fn inspect_buffer_memory(&self) -> Option<Mistake> {
        let buffer_count = self.get(BUFFER_COUNT)?.parse().ok()?;
        self.inspect_memory([BUFFER_COUNT, BUFFER_SIZE], buffer_count, "for each table")
    }

    fn inspect_memory(&self, [count_key, size_key]: [&str; 2], buffer_count: u32, condition: &str) -> Option<Mistake> {
        let buffer_bytes = parse_size(self.get(size_key)?).ok()? as u64;
        let mebibytes = buffer_bytes.saturating_mul(buffer_count.into()) >> 20;
        let text = format!(
            "`{count_key}` and `{size_key}` let each subtask hold {mebibytes} MiB {condition}, and a TaskManager with less \
             heap runs out of memory; lower them, since a full buffer only slows the source"
        );
        if mebibytes > EXCESSIVE_BUFFER_MEBIBYTES {
            Some(Mistake::problem(text))
        } else {
            (mebibytes > LARGE_BUFFER_MEBIBYTES).then(|| Mistake::note(text))
        }
    }

    fn inspect_checkpoint_delay(&self, checkpoints: CheckpointSettings) -> Option<Mistake> {
        let period = checkpoints.compute_period()?;
        (!self.is_batch_mode() && period > LONG_CHECKPOINT_PERIOD).then(|| {
            Mistake::note(format!(
                "rows become visible only at a checkpoint, so they are up to {} s late; shorten \
                 `execution.checkpointing.interval`, or use batch mode",
                period.as_secs()
            ))
        })
    }

    fn inspect_deletes(&self) -> Option<Mistake> {
        self.has_value(ENABLE_DELETE, "false").then(|| {
            Mistake::problem(format!(
                "with `{ENABLE_DELETE}=false`, deleted rows stay in Doris; remove the option"
            ))
        })
    }

    fn inspect_commit_errors(&self) -> Option<Mistake> {
        self.has_value(IGNORE_COMMIT_ERROR, "true").then(|| {
            Mistake::problem(format!(
                "with `{IGNORE_COMMIT_ERROR}=true`, the rows of a transaction that Doris no longer holds are lost, and \
                 the job goes on; remove the option"
            ))
        })
    }

    fn inspect_filter_ratio(&self) -> Option<Mistake> {
        const KEY: &str = "sink.properties.max_filter_ratio";
        let ratio: f64 = self.get(KEY)?.parse().ok()?;
        (ratio > 0.0).then(|| {
            Mistake::problem(format!(
                "with `{KEY}={ratio}`, Doris drops the rows that it rejects, and the job goes on; remove the option"
            ))
        })
    }

    fn inspect_row_filter(&self) -> Option<Mistake> {
        const KEY: &str = "sink.properties.where";
        self.get(KEY).map(|_| {
            Mistake::note(format!(
                "Doris drops the changes that do not satisfy `{KEY}`, so a row that stops satisfying it keeps its old \
                 version; remove the option, or filter on key columns only"
            ))
        })
    }

    fn inspect_format(&self) -> Option<Mistake> {
        const KEY: &str = "sink.properties.format";
        let is_csv = self.get(KEY).is_none_or(|format| format.eq_ignore_ascii_case("csv"));
        is_csv.then(|| {
            Mistake::note(format!(
                "rows are sent as CSV without escapes, so a separator, a newline or `\\N` in text damages them; set \
                 `{KEY}=json`"
            ))
        })
    }
}

fn inspect_option(key: &str, value: &str) -> Option<Mistake> {
    let text = match classify_key(key) {
        KeyKind::UnknownHeader => describe_unknown_header(key),
        KeyKind::ManagedHeader => format!(
            "`{key}` replaces a header that the connector sets for each load, so loads fail or are never committed; use \
             `{LABEL_PREFIX}` and `{TWO_PHASE_COMMIT}`"
        ),
        _ => check_option(key, value).err()?.0,
    };
    Some(Mistake::problem(text))
}

fn describe_unknown_header(key: &str) -> String {
    let header = key.strip_prefix(HEADER_PREFIX).unwrap_or(key);
    let candidates = [header.to_owned(), format!("sink.{header}")];
    let option = candidates.iter().find(|name| is_known_option(name));
    match option {
        _ if is_secret_key(header) => format!("`{key}` sends a secret in a header that Doris ignores; remove it"),
        Some(option) => format!("`{key}` is sent as a header that Doris ignores; write it as the option `{option}`"),
        None => format!("`{key}` is sent as a header that Doris ignores; remove it"),
    }
}

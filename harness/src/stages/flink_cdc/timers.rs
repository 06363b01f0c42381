//! How long Flink CDC's Doris sink holds a change.

use std::time::Duration;

use crate::stages::flink::FlinkSettings;
use crate::stages::pipeline_file::Document;

/// `None` if only a checkpoint would commit a change, and no checkpoint interval is known.
pub(super) fn compute_max_delay(document: &Document) -> Option<Duration> {
    // The timer ticks once an interval, and flushes the buffers that are older than 2/3 of it.
    let timer_delay = find_flush_interval(document).map(|interval| interval.saturating_mul(5) / 3);
    // Every checkpoint flushes too.
    let sink_delay = [timer_delay, find_checkpoint_period(document)]
        .into_iter()
        .flatten()
        .min()?;
    Some(sink_delay.saturating_add(find_group_commit_interval(document)))
}

pub(super) fn find_timer_period(document: &Document) -> Option<Duration> {
    find_flush_interval(document).max(find_checkpoint_period(document))
}

fn find_flush_interval(document: &Document) -> Option<Duration> {
    let is_streaming = document.has_effective_value("sink.enable.batch-mode", "false");
    document
        .get_duration("sink.buffer-flush.interval")
        .filter(|_| !is_streaming)
}

fn find_checkpoint_period(document: &Document) -> Option<Duration> {
    let settings = FlinkSettings::from_configured(document);
    Some(settings.find_checkpoint_interval()?.max(settings.get_min_pause()))
}

/// Under group commit, Doris holds the rows of a load until its own timer.
fn find_group_commit_interval(document: &Document) -> Duration {
    const DORIS_DEFAULT: Duration = Duration::from_secs(10);
    match document.get("sink.properties.group_commit") {
        Some(mode) if !mode.eq_ignore_ascii_case("off_mode") => document
            .get_duration("table.create.properties.group_commit_interval_ms")
            .unwrap_or(DORIS_DEFAULT),
        _ => Duration::ZERO,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Engine;

    const CHECKPOINT_INTERVAL: &str = "flink.execution.checkpointing.interval";

    #[test]
    fn max_delay_is_the_first_timer_that_flushes() {
        let cases = [
            (vec![], Some(5)),
            (vec![(CHECKPOINT_INTERVAL, "2s")], Some(2)),
            (
                vec![(CHECKPOINT_INTERVAL, "60s"), ("sink.enable.batch-mode", "false")],
                Some(60),
            ),
            (
                vec![(CHECKPOINT_INTERVAL, "off"), ("sink.enable.batch-mode", "false")],
                None,
            ),
            (vec![("sink.properties.group_commit", "async_mode")], Some(15)),
        ];
        for (settings, expected_seconds) in cases {
            let mut document = Document::default_for(Engine::Mariadb);
            document.set("sink.buffer-flush.interval", "3s").unwrap();
            for (key, value) in &settings {
                document.set(key, value).unwrap();
            }
            assert_eq!(
                compute_max_delay(&document),
                expected_seconds.map(Duration::from_secs),
                "{settings:?}"
            );
        }
    }
}

//! The sink options of the Flink Doris connector 26.4, for the stages that load Doris through it.

mod keys;
mod mistakes;
mod rebind;
#[cfg(test)]
mod tests;

use std::time::Duration;

use cdcbench_pipeline_config::units::parse_duration;
pub(super) use keys::is_known_option;
use keys::{BATCH_MODE, FLUSH_INTERVAL, TWO_PHASE_COMMIT, WRITE_MODE};
pub(super) use rebind::check_setting;

use super::adapter::Settings;

/// The options of one sink, as written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct DorisSinkOptions(pub Settings);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct CheckpointSettings {
    /// `None` if checkpoints are off, or if the interval is not known.
    pub interval: Option<Duration>,
    pub min_pause: Duration,
}

impl CheckpointSettings {
    fn compute_period(self) -> Option<Duration> {
        self.interval.map(|interval| interval.max(self.min_pause))
    }
}

impl DorisSinkOptions {
    /// The written value, or else the connector's default.
    pub fn get(&self, key: &str) -> Option<&str> {
        match self.0.get(key) {
            Some(value) => Some(value.trim()),
            None => keys::find_default(key),
        }
    }

    /// The options that decide how rows are loaded, with the connector's defaults.
    pub fn list_effective(&self) -> Settings {
        let mut settings = Settings::from_iter(keys::list_defaults());
        let written = self.0.clone().into_iter();
        settings.extend(written.filter(|(key, _)| keys::is_portable(key)));
        settings.insert(TWO_PHASE_COMMIT.into(), self.uses_two_phase_commit().to_string());
        settings
    }

    pub fn is_batch_mode(&self) -> bool {
        self.has_value(BATCH_MODE, "true") || self.has_value(WRITE_MODE, "stream_load_batch")
    }

    /// For a UNIQUE KEY table, where the connector uses it only if the option is written out.
    pub fn uses_two_phase_commit(&self) -> bool {
        self.has_value(TWO_PHASE_COMMIT, "true") && !self.is_batch_mode()
    }

    /// `None` if only a checkpoint would commit a change, and no checkpoint interval is known.
    pub fn compute_max_delay(&self, checkpoints: CheckpointSettings) -> Option<Duration> {
        // The timer ticks once an interval, and flushes the buffers that are older than 2/3 of it.
        let timer_delay = self
            .find_flush_interval()
            .map(|interval| interval.saturating_mul(5) / 3);
        // Every checkpoint flushes too.
        let delays = [timer_delay, checkpoints.compute_period()];
        let sink_delay = delays.into_iter().flatten().min()?;
        Some(sink_delay.saturating_add(self.find_group_commit_delay()))
    }

    /// See [`crate::model::Contract::timer_period`].
    pub fn find_timer_period(&self, checkpoints: CheckpointSettings) -> Option<Duration> {
        self.find_flush_interval().max(checkpoints.compute_period())
    }

    fn has_value(&self, key: &str, expected: &str) -> bool {
        self.get(key).is_some_and(|value| value.eq_ignore_ascii_case(expected))
    }

    fn find_flush_interval(&self) -> Option<Duration> {
        let interval = self.get(FLUSH_INTERVAL).filter(|_| self.is_batch_mode())?;
        parse_duration(interval).ok()
    }

    /// Under group commit, Doris holds the rows of a load until its own timer.
    fn find_group_commit_delay(&self) -> Duration {
        const DORIS_DEFAULT: Duration = Duration::from_secs(10);
        match self.get("sink.properties.group_commit") {
            Some(mode) if !mode.eq_ignore_ascii_case("off_mode") => DORIS_DEFAULT,
            _ => Duration::ZERO,
        }
    }
}

//! Removes the log that the pipeline has consumed from the run's own sources, so that a long load cannot fill the disk.

use std::collections::{HashMap, VecDeque};
use std::convert::Infallible;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::Run;
use crate::database::LogFile;
use crate::engine::{Server, Session};

/// A shorter load is left undisturbed.
const START_DELAY: Duration = Duration::from_secs(20);
const POLL_INTERVAL: Duration = Duration::from_secs(5);
const POLL_TIMEOUT: Duration = Duration::from_secs(30);
/// A server's log is rotated or checkpointed once it has grown by this much.
const MIN_GROWTH_BYTES: u64 = 32 << 20;
const MIN_CHECKPOINT_INTERVAL: Duration = Duration::from_secs(30);
/// A restart reads again from the pipeline's saved position, which Kafka Connect saves only every 60 s.
const MIN_RETENTION: Duration = Duration::from_secs(75);

/// The state of each server, by its address.
#[derive(Default)]
pub struct LogRetention {
    binlogs: Mutex<HashMap<String, BinlogRetention>>,
    /// The time and the WAL position of the latest checkpoint, or of the first poll.
    checkpoints: Mutex<HashMap<String, (Instant, u64)>>,
}

impl Run<'_> {
    /// Runs until it is dropped.
    pub(super) async fn trim_source_logs(&self) -> Infallible {
        if self.env.is_users() {
            std::future::pending::<()>().await;
        }
        sleep(START_DELAY).await;
        loop {
            let replica = self.env.replica().map(|replica| (0, replica));
            for (source_index, server) in self.env.sources().into_iter().enumerate().chain(replica) {
                // A fault may have stopped the server. The next poll tries again.
                if let Ok(Err(error)) = timeout(POLL_TIMEOUT, self.trim_log(source_index, &server)).await {
                    tracing::debug!("cannot trim the log of {}: {error:#}", server.address);
                }
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn trim_log(&self, source_index: usize, server: &Server) -> Result<()> {
        let mut session = server.connect(None).await?;
        let address = server.address.to_string();
        match session.get_database().fetch_current_log_file(&mut session).await? {
            Some(current_file) => {
                self.purge_binlog(&mut session, address, source_index, current_file)
                    .await
            }
            None => self.checkpoint_wal(&mut session, address).await,
        }
    }

    /// The server itself keeps the WAL that a slot needs. A replica has no slot, so `max_wal_size` is the limit there.
    async fn checkpoint_wal(&self, session: &mut Session, address: String) -> Result<()> {
        if self.env.replica().is_some() {
            return Ok(());
        }
        let position = session.log_size().await?.written_bytes;
        let current = (Instant::now(), position);
        let checkpoints = &self.log_retention.checkpoints;
        let (last_time, last_position) = *checkpoints.lock().entry(address.clone()).or_insert(current);
        let has_grown = position.saturating_sub(last_position) >= MIN_GROWTH_BYTES;
        if has_grown && last_time.elapsed() >= MIN_CHECKPOINT_INTERVAL {
            session.get_database().purge_rotated_files(session).await?;
            checkpoints.lock().insert(address, current);
        }
        Ok(())
    }

    async fn purge_binlog(
        &self,
        session: &mut Session,
        address: String,
        source_index: usize,
        current_file: LogFile,
    ) -> Result<()> {
        // Without a declared delay, nothing says how old the pipeline's saved position may be.
        let Some(max_delay) = self.contract.borrow().get_max_delay() else {
            return Ok(());
        };
        let poll = BinlogPoll {
            time: Instant::now(),
            current_file: current_file.name,
            delivered_until: self.latency.get_delivery_watermark(source_index),
            max_delay,
        };
        let binlogs = &self.log_retention.binlogs;
        let first_kept_file = binlogs.lock().entry(address).or_default().record_poll(poll);
        if let Some(file) = first_kept_file {
            session.get_database().purge_files_before(session, &file).await?;
        }
        if current_file.size_bytes >= MIN_GROWTH_BYTES {
            session.rotate_log().await?;
        }
        Ok(())
    }
}

struct BinlogPoll {
    time: Instant,
    current_file: String,
    /// Every sampled change that was committed before this has reached the target.
    delivered_until: Option<Instant>,
    max_delay: Duration,
}

/// All files before `next_file` were closed by `time`.
struct Rotation {
    next_file: String,
    time: Instant,
    /// [`BinlogRetention::delivery_time`] when their changes had reached the target.
    delivered_at: Option<Duration>,
}

/// Decides which binlog files no restart of the pipeline can need.
#[derive(Default)]
struct BinlogRetention {
    rotations: VecDeque<Rotation>,
    /// The latest watermark, and when it was read.
    last_delivery: Option<(Instant, Instant)>,
    /// For how long the pipeline has been delivering. An outage does not count, since it saves no position.
    delivery_time: Duration,
}

impl BinlogRetention {
    /// Returns the oldest file to keep, if older ones have just expired.
    fn record_poll(&mut self, poll: BinlogPoll) -> Option<String> {
        let has_rotated = self
            .rotations
            .back()
            .is_none_or(|last| last.next_file != poll.current_file);
        if has_rotated {
            self.rotations.push_back(Rotation {
                next_file: poll.current_file,
                time: poll.time,
                delivered_at: None,
            });
        }
        let watermark = poll.delivered_until?;
        if let Some((last_watermark, last_time)) = self.last_delivery {
            if watermark <= last_watermark {
                return None;
            }
            self.delivery_time += (poll.time - last_time).min(POLL_INTERVAL + poll.max_delay);
        }
        self.last_delivery = Some((watermark, poll.time));
        for rotation in self.rotations.iter_mut().filter(|rotation| rotation.time < watermark) {
            rotation.delivered_at.get_or_insert(self.delivery_time);
        }

        let expiry_time = self.delivery_time.checked_sub(MIN_RETENTION + 2 * poll.max_delay)?;
        let is_expired = |rotation: &Rotation| rotation.delivered_at.is_some_and(|time| time <= expiry_time);
        let expired_count = self.rotations.partition_point(is_expired);
        let last_expired = self.rotations.drain(..expired_count).next_back();
        last_expired.map(|rotation| rotation.next_file)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Polls every 5 s for 10 minutes, with a rotation each minute. `get_watermark` maps a second of the run to the
    /// second up to which changes are delivered. Returns the second and the first kept file of each purge.
    fn list_purges(get_watermark: fn(u64) -> Option<u64>) -> Vec<(u64, String)> {
        let start_time = Instant::now();
        let to_instant = |second| start_time + Duration::from_secs(second);
        let mut retention = BinlogRetention::default();
        let mut purges = Vec::new();
        for second in (5..=600).step_by(5) {
            let first_kept_file = retention.record_poll(BinlogPoll {
                time: to_instant(second),
                current_file: format!("binlog.{}", second / 60),
                delivered_until: get_watermark(second).map(to_instant),
                max_delay: Duration::ZERO,
            });
            purges.extend(first_kept_file.map(|file| (second, file)));
        }
        purges
    }

    #[test]
    fn a_file_is_purged_once_it_was_delivered_for_the_retention_time() {
        let purges = list_purges(|second| Some(second - 1));

        assert_eq!(purges[1], (60 + 5 + 75, "binlog.1".to_owned()));
        assert_eq!(purges.last(), Some(&(480 + 5 + 75, "binlog.8".to_owned())));
    }

    #[test]
    fn nothing_is_purged_without_deliveries() {
        assert_eq!(list_purges(|_| None), []);
        assert_eq!(list_purges(|second| Some(second.min(70))), []);
    }

    #[test]
    fn an_outage_does_not_count_towards_the_retention_time() {
        let purges = list_purges(|second| Some(if (70..400).contains(&second) { 64 } else { second - 1 }));

        assert!(purges.contains(&(470, "binlog.1".to_owned())), "{purges:?}");
    }
}

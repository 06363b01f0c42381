//! Notices when the stream can never reach the server's position, although heartbeats keep coming: the server's
//! GTIDs have changed with no binlog events. The session then ends, and the next `open` repairs or stops.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio_util::task::AbortOnDropHandle;

use super::server::Flavor;
use super::{Shared, instance};
use crate::model::{Error, Position, Result};

const PROBE_INTERVAL: Duration = Duration::from_secs(2);
const MAX_IDLE_PROBES: u32 = 3;

pub struct Watchdog {
    shared: Arc<Shared>,
    probe: AbortOnDropHandle<Result<Sample>>,
    /// The oldest sample whose `end` the stream has not reached.
    unreached: Option<Sample>,
    /// The stream's position and heartbeat offset at the last probe.
    last_progress: (Position, Option<u32>),
    idle_probe_count: u32,
}

struct Sample {
    end: Position,
    /// MySQL's `gtid_purged`, which a restored dump adds to.
    purged: Position,
    has_run_stream_position: bool,
}

impl Watchdog {
    pub fn start(shared: Arc<Shared>, position: &Position) -> Self {
        let probe = spawn_probe(&shared, position);
        Self {
            shared,
            probe,
            unreached: None,
            last_progress: (position.clone(), None),
            idle_probe_count: 0,
        }
    }

    /// Call after each batch. `heartbeat_offset` is set if a heartbeat ended it.
    pub fn check(&mut self, position: &Position, heartbeat_offset: Option<u32>) -> Result<()> {
        let Some(result) = (&mut self.probe).now_or_never() else {
            return Ok(());
        };
        self.probe = spawn_probe(&self.shared, position);
        if self.shared.server.has_moved() {
            return Err(instance::build_moved_error());
        }
        // A server that cannot take one more connection may still serve the stream, which has its own timeout.
        let Ok(Ok(sample)) = result else { return Ok(()) };
        if !sample.has_run_stream_position {
            return Err(Error::retry("the source no longer has transactions that it sent"));
        }

        // A server that is skipping transactions sends heartbeats too, but with a rising offset.
        let progress = (position.clone(), heartbeat_offset);
        let is_idle = heartbeat_offset.is_some() && progress == self.last_progress;
        self.last_progress = progress;
        let Some(unreached) = self.unreached.take().filter(|earlier| !position.covers(&earlier.end)) else {
            self.unreached = Some(sample);
            self.idle_probe_count = 0;
            return Ok(());
        };
        self.idle_probe_count = if is_idle { self.idle_probe_count + 1 } else { 0 };
        if self.idle_probe_count >= MAX_IDLE_PROBES || unreached.lacks_only_purged(position) {
            let end = self.shared.server.describe(&unreached.end);
            return Err(Error::retry(format!(
                "the source is at `{end}`, but its binlog does not lead there"
            )));
        }
        self.unreached = Some(unreached);
        Ok(())
    }
}

impl Sample {
    /// Whether a stream at `position` has passed every retained transaction, so that no purged one is on its way.
    fn lacks_only_purged(&self, position: &Position) -> bool {
        let mut accounted_for = position.clone();
        accounted_for.merge(&self.purged);
        !self.purged.covers(&self.end) && accounted_for.covers(&self.end)
    }
}

fn spawn_probe(shared: &Arc<Shared>, position: &Position) -> AbortOnDropHandle<Result<Sample>> {
    let shared = shared.clone();
    let position = position.clone();
    AbortOnDropHandle::new(tokio::spawn(async move {
        // MySQL sends a transaction a moment before it counts it as run, so the pause comes first.
        tokio::time::sleep(PROBE_INTERVAL).await;
        let mut session = shared.server.session().await?;
        let purged = match session.flavor() {
            Flavor::MySql => session.fetch_purged().await?,
            Flavor::MariaDb => Position::default(),
        };
        let end = session.position().await?;
        Ok(Sample {
            end,
            purged,
            has_run_stream_position: session.has_run(&position).await?,
        })
    }))
}

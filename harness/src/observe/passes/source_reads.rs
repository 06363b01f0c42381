//! Reads the source's own counters for the pipeline's account.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use cdcbench_reports::history::SourceReads;
use tokio::time::timeout;

use crate::engine::Session;
use crate::env::Environment;
use crate::observe::Recorder;

const READING_TIMEOUT: Duration = Duration::from_secs(5);

pub struct SourceReadMeter {
    env: Arc<Environment>,
    /// `None` if the counters cannot tell the pipeline's reads.
    query: Option<String>,
    /// A restart of the server resets the counters, so only the readings of one session are compared.
    last_reading: Option<(Session, SourceReads)>,
}

impl SourceReadMeter {
    pub async fn start(env: &Arc<Environment>, pipeline_user: &str, recorder: &Recorder) -> Self {
        let server = env.source();
        let counters = server.engine.get_database().get_read_counters();
        let has_own_account = server.account.user != pipeline_user;
        let query = counters.query.replace('?', &server.engine.literal(pipeline_user));
        let mut meter = Self {
            env: env.clone(),
            query: has_own_account.then_some(query),
            last_reading: None,
        };
        meter.measure_increase().await;
        if meter.last_reading.is_none() {
            recorder.note(format!(
                "The load on the source may not be measured: that needs a pipeline account of the run's own, and {}.",
                counters.requirement
            ));
        }
        meter
    }

    /// Whether `reads` must lack some queries of a pass that left `stored_row_count` rows in the target.
    pub fn is_undercount(&self, reads: SourceReads, stored_row_count: u64) -> bool {
        let counters = self.env.source().engine.get_database().get_read_counters();
        counters.misses_open_cursors && reads.row_count < stored_row_count
    }

    /// What the account has read since the last call. `None` if that is unknown.
    pub async fn measure_increase(&mut self) -> Option<SourceReads> {
        let query = self.query.as_deref()?;
        if let Some((session, earlier)) = self.last_reading.take()
            && let Ok(Ok((session, current))) = timeout(READING_TIMEOUT, read_counters(session, query)).await
        {
            self.last_reading = Some((session, current));
            return Some(SourceReads {
                row_count: current.row_count.checked_sub(earlier.row_count)?,
                byte_count: current.byte_count.checked_sub(earlier.byte_count)?,
            });
        }
        let first_reading = async { read_counters(open_session(&self.env).await?, query).await };
        self.last_reading = timeout(READING_TIMEOUT, first_reading).await.ok()?.ok();
        None
    }
}

/// The user's own server is never changed.
async fn open_session(env: &Environment) -> Result<Session> {
    let mut session = env.source().connect(None).await?;
    let setup_statement = session.get_database().get_read_counters().setup_statement;
    if let Some(statement) = setup_statement.filter(|_| !env.is_users()) {
        session.execute(statement).await?;
    }
    Ok(session)
}

async fn read_counters(mut session: Session, query: &str) -> Result<(Session, SourceReads)> {
    let rows = session.query(query).await?;
    let row = rows.first().context("the counters are turned off")?;
    let reads = SourceReads {
        row_count: row.text(0).parse()?,
        byte_count: row.text(1).parse()?,
    };
    Ok((session, reads))
}

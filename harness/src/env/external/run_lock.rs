//! The lock that a live run holds on each of its source servers, so that `clean` leaves the run alone.

use std::time::Duration;

use anyhow::Result;
use tokio_util::task::AbortOnDropHandle;

use super::marker::PREFIX;
use crate::engine::{Server, Session};

/// Whether this session now holds the run's lock.
async fn try_lock(session: &mut Session, run: &str) -> Result<bool> {
    let number = u64::from_str_radix(run, 16)?;
    let sql = session
        .get_database()
        .format_lock_attempt(&format!("{PREFIX}{run}"), number);
    Ok(session.value(&sql).await? == "1")
}

/// Whether a live run holds its lock.
pub(super) async fn is_run_alive(session: &mut Session, run: &str) -> Result<bool> {
    let number = u64::from_str_radix(run, 16)?;
    let sql = session
        .get_database()
        .format_lock_test(&format!("{PREFIX}{run}"), number);
    Ok(session.value(&sql).await? != "1")
}

/// Holds the run's lock until dropped, and takes it again after the server restarts.
pub(super) async fn hold_run_lock(server: Server, run: &str) -> Result<AbortOnDropHandle<()>> {
    let mut session = server.connect(None).await?;
    let run = run.to_owned();
    try_lock(&mut session, &run).await?;
    Ok(AbortOnDropHandle::new(tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            if try_lock(&mut session, &run).await.is_err()
                && let Ok(fresh) = server.connect(None).await
            {
                session = fresh;
            }
        }
    })))
}

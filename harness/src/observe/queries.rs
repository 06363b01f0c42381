//! The scenario's analytic queries, which keep the target as busy as its readers would.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use cdcbench_reports::history::Emitter;

use super::Recorder;
use crate::engine::{Account, Doris, Engine, SqlError};
use crate::env::Environment;

const PAUSE: Duration = Duration::from_millis(200);

/// Runs them in turn in `database` until it is dropped, or one is refused that has never worked.
pub async fn run_queries(
    queries: &[String],
    env: &Environment,
    account: &Account,
    database: &str,
    recorder: &Recorder,
) -> Result<()> {
    let mut worked = vec![false; queries.len()];
    for (number, query) in queries.iter().enumerate().cycle() {
        let began = Instant::now();
        let attempt = async {
            let mut session = Doris {
                account: account.clone(),
                ..env.doris()
            }
            .connect()
            .await?;
            session
                .execute(&format!("USE {}", Engine::Mysql.quote(database)))
                .await?;
            session.execute(query).await
        };
        match attempt.await {
            Ok(()) => {
                worked[number] = true;
                recorder.point(Emitter::TARGET, "query time", "ms", began.elapsed().as_secs_f64() * 1e3);
            }
            Err(refused @ SqlError::Refused { .. }) if !worked[number] => {
                let cause = if refused.is_denial() {
                    "; `queries` can only read"
                } else {
                    ""
                };
                bail!("the target refused `{query}`: {refused}{cause}")
            }
            Err(_) => {}
        }
        tokio::time::sleep(PAUSE).await;
    }
    std::future::pending().await
}

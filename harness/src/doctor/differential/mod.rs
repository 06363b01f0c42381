//! The differential test: generated statements go to a target and to doris-sim, and their answers are compared.

mod answer;
mod generator;
mod judgement;
mod record;
mod recycle_bin;
mod redaction;
mod server;
mod statement;

use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use cdcbench_reports::history::Target;
use futures_util::{StreamExt, stream};
use tokio_util::sync::CancellationToken;

use crate::engine::Doris;
pub use answer::Answer;
pub use judgement::{Judgement, Verdict};
pub use record::{Comparison, Record};
use server::Server;
use statement::Sequence;
pub use statement::StatementKind;

/// A sequence spends most of its time waiting for schema change jobs.
const CONCURRENT_SEQUENCES: usize = 8;

pub struct Options<'a> {
    pub seed: u64,
    pub statement_count: usize,
    /// Part of each database's name, so that the run's cleanup finds it.
    pub run_id: &'a str,
    /// Ends the test early, with an incomplete record.
    pub interrupt: CancellationToken,
}

/// Compares `statement_count` statements. If a server stops answering, the record has those compared until then.
pub async fn run(target: &Doris, doris_sim: &Doris, options: Options<'_>) -> Result<Record> {
    let (target_kind, target_version) = target.identify().await?;
    let mut record = Record::new(target_kind, target_version, options.seed, options.statement_count);
    let runner = Runner {
        target: Server::open(target, options.run_id).await?,
        doris_sim: Server::open(doris_sim, options.run_id).await?,
        stop: options.interrupt.child_token(),
        is_recycle_bin_purged: AtomicBool::new(true),
    };
    let indexes = (0..).take_while(|_| !runner.stop.is_cancelled());
    let compare = |index| runner.compare_with_retry(generator::generate_sequence(options.seed, index));
    // The results come in order, so the record does not depend on timing. Every sequence is awaited, for its cleanup.
    let mut outcomes = stream::iter(indexes).map(compare).buffered(CONCURRENT_SEQUENCES);
    while let Some(outcome) = outcomes.next().await {
        match outcome {
            _ if runner.stop.is_cancelled() => {}
            Ok(comparisons) => {
                let remaining_count = options.statement_count - record.count_compared();
                comparisons
                    .into_iter()
                    .take(remaining_count)
                    .for_each(|comparison| record.add(comparison));
            }
            Err(error) => {
                tracing::error!("{error:#}");
                runner.stop.cancel();
            }
        }
        if record.is_complete() {
            runner.stop.cancel();
        }
    }
    if target_kind == Target::Doris && !runner.is_recycle_bin_purged.load(Ordering::Relaxed) {
        tracing::warn!("empty tables remain in Doris's recycle bin until they expire; erasing them needs ADMIN_PRIV");
    }
    Ok(record)
}

struct Runner {
    target: Server,
    doris_sim: Server,
    stop: CancellationToken,
    is_recycle_bin_purged: AtomicBool,
}

impl Runner {
    /// A busy cluster can reject any statement, so a rejection by the target alone has to occur twice.
    async fn compare_with_retry(&self, sequence: Sequence) -> Result<Vec<Comparison>> {
        let comparisons = self.compare_and_clean_up(&sequence).await?;
        if comparisons.iter().any(Comparison::is_accepted_only_by_doris_sim) {
            return self.compare_and_clean_up(&sequence).await;
        }
        Ok(comparisons)
    }

    async fn compare_and_clean_up(&self, sequence: &Sequence) -> Result<Vec<Comparison>> {
        let comparisons = self.compare(sequence).await;
        let is_purged = self.target.clean_up(sequence).await.context("the target")?;
        self.is_recycle_bin_purged.fetch_and(is_purged, Ordering::Relaxed);
        self.doris_sim.clean_up(sequence).await.context("doris-sim")?;
        comparisons
    }

    /// Stops after a change of the catalog that either server rejects. The two catalogs therefore stay equal, and
    /// every release is sent the same statements for as long as doris-sim accepts nothing that it rejects.
    async fn compare(&self, sequence: &Sequence) -> Result<Vec<Comparison>> {
        let mut target = self.target.connect(sequence).await.context("the target")?;
        let mut doris_sim = self.doris_sim.connect(sequence).await.context("doris-sim")?;
        let mut setup = Vec::new();
        let mut comparisons = Vec::new();
        for statement in sequence.statements.iter().take_while(|_| !self.stop.is_cancelled()) {
            let (target_answer, sim_answer) = tokio::join!(target.execute(statement), doris_sim.execute(statement));
            let comparison = Comparison {
                kind: statement.kind,
                setup: setup.clone(),
                statement: statement.request.to_string(),
                doris_sim: sim_answer.context("doris-sim")?,
                target: target_answer.context("the target")?,
            };
            let has_effect = statement.kind.changes_catalog() || statement.kind == StatementKind::SessionSetting;
            if has_effect && comparison.doris_sim.is_accepted() {
                setup.push(comparison.statement.clone());
            }
            let is_accepted = comparison.doris_sim.is_accepted() && comparison.target.is_accepted();
            comparisons.push(comparison);
            if statement.kind.changes_catalog() && !is_accepted {
                break;
            }
        }
        Ok(comparisons)
    }
}

//! Waits for the target to equal the source, and records what the checker found.

mod barrier;
mod convergence;
mod halt;
mod quiet_pass;

use std::cell::{Cell, RefCell};
use std::ops::ControlFlow::{self, Break, Continue};
use std::time::{Duration, Instant};

use anyhow::Result;
use cdcbench_checker::{Endpoint, Options, Plan, Report, RuleKind, SourceRowHistory, UnusedRule, compare};
use cdcbench_reports::history::{Check, CheckTrigger, Event, Phase, PhaseKind};
use tokio::sync::Mutex;

use super::source::Source;
use super::{Run, audit, evidence};
use crate::engine::script::Statement;
use crate::fault::Injector;
use crate::model::Node;
use crate::observe::{TargetState, add_kafka_evidence, ensure_disk_space};
use crate::stages::State;
use crate::workload::Workload;
use barrier::Proof;
use convergence::{Convergence, ConvergenceWait};
pub use halt::HaltDetector;

/// The source's rows are recorded after this many statements at most.
const MAX_SOURCE_RECORDS: u32 = 200;
/// The scenario's own session may hold a lock on a table until its next statement.
const SOURCE_RECORD_TIMEOUT: Duration = Duration::from_secs(2);
const OPEN_SAMPLES_TIMEOUT: Duration = Duration::from_secs(2);

/// `Break` once a check has failed or the pipeline has stopped: later steps could only hide that.
pub type StepResult = Result<ControlFlow<()>>;

pub struct Checks<'a> {
    run: &'a Run<'a>,
    injector: &'a Injector<'a>,
    /// The versions that the source's small tables have held, to judge a stopped pipeline by.
    held: Mutex<SourceRowHistory>,
    source_record_count: Cell<u32>,
    /// Whether a record of the source failed, so that a row which is not in `held` proves nothing.
    has_missed_record: Cell<bool>,
    /// The entries of `tables` that have matched no table in any comparison. `None` before the first.
    unmatched_entries: RefCell<Option<Vec<String>>>,
    last_write_time: Cell<Instant>,
}

impl<'a> Checks<'a> {
    pub fn new(run: &'a Run, injector: &'a Injector) -> Self {
        Self {
            run,
            injector,
            held: Mutex::default(),
            source_record_count: Cell::new(0),
            has_missed_record: Cell::new(can_deliver_setup_versions(run)),
            unmatched_entries: RefCell::default(),
            last_write_time: Cell::new(Instant::now()),
        }
    }

    fn list_sources(&self) -> Result<Vec<Endpoint>> {
        let binding = &self.run.binding;
        let main_database = binding.namespace.main_database();
        let database = binding
            .source
            .engine
            .select_session_database(&main_database)
            .unwrap_or_default();
        self.run
            .env
            .sources()
            .iter()
            .map(|server| Ok(server.url(database).parse()?))
            .collect()
    }

    async fn find_target(&self) -> Result<Endpoint> {
        Ok(self.run.env.doris().live_url().await.parse()?)
    }

    fn get_plan(&self) -> Plan {
        self.run.contract.borrow().plan.clone()
    }

    fn options(&self) -> Options {
        let options = Options {
            mirrors: self.run.prepared.target_must_mirror(),
            requires_coverage: false,
            database_prefix: self.run.binding.namespace.prefix.clone(),
            ..Options::default()
        };
        options.with_allowances(self.run.prepared.scenario.expect.list_allowances())
    }

    pub async fn record_source(&self) {
        self.source_record_count.update(|count| count + 1);
        let record = async {
            anyhow::Ok(Box::pin(self.held.lock().await.record(&self.get_plan(), &self.list_sources()?)).await?)
        };
        let is_recorded = self.source_record_count.get() <= MAX_SOURCE_RECORDS
            && matches!(tokio::time::timeout(SOURCE_RECORD_TIMEOUT, record).await, Ok(Ok(())));
        if !is_recorded {
            self.has_missed_record.set(true);
            self.note_unrecorded_writes().await;
        }
    }

    pub async fn record_source_after(&self, statement: &Statement) {
        let starts_with_any = |keywords: &[&str]| keywords.iter().any(|keyword| statement.starts_with(keyword));
        if starts_with_any(&["begin", "start", "xa", "call", "do"]) {
            self.note_unrecorded_writes().await;
        }
        if !starts_with_any(&["set", "begin", "start", "savepoint", "lock", "flush"]) {
            self.record_source().await;
        }
    }

    /// The source may hold versions of a row that no record sees.
    pub async fn note_unrecorded_writes(&self) {
        self.held.lock().await.mark_incomplete();
    }

    /// Whether nothing has happened since the last check.
    pub fn is_current(&self) -> bool {
        self.run.recorder.read(|history| {
            let mut step_phases = history.phases.iter().filter(|phase| phase.kind != PhaseKind::Settle);
            history
                .checks
                .last()
                .is_some_and(|check| step_phases.all(|phase| phase.end <= check.at))
        })
    }

    pub fn count_last_checked_rows(&self) -> u64 {
        let count_rows = |check: &Check| check.tables.iter().map(|table| table.rows).sum();
        self.run
            .recorder
            .read(|history| history.checks.last().map_or(0, count_rows))
    }

    /// Waits for equality, and records the check.
    pub async fn verify(&self, trigger: CheckTrigger) -> StepResult {
        let _schedule_hold = self.hold_schedule();
        let convergence = Box::pin(self.wait_for_convergence()).await?;
        self.conclude(convergence.into(), trigger).await
    }

    /// A check between steps.
    pub async fn heal_and_verify(&self) -> StepResult {
        self.heal_before(self.verify(CheckTrigger::Step)).await
    }

    /// The run's last check, which holds only once the pipeline has passed the last write.
    pub async fn heal_and_verify_end(&self, source: &Source, workload: &mut Workload) -> StepResult {
        if self.run.contract.borrow().is_scheduled() {
            return self.heal_before(self.verify_last_passes()).await;
        }
        self.heal_before(async {
            let proof = match Box::pin(self.wait_for_convergence()).await? {
                Convergence::Settled(report) if report.not_compared.is_empty() => {
                    Box::pin(self.prove_last_write(report, source, workload)).await?
                }
                convergence => convergence.into(),
            };
            self.conclude(proof, CheckTrigger::End).await
        })
        .await
    }

    /// Heals all faults, lets the pipeline go on, and runs `verification` as one settle phase.
    async fn heal_before(&self, verification: impl Future<Output = StepResult>) -> StepResult {
        let run = self.run;
        let start = run.recorder.now();
        let cpu_before = run.pipeline_cpu();
        self.injector.heal().await?;
        run.pipeline.resume().await?;
        if run.pipeline.fetch_status().await.state == State::Down {
            run.pipeline.start().await?;
        }
        let flow = Box::pin(verification).await?;
        let pipeline_cpu = run.pipeline_cpu_since(cpu_before);
        let phase = Phase {
            start,
            end: run.recorder.now(),
            pipeline_cpu,
            kind: PhaseKind::Settle,
            ..Phase::default()
        };
        run.recorder.record(Event::Phase(phase));
        Ok(flow)
    }

    async fn wait_for_convergence(&self) -> Result<Convergence> {
        let run = self.run;
        run.progress.begin("checking every row");
        // The timeout is for rows, and must not be spent on a pipeline that is still coming back.
        run.pipeline.await_ready().await?;
        run.pipeline.reset_failure_count();
        if let Some(schedule) = run.pipeline.find_schedule() {
            return self.compare_after_quiet_pass(&schedule).await;
        }
        let wait = ConvergenceWait::start(self).await;
        // The last writes of a load are still on their way, and comparing now would only delay them.
        run.latency.await_open_samples(OPEN_SAMPLES_TIMEOUT).await;
        wait.wait_until(async |report| report.is_settled()).await
    }

    async fn compare(&self) -> Result<Report> {
        let target = self.find_target().await?;
        // The checker's futures are large, and each caller's stack frame would hold copies of them in a debug build.
        let report = Box::pin(compare(
            &self.get_plan(),
            &self.list_sources()?,
            &target,
            &self.options(),
        ))
        .await;
        if report.is_settled() {
            let mut unmatched_entries = self.unmatched_entries.borrow_mut();
            let entries = unmatched_entries.get_or_insert_with(|| report.unmatched_entries.clone());
            entries.retain(|entry| report.unmatched_entries.contains(entry));
        }
        Ok(report)
    }

    /// Records the check. The run goes on only if everything was compared and is equal.
    async fn conclude(
        &self,
        Proof {
            convergence,
            unproven_tables,
        }: Proof,
        trigger: CheckTrigger,
    ) -> StepResult {
        let run = self.run;
        let timed_out = matches!(convergence, Convergence::TimedOut(_));
        let (report, trigger) = match convergence {
            Convergence::Settled(report) => (Box::pin(self.check_kept_rows(report)).await?, trigger),
            Convergence::Diverged(report) | Convergence::TimedOut(report) => (report, trigger),
            Convergence::PipelineStopped => (Box::pin(self.judge_stopped_target()).await?, CheckTrigger::Stopped),
        };
        let is_equal =
            trigger != CheckTrigger::Stopped && !timed_out && report.is_settled() && report.not_compared.is_empty();
        if !is_equal {
            ensure_disk_space()?;
        }
        let target_state = if is_equal {
            TargetState::Equal
        } else {
            TargetState::Unequal
        };
        run.latency.close_samples(target_state).await?;

        let mut check = evidence::to_check(&report, run.recorder.now(), trigger, &|name| {
            run.binding.namespace.plain(name)
        });
        check.timed_out = timed_out;
        check
            .not_compared
            .extend(unproven_tables.iter().map(|table| self.describe_unproven(table)));
        if is_equal && !self.may_have_lost_commits(trigger) {
            check
                .not_compared
                .extend(Box::pin(run.source_watch.check_row_counts()).await);
        }
        if trigger == CheckTrigger::End {
            self.report_unused_patterns(&report, &mut check);
        }
        if trigger == CheckTrigger::Stopped && self.has_missed_record.get() {
            for table in check.tables.iter_mut().filter(|table| table.never_held != Some(0)) {
                table.never_held = None;
            }
        }
        Box::pin(self.locate_wrong_rows(&report, &mut check)).await;
        let is_last = !is_equal || trigger == CheckTrigger::End;
        let audit_result = if is_last {
            Box::pin(audit::read_commits(run, &report, &mut check)).await
        } else {
            Box::pin(audit::drain_after_check(run)).await
        };
        run.recorder.record(Event::Check(check));
        audit_result?;
        Ok(if is_equal { Continue(()) } else { Break(()) })
    }

    /// With Kafka in the path, finds out on which side of it each wrong row was lost.
    async fn locate_wrong_rows(&self, report: &Report, check: &mut Check) {
        let run = self.run;
        let Some(topics) = &run.kafka_topics else { return };
        if let Err(error) = add_kafka_evidence(topics, &self.get_plan(), &run.workload_state, report, check).await {
            run.recorder
                .note(format!("What Kafka holds for the wrong rows is unknown: {error:#}."));
        }
    }

    /// A crash or a failover of the source can lose commits that it acknowledged.
    fn may_have_lost_commits(&self, trigger: CheckTrigger) -> bool {
        // The faults of a snapshot are recorded when it ends, and steps may overlap it.
        let scenario = &self.run.prepared.scenario;
        let may_have_unrecorded_faults = trigger == CheckTrigger::Step && !scenario.during_snapshot.is_empty();
        may_have_unrecorded_faults
            || self
                .run
                .recorder
                .read(|history| history.faults.iter().any(|fault| fault.hinders_writes))
    }

    /// Where deletes are turned off, a row that only the target has must still be one that the source held.
    async fn check_kept_rows(&self, mut report: Report) -> Result<Report> {
        let sources = self.list_sources()?;
        let target = self.find_target().await?;
        let voucher = audit::voucher(self.run);
        let mut held = self.held.lock().await;
        held.check_kept_rows(
            &mut report,
            &self.get_plan(),
            &sources,
            &target,
            &self.options(),
            voucher,
        )
        .await;
        Ok(report)
    }

    /// A stop can hide wrong rows, so every row in the target must be a version that the source held.
    async fn judge_stopped_target(&self) -> Result<Report> {
        let run = self.run;
        run.recorder
            .update_pipeline(|record| record.stopped_at = Some(run.recorder.now()));
        let sources = self.list_sources()?;
        let target = self.find_target().await?;
        let mut held = self.held.lock().await;
        Ok(held
            .judge(
                &self.get_plan(),
                &sources,
                &target,
                &self.options(),
                audit::voucher(run),
            )
            .await)
    }

    /// A step may create a table, so patterns are judged only at the end.
    fn report_unused_patterns(&self, report: &Report, check: &mut Check) {
        let namespace = &self.run.binding.namespace;
        let allowed_names = &self.run.prepared.scenario.expect.allow.0;
        let unmatched_entries = self.unmatched_entries.take().unwrap_or_default();
        for entry in unmatched_entries.iter().map(|entry| namespace.plain(entry)) {
            if !allowed_names.contains(&entry) {
                check.not_compared.push(format!(
                    "`{entry}` in `tables` matches no table of the scenario; correct it, or list it in `expect.allow`"
                ));
            }
        }
        // Rebinding appends routes of its own to those of the file.
        let route_count = self.run.contract.borrow().file_route_count;
        let is_in_file =
            |rule: &&UnusedRule| rule.is_of_earlier_stage || rule.kind != RuleKind::Route || rule.index < route_count;
        for rule in report.unused_rules.iter().filter(is_in_file) {
            self.run
                .recorder
                .note(format!("In the pipeline file, {}.", namespace.plain(&rule.to_string())));
        }
    }
}

/// The first record is made after `setup`, but a capture stage with no snapshot delivers every version from before.
fn can_deliver_setup_versions(run: &Run) -> bool {
    const REPLACING_KEYWORDS: [&str; 5] = ["update", "delete", "replace", "truncate", "drop"];
    let engine = run.binding.source.engine;
    let replaces_rows = |statement: Statement| REPLACING_KEYWORDS.iter().any(|keyword| statement.starts_with(keyword));
    let scripts = run.prepared.scenario.setup_sql();
    let mut statements = scripts.flat_map(|sql| sql.statements(engine).unwrap_or_default());
    !run.prepared.config.takes_snapshot() && statements.any(replaces_rows)
}

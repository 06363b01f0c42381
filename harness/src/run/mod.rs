//! One run, from start to verdict.

mod access;
mod audit;
mod bind;
mod checks;
mod confinement;
mod describe;
mod evidence;
mod load;
mod log_retention;
mod passes;
mod source;
mod source_accounts;
mod source_tables;
mod spec;
mod steps;
mod target;
mod transfer;

use std::sync::Arc;

use anyhow::Result;
use cdcbench_reports::event_log::LogFile;
use cdcbench_reports::history::{Event, History, Setup};
use futures_util::future::OptionFuture;
use tokio::sync::watch;

use crate::env::Environment;
use crate::fault::{FaultContext, Injector, Links};
use crate::model::Binding;
use crate::model::Contract;
use crate::observe::{
    IngestCounters, KafkaTopics, LatencyTracker, Monitor, PassObserver, Progress, Recorder, Recording, SourceWatch,
};
use crate::process::Supervisor;
use crate::stages::{Pipeline, StartedCapture};
use crate::task_scope::run_scoped;
use crate::workload::{Workload, WorkloadState};
use checks::Checks;
pub use describe::build_setup;
use source::Source;
pub use spec::{Prepared, RunSpec};
use steps::Steps;

const NO_SNAPSHOT_NOTE: &str = "The capture stage takes no snapshot, so the tables were filled after it had started. \
                                Rows that exist before its start need another tool, and no snapshot speed is given.";

/// As [`record_run`], for a run that is not saved.
pub async fn execute(spec: &RunSpec) -> History {
    let result = async { record_run(spec, build_setup(spec), LogFile::create_temporary()?).await };
    result.await.unwrap_or_else(|error| {
        let mut history = History::default();
        history.apply_event(Event::Aborted(format!("{error:#}")));
        history
    })
}

/// Carries out a run and appends it to `log`. Nothing that it made is left.
///
/// Fails only if the log cannot be written or read back. Whatever else goes wrong is in the history.
pub async fn record_run(spec: &RunSpec, setup: Setup, log: LogFile) -> Result<History> {
    let recording = Recording::start(log, setup)?;
    let spec = spec.clone();
    let recorder = recording.recorder.clone();
    if let Err(error) = run_scoped(async move || run_until_aborted(&spec, &recorder).await).await {
        recording.recorder.record(Event::Aborted(error.to_string()));
    }
    recording.finish().await
}

async fn run_until_aborted(spec: &RunSpec, recorder: &Recorder) {
    tokio::select! {
        biased;
        () = spec.interrupt.cancelled() => recorder.record(Event::Aborted("interrupted".into())),
        () = recorder.wait_for_write_failure() => {}
        result = Box::pin(set_up_and_run(spec, recorder)) => {
            if let Err(error) = result {
                recorder.record(Event::HarnessError(format!("{error:#}")));
            }
        }
    }
}

/// What every part of a started run shares.
struct Run<'a> {
    prepared: &'a Prepared,
    env: Arc<Environment>,
    pipeline: Arc<Pipeline>,
    /// The first source server's.
    binding: Binding,
    /// A redeploy replaces it.
    contract: watch::Sender<Contract>,
    workload_state: Arc<WorkloadState>,
    source_watch: Arc<SourceWatch>,
    recorder: &'a Recorder,
    progress: &'a Progress,
    latency: LatencyTracker,
    kafka_topics: Option<KafkaTopics>,
    ingest: Arc<IngestCounters>,
    drained_audits: audit::DrainedAudits,
    log_retention: log_retention::LogRetention,
}

async fn set_up_and_run(spec: &RunSpec, recorder: &Recorder) -> Result<()> {
    let mut prepared = spec.prepare()?;
    let progress = if spec.quiet {
        Progress::silent()
    } else {
        Progress::shown(spec.title())
    };
    describe::record_prepared(&prepared, recorder);

    progress.begin("starting the servers");
    let supervisor = Supervisor::new(&spec.binary, spec.logs.as_deref())?;
    let env = Arc::new(spec.env.up(&supervisor, &prepared.request).await?);
    let target_version = describe::record_environment(&env, recorder).await?;
    prepared.scenario.expect.resolve_for_target(&target_version);
    let scenario = &prepared.scenario;
    describe::record_expectations(&scenario.expect, recorder);
    if spec.pipeline.check_host_java().is_err() {
        env.provide_java().await?;
    }

    progress.begin("filling the tables");
    let name = format!("cdcbench_{}", supervisor.run_id());
    let namespace = prepared.namespace(&format!("{name}_"));
    let mut workload = Workload::new(&env, &namespace.main_database(), scenario, spec.seed, recorder);
    let source_watch = Arc::new(SourceWatch::new(&env, &namespace, workload.get_state(), scenario));
    let requirements = spec.pipeline.get_source_requirements();
    let mut source = Source::create(&env, &name, &namespace, requirements, &source_watch).await?;
    if let Some(publication) = prepared.config.describe_publication() {
        source.create_publication(publication).await?;
    }
    let links = bind::links(spec, &prepared, &env)?;
    let mut started_capture = None;
    if !prepared.config.takes_snapshot() {
        progress.begin("starting the capture stage");
        recorder.note(NO_SNAPSHOT_NOTE.to_owned());
        let bindings = bind::bindings(&prepared, &env, &source, links.as_ref(), &name).await?;
        started_capture = Some(StartedCapture::start(prepared.config.clone(), &supervisor, &bindings).await?);
        progress.begin("filling the tables");
    }
    source.set_up(scenario, &mut workload).await?;

    let bindings = bind::bindings(&prepared, &env, &source, links.as_ref(), &name).await?;
    let binding = bindings[0].clone();
    let pipeline = Arc::new(match started_capture {
        Some(capture) => capture.complete_pipeline(&supervisor, &bindings).await?,
        None => Pipeline::create(prepared.config.clone(), &supervisor, &bindings)?,
    });
    let deployment = pipeline.describe_deployment();
    describe::record_overrides(&deployment, recorder);

    let contract = watch::Sender::new(deployment.contract);
    source.follow_contract(contract.subscribe()).await?;
    source.target.create_tables(&deployment.target_statements).await?;
    let workload_state = workload.get_state().clone();
    let kafka_topics = KafkaTopics::find(&env, &bindings);
    let latency = LatencyTracker::start(
        &env,
        kafka_topics.as_ref(),
        contract.subscribe(),
        &workload_state,
        &source_watch,
        recorder,
    )?;
    let ingest = Arc::new(IngestCounters::new(&env, &namespace.prefix));
    let run = Run {
        prepared: &prepared,
        env,
        pipeline,
        binding,
        contract,
        workload_state,
        source_watch,
        recorder,
        progress: &progress,
        latency,
        kafka_topics,
        ingest,
        drained_audits: Default::default(),
        log_retention: Default::default(),
    };
    run.drive(spec, source, workload, links.as_ref()).await
}

impl Run<'_> {
    async fn drive(&self, spec: &RunSpec, source: Source, workload: Workload, links: Option<&Links>) -> Result<()> {
        let injector = Injector::new(FaultContext {
            env: &self.env,
            pipeline: &self.pipeline,
            links,
            kafka: self.binding.kafka.as_ref(),
            capabilities: spec.get_fault_capabilities(&self.prepared.config),
            origin: self.recorder.origin,
            seed: spec.seed,
            database: self.binding.namespace.main_database(),
            tables: self
                .workload_state
                .list_tables()
                .iter()
                .filter(|table| table.server == 0)
                .map(|table| table.quoted.clone())
                .collect(),
        });
        let monitor = Monitor {
            env: self.env.clone(),
            pipeline: self.pipeline.clone(),
            recorder: self.recorder.clone(),
            ingest: self.ingest.clone(),
            pipeline_user: self.binding.source.account.user.clone(),
        };
        let checks = Checks::new(self, &injector);
        let pass_observer = Box::pin(self.attach_pass_observer()).await;
        let pass_recording = OptionFuture::from(pass_observer.map(PassObserver::record_passes));
        let outcome = tokio::select! {
            outcome = Box::pin(Steps::new(self, &injector, &checks, source, workload).run()) => outcome,
            failed = Box::pin(monitor.run()) => failed,
            Some(never) = Box::pin(pass_recording) => match never {},
        };
        monitor.sample_pipeline().await;
        monitor.sample_usage().await;
        describe::record_pipeline_end(&self.pipeline, self.recorder).await;
        let outcome = outcome.and(self.record_dead_letter_count().await);
        outcome.and(self.pipeline.shut_down().await)
    }

    async fn record_dead_letter_count(&self) -> Result<()> {
        let is_expected = self.prepared.scenario.expect.dead_letters.is_some();
        if let Some(topics) = self.kafka_topics.as_ref().filter(|_| is_expected) {
            let count = topics.count_dead_letters().await?;
            self.recorder
                .update_pipeline(|record| record.dead_letter_count = Some(count));
        }
        Ok(())
    }
}

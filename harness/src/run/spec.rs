//! What a run is asked to do, and the checks made before any server starts.

mod target_feature;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use crate::engine::Engine;
use crate::env::{self, Capability, Request};
use crate::fault::{self, FaultCapabilities, FaultRequirements, RejectedFault, Tamper};
use crate::input::BadInput;
use crate::model::{Binding, KafkaLink, Namespace, NodeName, S3Bucket};
use crate::scenario::{Action, PipelineAction, Point, Redeploy, Scenario};
use crate::stages::{BoundPipeline, NodeAction, PipelineConfig, StageContext, TargetFeature, Topology};
use target_feature::find_jdbc_driver;

/// The database of a scenario that names none.
const DEFAULT_DATABASE: &str = "bench";

#[derive(Clone)]
pub struct RunSpec {
    /// Shared, since a matrix has a spec for each of its points.
    pub scenario: Arc<Scenario>,
    pub engine: Engine,
    pub env: env::Choice,
    pub pipeline: Topology,
    /// `--set`, applied after the scenario's own `set`.
    pub settings: Vec<(String, String)>,
    /// This run's values of what is varied, applied last.
    pub point: Point,
    pub scale: f64,
    pub seed: u64,
    pub repeat: u32,
    /// The words that chose `env`, `pipeline` and `config`, for the command that repeats the run.
    pub arguments: Vec<String>,
    /// Where every node's log is kept.
    pub logs: Option<PathBuf>,
    /// The `cdcbench` program, which also serves as doris-sim and the reference replicator.
    pub binary: PathBuf,
    pub tamper: Option<Tamper>,
    /// Show no progress.
    pub quiet: bool,
    pub interrupt: CancellationToken,
}

/// A run's scenario and pipeline, with every setting applied.
pub struct Prepared {
    pub scenario: Scenario,
    pub(super) config: PipelineConfig,
    /// The first deployment, bound to made-up servers and database names.
    pub example: BoundPipeline,
    pub(super) request: Request,
    pub(super) needs: FaultRequirements,
    pub(super) needs_definitions: bool,
    pub(super) needs_catalog: bool,
    /// See [`crate::model::DorisLink::jdbc_driver`].
    pub(super) jdbc_driver: Option<String>,
}

impl RunSpec {
    /// The reference replicator in the local environment, with seed 1.
    pub fn new(scenario: Scenario, engine: Engine, binary: PathBuf) -> Self {
        Self {
            scenario: Arc::new(scenario),
            engine,
            env: env::Choice::Local,
            pipeline: Topology::default(),
            settings: Vec::new(),
            point: Point::new(),
            scale: 1.0,
            seed: 1,
            repeat: 0,
            arguments: Vec::new(),
            logs: None,
            binary,
            tamper: None,
            quiet: false,
            interrupt: CancellationToken::new(),
        }
    }

    /// Changes the scenario of this spec alone.
    pub fn scenario_mut(&mut self) -> &mut Scenario {
        Arc::make_mut(&mut self.scenario)
    }

    pub fn title(&self) -> String {
        let point: String = self
            .point
            .iter()
            .map(|(key, value)| format!(", {key}={value}"))
            .collect();
        format!(
            "{} on {} with {}{point}",
            self.scenario.name,
            self.engine,
            self.pipeline.get_name()
        )
    }

    /// Finds every mistake that can be found without a server.
    pub fn prepare(&self) -> Result<Prepared> {
        let mut scenario = Scenario::clone(&self.scenario);
        scenario.check_pipeline(&self.pipeline)?;
        scenario.check_sql(self.engine)?;
        scenario.scale(self.scale);
        let config = self.apply_settings(&mut scenario)?;
        let example_binding = self.build_example_binding(&scenario, &config);
        let example = config.bind_endpoints(&example_binding)?;
        let mut redeployed = config.clone();
        for step in &scenario.steps {
            if let Action::Redeploy(change) = &step.action {
                apply_redeploy(&mut redeployed, change)?;
                redeployed.bind_endpoints(&example_binding)?;
            }
        }

        let needs = FaultRequirements::of(scenario.faults());
        let mut cluster = scenario.cluster.clone();
        cluster.replica_source |= needs.replica_source;
        let request = Request {
            sources: vec![self.engine],
            source_settings: self.list_source_settings(&scenario, &example.contract),
            cluster,
            kafka: self.pipeline.build_kafka_request(
                needs.kafka_links && self.env.can(Capability::ProxyKafka),
                config.get_partition_count(),
            ),
            needs_s3: self.needs_s3(),
            ..Request::default()
        };
        let prepared = Prepared {
            scenario,
            config,
            example,
            request,
            needs,
            needs_definitions: self.pipeline.needs_definitions(),
            needs_catalog: self.pipeline.find_target_feature() == Some(TargetFeature::JdbcCatalog),
            jdbc_driver: find_jdbc_driver(&self.env, self.engine),
        };
        self.check_target_feature(&prepared)?;
        self.check_faults(&prepared)
            .map_err(|rejected| rejected.with_origin(&self.scenario.reference))?;
        self.refuse_impossible(&prepared)
            .map_err(|error| BadInput(format!("{}: {error}", self.scenario.reference)))?;
        if !self.env.has_java() {
            self.pipeline.check_host_java()?;
        }
        self.env.check(&prepared.request)?;
        Ok(prepared)
    }

    fn needs_s3(&self) -> bool {
        self.pipeline.find_target_feature() == Some(TargetFeature::BrokerLoad)
    }

    /// Applies the scenario's and the command's settings to `scenario` and to the configuration that it returns.
    fn apply_settings(&self, scenario: &mut Scenario) -> Result<PipelineConfig, BadInput> {
        let is_private_source = !matches!(self.env, env::Choice::External(_));
        let mut config = self.pipeline.create_config(StageContext {
            source: self.engine,
            is_private_source,
            has_external_connect: self.env.has_external_connect(),
        })?;
        config.apply_overlay(&scenario.pipeline)?;
        for (key, value) in &self.scenario.set {
            scenario.apply(&mut config, key, &value.0)?;
        }
        for (key, value) in self.settings.iter().chain(&self.point) {
            scenario.apply(&mut config, key, value)?;
        }
        scenario.check_limits(crate::process::read_memory_limit())?;
        if let Some(bucket_count) = scenario.cluster.buckets {
            config.set_bucket_count(bucket_count)?;
        }
        config.finalize()?;
        Ok(config)
    }

    fn build_example_binding(&self, scenario: &Scenario, config: &PipelineConfig) -> Binding {
        let mut binding = Binding::example(self.engine);
        binding.namespace = build_namespace(scenario, &binding.namespace.prefix);
        // On the user's own Doris, the default depends on the backends that are alive.
        let default_replicas = (!matches!(self.env, env::Choice::External(_))).then_some(1);
        binding.doris.replicas = scenario.cluster.replicas.map(Into::into).or(default_replicas);
        binding.kafka = config.has_kafka().then(|| KafkaLink {
            features: config.list_message_features(),
            routed_databases: config.list_routed_databases(),
            ..KafkaLink::example(config.get_message_format(), config.get_partition_count())
        });
        if let env::Choice::External(file) = &self.env
            && let Some((kafka, endpoints)) = binding.kafka.as_mut().zip(file.get_kafka_endpoints())
        {
            kafka.security = endpoints.cluster.security.clone();
        }
        binding.server_index = (config.has_kafka() && scenario.cluster.sources() > 1).then_some(0);
        binding.s3 = self.needs_s3().then(S3Bucket::build_example);
        binding.doris.jdbc_driver = find_jdbc_driver(&self.env, self.engine);
        // A tool with a format of its own, or Doris itself, may be unable to use the TLS settings.
        let is_adapted = self.pipeline.needs_definitions();
        if let env::Choice::External(file) = &self.env
            && is_adapted
        {
            binding.doris.tls = file.doris().tls;
        }
        let checks_source_tls = is_adapted || config.has_kafka();
        if let env::Choice::External(file) = &self.env
            && let Some(source) = file.sources_of(self.engine).next().filter(|_| checks_source_tls)
        {
            binding.source.tls = source.server().tls.unwrap_or_default();
        }
        binding
    }

    pub(super) fn get_fault_capabilities<'a>(&'a self, config: &'a PipelineConfig) -> FaultCapabilities<'a> {
        FaultCapabilities {
            env: &self.env,
            pipeline: config,
            engine: self.engine,
        }
    }

    fn check_faults(&self, prepared: &Prepared) -> Result<(), RejectedFault> {
        let scenario = &prepared.scenario;
        let capabilities = self.get_fault_capabilities(&prepared.config);
        fault::check_support(scenario.faults(), capabilities, &prepared.request.cluster)?;
        fault::check_completion(scenario.list_transfer_faults())
    }

    fn refuse_impossible(
        &self,
        Prepared {
            scenario,
            config,
            example,
            needs,
            request,
            ..
        }: &Prepared,
    ) -> Result<(), BadInput> {
        if !self.pipeline.can_read(self.engine) {
            return Err(BadInput(format!(
                "the pipeline {} does not read {}",
                self.pipeline.get_name(),
                self.engine
            )));
        }
        let needs_connect = request.kafka.is_some_and(|kafka| kafka.needs_connect);
        if needs.links && needs_connect && self.env.has_external_connect() {
            return Err(BadInput::new(
                "the scenario's faults go through a proxy on this machine's loopback, which your own Connect workers \
                 cannot reach; without `kafka.connect` in the environment file, the run starts a worker of its own",
            ));
        }
        if example.contract.is_scheduled() && scenario.cluster.sources() > 1 {
            return Err(BadInput::new(
                "a batch route reads one source server; remove `cluster.sources`",
            ));
        }
        if needs.generated_tables && scenario.tables.is_empty() {
            return Err(BadInput::new("random schema changes need `tables`"));
        }
        if !self.env.can(Capability::DisturbSource) {
            for sql in scenario.setup_sql().chain(scenario.live_sql()) {
                if let Some(wide) = sql
                    .statements(self.engine)?
                    .iter()
                    .find(|one| one.is_server_wide(self.engine))
                {
                    let place = sql.place(self.engine, wide.line);
                    return Err(BadInput(format!(
                        "{place} acts on the whole server, which needs `disposable: true` in {}",
                        self.env.name()
                    )));
                }
            }
        }
        if scenario.cluster.sources() > scenario.shards.map_or(1, |shards| shards.get() as usize) {
            return Err(BadInput::new("`cluster.sources` needs at least as many `shards`"));
        }
        let mut spools = scenario.spool;
        for step in &scenario.steps {
            match &step.action {
                Action::Backlog(backlog) => {
                    spools |= backlog.spool;
                    config.check_action(&NodeName::for_pipeline(), NodeAction::Pause)?;
                }
                Action::Pipeline(PipelineAction::Hold) => {
                    config.check_action(&NodeName::for_pipeline(), NodeAction::Pause)?
                }
                Action::Pipeline(PipelineAction::Kill) => {
                    config.check_action(&NodeName::for_pipeline(), NodeAction::Kill)?
                }
                _ => {}
            }
        }
        if spools && !self.env.can(Capability::ControlTarget) {
            return Err(BadInput::new("`spool` needs doris-sim, which only `--env local` has"));
        }
        Ok(())
    }
}

impl Prepared {
    pub(super) fn namespace(&self, prefix: &str) -> Namespace {
        build_namespace(&self.scenario, prefix)
    }

    /// Whether a table or column that only the target has can be nothing but a drop or rename that was not followed.
    pub(super) fn target_must_mirror(&self) -> bool {
        let mut steps = self.scenario.setup.iter().chain(&self.scenario.steps);
        let reshaped = steps.any(|step| matches!(step.action, Action::TargetSql(_) | Action::Redeploy(_)));
        self.example.contract.mirrors_schema && !reshaped && self.scenario.cluster.sources() == 1
    }

    /// Every effective setting of the pipeline but its connections, with secrets masked.
    pub fn list_settings(&self) -> BTreeMap<String, String> {
        self.config.list_settings()
    }

    /// A text that changes whenever the pipeline's file or settings do, apart from their secrets.
    pub fn describe_pipeline(&self) -> String {
        serde_json::json!([self.example.texts, self.list_settings()]).to_string()
    }
}

fn build_namespace(scenario: &Scenario, prefix: &str) -> Namespace {
    let declared = scenario.database_names();
    let databases = if declared.is_empty() {
        vec![DEFAULT_DATABASE.to_owned()]
    } else {
        declared.clone()
    };
    Namespace {
        prefix: prefix.to_owned(),
        databases,
        declared: !declared.is_empty(),
    }
}

pub(super) fn apply_redeploy(config: &mut PipelineConfig, change: &Redeploy) -> Result<(), BadInput> {
    let partition_count = config.get_partition_count();
    config.apply_overlay(&change.pipeline)?;
    change
        .set
        .iter()
        .try_for_each(|(key, value)| config.set_option(key, &value.0))?;
    if config.has_kafka() && config.get_partition_count() != partition_count {
        return Err(BadInput::new(
            "a redeploy cannot change `kafka.partitions`, since the topics exist",
        ));
    }
    config.finalize()
}

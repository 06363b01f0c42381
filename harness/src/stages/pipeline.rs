//! The running stages of a pipeline, controlled and observed as one.

use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use futures_util::future::{join_all, try_join_all};
use indexmap::IndexSet;
use parking_lot::Mutex;

use super::config::ConfiguredStage;
use super::{
    BoundConfig, BoundPipeline, Metric, PipelineConfig, PipelineStage, Schedule, StageContract, State, Status,
};
use crate::input::BadInput;
use crate::model::{Binding, Node, NodeName};
use crate::process::{Supervisor, Usage};

pub struct Pipeline {
    /// Each stage once for each source server. Never empty.
    instances: Vec<StageInstance>,
    config: Mutex<PipelineConfig>,
    /// The first source server's.
    binding: Binding,
    /// `config` bound to `binding`.
    deployment: Mutex<BoundPipeline>,
}

struct StageInstance {
    name: NodeName,
    stage: Arc<dyn PipelineStage>,
    /// Keeps the instance's files and logs apart from the others'. It must outlive `stage`.
    _supervisor: Arc<Supervisor>,
}

/// The first stage of a pipeline, running before the others exist because it takes no snapshot.
pub struct StartedCapture {
    config: PipelineConfig,
    /// One for each source server.
    instances: Vec<(StageInstance, BoundConfig)>,
}

impl StageInstance {
    fn create(
        stage: &mut ConfiguredStage,
        run_supervisor: &Arc<Supervisor>,
        binding: &Binding,
    ) -> Result<(Self, BoundConfig)> {
        let supervisor = select_supervisor(run_supervisor, &stage.name, binding.server_index.unwrap_or(0))?;
        let (created_stage, bound_config) = stage.config.create_stage(&supervisor, binding)?;
        std::fs::write(supervisor.logs().join(bound_config.file_name), &bound_config.text)?;
        let instance = Self {
            name: stage.name.clone(),
            stage: created_stage,
            _supervisor: supervisor,
        };
        Ok((instance, bound_config))
    }
}

impl StartedCapture {
    /// Returns once it follows the source's log, or has given up.
    pub async fn start(mut config: PipelineConfig, supervisor: &Arc<Supervisor>, bindings: &[Binding]) -> Result<Self> {
        let mut instances = Vec::new();
        for binding in bindings {
            let (instance, bound_config) = StageInstance::create(&mut config.stages[0], supervisor, binding)?;
            instance.stage.start().await?;
            instances.push((instance, bound_config));
        }
        try_join_all(instances.iter().map(|(instance, _)| instance.stage.await_ready())).await?;
        Ok(Self { config, instances })
    }

    /// Creates the other stages without starting them. Call it once the tables are filled, with `bindings` that have
    /// those tables.
    pub async fn complete_pipeline(self, supervisor: &Arc<Supervisor>, bindings: &[Binding]) -> Result<Pipeline> {
        for (instance, _) in &self.instances {
            instance.stage.checkpoint_after_snapshot().await?;
        }
        Pipeline::create_missing_stages(self.config, self.instances, supervisor, bindings)
    }
}

impl Pipeline {
    /// Creates the stages without starting them. `bindings` has one entry for each source server.
    pub fn create(config: PipelineConfig, supervisor: &Arc<Supervisor>, bindings: &[Binding]) -> Result<Self> {
        Self::create_missing_stages(config, Vec::new(), supervisor, bindings)
    }

    /// `first_stages` is empty, or has the first stage of each source server.
    fn create_missing_stages(
        mut config: PipelineConfig,
        first_stages: Vec<(StageInstance, BoundConfig)>,
        supervisor: &Arc<Supervisor>,
        bindings: &[Binding],
    ) -> Result<Self> {
        let mut first_stages = first_stages.into_iter();
        let mut instances = Vec::new();
        let mut bound_configs = Vec::new();
        let mut other_servers_statements = Vec::new();
        for (server_index, binding) in bindings.iter().enumerate() {
            let mut first_stage = first_stages.next();
            for stage in &mut config.stages {
                let (instance, bound_config) = match first_stage.take() {
                    Some(started_stage) => started_stage,
                    None => StageInstance::create(stage, supervisor, binding)?,
                };
                if server_index == 0 {
                    bound_configs.push(bound_config);
                } else {
                    other_servers_statements.extend(bound_config.target_statements);
                }
                instances.push(instance);
            }
        }
        let uncaptured_note = describe_uncaptured_tables(&bound_configs[0], &bindings[0]);
        let mut deployment = config.merge_bound_configs(bound_configs)?;
        deployment.notes.extend(uncaptured_note);
        deployment.target_statements.extend(other_servers_statements);
        Ok(Self {
            instances,
            deployment: Mutex::new(deployment),
            config: Mutex::new(config),
            binding: bindings[0].clone(),
        })
    }

    /// What the stages of the first source server run.
    pub fn describe_deployment(&self) -> BoundPipeline {
        self.deployment.lock().clone()
    }

    /// Edits the configuration that the next start uses. Call it while the pipeline is stopped.
    pub fn redeploy(&self, edit: impl FnOnce(&mut PipelineConfig) -> Result<(), BadInput>) -> Result<()> {
        let mut config = self.config.lock();
        edit(&mut config)?;
        *self.deployment.lock() = config.bind_endpoints(&self.binding)?;
        config.stages.iter().try_for_each(|stage| stage.config.redeploy())
    }

    /// With several source servers, a name stands for that node of each.
    pub fn find_node(&self, name: &NodeName) -> Result<Arc<dyn Node>> {
        let find_in_instance = |instance: &StageInstance| -> Option<Arc<dyn Node>> {
            let stage = instance.stage.clone();
            if name.is_pipeline() || *name == instance.name {
                Some(stage)
            } else {
                stage.find_inner_node(name)
            }
        };
        let nodes: Vec<_> = self.instances.iter().filter_map(find_in_instance).collect();
        ensure!(!nodes.is_empty(), "the pipeline has no node `{name}`");
        Ok(Arc::new(NodeGroup(nodes)))
    }

    fn list_stages(&self) -> impl Iterator<Item = &dyn PipelineStage> {
        self.instances.iter().map(|instance| &*instance.stage)
    }

    fn get_whole(&self) -> NodeGroup {
        NodeGroup(
            self.instances
                .iter()
                .map(|instance| instance.stage.clone() as Arc<dyn Node>)
                .collect(),
        )
    }

    pub async fn await_ready(&self) -> Result<()> {
        try_join_all(self.list_stages().map(PipelineStage::await_ready))
            .await
            .map(drop)
    }

    pub async fn checkpoint_after_snapshot(&self) -> Result<()> {
        try_join_all(self.list_stages().map(PipelineStage::checkpoint_after_snapshot))
            .await
            .map(drop)
    }

    /// Ends every stage, even if one fails to end.
    pub async fn shut_down(&self) -> Result<()> {
        join_all(self.list_stages().map(PipelineStage::shut_down))
            .await
            .into_iter()
            .collect()
    }

    pub fn reset_failure_count(&self) {
        self.list_stages().for_each(PipelineStage::reset_failure_count);
    }

    pub fn note_fault(&self) {
        self.list_stages().for_each(PipelineStage::note_fault);
    }

    pub async fn fetch_status(&self) -> Status {
        merge_statuses(join_all(self.list_stages().map(PipelineStage::fetch_status)).await)
    }

    /// The state of the stage that `node` is or belongs to.
    pub async fn fetch_node_state(&self, node: &NodeName) -> State {
        let stage_name = self.config.lock().find_stage_name(node);
        let instances = self
            .instances
            .iter()
            .filter(|instance| stage_name.is_pipeline() || instance.name == stage_name);
        merge_statuses(join_all(instances.map(|instance| instance.stage.fetch_status())).await).state
    }

    pub fn measure_usage(&self) -> Option<Usage> {
        self.list_stages().map(PipelineStage::measure_usage).sum()
    }

    /// Of each stage whose processes can be observed, over all source servers.
    pub fn measure_stage_usages(&self) -> Vec<(NodeName, Usage)> {
        let measure_stage = |name: NodeName| {
            let instances = self.instances.iter().filter(|instance| instance.name == name);
            let usage: Option<Usage> = instances.map(|instance| instance.stage.measure_usage()).sum();
            Some((name, usage?))
        };
        let stage_names = self.config.lock().list_stage_names();
        stage_names.into_iter().filter_map(measure_stage).collect()
    }

    /// Of each stage, over all source servers.
    pub async fn fetch_stage_metrics(&self) -> Vec<(NodeName, Vec<Metric>)> {
        let fetch_stage = async |name: NodeName| {
            let instances = self.instances.iter().filter(|instance| instance.name == name);
            let metrics = join_all(instances.map(|instance| instance.stage.fetch_metrics())).await;
            (name, merge_metrics(metrics.concat()))
        };
        let stage_names = self.config.lock().list_stage_names();
        join_all(stage_names.into_iter().map(fetch_stage)).await
    }

    /// Present for a batch route, which has one stage and one source server.
    pub fn find_schedule(&self) -> Option<Schedule> {
        self.list_stages().find_map(PipelineStage::get_schedule)
    }

    pub fn can_repair(&self) -> bool {
        self.list_stages().any(PipelineStage::can_repair)
    }

    pub fn get_version(&self) -> String {
        let stage_count = self.config.lock().stages.len();
        Vec::from_iter(self.list_stages().take(stage_count).map(PipelineStage::get_version)).join(" + ")
    }
}

#[async_trait]
impl Node for Pipeline {
    async fn start(&self) -> Result<()> {
        self.get_whole().start().await
    }

    async fn stop(&self) -> Result<()> {
        self.get_whole().stop().await
    }

    async fn kill(&self) -> Result<()> {
        self.get_whole().kill().await
    }

    async fn pause(&self) -> Result<()> {
        self.get_whole().pause().await
    }

    async fn resume(&self) -> Result<()> {
        self.get_whole().resume().await
    }
}

/// Names the run's tables that the first stage's own filter leaves out, since a mistake in it would pass the check.
fn describe_uncaptured_tables(first_stage: &BoundConfig, binding: &Binding) -> Option<String> {
    let StageContract::PassThrough {
        table_filter: Some(is_captured),
        ..
    } = &first_stage.contract
    else {
        return None;
    };
    let tables = binding.source.tables.iter().filter(|&table| !is_captured(table));
    let names = Vec::from_iter(tables.map(|table| binding.namespace.plain(&table.to_string())));
    (!names.is_empty()).then(|| {
        format!(
            "The capture stage's filter leaves out these tables, so they were not checked: {}.",
            names.join(", ")
        )
    })
}

/// The only stage of the first source server logs beside the servers, and every other in a directory of its own.
fn select_supervisor(run: &Arc<Supervisor>, stage: &NodeName, server_index: usize) -> Result<Arc<Supervisor>> {
    let directory_name = match server_index {
        0 if stage.is_pipeline() => return Ok(run.clone()),
        0 => stage.to_string(),
        _ => format!("{stage}-{}", server_index + 1),
    };
    Supervisor::new(run.binary(), Some(&run.logs().join(directory_name)))
}

/// Counts of one name are added up. Of anything else, the highest value is given.
fn merge_metrics(metrics: Vec<Metric>) -> Vec<Metric> {
    let mut merged: Vec<Metric> = Vec::new();
    for metric in metrics {
        match merged.iter_mut().find(|known| known.name == metric.name) {
            Some(known) if known.unit == "count" => known.value += metric.value,
            Some(known) => known.value = known.value.max(metric.value),
            None => merged.push(metric),
        }
    }
    merged
}

/// The worst state, with every distinct cause.
fn merge_statuses(statuses: Vec<Status>) -> Status {
    let get_severity = |state: &State| match state {
        State::Finished => 0,
        State::Running => 1,
        State::Down => 2,
        State::RestartLoop | State::Stalled => 3,
        State::Halted => 4,
    };
    let state = statuses
        .iter()
        .map(|status| status.state)
        .max_by_key(get_severity)
        .unwrap_or(State::Down);
    let root_causes: IndexSet<_> = statuses.into_iter().flat_map(|status| status.root_causes).collect();
    Status {
        state,
        root_causes: root_causes.into_iter().collect(),
    }
}

/// Nodes that are acted on concurrently.
struct NodeGroup(Vec<Arc<dyn Node>>);

#[async_trait]
impl Node for NodeGroup {
    async fn start(&self) -> Result<()> {
        try_join_all(self.0.iter().map(|node| node.start())).await.map(drop)
    }

    async fn stop(&self) -> Result<()> {
        try_join_all(self.0.iter().map(|node| node.stop())).await.map(drop)
    }

    async fn kill(&self) -> Result<()> {
        try_join_all(self.0.iter().map(|node| node.kill())).await.map(drop)
    }

    async fn pause(&self) -> Result<()> {
        try_join_all(self.0.iter().map(|node| node.pause())).await.map(drop)
    }

    async fn resume(&self) -> Result<()> {
        try_join_all(self.0.iter().map(|node| node.resume())).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipeline_is_in_the_worst_state_of_its_stages_in_either_order() {
        let build_status = |state| Status {
            state,
            root_causes: Vec::new(),
        };
        for [better, worse] in [
            [State::Finished, State::Running],
            [State::Running, State::Down],
            [State::Down, State::Halted],
        ] {
            assert_eq!(merge_statuses([better, worse].map(build_status).into()).state, worse);
            assert_eq!(merge_statuses([worse, better].map(build_status).into()).state, worse);
        }
    }
}

//! The checks that reject a scenario's faults before anything starts, and the sum of what those faults require.

use super::capabilities::{FaultCapabilities, FaultRequirements};
use super::declared::Declared;
use super::definition::{Entry, Fault, FaultPlan, ScheduledFault};
use super::link::LinkName;
use super::node::FaultTarget;
use crate::env::{Cluster, NodeId};
use crate::input::BadInput;

impl FaultRequirements {
    pub fn of<'a>(faults: impl IntoIterator<Item = &'a Declared>) -> Self {
        let mut total = Self::default();
        for declared in faults {
            match &declared.entry {
                Entry::Single(ScheduledFault { trigger, fault }) => {
                    let own = fault.get_requirements();
                    total.links |= own.links || trigger.when.is_some() || fault.get_link().is_some();
                    total.kafka_links |= fault.get_link().is_some_and(LinkName::is_kafka_link);
                    total.replica_source |= own.replica_source;
                    total.generated_tables |= own.generated_tables;
                }
                Entry::Random(random) => {
                    total.links = true;
                    total.kafka_links = true;
                    total.generated_tables |= random.includes_ddl;
                }
            }
        }
        total
    }
}

impl FaultPlan<'_> {
    fn check_fault(&self, fault: &dyn Fault) -> Result<(), BadInput> {
        if let Some(FaultTarget::Server(id)) = fault.get_node() {
            self.check_server_exists(*id)?;
        }
        fault.check_plan(self)
    }

    fn check_server_exists(&self, id: NodeId) -> Result<(), BadInput> {
        let (number, noun, setting) = match id {
            NodeId::Frontend(number) => (number, "FE", "cluster.frontends"),
            NodeId::Backend(number) => (number, "BE", "cluster.backends"),
            NodeId::Broker(number) => (number, "broker", "cluster.brokers"),
            NodeId::Source | NodeId::Replica => return Ok(()),
        };
        if number as usize <= self.count_servers(id.role()) {
            return Ok(());
        }
        Err(BadInput(format!(
            "the cluster never has that {noun}; set `{setting}: {number}`"
        )))
    }
}

/// A declared fault that cannot be injected.
#[derive(Debug)]
pub struct RejectedFault {
    line: u64,
    message: String,
}

impl RejectedFault {
    /// `origin` names the scenario file.
    pub fn with_origin(self, origin: &str) -> BadInput {
        BadInput(format!("{origin}:{}: {}", self.line, self.message))
    }
}

/// Rejects the first of a scenario's faults that cannot be injected.
pub fn check_support<'a>(
    faults: impl IntoIterator<Item = &'a Declared>,
    capabilities: FaultCapabilities,
    cluster: &Cluster,
) -> Result<(), RejectedFault> {
    let declared_faults = Vec::from_iter(faults);
    let mut plan = FaultPlan {
        faults: Vec::new(),
        cluster,
    };
    for declared in &declared_faults {
        if let Entry::Single(scheduled) = &declared.entry {
            plan.faults.push(&*scheduled.fault);
        }
    }
    check_each_fault(declared_faults, |scheduled| {
        capabilities.check_fault(&*scheduled.fault)?;
        if let Some(link) = scheduled.fault.get_link() {
            link.check_exists(capabilities.pipeline, cluster.get_broker_count())?;
        }
        plan.check_fault(&*scheduled.fault)
    })
}

/// A snapshot or a drain ends when its rows are visible. Rejects a fault that would wait for that while preventing it.
pub fn check_completion<'a>(faults: impl IntoIterator<Item = &'a Declared>) -> Result<(), RejectedFault> {
    check_each_fault(faults, |scheduled| scheduled.fault.check_completion(scheduled.trigger))
}

fn check_each_fault<'a>(
    faults: impl IntoIterator<Item = &'a Declared>,
    check: impl Fn(&ScheduledFault) -> Result<(), BadInput>,
) -> Result<(), RejectedFault> {
    for declared in faults {
        if let Entry::Single(scheduled) = &declared.entry {
            check(scheduled).map_err(|reason| RejectedFault {
                line: declared.line,
                message: format!("cannot make the fault `{}`: {reason}", scheduled.fault),
            })?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::Engine;
    use crate::env;
    use crate::input::parse_yaml;
    use crate::stages::{StageContext, Topology};

    fn parse_faults(text: &str) -> Vec<Declared> {
        parse_yaml(text, "s.yaml").unwrap()
    }

    fn find_rejection(text: &str) -> Option<String> {
        let context = StageContext::for_private_servers(Engine::Mariadb);
        let pipeline = Topology::default().create_config(context).unwrap();
        let capabilities = FaultCapabilities {
            env: &env::Choice::Local,
            pipeline: &pipeline,
            engine: Engine::Mariadb,
        };
        let rejected = check_support(&parse_faults(text), capabilities, &Cluster::default()).err()?;
        Some(rejected.with_origin("s.yaml").0)
    }

    #[test]
    fn an_unsupported_fault_is_rejected_with_its_line_and_the_reason() {
        for (entries, expected) in [
            ("{source: drop-slot}", "mariadb has no replication slots"),
            ("{kill: taskmanager}", "the pipeline reference has pipeline"),
            ("{kill: pipline}", "the nearest is `pipeline`"),
            ("{reset: source->capture}", "the pipeline has source, doris"),
            ("{kill: kafka1}", "the pipeline has no Kafka"),
            ("{reset: kafka->apply}", "the pipeline has no Kafka"),
            ("{kafka: poison}", "the pipeline has no Kafka"),
            ("{pause: be2}", "`cluster.backends: 2`"),
            ("{add: fe}, {remove: fe}, {remove: fe}", "leave no fe"),
            ("{source: failover}, {source: failover-behind}", "fail over once"),
        ] {
            let message = find_rejection(&format!("[{{reset: doris}},\n {entries}]")).unwrap();

            assert!(message.starts_with("s.yaml:2: "), "{message}");
            assert!(message.contains(expected), "{message}");
        }
        assert_eq!(find_rejection("[{add: be}, {kill: be2}, {remove: be}]"), None);
    }

    #[test]
    fn a_drain_cannot_wait_for_a_pipeline_that_waits_for_it() {
        let rejected = check_completion(&parse_faults("[{kill: pipeline}]")).unwrap_err();
        assert!(rejected.message.contains("`restart_after`"));

        let bounded_faults = parse_faults("[{kill: pipeline, restart_after: 1s}, {delay: doris, by: 1s}]");
        assert!(check_completion(&bounded_faults).is_ok());
    }

    #[test]
    fn links_are_proxied_only_when_a_fault_needs_them() {
        let get_requirements = |text| FaultRequirements::of(&parse_faults(text));

        assert!(!get_requirements("[{at: 1s, kill: pipeline}, {doris: txn-limit}]").links);
        assert!(get_requirements("[{when: before-reply, kill: pipeline}]").links);
        let failover = get_requirements("[{source: failover}]");
        assert!(failover.links && failover.replica_source);
    }
}

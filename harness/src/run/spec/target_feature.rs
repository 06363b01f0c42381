//! What an environment must offer a pipeline that is made of Doris's own statements.

use super::{Prepared, RunSpec};
use crate::database::Protocol;
use crate::engine::Engine;
use crate::env::Choice;
use crate::input::BadInput;
use crate::scenario::Action;
use crate::stages::TargetFeature;

/// The `driver_url` that the environment file gives for `engine`.
pub(super) fn find_jdbc_driver(env: &Choice, engine: Engine) -> Option<String> {
    let Choice::External(file) = env else { return None };
    let drivers = &file.doris.jdbc_drivers;
    match engine.get_dialect().protocol {
        Protocol::Mysql => drivers.mysql.clone(),
        Protocol::Postgres => drivers.postgres.clone(),
    }
}

impl RunSpec {
    pub(super) fn check_target_feature(&self, prepared: &Prepared) -> Result<(), BadInput> {
        let feature = self.pipeline.find_target_feature();
        let name = self.pipeline.get_name();
        let reads_source = matches!(feature, Some(TargetFeature::JdbcCatalog | TargetFeature::StreamingJob));
        let is_streaming_job = feature == Some(TargetFeature::StreamingJob);
        let mut steps = prepared.scenario.steps.iter();
        let redeploys = steps.any(|step| matches!(step.action, Action::Redeploy(_)));
        let reason = match &self.env {
            Choice::Local if is_streaming_job => format!(
                "{name} needs real Doris 4.1 or later: its log readers run inside Doris, so doris-sim would test only \
                 itself; give --env with a file that names your cluster"
            ),
            Choice::Containers(_) if self.pipeline.runs_in_target() => format!(
                "{name} runs inside Doris, and Doris in a container cannot reach the run's other servers at the \
                 addresses that the host uses; give --env with a file that names your servers"
            ),
            Choice::External(_) if reads_source && prepared.needs.links => format!(
                "the scenario's faults go through a proxy on this machine's loopback, which your own Doris cannot \
                 reach when it reads the source for {name}"
            ),
            Choice::External(file) if reads_source && find_jdbc_driver(&self.env, self.engine).is_none() => format!(
                "{name} needs a JDBC driver in Doris; in {}, give its `driver_url` as `doris.jdbc_drivers.{}`",
                file.name(),
                self.engine.get_protocol().get_scheme()
            ),
            _ if is_streaming_job && redeploys => {
                format!("{name} cannot be redeployed, since a new job would not start at the old one's position")
            }
            _ => return Ok(()),
        };
        Err(BadInput(reason))
    }
}

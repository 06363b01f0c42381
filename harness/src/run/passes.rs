//! What a run adds for a batch route.

use std::collections::BTreeMap;

use super::{Run, RunSpec};
use crate::env;
use crate::model::Contract;
use crate::observe::{PassObserver, ReaderProbe};
use crate::scenario::Scenario;

impl RunSpec {
    /// The scenario's, and for a batch route on private servers the one that turns their read counters on.
    pub(super) fn list_source_settings(&self, scenario: &Scenario, contract: &Contract) -> BTreeMap<String, String> {
        let mut settings = scenario.source_settings(self.engine);
        if contract.is_scheduled() && !matches!(self.env, env::Choice::External(_)) {
            let (name, value) = self.engine.get_database().get_read_counters().setting;
            settings.entry(name.to_owned()).or_insert_with(|| value.to_owned());
        }
        settings
    }
}

impl Run<'_> {
    /// `None` unless the pipeline is a batch route.
    pub(super) async fn attach_pass_observer(&self) -> Option<PassObserver<'_>> {
        let schedule = self.pipeline.find_schedule()?;
        let reader_probe = ReaderProbe::new(
            &self.env,
            &self.binding,
            self.contract.subscribe(),
            &self.workload_state,
            &self.prepared.scenario,
        );
        let pipeline_user = &self.binding.source.account.user;
        Some(PassObserver::attach(schedule, &self.env, pipeline_user, reader_probe, self.recorder).await)
    }
}

//! What a pipeline promises: all that the checks and the probes know of it.

use std::time::Duration;

use cdcbench_checker::Plan;
use cdcbench_reports::history::{DeleteHandling, Rule, SchemaChangeBehavior, Semantics};

use crate::input::BadInput;

/// Which source rows must appear in which target tables, and how soon.
#[derive(Clone)]
pub struct Contract {
    /// In the names of the run's own databases.
    pub plan: Plan,
    pub semantics: Semantics,
    /// How many of the last stage's routes come from its file. The run adds the others.
    pub file_route_count: usize,
    pub delivery_mode: DeliveryMode,
    /// The period of the pipeline's slowest flush or checkpoint timer, if it is known to have one.
    pub timer_period: Option<Duration>,
    /// Whether each source table has a target table of its own, which follows every schema change.
    pub mirrors_schema: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeliveryMode {
    /// It follows the source's changes.
    Stream {
        /// The longest time that it holds a change back on purpose, apart from any backlog. `None` unless that is
        /// declared or follows from the tool's settings.
        max_delay: Option<Duration>,
    },
    /// It copies the tables once and exits.
    Batch,
    /// It copies the tables again and again, in passes that begin `interval` apart.
    Scheduled { interval: Duration },
}

impl Contract {
    /// Accounts for another stage, which holds a change back for at most `delay` if that is known.
    pub fn add_delay(&mut self, delay: Option<Duration>) {
        if let DeliveryMode::Stream { max_delay } = &mut self.delivery_mode {
            *max_delay = max_delay.zip(delay).map(|(own, added)| own + added);
        }
    }

    pub fn is_scheduled(&self) -> bool {
        matches!(self.delivery_mode, DeliveryMode::Scheduled { .. })
    }

    /// `None` if it is unknown, or if later changes are never delivered.
    pub fn get_max_delay(&self) -> Option<Duration> {
        match self.delivery_mode {
            DeliveryMode::Stream { max_delay } => max_delay,
            DeliveryMode::Batch => None,
            DeliveryMode::Scheduled { interval } => Some(interval),
        }
    }

    /// The contract of the capture stage `earlier` followed by this one. Fails if its rows could not be checked.
    pub fn prepend_stage(mut self, earlier: Self) -> Result<Self, BadInput> {
        check_composable(&earlier.semantics, &self.semantics)?;
        self.plan = self.plan.prepend_stage(&earlier.plan);
        self.timer_period = self.timer_period.max(earlier.timer_period);
        match earlier.delivery_mode {
            DeliveryMode::Stream { max_delay } => self.add_delay(max_delay),
            DeliveryMode::Batch | DeliveryMode::Scheduled { .. } => self.delivery_mode = earlier.delivery_mode,
        }

        let Semantics {
            deletes,
            schema_changes,
            route_mode,
            routes,
            transforms,
            time_zone: _,
        } = earlier.semantics;
        if deletes != DeleteHandling::Applied {
            self.semantics.deletes = deletes;
        }
        let is_evolving = matches!(schema_changes.behavior, None | Some(SchemaChangeBehavior::Evolve));
        if !is_evolving || !schema_changes.included.is_empty() || !schema_changes.excluded.is_empty() {
            self.semantics.schema_changes = schema_changes;
            self.mirrors_schema = false;
        }
        if !routes.is_empty() {
            self.semantics.route_mode = route_mode;
            self.semantics.routes = routes;
            self.mirrors_schema = false;
        }
        self.semantics.transforms.extend(transforms);
        Ok(self)
    }
}

/// The check has the source evaluate one transform on each of its tables, in one time zone.
fn check_composable(capture: &Semantics, apply: &Semantics) -> Result<(), BadInput> {
    let reads_table_name = |rule: &Rule| {
        let columns = ["__table_name__", "__schema_name__"];
        rule.values()
            .any(|text| columns.iter().any(|column| text.contains(column)))
    };
    let has_capture_routes = !capture.routes.is_empty();
    let has_capture_transforms = !capture.transforms.is_empty();
    let problem = if has_capture_routes && !apply.routes.is_empty() {
        "both stages have routes; keep them in one"
    } else if has_capture_transforms && !apply.transforms.is_empty() {
        "both stages have transforms; keep them in one"
    } else if has_capture_transforms && capture.time_zone != apply.time_zone {
        "the capture stage has transforms, and another `local-time-zone` than the apply stage; give both the same"
    } else if has_capture_routes && apply.transforms.iter().any(reads_table_name) {
        "a transform of the apply stage reads a name that the capture stage's routes change; keep both in one stage"
    } else {
        return Ok(());
    };
    Err(BadInput(format!("the rows cannot be checked, because {problem}")))
}

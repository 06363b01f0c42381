//! When a fault is injected and for how long, with the options that all kinds share.

use std::num::NonZeroU64;
use std::time::Duration;

use super::syntax::{Arguments, Key, KeyDefinition, define_keywords};
use crate::input::{BadInput, Span};

pub(super) const AT: Key<Span> = Key::from_text("at", "Time from the start of the step.").with_step_scaling();
const WHEN: Key<Phase> = Key::from_text("when", "A point in the pipeline's work: the first from `at` on.");
pub(super) const FOR: Key<Span> =
    Key::from_text("for", "How long it lasts. The default is until the step ends.").with_step_scaling();
pub(super) const TIMES: Key<NonZeroU64> = Key::from_integer("times", "How many loads it is done to.");

pub(super) const SHARED_OPTIONS: &[KeyDefinition] = &[AT.definition, WHEN.definition, FOR.definition, TIMES.definition];

/// With neither a time nor a phase, the fault is active before the step begins.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Trigger {
    pub at: Duration,
    /// The first such phase from `at` on.
    pub when: Option<Phase>,
}

define_keywords! {
    /// A point in the pipeline's work. It is held there until the fault has struck.
    enum Phase {
        /// One load of the snapshot has been sent, and another is about to be.
        MidSnapshot,
        /// The pipeline has read a row change, and not yet its commit.
        MidTransaction,
        /// Doris has answered a schema change, and the pipeline has not been told.
        DuringDdl,
        /// A load has committed, and the pipeline has not been told.
        BeforeReply,
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum FaultDuration {
    For(Duration),
    UntilStepEnds,
}

impl FaultDuration {
    /// For a fault that keeps rows from becoming visible, in a step that waits for them. `key` sets the duration.
    pub fn require_limit(self, key: &str) -> Result<(), BadInput> {
        match self {
            Self::For(_) => Ok(()),
            Self::UntilStepEnds => Err(BadInput(format!(
                "it lasts until the rows are visible, and keeps them from being so; give it `{key}`"
            ))),
        }
    }
}

impl Arguments {
    pub fn take_trigger(&mut self) -> Trigger {
        Trigger {
            at: self.take(&AT).unwrap_or_default().0,
            when: self.take(&WHEN),
        }
    }

    pub fn take_duration(&mut self, key: &Key<Span>) -> FaultDuration {
        match self.take(key) {
            Some(span) => FaultDuration::For(span.0),
            None => FaultDuration::UntilStepEnds,
        }
    }
}

//! Draws faults from a seed: only those from which a correct pipeline must recover by itself.

mod generator;
mod schema_change;

use std::num::NonZeroU32;

use generator::FaultGenerator;
pub(in crate::fault) use schema_change::SchemaChange;

use crate::env::Role;
use crate::fault::context::FaultContext;
use crate::fault::definition::{Entry, FaultKind, RandomFaults, ScheduledFault};
use crate::fault::proxy::Proxy;
use crate::fault::syntax::Key;
use crate::fault::trigger::{AT, FOR, Phase};
use crate::input::BadInput;

const MAX_FAULT_COUNT: u32 = 10_000;

const RANDOM: Key<NonZeroU32> = Key::from_integer(
    "random",
    "Draws this many recoverable faults from the seed, spread over `for`.",
);
const DDL: Key<bool> = Key::from_boolean(
    "ddl",
    "Whether random faults include schema changes on the generated tables.",
);

pub(super) const KIND: FaultKind = FaultKind {
    key: RANDOM.definition,
    options: &[DDL.definition],
    parse: |arguments| {
        let count = arguments.take_subject(&RANDOM).get();
        if count > MAX_FAULT_COUNT {
            return Err(BadInput(format!(
                "`random: {count}` is over the limit of {MAX_FAULT_COUNT}"
            )));
        }
        Ok(Entry::Random(RandomFaults {
            count,
            start: arguments.take(&AT).unwrap_or_default().0,
            length: arguments.take_required(&FOR, "10s")?.0,
            includes_ddl: arguments.take(&DDL).unwrap_or(false),
        }))
    },
};

pub(in crate::fault) struct DrawnFaults {
    pub faults: Vec<ScheduledFault>,
    /// In execution order.
    pub schema_changes: Vec<SchemaChange>,
}

impl RandomFaults {
    /// `entry_index` distinguishes the `random` entries of a run.
    pub fn draw_faults(self, context: &FaultContext, entry_index: u64) -> DrawnFaults {
        let doris_nodes = [Role::Frontend, Role::Backend].map(|role| context.env.members(role));
        let mut generator = FaultGenerator::new(self, context.seed, entry_index, &doris_nodes.concat());
        generator.brokers = context.kafka.map(|_| context.env.members(Role::Broker));
        let mut faults = generator.draw_faults(|fault| context.capabilities.check_fault(fault).is_ok());
        let is_observable = |phase: &Phase| match phase {
            Phase::MidTransaction => context.get_proxy().is_ok_and(Proxy::sees_transactions),
            Phase::DuringDdl => context.get_proxy().is_ok_and(Proxy::sees_statements),
            Phase::MidSnapshot | Phase::BeforeReply => true,
        };
        for scheduled in &mut faults {
            scheduled.trigger.when = scheduled.trigger.when.filter(is_observable);
        }
        let mut schema_changes = Vec::new();
        if self.includes_ddl && !context.tables.is_empty() {
            schema_changes = generator.draw_schema_changes(entry_index, context.capabilities.engine, &context.tables);
        }
        DrawnFaults { faults, schema_changes }
    }
}

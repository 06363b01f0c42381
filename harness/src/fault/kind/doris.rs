//! doris-sim imitates a failure mode of Doris.

use std::fmt;
use std::num::NonZeroU64;

use anyhow::{Context, Result};
use async_trait::async_trait;
use doris_sim::{Control, FaultKind as SimulatorMode};

use crate::env::Capability;
use crate::fault::active::Claim;
use crate::fault::capabilities::FaultCapabilities;
use crate::fault::definition::{Fault, FaultKind};
use crate::fault::execution::FaultExecution;
use crate::fault::syntax::{Key, define_keywords};
use crate::fault::trigger::{FOR, FaultDuration, TIMES, Trigger};
use crate::input::BadInput;

const DORIS: Key<DorisFault> = Key::from_text("doris", "Makes doris-sim misbehave.");

pub(super) const KIND: FaultKind = FaultKind {
    key: DORIS.definition,
    options: &[],
    parse: |arguments| {
        let keyword = arguments.take_subject(&DORIS);
        let limit = match keyword.get_effect() {
            Effect::Mode(_) => match arguments.take(&TIMES) {
                Some(load_count) => Limit::Loads(load_count),
                None => Limit::Time(arguments.take_duration(&FOR)),
            },
            Effect::ExpireLabels | Effect::RemoveTombstones => Limit::ONCE,
        };
        Ok(arguments.schedule_fault(SimulatedFault { keyword, limit }))
    },
};

define_keywords! {
    /// What doris-sim can be told to do.
    enum DorisFault {
        PublishTimeout,
        LostReply,
        HiddenCommit,
        RetriedBegin,
        StuckPrepare,
        CompactionHeld,
        TooManyVersions,
        TxnLimit,
        SchemaChangeHeld,
        PrecommitExpired,
        ExpireLabels,
        RemoveTombstones,
    }
}

enum Effect {
    /// It is active until it is switched off.
    Mode(SimulatorMode),
    ExpireLabels,
    RemoveTombstones,
}

impl DorisFault {
    fn get_effect(self) -> Effect {
        match self {
            Self::PublishTimeout => Effect::Mode(SimulatorMode::PublishTimeout),
            Self::LostReply => Effect::Mode(SimulatorMode::LostReply),
            Self::HiddenCommit => Effect::Mode(SimulatorMode::HiddenCommit),
            Self::RetriedBegin => Effect::Mode(SimulatorMode::RetriedBegin),
            Self::StuckPrepare => Effect::Mode(SimulatorMode::StuckPrepare),
            Self::CompactionHeld => Effect::Mode(SimulatorMode::CompactionHeld),
            Self::TooManyVersions => Effect::Mode(SimulatorMode::TooManyVersions),
            Self::TxnLimit => Effect::Mode(SimulatorMode::TxnLimit),
            Self::SchemaChangeHeld => Effect::Mode(SimulatorMode::SchemaChangeHeld),
            Self::PrecommitExpired => Effect::Mode(SimulatorMode::PrecommitExpired),
            Self::ExpireLabels => Effect::ExpireLabels,
            Self::RemoveTombstones => Effect::RemoveTombstones,
        }
    }

    fn blocks_rows(self) -> bool {
        matches!(
            self,
            Self::StuckPrepare
                | Self::TooManyVersions
                | Self::TxnLimit
                | Self::SchemaChangeHeld
                | Self::PrecommitExpired
        )
    }
}

/// When a mode is switched off.
#[derive(Clone, Copy, Debug)]
pub(super) enum Limit {
    Loads(NonZeroU64),
    Time(FaultDuration),
}

impl Limit {
    pub const ONCE: Self = Self::Loads(NonZeroU64::MIN);
}

#[derive(Debug)]
pub(super) struct SimulatedFault {
    pub keyword: DorisFault,
    pub limit: Limit,
}

impl fmt::Display for SimulatedFault {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "doris {}", self.keyword)
    }
}

#[async_trait]
impl Fault for SimulatedFault {
    fn get_claim(&self) -> Option<Claim> {
        let is_mode = matches!(self.keyword.get_effect(), Effect::Mode(_));
        is_mode.then(|| Claim::Resource(self.to_string()))
    }

    fn check_support(&self, capabilities: &FaultCapabilities) -> Result<(), BadInput> {
        capabilities
            .check_environment(Capability::ControlTarget)
            .map_err(|_| BadInput::new("only doris-sim can be told to do that"))
    }

    fn check_completion(&self, _trigger: Trigger) -> Result<(), BadInput> {
        match self.limit {
            Limit::Time(duration) if self.keyword.blocks_rows() => duration.require_limit(FOR.definition.name),
            _ => Ok(()),
        }
    }

    async fn inject(&self, execution: &mut FaultExecution<'_>) -> Result<()> {
        let environment = execution.get_context().env;
        let sim = environment.sim().context("the target is not doris-sim")?;
        let has_removed_any = match self.keyword.get_effect() {
            Effect::Mode(mode) => return activate_mode(execution, sim, mode, self.limit).await,
            Effect::ExpireLabels => {
                let expire_labels = || async { Ok(sim.expire_labels().await? > 0) };
                execution.poll_until(expire_labels).await?
            }
            Effect::RemoveTombstones => {
                let remove_tombstones = || async { Ok(sim.remove_tombstones().await? > 0) };
                execution.poll_until(remove_tombstones).await?
            }
        };
        if has_removed_any {
            execution.record_fired(execution.read_clock());
        }
        Ok(())
    }
}

async fn activate_mode(
    execution: &mut FaultExecution<'_>,
    sim: &Control,
    mode: SimulatorMode,
    limit: Limit,
) -> Result<()> {
    let initial_count = sim.fired(mode).await?;
    let start = execution.read_clock();
    let has_affected = |count: u64| async move { Ok(sim.fired(mode).await? - initial_count >= count) };
    match limit {
        Limit::Loads(load_count) => {
            sim.inject_fault_for(mode, load_count.get()).await?;
            execution.poll_until(|| has_affected(load_count.get())).await?;
        }
        Limit::Time(duration) => {
            sim.inject_fault(mode).await?;
            execution.wait_for_duration(duration).await;
            if duration == FaultDuration::UntilStepEnds {
                // A short step ends before its changes are loaded.
                execution.poll_until(|| has_affected(1)).await?;
            }
        }
    }
    sim.cease(mode).await?;
    if has_affected(1).await? {
        execution.record_fired(start);
    }
    Ok(())
}

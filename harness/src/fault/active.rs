//! The faults that are active in a run: the nodes that they have down, and the resources that they hold.

use std::time::Duration;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::context::FaultContext;
use super::node::FaultTarget;
use crate::env::NodeId;
use crate::model::NodeName;

const RECOVERY_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// Something that two faults cannot act on at once. The second waits for the first to end.
#[derive(Clone, PartialEq)]
pub(super) enum Claim {
    Server(NodeId),
    /// One stage, or all of them.
    Stage(NodeName),
    /// Anything else, by a name that the faults which share it agree on.
    Resource(String),
}

impl Claim {
    fn conflicts_with(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Stage(left), Self::Stage(right)) => left == right || left.is_pipeline() || right.is_pipeline(),
            _ => self == other,
        }
    }
}

/// What is left to undo if a step is abandoned half-way.
#[derive(Clone, PartialEq)]
pub(super) enum ActiveNodeFault {
    Killed(FaultTarget),
    Stopped(FaultTarget),
    Paused(FaultTarget),
}

pub(super) struct ActiveFaults<'a> {
    pub context: FaultContext<'a>,
    node_faults: Mutex<Vec<ActiveNodeFault>>,
    claims: Mutex<Vec<Claim>>,
    claim_released: Notify,
}

impl<'a> ActiveFaults<'a> {
    pub fn new(context: FaultContext<'a>) -> Self {
        Self {
            context,
            node_faults: Mutex::default(),
            claims: Mutex::default(),
            claim_released: Notify::new(),
        }
    }

    pub async fn undo_all_node_faults(&self) -> Result<()> {
        let node_faults = self.node_faults.lock().clone();
        for node_fault in node_faults {
            self.undo_node_fault(&node_fault).await?;
        }
        Ok(())
    }

    pub async fn apply_node_fault(&self, node_fault: &ActiveNodeFault) -> Result<()> {
        self.node_faults.lock().push(node_fault.clone());
        match node_fault {
            ActiveNodeFault::Killed(node) => self.context.find_node(node)?.kill().await,
            ActiveNodeFault::Stopped(node) => self.context.find_node(node)?.stop().await,
            ActiveNodeFault::Paused(node) => self.context.find_node(node)?.pause().await,
        }
    }

    pub async fn undo_node_fault(&self, node_fault: &ActiveNodeFault) -> Result<()> {
        match node_fault {
            ActiveNodeFault::Killed(node) | ActiveNodeFault::Stopped(node) => self.context.start_node(node).await?,
            ActiveNodeFault::Paused(node) => self.context.find_node(node)?.resume().await?,
        }
        self.node_faults.lock().retain(|active| active != node_fault);
        Ok(())
    }

    /// Returns once no node is killed, stopped or paused, and every stage has started or failed.
    pub async fn wait_for_recovery(&self) {
        while !self.node_faults.lock().is_empty() {
            tokio::time::sleep(RECOVERY_POLL_INTERVAL).await;
        }
        // The checks report a stage that does not start.
        let _ = self.context.pipeline.await_ready().await;
    }

    pub fn try_acquire_claim(&self, claim: &Claim) -> Option<ClaimGuard<'_>> {
        let mut claims = self.claims.lock();
        if claims.iter().any(|held| held.conflicts_with(claim)) {
            return None;
        }
        claims.push(claim.clone());
        Some(ClaimGuard {
            active_faults: self,
            claim: claim.clone(),
        })
    }

    pub async fn acquire_claim(&self, claim: Claim) -> ClaimGuard<'_> {
        loop {
            let released = self.claim_released.notified();
            if let Some(guard) = self.try_acquire_claim(&claim) {
                return guard;
            }
            released.await;
        }
    }
}

pub(super) struct ClaimGuard<'a> {
    active_faults: &'a ActiveFaults<'a>,
    claim: Claim,
}

impl Drop for ClaimGuard<'_> {
    fn drop(&mut self) {
        self.active_faults.claims.lock().retain(|held| *held != self.claim);
        self.active_faults.claim_released.notify_waiters();
    }
}

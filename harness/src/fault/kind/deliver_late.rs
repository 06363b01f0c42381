//! A load's body reaches its BE after later loads of the same table have committed, as if the BE had been paused.

use std::collections::HashMap;
use std::fmt;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use tokio::time::timeout;

use crate::fault::definition::{Fault, FaultKind};
use crate::fault::execution::FaultExecution;
use crate::fault::link::LinkName;
use crate::fault::syntax::Key;

/// The first later load is the retry, with the same rows. Newer versions come after it.
const LATER_LOAD_COUNT: u64 = 2;
/// How long to wait for the other later loads after the first. The table may have become idle.
const LATER_LOADS_TIMEOUT: Duration = Duration::from_secs(3);
const REPLY_TIMEOUT: Duration = Duration::from_secs(10);

const DELIVER_LATE: Key<LinkName> = Key::from_text(
    "deliver_late",
    "Holds a load's body until later loads of its table have committed.",
);

pub(super) const KIND: FaultKind = FaultKind {
    key: DELIVER_LATE.definition,
    options: &[],
    parse: |arguments| {
        let link = arguments.take_subject(&DELIVER_LATE).require_doris()?;
        Ok(arguments.schedule_fault(DeliverLate { link }))
    },
};

#[derive(Debug)]
pub(super) struct DeliverLate {
    pub link: LinkName,
}

impl fmt::Display for DeliverLate {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("deliver a load late")
    }
}

#[async_trait]
impl Fault for DeliverLate {
    fn get_link(&self) -> Option<&LinkName> {
        Some(&self.link)
    }

    async fn inject(&self, execution: &mut FaultExecution<'_>) -> Result<()> {
        let proxy = execution.get_context().get_proxy()?;
        let load = loop {
            match execution.wait_for_traffic(proxy.breakpoints.load_body.arm()).await {
                Some(Ok(load)) => break load,
                Some(Err(_ended_with_no_body)) => {}
                None => return Ok(()),
            }
        };
        let start = execution.read_clock();
        let mut committed = proxy.committed.subscribe();
        let count_loads = |loads: &HashMap<String, u64>| loads.get(&load.path).copied().unwrap_or(0);
        let initial_count = count_loads(&committed.borrow());
        let first_later_load = committed.wait_for(|loads| count_loads(loads) > initial_count);
        if execution.wait_for_traffic(first_later_load).await.is_none() {
            return Ok(());
        }
        let all_later_loads = committed.wait_for(|loads| count_loads(loads) >= initial_count + LATER_LOAD_COUNT);
        let _ = timeout(LATER_LOADS_TIMEOUT, all_later_loads).await;
        // A BE that rejects the body, or has closed the connection, is what a correct pipeline aims for.
        let _ = timeout(REPLY_TIMEOUT, load.deliver()).await;
        execution.record_fired(start);
        Ok(())
    }
}

//! A load commits, and the pipeline's connection is reset instead of answered.

use std::fmt;
use std::num::NonZeroU64;

use anyhow::Result;
use async_trait::async_trait;

use crate::fault::definition::{Fault, FaultKind};
use crate::fault::execution::FaultExecution;
use crate::fault::link::LinkName;
use crate::fault::syntax::Key;
use crate::fault::trigger::TIMES;

const LOSE_REPLY: Key<LinkName> = Key::from_text("lose_reply", "Loses the reply to a committed load.");

pub(super) const KIND: FaultKind = FaultKind {
    key: LOSE_REPLY.definition,
    options: &[],
    parse: |arguments| {
        let link = arguments.take_subject(&LOSE_REPLY).require_doris()?;
        let load_count = arguments.take(&TIMES).unwrap_or(NonZeroU64::MIN);
        Ok(arguments.schedule_fault(LoseReply { link, load_count }))
    },
};

#[derive(Debug)]
pub(super) struct LoseReply {
    pub link: LinkName,
    pub load_count: NonZeroU64,
}

impl fmt::Display for LoseReply {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.load_count {
            NonZeroU64::MIN => formatter.write_str("lose a load's reply"),
            load_count => write!(formatter, "lose {load_count} loads' replies"),
        }
    }
}

#[async_trait]
impl Fault for LoseReply {
    fn get_link(&self) -> Option<&LinkName> {
        Some(&self.link)
    }

    async fn inject(&self, execution: &mut FaultExecution<'_>) -> Result<()> {
        let breakpoint = &execution.get_context().get_proxy()?.breakpoints.load_reply;
        for _ in 0..self.load_count.get() {
            let Some(Ok(connection)) = execution.wait_for_traffic(breakpoint.arm()).await else {
                break;
            };
            connection.reset();
            execution.record_fired(execution.read_clock());
        }
        Ok(())
    }
}

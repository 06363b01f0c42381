//! A link's open connections break.

use std::fmt;
use std::future::ready;

use anyhow::Result;
use async_trait::async_trait;
use futures_util::future::select_ok;

use crate::fault::definition::{Entry, Fault, FaultKind};
use crate::fault::execution::FaultExecution;
use crate::fault::link::LinkName;
use crate::fault::proxy::DisconnectMode;
use crate::fault::syntax::{Arguments, Key};
use crate::input::Size;

const RESET: Key<LinkName> = Key::from_text("reset", "Resets a link's open connections.");
const STRAND: Key<LinkName> = Key::from_text("strand", "Silences a link's open connections for good. New ones work.");
const CUT: Key<LinkName> = Key::from_text("cut", "Resets a connection `after` more bytes of data.");
const AFTER: Key<Size> = Key::from_text("after", "Bytes that pass before the cut.");

pub(super) const RESET_KIND: FaultKind = FaultKind {
    key: RESET.definition,
    options: &[],
    parse: |arguments| Ok(parse_disconnect(arguments, &RESET, DisconnectMode::Reset)),
};

pub(super) const STRAND_KIND: FaultKind = FaultKind {
    key: STRAND.definition,
    options: &[],
    parse: |arguments| Ok(parse_disconnect(arguments, &STRAND, DisconnectMode::Strand)),
};

pub(super) const CUT_KIND: FaultKind = FaultKind {
    key: CUT.definition,
    options: &[AFTER.definition],
    parse: |arguments| {
        let link = arguments.take_subject(&CUT);
        let after_bytes = arguments.take_required(&AFTER, "4kB")?.0;
        Ok(arguments.schedule_fault(Cut { link, after_bytes }))
    },
};

fn parse_disconnect(arguments: &mut Arguments, key: &Key<LinkName>, mode: DisconnectMode) -> Entry {
    let link = arguments.take_subject(key);
    arguments.schedule_fault(Disconnect { link, mode })
}

#[derive(Debug)]
pub(super) struct Disconnect {
    pub link: LinkName,
    pub mode: DisconnectMode,
}

impl fmt::Display for Disconnect {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.mode {
            DisconnectMode::Reset => write!(formatter, "reset {} link", self.link),
            DisconnectMode::Strand => write!(formatter, "strand {} link", self.link),
        }
    }
}

#[async_trait]
impl Fault for Disconnect {
    fn get_link(&self) -> Option<&LinkName> {
        Some(&self.link)
    }

    async fn inject(&self, execution: &mut FaultExecution<'_>) -> Result<()> {
        let links = execution.get_context().find_links(&self.link)?;
        let disconnect_all = || {
            let connection_count: usize = links.iter().map(|link| link.disconnect(self.mode)).sum();
            ready(Ok(connection_count > 0))
        };
        let has_disconnected = execution.poll_until(disconnect_all).await?;
        if has_disconnected {
            execution.record_fired(execution.read_clock());
        }
        Ok(())
    }
}

#[derive(Debug)]
pub(super) struct Cut {
    pub link: LinkName,
    pub after_bytes: u64,
}

impl fmt::Display for Cut {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "cut {} link after {}", self.link, Size(self.after_bytes))
    }
}

#[async_trait]
impl Fault for Cut {
    fn get_link(&self) -> Option<&LinkName> {
        Some(&self.link)
    }

    async fn inject(&self, execution: &mut FaultExecution<'_>) -> Result<()> {
        let links = execution.get_context().find_links(&self.link)?;
        let cuts = Vec::from_iter(links.iter().map(|link| link.cut(self.after_bytes)));
        if let Some(Ok(_)) = execution.wait_for_traffic(select_ok(cuts)).await {
            execution.record_fired(execution.read_clock());
        }
        Ok(())
    }
}

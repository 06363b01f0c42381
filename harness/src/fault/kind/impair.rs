//! A link is delayed, limited in bandwidth or blocked for a time.

use std::fmt;
use std::future::ready;
use std::num::NonZeroU64;

use anyhow::Result;
use async_trait::async_trait;

use crate::fault::definition::{Entry, Fault, FaultKind};
use crate::fault::execution::FaultExecution;
use crate::fault::link::LinkName;
use crate::fault::proxy::Impairment;
use crate::fault::syntax::{Arguments, Key};
use crate::fault::trigger::{FOR, FaultDuration, Trigger};
use crate::input::{BadInput, Scalar, Size, Span};

const DELAY: Key<LinkName> = Key::from_text("delay", "Makes a link's data arrive later, `by` a fixed time.");
const BY: Key<Span> = Key::from_text("by", "The delay.");
const BANDWIDTH: Key<LinkName> = Key::from_text("bandwidth", "Caps a link's data at `limit` bytes a second.");
const LIMIT: Key<Scalar> = Key::from_text("limit", "Bytes a second.");
const BLACK_HOLE: Key<LinkName> = Key::from_text("black_hole", "Lets nothing cross a link, and closes nothing.");

pub(super) const DELAY_KIND: FaultKind = FaultKind {
    key: DELAY.definition,
    options: &[BY.definition],
    parse: |arguments| {
        let delay = arguments.take_required(&BY, "200ms")?.0;
        Ok(parse_impair(arguments, &DELAY, Impairment::Delay(delay)))
    },
};

pub(super) const BANDWIDTH_KIND: FaultKind = FaultKind {
    key: BANDWIDTH.definition,
    options: &[LIMIT.definition],
    parse: |arguments| {
        let limit = parse_bytes_per_second(&arguments.take_required(&LIMIT, "1MB")?.0)?;
        Ok(parse_impair(arguments, &BANDWIDTH, Impairment::Bandwidth(limit)))
    },
};

pub(super) const BLACK_HOLE_KIND: FaultKind = FaultKind {
    key: BLACK_HOLE.definition,
    options: &[],
    parse: |arguments| Ok(parse_impair(arguments, &BLACK_HOLE, Impairment::BlackHole)),
};

fn parse_impair(arguments: &mut Arguments, key: &Key<LinkName>, impairment: Impairment) -> Entry {
    let fault = Impair {
        link: arguments.take_subject(key),
        impairment,
        duration: arguments.take_duration(&FOR),
    };
    arguments.schedule_fault(fault)
}

fn parse_bytes_per_second(text: &str) -> Result<NonZeroU64, BadInput> {
    let Size(bytes) = text.trim().trim_end_matches("/s").parse()?;
    NonZeroU64::new(bytes).ok_or_else(|| BadInput::new("a `limit` of 0 is a `black_hole`"))
}

#[derive(Debug)]
pub(super) struct Impair {
    pub link: LinkName,
    pub impairment: Impairment,
    pub duration: FaultDuration,
}

impl fmt::Display for Impair {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let link = &self.link;
        match self.impairment {
            Impairment::Delay(delay) => write!(formatter, "delay {link} link by {}", Span(delay)),
            Impairment::Bandwidth(limit) => write!(formatter, "cap {link} link at {}/s", Size(limit.get())),
            Impairment::BlackHole => write!(formatter, "black hole on {link} link"),
        }
    }
}

#[async_trait]
impl Fault for Impair {
    fn get_link(&self) -> Option<&LinkName> {
        Some(&self.link)
    }

    fn check_completion(&self, _trigger: Trigger) -> Result<(), BadInput> {
        if self.impairment == Impairment::BlackHole {
            self.duration.require_limit(FOR.definition.name)?;
        }
        Ok(())
    }

    async fn inject(&self, execution: &mut FaultExecution<'_>) -> Result<()> {
        let links = execution.get_context().find_links(&self.link)?;
        let impairments = Vec::from_iter(links.iter().map(|link| link.impair(self.impairment)));
        let has_affected_traffic = || impairments.iter().any(|active| active.has_affected_traffic());
        let start = execution.read_clock();
        execution.wait_for_duration(self.duration).await;
        if self.duration == FaultDuration::UntilStepEnds {
            // A short step ends before its changes reach the link.
            execution.poll_until(|| ready(Ok(has_affected_traffic()))).await?;
        }
        if has_affected_traffic() {
            execution.record_fired(start);
        }
        Ok(())
    }
}

//! The kinds of fault. Each module holds the syntax, checks, name and execution of its own.

mod deliver_late;
mod disconnect;
mod doris;
mod impair;
mod kafka;
mod lifecycle;
mod lose_reply;
pub mod random;
mod scale;
mod source;
mod throttle;

use super::definition::FaultKind;

/// Every kind that a scenario can name, in the order in which the JSON Schema and error messages list them.
pub(super) static REGISTRY: &[FaultKind] = &[
    lifecycle::KILL_KIND,
    lifecycle::RESTART_KIND,
    lifecycle::PAUSE_KIND,
    throttle::KIND,
    scale::ADD_KIND,
    scale::REMOVE_KIND,
    impair::DELAY_KIND,
    impair::BANDWIDTH_KIND,
    impair::BLACK_HOLE_KIND,
    disconnect::RESET_KIND,
    disconnect::STRAND_KIND,
    disconnect::CUT_KIND,
    lose_reply::KIND,
    deliver_late::KIND,
    source::KIND,
    doris::KIND,
    kafka::KIND,
    random::KIND,
];

//! The loops of `gate`, `capacity` and `tune`. They make the runs; `cdcbench_reports::study` draws the conclusions.

pub mod capacity;
mod edit;
pub mod gate;
mod inputs;
mod objective;
mod trial_runner;
pub mod tune;
mod variant;

pub use objective::Objective;

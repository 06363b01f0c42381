//! Benchmark and chaos test harness for change-data-capture pipelines into Apache Doris.

// These panic when the reader has left; `cli::print` does not.
#![warn(clippy::print_stdout)]

// Declared first, since its macro applies to the modules after it.
#[macro_use]
mod output;

pub mod cli;
mod database;
pub mod doctor;
pub mod engine;
pub mod env;
pub mod fault;
pub mod input;
mod introspect;
pub mod model;
pub mod observe;
pub mod process;
pub mod run;
pub mod scenario;
pub mod stages;
pub mod study;
mod task_scope;
pub mod workload;

//! Result and history formats, statistics, verdicts and rendering.
//!
//! A run is appended to an [`event_log`] and folded into a [`history::History`], which [`judge`] turns into a [`Run`].
//! Whatever is shown to a person is built as a [`page::Page`], which renders as text, Markdown and HTML.

mod error;
pub mod event_log;
mod header;
pub mod history;
mod judge;
pub mod metric;
pub mod output_directory;
pub mod page;
mod redact;
pub mod result;
mod stats;
pub mod study;
pub mod terminal;
mod view;

#[cfg(test)]
mod fixture;

pub use header::FORMAT;
pub use judge::judge;
pub use redact::Redactor;
pub use result::{Outcome, Results, Run, Verdict};

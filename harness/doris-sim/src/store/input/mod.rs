//! Turns the body of a load, or the values of a statement, into rows as a table stores them.

mod body;
mod csv;
mod format;
mod json;
mod json_path;
mod mapping;
mod options;
mod plan;
mod properties;
mod rows;

pub use body::Body;
pub use format::{Format, Syntax};
pub use options::{InputKind, LoadOptions, MergeType};
pub use plan::Plan;
pub use properties::parse_timeout;
pub use rows::{Builder, Parsed};

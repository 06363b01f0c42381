//! Reads, rebinds and edits the user's pipeline file. `cdcbench_pipeline_config` defines its syntax.

mod config;
mod document;
mod edit;
mod flink_keys;
mod flink_syntax;
mod kafka_sink;
mod kafka_source;
mod keys;
mod option_block;
mod overlay;
mod overrides;
mod patterns;
mod plan;
mod rebind;
mod scope;
mod semantics;
mod servers;
#[cfg(test)]
mod tests;
mod variables;

pub(super) use config::{PipelineFileStage, PipelineFileTool, Timing, ToolWithFile};
pub(super) use document::BUCKETS_KEY;
pub use document::Document;
pub use edit::{Edited, edit};
pub(super) use kafka_sink::has_kafka_sink;
pub use keys::{Connector, flink_size};
pub use overlay::Overlay;
pub(super) use patterns::{Databases, Use, split as split_pattern};
pub use plan::{read_plan, read_rules};
pub(super) use rebind::is_portable_property;
pub(super) use scope::{OptionScope, find_option_scope};
pub use semantics::LENIENT_EXCLUSIONS;
pub use servers::{Sink, read_sink, read_source};

//! The pipeline under test, as named stages.
//!
//! A [`Topology`] says which [`Tool`] runs each stage. With a run's settings it becomes a [`PipelineConfig`], and bound
//! to the run's servers a [`Pipeline`]. Each tool has a directory here, and a line in `registry.rs`.

mod adapter;
mod broker_load;
mod canal;
mod catalog;
mod command;
mod config;
mod datax;
mod debezium;
mod doris_connector;
mod doris_job;
mod doris_setting;
mod doris_sql;
mod edited_properties;
mod file_format;
mod flink;
mod flink_cdc;
mod flink_doris;
mod flink_sql;
mod flink_stream;
mod jdbc_source;
mod kafka_connect;
mod last_resort;
mod managed;
mod overrides;
mod pass_script;
mod pipeline;
pub mod pipeline_file;
mod reference;
mod registry;
mod routine_load;
mod schedule;
mod setting_router;
mod stage;
mod table_regex;
mod tool;
mod tool_home;
mod topology;

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};
pub use command::DriverFile;
pub use config::{BoundPipeline, PipelineConfig};
pub use debezium::find_connector_class;
pub use file_format::{Mistake, Severity};
pub(crate) use flink::Release;
pub(crate) use flink_cdc::find_cdc_release;
pub use pipeline::{Pipeline, StartedCapture};
pub use registry::{
    create_topology, find_file_tool, inspect_tool_file, is_capture_file, is_tool_setting, list_missing_tools,
};
pub use schedule::{Pass, PassProgress, Schedule, ScheduleGuard};
pub use stage::{Metric, PipelineStage, State, Status};
pub use tool::{
    BoundConfig, KafkaOutput, NodeAction, Publication, ReferenceReader, SourceRequirements, StageConfig, StageContext,
    StageContract, StageRole, TargetFeature, Tool, ToolDescription, ToolRequest,
};
pub use topology::Topology;

const READY_TIMEOUT: Duration = Duration::from_secs(300);
/// For a graceful stop.
const STOP_TIMEOUT: Duration = Duration::from_secs(30);

/// For files that may hold a password.
fn write_private(path: &Path, text: &str) -> Result<()> {
    let file = File::options()
        .write(true)
        .create(true)
        .truncate(true)
        .mode(0o600)
        .open(path);
    file.and_then(|mut file| file.write_all(text.as_bytes()))
        .with_context(|| format!("cannot write {}", path.display()))
}

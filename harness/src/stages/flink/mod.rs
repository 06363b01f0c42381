//! Runs any Flink job as a stage, on a private session cluster or on the user's.
//!
//! A tool describes its job as a [`Deployment`], whose [`JobSubmitter`] says which program submits it.

mod cluster;
mod configuration;
mod daemon_node;
mod health;
mod installation;
mod job;
mod jvm;
mod rest;
mod settings;
mod stage;
mod submission;
mod version;

pub(super) use configuration::{Configuration, read_yaml_configuration};
pub(super) use health::find_fatal_exception;
pub(super) use installation::{Connector, Installation, get_file_name, list_jars};
pub(super) use settings::{CheckpointUse, FlinkSettings, check_action, configure_cluster, is_portable_option};
pub(super) use stage::FlinkStage;
pub(super) use submission::{ClientCommand, Deployment, JobSubmitter, Submission};
pub use version::Release;
pub(super) use version::check_flink_suffix;

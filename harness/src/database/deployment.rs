//! How the harness starts a private server of an engine, as a process or in a container.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use async_trait::async_trait;

use crate::env::{Binaries, LocalServer};
use crate::process::{Launch, Process};

/// Where an engine's server comes from.
pub struct Distribution {
    /// The file name of the server program.
    pub program: &'static str,
    /// The environment variable that names another installation.
    pub home_variable: &'static str,
    /// What to do if the program is missing.
    pub remediation: &'static str,
    pub default_image: &'static str,
    pub administrator: &'static str,
}

/// What the engine's official image must be told.
#[derive(Default)]
pub struct ContainerSetup {
    /// The password goes here and nowhere else.
    pub variables: Vec<(&'static str, String)>,
    /// Shell commands to run before the image's entry point, at every start.
    pub prelude: Vec<String>,
    /// Paths and their contents.
    pub files: Vec<(&'static str, &'static str)>,
}

#[async_trait]
pub trait Deployment: Sync {
    fn get_distribution(&self) -> &'static Distribution;

    /// Directories off the `PATH` in which packages put the server program.
    fn list_package_directories(&self) -> Vec<PathBuf>;

    /// The server's settings unless a scenario has others. `server_number` tells a replica from its primary.
    fn list_default_settings(&self, server_number: u32) -> Vec<(&'static str, String)>;

    /// The command that creates `data_directory`. Its only administrator has no password, and cannot connect over TCP.
    fn build_initialization(&self, launch_name: String, binaries: &Binaries, data_directory: &Path) -> Result<Launch>;

    /// Files of a new data directory that each server must create for itself.
    fn list_identity_files(&self) -> &'static [&'static str] {
        &[]
    }

    /// Starts the server, and gives its administrator the password of `local.server`.
    async fn launch_server(&self, local: &LocalServer<'_>) -> Result<Process>;

    /// With a `primary_host`, the server is to be its replica.
    fn build_container_setup(&self, password: String, primary_host: Option<&str>) -> ContainerSetup;

    /// Arguments for the server program: the default settings, then `settings` over them.
    fn list_server_arguments(&self, server_number: u32, settings: &BTreeMap<String, String>) -> Vec<String> {
        let defaults = self.list_default_settings(server_number);
        let requested = settings.iter().map(|(name, value)| (name.as_str(), value.clone()));
        let merged: BTreeMap<_, _> = defaults
            .into_iter()
            .chain(requested)
            .map(|(name, value)| (name.replace('_', "-"), value))
            .collect();
        merged.iter().map(|(name, value)| format!("--{name}={value}")).collect()
    }
}

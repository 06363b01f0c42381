//! One private source server, as a process.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use secrecy::ExposeSecret;

use super::Binaries;
use super::template::make_data_folder;
use crate::engine::{Engine, Server};
use crate::env::provider::{SourceNode, new_administrator, source_name};
use crate::process::{Launch, ServerUser, Supervisor};

/// A server that is about to be launched.
pub struct LocalServer<'a> {
    pub supervisor: &'a Supervisor,
    /// The server whose replica it is to be.
    pub primary: Option<&'a Server>,
    pub server: Server,
    pub binaries: Binaries,
    pub user: Option<ServerUser>,
    /// Holds all its files, with the data in `data/`.
    pub directory: PathBuf,
    /// Its settings.
    pub arguments: Vec<String>,
    name: String,
}

impl<'a> LocalServer<'a> {
    pub(super) fn new(
        supervisor: &'a Supervisor,
        engine: Engine,
        index: usize,
        settings: &BTreeMap<String, String>,
        primary: Option<&'a Server>,
    ) -> Result<Self> {
        let mut name = source_name(engine, index);
        if primary.is_some() {
            name.push_str("-replica");
        }
        let binaries = Binaries::find(engine)?;
        let user = ServerUser::if_root()?;
        let directory = supervisor.scratch(&name)?;
        if let Some(user) = user {
            user.give(&directory)?;
        }
        let server = Server {
            engine,
            address: supervisor.free_address()?.into(),
            account: primary.map_or_else(|| new_administrator(engine), |primary| primary.account.clone()),
            tls: None,
        };
        let server_number = if primary.is_some() { 2 } else { 1 };
        Ok(Self {
            supervisor,
            primary,
            server,
            binaries,
            user,
            directory,
            arguments: engine.get_database().list_server_arguments(server_number, settings),
            name,
        })
    }

    pub(super) async fn launch(self) -> Result<SourceNode> {
        let process = self.server.engine.get_database().launch_server(&self).await?;
        Ok(SourceNode {
            server: self.server,
            node: Arc::new(process),
        })
    }

    pub async fn create_data_directory(&self) -> Result<()> {
        let data_directory = self.directory.join("data");
        make_data_folder(
            self.supervisor,
            self.server.engine,
            &self.binaries,
            self.user,
            &data_directory,
        )
        .await
    }

    /// The server program with no argument yet.
    pub fn build_launch(&self) -> Launch {
        Launch::new(&self.name, &self.binaries.server)
            .user(self.user)
            .dir(&self.directory)
    }

    pub fn format_password_literal(&self) -> String {
        self.server.engine.literal(self.server.account.password.expose_secret())
    }
}

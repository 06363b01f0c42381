//! Private PostgreSQL servers.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use secrecy::ExposeSecret;

use super::Postgres;
use crate::database::{ContainerSetup, Deployment, Distribution};
use crate::engine::{Address, Server};
use crate::env::{Binaries, LocalServer};
use crate::process::{Launch, Process, Signal};

const START_TIMEOUT: Duration = Duration::from_secs(60);

const DISTRIBUTION: Distribution = Distribution {
    program: "postgres",
    home_variable: "CDCBENCH_POSTGRES_HOME",
    remediation: "install the package postgresql",
    default_image: "postgres:19",
    administrator: "postgres",
};

const SETTINGS: &[(&str, &str)] = &[
    ("wal-level", "logical"),
    ("fsync", "off"),
    ("shared-buffers", "512MB"),
    ("max-wal-size", "4GB"),
    ("max-connections", "200"),
    ("max-replication-slots", "200"),
    ("max-wal-senders", "40"),
    ("max-prepared-transactions", "10"),
    ("timezone", "UTC"),
];

/// The image lets other hosts connect, but not take a base backup or follow it.
const ALLOW_STANDBY: &str = "echo 'host replication all all scram-sha-256' >> \"$PGDATA/pg_hba.conf\"\n";

#[async_trait]
impl Deployment for Postgres {
    fn get_distribution(&self) -> &'static Distribution {
        &DISTRIBUTION
    }

    /// Debian keeps each release in a directory of its own.
    fn list_package_directories(&self) -> Vec<PathBuf> {
        (13..40)
            .rev()
            .map(|release| format!("/usr/lib/postgresql/{release}/bin").into())
            .collect()
    }

    fn list_default_settings(&self, _server_number: u32) -> Vec<(&'static str, String)> {
        SETTINGS.iter().map(|&(name, value)| (name, value.to_owned())).collect()
    }

    fn build_initialization(&self, launch_name: String, binaries: &Binaries, data_directory: &Path) -> Result<Launch> {
        Ok(Launch::new(launch_name, binaries.tool("initdb")?)
            .args(["--username=postgres", "--auth-local=trust", "--auth-host=scram-sha-256"])
            .args(["--encoding=UTF8", "--no-locale", "--no-sync", "--pgdata"])
            .arg(data_directory))
    }

    async fn launch_server(&self, local: &LocalServer<'_>) -> Result<Process> {
        match local.primary {
            Some(primary) => take_base_backup(local, primary).await?,
            None => local.create_data_directory().await?,
        }
        let Address { host, port } = &local.server.address;
        let locations = [
            format!("--listen-addresses={host}"),
            format!("--port={port}"),
            format!("--unix-socket-directories={}", local.directory.display()),
            // Kept in the data directory, so that a killed server leaves nothing in /dev/shm.
            "--dynamic-shared-memory-type=mmap".into(),
        ];
        let launch = local
            .build_launch()
            .arg("-D")
            .arg(local.directory.join("data"))
            .args(locations)
            .args(&local.arguments)
            .stop_signal(Signal::SIGINT)
            .children_leave_group();
        let process = local.supervisor.spawn(launch)?;
        if local.primary.is_none() {
            set_password(local, &process).await?;
        }
        Ok(process)
    }

    fn build_container_setup(&self, password: String, primary_host: Option<&str>) -> ContainerSetup {
        let base_backup = primary_host.map(|host| {
            format!(
                "mkdir -p \"$PGDATA\"; [ -s \"$PGDATA/PG_VERSION\" ] || PGPASSWORD=$POSTGRES_PASSWORD pg_basebackup \
                 --write-recovery-conf --checkpoint=fast --no-sync --pgdata=\"$PGDATA\" --host={host} --username=postgres"
            )
        });
        ContainerSetup {
            variables: vec![
                ("POSTGRES_PASSWORD", password),
                ("POSTGRES_INITDB_ARGS", "--encoding=UTF8 --no-locale --no-sync".into()),
            ],
            prelude: Vec::from_iter(base_backup),
            files: vec![("/docker-entrypoint-initdb.d/cdcbench.sh", ALLOW_STANDBY)],
        }
    }
}

/// Connects through the Unix socket, which needs no password.
async fn set_password(local: &LocalServer<'_>, process: &Process) -> Result<()> {
    let mut socket_server = local.server.clone();
    socket_server.address.host = local.directory.display().to_string();
    let connect = async || Ok(socket_server.connect(None).await?);
    let mut session = process.await_ready(START_TIMEOUT, connect).await?;
    let sql = format!("ALTER ROLE postgres PASSWORD {}", local.format_password_literal());
    Ok(session.execute(&sql).await?)
}

async fn take_base_backup(local: &LocalServer<'_>, primary: &Server) -> Result<()> {
    let Address { host, port } = &primary.address;
    let launch = Launch::new("pg_basebackup", local.binaries.tool("pg_basebackup")?)
        .args([
            "--write-recovery-conf",
            "--checkpoint=fast",
            "--no-sync",
            "--pgdata=data",
        ])
        .args([
            format!("--host={host}"),
            format!("--port={port}"),
            format!("--username={}", primary.account.user),
        ])
        .env("PGPASSWORD", primary.account.password.expose_secret())
        .user(local.user)
        .dir(&local.directory);
    local.supervisor.run(launch).await
}

//! Private MariaDB and MySQL servers.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::Flavor;
use crate::database::{ContainerSetup, Deployment, Distribution};
use crate::engine::Address;
use crate::env::{Binaries, LocalServer};
use crate::process::{Launch, Process};

const MARIADB: Distribution = Distribution {
    program: "mariadbd",
    home_variable: "CDCBENCH_MARIADB_HOME",
    remediation: "install the package mariadb-server",
    default_image: "mariadb:10.11",
    administrator: "root",
};

const MYSQL: Distribution = Distribution {
    program: "mysqld",
    home_variable: "CDCBENCH_MYSQL_HOME",
    remediation: "install MySQL 8.4 (conda-forge's mysql-server)",
    default_image: "mysql:9.7",
    administrator: "root",
};

/// Commits reach the kernel but are not synced: they survive a killed server, and the disk does not set the pace.
const COMMON_SETTINGS: &[(&str, &str)] = &[
    ("log-bin", "binlog"),
    ("relay-log", "relay"),
    ("binlog-format", "ROW"),
    ("log-slave-updates", "ON"),
    ("sync-binlog", "0"),
    ("innodb-flush-log-at-trx-commit", "2"),
    ("innodb-doublewrite", "OFF"),
    ("innodb-buffer-pool-size", "1G"),
    ("performance-schema", "OFF"),
    ("skip-name-resolve", "ON"),
    ("max-allowed-packet", "256M"),
    ("max-connections", "500"),
    ("character-set-server", "utf8mb4"),
    ("default-time-zone", "+00:00"),
];
const MARIADB_SETTINGS: &[(&str, &str)] = &[("loose-innodb-log-file-buffering", "ON")];
const MYSQL_SETTINGS: &[(&str, &str)] = &[
    ("gtid-mode", "ON"),
    ("enforce-gtid-consistency", "ON"),
    ("loose-mysqlx", "OFF"),
];

#[async_trait]
impl Deployment for Flavor {
    fn get_distribution(&self) -> &'static Distribution {
        match self {
            Self::Mariadb => &MARIADB,
            Self::Mysql => &MYSQL,
        }
    }

    fn list_package_directories(&self) -> Vec<PathBuf> {
        vec!["/usr/sbin".into()]
    }

    fn list_default_settings(&self, server_number: u32) -> Vec<(&'static str, String)> {
        let flavor_settings = match self {
            Self::Mariadb => MARIADB_SETTINGS,
            Self::Mysql => MYSQL_SETTINGS,
        };
        let constant_settings = COMMON_SETTINGS.iter().chain(flavor_settings);
        constant_settings
            .map(|&(name, value)| (name, value.to_owned()))
            .chain([("server-id", server_number.to_string())])
            .collect()
    }

    fn build_initialization(&self, launch_name: String, binaries: &Binaries, data_directory: &Path) -> Result<Launch> {
        let datadir = format!("--datadir={}", data_directory.display());
        Ok(match self {
            Self::Mariadb => Launch::new(launch_name, binaries.tool("mariadb-install-db")?).args([
                "--no-defaults",
                &datadir,
                &format!("--basedir={}", binaries.home().display()),
                "--auth-root-authentication-method=socket",
                "--skip-test-db",
                "--skip-name-resolve",
            ]),
            Self::Mysql => {
                Launch::new(launch_name, &binaries.server).args(["--no-defaults", "--initialize-insecure", &datadir])
            }
        })
    }

    fn list_identity_files(&self) -> &'static [&'static str] {
        &["auto.cnf"]
    }

    async fn launch_server(&self, local: &LocalServer<'_>) -> Result<Process> {
        local.create_data_directory().await?;
        let password = local.format_password_literal();
        let init_file = local.directory.join("accounts.sql");
        let init_sql = format!(
            "SET sql_log_bin = 0;\nDROP USER IF EXISTS root@'127.0.0.1', root@'::1';\n\
             CREATE USER IF NOT EXISTS root@'%' IDENTIFIED BY {password};\n\
             GRANT ALL ON *.* TO root@'%' WITH GRANT OPTION;\n"
        );
        tokio::fs::write(&init_file, init_sql).await?;
        if let Some(user) = local.user {
            user.give(&init_file)?;
        }

        let directory = local.directory.display();
        let Address { host, port } = &local.server.address;
        let locations = [
            format!("--datadir={directory}/data"),
            format!("--tmpdir={directory}"),
            format!("--socket={directory}/socket"),
            format!("--pid-file={directory}/pid"),
            format!("--init-file={}", init_file.display()),
            format!("--bind-address={host}"),
            format!("--port={port}"),
        ];
        let launch = local
            .build_launch()
            .args(list_installation_arguments(&local.binaries).await?)
            .args(locations)
            .args(&local.arguments);
        local.supervisor.spawn(launch)
    }

    fn build_container_setup(&self, password: String, _primary_host: Option<&str>) -> ContainerSetup {
        // Loading the time zone tables would put them in the log, from where a replica would load them again.
        let [password_variable, skip_zones_variable] = match self {
            Self::Mariadb => ["MARIADB_ROOT_PASSWORD", "MARIADB_INITDB_SKIP_TZINFO"],
            Self::Mysql => ["MYSQL_ROOT_PASSWORD", "MYSQL_INITDB_SKIP_TZINFO"],
        };
        ContainerSetup {
            variables: vec![(password_variable, password), (skip_zones_variable, "1".into())],
            ..ContainerSetup::default()
        }
    }
}

/// The first arguments of the server, which depend on its installation.
async fn list_installation_arguments(binaries: &Binaries) -> Result<Vec<String>> {
    let home = binaries.home();
    let mut arguments = vec!["--no-defaults".to_owned(), format!("--basedir={}", home.display())];
    // conda-forge's MySQL 5.7 does not find its error messages by itself.
    let candidates = ["share/mariadb", "share/mysql"].map(|directory| home.join(directory));
    let has_messages = |directory: &&PathBuf| directory.join("english/errmsg.sys").exists();
    if let Some(directory) = candidates.iter().find(has_messages) {
        arguments.push(format!("--lc-messages-dir={}", directory.display()));
    }
    // Oracle's builds of 5.7 offer TLS, but only with ciphers that rustls lacks.
    if read_version(&binaries.server).await?.contains(" Ver 5.7.") {
        arguments.push("--skip-ssl".to_owned());
    }
    Ok(arguments)
}

async fn read_version(program: &Path) -> Result<String> {
    let output = tokio::process::Command::new(program)
        .args(["--no-defaults", "--version"])
        .output()
        .await
        .with_context(|| format!("cannot run {}", program.display()))?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

//! The user's Flink distribution, and the connectors in its `lib/` directory.

use std::path::{Path, PathBuf};

use super::cluster::Daemon;
use super::{Release, check_flink_suffix};
use crate::input::BadInput;
use crate::model::NodeName;
use crate::process::Supervisor;
use crate::stages::ToolDescription;
use crate::stages::tool_home::{HostJava, Jar, ToolHome};

const FLINK_HOME: ToolHome = ToolHome {
    variable: "FLINK_HOME",
    description: "flink-2.2.1-bin-scala_2.12.tgz or flink-1.20.6-bin-scala_2.12.tgz from flink.apache.org, unpacked",
};
/// Connectors bundle different copies of the same classes, so a job loads only those that it uses.
const CONNECTOR_PREFIXES: [&str; 2] = ["flink-sql-connector-", "flink-doris-connector-"];
/// Matches both `mysql-connector-java` and `mysql-connector-j`.
const MYSQL_DRIVER_PREFIX: &str = "mysql-connector-j";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connector {
    Doris,
    Kafka,
    MysqlCdc,
    PostgresCdc,
}

impl Connector {
    /// Its group and artifact in Maven Central.
    fn get_coordinates(self, flink_release: Release) -> (&'static str, String) {
        match self {
            Self::Doris => ("org.apache.doris", format!("flink-doris-connector-{flink_release}")),
            Self::Kafka => ("org.apache.flink", "flink-sql-connector-kafka".to_owned()),
            Self::MysqlCdc => ("org.apache.flink", "flink-sql-connector-mysql-cdc".to_owned()),
            Self::PostgresCdc => ("org.apache.flink", "flink-sql-connector-postgres-cdc".to_owned()),
        }
    }
}

#[derive(Debug)]
pub struct Installation {
    home: PathBuf,
    main_jar: Jar,
    release: Release,
    /// Every jar in `lib/`.
    jars: Vec<PathBuf>,
    java: Option<PathBuf>,
}

pub fn get_file_name(jar: &Path) -> &str {
    jar.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The jars beside `main_jar`. As in Flink's own scripts, it comes last, so that another can replace its classes.
pub fn list_jars(main_jar: &Jar) -> Vec<PathBuf> {
    let entries = main_jar.path.with_file_name("").read_dir();
    let mut jars = Vec::from_iter(entries.into_iter().flatten().flatten().map(|entry| entry.path()));
    jars.retain(|jar| get_file_name(jar).ends_with(".jar") && *jar != main_jar.path);
    jars.sort();
    jars.push(main_jar.path.clone());
    jars
}

impl Installation {
    pub fn find() -> Result<Self, BadInput> {
        let main_jar = FLINK_HOME.find_jar("lib", "flink-dist-")?;
        let release = Release::parse(&main_jar.version);
        Ok(Self {
            home: FLINK_HOME.find_directory()?,
            release: release
                .ok_or_else(|| FLINK_HOME.describe_problem("has a flink-dist jar with no release number"))?,
            jars: list_jars(&main_jar),
            main_jar,
            java: crate::env::find_java(),
        })
    }

    pub fn get_release(&self) -> Release {
        self.release
    }

    pub(super) fn get_version(&self) -> &str {
        &self.main_jar.version
    }

    pub(super) fn get_home(&self) -> &Path {
        &self.home
    }

    /// What holds for every tool that runs on Flink.
    pub fn describe_tool(&self, name: &str) -> ToolDescription {
        ToolDescription {
            inner_nodes: Daemon::ALL.map(|daemon| NodeName::new(daemon.get_name())).into(),
            input_directories: ["conf", "lib"].map(|name| self.home.join(name)).into(),
            missing_java: HostJava::find(name).err(),
            ..ToolDescription::new(name)
        }
    }

    pub fn find_connector(&self, connector: Connector) -> Result<Jar, BadInput> {
        let (group, artifact) = connector.get_coordinates(self.release);
        let description = format!(
            "{group}:{artifact} for Flink {} from Maven Central, in one version",
            self.release
        );
        let jar = FLINK_HOME.find_jar("lib", &format!("{artifact}-"));
        let jar = jar.map_err(|_| BadInput(format!("FLINK_HOME/lib needs {description}")))?;
        if connector != Connector::Doris {
            check_flink_suffix(get_file_name(&jar.path), self.release)?;
        }
        Ok(jar)
    }

    /// Whether `lib/` has a jar whose name starts with `name_prefix`.
    pub fn has_jar(&self, name_prefix: &str) -> bool {
        self.jars.iter().any(|jar| get_file_name(jar).starts_with(name_prefix))
    }

    /// A jar of the distribution's `opt/` directory. `None` if it has been moved to `lib/`, which is always loaded.
    pub fn find_optional_jar(&self, name_prefix: &str) -> Result<Option<PathBuf>, BadInput> {
        if self.has_jar(name_prefix) {
            return Ok(None);
        }
        Ok(Some(FLINK_HOME.find_jar("opt", name_prefix)?.path))
    }

    /// No connector may bundle the driver, because of its license. It may also be among `other_jars`.
    pub fn check_mysql_driver(&self, other_jars: &[PathBuf]) -> Result<(), BadInput> {
        let mut jars = self.jars.iter().chain(other_jars);
        if jars.any(|jar| get_file_name(jar).starts_with(MYSQL_DRIVER_PREFIX)) {
            return Ok(());
        }
        Err(BadInput::new(
            "FLINK_HOME/lib needs mysql:mysql-connector-java:8.0.27 from Maven Central, for MariaDB and MySQL",
        ))
    }

    /// The jars of `lib/`, without any connector but `connectors`.
    pub(super) fn list_class_path(&self, connectors: &[Jar]) -> Vec<PathBuf> {
        let is_loaded = |jar: &&PathBuf| {
            let name = get_file_name(jar);
            let is_connector = CONNECTOR_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
            !is_connector || connectors.iter().any(|connector| connector.path == **jar)
        };
        self.jars.iter().filter(is_loaded).cloned().collect()
    }

    /// The host's, or else one that the environment has put in the run's scratch directory.
    pub(super) fn find_java(&self, supervisor: &Supervisor) -> anyhow::Result<PathBuf> {
        let provided_java = supervisor.scratch("java")?.join("bin/java");
        match &self.java {
            Some(java) => Ok(java.clone()),
            None if provided_java.is_file() => Ok(provided_java),
            None => Ok(HostJava::find("Flink")?.program),
        }
    }
}

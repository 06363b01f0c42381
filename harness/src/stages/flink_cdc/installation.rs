//! The user's Flink CDC distribution.

use std::path::PathBuf;
use std::sync::Arc;

use crate::input::BadInput;
use crate::stages::flink::{self, Release, check_flink_suffix, get_file_name, list_jars};
use crate::stages::pipeline_file::Connector;
use crate::stages::tool_home::{Jar, ToolHome};

const CDC_HOME: ToolHome = ToolHome {
    variable: "FLINK_CDC_HOME",
    description: "flink-cdc-3.7.0-2.2-bin.tar.gz (for Flink 1.20, flink-cdc-3.7.0-1.20-bin.tar.gz) from \
                  flink.apache.org, unpacked, and add to its lib/ org.apache.flink:flink-cdc-pipeline-connector-doris, \
                  -mysql and -postgres of the same version from Maven Central",
};
const MAIN_JAR_PREFIX: &str = "flink-cdc-dist-";
const CONNECTOR_PREFIX: &str = "flink-cdc-pipeline-connector-";
const OWN_JAR_PREFIX: &str = "flink-cdc-";

#[derive(Debug)]
pub(super) struct Installation {
    pub flink: Arc<flink::Installation>,
    home: PathBuf,
    main_jar: Jar,
    release: Release,
    /// Every jar in `lib/`.
    jars: Vec<PathBuf>,
}

/// The release of the Flink CDC in `FLINK_CDC_HOME`, or `None` if that variable names no installation.
pub fn find_cdc_release() -> Option<Release> {
    Release::parse(&CDC_HOME.find_jar("lib", MAIN_JAR_PREFIX).ok()?.version)
}

impl Installation {
    pub fn find() -> Result<Self, BadInput> {
        let (flink, main_jar) = match (flink::Installation::find(), CDC_HOME.find_jar("lib", MAIN_JAR_PREFIX)) {
            (Err(flink_error), Err(cdc_error)) => return Err(BadInput(format!("{flink_error}\n{cdc_error}"))),
            (flink, main_jar) => (flink?, main_jar?),
        };
        let jars = list_jars(&main_jar);
        let jar_names = jars.iter().map(|jar| get_file_name(jar));
        for jar_name in jar_names.filter(|name| name.starts_with(OWN_JAR_PREFIX)) {
            check_flink_suffix(jar_name, flink.get_release())?;
        }
        let release = Release::parse(&main_jar.version);
        Ok(Self {
            flink: Arc::new(flink),
            home: CDC_HOME.find_directory()?,
            release: release.ok_or_else(|| CDC_HOME.describe_problem("has a main jar with no release number"))?,
            main_jar,
            jars,
        })
    }

    pub fn describe_version(&self) -> String {
        format!("Flink CDC {}", self.main_jar.version)
    }

    pub fn list_input_directories(&self) -> [PathBuf; 2] {
        ["conf", "lib"].map(|name| self.home.join(name))
    }

    pub fn get_release(&self) -> Release {
        self.release
    }

    /// The file from which Flink CDC's launcher takes the `pipeline` options that a pipeline file lacks.
    pub fn find_global_configuration(&self) -> Option<PathBuf> {
        Some(self.home.join("conf/flink-cdc.yaml")).filter(|path| path.exists())
    }

    /// A connector may be in the `lib/` of either installation.
    pub fn check_connectors(&self, source: Connector) -> Result<(), BadInput> {
        for name in ["doris", source.name()] {
            let name_prefix = format!("{CONNECTOR_PREFIX}{name}-");
            if !self.flink.has_jar(&name_prefix) {
                CDC_HOME.find_jar("lib", &name_prefix)?;
            }
        }
        match source {
            Connector::Mysql => self.flink.check_mysql_driver(&self.jars),
            _ => Ok(()),
        }
    }

    /// Source connectors each carry their own changed copies of Debezium's classes, so only one is loaded.
    pub fn list_class_path(&self, source: Connector) -> Vec<PathBuf> {
        let is_used = |jar: &&PathBuf| match get_file_name(jar).strip_prefix(CONNECTOR_PREFIX) {
            Some(name) => name.starts_with("doris") || name.starts_with(source.name()),
            None => true,
        };
        self.jars.iter().filter(is_used).cloned().collect()
    }

    /// Libraries beside Flink CDC, such as a JDBC driver, which the client does not send to the cluster by itself.
    pub fn list_extra_jars(&self) -> impl Iterator<Item = &PathBuf> {
        let jars = self.jars.iter();
        jars.filter(|jar| !get_file_name(jar).starts_with(OWN_JAR_PREFIX))
    }
}

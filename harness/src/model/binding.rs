//! What a run gives its pipeline in place of the user's own servers and names.

use cdcbench_checker::TableName;
use cdcbench_connection::Tls;
use secrecy::ExposeSecret;

use super::{KAFKA_PASSWORD_VARIABLE, KafkaLink, S3Bucket, SourceTable};
use crate::engine::{Account, Address, DorisTls, Engine};

/// A rebound file names these variables where its passwords belong.
pub const SOURCE_PASSWORD_VARIABLE: &str = "CDCBENCH_SOURCE_PASSWORD";
pub const DORIS_PASSWORD_VARIABLE: &str = "CDCBENCH_DORIS_PASSWORD";

/// Addresses are as the pipeline sees them.
#[derive(Clone, Debug)]
pub struct Binding {
    pub source: SourceLink,
    pub doris: DorisLink,
    /// Present if Kafka is between the stages.
    pub kafka: Option<KafkaLink>,
    /// The run's own part of a bucket. Present if the pipeline passes files to Doris.
    pub s3: Option<S3Bucket>,
    pub namespace: Namespace,
    /// Flink CDC also makes short-lived slots whose names begin with this one.
    pub slot: String,
    /// The first of [`Self::SERVER_IDS`] ids that no other replica of the source uses.
    pub server_id: u32,
    pub label_prefix: String,
    /// Which source server this is for, if the run has several.
    pub server_index: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct SourceLink {
    pub engine: Engine,
    pub address: Address,
    pub account: Account,
    pub tls: Tls,
    /// The server's zone, by name (`UTC`) or offset (`+08:00`).
    pub time_zone: String,
    /// The run's tables on this server after the scenario's setup.
    pub tables: Vec<TableName>,
    /// The same tables, if a stage needs their columns. `None` before the servers exist.
    pub definitions: Option<Vec<SourceTable>>,
}

#[derive(Clone, Debug)]
pub struct DorisLink {
    /// Each FE's HTTP server.
    pub frontends: Vec<Address>,
    /// Each BE's HTTP server. Empty unless the FEs redirect to addresses that cannot be reached.
    pub backends: Vec<Address>,
    /// Each FE's MySQL port.
    pub query_addresses: Vec<Address>,
    pub account: Account,
    pub tls: DorisTls,
    /// Replicas of each table that the pipeline creates; `None` leaves that to the file.
    pub replicas: Option<u32>,
    /// The `driver_url` with which Doris itself reads the source, if the environment file gives one.
    pub jdbc_driver: Option<String>,
}

/// Every database of a run, at the source and in Doris, is named by the prefix and then a plain name.
#[derive(Clone, Debug)]
pub struct Namespace {
    /// Letters, digits and underscores, unique to the run.
    pub prefix: String,
    /// Plain names, at least one. PostgreSQL has only the first, and its shards are schemas.
    pub databases: Vec<String>,
    /// The scenario chose these names, so a pattern that misses them is a mistake. If it did not, a file that names
    /// other databases is pointed at these.
    pub declared: bool,
}

impl Namespace {
    /// `text` with the names in it as the scenario spells them.
    pub fn plain(&self, text: &str) -> String {
        text.replace(&self.prefix, "")
    }

    /// The run's own database. At the source it is where SQL runs, and in Doris where that SQL's tables land unless
    /// they are routed elsewhere.
    pub fn main_database(&self) -> String {
        self.qualified().next().unwrap_or_else(|| self.prefix.clone())
    }

    /// The name of the one external catalog that a run may create in Doris.
    pub fn format_catalog_name(&self) -> String {
        format!("{}catalog", self.prefix)
    }

    pub fn qualified(&self) -> impl Iterator<Item = String> {
        self.databases.iter().map(|name| format!("{}{name}", self.prefix))
    }
}

impl Binding {
    /// Flink CDC takes an id for each parallel reader, so this is also the limit on `parallelism`.
    pub const SERVER_IDS: u32 = 256;

    /// Stands for a run that has not started, to check and show a rebound file.
    pub fn example(engine: Engine) -> Self {
        let account = Account {
            user: "cdcbench".into(),
            password: "".into(),
        };
        Self {
            source: SourceLink {
                engine,
                address: Address {
                    host: "source.invalid".into(),
                    port: engine.get_protocol().get_default_port(),
                },
                account: account.clone(),
                tls: Tls::default(),
                time_zone: "UTC".into(),
                tables: Vec::new(),
                definitions: None,
            },
            doris: DorisLink {
                frontends: vec![Address {
                    host: "doris.invalid".into(),
                    port: 8030,
                }],
                backends: Vec::new(),
                query_addresses: Vec::new(),
                account,
                tls: DorisTls::default(),
                replicas: None,
                jdbc_driver: None,
            },
            kafka: None,
            s3: None,
            namespace: Namespace {
                prefix: "cdcbench_run_".into(),
                databases: vec!["bench".into()],
                declared: false,
            },
            slot: "cdcbench_run".into(),
            server_id: 5400,
            label_prefix: "cdcbench_run".into(),
            server_index: None,
        }
    }

    /// The variables that a rebound file names, with their values.
    pub fn list_password_variables(&self) -> Vec<(&'static str, &str)> {
        let kafka_password = self.kafka.as_ref().and_then(|kafka| kafka.security.get_password());
        let mut variables = self.passwords().to_vec();
        variables.extend(kafka_password.map(|password| (KAFKA_PASSWORD_VARIABLE, password)));
        variables
    }

    /// Those of the source and of Doris.
    pub fn passwords(&self) -> [(&'static str, &str); 2] {
        [
            (SOURCE_PASSWORD_VARIABLE, self.source.account.password.expose_secret()),
            (DORIS_PASSWORD_VARIABLE, self.doris.account.password.expose_secret()),
        ]
    }
}

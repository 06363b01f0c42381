//! The environment file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use cdcbench_connection::Tls;
use cdcbench_pipeline_config::secret;
use cdcbench_pipeline_config::variables::{expand_variables, is_variable_reference, read_environment};
use schemars::JsonSchema;
use secrecy::SecretString;
use serde::{Deserialize, Deserializer};

use super::kafka_entry::{KafkaEndpoints, KafkaEntry};
use super::s3_entry::S3Entry;
use super::tls::{self, HttpEntry, TlsEntry};
use crate::engine::{Account, Address, Doris, DorisTls, Engine, Frontend, Server};
use crate::env::{Capability, Request, Role};
use crate::input::{self, BadInput};
use crate::model::S3Bucket;

/// Servers that you already have.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EnvironmentFile {
    /// Nothing else depends on these servers, so scenarios may purge their logs, change settings and fail over.
    #[serde(default)]
    pub disposable: bool,
    /// A run uses the first of its engine, or as many as `cluster.sources` asks for. `doctor --conformance` needs none.
    #[serde(default)]
    pub sources: Vec<SourceEntry>,
    pub doris: DorisEntry,
    /// For a pipeline of two stages.
    pub kafka: Option<KafkaEntry>,
    #[serde(skip)]
    kafka_endpoints: Option<KafkaEndpoints>,
    /// For the pipeline `broker-load`.
    s3: Option<S3Entry>,
    #[serde(skip)]
    s3_bucket: Option<S3Bucket>,
    #[serde(skip)]
    pub path: PathBuf,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SourceEntry {
    pub engine: Engine,
    pub address: Address,
    /// `cdcbench doctor --env` names the grants that it lacks.
    pub user: String,
    #[serde(default)]
    password: Password,
    #[serde(default)]
    tls: TlsEntry,
    #[serde(skip)]
    resolved_tls: Tls,
    /// A server that already replicates this one, for a failover.
    pub replica: Option<Address>,
    #[serde(default)]
    pub commands: Commands,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DorisEntry {
    /// Each FE, or one address in front of them all.
    pub frontends: Vec<FrontendEntry>,
    pub user: String,
    #[serde(default)]
    password: Password,
    /// A PEM file of the CAs to trust, in place of the system's.
    pub ca_certificate: Option<PathBuf>,
    /// The BEs serve plain HTTP although the FEs serve HTTPS, so rows and the password reach them unencrypted.
    #[serde(default)]
    pub plain_backends: bool,
    /// For the MySQL protocol. Under HTTPS it is `verify-full` unless this names another mode.
    #[serde(default)]
    pub(super) query_tls: TlsEntry,
    #[serde(skip)]
    resolved_tls: DorisTls,
    /// For BEs that cannot be reached at their own HTTP address: that address, and the one to use.
    #[serde(default)]
    pub reach: BTreeMap<Address, Address>,
    /// For the pipelines `catalog` and `doris-job`.
    #[serde(default)]
    pub jdbc_drivers: JdbcDrivers,
    #[serde(default)]
    pub frontend_commands: Commands,
    #[serde(default)]
    pub backend_commands: Commands,
}

/// Each is a `driver_url` of Doris: the name of a jar in every node's `jdbc_drivers` directory, or a URL.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JdbcDrivers {
    /// MySQL Connector/J, which also reads MariaDB.
    pub mysql: Option<String>,
    pub postgres: Option<String>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FrontendEntry {
    /// The MySQL protocol, usually on port 9030.
    pub query: Address,
    /// Usually on port 8030, or `https://host:8050`.
    pub http: HttpEntry,
}

/// Shell commands, run in the file's folder. `start`, `resume` and `scale` must be harmless when repeated.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Commands {
    pub kill: Option<String>,
    /// `kill` by default.
    pub stop: Option<String>,
    pub start: Option<String>,
    pub pause: Option<String>,
    pub resume: Option<String>,
    /// Makes the number of FEs or BEs `$COUNT`, with the cluster's membership to match.
    pub scale: Option<String>,
}

/// `${NAME}` takes it from the environment.
#[derive(Debug, Default, JsonSchema)]
#[schemars(with = "input::Scalar")]
pub(super) struct Password(SecretString);

impl Password {
    pub fn get_secret(&self) -> SecretString {
        self.0.clone()
    }

    pub fn build_account(&self, user: &str) -> Account {
        Account {
            user: user.to_owned(),
            password: self.0.clone(),
        }
    }
}

impl<'de> Deserialize<'de> for Password {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = Option::<String>::deserialize(deserializer)?.unwrap_or_default();
        // Any other password is literal, even if it contains `${`.
        let password = if is_variable_reference(&text) {
            expand_variables(&text, &read_environment).map_err(serde::de::Error::custom)?
        } else {
            text
        };
        secret::register(&password);
        Ok(Self(password.into()))
    }
}

impl SourceEntry {
    pub fn server(&self) -> Server {
        let account = self.password.build_account(&self.user);
        Server {
            engine: self.engine,
            address: self.address.clone(),
            account,
            tls: Some(self.resolved_tls.clone()),
        }
    }
}

impl EnvironmentFile {
    pub fn read(path: &Path) -> Result<Self, BadInput> {
        let mut file: Self = input::read_yaml(path)?;
        if file.doris.frontends.is_empty() {
            return Err(BadInput(format!(
                "{}: `doris.frontends` needs at least one entry",
                path.display()
            )));
        }
        file.path = std::path::absolute(path).map_err(BadInput::new)?;
        file.resolve_connections()
            .map_err(|error| BadInput(format!("{}: {error}", path.display())))?;
        Ok(file)
    }

    fn resolve_connections(&mut self) -> Result<(), BadInput> {
        let directory = self.path.with_file_name("");
        for source in &mut self.sources {
            source.resolved_tls = tls::resolve_source_tls(&source.tls, &directory)?;
        }
        self.doris.resolved_tls = tls::resolve_doris_tls(&self.doris, &directory)?;
        self.kafka_endpoints = self.kafka.as_ref().map(|entry| entry.resolve(&directory)).transpose()?;
        self.s3_bucket = self.s3.as_ref().map(S3Entry::resolve).transpose()?;
        Ok(())
    }

    pub fn get_s3_bucket(&self) -> Option<&S3Bucket> {
        self.s3_bucket.as_ref()
    }

    pub fn get_kafka_endpoints(&self) -> Option<&KafkaEndpoints> {
        self.kafka_endpoints.as_ref()
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    pub fn sources_of(&self, engine: Engine) -> impl Iterator<Item = &SourceEntry> {
        self.sources.iter().filter(move |source| source.engine == engine)
    }

    /// The source servers that `request` uses.
    pub(super) fn list_servers(&self, request: &Request) -> Vec<Server> {
        let entries = request
            .sources
            .iter()
            .flat_map(|&engine| self.sources_of(engine).take(request.cluster.sources()));
        entries.map(SourceEntry::server).collect()
    }

    /// The cluster by the FEs in the file, with no BE.
    pub fn doris(&self) -> Doris {
        let frontend = |entry: &FrontendEntry| Frontend {
            query: entry.query.clone(),
            http: entry.http.get_address(),
        };
        let account = self.doris.password.build_account(&self.doris.user);
        Doris {
            frontends: self.doris.frontends.iter().map(frontend).collect(),
            backends: Vec::new(),
            account,
            tls: self.doris.resolved_tls.clone(),
        }
    }

    pub(super) fn commands(&self, role: Role) -> Vec<&Commands> {
        match role {
            Role::Source => self.sources.iter().map(|source| &source.commands).collect(),
            Role::Frontend => vec![&self.doris.frontend_commands],
            Role::Backend => vec![&self.doris.backend_commands],
            Role::Broker => self.kafka.iter().map(|kafka| &kafka.commands).collect(),
        }
    }

    pub fn can(&self, capability: Capability) -> bool {
        let all = |role, has: fn(&Commands) -> bool| self.commands(role).into_iter().all(has);
        match capability {
            Capability::Kill(role) => all(role, |commands| commands.kill.is_some() && commands.start.is_some()),
            Capability::Pause(role) => all(role, |commands| commands.pause.is_some() && commands.resume.is_some()),
            Capability::Scale(role) => {
                matches!(role, Role::Frontend | Role::Backend) && all(role, |commands| commands.scale.is_some())
            }
            Capability::DisturbSource => self.disposable,
            Capability::FailOver => {
                let replicated = self.sources.iter().all(|source| source.replica.is_some());
                self.disposable && replicated && self.can(Capability::Kill(Role::Source))
            }
            Capability::Throttle(_) | Capability::ControlTarget | Capability::ProxyKafka => false,
        }
    }

    pub fn check(&self, request: &Request) -> Result<(), BadInput> {
        let wanted = request.cluster.sources();
        let cause = if let Some(engine) = request
            .sources
            .iter()
            .find(|&&engine| self.sources_of(engine).count() < wanted)
        {
            format!("it lists fewer than {wanted} {engine} source(s); choose another with --source")
        } else if let Some(name) = request.source_settings.keys().next() {
            format!("the scenario sets `{name}` on the source, and settings of your own servers are never changed")
        } else if request.kafka.is_some() && self.kafka.is_none() {
            "the pipeline needs Kafka; name your brokers under `kafka`".to_owned()
        } else if request.needs_s3 && self.s3.is_none() {
            "the pipeline passes files through S3; name your bucket under `s3`".to_owned()
        } else if request.cluster.max_versions.is_some() {
            "`cluster.max_versions` is a setting of doris-sim; use `--env local`".to_owned()
        } else if request.cluster.replica_source && !self.can(Capability::FailOver) {
            "a source replica needs `disposable: true`, and each source's `replica`, `kill` and `start`".to_owned()
        } else {
            return Ok(());
        };
        Err(BadInput(format!("{}: {cause}", self.name())))
    }
}

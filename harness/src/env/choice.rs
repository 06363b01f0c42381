//! The kinds of environment, and how each is checked, started and cleaned.

use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use super::containers::{self, Containers};
use super::external::{EnvironmentFile, External, leftovers, unclaimed};
use super::kafka::{self, KafkaRequest};
use super::local::{self, Local};
use super::provider::Provider;
use super::s3::find_seaweedfs;
use super::{Capability, Environment, Request};
use crate::engine::Engine;
use crate::input::BadInput;
use crate::process::Supervisor;

/// The value of `--env`.
#[derive(Clone, Debug, Default)]
pub enum Choice {
    /// Private server processes, and doris-sim.
    #[default]
    Local,
    /// The official images, unless the settings name others.
    Containers(Arc<containers::Settings>),
    /// The user's own servers.
    External(Arc<EnvironmentFile>),
}

impl Choice {
    pub fn parse(text: &str) -> Result<Self, BadInput> {
        if let Some((_, file)) = text
            .split_once(':')
            .filter(|(name, _)| name.eq_ignore_ascii_case("containers"))
        {
            return Ok(Self::Containers(Arc::new(containers::Settings::read(Path::new(file))?)));
        }
        match text.to_lowercase().as_str() {
            "local" => Ok(Self::Local),
            "containers" => Ok(Self::Containers(Arc::default())),
            _ if text.contains(['/', '.']) || Path::new(text).is_file() => {
                Ok(Self::External(Arc::new(EnvironmentFile::read(Path::new(text))?)))
            }
            _ => Err(BadInput::unknown("environment", text, ["local", "containers"])),
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Local => "local".into(),
            Self::Containers(settings) => settings.name(),
            Self::External(file) => file.name(),
        }
    }

    pub fn can(&self, capability: Capability) -> bool {
        match self {
            Self::Local => true,
            Self::Containers(_) => containers::can(capability),
            Self::External(file) => file.can(capability),
        }
    }

    /// Whether it has, or can start, a source of this engine.
    pub fn offers(&self, engine: Engine) -> bool {
        !matches!(self, Self::External(file) if file.sources_of(engine).next().is_none())
    }

    /// Whether connectors run on the user's own Connect cluster.
    pub fn has_external_connect(&self) -> bool {
        let Self::External(file) = self else { return false };
        file.get_kafka_endpoints().is_some_and(|kafka| kafka.connect.is_some())
    }

    /// Whether it can provide Java on a host that has none.
    pub fn has_java(&self) -> bool {
        matches!(self, Self::Containers(_))
    }

    /// Finds what would keep `request` from being met, starting nothing.
    pub fn check(&self, request: &Request) -> Result<()> {
        match self {
            Self::Local => {
                for &engine in &request.sources {
                    local::Binaries::find(engine)?;
                }
                if request.needs_s3 {
                    find_seaweedfs()?;
                }
            }
            Self::Containers(settings) => containers::check(settings, request)?,
            Self::External(file) => file.check(request)?,
        }
        let Some(KafkaRequest { needs_connect, .. }) = request.kafka else {
            return Ok(());
        };
        let needs_installation = match self {
            Self::Local => true,
            Self::Containers(settings) => needs_connect && !settings.has_connect_image(),
            Self::External(_) => needs_connect && !self.has_external_connect(),
        };
        if needs_installation {
            kafka::check_installation(needs_connect)?;
        }
        Ok(())
    }

    pub async fn up(&self, supervisor: &Arc<Supervisor>, request: &Request) -> Result<Environment> {
        let provider: Box<dyn Provider> = match self {
            Self::Local => Box::new(Local::start(supervisor.clone(), request).await?),
            Self::Containers(settings) => Box::new(Containers::start(settings, supervisor, request).await?),
            Self::External(file) => Box::new(External::start(file, supervisor, request).await?),
        };
        Environment::up(provider, request).await
    }

    /// Removes what one run, or else every dead run, left that no ledger on this machine need know of.
    pub async fn clean(&self, run: Option<&str>, removed: &dyn Fn(String)) -> Result<()> {
        match self {
            Self::Local => Ok(()),
            Self::Containers(_) => containers::leftovers::remove(run, removed).await,
            Self::External(file) => leftovers::remove(file, run, removed).await,
        }
    }

    /// What [`Self::clean`] leaves although it looks like a run's, each with the way to remove it.
    pub async fn describe_unclaimed(&self, run: Option<&str>) -> Result<Vec<String>> {
        match self {
            Self::Local | Self::Containers(_) => Ok(Vec::new()),
            Self::External(file) => unclaimed::describe_unclaimed(file, run).await,
        }
    }
}

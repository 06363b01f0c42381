//! The images and limits of the containers.

mod keys;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Deserializer, de};
use testcontainers::core::ImageReference;

use crate::engine::Engine;
use crate::input::{self, BadInput, Size};

const LEAST_MEMORY: u64 = 256 << 20;

/// The file of `--env containers:FILE`. Every key is optional.
#[derive(Debug, Default)]
pub struct Settings {
    entries: HashMap<Kind, Entry>,
    /// Where Java comes from, for Flink on a host that has none.
    java_image: Option<ImageReference>,
    /// Where Kafka Connect and Debezium come from, in place of the host's installation.
    pub(super) connect_image: Option<ImageReference>,
    /// Needed when the engine is on another machine.
    pub(super) publish_on_all_interfaces: bool,
    path: Option<PathBuf>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
struct Entry {
    #[serde(deserialize_with = "image")]
    image: Option<ImageReference>,
    #[serde(deserialize_with = "memory")]
    memory: Option<u64>,
    #[serde(deserialize_with = "cpus")]
    cpus: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Source(Engine),
    Frontend,
    Backend,
    Broker,
    /// Only for FE and BE images made of doris-sim, whose nodes keep everything in one store.
    Store,
}

/// What one container is made from, and may use.
#[derive(Clone, Debug)]
pub struct Shape {
    pub image: ImageReference,
    pub memory_bytes: u64,
    pub cpus: Option<f64>,
}

impl Settings {
    pub fn read(path: &Path) -> Result<Self, BadInput> {
        Ok(Self {
            path: Some(path.to_owned()),
            ..input::read_yaml(path)?
        })
    }

    pub fn name(&self) -> String {
        match self.path.as_deref().and_then(Path::file_name) {
            Some(file) => format!("containers:{}", file.to_string_lossy()),
            None => "containers".into(),
        }
    }

    pub fn has_store(&self) -> bool {
        self.entries.contains_key(&Kind::Store)
    }

    pub fn has_connect_image(&self) -> bool {
        self.connect_image.is_some()
    }

    pub fn shape(&self, kind: Kind) -> Shape {
        let entry = self.entries.get(&kind);
        let (image, gib) = match kind {
            Kind::Source(engine) => (engine.get_database().get_distribution().default_image, 3),
            Kind::Frontend => ("apache/doris:fe-4.1.5", 3),
            Kind::Backend => ("apache/doris:be-4.1.5", 4),
            Kind::Broker => ("apache/kafka:4.4.0", 2),
            Kind::Store => ("cdcbench-stand-in/doris-sim-store", 3),
        };
        Shape {
            image: entry
                .and_then(|entry| entry.image.clone())
                .unwrap_or_else(|| default_image(image)),
            memory_bytes: entry.and_then(|entry| entry.memory).unwrap_or(gib << 30),
            cpus: entry.and_then(|entry| entry.cpus),
        }
    }

    pub(super) fn java_image(&self) -> ImageReference {
        self.java_image
            .clone()
            .unwrap_or_else(|| default_image("eclipse-temurin:25-jre"))
    }

    /// The kinds of container that a run on these sources has.
    pub fn kinds(&self, sources: &[Engine]) -> Vec<Kind> {
        let sources = sources.iter().copied().map(Kind::Source);
        sources
            .chain([Kind::Frontend, Kind::Backend])
            .chain(self.has_store().then_some(Kind::Store))
            .collect()
    }

    /// The values in effect, for a run's result.
    pub(super) fn effective(&self, kinds: &[Kind]) -> BTreeMap<String, String> {
        let mut values = BTreeMap::new();
        for &kind in kinds {
            let Shape {
                image,
                memory_bytes,
                cpus,
            } = self.shape(kind);
            let key = |name: &str| format!("containers.{}.{name}", kind.key());
            values.insert(key("image"), image.to_string());
            values.insert(key("memory"), format!("{}MiB", memory_bytes >> 20));
            values.extend(cpus.map(|cpus| (key("cpus"), cpus.to_string())));
        }
        values
    }
}

impl Kind {
    fn list_all() -> impl Iterator<Item = Self> {
        let sources = Engine::ALL.into_iter().map(Self::Source);
        sources.chain([Self::Frontend, Self::Backend, Self::Broker, Self::Store])
    }

    /// As the file spells it.
    pub fn key(self) -> &'static str {
        match self {
            Self::Source(engine) => engine.name(),
            Self::Frontend => "frontend",
            Self::Backend => "backend",
            Self::Broker => "kafka",
            Self::Store => "doris_sim_store",
        }
    }
}

fn default_image(name: &str) -> ImageReference {
    name.parse().expect("the default images are well formed")
}

fn image<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<ImageReference>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let bad = |_| de::Error::custom(format!("`{text}` is not an image; write it as in mariadb:11.4"));
    text.trim().parse::<ImageReference>().map(Some).map_err(bad)
}

fn memory<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    match Size::deserialize(deserializer)? {
        Size(bytes @ LEAST_MEMORY..) => Ok(Some(bytes.min(i64::MAX as u64))),
        size => Err(de::Error::custom(format!(
            "{size} of memory is under the least, 256MiB; write it as in 4GiB"
        ))),
    }
}

fn cpus<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<f64>, D::Error> {
    let cpus = f64::deserialize(deserializer)?;
    let bad = || de::Error::custom(format!("{cpus} CPUs is not from 0.01 to 1024"));
    (0.01..=1024.0).contains(&cpus).then_some(Some(cpus)).ok_or_else(bad)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Settings, BadInput> {
        input::parse_yaml(text, "c.yaml")
    }

    #[test]
    fn what_the_file_leaves_out_keeps_its_default() {
        let settings = parse("backend: {memory: 8 GiB, cpus: 2}\nmysql: {image: 'registry.example:5000/mysql:8.0'}");
        let settings = settings.unwrap();
        let values = settings.effective(&settings.kinds(&[Engine::Mysql]));
        let values: Vec<_> = values.iter().map(|(key, value)| format!("{key}={value}")).collect();
        let expected = [
            "containers.backend.cpus=2",
            "containers.backend.image=apache/doris:be-4.1.5",
            "containers.backend.memory=8192MiB",
            "containers.frontend.image=apache/doris:fe-4.1.5",
            "containers.frontend.memory=3072MiB",
            "containers.mysql.image=registry.example:5000/mysql:8.0",
            "containers.mysql.memory=3072MiB",
        ];
        assert_eq!(values, expected);
    }

    #[test]
    fn a_bad_value_is_named_with_its_file() {
        for (text, cause) in [
            ("backend: {memory: 4}", "4B of memory"),
            ("backend: {cpus: 0}", "0 CPUs"),
            ("backend: {image: 'Doris BE'}", "`Doris BE` is not an image"),
            ("backends: {}", "the nearest is `backend`"),
        ] {
            let message = parse(text).unwrap_err().0;
            assert!(message.starts_with("c.yaml:1:") && message.contains(cause), "{message}");
        }
    }
}

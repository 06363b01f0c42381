//! Values that may differ from one source engine to another.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use clap::ValueEnum;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::MapAccessDeserializer;
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::engine::Engine;
use crate::input::Scalar;

/// MySQL takes what is written for MariaDB unless it has an entry of its own.
fn entry<T>(entries: &BTreeMap<Engine, T>, engine: Engine) -> Option<&T> {
    entries
        .get(&engine)
        .or_else(|| entries.get(&engine.get_database().get_fallback_engine()?))
}

/// One text for all engines, or a text under each engine's name.
#[derive(Clone, Debug, JsonSchema)]
#[schemars(untagged)]
pub enum PerSource {
    All(String),
    Each(BTreeMap<Engine, String>),
}

impl PerSource {
    pub fn of(&self, engine: Engine) -> Option<&str> {
        match self {
            Self::All(text) => Some(text),
            Self::Each(texts) => entry(texts, engine).map(String::as_str),
        }
    }
}

impl<'de> Deserialize<'de> for PerSource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;
        impl<'de> Visitor<'de> for Either {
            type Value = PerSource;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("text, or text under mariadb, mysql and postgres")
            }
            fn visit_str<E: de::Error>(self, text: &str) -> Result<PerSource, E> {
                Ok(PerSource::All(text.to_owned()))
            }
            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<PerSource, A::Error> {
                BTreeMap::deserialize(MapAccessDeserializer::new(map)).map(PerSource::Each)
            }
        }
        deserializer.deserialize_any(Either)
    }
}

/// Server settings. Those under an engine's name are for it alone.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    all: BTreeMap<String, Scalar>,
    each: BTreeMap<Engine, BTreeMap<String, Scalar>>,
}

impl Settings {
    pub fn of(&self, engine: Engine) -> BTreeMap<String, String> {
        let settings = self.all.iter().chain(entry(&self.each, engine).into_iter().flatten());
        settings.map(|(name, value)| (name.clone(), value.0.clone())).collect()
    }
}

impl<'de> Deserialize<'de> for Settings {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries;
        impl<'de> Visitor<'de> for Entries {
            type Value = Settings;
            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("server settings")
            }
            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Settings, A::Error> {
                let mut settings = Settings::default();
                while let Some(key) = map.next_key::<String>()? {
                    match Engine::from_str(&key, true) {
                        Ok(engine) => drop(settings.each.insert(engine, map.next_value()?)),
                        Err(_) => drop(settings.all.insert(key, map.next_value()?)),
                    }
                }
                Ok(settings)
            }
        }
        deserializer.deserialize_map(Entries)
    }
}

impl JsonSchema for Settings {
    fn schema_name() -> Cow<'static, str> {
        "Settings".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object"})
    }
}

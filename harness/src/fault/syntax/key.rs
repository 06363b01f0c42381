//! A key of a fault's entry, with the type of its value.

use std::fmt;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::{self, DeserializeOwned, DeserializeSeed, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::Value;

use crate::input::Span;

/// A key whose value is a `T`.
pub struct Key<T> {
    pub definition: KeyDefinition,
    value_type: PhantomData<T>,
}

/// A [`Key`] with its type erased.
#[derive(Clone, Copy)]
pub struct KeyDefinition {
    pub name: &'static str,
    description: &'static str,
    scalar_type: ScalarType,
    /// Whether the value is a time that keeps its proportion to the step when `load.for` changes.
    pub scales_with_step: bool,
    /// Validates a scalar and returns its canonical form, which the workload digest hashes.
    normalize: fn(Value) -> serde_json::Result<Value>,
    create_value_schema: fn(&mut SchemaGenerator) -> Schema,
}

#[derive(Clone, Copy)]
enum ScalarType {
    Text,
    Integer,
    Boolean,
}

impl<T: Serialize + DeserializeOwned + JsonSchema> Key<T> {
    const fn new(name: &'static str, description: &'static str, scalar_type: ScalarType) -> Self {
        let definition = KeyDefinition {
            name,
            description,
            scalar_type,
            scales_with_step: false,
            normalize: |scalar| serde_json::to_value(T::deserialize(scalar)?),
            create_value_schema: SchemaGenerator::subschema_for::<Option<T>>,
        };
        Self {
            definition,
            value_type: PhantomData,
        }
    }

    pub const fn from_text(name: &'static str, description: &'static str) -> Self {
        Self::new(name, description, ScalarType::Text)
    }

    pub const fn from_integer(name: &'static str, description: &'static str) -> Self {
        Self::new(name, description, ScalarType::Integer)
    }

    pub const fn from_boolean(name: &'static str, description: &'static str) -> Self {
        Self::new(name, description, ScalarType::Boolean)
    }
}

impl Key<Span> {
    pub const fn with_step_scaling(mut self) -> Self {
        self.definition.scales_with_step = true;
        self
    }
}

impl KeyDefinition {
    pub fn create_schema(&self, generator: &mut SchemaGenerator) -> Schema {
        let mut schema = (self.create_value_schema)(generator);
        schema.insert("description".to_owned(), self.description.into());
        schema
    }
}

/// Reads the key's value in canonical form, or `None` for a null.
impl<'de> DeserializeSeed<'de> for &KeyDefinition {
    type Value = Option<Value>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_option(ValueVisitor(self))
    }
}

/// It validates inside the visitor, since only an error raised there gets the value's position in the file.
struct ValueVisitor<'a>(&'a KeyDefinition);

impl ValueVisitor<'_> {
    fn normalize<E: de::Error>(self, scalar: impl Into<Value>) -> Result<Option<Value>, E> {
        (self.0.normalize)(scalar.into()).map(Some).map_err(E::custom)
    }
}

impl<'de> Visitor<'de> for ValueVisitor<'_> {
    type Value = Option<Value>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a single value")
    }

    fn visit_none<E: de::Error>(self) -> Result<Self::Value, E> {
        Ok(None)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        match self.0.scalar_type {
            ScalarType::Text => deserializer.deserialize_str(self),
            ScalarType::Integer => deserializer.deserialize_u64(self),
            ScalarType::Boolean => deserializer.deserialize_bool(self),
        }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        self.normalize(text)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self::Value, E> {
        self.normalize(number)
    }

    fn visit_bool<E: de::Error>(self, flag: bool) -> Result<Self::Value, E> {
        self.normalize(flag)
    }
}

/// Defines an enum whose variants a scenario writes in kebab case. The workload digest hashes those keywords.
macro_rules! define_keywords {
    ($(#[$doc:meta])* enum $name:ident $body:tt) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum, schemars::JsonSchema, serde::Serialize)]
        #[serde(rename_all = "kebab-case")]
        pub(in crate::fault) enum $name $body

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                crate::input::keyword(deserializer)
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
                serde::Serialize::serialize(self, formatter)
            }
        }
    };
}

pub(crate) use define_keywords;

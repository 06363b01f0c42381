//! The keys and values of one entry.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::key::{Key, KeyDefinition};
use crate::input::{BadInput, Span};

/// Each value is in the canonical form of its key's type.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub(in crate::fault) struct Arguments(Map<String, Value>);

impl Arguments {
    pub fn insert(&mut self, key: &KeyDefinition, value: Value) {
        self.0.insert(key.name.to_owned(), value);
    }

    pub fn contains(&self, key: &KeyDefinition) -> bool {
        self.0.contains_key(key.name)
    }

    pub fn take<T: DeserializeOwned>(&mut self, key: &Key<T>) -> Option<T> {
        let value = self.0.remove(key.definition.name)?;
        Some(T::deserialize(value).expect("the key's type has produced this value"))
    }

    /// For the key that selected the kind.
    pub fn take_subject<T: DeserializeOwned>(&mut self, key: &Key<T>) -> T {
        self.take(key).expect("a kind parses only entries that have its key")
    }

    /// `example` is a valid value, for the error message.
    pub fn take_required<T: DeserializeOwned>(&mut self, key: &Key<T>, example: &str) -> Result<T, BadInput> {
        let name = key.definition.name;
        self.take(key)
            .ok_or_else(|| BadInput(format!("this fault also needs a key such as `{name}: {example}`")))
    }

    /// Multiplies the time under `key`, if there is one.
    pub fn scale_time(&mut self, key: &KeyDefinition, factor: f64) -> Result<(), BadInput> {
        if let Some(Value::String(text)) = self.0.get_mut(key.name) {
            let mut span: Span = text.parse()?;
            span.scale(factor)?;
            *text = span.to_string();
        }
        Ok(())
    }
}

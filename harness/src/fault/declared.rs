//! Reads one entry of a scenario with the keys of the registered kinds of fault.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_saphyr::Spanned;

use super::definition::{Entry, FaultKind};
use super::kind::REGISTRY;
use super::syntax::{Arguments, KeyDefinition};
use super::trigger::SHARED_OPTIONS;
use crate::input::{BadInput, from_text};

/// One entry of `during:` or `during_snapshot:`.
#[derive(Clone, Debug)]
pub struct Declared {
    arguments: Arguments,
    pub(super) entry: Entry,
    /// The line of the key that selects the kind, counted from 1.
    pub(super) line: u64,
}

impl Declared {
    /// For a step whose length is multiplied by `factor`: the fault keeps its relative start and length.
    pub fn scale_time(&mut self, factor: f64) -> Result<(), BadInput> {
        for key in list_options().filter(|key| key.scales_with_step) {
            self.arguments.scale_time(key, factor)?;
        }
        self.entry = parse_entry(self.arguments.clone())?;
        Ok(())
    }
}

fn list_options() -> impl Iterator<Item = &'static KeyDefinition> {
    let own_options = REGISTRY.iter().flat_map(|kind| kind.options);
    SHARED_OPTIONS.iter().chain(own_options)
}

fn list_keys() -> impl Iterator<Item = &'static KeyDefinition> {
    REGISTRY.iter().map(|kind| &kind.key).chain(list_options())
}

fn select_kind(arguments: &Arguments) -> Result<&'static FaultKind, BadInput> {
    let mut named_kinds = REGISTRY.iter().filter(|kind| arguments.contains(&kind.key));
    let Some(kind) = named_kinds.next() else {
        let names = Vec::from_iter(REGISTRY.iter().map(|kind| kind.key.name)).join(", ");
        return Err(BadInput(format!("this entry names no fault; add one of: {names}")));
    };
    match named_kinds.next() {
        Some(other_kind) => Err(BadInput(format!(
            "`{}` and `{}` each need an entry of their own",
            kind.key.name, other_kind.key.name
        ))),
        None => Ok(kind),
    }
}

fn parse_entry(mut arguments: Arguments) -> Result<Entry, BadInput> {
    let kind = select_kind(&arguments)?;
    let entry = (kind.parse)(&mut arguments)?;
    match list_options().find(|key| arguments.contains(key)) {
        Some(unused_key) => Err(BadInput(format!(
            "`{}` does not go with this `{}` fault",
            unused_key.name, kind.key.name
        ))),
        None => Ok(entry),
    }
}

struct RegisteredKey(&'static KeyDefinition);

impl<'de> Deserialize<'de> for RegisteredKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        from_text(deserializer, |name| match list_keys().find(|key| key.name == name) {
            Some(key) => Ok(Self(key)),
            None => Err(BadInput::unknown("key", name, list_keys().map(|key| key.name))),
        })
    }
}

/// It parses inside the visitor, since only an error raised there gets the entry's position in the file.
struct EntryVisitor;

impl<'de> Visitor<'de> for EntryVisitor {
    type Value = Declared;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a fault, such as {at: 5s, kill: pipeline, restart_after: 1s}")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Declared, A::Error> {
        let mut arguments = Arguments::default();
        let mut line = 0;
        while let Some(spanned_key) = map.next_key::<Spanned<RegisteredKey>>()? {
            let RegisteredKey(key) = spanned_key.value;
            let Some(value) = map.next_value_seed(key)? else {
                continue;
            };
            arguments.insert(key, value);
            if REGISTRY.iter().any(|kind| kind.key.name == key.name) {
                line = spanned_key.defined.line();
            }
        }
        let entry = parse_entry(arguments.clone()).map_err(de::Error::custom)?;
        Ok(Declared { arguments, entry, line })
    }
}

impl<'de> Deserialize<'de> for Declared {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(EntryVisitor)
    }
}

impl Serialize for Declared {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.arguments.serialize(serializer)
    }
}

impl JsonSchema for Declared {
    fn schema_name() -> Cow<'static, str> {
        "Fault".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let properties: serde_json::Map<_, _> = list_keys()
            .map(|key| (key.name.to_owned(), key.create_schema(generator).to_value()))
            .collect();
        json_schema!({
            "type": "object",
            "additionalProperties": false,
            "properties": properties,
            "description": "A fault: one key that names it, and its options.",
        })
    }
}

#[cfg(test)]
mod tests;

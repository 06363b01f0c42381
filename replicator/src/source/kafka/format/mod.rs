//! From a message's bytes to a [`Change`]. No I/O, and no state but caches.

mod added_column;
mod canal;
mod connect_schema;
mod debezium;
mod encoding;
mod json;
mod layout;
mod number;
mod postgres_text;
mod source_type;
mod temporal;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub use self::added_column::describe_added_column;
use self::connect_schema::{RowSchema, SchemaCache};
use self::layout::Tables;
use super::Settings;
use super::change::{Decoded, ProducerId};
use crate::config::MessageFormat;
use crate::model::TableName;

#[derive(Clone, Copy, Default)]
pub struct RawMessage<'a> {
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    /// Whether it has Debezium's header for the first half of a key change.
    pub has_new_key: bool,
}

/// Why a message cannot be applied.
#[derive(Debug)]
pub struct DecodeError {
    pub cause: String,
    /// What makes the same message readable, if anything does.
    pub remedy: Option<String>,
}

type DecodeResult<T> = Result<T, DecodeError>;

impl DecodeError {
    fn new(cause: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            remedy: None,
        }
    }

    fn with_remedy(cause: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self {
            cause: cause.into(),
            remedy: Some(remedy.into()),
        }
    }

    fn add_context(mut self, context: impl std::fmt::Display) -> Self {
        self.cause = format!("{context}: {}", self.cause);
        self
    }
}

impl From<serde_json::Error> for DecodeError {
    fn from(error: serde_json::Error) -> Self {
        // The text of a type error quotes the value, and rows stay out of logs.
        if error.is_data() {
            return Self::new(format!(
                "a member has an unexpected JSON type, at byte {}",
                error.column()
            ));
        }
        Self::new(format!("it is not valid JSON: {error}"))
    }
}

/// Decodes the messages of one topic.
pub struct Decoder {
    settings: Arc<Settings>,
    tables: Tables,
    value_schemas: SchemaCache<RowSchema>,
    key_schemas: SchemaCache<()>,
    /// The MySQL and MariaDB connectors that the messages have named, in order of appearance.
    connectors: Vec<(ProducerId, String)>,
}

impl Decoder {
    pub fn new(settings: Arc<Settings>) -> Self {
        Self {
            settings,
            tables: Tables::default(),
            value_schemas: SchemaCache::default(),
            key_schemas: SchemaCache::default(),
            connectors: Vec::new(),
        }
    }

    pub fn list_connectors(&self) -> &[(ProducerId, String)] {
        &self.connectors
    }

    /// The unselected tables that messages have named since the last call.
    pub fn take_skipped_tables(&mut self) -> Vec<TableName> {
        std::mem::take(&mut self.tables.skipped)
    }

    /// `None` for a message that changes no selected table, such as a tombstone or a heartbeat.
    pub fn decode(&mut self, message: RawMessage) -> DecodeResult<Option<Decoded>> {
        let Some(value) = message.value.filter(|value| !value.is_empty()) else {
            return Ok(None);
        };
        check_size(value, &self.settings)?;
        match self.settings.kafka.format {
            MessageFormat::DebeziumJson => debezium::decode(self, message, value),
            MessageFormat::CanalJson => canal::decode(self, value),
        }
    }
}

pub fn check_size(value: &[u8], settings: &Settings) -> DecodeResult<()> {
    let max_bytes = settings.kafka.max_message_bytes;
    if value.len() > max_bytes {
        return Err(DecodeError::with_remedy(
            format!("it has {} bytes, and the limit is {max_bytes}", value.len()),
            "raise `scan.message.max-bytes`",
        ));
    }
    Ok(())
}

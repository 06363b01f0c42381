//! Decodes Debezium JSON, with or without schemas, and Canal JSON.
//!
//! It shares no code with the replicator's decoder, so that one mistake cannot hide on both sides.

use std::collections::HashMap;

use anyhow::{Context, Result, bail};
use cdcbench_checker::TableName;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::value::{FieldSchema, Value};

pub struct Message {
    /// The source table.
    pub table: TableName,
    pub changes: Vec<Change>,
}

#[derive(Debug, PartialEq)]
pub enum Change {
    /// `before` has the earlier values of those columns for which the message gives them.
    Upsert {
        before: Row,
        after: Row,
    },
    Delete(Row),
    Truncate,
}

#[derive(Debug, Default, PartialEq)]
pub struct Row(HashMap<String, Value>);

impl Row {
    fn decode(raw_row: Option<RawRow>, schema: &[FieldSchema]) -> Self {
        let decode_column = |(name, json): (String, &RawValue)| {
            let value = Value::decode(json, schema.iter().find(|column| column.field == name));
            (name, value)
        };
        Self(raw_row.into_iter().flatten().map(decode_column).collect())
    }

    pub fn get_value(&self, column: &str) -> Option<&Value> {
        self.0.get(column)
    }

    pub fn list_columns(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }
}

type RawRow<'a> = HashMap<String, &'a RawValue>;

/// The fields of both formats.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Envelope<'a> {
    #[serde(borrow)]
    schema: Option<&'a RawValue>,
    payload: Option<Box<Envelope<'a>>>,

    op: Option<String>,
    source: Option<DebeziumSource>,
    before: Option<RawRow<'a>>,
    after: Option<RawRow<'a>>,

    #[serde(rename = "type")]
    canal_type: Option<String>,
    database: Option<String>,
    table: Option<String>,
    data: Option<Vec<RawRow<'a>>>,
    old: Option<Vec<Option<RawRow<'a>>>>,
}

#[derive(Deserialize)]
struct DebeziumSource {
    db: Option<String>,
    /// PostgreSQL's tables are named by their schema.
    schema: Option<String>,
    table: Option<String>,
}

#[derive(Default)]
pub struct Decoder {
    /// The latest schema of each topic as JSON, and its columns. Each message repeats it.
    schemas: HashMap<String, (String, Vec<FieldSchema>)>,
}

impl Decoder {
    /// `None` for a message that changes no row, such as a tombstone or a schema change.
    pub fn decode_message(&mut self, topic: &str, payload: Option<&[u8]>) -> Result<Option<Message>> {
        let Some(payload) = payload else { return Ok(None) };
        let mut envelope: Envelope = serde_json::from_slice(payload)?;
        let mut columns = &[][..];
        if let Some(inner) = envelope.payload.take() {
            if let Some(schema) = envelope.schema {
                columns = self.decode_columns(topic, schema.get())?;
            }
            envelope = *inner;
        }
        if envelope.op.is_some() {
            decode_debezium(envelope, columns)
        } else {
            decode_canal(envelope)
        }
    }

    fn decode_columns(&mut self, topic: &str, schema_json: &str) -> Result<&[FieldSchema]> {
        let is_cached = self.schemas.get(topic).is_some_and(|(json, _)| json == schema_json);
        if !is_cached {
            let envelope: FieldSchema = serde_json::from_str(schema_json)?;
            let row = envelope.fields.into_iter().find(|field| field.field == "after");
            let columns = row.unwrap_or_default().fields;
            self.schemas.insert(topic.to_owned(), (schema_json.to_owned(), columns));
        }
        Ok(&self.schemas[topic].1)
    }
}

fn decode_debezium(envelope: Envelope, columns: &[FieldSchema]) -> Result<Option<Message>> {
    let before = Row::decode(envelope.before, columns);
    let after = Row::decode(envelope.after, columns);
    let change = match envelope.op.as_deref() {
        Some("r" | "c" | "u") => Change::Upsert { before, after },
        Some("d") => Change::Delete(before),
        Some("t") => Change::Truncate,
        _ => return Ok(None),
    };
    let source = envelope.source.context("the message has no `source`")?;
    Ok(Some(Message {
        table: build_table_name(source.schema.or(source.db), source.table)?,
        changes: vec![change],
    }))
}

fn decode_canal(envelope: Envelope) -> Result<Option<Message>> {
    let rows = envelope
        .data
        .into_iter()
        .flatten()
        .map(|row| Row::decode(Some(row), &[]));
    let mut old_rows = envelope.old.into_iter().flatten();
    let build_upsert = |after| Change::Upsert {
        before: Row::decode(old_rows.next().flatten(), &[]),
        after,
    };
    let changes = match envelope.canal_type.as_deref() {
        Some("INSERT" | "UPDATE") => rows.map(build_upsert).collect(),
        Some("DELETE") => rows.map(Change::Delete).collect(),
        Some("TRUNCATE") => vec![Change::Truncate],
        _ => return Ok(None),
    };
    Ok(Some(Message {
        table: build_table_name(envelope.database, envelope.table)?,
        changes,
    }))
}

fn build_table_name(database: Option<String>, table: Option<String>) -> Result<TableName> {
    let (Some(database), Some(table)) = (database, table) else {
        bail!("the message does not name its database and table");
    };
    Ok(TableName::new(&database, &table))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decode_json(json: &str) -> Result<Option<Message>> {
        Decoder::default().decode_message("topic", Some(json.as_bytes()))
    }

    fn build_row(columns: &[(&str, &str)]) -> Row {
        let build_column = |(name, text): &(&str, &str)| (name.to_string(), Value::Other(text.to_string()));
        Row(columns.iter().map(build_column).collect())
    }

    #[test]
    fn debezium_values_are_decoded_by_their_schema_if_there_is_one() {
        let payload = r#"{"op":"d","before":{"day":31},"after":null,"source":{"db":"d","schema":"s","table":"t"}}"#;
        let schema = r#"{"fields":[{"field":"after","fields":[{"field":"day","name":"io.debezium.time.Date"}]}]}"#;

        let plain = decode_json(payload).unwrap().unwrap();
        let wrapped = decode_json(&format!(r#"{{"schema":{schema},"payload":{payload}}}"#))
            .unwrap()
            .unwrap();

        assert_eq!(plain.table, TableName::new("s", "t"));
        assert_eq!(plain.changes, [Change::Delete(build_row(&[("day", "31")]))]);
        assert_eq!(wrapped.changes, [Change::Delete(build_row(&[("day", "1970-02-01")]))]);
    }

    #[test]
    fn a_canal_message_has_several_rows() {
        let json =
            r#"{"type":"UPDATE","database":"d","table":"t","data":[{"id":"1"},{"id":"3"}],"old":[{},{"id":"2"}]}"#;

        let message = decode_json(json).unwrap().unwrap();

        let expected = Change::Upsert {
            before: build_row(&[("id", "2")]),
            after: build_row(&[("id", "3")]),
        };
        assert_eq!(message.table, TableName::new("d", "t"));
        assert_eq!(message.changes[1..], [expected]);
    }

    #[test]
    fn a_schema_change_is_skipped_and_a_malformed_message_is_an_error() {
        assert!(
            decode_json(r#"{"type":"ALTER","isDdl":true,"data":null}"#)
                .unwrap()
                .is_none()
        );
        assert!(decode_json(r#"{"schema":null,"payload":null}"#).unwrap().is_none());
        assert!(decode_json(r#"{"op":"c","after":{"id":1}}"#).is_err());
        assert!(decode_json("{").is_err());
    }
}

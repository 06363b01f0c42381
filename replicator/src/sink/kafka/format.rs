//! Keys and values as Flink CDC's Kafka sink writes them. No I/O.

use serde_json::{Value, json};

use crate::config::{KafkaSink, KeyFormat, MessageFormat};
use crate::kafka::protocol::{CellType, StreamColumn, StreamSchema, TimestampFormat};
use crate::model::{Cell, ColumnType, Row};
use crate::sink::SHARD_COLUMN;
use crate::sink::changelog::StreamName;

/// Flink's CSV writer quotes any longer text.
const MAX_UNQUOTED_CSV_LENGTH: usize = 24;

/// Formats the messages of one stream, while it has one schema.
pub struct MessageFormatter {
    fields: Vec<Field>,
    key: Vec<usize>,
    key_format: KeyFormat,
    value_format: MessageFormat,
    value_timestamp_format: TimestampFormat,
    key_timestamp_format: TimestampFormat,
    /// The key up to its first cell.
    key_start: Vec<u8>,
    shard: Option<String>,
    /// The shard's member with a comma before it, or nothing.
    shard_member: String,
    /// The value up to its first row.
    value_start: String,
    /// The value after its operation.
    value_end: String,
}

struct Field {
    /// `"name":`
    prefix: String,
    cell_type: CellType,
}

impl MessageFormatter {
    pub fn new(sink: &KafkaSink, name: &StreamName, schema: &StreamSchema) -> Self {
        let build_field = |(column, cell_type): (&StreamColumn, CellType)| Field {
            prefix: format!("{}:", json!(column.name)),
            cell_type,
        };
        let is_member_taken = schema.key.iter().any(|&index| schema.columns[index].name == "TableId");
        let table_member = if is_member_taken { "_cdc_table" } else { "TableId" };
        let mut key_start = Vec::new();
        match sink.key_format {
            KeyFormat::Json => {
                key_start.extend(format!(r#"{{"{table_member}":{}"#, json!(name.table_id.to_string())).bytes())
            }
            KeyFormat::Csv => write_csv_text(&name.table_id.to_string(), &mut key_start),
        }
        let format_shard = |shard| format!(r#","{SHARD_COLUMN}":{}"#, json!(shard));
        let (value_start, value_end) = format_envelope(sink, name, schema);
        let columns = schema.columns.iter().zip(schema.list_cell_types());
        Self {
            fields: columns.map(build_field).collect(),
            key: schema.key.clone(),
            key_format: sink.key_format,
            value_format: sink.value_format,
            value_timestamp_format: sink.value_timestamp_format,
            key_timestamp_format: sink.key_timestamp_format,
            key_start,
            shard: name.shard.clone(),
            shard_member: name.shard.as_ref().map(format_shard).unwrap_or_default(),
            value_start,
            value_end,
        }
    }

    /// A control record has no row, and so no key cells.
    pub fn write_key(&self, row: Option<Row>, out: &mut Vec<u8>) {
        out.extend_from_slice(&self.key_start);
        for &index in &self.key {
            let Some(cell) = row.and_then(|row| row.cells().nth(index)) else {
                break;
            };
            out.push(b',');
            let field = &self.fields[index];
            match self.key_format {
                KeyFormat::Json => field.write(cell, self.key_timestamp_format, out),
                KeyFormat::Csv => write_csv_cell(field.cell_type, cell, out),
            }
        }
        match (self.key_format, &self.shard) {
            (KeyFormat::Json, _) => {
                out.extend_from_slice(self.shard_member.as_bytes());
                out.push(b'}');
            }
            (KeyFormat::Csv, Some(shard)) => {
                out.push(b',');
                write_csv_text(shard, out);
            }
            (KeyFormat::Csv, None) => {}
        }
    }

    pub fn write_value(&self, before: Option<Row>, after: Option<Row>, out: &mut Vec<u8>) {
        out.extend_from_slice(self.value_start.as_bytes());
        match self.value_format {
            MessageFormat::DebeziumJson => {
                self.write_row(before, out);
                out.extend_from_slice(br#","after":"#);
                self.write_row(after, out);
                out.extend_from_slice(match (before, after) {
                    (None, _) => br#","op":"c""#,
                    (Some(_), Some(_)) => br#","op":"u""#,
                    (Some(_), None) => br#","op":"d""#,
                });
            }
            MessageFormat::CanalJson => {
                self.write_array(before.filter(|_| after.is_some()), out);
                out.extend_from_slice(br#","data":"#);
                self.write_array(after.or(before), out);
                out.extend_from_slice(match (before, after) {
                    (None, _) => br#","type":"INSERT""#,
                    (Some(_), Some(_)) => br#","type":"UPDATE""#,
                    (Some(_), None) => br#","type":"DELETE""#,
                });
            }
        }
        out.extend_from_slice(self.value_end.as_bytes());
    }

    fn write_array(&self, row: Option<Row>, out: &mut Vec<u8>) {
        if row.is_none() {
            return out.extend_from_slice(b"null");
        }
        out.push(b'[');
        self.write_row(row, out);
        out.push(b']');
    }

    fn write_row(&self, row: Option<Row>, out: &mut Vec<u8>) {
        let Some(row) = row else {
            return out.extend_from_slice(b"null");
        };
        let mut separator = b'{';
        for (field, cell) in self.fields.iter().zip(row.cells()) {
            out.push(separator);
            field.write(cell, self.value_timestamp_format, out);
            separator = b',';
        }
        out.extend_from_slice(self.shard_member.as_bytes());
        out.push(b'}');
    }
}

impl Field {
    #[inline]
    fn write(&self, cell: Cell, format: TimestampFormat, out: &mut Vec<u8>) {
        out.extend_from_slice(self.prefix.as_bytes());
        self.cell_type.write_json(cell, format, out);
    }
}

/// What a value has before its first row, and after its operation.
fn format_envelope(sink: &KafkaSink, name: &StreamName, schema: &StreamSchema) -> (String, String) {
    let database = json!(name.table_id.schema_name);
    let table = json!(name.table_id.table_name);
    let source = format!(r#","source":{{"db":{database},"table":{table}}}}}"#);
    match sink.value_format {
        MessageFormat::DebeziumJson if sink.includes_schema => {
            let connect_schema = build_connect_schema(name, schema);
            let start = format!(r#"{{"schema":{connect_schema},"payload":{{"before":"#);
            (start, source + "}")
        }
        MessageFormat::DebeziumJson => (r#"{"before":"#.into(), source),
        MessageFormat::CanalJson => {
            let key_names = schema.key.iter().map(|&index| schema.columns[index].name.as_str());
            let key_names = Value::from_iter(key_names.chain(name.shard.as_ref().map(|_| SHARD_COLUMN)));
            let end = format!(r#","database":{database},"table":{table},"pkNames":{key_names}}}"#);
            (r#"{"old":"#.into(), end)
        }
    }
}

fn build_connect_schema(name: &StreamName, schema: &StreamSchema) -> Value {
    let describe_column = |(column, cell_type): (&StreamColumn, CellType)| {
        let mut field = describe_connect_type(cell_type);
        field["optional"] = json!(!cell_type.is_key);
        field["field"] = json!(column.name);
        field
    };
    let mut fields = Vec::from_iter(schema.columns.iter().zip(schema.list_cell_types()).map(describe_column));
    if name.shard.is_some() {
        fields.push(json!({"type": "string", "optional": false, "field": SHARD_COLUMN}));
    }
    let describe_row = |member| json!({"type": "struct", "fields": fields, "optional": true, "field": member});
    json!({"type": "struct", "fields": [describe_row("before"), describe_row("after")], "optional": false})
}

/// Flink CDC names Debezium's logical types here, although its payload has digits and text in their place.
fn describe_connect_type(cell_type: CellType) -> Value {
    let describe_logical = |literal: &str, name: &str| json!({"type": literal, "name": name, "version": 1});
    match cell_type.kind {
        ColumnType::Boolean => json!({"type": "boolean"}),
        ColumnType::TinyInt | ColumnType::SmallInt => json!({"type": "int16"}),
        ColumnType::Int => json!({"type": "int32"}),
        ColumnType::BigInt => json!({"type": "int64"}),
        ColumnType::Float => json!({"type": "float"}),
        ColumnType::Double => json!({"type": "double"}),
        ColumnType::Decimal { precision, scale } if cell_type.is_number() => {
            let mut field = describe_logical("bytes", "org.apache.kafka.connect.data.Decimal");
            field["parameters"] =
                json!({"scale": scale.to_string(), "connect.decimal.precision": precision.to_string()});
            field
        }
        ColumnType::Date => describe_logical("int32", "io.debezium.time.Date"),
        ColumnType::DateTime { .. } if cell_type.is_instant => {
            describe_logical("string", "io.debezium.time.ZonedTimestamp")
        }
        ColumnType::DateTime { precision: ..=3 } => describe_logical("int64", "io.debezium.time.Timestamp"),
        ColumnType::DateTime { .. } => describe_logical("int64", "io.debezium.time.MicroTimestamp"),
        ColumnType::Decimal { .. } | ColumnType::Varchar { .. } | ColumnType::Text => json!({"type": "string"}),
    }
}

fn write_csv_cell(cell_type: CellType, cell: Cell, out: &mut Vec<u8>) {
    let start = out.len();
    cell_type.write_json(cell, TimestampFormat::Sql, out);
    if out[start] == b'"' {
        let text: String = serde_json::from_slice(&out[start..]).expect("a JSON string was written");
        out.truncate(start);
        write_csv_text(&text, out);
    }
}

fn write_csv_text(text: &str, out: &mut Vec<u8>) {
    let needs_quotes = text.chars().count() > MAX_UNQUOTED_CSV_LENGTH || text.bytes().any(|byte| byte <= b',');
    if !needs_quotes {
        return out.extend_from_slice(text.as_bytes());
    }
    out.push(b'"');
    out.extend_from_slice(text.replace('"', r#""""#).as_bytes());
    out.push(b'"');
}

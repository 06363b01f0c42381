//! Kafka Connect's `{"schema": ..., "payload": ...}` wrapper, and the column types that its schema gives.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::xxh3_64;

use super::encoding::Encoding;
use super::json::{Object, parse_object};
use super::source_type::{Dialect, SourceType, TypeClass};
use super::temporal::TimeUnit;
use super::{DecodeError, DecodeResult};
use crate::model::{ColumnType, Fill};

const MAX_CACHED_SCHEMAS: usize = 256;

/// Parsed schemas by the bytes that precede the payload, so that a known schema costs one comparison.
pub struct SchemaCache<T> {
    /// The most recently used is first.
    entries: Vec<(Vec<u8>, Arc<T>)>,
}

impl<T> Default for SchemaCache<T> {
    fn default() -> Self {
        Self { entries: Vec::new() }
    }
}

impl<T> SchemaCache<T> {
    /// Splits a message into its schema, if it has one, and its payload.
    pub fn split<'a>(
        &mut self,
        message: &'a [u8],
        parse_schema: impl FnOnce(&str) -> DecodeResult<T>,
    ) -> DecodeResult<(Option<Arc<T>>, &'a [u8])> {
        if let Some(unclosed) = message.strip_suffix(b"}")
            && let Some(index) = self.entries.iter().position(|(prefix, _)| unclosed.starts_with(prefix))
        {
            self.entries[..=index].rotate_right(1);
            let (prefix, schema) = &self.entries[0];
            return Ok((Some(schema.clone()), &unclosed[prefix.len()..]));
        }
        let Some((schema_text, payload)) = split_wrapper(message)? else {
            return Ok((None, message));
        };
        if schema_text == "null" {
            return Ok((None, payload.as_bytes()));
        }
        let schema = Arc::new(parse_schema(schema_text)?);
        let is_payload_last = schema_text.as_ptr() < payload.as_ptr();
        if is_payload_last {
            let prefix_length = payload.as_ptr().addr() - message.as_ptr().addr();
            self.entries.truncate(MAX_CACHED_SCHEMAS - 1);
            self.entries
                .insert(0, (message[..prefix_length].to_vec(), schema.clone()));
        }
        Ok((Some(schema), payload.as_bytes()))
    }
}

/// The JSON texts of the schema and the payload, or `None` if the message is not wrapped.
fn split_wrapper(message: &[u8]) -> DecodeResult<Option<(&str, &str)>> {
    let members = message
        .trim_ascii_start()
        .strip_prefix(b"{")
        .unwrap_or_default()
        .trim_ascii_start();
    if !members.starts_with(b"\"schema\"") && !members.starts_with(b"\"payload\"") {
        return Ok(None);
    }
    let wrapper: Object = parse_object(message)?;
    let schema = wrapper
        .find("schema", 0)
        .filter(|text| *text == "null" || text.starts_with('{'));
    Ok(schema.zip(wrapper.find("payload", 1)).filter(|_| wrapper.0.len() == 2))
}

/// The fields of an envelope's `before` and `after`.
pub struct RowSchema {
    pub id: u64,
    pub fields: Vec<Field>,
}

impl RowSchema {
    pub fn parse(text: &str) -> DecodeResult<Self> {
        let envelope: Field =
            serde_json::from_str(text).map_err(|error| DecodeError::from(error).add_context("its schema"))?;
        let row = envelope.fields.into_iter().find(|field| field.name == "after");
        Ok(Self {
            id: xxh3_64(text.as_bytes()),
            fields: row.map(|row| row.fields).unwrap_or_default(),
        })
    }
}

#[derive(Deserialize)]
pub struct Field {
    #[serde(default, rename = "field")]
    pub name: String,
    #[serde(rename = "type")]
    wire_type: String,
    #[serde(default, rename = "name")]
    logical_type: String,
    #[serde(default)]
    optional: bool,
    default: Option<Box<RawValue>>,
    #[serde(default)]
    parameters: BTreeMap<String, String>,
    #[serde(default)]
    fields: Vec<Field>,
    items: Option<Box<Field>>,
}

impl Field {
    /// Whether Debezium sends null, and no substitute, when the log has no value for the column.
    pub fn is_null_when_missing(&self) -> bool {
        self.optional && self.default.is_none()
    }

    /// The database's own type, which `column.propagate.source.type` adds.
    pub fn find_source_type(&self, dialect: Dialect) -> Option<SourceType> {
        let name = self.parameters.get("__debezium.source.column.type")?;
        let length = self.find_number("__debezium.source.column.length");
        let scale = self.find_number("__debezium.source.column.scale");
        SourceType::from_parts(dialect, name, length, scale)
    }

    /// What the rows that are older than the column hold. `render` gives the cell of a JSON value.
    pub fn infer_fill(&self, kind: ColumnType, render: impl FnOnce(&str) -> Option<String>) -> Fill {
        let Some(default) = self.default.as_deref().map(RawValue::get) else {
            return if self.optional { Fill::Null } else { Fill::Unknown };
        };
        // For a default that is an expression, Debezium gives the zero of the type.
        let is_temporal = matches!(kind, ColumnType::Date | ColumnType::DateTime { .. });
        let is_current_time = is_temporal && (default == "0" || default.starts_with("\"1970-01-01"));
        let is_generated_uuid = default == "\"00000000-0000-0000-0000-000000000000\"";
        let type_name = self.parameters.get("__debezium.source.column.type");
        let is_serial = type_name.is_some_and(|name| name.ends_with("SERIAL"));
        if is_current_time || is_generated_uuid || is_serial {
            return Fill::Unknown;
        }
        render(default).map_or(Fill::Unknown, Fill::Constant)
    }

    /// The column's type and how its values are read. `source_type` refines what the schema says.
    pub fn choose_format(&self, dialect: Dialect, source_type: Option<&SourceType>) -> (ColumnType, Encoding) {
        let class = source_type.map(|source_type| &source_type.class);
        let (inferred_kind, encoding) = self
            .choose_temporal_format(class)
            .or_else(|| self.choose_logical_format(dialect, source_type))
            .unwrap_or_else(|| self.choose_wire_format(dialect, source_type));
        (
            source_type.map_or(inferred_kind, |source_type| source_type.kind),
            encoding,
        )
    }

    fn find_number(&self, parameter: &str) -> Option<u32> {
        self.parameters.get(parameter)?.parse().ok()
    }

    fn get_logical_name(&self) -> &str {
        self.logical_type.rsplit('.').next().unwrap_or_default()
    }

    fn choose_temporal_format(&self, class: Option<&TypeClass>) -> Option<(ColumnType, Encoding)> {
        let date_time = |precision, unit| (ColumnType::DateTime { precision }, Encoding::DateTime(unit));
        let digit_count = match class {
            Some(TypeClass::Time { digit_count, .. }) => *digit_count,
            _ => None,
        };
        let time = |unit| (ColumnType::Text, Encoding::Time { unit, digit_count });
        Some(match self.get_logical_name() {
            "Date" | "IsoDate" => (ColumnType::Date, Encoding::Date),
            "Timestamp" => date_time(3, TimeUnit::Millisecond),
            "MicroTimestamp" | "IsoTimestamp" => date_time(6, TimeUnit::Microsecond),
            "NanoTimestamp" => date_time(6, TimeUnit::Nanosecond),
            "ZonedTimestamp" => (ColumnType::DateTime { precision: 6 }, Encoding::Instant(None)),
            "Time" => time(TimeUnit::Millisecond),
            "MicroTime" | "IsoTime" => time(TimeUnit::Microsecond),
            "NanoTime" => time(TimeUnit::Nanosecond),
            "ZonedTime" => (ColumnType::Text, Encoding::ZonedTime),
            "Interval" => (ColumnType::Text, Encoding::Interval),
            "MicroDuration" => reject("it is an approximate interval (`interval.handling.mode` is not `string`)"),
            _ => return None,
        })
    }

    fn choose_logical_format(
        &self,
        dialect: Dialect,
        source_type: Option<&SourceType>,
    ) -> Option<(ColumnType, Encoding)> {
        let class = source_type.map(|source_type| &source_type.class);
        let encoding = match (self.get_logical_name(), dialect) {
            ("Decimal", _) => return Some(self.choose_decimal_format(source_type)),
            ("VariableScaleDecimal", _) => Encoding::VariableScaleDecimal,
            ("Bits", _) if class == Some(&TypeClass::VaryingBits) => {
                return Some(reject("the message does not give the length of a `bit varying` value"));
            }
            ("Bits", _) => Encoding::Bits(self.find_number("length")?),
            ("Json", Dialect::MySql) => Encoding::MySqlJson,
            ("Point", Dialect::Postgres) => Encoding::Point,
            ("Geometry" | "Geography" | "Point", _) => Encoding::Geometry(dialect),
            _ => return None,
        };
        Some((ColumnType::Text, encoding))
    }

    fn choose_decimal_format(&self, source_type: Option<&SourceType>) -> (ColumnType, Encoding) {
        let precision = self.find_number("connect.decimal.precision");
        let scale = match (
            self.find_number("scale"),
            precision,
            source_type.map(|known| known.kind),
        ) {
            (None, ..) => return reject("its schema gives no scale"),
            // Only `money` has no precision and yet a fraction that its schema does not give.
            (Some(0), None, Some(ColumnType::Decimal { scale, .. })) => scale.into(),
            (Some(scale), ..) => scale,
        };
        let kind = match (precision.map(u16::try_from), u16::try_from(scale)) {
            (Some(Ok(precision)), Ok(scale)) if scale <= precision => ColumnType::Decimal { precision, scale },
            _ => ColumnType::Text,
        };
        (kind, Encoding::UnscaledDecimal(scale))
    }

    fn choose_wire_format(&self, dialect: Dialect, source_type: Option<&SourceType>) -> (ColumnType, Encoding) {
        let class = source_type.map(|source_type| &source_type.class);
        let kind = match (self.wire_type.as_str(), class) {
            ("boolean", _) => ColumnType::Boolean,
            ("int8", _) => ColumnType::TinyInt,
            ("int16", _) => ColumnType::SmallInt,
            ("int32", _) => ColumnType::Int,
            ("int64", _) => ColumnType::BigInt,
            ("float", _) => ColumnType::Float,
            ("double", _) => ColumnType::Double,
            ("string", Some(TypeClass::Bytes { .. })) => {
                return reject("its bytes are text of an unknown form (`binary.handling.mode` is not `bytes`)");
            }
            ("string", _) => ColumnType::Text,
            ("bytes", _) => return (ColumnType::Text, self.choose_bytes_encoding(dialect, class)),
            ("array", _) if dialect == Dialect::Postgres => return self.choose_array_format(),
            _ => return reject("the replicator does not know its Connect type"),
        };
        let encoding = match class {
            Some(TypeClass::UnsignedBigInt) => Encoding::UnsignedBigInt,
            _ => Encoding::for_plain_type(source_type.map_or(kind, |source_type| source_type.kind)),
        };
        (kind, encoding)
    }

    fn choose_bytes_encoding(&self, dialect: Dialect, class: Option<&TypeClass>) -> Encoding {
        let has_source_type = self.parameters.contains_key("__debezium.source.column.type");
        match class {
            Some(TypeClass::Bytes { padded_length }) => Encoding::Base64(*padded_length),
            // `include.unknown.datatypes` sends the server's text as bytes.
            _ if dialect == Dialect::Postgres && has_source_type => Encoding::Base64Text,
            _ => Encoding::Base64(0),
        }
    }

    fn choose_array_format(&self) -> (ColumnType, Encoding) {
        let Some(item) = &self.items else {
            return reject("its schema gives no item type");
        };
        let encoding = match item.choose_format(Dialect::Postgres, None) {
            _ if self.get_logical_name().ends_with("Vector") => Encoding::Unconverted,
            (_, unsupported @ Encoding::Unsupported(_)) => unsupported,
            (_, item_encoding) => Encoding::Array(Box::new(item_encoding)),
        };
        (ColumnType::Text, encoding)
    }
}

fn reject(cause: &'static str) -> (ColumnType, Encoding) {
    (ColumnType::Text, Encoding::Unsupported(cause))
}

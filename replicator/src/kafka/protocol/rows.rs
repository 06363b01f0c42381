//! The rows in a message's value, in either format.

use std::fmt;

use jiff::tz::TimeZone;
use serde::de::{DeserializeSeed, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::cells::unquote;
use super::{CellType, ProtocolError, StreamSchema};
use crate::model::Rows;

/// Each image is one whole row. An insert has no `before`, and a delete has no `after`.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct RowImages {
    pub before: Option<Rows>,
    pub after: Option<Rows>,
}

/// Reads the values of one stream, while it has one schema.
pub struct RowDecoder {
    columns: Vec<(String, CellType)>,
    zone: TimeZone,
}

impl RowDecoder {
    /// Instants become wall time in `zone`.
    pub fn new(schema: &StreamSchema, zone: TimeZone) -> Self {
        let names = schema.columns.iter().map(|column| column.name.clone());
        Self {
            columns: names.zip(schema.list_cell_types()).collect(),
            zone,
        }
    }

    pub fn decode(&self, value: &[u8]) -> Result<RowImages, ProtocolError> {
        let text = str::from_utf8(value).map_err(|_| ProtocolError("it is not UTF-8 text".into()))?;
        let mut deserializer = serde_json::Deserializer::from_str(text);
        let images = deserializer
            .deserialize_map(EnvelopeVisitor(self))
            .and_then(|images| deserializer.end().map(|()| images))
            .map_err(|error| ProtocolError(format!("it is not a valid change: {error}")))?;
        if images == RowImages::default() {
            return Err(ProtocolError("it has no row".into()));
        }
        Ok(images)
    }
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "lowercase")]
enum Member {
    #[serde(alias = "old")]
    Before,
    #[serde(alias = "data")]
    After,
    Type,
    Payload,
    #[serde(other)]
    Other,
}

struct EnvelopeVisitor<'a>(&'a RowDecoder);

impl<'de> DeserializeSeed<'de> for EnvelopeVisitor<'_> {
    type Value = RowImages;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<RowImages, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for EnvelopeVisitor<'_> {
    type Value = RowImages;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<RowImages, A::Error> {
        let mut images = RowImages::default();
        let mut is_canal_delete = false;
        while let Some(member) = map.next_key()? {
            match member {
                Member::Before => images.before = map.next_value_seed(RowVisitor(self.0))?,
                Member::After => images.after = map.next_value_seed(RowVisitor(self.0))?,
                Member::Type => is_canal_delete = map.next_value::<&str>()? == "DELETE",
                Member::Payload => images = map.next_value_seed(EnvelopeVisitor(self.0))?,
                Member::Other => drop(map.next_value::<IgnoredAny>()?),
            }
        }
        if is_canal_delete {
            images.before = images.after.take();
        }
        Ok(images)
    }
}

/// Reads null, a row, or Canal's array of one row.
struct RowVisitor<'a>(&'a RowDecoder);

impl<'de> DeserializeSeed<'de> for RowVisitor<'_> {
    type Value = Option<Rows>;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Option<Rows>, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for RowVisitor<'_> {
    type Value = Option<Rows>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("a row")
    }

    fn visit_unit<E>(self) -> Result<Option<Rows>, E> {
        Ok(None)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut rows: A) -> Result<Option<Rows>, A::Error> {
        Ok(rows.next_element_seed(self)?.flatten())
    }

    /// The columns come in the schema's order. Members after them, such as the shard's name, are skipped.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Option<Rows>, A::Error> {
        let mut rows = Rows::default();
        let mut row = rows.push();
        for (name, cell_type) in &self.0.columns {
            let member = map.next_entry::<&RawValue, &RawValue>()?;
            let is_column = |(key, _): &(&RawValue, _)| unquote(key.get()).is_some_and(|key| key == **name);
            let (_, json) = member
                .filter(is_column)
                .ok_or_else(|| A::Error::custom(format_args!("column `{name}` is missing")))?;
            cell_type
                .read_json(json.get(), &self.0.zone, &mut row)
                .ok_or_else(|| A::Error::custom(format_args!("column `{name}` has a value of another type")))?;
        }
        drop(row);
        while map.next_entry::<IgnoredAny, IgnoredAny>()?.is_some() {}
        Ok(Some(rows))
    }
}

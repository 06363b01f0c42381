//! JSON that is borrowed from the message, and left unparsed where it can be.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;

use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::{DecodeError, DecodeResult};
pub use crate::kafka::protocol::unquote;

/// Enough for most tables, so that reading a row allocates once.
const TYPICAL_MEMBER_COUNT: usize = 24;

/// A string, which is copied only if it has an escape.
#[derive(Debug, Deserialize)]
pub struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl Deref for Text<'_> {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

/// An object's members, in their order.
#[derive(Debug)]
pub struct Object<'a>(pub Vec<(Text<'a>, &'a RawValue)>);

impl<'a> Object<'a> {
    pub fn list_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.iter().map(|(name, _)| &**name)
    }

    /// The JSON text of a member, which is looked for at `expected_index` first.
    #[inline]
    pub fn find(&self, name: &str, expected_index: usize) -> Option<&'a str> {
        let mut candidates = self.0.get(expected_index).into_iter().chain(&self.0);
        let (_, value) = candidates.find(|(candidate, _)| **candidate == *name)?;
        Some(value.get())
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Object<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(ObjectVisitor)
    }
}

struct ObjectVisitor;

impl<'de> Visitor<'de> for ObjectVisitor {
    type Value = Object<'de>;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        let mut members = Vec::with_capacity(TYPICAL_MEMBER_COUNT);
        while let Some(member) = map.next_entry()? {
            members.push(member);
        }
        Ok(Object(members))
    }
}

/// Parses a JSON object. Serde would also fill a struct from an array.
pub fn parse_object<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> DecodeResult<T> {
    let text = str::from_utf8(bytes).map_err(|_| DecodeError::new("it is not UTF-8 text"))?;
    if !text.trim_start().starts_with('{') {
        return Err(DecodeError::new("it is not a JSON object"));
    }
    Ok(serde_json::from_str(text)?)
}

/// The text of a number, whether or not it is in quotes.
#[inline]
pub fn strip_quotes(json: &str) -> &str {
    json.trim_matches('"')
}

/// Writes a JSON document with the spacing of MySQL's `SELECT`: one space after each comma and colon.
pub fn write_with_mysql_spacing(out: &mut Vec<u8>, document: &str) {
    let mut is_in_string = false;
    let mut bytes = document.bytes();
    while let Some(byte) = bytes.next() {
        match (is_in_string, byte) {
            (_, b'"') => {
                is_in_string = !is_in_string;
                out.push(byte);
            }
            (true, b'\\') => {
                out.push(byte);
                out.extend(bytes.next());
            }
            (false, b',' | b':') => out.extend([byte, b' ']),
            (false, _) if byte.is_ascii_whitespace() => {}
            _ => out.push(byte),
        }
    }
}

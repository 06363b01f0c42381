//! JSON with no spacing, sorted keys, and strings and numbers in one spelling.

use std::fmt;

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{number, parse, put};

/// Deeper documents are compared as text.
const MAX_DEPTH: usize = 128;

#[derive(Clone, Copy)]
pub(super) enum Numbers {
    Exact,
    AsDoubles,
    /// As Doris stores them: 64-bit integers, and doubles.
    Stored,
    /// As [`Self::Stored`], with 15 digits of a double.
    Rounded,
}

/// An object's members, with repeated keys kept.
struct Members<'a>(Vec<(String, &'a RawValue)>);

impl<'de> Deserialize<'de> for Members<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Members(Vec::new()))
    }
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(member) = map.next_entry()? {
            self.0.push(member);
        }
        Ok(self)
    }
}

pub(super) fn write(raw: &[u8], numbers: Numbers, out: &mut Vec<u8>) -> Option<()> {
    write_value(serde_json::from_slice(raw).ok()?, numbers, MAX_DEPTH, out)
}

pub(super) fn write_string(text: &str, out: &mut Vec<u8>) -> Option<()> {
    serde_json::to_writer(out, text).ok()
}

/// Writes `items` between the two `brackets`, with commas.
pub(super) fn write_list<T>(
    brackets: &[u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write_item: impl FnMut(T, &mut Vec<u8>) -> Option<()>,
) -> Option<()> {
    out.push(brackets[0]);
    for (index, item) in items.into_iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        write_item(item, out)?;
    }
    out.push(brackets[1]);
    Some(())
}

fn write_value(value: &RawValue, numbers: Numbers, depth: usize, out: &mut Vec<u8>) -> Option<()> {
    let (text, depth) = (value.get(), depth.checked_sub(1)?);
    match (text.as_bytes().first()?, numbers) {
        (b'{', _) => {
            let Members(mut members) = serde_json::from_str(text).ok()?;
            members.sort_by(|a, b| a.0.cmp(&b.0));
            write_list(b"{}", members, out, |(key, value), out| {
                write_string(&key, out)?;
                out.push(b':');
                write_value(value, numbers, depth, out)
            })
        }
        (b'[', _) => {
            let items: Vec<&RawValue> = serde_json::from_str(text).ok()?;
            write_list(b"[]", items, out, |item, out| write_value(item, numbers, depth, out))
        }
        (b'"', _) if text.contains('\\') => write_string(&serde_json::from_str::<String>(text).ok()?, out),
        (b'"' | b't' | b'f' | b'n', _) => put(out, format_args!("{text}")),
        (_, Numbers::Exact) => number::write(text.as_bytes(), out),
        (_, Numbers::AsDoubles) => put(out, format_args!("{:e}", parse::<f64>(text.as_bytes())?)),
        _ if text.parse::<i64>().is_ok() || text.parse::<u64>().is_ok() => number::write(text.as_bytes(), out),
        (_, Numbers::Stored) => number::write(format!("{:e}", text.parse::<f64>().ok()?).as_bytes(), out),
        (_, Numbers::Rounded) => number::write(format!("{:.14e}", text.parse::<f64>().ok()?).as_bytes(), out),
    }
}

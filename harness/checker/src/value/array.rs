//! PostgreSQL's arrays and hstore as JSON.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use super::json::{self, write_list, write_string};
use super::{number, put};

const MAX_DIMENSIONS: usize = 6;

/// An array with its own lower bounds starts with `[` and is no JSON, so it stays verbatim.
pub(super) fn write(raw: &[u8], numeric: bool, out: &mut Vec<u8>) -> Option<()> {
    if raw.starts_with(b"{") {
        write_literal(str::from_utf8(raw).ok()?, numeric, MAX_DIMENSIONS, out)?
            .is_empty()
            .then_some(())
    } else {
        write_json(serde_json::from_slice(raw).ok()?, numeric, MAX_DIMENSIONS, out)
    }
}

fn write_element(text: &str, numeric: bool, out: &mut Vec<u8>) -> Option<()> {
    if numeric {
        number::write(text.as_bytes(), out)
    } else {
        write_string(text, out)
    }
}

fn write_json(value: &RawValue, numeric: bool, depth: usize, out: &mut Vec<u8>) -> Option<()> {
    let text = value.get();
    match text.as_bytes().first()? {
        b'[' => {
            let (items, depth): (Vec<&RawValue>, _) = (serde_json::from_str(text).ok()?, depth.checked_sub(1)?);
            write_list(b"[]", items, out, |item, out| write_json(item, numeric, depth, out))
        }
        b'"' => write_element(&serde_json::from_str::<String>(text).ok()?, numeric, out),
        b'n' => put(out, format_args!("null")),
        _ => write_element(text, numeric, out),
    }
}

/// Writes the `{...}` that `text` starts with, and returns what follows it.
fn write_literal<'a>(text: &'a str, numeric: bool, depth: usize, out: &mut Vec<u8>) -> Option<&'a str> {
    let (mut rest, depth) = (text.strip_prefix('{')?, depth.checked_sub(1)?);
    out.push(b'[');
    while !rest.starts_with('}') {
        if rest.starts_with('{') {
            rest = write_literal(rest, numeric, depth, out)?;
        } else if rest.starts_with('"') {
            write_element(&take_quoted(&mut rest)?, numeric, out)?;
        } else {
            let (bare, after) = rest.split_at(rest.find([',', '}'])?);
            if bare == "NULL" {
                put(out, format_args!("null"))?
            } else {
                write_element(bare, numeric, out)?
            }
            rest = after;
        }
        if !rest.starts_with('}') {
            rest = rest.strip_prefix(',')?;
            out.push(b',');
        }
    }
    out.push(b']');
    Some(&rest[1..])
}

fn take_quoted(text: &mut &str) -> Option<String> {
    let (mut chars, mut value) = (text.strip_prefix('"')?.chars(), String::new());
    loop {
        match chars.next()? {
            '"' => break,
            '\\' => value.push(chars.next()?),
            plain => value.push(plain),
        }
    }
    *text = chars.as_str();
    Some(value)
}

pub(super) fn write_hstore(raw: &[u8], out: &mut Vec<u8>) -> Option<()> {
    if raw.starts_with(b"{") {
        return json::write(raw, json::Numbers::Exact, out);
    }
    let (mut rest, mut members) = (str::from_utf8(raw).ok()?, BTreeMap::new());
    while !rest.is_empty() {
        let key = take_quoted(&mut rest)?;
        rest = rest.strip_prefix("=>")?;
        let value = match rest.strip_prefix("NULL") {
            Some(after) => {
                rest = after;
                None
            }
            None => Some(take_quoted(&mut rest)?),
        };
        members.insert(key, value).is_none().then_some(())?;
        rest = rest.strip_prefix(", ").unwrap_or(rest);
    }
    serde_json::to_writer(out, &members).ok()
}

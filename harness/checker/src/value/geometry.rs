//! Shapes as `SRID=4326;LineString[[1.0,2.0],[3.0,4.0]]`, from well-known binary, GeoJSON or a PostgreSQL point.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;

use super::json::write_list;
use super::{parse, put};
use crate::kind::Kind;

const TYPES: [&str; 7] = [
    "Point",
    "LineString",
    "Polygon",
    "MultiPoint",
    "MultiLineString",
    "MultiPolygon",
    "GeometryCollection",
];
const MAX_NESTING: usize = 32;
const HAS_Z: u32 = 0x8000_0000;
const HAS_SRID: u32 = 0x2000_0000;

pub(super) fn write(kind: Kind, raw: &[u8], out: &mut Vec<u8>) -> Option<()> {
    match raw {
        _ if matches!(kind, Kind::Geometry { packed: true } | Kind::Bytes { packed: true }) => write_mysql(raw, out),
        [b'{', ..] => write_document(&serde_json::from_slice(raw).ok()?, out),
        [b'(', point @ .., b')'] => {
            let (x, y) = str::from_utf8(point).ok()?.split_once(',')?;
            put(
                out,
                format_args!(
                    "SRID=0;Point[{:?},{:?}]",
                    x.parse::<f64>().ok()?,
                    y.parse::<f64>().ok()?
                ),
            )
        }
        [b'\\', b'x', digits @ ..] => write_mysql(&hex::decode(digits).ok()?, out),
        _ => match hex::decode(raw) {
            Ok(extended) => write_binary(&extended, 0, out),
            Err(_) => write_mysql(&BASE64_STANDARD.decode(raw).ok()?, out),
        },
    }
}

/// MariaDB and MySQL put the SRID before the well-known binary.
fn write_mysql(stored: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let (srid, binary) = stored.split_first_chunk()?;
    write_binary(binary, u32::from_le_bytes(*srid), out)
}

fn write_binary(binary: &[u8], srid: u32, out: &mut Vec<u8>) -> Option<()> {
    let mut reader = Reader {
        rest: binary,
        little_endian: true,
        dimensions: 2,
        srid,
    };
    let shape = reader.header()?;
    put(out, format_args!("SRID={};{}", reader.srid, TYPES[shape]))?;
    reader.body(shape, MAX_NESTING, out)?;
    reader.rest.is_empty().then_some(())
}

struct Reader<'a> {
    rest: &'a [u8],
    little_endian: bool,
    dimensions: usize,
    srid: u32,
}

impl Reader<'_> {
    /// The next bytes, least significant first.
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (&(mut bytes), rest) = self.rest.split_first_chunk()?;
        self.rest = rest;
        if !self.little_endian {
            bytes.reverse();
        }
        Some(bytes)
    }

    /// The shape's index in `TYPES`.
    fn header(&mut self) -> Option<usize> {
        self.little_endian = self.take()? == [1];
        let code = u32::from_le_bytes(self.take()?);
        self.dimensions = if code & HAS_Z == 0 { 2 } else { 3 };
        if code & HAS_SRID != 0 {
            self.srid = u32::from_le_bytes(self.take()?);
        }
        ((code & !(HAS_Z | HAS_SRID)) as usize)
            .checked_sub(1)
            .filter(|&index| index < TYPES.len())
    }

    fn body(&mut self, shape: usize, depth: usize, out: &mut Vec<u8>) -> Option<()> {
        let depth = depth.checked_sub(1)?;
        let count = if shape == 0 {
            self.dimensions
        } else {
            u32::from_le_bytes(self.take()?) as usize
        };
        write_list(b"[]", 0..count, out, |_, out| match TYPES[shape] {
            "Point" => put(out, format_args!("{:?}", f64::from_le_bytes(self.take()?))),
            "LineString" | "Polygon" => self.body(shape - 1, depth, out),
            name => {
                let member = self.header()?;
                if name == "GeometryCollection" {
                    out.extend_from_slice(TYPES[member].as_bytes());
                }
                self.body(member, depth, out)
            }
        })
    }
}

/// GeoJSON with an `srid`, or Debezium's `{"wkb": ..., "srid": ...}`.
fn write_document(document: &Value, out: &mut Vec<u8>) -> Option<()> {
    let srid = match &document["srid"] {
        Value::Null => 0,
        given => given.as_u64()?.try_into().ok()?,
    };
    if let Some(binary) = document["wkb"].as_str() {
        return write_binary(&BASE64_STANDARD.decode(binary).ok()?, srid, out);
    }
    put(out, format_args!("SRID={srid};"))?;
    write_geojson(document, out)
}

fn write_geojson(shape: &Value, out: &mut Vec<u8>) -> Option<()> {
    let name = shape["type"].as_str().filter(|name| TYPES.contains(name))?;
    out.extend_from_slice(name.as_bytes());
    match (&shape["coordinates"], &shape["geometries"]) {
        (_, Value::Array(members)) => write_list(b"[]", members, out, write_geojson),
        // Flink CDC gives PostgreSQL's shapes as the text of a flat list of pairs.
        (Value::String(pairs), _) => {
            let pairs: Value = serde_json::from_str(pairs).ok()?;
            match pairs.as_array()?.as_slice() {
                [only] if name == "Point" => write_coordinates(only, out),
                _ => write_coordinates(&pairs, out),
            }
        }
        (coordinates, _) => write_coordinates(coordinates, out),
    }
}

fn write_coordinates(value: &Value, out: &mut Vec<u8>) -> Option<()> {
    match value {
        Value::Array(items) => write_list(b"[]", items, out, write_coordinates),
        number => put(out, format_args!("{:?}", number.as_f64()?)),
    }
}

/// Whether `target` is `source` without its rings, parts or heights.
pub(super) fn is_flattened(source: &[u8], target: &[u8]) -> bool {
    let head = |shape: &[u8]| {
        shape
            .iter()
            .position(|&byte| byte == b'[')
            .map(|end| shape[..end].to_vec())
    };
    let pairs = |shape: &[u8]| -> Vec<(f64, f64)> {
        let pair = |piece: &[u8]| {
            let mut numbers = piece.split(|&byte| byte == b',');
            Some((parse(numbers.next()?)?, parse(numbers.next()?)?))
        };
        shape.split(|byte| b"[]".contains(byte)).filter_map(pair).collect()
    };
    head(source) == head(target) && pairs(source) == pairs(target)
}

//! Geometry, stored as an SRID and well-known binary, rendered as GeoJSON with a member `srid`.

use crate::model::text;
use crate::source::mysql::binlog::{Malformed, Reader};

const NOT_GEOMETRY: Malformed = Malformed("it is not a geometry");
const MAX_DEPTH: usize = 64;
const NAMES: [&str; 7] = [
    "Point",
    "LineString",
    "Polygon",
    "MultiPoint",
    "MultiLineString",
    "MultiPolygon",
    "GeometryCollection",
];

pub fn render(out: &mut Vec<u8>, bytes: &[u8]) -> Result<(), Malformed> {
    // A NOT NULL column that was added to existing rows holds nothing at all.
    if bytes.is_empty() {
        return Ok(());
    }
    let mut shapes = Shapes {
        data: Reader(bytes),
        out,
    };
    let srid = shapes.data.u32()?;
    shapes.object(0)?;
    out.pop();
    out.extend_from_slice(b",\"srid\":");
    text::integer(out, srid);
    out.push(b'}');
    Ok(())
}

struct Shapes<'a> {
    data: Reader<'a>,
    out: &'a mut Vec<u8>,
}

impl Shapes<'_> {
    /// The servers store geometry little-endian, whatever they were given.
    fn kind(&mut self) -> Result<u32, Malformed> {
        match (self.data.u8()?, self.data.u32()?) {
            (1, kind @ 1..=7) => Ok(kind),
            _ => Err(NOT_GEOMETRY),
        }
    }

    fn object(&mut self, depth: usize) -> Result<(), Malformed> {
        let kind = self.kind()?;
        if kind == 7 && depth < MAX_DEPTH {
            self.out.extend_from_slice(b"{\"geometries\":");
            self.list(|shapes| shapes.object(depth + 1))?;
        } else {
            self.out.extend_from_slice(b"{\"coordinates\":");
            self.coordinates(kind)?;
        }
        for part in [",\"type\":\"", NAMES[kind as usize - 1], "\"}"] {
            self.out.extend_from_slice(part.as_bytes());
        }
        Ok(())
    }

    fn coordinates(&mut self, kind: u32) -> Result<(), Malformed> {
        match kind {
            1 => self.point(),
            2 | 3 => self.list(|shapes| shapes.coordinates(kind - 1)),
            4..=6 => self.list(|shapes| shapes.kind().and_then(|_| shapes.coordinates(kind - 3))),
            _ => Err(NOT_GEOMETRY),
        }
    }

    fn point(&mut self) -> Result<(), Malformed> {
        for before in *b"[," {
            self.out.push(before);
            text::float(self.out, f64::from_le_bytes(self.data.array()?));
            if self.out.ends_with(b".0") {
                self.out.truncate(self.out.len() - 2);
            }
        }
        self.out.push(b']');
        Ok(())
    }

    fn list(&mut self, mut item: impl FnMut(&mut Self) -> Result<(), Malformed>) -> Result<(), Malformed> {
        self.out.push(b'[');
        for index in 0..self.data.u32()? {
            self.out.extend((index > 0).then_some(b','));
            item(self)?;
        }
        self.out.push(b']');
        Ok(())
    }
}

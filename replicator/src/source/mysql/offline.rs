//! Row decoding with no server behind it, for benchmarks and for tests that feed it damaged events.

use jiff::tz::TimeZone;

use super::binlog::{Event, Layout, TableMap};
use super::catalog::{self, Seen};
use super::ddl::Dialect;
use super::decoder::Decoder;
use super::schema::kind;
use super::server::Flavor;
use super::table::Column;
use super::value::{Code, Encoding, Format, JsonStyle};
use crate::model::{Error, Result};
use crate::source::ChangeWriter;

pub struct RowDecoder(Decoder);

impl RowDecoder {
    /// `create` is the table as MySQL shows it, and `map` is its table map event from the flags on. With no server to
    /// supply their tables, legacy character sets are read as ISO 8859-1.
    pub fn new(create: &str, map: &[u8], feed: &mut ChangeWriter) -> Result<Self> {
        let map = TableMap::parse(map).map_err(unreadable)?;
        let Seen::Table(table) = catalog::read(create, &map.name.database, Dialect::plain(Flavor::MySql, false)) else {
            return Err(unreadable("the statement creates no table"));
        };
        let format = |Column { storage, .. }: &Column| {
            let encoding = storage
                .charset
                .as_ref()
                .filter(|charset| !charset.is_binary())
                .map(|charset| {
                    let build_code = |byte: u8| Code {
                        bytes: byte.into(),
                        character: byte.into(),
                        is_reversible: true,
                    };
                    let identity = || Encoding::table(charset, (0..=255).map(build_code).collect());
                    Encoding::unicode(charset).unwrap_or_else(identity)
                });
            Format::new(
                &storage.data_type,
                encoding,
                kind(storage, false),
                &TimeZone::UTC,
                JsonStyle::MySql8,
            )
        };
        let layout = Layout::new(&map, &table, table.columns.iter().map(format).collect()).map_err(unreadable)?;
        let id = feed.table(&(&map.name).into());
        Ok(Self(Decoder::new(map.name, &table, Some(id), layout, Vec::new())))
    }

    /// `data` is an event of type `kind`, without its header and checksum.
    pub fn decode(&self, kind: u8, data: &[u8], feed: &mut ChangeWriter) -> Result<()> {
        match Event::parse(kind, 0, 1, data).map_err(unreadable)? {
            Event::Rows(rows) => self.0.decode(&rows, feed, &mut Default::default()),
            _ => Err(unreadable("the event holds no rows")),
        }
    }
}

fn unreadable(why: impl std::fmt::Display) -> Error {
    Error::Stop(why.to_string())
}

//! Joins a table map, which gives the sizes of values, to a definition, which gives their meaning.

use super::bytes::{Malformed, Reader};
use crate::source::mysql::table::{Name, Origin, PRIMARY, Table, Type};
use crate::source::mysql::value::{Format, Packing, decimal_size};

pub struct TableMap<'a> {
    pub name: Name,
    types: &'a [u8],
    metadata: &'a [u8],
}

impl<'a> TableMap<'a> {
    /// `map` is what follows the table id. Optional metadata is not needed, and is not read.
    pub fn parse(map: &'a [u8]) -> Result<Self, Malformed> {
        let mut data = Reader(map);
        data.take(2)?;
        let mut name = || {
            let name = String::from_utf8_lossy(data.prefixed(1)?).into_owned();
            data.u8().map(|_| name)
        };
        let name = Name {
            database: name()?,
            table: name()?,
        };
        let types = data.packed().and_then(|count| data.take(count))?;
        let metadata = data.packed().and_then(|length| data.take(length))?;
        Ok(Self { name, types, metadata })
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Size {
    Fixed(usize),
    /// The value follows its length, which takes this many bytes.
    Prefixed(usize),
}

/// A column as the table map describes it.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Wire {
    Integer(u8),
    Float,
    Double,
    Decimal { precision: u8, scale: u8 },
    Bit(u8),
    Year,
    Date,
    Time(u8),
    DateTime(u8),
    Timestamp(u8),
    OldTime,
    OldDateTime,
    OldTimestamp,
    Char { max_bytes: usize },
    VarChar { max_bytes: usize, packing: Packing },
    Blob { prefix: u8, packing: Packing },
    Enum(u8),
    Set(u8),
    Json(u8),
    Geometry(u8),
}

pub struct Layout {
    /// For every column in the log, the server's hidden ones included.
    pub(super) sizes: Vec<Size>,
    /// For the columns of the definition, which come first.
    pub formats: Vec<(Format, Packing)>,
    pub(super) json_columns: Vec<usize>,
    /// The column that says whether a row of a system-versioned table is current.
    pub(super) row_end: Option<usize>,
    /// The trailing BIGINT columns that are taken for hashes of long unique keys. The log cannot tell them from
    /// columns that were added without being logged.
    pub hash_column_count: usize,
}

const MISMATCH: Malformed = Malformed("its columns are not those of the table's definition");

impl Layout {
    /// `formats` has one entry for each column of `table`.
    pub fn new(map: &TableMap, table: &Table, formats: Vec<Format>) -> Result<Self, Malformed> {
        let mut metadata = Reader(map.metadata);
        let wires = map
            .types
            .iter()
            .map(|&kind| wire(kind, &mut metadata))
            .collect::<Result<Vec<_>, _>>()?;
        let (visible, hidden) = wires.split_at_checked(table.columns.len()).ok_or(MISMATCH)?;
        let types = table.columns.iter().map(|column| &column.storage.data_type);
        let sizes = visible
            .iter()
            .zip(types)
            .map(|(wire, data_type)| size(*wire, data_type));
        let mut sizes = sizes.collect::<Option<Vec<_>>>().ok_or(MISMATCH)?;

        let declared_end = table.columns.iter().position(|column| column.origin == Origin::RowEnd);
        let period = if table.versioned && declared_end.is_none() {
            2
        } else {
            0
        };
        let max_hash_count = table.keys.iter().filter(|key| key.name != PRIMARY).count();
        sizes.extend(hidden_sizes(hidden, period, max_hash_count).ok_or(MISMATCH)?);
        Ok(Self {
            sizes,
            hash_column_count: hidden.len() - period,
            formats: formats
                .into_iter()
                .zip(visible.iter().map(|wire| wire.packing()))
                .collect(),
            json_columns: (0..visible.len())
                .filter(|&index| matches!(visible[index], Wire::Json(_)))
                .collect(),
            row_end: table.versioned.then(|| declared_end.unwrap_or(visible.len() + 1)),
        })
    }
}

/// MariaDB appends the period of a system-versioned table, then a hash for each unique key too long to index.
fn hidden_sizes(hidden: &[Wire], period: usize, keys: usize) -> Option<Vec<Size>> {
    let (period, hashes) = hidden
        .split_at_checked(period)
        .filter(|(_, hashes)| hashes.len() <= keys)?;
    let period = period.iter().map(|wire| size(*wire, &Type::Timestamp(6)));
    period
        .chain(hashes.iter().map(|wire| {
            size(
                *wire,
                &Type::Integer {
                    bytes: 8,
                    unsigned: true,
                },
            )
        }))
        .collect()
}

impl Wire {
    fn packing(self) -> Packing {
        match self {
            Self::OldTime | Self::OldDateTime | Self::OldTimestamp => Packing::OldTemporal,
            Self::VarChar { packing, .. } | Self::Blob { packing, .. } => packing,
            _ => Packing::Plain,
        }
    }
}

fn wire(kind: u8, metadata: &mut Reader) -> Result<Wire, Malformed> {
    let packing = if kind == 140 || kind == 141 {
        Packing::Compressed
    } else {
        Packing::Plain
    };
    Ok(match kind {
        1 => Wire::Integer(1),
        2 => Wire::Integer(2),
        9 => Wire::Integer(3),
        3 => Wire::Integer(4),
        8 => Wire::Integer(8),
        4 => metadata.u8().map(|_| Wire::Float)?,
        5 => metadata.u8().map(|_| Wire::Double)?,
        246 => Wire::Decimal {
            precision: metadata.u8()?,
            scale: metadata.u8()?,
        },
        16 => metadata
            .array()
            .map(|[bits, bytes]| Wire::Bit(bytes.wrapping_mul(8).wrapping_add(bits)))?,
        13 => Wire::Year,
        10 | 14 => Wire::Date,
        7 => Wire::OldTimestamp,
        11 => Wire::OldTime,
        12 => Wire::OldDateTime,
        17 => Wire::Timestamp(metadata.u8()?),
        18 => Wire::DateTime(metadata.u8()?),
        19 => Wire::Time(metadata.u8()?),
        15 | 141 => Wire::VarChar {
            max_bytes: metadata.uint(2)? as usize,
            packing,
        },
        252 | 140 | 242 => Wire::Blob {
            prefix: metadata.u8()?,
            packing,
        },
        245 => Wire::Json(metadata.u8()?),
        255 => Wire::Geometry(metadata.u8()?),
        254 => match metadata.array()? {
            [247, bytes] => Wire::Enum(bytes),
            [248, bytes] => Wire::Set(bytes),
            // Two bits of the first byte, inverted, extend the length.
            [high, low] => Wire::Char {
                max_bytes: usize::from(!high & 0x30) << 4 | usize::from(low),
            },
        },
        _ => return Err(Malformed("it has a column of an unknown type")),
    })
}

/// None if the column in the log cannot be the one that was defined.
fn size(wire: Wire, data_type: &Type) -> Option<Size> {
    let fraction = |digits: u8| usize::from(digits.div_ceil(2));
    let prefix = |max_bytes: usize| Size::Prefixed(if max_bytes > 255 { 2 } else { 1 });
    let old = |sizes: [usize; 7], digits: u8| sizes.get(usize::from(digits)).copied();
    Some(Size::Fixed(match (wire, data_type) {
        (Wire::Integer(bytes), _) if data_type.as_integer()?.0 == bytes => bytes.into(),
        (Wire::Float, Type::Float { .. }) => 4,
        (Wire::Double, Type::Double { .. }) => 8,
        (Wire::Decimal { precision, scale }, _) if *data_type == (Type::Decimal { precision, scale }) => {
            decimal_size(precision, scale)?
        }
        (Wire::Bit(bits), Type::Bit(defined)) if bits == *defined => bits.div_ceil(8).into(),
        (Wire::Year, Type::Year) => 1,
        (Wire::Date, Type::Date) => 3,
        (Wire::Time(digits), Type::Time(defined)) if digits == *defined => 3 + fraction(digits),
        (Wire::DateTime(digits), Type::DateTime(defined)) if digits == *defined => 5 + fraction(digits),
        (Wire::Timestamp(digits), Type::Timestamp(defined)) if digits == *defined => 4 + fraction(digits),
        (Wire::OldTime, Type::Time(digits)) => old([3, 4, 4, 5, 5, 5, 6], *digits)?,
        (Wire::OldDateTime, Type::DateTime(digits)) => old([8, 6, 6, 7, 7, 7, 8], *digits)?,
        (Wire::OldTimestamp, Type::Timestamp(digits)) => 4 + fraction(*digits),
        (Wire::Enum(bytes @ 1..=2), Type::Enum(_)) | (Wire::Set(bytes @ 1..=8), Type::Set(_)) => bytes.into(),
        (Wire::Char { max_bytes }, Type::Char(_) | Type::Uuid | Type::Inet4 | Type::Inet6)
        | (Wire::VarChar { max_bytes, .. }, Type::VarChar(_) | Type::Vector(_)) => return Some(prefix(max_bytes)),
        (
            Wire::Blob {
                prefix: bytes @ 1..=4, ..
            },
            Type::Text(_) | Type::Vector(_),
        )
        | (Wire::Json(bytes @ 1..=4), Type::Json)
        | (Wire::Geometry(bytes @ 1..=4), Type::Geometry) => return Some(Size::Prefixed(bytes.into())),
        _ => return None,
    }))
}

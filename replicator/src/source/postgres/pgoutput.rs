//! The replication stream and version 1 of the pgoutput protocol, parsed in place.

use super::point::{Lsn, Xid};
use super::wire::{Cursor, Failure, Field, Outcome};

pub type Oid = u32;

/// Microseconds since 2000.
pub type ServerTime = i64;

pub enum Packet<'a> {
    Data {
        sent_at: ServerTime,
        message: &'a [u8],
    },
    /// Between transactions, every commit before `sent` has been delivered.
    Keepalive {
        sent: Lsn,
        wants_reply: bool,
    },
}

impl<'a> Packet<'a> {
    #[inline]
    pub fn parse(body: &'a [u8]) -> Outcome<Self> {
        let mut cursor = Cursor::new(body);
        match (cursor.u8()?, cursor.u64()?, cursor.u64()?) {
            (b'w', ..) => Ok(Self::Data {
                sent_at: cursor.u64()? as i64,
                message: cursor.rest(),
            }),
            (b'k', sent, _) => Ok(Self::Keepalive {
                sent: Lsn(sent),
                wants_reply: cursor.u8()? != 0,
            }),
            _ => Err(Failure::Malformed("replication packet")),
        }
    }
}

#[derive(Debug, PartialEq, Eq)]
pub enum Message {
    Begin {
        xid: Xid,
        committed_at: ServerTime,
    },
    Commit {
        end: Lsn,
        committed_at: ServerTime,
    },
    Relation(Relation),
    /// Its values are in the [`Tuples`] that were parsed into.
    Row(Oid, Operation),
    Truncate(Vec<Oid>),
    /// An origin or a type name.
    Other,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Insert,
    /// The replica identity did not change, so no old row is logged.
    Update,
    UpdateWithOld,
    Delete,
}

/// A table's columns as of the rows that follow, in column order but without their numbers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Relation {
    pub oid: Oid,
    pub schema: String,
    pub name: String,
    pub columns: Vec<Attribute>,
}

impl Relation {
    pub fn has_ascii_names(&self) -> bool {
        self.schema.is_ascii() && self.name.is_ascii() && self.columns.iter().all(|column| column.name.is_ascii())
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Attribute {
    pub name: String,
    pub declared: DeclaredType,
    pub in_identity: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct DeclaredType {
    pub oid: Oid,
    pub modifier: i32,
}

#[derive(Debug, Default)]
pub struct Tuples {
    pub old: Vec<Field>,
    pub new: Vec<Field>,
}

impl Message {
    #[inline]
    pub fn parse(message: &[u8], tuples: &mut Tuples) -> Outcome<Self> {
        let mut cursor = Cursor::new(message);
        match cursor.u8()? {
            kind @ (b'I' | b'U' | b'D') => Ok(Self::Row(cursor.u32()?, row(kind, &mut cursor, tuples)?)),
            b'B' => {
                cursor.u64()?;
                Ok(Self::Begin {
                    committed_at: cursor.u64()? as i64,
                    xid: cursor.u32()?,
                })
            }
            b'C' => {
                cursor.range(9)?;
                Ok(Self::Commit {
                    end: Lsn(cursor.u64()?),
                    committed_at: cursor.u64()? as i64,
                })
            }
            b'R' => relation(&mut cursor).map(Self::Relation),
            b'T' => {
                let (count, _options) = (cursor.u32()?, cursor.u8()?);
                (0..count)
                    .map(|_| cursor.u32())
                    .collect::<Outcome<_>>()
                    .map(Self::Truncate)
            }
            b'O' | b'Y' => Ok(Self::Other),
            _ => Err(Failure::Refused(
                "the stream holds an unknown kind of message; use PostgreSQL 13 to 18".into(),
            )),
        }
    }
}

#[inline]
fn row(kind: u8, cursor: &mut Cursor, tuples: &mut Tuples) -> Outcome<Operation> {
    match (kind, cursor.u8()?) {
        (b'I', b'N') => tuple(cursor, &mut tuples.new).map(|()| Operation::Insert),
        (b'U', b'N') => tuple(cursor, &mut tuples.new).map(|()| Operation::Update),
        (b'D', b'K' | b'O') => tuple(cursor, &mut tuples.old).map(|()| Operation::Delete),
        (b'U', b'K' | b'O') => {
            tuple(cursor, &mut tuples.old)?;
            row(b'I', cursor, tuples).map(|_| Operation::UpdateWithOld)
        }
        _ => Err(Failure::Malformed("row")),
    }
}

#[inline]
fn tuple(cursor: &mut Cursor, fields: &mut Vec<Field>) -> Outcome<()> {
    fields.clear();
    for _ in 0..cursor.u16()? {
        fields.push(match cursor.u8()? {
            b't' => Field::Text(cursor.u32().and_then(|len| cursor.range(len as usize))?),
            b'n' => Field::Null,
            b'u' => Field::Unchanged,
            _ => return Err(Failure::Malformed("value")),
        });
    }
    Ok(())
}

fn relation(cursor: &mut Cursor) -> Outcome<Relation> {
    let (oid, schema, name, _identity) = (cursor.u32()?, cursor.name()?, cursor.name()?, cursor.u8()?);
    let columns = (0..cursor.u16()?).map(|_| {
        Ok(Attribute {
            in_identity: cursor.u8()? & 1 != 0,
            name: cursor.name()?,
            declared: DeclaredType {
                oid: cursor.u32()?,
                modifier: cursor.u32()? as i32,
            },
        })
    });
    Ok(Relation {
        oid,
        schema,
        name,
        columns: columns.collect::<Outcome<_>>()?,
    })
}

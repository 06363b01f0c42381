//! A table's definition: as much of it as is needed to read its rows and to know what changes them.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::engine::Engine;
use crate::model::{ColumnId, Fill, TableName, TableRef};

pub const PRIMARY: &str = "PRIMARY";

/// Stands for a label of an ENUM or SET that the catalog could not spell. Such values are read from the source.
pub const UNKNOWN_LABEL: &str = "\u{fffd}";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Name {
    pub database: String,
    pub table: String,
}

impl Name {
    pub fn quoted(&self) -> String {
        format!("{}.{}", quote(&self.database), quote(&self.table))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.database, self.table)
    }
}

impl From<&TableName> for Name {
    fn from(name: &TableName) -> Self {
        Self {
            database: name.database.clone(),
            table: name.table.clone(),
        }
    }
}

impl From<&Name> for TableName {
    fn from(name: &Name) -> Self {
        Self {
            database: name.database.clone(),
            schema: None,
            table: name.table.clone(),
        }
    }
}

impl From<&Name> for TableRef {
    fn from(name: &Name) -> Self {
        Self::Source(name.into())
    }
}

pub fn quote(identifier: &str) -> String {
    format!("`{}`", identifier.replace('`', "``"))
}

/// Columns and keys are named without regard to case.
pub fn same_name(a: &str, b: &str) -> bool {
    a.chars()
        .flat_map(char::to_lowercase)
        .eq(b.chars().flat_map(char::to_lowercase))
}

/// Holds letters and digits only, so it is safe in SQL.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Charset(String);

impl Charset {
    pub fn named(name: &str) -> Self {
        Self(
            if name == "utf8" { "utf8mb3" } else { name }
                .chars()
                .filter(char::is_ascii_alphanumeric)
                .collect(),
        )
    }

    /// MariaDB's newer collations belong to no one character set.
    pub fn of_collation(collation: &str) -> Option<Self> {
        let prefix = collation.split('_').next()?;
        (prefix != "default" && !prefix.starts_with("uca")).then(|| Self::named(prefix))
    }

    pub fn name(&self) -> &str {
        &self.0
    }

    pub fn is_binary(&self) -> bool {
        self.0 == "binary"
    }

    /// Whether it has characters beyond U+FFFF, which the server's own catalog cannot hold.
    pub fn is_full_unicode(&self) -> bool {
        matches!(self.name(), "utf8mb4" | "utf16" | "utf16le" | "utf32" | "gb18030")
    }
}

/// Strings of bytes are strings in the character set `binary`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Type {
    /// TINYINT(1).
    Flag,
    Integer {
        bytes: u8,
        unsigned: bool,
    },
    Float {
        scale: Option<u8>,
    },
    Double {
        scale: Option<u8>,
    },
    Decimal {
        precision: u8,
        scale: u8,
    },
    Bit(u8),
    Year,
    Date,
    Time(u8),
    DateTime(u8),
    Timestamp(u8),
    Char(u32),
    VarChar(u32),
    /// By the bytes in its length: 1 for TINYTEXT to 4 for LONGTEXT.
    Text(u8),
    Enum(Vec<String>),
    Set(Vec<String>),
    Json,
    Geometry,
    Uuid,
    Inet4,
    Inet6,
    /// By its number of dimensions.
    Vector(u32),
}

impl Type {
    pub fn has_charset(&self) -> bool {
        matches!(
            self,
            Self::Char(_) | Self::VarChar(_) | Self::Text(_) | Self::Enum(_) | Self::Set(_)
        )
    }

    pub fn labels(&self) -> &[String] {
        match self {
            Self::Enum(labels) | Self::Set(labels) => labels,
            _ => &[],
        }
    }

    /// The width in bytes and whether it is unsigned.
    pub fn as_integer(&self) -> Option<(u8, bool)> {
        match *self {
            Self::Flag => Some((1, false)),
            Self::Integer { bytes, unsigned } => Some((bytes, unsigned)),
            _ => None,
        }
    }

    /// Whether every value is still rendered the same after a change to `new`.
    fn widens_to(&self, new: &Self) -> bool {
        if let (Some((from, was_unsigned)), Some((to, unsigned))) = (self.as_integer(), new.as_integer()) {
            return if was_unsigned == unsigned {
                from <= to
            } else {
                was_unsigned && from < to
            };
        }
        match (self, new) {
            (
                Self::Decimal { precision: from, scale },
                Self::Decimal {
                    precision: to,
                    scale: new_scale,
                },
            ) => from <= to && scale == new_scale,
            (Self::Char(from) | Self::VarChar(from), Self::VarChar(to)) => from <= to,
            (Self::Char(from) | Self::VarChar(from), Self::Text(to)) => u64::from(*from) * 4 < 1 << (8 * to),
            (Self::Text(from), Self::Text(to)) => from <= to,
            (Self::Enum(from), Self::Enum(to)) => {
                // The server moves a value to the first label that equals it under the column's collation.
                let is_unambiguous =
                    |label: &String| to.iter().filter(|other| other.eq_ignore_ascii_case(label)).eq([label]);
                to.starts_with(from) || (to.iter().all(|label| label.is_ascii()) && from.iter().all(is_unambiguous))
            }
            (Self::Set(from), Self::Set(to)) => to.starts_with(from),
            _ => self == new,
        }
    }
}

/// All that decides how a column's values are read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Storage {
    pub data_type: Type,
    pub charset: Option<Charset>,
}

impl Storage {
    pub fn is_binary(&self) -> bool {
        self.charset.as_ref().is_some_and(Charset::is_binary)
    }

    /// Whether the server compares its values by a collation, under which different bytes can be equal.
    pub fn is_collated(&self) -> bool {
        self.charset.is_some() && !self.is_binary()
    }

    pub fn widens_to(&self, new: &Self) -> bool {
        let types_widen = match (&self.data_type, &new.data_type) {
            // BINARY is padded to its length.
            (Type::Char(from), Type::Char(to)) if !self.is_binary() => from <= to,
            (from, to) => from.widens_to(to),
        };
        types_widen && self.charset == new.charset
    }

    /// Whether the catalog's account of a column is this one, given that it may not know every label.
    pub fn agrees_with(&self, seen: &Self) -> bool {
        let same_type = match (&self.data_type, &seen.data_type) {
            (Type::Enum(ours), Type::Enum(seen)) | (Type::Set(ours), Type::Set(seen)) => {
                ours.len() == seen.len() && ours.iter().zip(seen).all(|(a, b)| a == b || b == UNKNOWN_LABEL)
            }
            // The size of a TEXT follows from its character set in ways that do not change its values.
            (Type::Text(_), Type::Text(_)) => true,
            (ours, seen) => ours == seen,
        };
        same_type && self.charset == seen.charset
    }
}

/// Where a column's values come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Origin {
    Written,
    Counter,
    Generated,
    RowStart,
    RowEnd,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Column {
    pub id: ColumnId,
    pub name: String,
    pub storage: Storage,
    pub nullable: bool,
    pub origin: Origin,
    pub fill: Fill,
}

/// A primary or unique key.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Key {
    pub name: String,
    pub columns: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Reaction {
    Cascade,
    SetNull,
}

/// A foreign key that changes rows.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ForeignKey {
    /// None until the catalog shows the name that the server made up.
    pub name: Option<String>,
    pub columns: Vec<String>,
    pub parent: Name,
    pub parent_columns: Vec<String>,
    pub on_delete: Option<Reaction>,
    pub on_update: Option<Reaction>,
}

impl ForeignKey {
    fn acts_like(&self, other: &Self) -> bool {
        let same = |a: &[String], b: &[String]| a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_name(a, b));
        (&self.parent, self.on_delete, self.on_update) == (&other.parent, other.on_delete, other.on_update)
            && same(&self.columns, &other.columns)
            && same(&self.parent_columns, &other.parent_columns)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Table {
    pub lineage: u64,
    /// In the order of row events, invisible ones included. The server's own hidden columns follow them.
    pub columns: Vec<Column>,
    pub next_column_id: ColumnId,
    pub keys: Vec<Key>,
    pub foreign_keys: Vec<ForeignKey>,
    pub charset: Charset,
    pub versioned: bool,
    /// Saved apart, since a lineage is a hash of the other fields' encoding.
    #[serde(skip)]
    pub engine: Engine,
}

impl Table {
    pub fn empty(charset: Charset) -> Self {
        let (columns, keys, foreign_keys) = Default::default();
        Self {
            lineage: 0,
            columns,
            next_column_id: 0,
            keys,
            foreign_keys,
            charset,
            versioned: false,
            engine: Engine::Unconfirmed,
        }
    }

    pub fn index_of(&self, column: &str) -> Option<usize> {
        self.columns.iter().position(|known| same_name(&known.name, column))
    }

    pub fn indexes_of(&self, columns: &[String]) -> Option<Vec<usize>> {
        columns.iter().map(|column| self.index_of(column)).collect()
    }

    /// The columns that identify a current row: the primary key, or else the first unique key that has no NULLs.
    pub fn identity(&self) -> Vec<usize> {
        let primary = self.keys.iter().filter(|key| key.name == PRIMARY);
        let mut usable = primary
            .chain(&self.keys)
            .filter_map(|key| self.indexes_of(&key.columns));
        let mut key = usable
            .find(|key| key.iter().all(|&index| !self.columns[index].nullable))
            .unwrap_or_default();
        key.retain(|&index| self.columns[index].origin != Origin::RowEnd);
        key
    }

    /// The column indexes of each unique key that has no NULLs.
    pub fn find_unique_keys(&self) -> Vec<Vec<usize>> {
        let keys = self.keys.iter().filter_map(|key| self.indexes_of(&key.columns));
        keys.filter(|key| key.iter().all(|&index| !self.columns[index].nullable))
            .collect()
    }

    /// Whether rows read under this definition were read rightly, if `seen` is the true one.
    pub fn agrees_with(&self, seen: &Self) -> bool {
        let same_column = |(a, b): (&Column, &Column)| same_name(&a.name, &b.name) && a.storage.agrees_with(&b.storage);
        self.columns.len() == seen.columns.len()
            && self.columns.iter().zip(&seen.columns).all(same_column)
            && (self.identity(), self.versioned) == (seen.identity(), seen.versioned)
            && self.engine.is_supported() == seen.engine.is_supported()
            && seen
                .foreign_keys
                .iter()
                .all(|seen| self.foreign_keys.iter().any(|ours| ours.acts_like(seen)))
    }

    /// Takes from an agreeing definition what statements leave to the server, such as the names of keys.
    pub fn refined_by(&self, mut seen: Self) -> Self {
        for (column, ours) in seen.columns.iter_mut().zip(&self.columns) {
            *column = Column {
                nullable: column.nullable,
                ..ours.clone()
            };
        }
        Self {
            lineage: self.lineage,
            next_column_id: self.next_column_id,
            ..seen
        }
    }
}

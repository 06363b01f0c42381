//! The generator's model of a source table.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use cdcbench::engine::Engine;

/// A table or column name.
pub type Name = &'static str;

/// The sets of names and ids are small, so that dropped ones are used again.
pub const TABLE_NAMES: [Name; 5] = ["t1", "t2", "t3", "t4", "t5"];
pub const COLUMN_NAMES: [Name; 6] = ["a", "b", "c", "d", "e", "f"];
pub const PARTITION_COUNT: u32 = 3;
const IDS_PER_PARTITION: u32 = 6;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ColumnType {
    SmallInt,
    Int,
    BigInt,
    Decimal { precision: u8, scale: u8 },
    Varchar { length: u8 },
    Text,
    Date,
    DateTime { precision: u8 },
}

impl ColumnType {
    pub const KEYS: &[Self] = &[Self::Int, Self::BigInt];
    pub const NUMBERS: &[Self] = &[
        Self::SmallInt,
        Self::Int,
        Self::BigInt,
        Self::Decimal {
            precision: 10,
            scale: 1,
        },
        Self::Decimal {
            precision: 14,
            scale: 3,
        },
    ];
    pub const STRINGS: &[Self] = &[Self::Varchar { length: 30 }, Self::Varchar { length: 60 }, Self::Text];
    pub const TIMES: &[Self] = &[
        Self::Date,
        Self::DateTime { precision: 0 },
        Self::DateTime { precision: 3 },
    ];

    /// The types to which every generated value of this type can be converted, and back.
    pub fn get_family(self) -> &'static [Self] {
        match self {
            Self::SmallInt | Self::Int | Self::BigInt | Self::Decimal { .. } => Self::NUMBERS,
            Self::Varchar { .. } | Self::Text => Self::STRINGS,
            Self::Date | Self::DateTime { .. } => Self::TIMES,
        }
    }

    pub fn format_sql(self, engine: Engine) -> String {
        match self {
            Self::SmallInt => "SMALLINT".into(),
            Self::Int => "INT".into(),
            Self::BigInt => "BIGINT".into(),
            Self::Decimal { precision, scale } => format!("DECIMAL({precision},{scale})"),
            Self::Varchar { length } => format!("VARCHAR({length})"),
            Self::Text => "TEXT".into(),
            Self::Date => "DATE".into(),
            Self::DateTime { precision } if engine == Engine::Postgres => format!("TIMESTAMP({precision})"),
            Self::DateTime { precision } => format!("DATETIME({precision})"),
        }
    }

    /// A literal that differs for each `serial`.
    pub fn format_literal(self, serial: u32) -> String {
        let date = format!("{}-{:02}-15", 2000 + serial / 12, 1 + serial % 12);
        match self {
            Self::SmallInt | Self::Int | Self::BigInt => serial.to_string(),
            Self::Decimal { .. } => format!("{serial}.625"),
            Self::Varchar { .. } | Self::Text => format!("'v{serial}'"),
            Self::Date => format!("'{date}'"),
            Self::DateTime { .. } => format!("'{date} 10:20:30.625'"),
        }
    }
}

/// Every table has one `Id` and one `Serial` column. Both are unique, so any list of them is a valid primary key.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Holds the values of [`Table::ids`], and is the partition key.
    Id,
    /// Holds a new number for each inserted row.
    Serial,
    Value,
}

#[derive(Debug, Clone, Copy)]
pub struct Column {
    pub name: Name,
    pub column_type: ColumnType,
    pub role: Role,
    pub is_nullable: bool,
}

impl Column {
    pub fn format_definition(&self, engine: Engine) -> String {
        let constraint = if self.is_nullable { "" } else { " NOT NULL" };
        format!("{} {}{constraint}", self.name, self.column_type.format_sql(engine))
    }
}

pub type Key = &'static [Role];

#[derive(Debug, Clone)]
pub struct Table {
    pub columns: Vec<Column>,
    pub key: Key,
    /// The name of the primary key constraint, which PostgreSQL needs to drop it.
    pub key_name: String,
    pub ids: BTreeSet<u32>,
    /// Partition names by partition index. Empty if the table is not partitioned.
    pub partitions: BTreeMap<u32, String>,
}

impl Table {
    pub fn is_partitioned(&self) -> bool {
        !self.partitions.is_empty()
    }

    pub fn is_partition_key(&self, column: &Column) -> bool {
        self.is_partitioned() && column.role == Role::Id
    }

    pub fn get_column_name(&self, role: Role) -> Name {
        self.columns
            .iter()
            .find(|column| column.role == role)
            .expect("key columns are never dropped")
            .name
    }

    pub fn get_column_mut(&mut self, name: Name) -> &mut Column {
        let column = self.columns.iter_mut().find(|column| column.name == name);
        column.unwrap_or_else(|| panic!("the model has no column {name}"))
    }

    pub fn list_value_columns(&self) -> impl Iterator<Item = Column> {
        self.columns.iter().copied().filter(|column| column.role == Role::Value)
    }

    pub fn list_unused_column_names(&self) -> impl Iterator<Item = Name> {
        COLUMN_NAMES
            .into_iter()
            .filter(|name| self.columns.iter().all(|column| column.name != *name))
    }

    /// The ids that an INSERT can use.
    pub fn list_unused_ids(&self) -> impl Iterator<Item = u32> {
        let indexes =
            (0..PARTITION_COUNT).filter(|index| !self.is_partitioned() || self.partitions.contains_key(index));
        indexes.flat_map(get_partition_ids).filter(|id| !self.ids.contains(id))
    }

    pub fn format_key_constraint(&self) -> String {
        let column_names = format_list(self.key.iter().map(|role| self.get_column_name(*role)));
        format!("CONSTRAINT {} PRIMARY KEY ({column_names})", self.key_name)
    }
}

pub fn get_partition_ids(partition_index: u32) -> Range<u32> {
    let first_id = partition_index * IDS_PER_PARTITION;
    first_id..first_id + IDS_PER_PARTITION
}

pub fn format_list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let texts: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    texts.join(", ")
}

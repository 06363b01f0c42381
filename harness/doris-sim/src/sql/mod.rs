//! The part of Doris's SQL that CDC writers and checkers send.

mod accounts;
mod ddl;
mod expression;
mod parse;
mod partitions;
mod tokens;

use std::fmt;

use crate::rpc::NodeName;
use crate::value::Type;

pub use accounts::{AccountChange, Grant, Privilege, Scope};
pub use ddl::{parse_property, type_name};
pub use expression::{Expression, LoadColumn, parse_expression, parse_load_column};
pub use parse::{parse_show_clauses, parse_statement, statement};
pub use partitions::{PartitionChange, PartitionSpec, PartitioningSpec};
pub use tokens::Tokens;

#[derive(Debug)]
pub enum Statement {
    Select(Box<Select>),
    Write(TableName, Write),
    Define(Definition),
    ChangeAccounts(AccountChange),
    Use(String),
    SetGlobal {
        name: String,
        value: Option<Literal>,
    },
    /// Each variable with its value, or `None` for DEFAULT.
    Set(Vec<(String, Option<Literal>)>),
    SetFrontendConfig(Vec<(String, String)>),
    /// SYNC, COMMIT and the like, which have nothing to do here.
    Nothing,
}

#[derive(Debug, Clone)]
pub struct TableName {
    pub database: Option<String>,
    pub table: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Literal {
    Null,
    Number(String),
    Text(String),
}

impl Literal {
    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Null => None,
            Self::Number(text) | Self::Text(text) => Some(text),
        }
    }
}

#[derive(Debug)]
pub struct Select {
    /// Each with its alias, if it has one.
    pub items: Vec<(Item, Option<String>)>,
    pub source: Source,
    pub filter: Option<Condition>,
    pub order: Vec<OrderKey>,
    pub offset: u64,
    pub limit: Option<u64>,
}

#[derive(Debug)]
pub enum Item {
    Star,
    Count,
    Column(String),
    Literal(Literal),
    Variable(String),
    /// A call with no arguments.
    Function(String),
}

#[derive(Debug)]
pub enum Source {
    Nothing,
    Table(TableName),
    /// With the pattern of its LIKE clause.
    Show(Show, Option<String>),
}

#[derive(Debug)]
pub enum Show {
    Databases,
    Tables {
        database: Option<String>,
        full: bool,
    },
    Describe(TableName),
    DescribeAll(TableName),
    RecycleBin,
    Columns {
        table: TableName,
        full: bool,
    },
    CreateTable(TableName),
    Partitions(TableName),
    Tablets(TableName),
    SchemaChanges {
        database: Option<String>,
    },
    Frontends,
    /// The table function `frontends()`.
    FrontendsFunction,
    /// The table function `backends()`.
    BackendsFunction,
    Constraints(TableName),
    Backends,
    Grants,
    AllGrants,
    Variables,
    Warnings,
}

#[derive(Debug)]
pub struct OrderKey {
    pub column: String,
    pub descending: bool,
}

#[derive(Debug)]
pub enum Condition {
    Compare(String, Comparison, Literal),
    IsNull(String),
    Like(String, String),
    Constant(bool),
    Not(Box<Condition>),
    All(Vec<Condition>),
    Any(Vec<Condition>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

#[derive(Debug)]
pub enum Write {
    Insert {
        columns: Option<Vec<String>>,
        rows: Vec<Vec<Literal>>,
    },
    Update {
        assignments: Vec<(String, Literal)>,
        filter: Condition,
    },
    Delete {
        filter: Condition,
    },
}

#[derive(Debug)]
pub enum Definition {
    CreateDatabase {
        name: String,
        if_not_exists: bool,
    },
    DropDatabase {
        name: String,
        if_exists: bool,
    },
    CreateTable {
        name: TableName,
        if_not_exists: bool,
        body: TableBody,
    },
    DropTable {
        name: TableName,
        if_exists: bool,
        force: bool,
    },
    Truncate(TableName),
    ChangePartitions(TableName, PartitionChange),
    AlterTable(TableName, Alteration),
    AlterSystem(SystemChange, Vec<NodeName>),
}

#[derive(Debug)]
pub enum TableBody {
    Like { model: TableName, includes_rollups: bool },
    Spelled(Box<TableSpec>),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Model {
    Unique,
    Duplicate,
    Aggregate,
}

impl Model {
    /// Its name in the catalog.
    pub fn get_keys_type(self) -> &'static str {
        match self {
            Self::Unique => "UNIQUE_KEYS",
            Self::Duplicate => "DUP_KEYS",
            Self::Aggregate => "AGG_KEYS",
        }
    }
}

/// The function of a value column in an AGGREGATE KEY table.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Aggregation {
    Sum,
    Min,
    Max,
    Replace,
    ReplaceIfNotNull,
}

impl Aggregation {
    const ALL: [Self; 5] = [Self::Sum, Self::Min, Self::Max, Self::Replace, Self::ReplaceIfNotNull];

    pub fn get_name(self) -> &'static str {
        match self {
            Self::Sum => "SUM",
            Self::Min => "MIN",
            Self::Max => "MAX",
            Self::Replace => "REPLACE",
            Self::ReplaceIfNotNull => "REPLACE_IF_NOT_NULL",
        }
    }
}

#[derive(Debug)]
pub struct TableSpec {
    pub columns: Vec<ColumnSpec>,
    pub indexes: Vec<IndexSpec>,
    pub key: Option<(Model, Vec<String>)>,
    pub comment: String,
    pub partition: Option<PartitioningSpec>,
    /// Empty for random distribution.
    pub hash: Vec<String>,
    /// `None` for AUTO.
    pub buckets: Option<u64>,
    pub rollups: Vec<RollupSpec>,
    pub properties: Vec<(String, String)>,
}

/// An inverted index.
#[derive(Debug)]
pub struct IndexSpec {
    pub name: String,
    pub column: String,
}

#[derive(Debug)]
pub struct RollupSpec {
    pub name: String,
    pub columns: Vec<String>,
}

#[derive(Debug)]
pub struct ColumnSpec {
    pub name: String,
    pub ty: Type,
    pub key: bool,
    pub aggregation: Option<Aggregation>,
    pub nullable: bool,
    pub default: Option<DefaultValue>,
    /// Whether `ON UPDATE` repeats the default.
    pub updates_to_default: bool,
    pub comment: String,
}

#[derive(Debug, Clone, PartialEq)]
pub enum DefaultValue {
    Text(String),
    CurrentTimestamp { precision: Option<u64> },
    CurrentDate,
}

/// As DESC prints it, where an expression and a text with the same spelling look alike.
impl fmt::Display for DefaultValue {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::CurrentTimestamp { precision: None } => f.write_str("CURRENT_TIMESTAMP"),
            Self::CurrentTimestamp {
                precision: Some(precision),
            } => write!(f, "CURRENT_TIMESTAMP({precision})"),
            Self::CurrentDate => f.write_str("CURRENT_DATE"),
        }
    }
}

#[derive(Debug)]
pub enum Alteration {
    Columns(Vec<ColumnChange>),
    RenameColumn { from: String, to: String },
    Comment(String),
    AddRollup(RollupSpec),
    Rename(String),
    Replace { with: String, swap: bool },
}

#[derive(Debug)]
pub enum ColumnChange {
    Add(ColumnSpec, Option<Position>),
    Modify(ColumnSpec, Option<Position>),
    Comment { column: String, comment: String },
    Drop(String),
    Order(Vec<String>),
}

#[derive(Debug)]
pub enum Position {
    First,
    After(String),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum FrontendRole {
    Follower,
    Observer,
}

#[derive(Debug, Clone, Copy)]
pub enum SystemChange {
    AddBackend,
    DecommissionBackend,
    DropBackend,
    AddFrontend(FrontendRole),
    DropFrontend(FrontendRole),
}

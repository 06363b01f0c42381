//! A table's definition. It has no field for a constant default, an expression or a partition bound, since those can
//! hold the user's data.

use cdcbench_checker::TableName;
use serde::{Deserialize, Deserializer};

use super::quote_table;
use crate::engine::Engine;

#[derive(Deserialize)]
pub struct TableDefinition {
    #[serde(deserialize_with = "deserialize_table_name")]
    pub name: TableName,
    pub columns: Vec<Column>,
    /// In the order in which a pipeline would choose among them. Partial and expression indexes are left out.
    pub unique_keys: Vec<UniqueKey>,
    pub foreign_keys: Vec<ForeignKey>,
    pub partitioning: Option<Partitioning>,
    pub storage: Storage,
    pub estimated_row_count: u64,
    pub estimated_row_bytes: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Storage {
    Mysql {
        engine: String,
        collation: String,
        is_system_versioned: bool,
    },
    Postgres {
        is_unlogged: bool,
        replica_identity: ReplicaIdentity,
    },
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub enum ReplicaIdentity {
    #[serde(rename = "d")]
    Default,
    #[serde(rename = "n")]
    Nothing,
    #[serde(rename = "f")]
    Full,
    /// The unique key that has `is_replica_identity`.
    #[serde(rename = "i")]
    Index,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Column {
    pub name: String,
    /// As a new table can declare it. A PostgreSQL domain is given as its base type.
    pub type_name: String,
    /// The catalog's name for the type with no length, such as `varchar`; or `array` or `enum`.
    pub base_type: String,
    pub enumeration: Option<Enumeration>,
    /// A composite or extension type of PostgreSQL, for which `type_name` has `text`.
    pub replaced_type: Option<String>,
    /// The most characters or bytes, on MariaDB and MySQL.
    pub max_length: Option<u64>,
    /// `None` for the default of the table or type.
    pub collation: Option<String>,
    /// A PostgreSQL collation that depends on the host or that the user defined, and so is not in `collation`.
    pub replaced_collation: Option<String>,
    pub is_nullable: bool,
    pub is_invisible: bool,
    pub value_source: ValueSource,
    /// `ON UPDATE CURRENT_TIMESTAMP`.
    pub is_set_on_update: bool,
}

/// A PostgreSQL enum type.
#[derive(Deserialize)]
pub struct Enumeration {
    pub name: String,
    pub label_count: u32,
}

/// What a column holds if an INSERT does not set it.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueSource {
    #[default]
    NoDefault,
    CurrentTime,
    RandomUuid,
    /// A constant, or an expression of no kind that is listed here.
    OtherDefault,
    /// `AUTO_INCREMENT`, or a default that reads a sequence.
    Sequence,
    IdentityAlways,
    IdentityByDefault,
    Stored,
    Virtual,
    RowStart,
    RowEnd,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum TypeFamily<'a> {
    Number,
    Text,
    Binary,
    /// The column's `base_type`.
    Other(&'a str),
}

#[derive(Default, Deserialize)]
pub struct UniqueKey {
    pub parts: Vec<KeyPart>,
    pub is_primary: bool,
    pub is_deferrable: bool,
    pub is_replica_identity: bool,
}

#[derive(Deserialize)]
pub struct KeyPart {
    pub column: String,
    pub prefix_length: Option<u64>,
}

#[derive(Deserialize)]
pub struct ForeignKey {
    pub columns: Vec<String>,
    #[serde(deserialize_with = "deserialize_table_name")]
    pub parent: TableName,
    pub parent_columns: Vec<String>,
    /// As SQL spells it, such as `SET NULL`.
    pub on_delete: String,
    pub on_update: String,
}

#[derive(Deserialize)]
pub struct Partitioning {
    /// The columns that the partition key reads. Empty for an expression on PostgreSQL, and for `KEY ()`.
    pub columns: Vec<String>,
    /// Those that hold rows, at any depth.
    pub partitions: Vec<Partition>,
}

#[derive(Deserialize)]
pub struct Partition {
    pub name: String,
    pub has_full_identity: bool,
}

fn deserialize_table_name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<TableName, D::Error> {
    let (schema, name) = Deserialize::deserialize(deserializer)?;
    Ok(TableName { schema, name })
}

impl TableDefinition {
    pub fn find_column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// The columns that identify a row: those of the first unique key with no nullable column. Empty if there is none.
    pub fn find_row_key(&self) -> Vec<&Column> {
        let find_required = |part: &KeyPart| self.find_column(&part.column).filter(|column| !column.is_nullable);
        self.unique_keys
            .iter()
            .find_map(|key| key.parts.iter().map(find_required).collect())
            .unwrap_or_default()
    }

    pub(super) fn is_inheritable(&self, engine: Engine) -> bool {
        engine.get_dialect().has_table_inheritance && self.partitioning.is_none()
    }

    /// For a FROM clause. It leaves out the rows of tables that inherit from this one.
    pub fn format_source(&self, engine: Engine) -> String {
        let quoted_name = quote_table(engine, &self.name);
        if self.is_inheritable(engine) {
            return format!("ONLY {quoted_name}");
        }
        quoted_name
    }
}

impl UniqueKey {
    pub fn list_columns(&self) -> impl Iterator<Item = &String> {
        self.parts.iter().map(|part| &part.column)
    }
}

impl Column {
    pub fn get_family(&self) -> TypeFamily<'_> {
        match self.base_type.as_str() {
            "tinyint" | "smallint" | "mediumint" | "int" | "bigint" | "decimal" => TypeFamily::Number,
            "int2" | "int4" | "int8" | "numeric" => TypeFamily::Number,
            "char" | "bpchar" | "varchar" | "tinytext" | "text" | "mediumtext" | "longtext" => TypeFamily::Text,
            "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" | "bytea" => TypeFamily::Binary,
            other => TypeFamily::Other(other),
        }
    }

    pub fn is_generated(&self) -> bool {
        matches!(self.value_source, ValueSource::Stored | ValueSource::Virtual)
    }
}

impl ValueSource {
    /// Classifies a default, given as the catalog prints an expression.
    pub fn classify_default(expression: &str, base_type: &str) -> Self {
        let expression = expression.to_lowercase();
        let mentions = |words: &[&str]| words.iter().any(|word| expression.contains(word));
        let is_temporal = ["date", "datetime", "timestamp", "timestamptz"].contains(&base_type);
        if expression.starts_with("nextval(") {
            Self::Sequence
        } else if is_temporal && mentions(&["now", "current_", "curdate", "localtimestamp", "_timestamp("]) {
            Self::CurrentTime
        } else if base_type == "uuid" && mentions(&["uuid(", "uuid_generate", "uuidv"]) {
            Self::RandomUuid
        } else {
            Self::OtherDefault
        }
    }
}

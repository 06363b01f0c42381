//! A table's definition, and the rules that CREATE TABLE must keep.

use std::collections::BTreeMap;

use super::buckets::{SIZE_ESTIMATE_PROPERTY, count_auto_buckets};
use super::defaults::check_default;
use super::names::Names;
use super::table::{Partitioning, check_aggregation};
use crate::error::{DorisError, Outcome, doris_error, require};
use crate::sql::{Aggregation, ColumnSpec, DefaultValue, Model, RollupSpec, TableSpec};
use crate::value::row::{self, Row};
use crate::value::{Type, key, time};

pub const DELETE_SIGN: &str = "__DORIS_DELETE_SIGN__";
pub const SEQUENCE: &str = "__DORIS_SEQUENCE_COL__";
pub const SEQUENCE_COL: &str = "function_column.sequence_col";
const MAX_BUCKETS: u64 = 768;

#[derive(Debug, Clone, PartialEq)]
pub struct Column {
    pub name: String,
    pub ty: Type,
    pub slot: usize,
    pub key: bool,
    pub aggregation: Option<Aggregation>,
    pub hidden: bool,
    pub nullable: bool,
    pub default: Option<DefaultValue>,
    /// `ON UPDATE CURRENT_TIMESTAMP`. Only the catalog has it: a partial update keeps the old value.
    pub updates_to_default: bool,
    /// Whether ADD COLUMN wrote this definition, rather than CREATE TABLE or MODIFY COLUMN.
    pub is_added: bool,
    /// What rows older than this column read.
    pub backfill: Option<Vec<u8>>,
    pub comment: String,
}

impl Column {
    pub fn plain(name: &str, ty: Type, slot: usize) -> Self {
        let name = name.to_owned();
        let comment = String::new();
        Self {
            name,
            ty,
            slot,
            key: false,
            aggregation: None,
            hidden: false,
            nullable: true,
            default: None,
            updates_to_default: false,
            is_added: false,
            backfill: None,
            comment,
        }
    }

    pub fn new(spec: ColumnSpec, slot: usize) -> Outcome<Self> {
        let ColumnSpec {
            name,
            ty,
            key,
            aggregation,
            nullable,
            default,
            updates_to_default,
            comment,
        } = spec;
        let plain = Self::plain(&name, ty, slot);
        let mut column = Self {
            key,
            aggregation,
            nullable,
            default,
            updates_to_default,
            comment,
            ..plain
        };
        column.backfill = column.default_value();
        if let Some(default) = &column.default {
            check_default(ty, default)?;
        }
        if key {
            column.check_key_type()?;
        }
        Ok(column)
    }

    fn check_key_type(&self) -> Outcome<()> {
        match self.ty {
            Type::Float | Type::Double => Err(doris_error!(
                "Float or double can not used as a key, use decimal instead."
            )),
            Type::String => Err(doris_error!(
                "String Type should not be used in key column[{}].",
                self.name
            )),
            Type::Json => Err(doris_error!(
                "JSONB type should not be used in key column[{}].",
                self.name
            )),
            _ => Ok(()),
        }
    }

    pub fn is_named(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name) || (!name.is_ascii() && self.name.to_lowercase() == name.to_lowercase())
    }

    /// The type as DESC and SHOW CREATE TABLE print it. Doris spells the longest CHAR in full.
    pub fn format_type(&self) -> String {
        match self.ty {
            Type::Char { bytes: 255 } => "character(255)".to_owned(),
            ty => ty.to_string(),
        }
    }

    /// The `InternalType` of `DESC ... ALL`.
    pub fn format_internal_type(&self) -> String {
        match self.ty {
            Type::Decimal { precision, scale } => format!("decimalv3({precision},{scale})"),
            Type::Date => "datev2".to_owned(),
            Type::DateTime { scale } => format!("datetimev2({scale})"),
            _ => self.format_type(),
        }
    }

    pub fn default_text(&self) -> Option<String> {
        self.default.as_ref().map(DefaultValue::to_string)
    }

    pub fn default_value(&self) -> Option<Vec<u8>> {
        match self.default.as_ref()? {
            DefaultValue::Text(text) => self.ty.value_of(text.as_bytes()),
            DefaultValue::CurrentTimestamp { .. } | DefaultValue::CurrentDate => {
                self.ty.value_of(time::now().as_bytes())
            }
        }
    }

    pub fn read<'a>(&'a self, row: Row<'a>) -> Option<&'a [u8]> {
        row.get(self.slot, &self.backfill)
    }
}

/// Only the catalog has it: queries read the base table.
#[derive(Debug, Clone)]
pub struct Rollup {
    pub name: String,
    pub slots: Vec<usize>,
}

/// An inverted index, which also only the catalog has.
#[derive(Debug, Clone)]
pub struct Index {
    pub name: String,
    pub slot: usize,
}

#[derive(Debug, Clone)]
pub struct Schema {
    /// Keys first, hidden columns last.
    pub columns: Vec<Column>,
    pub model: Model,
    /// Slots ever given out.
    pub slots: usize,
    /// Rises when a schema change rewrites the rows.
    pub rewrites: u32,
    pub sequence_slot: Option<usize>,
    pub partitioning: Option<Partitioning>,
    pub hash_slots: Vec<usize>,
    pub rollups: Vec<Rollup>,
    pub indexes: Vec<Index>,
    pub buckets: Option<u64>,
    pub replicas: usize,
    pub comment: String,
    pub properties: BTreeMap<String, String>,
}

impl Schema {
    pub fn new(spec: TableSpec, names: Names) -> Outcome<Self> {
        let (model, keys) = spec
            .key
            .unwrap_or_else(|| (Model::Duplicate, implied_keys(&spec.columns)));
        require!(
            !keys.is_empty(),
            "The olap table first column could not be float, double, string or json"
        );
        require!(
            keys.len() <= spec.columns.len(),
            "The number of key columns should be less than the number of columns."
        );
        require!(
            spec.buckets.is_none_or(|buckets| (1..=MAX_BUCKETS).contains(&buckets)),
            "Number of buckets must be 1 to {MAX_BUCKETS}"
        );
        let mut schema = Self {
            columns: Vec::new(),
            model,
            slots: 1,
            rewrites: 0,
            sequence_slot: None,
            partitioning: None,
            hash_slots: Vec::new(),
            rollups: Vec::new(),
            indexes: Vec::new(),
            buckets: spec.buckets,
            replicas: 3,
            comment: spec.comment,
            properties: spec.properties.into_iter().collect(),
        };
        for (index, mut column) in spec.columns.into_iter().enumerate() {
            names.check_column(&column.name)?;
            require!(
                schema.column(&column.name).is_none(),
                "Duplicate column name '{}'",
                column.name
            );
            column.key = index < keys.len();
            require!(
                !column.key || column.name.eq_ignore_ascii_case(&keys[index]),
                "Key columns should be a ordered prefix of the schema. KeyColumns[{index}] is {}, but the column there is {}",
                keys[index],
                column.name
            );
            let column = Column::new(column, schema.new_slot()?)?;
            check_aggregation(model, &column)?;
            schema.columns.push(column);
        }
        schema.distribute(&spec.hash)?;
        if let Some(partitioning) = spec.partition {
            let column = schema.expect_column(&partitioning.column)?;
            schema.partitioning = Some(Partitioning::new(partitioning, column, model)?);
        }
        for index in spec.indexes {
            let slot = schema.expect_column(&index.column)?.slot;
            schema.indexes.push(Index { name: index.name, slot });
        }
        for rollup in spec.rollups {
            schema.add_rollup(rollup)?;
        }
        if model == Model::Unique {
            let default = Some(DefaultValue::Text("0".into()));
            schema.columns.push(Column {
                hidden: true,
                nullable: false,
                default,
                ..Column::plain(DELETE_SIGN, Type::TINYINT, 0)
            });
        }
        schema
            .properties
            .clone()
            .iter()
            .try_for_each(|(name, value)| schema.apply_property(name, value))?;
        require!(
            schema.merges_on_write() || !schema.columns.iter().any(|column| column.updates_to_default),
            "'ON UPDATE CURRENT_TIMESTAMP' is only supportted in unique table with merge-on-write enabled."
        );
        Ok(schema)
    }

    fn distribute(&mut self, hash: &[String]) -> Outcome<()> {
        let unique = self.model == Model::Unique;
        require!(
            !unique || !hash.is_empty(),
            "Create unique keys table should not contain random distribution desc"
        );
        let replaces_values = |column: &Column| {
            matches!(
                column.aggregation,
                Some(Aggregation::Replace | Aggregation::ReplaceIfNotNull)
            )
        };
        require!(
            !hash.is_empty() || !self.columns.iter().any(replaces_values),
            "Create aggregate keys table with value columns of which aggregate type is REPLACE or \
             REPLACE_IF_NOT_NULL should not contain random distribution desc"
        );
        for name in hash {
            let column = self
                .column(name)
                .ok_or_else(|| doris_error!("Distribution column[{name}] does not found"))?;
            require!(
                self.model == Model::Duplicate || column.key,
                "Distribution column[{name}] is not key column"
            );
            column.check_key_type()?;
            self.hash_slots.push(column.slot);
        }
        Ok(())
    }

    pub fn add_rollup(&mut self, RollupSpec { name, columns }: RollupSpec) -> Outcome<()> {
        // Only Doris 2.1 rejects this.
        require!(
            !self.merges_on_write(),
            "MergeOnWrite table can't create materialized view."
        );
        require!(
            self.rollups.iter().all(|rollup| rollup.name != name),
            "Rollup index[{name}] already exists"
        );
        let slots = columns.iter().map(|column| Ok(self.expect_column(column)?.slot));
        let slots: Vec<_> = slots.collect::<Outcome<_>>()?;
        let has_all_keys = self.keys().iter().all(|key| slots.contains(&key.slot));
        require!(
            self.model != Model::Unique || has_all_keys,
            "Rollup should contains all unique keys in basetable"
        );
        let base_slots = self.columns.iter().map(|column| column.slot);
        let common_prefix = base_slots
            .zip(&slots)
            .take_while(|(base_slot, slot)| base_slot == *slot)
            .count();
        match self.model {
            Model::Unique => require!(
                common_prefix < self.keys().len(),
                "Rollup contains all keys in base table with same order for aggregation or unique table is useless."
            ),
            Model::Aggregate => return Err(DorisError::not_implemented("a rollup of an AGGREGATE KEY table")),
            Model::Duplicate => require!(
                common_prefix < slots.len(),
                "Rollup contain the columns of the base table in prefix order for duplicate table is useless."
            ),
        }
        self.rollups.push(Rollup { name, slots });
        Ok(())
    }

    pub fn is_partitioned_by(&self, column: &Column) -> bool {
        self.partitioning
            .as_ref()
            .is_some_and(|partitioning| partitioning.slot == column.slot)
    }

    pub fn count_buckets(&self) -> Outcome<u64> {
        match self.buckets {
            Some(count) => Ok(count),
            None => count_auto_buckets(self.properties.get(SIZE_ESTIMATE_PROPERTY).map(String::as_str)),
        }
    }

    pub fn new_slot(&mut self) -> Outcome<usize> {
        if self.slots == usize::from(u16::MAX) {
            return Err(DorisError::not_implemented("a table that has had this many columns"));
        }
        self.slots += 1;
        Ok(self.slots - 1)
    }

    pub fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.is_named(name))
    }

    pub fn expect_column(&self, name: &str) -> Outcome<&Column> {
        find_column(&self.columns, name)
    }

    pub fn in_slot(&self, slot: usize) -> Option<&Column> {
        self.columns.iter().find(|column| column.slot == slot)
    }

    /// Indexed by slot; `None` where the column was dropped.
    pub fn by_slot(&self) -> Vec<Option<&Column>> {
        let mut slots = vec![None; self.slots];
        self.columns.iter().for_each(|column| slots[column.slot] = Some(column));
        slots
    }

    pub fn visible(&self) -> impl Iterator<Item = &Column> {
        self.columns.iter().filter(|column| !column.hidden)
    }

    pub fn keys(&self) -> &[Column] {
        &self.columns[..self.columns.iter().take_while(|column| column.key).count()]
    }

    pub fn sequence(&self) -> Option<&Column> {
        self.in_slot(self.sequence_slot?)
    }
}

pub fn find_column<'a>(columns: &'a [Column], name: &str) -> Outcome<&'a Column> {
    columns
        .iter()
        .find(|column| column.is_named(name))
        .ok_or_else(|| doris_error!("Unknown column '{name}' in 'table list'"))
}

pub fn push_key(keys: &[Column], row: Row<'_>, out: &mut Vec<u8>) {
    for column in keys {
        key::push(column.ty, column.read(row), out);
    }
}

/// Writes a row of one schema in the slots and types of a later one, both given by slot.
pub fn convert(from: &[Option<&Column>], to: &[Option<&Column>], row: Row<'_>, out: &mut Vec<u8>) -> Outcome<()> {
    row::start(to.len(), out);
    for (slot, new) in to.iter().enumerate() {
        match (from.get(slot).copied().flatten(), new) {
            (Some(old), Some(new)) if old.ty != new.ty => {
                let unfit = || {
                    doris_error!(
                        "[DATA_QUALITY_ERROR]a value of column {} does not fit {}",
                        new.name,
                        new.ty
                    )
                };
                row::push(
                    old.read(row)
                        .map(|text| new.ty.convert_value(old.ty, text).ok_or_else(unfit))
                        .transpose()?
                        .as_deref(),
                    out,
                );
            }
            (Some(old), Some(_)) => row::push(old.read(row), out),
            (_, new) => row::push(new.and_then(|new| new.backfill.as_deref()), out),
        }
    }
    Ok(())
}

/// The sort key of a table that declares none: up to three leading columns.
fn implied_keys(columns: &[ColumnSpec]) -> Vec<String> {
    let mut keys = Vec::new();
    for column in columns
        .iter()
        .take(3)
        .take_while(|column| !matches!(column.ty, Type::Float | Type::Double | Type::String | Type::Json))
    {
        keys.push(column.name.clone());
        if matches!(column.ty, Type::Varchar { .. }) {
            break;
        }
    }
    keys
}

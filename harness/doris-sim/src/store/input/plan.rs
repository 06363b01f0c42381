//! Where each column of a load comes from. Fixed when the headers arrive, whatever DDL follows.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::mapping::ColumnMappings;
use super::options::{InputKind, LoadOptions, UpdateMode};
use crate::error::{DorisError, Outcome, doris_error, require};
use crate::sql::{DefaultValue, LoadColumn, Model};
use crate::store::expression::Node;
use crate::store::schema::{Column, Schema};
use crate::value::Type;

pub struct Plan {
    pub schema: Arc<Schema>,
    pub input: InputKind,
    /// The input's fields, in order and as spelled.
    pub fields: Vec<String>,
    /// For each field, what expressions read when a record lacks it: the default of the column with its name.
    pub field_defaults: Vec<Option<Vec<u8>>>,
    /// By slot.
    pub targets: Vec<Option<Target>>,
    pub preceding_filter: Option<Node>,
    pub filter: Option<Node>,
    /// The partitions that may receive rows. Empty for all.
    pub partitions: Vec<String>,
    pub partial: Option<Partial>,
    pub strict: bool,
    pub max_filter_ratio: f64,
    pub zone: TimeZone,
    pub max_string_bytes: usize,
}

pub struct Target {
    pub column: Column,
    pub origin: Origin,
    /// The field with the column's name. Strict mode filters a row in which only the column is NULL.
    pub field_index: Option<usize>,
    pub default: Option<Vec<u8>>,
    /// It is a VARCHAR that another value follows in the primary key index.
    pub is_delimited_key: bool,
}

pub enum Origin {
    Field(usize),
    /// From `column = expression`.
    Mapping(Node),
    Unlisted,
}

pub struct Partial {
    /// By slot.
    pub supplied: Vec<bool>,
    /// Why a key that is not in the table fails the load, if it does.
    pub new_key_error: Option<String>,
}

impl Plan {
    /// For an SQL statement that supplies these columns.
    pub fn for_sql(schema: Arc<Schema>, columns: Vec<String>, max_string_bytes: usize) -> Outcome<Self> {
        let options = LoadOptions {
            input: InputKind::Sql,
            columns: columns.into_iter().map(LoadColumn::Field).collect(),
            strict: true,
            ..LoadOptions::default()
        };
        Self::new(schema, &options, max_string_bytes)
    }

    pub fn new(schema: Arc<Schema>, options: &LoadOptions, max_string_bytes: usize) -> Outcome<Self> {
        check_partitions(&schema, &options.partitions)?;
        let mappings = ColumnMappings::new(&schema, options)?;
        let mut targets = Vec::from_iter((0..schema.slots).map(|_| None));
        for column in &schema.columns {
            targets[column.slot] = Some(Target {
                column: column.clone(),
                origin: mappings.bind_origin(column)?,
                field_index: mappings.fields.iter().position(|name| column.is_named(name)),
                default: column.default_value(),
                is_delimited_key: is_delimited_key(&schema, column),
            });
        }
        let preceding_filter = options.preceding_filter.as_ref();
        let preceding_filter = preceding_filter.map(|condition| mappings.bind_preceding_filter(condition));
        let filter = options.filter.as_ref().map(|condition| mappings.bind_filter(condition));
        let fields = mappings.fields;
        let field_defaults = fields.iter().map(|name| schema.column(name)?.default_value()).collect();
        let mut plan = Self {
            schema,
            input: options.input,
            fields,
            field_defaults,
            targets,
            preceding_filter: preceding_filter.transpose()?,
            filter: filter.transpose()?,
            partitions: options.partitions.clone(),
            partial: None,
            strict: options.strict,
            max_filter_ratio: options.max_filter_ratio,
            zone: options.zone.clone(),
            max_string_bytes,
        };
        let lists_fields = options
            .columns
            .iter()
            .any(|column| matches!(column, LoadColumn::Field(_)));
        match options.update_mode {
            UpdateMode::Partial { rejects_new_keys } if lists_fields => {
                plan.partial = Some(plan.partial_update(rejects_new_keys)?);
            }
            _ => plan.check_unlisted()?,
        }
        Ok(plan)
    }

    /// Whether the count of records is enough to answer the load. A partial update also depends on the stored keys.
    pub fn can_spool(&self) -> bool {
        self.partial.is_none() && self.filter.is_none() && self.schema.partitioning.is_none()
    }

    fn unlisted(&self) -> impl Iterator<Item = &Column> {
        self.targets
            .iter()
            .flatten()
            .filter(|target| matches!(target.origin, Origin::Unlisted))
            .map(|target| &target.column)
    }

    fn check_unlisted(&self) -> Outcome<()> {
        for column in self.unlisted() {
            require!(
                self.schema.sequence_slot != Some(column.slot)
                    || column.default == Some(DefaultValue::CurrentTimestamp { precision: None }),
                "Table has sequence column, need to specify the sequence column"
            );
            require!(
                column.nullable || column.default.is_some(),
                "Column has no default value. column: {}",
                column.name
            );
        }
        Ok(())
    }

    fn partial_update(&self, rejects_new_keys: bool) -> Outcome<Partial> {
        require!(
            self.schema.model == Model::Unique && self.schema.merges_on_write(),
            "Only unique key merge on write support partial update"
        );
        if let Some(key) = self.unlisted().find(|column| column.key) {
            return Err(doris_error!(
                "Partial update should include all key columns, missing: {}",
                key.name
            ));
        }
        let mut supplied = vec![true; self.targets.len()];
        self.unlisted()
            .filter(|column| column.slot > 0)
            .for_each(|column| supplied[column.slot] = false);
        // Release 2.1 refuses new keys in strict mode, whatever the newer header says.
        let new_key_error = if self.strict || rejects_new_keys {
            Some("Can't append new rows in partial update in strict mode, or when partial_update_new_key_behavior is ERROR".into())
        } else {
            self.unlisted()
                .find(|column| !column.nullable && column.default.is_none())
                .map(|column| {
                    format!(
                        "the unmentioned column `{}` should have default value or be nullable for newly inserted rows",
                        column.name
                    )
                })
        };
        Ok(Partial {
            supplied,
            new_key_error,
        })
    }
}

fn check_partitions(schema: &Schema, names: &[String]) -> Outcome<()> {
    let Some(partitioning) = &schema.partitioning else {
        if !names.is_empty() {
            return Err(DorisError::not_implemented(
                "naming the partition of a table without partitioning",
            ));
        }
        return Ok(());
    };
    require!(
        !partitioning.partitions.is_empty() || partitioning.auto_unit.is_some(),
        "data cannot be inserted into table with empty partition. Use `SHOW PARTITIONS` to see the current partitions."
    );
    for name in names {
        require!(partitioning.find_by_name(name).is_some(), "Unknown partition '{name}'");
    }
    Ok(())
}

fn is_delimited_key(schema: &Schema, column: &Column) -> bool {
    let has_index = schema.model == Model::Unique && schema.merges_on_write();
    let is_last_key = schema.keys().last().is_some_and(|last| last.slot == column.slot);
    let is_followed = !is_last_key || schema.sequence_slot.is_some();
    has_index && column.key && is_followed && matches!(column.ty, Type::Varchar { .. })
}

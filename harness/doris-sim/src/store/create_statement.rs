//! A table's definition as SQL, which SHOW CREATE TABLE prints and CREATE TABLE LIKE parses again.
//!
//! As in Doris, names and defaults are not escaped, so the text does not always parse.

use std::fmt;

use super::names::Names;
use super::schema::{Column, Schema};
use super::table::Partitioning;
use crate::error::{Outcome, doris_error, require};
use crate::sql::{self, DefaultValue, Definition, Model, Statement, TableBody};

pub struct CreateStatement<'a> {
    pub table: &'a str,
    pub schema: &'a Schema,
    pub includes_rollups: bool,
}

impl CreateStatement<'_> {
    /// The schema that results from running this statement in a session that allows `names`.
    pub fn build_schema(&self, names: Names) -> Outcome<Schema> {
        // Before Doris 4, MODIFY COMMENT decodes an escaped quote, which then ends the printed comment.
        require!(
            !self.schema.comment.contains(r"\'"),
            "\nmismatched input after the table's comment"
        );
        match sql::statement(&self.to_string())? {
            Statement::Define(Definition::CreateTable {
                body: TableBody::Spelled(spec),
                ..
            }) => Schema::new(*spec, names),
            _ => Err(doris_error!("Failed to execute CREATE TABLE LIKE {}", self.table)),
        }
    }

    fn format_names(&self, slots: &[usize]) -> String {
        format_column_names(slots.iter().filter_map(|slot| self.schema.in_slot(*slot)))
    }
}

impl fmt::Display for CreateStatement<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let schema = self.schema;
        let mut elements: Vec<_> = schema.visible().map(format_column).collect();
        for index in &schema.indexes {
            elements.push(format!(
                "  INDEX {} ({}) USING INVERTED",
                index.name,
                self.format_names(&[index.slot])
            ));
        }
        writeln!(
            f,
            "CREATE TABLE `{}` (\n{}\n) ENGINE=OLAP",
            self.table,
            elements.join(",\n")
        )?;
        let model = match schema.model {
            Model::Unique => "UNIQUE",
            Model::Duplicate => "DUPLICATE",
            Model::Aggregate => "AGGREGATE",
        };
        writeln!(f, "{model} KEY({})", format_column_names(schema.keys()))?;
        if let Some(comment) = escape_comment(&schema.comment) {
            writeln!(f, "COMMENT '{comment}'")?;
        }
        if let Some(partitioning) = &schema.partitioning {
            let column = self.format_names(&[partitioning.slot]);
            match &partitioning.auto_unit {
                Some(unit) => writeln!(f, "AUTO PARTITION BY RANGE (date_trunc({column}, '{unit}'))")?,
                None => writeln!(f, "PARTITION BY RANGE({column})")?,
            }
            writeln!(f, "({})", format_partitions(partitioning))?;
        }
        let distribution = match schema.hash_slots.as_slice() {
            [] => "RANDOM".to_owned(),
            slots => format!("HASH({})", self.format_names(slots)),
        };
        let buckets = schema.buckets.map_or("AUTO".to_owned(), |count| count.to_string());
        writeln!(f, "DISTRIBUTED BY {distribution} BUCKETS {buckets}")?;
        if self.includes_rollups && !schema.rollups.is_empty() {
            let rollups = schema.rollups.iter();
            let rollups: Vec<_> = rollups
                .map(|rollup| format!("`{}`({})", rollup.name, self.format_names(&rollup.slots)))
                .collect();
            writeln!(f, "ROLLUP ({})", rollups.join(", "))?;
        }
        write!(
            f,
            "PROPERTIES (\n\"replication_allocation\" = \"tag.location.default: {}\"",
            schema.replicas
        )?;
        for (name, value) in schema.list_properties() {
            write!(f, ",\n\"{name}\" = \"{value}\"")?;
        }
        write!(f, "\n);")
    }
}

fn format_partitions(partitioning: &Partitioning) -> String {
    let quote = if partitioning.ty.is_time() { '\'' } else { '"' };
    let format_bound = |value: &[u8]| format!("{quote}{}{quote}", value.escape_ascii());
    let mut definitions = Vec::new();
    for partition in &partitioning.partitions {
        let lower = format_bound(&partition.lower);
        let upper = partition.upper.as_deref().map_or("MAXVALUE".to_owned(), format_bound);
        definitions.push(format!("PARTITION {} VALUES [({lower}), ({upper}))", partition.name));
    }
    definitions.join(",\n")
}

fn format_column(column: &Column) -> String {
    let nullability = if column.nullable { "NULL" } else { "NOT NULL" };
    let aggregation = column
        .aggregation
        .map(|aggregation| format!(" {}", aggregation.get_name()))
        .unwrap_or_default();
    let default = match &column.default {
        None => String::new(),
        Some(DefaultValue::Text(text)) => format!(" DEFAULT \"{text}\""),
        Some(expression) if column.updates_to_default => format!(" DEFAULT {expression} ON UPDATE {expression}"),
        Some(expression) => format!(" DEFAULT {expression}"),
    };
    let comment = escape_comment(&column.comment)
        .map(|comment| format!(" COMMENT \"{comment}\""))
        .unwrap_or_default();
    format!(
        "  `{}` {}{aggregation} {nullability}{default}{comment}",
        column.name,
        column.format_type()
    )
}

fn format_column_names<'a>(columns: impl IntoIterator<Item = &'a Column>) -> String {
    let names: Vec<_> = columns.into_iter().map(|column| format!("`{}`", column.name)).collect();
    names.join(", ")
}

/// Doris escapes only double quotes, whichever quote encloses the comment, and omits a blank comment.
fn escape_comment(comment: &str) -> Option<String> {
    (!comment.trim().is_empty()).then(|| comment.replace('"', "\\\""))
}

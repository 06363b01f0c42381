//! The SQL that reads a table.

use postgres_protocol::escape::{escape_identifier, escape_literal};

use super::table::{Column, Table};
use super::value::{Codec, Zone};
use crate::model::{CauseKind, Cell, Error, Result, Row};
use crate::source::Bound;

/// A key as the server prints it.
pub fn bound(key: &[String]) -> Bound {
    Bound(postcard::to_vec(key).expect("strings can be written"))
}

pub struct Select<'a> {
    table: &'a Table,
    key: Vec<&'a Column>,
}

impl<'a> Select<'a> {
    pub fn new(table: &'a Table) -> Self {
        Self {
            table,
            key: table.key.iter().filter_map(|number| table.column(*number)).collect(),
        }
    }

    /// Starts a read. The lock comes before the snapshot, since a table rewritten after a snapshot looks empty in it.
    /// The key's comparisons must be those of its own types, which an extension keeps in its own schema.
    pub fn prologue(&self) -> String {
        let schemas: Vec<&str> = self.key.iter().map(|column| column.form.base.schema.as_str()).collect();
        format!(
            "SET LOCAL search_path = pg_catalog, {}; SET LOCAL enable_sort = off; LOCK TABLE {} IN ACCESS SHARE MODE",
            schemas.join(", "),
            self.table.sql_name()
        )
    }

    /// Gives `t` if the name still stands for this table with these columns.
    pub fn is_unchanged(&self) -> String {
        let describe = |c: &Column| format!("{} {} {} {}", c.number, c.declared.oid, c.declared.modifier, c.name);
        let expected: Vec<String> = self.table.columns.iter().map(describe).collect();
        format!(
            "SELECT string_agg(concat_ws(' ', attnum, atttypid, atttypmod, attname), ',' ORDER BY attnum) = {} \
             FROM pg_attribute WHERE attrelid = {} AND attrelid = {}::regclass AND attnum > 0 AND NOT attisdropped",
            escape_literal(&expected.join(",")),
            self.table.oid,
            escape_literal(self.table.sql_name().trim_start_matches("ONLY "))
        )
    }

    pub fn range(&self, after: Option<&Bound>, through: Option<&Bound>, limit: usize) -> Result<String> {
        let (key, mut conditions) = (names(&self.key), vec!["true".to_owned()]);
        for (operator, bound) in [(">", after), ("<=", through)] {
            let Some(bound) = bound else { continue };
            let values = postcard::from_bytes::<Vec<String>>(&bound.0)
                .ok()
                .filter(|values| values.len() == self.key.len());
            let values = values.ok_or_else(|| {
                Error::table(
                    &self.table.name,
                    CauseKind::UnreadableSource,
                    "its saved copy does not fit its key",
                    "copy it again",
                )
            })?;
            let literals: Vec<String> = self
                .key
                .iter()
                .zip(&values)
                .map(|(column, text)| cast(escape_literal(text), column))
                .collect();
            conditions.push(format!("({key}) {operator} ({})", literals.join(", ")));
        }
        Ok(format!(
            "{} WHERE {} ORDER BY {key} LIMIT {}",
            self.all(),
            conditions.join(" AND "),
            limit.min(i64::MAX as usize)
        ))
    }

    /// `keys` come from [`key_values`](Self::key_values).
    pub fn keys(&self, keys: &[String]) -> String {
        if keys.is_empty() {
            return format!("{} WHERE false", self.all());
        }
        format!(
            "{} WHERE ({}) IN (VALUES ({}))",
            self.all(),
            names(&self.key),
            keys.join("), (")
        )
    }

    /// The list of SQL values that is rendered as `key`, if there is one.
    pub fn key_values(&self, key: Row, zone: &Zone) -> Option<String> {
        let mut values = Vec::new();
        for (column, cell) in self.key.iter().zip(key.cells()) {
            let Cell::Value(bytes) = cell else { return None };
            let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'))?;
            let literal = escape_literal(&column.form.codec.restore_key(text, zone)?);
            let number = if matches!(column.form.codec, Codec::Money { .. }) {
                "::numeric"
            } else {
                ""
            };
            values.push(cast(literal + number, column));
        }
        Some(values.join(", "))
    }

    /// The keys of about `percent` of the table's pages, in order.
    pub fn sample(&self, percent: f64) -> String {
        let key = names(&self.key);
        format!(
            "SELECT {key} FROM {} TABLESAMPLE SYSTEM ({percent}) ORDER BY {key}",
            self.table.sql_name()
        )
    }

    fn all(&self) -> String {
        format!(
            "SELECT {} FROM {}",
            names(&self.table.columns.iter().collect::<Vec<_>>()),
            self.table.sql_name()
        )
    }
}

fn names(columns: &[&Column]) -> String {
    columns
        .iter()
        .map(|column| escape_identifier(&column.name))
        .collect::<Vec<_>>()
        .join(", ")
}

/// To the bare type: a length or precision would cut or round the value, and a domain could refuse it.
fn cast(value: String, column: &Column) -> String {
    format!("{value}::{}.{}", column.form.base.schema, column.form.base.name)
}

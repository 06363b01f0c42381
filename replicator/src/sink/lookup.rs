//! Finding the keys that Doris holds, a page at a time, so that the source can be asked about them.

use super::{DorisColumn, DorisTable, DorisType, Layout, SHARD_COLUMN, encode, sql};
use crate::model::{Cell, ColumnType, Row, Rows};

#[derive(Debug, Clone)]
pub struct Lookup {
    pub table: DorisTable,
    /// In the order of the source's key.
    pub key: Vec<DorisColumn>,
    /// The source's type of each column of `key`, whose form the keys are given in. Without one, Doris's form is kept.
    pub source_types: Vec<ColumnType>,
    pub shard: Option<String>,
    /// A condition from [`Lookup::matching`].
    pub filter: Option<String>,
    /// The last key of the page before.
    pub after: Option<Vec<u8>>,
    pub limit: usize,
}

impl Lookup {
    /// One row of a merged table whose shard is none of `shards`.
    pub fn for_other_shards(table: &DorisTable, layout: &Layout, shards: &[String]) -> Self {
        let literals: Vec<_> = shards.iter().map(|shard| sql::text(shard)).collect();
        let filter = Some(format!("{} NOT IN ({})", sql::name(SHARD_COLUMN), literals.join(", ")));
        let key = layout.key().cloned().collect();
        Self {
            table: table.clone(),
            key,
            source_types: Vec::new(),
            shard: None,
            filter,
            after: None,
            limit: 1,
        }
    }

    /// A condition for the rows in which a load that omits `column` would change its value. `None` if Doris computes
    /// the column's default at each load, so that changing it is the column's purpose.
    pub fn build_filled_condition(column: &DorisColumn) -> Option<String> {
        let name = sql::name(&column.name);
        match &column.default {
            Some(_) if column.has_computed_default() => None,
            Some(default) if !matches!(column.kind, DorisType::Other(_)) => Some(format!(
                "{name} IS NOT NULL AND {name} != {}",
                sql::value(default, &column.kind)
            )),
            _ => Some(format!("{name} IS NOT NULL")),
        }
    }

    /// A condition that holds at least for the rows with one of `values`. Doris is not asked about a column that is
    /// `None`, nor for a value it would not have stored as it is; with nothing left to ask, there is no condition.
    pub fn matching(columns: &[Option<(&DorisColumn, ColumnType)>], values: &Rows) -> Option<String> {
        let alternative = |row: Row| {
            let equality = |(column, cell): (&Option<(&DorisColumn, ColumnType)>, Cell)| {
                let ((column, kind), Cell::Value(value)) = ((*column)?, cell) else {
                    return None;
                };
                let value = str::from_utf8(value).ok()?;
                let is_searchable = column.kind.is_searchable() && encode::is_storable(value, kind);
                is_searchable.then(|| format!("{} = {}", sql::name(&column.name), sql::value(value, &column.kind)))
            };
            let terms: Vec<_> = columns.iter().zip(row.cells()).filter_map(equality).collect();
            (!terms.is_empty()).then(|| terms.join(" AND "))
        };
        Some(any(&values.iter().map(alternative).collect::<Option<Vec<_>>>()?))
    }

    pub fn sql(&self) -> String {
        let shard = self
            .shard
            .as_ref()
            .map(|shard| format!("{} = {}", sql::name(SHARD_COLUMN), sql::text(shard)));
        let after = self.after.as_ref().map(|key| self.beyond(Row::from_bytes(key)));
        let conditions: Vec<_> = [shard, self.filter.clone(), after].into_iter().flatten().collect();
        let filter = if conditions.is_empty() {
            String::new()
        } else {
            format!(" WHERE {}", conditions.join(" AND "))
        };
        let key = sql::names(&self.key);
        format!(
            "SELECT {key} FROM {}{filter} ORDER BY {key} LIMIT {}",
            sql::table(&self.table),
            self.limit
        )
    }

    /// Doris has no comparison of whole rows. It sorts NULL first.
    fn beyond(&self, key: Row) -> String {
        let (mut alternatives, mut equal) = (Vec::new(), String::new());
        for (column, cell) in self.key.iter().zip(key.cells()) {
            let name = sql::name(&column.name);
            let (greater, same) = match cell {
                Cell::Value(value) => {
                    let value = sql::value(&String::from_utf8_lossy(value), &column.kind);
                    (format!("> {value}"), format!("= {value}"))
                }
                _ => ("IS NOT NULL".into(), "IS NULL".into()),
            };
            alternatives.push(format!("{equal}{name} {greater}"));
            equal += &format!("{name} {same} AND ");
        }
        any(&alternatives)
    }

    pub(super) fn parse_keys(&self, result: &[Vec<Option<String>>]) -> Rows {
        let mut rows = Rows::default();
        for row in result {
            rows.push_cells(row.iter().enumerate().map(|(index, cell)| match cell {
                Some(text) => Cell::Value(convert_to_source_form(text, self.source_types.get(index)).as_bytes()),
                None => Cell::Null,
            }));
        }
        rows
    }
}

/// A user's table may hold an integer as a DECIMAL or a date as a DATETIME. The key would then match no source row,
/// and a sweep would delete a live one.
fn convert_to_source_form<'a>(text: &'a str, source_type: Option<&ColumnType>) -> &'a str {
    let separator = match source_type {
        Some(
            ColumnType::Boolean | ColumnType::TinyInt | ColumnType::SmallInt | ColumnType::Int | ColumnType::BigInt,
        ) => '.',
        Some(ColumnType::Date) => ' ',
        _ => return text,
    };
    match text.split_once(separator) {
        Some((significant, padding)) if padding.bytes().all(|byte| b"0:.".contains(&byte)) => significant,
        _ => text,
    }
}

/// A balanced tree of ORs, since Doris limits the depth of an expression.
fn any(alternatives: &[String]) -> String {
    match alternatives {
        [] => "(1 = 0)".into(),
        [one] => format!("({one})"),
        _ => {
            let (left, right) = alternatives.split_at(alternatives.len() / 2);
            format!("({} OR {})", any(left), any(right))
        }
    }
}

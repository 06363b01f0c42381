//! The queries that read one side of a comparison.

use crate::TableName;
use crate::kind::Kind;

/// A query whose columns are a layout's.
#[derive(Clone)]
pub(crate) struct Select {
    pub(crate) table: TableName,
    pub(crate) from: String,
    pub(crate) columns: Vec<(String, Kind)>,
    pub(crate) filter: Option<String>,
}

impl Select {
    pub(crate) fn kinds(&self) -> Vec<Kind> {
        self.columns.iter().map(|(_, kind)| *kind).collect()
    }

    pub(crate) fn sql(&self, values: &[(usize, String)]) -> String {
        let among = values
            .iter()
            .map(|(column, list)| format!("{} IN ({list})", self.columns[*column].0));
        let conditions: Vec<_> = self.filter.iter().cloned().chain(among).collect();
        select_sql(
            self.columns.iter().map(|(sql, _)| sql.as_str()),
            &self.from,
            &conditions,
        )
    }
}

pub(crate) fn select_sql<'a>(columns: impl Iterator<Item = &'a str>, from: &str, conditions: &[String]) -> String {
    let keyword = if conditions.is_empty() { "" } else { " WHERE " };
    format!(
        "SELECT {} FROM {from}{keyword}{}",
        columns.collect::<Vec<_>>().join(", "),
        conditions.join(" AND ")
    )
}

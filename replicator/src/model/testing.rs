//! Schemas and rows for tests.

use std::path::Path;

use super::{Cell, Column, ColumnId, ColumnType, Fill, Rows, TableName, TableSchema};
use crate::config::Pipeline;

/// `shop.t`, keyed by its first column.
pub fn schema(columns: &[(ColumnId, &str, ColumnType)]) -> TableSchema {
    let column = |&(id, name, kind): &(_, &str, _)| Column {
        id,
        name: name.to_owned(),
        kind,
        fill: Fill::Null,
        native: String::new(),
    };
    TableSchema {
        name: TableName {
            database: "shop".into(),
            schema: None,
            table: "t".into(),
        },
        lineage: 1,
        columns: columns.iter().map(column).collect(),
        key: vec![0],
        deferrable_key: false,
        unique_keys: Vec::new(),
        rejection: None,
    }
}

/// Cells parted by commas, with `?` for an absent one.
pub fn cells(row: &str) -> Vec<Cell<'_>> {
    row.split(',')
        .map(|text| {
            if text == "?" {
                Cell::Absent
            } else {
                Cell::Value(text.as_bytes())
            }
        })
        .collect()
}

pub fn rows(rows: &[&str]) -> Rows {
    let mut buffer = Rows::default();
    rows.iter().for_each(|row| buffer.push_cells(cells(row)));
    buffer
}

/// A pipeline for every table of `shop`.
pub fn build_pipeline() -> Pipeline {
    let text = r"
source: {type: mysql, hostname: source, username: cdc, password: '', tables: 'shop.\.*'}
sink: {type: doris, fenodes: 'fe:8030', username: cdc}
";
    Pipeline::parse(text, Path::new("pipeline.yaml"), &|_| None).unwrap()
}

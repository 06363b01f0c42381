//! The rows of one statement, as text.

use mysql_async::prelude::Queryable;
use mysql_async::{Conn, Row, Value};

#[derive(Debug, Default)]
pub struct ResultSet {
    pub column_names: Vec<String>,
    pub rows: Vec<Vec<Option<String>>>,
}

impl ResultSet {
    /// Runs `statement` in the text protocol, so each cell is exactly what the server printed.
    pub async fn fetch(connection: &mut Conn, statement: &str) -> Result<Self, mysql_async::Error> {
        let rows: Vec<Row> = connection.query(statement).await?;
        let columns = rows.first().map_or(&[][..], Row::columns_ref);
        let column_names = columns.iter().map(|column| column.name_str().into_owned()).collect();
        let convert_row = |row: Row| row.unwrap().into_iter().map(convert_to_text).collect();
        Ok(Self {
            column_names,
            rows: rows.into_iter().map(convert_row).collect(),
        })
    }

    /// `None` if the cell is NULL, or no column has that name.
    pub fn cell<'a>(&self, row: &'a [Option<String>], column_name: &str) -> Option<&'a str> {
        let index = self
            .column_names
            .iter()
            .position(|name| name.eq_ignore_ascii_case(column_name))?;
        row.get(index)?.as_deref()
    }

    /// The first cell of the first row.
    pub fn get_scalar(&self) -> Option<&str> {
        self.rows.first()?.first()?.as_deref()
    }
}

fn convert_to_text(value: Value) -> Option<String> {
    match value {
        Value::Bytes(bytes) => Some(String::from_utf8_lossy(&bytes).into_owned()),
        _ => None,
    }
}

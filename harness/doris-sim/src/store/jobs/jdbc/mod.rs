//! Reads a MySQL or PostgreSQL server as Doris's JDBC scanner does, with its type mapping.

mod mysql;
mod postgres;
mod url;

use std::fmt::Display;

use jiff::tz::TimeZone;

use crate::error::{DorisError, Outcome, doris_error};
use crate::value::Type;
pub use url::{JdbcUrl, Protocol};

const MAX_DECIMAL_PRECISION: u32 = 38;

#[derive(Clone)]
pub struct JdbcSettings {
    pub url: JdbcUrl,
    pub user: String,
    pub password: String,
}

#[derive(Clone)]
pub struct JdbcColumn {
    pub name: String,
    /// The error is what a statement gets if it reads the column.
    mapping: Outcome<Mapping>,
}

/// How a source's text for a value becomes a value of Doris.
#[derive(Clone, Copy)]
struct Mapping {
    doris_type: Type,
    /// Applied before the cast to `doris_type`.
    convert: fn(&[u8]) -> Outcome<Option<Vec<u8>>>,
}

/// One value for each column, as Doris prints it.
pub type Values = Vec<Option<Vec<u8>>>;
pub type RowConsumer<'a> = &'a mut dyn FnMut(Values) -> Outcome<()>;

pub enum JdbcConnection {
    Mysql(mysql::Connection),
    Postgres(postgres::Connection),
}

impl JdbcConnection {
    pub async fn open(settings: &JdbcSettings) -> Outcome<Self> {
        Ok(match settings.url.protocol {
            Protocol::Mysql => Self::Mysql(mysql::Connection::open(settings).await?),
            Protocol::Postgres => Self::Postgres(postgres::Connection::open(settings).await?),
        })
    }

    pub async fn close(self) -> Outcome<()> {
        match self {
            Self::Mysql(connection) => connection.close().await,
            Self::Postgres(_) => Ok(()),
        }
    }

    /// Selects a constant if `columns` is empty.
    pub fn format_select(&self, columns: &[JdbcColumn], database: &str, table: &str) -> String {
        let names = Vec::from_iter(columns.iter().map(|column| self.quote_name(&column.name)));
        let items = if names.is_empty() {
            "1".to_owned()
        } else {
            names.join(", ")
        };
        format!(
            "SELECT {items} FROM {}.{}",
            self.quote_name(database),
            self.quote_name(table)
        )
    }

    fn quote_name(&self, name: &str) -> String {
        match self {
            Self::Mysql(_) => format!("`{}`", name.replace('`', "``")),
            Self::Postgres(_) => format!("\"{}\"", name.replace('"', "\"\"")),
        }
    }

    pub async fn describe_query(&mut self, query: &str) -> Outcome<Vec<JdbcColumn>> {
        match self {
            Self::Mysql(connection) => connection.describe_query(query).await,
            Self::Postgres(connection) => connection.describe_query(query).await,
        }
    }

    /// `database` is a schema of PostgreSQL.
    pub async fn describe_table(&mut self, database: &str, table: &str) -> Outcome<Vec<JdbcColumn>> {
        // Only the source's catalog names some types, which a result describes by their base type.
        let unsupported_flags = match self {
            Self::Mysql(connection) => connection.list_unsupported_flags(database, table).await?,
            Self::Postgres(connection) => connection.list_unsupported_flags(database, table).await?,
        };
        if unsupported_flags.is_empty() {
            return Err(doris_error!("Table [{table}] does not exist in database [{database}]."));
        }
        let query = format!("SELECT * FROM {}.{}", self.quote_name(database), self.quote_name(table));
        let mut columns = self.describe_query(&query).await?;
        for column in &mut columns {
            if unsupported_flags.contains(&(column.name.clone(), true)) {
                column.mapping = Err(build_unsupported_error(&column.name));
            }
        }
        Ok(columns)
    }

    /// `columns` describe the result of `query`.
    pub async fn read_rows(&mut self, query: &str, columns: &[JdbcColumn], consume: RowConsumer<'_>) -> Outcome<()> {
        let mut convert_row = |mut values: Values| {
            for (value, column) in values.iter_mut().zip(columns) {
                if let Some(text) = value.take().filter(|_| column.mapping.is_ok()) {
                    *value = column.convert_value(&text)?;
                }
            }
            consume(values)
        };
        match self {
            Self::Mysql(connection) => connection.read_rows(query, &mut convert_row).await,
            Self::Postgres(connection) => connection.read_rows(query, &mut convert_row).await,
        }
    }
}

impl JdbcColumn {
    pub fn get_doris_type(&self) -> Outcome<Type> {
        self.mapping.clone().map(|mapping| mapping.doris_type)
    }

    fn convert_value(&self, source_text: &[u8]) -> Outcome<Option<Vec<u8>>> {
        let Mapping { doris_type, convert } = self.mapping.clone()?;
        let Some(text) = convert(source_text)? else {
            return Ok(None);
        };
        let mut value = Vec::new();
        doris_type.cast(&text, &TimeZone::UTC, &mut value).ok_or_else(|| {
            let text = String::from_utf8_lossy(&text);
            build_scan_error(format_args!("'{text}' in column {} is no {doris_type}", self.name))
        })?;
        Ok(Some(value))
    }
}

impl Mapping {
    fn from_type(doris_type: Type) -> Self {
        Self {
            doris_type,
            convert: |text| Ok(Some(text.to_vec())),
        }
    }

    /// A decimal that Doris cannot hold is a string.
    fn from_decimal(precision: u32, scale: u32) -> Self {
        if (1..=MAX_DECIMAL_PRECISION).contains(&precision) {
            return Self::from_type(Type::Decimal {
                precision: precision as u8,
                scale: scale as u8,
            });
        }
        Self {
            doris_type: Type::String,
            convert: |text| Ok(Some(format_big_decimal(&String::from_utf8_lossy(text)).into_bytes())),
        }
    }
}

/// Java prints a decimal with an exponent if its first digit is beyond the sixth place.
fn format_big_decimal(text: &str) -> String {
    let (sign, magnitude) = text.split_at(usize::from(text.starts_with('-')));
    let Some(fraction) = magnitude.strip_prefix("0.") else {
        return text.to_owned();
    };
    let first_index = fraction.find(|digit| digit != '0').unwrap_or(fraction.len() - 1);
    if first_index < 6 {
        return text.to_owned();
    }
    let (first_digit, other_digits) = fraction[first_index..].split_at(1);
    let point = if other_digits.is_empty() { "" } else { "." };
    format!("{sign}{first_digit}{point}{other_digits}E-{}", first_index + 1)
}

fn build_unsupported_error(column: &str) -> DorisError {
    doris_error!("can not cast from origin type UNSUPPORTED to the target type of column {column}")
}

fn build_scan_error(cause: impl Display) -> DorisError {
    doris_error!("[JNI_ERROR]JdbcExecutorException: {cause}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_small_decimal_gets_an_exponent() {
        assert_eq!(format_big_decimal("0.000001"), "0.000001");
        assert_eq!(format_big_decimal("-0.00000012"), "-1.2E-7");
        assert_eq!(format_big_decimal("0.00000000"), "0E-8");
        assert_eq!(format_big_decimal("10.00000001"), "10.00000001");
    }
}

//! What Doris's `JdbcPostgreSQLClient` and `PostgreSQLJdbcExecutor` make of a result from PostgreSQL's driver.

use std::pin::pin;

use futures_util::TryStreamExt;
use tokio_postgres::{Client, Column, Config, NoTls, SimpleQueryMessage};

use super::{JdbcColumn, JdbcSettings, Mapping, RowConsumer, build_scan_error, build_unsupported_error};
use crate::error::{DorisError, Outcome};
use crate::value::Type;

/// The driver sets these. The zone is that of the BE's JVM.
const SESSION_OPTIONS: &str = "-c DateStyle=ISO -c TimeZone=UTC -c extra_float_digits=3";
/// A type modifier of `numeric` starts with this offset.
const MODIFIER_OFFSET: i32 = 4;

pub struct Connection(Client);

impl Connection {
    pub(super) async fn open(settings: &JdbcSettings) -> Outcome<Self> {
        let address = settings.url.find_address()?;
        let mut config = Config::new();
        config.hostaddr(address.ip()).port(address.port());
        config.user(&settings.user).password(&settings.password);
        config.dbname(&settings.url.database).options(SESSION_OPTIONS);
        let (client, connection) = config.connect(NoTls).await.map_err(convert_error)?;
        tokio::spawn(connection);
        Ok(Self(client))
    }

    pub(super) async fn describe_query(&mut self, query: &str) -> Outcome<Vec<JdbcColumn>> {
        let statement = self.0.prepare(query).await.map_err(convert_error)?;
        let describe_column = |column: &Column| JdbcColumn {
            name: column.name().to_owned(),
            mapping: map_column(column),
        };
        Ok(statement.columns().iter().map(describe_column).collect())
    }

    /// Each column's name, and whether its type is a domain.
    pub(super) async fn list_unsupported_flags(&mut self, schema: &str, table: &str) -> Outcome<Vec<(String, bool)>> {
        let query = "SELECT column_name::text, domain_name IS NOT NULL FROM information_schema.columns \
                     WHERE table_schema = $1::text AND table_name = $2::text";
        let rows = self.0.query(query, &[&schema, &table]).await.map_err(convert_error)?;
        Ok(rows.iter().map(|row| (row.get(0), row.get(1))).collect())
    }

    pub(super) async fn read_rows(&mut self, query: &str, consume: RowConsumer<'_>) -> Outcome<()> {
        let mut messages = pin!(self.0.simple_query_raw(query).await.map_err(convert_error)?);
        while let Some(message) = messages.try_next().await.map_err(convert_error)? {
            if let SimpleQueryMessage::Row(row) = message {
                let read_text = |index: usize| row.get(index).map(|text| text.as_bytes().to_vec());
                consume((0..row.len()).map(read_text).collect())?;
            }
        }
        Ok(())
    }
}

fn convert_error(error: tokio_postgres::Error) -> DorisError {
    match error.as_db_error() {
        Some(server_error) => build_scan_error(server_error),
        None => build_scan_error(error),
    }
}

fn map_column(column: &Column) -> Outcome<Mapping> {
    let type_name = column.type_().name();
    let modifier = column.type_modifier();
    let build_unimplemented = || DorisError::not_implemented(format_args!("reading this {type_name} through JDBC"));
    Ok(match type_name {
        "int2" => Mapping::from_type(Type::Integer { bits: 16 }),
        "int4" => Mapping::from_type(Type::Integer { bits: 32 }),
        "int8" => Mapping::from_type(Type::BIGINT),
        "float4" => Mapping::from_type(Type::Float),
        "float8" => Mapping::from_type(Type::Double),
        "numeric" => {
            let packed = u32::try_from(modifier - MODIFIER_OFFSET).unwrap_or(0);
            let precision = packed >> 16;
            let scale = packed & 0xFFFF;
            if scale > precision {
                return Err(build_unimplemented());
            }
            Mapping::from_decimal(precision, scale)
        }
        "date" => Mapping::from_type(Type::Date),
        "timestamp" | "timestamptz" => Mapping::from_type(Type::DateTime {
            scale: u8::try_from(modifier).unwrap_or(6),
        }),
        "bool" => Mapping {
            doris_type: Type::Boolean,
            convert: |text| Ok(Some(vec![if text == b"t" { b'1' } else { b'0' }])),
        },
        "bit" if modifier == 1 => Mapping::from_type(Type::Boolean),
        "bpchar" => Mapping {
            doris_type: Type::String,
            convert: |text| Ok(Some(String::from_utf8_lossy(text).trim_end_matches(' ').into())),
        },
        "time" => Mapping {
            doris_type: Type::String,
            convert: |text| Ok(Some(format_java_time(&String::from_utf8_lossy(text)).into_bytes())),
        },
        "varchar" | "text" | "json" | "jsonb" | "uuid" | "bytea" | "varbit" | "inet" | "cidr" | "macaddr"
        | "macaddr8" => Mapping::from_type(Type::String),
        // Doris stores what the driver's Java object prints.
        "bit" | "timetz" | "interval" | "xml" | "hstore" | "point" | "line" | "lseg" | "box" | "path" | "polygon"
        | "circle" => return Err(build_unimplemented()),
        array if array.starts_with('_') => return Err(build_unimplemented()),
        _ => return Err(build_unsupported_error(column.name())),
    })
}

/// A `java.sql.Time` has milliseconds, and no hour 24.
fn format_java_time(text: &str) -> String {
    let (seconds, fraction) = text.split_once('.').unwrap_or((text, ""));
    let seconds = if seconds == "24:00:00" { "00:00:00" } else { seconds };
    match format!("{fraction:0<3.3}").as_str() {
        "000" => seconds.to_owned(),
        milliseconds => format!("{seconds}.{milliseconds}"),
    }
}

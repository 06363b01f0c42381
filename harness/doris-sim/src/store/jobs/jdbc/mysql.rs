//! What Doris's `JdbcMySQLClient` and `MySQLJdbcExecutor` make of a result from Connector/J.

use mysql_async::consts::{ColumnFlags, ColumnType};
use mysql_async::prelude::Queryable;
use mysql_async::{Column, Conn, OptsBuilder, Value};

use super::{JdbcColumn, JdbcSettings, Mapping, RowConsumer, build_scan_error, build_unsupported_error};
use crate::error::Outcome;
use crate::value::Type;

const BINARY_CHARACTER_SET: u16 = 63;
const ZERO_DATE: &[u8] = b"0000-00-00";
const MAX_PACKET_BYTES: usize = 1 << 30;

pub struct Connection {
    conn: Conn,
    reads_zero_dates_as_null: bool,
}

impl Connection {
    pub(super) async fn open(settings: &JdbcSettings) -> Outcome<Self> {
        let url = &settings.url;
        let address = url.find_address()?;
        let options = OptsBuilder::default()
            .ip_or_hostname(address.ip().to_string())
            .tcp_port(address.port())
            .prefer_socket(false)
            .max_allowed_packet(Some(MAX_PACKET_BYTES))
            .user(Some(&settings.user))
            .pass(Some(&settings.password))
            .db_name(Some(&url.database).filter(|name| !name.is_empty()))
            .init(vec!["SET NAMES utf8mb4"]);
        Ok(Self {
            conn: Conn::new(options).await.map_err(build_scan_error)?,
            reads_zero_dates_as_null: url.reads_zero_dates_as_null,
        })
    }

    pub(super) async fn close(self) -> Outcome<()> {
        self.conn.disconnect().await.map_err(build_scan_error)
    }

    pub(super) async fn describe_query(&mut self, query: &str) -> Outcome<Vec<JdbcColumn>> {
        let statement = self.conn.prep(query).await.map_err(build_scan_error)?;
        let describe_column = |column: &Column| {
            let name = column.name_str().into_owned();
            let mapping = self.map_column(column).ok_or_else(|| build_unsupported_error(&name));
            JdbcColumn { name, mapping }
        };
        Ok(statement.columns().iter().map(describe_column).collect())
    }

    /// Each column's name, and whether it has one of MariaDB's own types.
    pub(super) async fn list_unsupported_flags(&mut self, database: &str, table: &str) -> Outcome<Vec<(String, bool)>> {
        let query = "SELECT column_name, data_type IN ('uuid', 'inet4', 'inet6') FROM information_schema.columns \
                     WHERE table_schema = ? AND table_name = ?";
        self.conn.exec(query, (database, table)).await.map_err(build_scan_error)
    }

    pub(super) async fn read_rows(&mut self, query: &str, consume: RowConsumer<'_>) -> Outcome<()> {
        let read_text = |value| match value {
            Value::Bytes(bytes) => Some(bytes),
            _ => None,
        };
        let mut rows = self.conn.query_iter(query).await.map_err(build_scan_error)?;
        while let Some(row) = rows.next().await.map_err(build_scan_error)? {
            consume(row.unwrap().into_iter().map(read_text).collect())?;
        }
        Ok(())
    }

    /// `None` for a type that Doris does not support.
    fn map_column(&self, column: &Column) -> Option<Mapping> {
        let is_unsigned = column.flags().contains(ColumnFlags::UNSIGNED_FLAG);
        let map_integer = |bits: u8| {
            let bits = if is_unsigned { bits * 2 } else { bits };
            Mapping::from_type(Type::Integer { bits })
        };
        let map_date = |doris_type| Mapping {
            doris_type,
            convert: if self.reads_zero_dates_as_null {
                convert_zero_date
            } else {
                reject_zero_date
            },
        };
        let bytes_mapping = Mapping {
            doris_type: Type::String,
            convert: |bytes| Ok(Some(format!("0x{}", hex::encode_upper(bytes)).into_bytes())),
        };
        let scale = column.decimals();
        Some(match column.column_type() {
            ColumnType::MYSQL_TYPE_TINY => map_integer(8),
            ColumnType::MYSQL_TYPE_SHORT => map_integer(16),
            ColumnType::MYSQL_TYPE_LONG => map_integer(32),
            ColumnType::MYSQL_TYPE_LONGLONG => map_integer(64),
            ColumnType::MYSQL_TYPE_YEAR => Mapping::from_type(Type::Integer { bits: 16 }),
            ColumnType::MYSQL_TYPE_INT24 => Mapping::from_type(Type::Integer { bits: 32 }),
            ColumnType::MYSQL_TYPE_FLOAT => Mapping::from_type(Type::Float),
            ColumnType::MYSQL_TYPE_DOUBLE => Mapping::from_type(Type::Double),
            ColumnType::MYSQL_TYPE_NEWDECIMAL => {
                // The length counts the point and the sign. Doris gives an unsigned decimal one more digit.
                let digit_count = column.column_length() - u32::from(scale > 0) - u32::from(!is_unsigned);
                Mapping::from_decimal(digit_count + u32::from(is_unsigned), scale.into())
            }
            ColumnType::MYSQL_TYPE_DATE => map_date(Type::Date),
            ColumnType::MYSQL_TYPE_DATETIME | ColumnType::MYSQL_TYPE_TIMESTAMP => {
                map_date(Type::DateTime { scale: scale.min(6) })
            }
            ColumnType::MYSQL_TYPE_BIT if column.column_length() == 1 => Mapping {
                doris_type: Type::Boolean,
                convert: |bytes| Ok(Some(vec![if bytes == [0] { b'0' } else { b'1' }])),
            },
            ColumnType::MYSQL_TYPE_BIT => bytes_mapping,
            ColumnType::MYSQL_TYPE_TIME | ColumnType::MYSQL_TYPE_JSON => Mapping::from_type(Type::String),
            ColumnType::MYSQL_TYPE_GEOMETRY | ColumnType::MYSQL_TYPE_NULL | ColumnType::MYSQL_TYPE_VECTOR => {
                return None;
            }
            _ if column.character_set() == BINARY_CHARACTER_SET => bytes_mapping,
            _ => Mapping::from_type(Type::String),
        })
    }
}

fn convert_zero_date(text: &[u8]) -> Outcome<Option<Vec<u8>>> {
    Ok((!text.starts_with(ZERO_DATE)).then(|| text.to_vec()))
}

fn reject_zero_date(text: &[u8]) -> Outcome<Option<Vec<u8>>> {
    if text.starts_with(ZERO_DATE) {
        return Err(build_scan_error("Zero date value prohibited"));
    }
    Ok(Some(text.to_vec()))
}

//! PostgreSQL, read by COPY in its text format.

use std::collections::HashMap;
use std::pin::Pin;

use futures_util::TryStreamExt;
use tokio::sync::mpsc::Sender;
use tokio_postgres::{Client, SimpleQueryMessage};

use super::session::POSTGRES_BEGIN;
use super::{Column, RawRow, ReadError, Rows, SILENCE_LIMIT, Scanned, Table, quote_table, send_batches, texts, within};
use crate::kind::Kind;
use crate::layout::{Batch, Encoder};
use crate::{Endpoint, Engine, TableName};

/// A domain is read as its base type. A key's `NOT NULL` constraint must have been validated.
const CATALOG: &str = "
    WITH RECURSIVE typed AS (
        SELECT n.nspname, c.oid, c.relname, c.relkind, a.attnum, a.attname, a.atttypid, a.atttypmod
        FROM pg_class c
        JOIN pg_namespace n ON n.oid = c.relnamespace
        JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
        WHERE c.relkind IN ('r', 'p') AND n.nspname !~ '^(pg_|information_schema$)'
        UNION ALL
        SELECT nspname, typed.oid, relname, relkind, attnum, attname, t.typbasetype, t.typtypmod
        FROM typed JOIN pg_type t ON t.oid = atttypid AND t.typtype = 'd'
    ), unique_index AS (
        SELECT indrelid, indexrelid, indisprimary, indisreplident, (indkey::int2[])[0:indnkeyatts - 1] AS columns
        FROM pg_index WHERE indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL
    ), table_key AS (
        SELECT DISTINCT ON (indrelid) indrelid, columns FROM unique_index
        WHERE NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = indrelid AND attnum = ANY (columns) AND NOT attnotnull)
            AND NOT EXISTS (SELECT FROM pg_constraint
                WHERE conrelid = indrelid AND contype = 'n' AND NOT convalidated AND conkey && columns)
        ORDER BY indrelid, indisprimary DESC, indisreplident DESC, indexrelid
    )
    SELECT nspname, relname, relkind, attname,
        COALESCE((SELECT e.typname || '[]' FROM pg_type e WHERE e.oid = t.typelem AND t.typcategory = 'A'),
            t.typname::text),
        atttypmod, format_type(atttypid, atttypmod), COALESCE(attnum = ANY (table_key.columns), false)
    FROM typed
    JOIN pg_type t ON t.oid = atttypid AND t.typtype <> 'd'
    LEFT JOIN table_key ON table_key.indrelid = typed.oid
    ORDER BY typed.oid, attnum";

/// Each partition with its parent.
const PARTITIONS: &str = "
    SELECT child_schema.nspname, child.relname, parent_schema.nspname, parent.relname
    FROM pg_inherits
    JOIN pg_class child ON child.oid = inhrelid
    JOIN pg_namespace child_schema ON child_schema.oid = child.relnamespace
    JOIN pg_class parent ON parent.oid = inhparent AND parent.relkind = 'p'
    JOIN pg_namespace parent_schema ON parent_schema.oid = parent.relnamespace";

pub(super) struct Link {
    client: Client,
    pub(super) is_utf8: bool,
    /// Dropping it closes the socket, even in the middle of a COPY.
    _connection: tokio::task::JoinSet<Result<(), tokio_postgres::Error>>,
}

struct Copied {
    lines: Pin<Box<tokio_postgres::CopyOutStream>>,
    scratch: Vec<u8>,
}

impl Rows for Copied {
    async fn next_into(&mut self, encoder: &mut Encoder) -> Result<bool, ReadError> {
        // The protocol promises one row in each message.
        let Some(line) = self.lines.try_next().await? else {
            return Ok(false);
        };
        split_line(
            line.strip_suffix(b"\n").ok_or(ReadError::Shape)?,
            &mut self.scratch,
            |cell| encoder.cell(cell),
        );
        Ok(true)
    }
}

impl Link {
    pub(super) async fn open(endpoint: &Endpoint) -> Result<Self, ReadError> {
        let (client, connection) = cdcbench_connection::postgres::connect(endpoint, "cdcbench verify").await?;
        let mut task = tokio::task::JoinSet::new();
        task.spawn(connection);
        let messages = client.simple_query("SHOW server_encoding").await?;
        let is_utf8 = messages
            .iter()
            .any(|message| matches!(message, SimpleQueryMessage::Row(row) if row.get(0) == Some("UTF8")));
        Ok(Self {
            client,
            is_utf8,
            _connection: task,
        })
    }

    pub(super) fn is_closed(&self) -> bool {
        self.client.is_closed()
    }

    pub(super) async fn rows(&mut self, sql: &str) -> Result<Vec<RawRow>, ReadError> {
        let row = |message| match message {
            SimpleQueryMessage::Row(row) => Some((0..row.len()).map(|index| row.get(index).map(Vec::from)).collect()),
            _ => None,
        };
        self.client.batch_execute(POSTGRES_BEGIN).await?;
        let messages = self.client.simple_query(sql).await?;
        self.client.batch_execute("COMMIT").await?;
        Ok(messages.into_iter().filter_map(row).collect())
    }

    pub(super) async fn scan(
        &mut self,
        sql: &str,
        encoder: &mut Encoder,
        out: &Sender<Batch>,
    ) -> Result<Scanned, ReadError> {
        let copy = format!("COPY ({sql}) TO STDOUT");
        let start_copy = async {
            self.client.batch_execute(POSTGRES_BEGIN).await?;
            Ok(self.client.copy_out(&copy).await?)
        };
        let lines = Box::pin(within(SILENCE_LIMIT, start_copy).await?);
        let scanned = send_batches(
            Copied {
                lines,
                scratch: Vec::new(),
            },
            encoder,
            out,
        )
        .await?;
        // After an abandoned scan the caller closes the connection, which ends the transaction.
        if scanned == Scanned::Whole {
            within(SILENCE_LIMIT, async { Ok(self.client.batch_execute("COMMIT").await?) }).await?;
        }
        Ok(scanned)
    }

    pub(super) async fn catalog(&mut self, wanted: &(dyn Fn(&str) -> bool + Sync)) -> Result<Vec<Table>, ReadError> {
        let mut parents = HashMap::new();
        for row in self.rows(PARTITIONS).await? {
            let [schema, table, parent_schema, parent_table] = texts(row)?;
            parents.insert(
                TableName::new(schema, table),
                TableName::new(parent_schema, parent_table),
            );
        }
        let mut tables: Vec<Table> = Vec::new();
        for row in self.rows(CATALOG).await? {
            let [
                schema,
                table,
                relation_kind,
                name,
                type_name,
                modifier,
                declared_type,
                in_key,
            ] = texts(row)?;
            let quoted = Engine::Postgres.quote_name(&name);
            let column = Column {
                name,
                // The text of money follows the server's locale.
                sql: if type_name == "money" {
                    format!("{quoted}::numeric")
                } else {
                    quoted
                },
                kind: Kind::of_postgres(&type_name, modifier.parse().map_err(|_| ReadError::Shape)?),
                declared_type,
                in_key: in_key == "t",
            };
            let name = TableName::new(schema, table);
            match tables.last_mut() {
                Some(last) if last.name == name => last.columns.push(column),
                _ => {
                    // Tables that inherit are tables of their own.
                    let only = if relation_kind == "r" { "ONLY " } else { "" };
                    let from = format!("{only}{}", quote_table(Engine::Postgres, &name));
                    let ancestors = std::iter::successors(parents.get(&name), |child| parents.get(*child));
                    let ancestors = ancestors.cloned().collect();
                    tables.push(Table {
                        name,
                        from,
                        columns: vec![column],
                        ancestors,
                    });
                }
            }
        }
        tables.retain(|table| wanted(&table.name.schema));
        Ok(tables)
    }
}

fn split_line(line: &[u8], scratch: &mut Vec<u8>, mut cell: impl FnMut(Option<&[u8]>)) {
    let has_escapes = memchr::memchr(b'\\', line).is_some();
    let mut start = 0;
    for end in memchr::memchr_iter(b'\t', line).chain([line.len()]) {
        match &line[start..end] {
            field if !has_escapes => cell(Some(field)),
            b"\\N" => cell(None),
            field => cell(Some(unescape(field, scratch))),
        }
        start = end + 1;
    }
}

fn unescape<'a>(mut field: &[u8], scratch: &'a mut Vec<u8>) -> &'a [u8] {
    scratch.clear();
    while let Some(at) = memchr::memchr(b'\\', field).filter(|at| at + 1 < field.len()) {
        scratch.extend_from_slice(&field[..at]);
        scratch.push(match field[at + 1] {
            b'b' => 0x08,
            b'f' => 0x0c,
            b'n' => b'\n',
            b'r' => b'\r',
            b't' => b'\t',
            b'v' => 0x0b,
            other => other,
        });
        field = &field[at + 2..];
    }
    scratch.extend_from_slice(field);
    scratch
}

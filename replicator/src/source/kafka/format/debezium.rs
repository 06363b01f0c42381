//! Debezium's change events, as Kafka Connect's `JsonConverter` writes them with or without schemas.

use std::sync::Arc;

use jiff::tz::TimeZone;
use serde::Deserialize;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::connect_schema::RowSchema;
use super::encoding::{Encoding, RenderContext};
use super::json::{Object, Text, parse_object, strip_quotes};
use super::layout::{ColumnFormat, ColumnRequest, Layout, LayoutKey};
use super::source_type::Dialect;
use super::{DecodeError, DecodeResult, Decoder, RawMessage};
use crate::model::Cell;
use crate::source::kafka::Settings;
use crate::source::kafka::change::{
    Action, Change, CommitAccuracy, Decoded, Gtid, LogPosition, LoggedStatement, Provenance, RowChange, RowImage,
};
use crate::source::mysql::definitions::{self, Clause, Flavor, Statement};

/// A binlog's first event follows its four-byte magic number.
const MIN_BINLOG_POSITION: i64 = 4;
const BINLOG_POSITION_BITS: u32 = 39;

#[derive(Deserialize)]
struct Envelope<'a> {
    #[serde(borrow)]
    before: Option<Object<'a>>,
    #[serde(borrow)]
    after: Option<Object<'a>>,
    #[serde(borrow)]
    source: Option<SourceInfo<'a>>,
    #[serde(borrow)]
    op: Option<Text<'a>>,
    /// In a schema change event.
    #[serde(borrow)]
    ddl: Option<Text<'a>>,
    #[serde(borrow, rename = "databaseName")]
    database_name: Option<Text<'a>>,
}

#[derive(Deserialize)]
struct SourceInfo<'a> {
    #[serde(borrow)]
    name: Option<Text<'a>>,
    #[serde(borrow)]
    connector: Option<Text<'a>>,
    #[serde(borrow)]
    db: Option<Text<'a>>,
    #[serde(borrow)]
    schema: Option<Text<'a>>,
    #[serde(borrow)]
    table: Option<Text<'a>>,
    ts_ms: Option<i64>,
    #[serde(borrow)]
    snapshot: Option<&'a serde_json::value::RawValue>,
    #[serde(borrow)]
    file: Option<Text<'a>>,
    pos: Option<i64>,
    server_id: Option<u64>,
    #[serde(borrow)]
    gtid: Option<Text<'a>>,
    lsn: Option<u64>,
    /// PostgreSQL's `["last commit's LSN","this change's LSN"]`.
    #[serde(borrow)]
    sequence: Option<Text<'a>>,
    #[serde(rename = "txId")]
    transaction_id: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Read,
    Create,
    Update,
    Delete,
    Truncate,
}

pub fn decode(decoder: &mut Decoder, message: RawMessage, value: &[u8]) -> DecodeResult<Option<Decoded>> {
    let (schema, payload) = decoder.value_schemas.split(value, RowSchema::parse)?;
    if payload == b"null" {
        return Ok(None);
    }
    let envelope: Envelope = parse_object(payload)?;
    let operation = match envelope.op.as_deref() {
        Some("r") => Operation::Read,
        Some("c") => Operation::Create,
        Some("u") => Operation::Update,
        Some("d") => Operation::Delete,
        Some("t") => Operation::Truncate,
        // A message from `pg_logical_emit_message`.
        Some("m") => return Ok(None),
        Some(_) => return Err(DecodeError::new("its `op` is none of r, c, u, d and t")),
        None => {
            return match envelope.source.as_ref().zip(envelope.ddl.as_deref()) {
                Some((source, sql)) => Ok(Some(decode_statement(
                    decoder,
                    source,
                    sql,
                    envelope.database_name.as_deref(),
                ))),
                None => check_control_message(payload).map(|()| None),
            };
        }
    };
    let missing_table = || DecodeError::new("it has no `source.db` and `source.table`");
    let source = envelope.source.as_ref().ok_or_else(missing_table)?;
    let (database, table) = source
        .db
        .as_deref()
        .zip(source.table.as_deref())
        .ok_or_else(missing_table)?;
    let provenance = source.find_provenance(operation == Operation::Read);
    record_connector(decoder, source, &provenance);
    let settings = &*decoder.settings;
    let Some(layouts) = decoder
        .tables
        .find_selected(database, source.schema.as_deref(), table, settings)
    else {
        return Ok(None);
    };
    let table = layouts.name.clone();
    let mut decode_action = || {
        if operation == Operation::Truncate {
            return Ok(Action::Truncate);
        }
        let mut key_members = None;
        if let Some(key) = message.key.filter(|_| !layouts.has_declared_key()) {
            let (_, key_payload) = decoder.key_schemas.split(key, |_| Ok(()))?;
            key_members = Some(parse_object::<Object>(key_payload).map_err(|error| error.add_context("its key"))?);
        }
        let layout_key = LayoutKey {
            types_id: schema.as_ref().map_or(0, |schema| schema.id),
            row: envelope.find_newest_row(operation)?,
            key_names: &Vec::from_iter(key_members.iter().flat_map(Object::list_names)),
        };
        let dialect = source.get_dialect();
        let layout = layouts.find_layout(&layout_key, settings, |request| {
            describe_column(request, schema.as_deref(), dialect, settings)
        })?;
        let mut row = envelope.render(operation, layout, dialect, &settings.pipeline.time_zone)?;
        row.is_key_change = message.has_new_key;
        Ok(Action::Rows {
            shape: Arc::clone(&layout.shape),
            rows: vec![row],
        })
    };
    let action = decode_action().map_err(|error: DecodeError| error.add_context(format_args!("table {table}")))?;
    Ok(Some(Decoded::Change(Change {
        table,
        provenance,
        commit_ms: source.ts_ms.unwrap_or(0),
        action,
    })))
}

/// `database` is that of the table that the statement changed.
fn decode_statement(decoder: &mut Decoder, source: &SourceInfo, sql: &str, database: Option<&str>) -> Decoded {
    let is_snapshot = source.snapshot.is_some_and(|flag| strip_quotes(flag.get()) != "false");
    let provenance = source.find_provenance(is_snapshot);
    record_connector(decoder, source, &provenance);
    let flavor = match source.connector.as_deref() {
        Some("mariadb") => Flavor::MariaDb,
        _ => Flavor::MySql,
    };
    let database = database.or(source.db.as_deref()).unwrap_or_default();
    let statement = match definitions::parse_statement(sql, database, flavor) {
        creation @ Statement::CreateTable { .. } => creation,
        // A snapshot also reports a drop of each table and database, which never happened.
        _ if is_snapshot => Statement::Harmless,
        statement if statement.is_rename() => forget_assumed_database(statement, sql, flavor),
        statement => statement,
    };
    Decoded::Statement(Box::new(LoggedStatement {
        statement,
        provenance,
        commit_ms: source.ts_ms.unwrap_or(0),
        text_hash: xxh3_64(sql.as_bytes()),
    }))
}

/// A message gives only the database of a rename's new name. If the statement spells that one out, an old name with no
/// database may be in any, and gets the empty one.
fn forget_assumed_database(statement: Statement, sql: &str, flavor: Flavor) -> Statement {
    let verbatim = definitions::parse_statement(sql, "", flavor);
    let new_name = match &verbatim {
        Statement::RenameTables(pairs) => pairs.first().map(|(_, new_name)| new_name),
        Statement::AlterTable { clauses, .. } => clauses.iter().find_map(|clause| match clause {
            Clause::RenameTo(new_name) => Some(new_name),
            _ => None,
        }),
        _ => None,
    };
    if new_name.is_some_and(|name| !name.database.is_empty()) {
        verbatim
    } else {
        statement
    }
}

fn record_connector(decoder: &mut Decoder, source: &SourceInfo, provenance: &Provenance) {
    let Some((position, name)) = provenance.get_position().zip(source.name.as_deref()) else {
        return;
    };
    let is_known = decoder.connectors.iter().any(|(id, _)| *id == position.producer);
    if source.get_dialect() == Dialect::MySql && !is_known {
        decoder.connectors.push((position.producer, name.to_owned()));
    }
}

/// Accepts heartbeats, transaction boundaries and schema change events with no text.
fn check_control_message(payload: &[u8]) -> DecodeResult<()> {
    let members: Object = parse_object(payload)?;
    let has = |name| members.find(name, 0).is_some();
    let is_heartbeat = has("ts_ms") && members.list_names().all(|name| name.starts_with("ts_"));
    let is_transaction_boundary = has("status") && has("data_collections");
    let is_schema_change = has("ddl") && has("source");
    if is_heartbeat || is_transaction_boundary || is_schema_change {
        return Ok(());
    }
    Err(DecodeError::new(
        "it has no `op`, so it is not a Debezium change event (a flattened row is not read)",
    ))
}

fn describe_column(
    request: &ColumnRequest,
    schema: Option<&RowSchema>,
    dialect: Dialect,
    settings: &Settings,
) -> DecodeResult<ColumnFormat> {
    let declared_type = request.find_declared_type(dialect);
    let field = schema.and_then(|schema| schema.fields.iter().find(|field| field.name == request.name));
    let Some(field) = field else {
        let source_type = declared_type.ok_or_else(|| request.describe_missing_type())?;
        return Ok(request.build_format(source_type.kind, source_type.choose_debezium_encoding(&settings.kafka)));
    };
    let propagated_type = || Some(request.apply_options(field.find_source_type(dialect)?));
    let mut format = match field.choose_format(dialect, declared_type.or_else(propagated_type).as_ref()) {
        (kind, Encoding::Unsupported(_)) if request.declared.is_some() => {
            request.build_format(kind, Encoding::Unconverted)
        }
        (kind, encoding) => request.build_format(kind, encoding),
    };
    format.proves_full_image = field.is_null_when_missing() && !request.is_key;
    if request.declared.is_none() {
        format.fill = field.infer_fill(format.kind, |default| {
            let context = RenderContext {
                zone: &settings.pipeline.time_zone,
                is_key: false,
            };
            let mut text = Vec::new();
            format.encoding.convert(default, context, &mut text)?;
            String::from_utf8(text).ok()
        });
    }
    Ok(format)
}

impl<'a> Envelope<'a> {
    fn find_newest_row(&self, operation: Operation) -> DecodeResult<&Object<'a>> {
        let (row, member) = match operation {
            Operation::Delete => (&self.before, "before"),
            _ => (&self.after, "after"),
        };
        row.as_ref()
            .ok_or_else(|| DecodeError::new(format!("it has no `{member}`")))
    }

    fn render(
        &self,
        operation: Operation,
        layout: &Layout,
        dialect: Dialect,
        zone: &TimeZone,
    ) -> DecodeResult<RowChange> {
        let newest_row = self.find_newest_row(operation)?;
        let is_insert = matches!(operation, Operation::Read | Operation::Create);
        let old_row = self.before.as_ref().filter(|_| !is_insert);
        let mut before = old_row.map(|row| layout.render_row(&[row], zone)).transpose()?;
        if operation == Operation::Delete {
            if dialect == Dialect::Postgres {
                before = before.map(|image| remove_substitutes(image, layout));
            }
            return Ok(RowChange {
                before,
                after: None,
                is_insert,
                is_key_change: false,
            });
        }
        let after = layout.render_row(&[newest_row, old_row.unwrap_or(newest_row)], zone)?;
        if let Some(index) = after.as_row().cells().position(|cell| cell == Cell::Absent) {
            return Err(DecodeError::new(format!(
                "the log left out the unchanged value of column `{}` (the table needs REPLICA IDENTITY FULL, or the \
                 connector needs its post processor that reselects columns)",
                layout.shape.columns[index].name
            )));
        }
        Ok(RowChange {
            before,
            after: Some(after),
            is_insert,
            is_key_change: false,
        })
    }
}

/// Unless the replica identity is full, Debezium fills a deleted row's other columns with nulls, zeros and defaults.
fn remove_substitutes(image: RowImage, layout: &Layout) -> RowImage {
    let list_cells = || image.as_row().cells().zip(&layout.formats);
    if list_cells().any(|(cell, format)| format.proves_full_image && matches!(cell, Cell::Value(_))) {
        return image;
    }
    RowImage::from_cells(list_cells().map(|(cell, format)| if format.is_key { cell } else { Cell::Absent }))
}

impl SourceInfo<'_> {
    fn get_dialect(&self) -> Dialect {
        if self.schema.is_some() {
            Dialect::Postgres
        } else {
            Dialect::MySql
        }
    }

    fn find_provenance(&self, is_snapshot: bool) -> Provenance {
        if self
            .snapshot
            .is_some_and(|snapshot| snapshot.get() == "\"incremental\"")
        {
            return Provenance::Reread;
        }
        let common = LogPosition {
            is_snapshot,
            producer: xxh3_64(self.name.as_deref().unwrap_or_default().as_bytes()),
            ..LogPosition::default()
        };
        let position = match self.get_dialect() {
            Dialect::MySql => self.find_binlog_position(common),
            Dialect::Postgres => self.find_wal_position(common),
        };
        position.map_or(Provenance::Unknown, Provenance::Log)
    }

    /// `source.row` is of no use: in a compressed transaction, it starts again while `pos` stays.
    fn find_binlog_position(&self, common: LogPosition) -> Option<LogPosition> {
        let file_number: u64 = self.file.as_deref()?.rsplit('.').next()?.parse().ok()?;
        let offset = self
            .pos
            .filter(|offset| *offset >= MIN_BINLOG_POSITION)?
            .cast_unsigned();
        // A snapshot has the position of the first event that it does not include.
        let commit = (file_number << BINLOG_POSITION_BITS | offset) << 1 | u64::from(!common.is_snapshot);
        let gtid_parts = self.gtid.as_deref().and_then(|gtid| gtid.rsplit_once([':', '-']));
        let (server, number) = gtid_parts.unwrap_or_default();
        let gtid = Gtid {
            server: xxh3_64_with_seed(server.as_bytes(), self.server_id.unwrap_or(0)),
            number: number.parse().unwrap_or(0),
        };
        Some(LogPosition {
            commit,
            version: commit,
            gtid: (!common.is_snapshot).then_some(gtid),
            ..common
        })
    }

    /// The LSNs of concurrent transactions interleave, so the order of commits comes from `sequence`.
    fn find_wal_position(&self, common: LogPosition) -> Option<LogPosition> {
        let lsn = self.lsn?;
        let first_item = self.sequence.as_deref()?.strip_prefix('[')?.split(',').next()?;
        let previous_commit = first_item.trim_matches('"').parse().ok();
        let (commit, commit_accuracy) = match previous_commit.zip(self.transaction_id) {
            _ if common.is_snapshot => (lsn, CommitAccuracy::Exact),
            Some((commit, transaction_id)) => (commit, CommitAccuracy::PerTransaction { transaction_id }),
            None => (lsn, CommitAccuracy::Estimated),
        };
        Some(LogPosition {
            commit,
            // A streamed change can have the snapshot's LSN.
            version: lsn << 1 | u64::from(!common.is_snapshot),
            commit_accuracy,
            ..common
        })
    }
}

//! Canal's flat messages.

use std::sync::Arc;

use serde::Deserialize;
use serde_json::value::RawValue;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use super::encoding::Encoding;
use super::json::{Object, Text, parse_object, unquote};
use super::layout::{ColumnFormat, ColumnRequest, LayoutKey, TableLayouts};
use super::source_type::{Dialect, SourceType};
use super::{DecodeError, DecodeResult, Decoder};
use crate::model::ColumnType;
use crate::source::kafka::Settings;
use crate::source::kafka::change::{Action, BatchStamp, Change, Decoded, LoggedStatement, Provenance, RowChange};
use crate::source::mysql::definitions::{self, Flavor, Statement};

/// `java.sql.Types.BLOB`
const JDBC_BLOB: &str = "2004";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct FlatMessage<'a> {
    /// The batch's number.
    id: Option<i64>,
    #[serde(borrow)]
    database: Option<Text<'a>>,
    #[serde(borrow)]
    table: Option<Text<'a>>,
    #[serde(borrow)]
    pk_names: Option<Vec<Text<'a>>>,
    is_ddl: Option<bool>,
    #[serde(borrow, rename = "type")]
    operation: Option<Text<'a>>,
    /// When the statement began.
    es: Option<i64>,
    /// When Canal built the message.
    ts: Option<i64>,
    #[serde(borrow)]
    sql: Option<Text<'a>>,
    #[serde(borrow)]
    mysql_type: Option<&'a RawValue>,
    /// Each column's JDBC type.
    #[serde(borrow)]
    sql_type: Option<&'a RawValue>,
    #[serde(borrow)]
    data: Option<Vec<Object<'a>>>,
    /// For each row of `data`, the old values of the columns that changed.
    #[serde(borrow)]
    old: Option<Vec<Option<Object<'a>>>>,
    #[serde(borrow)]
    gtid: Option<Text<'a>>,
}

pub fn decode(decoder: &mut Decoder, value: &[u8]) -> DecodeResult<Option<Decoded>> {
    let message: FlatMessage = parse_object(value)?;
    let Some(operation) = message.operation.as_deref() else {
        return Err(DecodeError::new("it has no `type`, so it is not a Canal flat message"));
    };
    // With `binlog_rows_query_log_events`, a statement's text precedes its rows.
    let is_statement = message.is_ddl == Some(true) || operation == "QUERY";
    let provenance = message.find_provenance();
    let commit_ms = message.es.unwrap_or(0);
    if is_statement {
        let sql = message.sql.as_deref().unwrap_or_default();
        match definitions::parse_statement(sql, message.database.as_deref().unwrap_or_default(), Flavor::MySql) {
            Statement::Truncate(_) => {}
            Statement::Write => return Ok(None),
            statement => {
                return Ok(Some(Decoded::Statement(Box::new(LoggedStatement {
                    statement,
                    provenance,
                    commit_ms,
                    text_hash: xxh3_64(sql.as_bytes()),
                }))));
            }
        }
    }
    let Some((database, table)) = message.database.as_deref().zip(message.table.as_deref()) else {
        return Err(DecodeError::new("it has no `database` and `table`"));
    };
    let settings = &*decoder.settings;
    let Some(layouts) = decoder.tables.find_selected(database, None, table, settings) else {
        return Ok(None);
    };
    let table = layouts.name.clone();
    let action = if is_statement {
        Some(Action::Truncate)
    } else {
        let rows = message.decode_rows(operation, layouts, settings);
        rows.map_err(|error| error.add_context(format_args!("table {table}")))?
    };
    Ok(action.map(|action| {
        Decoded::Change(Change {
            table,
            provenance,
            commit_ms,
            action,
        })
    }))
}

impl FlatMessage<'_> {
    fn find_provenance(&self) -> Provenance {
        let (Some(batch_number), Some(built_ms), Some(_)) = (self.id, self.ts, self.es) else {
            return Provenance::Unknown;
        };
        Provenance::Batch(BatchStamp {
            attempt: xxh3_64_with_seed(&built_ms.to_le_bytes(), batch_number.cast_unsigned()),
            transaction: xxh3_64(self.gtid.as_deref().unwrap_or_default().as_bytes()),
        })
    }

    fn decode_rows(
        &self,
        operation: &str,
        layouts: &mut TableLayouts,
        settings: &Settings,
    ) -> DecodeResult<Option<Action>> {
        let data = self
            .data
            .as_deref()
            .ok_or_else(|| DecodeError::new("it has no `data`"))?;
        let Some(first_row) = data.first() else {
            return Ok(None);
        };
        let types_json = self.mysql_type.map(RawValue::get);
        let layout_key = LayoutKey {
            types_id: types_json.map_or(0, |json| xxh3_64(json.as_bytes())),
            row: first_row,
            key_names: &Vec::from_iter(self.pk_names.iter().flatten().map(|name| &**name)),
        };
        let layout = layouts.find_layout(&layout_key, settings, |request| {
            describe_column(request, types_json, self.sql_type.map(RawValue::get), settings)
        })?;
        let render = |sources: &[&Object]| layout.render_row(sources, &settings.pipeline.time_zone).map(Some);
        let mut rows = Vec::with_capacity(data.len());
        for (index, row) in data.iter().enumerate() {
            if !row.list_names().eq(first_row.list_names()) {
                return Err(DecodeError::new("the rows of `data` have different columns"));
            }
            let old_values = self.old.as_ref().and_then(|old| old.get(index)?.as_ref());
            let (before, after) = match operation {
                "INSERT" => (None, render(&[row])?),
                "UPDATE" => (render(&[old_values.unwrap_or(row), row])?, render(&[row])?),
                "DELETE" => (render(&[row])?, None),
                _ => return Err(DecodeError::new("its `type` is none of INSERT, UPDATE and DELETE")),
            };
            rows.push(RowChange {
                is_insert: before.is_none(),
                is_key_change: false,
                before,
                after,
            });
        }
        Ok(Some(Action::Rows {
            shape: Arc::clone(&layout.shape),
            rows,
        }))
    }
}

fn describe_column(
    request: &ColumnRequest,
    types_json: Option<&str>,
    jdbc_types_json: Option<&str>,
    settings: &Settings,
) -> DecodeResult<ColumnFormat> {
    let declared_type = request.find_declared_type(Dialect::MySql);
    let Some(types_json) = types_json else {
        // Other producers of this format write labels, base64 and UTC where Canal does not.
        let source_type = declared_type.ok_or_else(|| request.describe_missing_type())?;
        let encoding = match source_type.kind {
            kind @ ColumnType::Decimal { .. } => Encoding::for_plain_type(kind),
            _ => source_type.choose_debezium_encoding(&settings.kafka),
        };
        return Ok(request.build_format(source_type.kind, encoding));
    };
    let types: Object = parse_object(types_json.as_bytes())?;
    let parse_type = || {
        let text = unquote(types.find(request.name, 0)?)?;
        Some(request.apply_options(SourceType::parse(Dialect::MySql, &text)?))
    };
    let source_type = declared_type
        .or_else(parse_type)
        .ok_or_else(|| request.describe_missing_type())?;
    let jdbc_types = jdbc_types_json.and_then(|json| parse_object::<Object>(json.as_bytes()).ok());
    let is_blob = jdbc_types.is_some_and(|types| types.find(request.name, 0) == Some(JDBC_BLOB));
    let encoding = match source_type.choose_canal_encoding(&settings.kafka) {
        // Canal takes a text for bytes unless its type is named as DESC names it, which MariaDB's JSON is not.
        Encoding::Text | Encoding::MySqlJson if is_blob => Encoding::Latin1Text,
        encoding => encoding,
    };
    Ok(request.build_format(source_type.kind, encoding))
}

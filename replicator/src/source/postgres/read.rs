//! Reading rows at a point that the stream can be joined to.
//!
//! Rows come from a portal rather than COPY. Its values are unescaped like the stream's, and it can stop at a size.

use std::time::{Duration, Instant};

use super::Context;
use super::catalog::oid_array;
use super::encoding::CONVERSION_FAILURE;
use super::point::{Lsn, View};
use super::select::{self, Select};
use super::state::Followed;
use super::table::Table;
use super::value::{Codec, Zone};
use super::wire::{Connection, Failure, Field, Outcome, data_row};
use crate::model::{CauseKind, Error, Result, Rows};
use crate::source::{Bound, Chunk, Limit, Selection};

const FIRST_FETCH_ROWS: usize = 128;
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const SAMPLE_PAGES: f64 = 128.0;
const SMALLEST_SPLIT_PAGES: f64 = 256.0;
/// Some types report bad input as a syntax error.
const BAD_VALUE: &[&str] = &["22", "42601"];

pub async fn read(context: &Context, followed: &Followed, selection: &Selection, limit: Limit) -> Result<Chunk> {
    let (table, select) = (&followed.table, Select::new(&followed.table));
    let attempt = async |sql: String| {
        let mut connection = context.connection().await?;
        let lsn = begin(&mut connection, context, followed, &select).await?;
        let mut collector = Collector::new(table, &context.zone, limit);
        let fetched = collector.fetch(&mut connection, &sql).await;
        if fetched.is_ok() {
            connection.query("COMMIT").await?;
            lsn.flush(&mut connection).await?;
            context.keep(connection);
        }
        Ok::<_, Error>(fetched.map(|more| Chunk {
            rows: collector.rows,
            high_watermark: context.through(lsn).into(),
            more,
        }))
    };
    let fetched = match selection {
        Selection::Range { after, through } => {
            attempt(select.range(after.as_ref(), through.as_ref(), limit.rows.saturating_add(1))?).await?
        }
        Selection::Keys(keys) => {
            let keys: Vec<String> = keys
                .iter()
                .filter_map(|key| select.key_values(key, &context.zone))
                .collect();
            match attempt(select.keys(&keys)).await? {
                Err(failure) if failure.is(BAD_VALUE) => {
                    attempt(select.keys(&valid_keys(context, keys).await?)).await?
                }
                fetched => fetched,
            }
        }
    };
    fetched.map_err(|failure| describe_failure(failure, table))
}

fn describe_failure(failure: Failure, table: &Table) -> Error {
    if failure.is(CONVERSION_FAILURE) {
        let cause = format!("it holds text that cannot be converted to UTF-8: {failure}");
        let remediation = "correct the value in the source, or leave the table out with `tables.exclude`";
        return Error::table(&table.name, CauseKind::UnreadableSource, cause, remediation);
    }
    match Error::from(failure) {
        Error::Stop(text) => Error::Stop(format!("table {}: {text}", table.name)),
        retry => retry,
    }
}

/// Leaves out keys that the columns cannot hold, such as ones that Doris kept from before a type change.
async fn valid_keys(context: &Context, keys: Vec<String>) -> Outcome<Vec<String>> {
    let (mut connection, mut valid) = (context.connection().await?, Vec::new());
    for key in keys {
        match connection.query(&format!("SELECT {key}")).await {
            Ok(_) => valid.push(key),
            Err(failure) if failure.is(BAD_VALUE) => {}
            Err(failure) => return Err(failure),
        }
    }
    context.keep(connection);
    Ok(valid)
}

/// Opens a transaction that sees all that the stream has delivered or will never deliver, and returns a position
/// after all that it sees.
async fn begin(
    connection: &mut Connection,
    context: &Context,
    followed: &Followed,
    select: &Select<'_>,
) -> Result<Lsn> {
    let (started, name) = (Instant::now(), &followed.table.name);
    let streamed = context.streamed();
    let mut unstreamed_before = Some(followed.streamed_from.max(context.distrusted_before()));
    loop {
        let view = View::take(connection, &select.prologue()).await?;
        let unstreamed = unstreamed_before.filter(|before| view.snapshot.xmin < *before);
        if unstreamed.is_none() && streamed.iter().all(|xid| view.snapshot.sees(*xid)) {
            if connection.row(&select.is_unchanged()).await? == ["t"] {
                return Ok(view.lsn);
            }
            context.hurry_watcher.notify_one();
            return Err(Error::retry(format!(
                "table {name} has changed since the stream last saw it"
            )));
        }
        connection.query("ROLLBACK").await?;
        if let Some(before) = unstreamed
            && !has_writer_before(connection, &followed.table, before).await?
        {
            unstreamed_before = None;
        } else if started.elapsed() > LONGEST_WAIT {
            return Err(Error::retry(format!(
                "reading table {name} waits for an earlier transaction to end"
            )));
        } else {
            tokio::time::sleep((started.elapsed() / 4).min(Duration::from_millis(200))).await;
        }
    }
}

/// A transaction keeps its locks until it is visible.
async fn has_writer_before(connection: &mut Connection, table: &Table, xid: u64) -> Outcome<bool> {
    let relations = oid_array(table.leaves.iter().map(|leaf| &leaf.oid));
    let sql = format!(
        "WITH held AS MATERIALIZED (SELECT * FROM pg_locks WHERE granted) \
         SELECT FROM held on_table JOIN held own USING (virtualtransaction) \
         WHERE on_table.relation = ANY ({relations}) AND on_table.mode = 'RowExclusiveLock' \
            AND on_table.database = (SELECT oid FROM pg_database WHERE datname = current_database()) \
            AND own.locktype = 'transactionid' AND age(own.transactionid) > age('{}'::xid) LIMIT 1",
        xid as u32
    );
    Ok(!connection.query(&sql).await?.is_empty())
}

struct Collector<'a> {
    codecs: Vec<Codec>,
    key: Vec<usize>,
    zone: &'a Zone,
    limit: Limit,
    rows: Rows,
    fields: Vec<Field>,
    /// The row that reached the limit.
    last: Option<Bound>,
    is_cut_short: bool,
}

impl<'a> Collector<'a> {
    fn new(table: &Table, zone: &'a Zone, limit: Limit) -> Self {
        let codecs = table.columns.iter().map(|column| column.form.codec).collect();
        Self {
            codecs,
            key: table.key_indexes(),
            zone,
            limit,
            rows: Rows::default(),
            fields: Vec::new(),
            last: None,
            is_cut_short: false,
        }
    }

    /// Returns the place of the last row if the limit left others out.
    async fn fetch(&mut self, connection: &mut Connection, sql: &str) -> Outcome<Option<Bound>> {
        connection.open_portal(sql).await?;
        let mut count = FIRST_FETCH_ROWS;
        while connection.fetch(count, |body| self.add(body)).await? && !self.is_cut_short {
            let row_bytes = (self.rows.byte_len() / self.rows.len().max(1)).max(1);
            let room = self.limit.bytes.saturating_sub(self.rows.byte_len()) / row_bytes;
            count = room
                .min(self.limit.rows.saturating_sub(self.rows.len()))
                .saturating_add(2);
        }
        Ok(self.last.take().filter(|_| self.is_cut_short))
    }

    #[inline]
    fn add(&mut self, body: &[u8]) -> Outcome<()> {
        if self.last.is_some() {
            self.is_cut_short = true;
            return Ok(());
        }
        data_row(body, &mut self.fields)?;
        if self.fields.len() != self.codecs.len() {
            return Err(Failure::Malformed("row, which is not as wide as its query"));
        }
        let mut row = self.rows.push();
        for (codec, field) in self.codecs.iter().zip(&self.fields) {
            match field {
                Field::Text(range) => codec.render(&body[range.clone()], self.zone, &mut row),
                Field::Null | Field::Unchanged => row.null(),
            }
        }
        drop(row);
        if self.rows.len() >= self.limit.rows || self.rows.byte_len() >= self.limit.bytes {
            let key: Vec<String> = self.key.iter().map(|index| self.fields[*index].to_text(body)).collect();
            self.last = Some(select::bound(&key));
        }
        Ok(())
    }
}

/// Bounds from a sample of the table's pages, which needs no statistics and no scan.
pub async fn split(context: &Context, table: &Table, parts: usize) -> Outcome<Vec<Bound>> {
    let mut connection = context.connection().await?;
    let sql = format!(
        "SELECT coalesce(sum(pg_relation_size(oid)), 0) / current_setting('block_size')::int FROM unnest({}) oid",
        oid_array(table.leaves.iter().map(|leaf| &leaf.oid))
    );
    let [pages] = connection.row(&sql).await?;
    let pages: f64 = pages.parse().unwrap_or_default();
    let is_large = parts > 1 && pages >= SMALLEST_SPLIT_PAGES;
    let keys = if is_large {
        connection
            .query(&Select::new(table).sample(100.0 * SAMPLE_PAGES / pages))
            .await?
    } else {
        Vec::new()
    };
    context.keep(connection);
    let mut bounds: Vec<Bound> = (1..parts)
        .filter_map(|part| keys.get(part * keys.len() / parts))
        .map(|key| select::bound(key))
        .collect();
    bounds.dedup();
    Ok(bounds)
}

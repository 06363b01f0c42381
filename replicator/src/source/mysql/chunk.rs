//! Reads pieces of a table, each by one plain SELECT that takes no lock.

use std::time::{Duration, Instant};

use mysql_async::{Row, Value};

use super::binlog::Malformed;
use super::catalog::{self, Seen};
use super::server::{Flavor, Session};
use super::table::{Name, Storage, Table, Type, quote};
use super::value::Format;
use super::{Shared, literal, schema};
use crate::model::{CauseKind, Cell, Error, Position, Result, Rows, TableSchema};
use crate::source::{Bound, Chunk, Limit, Selection};

/// How long a commit may stay in the log without showing in reads.
const VISIBILITY_LIMIT: Duration = Duration::from_secs(5);
/// A result cannot be abandoned half way, so a table that may have large rows is first read in a small piece.
const FIRST_ROWS_OF_UNBOUNDED_SIZE: usize = 256;
const MIN_ROWS_TO_SPLIT: u64 = 100_000;

pub async fn read(
    shared: &Shared,
    table: &TableSchema,
    rows: &Selection,
    limit: Limit,
    after: &Position,
) -> Result<Chunk> {
    let mut session = shared.server.session().await?;
    let reading = Reading::new(shared, table).await?;
    let limit = Limit {
        rows: reading.rows_that_fit(shared, rows, limit),
        ..limit
    };
    let mut collected = Collected {
        limit,
        rows: Rows::default(),
        last: None,
        fault: None,
    };
    await_visible(&mut session, after).await?;
    let query = reading.query(rows, limit.rows, &shared.server.get_guard())?;
    match session.select(&query, |row| collected.add(&reading, row)).await {
        Ok(()) => {}
        // The table or a column was missing. The catalog cannot confirm that, since a second rename may have undone it.
        Err(failure) if matches!(failure.code(), Some(1049 | 1054 | 1146)) => return Err(reading.report_change(shared)),
        // A column may have another type.
        Err(failure) if matches!(failure.code(), Some(1267 | 1270 | 1271 | 1525 | 4078)) => {
            drop(session);
            return Err(reading.explain(shared, failure.into()).await);
        }
        Err(failure) => return Err(shared.server.explain_failure(failure).await),
    }
    if let Some(fault) = collected.fault {
        drop(session);
        return Err(reading.explain(shared, fault).await);
    }
    if let Some(size) = collected.rows.byte_len().checked_div(collected.rows.len()) {
        shared.row_sizes.lock().insert(reading.name.clone(), size);
    }
    let more = collected
        .last
        .as_ref()
        .filter(|_| collected.is_full())
        .map(|row| reading.bound(row))
        .transpose()?;
    Ok(Chunk {
        rows: collected.rows,
        high_watermark: session.position().await?,
        more,
    })
}

/// Even cuts between the lowest and highest value of an integer that leads the key.
pub async fn split(shared: &Shared, table: &TableSchema, parts: usize) -> Result<Vec<Bound>> {
    let Some(column) = table.key.first().map(|&index| &table.columns[index]) else {
        return Ok(Vec::new());
    };
    if schema::storage(column)?.data_type.as_integer().is_none() {
        return Ok(Vec::new());
    }
    let (name, column) = (Name::from(&table.name).quoted(), quote(&column.name));
    let ends = match shared
        .server
        .session()
        .await?
        .first(&format!("SELECT MIN({column}), MAX({column}) FROM {name}"))
        .await
    {
        Ok(ends) => ends,
        Err(failure) if failure.code().is_some() => Vec::new(),
        Err(failure) => return Err(failure.into()),
    };
    let [low, high] = ends
        .iter()
        .filter_map(|end| end.parse::<i128>().ok())
        .collect::<Vec<_>>()[..]
    else {
        return Ok(Vec::new());
    };
    let parts = (parts as i128).min((high - low) / i128::from(MIN_ROWS_TO_SPLIT));
    Ok((1..parts)
        .map(|part| encode(&[(low + (high - low) * part / parts).to_string()]))
        .collect())
}

/// A bound is a literal for each of the key's first columns.
fn encode(literals: &[String]) -> Bound {
    Bound(literals.join("\n").into_bytes())
}

/// A server writes a commit to its log, and sends it, a moment before other sessions can see it.
async fn await_visible(session: &mut Session<'_>, after: &Position) -> Result<()> {
    let deadline = Instant::now() + VISIBILITY_LIMIT;
    let pause = async || {
        tokio::time::sleep(Duration::from_millis(2)).await;
        let late = Error::retry("the source does not show transactions that its log has sent");
        if Instant::now() < deadline { Ok(()) } else { Err(late) }
    };
    while !session.has_run(after).await? {
        pause().await?;
    }
    // MySQL counts a transaction as run once it shows. MariaDB does so once it is logged.
    if session.flavor() == Flavor::MariaDb {
        let status = session.log_status().await?;
        let logged = file_place(status.first(), status.get(1));
        let guard = session.server.get_guard();
        let query = format!("SHOW STATUS WHERE {guard} AND Variable_name LIKE 'binlog_snapshot_%'");
        loop {
            let shown = match session.pairs(&query).await {
                Ok(shown) => shown,
                Err(failure) => return Err(session.server.explain_failure(failure).await),
            };
            if file_place(shown.get("binlog_snapshot_file"), shown.get("binlog_snapshot_position")) >= logged {
                break;
            }
            pause().await?;
        }
    }
    Ok(())
}

/// File names do not sort as text once their number gains a digit.
fn file_place(file: Option<&String>, offset: Option<&String>) -> Option<(u64, u64)> {
    Some((file?.rsplit('.').next()?.parse().ok()?, offset?.parse().ok()?))
}

struct Reading<'a> {
    table: &'a TableSchema,
    name: Name,
    storages: Vec<Storage>,
    formats: Vec<Format>,
}

impl<'a> Reading<'a> {
    async fn new(shared: &Shared, table: &'a TableSchema) -> Result<Self> {
        let storages = table.columns.iter().map(schema::storage).collect::<Result<_>>()?;
        let formats = shared.scope.formats(&shared.server, table).await?;
        Ok(Self {
            table,
            name: Name::from(&table.name),
            storages,
            formats,
        })
    }

    fn rows_that_fit(&self, shared: &Shared, selection: &Selection, limit: Limit) -> usize {
        let unbounded = |storage: &Storage| {
            matches!(
                storage.data_type,
                Type::Text(_) | Type::Json | Type::Geometry | Type::Vector(_)
            )
        };
        let fitting = match (selection, shared.row_sizes.lock().get(&self.name)) {
            (Selection::Keys(_), _) => limit.rows,
            (_, Some(size)) => limit.bytes / size,
            (_, None) if self.storages.iter().any(unbounded) => FIRST_ROWS_OF_UNBOUNDED_SIZE,
            (_, None) => limit.rows,
        };
        fitting.min(limit.rows).max(1)
    }

    /// ENUM and SET sort by number, so a key's numbers are selected after the columns.
    fn numbered_keys(&self) -> impl Iterator<Item = usize> {
        self.table
            .key
            .iter()
            .copied()
            .filter(|&index| !self.storages[index].data_type.labels().is_empty())
    }

    fn query(&self, selection: &Selection, limit: usize, guard: &str) -> Result<String> {
        let column = |index: usize| quote(&self.table.columns[index].name);
        let number = |index: usize| format!("CAST({} AS UNSIGNED)", column(index));
        let numbers = self.numbered_keys().map(number);
        let columns = (0..self.table.columns.len())
            .map(column)
            .chain(numbers)
            .collect::<Vec<_>>()
            .join(", ");
        let key: Vec<_> = self.table.key.iter().copied().map(column).collect();
        if key.is_empty() {
            return Err(Error::table(
                &self.name,
                CauseKind::UnsupportedSchema,
                "it has no key to read it by",
                "add a primary key",
            ));
        }
        let filter = match selection {
            Selection::Keys(keys) => format!("({})", self.among(&key, keys)),
            Selection::Range { after, through } => {
                // A SET sorts as an unsigned number, but compares as a signed one.
                let is_set = |index: usize| matches!(self.storages[index].data_type, Type::Set(_));
                let compared = self
                    .table
                    .key
                    .iter()
                    .map(|&at| if is_set(at) { number(at) } else { column(at) });
                let compared: Vec<_> = compared.collect();
                let after = after.iter().map(|bound| compare(&compared, bound, ">", ">"));
                let through = through.iter().map(|bound| compare(&compared, bound, "<", "<="));
                let limits = after.chain(through).chain(["TRUE".to_owned()]).collect::<Vec<_>>();
                format!("{} ORDER BY {}", limits.join(" AND "), key.join(", "))
            }
        };
        Ok(format!(
            "SELECT {columns} FROM {} WHERE {guard} AND {filter} LIMIT {limit}",
            self.name.quoted()
        ))
    }

    /// Not `(a, b) IN (...)`, in which MariaDB does not convert text to the column's character set.
    fn among(&self, key: &[String], keys: &Rows) -> String {
        let literals = |(cell, &index): (Cell, &usize)| match cell {
            Cell::Value(text) => literal::of_cell(&self.storages[index], &self.formats[index], text),
            Cell::Null | Cell::Absent => Vec::new(),
        };
        let rows = keys
            .iter()
            .map(|row| row.cells().zip(&self.table.key).map(literals).collect::<Vec<_>>());
        let rows: Vec<_> = rows
            .filter(|columns| columns.iter().all(|literals| !literals.is_empty()))
            .collect();
        let is_in = |(column, literals): (&String, &Vec<String>)| format!("{column} IN ({})", literals.join(","));
        let is_row = |row: &Vec<Vec<String>>| key.iter().zip(row).map(is_in).collect::<Vec<_>>().join(" AND ");
        match key {
            _ if rows.is_empty() => "FALSE".to_owned(),
            [column] => is_in((column, &rows.concat().concat())),
            _ => rows.iter().map(is_row).collect::<Vec<_>>().join(" OR "),
        }
    }

    fn bound(&self, row: &Row) -> Result<Bound> {
        let literal = |&index: &usize| {
            let number = self.numbered_keys().position(|numbered| numbered == index);
            literal::of_selected(
                &self.storages[index],
                row.as_ref(number.map_or(index, |nth| self.formats.len() + nth))?,
            )
        };
        let literals = self.table.key.iter().map(literal).collect::<Option<Vec<_>>>();
        let literals =
            literals.ok_or_else(|| Error::retry(format!("the key of {} changed during a read", self.name)))?;
        Ok(encode(&literals))
    }

    /// `fault` stands only if the table is still as declared. If not, the stream has yet to hear of the change.
    async fn explain(&self, shared: &Shared, fault: Error) -> Error {
        let seen = async { catalog::look(&mut shared.server.session().await?, &self.name).await };
        match seen.await {
            Ok(Seen::Table(now)) if self.is_still(&now) => fault,
            Ok(_) => self.report_change(shared),
            Err(error) => error,
        }
    }

    /// Has the stream look the table up, and returns the error that repeats the read.
    fn report_change(&self, shared: &Shared) -> Error {
        shared.suspects.lock().insert(self.name.clone());
        Error::retry(format!("{} changed while it was being read", self.name))
    }

    fn is_still(&self, now: &Table) -> bool {
        let mut declared = self.table.columns.iter().zip(&self.storages);
        declared.all(|(column, storage)| {
            now.index_of(&column.name)
                .is_some_and(|at| storage.agrees_with(&now.columns[at].storage))
        })
    }
}

/// Spelled out, since the servers use no index range for an inequality between rows.
fn compare(key: &[String], bound: &Bound, leading: &str, last: &str) -> String {
    let literals = String::from_utf8_lossy(&bound.0);
    let pairs: Vec<_> = key.iter().zip(literals.lines()).collect();
    pairs
        .iter()
        .rev()
        .fold(String::new(), |rest, (column, literal)| match rest.is_empty() {
            true => format!("{column} {last} {literal}"),
            false => format!("({column} {leading} {literal} OR {column} = {literal} AND {rest})"),
        })
}

struct Collected {
    limit: Limit,
    rows: Rows,
    last: Option<Row>,
    fault: Option<Error>,
}

impl Collected {
    fn is_full(&self) -> bool {
        !self.rows.is_empty() && (self.rows.len() >= self.limit.rows || self.rows.byte_len() >= self.limit.bytes)
    }

    fn add(&mut self, reading: &Reading, row: Row) {
        if self.is_full() || self.fault.is_some() {
            return;
        }
        let mut cells = self.rows.push();
        for (index, format) in reading.formats.iter().enumerate() {
            match row.as_ref(index) {
                Some(Value::NULL) | None => cells.null(),
                Some(value) => {
                    if let Err(why) = cells.value_with(|out| format.render_selected(value, out)) {
                        self.fault = Some(bad_value(&reading.name, &reading.table.columns[index].name, why));
                    }
                }
            }
        }
        self.last = Some(row);
    }
}

pub fn bad_value(table: &Name, column: &str, why: Malformed) -> Error {
    Error::table(
        table,
        CauseKind::UnsupportedValue,
        format!("a value of column `{column}` cannot be replicated: {why}"),
        "correct it at the source and start with --start-over, or leave the table out",
    )
}

//! MariaDB's and MySQL's writes, counted in the binlog. By default they keep no counters for each table.

use std::collections::{BTreeMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use cdcbench_checker::TableName;
use futures_util::StreamExt;
use mysql_async::binlog::events::{Event, EventData, RowsEventData};
use mysql_async::binlog::row::BinlogRow;
use mysql_async::binlog::value::BinlogValue;
use mysql_async::{BinlogStream, BinlogStreamRequest};

use super::Flavor;
use crate::engine::{Server, Session};
use crate::introspect::TableDefinition;
use crate::workload::profile::{Activity, Scope, Totals, UpdateSpread};

/// MariaDB's compressed row events, which the client library does not open.
const COMPRESSED_ROWS: std::ops::RangeInclusive<u8> = 166..=171;
/// Key hashes that are held in memory, over all tables.
const MAX_TRACKED_KEYS: usize = 4_000_000;
/// How long the server may be silent while the events up to the end of the watch are read.
const EVENT_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    /// The extension of the file's name.
    file_number: u64,
    offset: u64,
}

impl Position {
    fn new(file_name: &str, offset: u64) -> Self {
        let file_number = file_name
            .rsplit('.')
            .next()
            .and_then(|digits| digits.parse().ok())
            .unwrap_or(0);
        Self { file_number, offset }
    }
}

pub async fn watch(
    server: &Server,
    flavor: Flavor,
    scope: &Scope<'_>,
    tables: &[TableDefinition],
    stop: impl Future<Output = ()>,
) -> Result<Activity> {
    let mut session = server.connect(None).await?;
    ensure!(
        session.value("SELECT @@global.binlog_format").await? == "ROW",
        "the server must have binlog_format=ROW"
    );
    let (file_name, offset) = read_log_end(&mut session, flavor).await?;
    let started = Instant::now();
    if flavor == Flavor::Mariadb {
        session.execute("SET @mariadb_slave_capability = 4").await?;
    }
    // An id that another replica has would disconnect it, so this one is far from those that people choose.
    let request = BinlogStreamRequest::new(rand::random_range(3_000_000_000..4_000_000_000));
    let request = request.with_filename(file_name.as_bytes()).with_pos(offset);
    let mut stream = session
        .into_mysql()
        .context("not a MySQL session")?
        .get_binlog_stream(request)
        .await?;

    let mut counter = Counter::new(scope, tables, Position::new(&file_name, offset));
    let mut stop = std::pin::pin!(stop);
    loop {
        tokio::select! {
            biased;
            () = &mut stop => break,
            event = read_event(&mut stream) => counter.count_event(&event?, &stream),
        }
    }

    // Events that were written but not yet read would be missing from the rate.
    let (file_name, offset) = read_log_end(&mut server.connect(None).await?, flavor).await?;
    let duration = started.elapsed();
    let end = Position::new(&file_name, offset);
    while counter.position < end {
        let event = tokio::time::timeout(EVENT_TIMEOUT, read_event(&mut stream)).await;
        let event = event.with_context(|| format!("the binlog stream stalled before {file_name}:{offset}"))??;
        counter.count_event(&event, &stream);
    }
    Ok(counter.into_activity(duration))
}

/// Returns the file's name and the offset.
async fn read_log_end(session: &mut Session, flavor: Flavor) -> Result<(String, u64)> {
    let status = match session.query("SHOW MASTER STATUS").await {
        Err(_) if flavor == Flavor::Mysql => session.query("SHOW BINARY LOG STATUS").await,
        status => status,
    };
    let status = status.context("the account needs REPLICATION CLIENT and REPLICATION SLAVE")?;
    let end = status.first().context("the server has no binlog; turn log_bin on")?;
    Ok((end.text(0).to_owned(), end.text(1).parse()?))
}

async fn read_event(stream: &mut BinlogStream) -> Result<Event> {
    Ok(stream.next().await.context("the server ended the binlog stream")??)
}

struct Counter<'a> {
    scope: &'a Scope<'a>,
    position: Position,
    activity: Activity,
    updated_keys: BTreeMap<TableName, UpdatedKeys>,
    /// Rows of tables in scope that the open transaction has changed.
    open_row_count: u64,
}

/// The keys of one table's first updates.
struct UpdatedKeys {
    column_indexes: Vec<usize>,
    max_update_count: u64,
    update_count: u64,
    hashes: HashSet<u64>,
}

impl<'a> Counter<'a> {
    fn new(scope: &'a Scope<'a>, tables: &[TableDefinition], position: Position) -> Self {
        let max_update_count = (MAX_TRACKED_KEYS / tables.len().max(1)) as u64;
        let mut updated_keys = BTreeMap::new();
        for table in tables {
            let key = table.find_row_key();
            let is_in_key = |index: &usize| key.iter().any(|column| column.name == table.columns[*index].name);
            let column_indexes: Vec<_> = (0..table.columns.len()).filter(is_in_key).collect();
            if !column_indexes.is_empty() {
                let keys = UpdatedKeys {
                    column_indexes,
                    max_update_count,
                    update_count: 0,
                    hashes: HashSet::new(),
                };
                updated_keys.insert(table.name.clone(), keys);
            }
        }
        Self {
            scope,
            position,
            activity: Activity::default(),
            updated_keys,
            open_row_count: 0,
        }
    }

    fn count_event(&mut self, event: &Event, stream: &BinlogStream) {
        let header = event.header();
        self.position.offset = self.position.offset.max(header.log_pos().into());
        match event.read_data() {
            // The server makes up a rotation with no timestamp at the start of the stream.
            Ok(Some(EventData::RotateEvent(rotation))) if header.timestamp() != 0 => {
                self.position = Position::new(&rotation.name(), rotation.position());
            }
            Ok(Some(EventData::XidEvent(_) | EventData::XaPrepareLogEvent(_))) => self.end_transaction(),
            // Writes to an engine with no transactions end this way.
            Ok(Some(EventData::QueryEvent(query))) if query.query() == "COMMIT" => self.end_transaction(),
            Ok(Some(EventData::RowsEvent(rows))) => self.count_rows(&rows, stream),
            _ if COMPRESSED_ROWS.contains(&header.event_type_raw()) => self.activity.uncounted_events += 1,
            _ => {}
        }
    }

    fn end_transaction(&mut self) {
        let row_count = std::mem::take(&mut self.open_row_count);
        self.activity.transaction_sizes.record(Totals {
            transaction_count: 1,
            row_count,
        });
    }

    fn count_rows(&mut self, event: &RowsEventData, stream: &BinlogStream) {
        let Some(table) = stream.get_tme(event.table_id()) else {
            return;
        };
        let name = TableName::new(table.database_name(), table.table_name());
        if !self.scope.contains(&name) {
            return;
        }
        let mut updated_keys = self.updated_keys.get_mut(&name);
        let mut row_count = 0;
        for row in event.rows(table) {
            row_count += 1;
            match (row, &mut updated_keys) {
                (Ok((Some(before), Some(_))), Some(keys)) => keys.record(event, &before),
                (Ok(_), _) => {}
                (Err(_), _) => {
                    self.activity.uncounted_events += 1;
                    break;
                }
            }
        }
        let counts = self.activity.changes.entry(name).or_default();
        match (event.columns_before_image(), event.columns_after_image()) {
            (None, _) => counts.inserts += row_count,
            (Some(_), Some(_)) => counts.updates += row_count,
            (Some(_), None) => counts.deletes += row_count,
        }
        self.open_row_count += row_count;
    }

    fn into_activity(mut self, duration: Duration) -> Activity {
        self.end_transaction();
        for (name, keys) in self.updated_keys {
            let spread = UpdateSpread {
                update_count: keys.update_count,
                distinct_row_count: keys.hashes.len() as u64,
            };
            self.activity.update_spreads.insert(name, spread);
        }
        Activity {
            duration,
            ..self.activity
        }
    }
}

impl UpdatedKeys {
    fn record(&mut self, event: &RowsEventData, before: &BinlogRow) {
        let Some(logged_columns) = event.columns_before_image() else {
            return;
        };
        if self.update_count == self.max_update_count {
            return;
        }
        // A row holds only the columns that were logged.
        let logged_indexes = logged_columns.iter_ones().enumerate();
        let key_positions = logged_indexes.filter(|(_, index)| self.column_indexes.contains(index));
        let mut hasher = DefaultHasher::new();
        for (position, _) in key_positions {
            if let Some(BinlogValue::Value(value)) = before.as_ref(position) {
                value.as_sql(true).hash(&mut hasher);
            }
        }
        self.hashes.insert(hasher.finish());
        self.update_count += 1;
    }
}

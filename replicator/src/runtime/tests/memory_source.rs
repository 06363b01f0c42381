//! A source with the tables `shop.a` and `shop.b`. A row has an id, a version and padding.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::sync::watch;

use super::suspension_points::SuspensionPoints;
use crate::model::testing::{cells, schema};
use crate::model::{Cell, Checkpoint, ColumnType, Error, Position, Result, Rows, Span, TableName, TableSchema};
use crate::source::{
    Bound, ChangeWriter, Chunk, ConnectionId, Image, Inspection, Limit, LockConnection, LockKey, Log, OpenRequest,
    Opened, Repair, Selection, Source,
};

pub const TABLES: [&str; 2] = ["a", "b"];

/// Each names its table first.
#[derive(Debug, Clone, Copy)]
pub enum Operation {
    /// The id and the version.
    Put(&'static str, u32, u32),
    Delete(&'static str, u32),
    AddColumn(&'static str),
    Truncate(&'static str),
    RequestRepair(&'static str),
    /// Logs a row with too few cells.
    Corrupt(&'static str),
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct TableContents {
    /// By id.
    pub versions: BTreeMap<u32, u32>,
    pub added_column_count: usize,
}

#[derive(Clone, Default)]
pub struct MemorySource {
    pub log: watch::Sender<Vec<Vec<Operation>>>,
    pub padding_bytes: usize,
    pub is_stream_only: bool,
    pub points: Arc<SuspensionPoints>,
    pub acknowledged: Arc<Mutex<Option<watch::Receiver<Position>>>>,
}

impl MemorySource {
    pub fn count_transactions(&self) -> usize {
        self.log.borrow().len()
    }

    pub fn count_acknowledged(&self) -> usize {
        self.acknowledged
            .lock()
            .as_ref()
            .map_or(0, |position| count_before(&position.borrow()))
    }

    pub fn get_contents(&self, table: &str, transaction_count: usize) -> TableContents {
        let mut contents = TableContents::default();
        for operation in self.log.borrow()[..transaction_count].iter().flatten() {
            match *operation {
                Operation::Put(name, id, version) if name == table => _ = contents.versions.insert(id, version),
                Operation::Delete(name, id) if name == table => _ = contents.versions.remove(&id),
                Operation::AddColumn(name) if name == table => contents.added_column_count += 1,
                Operation::Truncate(name) if name == table => contents.versions.clear(),
                _ => {}
            }
        }
        contents
    }

    fn build_schema(&self, table: &str, transaction_count: usize) -> Arc<TableSchema> {
        let added_column_count = self.get_contents(table, transaction_count).added_column_count;
        let mut columns = vec![
            (1, "id", ColumnType::Int),
            (2, "version", ColumnType::Int),
            (3, "padding", ColumnType::Text),
        ];
        columns.extend(&[(4, "first", ColumnType::Int), (5, "second", ColumnType::Int)][..added_column_count]);
        let mut schema = schema(&columns);
        schema.name.table = table.into();
        Arc::new(schema)
    }

    fn build_schemas(&self, transaction_count: usize) -> Vec<Arc<TableSchema>> {
        TABLES.map(|table| self.build_schema(table, transaction_count)).into()
    }

    fn format_row(&self, schema: &TableSchema, id: u32, version: u32) -> String {
        let added_cells = ",0".repeat(schema.columns.len() - 3);
        format!("{id},{version},{}{added_cells}", "x".repeat(self.padding_bytes))
    }

    /// A transaction that adds a column must do nothing else.
    fn write_operation(&self, operation: Operation, transaction_count: usize, writer: &mut ChangeWriter) {
        let (Operation::Put(table, ..)
        | Operation::Delete(table, _)
        | Operation::AddColumn(table)
        | Operation::Truncate(table)
        | Operation::RequestRepair(table)
        | Operation::Corrupt(table)) = operation;
        let schema = self.build_schema(table, transaction_count);
        let table_id = writer.table(&schema.name);
        let (image, text) = match operation {
            Operation::Put(_, id, version) => (Image::After, self.format_row(&schema, id, version)),
            Operation::Delete(_, id) => (Image::Delete, self.format_row(&schema, id, 0)),
            Operation::Corrupt(_) => (Image::Insert, "1".into()),
            Operation::AddColumn(_) => {
                writer.declare(schema);
                return;
            }
            Operation::Truncate(_) => return writer.truncate(table_id),
            Operation::RequestRepair(_) => return writer.repair(table_id, Repair::Table),
        };
        let mut row = writer.row(table_id, image);
        cells(&text).into_iter().for_each(|cell| row.cell(cell));
    }
}

fn build_position(transaction_count: usize) -> Position {
    Span::through(0, transaction_count as u64).into()
}

fn count_before(position: &Position) -> usize {
    position.last(0).unwrap() as usize
}

#[async_trait]
impl Source for MemorySource {
    async fn inspect(&self) -> Result<Inspection> {
        self.points.suspend().await;
        Ok(Inspection {
            tables: self.build_schemas(self.count_transactions()),
            findings: Vec::new(),
        })
    }

    async fn list_tables(&self) -> Result<Vec<TableName>> {
        unreachable!("the pipeline's pattern matches")
    }

    async fn connect_for_locks(&self, _idle_timeout: Duration) -> Result<Box<dyn LockConnection>> {
        Ok(Box::new(UncontendedLocks))
    }

    async fn open(&self, request: OpenRequest) -> Result<Opened> {
        self.points.suspend().await;
        let end_position = build_position(self.count_transactions());
        let position = request
            .resume
            .map_or(end_position.clone(), |checkpoint| checkpoint.position);
        Ok(Opened {
            tables: self.build_schemas(count_before(&position)),
            checkpoint: Checkpoint {
                position,
                state: Vec::new(),
            },
            end_position,
            log: Box::new(self.clone()),
        })
    }

    async fn holds(&self, _position: &Position) -> Result<bool> {
        Ok(true)
    }

    async fn read(
        &self,
        table: &TableSchema,
        selection: &Selection,
        _limit: Limit,
        _after: &Position,
    ) -> Result<Chunk> {
        assert!(!self.is_stream_only, "a read from a source that only streams");
        self.points.suspend().await;
        let transaction_count = self.count_transactions();
        if *self.build_schema(&table.name.table, transaction_count) != *table {
            return Err(Error::retry("the table has another schema"));
        }
        let mut rows = Rows::default();
        for (id, version) in self.get_contents(&table.name.table, transaction_count).versions {
            let id_text = id.to_string();
            let is_selected = match selection {
                Selection::Range { .. } => true,
                Selection::Keys(keys) => keys.iter().any(|key| key.cells().eq([Cell::Value(id_text.as_bytes())])),
            };
            if is_selected {
                rows.push_cells(cells(&self.format_row(table, id, version)));
            }
        }
        self.points.suspend().await;
        Ok(Chunk {
            rows,
            high_watermark: build_position(transaction_count),
            more: None,
        })
    }

    async fn split(&self, _table: &TableSchema, _parts: usize) -> Result<Vec<Bound>> {
        Ok(Vec::new())
    }

    fn describe_resync(&self) -> Option<String> {
        self.is_stream_only.then(|| "send the table again".into())
    }

    fn describe(&self, position: &Position) -> String {
        count_before(position).to_string()
    }
}

#[async_trait]
impl Log for MemorySource {
    async fn stream(self: Box<Self>, writer: &mut ChangeWriter) -> Result<!> {
        *self.acknowledged.lock() = Some(writer.acknowledged());
        let mut log = self.log.subscribe();
        loop {
            let index = count_before(writer.position());
            let operations = log.wait_for(|log| log.len() > index).await.unwrap()[index].clone();
            for operation in operations {
                self.write_operation(operation, index + 1, writer);
                writer.pump().await?;
            }
            writer.commit(Span::through(0, index as u64 + 1), 0)?;
            writer.flush().await?;
        }
    }
}

struct UncontendedLocks;

#[async_trait]
impl LockConnection for UncontendedLocks {
    async fn fetch_id(&mut self) -> Result<ConnectionId> {
        Ok(ConnectionId(1))
    }

    async fn try_lock(&mut self, _key: LockKey) -> Result<bool> {
        Ok(true)
    }

    async fn find_holder(&mut self, _key: LockKey) -> Result<Option<ConnectionId>> {
        Ok(None)
    }

    async fn terminate(&mut self, _id: ConnectionId) -> Result<()> {
        Ok(())
    }
}

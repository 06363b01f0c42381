//! Reading the stream, and routing each record to the target tables that it concerns.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use futures_util::FutureExt;
use jiff::Timestamp;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;

use super::TableSet;
use crate::blocking::propagate_panic;
use crate::model::{Cell, Error, Position, Result, Row, TableName, TableSchema};
use crate::table::{RowChange, StreamCopy, TableEvent, TableInput};
use crate::transform;
use crate::txn::{Batch, ChangeReader, Event, Image, Record, TableId};

/// The way of a source table into one target table.
#[derive(Clone, Copy)]
struct Route {
    table_index: usize,
    replicator_index: usize,
}

/// What the dispatcher may take next.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DispatchInput {
    None,
    Backlogs,
    BacklogsAndStream,
}

#[derive(Debug, Clone, Copy)]
pub struct LastBatch {
    pub received_at: Instant,
    /// How long after its last commit it arrived. Negative if the source's clock is ahead of ours.
    pub delay_ms: i64,
}

pub struct ChangeDispatcher {
    reader: ChangeReader,
    /// Writes the stream, and ends with the error that ended it.
    stream_task: AbortOnDropHandle<Error>,
    /// By the id of a source table. `None` until it is declared.
    routes: Vec<Option<Vec<Route>>>,
    last_batch: Option<LastBatch>,
    /// Backlogs and the stream take turns.
    was_replay_last: bool,
}

impl ChangeDispatcher {
    pub fn new(reader: ChangeReader, stream_task: AbortOnDropHandle<Error>) -> Self {
        Self {
            reader,
            stream_task,
            routes: Vec::new(),
            last_batch: None,
            was_replay_last: false,
        }
    }

    pub fn get_last_batch(&self) -> Option<LastBatch> {
        self.last_batch
    }

    /// Tells the source that it will never be asked for what `position` holds.
    pub fn acknowledge(&self, position: Position) {
        self.reader.acknowledge(position);
    }

    /// Declares the tables that the source has at the start of the stream.
    pub fn announce(&mut self, source_tables: Vec<(TableId, Arc<TableSchema>)>, tables: &mut TableSet) {
        for (id, schema) in source_tables {
            self.add_routes(id, &schema.name, tables);
            for route in self.get_routes(id) {
                let table = tables.get_table_mut(route.table_index).expect("no task has started");
                table.announce(schema.clone());
            }
        }
        tables.list_tables_mut().for_each(|table| table.finish_announcements());
    }

    /// Follows [`Self::announce`], for the source tables whose copy in the stream has begun and not ended.
    pub fn resume_copies(&self, ids: &[TableId], tables: &mut TableSet) {
        for route in ids.iter().flat_map(|id| self.get_routes(*id)) {
            let table = tables.get_table_mut(route.table_index).expect("no task has started");
            table.replicators[route.replicator_index].stream_copy = StreamCopy::Running;
        }
    }

    /// Dispatches one batch of the stream, or advances one backlog. Safe to cancel.
    pub async fn dispatch_next(&mut self, tables: &mut TableSet, input: DispatchInput) -> Result<()> {
        poll_fn(|context| self.poll_dispatch(context, tables, input)).await
    }

    fn poll_dispatch(
        &mut self,
        context: &mut Context<'_>,
        tables: &mut TableSet,
        input: DispatchInput,
    ) -> Poll<Result<()>> {
        if tables.poll_backlog_flush(context).is_ready() {
            return Poll::Ready(Ok(()));
        }
        if input == DispatchInput::None {
            return Poll::Pending;
        }
        for is_replay in [!self.was_replay_last, self.was_replay_last] {
            let poll = match input {
                _ if is_replay => tables.poll_replay(context).map(Ok),
                DispatchInput::BacklogsAndStream if tables.can_take_batch() => self.poll_stream(context, tables),
                _ => Poll::Pending,
            };
            if poll.is_ready() {
                self.was_replay_last = is_replay;
                return poll;
            }
        }
        Poll::Pending
    }

    fn poll_stream(&mut self, context: &mut Context<'_>, tables: &mut TableSet) -> Poll<Result<()>> {
        match ready!(self.reader.poll_next(context))? {
            Some(batch) => {
                self.dispatch_batch(&batch, tables);
                Poll::Ready(Ok(()))
            }
            None => self
                .stream_task
                .poll_unpin(context)
                .map(|joined| Err(propagate_panic(joined))),
        }
    }

    fn dispatch_batch(&mut self, batch: &Batch, tables: &mut TableSet) {
        let now_ms = Timestamp::now().as_millisecond();
        let mut images = RowImages::default();
        let mut change_count = 0;
        for record in batch.records() {
            match record {
                Record::Begin(commit) => {
                    let commit_ms = commit.map(|commit| commit.at_ms).filter(|at_ms| *at_ms != 0);
                    tables
                        .get_stream_mut()
                        .begin(commit.map(|commit| commit.txn), commit_ms.unwrap_or(now_ms));
                }
                Record::Row(id, image, row) => {
                    let Some(change) = images.add_image(image, row) else {
                        continue;
                    };
                    change_count += 1;
                    for route in self.get_routes(id) {
                        tables.dispatch(route.table_index, TableInput::Change(route.replicator_index, change));
                    }
                }
                Record::Event(event) => self.dispatch_event(event, tables),
                Record::End => tables.end_transaction(),
            }
        }
        tables.get_context().status.changes.inc_by(change_count);
        let at_ms = if batch.is_heartbeat() {
            now_ms
        } else {
            tables.get_stream().get_commit_ms()
        };
        tables.get_stream_mut().advance_boundary(at_ms);
        self.last_batch = Some(LastBatch {
            received_at: Instant::now(),
            delay_ms: now_ms - at_ms,
        });
    }

    fn dispatch_event(&mut self, event: Event, tables: &mut TableSet) {
        match event {
            Event::Declare(id, schema) => {
                self.add_routes(id, &schema.name, tables);
                self.route_event(id, tables, |_| TableEvent::Declare(schema.clone()));
            }
            Event::Drop(id) => self.route_event(id, tables, TableEvent::Drop),
            Event::Truncate(id) => self.route_event(id, tables, TableEvent::Truncate),
            Event::UnappliedTruncate(id) => self.route_event(id, tables, TableEvent::UnappliedTruncate),
            Event::Repair(id, repair) => {
                self.route_event(id, tables, |index| TableEvent::Repair(index, repair.clone()))
            }
            Event::Copy(id, stage) => self.route_event(id, tables, |index| TableEvent::Copy(index, stage)),
            Event::History(id) => self.route_event(id, tables, TableEvent::History),
            Event::DeleteCause(id, cause) => {
                self.route_event(id, tables, |index| TableEvent::DeleteCause(index, cause))
            }
            Event::State(state) => tables.get_stream_mut().set_state(state),
            Event::Hold(xid) => tables.get_stream_mut().hold(xid),
            Event::Release(xid) => tables.get_stream_mut().release(xid),
            Event::Unseen | Event::DeadLetter(_) if is_transaction_settled(tables) => {}
            Event::Unseen => {
                for index in 0..tables.list_slots().len() {
                    tables.dispatch(index, TableInput::Event(&TableEvent::RepairAll));
                }
            }
            Event::DeadLetter(json) => {
                let context = tables.get_context();
                context
                    .store
                    .stage_dead_letter(serde_json::from_str(&json).expect("this process wrote the letter"));
                context.status.dead_letters.inc();
            }
        }
    }

    /// `build_event` takes the index of a table replicator.
    fn route_event(&self, id: TableId, tables: &mut TableSet, build_event: impl Fn(usize) -> TableEvent) {
        for route in self.get_routes(id) {
            tables.dispatch(
                route.table_index,
                TableInput::Event(&build_event(route.replicator_index)),
            );
        }
    }

    fn add_routes(&mut self, id: TableId, name: &TableName, tables: &mut TableSet) {
        let index = id.0 as usize;
        if self.routes.len() <= index {
            self.routes.resize(index + 1, None);
        }
        if self.routes[index].is_some() {
            return;
        }
        let targets = transform::targets(&tables.get_context().pipeline, name);
        if targets.is_empty() {
            tracing::warn!("{name} looks like a schema-change tool's working table, and is not replicated");
        }
        let routes = self.routes[index].insert(Vec::new());
        for target in targets {
            let (table_index, replicator_index) = tables.add_route(name, target);
            routes.push(Route {
                table_index,
                replicator_index,
            });
        }
    }

    #[inline]
    fn get_routes(&self, id: TableId) -> &[Route] {
        self.routes
            .get(id.0 as usize)
            .and_then(Option::as_deref)
            .unwrap_or_default()
    }
}

/// Whether an earlier session has dealt with the open transaction for every table.
fn is_transaction_settled(tables: &TableSet) -> bool {
    tables
        .get_stream()
        .txn()
        .is_some_and(|txn| tables.get_context().settled.contains(txn))
}

/// The cells of the current change. The vectors are reused for each row of a batch.
#[derive(Default)]
struct RowImages<'a> {
    old: Vec<Cell<'a>>,
    new: Vec<Cell<'a>>,
    has_before: bool,
}

impl<'a> RowImages<'a> {
    /// `None` for the first half of an update.
    #[inline]
    fn add_image(&mut self, image: Image, row: Row<'a>) -> Option<RowChange<'_>> {
        let is_old = matches!(image, Image::Delete | Image::Before);
        let cells = if is_old { &mut self.old } else { &mut self.new };
        cells.clear();
        cells.extend(row.cells());
        let has_before = self.has_before && image == Image::After;
        self.has_before = image == Image::Before;
        if has_before {
            for (new, old) in self.new.iter_mut().zip(&self.old) {
                if matches!(new, Cell::Absent) {
                    *new = *old;
                }
            }
        }
        (image != Image::Before).then_some(RowChange {
            old: (has_before || is_old).then_some(&self.old[..]),
            new: (!is_old).then_some(&self.new[..]),
            is_insert: image == Image::Insert,
        })
    }
}

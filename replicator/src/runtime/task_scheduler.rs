//! Runs each table's work as a task of its own.

use std::collections::HashMap;
use std::rc::Rc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;

use super::SessionClients;
use crate::dispatch::{TableSet, TaskInput};
use crate::model::Result;
use crate::schema_change::{SourceQueries, run_work};
use crate::status::RetryState;
use crate::table::TargetTable;

const MAX_RECENT_TASKS: usize = 8;
/// An older task no longer counts towards [`MAX_RECENT_TASKS`], so that slow ones cannot keep others from starting.
const RECENT_TASK_AGE: Duration = Duration::from_secs(1);
/// An older task is reported, since not every wait for the source or the sink reports itself.
const SLOW_TASK_AGE: Duration = Duration::from_secs(5);

pub struct TaskScheduler {
    clients: SessionClients,
    source_queries: Rc<SourceQueries>,
    /// By the index of their table.
    running: HashMap<usize, RunningTask>,
    tasks: FuturesUnordered<LocalBoxFuture<'static, FinishedTask>>,
}

struct RunningTask {
    started_at: Instant,
    retry_state: RetryState,
}

pub struct FinishedTask {
    table_index: usize,
    table: Box<TargetTable>,
    result: Result<()>,
}

impl TaskScheduler {
    pub fn new(clients: &SessionClients) -> Self {
        Self {
            clients: clients.clone(),
            source_queries: Rc::new(SourceQueries::new(clients.source.clone())),
            running: HashMap::new(),
            tasks: FuturesUnordered::new(),
        }
    }

    pub fn start_tasks(&mut self, tables: &mut TableSet, now: Instant) {
        let mut recent_count = 0;
        for task in self.running.values_mut() {
            let age = now - task.started_at;
            if age < RECENT_TASK_AGE {
                recent_count += 1;
            } else if age >= SLOW_TASK_AGE {
                task.retry_state.note(format_args!(
                    "it has waited for the source or the sink for {} s",
                    age.as_secs()
                ));
            }
        }
        for _ in recent_count..MAX_RECENT_TASKS {
            let Some((table_index, input)) = tables.start_task() else {
                break;
            };
            let retry_state = tables
                .get_context()
                .status
                .track_retries(format!("updating {}", input.table.name));
            self.running.insert(
                table_index,
                RunningTask {
                    started_at: now,
                    retry_state,
                },
            );
            self.spawn_task(table_index, input);
        }
    }

    /// Drives the tasks. `None` if there are none. Safe to cancel.
    pub async fn wait_for_task(&mut self) -> Option<FinishedTask> {
        self.tasks.next().await
    }

    pub fn finish_task(&mut self, finished: FinishedTask, tables: &mut TableSet) {
        self.running.remove(&finished.table_index);
        tables.finish_task(finished.table_index, finished.table, finished.result);
    }

    fn spawn_task(&mut self, table_index: usize, input: TaskInput) {
        let TaskInput {
            mut table,
            cursor,
            work,
        } = input;
        let clients = self.clients.clone();
        let source_queries = self.source_queries.clone();
        self.tasks.push(Box::pin(async move {
            let result = run_work(
                work,
                &mut table,
                &cursor,
                &source_queries,
                &*clients.sink,
                &clients.lease,
            )
            .await;
            FinishedTask {
                table_index,
                table,
                result,
            }
        }));
    }
}

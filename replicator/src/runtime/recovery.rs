//! From the saved state to an open source, with no load left in doubt.

use std::collections::BTreeSet;
use std::sync::Arc;

use futures_util::future::try_join_all;

use super::{Services, Start, settings_check};
use crate::config::{Pipeline, Startup};
use crate::model::{Checkpoint, Error, Position, Result, TableName};
use crate::sink::Outcome;
use crate::source::{Opened, Source, Takeover};
use crate::state::{Alignment, BufferRecord, Change, CopyRequest, Progress, State};

/// The returned state is durable, and has a position.
pub async fn open(services: &Services, source: &dyn Source, start: &Start) -> Result<(State, Opened)> {
    services.store.clone().commit().await?;
    let mut state = services.store.state();
    let resume = find_resume_offset(&state, start, &services.pipeline)?;
    let takeover = if *start == Start::StartOver {
        Takeover::Requested
    } else {
        Takeover::Forbidden
    };
    let mut request = services.store.build_open_request(resume.clone(), takeover);
    request.status = services.status.clone();
    let is_continuing = resume.is_some() && !matches!(start, Start::Rewind(_));
    if is_continuing {
        request.loaded_positions = list_loaded_positions(&state);
    }
    let claims = request.claims.clone();
    let (opened, ()) = tokio::try_join!(source.open(request), settle_loads(services, &mut state))?;
    state.source_claims = claims.load_claims();
    if is_continuing {
        check_source_has_what_doris_has(source, &state).await?;
    } else {
        restart(&mut state, &opened, resume.is_none(), &services.pipeline.source.startup);
    }
    record_requests(&mut state, start, &opened)?;
    settings_check::adopt_settings(&mut state, &services.pipeline)?;
    state.targets.retain(|_, target| {
        let is_passed = opened.checkpoint.position.covers(&target.buffer.durable.reach());
        !is_passed || !target.replicators.is_empty() || target.table != Default::default()
    });
    state.source = Arc::new(opened.checkpoint.state.clone());
    state.progress.get_or_insert_default().resume = opened.checkpoint.position.clone();
    services.store.stage([Change::All(Box::new(state.clone()))]);
    services.store.clone().commit().await?;
    Ok((state, opened))
}

fn find_resume_offset(state: &State, start: &Start, pipeline: &Pipeline) -> Result<Option<Checkpoint>> {
    match start {
        Start::Resume | Start::CopyAgain(_) if is_finished_snapshot(state, pipeline) => {
            settings_check::check_source_address(state, pipeline).map(|()| None)
        }
        Start::Resume | Start::CopyAgain(_) => Ok(state.checkpoint()),
        Start::StartOver => Ok(None),
        Start::Rewind(time) => match state.recorded.iter().find(|entry| entry.at_second == time.as_second()) {
            Some(entry) => Ok(Some(entry.checkpoint.clone())),
            None => Err(Error::stop(
                format_args!("no position was recorded at {time}"),
                "list them with --positions",
            )),
        },
    }
}

/// Only a snapshot that was interrupted resumes. After a finished one, the next start takes another.
fn is_finished_snapshot(state: &State, pipeline: &Pipeline) -> bool {
    let mut replicators = state
        .targets
        .values()
        .flat_map(|target| target.replicators.values())
        .peekable();
    pipeline.source.startup == Startup::Snapshot
        && replicators.peek().is_some()
        && replicators.all(|replicator| replicator.scan.is_none() && replicator.alignment == Alignment::Exact)
}

/// Makes sure that no load of an earlier session can still commit.
async fn settle_loads(services: &Services, state: &mut State) -> Result<()> {
    let settling = state.targets.iter_mut().map(async |(table, target)| {
        let Some(label) = target.buffer.label.take() else {
            return Ok(());
        };
        let outcome = services.sink.resolve_label(table, &label).await?;
        tracing::info!("load {label} into {table} was in doubt, and is {outcome:?}");
        if outcome == Outcome::Visible {
            target
                .buffer
                .durable
                .merge(&target.buffer.in_doubt.take().unwrap_or_default());
        }
        Ok(())
    });
    try_join_all(settling).await.map(drop)
}

/// Every position up to which Doris has, or may have, some table's changes.
fn list_loaded_positions(state: &State) -> Vec<Position> {
    let buffers = state.targets.values().map(|target| &target.buffer);
    let offsets = buffers.flat_map(|buffer| buffer.in_doubt.iter().chain([&buffer.durable]));
    let settled = state.progress.iter().map(|progress| progress.settled.clone());
    offsets.map(|offset| offset.reach()).chain(settled).collect()
}

async fn check_source_has_what_doris_has(source: &dyn Source, state: &State) -> Result<()> {
    let furthest = Position::from_iter(list_loaded_positions(state).iter().flat_map(Position::spans).copied());
    if source.holds(&furthest).await? {
        return Ok(());
    }
    let cause = format!(
        "the source lacks transactions that Doris was given, up to {}",
        source.describe(&furthest)
    );
    Err(Error::stop(
        cause,
        "go back to the server that has them, or start with --start-over to copy every table again",
    ))
}

/// Makes the stream count from the opened place. With `is_fresh`, the source's tables are all new to us.
fn restart(state: &mut State, opened: &Opened, is_fresh: bool, startup: &Startup) {
    if state.progress.is_none() && !matches!(startup, Startup::Initial | Startup::Snapshot) {
        state.uncopied = opened.tables.iter().map(|schema| schema.name.clone()).collect();
    }
    let position = opened.checkpoint.position.clone();
    state.progress = Some(Progress {
        resume: position.clone(),
        settled: position,
    });
    for target in state.targets.values_mut() {
        target.buffer = BufferRecord::default();
        if is_fresh {
            target
                .replicators
                .values_mut()
                .for_each(|replicator| replicator.alignment = Alignment::Unknown);
        }
    }
    if is_fresh {
        state.recorded.clear();
    }
}

fn record_requests(state: &mut State, start: &Start, opened: &Opened) -> Result<()> {
    let saved_tables = state.targets.values().flat_map(|target| target.replicators.keys());
    let tables: BTreeSet<_> = saved_tables
        .chain(opened.tables.iter().map(|schema| &schema.name))
        .cloned()
        .collect();
    match start {
        Start::Resume | Start::Rewind(_) => {}
        Start::StartOver => state
            .requests
            .extend(tables.into_iter().map(|table| (table, CopyRequest::StartOver))),
        Start::CopyAgain(names) => {
            for name in names {
                for table in find_named_tables(&tables, name)? {
                    request_copy(state, table);
                }
            }
        }
    }
    Ok(())
}

fn request_copy(state: &mut State, table: &TableName) {
    state.uncopied.remove(table);
    state.requests.insert(table.clone(), CopyRequest::CopyAgain);
    for replicator in state
        .targets
        .values_mut()
        .filter_map(|target| target.replicators.get_mut(table))
    {
        replicator.alignment = replicator.alignment.max(Alignment::ColumnsOnly);
    }
}

/// `name` may leave out the first parts of a table's qualified name.
fn find_named_tables<'a>(tables: &'a BTreeSet<TableName>, name: &str) -> Result<Vec<&'a TableName>> {
    let suffix = format!(".{name}");
    let named: Vec<_> = tables
        .iter()
        .filter(|table| format!(".{table}").ends_with(&suffix))
        .collect();
    if !named.is_empty() {
        return Ok(named);
    }
    let nearest = tables
        .iter()
        .map(TableName::to_string)
        .min_by_key(|table| strsim::levenshtein(table, name));
    let remediation = nearest.map_or("start without it".into(), |table| format!("did you mean {table}?"));
    Err(Error::stop(
        format_args!("--copy-again names {name}, which is not being replicated"),
        remediation,
    ))
}

//! Reads one table on both sides at once and finds the rows that do not cancel.

pub(crate) mod bag;
pub(crate) mod pairing;

use std::collections::HashSet;
use std::io;
use std::sync::Arc;

use tokio::sync::mpsc::{self, Receiver};

use crate::job::Job;
use crate::layout::{Batch, Encoder, Layout};
use crate::read_error::ReadError;
use crate::select::Select;
use crate::server::Server;
use bag::Bag;
pub(crate) use pairing::Finding;

/// Batches waiting on each side.
const QUEUE: usize = 4;

pub(crate) struct Servers {
    pub(crate) sources: Vec<Server>,
    pub(crate) target: Server,
}

/// The part of a table to read. The default is all of it.
#[derive(Default)]
pub(crate) struct Scope {
    /// Lists of literals, by column, that narrow the queries.
    pub(crate) values: Vec<(usize, String)>,
    pub(crate) identities: Option<Arc<HashSet<u64>>>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct RowsRead {
    pub(crate) source: u64,
    pub(crate) target: u64,
}

/// Takes what a comparison finds, on a thread where it may block.
pub(crate) trait Collector: Send + 'static {
    fn found(&mut self, finding: Finding<'_>);

    fn read(&mut self, _so_far: RowsRead) {}
}

pub(crate) async fn diff<C: Collector>(
    servers: &mut Servers,
    job: &Job,
    scope: Scope,
    budget_bytes: usize,
    mut collector: C,
) -> Result<C, ReadError> {
    let query = |select: &Select| {
        (
            select.sql(&scope.values),
            Encoder::new(job.layout.clone(), select.kinds(), scope.identities.clone()),
        )
    };
    let (source_out, source_in) = mpsc::channel(QUEUE);
    let (target_out, target_in) = mpsc::channel(QUEUE);
    let layout = job.layout.clone();
    let (scanned_out, scanned_in) = tokio::sync::oneshot::channel();
    let comparing = tokio::task::spawn_blocking(move || {
        let bag = cancel([source_in, target_in], budget_bytes, &mut collector)?;
        // A scan that broke off looks like a short table, which is not worth settling.
        if scanned_in.blocking_recv().is_ok() {
            settle(bag, &layout, budget_bytes, &mut collector)?;
        }
        io::Result::Ok(collector)
    });
    let Servers { sources, target } = servers;
    let query = &query;
    let read_sources = async move {
        for (server, select) in &job.sources {
            sources[*server].scan(query(select), source_out.clone()).await?;
        }
        Ok(())
    };
    tokio::try_join!(read_sources, target.scan(query(&job.target), target_out))?;
    let _ = scanned_out.send(());
    comparing.await?.map_err(ReadError::Spill)
}

/// Draws from the side that is behind, so that tables stored in the same order cancel at once.
fn cancel(mut sides: [Receiver<Batch>; 2], budget_bytes: usize, collector: &mut impl Collector) -> io::Result<Bag> {
    let (mut bag, mut rows, mut open) = (Bag::new(budget_bytes), [0; 2], [true; 2]);
    while let Some(side) = (0..2).filter(|&side| open[side]).min_by_key(|&side| rows[side]) {
        match sides[side].blocking_recv() {
            Some(batch) => {
                batch.rows().try_for_each(|row| bag.add(row, [1, -1][side]))?;
                rows[side] += batch.len() as u64;
                collector.read(RowsRead {
                    source: rows[0],
                    target: rows[1],
                });
            }
            None => open[side] = false,
        }
    }
    Ok(bag)
}

fn settle(bag: Bag, layout: &Layout, budget_bytes: usize, collector: &mut impl Collector) -> io::Result<()> {
    pairing::settle(bag, layout, budget_bytes, &mut |finding| collector.found(finding))
}

#[cfg(test)]
mod tests;

//! Limits that must still hold once `--set`, the matrix and `--scale` have changed a scenario.

use std::num::NonZeroU32;

use super::load::MAX_RATE;
use super::table::MAX_ROWS;
use super::{Action, Load, Scenario};
use crate::input::BadInput;

const MAX_BURSTS: u128 = 1_000_000;
const MAX_NODES: u32 = 64;
/// Every run's record holds a copy.
const MAX_DESCRIPTION_BYTES: usize = 64 << 10;
/// What the generator keeps for each row, with the spare capacity of a growing list.
const GENERATOR_BYTES_PER_ROW: u64 = 16;

impl Scenario {
    /// `memory_bytes` is the most that this process can use.
    pub fn check_limits(&self, memory_bytes: u64) -> Result<(), BadInput> {
        if self.description.len() > MAX_DESCRIPTION_BYTES {
            return Err(BadInput(format!(
                "`description` is over the limit of {} KiB",
                MAX_DESCRIPTION_BYTES >> 10
            )));
        }
        let cluster = &self.cluster;
        let node_counts = [
            ("sources", cluster.sources),
            ("frontends", cluster.frontends),
            ("backends", cluster.backends),
            ("brokers", cluster.brokers),
        ];
        for (key, count) in node_counts {
            if let Some(count) = count.filter(|count| count.get() > MAX_NODES) {
                return Err(BadInput(format!(
                    "`cluster.{key}` is {count}, over the limit of {MAX_NODES}"
                )));
            }
        }
        let shard_count = u64::from(self.shards.map_or(1, NonZeroU32::get));
        let mut total_rows: u64 = 0;
        for table in &self.tables {
            check_row_count(&format!("table `{}`", table.name), table.rows)?;
            total_rows += table.rows * u64::from(table.count()) * shard_count;
        }
        for step in &self.steps {
            match &step.action {
                Action::Load(load) => check_load(load)?,
                Action::Backlog(backlog) => {
                    check_row_count("a backlog", backlog.rows)?;
                    total_rows += backlog.rows;
                }
                _ => {}
            }
        }
        check_memory(total_rows, memory_bytes)
    }
}

fn check_row_count(subject: &str, row_count: u64) -> Result<(), BadInput> {
    if row_count > MAX_ROWS {
        return Err(BadInput(format!(
            "{subject} would have {row_count} rows, over the limit of {MAX_ROWS}"
        )));
    }
    Ok(())
}

fn check_load(load: &Load) -> Result<(), BadInput> {
    let rates = [Some(load.rate), load.to, load.burst.map(|burst| burst.rate)];
    if let Some(rate) = rates.into_iter().flatten().find(|rate| rate.0 > MAX_RATE) {
        return Err(BadInput(format!(
            "a load would write {} rows a second, over the limit of {MAX_RATE}",
            rate.0
        )));
    }
    let burst_count = load
        .burst
        .map_or(0, |burst| load.length.0.as_nanos() / burst.every.0.as_nanos());
    if burst_count > MAX_BURSTS {
        return Err(BadInput(format!(
            "a load would have {burst_count} bursts, over the limit of {MAX_BURSTS}; raise `every` or shorten `for`"
        )));
    }
    Ok(())
}

fn check_memory(row_count: u64, memory_bytes: u64) -> Result<(), BadInput> {
    let required_bytes = row_count.saturating_mul(GENERATOR_BYTES_PER_ROW);
    if required_bytes > memory_bytes {
        return Err(BadInput(format!(
            "the generator needs {} MiB for {row_count} rows, over this process's limit of {} MiB; use fewer rows",
            required_bytes >> 20,
            memory_bytes >> 20
        )));
    }
    Ok(())
}

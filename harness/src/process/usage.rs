//! The CPU time and memory of a process tree.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::tree;

/// The longest time for which a list of descendants is reused before the process table is read again.
const MAX_MEMBERS_AGE: Duration = Duration::from_secs(2);

/// What a process tree has used, over all its restarts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub cpu: Duration,
    pub rss_bytes: u64,
    pub peak_rss_bytes: u64,
}

impl Usage {
    /// Of this process alone.
    pub fn own() -> Self {
        let of = |own: &tree::Reading| Self {
            cpu: own.cpu,
            rss_bytes: own.rss_bytes,
            peak_rss_bytes: own.peak_rss_bytes,
        };
        tree::read(&[std::process::id()]).first().map(of).unwrap_or_default()
    }
}

impl std::iter::Sum for Usage {
    fn sum<I: Iterator<Item = Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |a, b| Self {
            cpu: a.cpu + b.cpu,
            rss_bytes: a.rss_bytes + b.rss_bytes,
            peak_rss_bytes: a.peak_rss_bytes + b.peak_rss_bytes,
        })
    }
}

/// Accumulates the usage of one program over its restarts.
#[derive(Default)]
pub(super) struct UsageMeter {
    /// The root of the tree is the harness's subreaper, whose own usage does not count.
    has_subreaper: bool,
    /// The root of the tree, and when it was first sampled.
    current_root: Option<(u32, Instant)>,
    /// Under a subreaper, the whole tree's CPU time is stored with the root's id.
    cpu_by_pid: HashMap<u32, Duration>,
    peak_rss_bytes: u64,
}

impl UsageMeter {
    pub fn new(has_subreaper: bool) -> Self {
        Self {
            has_subreaper,
            ..Self::default()
        }
    }

    /// `root` is `None` while the program is not running.
    pub fn measure(&mut self, root: Option<u32>) -> Usage {
        let rss_bytes = root.map_or(0, |root| self.sample_tree(root));
        Usage {
            cpu: self.cpu_by_pid.values().sum(),
            rss_bytes,
            peak_rss_bytes: self.peak_rss_bytes,
        }
    }

    /// A subreaper that has ended shows the CPU time of its whole tree until it is itself reaped.
    pub fn measure_if_ended(&mut self, root: u32) {
        if self.has_subreaper && !tree::is_alive(root) {
            self.record_cpu(root, tree::read_reaped_cpu(root).unwrap_or_default());
        }
    }

    /// Returns the resident bytes of the tree.
    fn sample_tree(&mut self, root: u32) -> u64 {
        let members = self.list_members(root);
        // Before the live processes are read, so that one which is reaped meanwhile is not counted twice.
        let reaped_cpu = self
            .has_subreaper
            .then(|| members.iter().filter_map(|&pid| tree::read_reaped_cpu(pid)).sum());
        let readings = tree::read(&members[usize::from(self.has_subreaper)..]);
        match reaped_cpu {
            Some(reaped_cpu) => {
                let live_cpu = readings.iter().map(|reading| reading.cpu).sum();
                self.record_cpu(root, Duration::saturating_add(reaped_cpu, live_cpu));
            }
            None => readings
                .iter()
                .for_each(|reading| self.record_cpu(reading.pid, reading.cpu)),
        }
        let rss_bytes = readings.iter().map(|reading| reading.rss_bytes).sum();
        let peaks = readings.iter().map(|reading| reading.peak_rss_bytes);
        self.peak_rss_bytes = peaks.fold(self.peak_rss_bytes.max(rss_bytes), u64::max);
        rss_bytes
    }

    fn record_cpu(&mut self, pid: u32, cpu: Duration) {
        let recorded = self.cpu_by_pid.entry(pid).or_default();
        *recorded = cpu.max(*recorded);
    }

    /// A young tree is listed more often, since its processes are still starting.
    fn list_members(&mut self, root: u32) -> Vec<u32> {
        self.current_root.take_if(|(pid, _)| *pid != root);
        let (_, first_sampled_at) = self.current_root.get_or_insert_with(|| (root, Instant::now()));
        tree::list_recent_members(root, MAX_MEMBERS_AGE.min(first_sampled_at.elapsed() / 8))
    }
}

//! A process with its descendants.

use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{SysconfVar, getpgid, sysconf};
use parking_lot::Mutex;
use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

/// What one process has used so far.
pub struct Reading {
    pub pid: u32,
    pub cpu: Duration,
    pub rss_bytes: u64,
    pub peak_rss_bytes: u64,
}

fn look(which: ProcessesToUpdate, what: ProcessRefreshKind) -> Option<System> {
    let mut system = System::new().ok()?;
    let _ = system.refresh_processes_specifics(which, true, what.without_tasks());
    Some(system)
}

/// When a live process started. With its id, this tells it from a later process that reuses the id.
pub fn start_time(pid: u32) -> Option<u64> {
    let pid = Pid::from_u32(pid);
    let system = look(ProcessesToUpdate::Some(&[pid]), ProcessRefreshKind::nothing())?;
    system
        .process(pid)
        .filter(|process| process.status() != ProcessStatus::Zombie)
        .map(|process| process.start_time())
}

pub fn is_alive(pid: u32) -> bool {
    start_time(pid).is_some()
}

/// Which process is whose child, at one time.
struct ProcessTable {
    read_at: Instant,
    /// Each process's id, with its parent's.
    parents: Vec<(u32, u32)>,
}

impl ProcessTable {
    fn read() -> Self {
        let read_at = Instant::now();
        let system = look(ProcessesToUpdate::All, ProcessRefreshKind::nothing());
        let processes = system.iter().flat_map(|system| system.processes().values());
        let parents = processes.filter_map(|process| Some((process.pid().as_u32(), process.parent()?.as_u32())));
        Self {
            read_at,
            parents: parents.collect(),
        }
    }

    fn list_members(&self, root: u32) -> Vec<u32> {
        let mut members = vec![root];
        let mut next_index = 0;
        while let Some(&member) = members.get(next_index) {
            let children = self.parents.iter().filter(|(_, parent)| *parent == member);
            members.extend(children.map(|(child, _)| *child));
            next_index += 1;
        }
        members
    }
}

/// `root` and all its descendants, each parent before its children. This reads the whole process table.
pub fn members(root: u32) -> Vec<u32> {
    ProcessTable::read().list_members(root)
}

/// As [`members`], from a process table that all callers share, and that is at most `max_age` old.
pub fn list_recent_members(root: u32, max_age: Duration) -> Vec<u32> {
    static SHARED_TABLE: Mutex<Option<ProcessTable>> = Mutex::new(None);
    let mut table = SHARED_TABLE.lock();
    table.take_if(|table| table.read_at.elapsed() >= max_age);
    table.get_or_insert_with(ProcessTable::read).list_members(root)
}

pub fn read(pids: &[u32]) -> Vec<Reading> {
    let pids: Vec<_> = pids.iter().copied().map(Pid::from_u32).collect();
    let Some(system) = look(
        ProcessesToUpdate::Some(&pids),
        ProcessRefreshKind::nothing().with_cpu().with_memory(),
    ) else {
        return Vec::new();
    };
    let reading = |process: &sysinfo::Process| Reading {
        pid: process.pid().as_u32(),
        cpu: Duration::from_millis(process.accumulated_cpu_time()),
        rss_bytes: process.memory(),
        peak_rss_bytes: high_water_mark(process.pid()).unwrap_or(process.memory()),
    };
    system.processes().values().map(reading).collect()
}

/// The CPU time of the children that `pid` has waited for, and of theirs. Only Linux tells.
pub fn read_reaped_cpu(pid: u32) -> Option<Duration> {
    /// The index of `cutime`, which `cstime` follows, among the fields after the program's name.
    const CUTIME_INDEX: usize = 13;
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let fields = stat.rsplit_once(')')?.1.split_whitespace().skip(CUTIME_INDEX).take(2);
    let ticks: u64 = fields.map(|field| field.parse::<u64>().ok()).sum::<Option<_>>()?;
    let ticks_per_second = sysconf(SysconfVar::CLK_TCK).ok()??;
    Some(Duration::from_secs(ticks) / ticks_per_second as u32)
}

/// Linux remembers the peak, which sampling could miss. Other systems have no such file.
fn high_water_mark(pid: Pid) -> Option<u64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))?
        .split_whitespace()
        .next()?;
    Some(kib.parse::<u64>().ok()? * 1024)
}

/// A process that has already gone needs no signal, so errors are dropped here and below.
pub fn signal_group(leader: u32, signal: Signal) {
    let _ = killpg(nix::unistd::Pid::from_raw(leader as i32), signal);
}

pub fn signal_one(pid: u32, signal: Signal) {
    let _ = kill(nix::unistd::Pid::from_raw(pid as i32), signal);
}

/// Signals `root`'s group and every descendant that has left it, once each, and returns the tree's members.
pub fn signal_all(root: u32, signal: Signal) -> Vec<u32> {
    let members = members(root);
    signal_group(root, signal);
    for &pid in members.iter().filter(|&&pid| !is_in_group(pid, root)) {
        signal_one(pid, signal);
    }
    members
}

fn is_in_group(pid: u32, leader: u32) -> bool {
    getpgid(Some(nix::unistd::Pid::from_raw(pid as i32))).is_ok_and(|group| group.as_raw() == leader as i32)
}

/// Kills the whole tree, frozen first so that it forks nothing more, and returns its members.
pub fn kill_all(root: u32) -> Vec<u32> {
    signal_group(root, Signal::SIGSTOP);
    signal_all(root, Signal::SIGKILL)
}

/// Blocks while `alive`, for a second at most.
pub fn await_end(alive: impl Fn() -> bool) {
    let asked = Instant::now();
    while alive() && asked.elapsed() < Duration::from_secs(1) {
        std::thread::sleep(Duration::from_millis(5));
    }
}

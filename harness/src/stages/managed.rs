//! A pipeline's process, with whether the harness meant it to be running.

use std::process::ExitStatus;

use anyhow::Result;
use parking_lot::Mutex;

use super::{STOP_TIMEOUT, State};
use crate::process::Process;

const LONGEST_CAUSE: usize = 2000;

pub(super) struct Managed {
    pub process: Process,
    intent: Mutex<Intent>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Intent {
    Down,
    Running,
    Paused,
}

impl Managed {
    pub fn new(process: Process) -> Self {
        Self {
            process,
            intent: Mutex::new(Intent::Down),
        }
    }

    pub fn start(&self) -> Result<()> {
        let mut intent = self.intent.lock();
        if !self.process.is_running() {
            self.process.start()?;
            *intent = Intent::Running;
        }
        Ok(())
    }

    pub fn pause(&self) {
        self.shift(Intent::Running, Intent::Paused);
        self.process.pause();
    }

    pub fn resume(&self) {
        self.process.resume();
        self.shift(Intent::Paused, Intent::Running);
    }

    fn shift(&self, from: Intent, to: Intent) {
        let mut intent = self.intent.lock();
        if *intent == from {
            *intent = to;
        }
    }

    /// From now on its end is not a failure.
    pub fn expect_end(&self) {
        *self.intent.lock() = Intent::Down;
    }

    pub async fn kill(&self) {
        self.expect_end();
        self.process.kill().await;
    }

    pub async fn stop(&self) {
        self.expect_end();
        self.process.stop(STOP_TIMEOUT).await;
    }

    /// Whether a request to it could be answered.
    pub fn is_awake(&self) -> bool {
        *self.intent.lock() == Intent::Running && self.process.is_running()
    }

    pub fn state(&self) -> State {
        let intent = self.intent.lock();
        match (*intent, self.process.exit_status()) {
            (Intent::Down, _) => State::Down,
            (_, None) => State::Running,
            (_, Some(exit)) if exit.success() => State::Finished,
            (_, Some(_)) => State::Halted,
        }
    }

    /// Why it halted: what `explain` finds at the end of its log, or else how it ended.
    pub fn cause(&self, name: &str, explain: impl FnOnce(&str) -> Option<String>) -> String {
        let log = self.process.log_tail(400);
        let exit = self.process.exit_status();
        // After a signal, any error in the log is from an earlier life.
        let explained = exit.and_then(|exit| exit.code()).and_then(|_| explain(&log));
        explained.unwrap_or_else(|| {
            let how = exit.as_ref().map(ExitStatus::to_string).unwrap_or_default();
            format!(
                "{name} ended ({how}); its last words: {}",
                log.lines().next_back().unwrap_or("none")
            )
        })
    }
}

/// Distinct causes of failure, in the order first seen.
#[derive(Default)]
pub(super) struct Causes(Mutex<Vec<String>>);

impl Causes {
    pub fn add(&self, cause: &str) {
        let cause: String = cause.trim().chars().take(LONGEST_CAUSE).collect();
        let mut causes = self.0.lock();
        if !causes.iter().any(|known| is_same_cause(known, &cause)) {
            causes.push(cause);
        }
    }

    pub fn list(&self) -> Vec<String> {
        self.0.lock().clone()
    }
}

/// One cause comes back with other ports, ids and times, so words with a digit in them do not count.
pub(super) fn is_same_cause(a: &str, b: &str) -> bool {
    fn words(text: &str) -> impl Iterator<Item = &str> {
        text.split([' ', ',', ':'])
            .filter(|word| !word.contains(|c: char| c.is_ascii_digit()))
    }
    words(a).eq(words(b))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cause_that_returns_with_other_numbers_is_listed_once() {
        let causes = Causes::default();
        for cause in ["no route to 10.0.0.1:8030", "disk full", "no route to 10.0.0.2:8031"] {
            causes.add(cause);
        }
        assert_eq!(causes.list(), ["no route to 10.0.0.1:8030", "disk full"]);
    }
}

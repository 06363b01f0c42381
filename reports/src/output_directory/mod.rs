//! An output directory. The event log is its record; every other file is rendered from that.

mod lock;
mod ownership;

#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::fs;
use std::path::{Path, PathBuf};

use serde::Serialize;

pub use crate::error::{Command, Error};
use crate::event_log::{LogFile, LogReader};
use crate::header::Header;
use crate::history::History;
use crate::page::Page;
use crate::view::{self, RunCharts};
use crate::{FORMAT, Results, Run, judge};
pub use lock::OutputLock;
pub(crate) use ownership::write_own as write;

pub const HISTORY: &str = "history.jsonl";
pub const RESULT: &str = "result.json";
pub const REPORT: &str = "report.html";
pub const SUMMARY: &str = "summary.md";
pub const JUNIT: &str = "junit.xml";
const RECORD_AND_PAGES: [&str; 4] = [HISTORY, RESULT, REPORT, SUMMARY];

/// A report on hundreds of seeds stays small enough to open.
const MAX_CHARTED_RUNS: usize = 24;

/// The judged runs of one event log. It keeps no run's history.
#[derive(Debug)]
pub struct OutputDirectory {
    path: PathBuf,
    runs: Vec<Run>,
    /// Of the `MAX_CHARTED_RUNS` worst runs.
    charts: RunCharts,
    is_finished: bool,
}

impl OutputDirectory {
    /// Starts an empty log in `path`, and removes an earlier verdict so that it cannot be taken for the new one.
    pub fn create(path: &Path) -> Result<Self, Error> {
        clear(path)?;
        write(
            path,
            HISTORY,
            &format!("{}\n", serde_json::json!(Header { format: FORMAT })),
        )?;
        Ok(Self::new(path))
    }

    /// Judges the runs that were saved in `path`.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let mut reader = LogReader::open(&path.join(HISTORY))?;
        let mut directory = Self::new(path);
        while let Some(history) = reader.read_run()? {
            directory.add_run(&history);
        }
        directory.is_finished = reader.is_finished();
        Ok(directory)
    }

    fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            runs: Vec::new(),
            charts: RunCharts::new(),
            is_finished: false,
        }
    }

    /// Opens the log for the next run, whose history then goes to [`Self::add_run`].
    pub fn open_log(&self) -> Result<LogFile, Error> {
        LogFile::open(&self.path.join(HISTORY))
    }

    /// Judges a run that is in the log.
    pub fn add_run(&mut self, history: &History) -> &Run {
        let index = self.runs.len();
        let run = judge(history);
        self.charts.insert(index, view::build_charts(&run, history));
        self.runs.push(run);
        if self.charts.len() > MAX_CHARTED_RUNS {
            let charted_indexes = self.charts.keys().copied();
            if let Some(best_index) = charted_indexes.max_by_key(|index| (Reverse(self.runs[*index].verdict), *index)) {
                self.charts.remove(&best_index);
            }
        }
        &self.runs[index]
    }

    /// Records that no run is left to make, and renders.
    pub fn finish(&mut self) -> Result<Results, Error> {
        self.open_log()?.append_finished()?;
        self.is_finished = true;
        self.render()
    }

    pub fn get_runs(&self) -> &[Run] {
        &self.runs
    }

    /// Whether the command made all its runs.
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// The runs of an unfinished command cannot pass as a whole.
    pub fn get_results(&self) -> Results {
        let results = Results::new(self.runs.clone());
        if self.is_finished {
            results
        } else {
            results.incomplete()
        }
    }

    /// Writes the result, the report and the summary.
    pub fn render(&self) -> Result<Results, Error> {
        let results = self.get_results();
        publish(&self.path, &results, &view::build_report(&results, &self.charts))?;
        Ok(results)
    }
}

/// Reads the first run that was saved in `directory`.
pub fn read_first_run(directory: &Path) -> Result<Option<History>, Error> {
    LogReader::open(&directory.join(HISTORY))?.read_run()
}

/// Makes `dir` if need be, and removes the record and the verdict of an earlier command.
pub fn clear(dir: &Path) -> Result<(), Error> {
    fs::create_dir_all(dir).map_err(|source| Error::Write {
        path: dir.to_owned(),
        source,
    })?;
    ownership::check_replaceable(dir, &RECORD_AND_PAGES)?;
    ownership::remove_own(dir, &[JUNIT])?;
    ownership::remove_own(dir, &RECORD_AND_PAGES)
}

/// Writes a command's answer as JSON, HTML and Markdown.
pub(crate) fn publish(dir: &Path, answer: &impl Serialize, page: &Page) -> Result<(), Error> {
    let path = dir.join(RESULT);
    let json = serde_json::to_string_pretty(answer).map_err(|error| Error::Write {
        path: path.clone(),
        source: error.into(),
    })?;
    ownership::check_replaceable(dir, &[RESULT, REPORT, SUMMARY])?;
    write(dir, RESULT, &(json + "\n"))?;
    write(dir, REPORT, &page.html())?;
    write(dir, SUMMARY, &page.markdown())
}

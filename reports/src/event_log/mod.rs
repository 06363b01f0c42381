//! The event log: after a header, one JSON value a line. Each run is appended while it happens.

mod reader;
mod writer;

#[cfg(test)]
mod tests;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

pub(crate) use self::reader::LogReader;
pub use self::writer::{RunAppender, RunWriter, WriterStopped};
use crate::error::Error;
use crate::history::format1::RawRun;
use crate::history::{Event, Measurement, Setup};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    RunStarted(Box<Setup>),
    Event(Box<Event>),
    Measurement(Measurement),
    /// A run without this line is never taken for a whole one.
    RunEnded {
        /// Of the run's events and measurements, so that a reader detects missing lines.
        line_count: usize,
        duration: Duration,
    },
    /// Written last, so that the runs of a killed command are never taken for all of them.
    Finished,
    #[serde(rename = "run", skip_serializing)]
    Format1Run(Box<RawRun>),
}

impl Line {
    /// How each [`Self::Measurement`] starts, so that a pass can skip it without parsing it.
    const MEASUREMENT_PREFIX: &[u8] = b"{\"measurement\":";

    fn encode_into(&self, buffer: &mut Vec<u8>) -> io::Result<()> {
        serde_json::to_writer(&mut *buffer, self)?;
        buffer.push(b'\n');
        Ok(())
    }
}

/// An event log that is open for appending.
#[derive(Debug)]
pub struct LogFile {
    file: File,
    path: PathBuf,
}

impl LogFile {
    pub(crate) fn open(path: &Path) -> Result<Self, Error> {
        let file = File::options().read(true).append(true).open(path);
        Self::from_opened(file, path.to_owned())
    }

    /// For a run that is not saved. The file has no name, so it cannot outlive the process.
    pub fn create_temporary() -> Result<Self, Error> {
        Self::from_opened(tempfile::tempfile(), std::env::temp_dir())
    }

    fn from_opened(file: io::Result<File>, path: PathBuf) -> Result<Self, Error> {
        match file {
            Ok(file) => Ok(Self { file, path }),
            Err(source) => Err(Error::Write { path, source }),
        }
    }

    /// Records that no run is left to make.
    pub(crate) fn append_finished(&mut self) -> Result<(), Error> {
        self.append_lines([Line::Finished])
    }

    fn append_lines(&mut self, lines: impl IntoIterator<Item = Line>) -> Result<(), Error> {
        let mut buffer = Vec::new();
        lines
            .into_iter()
            .try_for_each(|line| line.encode_into(&mut buffer))
            .and_then(|()| self.file.write_all(&buffer))
            .map_err(|source| self.to_write_error(source))
    }

    fn to_write_error(&self, source: io::Error) -> Error {
        Error::Write {
            path: self.path.clone(),
            source,
        }
    }
}

//! Appends one run to the log from a thread of its own, so that no probe waits for the disk.

use std::path::PathBuf;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::Duration;
use std::{io, iter};

use super::{Line, LogFile, LogReader};
use crate::error::Error;
use crate::history::{Event, History, Measurement, Setup};

/// When this many lines are queued, the appender blocks. No line is dropped.
const QUEUE_CAPACITY: usize = 8192;
const MAX_LINES_PER_WRITE: usize = 512;

/// Owns the writer thread. If it is dropped without [`Self::finish`], the log shows the run as aborted.
pub struct RunWriter {
    appender: RunAppender,
    thread: JoinHandle<Result<LogFile, Error>>,
    /// The byte offset of the run's first line.
    start_offset: u64,
    path: PathBuf,
}

#[derive(Clone)]
pub struct RunAppender(SyncSender<Line>);

/// The run has ended, or a write has failed and [`RunWriter::finish`] returns the error.
#[derive(Debug)]
pub struct WriterStopped;

impl RunWriter {
    /// The run is in the file when this returns.
    pub fn start(mut log: LogFile, setup: Setup) -> Result<Self, Error> {
        let start_offset = log.file.metadata().map_err(|source| log.to_write_error(source))?.len();
        log.append_lines([Line::RunStarted(Box::new(setup))])?;
        let path = log.path.clone();
        let (sender, receiver) = sync_channel(QUEUE_CAPACITY);
        let builder = thread::Builder::new().name("event-log".into());
        match builder.spawn(move || write_until_end(log, &receiver)) {
            Ok(thread) => Ok(Self {
                appender: RunAppender(sender),
                thread,
                start_offset,
                path,
            }),
            Err(source) => Err(Error::Write { path, source }),
        }
    }

    pub fn get_appender(&self) -> &RunAppender {
        &self.appender
    }

    /// Ends the run and reads it back, so that it is judged from the same bytes as by a later `report`.
    pub fn finish(self, duration: Duration) -> Result<History, Error> {
        // The thread fills in `line_count`. A stopped writer's error is the thread's result.
        let _ = self.appender.send(Line::RunEnded {
            line_count: 0,
            duration,
        });
        let to_error = |message| Error::Write {
            path: self.path.clone(),
            source: io::Error::other(message),
        };
        let log = self
            .thread
            .join()
            .map_err(|_| to_error("the writer thread panicked"))??;
        let history = LogReader::from_offset(log.file, log.path, self.start_offset)?.read_run()?;
        history.ok_or_else(|| to_error("the file was truncated during the run"))
    }
}

impl RunAppender {
    pub fn append_event(&self, event: Event) -> Result<(), WriterStopped> {
        self.send(Line::Event(Box::new(event)))
    }

    pub fn append_measurement(&self, measurement: Measurement) -> Result<(), WriterStopped> {
        self.send(Line::Measurement(measurement))
    }

    fn send(&self, line: Line) -> Result<(), WriterStopped> {
        self.0.send(line).map_err(|_| WriterStopped)
    }
}

/// Writes as soon as lines are queued, so that a kill loses only the newest ones.
fn write_until_end(mut log: LogFile, receiver: &Receiver<Line>) -> Result<LogFile, Error> {
    let mut written_count = 0;
    while let Ok(first_line) = receiver.recv() {
        let mut lines = Vec::from_iter(
            iter::once(first_line)
                .chain(receiver.try_iter())
                .take(MAX_LINES_PER_WRITE),
        );
        for (index, line) in lines.iter_mut().enumerate() {
            if let Line::RunEnded { line_count, .. } = line {
                *line_count = written_count + index;
                lines.truncate(index + 1);
                log.append_lines(lines)?;
                return Ok(log);
            }
        }
        written_count += lines.len();
        log.append_lines(lines)?;
    }
    Ok(log)
}

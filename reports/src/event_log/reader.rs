//! Reads a log one run at a time, in two passes over each: its events, and then its measurements.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use super::Line;
use crate::error::Error;
use crate::header::check_format;
use crate::history::fold::{Fold, Resolution};
use crate::history::{Event, History};

const UNFINISHED_RUN_REASON: &str =
    "the run's record ends early: the harness was killed, could not write, or is still running";

pub(crate) struct LogReader {
    reader: BufReader<File>,
    path: PathBuf,
    position: Position,
    /// The line that ends at `position`.
    line: Vec<u8>,
    is_finished: bool,
    /// The end of the file was met inside a run. What a running command appends after that is not read.
    is_at_end: bool,
}

#[derive(Clone, Copy, Default)]
struct Position {
    byte_offset: u64,
    line_number: usize,
}

impl LogReader {
    pub fn open(path: &Path) -> Result<Self, Error> {
        let file = File::open(path).map_err(|source| Error::Read {
            path: path.to_owned(),
            source,
        })?;
        let mut reader = Self::from_offset(file, path.to_owned(), 0)?;
        reader.advance()?;
        check_format(path, String::from_utf8_lossy(&reader.line).trim_end())?;
        Ok(reader)
    }

    pub(super) fn from_offset(file: File, path: PathBuf, byte_offset: u64) -> Result<Self, Error> {
        let mut reader = Self {
            reader: BufReader::new(file),
            path,
            position: Position::default(),
            line: Vec::new(),
            is_finished: false,
            is_at_end: false,
        };
        reader.seek(Position {
            byte_offset,
            line_number: 0,
        })?;
        Ok(reader)
    }

    /// Whether the last line that was read says that the command made all its runs.
    pub fn is_finished(&self) -> bool {
        self.is_finished
    }

    /// `None` at the end of the log.
    pub fn read_run(&mut self) -> Result<Option<History>, Error> {
        if self.is_at_end {
            return Ok(None);
        }
        loop {
            self.advance()?;
            let Some(line) = self.parse_line()? else {
                return Ok(None);
            };
            self.is_finished = matches!(line, Line::Finished);
            match line {
                Line::Finished => {}
                Line::Format1Run(run) => return Ok(Some(run.to_history())),
                Line::RunStarted(setup) => {
                    let start = self.position;
                    let mut history = History::default();
                    history.apply_event(Event::Setup(setup));
                    let end = self.apply_events(&mut history)?;
                    return self.fold_measurements(history, start, end).map(Some);
                }
                _ => return Err(self.to_damage_error(serde::de::Error::custom("the line belongs to no run"))),
            }
        }
    }

    /// Returns the position after the run's last line.
    fn apply_events(&mut self, history: &mut History) -> Result<Position, Error> {
        let first_line_number = self.position.line_number;
        loop {
            let line_start = self.position;
            self.advance()?;
            if self.has_measurement() && self.has_whole_line() {
                continue;
            }
            match self.parse_line()? {
                Some(Line::Event(event)) => history.apply_event(*event),
                Some(Line::RunEnded { line_count, duration }) => {
                    let found_count = line_start.line_number - first_line_number;
                    if found_count != line_count {
                        let cause = format!("the run was written with {line_count} lines, but has {found_count}");
                        return Err(self.to_damage_error(serde::de::Error::custom(cause)));
                    }
                    history.duration = duration;
                    return Ok(self.position);
                }
                Some(Line::Measurement(_)) if self.has_whole_line() => {
                    return Err(self.to_damage_error(serde::de::Error::custom("the measurement was reformatted")));
                }
                _ => {
                    self.is_at_end = !self.has_whole_line();
                    history.apply_event(Event::Aborted(UNFINISHED_RUN_REASON.into()));
                    return Ok(line_start);
                }
            }
        }
    }

    /// `end` bounds the pass, since a running command may have appended more since the first one.
    fn fold_measurements(&mut self, history: History, start: Position, end: Position) -> Result<History, Error> {
        let mut fold = Fold::new(history, Resolution::Bounded);
        self.seek(start)?;
        for _ in start.line_number..end.line_number {
            self.advance()?;
            if self.has_measurement()
                && let Some(Line::Measurement(measurement)) = self.parse_line()?
            {
                fold.add(measurement);
            }
        }
        Ok(fold.finish())
    }

    fn has_measurement(&self) -> bool {
        self.line.starts_with(Line::MEASUREMENT_PREFIX)
    }

    fn has_whole_line(&self) -> bool {
        self.line.ends_with(b"\n")
    }

    /// `None` at the end of the file, and for a last line that a full disk or a kill truncated.
    fn parse_line(&self) -> Result<Option<Line>, Error> {
        match serde_json::from_slice(&self.line) {
            Ok(line) => Ok(Some(line)),
            Err(_) if !self.has_whole_line() => Ok(None),
            Err(source) => Err(self.to_damage_error(source)),
        }
    }

    fn advance(&mut self) -> Result<(), Error> {
        self.line.clear();
        let result = self.reader.read_until(b'\n', &mut self.line);
        self.position.byte_offset += result.map_err(|source| self.to_read_error(source))? as u64;
        self.position.line_number += 1;
        // After a power loss, blocks that were never written read as zeros. The log ends before the first.
        if self.line.contains(&0) {
            self.line.clear();
        }
        Ok(())
    }

    fn seek(&mut self, position: Position) -> Result<(), Error> {
        self.position = position;
        let result = self.reader.seek(SeekFrom::Start(position.byte_offset));
        result.map(drop).map_err(|source| self.to_read_error(source))
    }

    fn to_read_error(&self, source: io::Error) -> Error {
        Error::Read {
            path: self.path.clone(),
            source,
        }
    }

    fn to_damage_error(&self, source: serde_json::Error) -> Error {
        Error::Damaged {
            path: self.path.clone(),
            line: self.position.line_number,
            source,
        }
    }
}

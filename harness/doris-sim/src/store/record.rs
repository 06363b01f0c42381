//! One table's record of commits: the rows that each load applied, kept on disk until they are discarded.

use std::fs::{File, OpenOptions};
use std::io::{self, BufReader, Read, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use super::temporary_file::TemporaryFile;
use crate::error::Outcome;
use crate::lock;
use crate::value::row::Batch;

pub struct RecordedLoad {
    pub number: u64,
    pub label: Arc<str>,
    pub rows: Batch,
}

/// A sequence of segment files. Each read seals the last one, so that the loads it returned can be deleted.
pub struct Record {
    path_prefix: PathBuf,
    segments: Mutex<Segments>,
}

#[derive(Default)]
struct Segments {
    sealed: Vec<Segment>,
    active: Option<Segment>,
    has_discarded_loads: bool,
    created_count: u64,
}

#[derive(Clone)]
struct Segment {
    file: Arc<TemporaryFile>,
    load_count: u64,
    last_load: u64,
}

impl Segments {
    fn seal_active(&mut self) {
        self.sealed.extend(self.active.take());
    }
}

impl Record {
    pub fn new(path_prefix: PathBuf) -> Self {
        Self {
            path_prefix,
            segments: Mutex::default(),
        }
    }

    /// `load.number` must not be less than that of an earlier call.
    pub fn append(&self, load: &RecordedLoad) -> io::Result<()> {
        let mut segments = lock(&self.segments);
        let mut segment = match segments.active.take() {
            Some(segment) => segment,
            None => {
                segments.created_count += 1;
                let path = self
                    .path_prefix
                    .with_added_extension(segments.created_count.to_string());
                Segment {
                    file: Arc::new(TemporaryFile { path }),
                    load_count: 0,
                    last_load: 0,
                }
            }
        };
        if let Err(error) = write_load(&segment.file, load) {
            // The file may end in part of this load, so nothing may follow it.
            segments.sealed.extend((segment.load_count > 0).then_some(segment));
            return Err(error);
        }
        segment.load_count += 1;
        segment.last_load = load.number;
        segments.active = Some(segment);
        Ok(())
    }

    /// Visits the loads whose number is greater than `after` and at most `through`, in order.
    pub fn read(&self, after: u64, through: u64, visit: &mut dyn FnMut(RecordedLoad) -> Outcome<()>) -> Outcome<()> {
        let sealed = {
            let mut segments = lock(&self.segments);
            segments.seal_active();
            segments.sealed.clone()
        };
        for segment in sealed.iter().filter(|segment| segment.last_load > after) {
            let mut file = BufReader::new(File::open(&segment.file.path)?);
            for _ in 0..segment.load_count {
                let load = read_load(&mut file)?;
                if load.number > through {
                    return Ok(());
                }
                if load.number > after {
                    visit(load)?;
                }
            }
        }
        Ok(())
    }

    /// Deletes the sealed segments that hold no load after `last_load`.
    pub fn discard_through(&self, last_load: u64) {
        let mut segments = lock(&self.segments);
        let discarded_count = segments
            .sealed
            .partition_point(|segment| segment.last_load <= last_load);
        segments.sealed.drain(..discarded_count);
        segments.has_discarded_loads |= discarded_count > 0;
    }

    pub fn has_discarded_loads(&self) -> bool {
        lock(&self.segments).has_discarded_loads
    }
}

/// The format is the number, the label's length, the label, the rows' length and the rows.
fn write_load(file: &TemporaryFile, load: &RecordedLoad) -> io::Result<()> {
    let mut header = Vec::new();
    header.extend(load.number.to_le_bytes());
    header.extend((load.label.len() as u64).to_le_bytes());
    header.extend(load.label.as_bytes());
    header.extend((load.rows.0.len() as u64).to_le_bytes());
    let mut file = OpenOptions::new().create(true).append(true).open(&file.path)?;
    file.write_all(&header)?;
    file.write_all(&load.rows.0)
}

fn read_load(file: &mut impl Read) -> io::Result<RecordedLoad> {
    Ok(RecordedLoad {
        number: read_u64(file)?,
        label: String::from_utf8_lossy(&read_length_prefixed(file)?).into(),
        rows: Batch(read_length_prefixed(file)?),
    })
}

fn read_u64(file: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 8];
    file.read_exact(&mut bytes)?;
    Ok(u64::from_le_bytes(bytes))
}

fn read_length_prefixed(file: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; read_u64(file)? as usize];
    file.read_exact(&mut bytes)?;
    Ok(bytes)
}

//! The state file: a header, the whole state, and then the changes since, each frame with a checksum.
//!
//! A last frame that is cut short was never reported durable, and is dropped. Any other flaw is damage.

use std::fs::{self, File, OpenOptions, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::Mutex;

use super::stored::{self, CURRENT_FORMAT, READABLE_FORMATS};
use super::{Change, State, StateStorage, private_file};
use crate::blocking::run_blocking;
use crate::model::{Error, PipelineId, Result};

pub(super) const FILE: &str = "journal";
const MAGIC: &[u8] = b"cdcbench replicator state\n";
/// A process that was just killed keeps its lock until the kernel has cleared it away.
const LOCK_WAIT: Duration = Duration::from_secs(2);
const SLACK_BYTES: usize = 1 << 20;

pub(super) struct Journal {
    dir: PathBuf,
    file: File,
    whole_bytes: usize,
    appended_bytes: usize,
    _lock: File,
}

impl Journal {
    pub fn open(dir: &Path) -> Result<(Self, State)> {
        private_file::create_directory(dir).map_err(|error| unwritable(dir, &error))?;
        let _lock = lock(dir)?;
        let mut state = read(dir)?;
        state.pipeline_id.get_or_insert_with(PipelineId::generate);
        let (file, whole_bytes) = replace(dir, &state).map_err(|error| unwritable(dir, &error))?;
        Ok((
            Self {
                dir: dir.to_owned(),
                file,
                whole_bytes,
                appended_bytes: 0,
                _lock,
            },
            state,
        ))
    }

    fn append(&mut self, changes: Vec<Change>) -> Result<()> {
        let frame = frame(changes);
        self.appended_bytes += frame.len();
        self.file
            .write_all(&frame)
            .and_then(|()| self.file.sync_data())
            .map_err(|error| unwritable(&self.dir, &error))
    }

    fn is_bloated(&self) -> bool {
        self.appended_bytes > self.whole_bytes * 2 + SLACK_BYTES
    }

    fn rewrite(&mut self, state: &State) -> Result<()> {
        (self.file, self.whole_bytes) = replace(&self.dir, state).map_err(|error| unwritable(&self.dir, &error))?;
        self.appended_bytes = 0;
        Ok(())
    }
}

#[async_trait]
impl StateStorage for Arc<Mutex<Journal>> {
    fn is_bloated(&self) -> bool {
        self.lock().is_bloated()
    }

    async fn append(&self, changes: Vec<Change>) -> Result<()> {
        let journal = self.clone();
        run_blocking(move || journal.lock().append(changes)).await
    }

    async fn rewrite(&self, state: State) -> Result<()> {
        let journal = self.clone();
        run_blocking(move || journal.lock().rewrite(&state)).await
    }
}

fn lock(dir: &Path) -> Result<File> {
    let file = create_empty_file(&dir.join("lock")).map_err(|error| unwritable(dir, &error))?;
    let deadline = Instant::now() + LOCK_WAIT;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(unwritable(dir, &error)),
            Err(TryLockError::WouldBlock) if Instant::now() < deadline => std::thread::sleep(Duration::from_millis(10)),
            Err(TryLockError::WouldBlock) => {
                let cause = format!("another replicator is using the state directory {}", dir.display());
                return Err(Error::stop(
                    cause,
                    "stop it first, or give another pipeline its own --state-dir",
                ));
            }
        }
    }
}

fn create_empty_file(path: &Path) -> io::Result<File> {
    private_file::open(path, OpenOptions::new().write(true).truncate(true))
}

fn replace(dir: &Path, state: &State) -> io::Result<(File, usize)> {
    let bytes = [
        MAGIC,
        &CURRENT_FORMAT.to_le_bytes(),
        &frame(vec![Change::All(Box::new(state.clone()))]),
    ]
    .concat();
    let draft = dir.join("journal.new");
    let mut file = create_empty_file(&draft)?;
    file.write_all(&bytes)?;
    file.sync_data()?;
    fs::rename(draft, dir.join(FILE))?;
    File::open(dir)?.sync_all()?;
    Ok((file, bytes.len()))
}

/// The length has a checksum of its own, so that a damaged one is not taken for a frame cut short.
fn frame(changes: Vec<Change>) -> Vec<u8> {
    let payload = stored::encode(changes);
    let len = (payload.len() as u32).to_le_bytes();
    [&len[..], &checksum(&len), &checksum(&payload), &payload].concat()
}

fn checksum(bytes: &[u8]) -> [u8; 4] {
    crc32fast::hash(bytes).to_le_bytes()
}

pub(super) fn read(dir: &Path) -> Result<State> {
    let path = dir.join(FILE);
    let refusal = |cause: &dyn std::fmt::Display| {
        let remedy = "restore the file, or remove it to have every table copied again in place";
        Error::stop(format_args!("the state file {} {cause}", path.display()), remedy)
    };
    match fs::read(&path) {
        Ok(bytes) => decode(&bytes).map_err(|flaw| refusal(&flaw)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(State::default()),
        Err(error) => Err(refusal(&format_args!("cannot be read: {error}"))),
    }
}

fn decode(bytes: &[u8]) -> Result<State, String> {
    let damaged = |rest: &[u8]| format!("is damaged at byte {}", bytes.len() - rest.len());
    let (version, mut rest) = bytes
        .strip_prefix(MAGIC)
        .and_then(<[u8]>::split_first_chunk)
        .ok_or(damaged(bytes))?;
    let version = u32::from_le_bytes(*version);
    if !READABLE_FORMATS.contains(&version) {
        return Err(format!(
            "has format {version}, and this version reads formats up to {CURRENT_FORMAT}"
        ));
    }
    let mut state: Option<State> = None;
    while let Some((header, after)) = rest.split_first_chunk::<12>() {
        let [len, len_sum, payload_sum] = header.as_chunks::<4>().0 else {
            unreachable!("twelve bytes")
        };
        if checksum(len) != *len_sum {
            return Err(damaged(rest));
        }
        let Some((payload, after)) = after.split_at_checked(u32::from_le_bytes(*len) as usize) else {
            break;
        };
        let changes = (checksum(payload) == *payload_sum)
            .then(|| stored::decode(version, payload))
            .flatten();
        changes
            .ok_or_else(|| damaged(rest))?
            .into_iter()
            .for_each(|change| state.get_or_insert_default().apply(change));
        rest = after;
    }
    state.ok_or_else(|| damaged(rest))
}

fn unwritable(dir: &Path, error: &io::Error) -> Error {
    let cause = format!("cannot write to the state directory {}: {error}", dir.display());
    Error::stop(
        cause,
        "make room on its disk or correct its permissions, and start again; nothing is lost",
    )
}

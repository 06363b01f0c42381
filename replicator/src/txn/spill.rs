//! A queue of records in a file that vanishes with the process. All file I/O runs on Tokio's blocking pool.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use tokio::runtime::Handle;
use tokio::task::JoinHandle;

use crate::model::{Error, Result};

const CHUNK_BYTES: usize = 256 << 10;

/// The queue's bytes are, in order: `read_buffer`, the file from `read_offset` to `file_len`, and `write_buffer`.
/// An operation outlives the future that polled it, so every wait is safe to cancel.
pub struct SpillFile {
    directory: Arc<Path>,
    /// Returns how many of the leading bytes are whole records.
    measure_records: fn(&[u8]) -> usize,
    /// `None` before the first write, and while `operation` has it.
    file: Option<File>,
    operation: Option<JoinHandle<io::Result<Completion>>>,
    /// The size of the write that `operation` is making, if any.
    writing_bytes: usize,
    file_len: u64,
    read_offset: u64,
    read_buffer: Vec<u8>,
    write_buffer: Vec<u8>,
}

struct Completion {
    file: File,
    read_buffer: Vec<u8>,
}

impl SpillFile {
    pub fn new(directory: Arc<Path>, measure_records: fn(&[u8]) -> usize) -> Self {
        Self {
            directory,
            measure_records,
            file: None,
            operation: None,
            writing_bytes: 0,
            file_len: 0,
            read_offset: 0,
            read_buffer: Vec::new(),
            write_buffer: Vec::new(),
        }
    }

    /// Records appended here stay in memory until [`Self::poll_flush`].
    #[inline]
    pub fn get_write_buffer(&mut self) -> &mut Vec<u8> {
        &mut self.write_buffer
    }

    /// The bytes that a flush would release from memory.
    pub fn count_unflushed_bytes(&self) -> usize {
        self.write_buffer.len() + self.writing_bytes
    }

    /// The size of the file, read or not, once it has been flushed.
    pub fn count_bytes(&self) -> u64 {
        self.file_len + self.write_buffer.len() as u64
    }

    pub fn is_empty(&self) -> bool {
        self.operation.is_none() && self.read_buffer.is_empty() && self.read_offset == self.count_bytes()
    }

    /// Keeps the first `len` bytes. Nothing may have been read.
    pub fn truncate(&mut self, len: u64) {
        self.write_buffer.truncate(len.saturating_sub(self.file_len) as usize);
        self.file_len = self.file_len.min(len);
    }

    pub fn poll_flush(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        loop {
            ready!(self.poll_operation(context))?;
            if self.write_buffer.is_empty() {
                return Poll::Ready(Ok(()));
            }
            self.start_write();
        }
    }

    /// The next run of whole records, or `None` if the queue is empty.
    pub fn poll_read(&mut self, context: &mut Context<'_>) -> Poll<Result<Option<Vec<u8>>>> {
        loop {
            ready!(self.poll_operation(context))?;
            let records_len = (self.measure_records)(&self.read_buffer);
            if records_len > 0 {
                let remainder = self.read_buffer.split_off(records_len);
                return Poll::Ready(Ok(Some(std::mem::replace(&mut self.read_buffer, remainder))));
            }
            if self.read_offset < self.file_len {
                self.start_read();
            } else if self.write_buffer.len() > CHUNK_BYTES {
                self.start_write();
            } else if !self.write_buffer.is_empty() {
                self.read_buffer.extend(std::mem::take(&mut self.write_buffer));
            } else if self.read_buffer.is_empty() {
                return Poll::Ready(Ok(None));
            } else {
                return Poll::Ready(Err(self.describe_failure(&io::ErrorKind::UnexpectedEof.into())));
            }
        }
    }

    fn start_write(&mut self) {
        let bytes = std::mem::take(&mut self.write_buffer);
        let offset = self.file_len;
        self.file_len += bytes.len() as u64;
        self.writing_bytes = bytes.len();
        self.start_operation(move |file, _| file.write_all_at(&bytes, offset));
    }

    fn start_read(&mut self) {
        // Doubling keeps the number of reads low for a record that is larger than a chunk.
        let requested_len = CHUNK_BYTES.max(self.read_buffer.len()) as u64;
        let len = requested_len.min(self.file_len - self.read_offset);
        let offset = self.read_offset;
        self.read_offset += len;
        self.start_operation(move |file, buffer| {
            let start = buffer.len();
            buffer.resize(start + len as usize, 0);
            file.read_exact_at(&mut buffer[start..], offset)
        });
    }

    fn start_operation(&mut self, operation: impl FnOnce(&File, &mut Vec<u8>) -> io::Result<()> + Send + 'static) {
        let file = self.file.take();
        let directory = self.directory.clone();
        let mut read_buffer = std::mem::take(&mut self.read_buffer);
        self.operation = Some(tokio::task::spawn_blocking(move || {
            let file = file.map_or_else(|| tempfile::tempfile_in(directory), Ok)?;
            operation(&file, &mut read_buffer)?;
            Ok(Completion { file, read_buffer })
        }));
    }

    /// After an error the queue must not be used.
    fn poll_operation(&mut self, context: &mut Context<'_>) -> Poll<Result<()>> {
        let Some(operation) = &mut self.operation else {
            return Poll::Ready(Ok(()));
        };
        let joined = ready!(Pin::new(operation).poll(context));
        self.operation = None;
        self.writing_bytes = 0;
        let completion = joined
            .map_err(Error::retry)?
            .map_err(|error| self.describe_failure(&error))?;
        self.file = Some(completion.file);
        self.read_buffer = completion.read_buffer;
        Poll::Ready(Ok(()))
    }

    fn describe_failure(&self, error: &io::Error) -> Error {
        Error::stop(
            format_args!(
                "cannot keep a large transaction or a table's backlog in the state directory {}: {error}",
                self.directory.display()
            ),
            "make room on its disk and start again; nothing is lost",
        )
    }
}

impl Drop for SpillFile {
    /// Closing the file frees its blocks, which takes long for a large one.
    fn drop(&mut self) {
        if let Some(file) = self.file.take()
            && let Ok(runtime) = Handle::try_current()
        {
            runtime.spawn_blocking(move || drop(file));
        }
    }
}

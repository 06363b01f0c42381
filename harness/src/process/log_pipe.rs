//! Copies the output of a child process into its log file, with secrets masked.

use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::Arc;

use cdcbench_pipeline_config::secret::RedactingWriter;
use nix::fcntl::{FcntlArg, OFlag, fcntl};
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::{Mutex, MutexGuard};

use super::log_file::LogFile;
use crate::task_scope;

/// A process that outlives the run may keep the pipe open, so the thread also checks for the end of its scope.
const POLL_TIMEOUT_MILLIS: u16 = 250;
const READ_BUFFER_BYTES: usize = 16 << 10;
/// At least the capacity of a pipe, so that one drain reads all that was written before it began.
const MAX_DRAIN_BYTES: usize = 1 << 20;

/// The reading end of a child's output. A thread drains it until every process that inherited it has closed it.
pub(super) struct LogPipe {
    reader: PipeReader,
    /// `None` after the end of the output.
    log: Mutex<Option<RedactingWriter<LogFile>>>,
}

impl LogPipe {
    /// Returns the pipe and its writing end. Output is appended to `log_path`.
    pub fn open(log_path: &Path) -> io::Result<(Arc<Self>, PipeWriter)> {
        let log = LogFile::open(log_path)?;
        let (reader, writer) = io::pipe()?;
        fcntl(&reader, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let pipe = Arc::new(Self {
            reader,
            log: Mutex::new(Some(RedactingWriter::new(log))),
        });
        let thread_pipe = pipe.clone();
        task_scope::spawn_thread("log-pipe", move || thread_pipe.drain_until_closed())?;
        Ok((pipe, writer))
    }

    fn drain_until_closed(&self) {
        while self.log.lock().is_some() && !task_scope::is_ending() {
            // After an error, such as an interrupt, the drain finds nothing and the poll is repeated.
            let _ = poll(
                &mut [PollFd::new(self.reader.as_fd(), PollFlags::POLLIN)],
                PollTimeout::from(POLL_TIMEOUT_MILLIS),
            );
            self.drain();
        }
    }

    /// On return, the log has every complete line that was written before the call.
    pub fn drain(&self) {
        let mut log = self.log.lock();
        let mut buffer = [0; READ_BUFFER_BYTES];
        let mut drained_bytes = 0;
        while drained_bytes < MAX_DRAIN_BYTES
            && let Some(writer) = log.as_mut()
        {
            match (&self.reader).read(&mut buffer) {
                Err(error) if error.kind() == ErrorKind::WouldBlock => break,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Ok(0) | Err(_) => *log = None,
                Ok(length) => {
                    drained_bytes += length;
                    // Reading continues on a full disk, since the child would otherwise block.
                    let _ = writer.write_all(&buffer[..length]);
                }
            }
        }
        MutexGuard::unlock_fair(log);
    }
}

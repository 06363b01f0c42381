//! A node's log file, with a limit on its size.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::Path;

const MAX_LOG_BYTES: u64 = 16 << 20;
/// A log that reaches the limit keeps this much of its start, and as much of its end.
const KEPT_BYTES: usize = 4 << 20;
const OMISSION_MARKER: &[u8] = b"\n[cdcbench removed the middle of this log, to limit its size]\n";

pub(super) struct LogFile(File);

impl LogFile {
    /// Writes are appended to what the file holds.
    pub fn open(path: &Path) -> io::Result<Self> {
        File::options()
            .create(true)
            .read(true)
            .append(true)
            .open(path)
            .map(Self)
    }

    fn remove_middle(&mut self, file_bytes: u64) -> io::Result<()> {
        let mut tail = vec![0; KEPT_BYTES];
        self.0.read_exact_at(&mut tail, file_bytes - KEPT_BYTES as u64)?;
        self.0.set_len(KEPT_BYTES as u64)?;
        self.0.write_all(OMISSION_MARKER)?;
        self.0.write_all(&tail)
    }
}

impl Write for LogFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let file_bytes = self.0.metadata()?.len();
        if file_bytes >= MAX_LOG_BYTES {
            self.remove_middle(file_bytes)?;
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_log_keeps_its_start_and_its_end() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut log = LogFile::open(file.path()).unwrap();
        let padding = "x".repeat(1 << 20);

        for index in 0..40 {
            log.write_all(format!("line {index} {padding}\n").as_bytes()).unwrap();
        }

        let text = std::fs::read_to_string(file.path()).unwrap();
        assert!(text.len() < 18 << 20, "{}", text.len());
        assert!(text.starts_with("line 0 "));
        assert!((37..40).all(|index| text.contains(&format!("\nline {index} "))));
        assert_eq!(text.matches("removed the middle").count(), 1);
    }
}

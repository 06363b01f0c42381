//! Redaction of a stream.

use std::io::{self, Write};

use super::redact_bytes;

/// A longer line is written in parts.
const MAX_LINE_BYTES: usize = 1 << 20;
/// The end of such a part is held back, since a secret may continue in the next write.
const OVERLAP_BYTES: usize = 64 << 10;

/// Masks secrets in a stream. It holds an incomplete line until the line ends or the writer is dropped.
pub struct RedactingWriter<W: Write> {
    destination: W,
    incomplete_line: Vec<u8>,
}

impl<W: Write> RedactingWriter<W> {
    pub fn new(destination: W) -> Self {
        Self {
            destination,
            incomplete_line: Vec::new(),
        }
    }
}

impl<W: Write> Write for RedactingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let complete_length = memchr::memrchr2(b'\n', b'\r', bytes).map_or(0, |index| index + 1);
        let (complete_bytes, incomplete_bytes) = bytes.split_at(complete_length);
        if !complete_bytes.is_empty() {
            let mut lines = std::mem::take(&mut self.incomplete_line);
            lines.extend_from_slice(complete_bytes);
            self.destination.write_all(&redact_bytes(&lines))?;
        }
        self.incomplete_line.extend_from_slice(incomplete_bytes);
        if self.incomplete_line.len() > MAX_LINE_BYTES {
            let mut part = redact_bytes(&self.incomplete_line);
            self.incomplete_line = part.split_off(part.len().saturating_sub(OVERLAP_BYTES));
            self.destination.write_all(&part)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.destination.flush()
    }
}

impl<W: Write> Drop for RedactingWriter<W> {
    fn drop(&mut self) {
        if !self.incomplete_line.is_empty() {
            let _ = self.destination.write_all(&redact_bytes(&self.incomplete_line));
        }
    }
}

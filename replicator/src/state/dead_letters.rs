//! Where the rows go that cannot be replicated.

use std::fs::OpenOptions;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use serde_json::Value;

use super::private_file;
use crate::blocking::run_blocking;
use crate::model::{Error, Result};

#[async_trait]
pub trait DeadLetterWriter: Send + Sync {
    /// The letters are durable when this returns. An error is a stop.
    async fn append(&self, letters: &[Value]) -> Result<()>;
}

/// One JSON object a line. The file is opened for each write, so it can be rotated.
pub struct DeadLetterFile {
    pub path: PathBuf,
}

#[async_trait]
impl DeadLetterWriter for DeadLetterFile {
    async fn append(&self, letters: &[Value]) -> Result<()> {
        let lines: String = letters.iter().map(|letter| format!("{letter}\n")).collect();
        let path = self.path.clone();
        run_blocking(move || append_lines(&path, &lines))
            .await
            .map_err(|error| {
                Error::stop(
                    format_args!("cannot write to the dead-letter file {}: {error}", self.path.display()),
                    "make room on its disk or correct the path, and start again; nothing is lost",
                )
            })
    }
}

fn append_lines(path: &Path, lines: &str) -> io::Result<()> {
    let mut file = private_file::open(path, OpenOptions::new().append(true))?;
    file.write_all(lines.as_bytes())?;
    file.sync_data()
}

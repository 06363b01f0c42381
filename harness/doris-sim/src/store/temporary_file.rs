//! A file that is removed when its owner is dropped.

use std::path::PathBuf;

pub struct TemporaryFile {
    pub path: PathBuf,
}

impl Drop for TemporaryFile {
    fn drop(&mut self) {
        // The file may never have been created, as when a BE is killed before it writes a body.
        _ = std::fs::remove_file(&self.path);
    }
}

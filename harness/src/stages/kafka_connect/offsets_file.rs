//! A standalone worker truncates its offsets file to rewrite it, so a kill can lose every offset. The distributed
//! workers of production keep theirs in Kafka, so that loss must not be blamed on the connector.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::time::sleep;

/// Java's serialization of a map ends with this byte.
const END_MARKER: u8 = 0x78;
const MAX_READ_ATTEMPTS: usize = 100;
const RETRY_INTERVAL: Duration = Duration::from_millis(10);

pub(super) struct OffsetsBackup {
    path: PathBuf,
    contents: Vec<u8>,
}

impl OffsetsBackup {
    /// Waits for a rewrite to end. `None` if the worker has saved no offsets.
    pub async fn take(path: &Path) -> Option<Self> {
        for _ in 0..MAX_READ_ATTEMPTS {
            let contents = std::fs::read(path).ok()?;
            if is_complete(&contents) {
                let path = path.to_owned();
                return Some(Self { path, contents });
            }
            sleep(RETRY_INTERVAL).await;
        }
        None
    }

    /// Call it once the worker has ended.
    pub fn restore_if_truncated(self) -> Result<()> {
        if std::fs::read(&self.path).is_ok_and(|contents| is_complete(&contents)) {
            return Ok(());
        }
        std::fs::write(&self.path, self.contents).with_context(|| format!("cannot restore {}", self.path.display()))
    }
}

fn is_complete(contents: &[u8]) -> bool {
    contents.last() == Some(&END_MARKER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_truncated_file_is_restored_and_a_newer_one_is_kept() {
        let file = tempfile::NamedTempFile::new().unwrap();
        for (after_kill, expected) in [("", "old x"), ("new x", "new x")] {
            std::fs::write(&file, "old x").unwrap();
            let backup = OffsetsBackup::take(file.path()).await.unwrap();
            std::fs::write(&file, after_kill).unwrap();

            backup.restore_if_truncated().unwrap();

            assert_eq!(std::fs::read_to_string(&file).unwrap(), expected);
        }
    }
}

//! Directories that are built on first use and then shared by all runs.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

const LOCK_POLL_INTERVAL: Duration = Duration::from_millis(200);

pub fn get_cache_path(name: &str) -> Result<PathBuf> {
    let cache = crate::env::cache_directory::find_cache_directory()
        .context("set HOME: Kafka's files are kept under ~/.cache/cdcbench")?;
    Ok(cache.join("kafka").join(name))
}

/// Unless `path` exists, has `build` fill an empty directory, and renames that to `path`. One process builds at a time.
pub async fn build_once<F>(path: &Path, build: impl FnOnce(PathBuf) -> F) -> Result<()>
where
    F: Future<Output = Result<()>>,
{
    if path.exists() {
        return Ok(());
    }
    let _lock = acquire_lock(path).await?;
    if path.exists() {
        return Ok(());
    }
    let staging_directory = path.with_added_extension("partial");
    // A build that was killed leaves one.
    if staging_directory.exists() {
        fs::remove_dir_all(&staging_directory)?;
    }
    fs::create_dir(&staging_directory)?;
    build(staging_directory.clone()).await?;
    fs::rename(&staging_directory, path).with_context(|| format!("cannot create {}", path.display()))
}

async fn acquire_lock(path: &Path) -> Result<File> {
    let lock_path = path.with_added_extension("lock");
    let lock = fs::create_dir_all(path.with_file_name("")).and_then(|()| File::create(&lock_path));
    let lock = lock.with_context(|| format!("cannot create {}", lock_path.display()))?;
    let mut has_announced_wait = false;
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(lock),
            Err(TryLockError::Error(error)) => {
                return Err(error).with_context(|| format!("cannot lock {}", lock_path.display()));
            }
            Err(TryLockError::WouldBlock) => {}
        }
        if !has_announced_wait {
            eprintln!("Waiting for another run to create {}", path.display());
            has_announced_wait = true;
        }
        tokio::time::sleep(LOCK_POLL_INTERVAL).await;
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicU32, Ordering};

    use super::*;

    #[tokio::test]
    async fn concurrent_first_uses_build_once_and_ignore_a_failed_build() {
        let cache = tempfile::tempdir().unwrap();
        let path = cache.path().join("kafka-4.4.0");
        let failed = build_once(&path, async |directory| {
            fs::write(directory.join("truncated.jar"), "")?;
            anyhow::bail!("no network")
        });
        assert!(failed.await.is_err());
        assert!(!path.exists());

        let build_count = AtomicU32::new(0);
        let use_cache = || {
            build_once(&path, async |directory| {
                build_count.fetch_add(1, Ordering::Relaxed);
                tokio::task::yield_now().await;
                Ok(fs::write(directory.join("kafka.jar"), "")?)
            })
        };
        tokio::try_join!(use_cache(), use_cache()).unwrap();
        assert_eq!(build_count.into_inner(), 1);
        let names = Vec::from_iter(path.read_dir().unwrap().map(|entry| entry.unwrap().file_name()));
        assert_eq!(names, ["kafka.jar"]);
    }
}

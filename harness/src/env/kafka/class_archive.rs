//! Class data sharing, which shortens a JVM's start.
//!
//! The first JVM of each main class lists the classes that it loads. A later run builds an archive from that list
//! before it starts any server, and every JVM from then on maps the archive.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::cache::{build_once, get_cache_path};
use crate::model::KafkaRuntime;
use crate::process::{Launch, Supervisor};

/// An archive can be mapped only by a JVM with the options that built it.
pub(super) const SHARED_OPTIONS: [&str; 2] = ["-XX:+UseCompactObjectHeaders", "--enable-native-access=ALL-UNNAMED"];
/// The archive then holds classes that are linked already, and their lambdas.
const DUMP_OPTIONS: [&str; 3] = ["-Xshare:dump", "-XX:+AOTClassLinking", "-XX:+UseG1GC"];
const LIST_EXTENSION: &str = "classlist";
const ARCHIVE_EXTENSION: &str = "archive";
const ARCHIVE_NAME: &str = "classes.jsa";

/// The cache directory for the files that depend on this JVM and these jars.
pub(super) fn get_runtime_cache(runtime: &KafkaRuntime) -> Result<PathBuf> {
    let java = runtime.java.canonicalize()?;
    let modified_at = java.metadata()?.modified()?;
    let class_path = &runtime.class_path;
    let identity = format!("{java:?} {modified_at:?} {class_path:?} {SHARED_OPTIONS:?} {DUMP_OPTIONS:?}");
    get_cache_path(&format!(
        "runtime-{:016x}",
        xxhash_rust::xxh3::xxh3_64(identity.as_bytes())
    ))
}

/// The classes that one JVM has loaded.
pub struct ClassList {
    recorded_path: PathBuf,
    saved_path: PathBuf,
}

impl ClassList {
    /// For the JVM that runs `main_class` in `directory`. `None` if the runtime has no cache.
    pub fn locate(runtime: &KafkaRuntime, main_class: &str, directory: &Path) -> Option<Self> {
        let file_name = format!("{main_class}.{LIST_EXTENSION}");
        Some(Self {
            recorded_path: directory.join(&file_name),
            saved_path: runtime.cache_directory.as_ref()?.join(&file_name),
        })
    }

    pub(super) fn format_jvm_option(&self) -> String {
        let archive = self.saved_path.with_extension(ARCHIVE_EXTENSION).join(ARCHIVE_NAME);
        if archive.exists() {
            format!("-XX:SharedArchiveFile={}", archive.display())
        } else {
            format!("-XX:DumpLoadedClassList={}", self.recorded_path.display())
        }
    }

    /// Call it once the JVM has done its usual work.
    pub fn save(&self) {
        if !self.saved_path.exists()
            && let Err(error) = self.try_save()
        {
            tracing::debug!("not keeping {}: {error:#}", self.saved_path.display());
        }
    }

    fn try_save(&self) -> Result<()> {
        let text = fs::read_to_string(&self.recorded_path)?;
        // The JVM may be writing the last line.
        let (whole_lines, _) = text.rsplit_once('\n').unwrap_or_default();
        let directory = self.saved_path.with_file_name("");
        fs::create_dir_all(&directory)?;
        let file = tempfile::NamedTempFile::new_in(directory)?;
        fs::write(&file, whole_lines)?;
        file.persist(&self.saved_path)?;
        Ok(())
    }
}

/// Builds an archive for each saved list that has none.
pub(super) async fn build_archives(supervisor: &Supervisor, runtime: &KafkaRuntime) -> Result<()> {
    let entries = runtime.cache_directory.iter().flat_map(fs::read_dir).flatten();
    let mut list_paths = Vec::from_iter(entries.flatten().map(|entry| entry.path()));
    list_paths.retain(|path| path.extension().is_some_and(|extension| extension == LIST_EXTENSION));
    for list_path in list_paths {
        let archive_directory = list_path.with_extension(ARCHIVE_EXTENSION);
        build_once(&archive_directory, async |staging_directory| {
            eprintln!("Building {}, so that Java starts faster", archive_directory.display());
            let archive = staging_directory.join(ARCHIVE_NAME);
            let launch = Launch::new("java-archive", &runtime.java)
                .args(SHARED_OPTIONS)
                .args(DUMP_OPTIONS)
                .arg(format!("-XX:SharedClassListFile={}", list_path.display()))
                .arg(format!("-XX:SharedArchiveFile={}", archive.display()))
                .arg("-cp")
                .arg(&runtime.class_path);
            // The directory is kept empty, so that no later run tries again.
            if let Err(error) = supervisor.run(launch).await {
                tracing::warn!("Java will start without a class archive: {error:#}");
                let _ = fs::remove_file(archive);
            }
            Ok(())
        })
        .await?;
    }
    Ok(())
}

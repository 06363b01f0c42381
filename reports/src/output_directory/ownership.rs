//! Tells the files that cdcbench wrote from all others, which it never replaces or removes.
//!
//! A manifest in each directory lists the hash of every rendered file, so a file that was edited is the user's too.

use std::fs::{self, OpenOptions, Permissions};
use std::io::{self, BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde::Deserialize;
use serde::de::IgnoredAny;
use xxhash_rust::xxh3::xxh3_128;

use super::{Command, Error, HISTORY, Header, JUNIT, REPORT, RESULT, SUMMARY};
use crate::Verdict;

const MANIFEST: &str = ".cdcbench-files";

/// The keys by which a `result.json` names the command that wrote it.
#[derive(Deserialize)]
struct ResultKeys {
    #[serde(rename = "format")]
    _format: u32,
    #[serde(rename = "verdict")]
    _verdict: Verdict,
    runs: Option<IgnoredAny>,
    gate: Option<IgnoredAny>,
    capacity: Option<IgnoredAny>,
    tune: Option<IgnoredAny>,
}

/// The command whose results `directory` holds.
pub(super) fn find_author(directory: &Path) -> Option<Command> {
    if has_history_header(&directory.join(HISTORY)) {
        Some(Command::Run)
    } else {
        read_result_author(directory)
    }
}

fn read_result_author(directory: &Path) -> Option<Command> {
    let keys: ResultKeys = serde_json::from_slice(&fs::read(directory.join(RESULT)).ok()?).ok()?;
    let gate = keys.gate.map(|_| Command::Gate);
    let capacity = keys.capacity.map(|_| Command::Capacity);
    let tune = keys.tune.map(|_| Command::Tune);
    gate.or(capacity).or(tune).or(keys.runs.map(|_| Command::Run))
}

fn has_history_header(path: &Path) -> bool {
    let first_line = fs::File::open(path)
        .ok()
        .and_then(|file| BufReader::new(file).lines().next()?.ok());
    first_line.is_some_and(|line| Header::parse(&line).is_ok())
}

/// Fails if one of `names` exists in `directory` and is not as cdcbench wrote it.
pub(super) fn check_replaceable(directory: &Path, names: &[&str]) -> Result<(), Error> {
    let manifest_path = directory.join(MANIFEST);
    if !manifest_path.exists() {
        restore_manifest(directory).map_err(|source| Error::Write {
            path: manifest_path,
            source,
        })?;
    }
    for name in names {
        let path = directory.join(name);
        if path.symlink_metadata().is_ok() && !is_own(directory, name) {
            return Err(Error::ForeignFile { path });
        }
    }
    Ok(())
}

/// Removes those of `names` that cdcbench wrote.
pub(super) fn remove_own(directory: &Path, names: &[&str]) -> Result<(), Error> {
    for name in names {
        if is_own(directory, name) {
            let path = directory.join(name);
            fs::remove_file(&path).map_err(|source| Error::Write { path, source })?;
        }
    }
    Ok(())
}

/// Writes the whole file or nothing, so that a full disk leaves no file that is missing from the manifest.
pub(crate) fn write_own(directory: &Path, name: &str, text: &str) -> Result<(), Error> {
    check_replaceable(directory, &[name])?;
    let path = directory.join(name);
    let write = || {
        // The umask applies, as it does to any new file.
        let mut file = tempfile::Builder::new()
            .permissions(Permissions::from_mode(0o666))
            .tempfile_in(directory)?;
        file.write_all(text.as_bytes())?;
        append_to_manifest(directory, name, text.as_bytes())?;
        file.persist(&path)?;
        Ok(())
    };
    write().map_err(|source| Error::Write {
        path: path.clone(),
        source,
    })
}

fn is_own(directory: &Path, name: &str) -> bool {
    let path = directory.join(name);
    // A history grows, and so has no fixed hash.
    if name == HISTORY {
        return has_history_header(&path);
    }
    let manifest = fs::read_to_string(directory.join(MANIFEST)).unwrap_or_default();
    fs::read(path).is_ok_and(|contents| manifest.contains(&format_entry(name, &contents)))
}

/// Results that were saved without a manifest, or copied without hidden files, are known by their `result.json`.
fn restore_manifest(directory: &Path) -> io::Result<()> {
    let Some(command) = read_result_author(directory) else {
        return Ok(());
    };
    let junit = (command == Command::Gate).then_some(JUNIT);
    for name in [RESULT, REPORT, SUMMARY].into_iter().chain(junit) {
        if let Ok(bytes) = fs::read(directory.join(name)) {
            append_to_manifest(directory, name, &bytes)?;
        }
    }
    Ok(())
}

fn append_to_manifest(directory: &Path, name: &str, contents: &[u8]) -> io::Result<()> {
    let mut manifest = OpenOptions::new()
        .create(true)
        .append(true)
        .open(directory.join(MANIFEST))?;
    manifest.write_all(format_entry(name, contents).as_bytes())
}

fn format_entry(name: &str, contents: &[u8]) -> String {
    format!("{:032x} {name}\n", xxh3_128(contents))
}

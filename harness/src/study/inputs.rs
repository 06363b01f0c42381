//! A digest of the contents of every file that a sweep's runs depend on, so that it resumes only with the same inputs.
//!
//! Commands are shell text, so any word that is the path of a file counts as an input. A word that was no input can
//! only cost a resumption.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use cdcbench_pipeline_config::secret;
use regex::{Captures, Regex};
use xxhash_rust::xxh3::Xxh3;

use crate::run::RunSpec;

/// A larger file is hashed, but not searched for paths.
const MAX_TEXT_BYTES: u64 = 1 << 20;
/// How long a chain of files that name each other is followed.
const MAX_DEPTH: usize = 4;
const MAX_PATH_COUNT: usize = 100_000;
const MAX_TOTAL_BYTES: u64 = 8 << 30;
/// Scripts import their neighbours without the extension.
const IMPLIED_EXTENSIONS: [&str; 3] = ["", ".py", ".js"];
const VIRTUAL_FILE_SYSTEMS: [&str; 3] = ["/dev", "/proc", "/sys"];

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$\{?(\w+)\}?").expect("a valid pattern"));
static OUTPUT_REDIRECTION: LazyLock<Regex> = LazyLock::new(|| Regex::new(r">+[ \t]*\S+").expect("a valid pattern"));
/// A quoted string is also tried whole, since a path may have spaces.
static QUOTED: LazyLock<Regex> = LazyLock::new(|| Regex::new(r#""[^"\n]+"|'[^'\n]+'"#).expect("a valid pattern"));

/// The specs of `grid` differ only in their `point`. Nothing in `output_directory` is an input.
pub(super) fn digest_inputs(grid: &[RunSpec], output_directory: &Path) -> io::Result<u64> {
    let Some(spec) = grid.first() else { return Ok(0) };
    let mut digest = InputDigest::default();
    digest.visited.extend(output_directory.canonicalize());

    let arguments = spec.arguments.iter().map(|argument| {
        let path = ["reference:", "containers:"]
            .iter()
            .find_map(|prefix| argument.strip_prefix(prefix));
        Path::new(path.unwrap_or(argument))
    });
    let mut files = vec![spec.binary.clone()];
    for path in arguments.filter(|path| path.is_file()) {
        let path = std::path::absolute(path)?;
        digest.working_directories.extend(path.parent().map(Path::to_owned));
        files.push(path);
    }
    for path in files {
        digest.add_path(&path, 0)?;
    }

    let scenario_values = spec.scenario.set.values().map(|value| &value.0);
    let settings = spec.settings.iter().chain(grid.iter().flat_map(|spec| &spec.point));
    for value in scenario_values.chain(settings.map(|(_, value)| value)) {
        digest.add_named_paths(value, Path::new("."), 1)?;
    }

    for directory in spec.pipeline.list_input_directories() {
        digest.add_path(&directory, MAX_DEPTH)?;
    }
    Ok(digest.hasher.digest())
}

#[derive(Default)]
struct InputDigest {
    hasher: Xxh3,
    /// Where the commands of the driver file and of the environment file run.
    working_directories: Vec<PathBuf>,
    visited: BTreeSet<PathBuf>,
    total_bytes: u64,
}

impl InputDigest {
    /// Adds a file, or all the files under a directory. `depth` counts the files that led to `path`.
    fn add_path(&mut self, path: &Path, depth: usize) -> io::Result<()> {
        let Ok(path) = path.canonicalize() else { return Ok(()) };
        let is_virtual = VIRTUAL_FILE_SYSTEMS.iter().any(|root| path.starts_with(root));
        if is_virtual || !self.visited.insert(path.clone()) {
            return Ok(());
        }
        if self.visited.len() > MAX_PATH_COUNT {
            return Err(io::Error::other(format!(
                "the inputs name more than {MAX_PATH_COUNT} files"
            )));
        }
        let result = match path.metadata()? {
            metadata if metadata.is_dir() => self.add_directory(&path),
            metadata if metadata.is_file() => self.add_file(&path, metadata.len(), depth),
            _ => Ok(()),
        };
        match result {
            // A run cannot read it either.
            Err(error) if error.kind() == io::ErrorKind::PermissionDenied => Ok(()),
            result => result,
        }
    }

    fn add_directory(&mut self, path: &Path) -> io::Result<()> {
        let entries = path
            .read_dir()?
            .map(|entry| Ok(entry?.path()))
            .collect::<io::Result<BTreeSet<_>>>()?;
        entries.iter().try_for_each(|entry| self.add_path(entry, MAX_DEPTH))
    }

    fn add_file(&mut self, path: &Path, byte_count: u64, depth: usize) -> io::Result<()> {
        self.total_bytes += byte_count;
        if self.total_bytes > MAX_TOTAL_BYTES {
            return Err(io::Error::other(format!(
                "the inputs name more than {} GiB of files",
                MAX_TOTAL_BYTES >> 30
            )));
        }
        let mut file = File::open(path)?;
        self.hasher.update(path.as_os_str().as_encoded_bytes());
        let mut chunk = Vec::new();
        while file.by_ref().take(MAX_TEXT_BYTES).read_to_end(&mut chunk)? > 0 {
            match str::from_utf8(&chunk) {
                Ok(text) if byte_count <= MAX_TEXT_BYTES && depth < MAX_DEPTH => {
                    self.add_named_paths(text, path.parent().unwrap_or(path), depth + 1)?
                }
                _ => self.hasher.update(&chunk),
            }
            chunk.clear();
        }
        Ok(())
    }

    /// Adds `text` with the values of its variables, and each path that it names. `directory` holds the text's file.
    fn add_named_paths(&mut self, text: &str, directory: &Path, depth: usize) -> io::Result<()> {
        let expanded = VARIABLE.replace_all(text, |found: &Captures| {
            std::env::var(&found[1]).unwrap_or(found[0].to_owned())
        });
        // The digest is published in directory names, where a password could be guessed from it.
        self.hasher.update(secret::redact(text).as_bytes());
        self.hasher.update(secret::redact(&expanded).as_bytes());

        let words = list_words(&expanded);
        let mut base_directories = self.working_directories.clone();
        base_directories.push(directory.to_owned());
        // A command may change to a directory that it names.
        let named_directories = base_directories
            .iter()
            .flat_map(|base| words.iter().map(|word| base.join(word)));
        let named_directories: BTreeSet<_> = named_directories.filter(|path| path.is_dir()).collect();
        for word in &words {
            // `{{ driver_dir }}/tool.sh` leaves a word that only looks absolute.
            let relative_path = word.trim_start_matches('/');
            for base in base_directories.iter().chain(&named_directories) {
                for extension in IMPLIED_EXTENSIONS {
                    self.add_if_file(&base.join(format!("{relative_path}{extension}")), depth)?;
                }
            }
            if Path::new(word).is_absolute() {
                self.add_if_file(Path::new(word), depth)?;
            } else if let Some(program) = find_program(word) {
                self.add_path(&program, MAX_DEPTH)?;
            }
        }
        // After the files, so that each of those is searched before a directory marks it as visited.
        for word in words.iter().filter(|word| Path::new(word).file_name().is_some()) {
            for base in &base_directories {
                self.add_path(&base.join(word.trim_start_matches('/')), depth)?;
            }
        }
        Ok(())
    }

    fn add_if_file(&mut self, path: &Path, depth: usize) -> io::Result<()> {
        if path.is_file() {
            self.add_path(path, depth)
        } else {
            Ok(())
        }
    }
}

/// The words of `text` that could be paths of inputs.
fn list_words(text: &str) -> BTreeSet<String> {
    let text = OUTPUT_REDIRECTION.replace_all(text, " ");
    let is_separator = |character: char| character.is_whitespace() || "\"'`=:,;|&<>()[]{}*\\".contains(character);
    let quoted = QUOTED
        .find_iter(&text)
        .map(|found| found.as_str().trim_matches(['"', '\'']));
    text.split(is_separator)
        .chain(quoted)
        .filter(|word| !word.is_empty())
        .map(str::to_owned)
        .collect()
}

fn find_program(name: &str) -> Option<PathBuf> {
    let search_path = std::env::var_os("PATH")?;
    std::env::split_paths(&search_path)
        .map(|directory| directory.join(name))
        .find(|path| path.is_file())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::engine::Engine;
    use crate::scenario::Scenario;

    const INPUTS: [(&str, &str); 9] = [
        (
            "driver.yaml",
            "start: sh {{ driver_dir }}/start.sh -cp 'classes/*' >> tool.log",
        ),
        ("start.sh", "python3 main.py"),
        ("main.py", "import helper"),
        ("helper.py", "BATCH = 1"),
        ("classes/Main.class", "1"),
        ("staging.yaml", "ca_certificate: 'our ca.pem'"),
        ("our ca.pem", "1"),
        ("other-build", "1"),
        ("rules.sql", "1"),
    ];

    #[test]
    fn the_digest_follows_each_input_and_no_output() {
        let directory = tempfile::tempdir().unwrap();
        let get_path = |name: &str| directory.path().join(name).display().to_string();
        fs::create_dir(get_path("classes")).unwrap();
        for (name, text) in INPUTS {
            fs::write(get_path(name), text).unwrap();
        }
        let text = "tables: [{name: t, preset: narrow}]\nsteps: [wait: 1s]";
        let scenario = Scenario::parse(text, "test.yaml".as_ref(), &crate::input::read_text).unwrap();
        let mut spec = RunSpec::new(scenario, Engine::Mariadb, "no-such-binary".into());
        spec.arguments = vec![
            get_path("driver.yaml"),
            get_path("staging.yaml"),
            format!("reference:{}", get_path("other-build")),
        ];
        spec.settings.push(("driver.rules".into(), "rules.sql".into()));
        let compute_digest = || digest_inputs(std::slice::from_ref(&spec), get_path("out").as_ref()).unwrap();

        let mut previous = compute_digest();
        for name in ["tool.log", "notes.txt"] {
            fs::write(get_path(name), "1").unwrap();
            assert_eq!(compute_digest(), previous, "{name}");
        }
        for (name, text) in INPUTS {
            fs::write(get_path(name), format!("{text} 2")).unwrap();
            let digest = compute_digest();
            assert_ne!(digest, previous, "{name}");
            previous = digest;
        }
    }
}

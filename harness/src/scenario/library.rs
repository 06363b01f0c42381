//! Finds scenarios by built-in name, file or folder.

use std::path::{Component, Path, PathBuf};

use include_dir::{Dir, include_dir};

use super::Scenario;
use crate::input::BadInput;

static LIBRARY: Dir = include_dir!("$CARGO_MANIFEST_DIR/../scenarios");

/// What one argument of `run` stands for.
pub enum Found {
    One(Box<Scenario>),
    Folder(Vec<Scenario>),
}

/// A file or folder of scenarios of that name wins over a built-in one.
pub fn find(name: &str) -> Result<Found, BadInput> {
    let path = Path::new(name);
    if path.is_file() {
        return Ok(Found::One(Box::new(Scenario::read(path)?)));
    }
    let on_disk = files_in(path)?;
    if !on_disk.is_empty() {
        return on_disk
            .iter()
            .map(|file| Scenario::read(file))
            .collect::<Result<_, _>>()
            .map(Found::Folder);
    }
    let files = built_in_files(&LIBRARY);
    let by_name = |file: &&&Path| file.with_extension("") == path;
    let by_last_part = |file: &&&Path| file.file_stem() == Some(path.as_os_str());
    if let Some(file) = files.iter().find(by_name).or_else(|| files.iter().find(by_last_part)) {
        return Ok(Found::One(Box::new(built_in(file)?)));
    }
    match LIBRARY.get_dir(name.trim_end_matches('/')) {
        Some(folder) => built_in_files(folder)
            .into_iter()
            .map(built_in)
            .collect::<Result<_, _>>()
            .map(Found::Folder),
        None if is_scenario(path) || path.is_dir() => Err(BadInput(format!("{name}: no scenario file there"))),
        None => {
            let names: Vec<_> = files
                .iter()
                .map(|file| file.with_extension("").display().to_string())
                .collect();
            let unknown = BadInput::unknown("scenario", name, names.iter().map(String::as_str));
            Err(BadInput(format!("{unknown}; `cdcbench list` shows them all")))
        }
    }
}

/// Exactly one scenario.
pub fn find_one(name: &str) -> Result<Scenario, BadInput> {
    match find(name)? {
        Found::One(scenario) => Ok(*scenario),
        Found::Folder(_) => Err(BadInput(format!("`{name}` is a folder of scenarios; name one of them"))),
    }
}

/// Every built-in scenario, those in folders last.
pub fn all() -> Result<Vec<Scenario>, BadInput> {
    built_in_files(&LIBRARY).into_iter().map(built_in).collect()
}

fn is_scenario(path: &Path) -> bool {
    path.extension()
        .is_some_and(|ending| ending.eq_ignore_ascii_case("yaml") || ending.eq_ignore_ascii_case("yml"))
}

fn files_in(folder: &Path) -> Result<Vec<PathBuf>, BadInput> {
    if !folder.is_dir() {
        return Ok(Vec::new());
    }
    let listed = std::fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = listed.map_err(|error| BadInput(format!("{}: {error}", folder.display())))?;
    let hidden = |file: &Path| {
        file.file_name()
            .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    files.retain(|file| is_scenario(file) && !hidden(file));
    files.sort();
    Ok(files)
}

fn built_in_files(folder: &'static Dir) -> Vec<&'static Path> {
    let mut files: Vec<_> = folder
        .files()
        .map(|file| file.path())
        .filter(|path| is_scenario(path))
        .collect();
    files.sort();
    files.extend(folder.dirs().flat_map(built_in_files));
    files
}

fn built_in(path: &Path) -> Result<Scenario, BadInput> {
    let read = |path: &Path| {
        let mut plain = PathBuf::new();
        for part in path.components() {
            match part {
                Component::ParentDir => drop(plain.pop()),
                Component::Normal(name) => plain.push(name),
                _ => {}
            }
        }
        let text = LIBRARY.get_file(plain).and_then(|file| file.contents_utf8());
        text.map(str::to_owned)
            .ok_or_else(|| BadInput(format!("{} is not in the library", path.display())))
    };
    let scenario = Scenario::parse(&read(path)?, path, &read)?;
    Ok(Scenario {
        reference: path.with_extension("").display().to_string(),
        ..scenario
    })
}

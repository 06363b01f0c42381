//! The manual's examples parse, its links lead somewhere, and every command's help has an example.

use std::path::{Path, PathBuf};

use cdcbench::env::EnvironmentFile;
use cdcbench::input::parse_yaml;
use cdcbench::scenario::Scenario;
use cdcbench::stages::DriverFile;
use cdcbench::stages::pipeline_file::Document;
use regex::Regex;
use serde_json::Value;

use crate::support::{cdcbench, finish};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

fn files_in(folder: &str) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(root().join(folder))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_file()).collect()
}

fn pages() -> Vec<(PathBuf, String)> {
    let pages = [
        files_in("docs"),
        files_in("docs/routes"),
        vec![root().join("README.md")],
    ];
    let pages = pages.into_iter().flatten();
    let pages = pages.filter(|path| path.extension().is_some_and(|ending| ending == "md"));
    pages
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

/// Reads `text` as the kind of file that its keys show it to be. False for YAML that is none of ours.
fn parse(text: &str, origin: &Path) -> anyhow::Result<bool> {
    let (text, name) = (
        Regex::new(r"\$\{\w+\}")?.replace_all(text, "secret"),
        origin.display().to_string(),
    );
    let keys: Value = parse_yaml(&text, &name)?;
    let has = |key: &str| keys.get(key).is_some();
    if has("sink") {
        Document::parse(&text, &name)?.check_options()?;
        cdcbench_replicator::config::Pipeline::parse(&text, origin, &|_| None)?;
    } else if has("doris") {
        parse_yaml::<EnvironmentFile>(&text, &name)?;
    } else if has("start") || has("run") {
        parse_yaml::<DriverFile>(&text, &name)?;
    } else if has("tables") || has("steps") {
        Scenario::parse(&text, origin, &|_| Ok(String::new()))?;
    } else {
        return Ok(false);
    }
    Ok(true)
}

#[test]
fn every_example_file_parses() {
    let block = Regex::new(r"(?s)```yaml\n(.*?)```").unwrap();
    let mut examples: Vec<_> = files_in("examples/environments")
        .into_iter()
        .map(|path| (std::fs::read_to_string(&path).unwrap(), path))
        .collect();
    for (path, page) in pages() {
        examples.extend(
            block
                .captures_iter(&page)
                .map(|found| (found[1].to_owned(), path.clone())),
        );
    }
    let ours = examples
        .iter()
        .filter(|(text, path)| parse(text, path).unwrap_or_else(|error| panic!("{error:#}\n{text}")));
    assert!(ours.count() >= 8);
}

#[test]
fn every_link_leads_to_a_file() {
    let link = Regex::new(r"\]\(([^):#]+)(#[^)]*)?\)").unwrap();
    let mut broken = Vec::new();
    for (path, page) in pages() {
        let targets = link.captures_iter(&page).map(|found| path.with_file_name(&found[1]));
        broken.extend(
            targets
                .filter(|target| !target.exists())
                .map(|target| (path.clone(), target)),
        );
    }
    assert_eq!(broken, []);
}

#[test]
fn every_command_shows_an_example() {
    let help = finish(cdcbench().arg("--help")).stdout;
    let command = Regex::new(r"(?m)^  ([a-z]+)  ").unwrap();
    let commands: Vec<_> = command
        .captures_iter(&help)
        .map(|found| found[1].to_owned())
        .filter(|name| name != "help")
        .collect();
    assert!(commands.len() >= 12, "{help}");
    for name in commands {
        assert!(
            finish(cdcbench().args([&name, "--help"]))
                .stdout
                .contains(&format!("  cdcbench {name}")),
            "{name}"
        );
    }
}

#[test]
fn schemas_name_the_keys_of_their_files() {
    for (file, key) in [("scenario", "steps"), ("environment", "doris"), ("driver", "name")] {
        let schema: Value = serde_json::from_str(&finish(cdcbench().args(["schema", file])).stdout).unwrap();
        assert!(schema["properties"].get(key).is_some(), "{file}");
    }
}

//! Finds an installed tool through its environment variable, and the Java that runs it.

use std::path::{Path, PathBuf};

use super::ToolRequest;
use crate::env::{find_java, read_java_version};
use crate::input::{BadInput, read_text};

pub(super) struct ToolHome {
    /// Such as `CANAL_HOME`.
    pub variable: &'static str,
    /// What the directory must be, and where users get it. It follows "set VARIABLE to".
    pub description: &'static str,
}

impl ToolHome {
    /// The directory, as an absolute path.
    pub fn find_directory(&self) -> Result<PathBuf, BadInput> {
        let value = std::env::var_os(self.variable).filter(|value| !value.is_empty());
        let value = value.ok_or_else(|| self.describe_problem("is not set"))?;
        let directory = Path::new(&value).canonicalize().ok().filter(|path| path.is_dir());
        directory.ok_or_else(|| self.describe_problem(&format!("is {}, which is no directory", value.display())))
    }

    /// The jar `{name_prefix}VERSION.jar` in `subdirectory`. Two of them are an error.
    pub fn find_jar(&self, subdirectory: &str, name_prefix: &str) -> Result<Jar, BadInput> {
        let entries = std::fs::read_dir(self.find_directory()?.join(subdirectory));
        let read_jar = |entry: std::fs::DirEntry| {
            let name = entry.file_name().into_string().ok()?;
            let version = name.strip_prefix(name_prefix)?.strip_suffix(".jar")?;
            version.starts_with(|c: char| c.is_ascii_digit()).then(|| Jar {
                path: entry.path(),
                version: version.to_owned(),
            })
        };
        let mut jars = Vec::from_iter(entries.into_iter().flatten().flatten().filter_map(read_jar));
        let pattern = Path::new(subdirectory).join(format!("{name_prefix}VERSION.jar"));
        match jars.len() {
            0 => Err(self.describe_problem(&format!("has no {}", pattern.display()))),
            1 => Ok(jars.remove(0)),
            jar_count => Err(self.describe_problem(&format!("has {jar_count} of {}", pattern.display()))),
        }
    }

    /// `problem` follows the variable's name.
    pub fn describe_problem(&self, problem: &str) -> BadInput {
        BadInput(format!("{} {problem}; set it to {}", self.variable, self.description))
    }
}

impl ToolRequest<'_> {
    /// For a tool that is found through its variable, and not by a path after its name.
    pub(super) fn reject_argument(&self) -> Result<(), BadInput> {
        match self.get_argument() {
            Some(argument) => Err(BadInput(format!(
                "`{}` takes no argument, but has `{argument}`; give its file with --config",
                self.get_name()
            ))),
            None => Ok(()),
        }
    }

    /// What `parse` makes of the file that `--config` names, for a tool that takes no argument.
    pub(super) fn read_users_file<T>(&self, parse: fn(&str) -> Result<T, BadInput>) -> Result<Option<T>, BadInput> {
        self.reject_argument()?;
        let Some(path) = self.config_path else { return Ok(None) };
        let file = parse(&read_text(path)?);
        file.map(Some)
            .map_err(|error| BadInput(format!("{}: {error}", path.display())))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Jar {
    pub path: PathBuf,
    pub version: String,
}

#[derive(Clone, Debug)]
pub(super) struct HostJava {
    pub program: PathBuf,
    /// Such as `25.0.3`.
    pub version: String,
}

impl HostJava {
    pub fn find(tool_name: &str) -> Result<Self, BadInput> {
        let program = find_java()
            .ok_or_else(|| BadInput(format!("{tool_name} needs Java; put `java` on PATH, or set JAVA_HOME")))?;
        Ok(Self {
            version: read_java_version(&program).unwrap_or_else(|| "of an unknown version".to_owned()),
            program,
        })
    }
}

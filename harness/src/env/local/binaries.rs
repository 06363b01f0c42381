//! Finds the installed database servers.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::database::{Distribution, Engine};
use crate::env::installed_home;

/// A server program, by its real path, so that its tools are found beside it.
pub struct Binaries {
    pub server: PathBuf,
}

impl Binaries {
    pub fn find(engine: Engine) -> Result<Self> {
        let Distribution {
            program,
            home_variable,
            remediation,
            ..
        } = engine.get_database().get_distribution();
        let mut directories = list_program_directories(engine.name());
        directories.extend(engine.get_database().list_package_directories());
        let server = find_program(program, home_variable, directories);
        Ok(Self {
            server: server.with_context(|| format!("`{program}` not found: {remediation}, or set {home_variable}"))?,
        })
    }

    pub fn home(&self) -> &Path {
        self.server.ancestors().nth(2).unwrap_or(Path::new("/"))
    }

    pub fn tool(&self, name: &str) -> Result<PathBuf> {
        let mut places = ["bin", "scripts"]
            .map(|folder| self.home().join(folder).join(name))
            .into_iter();
        places.find(|path| path.exists()).with_context(|| {
            format!(
                "`{name}` is missing beside {}: install the whole server package",
                self.server.display()
            )
        })
    }
}

/// The real path of `program`: under the directory that `home_variable` names, or else in one of `default_directories`.
pub fn find_program(program: &str, home_variable: &str, default_directories: Vec<PathBuf>) -> Option<PathBuf> {
    let directories = match std::env::var_os(home_variable).map(PathBuf::from) {
        Some(home) => vec![home.join("bin"), home.join("sbin")],
        None => default_directories,
    };
    let mut real_paths = directories
        .iter()
        .filter_map(|directory| directory.join(program).canonicalize().ok());
    // MariaDB's `mysqld` is a link to `mariadbd`, and must not pass for MySQL.
    real_paths.find(|path| path.ends_with(program))
}

/// Where `ci/setup` installs the programs of `package_name`, and then the directories of `PATH`.
pub fn list_program_directories(package_name: &str) -> Vec<PathBuf> {
    let mut directories = Vec::from_iter(installed_home(package_name).map(|home| home.join("bin")));
    directories.extend(std::env::var_os("PATH").iter().flat_map(std::env::split_paths));
    directories
}

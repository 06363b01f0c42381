//! The directory that outlives a run.

use std::path::PathBuf;

/// Where this user keeps downloaded servers and ready-made data folders. Root's must be readable by the account
/// that the servers run as.
pub(super) fn find_cache_directory() -> Option<PathBuf> {
    match nix::unistd::Uid::effective().is_root() {
        true => Some("/var/cache/cdcbench".into()),
        false => Some(std::env::home_dir()?.join(".cache/cdcbench")),
    }
}

/// The folder of a server that `ci/setup` installed, such as `mysql`, `mysql-5.7` or `postgres-18`.
pub fn installed_home(name: &str) -> Option<PathBuf> {
    Some(find_cache_directory()?.join(name)).filter(|home| home.is_dir())
}

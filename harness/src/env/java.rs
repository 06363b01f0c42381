//! Finds the host's programs for Java.

use std::env;
use std::path::{Path, PathBuf};

use super::installed_home;

/// `java` in `JAVA_HOME`, or else on `PATH`.
pub fn find_java() -> Option<PathBuf> {
    list_programs("java", "JAVA_HOME").next()
}

/// `name` in the `bin` directory of `home_variable`, then on `PATH`, and then where `ci/setup` installs Java.
pub(super) fn list_programs(name: &str, home_variable: &str) -> impl Iterator<Item = PathBuf> {
    let get_bin_directory = |home: PathBuf| home.join("bin");
    let mut directories = Vec::from_iter(env::var_os(home_variable).map(PathBuf::from).map(get_bin_directory));
    directories.extend(env::split_paths(&env::var_os("PATH").unwrap_or_default()));
    directories.extend(installed_home("java").map(get_bin_directory));
    directories
        .into_iter()
        .map(move |directory| directory.join(name))
        .filter(|program| program.is_file())
}

/// The JDK that has the program `java`, which may be a link.
pub(super) fn find_java_home(java: &Path) -> Option<PathBuf> {
    Some(java.canonicalize().ok()?.ancestors().nth(2)?.to_owned())
}

/// Such as `25.0.3`, from the JDK's `release` file.
pub fn read_java_version(java: &Path) -> Option<String> {
    let text = std::fs::read_to_string(find_java_home(java)?.join("release")).ok()?;
    let version = text.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=\""))?;
    Some(version.trim_end_matches('"').to_owned())
}

/// The feature release, such as 25.
pub(super) fn read_java_release(java: &Path) -> Option<u32> {
    read_java_version(java)?
        .split(|c: char| !c.is_ascii_digit())
        .next()?
        .parse()
        .ok()
}

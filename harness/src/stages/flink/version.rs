//! The versions of Flink, Flink CDC and Java, and which of them work together.

use std::fmt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::input::BadInput;

/// Flink 2.2, and Flink CDC 3.6 and 3.7, are compiled for this Java release.
const MIN_JAVA_RELEASE: u32 = 11;

/// The major and minor version of Flink or Flink CDC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Release {
    major: u32,
    minor: u32,
}

impl Release {
    pub const CDC_3_6: Self = Self { major: 3, minor: 6 };
    pub const CDC_3_7: Self = Self { major: 3, minor: 7 };

    /// Parses the start of a version such as `1.20.6`, `3.7.0-1.20` or `3.8-SNAPSHOT`.
    pub(crate) fn parse(version: &str) -> Option<Self> {
        let mut parts = version.split(['.', '-']);
        let major = parts.next()?.parse().ok()?;
        let minor = parts.next()?.parse().ok()?;
        Some(Self { major, minor })
    }
}

impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}.{}", self.major, self.minor)
    }
}

/// Rejects a jar whose suffix, as in `3.7.0-1.20`, names another Flink release than `flink_release`.
pub fn check_flink_suffix(jar_name: &str, flink_release: Release) -> Result<(), BadInput> {
    let mut releases = jar_name.split('-').filter_map(Release::parse);
    // The first is the jar's own. A jar that was built from source has no second.
    match releases.nth(1) {
        Some(required_release) if required_release != flink_release => Err(BadInput(format!(
            "{jar_name} is built for Flink {required_release}, but FLINK_HOME has Flink {flink_release}; \
             use its build for the Flink release in FLINK_HOME"
        ))),
        _ => Ok(()),
    }
}

/// Runs `java -version`, and returns a version such as `25.0.3`. Fails if Flink cannot run on that version.
pub(super) fn query_java_version(java: &Path) -> Result<String> {
    let describe_command = || format!("`{} -version`", java.display());
    let output = Command::new(java)
        .arg("-version")
        .output()
        .with_context(describe_command)?;
    parse_java_version(&String::from_utf8_lossy(&output.stderr)).with_context(describe_command)
}

fn parse_java_version(output: &str) -> Result<String> {
    let quoted = output
        .split_once(" version \"")
        .and_then(|(_, rest)| rest.split_once('"'));
    let (version, _) = quoted.with_context(|| format!("no version in the output: {}", output.trim()))?;
    // Java 8 reports `1.8.0`, which is below the minimum either way.
    let release: Option<u32> = version.split(['.', '-']).next().and_then(|digits| digits.parse().ok());
    ensure!(
        release >= Some(MIN_JAVA_RELEASE),
        "Flink needs Java {MIN_JAVA_RELEASE} or later, but this is Java {version}; set JAVA_HOME to Java 25"
    );
    Ok(version.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_compare_numerically() {
        assert_eq!(Release::parse("3.7.0-1.20"), Some(Release::CDC_3_7));
        assert!(Release::parse("3.10-SNAPSHOT") > Some(Release::CDC_3_7));
        assert_eq!(Release::parse("SNAPSHOT"), None);
    }

    #[test]
    fn only_a_suffix_for_another_flink_release_is_refused() {
        let flink_release = Release::parse("1.20.6").unwrap();
        for jar_name in [
            "flink-cdc-dist-3.7.0-1.20.jar",
            "flink-cdc-dist-3.6.0.jar",
            "flink-cdc-dist-3.8-SNAPSHOT.jar",
        ] {
            assert!(check_flink_suffix(jar_name, flink_release).is_ok(), "{jar_name}");
        }
        assert!(check_flink_suffix("flink-cdc-dist-3.7.0-2.2.jar", flink_release).is_err());
    }

    #[test]
    fn the_java_version_is_parsed_and_checked() {
        let output = "Picked up JAVA_TOOL_OPTIONS: -Xmx1g\nopenjdk version \"25.0.3\" 2026-04-21 LTS\n";
        assert_eq!(parse_java_version(output).unwrap(), "25.0.3");
        assert_eq!(parse_java_version("openjdk version \"28-ea\"").unwrap(), "28-ea");
        assert!(
            parse_java_version("java version \"1.8.0_402\"")
                .unwrap_err()
                .to_string()
                .contains("Java 1.8.0_402")
        );
        assert!(parse_java_version("Segmentation fault").is_err());
    }
}

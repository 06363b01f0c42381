//! A server's release, and the behaviour that depends on it.

use super::server::Flavor;
use super::value::JsonStyle;
use crate::model::{Error, Result};

const OLDEST_MYSQL: [u32; 2] = [5, 7];

/// Parsed from `@@version`, since a proxy greets with a version of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Release {
    pub flavor: Flavor,
    /// The major and the minor number.
    numbers: [u32; 2],
}

impl Release {
    /// Fails for a release that is too old to replicate from.
    pub fn parse(version: &str) -> Result<Self> {
        let flavor = if version.contains("MariaDB") {
            Flavor::MariaDb
        } else {
            Flavor::MySql
        };
        let mut parts = version.split('.').map(|part| part.parse().unwrap_or(0));
        let release = Self {
            flavor,
            numbers: std::array::from_fn(|_| parts.next().unwrap_or(0)),
        };
        if release.is_mysql_before(OLDEST_MYSQL) {
            return Err(Error::stop(
                format!("the source is MySQL {version}"),
                "upgrade it to 5.7 or later",
            ));
        }
        Ok(release)
    }

    pub fn get_log_status_sql(self) -> &'static str {
        let has_old_name = self.flavor == Flavor::MariaDb || self.is_mysql_before([8, 2]);
        if has_old_name {
            "SHOW MASTER STATUS"
        } else {
            "SHOW BINARY LOG STATUS"
        }
    }

    pub fn get_json_style(self) -> JsonStyle {
        if self.is_mysql_before([8, 0]) {
            JsonStyle::MySql5
        } else {
            JsonStyle::MySql8
        }
    }

    fn is_mysql_before(self, numbers: [u32; 2]) -> bool {
        self.flavor == Flavor::MySql && self.numbers < numbers
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_status_statement_follows_the_release() {
        let cases = [
            ("5.7.44-48-log", "SHOW MASTER STATUS"),
            ("8.0.33", "SHOW MASTER STATUS"),
            ("8.4.2-commercial", "SHOW BINARY LOG STATUS"),
            ("10.0.1", "SHOW BINARY LOG STATUS"),
            ("11.8.9-MariaDB-0+deb13u1 from Debian-log", "SHOW MASTER STATUS"),
        ];
        for (version, expected) in cases {
            assert_eq!(
                Release::parse(version).unwrap().get_log_status_sql(),
                expected,
                "{version}"
            );
        }
    }

    #[test]
    fn mysql_5_6_is_rejected_by_its_version() {
        let error = Release::parse("5.6.51-log").unwrap_err();

        assert!(!error.is_retry());
        assert!(error.to_string().contains("MySQL 5.6.51-log"), "{error}");
    }
}

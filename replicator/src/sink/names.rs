//! The names that Doris accepts, so that a preview can list every one that a start would stop on.

use std::sync::LazyLock;

use fancy_regex::Regex;

use super::{DorisTable, Release};
use crate::model::{CauseKind, Error, TableSchema};

/// Every release keeps it for its hidden columns, in any case.
const RESERVED_PREFIX: &str = "__doris_";
/// Reserved before Doris 4. Doris 3 ignores their case.
const MATERIALIZED_VIEW_PREFIXES: [&str; 2] = ["mv_", "mva_"];
const TEMPORARY_TABLE_MARKER: &str = "_#TEMP#_";
/// The default of `table_name_length_limit`, in UTF-16 code units.
const MAX_TABLE_NAME_LENGTH: usize = 64;
const MAX_DATABASE_NAME_LENGTH: usize = 64;
const MAX_COLUMN_NAME_LENGTH: usize = 256;

static IDENTIFIER: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"\p{L}[\p{L}0-9_-]*"));
static V2_ASCII_COLUMN: LazyLock<Regex> =
    LazyLock::new(|| compile_regex(r#"[A-Za-z0-9_@/\t-\r ][A-Za-z0-9_.+,\-/?@#$%^&*":\t-\r ]*"#));
static V2_UNICODE_COLUMN: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"[\p{L}0-9_@][\p{L}0-9_.+,\-/?@#$%^&*]*"));
static V3_COLUMN: LazyLock<Regex> = LazyLock::new(|| compile_regex(r#"[\p{L}0-9_.+,\-/?@#$%^&*":\t-\r ]+"#));
static V4_NAME: LazyLock<Regex> = LazyLock::new(|| compile_regex(r"(?s:.)*[^\t-\r ]"));

pub const COLUMN_REMEDIATION: &str = "rename the column at the source or with `AS` in a transform's `projection`, or \
                                      leave the table out with `tables.exclude`";
pub const TABLE_REMEDIATION: &str = "give it another name with a `route`, or leave it out with `tables.exclude`";

/// The names for which `release` would reject the `CREATE TABLE` of `target` from the source table `schema`.
pub fn list_name_errors(release: Release, target: &DorisTable, schema: &TableSchema) -> Vec<Error> {
    let mut errors = Vec::new();
    let mut reject = |subject: &str, name: &str, remediation: &str| {
        errors.push(Error::table(
            &schema.name,
            CauseKind::UnsupportedSchema,
            format!("Doris rejects the {subject} name `{name}`"),
            remediation,
        ));
    };
    if !is_match(&IDENTIFIER, &target.database) || target.database.chars().count() > MAX_DATABASE_NAME_LENGTH {
        reject("database", &target.database, TABLE_REMEDIATION);
    } else if !is_valid_table_name(release, &target.table) {
        reject("table", &target.table, TABLE_REMEDIATION);
    }
    let column_names = Vec::from_iter(schema.columns.iter().map(|column| column.name.as_str()));
    let is_ascii = target.to_string().is_ascii() && column_names.iter().all(|name| name.is_ascii());
    // Doris 2.1 allows fewer ASCII characters in a statement that may have names outside ASCII.
    let v2_pattern = if is_ascii { &V2_ASCII_COLUMN } else { &V2_UNICODE_COLUMN };
    for name in column_names {
        if !is_valid_column_name(release, v2_pattern, name) || name.chars().count() > MAX_COLUMN_NAME_LENGTH {
            reject("column", name, COLUMN_REMEDIATION);
        }
    }
    errors
}

pub fn is_reserved_column_name(name: &str) -> bool {
    name.to_lowercase().starts_with(RESERVED_PREFIX)
}

fn is_valid_table_name(release: Release, name: &str) -> bool {
    let follows_pattern = match release {
        Release::V4OrLater => is_match(&V4_NAME, name) && !name.contains(TEMPORARY_TABLE_MARKER),
        Release::Unknown | Release::V2 | Release::V3 => is_match(&IDENTIFIER, name),
    };
    follows_pattern && name.encode_utf16().count() <= MAX_TABLE_NAME_LENGTH
}

fn is_valid_column_name(release: Release, v2_pattern: &Regex, name: &str) -> bool {
    let has_view_prefix = |name: &str| MATERIALIZED_VIEW_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    match release {
        Release::V2 => is_match(v2_pattern, name) && !has_view_prefix(name),
        Release::V3 => is_match(&V3_COLUMN, name) && !has_view_prefix(&name.to_lowercase()),
        Release::V4OrLater => is_match(&V4_NAME, name),
        Release::Unknown => [Release::V2, Release::V3, Release::V4OrLater]
            .into_iter()
            .all(|release| is_valid_column_name(release, v2_pattern, name)),
    }
}

/// `pattern` must not count the repeats of a Unicode class, which would exceed the size limit of a compiled regex.
fn compile_regex(pattern: &str) -> Regex {
    Regex::new(&format!("^{pattern}$")).expect("a valid regular expression")
}

fn is_match(regex: &Regex, name: &str) -> bool {
    regex.is_match(name).unwrap_or(false)
}

#[cfg(test)]
mod tests {
    use super::Release::{Unknown, V2, V3, V4OrLater};
    use super::*;
    use crate::model::ColumnType;
    use crate::model::testing::schema;

    const ALL_RELEASES: [Release; 4] = [Unknown, V2, V3, V4OrLater];

    fn list_accepting_releases(database: &str, table: &str, column: &str) -> Vec<Release> {
        let target = DorisTable {
            database: database.into(),
            table: table.into(),
        };
        let schema = schema(&[(1, column, ColumnType::Int)]);
        ALL_RELEASES
            .into_iter()
            .filter(|&release| list_name_errors(release, &target, &schema).is_empty())
            .collect()
    }

    #[test]
    fn each_release_has_its_own_rule_for_column_names() {
        for (column, expected) in [
            ("Order Date", &ALL_RELEASES[..]),
            ("a.b,c", &ALL_RELEASES),
            ("größe", &ALL_RELEASES),
            ("größe in %", &[V3, V4OrLater]),
            ("$price", &[V3, V4OrLater]),
            ("#", &[V3, V4OrLater]),
            ("MV_a", &[V2, V4OrLater]),
            ("a ", &[V2, V3]),
            ("mv_a", &[V4OrLater]),
            ("a`b (EUR)", &[V4OrLater]),
            (&"x".repeat(257), &[]),
        ] {
            assert_eq!(list_accepting_releases("shop", "t", column), expected, "{column}");
        }
    }

    #[test]
    fn only_doris_4_accepts_unusual_table_names() {
        for (database, table, expected) in [
            ("名前", "a-b", &ALL_RELEASES[..]),
            ("shop", "_ledger", &[V4OrLater]),
            ("shop", "50% a/b", &[V4OrLater]),
            ("shop", "a_#TEMP#_b", &[]),
            ("shop", &"x".repeat(65), &[]),
            ("2024", "t", &[]),
        ] {
            assert_eq!(
                list_accepting_releases(database, table, "id"),
                expected,
                "{database}.{table}"
            );
        }
    }
}

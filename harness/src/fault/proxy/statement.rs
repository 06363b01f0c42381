//! Recognizes the statements that change a schema, whichever protocol carries them.

const SCHEMA_CHANGE_VERBS: [&str; 4] = ["ALTER", "CREATE", "DROP", "TRUNCATE"];

/// `statement` may be cut short.
pub(super) fn is_schema_change(statement: &str) -> bool {
    let verb = skip_comments(statement).split_whitespace().next().unwrap_or_default();
    SCHEMA_CHANGE_VERBS
        .iter()
        .any(|candidate| verb.eq_ignore_ascii_case(candidate))
}

/// Drivers and tracing libraries put `/* ... */` before a statement.
fn skip_comments(statement: &str) -> &str {
    let comment = statement.trim_start().strip_prefix("/*");
    match comment.and_then(|comment| comment.split_once("*/")) {
        Some((_, remainder)) => skip_comments(remainder),
        None => statement,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_first_word_outside_comments_counts() {
        assert!(is_schema_change("alter table t add column c INT"));
        assert!(is_schema_change(" /* a */ /* b */TRUNCATE TABLE t"));
        assert!(!is_schema_change("SHOW CREATE TABLE t"));
        assert!(!is_schema_change("/* DROP */ SELECT 1"));
    }
}

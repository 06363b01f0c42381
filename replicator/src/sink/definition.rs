//! What a table has besides its [`Layout`](super::Layout), which a change to the table must not lose. No I/O.

use std::collections::BTreeSet;

use super::{DorisColumn, sql};

/// What `MODIFY COLUMN` erases unless it is repeated.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ColumnAttributes {
    /// The column has `ON UPDATE`, whose function is always that of its default.
    pub has_on_update: bool,
    pub comment: String,
}

impl ColumnAttributes {
    /// `create_statement` is the answer to `SHOW CREATE TABLE`, which alone shows `ON UPDATE`.
    pub(super) fn new(column: &DorisColumn, create_statement: &str, comment: &str) -> Self {
        let line_start = format!("`{}` ", column.name);
        let line = create_statement
            .lines()
            .find_map(|line| line.trim_start().strip_prefix(&line_start));
        let clauses = line.and_then(|line| line.split(" COMMENT ").next()).unwrap_or_default();
        Self {
            has_on_update: clauses.contains(" ON UPDATE "),
            comment: comment.to_owned(),
        }
    }

    /// The clauses that follow the default of `column`, each with a space before it.
    pub(super) fn format_clauses(&self, column: &DorisColumn) -> String {
        let mut clauses = String::new();
        if self.has_on_update
            && column.has_computed_default()
            && let Some(function) = &column.default
        {
            clauses += &format!(" ON UPDATE {function}");
        }
        if !self.comment.is_empty() {
            clauses += &format!(" COMMENT {}", sql::text(&self.comment));
        }
        clauses
    }
}

/// A table's whole definition, apart from its name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TableDefinition {
    /// The answer to `SHOW CREATE TABLE`, from its second line on.
    pub(super) body: String,
    /// Rollups and synchronous materialized views.
    pub(super) rollups: BTreeSet<String>,
    pub(super) constraints: BTreeSet<String>,
}

impl TableDefinition {
    /// Says what the table has that the replicator never makes, so that a rebuild would lose it.
    pub fn describe_additions(&self) -> Option<String> {
        let index_clauses = self
            .body
            .lines()
            .filter_map(|line| line.trim_start().strip_prefix("INDEX "));
        let index_names = index_clauses.filter_map(|clause| clause.split(" (").next());
        let mut additions = Vec::from_iter(index_names.map(|name| format!("index {name}")));
        additions.extend(self.rollups.iter().map(|name| format!("rollup {name}")));
        additions.extend(self.constraints.iter().map(|name| format!("constraint {name}")));
        (!additions.is_empty()).then(|| format!("it has {}, which the replicator did not make", additions.join(", ")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sink::DorisType;

    const BODY: &str = r#"  `a` datetime NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
  `b` datetime NULL DEFAULT CURRENT_TIMESTAMP COMMENT "not ON UPDATE now",
  INDEX by_a (`a`) USING INVERTED
) ENGINE=OLAP"#;

    #[test]
    fn on_update_is_repeated_only_for_the_column_that_has_it() {
        let format_clauses = |name: &str, comment| {
            let kind = DorisType::DateTime { precision: 3 };
            let default = Some("CURRENT_TIMESTAMP".to_owned());
            let column = DorisColumn {
                name: name.into(),
                kind,
                is_key: false,
                nullable: true,
                default,
            };
            ColumnAttributes::new(&column, BODY, comment).format_clauses(&column)
        };

        assert_eq!(format_clauses("a", ""), " ON UPDATE CURRENT_TIMESTAMP");
        assert_eq!(format_clauses("b", "not ON UPDATE now"), " COMMENT 'not ON UPDATE now'");
    }

    #[test]
    fn indexes_rollups_and_constraints_are_additions() {
        let definition = TableDefinition {
            body: BODY.into(),
            rollups: ["r".into()].into(),
            constraints: ["u".into()].into(),
        };

        let expected = "it has index by_a, rollup r, constraint u, which the replicator did not make";
        assert_eq!(definition.describe_additions().as_deref(), Some(expected));
    }
}

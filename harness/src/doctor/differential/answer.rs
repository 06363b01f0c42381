//! What a server answered, reduced to the part that is the same on every cluster of one release.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::statement::{ComparedCells, StatementKind};

const SYSTEM_DATABASES: [&str; 3] = ["__internal_schema", "information_schema", "mysql"];

pub type Cells = Vec<Option<String>>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Answer {
    /// `columns` is empty if the statement has no result.
    Accepted { columns: Vec<String>, rows: Vec<Cells> },
    /// The message is recorded, and not compared.
    Rejected { message: String },
}

impl Answer {
    pub const NO_RESULT: Self = Self::Accepted {
        columns: Vec::new(),
        rows: Vec::new(),
    };

    /// Keeps the cells that are compared for `kind`, and no database but `database` and the system's.
    pub fn from_result(kind: StatementKind, database: &str, columns: Vec<String>, mut rows: Vec<Cells>) -> Self {
        if kind == StatementKind::ShowDatabases {
            let is_listed = |name: &str| name == database || SYSTEM_DATABASES.contains(&name);
            rows.retain(|row| row.iter().flatten().all(|name| is_listed(name)));
        }
        match kind.get_compared_cells() {
            ComparedCells::All => {}
            ComparedCells::Columns(compared) => {
                let find_index = |name: &&str| columns.iter().position(|column| column == name);
                let indexes = Vec::from_iter(compared.iter().filter_map(find_index));
                rows = rows
                    .iter()
                    .map(|row| indexes.iter().map(|&index| row[index].clone()).collect())
                    .collect();
            }
            ComparedCells::None => rows.clear(),
        }
        // Only DESC has an order that a client relies on.
        if kind != StatementKind::Describe {
            rows.sort();
        }
        Self::Accepted { columns, rows }
    }

    pub fn is_accepted(&self) -> bool {
        matches!(self, Self::Accepted { .. })
    }

    pub fn agrees_with(&self, other: &Self) -> bool {
        self == other || (!self.is_accepted() && !other.is_accepted())
    }
}

impl fmt::Display for Answer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Rejected { message } => write!(f, "rejected: {message}"),
            Self::Accepted { columns, .. } if columns.is_empty() => f.write_str("accepted"),
            Self::Accepted { columns, rows } => write!(f, "({}) {}", columns.join(", "), serde_json::json!(rows)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const DATABASE: &str = "cdcbench_0000000000_1";

    fn build_answer(kind: StatementKind, columns: &[&str], rows: &[&[&str]]) -> Answer {
        let build_cells = |row: &&[&str]| row.iter().map(|cell| Some(cell.to_string())).collect();
        let columns = columns.iter().map(ToString::to_string).collect();
        Answer::from_result(kind, DATABASE, columns, rows.iter().map(build_cells).collect())
    }

    #[test]
    fn the_users_databases_and_hosts_are_left_out() {
        let databases = build_answer(
            StatementKind::ShowDatabases,
            &["Database"],
            &[&["payroll"], &[DATABASE]],
        );
        assert_eq!(databases.to_string(), format!(r#"(Database) [["{DATABASE}"]]"#));
        let nodes = build_answer(StatementKind::ClusterQuery, &["Host"], &[&["fe.example.com"]]);
        assert_eq!(nodes.to_string(), "(Host) []");
    }

    #[test]
    fn partitions_may_differ_in_ids_but_not_in_states_or_columns() {
        let build = |columns, row| build_answer(StatementKind::ShowPartitions, columns, &[row]);
        let expected = build(&["PartitionId", "State"], &["1", "NORMAL"]);
        assert!(expected.agrees_with(&build(&["PartitionId", "State"], &["2", "NORMAL"])));
        assert!(!expected.agrees_with(&build(&["PartitionId", "State"], &["1", "RESTORE"])));
        assert!(!expected.agrees_with(&build(&["Id", "State"], &["1", "NORMAL"])));
    }
}

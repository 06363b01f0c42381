//! The marker by which a run claims its names on a server.
//!
//! A marker is an empty database, because that is the one object that every engine creates in one atomic statement
//! with the privileges that a run has. A run creates it before anything else and drops it after everything else, so
//! no database, account or slot of a run ever exists without it.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use crate::engine::Session;

pub(super) const PREFIX: &str = "cdcbench_";
const MARKER_PREFIX: &str = "cdcbench_marker_of_run_";

pub(super) fn format_marker_name(run_id: &str) -> String {
    format!("{MARKER_PREFIX}{run_id}")
}

pub(super) async fn create_marker(session: &mut Session, run_id: &str) -> Result<()> {
    let name = format_marker_name(run_id);
    let sql = format!("CREATE DATABASE {}", session.engine().quote(&name));
    session
        .execute(&sql)
        .await
        .with_context(|| format!("cannot create database {name}"))
}

/// The names of one server's databases.
pub(super) struct DatabaseNames(Vec<String>);

impl DatabaseNames {
    pub async fn fetch(session: &mut Session) -> Result<Self> {
        let sql = session.get_database().get_catalog_queries().databases;
        Ok(Self(
            session
                .query(sql)
                .await?
                .iter()
                .map(|row| row.text(0).to_owned())
                .collect(),
        ))
    }

    pub fn list_marked_runs(&self) -> BTreeSet<&str> {
        self.0
            .iter()
            .filter_map(|name| name.strip_prefix(MARKER_PREFIX))
            .filter(|id| is_run_id(id))
            .collect()
    }

    /// The ids in names that look like a run's, where the server has no marker for that id.
    pub fn list_unmarked_runs(&self) -> BTreeSet<&str> {
        let named_runs = BTreeSet::from_iter(self.0.iter().filter_map(|name| parse_run_id(name)));
        &named_runs - &self.list_marked_runs()
    }

    pub fn has_marker(&self, run_id: &str) -> bool {
        self.0.contains(&format_marker_name(run_id))
    }

    /// The databases that are named for the run, without its marker.
    pub fn list_databases_of(&self, run_id: &str) -> Vec<String> {
        self.0
            .iter()
            .filter(|name| parse_run_id(name) == Some(run_id))
            .cloned()
            .collect()
    }
}

fn parse_run_id(database: &str) -> Option<&str> {
    database
        .strip_prefix(PREFIX)?
        .split('_')
        .next()
        .filter(|id| is_run_id(id))
}

pub(super) fn is_run_id(text: &str) -> bool {
    text.len() == 10 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_marker_makes_a_name_a_runs() {
        let names = [
            "cdcbench_marker_of_run_00000000aa",
            "cdcbench_00000000aa_bench",
            "cdcbench_1767225600",
            "cdcbench_results",
            "cdcbench_01234567890",
            "cdcbench_marker_of_run_x",
        ];
        let names = DatabaseNames(names.map(String::from).into());

        assert_eq!(names.list_marked_runs(), ["00000000aa"].into());
        assert_eq!(names.list_unmarked_runs(), ["1767225600"].into());
        assert_eq!(names.list_databases_of("00000000aa"), ["cdcbench_00000000aa_bench"]);
    }
}

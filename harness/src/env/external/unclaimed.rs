//! Lists the databases that look like a run's but that `clean` cannot prove to be leftovers, and so leaves alone.

use std::collections::BTreeSet;

use anyhow::Result;

use super::EnvironmentFile;
use super::leftovers::{format_target_drop, select_ended_runs};
use super::marker::DatabaseNames;

/// One line for each, with the statement or command that removes it. `only_run_id` limits them to that run's.
pub async fn describe_unclaimed(file: &EnvironmentFile, only_run_id: Option<&str>) -> Result<Vec<String>> {
    let is_selected = |run_id: &&str| only_run_id.is_none_or(|only| only == *run_id);
    let target_names = DatabaseNames::fetch(&mut file.doris().connect().await?).await?;
    let target_runs = &target_names.list_unmarked_runs() | &target_names.list_marked_runs();
    let mut target_runs = BTreeSet::from_iter(target_runs.into_iter().filter(is_selected).map(str::to_owned));
    let mut lines = Vec::new();

    for server in file.sources.iter().map(|source| source.server()) {
        let mut session = server.connect(None).await?;
        let names = DatabaseNames::fetch(&mut session).await?;
        let unmarked_runs = names.list_unmarked_runs().into_iter().filter(is_selected).collect();
        for run_id in select_ended_runs(&mut session, unmarked_runs).await? {
            for name in names.list_databases_of(&run_id) {
                let location = format!("on {}", server.address);
                lines.push(describe_unmarked(
                    &name,
                    &location,
                    &server.engine.get_database().format_manual_drop(&name),
                ));
            }
        }
        let candidates = target_runs.iter().map(String::as_str).collect();
        target_runs = BTreeSet::from_iter(select_ended_runs(&mut session, candidates).await?);
    }

    for run_id in target_runs {
        if target_names.has_marker(&run_id) {
            lines.push(format!(
                "Kept what run {run_id} made in the target, since it uses none of this file's sources. If it has \
                 ended, run: cdcbench clean --env {} --run {run_id}",
                file.path.display()
            ));
            continue;
        }
        for name in target_names.list_databases_of(&run_id) {
            lines.push(describe_unmarked(&name, "in the target", &format_target_drop(&name)));
        }
    }
    Ok(lines)
}

fn describe_unmarked(database: &str, location: &str, statement: &str) -> String {
    format!("Kept database {database} {location}, which has no run's marker. If it is not yours, run: {statement};")
}

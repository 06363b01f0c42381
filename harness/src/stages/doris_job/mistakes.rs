//! What `doctor` finds in a file of streaming jobs.

use super::INTERVAL_KEY;
use super::default_jobs::TABLE_PROPERTY_PREFIX;
use super::file::{FileJob, JobFile, JobForm};
use crate::engine::Engine;
use crate::input::BadInput;
use crate::stages::Mistake;
use crate::stages::doris_sql::SqlProperties;
use crate::stages::jdbc_source::{CONNECTION_KEYS, InsertSelect};

const DELETE_SIGN: &str = "__DORIS_DELETE_SIGN__";
/// Besides the connection's and those of one table, the source's properties in Doris 4.1.0.
const SOURCE_KEYS: [&str; 9] = [
    "database",
    "exclude_tables",
    "include_tables",
    "offset",
    "schema",
    "snapshot_parallelism",
    "snapshot_split_size",
    "ssl_mode",
    "ssl_rootcert",
];

pub(super) fn find_mistakes(file: &JobFile) -> Vec<Mistake> {
    let mut mistakes = file.script.find_mistakes();
    for job in &file.jobs {
        let mut job_mistakes = check_source(job);
        job_mistakes.extend(match &job.form {
            JobForm::Database { properties, .. } => check_database_form(job, properties),
            JobForm::Insert { insert, .. } => Vec::from_iter(check_deletes(job, insert)),
        });
        for mistake in &mut job_mistakes {
            mistake.text = format!("line {}: {}", job.statement.sql.line, mistake.text);
        }
        mistakes.extend(job_mistakes);
        if let JobForm::Insert { insert, .. } = &job.form {
            mistakes.extend(insert.find_mistakes());
        }
    }
    mistakes
}

fn check_source(job: &FileJob) -> Vec<Mistake> {
    let mut required_keys = CONNECTION_KEYS.to_vec();
    required_keys.push("database");
    required_keys.extend((job.find_engine() == Some(Engine::Postgres)).then_some("schema"));
    required_keys.retain(|key| !job.source_properties.contains_key(*key));
    let describe_missing = |key| Mistake::problem(format!("the source has no `{key}`, which Doris needs; add it"));
    let mut mistakes = Vec::from_iter(required_keys.into_iter().map(describe_missing));

    mistakes.extend(match job.get_source_property("offset") {
        "" => Some(Mistake::problem(
            "without `offset`, the job does not copy the rows that exist already; set it to `initial`",
        )),
        "latest" => Some(Mistake::note(
            "with `offset` at `latest`, the rows that exist already never arrive; unless Doris has them, set it to \
             `initial`",
        )),
        "snapshot" => Some(Mistake::note(
            "with `offset` at `snapshot`, the job ends after its copy and follows no change; set it to `initial`",
        )),
        _ => None,
    });
    if job.get_source_property("jdbc_url").starts_with("jdbc:mariadb") {
        mistakes.push(Mistake::note(
            "Doris does not list MariaDB among a job's sources; use another route for it",
        ));
    }
    mistakes
}

fn check_database_form(job: &FileJob, target_properties: &SqlProperties) -> Vec<Mistake> {
    let mut mistakes = Vec::new();
    for key in job.source_properties.keys().map(String::as_str) {
        if key == INTERVAL_KEY {
            mistakes.push(Mistake::problem(format!(
                "Doris rejects `{key}` among the source's properties; move it to PROPERTIES before ON STREAMING"
            )));
        } else if !SOURCE_KEYS.contains(&key) && !CONNECTION_KEYS.contains(&key) && !key.starts_with("table.") {
            let unknown = BadInput::unknown("property", key, SOURCE_KEYS.into_iter().chain(CONNECTION_KEYS));
            mistakes.push(Mistake::note(format!("Doris 4.1.0 rejects the {unknown}")));
        }
    }
    if job
        .get_source_property("include_tables")
        .split(',')
        .any(|name| name != name.trim())
    {
        mistakes.push(Mistake::problem(
            "Doris takes a space in `include_tables` as part of a name, and neither creates nor copies that table; \
             remove the spaces",
        ));
    }

    let get_property = |key: &str| target_properties.get(key).map_or("", String::as_str);
    if !get_property("load.strict_mode").eq_ignore_ascii_case("true") {
        mistakes.push(Mistake::problem(
            "`load.strict_mode` is off, so a value that Doris cannot convert silently becomes NULL; set it to true \
             after TO DATABASE",
        ));
    }
    if get_property("load.max_filter_ratio")
        .parse::<f64>()
        .is_ok_and(|ratio| ratio > 0.0)
    {
        mistakes.push(Mistake::problem(
            "with `load.max_filter_ratio` above 0, the job drops the rows that Doris rejects; remove it",
        ));
    }
    if get_property(&format!("{TABLE_PROPERTY_PREFIX}replication_num")) == "1" {
        mistakes.push(Mistake::note(
            "the job's tables have one replica, so one dead BE stops all its loads; outside a test, set \
             `replication_num` to 3",
        ));
    }
    mistakes
}

fn check_deletes(job: &FileJob, insert: &InsertSelect) -> Option<Mistake> {
    let tokens = &job.statement.sql.tokens;
    let select_index = job.statement.sql.find_keywords(&["SELECT"])?;
    let has_delete_sign = |start_index: usize, end_index: usize| {
        let mut names = (start_index..end_index).filter_map(|index| tokens[index].get_name());
        names.any(|name| name.eq_ignore_ascii_case(DELETE_SIGN))
    };
    let applies_deletes = job
        .get_source_property("include_delete_sign")
        .eq_ignore_ascii_case("true")
        && has_delete_sign(insert.target_range.end, select_index)
        && has_delete_sign(select_index, insert.relation_index);
    (!applies_deletes).then(|| {
        Mistake::problem(format!(
            "rows that the source deletes stay in `{}`; set `include_delete_sign` to true, and name {DELETE_SIGN} in \
             the INSERT's columns and in its SELECT (Doris 4.1.0 cannot, so there use FROM ... TO DATABASE)",
            insert.target.name
        ))
    })
}

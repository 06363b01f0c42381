//! What `doctor` finds in a file of Routine Load jobs.

use std::collections::BTreeSet;

use super::file::{JobDefinition, JobFile, MergeType};
use super::keys::{
    DEFAULT_INTERVAL_SECONDS, GROUP_KEY, IGNORED_START_KEY, INTERVAL_KEY, OFFSET_BEGINNING, OFFSET_END, PARTITIONS_KEY,
    START_KEY, TIME_ZONE_KEY,
};
use crate::stages::Mistake;
use crate::stages::adapter::SqlToken;
use crate::stages::doris_sql::{TableDefinition, TableModel};

pub(super) fn find_mistakes(file: &JobFile) -> Vec<Mistake> {
    let mut mistakes = file.script.find_mistakes();
    for job in &file.jobs {
        let table = job.table.as_ref().and_then(|name| file.script.find_table(name));
        let mut inspection = Inspection {
            job,
            table,
            mistakes: &mut mistakes,
        };
        for reason in job.list_rejections() {
            inspection.add_problem(&format!("is not valid: {reason}"));
        }
        inspection.check_start();
        inspection.check_paths();
        inspection.check_envelope();
        inspection.check_deletes();
        inspection.check_delete_condition();
        inspection.check_tolerance();
        inspection.check_times();
    }
    mistakes.extend(
        file.script
            .tables
            .iter()
            .filter_map(|table| find_shard_collision(table, file)),
    );
    mistakes
}

struct Inspection<'a> {
    job: &'a JobDefinition,
    /// Present if the file defines the job's table.
    table: Option<&'a TableDefinition>,
    mistakes: &'a mut Vec<Mistake>,
}

impl Inspection<'_> {
    fn add_problem(&mut self, text: &str) {
        self.mistakes
            .push(Mistake::problem(format!("{} {text}", self.job.format_subject())));
    }

    fn add_note(&mut self, text: &str) {
        self.mistakes
            .push(Mistake::note(format!("{} {text}", self.job.format_subject())));
    }

    fn check_start(&mut self) {
        let job = self.job;
        let fix = format!("set `{START_KEY}` to {OFFSET_BEGINNING}");
        if job.get_value(IGNORED_START_KEY).is_some() {
            self.add_problem(&format!(
                "has `{IGNORED_START_KEY}`, which Doris accepts and ignores; {fix}"
            ));
        } else if job.get_start_position().is_none() {
            self.add_problem(&format!(
                "has no starting offset, so it skips every message that its topic already holds, and the first ones of \
                 each added partition; {fix}, and make sure that the topic starts with a snapshot"
            ));
        } else if job.starts_at_end() {
            self.add_note(&format!(
                "starts at {OFFSET_END}, so earlier rows are missing unless another load brings them; {fix}"
            ));
        }
        if job.get_value(PARTITIONS_KEY).is_some() {
            self.add_note(&format!(
                "lists `{PARTITIONS_KEY}`, so it never reads a partition that is added; remove the list and {fix}"
            ));
        }
    }

    fn check_paths(&mut self) {
        let job = self.job;
        let field_count = job.list_fields().len();
        match job.list_paths().map(|paths| paths.len()) {
            None => {
                self.add_problem("has `jsonpaths` that is not a JSON array of strings, so its first task pauses it")
            }
            Some(0) => {}
            Some(_) if !job.has_value("format", "json") => {
                self.add_problem("has `jsonpaths`, but reads CSV; set `format` to json");
            }
            Some(path_count) if field_count > 0 && path_count != field_count => self.add_problem(&format!(
                "has {path_count} JSON paths for the {field_count} plain names in COLUMNS, which are matched by \
                 position; give each name one path"
            )),
            Some(_) => {}
        }
    }

    fn check_envelope(&mut self) {
        const CANAL_FIX: &str =
            "have Debezium write the topic, or load it with a consumer that splits Canal's messages";
        const KNOWN_MEMBERS: [&str; 5] = ["after", "payload", "data", "__deleted", "__op"];
        let job = self.job;
        let root = job.get_value("json_root").unwrap_or_default();
        let paths = job.list_paths().unwrap_or_default();
        let names = [
            job.name.as_str(),
            job.get_topic(),
            job.get_value(GROUP_KEY).unwrap_or_default(),
        ];
        let mentions_canal = names.iter().any(|name| name.to_lowercase().contains("canal"));
        let reads_flat_rows = job.has_value("format", "json")
            && paths.is_empty()
            && root.is_empty()
            && !KNOWN_MEMBERS.iter().any(|name| job.reads_member(name));
        if root == "$.data" {
            self.add_problem(&format!(
                "has `json_root` $.data, which hides Canal's `type`, so a delete becomes an upsert; {CANAL_FIX}"
            ));
        } else if paths.iter().any(|path| path.starts_with("$.data[0]")) {
            self.add_problem(&format!(
                "reads `$.data[0]`, so it loses every row of a Canal message but the first; {CANAL_FIX}"
            ));
        } else if reads_flat_rows {
            let text = "has no `jsonpaths`, so it matches only top-level members. From Canal's envelope it loads rows \
                        of NULLs whose `id` is the batch number, with no error";
            if mentions_canal {
                self.add_problem(&format!("{text}; {CANAL_FIX}"));
            } else {
                self.add_note(&format!("{text}; check that each message is one flat row"));
            }
        }
    }

    fn check_deletes(&mut self) {
        let job = self.job;
        let model = self.table.map(|table| table.model);
        let mut columns = job.columns.iter();
        let maps_delete_sign = columns.any(|column| column.name.eq_ignore_ascii_case("__DORIS_DELETE_SIGN__"));
        let applies_deletes = job.merge_type != MergeType::Append || maps_delete_sign;
        let is_unique_or_unknown = model.is_none_or(|model| model == TableModel::Unique);
        if !applies_deletes && is_unique_or_unknown && job.delete_condition.is_none() {
            self.add_problem(
                "has no WITH MERGE and DELETE ON, so rows that the source deletes stay in Doris; add both, with a \
                 condition on the message's operation",
            );
        } else if applies_deletes && !is_unique_or_unknown {
            self.add_problem("deletes rows, which Doris rejects unless the table has a UNIQUE KEY");
        } else if applies_deletes && job.reads_member("after") && !maps_old_value(job) {
            self.add_problem(
                "takes its key only from `after`, which is null in Debezium's deletes, so no delete finds its row; \
                 also read it from `before`, and map `coalesce` of the two",
            );
        }
        let needs_sequence = self
            .table
            .is_some_and(|table| table.properties.contains_key("function_column.sequence_type"));
        if needs_sequence && !job.has_sequence_clause {
            self.add_problem("lacks ORDER BY, so the table's `function_column.sequence_type` fails every task; add it");
        }
    }

    fn check_delete_condition(&mut self) {
        let job = self.job;
        let Some([field, equals, SqlToken::Text(literal)]) = job.delete_condition.as_deref() else {
            return;
        };
        let path = field.get_name().and_then(|name| job.find_path(name));
        let expected = match path.as_deref().and_then(|path| path.rsplit('.').next()) {
            Some("op") if job.reads_member("after") => "d",
            Some("__op") => "d",
            Some("__deleted") => "true",
            Some("type") if job.reads_member("data") => "DELETE",
            _ => return,
        };
        if equals.is_symbol("=") && literal != expected {
            self.add_problem(&format!(
                "has DELETE ON '{literal}', but a delete's message has '{expected}', so deleted rows stay; compare with \
                 that"
            ));
        }
    }

    fn check_tolerance(&mut self) {
        let job = self.job;
        if !job.has_value("strict_mode", "true") {
            self.add_note("is not strict, so a value that Doris cannot cast becomes NULL; set `strict_mode` to true");
        }
        if job.get_value("max_error_number").is_some_and(|count| count != "0") {
            self.add_note(
                "has a `max_error_number` above 0, so Doris drops that many rows and commits their offsets with no \
                 pause; set it to 0",
            );
        }
        if job.get_value(INTERVAL_KEY).is_none() {
            self.add_note(&format!(
                "has no `{INTERVAL_KEY}`, so a change can wait {DEFAULT_INTERVAL_SECONDS} s; set it to the latency \
                 that you accept"
            ));
        }
    }

    fn check_times(&mut self) {
        const FUNCTIONS: [&str; 4] = ["from_unixtime", "from_second", "from_millisecond", "from_microsecond"];
        let job = self.job;
        let tokens = job.columns.iter().flat_map(|column| &column.expression);
        let is_called = |name: &&str| tokens.clone().any(|token| token.is_keyword(name));
        let Some(function) = FUNCTIONS.into_iter().find(is_called) else {
            return;
        };
        self.add_note(&format!(
            "calls `{function}`, which gives NULL or fails the task for a time before 1970; if the source can hold one, \
             add the count to 1970-01-01 with `days_add` and `milliseconds_add`"
        ));
        if job.get_value(TIME_ZONE_KEY).is_none() {
            self.add_note(&format!(
                "has no `{TIME_ZONE_KEY}`, so `{function}` shifts times by the session's zone; set it to UTC for \
                 Debezium's DATETIME columns"
            ));
        }
    }
}

/// Whether an expression of `COLUMNS` uses a value from Debezium's `before`.
fn maps_old_value(job: &JobDefinition) -> bool {
    let tokens = job.columns.iter().flat_map(|column| &column.expression);
    let mut paths = tokens.filter_map(|token| job.find_path(token.get_name()?));
    paths.any(|path| path.split('.').any(|step| step == "before"))
}

/// Reports a unique table in which the rows of two topics can have equal keys.
fn find_shard_collision(table: &TableDefinition, file: &JobFile) -> Option<Mistake> {
    let jobs = file.jobs.iter().filter(|job| job.table.as_ref() == Some(&table.name));
    let topics = BTreeSet::from_iter(jobs.clone().map(JobDefinition::get_topic));
    let origins = BTreeSet::from_iter(jobs.map(|job| list_origin_values(job, table)));
    let has_collision = table.model == TableModel::Unique && origins.len() < topics.len();
    has_collision.then(|| table.describe_shard_collision(&format!("{} topics", topics.len())))
}

/// The values of those key columns that are the same in all rows of `job`: literals, and the source's names.
fn list_origin_values(job: &JobDefinition, table: &TableDefinition) -> Vec<String> {
    let source = job.find_source_table();
    let mut values = Vec::new();
    for column in job.columns.iter().filter(|column| table.is_key_column(&column.name)) {
        if let [SqlToken::Text(literal) | SqlToken::Number(literal)] = &column.expression[..] {
            values.push(literal.clone());
        }
    }
    for (field, path) in job.list_fields().into_iter().zip(job.list_paths().unwrap_or_default()) {
        let origin = match path.trim_start_matches("$.").trim_start_matches("payload.") {
            "source.db" | "source.schema" | "__db" | "database" => source.as_ref().map(|name| name.schema.as_str()),
            "source.table" | "__table" | "table" => source.as_ref().map(|name| name.name.as_str()),
            _ => continue,
        };
        if table.is_key_column(field) {
            values.push(origin.unwrap_or(job.get_topic()).to_owned());
        }
    }
    values
}

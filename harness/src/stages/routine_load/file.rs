//! A user's `CREATE ROUTINE LOAD` statements.

use std::ops::Range;

use cdcbench_checker::TableName;

use super::keys::{self, BROKERS_KEY, OFFSET_END, OFFSETS_KEY, PARTITIONS_KEY, START_KEY, TOPIC_KEY};
use crate::input::BadInput;
use crate::stages::adapter::{SqlStatement, SqlToken};
use crate::stages::doris_sql::{DorisScript, ScriptStatement, SqlProperties};

pub(super) const CREATION_KEYWORDS: [&str; 3] = ["CREATE", "ROUTINE", "LOAD"];

pub(super) struct JobFile {
    pub script: DorisScript,
    pub jobs: Vec<JobDefinition>,
}

pub(super) struct JobDefinition {
    pub line: u64,
    pub name: String,
    /// `None` if each message names its table.
    pub table: Option<TableName>,
    pub merge_type: MergeType,
    /// What stands between the table and `PROPERTIES`, without comments.
    pub load_clauses: String,
    pub columns: Vec<LoadColumn>,
    pub delete_condition: Option<Vec<SqlToken>>,
    pub has_sequence_clause: bool,
    pub properties: SqlProperties,
    pub source_properties: SqlProperties,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum MergeType {
    Append,
    Merge,
    Delete,
}

pub(super) struct LoadColumn {
    pub name: String,
    /// Empty for a field of the message.
    pub expression: Vec<SqlToken>,
}

/// Also takes a file that has only Doris's tables or `SHOW LOAD`, which no other tool's format covers.
pub(super) fn is_job_file(text: &str) -> bool {
    let Ok(script) = DorisScript::parse(text) else {
        let words = Vec::from_iter(text.split_whitespace().map(str::to_uppercase));
        return words
            .windows(CREATION_KEYWORDS.len())
            .any(|window| window == CREATION_KEYWORDS);
    };
    let has_doris_table = script
        .tables
        .iter()
        .any(|table| !table.key.is_empty() || !table.properties.is_empty());
    let mut statements = script.statements.iter().map(|statement| &statement.sql);
    let creates_job = statements.clone().any(|sql| sql.starts_with(&CREATION_KEYWORDS));
    let shows_loads = statements.clone().any(|sql| sql.starts_with(&["SHOW", "LOAD"]));
    let moves_no_rows = statements.all(|sql| ["SHOW", "DROP", "ALTER"].iter().any(|verb| sql.starts_with(&[verb])));
    creates_job || (moves_no_rows && (has_doris_table || shows_loads))
}

impl JobFile {
    pub fn parse(text: &str) -> Result<Self, BadInput> {
        let script = DorisScript::parse(text)?;
        let statements = script.statements.iter();
        let creations = statements.filter(|statement| statement.sql.starts_with(&CREATION_KEYWORDS));
        let jobs = creations.map(JobDefinition::read).collect::<Result<_, _>>()?;
        Ok(Self { script, jobs })
    }
}

impl JobDefinition {
    fn read(statement: &ScriptStatement) -> Result<Self, BadInput> {
        let sql = &statement.sql;
        let (name, name_range) = statement.read_table_name(CREATION_KEYWORDS.len())?;
        let mut clauses_start = name_range.end;
        let mut table = None;
        if sql.has_keywords_at(clauses_start, &["ON"]) {
            let (written_name, range) = statement.read_table_name(clauses_start + 1)?;
            if range.len() > 1 {
                return Err(statement.describe_problem(
                    "Doris takes no database after ON; write `CREATE ROUTINE LOAD database.job ON table`",
                ));
            }
            table = Some(TableName::new(name.schema, written_name.name));
            clauses_start = range.end;
        }
        let source_index = sql.find_keywords(&["FROM", "KAFKA"]);
        let source_index = source_index.ok_or_else(|| statement.describe_problem("the job lacks FROM KAFKA"))?;
        let (source_properties, _) = statement.read_property_list(source_index)?;
        let mut clauses = clauses_start..(source_index - 2).max(clauses_start);
        let mut properties = SqlProperties::new();
        if let Some(index) = sql.find_keywords_in(clauses.clone(), &["PROPERTIES"]) {
            properties = statement.read_property_list(index)?.0;
            clauses.end = index - 1;
        }

        let has_clause = |keywords: &[&str]| sql.find_keywords_in(clauses.clone(), keywords).is_some();
        let merge_type = if has_clause(&["WITH", "MERGE"]) {
            MergeType::Merge
        } else if has_clause(&["WITH", "DELETE"]) {
            MergeType::Delete
        } else {
            MergeType::Append
        };
        let other_ranges = [0..clauses.start, clauses.end..sql.tokens.len()];
        let load_clauses = sql.replace_ranges(other_ranges.map(|range| (range, String::new())).into());
        Ok(Self {
            line: sql.line,
            name: name.name,
            table,
            merge_type,
            load_clauses: load_clauses.trim().to_owned(),
            columns: read_columns(sql, clauses.clone()),
            delete_condition: read_delete_condition(sql, clauses.clone()),
            has_sequence_clause: has_clause(&["ORDER", "BY"]),
            properties,
            source_properties,
        })
    }

    pub fn format_subject(&self) -> String {
        format!("line {}: job `{}`", self.line, self.name)
    }

    pub fn get_value(&self, key: &str) -> Option<&str> {
        let value = self.properties.get(key).or(self.source_properties.get(key));
        value.map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn has_value(&self, key: &str, expected: &str) -> bool {
        self.get_value(key)
            .is_some_and(|value| value.eq_ignore_ascii_case(expected))
    }

    pub fn get_topic(&self) -> &str {
        self.get_value(TOPIC_KEY).unwrap_or_default().trim()
    }

    /// As the file writes it: one entry for all partitions, or one for each.
    pub fn get_start_position(&self) -> Option<&str> {
        self.get_value(OFFSETS_KEY).or(self.get_value(START_KEY))
    }

    pub fn starts_at_end(&self) -> bool {
        let position = self.get_start_position().unwrap_or(OFFSET_END);
        position.to_uppercase().contains(OFFSET_END)
    }

    /// The table in a topic's name that ends with `DATABASE.TABLE`.
    pub fn find_source_table(&self) -> Option<TableName> {
        let mut parts = self.get_topic().rsplit('.');
        let table = parts.next()?;
        Some(TableName::new(parts.next()?, table))
    }

    /// The names in `COLUMNS` that have no expression.
    pub fn list_fields(&self) -> Vec<&str> {
        let fields = self.columns.iter().filter(|column| column.expression.is_empty());
        fields.map(|column| column.name.as_str()).collect()
    }

    /// `None` if `jsonpaths` is not a JSON array of strings.
    pub fn list_paths(&self) -> Option<Vec<String>> {
        serde_json::from_str(self.get_value("jsonpaths").unwrap_or("[]")).ok()
    }

    /// The JSON path that fills the name `field` of `COLUMNS`. Without `jsonpaths`, it is the member of that name.
    pub fn find_path(&self, field: &str) -> Option<String> {
        let index = self
            .list_fields()
            .iter()
            .position(|name| name.eq_ignore_ascii_case(field))?;
        match &self.list_paths()?[..] {
            [] => Some(format!("$.{field}")),
            paths => paths.get(index).cloned(),
        }
    }

    /// Whether `json_root`, a JSON path, or a field that is matched by name selects a member called `name`.
    pub fn reads_member(&self, name: &str) -> bool {
        let mut paths = self.list_paths().unwrap_or_default();
        if paths.is_empty() {
            paths.extend(self.list_fields().into_iter().map(str::to_owned));
        }
        paths.extend(self.get_value("json_root").map(str::to_owned));
        paths.iter().any(|path| path.split(['.', '[']).any(|step| step == name))
    }

    /// Each reason for which Doris rejects the statement.
    pub fn list_rejections(&self) -> Vec<String> {
        let job_checks = self
            .properties
            .iter()
            .map(|(key, value)| keys::check_job_property(key, value));
        let source_checks = self.source_properties.keys().map(|key| keys::check_source_key(key));
        let mut reasons = Vec::from_iter(job_checks.chain(source_checks).filter_map(Result::err));
        for key in [BROKERS_KEY, TOPIC_KEY] {
            if self.get_value(key).is_none() {
                reasons.push(format!("FROM KAFKA lacks `{key}`"));
            }
        }
        let count_items = |key| self.get_value(key).map(|list| list.split(',').count());
        if count_items(OFFSETS_KEY).is_some() && count_items(OFFSETS_KEY) != count_items(PARTITIONS_KEY) {
            reasons.push(format!(
                "`{OFFSETS_KEY}` needs one entry for each of `{PARTITIONS_KEY}`"
            ));
        }
        if (self.merge_type == MergeType::Merge) != self.delete_condition.is_some() {
            reasons.push("WITH MERGE and DELETE ON need each other".to_owned());
        }
        if self.table.is_none() && !self.columns.is_empty() {
            reasons.push("COLUMNS needs ON and a table".to_owned());
        }
        reasons
    }
}

fn read_delete_condition(sql: &SqlStatement, clauses: Range<usize>) -> Option<Vec<SqlToken>> {
    sql.split_list(clauses).into_iter().find_map(|clause| {
        let start = sql.find_keywords_in(clause.clone(), &["DELETE", "ON"])?;
        Some(sql.tokens.get(start..clause.end)?.to_vec())
    })
}

fn read_columns(sql: &SqlStatement, clauses: Range<usize>) -> Vec<LoadColumn> {
    let find_list = |clause| sql.find_parenthesized(sql.find_keywords_in(clause, &["COLUMNS"])?);
    let list = sql.split_list(clauses).into_iter().find_map(find_list);
    let read_column = |item: Range<usize>| {
        let tokens = &sql.tokens[sql.find_parenthesized(item.start).unwrap_or(item)];
        Some(LoadColumn {
            name: tokens.first()?.get_name()?.to_owned(),
            expression: tokens.get(2..).unwrap_or_default().to_vec(),
        })
    };
    let items = sql.split_list(list.unwrap_or_default());
    items.into_iter().filter_map(read_column).collect()
}

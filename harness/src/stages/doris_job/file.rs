//! A user's CREATE JOB statements.

use std::ops::Range;
use std::sync::LazyLock;

use cdcbench_checker::TableName;
use regex::Regex;

use crate::engine::Engine;
use crate::input::BadInput;
use crate::stages::doris_sql::{DorisScript, ScriptStatement, SqlProperties};
use crate::stages::jdbc_source::InsertSelect;

static JOB_KEYWORDS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?is)\bCREATE\s+JOB\b.*\bON\s+STREAMING\b").expect("a valid pattern"));

pub(super) struct JobFile {
    pub script: DorisScript,
    /// Never empty.
    pub jobs: Vec<FileJob>,
}

pub(super) struct FileJob {
    pub statement: ScriptStatement,
    pub properties: SqlProperties,
    /// In lower case, such as `mysql`.
    source_type: String,
    pub source_properties: SqlProperties,
    pub form: JobForm,
}

pub(super) enum JobForm {
    /// `FROM source TO DATABASE`.
    Database { name: String, properties: SqlProperties },
    /// `DO INSERT ... FROM cdc_stream(...)`. The ranges count tokens.
    Insert {
        insert: Box<InsertSelect>,
        /// From `DO` to the function's name.
        head_range: Range<usize>,
        tail_start: usize,
    },
}

pub(super) fn is_job_file(text: &str) -> bool {
    JOB_KEYWORDS.is_match(text)
}

impl JobFile {
    pub fn parse(text: &str) -> Result<Self, BadInput> {
        let script = DorisScript::parse(text)?;
        let creations = script.statements.iter().filter(|statement| is_job_creation(statement));
        let jobs: Vec<_> = creations.map(FileJob::read).collect::<Result<_, _>>()?;
        if jobs.is_empty() {
            return Err(BadInput::new("the file has no CREATE JOB ... ON STREAMING"));
        }
        Ok(Self { script, jobs })
    }
}

pub(super) fn is_job_creation(statement: &ScriptStatement) -> bool {
    statement.sql.starts_with(&["CREATE", "JOB"]) && statement.sql.find_keywords(&["ON", "STREAMING"]).is_some()
}

impl FileJob {
    fn read(statement: &ScriptStatement) -> Result<Self, BadInput> {
        let sql = &statement.sql;
        let mut body_index = sql.find_keywords(&["ON", "STREAMING"]).unwrap_or_default();
        let properties = match sql.find_keywords_in(0..body_index, &["PROPERTIES"]) {
            Some(index) => statement.read_property_list(index)?.0,
            None => SqlProperties::new(),
        };
        if sql.has_keywords_at(body_index, &["COMMENT"]) {
            body_index += 2;
        }
        let (source_type, source_properties, form) = if sql.has_keywords_at(body_index, &["FROM"]) {
            read_database_form(statement, body_index)?
        } else {
            read_insert_form(statement, body_index)?
        };
        Ok(Self {
            statement: statement.clone(),
            properties,
            source_type: source_type.to_lowercase(),
            source_properties,
            form,
        })
    }

    /// `None` for a source that no run has.
    pub fn find_engine(&self) -> Option<Engine> {
        match self.source_type.as_str() {
            "mysql" => Some(Engine::Mysql),
            "postgres" => Some(Engine::Postgres),
            _ => None,
        }
    }

    /// Empty if the job lacks it.
    pub fn get_source_property(&self, key: &str) -> &str {
        self.source_properties.get(key).map_or("", String::as_str)
    }

    /// Each source table that the job names, with its Doris table. Empty if it takes all tables of its database.
    pub fn list_tables(&self) -> Vec<(TableName, TableName)> {
        let schema = self.get_schema();
        let database = match &self.form {
            JobForm::Database { name, .. } => name,
            JobForm::Insert { insert, .. } => {
                let source = TableName::new(schema, self.get_source_property("table"));
                return vec![(source, insert.target.clone())];
            }
        };
        let pair_with_target = |name: &str| {
            let target_name = self.source_properties.get(&format!("table.{name}.target_table"));
            let target_name = target_name.map_or(name, |target_name| target_name.trim());
            (TableName::new(schema, name), TableName::new(database, target_name))
        };
        let names = self.get_source_property("include_tables").split(',').map(str::trim);
        names.filter(|name| !name.is_empty()).map(pair_with_target).collect()
    }

    /// The database of MySQL, or the schema of PostgreSQL.
    pub fn get_schema(&self) -> &str {
        let is_postgres = self.find_engine() == Some(Engine::Postgres);
        self.get_source_property(if is_postgres { "schema" } else { "database" })
    }
}

/// The source's type, its properties and the form.
type JobBody = (String, SqlProperties, JobForm);

fn read_database_form(statement: &ScriptStatement, from_index: usize) -> Result<JobBody, BadInput> {
    let sql = &statement.sql;
    let source_type = statement.read_table_name(from_index + 1)?.0.name;
    let (source_properties, list) = statement.read_property_list(from_index + 2)?;
    if !sql.has_keywords_at(list.end + 1, &["TO", "DATABASE"]) {
        return Err(statement.describe_problem("TO DATABASE must follow the source's properties"));
    }
    let (name, name_range) = statement.read_table_name(list.end + 3)?;
    let properties = if name_range.end < sql.tokens.len() {
        statement.read_property_list(name_range.end)?.0
    } else {
        SqlProperties::new()
    };
    let name = name.name;
    Ok((source_type, source_properties, JobForm::Database { name, properties }))
}

fn read_insert_form(statement: &ScriptStatement, do_index: usize) -> Result<JobBody, BadInput> {
    let insert = InsertSelect::read(statement, do_index + 1)?;
    let insert = insert.filter(|insert| statement.sql.has_keywords_at(insert.relation_index, &["cdc_stream"]));
    let insert = insert.ok_or_else(|| {
        statement.describe_problem("the job reads no database; write FROM ... TO DATABASE, or select from cdc_stream")
    })?;
    let list_index = insert.relation_index + 1;
    let (source_properties, list) = statement.read_property_list(list_index)?;
    let source_type = source_properties.get("type").cloned().unwrap_or_default();
    let form = JobForm::Insert {
        insert: Box::new(insert),
        head_range: do_index..list_index,
        tail_start: list.end + 1,
    };
    Ok((source_type, source_properties, form))
}

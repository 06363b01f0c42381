//! A user's LOAD LABEL statements.

use std::ops::Range;
use std::sync::LazyLock;

use cdcbench_checker::TableName;
use regex::Regex;

use crate::input::BadInput;
use crate::stages::adapter::{SqlStatement, SqlToken};
use crate::stages::doris_sql::{ScriptStatement, SqlProperties};
use crate::stages::pass_script::{LoadTarget, PassScript, ScriptLoad};

static LOAD_KEYWORDS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?is)\bLOAD\s+LABEL\b.*\bINFILE\b").expect("a valid pattern"));

pub(super) type LoadScript = PassScript<LoadStatement>;

pub(super) struct LoadStatement {
    pub statement: ScriptStatement,
    /// Of the job and of its tables.
    pub database: String,
    /// As written.
    pub label: String,
    pub file_groups: Vec<FileGroup>,
    /// Those after `WITH`, which name the storage.
    pub storage_properties: SqlProperties,
    pub properties: SqlProperties,
}

/// One `DATA INFILE` with its clauses.
pub(super) struct FileGroup {
    /// `APPEND`, `MERGE` or `DELETE`.
    pub merge_type: &'static str,
    pub paths: Vec<String>,
    pub table: String,
    /// In lower case.
    pub format: String,
    pub column_separator: Option<String>,
    pub line_delimiter: Option<String>,
    /// Empty if the files have the table's columns.
    pub field_names: Vec<String>,
    pub properties: SqlProperties,
    /// The tokens between the table's name and the group's properties.
    pub clause_range: Range<usize>,
}

pub(super) fn is_load_file(text: &str) -> bool {
    LOAD_KEYWORDS.is_match(text)
}

impl ScriptLoad for LoadStatement {
    fn read(statement: &ScriptStatement) -> Result<Option<Self>, BadInput> {
        let sql = &statement.sql;
        if !sql.starts_with(&["LOAD", "LABEL"]) {
            return Ok(None);
        }
        // A label can hold a scheduler's placeholder, such as `${day}`, so only its database is read.
        let list_index = (3..sql.tokens.len()).find(|&index| sql.has_symbol_at(index, "("));
        let group_list = list_index.and_then(|index| sql.find_parenthesized(index));
        let group_list = group_list.ok_or_else(|| statement.describe_problem("no parentheses follow the label"))?;
        let stated_database = sql.tokens[2].get_name().filter(|_| sql.has_symbol_at(3, "."));
        let read_group = |range| FileGroup::read(statement, range);
        let file_groups = sql.split_list(group_list.clone()).into_iter().map(read_group);

        let tail = group_list.end + 1..sql.tokens.len();
        let (properties, storage_end) = read_trailing_properties(statement, tail.clone())?;
        let storage_index = (tail.start..storage_end).find(|&index| sql.has_symbol_at(index, "("));
        let storage_list = storage_index
            .map(|index| statement.read_property_list(index))
            .transpose()?;
        Ok(Some(Self {
            statement: statement.clone(),
            database: stated_database.unwrap_or(&statement.database).to_owned(),
            label: sql.get_text(2..group_list.start - 1).to_owned(),
            file_groups: file_groups.collect::<Result<_, _>>()?,
            storage_properties: storage_list.unwrap_or_default().0,
            properties,
        }))
    }

    fn list_targets(&self) -> Vec<LoadTarget> {
        let describe_target = |group: &FileGroup| LoadTarget {
            line: self.statement.sql.line,
            table: self.get_table_name(group),
            applies_deletes: group.merge_type != "APPEND",
        };
        self.file_groups.iter().map(describe_target).collect()
    }
}

impl LoadStatement {
    pub fn get_table_name(&self, group: &FileGroup) -> TableName {
        TableName::new(&self.database, &group.table)
    }

    pub fn has_clause(&self, group: &FileGroup, keywords: &[&str]) -> bool {
        let sql = &self.statement.sql;
        sql.find_keywords_in(group.clause_range.clone(), keywords).is_some()
    }
}

impl FileGroup {
    fn read(statement: &ScriptStatement, range: Range<usize>) -> Result<Self, BadInput> {
        let sql = &statement.sql;
        let path_index = sql.find_keywords_in(range.clone(), &["DATA", "INFILE"]);
        let table_index = sql.find_keywords_in(range.clone(), &["INTO", "TABLE"]);
        let (path_index, table_index) = path_index.zip(table_index).ok_or_else(|| {
            statement.describe_problem("each part of a load must be DATA INFILE (...) INTO TABLE name")
        })?;
        let path_tokens = &sql.tokens[sql.find_parenthesized(path_index).unwrap_or_default()];
        let paths = Vec::from_iter(path_tokens.iter().filter_map(get_string));
        let is_stated = |keyword: &&str| sql.find_keywords_in(range.start..path_index, &[*keyword]).is_some();
        let (table, table_range) = statement.read_table_name(table_index)?;
        let (properties, clause_end) = read_trailing_properties(statement, table_range.end..range.end)?;

        let clause_range = table_range.end..clause_end;
        let read_argument = |keywords: &[&str]| {
            let token = sql.tokens.get(sql.find_keywords_in(clause_range.clone(), keywords)?)?;
            get_string(token).or(token.get_name().map(str::to_owned))
        };
        // Without FORMAT AS, Doris goes by the file's extension.
        let has_extension = |extension: &&str| paths.iter().any(|path| path.ends_with(&format!(".{extension}")));
        let default_format = ["json", "orc", "parquet"]
            .into_iter()
            .find(has_extension)
            .unwrap_or("csv");
        Ok(Self {
            merge_type: ["MERGE", "DELETE"].into_iter().find(is_stated).unwrap_or("APPEND"),
            table: table.name,
            format: read_argument(&["FORMAT", "AS"])
                .unwrap_or(default_format.into())
                .to_lowercase(),
            column_separator: read_argument(&["COLUMNS", "TERMINATED", "BY"]),
            line_delimiter: read_argument(&["LINES", "TERMINATED", "BY"]),
            field_names: read_field_names(sql, clause_range.clone()),
            paths,
            properties,
            clause_range,
        })
    }

    pub fn is_enabled(&self, key: &str) -> bool {
        self.properties
            .get(key)
            .is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }
}

fn get_string(token: &SqlToken) -> Option<String> {
    match token {
        SqlToken::Text(text) => Some(text.clone()),
        _ => None,
    }
}

/// The `PROPERTIES` in `range`, and the index at which that clause starts or else the range ends.
fn read_trailing_properties(
    statement: &ScriptStatement,
    range: Range<usize>,
) -> Result<(SqlProperties, usize), BadInput> {
    match statement.sql.find_keywords_in(range.clone(), &["PROPERTIES"]) {
        Some(index) => Ok((statement.read_property_list(index)?.0, index - 1)),
        None => Ok((SqlProperties::new(), range.end)),
    }
}

/// The list of fields follows the clauses of the format, and is the only list there that no keyword introduces.
fn read_field_names(sql: &SqlStatement, clause_range: Range<usize>) -> Vec<String> {
    const LATER_CLAUSES: [&[&str]; 5] = [&["FROM", "PATH"], &["SET"], &["FILTER"], &["WHERE"], &["DELETE"]];
    let find_clause = |keywords: &[&str]| sql.find_keywords_in(clause_range.clone(), keywords);
    let end_index = LATER_CLAUSES.into_iter().filter_map(find_clause).min();
    let starts_list = |&index: &usize| {
        let follows_keyword = ["PARTITION", "PARTITIONS"]
            .iter()
            .any(|word| sql.has_keywords_at(index - 1, &[word]));
        sql.has_symbol_at(index, "(") && !follows_keyword
    };
    let list_index = (clause_range.start..end_index.unwrap_or(clause_range.end)).find(starts_list);
    let list = list_index.and_then(|index| sql.find_parenthesized(index));
    let names = sql.tokens[list.unwrap_or_default()]
        .iter()
        .filter_map(SqlToken::get_name);
    names.map(str::to_owned).collect()
}

//! A user's statements: the INSERTs that read one catalog, and perhaps its CREATE CATALOG.

use std::ops::Range;
use std::sync::LazyLock;

use cdcbench_checker::TableName;
use regex::Regex;

use crate::database::Protocol;
use crate::input::BadInput;
use crate::stages::adapter::{DeclaredRoute, FileMapping};
use crate::stages::doris_sql::{ScriptStatement, SqlProperties};
use crate::stages::jdbc_source::{InsertSelect, find_url_protocol};
use crate::stages::pass_script::{LoadTarget, PassScript, ScriptLoad};

/// Flink SQL also creates catalogs, but has no `jdbc_url`.
static CATALOG_CREATION: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?is)\bCREATE\s+CATALOG\b.*jdbc_url").expect("a valid pattern"));
static THREE_PART_SOURCE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\bINSERT\s+(INTO|OVERWRITE)\b[^;]*\bFROM\s+[\w`]+\.[\w`]+\.[\w`]").expect("a valid pattern")
});
static OTHER_FORMATS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)'connector'|\b(ON\s+STREAMING|LOAD\s+LABEL|ROUTINE\s+LOAD|CREATE\s+CATALOG)\b")
        .expect("a valid pattern")
});

pub(super) struct CatalogFile {
    /// Of the CREATE CATALOG. Without one, a run gives the catalog only its connection.
    pub creation_line: Option<u64>,
    pub name: String,
    pub properties: SqlProperties,
    pub script: PassScript<CatalogStatement>,
}

pub(super) enum CatalogStatement {
    Create {
        line: u64,
        name: String,
        properties: SqlProperties,
    },
    /// The run drops its own catalog before it creates it.
    Drop,
    Refresh,
    Insert(Box<InsertSelect>),
}

pub(super) fn is_catalog_file(text: &str) -> bool {
    CATALOG_CREATION.is_match(text) || (THREE_PART_SOURCE.is_match(text) && !OTHER_FORMATS.is_match(text))
}

impl ScriptLoad for CatalogStatement {
    fn read(statement: &ScriptStatement) -> Result<Option<Self>, BadInput> {
        let sql = &statement.sql;
        if sql.starts_with(&["DROP", "CATALOG"]) {
            return Ok(Some(Self::Drop));
        }
        if ["CATALOG", "DATABASE", "TABLE"]
            .iter()
            .any(|object| sql.starts_with(&["REFRESH", object]))
        {
            return Ok(Some(Self::Refresh));
        }
        if !sql.starts_with(&["CREATE", "CATALOG"]) {
            let is_job = sql.starts_with(&["CREATE", "JOB"]) && sql.find_keywords(&["ON", "SCHEDULE"]).is_some();
            let insert_index = sql.find_keywords(&["DO"]).filter(|_| is_job).unwrap_or(0);
            return Ok(InsertSelect::read(statement, insert_index)?.map(|insert| Self::Insert(Box::new(insert))));
        }
        let name_index = sql.find_keywords(&["IF", "NOT", "EXISTS"]).unwrap_or(2);
        let list_index = sql.find_keywords(&["PROPERTIES"]).unwrap_or(sql.tokens.len());
        let (properties, _) = statement.read_property_list(list_index)?;
        let remove_prefix = |(key, value): (String, String)| (key.trim_start_matches("jdbc.").to_owned(), value);
        Ok(Some(Self::Create {
            line: sql.line,
            name: statement.read_table_name(name_index)?.0.name,
            properties: properties.into_iter().map(remove_prefix).collect(),
        }))
    }

    fn list_targets(&self) -> Vec<LoadTarget> {
        let Self::Insert(insert) = self else { return Vec::new() };
        vec![LoadTarget {
            line: insert.statement.sql.line,
            table: insert.target.clone(),
            applies_deletes: insert.overwrites,
        }]
    }
}

impl CatalogFile {
    pub fn parse(text: &str) -> Result<Self, BadInput> {
        let script = PassScript::<CatalogStatement>::parse(text)?;
        let mut creation = None;
        let mut first_relation = None;
        for (_, statement) in script.list_loads() {
            match statement {
                CatalogStatement::Create { line, .. } if creation.is_some() => {
                    return Err(BadInput(format!(
                        "line {line}: the file has a second CREATE CATALOG; give one, with the INSERTs that read it"
                    )));
                }
                CatalogStatement::Create { line, name, properties } => {
                    creation = Some((Some(*line), name.clone(), properties.clone()));
                }
                CatalogStatement::Insert(insert) if first_relation.is_none() => {
                    first_relation = insert.statement.sql.read_name(insert.relation_index);
                }
                _ => {}
            }
        }
        let (creation_line, name, properties) = creation.unwrap_or_else(|| {
            let name = match first_relation {
                Some((mut parts, _)) if parts.len() == 3 && parts[0] != "internal" => parts.remove(0),
                _ => "CATALOG".to_owned(),
            };
            (None, name, SqlProperties::new())
        });
        Ok(Self {
            creation_line,
            name,
            properties,
            script,
        })
    }

    /// Fails if a run cannot rebind the file.
    pub fn check_runnable(self) -> Result<Self, BadInput> {
        self.script.check_statements()?;
        if let Some(line) = self.creation_line.filter(|_| self.find_protocol().is_none()) {
            return Err(BadInput(format!(
                "line {line}: `jdbc_url` must start with jdbc:mysql, jdbc:mariadb or jdbc:postgresql"
            )));
        }
        if self.list_inserts().is_empty() {
            return Err(BadInput::new("the file has no INSERT ... SELECT"));
        }
        for (_, insert) in self.list_inserts() {
            self.read_source(insert)?;
        }
        Ok(self)
    }

    pub fn find_protocol(&self) -> Option<Protocol> {
        find_url_protocol(self.properties.get("jdbc_url")?)
    }

    /// Each with its index among the script's steps.
    pub fn list_inserts(&self) -> Vec<(usize, &InsertSelect)> {
        let mut inserts = Vec::new();
        for (step_index, statement) in self.script.list_loads() {
            if let CatalogStatement::Insert(insert) = statement {
                inserts.push((step_index, &**insert));
            }
        }
        inserts
    }

    /// The table that `insert` reads, and the range of its name with the catalog's.
    pub fn read_source(&self, insert: &InsertSelect) -> Result<(TableName, Range<usize>), BadInput> {
        let (parts, range) = insert
            .statement
            .sql
            .read_name(insert.relation_index)
            .unwrap_or_default();
        match &parts[..] {
            [catalog, database, table] if *catalog == self.name => {
                insert.check_single_relation(range.end)?;
                Ok((TableName::new(database, table), range))
            }
            _ => Err(insert.statement.describe_problem(&format!(
                "a run must know which table this INSERT reads; write it as {}.DATABASE.TABLE",
                self.name
            ))),
        }
    }

    pub fn describe_mapping(&self) -> FileMapping {
        let mut routes = Vec::new();
        for (step_index, insert) in self.list_inserts() {
            let source = self.read_source(insert).ok().filter(|_| insert.copies_rows_unchanged());
            let Some((source, _)) = source else {
                let line = insert.statement.sql.line;
                return FileMapping::Undeclared {
                    reason: format!("the INSERT on line {line} of the file filters rows or computes values"),
                };
            };
            let target = self.script.find_final_table(step_index, &insert.target);
            routes.push(DeclaredRoute::from_table(&source, target));
        }
        FileMapping::Declared(routes)
    }
}

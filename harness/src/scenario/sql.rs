//! A scenario's SQL, written in place or kept in files.

use std::collections::BTreeMap;
use std::path::Path;

use clap::ValueEnum;

use super::per_source::PerSource;
use crate::engine::script::{self, Statement};
use crate::engine::{Engine, remove_database_name};
use crate::input::BadInput;

#[derive(Clone, Debug)]
pub struct Sql {
    written: Written,
    /// Filled by [`Self::resolve`]. An engine with no entry has nothing to run.
    scripts: BTreeMap<Engine, Script>,
}

#[derive(Clone, Debug)]
enum Written {
    Text(PerSource),
    File(PerSource),
}

#[derive(Clone, Debug)]
struct Script {
    origin: String,
    text: String,
}

impl Sql {
    /// From the keys `sql` and `sql_file`, of which at most one may be given.
    pub(super) fn from_keys(sql: Option<PerSource>, sql_file: Option<PerSource>) -> Result<Option<Self>, BadInput> {
        let written = match (sql, sql_file) {
            (Some(_), Some(_)) => return Err(BadInput::new("give `sql` or `sql_file`, not both")),
            (text, file) => text.map(Written::Text).or(file.map(Written::File)),
        };
        Ok(written.map(|written| Self {
            written,
            scripts: BTreeMap::new(),
        }))
    }

    pub(super) fn resolve(
        &mut self,
        scenario: &Path,
        read: &dyn Fn(&Path) -> Result<String, BadInput>,
    ) -> Result<(), BadInput> {
        for &engine in Engine::value_variants() {
            let script = match &self.written {
                Written::Text(texts) => texts.of(engine).map(|text| Script {
                    origin: format!("SQL in {}", scenario.display()),
                    text: text.to_owned(),
                }),
                Written::File(names) => match names.of(engine).map(|name| scenario.with_file_name("").join(name)) {
                    Some(path) => {
                        let text =
                            read(&path).map_err(|e| BadInput(format!("{}: sql_file {e}", scenario.display())))?;
                        Some(Script {
                            origin: path.display().to_string(),
                            text,
                        })
                    }
                    None => None,
                },
            };
            self.scripts.extend(script.map(|script| (engine, script)));
        }
        Ok(())
    }

    pub fn statements(&self, engine: Engine) -> Result<Vec<Statement>, BadInput> {
        self.statements_in(engine, engine)
    }

    /// What is written for runs from `source`, split as `dialect` would.
    pub fn statements_in(&self, source: Engine, dialect: Engine) -> Result<Vec<Statement>, BadInput> {
        let Some(Script { text, .. }) = self.scripts.get(&source) else {
            return Ok(Vec::new());
        };
        let statements = script::split(text, dialect)
            .map_err(|error| BadInput(format!("{}: {error}", self.place(source, error.line))))?;
        // A file is often an application's own schema script, which cannot know the name of the run's database.
        let is_mysql_file = matches!(self.written, Written::File(_)) && !dialect.has_nested_schemas();
        Ok(if is_mysql_file {
            remove_database_name(statements)
        } else {
            statements
        })
    }

    /// The SQL for each engine that has any.
    pub(super) fn list_scripts(&self) -> impl Iterator<Item = (Engine, &str)> {
        self.scripts
            .iter()
            .map(|(engine, script)| (*engine, script.text.as_str()))
    }

    /// Names a line of the SQL in a message.
    pub fn place(&self, source: Engine, line: usize) -> String {
        let origin = self.scripts.get(&source).map_or("SQL", |script| &script.origin);
        match self.written {
            Written::File(_) => format!("{origin}:{line}"),
            Written::Text(_) => format!("line {line} of the {origin}"),
        }
    }
}

//! Reads the user's job: which tables each item of `job.content` reads and loads.

use std::path::Path;
use std::sync::LazyLock;

use cdcbench_checker::TableName;
use cdcbench_pipeline_config::secret;
use regex::{Captures, Regex};
use serde_json::Value;

use super::connections::{ReaderPlugin, WRITER_PLUGIN};
use super::statements::{ReaderQuery, WriterStatement, is_filter, parse_table_name};
use crate::database::Protocol;
use crate::engine::Engine;
use crate::input::{self, BadInput};
use crate::stages::adapter::{DeclaredRoute, FileMapping};

const MAX_EXPANDED_TABLES: u32 = 10_000;

pub(super) struct JobFile {
    /// Names it in messages.
    pub origin: String,
    pub document: Value,
    pub items: Vec<JobItem>,
}

pub(super) struct JobItem {
    pub plugin: ReaderPlugin,
    pub connections: Vec<ReaderConnection>,
    /// Whether it reads only some rows of a table.
    pub is_filtered: bool,
    pub loaded_table: TableName,
    pub pre_statements: Vec<WriterStatement>,
    pub post_statements: Vec<WriterStatement>,
}

/// It has either tables or queries.
pub(super) struct ReaderConnection {
    pub url: JdbcUrl,
    pub tables: Vec<TableName>,
    pub queries: Vec<ReaderQuery>,
}

#[derive(Default)]
pub(super) struct JdbcUrl {
    /// Empty if it names none.
    pub database: String,
    pub parameters: Vec<(String, String)>,
}

pub(super) fn is_job(text: &str) -> bool {
    ["\"job\"", "\"content\"", "\"reader\""]
        .iter()
        .all(|key| text.contains(key))
}

/// DataX accepts comments. It also replaces a `${variable}` outside a string, which becomes a string here.
pub(super) fn parse_document(text: &str) -> Result<Value, String> {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?s)(?<string>"(?:[^"\\]|\\.)*")|\$\{?(?<variable>[\w.]+)\}?|//[^\n]*|/\*.*?\*/"#)
            .expect("a valid pattern")
    });
    let convert_token = |found: &Captures| match (found.name("string"), found.name("variable")) {
        (Some(string), _) => string.as_str().to_owned(),
        (_, Some(variable)) => format!("\"${{{}}}\"", variable.as_str()),
        // A comment keeps its lines, for the position in an error.
        _ => found[0].matches('\n').collect(),
    };
    let json = TOKEN.replace_all(text, convert_token);
    let document: Value = serde_json::from_str(&json).map_err(|error| format!("not valid JSON: {error}"))?;
    if list_entries(&document["job"]["content"]).is_empty() {
        return Err("`job.content` lists no reader and writer".to_owned());
    }
    Ok(document)
}

/// A string without its quotes, and any other value as JSON.
pub(super) fn format_value(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Empty unless `value` is an array.
pub(super) fn list_entries(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The strings that are not blank, in an array or alone.
pub(super) fn list_texts(value: &Value) -> Vec<&str> {
    let texts = list_entries(value).iter().chain([value]).filter_map(Value::as_str);
    texts.map(str::trim).filter(|text| !text.is_empty()).collect()
}

impl JobFile {
    pub fn read(path: &Path) -> Result<Self, BadInput> {
        Self::parse(&input::read_text(path)?, &path.display().to_string())
    }

    pub fn parse(text: &str, origin: &str) -> Result<Self, BadInput> {
        let document = parse_document(text).map_err(|cause| BadInput(format!("{origin}: {cause}")))?;
        let mut items = Vec::new();
        for (index, item) in list_entries(&document["job"]["content"]).iter().enumerate() {
            let describe_error = |cause| BadInput(format!("{origin}: job.content[{index}]: {cause}"));
            items.push(JobItem::parse(item).map_err(describe_error)?);
        }
        Ok(Self {
            origin: origin.to_owned(),
            document,
            items,
        })
    }

    pub fn can_read(&self, engine: Engine) -> bool {
        let protocol = engine.get_dialect().protocol;
        self.items.iter().all(|item| item.plugin.get_protocol() == protocol)
    }

    pub fn describe_mapping(&self) -> FileMapping {
        if self.items.iter().any(|item| item.is_filtered) {
            let reason = format!("{} reads only the rows that a condition selects", self.origin);
            return FileMapping::Undeclared { reason };
        }
        let mut routes = Vec::new();
        for item in &self.items {
            let target = self.find_final_table(&item.loaded_table);
            for source in item.list_source_tables() {
                let route = DeclaredRoute::from_table(source, target.clone());
                if !routes.contains(&route) {
                    routes.push(route);
                }
            }
        }
        FileMapping::Declared(routes)
    }

    /// The table that `loaded_table` replaces if it is a staging table, or else itself.
    pub fn find_final_table<'a>(&'a self, loaded_table: &'a TableName) -> &'a TableName {
        let mut statements = self.items.iter().flat_map(|item| &item.post_statements);
        let swap = statements.find(|statement| statement.replacement.as_ref() == Some(loaded_table));
        swap.map_or(loaded_table, |statement| &statement.table)
    }
}

impl JobItem {
    fn parse(item: &Value) -> Result<Self, String> {
        let reader = &item["reader"]["parameter"];
        let writer = &item["writer"]["parameter"];
        for password in [reader, writer]
            .iter()
            .flat_map(|parameters| list_texts(&parameters["password"]))
        {
            secret::register(password);
        }
        let plugin = ReaderPlugin::ALL
            .into_iter()
            .find(|plugin| item["reader"]["name"] == plugin.get_name())
            .ok_or("the reader must be mysqlreader, mariadbreader or postgresqlreader")?;
        if item["writer"]["name"] != WRITER_PLUGIN {
            return Err(format!("the writer must be {WRITER_PLUGIN}"));
        }
        if !list_entries(&item["transformer"]).is_empty() {
            return Err("a `transformer` can run code, and its results cannot be checked; remove it".to_owned());
        }
        let connections = list_entries(&reader["connection"])
            .iter()
            .map(|connection| ReaderConnection::parse(connection, plugin.get_protocol()))
            .collect::<Result<Vec<_>, _>>()?;
        if connections.is_empty() {
            return Err("the reader has no `connection`".to_owned());
        }

        let target = &writer["connection"][0];
        let ([database], [table_name, ..]) = (
            &list_texts(&target["selectedDatabase"])[..],
            &list_texts(&target["table"])[..],
        ) else {
            return Err("the writer's `connection[0]` needs `selectedDatabase` and `table`".to_owned());
        };
        let mut session_database = JdbcUrl::parse(&target["jdbcUrl"]).database;
        if session_database.is_empty() {
            session_database = database.to_string();
        }
        let parse_statements = |key: &str| -> Result<Vec<_>, String> {
            let parse = |(index, sql): (usize, &str)| {
                let statement = WriterStatement::parse(&sql.replace("@table", table_name), &session_database);
                statement.map_err(|cause| format!("{key}[{index}]: {cause}"))
            };
            list_texts(&writer[key]).into_iter().enumerate().map(parse).collect()
        };
        let has_reader_filter = list_texts(&reader["where"]).into_iter().any(is_filter);
        let mut queries = connections.iter().flat_map(|connection| &connection.queries);
        Ok(Self {
            plugin,
            is_filtered: queries.any(|query| query.is_filtered) || has_reader_filter,
            connections,
            loaded_table: TableName::new(*database, *table_name),
            pre_statements: parse_statements("preSql")?,
            post_statements: parse_statements("postSql")?,
        })
    }

    pub fn list_source_tables(&self) -> impl Iterator<Item = &TableName> {
        self.connections.iter().flat_map(|connection| {
            let queried_tables = connection.queries.iter().map(|query| &query.table);
            connection.tables.iter().chain(queried_tables)
        })
    }
}

impl ReaderConnection {
    fn parse(connection: &Value, protocol: Protocol) -> Result<Self, String> {
        let url = JdbcUrl::parse(&connection["jdbcUrl"]);
        let current_schema = url.parameters.iter().find(|(name, _)| name == "currentSchema");
        let default_schema = match protocol {
            Protocol::Mysql => url.database.as_str(),
            Protocol::Postgres => current_schema.map_or("public", |(_, schema)| schema.as_str()),
        };
        let mut tables = Vec::new();
        for entry in list_texts(&connection["table"]).iter().flat_map(|list| list.split(',')) {
            for text in expand_range(entry.trim())? {
                tables.push(parse_table_name(&text, default_schema, protocol)?);
            }
        }
        let queries = list_texts(&connection["querySql"])
            .into_iter()
            .map(|sql| ReaderQuery::parse(sql, default_schema, protocol))
            .collect::<Result<Vec<_>, _>>()?;
        if tables.is_empty() == queries.is_empty() {
            return Err("each `connection` of the reader needs either `table` or `querySql`".to_owned());
        }
        let mut names = tables.iter().chain(queries.iter().map(|query| &query.table));
        if let Some(table) = names.find(|table| table.schema.is_empty()) {
            return Err(format!("the reader's `jdbcUrl` names no database for `{}`", table.name));
        }
        Ok(Self { url, tables, queries })
    }
}

/// DataX reads `orders_[00-03]` as four tables. The numbers are as wide as the first.
fn expand_range(entry: &str) -> Result<Vec<String>, String> {
    static RANGE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"^(.*)\[([0-9]{1,9})-([0-9]{1,9})\](.*)$").expect("a valid pattern"));
    let Some((_, [prefix, first_text, last_text, suffix])) = RANGE.captures(entry).map(|found| found.extract::<4>())
    else {
        return Ok(vec![entry.to_owned()]);
    };
    let [first, last] = [first_text, last_text].map(|text| text.parse::<u32>().expect("nine digits fit"));
    if first > last || last - first >= MAX_EXPANDED_TABLES {
        return Err(format!(
            "`{entry}` must count up, through at most {MAX_EXPANDED_TABLES} tables"
        ));
    }
    let width = first_text.len();
    Ok(Vec::from_iter(
        (first..=last).map(|number| format!("{prefix}{number:0width$}{suffix}")),
    ))
}

impl JdbcUrl {
    /// Of a list, DataX uses the first that answers, and they are replicas.
    pub fn parse(value: &Value) -> Self {
        let Some((_, location)) = list_texts(value).first().and_then(|url| url.split_once("://")) else {
            return Self::default();
        };
        let (path, query) = location.split_once('?').unwrap_or((location, ""));
        let parameters = query.split('&').filter_map(|parameter| parameter.split_once('='));
        Self {
            database: path.split_once('/').map_or("", |(_, database)| database).to_owned(),
            parameters: Vec::from_iter(parameters.map(|(name, value)| (name.to_owned(), value.to_owned()))),
        }
    }
}

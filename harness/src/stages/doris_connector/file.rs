//! The user's configuration of the connector, and what it says about its tables.

use std::path::Path;

use cdcbench_checker::TableName;

use super::CONNECTOR_CLASS;
use super::keys::{DATABASE_KEY, MAP_KEY, SCHEMAS_KEY};
use crate::input::{self, BadInput};
use crate::stages::adapter::{DeclaredRoute, FileMapping};
use crate::stages::edited_properties::has_value;
use crate::stages::kafka_connect::{CLASS_KEY, Properties, list_items, parse_connector_file};

pub(super) const EMPTY_DATABASE_MESSAGE: &str = "`doris.database` is empty; release 26.1 takes each load's database only \
                                                 from there, even if the topic map names one, so give each database a \
                                                 connector of its own";

pub(super) struct SinkFile {
    /// Names it in messages.
    pub origin: String,
    /// The connector reads its keys in either case, so they are in lower case here.
    pub properties: Properties,
}

impl SinkFile {
    pub fn read(path: &Path) -> Result<Self, BadInput> {
        let origin = path.display().to_string();
        let file = Self::parse(&input::read_text(path)?);
        let file = file.map_err(|error| BadInput(format!("{origin}: {error}")))?;
        if file.get_value(DATABASE_KEY).is_none() {
            return Err(BadInput(format!("{origin}: {EMPTY_DATABASE_MESSAGE}")));
        }
        Ok(Self { origin, ..file })
    }

    pub fn parse(text: &str) -> Result<Self, BadInput> {
        let properties = parse_connector_file(text)?;
        let class = &properties[CLASS_KEY];
        if ![CONNECTOR_CLASS, "DorisSinkConnector", "DorisSink"].contains(&class.as_str()) {
            return Err(BadInput::unknown("`connector.class`", class, [CONNECTOR_CLASS]));
        }
        let to_lowercase = |(key, value): (String, String)| (key.to_lowercase(), value);
        Ok(Self {
            origin: "the file".to_owned(),
            properties: properties.into_iter().map(to_lowercase).collect(),
        })
    }

    pub fn get_value(&self, key: &str) -> Option<&str> {
        let value = self.properties.get(key);
        value.map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn needs_schemas(&self) -> bool {
        !has_value(&self.properties, SCHEMAS_KEY, "false")
    }

    /// Each topic with its table. `None` if the connector would reject the map.
    pub fn parse_topic_map(&self) -> Option<Vec<(&str, &str)>> {
        list_items(self.get_value(MAP_KEY)?).map(parse_map_entry).collect()
    }

    /// An expression that cannot be evaluated counts as a match.
    pub fn is_subscribed(&self, topic: &str) -> bool {
        if let Some(topics) = self.get_value("topics") {
            return list_items(topics).any(|listed_topic| listed_topic == topic);
        }
        let pattern = self.get_value("topics.regex").unwrap_or_default();
        let regex = fancy_regex::Regex::new(&format!("^(?:{pattern})$"));
        regex.and_then(|regex| regex.is_match(topic)).unwrap_or(true)
    }

    /// Each source table with its Doris table. The error says what the file leaves open.
    pub fn list_routes(&self) -> Result<Vec<(TableName, TableName)>, String> {
        let database = self.get_value(DATABASE_KEY).ok_or(EMPTY_DATABASE_MESSAGE)?;
        let mut topic_map = self.parse_topic_map().unwrap_or_default();
        topic_map.retain(|(topic, _)| self.is_subscribed(topic));
        if topic_map.is_empty() {
            return Err(format!("`{MAP_KEY}` maps none of the topics that the connector reads"));
        }
        let parse_route = |(topic, table): (&str, &str)| {
            let source = parse_row_topic(topic);
            let source = source.ok_or_else(|| format!("the topic `{topic}` is not PREFIX.DATABASE.TABLE"))?;
            Ok((source, TableName::new(database, table)))
        };
        topic_map.into_iter().map(parse_route).collect()
    }

    pub fn describe_mapping(&self) -> FileMapping {
        match self.list_routes() {
            Ok(routes) => {
                let declare_route = |(source, target)| DeclaredRoute::from_table(&source, target);
                FileMapping::Declared(routes.into_iter().map(declare_route).collect())
            }
            Err(reason) => FileMapping::Undeclared {
                reason: format!("{}: {reason}", self.origin),
            },
        }
    }
}

fn parse_map_entry(entry: &str) -> Option<(&str, &str)> {
    match Vec::from_iter(entry.split(':').map(str::trim))[..] {
        [topic, table] if !topic.is_empty() && !table.is_empty() => Some((topic, table)),
        _ => None,
    }
}

/// The source table of a topic that Debezium has named.
pub(super) fn parse_row_topic(topic: &str) -> Option<TableName> {
    match Vec::from_iter(topic.rsplitn(3, '.'))[..] {
        [table, schema, _prefix] => Some(TableName::new(schema, table)),
        _ => None,
    }
}

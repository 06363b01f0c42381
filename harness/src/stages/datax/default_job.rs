//! The job of a pass for which the user gave no file.

use serde_json::{Value, json};

use super::connections::{Connections, ReaderPlugin};
use super::settings::{CHANNEL, apply_settings, list_effective_settings};
use crate::database::Protocol;
use crate::model::{ColumnType, SourceTable};
use crate::stages::adapter::Settings;
use crate::stages::schedule::{SourceQuery, TableCopy};

/// DataX takes the first driver whose name has this. Its default, 5.1, is from before MySQL 8.
const MYSQL_DRIVER_VERSION: &str = "8.4";

pub(super) struct DefaultJob {
    connections: Connections,
    settings: Settings,
}

impl DefaultJob {
    pub fn new(connections: Connections, requested: &Settings) -> Self {
        Self {
            connections,
            settings: list_effective_settings(None, requested),
        }
    }

    /// It has an item for each source table. DataX runs them one after another.
    pub fn build_job(&self, copies: &[TableCopy]) -> Value {
        let mut items = Vec::new();
        for copy in copies {
            let column_names = Vec::from_iter(copy.table.columns.iter().map(|column| column.source.name.as_str()));
            let mut writer = self.connections.build_writer(&copy.destination);
            writer["parameter"]["column"] = json!(column_names);
            for query in &copy.queries {
                items.push(json!({"reader": self.build_reader(query), "writer": writer}));
            }
        }
        let mut job = json!({
            // It becomes the zone of a PostgreSQL session, which prints the instants in arrays and ranges.
            "common": {"column": {"timeZone": "UTC"}},
            "job": {"setting": {"errorLimit": {"record": 0}}, "content": items},
        });
        apply_settings(&mut job, &self.settings);
        job
    }

    fn build_reader(&self, query: &SourceQuery) -> Value {
        let binding = &self.connections.binding;
        let (plugin, parameters) = match binding.source.engine.get_dialect().protocol {
            Protocol::Mysql => (ReaderPlugin::Mysql, vec!["characterEncoding=UTF-8".to_owned()]),
            Protocol::Postgres => (ReaderPlugin::Postgres, Vec::new()),
        };
        let database = binding.namespace.main_database();
        let url = self.connections.format_source_url(plugin, &database, parameters);
        let connection = json!({"jdbcUrl": [url], "table": [query.quoted_table]});
        let mut reader = self.connections.build_reader(plugin, vec![connection]);
        reader["parameter"]["column"] = json!(query.expressions);
        if plugin == ReaderPlugin::Mysql {
            reader["parameter"]["driverVersion"] = MYSQL_DRIVER_VERSION.into();
        }
        let has_several_channels = self.settings[CHANNEL] != "1";
        if let Some(column_name) = find_split_column(&query.table).filter(|_| has_several_channels) {
            reader["parameter"]["splitPk"] = column_name.into();
        }
        reader
    }
}

/// DataX splits a table by the range of one integer column, whose name it does not quote.
fn find_split_column(table: &SourceTable) -> Option<&str> {
    let key_name = table.key.first()?;
    let column = table.columns.iter().find(|column| column.name == *key_name)?;
    let is_integer = matches!(column.column_type, ColumnType::Integer { .. });
    let is_plain_name = key_name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    (is_integer && is_plain_name).then_some(key_name.as_str())
}

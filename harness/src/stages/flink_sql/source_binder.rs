//! Gives each source table of a script its own connection to the run's database or Kafka.

use cdcbench_checker::TableName;

use super::source_options::{
    DATABASE_KEY, SCHEMA_KEY, SERVER_ID_KEY, SourceKind, TABLE_KEY, TablePattern, format_alternatives,
};
use crate::engine::list_source_tls_options;
use crate::input::BadInput;
use crate::model::{Binding, KafkaClient, KafkaLink, SOURCE_PASSWORD_VARIABLE};
use crate::stages::Publication;
use crate::stages::adapter::Settings;

pub(super) struct SourceBinder<'a> {
    binding: &'a Binding,
    source_count: u32,
    used_server_id_count: u32,
}

impl<'a> SourceBinder<'a> {
    pub fn new(binding: &'a Binding) -> Self {
        Self {
            binding,
            source_count: 0,
            used_server_id_count: 0,
        }
    }

    /// `pattern` has the run's names. MariaDB and MySQL need a server id for each parallel reader.
    pub fn bind_database(&mut self, pattern: &TablePattern, server_id_count: u32) -> Result<Settings, BadInput> {
        let source = &self.binding.source;
        self.source_count += 1;
        let mut options = build_settings([
            ("hostname", source.address.host.clone()),
            ("port", source.address.port.to_string()),
            ("username", source.account.user.clone()),
            ("password", format!("${{{SOURCE_PASSWORD_VARIABLE}}}")),
            (TABLE_KEY, pattern.table.clone()),
        ]);
        let kind = SourceKind::from_engine(source.engine);
        let tls_options = list_source_tls_options(source.engine, &source.tls).into_iter();
        options.extend(tls_options.filter(|(key, _)| kind.classify_option(key).is_ok()));
        options.extend(match kind {
            SourceKind::PostgresCdc => build_settings([
                (DATABASE_KEY, self.binding.namespace.main_database()),
                (SCHEMA_KEY, pattern.schema.clone()),
                ("slot.name", format!("{}_s{}x", self.binding.slot, self.source_count)),
                ("debezium.publication.name", Publication::NAME.to_owned()),
                ("debezium.publication.autocreate.mode", "disabled".to_owned()),
            ]),
            _ => build_settings([
                (DATABASE_KEY, pattern.schema.clone()),
                ("server-time-zone", source.time_zone.clone()),
                (SERVER_ID_KEY, self.allocate_server_ids(server_id_count)?),
            ]),
        });
        Ok(options)
    }

    fn allocate_server_ids(&mut self, count: u32) -> Result<String, BadInput> {
        let first_id = self.binding.server_id + self.used_server_id_count;
        self.used_server_id_count = self.used_server_id_count.saturating_add(count);
        if self.used_server_id_count > Binding::SERVER_IDS {
            return Err(BadInput(format!(
                "each source table of a SQL job reads the binlog itself, with a server id for each parallel reader, and \
                 a run has only {} ids; use fewer tables or a lower `parallelism`",
                Binding::SERVER_IDS
            )));
        }
        Ok(match count {
            ..=1 => first_id.to_string(),
            _ => format!("{first_id}-{}", first_id + count - 1),
        })
    }

    /// Subscribes by pattern, since a topic may not exist until its table has a row.
    pub fn bind_topics(&mut self, kafka: &KafkaLink, tables: &[&TableName]) -> Settings {
        self.source_count += 1;
        let topics = tables.iter().map(|table| kafka.get_row_topic(table));
        let group_id = kafka.get_group_id();
        build_settings([
            ("topic-pattern", format_alternatives(topics)),
            (
                "properties.bootstrap.servers",
                kafka.format_bootstrap_servers(KafkaClient::Apply),
            ),
            (
                "properties.client.id.prefix",
                format!("{group_id}-{}", self.source_count),
            ),
            ("properties.group.id", group_id),
        ])
    }
}

pub(super) fn build_settings<V: Into<String>>(pairs: impl IntoIterator<Item = (&'static str, V)>) -> Settings {
    let pairs = pairs.into_iter();
    pairs.map(|(key, value)| (key.to_owned(), value.into())).collect()
}

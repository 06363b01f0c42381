//! Makes the copy of a pipeline file that a run executes. It names no host, account or database but the run's own.

use std::sync::LazyLock;

use cdcbench_pipeline_config::keys::ValueType;
use cdcbench_reports::history::OverrideKind;
use regex::{Captures, Regex};

use super::Document;
use super::document::text;
use super::keys::{Block, Connector};
use super::overlay::Route;
use super::patterns::{self, Databases, STAND_IN_REASON, Use};
use crate::engine::list_source_tls_options;
use crate::input::BadInput;
use crate::model::{Binding, DORIS_PASSWORD_VARIABLE, Namespace, SOURCE_PASSWORD_VARIABLE};
use crate::stages::overrides::build_override;

const TABLE_PATTERNS: [(Block, &str); 4] = [
    (Block::Source, "tables"),
    (Block::Source, "tables.exclude"),
    (Block::Sink, "table.create.auto-partition.properties.include"),
    (Block::Sink, "table.create.auto-partition.properties.exclude"),
];
const CHUNK_KEYS: &str = "scan.incremental.snapshot.chunk.key-column";
const AUTO_PARTITION: &str = "table.create.auto-partition.properties.";

impl Document {
    /// The copy to run. Its passwords are `${NAME}`s, to be filled from [`Binding::list_password_variables`].
    pub fn rebind(&self, binding: &Binding) -> Result<Self, BadInput> {
        let mut copy = self.clone();
        let done = copy.refuse_unbindable(binding).and_then(|()| {
            copy.connect_servers(binding)?;
            copy.register_secrets(binding);
            copy.overrides = copy.find_overrides();
            copy.select_all_tables_by_default();
            copy.move_names(binding)
        });
        match (done, &self.original) {
            (Ok(()), _) => Ok(copy),
            (Err(error), Some(original)) => Err(BadInput(format!("{}: {error}", original.name))),
            (Err(error), None) => Err(error),
        }
    }

    fn connect_servers(&mut self, binding: &Binding) -> Result<(), BadInput> {
        let consumed_kafka = binding.kafka.as_ref().filter(|_| self.reads_kafka);
        if consumed_kafka.is_some() {
            self.drop_database_options();
        }
        self.drop_foreign_options()?;
        match consumed_kafka {
            Some(kafka) => self.connect_kafka_source(kafka, &binding.source.time_zone),
            None => self.connect_source(binding),
        }
        match binding.kafka.as_ref().filter(|_| self.writes_kafka()) {
            Some(kafka) => self.connect_kafka_sink(kafka),
            None => {
                self.connect_doris(binding);
                self.limit_replicas(binding)
            }
        }
    }

    fn move_names(&mut self, binding: &Binding) -> Result<(), BadInput> {
        let mut namespace = binding.namespace.clone();
        if self.connector != Connector::Postgres {
            if let Some(kafka) = binding.kafka.as_ref().filter(|_| self.reads_kafka) {
                namespace.databases.extend_from_slice(&kafka.routed_databases);
            }
            self.move_databases(&namespace)?;
            return self.move_targets(&namespace);
        }
        self.move_schemas(&namespace)?;
        // In a message, a route's target stands for a schema, to which the apply stage adds the run's prefix.
        if self.writes_kafka() {
            return Ok(());
        }
        self.add_schema_routes(&namespace)?;
        self.move_targets(&namespace)
    }

    fn refuse_unbindable(&self, binding: &Binding) -> Result<(), BadInput> {
        if !self.reads(binding.source.engine) {
            let (own, needed) = (self.connector.name(), Connector::from(binding.source.engine).name());
            return Err(BadInput(format!(
                "its source has type `{own}`, but this run needs `{needed}`; use --source"
            )));
        }
        let has_routes = self.file.route.as_ref().is_some_and(|routes| !routes.is_empty());
        if self.writes_kafka() && has_routes && binding.server_index.is_some() {
            return Err(BadInput::new(
                "with several source servers, only the apply stage's routes can be checked; move them there",
            ));
        }
        if let Some(key) = self
            .file
            .pipeline
            .keys()
            .find(|key| Block::Pipeline.get_value_type(key) == Some(ValueType::Definitions))
        {
            return Err(BadInput(format!(
                "`{key}` runs code that may call other hosts, and whose results cannot be checked; remove it from the \
                 file under test"
            )));
        }
        Ok(())
    }

    fn drop_foreign_options(&mut self) -> Result<(), BadInput> {
        const STARTUP_MODE: &str = "scan.startup.mode";
        const PUBLICATION_MODE: &str = "debezium.publication.autocreate.mode";
        let is_position = |mode: String| ["specific-offset", "timestamp", "committed-offset"].contains(&mode.as_str());
        if self.get(STARTUP_MODE).is_some_and(is_position) && self.is_from_file(Block::Source, STARTUP_MODE) {
            self.impose(STARTUP_MODE, "initial", "it is a position in another server")?;
        }
        let needs_publication = self
            .get(PUBLICATION_MODE)
            .is_some_and(|mode| mode.eq_ignore_ascii_case("disabled"));
        if needs_publication && self.is_from_file(Block::Source, PUBLICATION_MODE) {
            self.impose(
                PUBLICATION_MODE,
                "filtered",
                "the run's database has no publication yet",
            )?;
        }
        for block in Block::ALL {
            for (key, value) in self.file.block(block).clone() {
                if block.get_value_type(&key) == Some(ValueType::Connection) {
                    self.file.block_mut(block).shift_remove(&key);
                } else if self.is_from_file(block, &key) && !is_portable(block, &key, &text(&value)) {
                    self.remove_option(block, &key, "it may refer to the file's own servers (--set keeps it)");
                }
            }
        }
        Ok(())
    }

    fn is_from_file(&self, block: Block, key: &str) -> bool {
        !self.edits.contains_key(&(block, key.to_owned()))
    }

    fn connect_source(&mut self, binding: &Binding) {
        let source = &binding.source;
        self.put(Block::Source, "hostname", source.address.host.as_str());
        self.put(Block::Source, "port", source.address.port);
        self.put(Block::Source, "username", source.account.user.as_str());
        self.put(Block::Source, "password", format!("${{{SOURCE_PASSWORD_VARIABLE}}}"));
        self.put(Block::Source, "server-time-zone", source.time_zone.as_str());
        let last_id = binding.server_id.saturating_add(Binding::SERVER_IDS - 1);
        if self.connector == Connector::Postgres {
            self.put(Block::Source, "slot.name", binding.slot.as_str());
        } else {
            self.put(Block::Source, "server-id", format!("{}-{last_id}", binding.server_id));
        }
        for (key, value) in list_source_tls_options(source.engine, &source.tls) {
            self.put(Block::Source, &key, value);
        }
    }

    fn connect_doris(&mut self, binding: &Binding) {
        let doris = &binding.doris;
        for (key, value) in doris
            .tls
            .list_sink_options(&doris.frontends, &doris.backends, &doris.query_addresses)
        {
            self.put(Block::Sink, key, value);
        }
        self.put(Block::Sink, "username", doris.account.user.as_str());
        self.put(Block::Sink, "password", format!("${{{DORIS_PASSWORD_VARIABLE}}}"));
        self.put(Block::Sink, "sink.label-prefix", binding.label_prefix.as_str());
    }

    fn limit_replicas(&mut self, binding: &Binding) -> Result<(), BadInput> {
        const REPLICA_COUNT: &str = "table.create.properties.replication_num";
        const ALLOCATION: &str = "table.create.properties.replication_allocation";
        const REASON: &str = "the run's Doris has its own number of backends";
        let Some(replica_count) = binding.doris.replicas else {
            return Ok(());
        };
        if self.is_requested(ALLOCATION) && !self.is_requested(REPLICA_COUNT) {
            self.remove_option(Block::Sink, REPLICA_COUNT, REASON);
        } else if !self.is_requested(ALLOCATION) {
            self.remove_option(Block::Sink, ALLOCATION, REASON);
            if !self.is_requested(REPLICA_COUNT) {
                self.impose(REPLICA_COUNT, &replica_count.to_string(), REASON)?;
            }
        }
        Ok(())
    }

    fn rewrite(
        &mut self,
        (block, key): (Block, &str),
        change: impl FnOnce(&str) -> Result<String, BadInput>,
    ) -> Result<(), BadInput> {
        if let Some(value) = self.file.block_mut(block).get_mut(key) {
            *value = change(&text(value))?.into();
        }
        Ok(())
    }

    /// An unrouted table keeps its database's name in Doris, so moving the source moves the target too.
    fn move_databases(&mut self, namespace: &Namespace) -> Result<(), BadInput> {
        let tables = self.get("tables").unwrap_or_default();
        let mut databases = Databases::new(namespace, "tables", &tables)?;
        for option in &TABLE_PATTERNS[..2] {
            self.rewrite(*option, |pattern| databases.rewrite(pattern, Use::Selector))?;
        }
        self.rewrite((Block::Source, CHUNK_KEYS), |list| {
            let entries = list.split(';').filter_map(|entry| entry.rsplit_once(':'));
            let entries =
                entries.map(|(tables, column)| Ok(format!("{}:{column}", databases.rewrite(tables, Use::Selector)?)));
            Ok(entries.collect::<Result<Vec<_>, BadInput>>()?.join(";"))
        })?;
        for route in self.file.route.iter_mut().flatten() {
            route.source_table = databases.rewrite(&route.source_table, Use::Route)?;
        }
        for rule in self.file.transform.iter_mut().flatten() {
            rule.source_table = databases.rewrite(&rule.source_table, Use::Selector)?;
        }
        self.move_declared_columns(|pattern| databases.rewrite(pattern, Use::Selector))?;
        self.rename_in_expressions("__schema_name__", |name| databases.name(name));
        self.overrides.extend(databases.list_overrides(&tables));
        Ok(())
    }

    fn move_schemas(&mut self, namespace: &Namespace) -> Result<(), BadInput> {
        let database = namespace.main_database();
        let file_databases = patterns::list_postgres_databases(&self.get("tables").unwrap_or_default());
        let run_database = namespace.plain(&database);
        if self.is_users() && !file_databases.is_empty() && file_databases != run_database {
            let values = [Some(file_databases), Some(run_database)];
            self.overrides.push(build_override(
                "tables (database)",
                values,
                OverrideKind::Behavior,
                STAND_IN_REASON,
            ));
        }
        for option in &TABLE_PATTERNS[..2] {
            self.rewrite(*option, |pattern| patterns::in_database(pattern, &database, true))?;
        }
        for rule in self.file.transform.iter_mut().flatten() {
            rule.source_table = patterns::in_database(&rule.source_table, &database, false)?;
        }
        self.move_declared_columns(|pattern| patterns::in_database(pattern, &database, false))?;
        self.rename_in_expressions("__namespace_name__", |_| database.clone());
        for route in self.file.route.iter_mut().flatten() {
            route.source_table = patterns::in_database(&route.source_table, &database, false)?;
        }
        Ok(())
    }

    /// An unrouted table would land in a Doris database named after its schema, so those get routes of their own.
    fn add_schema_routes(&mut self, namespace: &Namespace) -> Result<(), BadInput> {
        let database = namespace.main_database();
        let run_database = namespace.plain(&database);
        let long_ids = self.get("table-id.include-database").as_deref() == Some("true");
        let routes = self.file.route.get_or_insert_default();
        let routed = Vec::from_iter(routes.iter().map(|route| route.source_table.replace(',', "|")));
        let mut lead = if routed.is_empty() {
            String::new()
        } else {
            format!("(?!(?:{})$)", routed.join("|"))
        };
        let schema = patterns::capture_groups(&lead)? + 1;
        if long_ids {
            lead += &format!("{database}.");
        }
        routes.push(Route {
            source_table: format!(r"{lead}public.\.*"),
            sink_table: format!("{run_database}.<>"),
            replace_symbol: Some("<>".into()),
            description: Some("the run's own database".into()),
        });
        routes.push(Route {
            source_table: format!(r"{lead}(?!public.)(\.*?).(\.*)"),
            sink_table: format!("${schema}.${}", schema + 1),
            replace_symbol: None,
            description: Some("a database for each other schema".into()),
        });
        Ok(())
    }

    /// Renames the databases that a transform compares the metadata `column` with.
    fn rename_in_expressions(&mut self, column: &str, rename: impl Fn(&str) -> String) {
        static COMPARISON: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r"(?i)(__\w+__)`?\s*(?:(?:=|<>|!=)\s*'[^']*'|(?:not\s+)?in\s*\([^)]*\))")
                .expect("a valid pattern")
        });
        static LITERAL: LazyLock<Regex> = LazyLock::new(|| Regex::new("'([^']*)'").expect("a valid pattern"));
        let rules = self.file.transform.iter_mut().flatten();
        for expression in rules
            .flat_map(|rule| [&mut rule.projection, &mut rule.filter])
            .flatten()
        {
            let renamed = COMPARISON.replace_all(expression, |found: &Captures| match &found[1] == column {
                true => LITERAL
                    .replace_all(&found[0], |name: &Captures| format!("'{}'", rename(&name[1])))
                    .into_owned(),
                false => found[0].to_owned(),
            });
            *expression = renamed.into_owned();
        }
    }

    fn move_targets(&mut self, namespace: &Namespace) -> Result<(), BadInput> {
        let prefix = &namespace.prefix;
        for route in self.file.route.iter_mut().flatten() {
            // Doris takes its database from the last name but one.
            let names: Vec<_> = route.sink_table.trim().split('.').collect();
            let [.., database, table] = names[..] else {
                return Err(BadInput(format!(
                    "`sink-table: {}` must be DATABASE.TABLE",
                    route.sink_table
                )));
            };
            route.sink_table = format!("{prefix}{database}.{table}");
        }
        let anywhere = Namespace {
            declared: false,
            databases: vec![String::new()],
            prefix: prefix.clone(),
        };
        let mut targets = Databases::new(&anywhere, "tables", r"\.*.\.*")?;
        for option in &TABLE_PATTERNS[2..] {
            self.rewrite(*option, |pattern| targets.rewrite(pattern, Use::Selector))?;
        }
        let rename = |key: String| match key.strip_prefix(AUTO_PARTITION) {
            Some(table_option) if table_option.contains('.') => format!("{AUTO_PARTITION}{prefix}{table_option}"),
            _ => key,
        };
        self.file.sink = std::mem::take(&mut self.file.sink)
            .into_iter()
            .map(|(key, value)| (rename(key), value))
            .collect();
        Ok(())
    }
}

/// Debezium and the clients of JDBC and Kafka have too many ways to name a host to list, so of their properties only
/// those are kept that cannot hold one.
pub(in crate::stages) fn is_portable_property(name: &str, value: &str) -> bool {
    const OF_A_SERVER: [&str; 12] = [
        "host",
        "port",
        "proxy",
        "server.id",
        "servers",
        "url",
        "user",
        "password",
        "ssl",
        "dbname",
        "slot",
        "socket",
    ];
    const HARMLESS: [&str; 6] = [
        "mode",
        "timezone",
        "encoding",
        "behavior",
        "placeholder",
        "skipped.operations",
    ];
    let name = name.to_lowercase();
    let is_plain = value.parse::<u64>().is_ok() || value.to_lowercase().parse::<bool>().is_ok();
    !OF_A_SERVER.iter().any(|word| name.contains(word))
        && !value.contains(['&', '?', '='])
        && (is_plain || HARMLESS.iter().any(|ending| name.ends_with(ending)))
}

/// Whether an option means the same on the run's servers.
pub(super) fn is_portable(block: Block, key: &str, value: &str) -> bool {
    const PROPERTY_PREFIXES: [&str; 3] = ["debezium.", "jdbc.properties.", "properties."];
    let is_known = block.get_value_type(key).is_some();
    let key = key.to_lowercase();
    if let Some(name) = PROPERTY_PREFIXES.iter().find_map(|prefix| key.strip_prefix(prefix)) {
        return is_portable_property(name, value);
    }
    if let Some(header) = key.strip_prefix("sink.properties.") {
        return ![
            "host",
            "authorization",
            "token",
            "auth_code",
            "label",
            "redirect-policy",
        ]
        .contains(&header);
    }
    let is_position = key.starts_with("scan.startup.specific-offset.")
        || ["scan.startup.timestamp-millis", "scan.accept"].contains(&key.as_str());
    let is_of_own_servers =
        ["sink.dead-letter-file", "sink.topic.properties.min.insync.replicas"].contains(&key.as_str());
    !is_position && !is_of_own_servers && is_known
}

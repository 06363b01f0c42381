//! Makes the connectors that a run submits: one for each Doris database, since a connector loads only one.

use std::collections::{BTreeMap, BTreeSet};

use cdcbench_checker::TableName;
use cdcbench_connection::TlsMode;

use super::file::SinkFile;
use super::keys::{DATABASE_KEY, GROUP_COMMIT_KEY, MAP_KEY};
use super::settings::{edit_properties, list_worker_settings, read_timers};
use super::{CONNECTOR_CLASS, NAME};
use crate::input::BadInput;
use crate::model::{Binding, DORIS_PASSWORD_VARIABLE, DeliveryMode, KafkaLink, MessageFeature, MessageFormat};
use crate::stages::adapter::{BindRequest, BoundTool};
use crate::stages::edited_properties::{EditedProperties, has_value};
use crate::stages::kafka_connect::{CLASS_KEY, Deployment, format_connector, format_reference};

const DEAD_LETTER_KEY: &str = "errors.deadletterqueue.topic.name";
const MAX_LABEL_LENGTH: usize = 128;
/// The separators and the numbers in a label, beside the names of its topic and its table.
const LABEL_OVERHEAD: usize = 34;

/// A topic, and the Doris table that it feeds.
struct TopicRoute {
    topic: String,
    target: TableName,
}

pub(super) fn bind_connectors(
    file: Option<&SinkFile>,
    request: &BindRequest,
) -> Result<BoundTool<Deployment>, BadInput> {
    let kafka = request.binding.kafka.as_ref();
    let kafka = kafka.ok_or_else(|| BadInput(format!("{NAME} needs Kafka, which this run does not have")))?;
    check_supported(request, kafka)?;
    if file.is_none() {
        kafka.require_feature(MessageFeature::Schemas, &format!("the default configuration of {NAME}"))?;
    }
    let routes = list_topic_routes(file, request, kafka)?;
    let mut shared = edit_properties(file, request.requested, request.document)?;
    connect_servers(&mut shared, file, request.binding, kafka);
    avoid_long_labels(&mut shared, &routes);

    let databases = BTreeSet::from_iter(routes.iter().map(|route| &route.target.schema));
    let reads_every_topic = file.is_none() && databases.len() == 1 && !narrows_tables(request);
    let mut connectors = Vec::new();
    for (index, database) in databases.into_iter().enumerate() {
        let own_routes = routes.iter().filter(|route| route.target.schema == *database);
        let topic_map = BTreeMap::from_iter(own_routes.map(|route| (route.topic.as_str(), &route.target.name)));
        let entries = Vec::from_iter(topic_map.iter().map(|(topic, table)| format!("{topic}:{table}")));
        let mut connector = shared.clone();
        connector.insert("name", kafka.build_name(&format!("apply-{}", index + 1)));
        connector.insert(DATABASE_KEY, database);
        connector.insert(MAP_KEY, entries.join(","));
        if reads_every_topic {
            // A table that is created later then stops the connector, and is not left out in silence.
            connector.insert("topics.regex", format!(r"{}\..+\..+", kafka.prefix));
        } else {
            connector.insert("topics", Vec::from_iter(topic_map.into_keys()).join(","));
        }
        connectors.push(connector);
    }

    let find_overrides =
        |file: &SinkFile| connectors[0].find_overrides(&file.properties, |key| format!("{NAME}.{key}"));
    let overrides = file.map_or_else(Vec::new, find_overrides);
    let connectors = Vec::from_iter(connectors.into_iter().map(|connector| connector.properties));
    let worker = list_worker_settings(request.requested);
    let timers = read_timers(&shared.properties, &worker);
    Ok(BoundTool {
        file_name: "connector.json",
        text: connectors.iter().map(format_connector).collect(),
        overrides,
        notes: Vec::new(),
        delivery_mode: DeliveryMode::Stream {
            max_delay: timers.map(|[flush_time, commit_interval]| flush_time + commit_interval),
        },
        timer_period: timers.map(|[flush_time, commit_interval]| flush_time.max(commit_interval)),
        tables_to_create: request.tables.clone(),
        deployment: Deployment { connectors, worker },
    })
}

fn check_supported(request: &BindRequest, kafka: &KafkaLink) -> Result<(), BadInput> {
    let doris = &request.binding.doris;
    let requires_query_tls = !matches!(doris.tls.query.mode, TlsMode::Disabled | TlsMode::Preferred);
    let query_address = doris.query_addresses.first();
    let problem = if kafka.format != MessageFormat::DebeziumJson {
        "reads only Debezium's messages, and would load a Canal message as one row; use `debezium` as the capture stage"
    } else if request.context.has_external_connect {
        "runs on a worker of its own; remove `kafka.connect` from the environment file"
    } else if doris.tls.uses_https() || requires_query_tls {
        "uses no TLS to Doris; use an environment whose Doris does not require it"
    } else if !doris.backends.is_empty() {
        "must reach the BEs at the addresses that the FE gives, which this environment does not allow"
    } else if query_address.is_some_and(|address| address.host != doris.frontends[0].host) {
        "needs an FE's HTTP and MySQL ports on one host; list them so in the environment file"
    } else {
        return Ok(());
    };
    Err(BadInput(format!("the stage `{NAME}` {problem}")))
}

fn narrows_tables(request: &BindRequest) -> bool {
    let options = ["tables", "tables.exclude"];
    options.iter().any(|option| request.document.is_requested(option))
}

/// Never empty.
fn list_topic_routes(
    file: Option<&SinkFile>,
    request: &BindRequest,
    kafka: &KafkaLink,
) -> Result<Vec<TopicRoute>, BadInput> {
    let mut routes: Vec<TopicRoute> = Vec::new();
    for table in &request.tables {
        for source in &table.sources {
            let topic = kafka.get_row_topic(&source.name);
            let target = table.name.clone();
            let is_taken = |route: &TopicRoute| route.topic == topic && route.target.schema == target.schema;
            if routes.iter().any(is_taken) {
                return Err(BadInput(format!(
                    "{NAME} loads a topic into one table, but the table {} has several routes",
                    source.name.name
                )));
            }
            routes.push(TopicRoute { topic, target });
        }
    }
    if let Some(file) = file.filter(|_| request.is_preview()) {
        routes = list_example_routes(file, request, kafka);
    }
    if routes.is_empty() {
        return Err(BadInput(format!(
            "{NAME} creates no table, and the scenario's `tables` and `setup` create none that it would load"
        )));
    }
    Ok(routes)
}

/// They stand for the run's in `--dry-run`.
fn list_example_routes(file: &SinkFile, request: &BindRequest, kafka: &KafkaLink) -> Vec<TopicRoute> {
    let example_table = TableName::new("bench", "example");
    let example_routes = vec![(example_table.clone(), example_table)];
    let build_route = |(mut source, target): (TableName, TableName)| {
        if !request.binding.source.engine.has_nested_schemas() {
            source.schema = request.binding.namespace.main_database();
        }
        TopicRoute {
            topic: kafka.get_row_topic(&source),
            target: request.rebind_target_name(&target),
        }
    };
    let routes = file.list_routes().unwrap_or(example_routes);
    routes.into_iter().map(build_route).collect()
}

fn connect_servers(edited: &mut EditedProperties, file: Option<&SinkFile>, binding: &Binding, kafka: &KafkaLink) {
    const DEFAULT_QUERY_PORT: u16 = 9030;
    let doris = &binding.doris;
    // The connector has one pair of ports for all its hosts.
    let http_port = doris.frontends[0].port;
    let frontends = doris.frontends.iter().filter(|frontend| frontend.port == http_port);
    let hosts = Vec::from_iter(frontends.map(|frontend| frontend.host.to_string()));
    let query_address = doris.query_addresses.first();
    edited.insert(CLASS_KEY, CONNECTOR_CLASS);
    edited.insert("doris.urls", hosts.join(","));
    edited.insert("doris.http.port", http_port);
    edited.insert(
        "doris.query.port",
        query_address.map_or(DEFAULT_QUERY_PORT, |address| address.port),
    );
    edited.insert("doris.user", &doris.account.user);
    edited.insert("doris.password", format_reference(DORIS_PASSWORD_VARIABLE));
    edited.insert("consumer.override.group.id", kafka.get_group_id());
    // The connector never reads a key, and a capture stage may write keys without schemas.
    if !edited.properties.contains_key("key.converter") {
        edited.insert("key.converter", "org.apache.kafka.connect.storage.StringConverter");
    }
    if file.is_some_and(|file| file.get_value(DEAD_LETTER_KEY).is_some()) {
        edited.insert(DEAD_LETTER_KEY, kafka.get_dead_letter_topic());
        edited.insert(
            "errors.deadletterqueue.topic.replication.factor",
            kafka.replication_factor,
        );
    }
}

/// A label holds the run's prefix three times. With any `group_commit`, the connector leaves the label to Doris.
fn avoid_long_labels(edited: &mut EditedProperties, routes: &[TopicRoute]) {
    let get_name_length = |route: &TopicRoute| route.topic.len() + route.target.schema.len() + route.target.name.len();
    let max_label_length = routes.iter().map(get_name_length).max().unwrap_or(0) + LABEL_OVERHEAD;
    let needs_labels = has_value(&edited.properties, "delivery.guarantee", "exactly_once")
        || has_value(&edited.properties, "enable.2pc", "true");
    if max_label_length > MAX_LABEL_LENGTH && !needs_labels && !edited.properties.contains_key(GROUP_COMMIT_KEY) {
        edited.impose(
            GROUP_COMMIT_KEY,
            "off_mode",
            "the connector's own labels would be too long with the run's prefix",
        );
    }
}

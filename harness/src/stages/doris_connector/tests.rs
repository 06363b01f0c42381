use std::num::NonZeroU32;

use cdcbench_checker::TableName;
use serde_json::{Deserializer, Value, json};

use super::file::SinkFile;
use super::mistakes::find_mistakes;
use super::{CONNECTOR_CLASS, DorisConnector};
use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::{Binding, ColumnType, KafkaLink, MessageFeature, MessageFormat, SourceColumn, SourceTable};
use crate::stages::adapter::create_adapted_tool;
use crate::stages::kafka_connect::JSON_CONVERTER;
use crate::stages::tool_home::Jar;
use crate::stages::{BoundConfig, StageContext};

/// A right file, changed by `edits`. A null removes a property.
fn format_file(edits: &Value) -> String {
    let mut properties = json!({
        "connector.class": CONNECTOR_CLASS,
        "topics": "prod.shop.orders",
        "doris.topic2table.map": "prod.shop.orders:all_orders",
        "doris.urls": "prod-fe.example",
        "doris.http.port": 8030,
        "doris.query.port": 9030,
        "doris.user": "prod-user",
        "doris.password": "Sink-secret-1",
        "doris.database": "ods",
        "converter.mode": "debezium_ingestion",
        "value.converter": JSON_CONVERTER,
        "value.converter.replace.null.with.default": false,
        "enable.delete": true,
        "debezium.schema.evolution": "basic",
        "buffer.flush.time": 5,
        "max.retries": 0,
        "sink.properties.strict_mode": true,
        "sink.properties.timezone": "UTC",
    });
    for (key, value) in edits.as_object().unwrap() {
        properties[key] = value.clone();
    }
    json!({"name": "prod-sink", "config": properties}).to_string()
}

/// `tables` are `DATABASE.TABLE`, without the run's prefix.
fn build_binding(tables: &[&str]) -> Binding {
    let build_table = |name: &&str| {
        let (database, table) = name.split_once('.').unwrap();
        let key_column = SourceColumn {
            name: "id".into(),
            column_type: ColumnType::Date,
            base_type: "date".into(),
            is_nullable: false,
        };
        SourceTable {
            name: TableName::new(format!("cdcbench_run_{database}"), table),
            key: vec!["id".into()],
            columns: vec![key_column],
            is_inheritable: false,
        }
    };
    let mut binding = Binding::example(Engine::Mysql);
    binding.source.definitions = Some(tables.iter().map(build_table).collect());
    binding.kafka = Some(KafkaLink {
        features: [MessageFeature::Schemas].into(),
        ..KafkaLink::example(MessageFormat::DebeziumJson, NonZeroU32::MIN)
    });
    binding
}

fn bind_file(edits: Option<Value>, settings: &[(&str, &str)], binding: &Binding) -> Result<BoundConfig, BadInput> {
    let tool = create_adapted_tool(DorisConnector {
        jar: Jar {
            path: "connector.jar".into(),
            version: "26.1.0".into(),
        },
        users_file: edits.map(|edits| SinkFile::parse(&format_file(&edits)).unwrap()),
    });
    let mut config = tool.create_config(StageContext::for_private_servers(Engine::Mysql))?;
    for (key, value) in settings {
        config.set_option(key, value)?;
    }
    config.finalize()?;
    config.bind_endpoints(binding)
}

fn list_connectors(bound: &BoundConfig) -> Vec<Value> {
    let bodies = Deserializer::from_str(&bound.text).into_iter::<Value>();
    bodies.map(|body| body.unwrap()["config"].clone()).collect()
}

#[test]
fn the_default_connector_reads_every_topic_and_never_retries() {
    let settings = [
        ("sink.buffer-flush.interval", "2500ms"),
        ("doris-connector.tasks.max", "3"),
    ];
    let bound = bind_file(None, &settings, &build_binding(&["bench.orders"])).unwrap();

    let [connector] = &list_connectors(&bound)[..] else {
        panic!("{}", bound.text);
    };
    assert_eq!(connector["topics.regex"], r"cdcbench_run\..+\..+");
    assert_eq!(
        connector["doris.topic2table.map"],
        "cdcbench_run.cdcbench_run_bench.orders:orders"
    );
    assert_eq!(connector["max.retries"], "0");
    assert_eq!(connector["buffer.flush.time"], "3");
    assert_eq!(connector["tasks.max"], "3");
    assert_eq!(connector["sink.properties.group_commit"], Value::Null);
}

#[test]
fn each_database_has_a_connector_and_a_long_name_leaves_labels_to_doris() {
    let binding = build_binding(&["a.orders", "b.a_table_with_a_very_long_name"]);

    let connectors = list_connectors(&bind_file(None, &[], &binding).unwrap());

    let databases = Vec::from_iter(connectors.iter().map(|connector| &connector["doris.database"]));
    assert_eq!(databases, ["cdcbench_run_a", "cdcbench_run_b"]);
    assert_eq!(connectors[0]["topics"], "cdcbench_run.cdcbench_run_a.orders");
    assert_eq!(connectors[1]["sink.properties.group_commit"], "off_mode");
}

#[test]
fn no_host_topic_or_password_of_the_file_reaches_the_copy() {
    let edits = json!({
        "consumer.override.bootstrap.servers": "prod-kafka.example:9092",
        "value.converter.schema.registry.url": "http://prod-registry.example",
        "value.converter.basic.auth.user.info": "reader:Sink-secret-2",
        "doris.tls.ca-certificate-path": "/prod/ca.pem",
        "sink.s3.endpoint": "prod-s3.example",
        "errors.deadletterqueue.topic.name": "prod-letters",
        "database.time_zone": "${file:/prod/settings:zone}",
    });
    let binding = build_binding(&["bench.orders", "bench.audit"]);
    let bound = bind_file(Some(edits.clone()), &[], &binding).unwrap();

    assert!(
        !bound.text.contains("prod") && !bound.text.contains("secret"),
        "{}",
        bound.text
    );
    assert!(!format!("{:?}{:?}", bound.overrides, bound.notes).contains("Sink-secret"));
    let connector = &list_connectors(&bound)[0];
    assert_eq!(connector["doris.database"], "cdcbench_run_ods");
    assert_eq!(
        connector["doris.topic2table.map"],
        "cdcbench_run.cdcbench_run_bench.orders:all_orders"
    );
    assert_eq!(connector["buffer.flush.time"], "5");
    for key in edits.as_object().unwrap().keys() {
        assert!(bound.overrides.iter().any(|entry| entry.key.ends_with(key)), "{key}");
    }
}

#[test]
fn an_option_of_the_loads_is_kept_even_if_it_drops_rows() {
    let edits = json!({"sink.properties.where": "id > 1", "sink.properties.partitions": "p1", "sink.properties.compress_type": ""});

    let bound = bind_file(Some(edits.clone()), &[], &build_binding(&["bench.orders"])).unwrap();

    for (key, value) in edits.as_object().unwrap() {
        assert_eq!(list_connectors(&bound)[0][key], *value);
    }
}

#[test]
fn what_cannot_run_is_rejected_with_the_reason() {
    let binding = build_binding(&["bench.orders"]);
    let mut canal_binding = binding.clone();
    canal_binding.kafka.as_mut().unwrap().format = MessageFormat::CanalJson;
    let renamed_topic = json!({"topics": "orders", "doris.topic2table.map": "orders:orders"});

    for (result, expected) in [
        (bind_file(None, &[], &canal_binding), "only Debezium's messages"),
        (
            bind_file(Some(renamed_topic), &[], &binding),
            "is not PREFIX.DATABASE.TABLE",
        ),
        (
            bind_file(Some(json!({"transforms": "a"})), &[], &binding),
            "`transforms` cannot be tested",
        ),
        (
            bind_file(None, &[("doris-connector.doris.urls", "a")], &binding),
            "cannot be set",
        ),
        (
            bind_file(None, &[("doris-connector.max.retry", "1")], &binding),
            "the nearest is `max.retries`",
        ),
        (
            bind_file(None, &[("doris-connector.buffer.flush.time", "0")], &binding),
            "at least 1",
        ),
    ] {
        let error = result.err().unwrap().0;
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn doctor_finds_nothing_in_a_right_file_and_names_each_mistake() {
    assert_eq!(find_mistakes(&format_file(&json!({}))).unwrap(), []);
    let shards = json!({"topics": "p.a.t,p.b.t", "doris.topic2table.map": "p.a.t:t,p.b.t:t"});

    for (edits, expected) in [
        (json!({"enable.delete": null}), "deleted rows stay"),
        (json!({"max.retries": null}), "`max.retries=0`"),
        (json!({"converter.mode": null}), "rows of NULLs"),
        (json!({"value.converter.schemas.enable": false}), "without schemas"),
        (
            json!({"value.converter.replace.null.with.default": null}),
            "the column's default",
        ),
        (json!({"debezium.schema.evolution": null}), "a new column"),
        (json!({"buffer.flush.time": null}), "120 s"),
        (json!({"sink.properties.timezone": null}), "time zone"),
        (json!({"delivery.guarantee": "exactly_once"}), "label"),
        (json!({"sink.properties.max_filter_ratio": 0.5}), "set it to 0"),
        (json!({"sink.properties.where": "status > 1"}), "stops matching"),
        (
            json!({"consumer.override.auto.offset.reset": "latest"}),
            "skips the snapshot",
        ),
        (json!({"enable-2pc": true}), "write `enable.2pc`"),
        (json!({"topics": null, "topics.regex": "prod.*"}), "schema changes"),
        (
            json!({"topics": "prod.shop.orders,prod.shop.items"}),
            "lacks the topic `prod.shop.items`",
        ),
        (shards, "overwrite and delete each other"),
    ] {
        let mistakes = find_mistakes(&format_file(&edits)).unwrap();
        assert!(
            matches!(&mistakes[..], [mistake] if mistake.text.contains(expected)),
            "{edits}: {mistakes:?}"
        );
    }
}

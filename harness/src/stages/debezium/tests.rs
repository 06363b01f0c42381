use std::sync::Arc;

use cdcbench_checker::TableName;
use cdcbench_reports::history::OverrideKind;
use serde_json::{Value, json};

use super::config::DebeziumConfig;
use super::file::ConnectorFile;
use super::mistakes::find_mistakes;
use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::{Binding, KafkaLink};
use crate::stages::{BoundConfig, KafkaOutput, StageConfig, StageContext, StageContract};

fn bind_file(extra_properties: Value, settings: &[(&str, &str)]) -> Result<BoundConfig, BadInput> {
    let mut properties = json!({
        "connector.class": "io.debezium.connector.mysql.MySqlConnector",
        "database.hostname": "prod-db.example",
        "database.password": "Sup3r-secret-value",
        "topic.prefix": "prod",
    });
    for (key, value) in extra_properties.as_object().unwrap() {
        properties[key] = value.clone();
    }
    let text = json!({"name": "orders", "config": properties}).to_string();
    let file = ConnectorFile::parse(&text, "c.json")?;
    let mut config = DebeziumConfig::new(Some(Arc::new(file)), StageContext::for_private_servers(Engine::Mysql))?;
    for (key, value) in settings {
        config.set_option(key, value)?;
    }
    config.finalize()?;
    let mut binding = Binding::example(Engine::Mysql);
    let KafkaOutput { format, .. } = config.describe_output();
    binding.kafka = Some(KafkaLink::example(format, 3.try_into().unwrap()));
    config.bind_endpoints(&binding)
}

fn get_property(bound: &BoundConfig, key: &str) -> Value {
    serde_json::from_str::<Value>(&bound.text).unwrap()["config"][key].clone()
}

fn list_captured_tables(lists: Value) -> Vec<&'static str> {
    let StageContract::PassThrough {
        table_filter: Some(is_captured),
        ..
    } = bind_file(lists, &[]).unwrap().contract
    else {
        panic!("Debezium passes rows through a filter");
    };
    assert!(!is_captured(&TableName::new("shop", "orders")));
    assert!(!is_captured(&TableName::new("bench", "orders")));
    let mut tables = vec!["orders", "orders_2", "audit"];
    tables.retain(|table| is_captured(&TableName::new("cdcbench_run_bench", *table)));
    tables
}

#[test]
fn no_host_topic_or_password_of_the_file_reaches_the_copy() {
    let properties = json!({
        "schema.history.internal.kafka.bootstrap.servers": "prod-kafka.example:9092",
        "schema.history.internal.producer.sasl.jaas.config": "m required password=\"Sup3r-secret-value\";",
        "producer.override.bootstrap.servers": "prod-kafka.example:9092",
        "value.converter.schema.registry.url": "http://prod-registry.example",
        "driver.socksProxyHost": "prod-proxy.example",
        "signal.kafka.topic": "prod-signals",
        "topic.heartbeat.name": "prod-heartbeat",
        "unheard.of": "prod-3.example",
        "snapshot.isolation.mode": "${file:/prod/secrets:mode}",
        "transforms": "route",
        "transforms.route.type": "org.apache.kafka.connect.transforms.RegexRouter",
        "transforms.route.replacement": "prod-all",
        "max.batch.size": 4096,
        "decimal.handling.mode": "string",
    });
    let bound = bind_file(properties.clone(), &[]).unwrap();

    assert!(!bound.text.contains("prod"), "{}", bound.text);
    assert_eq!(get_property(&bound, "max.batch.size"), "4096");
    assert_eq!(get_property(&bound, "decimal.handling.mode"), "string");
    assert!(!format!("{:?}{:?}", bound.overrides, bound.notes).contains("Sup3r"));
    for (key, value) in properties.as_object().unwrap() {
        let is_listed = bound
            .overrides
            .iter()
            .any(|entry| entry.key == format!("debezium.{key}"));
        let is_kept = key == "max.batch.size" || get_property(&bound, key) == *value;
        assert_ne!(is_listed, is_kept, "{key}");
    }
}

#[test]
fn an_override_says_whether_it_changes_behavior() {
    let properties = json!({"snapshot.mode": "no_data", "max.batch.size": "1"});
    let bound = bind_file(properties, &[("debezium.max.batch.size", "2")]).unwrap();
    let get_kind = |key: &str| bound.overrides.iter().find(|entry| entry.key == key).unwrap().kind;

    assert_eq!(get_kind("debezium.database.hostname"), OverrideKind::Binding);
    assert_eq!(get_kind("debezium.snapshot.mode"), OverrideKind::Behavior);
    assert_eq!(get_kind("debezium.max.batch.size"), OverrideKind::Requested);
    assert_eq!(get_property(&bound, "snapshot.mode"), "initial");
    assert_eq!(get_property(&bound, "max.batch.size"), "2");
}

#[test]
fn table_lists_select_the_same_tables_in_the_runs_database() {
    let all_tables = ["orders", "orders_2", "audit"];
    assert_eq!(list_captured_tables(json!({})), all_tables);
    assert_eq!(
        list_captured_tables(json!({"database.include.list": "shop"})),
        all_tables
    );
    assert_eq!(
        list_captured_tables(json!({"database.exclude.list": "a,b"})),
        all_tables
    );
    assert!(list_captured_tables(json!({"database.exclude.list": "a,ben.*"})).is_empty());
    for list in ["shop.*", r"shop\..*", ".*"] {
        assert_eq!(
            list_captured_tables(json!({"table.include.list": list})),
            all_tables,
            "{list}"
        );
    }
    for list in ["shop.orders", r"^shop\.ORDERS$", r".*\.orders", r"(shop|mall)[.]orders"] {
        let lists = json!({"database.include.list": "shop", "table.include.list": list});
        assert_eq!(list_captured_tables(lists), ["orders"], "{list}");
    }
    let lists = json!({"table.include.list": r"shop_\d+\.orders_.*,shop_1.audit"});
    assert_eq!(list_captured_tables(lists), ["orders_2", "audit"]);
    let lists = json!({"database.include.list": "shop", "table.exclude.list": "shop.audit,mall.orders"});
    assert_eq!(list_captured_tables(lists), ["orders", "orders_2"]);
}

#[test]
fn what_cannot_be_rebound_or_checked_is_rejected_with_a_remedy_that_works() {
    let flatten = json!({"transforms": "a", "transforms.a.type": "io.debezium.transforms.ExtractNewRecordState"});
    for (key, properties) in [
        ("transforms", flatten),
        (
            "column.exclude.list",
            json!({"column.exclude.list": "shop.orders.note"}),
        ),
        (
            "value.converter",
            json!({"value.converter": "io.confluent.connect.avro.AvroConverter"}),
        ),
        ("skipped.operations", json!({"skipped.operations": "t, d"})),
    ] {
        let error = bind_file(properties.clone(), &[]).err().unwrap().0;
        assert!(
            error.starts_with(&format!("c.json: `{key}` cannot be tested")),
            "{error}"
        );
        assert!(bind_file(properties, &[(&format!("debezium.{key}"), "")]).is_ok());
    }
    let error = bind_file(json!({"table.include.list": "(shop.a|shop.b)"}), &[])
        .err()
        .unwrap()
        .0;
    assert!(error.contains(r"write it as DATABASE\.TABLE"), "{error}");
}

#[test]
fn a_binding_or_a_misspelling_cannot_be_set() {
    for (key, expected) in [
        ("debezium.database.hostname", "cannot be set"),
        ("debezium.topic.prefix", "cannot be set"),
        ("debezium.worker.producer.bootstrap.servers", "cannot be set"),
        ("debezium.max.batchsize", "the nearest is `debezium.max.batch.size`"),
        ("debezium", "as `debezium.PROPERTY`"),
    ] {
        let error = bind_file(json!({}), &[(key, "1")]).err().unwrap().0;
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn a_malformed_file_is_not_quoted() {
    for text in [
        r#"{"database.password": "Unquotable-1" "connector.class": 1}"#,
        r#"{"config": "Unquotable-1"}"#,
        "database.password=Unquotable-1",
    ] {
        let error = ConnectorFile::parse(text, "c").err().unwrap().0;
        assert!(error.starts_with("c: ") && !error.contains("Unquotable"), "{error}");
    }
}

#[test]
fn doctor_finds_nothing_in_a_right_file_and_names_each_mistake() {
    const RIGHT_FILE: &str = "
connector.class=io.debezium.connector.mysql.MySqlConnector
value.converter=org.apache.kafka.connect.json.JsonConverter
value.converter.replace.null.with.default=false
schema.history.internal.kafka.topic=history
schema.history.internal.kafka.bootstrap.servers=kafka.example:9092
bigint.unsigned.handling.mode=precise
enable.time.adjuster=false
skipped.operations=none
heartbeat.interval.ms=1000
transforms.a.type=io.debezium.transforms.ExtractNewRecordState
";
    let assert_only_mistake = |text: String, expected: &str| {
        let mistakes = find_mistakes(&text).unwrap();
        let is_found = matches!(&mistakes[..], [mistake] if mistake.text.contains(expected));
        assert!(is_found, "{expected}: {mistakes:?}");
    };
    assert_eq!(find_mistakes(RIGHT_FILE).unwrap(), []);

    for (removed_key, expected) in [
        ("value.converter.replace.null.with.default", "the column's default"),
        ("schema.history.internal.kafka.topic", "cannot start"),
        ("bigint.unsigned.handling.mode", "arrives negative"),
        ("enable.time.adjuster", "2001"),
        ("skipped.operations", "TRUNCATE never reaches"),
        ("heartbeat.interval.ms", "saves no position"),
    ] {
        assert_only_mistake(RIGHT_FILE.replace(removed_key, "#"), expected);
    }
    for (added_lines, expected) in [
        ("value.converter.schemas.enable=false", "Base64 with no scale"),
        ("snapshot.mode=no_data", "no existing row"),
        ("table.include.list=shop.orders_.*", "`_bak`"),
        (
            "transforms=a\ntransforms.a.replace.null.with.default=false",
            "deleted rows stay",
        ),
        (
            "transforms=a\ntransforms.a.delete.tombstone.handling.mode=rewrite",
            "turns NULL",
        ),
    ] {
        assert_only_mistake(format!("{RIGHT_FILE}{added_lines}"), expected);
    }
}

use std::num::NonZeroU32;
use std::sync::Arc;

use cdcbench_checker::TableName;

use super::Installation;
use super::config::{CanalConfig, InstanceFile, parse_instance_file};
use super::log::{EventKind, parse_events};
use super::mistakes::find_mistakes;
use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::{Binding, KafkaLink};
use crate::stages::kafka_connect::{Properties, parse_properties};
use crate::stages::{BoundConfig, StageConfig, StageContext, StageContract};

const RIGHT_FILE: &str = r"
canal.instance.master.address=prod-db.example:3306
canal.instance.master.journal.name=prod-bin.000007
canal.instance.master.position=4
canal.instance.dbUsername=prod-user
canal.instance.dbPassword=Canal-secret-1
canal.instance.filter.regex=shop\\.orders.*
canal.instance.filter.black.regex=shop\\.orders_bak
canal.mq.topic=prod-topic
";

fn build_binding(config: &CanalConfig) -> Binding {
    let output = config.describe_output();
    let kafka = KafkaLink {
        features: output.features,
        ..KafkaLink::example(output.format, output.partition_count.unwrap())
    };
    Binding {
        kafka: Some(kafka),
        ..Binding::example(Engine::Mysql)
    }
}

fn create_config(extra_lines: &str) -> CanalConfig {
    let file = InstanceFile {
        origin: "instance.properties".into(),
        properties: parse_instance_file(&format!("{RIGHT_FILE}{extra_lines}")).unwrap(),
    };
    let installation = Installation {
        home: "canal".into(),
        version: "1.1.8".into(),
    };
    let context = StageContext {
        is_private_source: false,
        ..StageContext::for_private_servers(Engine::Mysql)
    };
    CanalConfig::new(installation, Some(Arc::new(file)), context)
}

fn bind_file(extra_lines: &str, settings: &[(&str, &str)]) -> Result<(BoundConfig, Properties), BadInput> {
    let mut config = create_config(extra_lines);
    for (key, value) in settings {
        config.set_option(key, value)?;
    }
    config.finalize()?;
    let bound = config.bind_endpoints(&build_binding(&config))?;
    let properties = parse_properties(&bound.text).unwrap();
    Ok((bound, properties))
}

#[test]
fn no_host_path_topic_or_password_of_the_file_reaches_the_copy() {
    let extra_lines = "
canal.instance.standby.address=prod-standby.example:3306
canal.instance.tsdb.url=jdbc:mysql://prod-history.example/canal
canal.instance.tsdb.spring.xml=http://prod-files.example/beans.xml
canal.instance.rds.instanceId=prod-1
canal.instance.connectionCharset=${prod.charset}
canal.mq.dynamicTopic=prod-orders:shop.orders
canal.admin.manager=prod-admin.example:8089
canal.zkServers=prod-zookeeper.example:2181
kafka.bootstrap.servers=prod-kafka.example:9092
canal.mq.canalBatchSize=7
";
    let (bound, properties) = bind_file(&format!("{extra_lines}canal.instance.transaction.size=64"), &[]).unwrap();

    assert!(
        !bound.text.contains("prod") && !bound.text.contains("secret"),
        "{}",
        bound.text
    );
    assert!(!format!("{:?}{:?}", bound.overrides, bound.notes).contains("Canal-secret"));
    assert_eq!(properties["canal.instance.transaction.size"], "64");
    assert_eq!(properties["canal.mq.canalBatchSize"], "1024");
    for key in parse_properties(extra_lines).unwrap().keys() {
        assert!(bound.overrides.iter().any(|entry| entry.key.ends_with(key)), "{key}");
    }
}

#[test]
fn the_filters_select_the_same_tables_in_the_runs_database() {
    let (bound, _) = bind_file("", &[]).unwrap();
    let StageContract::PassThrough {
        table_filter: Some(is_captured),
        ..
    } = bound.contract
    else {
        panic!("Canal passes rows through a filter");
    };

    assert!(is_captured(&TableName::new("cdcbench_run_bench", "orders_2")));
    assert!(!is_captured(&TableName::new("cdcbench_run_bench", "orders_bak")));
    assert!(!is_captured(&TableName::new("cdcbench_run_bench", "audit")));
    assert!(!is_captured(&TableName::new("shop", "orders")));
}

#[test]
fn a_table_has_one_partition_unless_the_file_hashes_its_rows() {
    let get_count = |lines: &str| create_config(lines).describe_output().partition_count;
    let hashed = "canal.mq.partitionsNum=6\ncanal.mq.partitionHash=shop.orders:id";

    assert_eq!(get_count("canal.mq.partitionsNum=6"), NonZeroU32::new(1));
    assert_eq!(get_count(hashed), NonZeroU32::new(6));
    assert_eq!(
        bind_file(hashed, &[]).unwrap().1["canal.mq.partitionHash"],
        r"cdcbench_run_bench\.orders:id"
    );
}

#[test]
fn statements_are_filtered_on_the_users_own_source() {
    let (_, properties) = bind_file("canal.destinations=a\ncanal.instance.filter.query.dml=false", &[]).unwrap();
    assert_eq!(properties["canal.instance.filter.query.dml"], "true");
    assert_eq!(properties["canal.instance.filter.query.dcl"], "true");
}

#[test]
fn topics_are_named_without_dots() {
    let kafka = build_binding(&create_config("")).kafka.unwrap();

    let topic = kafka.get_row_topic(&TableName::new("cdcbench_run_bench", "Orders"));

    assert_eq!(topic, "cdcbench_run_bench_orders");
    assert!(kafka.is_row_topic(&topic));
    assert!(!kafka.is_row_topic(&kafka.get_dead_letter_topic()));
}

#[test]
fn a_setting_is_applied_or_rejected() {
    let settings = [("canal.mq.canalBatchSize", "9"), ("canal.kafka.linger.ms", "8")];
    let (_, properties) = bind_file("", &settings).unwrap();
    assert_eq!(properties["canal.mq.canalBatchSize"], "9");
    assert_eq!(properties["kafka.linger.ms"], "8");

    for (key, expected) in [
        ("canal.instance.master.address", "cannot be set"),
        ("canal.mq.partitionsNum", "set `kafka.partitions`"),
        ("canal.mq.canalBatchsize", "the nearest is `canal.mq.canalBatchSize`"),
    ] {
        let error = bind_file("", &[(key, "1")]).err().unwrap().0;
        assert!(error.contains(expected), "{error}");
    }
}

#[test]
fn what_cannot_be_checked_is_rejected_with_a_remedy_that_works() {
    for key in ["canal.instance.filter.dml.delete", "canal.instance.filter.field"] {
        let line = format!("{key}=true");
        let error = bind_file(&line, &[]).err().unwrap().0;
        assert!(error.contains(&format!("`--set {key}=`")), "{error}");
        assert!(bind_file(&line, &[(key, "")]).is_ok());
    }
}

#[test]
fn a_filter_entry_that_can_match_no_table_is_rejected() {
    let result = bind_file("canal.instance.filter.regex=shop.orders,shop.items # new", &[]);

    assert!(result.err().unwrap().0.contains("`shop.items # new`"));
}

#[test]
fn doctor_finds_nothing_in_a_right_file_and_names_each_mistake() {
    assert_eq!(find_mistakes(RIGHT_FILE).unwrap(), []);
    assert_eq!(find_mistakes(&RIGHT_FILE.replace('\n', "\r\n")).unwrap(), []);
    let server = "canal.destinations=a\ncanal.serverMode=kafka\nkafka.acks=all\nkafka.max.request.size=9000000\n";
    assert_eq!(find_mistakes(&format!("{RIGHT_FILE}{server}")).unwrap(), []);

    for (base, line, expected) in [
        (
            "",
            "canal.instance.master.journal.name=\ncanal.instance.master.position=",
            "takes no snapshot",
        ),
        ("", r"canal.instance.filter.regex=shop\\.orders_.*", "`_bak`"),
        ("", r"canal.instance.filter.regex=shop\..*", "as `shop..*`"),
        (
            "",
            "canal.instance.filter.regex=shop.orders # a comment",
            "matches no table",
        ),
        ("", r"canal.instance.filter.regex=shop\\\\.orders", "matches no table"),
        (
            "",
            "canal.mq.partitionsNum=3\ncanal.mq.partitionHash=a.b:status",
            "in either order",
        ),
        ("", "canal.mq.flatMessage=true", "move it to canal.properties"),
        (
            "",
            "canal.mq.partitionsNum=3",
            "ignored without `canal.mq.partitionHash`",
        ),
        (
            "",
            "canal.mq.partitionsNum=3\ncanal.mq.partitionHash=a.b:$pk$",
            "a change of a key",
        ),
        ("", "canal.instance.filter.dml.delete=true", "drops row changes"),
        ("", "canal.instance.tsdb.enable=false", "wrong columns"),
        (server, "kafka.acks=1", "`kafka.acks=all`"),
        (server, "kafka.max.request.size=1048576", "again for ever"),
        (server, "canal.mq.flatMessage=false", "Protobuf"),
        (server, "canal.auto.reset.latest.pos.mode=true", "skips to the end"),
    ] {
        let mistakes = find_mistakes(&format!("{RIGHT_FILE}{base}{line}")).unwrap();
        assert!(
            matches!(&mistakes[..], [mistake] if mistake.text.contains(expected)),
            "{line}: {mistakes:?}"
        );
    }
}

#[test]
fn the_log_gives_each_failed_attempt_once_with_its_root_cause() {
    let log = "\tat a.Earlier.event(Earlier.java:1)
@2027-01-09T07:00:00.000Z WARN RdsBinlogEventParserProxy ---> find start position successfully, EntryPosition[]
@2027-01-09T07:00:01.000Z ERROR DirectLogFetcher I/O error while reading from client socket
java.io.IOException: closed
@2027-01-09T15:00:01.000+08:00 ERROR RdsBinlogEventParserProxy dump address /127.0.0.1:1 has an error, retrying.
a.ParseException: cannot parse
\tat a.B.c(B.java:1)
Caused by: java.io.IOException: closed";

    let kinds = Vec::from_iter(parse_events(log).into_iter().map(|event| event.kind));

    let cause = "a.ParseException: cannot parse; caused by java.io.IOException: closed".to_owned();
    assert_eq!(kinds, [EventKind::FoundPosition, EventKind::FailedAttempt { cause }]);
}

use cdcbench_pipeline_config::parse_document;
use serde_json::{Value, json};

use super::*;
use crate::engine::Engine;
use crate::model::{Binding, Namespace};

const MYSQL: &str = r"# orders into the warehouse
source:
  type: MySQL
  hostname: prod-db.example
  username: cdc
  password: 007
  tables: shop_\d+.orders, crm.users
sink:
  type: doris
  fenodes: prod-fe.example:8030
  password: hunter2
  sink.buffer-flush.interval: '10 s'  # as agreed
";

fn file(more: &str) -> Document {
    Document::parse(&format!("{MYSQL}{more}"), "p.yaml").unwrap()
}

fn bound(document: &Document, engine: Engine, databases: &[&str]) -> Value {
    let mut binding = Binding::example(engine);
    binding.namespace = Namespace {
        prefix: "r_".into(),
        databases: databases.iter().map(|&name| name.into()).collect(),
        declared: false,
    };
    document.rebind(&binding).unwrap().to_value()
}

fn refusal(text: &str) -> String {
    Document::parse(text, "p.yaml").unwrap().check_options().unwrap_err().0
}

#[test]
fn values_are_read_as_people_type_them() {
    let document = Document::parse(&MYSQL.replace('\n', "\r\n"), "p.yaml").unwrap();
    assert_eq!(document.to_value()["source"]["password"], "007");
    assert_eq!(document.connector(), Connector::Mysql);
    assert_eq!(document.get("sink.buffer-flush.interval").unwrap(), "10s");
}

#[test]
fn a_mistake_in_a_file_gets_its_line_and_the_nearest_valid_word() {
    assert_eq!(
        refusal(&format!("{MYSQL}  sink.enable.batch: true")),
        "p.yaml:13: unknown key `sink.enable.batch` in `sink`; did you mean `sink.enable.batch-mode`?"
    );
    assert_eq!(
        refusal(&format!("{MYSQL}pipeline:\n  schema.change.behavior: evlove")),
        "p.yaml:14: `schema.change.behavior: evlove` is not valid: did you mean `evolve`? The choices are lenient, \
         evolve, try_evolve, ignore, exception"
    );
}

#[test]
fn set_finds_the_block_that_holds_a_key() {
    let mut document = file("");
    for (key, value) in [
        ("parallelism", "4"),
        ("source.debezium.max.batch.size", "99"),
        ("sink.enable-2pc", "True"),
    ] {
        document.set(key, value).unwrap();
    }
    let value = document.to_value();
    assert_eq!(value["pipeline"]["parallelism"], 4);
    assert_eq!(value["source"]["debezium.max.batch.size"], "99");
    assert_eq!(value["sink"]["sink.enable-2pc"], true);
}

#[test]
fn set_refuses_unknown_keys_bad_values_and_connections() {
    for (key, value, complaint) in [
        (
            "sink.buffer-flush.intervall",
            "1s",
            "the nearest is `sink.buffer-flush.interval`",
        ),
        (
            "flink.execution.checkpoint.interval",
            "1s",
            "the nearest is `flink.execution.checkpointing.interval`",
        ),
        (
            "execution.checkpointing.interval",
            "1s",
            "the nearest is `flink.execution.checkpointing.interval`",
        ),
        (
            "parallelism",
            "many",
            "`parallelism: many` is not valid: expected a whole number",
        ),
        ("benodes", "be:8040", "the run fills it in"),
    ] {
        let error = file("").set(key, value).unwrap_err().0;
        assert!(error.contains(complaint), "{error}");
    }
}

#[test]
fn a_shown_file_holds_no_password() {
    let shown = file("  jdbc-url: jdbc:mysql://fe?password=hunter2").to_yaml();
    assert!(!shown.contains("hunter2") && !shown.contains("007"), "{shown}");
}

#[test]
fn a_rebound_file_names_none_of_the_users_hosts() {
    let properties = "  debezium.database.hostname: prod-2.example
  debezium.database.history.kafka.bootstrap.servers: prod-kafka.example:9092
  debezium.unheard.of: prod-3.example
  debezium.database.port: 33061
  jdbc.properties.socksProxyHost: 2130706433
  debezium.max.batch.size: 4096
  debezium.decimal.handling.mode: string
sink:
  benodes: prod-be.example:8040
  jdbc-url: jdbc:mysql://prod-fe.example:9030
  sink.properties.Host: prod-fe.example
";
    let document = Document::parse(&MYSQL.replace("sink:\n", properties), "p.yaml").unwrap();
    let copy = document.rebind(&Binding::example(Engine::Mariadb)).unwrap();
    let text = copy.to_runnable_yaml();
    for foreign in ["prod-", "33061", "2130706433", "hunter2"] {
        assert!(!text.contains(foreign), "{foreign} in\n{text}");
    }
    assert_eq!(copy.get("debezium.max.batch.size").unwrap(), "4096");
    assert_eq!(copy.get("debezium.decimal.handling.mode").unwrap(), "string");
    assert!(
        copy.list_notes()
            .iter()
            .any(|note| note.contains("debezium.unheard.of"))
    );
}

#[test]
fn a_file_that_calls_a_model_is_refused() {
    let document = file("pipeline:\n  model:\n    - {model-name: m, openai.host: ai.example}");
    assert!(
        document
            .rebind(&Binding::example(Engine::Mysql))
            .err()
            .unwrap()
            .0
            .contains("`model`")
    );
}

const RULES: &str = r"route:
  - {source-table: 'shop_(\d+).(\.*)|old.orders', sink-table: 'ods_$1.$2'}
transform:
  - {source-table: 'crm|shop_1.\.*', filter: __schema_name__ <> 'crm' AND city = 'crm'}
";

#[test]
fn databases_that_the_run_has_keep_their_names_behind_its_prefix() {
    let copy = bound(&file(RULES), Engine::Mariadb, &["shop_1", "shop_2", "crm"]);
    assert_eq!(copy["source"]["tables"], r"r_shop_\d+.orders,r_crm.users");
    assert_eq!(
        copy["route"],
        json!([{"source-table": r"r_shop_(\d+).(\.*),r_old.orders", "sink-table": "r_ods_$1.$2"}])
    );
    assert_eq!(copy["transform"][0]["source-table"], r"r_(?:crm|shop_1).\.*");
    assert_eq!(
        copy["transform"][0]["filter"],
        "__schema_name__ <> 'r_crm' AND city = 'crm'"
    );
}

#[test]
fn the_runs_database_stands_in_for_foreign_ones_and_groups_keep_their_numbers() {
    let copy = bound(&file(RULES), Engine::Mariadb, &["bench"]);
    assert_eq!(copy["source"]["tables"], "r_bench.orders,r_bench.users");
    assert_eq!(copy["route"][0]["source-table"], r"r_(bench).(\.*),r_old.orders");
}

#[test]
fn whole_id_routes_follow_the_database_that_is_replaced() {
    let text = MYSQL.replace(r"shop_\d+.orders, crm.users", r"shop.\.*");
    for (source_table, expected) in [
        (r"shop\.*", r"r_bench\.*"),
        (r"sh\.+", r"r_bench\.+"),
        (r"shop\.orders", r"r_bench\.orders"),
        (r"(shop)\.(\.*)", r"r_(bench)\.(\.*)"),
        (r"(shop\.*)", r"r_(bench\.*)"),
        ("(shop.a|crm.b)", "r_(bench.a|crm.b)"),
        (r"\.*_orders", r"r_\.*_orders"),
        (r"crm\.*", r"r_crm\.*"),
        (r"shpo\d*.orders", r"r_shpo\d*.orders"),
    ] {
        let route = format!("route: [{{source-table: '{source_table}', sink-table: ods.all}}]");
        let document = Document::parse(&format!("{text}{route}"), "p.yaml").unwrap();
        assert_eq!(
            bound(&document, Engine::Mariadb, &["bench"])["route"][0]["source-table"],
            expected
        );
    }
}

#[test]
fn a_pattern_that_misses_declared_databases_is_refused() {
    let mut binding = Binding::example(Engine::Mariadb);
    binding.namespace.declared = true;
    assert!(
        file("")
            .rebind(&binding)
            .err()
            .unwrap()
            .0
            .contains("matches none of the scenario's databases")
    );
}

#[test]
fn unrouted_postgres_tables_land_in_the_runs_own_databases() {
    let mut document = Document::default_for(Engine::Postgres);
    let overlay = r"route: [{source-table: '(a|b).orders', sink-table: ods.orders}]";
    document
        .merge(&Overlay::read_partial(&parse_document(overlay).unwrap()).unwrap())
        .unwrap();
    let copy = bound(&document, Engine::Postgres, &["bench"]);
    assert_eq!(copy["source"]["tables"], r"r_bench.\.*.\.*");
    let routes = copy["route"].as_array().unwrap().iter();
    let routes: Vec<_> = routes
        .map(|route| json!([route["source-table"], route["sink-table"]]))
        .collect();
    assert_eq!(
        routes,
        [
            json!(["(a|b).orders", "r_ods.orders"]),
            json!([r"(?!(?:(a|b).orders)$)public.\.*", "r_bench.<>"]),
            json!([r"(?!(?:(a|b).orders)$)(?!public.)(\.*?).(\.*)", "r_$2.$3"]),
        ]
    );
}

#[test]
fn a_written_file_reads_back_the_same() {
    let mut binding = Binding::example(Engine::Mariadb);
    binding.source.account.password = "no: #1 'x' \"y\"".into();
    binding.doris.account.password = "0123".into();
    let copy = file(RULES).rebind(&binding).unwrap();
    let again = Document::parse(&copy.to_runnable_yaml(), "copy").unwrap();
    assert_eq!(again.settings(), copy.settings());
    assert_eq!(
        (again.file.route, again.file.transform),
        (copy.file.route.clone(), copy.file.transform.clone())
    );
    let filled = Document::parse(&copy.to_yaml_with_passwords(&binding), "copy")
        .unwrap()
        .to_value();
    assert_eq!(
        [&filled["source"]["password"], &filled["sink"]["password"]],
        ["no: #1 'x' \"y\"", "0123"]
    );
}

fn edited(text: &str, changes: &[(&str, &str)]) -> Edited {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let changes: Vec<_> = changes.iter().map(|&(key, value)| (key.into(), value.into())).collect();
    edit(file.path(), &changes).unwrap()
}

#[test]
fn a_tuned_value_is_written_as_flink_reads_it() {
    let result = edited(
        MYSQL,
        &[
            ("sink.buffer-flush.interval", "1.5s"),
            ("sink.buffer-flush.max-bytes", "20mb"),
        ],
    );
    assert!(
        result.text.contains("interval: '1500ms'") && result.text.contains("max-bytes: 20971520"),
        "{}",
        result.text
    );
}

#[test]
fn a_file_that_flink_would_refuse_is_not_mended() {
    let text = MYSQL.replace("'10 s'", "1.5s\n  sink.buffer-flush.max-bytes: 20mb");
    let copy = Document::parse(&text, "p.yaml")
        .unwrap()
        .rebind(&Binding::example(Engine::Mariadb))
        .unwrap();
    assert_eq!(
        ["interval", "max-bytes"].map(|key| copy.get(&format!("sink.buffer-flush.{key}")).unwrap()),
        ["1.5s", "20mb"]
    );
}

#[test]
fn editing_changes_only_the_values() {
    let saved = |text: &str| format!("\u{feff}# é\n{text}").replace('\n', "\r\n");
    let changes = [
        ("sink.buffer-flush.interval", "2s"),
        ("sink.max-retries", "5"),
        ("parallelism", "2"),
        ("flink.execution.checkpointing.interval", "3s"),
    ];
    let result = edited(&saved(MYSQL), &changes);
    let expected = MYSQL
        .replace("'10 s'", "'2s'")
        .replace("doris\n", "doris\n  sink.max-retries: 5\n");
    assert_eq!(result.text, saved(&format!("{expected}pipeline:\n  parallelism: 2\n")));
    assert_eq!(
        result.outside,
        [("flink.execution.checkpointing.interval".into(), "3s".into())]
    );
    assert!(
        result
            .diff
            .contains("\n+  sink.buffer-flush.interval: '2s'  # as agreed\n"),
        "{}",
        result.diff
    );
}

#[test]
fn editing_one_line_blocks_keeps_their_passwords_out_of_the_diff() {
    let text = "source: {type: mysql, tables: a.b}\nsink: {type: doris, password: hunter2, sink.max-retries: 1}\n";
    let result = edited(text, &[("sink.max-retries", "5"), ("connect.max-retries", "2")]);
    assert_eq!(
        result.text,
        text.replace("retries: 1", "retries: 5")
            .replace("{type: mysql", "{connect.max-retries: 2, type: mysql")
    );
    assert!(!result.diff.contains("hunter2"));
}

#[test]
fn a_run_does_not_write_to_the_users_dead_letter_file() {
    let copy = bound(
        &file("  sink.dead-letter-file: /var/lib/orders.jsonl\n  sink.max-loads-per-second: 5"),
        Engine::Mariadb,
        &["crm"],
    );
    assert_eq!(
        [
            &copy["sink"]["sink.dead-letter-file"],
            &copy["sink"]["sink.max-loads-per-second"]
        ],
        [&Value::Null, &json!("5")]
    );
}

#[test]
fn editing_handles_nested_keys_and_lists() {
    let text = "source: {type: mysql, tables: [a.b]}
sink:
  sink:
    buffer-flush: {interval: 1s}
  type: doris
  exclude.schema.changes: [drop.table]
";
    let changes = [
        ("sink.buffer-flush.interval", "2s"),
        ("sink.max-retries", "5"),
        ("exclude.schema.changes", "drop.column"),
    ];
    let expected = text
        .replace("1s", "2s")
        .replace("  sink:", "  sink.max-retries: 5\n  sink:")
        .replace("[drop.table]", r#"["drop.column"]"#);

    assert_eq!(edited(text, &changes).text, expected);
}

#[test]
fn spellings_that_flink_cannot_read_are_rejected_for_flink() {
    let cases = [
        (
            MYSQL.replace("MySQL", "mariadb"),
            "`type` in `source` on one line, with the value `mysql`",
        ),
        (
            MYSQL.replace(r"shop_\d+.orders, crm.users", "[crm.users]"),
            "`tables` in `source`",
        ),
        (
            format!("{MYSQL}  sink: {{enable-2pc: true}}"),
            "`sink.enable-2pc` in `sink`",
        ),
        (format!("{MYSQL}  sink.enable-2pc: yes"), "with the value `true`"),
        (
            format!("{MYSQL}route: {{source-table: a.b, sink-table: c.d}}"),
            "with a dash",
        ),
        (
            format!("{MYSQL}transform: [{{source-table: a.b, primary-keys: [x]}}]"),
            "`primary-keys` in `transform`",
        ),
    ];
    for (text, expected) in cases {
        let message = Document::parse(&text, "p.yaml")
            .unwrap()
            .check_flink_syntax()
            .unwrap_err()
            .0;
        assert!(message.contains(expected), "{message}");
    }
    file("  exclude.schema.changes: [drop]\npipeline:\n  flink-conf: {a: b}")
        .check_flink_syntax()
        .unwrap();
}

#[test]
fn reference_options_are_removed_from_transforms() {
    let mut document = file("transform: [{source-table: a.b, primary-keys: x, primary-keys-are-unique: true}]");
    assert_eq!(document.to_value()["transform"][0]["primary-keys-are-unique"], true);

    document.drop_reference_options();
    assert_eq!(
        document.to_value()["transform"],
        json!([{"source-table": "a.b", "primary-keys": "x"}])
    );
}

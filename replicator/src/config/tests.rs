//! What a pipeline file means, and how its mistakes are reported.

use std::time::Duration;

use cdcbench_connection::TlsMode;
use proptest::prelude::*;
use secrecy::ExposeSecret;

use super::*;

const MYSQL: &str = r"source:
  type: mysql
  hostname: db1
  username: app
  password: hunter2
  tables: shop.\.*
sink:
  type: doris
  fenodes: fe1:8030
  username: root
";

fn parse(text: &str) -> Result<Pipeline, ConfigError> {
    Pipeline::parse(text, Path::new("p.yaml"), &|name| {
        (name == "SECRET").then(|| "s3cr3t: ${x}".to_owned())
    })
}

fn error(text: &str) -> String {
    parse(text).expect_err("the file should be refused").to_string()
}

fn with_source(lines: &str) -> String {
    MYSQL.replace("sink:\n", &format!("  {}\nsink:\n", lines.replace('\n', "\n  ")))
}

fn with_sink(lines: &str) -> String {
    format!("{MYSQL}  {}\n", lines.replace('\n', "\n  "))
}

fn postgres(lines: &str) -> String {
    with_source(&format!("slot.name: s\n{lines}"))
        .replace("mysql", "postgres")
        .replace("shop.", "shop.public.")
}

fn targets(text: &str, namespace: &str, table: &str) -> Vec<String> {
    let targets = parse(text).unwrap().routes.targets(namespace, table);
    targets
        .iter()
        .map(|target| format!("{}.{}", target.database, target.table))
        .collect()
}

#[test]
fn defaults_mirror_the_source() {
    let pipeline = parse(MYSQL).unwrap();

    assert_eq!(pipeline.schema_changes.behavior, Behavior::Evolve);
    assert!(pipeline.schema_changes.includes(ChangeKind::TruncateTable));
    assert_eq!(pipeline.source.startup, Startup::Initial);
    let Engine::MySql(options) = &pipeline.source.engine else {
        panic!("the source is not MySQL")
    };
    assert_eq!((options.server_id, options.tinyint1_as_boolean), (None, false));
    assert_eq!((options.server.port, pipeline.ignored.len()), (3306, 0));
}

#[test]
fn a_file_as_people_save_it_means_the_same_as_a_clean_one() {
    let clean = with_sink("sink.buffer-flush.interval: 10s\nsink.buffer-flush.max-bytes: 10485760");
    let typed = with_sink("sink:\n  buffer-flush: {interval: 10 S, max-bytes: 10 MB}");
    let saved = format!("\u{feff}---\n{typed}")
        .replace("mysql", "MariaDB")
        .replace('\n', "\r\n");

    assert_eq!(
        format!("{:?}", parse(&saved).unwrap()),
        format!("{:?}", parse(&clean).unwrap())
    );
}

#[test]
fn intervals_are_read_in_flinks_units_and_may_be_under_a_second() {
    for (typed, millis) in [
        ("50ms", 50),
        ("250", 250),
        ("0s", 0),
        ("0.5s", 500),
        ("2 min", 120_000),
        ("1h", 3_600_000),
    ] {
        let pipeline = parse(&with_sink(&format!("sink.buffer-flush.interval: {typed}"))).unwrap();
        assert_eq!(pipeline.sink.flush_interval, Duration::from_millis(millis), "{typed}");
    }
}

#[test]
fn a_password_is_kept_exactly_as_typed() {
    let cases = [
        ("007", "007"),
        ("1e3", "1e3"),
        ("no", "no"),
        ("' a '", " a "),
        ("a$${b}", "a${b}"),
        ("", ""),
    ];
    for (typed, meant) in cases.into_iter().chain([("${SECRET}", "s3cr3t: ${x}")]) {
        let pipeline = parse(&MYSQL.replace("hunter2", typed)).unwrap();
        assert_eq!(
            pipeline.source.engine.get_server().unwrap().password.expose_secret(),
            meant
        );
    }
}

#[test]
fn no_mistake_echoes_a_password() {
    let slips = [
        "password:hunter2",
        "pasword: hunter2",
        "password: *hunter2",
        "password: !hunter2",
        "password: &hunter2",
        "password: @hunter2",
        "password: {hunter2}",
        "password: [hunter2]",
        "password: a: hunter2",
        "password: \"hunter2",
        "password=hunter2: x",
        "password: hunter2${UNSET}",
        "password: hunter2\n  password: hunter2",
        "port: 3306\n    password:hunter2",
        "port: ${SECRET}",
    ];
    for slip in slips {
        let message = error(&MYSQL.replace("password: hunter2", slip));
        assert!(
            !message.contains("hunter2") && !message.contains("s3cr3t"),
            "{slip}: {message}"
        );
    }
    assert!(!error(&MYSQL.replace("fe1", "root:hunter2@fe1")).contains("hunter2"));
    assert!(!format!("{:?}", parse(MYSQL).unwrap()).contains("hunter2"));
}

#[test]
fn a_mistake_names_the_line_the_value_and_the_nearest_valid_one() {
    let cases = [
        (
            with_sink("sink.enable.batch: true"),
            "p.yaml:11: unknown key `sink.enable.batch` in `sink`; did you mean `sink.enable.batch-mode`?",
        ),
        (
            MYSQL.replace("hostname", "hostnme"),
            "p.yaml:3: unknown key `hostnme` in `source`; did you mean `hostname`?",
        ),
        (
            with_source("scan.startup.mode: latest"),
            "p.yaml:7: `scan.startup.mode: latest` is not valid: did you mean `latest-offset`?",
        ),
        (
            with_source("port: 70000"),
            "p.yaml:7: `port: 70000` is not valid: expected a whole number from 1 to 65535",
        ),
        (
            format!("{MYSQL}pipeline:\n  schema.change: evolve"),
            "p.yaml:12: unknown key `schema.change` in `pipeline`; did you mean `schema.change.behavior`?",
        ),
        (
            format!("{MYSQL}pipeline:\n  local-time-zone: Asia/Shangai"),
            "did you mean `Asia/Shanghai`?",
        ),
        (
            format!("{MYSQL}routes: []"),
            "p.yaml:11: unknown key `routes` in the file; did you mean `route`?",
        ),
        (MYSQL.replace(r"\.*", "*"), r"all tables of shop are shop.\.*"),
        (
            MYSQL.replace("hunter2", "${UNSET}"),
            "p.yaml:5: `password` is not valid: the environment variable UNSET is not set",
        ),
        (
            MYSQL.replace(": db1", ":\u{a0}db1"),
            "p.yaml:3: this line has a no-break space",
        ),
        (
            format!("```yaml\n{MYSQL}```"),
            "p.yaml:1: this is a Markdown code fence",
        ),
        (
            with_source("username: b"),
            "p.yaml:7: `username` is given twice, here and on line 4",
        ),
        (
            MYSQL.replace("  fenodes: fe1:8030\n", ""),
            "p.yaml:7: `sink` needs `fenodes`",
        ),
        (
            with_source("scan.startup.mode: timestamp"),
            "it needs `scan.startup.timestamp-millis`",
        ),
        (postgres("").replace("shop.", ""), "database.schema.table"),
    ];
    for (file, expected) in cases {
        assert!(error(&file).contains(expected), "{}", error(&file));
    }
}

#[test]
fn an_option_that_would_change_rows_is_refused_by_name() {
    let cases = [
        (with_sink("sink.properties.max_filter_ratio: 0.1"), "max_filter_ratio"),
        (with_sink("sink.properties.Where: a > 1"), "sink.properties.Where"),
        (
            with_sink("sink.properties.memo: \"a\\r\\nwhere: 0\""),
            "sink.properties.memo",
        ),
        (
            with_sink("table.create.auto-partition.properties.include: a.b"),
            "auto-partition",
        ),
        (
            with_source("debezium.skipped.operations: d"),
            "debezium.skipped.operations",
        ),
        (
            with_source("debezium.decimal.handling.mode: double"),
            "decimal.handling.mode",
        ),
        (
            format!("{MYSQL}pipeline:\n  user-defined-function:\n    - name: f"),
            "user-defined-function",
        ),
        (format!("{MYSQL}pipeline:\n  model:\n    model-name: m"), "model"),
    ];
    for (file, name) in cases {
        assert!(error(&file).contains(name), "{}", error(&file));
    }
}

#[test]
fn options_without_effect_are_listed_in_file_order() {
    let file = with_source("debezium.poll.interval.ms: 10\nserver-time-zone: UTC")
        + "  sink.properties.format: json\n  sink.properties.memtable_on_sink_node: true\npipeline:\n  state.backend: x";
    let pipeline = parse(&file).unwrap();

    let keys: Vec<&str> = pipeline.ignored.iter().map(|option| option.key.as_str()).collect();
    assert_eq!(
        keys,
        [
            "debezium.poll.interval.ms",
            "server-time-zone",
            "sink.properties.format",
            "state.backend"
        ]
    );
    assert_eq!(
        pipeline.sink.get_doris().unwrap().load_headers,
        [("memtable_on_sink_node".to_owned(), "true".to_owned())]
    );
}

#[test]
fn patterns_match_whole_names_ignoring_case() {
    let file = with_source(r"tables.exclude: app_1.tmp\.*").replace(r"shop.\.*", r"app_\d{1,2}.\.*, shop.order|item");
    let tables = parse(&file).unwrap().source.tables;

    assert!(tables.matches("APP_12", "x") && tables.matches("shop", "item") && tables.matches("app_2", "tmp"));
    assert!(!tables.matches("app_123", "x") && !tables.matches("shop", "orders") && !tables.matches("app_1", "tmp_a"));
}

#[test]
fn table_is_selected_if_its_pattern_reaches_the_backtracking_limit() {
    let tables = parse(&MYSQL.replace(r"shop.\.*", r"shop.(?:(a|aa)+\1)+b|a+"))
        .unwrap()
        .source
        .tables;

    assert!(tables.matches("shop", &"a".repeat(60)));
}

#[test]
fn routes_expand_groups_and_symbols_and_are_anchored() {
    let file = format!(
        r"{MYSQL}route:
  - {{source-table: 'db.order, db.order_item', sink-table: ods.all}}
  - {{source-table: 'db.(\.*)_item', sink-table: ods.$1_lines}}
  - {{source-table: 'crm.\.*', sink-table: 'ods.crm_<>', replace-symbol: '<>'}}
"
    );

    assert_eq!(targets(&file, "db", "order_item"), ["ods.all", "ods.order_lines"]);
    assert_eq!(
        targets(
            &format!("{file}pipeline: {{route-mode: first_match}}"),
            "db",
            "order_item"
        ),
        ["ods.all"]
    );
    assert_eq!(targets(&file, "crm", "lead"), ["ods.crm_lead"]);
    assert_eq!(targets(&file, "DB", "order"), ["DB.order"]);
    assert!(error(&file.replace("$1", "$2")).contains("only 1 groups"));
}

#[test]
fn postgres_routes_see_the_database_only_when_asked_to() {
    let route = "route:\n  - {source-table: shop.public.t, sink-table: ods.t}";

    assert_eq!(
        targets(&(postgres("table-id.include-database: true") + route), "public", "t"),
        ["ods.t"]
    );
    assert!(error(&(postgres("") + route)).contains("three can never match"));
    let lookahead = route.replace("shop.public.t", r"'(?!public.)(\.*?).t'");
    assert_eq!(targets(&(postgres("") + &lookahead), "sales", "t"), ["ods.t"]);
}

#[test]
fn lenient_skips_truncates_unless_the_file_has_its_own_exclusions() {
    let changes = |sink: &str| {
        parse(&(with_sink(sink) + "pipeline: {schema.change.behavior: LENIENT}"))
            .unwrap()
            .schema_changes
    };

    assert!(!changes("name: x").includes(ChangeKind::TruncateTable));
    assert!(changes("exclude.schema.changes: []").includes(ChangeKind::TruncateTable));
    let columns = changes("include.schema.changes: [column]\nexclude.schema.changes: [drop]");
    assert!(columns.includes(ChangeKind::AddColumn) && columns.includes(ChangeKind::CreateTable));
    assert!(!columns.includes(ChangeKind::DropColumn) && !columns.includes(ChangeKind::TruncateTable));
}

#[test]
fn the_first_matching_transform_applies() {
    let file = format!(
        "{MYSQL}transform:\n  - source-table: shop.a\n    projection: \\*, 1 AS n\n    primary-keys: id, `n`\n  - source-table: shop.\\.*"
    );
    let pipeline = parse(&file).unwrap();

    let rule = pipeline.transform_for("shop", "a").unwrap();
    assert_eq!(
        rule.projection,
        Some(Sql {
            text: "*, 1 AS n".into(),
            line: 13
        })
    );
    assert_eq!(rule.primary_keys, ["id", "n"]);
    assert_eq!(pipeline.transform_for("shop", "b").unwrap().line, 15);
}

#[test]
fn tls_is_understood_in_each_drivers_spelling() {
    let cases = [
        ("name: x", TlsMode::Preferred),
        ("jdbc.properties.useSSL: false", TlsMode::Disabled),
        (
            "jdbc.properties.useSSL: true\njdbc.properties.requireSSL: true",
            TlsMode::Required,
        ),
        ("jdbc.properties.sslMode: VERIFY_CA", TlsMode::VerifyCa),
        ("jdbc.properties.ssl: true", TlsMode::VerifyIdentity),
        (
            "jdbc.properties.sslmode: require\njdbc.properties.sslrootcert: ca.pem",
            TlsMode::VerifyCa,
        ),
        (
            "jdbc.properties.sslmode: prefer\ndebezium.database.sslmode: verify-full",
            TlsMode::VerifyIdentity,
        ),
    ];
    for (lines, mode) in cases {
        assert_eq!(
            parse(&with_source(lines))
                .unwrap()
                .source
                .engine
                .get_server()
                .unwrap()
                .tls
                .mode,
            mode,
            "{lines}"
        );
    }
    for misspelt in ["SSLMODE", "sslmod"] {
        assert!(error(&with_source(&format!("jdbc.properties.{misspelt}: require"))).contains("write `sslmode`"));
    }
    for option in ["channelBinding", "gssEncMode"] {
        assert!(error(&with_source(&format!("jdbc.properties.{option}: require"))).contains("only disable"));
    }
}

#[test]
fn zones_are_read_as_java_spells_them() {
    for (zone, hours) in [
        ("UTC", 0),
        ("Asia/Shanghai", 8),
        ("'+08:00'", 8),
        ("GMT-5", -5),
        ("UTC+08:00", 8),
    ] {
        let zone = parse(&format!("{MYSQL}pipeline:\n  local-time-zone: {zone}"))
            .unwrap()
            .time_zone;
        assert_eq!(zone.to_offset(jiff::Timestamp::UNIX_EPOCH).seconds(), hours * 3600);
    }
}

#[test]
fn anchors_and_merges_are_followed() {
    let file = format!("{MYSQL}route:\n  - &r {{source-table: a.b, sink-table: x.y}}\n  - <<: *r\n    sink-table: x.z");

    assert_eq!(targets(&file, "a", "b"), ["x.y", "x.z"]);
}

#[test]
fn input_past_a_limit_is_refused() {
    let bomb: String = (1..12)
        .map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9)))
        .collect();
    let huge = tempfile::NamedTempFile::new().unwrap();
    huge.as_file().set_len(MAX_FILE_BYTES + 1).unwrap();

    assert!(error(&format!("a0: &a0 x\n{bomb}")).contains("aliases expanded"));
    assert!(error(&format!("a: {}{}", "[".repeat(40), "]".repeat(40))).contains("limit of 16 levels"));
    assert!(
        Pipeline::read(huge.path())
            .unwrap_err()
            .to_string()
            .contains("limit of 4 MiB")
    );
}

const KAFKA: &str = "source:
  type: kafka
  properties.bootstrap.servers: kafka:9092
  properties.group.id: group
  topic-pattern: shop.*
  value.format: debezium-json
sink:
  type: doris
  fenodes: fe:8030
  username: root
";

fn parse_kafka(source_line: &str, sink_line: &str) -> Result<Pipeline, ConfigError> {
    parse(&format!(
        "{}  {sink_line}\n",
        KAFKA.replace("sink:", &format!("  {source_line}\nsink:"))
    ))
}

#[test]
fn kafka_options_that_cannot_work_are_rejected() {
    let cases = [
        ("topic: orders", "", "exactly one of"),
        (
            "properties.isolation.level: read_uncommitted",
            "",
            "must be read_committed",
        ),
        ("properties.no.such: 1", "", "rejected by librdkafka"),
        ("properties.ssl.truststore.location: a.jks", "", "PEM"),
        ("scan.topic-partition-discovery.interval: 0s", "", "at least 10ms"),
        ("scan.startup.mode: initial", "", "earliest-offset"),
        ("schema.columns.shop.t: id INT INT,", "", "is not valid"),
        ("hostname: db", "", "unknown key `hostname`"),
        ("", "sink.dead-letter-topic: shop-letters", "among the topics"),
    ];
    for (source_line, sink_line, expected) in cases {
        let error = parse_kafka(source_line, sink_line).unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

fn with_kafka_sink(lines: &str) -> String {
    let (source, _) = MYSQL.split_once("sink:").unwrap();
    let lines = lines.replace('\n', "\n  ");
    format!("{source}sink:\n  type: kafka\n  properties.bootstrap.servers: kafka:9092\n  {lines}\n")
}

#[test]
fn kafka_sink_options_that_cannot_be_honoured_are_rejected() {
    let zone_and_rule = "pipeline: {local-time-zone: Asia/Shanghai}\ntransform: [{source-table: a.b}]";
    let (kafka_source, _) = KAFKA.split_once("sink:").unwrap();
    let cases = [
        (with_kafka_sink("fenodes: fe:8030"), "unknown key `fenodes`"),
        (with_kafka_sink("value.format: avro"), "debezium-json, canal-json"),
        (with_kafka_sink("sink.custom-header: 'cdcbench:1'"), "replicator's own"),
        (with_kafka_sink("sink.tableId-to-topic.mapping: a.b"), "tables:topic"),
        (
            with_kafka_sink("debezium-json.encode.ignore-null-fields: true"),
            "not supported",
        ),
        (with_kafka_sink("exclude.schema.changes: add.column"), "every column"),
        (with_kafka_sink("") + zone_and_rule, "instants in UTC"),
        (
            with_kafka_sink("value.format: canal-json\ndebezium-json.include-schema.enabled: true"),
            "needs `value.format: debezium-json`",
        ),
        (
            format!("{kafka_source}sink: {{type: kafka, properties.bootstrap.servers: k}}"),
            "needs a database",
        ),
    ];
    for (file, expected) in cases {
        assert!(error(&file).contains(expected), "{}", error(&file));
    }
}

#[test]
fn custom_headers_are_separated_by_semicolons_or_commas() {
    for (text, expected) in [("a:1;b:2,3", "a=1 b=2,3"), ("a:1,b:2", "a=1 b=2"), ("a:1,2", "a=1,2")] {
        let pipeline = parse(&with_kafka_sink(&format!("sink.custom-header: '{text}'"))).unwrap();
        let headers = pipeline.sink.get_kafka().unwrap().custom_headers.iter();
        let pairs = Vec::from_iter(headers.map(|(name, value)| format!("{name}={value}")));
        assert_eq!(pairs.join(" "), expected);
    }
}

#[test]
fn a_jaas_line_gives_the_user_and_the_password() {
    let line = r#"properties.sasl.jaas.config: 'PlainLoginModule required username="etl" password="a\"b; c";'"#;
    let pipeline = parse_kafka(line, "").unwrap();
    let Engine::Kafka(kafka) = &pipeline.source.engine else {
        panic!("the source is not Kafka")
    };
    let config = crate::kafka::build_config(&kafka.client, &[]);

    assert_eq!(config.get("sasl.username"), Some("etl"));
    assert_eq!(config.get("sasl.password"), Some(r#"a"b; c"#));
    assert!(!format!("{pipeline:?}").contains("b; c"));
}

#[test]
fn a_route_may_merge_if_it_leaves_out_a_part_that_varies() {
    let cases = [
        (r"{source-table: shop.t1, sink-table: ods.t}", false),
        (r"{source-table: shop.t\d, sink-table: ods.t}", true),
        (r"{source-table: 'shop.t1, shop.t2', sink-table: ods.t}", true),
        (
            r"{source-table: shop.\.*, sink-table: ods.<>, replace-symbol: <>}",
            false,
        ),
        (
            r"{source-table: shop\.*.\.*, sink-table: ods.<>, replace-symbol: <>}",
            true,
        ),
        (r"{source-table: shop.t(\d+), sink-table: ods.t_$1}", false),
        (r"{source-table: (shop|mall).t(\d+), sink-table: ods.t_$2}", true),
        (
            r"{source-table: shop.t1, sink-table: ods.t}, {source-table: shop.t2, sink-table: ods.t}",
            true,
        ),
    ];
    for (rules, expected) in cases {
        let routes = parse(&format!("{KAFKA}route: [{rules}]")).unwrap().routes;
        let target = &routes.targets("shop", "t1")[0];
        assert_eq!(routes.may_merge("shop", "t1", target), expected, "{rules}");
    }
}

#[test]
fn every_key_that_the_replicator_reads_is_in_the_key_table() {
    let rules = "route: [{source-table: a.b, sink-table: c.d}]\ntransform: [{source-table: a.b}]";
    for file in [MYSQL.to_owned(), postgres(""), KAFKA.to_owned(), with_kafka_sink("")] {
        let reader = Reader::new(&read_environment);
        Pipeline::from_text(&(file + rules), &reader).unwrap();

        for (section, key) in reader.take_requested_keys() {
            let is_listed = section.list_keys(None).any(|listed| listed == key);
            assert!(is_listed || section.get_value_type(key, None).is_some(), "{key}");
        }
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_file_never_panics(at in 0..MYSQL.len(), cut in 0..4usize, noise in r#"[-:{}\[\],.\\*&!$#|>'" \né(]{0,6}"#) {
        let _ = parse(&format!("{}{noise}{}", &MYSQL[..at], &MYSQL[(at + cut).min(MYSQL.len())..]));
    }
}

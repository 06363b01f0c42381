//! The scripts that `flink-sql` would submit, as `--dry-run` prints them. The installation is empty jars.

use crate::support::{Finished, Folder, finish};

const MERGE_SCRIPT: &str = include_str!("../../../examples/flink-sql/merge-shards.sql");
const KAFKA_SCRIPT: &str = include_str!("../../../examples/flink-sql/from-kafka.sql");
const JARS: [&str; 9] = [
    "lib/flink-dist-2.2.1",
    "lib/flink-doris-connector-2.2-26.4.1",
    "lib/flink-sql-connector-kafka-5.0.0-2.2",
    "lib/flink-sql-connector-mysql-cdc-3.7.0-2.2",
    "lib/flink-sql-connector-postgres-cdc-3.7.0-2.2",
    "lib/mysql-connector-java-8.0.27",
    "opt/flink-python-2.2.1",
    "opt/flink-sql-client-2.2.1",
    "opt/flink-sql-gateway-2.2.1",
];

fn create_installation() -> Folder {
    let directory = Folder::new();
    for subdirectory in ["flink/lib", "flink/opt"] {
        std::fs::create_dir_all(directory.path().join(subdirectory)).unwrap();
    }
    for jar in JARS {
        directory.write(&format!("flink/{jar}.jar"), "");
    }
    directory
}

/// `arguments` are separated by spaces.
fn run_dry(directory: &Folder, arguments: &str) -> Finished {
    let mut command = directory.command(&["run", "--dry-run"]);
    command.env("FLINK_HOME", directory.path().join("flink"));
    finish(command.args(arguments.split(' ')))
}

#[track_caller]
fn assert_contains_all(text: &str, expected_parts: &[&str]) {
    for expected in expected_parts {
        assert!(text.contains(expected), "no `{expected}` in:\n{text}");
    }
}

#[test]
fn the_default_script_fits_each_source() {
    let cases = [
        ("flink-sql --source mariadb", "'connector' = 'mysql-cdc'"),
        ("flink-sql --source postgres", "'decoding.plugin.name' = 'pgoutput'"),
        ("debezium+flink-sql --source mariadb", "'format' = 'debezium-json'"),
    ];
    for (arguments, expected) in cases {
        let run = run_dry(&create_installation(), &format!("smoke --pipeline {arguments}"));
        assert_contains_all(&run.exits(0).stdout, &[expected, "'sink.enable-2pc' = 'true'"]);
    }
}

#[test]
fn a_flush_interval_selects_batch_mode() {
    let arguments = "smoke --pipeline flink-sql --source mariadb --set sink.buffer-flush.interval=2s";
    let run = run_dry(&create_installation(), arguments);
    let expected = [
        "'sink.enable.batch-mode' = 'true'",
        "'sink.buffer-flush.interval' = '2s'",
    ];
    assert_contains_all(&run.exits(0).stdout, &expected);
}

#[test]
fn no_host_path_or_password_of_the_script_reaches_the_copy() {
    let directory = create_installation();
    let proxy_option = "'jdbc.properties.socksProxyHost' = 'proxy.example', 'server-id'";
    let script = MERGE_SCRIPT.replace("'server-id'", proxy_option);
    let preamble = "SET 'rest.address' = 'flink.example'; SET 'state.checkpoints.dir' = 's3://state.example';
                    ADD JAR '/opt/jar.example';";
    directory.write("job.sql", &format!("{preamble}\n{script}"));

    let run = run_dry(&directory, "routes/shard-tables --pipeline flink-sql --config job.sql");

    let copy = &run.exits(0).stdout;
    assert!(!copy.contains(".example") && !copy.contains("replace-me"), "{copy}");
    assert!(!run.stderr.contains("replace-me"), "{}", run.stderr);
    let expected = [
        "'database-name' = 'cdcbench_run_(shard_[0-9]+)'",
        "'table.identifier' = 'cdcbench_run_merged.orders'",
    ];
    assert_contains_all(copy, &expected);
    assert_contains_all(
        &run.stderr,
        &["rest.address", "socksProxyHost", "ADD JAR", "shards.hostname"],
    );
}

#[test]
fn a_kafka_script_gets_the_runs_brokers() {
    let directory = create_installation();
    directory.write("job.sql", KAFKA_SCRIPT);

    let run = run_dry(
        &directory,
        "smoke --source mariadb --pipeline debezium+flink-sql --config job.sql",
    );

    let copy = &run.exits(0).stdout;
    assert_contains_all(copy, &["'properties.bootstrap.servers' = 'kafka.invalid:9092'"]);
    assert!(!copy.contains("kafka.example") && !copy.contains("prod.shop"), "{copy}");
}

#[test]
fn what_a_run_would_ignore_or_could_not_check_is_rejected() {
    let directory = create_installation();
    directory.write("kafka.sql", KAFKA_SCRIPT);
    directory.write(
        "filter.sql",
        &MERGE_SCRIPT.replace("FROM shards", "FROM shards WHERE status > 0"),
    );
    let cases = [
        ("--set flink-sql.scan.snapshot.fetch-size=9", "scan.snapshot.fetch.size"),
        ("--set flink-sql.hostname=other", "cannot be set"),
        ("--set flink-sql.sink.enable.batch=true", "sink.enable.batch-mode"),
        ("--config kafka.sql", "CAPTURE+flink-sql"),
        ("--config filter.sql", "say which rows must land where"),
    ];
    for (arguments, expected) in cases {
        let run = run_dry(
            &directory,
            &format!("smoke --source mariadb --pipeline flink-sql {arguments}"),
        );
        assert_contains_all(&run.exits(2).stderr, &[expected]);
    }
}

#[test]
fn a_missing_connector_is_named_with_its_coordinates() {
    let directory = create_installation();
    std::fs::remove_file(directory.path().join("flink/lib/flink-doris-connector-2.2-26.4.1.jar")).unwrap();
    let run = run_dry(&directory, "smoke --pipeline flink-sql");
    assert_contains_all(&run.exits(2).stderr, &["org.apache.doris:flink-doris-connector-2.2"]);
}

//! Runs on the brokers and the Connect cluster that an environment file names.

use std::process::Command;

use rdkafka::admin::{AdminOptions, NewTopic, TopicReplication};

use super::secured_cluster::SecuredCluster;
use crate::external::kill_a_run;
use crate::isolation::UserServers;
use crate::support::{QUICK_JVM, SourceKind, finish};

const TABLES: &str = "source: mariadb
tables: [{name: orders, preset: orders, rows: 50}, {name: audit, preset: orders, rows: 7}]
";
/// It leaves `audit` out, so a run that checked that table would fail.
const CONNECTOR: &str = r#"{"name": "prod", "config": {
    "connector.class": "io.debezium.connector.mariadb.MariaDbConnector",
    "database.hostname": "prod-db.invalid",
    "table.include.list": "shop.orders",
    "poll.interval.ms": 50}}"#;
/// The replicator, as a tool that the harness does not know.
const APPLY_DRIVER: &str = "
name: loader
start: |
  test {{ kafka.security_protocol }} = SASL_SSL
  grep -q {{ kafka.bootstrap_servers }} {{ pipeline_file }}
  grep -q {{ kafka.group_id }} {{ pipeline_file }}
  exec \"$LOADER\" replicate {{ pipeline_file }} --state-dir {{ state_dir }}/state
";

fn build_run_command(servers: &UserServers, steps: &str, arguments: &str) -> Command {
    servers
        .directory
        .write("scenario.yaml", &format!("{TABLES}steps: [{steps}]"));
    let mut command = servers.build_command(&["run", "scenario.yaml"]);
    command.args(arguments.split(' ')).envs([QUICK_JVM]);
    command
}

fn run_with_private_capture(servers: &UserServers, capture_tool: &str) {
    servers.directory.write("loader.yaml", APPLY_DRIVER);
    let arguments = format!("--pipeline {capture_tool}+loader.yaml");
    let mut command = build_run_command(servers, "load: {rate: 20, for: 1s}", &arguments);
    command.env("LOADER", crate::support::BINARY);
    servers.directory.finish_run(&mut command).exits(0);

    let mut search = Command::new("grep");
    search.args(["--recursive", "--files-with-matches", "Kafka.\\{1,4\\}secret"]);
    finish(search.arg(servers.directory.get_output_directory())).exits(1);
}

fn run_on_users_connect(servers: &UserServers) {
    servers.directory.write("connector.json", CONNECTOR);
    let arguments = "--pipeline debezium+reference --config connector.json";
    let kill = finish(&mut build_run_command(servers, "pipeline: kill", arguments));
    assert!(kill.exits(2).stderr.contains("cannot be killed"), "{}", kill.stderr);

    let steps = "pipeline: stop, sql: DELETE FROM orders ORDER BY id LIMIT 10, pipeline: start";
    servers
        .directory
        .finish_run(&mut build_run_command(servers, steps, arguments))
        .exits(0);
    assert_eq!(servers.directory.result()["runs"][0]["check"]["rows"], 40);
}

#[tokio::test]
async fn runs_over_tls_and_sasl_remove_only_their_own_topics_and_connectors() {
    let kafka = SecuredCluster::start().await;
    let servers = UserServers::start(SourceKind::Mariadb);
    let users_topic = NewTopic::new("cdcbench_notes", 1, TopicReplication::Fixed(1));
    let admin = kafka.cluster.create_admin().unwrap();
    admin.create_topics([&users_topic], &AdminOptions::new()).await.unwrap();

    servers.write_environment("root", "root", &kafka.format_entry("wrong-password"));
    let doctor = servers.run_command(&["doctor"]);
    assert!(
        doctor.exits(1).stdout.contains("Invalid username or password"),
        "{}",
        doctor.stdout
    );

    servers.write_environment("root", "root", &kafka.format_scram_entry());
    run_with_private_capture(&servers, "debezium");
    run_with_private_capture(&servers, "reference");
    let inventory = kafka.take_inventory().await;
    let users_topics = ["users-config", "users-offset", "users-status"];
    let other_topics = ["__consumer_offsets", "__transaction_state", "cdcbench_notes"];
    assert_eq!(inventory, [other_topics, users_topics].concat());

    servers.write_environment("root", "root", &kafka.format_entry_with_connect());
    servers.run_command(&["doctor"]).exits(0);
    run_on_users_connect(&servers);
    assert_eq!(kafka.take_inventory().await, inventory);

    let long_run = build_run_command(&servers, "load: {rate: 5, for: 10m}", "--pipeline debezium+reference");
    kill_a_run(&servers, long_run);
    assert_eq!(kafka.connect.list_connectors().await.unwrap().len(), 1);
    servers.run_command(&["clean"]).exits(0);
    assert_eq!(kafka.take_inventory().await, inventory);
}

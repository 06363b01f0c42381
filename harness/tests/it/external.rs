//! Runs against servers that `up` started, as if they were the user's own.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Command, Stdio};

use cdcbench::engine::Engine;
use nix::sys::signal::{SIGKILL, kill};
use nix::unistd::Pid;
use secrecy::ExposeSecret;

use crate::isolation::UserServers;
use crate::support::{Folder, SourceKind, finish};

const TABLE: &str = "tables: [{name: orders, preset: orders, rows: 200}]\n";

/// Kills a run in the middle of its load, its reaper first, as when its whole machine goes.
pub fn kill_a_run(servers: &UserServers, mut command: Command) {
    let mut harness = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    assert!(
        BufReader::new(harness.stderr.take().unwrap())
            .lines()
            .any(|line| line.unwrap().contains("writing"))
    );
    assert!(
        servers.run_command(&["clean"]).exits(0).stdout.contains("Nothing"),
        "a live run was disturbed"
    );

    let family = cdcbench::process::members(harness.id());
    kill(Pid::from_raw(harness.id() as i32), nix::sys::signal::SIGSTOP).unwrap();
    family
        .iter()
        .rev()
        .for_each(|&pid| kill(Pid::from_raw(pid as i32), SIGKILL).unwrap());
    harness.wait().unwrap();
}

#[tokio::test]
async fn runs_leave_the_servers_as_they_were_even_when_killed() {
    for kind in [SourceKind::Mariadb, SourceKind::Postgres] {
        let servers = UserServers::start(kind);
        let engine = kind.engine();
        servers.execute_on_source("CREATE DATABASE cdcbench_notes").await;
        servers
            .directory
            .write("long.yaml", &format!("{TABLE}steps: [load: {{rate: 50, for: 5m}}]"));
        let before = servers.take_inventory().await;

        kill_a_run(&servers, servers.build_command(&["run", "long.yaml"]));
        let left = servers.take_inventory().await;
        assert_ne!(left, before);
        assert_eq!(
            left.iter().any(|line| line.contains("pg_replication_slots")),
            engine == Engine::Postgres
        );

        let next = servers.run_scenario("steps: [load: {rate: 50, for: 1s}]");
        assert!(
            next.exits(0).stderr.contains("`cdcbench clean --env"),
            "{}",
            next.stderr
        );
        assert_eq!(
            servers.directory.result()["runs"][0]["environment"]["target"],
            "doris-sim"
        );
        assert_eq!(servers.take_inventory().await, left);

        // Only the servers can tell what is left once the machine's own list has gone.
        if engine == Engine::Postgres {
            std::fs::remove_dir_all(servers.directory.path().join("state")).unwrap();
        }
        servers.run_command(&["clean"]).exits(0);
        assert_eq!(servers.take_inventory().await, before);

        let account = servers.get_source().account;
        let password = account.password.expose_secret();
        let search = finish(
            Command::new("grep")
                .args(["-r", "-l", "-e", password])
                .arg(servers.directory.path()),
        );
        assert!(search.exits(1).stdout.is_empty() && !format!("{}{}", next.stdout, next.stderr).contains(password));
    }
}

#[test]
fn harm_is_refused_faults_use_the_files_commands_and_a_configs_hosts_are_not_contacted() {
    let servers = UserServers::start(SourceKind::Mariadb);
    let commands = "  backend_commands: {pause: echo pause $NUMBER >> calls, resume: echo resume $NUMBER >> calls}";
    servers.write_environment("root", "root", commands);
    let run = |scenario: &str, arguments: &[&str]| {
        servers
            .directory
            .write("s.yaml", &format!("source: mariadb\n{TABLE}{scenario}"));
        finish(servers.build_command(&["run", "s.yaml"]).args(arguments))
    };
    let during = |fault: &str| format!("steps:\n  - load: {{rate: 50, for: 1s}}\n    during: [{{at: 100ms, {fault}}}]");
    for harm in [
        "steps: [sql: XA START 'x']",
        &during("source: purge-log"),
        &during("source: failover"),
    ] {
        assert!(run(harm, &[]).exits(2).stderr.contains("disposable"), "{harm}");
    }
    run("source_settings: {binlog_row_image: MINIMAL}", &[]).exits(2);
    run(&during("kill: be1, restart_after: 1s"), &[]).exits(2);

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (address, port) = (listener.local_addr().unwrap(), listener.local_addr().unwrap().port());
    let file = format!(
        "source: {{type: mysql, hostname: 127.0.0.1, port: {port}, username: app, password: secret, tables: shop.orders}}
sink: {{type: doris, fenodes: '{address}', benodes: '{address}', jdbc-url: 'jdbc:mysql://{address}', username: app, sink.buffer-flush.interval: 1s}}"
    );
    servers.directory.write("pipeline.yaml", &file);
    run(
        &during("pause: be1, for: 100ms"),
        &["--config", "pipeline.yaml", "--pipeline", "reference"],
    )
    .exits(0);

    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
    assert!(
        std::fs::read_to_string(servers.directory.path().join("calls"))
            .unwrap()
            .starts_with("pause 1\nresume 1\n")
    );
}

#[test]
fn several_source_servers_feed_one_table() {
    let scenario = format!(
        "cluster: {{sources: 2}}\nshards: 3\n{TABLE}steps: [load: {{rate: 200, for: 1s}}]
pipeline:
  route: [{{source-table: 'shard_\\.*.orders', sink-table: ods.orders}}]"
    );
    let folder = Folder::new();
    folder.run(&scenario, &[]).exits(0);
    for run in folder.result()["runs"].as_array().unwrap() {
        assert_eq!(run["check"]["tables"].as_array().unwrap().len(), 1);
        assert_eq!(run["check"]["tables"][0]["sources"].as_array().unwrap().len(), 3);
    }
}

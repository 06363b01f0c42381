//! Flink CDC runs with the user's own configuration. The installation is empty jars and a stub `java`.

use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use super::{SCENARIO, assert_contains, format_pipeline, read_setup};
use crate::support::{Finished, Folder, finish};

/// Records the arguments of a submission, which then fails, so that no REST request is needed.
const JAVA_STUB: &str = r#"#!/bin/sh
if [ "$1" = -version ]; then echo 'openjdk version "25.0.3"' >&2; exit; fi
printf '%s\n' "$@" > "$JAVA_HOME/arguments"
exit 1
"#;
const FLINK_CONFIGURATION: &str = "execution:
  checkpointing:
    interval: 5 min
restart-strategy.type: none
pipeline.object-reuse: false
";

/// An installation, and a loopback port that closes every connection in place of the cluster's REST API.
struct StubInstallation {
    directory: Folder,
    rest_port: u16,
}

impl StubInstallation {
    fn create() -> Self {
        let directory = Folder::new();
        for subdirectory in ["flink/lib", "flink/conf", "cdc/lib", "cdc/conf", "java/bin"] {
            std::fs::create_dir_all(directory.path().join(subdirectory)).unwrap();
        }
        directory.write("flink/lib/flink-dist-1.20.6.jar", "");
        directory.write("flink/lib/mysql-connector-java-8.0.27.jar", "");
        for name in [
            "dist",
            "pipeline-connector-doris",
            "pipeline-connector-mysql",
            "pipeline-connector-postgres",
        ] {
            directory.write(&format!("cdc/lib/flink-cdc-{name}-3.7.0-1.20.jar"), "");
        }
        let java = directory.write("java/bin/java", JAVA_STUB);
        std::fs::set_permissions(java, std::fs::Permissions::from_mode(0o755)).unwrap();
        directory.write("flink/conf/config.yaml", FLINK_CONFIGURATION);
        directory.write(
            "cdc/conf/flink-cdc.yaml",
            "parallelism: 4\nschema.change.behavior: EVOLVE\n",
        );
        directory.write("pipeline.yaml", &format_pipeline(r"tables: 'shop.\.*'", "", ""));
        directory.write("scenario.yaml", SCENARIO);
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let rest_port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || listener.incoming().for_each(drop));
        Self { directory, rest_port }
    }

    fn run(&self, arguments: &[&str]) -> Finished {
        let mut command = self
            .directory
            .command(&["run", "scenario.yaml", "--pipeline", "flink-cdc"]);
        for (variable, subdirectory) in [
            ("FLINK_HOME", "flink"),
            ("FLINK_CDC_HOME", "cdc"),
            ("JAVA_HOME", "java"),
        ] {
            command.env(variable, self.directory.path().join(subdirectory));
        }
        finish(command.args(arguments))
    }

    fn run_on_users_cluster(&self, arguments: &[&str]) -> Finished {
        let port = format!("flink.rest.port={}", self.rest_port);
        let cluster_arguments = [
            "--config",
            "pipeline.yaml",
            "--set",
            "flink.rest.address=127.0.0.1",
            "--set",
            &port,
        ];
        self.run(&[&cluster_arguments, arguments].concat())
    }
}

#[test]
fn job_on_users_cluster_gets_only_the_requested_settings() {
    let installation = StubInstallation::create();

    installation
        .run_on_users_cluster(&["--set", "flink.pipeline.object-reuse=true"])
        .exits(1);

    let directory = &installation.directory;
    let arguments = std::fs::read_to_string(directory.path().join("java/arguments")).unwrap();
    assert_contains(&arguments, "-Dpipeline.object-reuse=true");
    for unexpected in ["-Dexecution.checkpointing", "-Drestart-strategy"] {
        assert!(!arguments.contains(unexpected), "`{unexpected}` in:\n{arguments}");
    }
    assert_contains(
        &directory.result().to_string(),
        "`flink.pipeline.object-reuse: false` is replaced by `true`",
    );
    let setup = read_setup(directory);
    assert_eq!(setup["settings"]["flink.execution.checkpointing.interval"], "300s");
    assert_eq!(setup["settings"]["parallelism"], "4");
    let excluded = ["drop.table", "truncate.table"];
    let expected = json!({"behavior": "evolve", "is_explicit": false, "included": [], "excluded": excluded});
    assert_eq!(setup["semantics"]["schema_changes"], expected);
}

#[test]
fn copy_leaves_defaults_to_the_launcher() {
    let run = StubInstallation::create().run(&["--config", "pipeline.yaml", "--dry-run"]);

    assert_contains(
        &run.exits(0).stderr,
        "takes `parallelism: 4` from FLINK_CDC_HOME/conf/flink-cdc.yaml",
    );
    assert_contains(&run.stderr, "it uses flink.execution.checkpointing.interval=10s");
    assert!(
        !run.stdout.contains("parallelism") && !run.stdout.contains("lenient"),
        "{}",
        run.stdout
    );
}

#[test]
fn legacy_configuration_file_has_precedence() {
    let installation = StubInstallation::create();
    installation.directory.write(
        "flink/conf/flink-conf.yaml",
        "execution.checkpointing.interval: 2min # agreed\n",
    );

    let run = installation.run_on_users_cluster(&["--dry-run", "--set", "flink.execution.checkpointing.interval=1s"]);

    assert_contains(
        &run.exits(0).stderr,
        "`flink.execution.checkpointing.interval: 120s` is replaced by `1s`",
    );
}

#[test]
fn requested_settings_apply_or_are_reported() {
    let installation = StubInstallation::create();

    let publication_mode = "debezium.publication.autocreate.mode=all_tables";
    let run = installation.run(&["--source", "postgres", "--dry-run", "--set", publication_mode]);
    assert_contains(&run.exits(0).stdout, "debezium.publication.autocreate.mode: all_tables");

    let run = installation.run(&["--dry-run", "--set", "flink.rest.port=8082"]);
    assert_contains(&run.exits(2).stderr, "`flink.rest.port` needs `flink.rest.address`");

    let run = installation.run_on_users_cluster(&["--dry-run", "--set", "flink.execution.checkpointing.interval=off"]);
    assert_contains(
        &run.exits(2).stderr,
        "cannot be turned off while FLINK_HOME/conf sets it",
    );

    let run = installation.run_on_users_cluster(&["--dry-run", "--set", "flink.heartbeat.timeout=1s"]);
    assert_contains(&run.exits(0).stderr, "`flink.heartbeat.timeout` has no effect");
}

#[test]
fn dropped_options_are_listed_with_their_values() {
    let installation = StubInstallation::create();
    let source_options = r"tables: 'shop.\.*', debezium.column.exclude.list: shop.users.email";
    installation.directory.write(
        "pipeline.yaml",
        &format_pipeline(source_options, "sink.max-loads-per-second: 5", ""),
    );

    let run = installation.run(&["--config", "pipeline.yaml", "--dry-run"]);

    assert_contains(
        &run.exits(0).stderr,
        "`debezium.column.exclude.list: shop.users.email` is left out",
    );
    assert_contains(&run.stderr, "`sink.max-loads-per-second: 5` is left out");
}

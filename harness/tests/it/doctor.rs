//! Provokes each of `doctor`'s findings on real servers.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cdcbench::engine::{Address, Engine, Server};
use cdcbench::env::{Choice, Environment, NodeId, Request};
use cdcbench::process::Supervisor;
use secrecy::ExposeSecret;

use crate::support::{BINARY, Folder, finish};

struct Clinic {
    env: Environment,
    folder: Folder,
    supervisor: Arc<Supervisor>,
}

impl Clinic {
    async fn start(engine: Engine, settings: &[(&str, &str)]) -> Self {
        let source_settings: BTreeMap<_, _> = settings
            .iter()
            .map(|&(name, value)| (name.into(), value.into()))
            .collect();
        let supervisor = Supervisor::new(BINARY.as_ref(), None).unwrap();
        let request = Request {
            sources: vec![engine],
            source_settings,
            ..Request::default()
        };
        let this = Self {
            env: Choice::Local.up(&supervisor, &request).await.unwrap(),
            folder: Folder::new(),
            supervisor,
        };
        this.env
            .source()
            .connect(None)
            .await
            .unwrap()
            .execute("CREATE DATABASE shop")
            .await
            .unwrap();
        this
    }

    async fn sql(&self, sql: &str) {
        self.env
            .source()
            .connect(Some("shop"))
            .await
            .unwrap()
            .execute(sql)
            .await
            .unwrap();
    }

    /// An address at which nothing listens.
    fn dead_address(&self) -> Address {
        self.supervisor.free_address().unwrap().into()
    }

    /// `doctor`'s output for a pipeline file with these further source and sink options.
    fn file(&self, user: &str, source: &str, sink: &str, arguments: &[&str]) -> (Option<i32>, String) {
        let (Server { engine, address, .. }, frontend) = (self.env.source(), &self.env.doris().frontends[0].http);
        let selection = match engine {
            Engine::Postgres => r"type: postgres, slot.name: shop, tables: 'shop.public.\.*'",
            _ => r"type: mysql, tables: 'shop.\.*'",
        };
        let text = format!(
            "source: {{{selection}, hostname: {}, port: {}, username: {user}, password: '${{PASSWORD}}', {source}}}
sink: {{type: doris, fenodes: '{frontend}', username: root, {sink}}}",
            address.host, address.port
        );
        self.folder.write("pipeline.yaml", &text);
        self.doctor(&[&["pipeline.yaml"], arguments].concat())
    }

    /// `doctor`'s output for an environment file.
    fn environment(&self, engine: Engine, address: &Address, user: &str, http: &Address) -> (Option<i32>, String) {
        let query = self.env.doris().frontends[0].query.clone();
        let text = format!(
            "sources: [{{engine: {engine}, address: '{address}', user: {user}, password: '${{PASSWORD}}'}}]
doris: {{user: root, frontends: [{{query: '{query}', http: '{http}'}}]}}"
        );
        self.folder.write("env.yaml", &text);
        self.doctor(&["--env", "env.yaml"])
    }

    fn password(&self) -> String {
        self.env.source().account.password.expose_secret().to_owned()
    }

    fn doctor(&self, arguments: &[&str]) -> (Option<i32>, String) {
        let mut command = self.folder.command(&["doctor"]);
        command
            .env("PASSWORD", self.password())
            .env("FLINK_CDC_HOME", self.folder.path().join("flink-cdc"));
        let run = finish(command.args(arguments));
        let output = run.stdout + &run.stderr;
        assert!(!output.contains(&self.password()));
        (run.code, output)
    }
}

#[track_caller]
fn assert_finds((code, output): (Option<i32>, String), expected_code: i32, phrases: &[&str]) {
    assert_eq!(code, Some(expected_code), "{output}");
    for phrase in phrases {
        assert!(output.contains(phrase), "no `{phrase}` in:\n{output}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn findings_on_mariadb_and_the_target() {
    let clinic = Clinic::start(Engine::Mariadb, &[]).await;
    let (source, http) = (clinic.env.source(), clinic.env.doris().frontends[0].http.clone());
    clinic
        .sql("CREATE TABLE sound (id INT PRIMARY KEY, flags SET('a'), at TIME(6))")
        .await;
    assert_finds(clinic.file("root", "", "", &[]), 0, &["No problem found"]);
    assert_finds(
        clinic.environment(Engine::Mariadb, &source.address, "root", &http),
        0,
        &["No problem found"],
    );
    assert_finds(
        clinic.file("root", "", "", &["--pipeline", "flink-cdc"]),
        1,
        &["sound.flags", "milliseconds"],
    );

    let mut reader = source.connect(None).await.unwrap();
    let file = reader.value("SHOW MASTER STATUS").await.unwrap();
    let request = mysql_async::BinlogStreamRequest::new(77)
        .with_filename(file.as_bytes())
        .with_hostname(b"other");
    let _replica = reader.into_mysql().unwrap().get_binlog_stream(request).await.unwrap();
    assert_finds(
        clinic.file("root", "server-id: 77", "", &[]),
        1,
        &["a connected replica has id 77"],
    );
    assert_finds(
        clinic.file("root", "server-id: 1", "", &[]),
        1,
        &["is the source's own"],
    );

    let plain = format!(
        "CREATE USER plain IDENTIFIED BY '{}'; GRANT SELECT ON shop.* TO plain",
        clinic.password()
    );
    clinic
        .sql(&format!("{plain}; CREATE DATABASE cdcbench_marker_of_run_0123456789"))
        .await;
    assert_finds(
        clinic.file("plain", "server-id: 9", "", &[]),
        1,
        &["GRANT REPLICATION", "may not run SHOW SLAVE HOSTS"],
    );
    assert_finds(
        clinic.environment(Engine::Mariadb, &source.address, "plain", &http),
        1,
        &["lacks privileges that a run needs"],
    );
    assert_finds(
        clinic.environment(Engine::Mysql, &source.address, "root", &http),
        1,
        &["`engine: mariadb`", "cdcbench clean"],
    );
    let dead = clinic.dead_address();
    assert_finds(
        clinic.environment(Engine::Mariadb, &dead, "root", &dead),
        1,
        &["check its `address`", "does not answer"],
    );

    let settings = "binlog_format = MIXED, GLOBAL binlog_row_image = MINIMAL, GLOBAL binlog_expire_logs_seconds = 60";
    clinic
        .sql(&format!("CREATE TABLE keyless (a INT); SET GLOBAL {settings}"))
        .await;
    let logs = [
        "binlog_format=ROW",
        "binlog_row_image=MINIMAL",
        "raise binlog_expire_logs_seconds",
        "shop.keyless",
    ];
    assert_finds(clinic.file("root", "", "", &[]), 1, &logs);

    let sink = format!("benodes: '{dead}', table.create.properties.replication_num: 3");
    assert_finds(
        clinic.file("root", "", &sink, &[]),
        1,
        &["cannot be reached", "need 3 replicas"],
    );
    assert_finds(
        clinic.file("root", "", "password: wrong", &[]),
        1,
        &["the user and the password"],
    );
    clinic.env.node(NodeId::Backend(1)).unwrap().kill().await.unwrap();
    // The FE lists a killed BE as alive until it has missed a heartbeat.
    let deadline = Instant::now() + Duration::from_mins(1);
    let report = loop {
        let (exit_code, output) = clinic.file("root", "", "", &[]);
        if output.contains("no BE is alive") || Instant::now() > deadline {
            break (exit_code, output);
        }
    };
    assert_finds(report, 1, &["no BE is alive"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn findings_on_postgres() {
    let clinic = Clinic::start(
        Engine::Postgres,
        &[("wal_level", "replica"), ("max_replication_slots", "0")],
    )
    .await;
    let (source, http) = (clinic.env.source(), clinic.env.doris().frontends[0].http.clone());
    let tables = "CREATE TABLE keyless (a INT);
        CREATE TABLE odd (id SERIAL PRIMARY KEY, tags TEXT[], n NUMERIC, at TIMESTAMPTZ, span INTERVAL)";
    clinic
        .sql(&format!(
            "{tables}; CREATE ROLE plain LOGIN PASSWORD '{}'",
            clinic.password()
        ))
        .await;

    let server = [
        "wal_level = logical",
        "max_replication_slots",
        "max_slot_wal_keep_size",
        "keyless",
    ];
    assert_finds(clinic.file("postgres", "", "", &[]), 1, &server);
    assert_finds(
        clinic.file("plain", "", "", &[]),
        1,
        &["REPLICATION`", "GRANT CREATE ON DATABASE"],
    );
    assert_finds(
        clinic.environment(Engine::Postgres, &source.address, "plain", &http),
        1,
        &["CREATEDB"],
    );
    let flink = [
        "REPLICA IDENTITY FULL",
        "odd.id: Flink CDC copies its default",
        "odd.tags",
        "odd.n",
        "odd.span",
    ];
    assert_finds(clinic.file("postgres", "", "", &["--pipeline", "flink-cdc"]), 1, &flink);
}

#[tokio::test(flavor = "multi_thread")]
async fn flink_cdc_findings_depend_on_the_installed_release() {
    let clinic = Clinic::start(Engine::Postgres, &[]).await;
    clinic
        .sql("CREATE TABLE events (id INT PRIMARY KEY, at TIMESTAMPTZ)")
        .await;
    let run_doctor = || clinic.file("postgres", "", "", &["--pipeline", "flink-cdc"]).1;
    let assumed = run_doctor();
    assert!(
        assumed.contains("the findings are for Flink CDC 3.7") && !assumed.contains("events.at"),
        "{assumed}"
    );

    let lib_directory = clinic.folder.path().join("flink-cdc/lib");
    std::fs::create_dir_all(&lib_directory).unwrap();
    for (version, has_timestamptz_fault, is_known) in [
        ("3.5.0", true, false),
        ("3.6.0-1.20", true, true),
        ("3.7.0-1.20", false, true),
        ("3.10.0-2.2", false, false),
    ] {
        let jar = lib_directory.join(format!("flink-cdc-dist-{version}.jar"));
        std::fs::write(&jar, "").unwrap();
        let output = run_doctor();
        assert_eq!(
            output.contains("events.at"),
            has_timestamptz_fault,
            "{version}: {output}"
        );
        assert_eq!(
            output.contains("whose faults are not known"),
            !is_known,
            "{version}: {output}"
        );
        std::fs::remove_file(jar).unwrap();
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn findings_about_what_the_binlog_leaves_out() {
    let clinic = Clinic::start(Engine::Mariadb, &[("binlog_ignore_db", "shop")]).await;
    let tables = "CREATE TABLE parent (name VARCHAR(9) PRIMARY KEY); CREATE TABLE _parent_gho (id INT PRIMARY KEY);
        CREATE TABLE child (id INT PRIMARY KEY, name VARCHAR(9), FOREIGN KEY (name) REFERENCES parent (name) ON DELETE CASCADE)";
    clinic.sql(tables).await;
    let phrases = [
        "leaves out database shop",
        "all of shop.child is read again",
        "working table",
    ];
    assert_finds(clinic.file("root", "", "", &[]), 1, &phrases);
}

#[tokio::test(flavor = "multi_thread")]
async fn findings_about_slots_and_publications() {
    let clinic = Clinic::start(
        Engine::Postgres,
        &[("synchronous_standby_names", "*"), ("synchronous_commit", "local")],
    )
    .await;
    assert_finds(
        clinic.file("postgres", "", "", &[]),
        1,
        &["synchronous_standby_names has `*`", "matches no table"],
    );
    let unmanaged = "debezium.publication.name: mine, debezium.publication.autocreate.mode: disabled";
    assert_finds(
        clinic.file("postgres", unmanaged, "", &[]),
        1,
        &["does not exist; create it"],
    );

    clinic.sql("SELECT pg_create_physical_replication_slot('shop')").await;
    let objects = "CREATE TABLE t (id INT PRIMARY KEY, twice INT GENERATED ALWAYS AS (id * 2) STORED);
        CREATE PUBLICATION mine FOR TABLE t WITH (publish = 'insert');
        REVOKE EXECUTE ON FUNCTION pg_logical_emit_message(boolean, text, text) FROM PUBLIC";
    clinic
        .sql(&format!(
            "{objects}; CREATE ROLE plain LOGIN REPLICATION PASSWORD '{}'",
            clinic.password()
        ))
        .await;
    let phrases = [
        "choose another `slot.name`",
        "slot shop exists",
        "leaves out some changes",
        "twice is not streamed",
    ];
    assert_finds(clinic.file("postgres", unmanaged, "", &[]), 1, &phrases);
    assert_finds(
        clinic.file("plain", unmanaged, "", &[]),
        1,
        &["pg_logical_emit_message"],
    );
}

#[test]
fn a_missing_server_is_a_problem_of_the_local_environment() {
    let folder = Folder::new();
    finish(&mut folder.command(&["doctor"])).exits(0);
    let run = finish(folder.command(&["doctor"]).env("CDCBENCH_POSTGRES_HOME", folder.path()));
    assert!(run.exits(1).stdout.contains("install the package postgresql"));
}

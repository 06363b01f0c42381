//! Logging in, TLS, and what preflight finds.

use std::path::{Path, PathBuf};
use std::process::Command;

use cdcbench::process::ServerUser;
use cdcbench_checker::{Endpoint, Options, Plan, Verdict, compare};
use cdcbench_replicator::model::Error;
use cdcbench_replicator::source::{Finding, Image, OpenRequest, Source};
use secrecy::ExposeSecret;

use super::rig::{Follower, NO_LIMIT, Rig, Version, WHOLE, row};
use crate::support::finish;

/// Writes `NAME.crt` and `NAME.key`, signed by `ISSUER.crt` if there is one.
fn certificate(folder: &Path, name: &str, subject: &str, issuer: Option<&str>) {
    let mut command = Command::new("openssl");
    command.current_dir(folder).args([
        "req",
        "-x509",
        "-nodes",
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:prime256v1",
    ]);
    command.args([
        "-subj",
        &format!("/CN={subject}"),
        "-out",
        &format!("{name}.crt"),
        "-keyout",
        &format!("{name}.key"),
    ]);
    if let Some(issuer) = issuer {
        command.args(["-CA", &format!("{issuer}.crt"), "-CAkey", &format!("{issuer}.key")]);
        command.args([
            "-addext",
            "basicConstraints=CA:FALSE",
            "-addext",
            "subjectAltName=IP:127.0.0.1",
        ]);
    }
    finish(&mut command).exits(0);
    if let Some(user) = ServerUser::if_root().unwrap() {
        user.give(&folder.join(format!("{name}.key"))).unwrap();
    }
}

/// Lets the pipeline's account in by this one pg_hba.conf rule only.
async fn admit(rig: &mut Rig, rule: &str) {
    std::fs::write(rig.admin.value("SHOW hba_file").await.unwrap(), format!("{rule}\n")).unwrap();
    // The server reads the rules before it tells its sessions of the reload, so any changed setting shows that it has.
    rig.configure("log_line_prefix", rule).await;
}

async fn refusal(rig: &Rig, options: &str) -> String {
    match rig.source(options).inspect().await {
        Err(Error::Stop(why)) => why,
        other => panic!("{options}: {other:?}"),
    }
}

#[tokio::test]
async fn tls_is_as_strict_as_the_file_asks() {
    let mut rig = Rig::start(Version::Installed).await;
    rig.run("CREATE TABLE t (id int PRIMARY KEY)").await;
    let spare = rig.session().await;
    assert!(
        refusal(&rig, ", jdbc.properties.sslmode: require")
            .await
            .contains("does not offer TLS")
    );

    let folder = PathBuf::from(rig.admin.value("SHOW data_directory").await.unwrap());
    certificate(&folder, "ca", "ca", None);
    certificate(&folder, "other", "other", None);
    certificate(&folder, "server", "server", Some("ca"));
    certificate(&folder, "client", "app", Some("ca"));
    rig.configure("ssl_ca_file", "ca.crt").await;
    rig.configure("ssl", "on").await;
    admit(&mut rig, "hostssl all app 127.0.0.1/32 scram-sha-256").await;
    let trusting = |mode: &str, roots: &str| {
        format!(
            ", debezium.database.sslmode: {mode}, debezium.database.sslrootcert: {}/{roots}",
            folder.display()
        )
    };

    for options in [
        String::new(),
        ", jdbc.properties.sslmode: require".into(),
        trusting("verify-full", "ca.crt"),
    ] {
        rig.source(&options).inspect().await.unwrap();
    }
    assert!(
        refusal(&rig, ", jdbc.properties.sslmode: disable")
            .await
            .contains("pg_hba.conf")
    );
    assert!(
        refusal(&rig, &trusting("verify-ca", "other.crt"))
            .await
            .contains("UnknownIssuer")
    );
    assert!(
        refusal(&rig, &trusting("verify-ca", "ca.key"))
            .await
            .contains("holds no certificate")
    );
    rig.owner.address.host = "localhost".into();
    rig.source(&trusting("verify-ca", "ca.crt")).inspect().await.unwrap();
    assert!(
        refusal(&rig, &trusting("verify-full", "ca.crt"))
            .await
            .contains("not valid for name")
    );

    admit(&mut rig, "hostssl all app 127.0.0.1/32 cert").await;
    assert!(refusal(&rig, "").await.contains("client certificate"));
    let identity = format!(
        ", jdbc.properties.sslcert: {0}/client.crt, jdbc.properties.sslkey: {0}/client.key",
        folder.display()
    );
    let mut follower = Follower::open(rig.source(&identity), None, spare).await.unwrap();
    rig.run("INSERT INTO t SELECT generate_series(1, 5000)").await;
    assert_eq!(
        follower.catch_up().await.last(),
        Some(&row("t", Image::Insert, &["5000"]))
    );
    assert_eq!(follower.read("t", &WHOLE, NO_LIMIT).await.rows.len(), 5000);
}

/// The table against itself.
async fn check(rig: &Rig, parameters: &str) -> Verdict {
    let endpoint: Endpoint = format!("{}?{parameters}", rig.owner.url("shop")).parse().unwrap();
    compare(
        &Plan::databases(&endpoint, &endpoint).unwrap(),
        &endpoint,
        &endpoint,
        &Options::default(),
    )
    .await
    .verdict()
}

#[tokio::test]
async fn home_made_certificates_serve_the_replicator_and_the_checker_alike() {
    let mut rig = Rig::start(Version::Installed).await;
    rig.run("CREATE TABLE t (id int PRIMARY KEY)").await;
    let folder = PathBuf::from(rig.admin.value("SHOW data_directory").await.unwrap());
    certificate(&folder, "server", "server", None);
    certificate(&folder, "other", "other", None);
    rig.configure("ssl", "on").await;
    admit(&mut rig, "hostssl all app 127.0.0.1/32 scram-sha-256").await;

    for (mode, roots, expected) in [
        ("verify-ca", "server.crt", Verdict::Pass),
        ("verify-ca", "other.crt", Verdict::Inconclusive),
        ("verify-full", "server.crt", Verdict::Inconclusive),
    ] {
        let roots = folder.join(roots).display().to_string();
        assert_eq!(
            check(&rig, &format!("sslmode={mode}&sslrootcert={roots}")).await,
            expected,
            "{mode} {roots}"
        );
        let options = format!(", jdbc.properties.sslmode: {mode}, jdbc.properties.sslrootcert: {roots}");
        assert_eq!(
            rig.source(&options).inspect().await.is_ok(),
            expected == Verdict::Pass,
            "{options}"
        );
    }

    // Before OpenSSL 3.2, this makes a certificate of X.509 version 1.
    for words in [
        "req -new -key server.key -subj /CN=old -out old.csr",
        "x509 -req -in old.csr -signkey server.key -out server.crt",
    ] {
        finish(Command::new("openssl").current_dir(&folder).args(words.split(' '))).exits(0);
    }
    admit(&mut rig, "hostssl shop app 127.0.0.1/32 scram-sha-256").await;
    assert_eq!(check(&rig, "").await, Verdict::Pass);
    rig.source("").inspect().await.unwrap();
}

#[tokio::test]
async fn each_kind_of_password_logs_in_and_a_wrong_one_is_not_echoed() {
    let mut rig = Rig::start(Version::Installed).await;
    let password = rig.owner.account.password.expose_secret().to_owned();

    for (method, stored_as) in [("scram-sha-256", "scram-sha-256"), ("md5", "md5"), ("password", "md5")] {
        let store = format!("SET password_encryption = '{stored_as}'; ALTER ROLE app PASSWORD '{password}'");
        rig.admin.execute(&store).await.unwrap();
        admit(&mut rig, &format!("host all app 127.0.0.1/32 {method}")).await;
        rig.owner.account.password = password.clone().into();
        rig.source("").inspect().await.unwrap();

        rig.owner.account.password = "hunter2".into();
        let why = refusal(&rig, "").await;
        assert!(why.contains("`password`") && !why.contains("hunter2"), "{why}");
    }
}

#[tokio::test]
async fn preflight_names_each_problem_with_its_fix_and_changes_nothing() {
    let mut rig = Rig::start(Version::Newest).await;
    rig.run(
        "CREATE TABLE fine (id int PRIMARY KEY); CREATE TABLE keyless (a int); \
         CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY); \
         CREATE TABLE guarded (id int PRIMARY KEY); ALTER TABLE guarded ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY; \
         CREATE TABLE virtual (id int PRIMARY KEY, g int GENERATED ALWAYS AS (id) VIRTUAL); ALTER TABLE virtual REPLICA IDENTITY FULL",
    )
    .await;
    let foreign =
        "CREATE TABLE hidden (id int PRIMARY KEY); CREATE TABLE lent (id int PRIMARY KEY); GRANT SELECT ON lent TO app";
    rig.admin
        .execute(&format!("{foreign}; ALTER ROLE app NOREPLICATION"))
        .await
        .unwrap();

    let inspection = rig.source("").inspect().await.unwrap();

    let problems: Vec<_> = inspection
        .findings
        .iter()
        .filter_map(|f| {
            if let Finding::Problem(text) = f {
                Some(text)
            } else {
                None
            }
        })
        .collect();
    let expected = [
        ("may not replicate", "ALTER ROLE \"app\" REPLICATION"),
        ("guarded", "BYPASSRLS"),
        ("hidden", "SELECT"),
        ("keyless", "primary key"),
        ("lent", "ALTER PUBLICATION \"s\" ADD TABLE"),
        ("scratch", "SET LOGGED"),
        ("virtual", "REPLICA IDENTITY DEFAULT"),
    ];
    assert_eq!(problems.len(), expected.len(), "{problems:#?}");
    for (problem, (subject, fix)) in problems.iter().zip(expected) {
        assert!(problem.contains(subject) && problem.contains(fix), "{problem}");
    }
    assert_eq!(inspection.tables.len(), 1);
    rig.admin.execute("ALTER ROLE app REPLICATION").await.unwrap();
    assert!(matches!(
        rig.source("").open(OpenRequest::in_memory(None)).await,
        Err(Error::Stop(_))
    ));
    let made = "SELECT (SELECT count(*) FROM pg_publication) + (SELECT count(*) FROM pg_replication_slots)";
    assert_eq!(rig.admin.value(made).await.unwrap(), "0");
}

#[tokio::test]
async fn an_account_that_owns_nothing_takes_over_an_existing_slot_and_publication() {
    let mut rig = Rig::start(Version::Installed).await;
    let name = "\"It's a \"\"table\"\"; --\"";
    let setup = format!("CREATE TABLE {name} (\"a'b\\\" int PRIMARY KEY); GRANT SELECT ON {name} TO app");
    rig.admin
        .execute(&format!("{setup}; CREATE PUBLICATION \"dbz's\" FOR ALL TABLES"))
        .await
        .unwrap();
    rig.admin
        .execute("SELECT pg_create_logical_replication_slot('s', 'pgoutput')")
        .await
        .unwrap();
    rig.admin
        .execute(&format!("INSERT INTO {name} VALUES (1)"))
        .await
        .unwrap();

    let source = rig.source(", scan.startup.mode: committed-offset, debezium.publication.name: dbz's");
    let mut follower = Follower::open(source, None, rig.session().await).await.unwrap();

    let table = "It's a \"table\"; --";
    assert_eq!(follower.catch_up().await, [row(table, Image::Insert, &["1"])]);
    assert_eq!(follower.read(table, &WHOLE, NO_LIMIT).await.rows.len(), 1);
}

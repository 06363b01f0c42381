//! Where a stream starts, and what stands in its way.

use cdcbench_replicator::model::Error;
use cdcbench_replicator::source::{Finding, OpenRequest, Source};

use super::mirror::{Mirror, Site, end_of_log};

pub async fn each_startup_mode_begins_where_it_says(site: &Site) {
    let mut session = site.database("startup").await;
    session
        .execute("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (0)")
        .await
        .unwrap();
    session.purge_log().await.unwrap();
    session.execute("INSERT INTO t VALUES (1)").await.unwrap();
    let gtids = end_of_log(&mut session).await;
    session.execute("INSERT INTO t VALUES (2)").await.unwrap();
    let status = session
        .query(if site.is_mariadb() {
            "SHOW MASTER STATUS"
        } else {
            "SHOW BINARY LOG STATUS"
        })
        .await
        .unwrap();
    session
        .execute("INSERT INTO t VALUES (3); SET timestamp = 2100000000; INSERT INTO t VALUES (4)")
        .await
        .unwrap();
    let offset = "specific-offset, scan.startup.specific-offset";
    let modes = [
        ("earliest-offset".to_owned(), "1 2 3 4"),
        (format!("{offset}.gtid-set: '{gtids}'"), "2 3 4"),
        (
            format!(
                "{offset}.file: {}, scan.startup.specific-offset.pos: {}",
                status[0].text(0),
                status[0].text(1)
            ),
            "3 4",
        ),
        (
            "timestamp, scan.startup.timestamp-millis: 2100000000000".to_owned(),
            "4",
        ),
        ("latest-offset".to_owned(), ""),
    ];
    for (mode, rows) in modes {
        let source = site.source("startup", "reader", &format!("scan.startup.mode: {mode}"));
        let mut mirror = Mirror::open(site, source, None).await;
        mirror.catch_up().await;
        assert_eq!(mirror.show("t"), rows, "{mode}");
    }
}

pub async fn an_account_is_told_what_it_lacks(site: &Site) {
    let mut session = site.database("accounts").await;
    let setup = "CREATE TABLE t (id INT PRIMARY KEY); CREATE USER newcomer IDENTIFIED BY 'secret'; \
                 GRANT INSERT (id) ON t TO newcomer";
    session.execute(setup).await.unwrap();
    let steps = [
        (
            "GRANT REPLICATION CLIENT",
            "GRANT REPLICATION CLIENT ON *.* TO newcomer",
        ),
        ("GRANT REPLICATION SLAVE", "GRANT REPLICATION SLAVE ON *.* TO newcomer"),
        ("GRANT SELECT ON `m_accounts`.`t`", "GRANT SELECT ON t TO newcomer"),
    ];
    for (advice, grant) in steps {
        let findings = site
            .source("accounts", "newcomer", "")
            .inspect()
            .await
            .unwrap()
            .findings;
        assert!(
            findings
                .iter()
                .any(|f| matches!(f, Finding::Problem(text) if text.contains(advice))),
            "{findings:?}"
        );
        session.execute(grant).await.unwrap();
    }
    let inspection = site.source("accounts", "newcomer", "").inspect().await.unwrap();
    assert_eq!((inspection.findings, inspection.tables.len()), (Vec::new(), 1));

    session
        .execute("CREATE TABLE hidden (id INT PRIMARY KEY)")
        .await
        .unwrap();
    let mut mirror = Mirror::open(site, site.source("accounts", "newcomer", ""), None).await;
    session.execute("INSERT INTO hidden VALUES (1)").await.unwrap();
    let stop = mirror.failure().await;
    assert!(
        !stop.is_retry() && stop.to_string().contains("GRANT SELECT ON `m_accounts`.`hidden`"),
        "{stop}"
    );

    let refusal = site.source("accounts", "nobody", "").inspect().await.unwrap_err();
    assert!(
        matches!(&refusal, Error::Stop(text) if text.contains("`password`") && !text.contains("secret")),
        "{refusal}"
    );
}

pub async fn a_purged_log_is_made_up_for_and_a_reset_one_refused(site: &Site) {
    let mut session = site.database("lost").await;
    session
        .execute("CREATE TABLE t (id INT PRIMARY KEY); CREATE TABLE old (id INT PRIMARY KEY)")
        .await
        .unwrap();
    let source = || site.source("lost", "reader", "");
    let checkpoint = source().open(OpenRequest::in_memory(None)).await.unwrap().checkpoint;
    session
        .execute("INSERT INTO t VALUES (1); ALTER TABLE t ADD v INT DEFAULT 5; RENAME TABLE old TO new")
        .await
        .unwrap();
    session.rotate_log().await.unwrap();
    // A file stays for as long as an earlier case's reader is on it.
    while session.query("SHOW BINARY LOGS").await.unwrap().len() > 1 {
        session.purge_log().await.unwrap();
    }

    let mut mirror = Mirror::open(site, source(), Some(checkpoint)).await;
    mirror.assert_equal("the purge").await;
    assert_eq!((mirror.names(), mirror.show("t").as_str()), (vec!["new", "t"], "1,5"));

    let checkpoint = mirror.checkpoint.clone();
    drop(mirror);
    let reset = if site.is_mariadb() {
        "RESET MASTER"
    } else {
        "RESET BINARY LOGS AND GTIDS"
    };
    session.execute(reset).await.unwrap();
    let refusal = source()
        .open(OpenRequest::in_memory(Some(checkpoint)))
        .await
        .err()
        .unwrap();
    assert!(
        matches!(&refusal, Error::Stop(text) if text.contains("lacks transactions")),
        "{refusal}"
    );
}

pub async fn file_numbers_may_gain_a_digit(site: &Site) {
    let mut session = site.database("digits").await;
    let reset = if site.is_mariadb() {
        "RESET MASTER"
    } else {
        "RESET BINARY LOGS AND GTIDS"
    };
    session
        .execute(&format!("{reset} TO 999999; CREATE TABLE t (id INT PRIMARY KEY)"))
        .await
        .unwrap();
    let mut mirror = site.mirror("digits").await;

    assert_eq!(
        mirror
            .follow(
                &mut session,
                "INSERT INTO t VALUES (1); FLUSH BINARY LOGS; INSERT INTO t VALUES (2)"
            )
            .await,
        0
    );
    assert_eq!(mirror.show("t"), "1 2");
}

pub async fn a_stream_resumes_in_every_domain_and_gap(site: &Site) {
    let mut session = site.database("resume").await;
    let mut mirror = site.mirror("resume").await;
    let other = "3e11fa47-71ca-11e1-9e33-c80aa9429562";
    let names = match site.is_mariadb() {
        true => [
            "gtid_domain_id = 7",
            "server_id = 9",
            "gtid_domain_id = 0",
            "gtid_domain_id = 7",
        ]
        .map(String::from),
        false => [
            &format!("{other}:5"),
            "AUTOMATIC:deploy",
            &format!("{other}:2"),
            "AUTOMATIC:deploy",
        ]
        .map(|name| format!("gtid_next = '{name}'")),
    };
    let insert = |n: usize| format!("SET {}; INSERT INTO t VALUES ({n});", names[n]);
    session
        .execute(&format!(
            "CREATE TABLE t (id INT PRIMARY KEY); {} {}",
            insert(0),
            insert(1)
        ))
        .await
        .unwrap();
    mirror.catch_up().await;
    let checkpoint = mirror.checkpoint.clone();
    drop(mirror);
    session.execute(&(insert(2) + &insert(3))).await.unwrap();

    let mut mirror = Mirror::open(site, site.source("resume", "reader", ""), Some(checkpoint)).await;
    mirror.catch_up().await;
    assert_eq!((mirror.show("t").as_str(), mirror.repairs), ("2 3", 0));
}

/// MySQL makes itself a certificate that names no host.
pub async fn tls_is_as_strict_as_its_mode(site: &Site) {
    let mut session = site.database("tls").await;
    let setup = "CREATE USER careful IDENTIFIED BY 'secret' REQUIRE SSL; \
                 GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO careful";
    session.execute(setup).await.unwrap();
    let folder = session.value("SELECT @@datadir").await.unwrap();
    let cases = [
        ("DISABLED", "ca.pem", false),
        ("PREFERRED", "ca.pem", true),
        ("REQUIRED", "ca.pem", true),
        ("VERIFY_CA", "ca.pem", true),
        ("VERIFY_CA", "client-cert.pem", false),
        ("VERIFY_IDENTITY", "ca.pem", false),
    ];
    for (mode, root, connects) in cases {
        let root = if mode.starts_with("VERIFY") {
            format!(", jdbc.properties.serverSslCert: {folder}{root}")
        } else {
            String::new()
        };
        let opened = site
            .source("tls", "careful", &format!("jdbc.properties.sslMode: {mode}{root}"))
            .open(OpenRequest::in_memory(None))
            .await;
        assert_eq!(
            opened.as_ref().map(drop).map_err(Error::is_retry),
            if connects { Ok(()) } else { Err(false) },
            "{mode} {root}: {:?}",
            opened.as_ref().err()
        );
    }
}

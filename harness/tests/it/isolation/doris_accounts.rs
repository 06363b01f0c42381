//! doris-sim's users and privileges, over SQL and HTTP.

use cdcbench::engine::{Account, Doris};
use reqwest::Method;
use secrecy::ExposeSecret;

use super::create_doris_table;
use crate::support::{SourceKind, Up};

/// Returns the reply's text, after any redirect.
async fn send_request(doris: &Doris, method: Method, path: &str, body: &str) -> String {
    cdcbench::engine::enable_tls();
    let client = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap();
    let mut url = format!("http://{}{path}", doris.frontends[0].http);
    loop {
        let response = client
            .request(method.clone(), &url)
            .basic_auth(&doris.account.user, Some(doris.account.password.expose_secret()))
            .header("Expect", "100-continue")
            .body(body.to_owned())
            .send()
            .await
            .unwrap();
        match response.headers().get("Location") {
            Some(location) => url = location.to_str().unwrap().to_owned(),
            None => return response.text().await.unwrap(),
        }
    }
}

#[tokio::test]
async fn a_user_reaches_only_the_databases_that_it_was_granted() {
    let root = Up::get_shared(SourceKind::Mariadb).doris();
    let mut admin = root.connect().await.unwrap();
    create_doris_table(&mut admin, "isolation_other").await;
    let writer = Doris {
        account: Account::throwaway("isolation_writer"),
        ..root.clone()
    };
    root.create_account(&writer.account).await.unwrap();
    root.grant_writes(&writer.account, &["isolation_own".into(), "isolation%".into()])
        .await
        .unwrap();

    let mut session = writer.connect().await.unwrap();
    create_doris_table(&mut session, "isolation_own").await;
    let denied_statements = [
        "SELECT * FROM isolation_other.orders",
        "INSERT INTO isolation_other.orders VALUES (2, 20)",
        "TRUNCATE TABLE isolation_other.orders",
        "ALTER TABLE isolation_other.orders RENAME renamed",
        "CREATE TABLE isolation_own.copy LIKE isolation_other.orders",
        "DESC isolation_other.orders",
        "DROP TABLE isolation_other.orders",
        "DROP DATABASE isolation_other",
        "CREATE DATABASE isolation_new",
        "USE isolation_other",
        "CREATE USER isolation_new",
        "GRANT SELECT_PRIV ON isolation_own.* TO isolation_writer",
        "SET GLOBAL enable_audit_plugin = true",
        "SHOW BACKENDS",
        "ALTER SYSTEM ADD BACKEND '127.0.0.1:1'",
    ];
    for statement in denied_statements {
        assert!(
            session.execute(statement).await.is_err_and(|error| error.is_denial()),
            "{statement}"
        );
    }
    let databases = session.query("SHOW DATABASES").await.unwrap();
    assert_eq!(
        Vec::from_iter(databases.iter().map(|row| row.text(0))),
        ["information_schema", "isolation_own", "mysql"]
    );
    assert_eq!(
        session
            .value("SELECT COUNT(*) FROM information_schema.tables")
            .await
            .unwrap(),
        "1"
    );

    for (database, is_granted) in [("isolation_own", true), ("isolation_other", false)] {
        let requests = [
            (Method::PUT, format!("/api/{database}/orders/_stream_load"), "2\t20"),
            (Method::GET, format!("/api/{database}/orders/_schema"), ""),
            (
                Method::POST,
                format!("/api/query/default_cluster/{database}"),
                r#"{"stmt": "SELECT * FROM orders"}"#,
            ),
        ];
        for (method, path, body) in requests {
            let reply = send_request(&writer, method, &path, body).await;
            let expected = if is_granted { "success" } else { "access denied" };
            assert!(reply.to_lowercase().contains(expected), "{path}: {reply}");
        }
    }

    assert!(root.drop_account(&writer.account.user).await.unwrap());
    assert!(
        session
            .execute("SELECT * FROM isolation_own.orders")
            .await
            .is_err_and(|error| error.is_denial())
    );
    assert!(writer.connect().await.is_err());
    assert!(!root.drop_account(&writer.account.user).await.unwrap());
}

#[tokio::test]
async fn a_private_cluster_starts_with_its_audit_log_off() {
    let mut session = Up::get_shared(SourceKind::Mariadb).doris().connect().await.unwrap();

    assert_eq!(session.value("SELECT @@enable_audit_plugin").await.unwrap(), "0");
}

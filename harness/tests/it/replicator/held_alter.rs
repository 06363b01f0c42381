//! One table's `ALTER` waits in Doris, and the other tables go on.

use reqwest::header::{EXPECT, LOCATION};
use secrecy::ExposeSecret;
use serde_json::Value;

use crate::fixture::PipelineFixture;
use crate::support::SourceKind::{Mariadb, Postgres};

const SETUP: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE held (id INT PRIMARY KEY, v INT); \
                     INSERT INTO t VALUES (1, 10); INSERT INTO held VALUES (1, 10)";

/// Sends a request under `/api/DATABASE/` to the backend that the frontend names, and expects success.
async fn send_load_request(fixture: &PipelineFixture<'_>, path: &str, headers: &[(&str, &str)], body: &'static str) {
    cdcbench::engine::enable_tls();
    let doris = fixture.up.doris();
    let client = reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .build()
        .unwrap();
    let build_request = |url: &str| {
        let request = client.put(url).header(EXPECT, "100-continue").body(body);
        headers
            .iter()
            .fold(request, |request, (name, value)| request.header(*name, *value))
    };
    let frontend_url = format!("http://{}/api/{}/{path}", doris.frontends[0].http, fixture.name);
    let request =
        build_request(&frontend_url).basic_auth(&doris.account.user, Some(doris.account.password.expose_secret()));
    let redirect = request.send().await.unwrap();
    let backend_url = redirect.headers()[LOCATION].to_str().unwrap();
    let reply = build_request(backend_url).send().await.unwrap().text().await.unwrap();
    let reply: Value = serde_json::from_str(&reply).unwrap();
    assert!(reply["Status"] == "Success" || reply["status"] == "Success", "{reply}");
}

#[tokio::test]
async fn other_tables_load_while_an_alter_is_held_and_after_a_crash() {
    for (kind, alter) in [(Mariadb, "MODIFY v BIGINT"), (Postgres, "ALTER v TYPE BIGINT")] {
        let mut fixture = PipelineFixture::create(kind, "held_alter", SETUP).await;
        fixture.start(&[]);
        fixture.wait_until_exact().await;
        // Doris starts a table's schema change only when its earlier transactions have ended.
        let open_load = [("label", "open_load"), ("two_phase_commit", "true")];
        send_load_request(&fixture, "held/_stream_load", &open_load, "99\t99").await;

        fixture.execute_on_source(&format!("ALTER TABLE held {alter}")).await;
        fixture.wait_for_log("MODIFY COLUMN").await;
        fixture
            .execute_on_source("INSERT INTO held VALUES (2, 5000000000); INSERT INTO t VALUES (2, 20)")
            .await;
        fixture.wait_for_rows("1,10 2,20").await;
        fixture.kill();
        fixture.start(&[]);
        fixture
            .execute_on_source("DELETE FROM held WHERE id = 1; INSERT INTO t VALUES (3, 30)")
            .await;
        fixture.wait_for_rows("1,10 2,20 3,30").await;
        fixture.wait_for_query("SELECT * FROM held", "1,10").await;

        let abort = [("label", "open_load"), ("txn_operation", "abort")];
        send_load_request(&fixture, "_stream_load_2pc", &abort, "").await;
        fixture.wait_for_query("SELECT * FROM held", "2,5000000000").await;
        fixture.wait_until_exact().await;
    }
}

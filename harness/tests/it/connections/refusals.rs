//! Refusals of loads and aborts, none of which may be retried without end.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;

use super::relay::{ANY_PORT, Relay, forward_bytes, list_http_addresses, read_request_head};
use super::{create_fixture, expect_stop_at_start, replicate_exactly};
use crate::fixture::{POLL_INTERVAL, PipelineFixture, TIMEOUT};

const ABORT_PATH: &str = "/_stream_load_2pc ";
const LOAD_PATH: &str = "/_stream_load ";

/// Sends the replicator to a backend that answers requests for `path` with `reply`.
async fn intercept_backend(fixture: &PipelineFixture<'_>, path: &'static str, reply: Value) -> Relay {
    let backend = list_http_addresses(fixture.up, "SHOW BACKENDS").await[0];
    let relay = Relay::intercept(ANY_PORT, backend, move |head| {
        head.contains(path).then(|| reply.clone())
    })
    .await;
    fixture.configure("", &format!("benodes: {}", relay.address), "");
    relay
}

/// Leaves a label in the saved state that Doris has never seen.
async fn save_unknown_label(fixture: &mut PipelineFixture<'_>) {
    let backend = Relay::disconnect(ANY_PORT).await;
    fixture.configure("", &format!("benodes: {}", backend.address), "");
    fixture.start(&[]);
    fixture
        .wait_for_log(&format!("loading {}.t: backend", fixture.name))
        .await;
    fixture.kill();
}

#[tokio::test]
async fn an_unknown_label_is_settled_where_every_abort_succeeds() {
    let mut fixture = create_fixture("abort_separated_storage").await;
    save_unknown_label(&mut fixture).await;
    let success = json!({"status": "Success", "msg": "label [x] abort successfully."});
    let _backend = intercept_backend(&fixture, ABORT_PATH, success).await;

    replicate_exactly(&mut fixture).await;

    assert!(fixture.read_log().contains("was in doubt"), "{}", fixture.read_log());
}

#[tokio::test]
async fn a_denied_abort_is_a_stop_that_names_the_grants() {
    let mut fixture = create_fixture("abort_denied").await;
    save_unknown_label(&mut fixture).await;
    let message =
        "TStatus: errCode = 2, detailMessage = Access denied; you need (at least one of) the (LOAD) privilege(s)";
    let _backend = intercept_backend(
        &fixture,
        ABORT_PATH,
        json!({"status": "ANALYSIS_ERROR", "msg": message}),
    )
    .await;
    expect_stop_at_start(&mut fixture, &["the abort", "Access denied", "LOAD_PRIV"]).await;

    fixture.configure("", "", "");
    replicate_exactly(&mut fixture).await;
}

#[tokio::test]
async fn a_refused_abort_is_logged_and_proves_nothing() {
    let mut fixture = create_fixture("abort_refused").await;
    save_unknown_label(&mut fixture).await;
    let message = "TStatus: errCode = 2, detailMessage = unknown database, database=%61bort_refused";
    let _backend = intercept_backend(
        &fixture,
        ABORT_PATH,
        json!({"status": "ANALYSIS_ERROR", "msg": message}),
    )
    .await;

    fixture.start(&[]);
    fixture
        .wait_for_log("database=%61bort_refused; trying again (failure 2)")
        .await;
    fixture.wait_for_rows("").await;
}

#[tokio::test]
async fn a_load_that_doris_cannot_plan_is_a_stop() {
    let mut fixture = create_fixture("load_unplanned").await;
    let message = "[INTERNAL_ERROR]TStatus: AnalysisException: Unknown column '1e20' in 'table list";
    let _backend = intercept_backend(&fixture, LOAD_PATH, json!({"Status": "Fail", "Message": message})).await;

    expect_stop_at_start(&mut fixture, &["load_unplanned.t", "Unknown column '1e20'", "default"]).await;
}

#[derive(Default)]
struct BackendLog {
    has_stranded_load: bool,
    abort_replies: Vec<String>,
}

/// Leaves the first load open on the backend with no body, and records the replies to aborts.
async fn strand_first_load(client: TcpStream, backend: SocketAddr, log: Arc<Mutex<BackendLog>>) -> io::Result<()> {
    let mut client = BufReader::new(client);
    let head = read_request_head(&mut client).await?;
    let is_abort = head.contains(ABORT_PATH);
    if !is_abort && std::mem::replace(&mut log.lock().has_stranded_load, true) {
        return forward_bytes(client, backend, head).await;
    }
    let mut server = BufReader::new(TcpStream::connect(backend).await?);
    server.write_all(head.as_bytes()).await?;
    let mut reply = Vec::new();
    server
        .read_until(if is_abort { b'}' } else { b'\n' }, &mut reply)
        .await?;
    if is_abort {
        log.lock()
            .abort_replies
            .push(String::from_utf8_lossy(&reply).into_owned());
    }
    drop(client);
    std::future::pending().await
}

#[tokio::test]
async fn a_load_is_aborted_in_a_database_whose_name_is_outside_ascii() {
    let mut fixture = create_fixture("abort_unicode").await;
    let backend = list_http_addresses(fixture.up, "SHOW BACKENDS").await[0];
    let log = Arc::new(Mutex::new(BackendLog::default()));
    let shared_log = log.clone();
    let relay = Relay::start(move |client| strand_first_load(client, backend, shared_log.clone())).await;
    let route = "route:\n  - {source-table: abort_unicode.t, sink-table: größe.t}";
    fixture.configure("", &format!("benodes: {}", relay.address), route);

    fixture.start(&[]);
    fixture.wait_for_query("SELECT * FROM `größe`.t", "1,a").await;
    let started = Instant::now();
    while !log.lock().abort_replies.iter().any(|reply| reply.contains("Success")) {
        assert!(started.elapsed() < TIMEOUT, "{:?}", log.lock().abort_replies);
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

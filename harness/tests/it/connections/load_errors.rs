//! The remediation of each stop in a load leads to exact rows.

use std::io;
use std::net::SocketAddr;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::relay::{Relay, list_http_addresses};
use super::{create_fixture, expect_stop_at_start, replicate_exactly};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind;

async fn start_and_wait_until_idle(fixture: &mut PipelineFixture<'_>) {
    fixture.start(&[]);
    fixture.wait_until_exact().await;
    fixture.wait_until_idle().await;
}

#[tokio::test]
async fn a_rejected_account_is_cleared_by_the_right_password() {
    let mut fixture = create_fixture("load_account").await;
    fixture.configure("", "password: mistyped", "");
    expect_stop_at_start(&mut fixture, &["the sink's `username` and `password`"]).await;

    fixture.configure("", "", "");
    replicate_exactly(&mut fixture).await;
}

#[tokio::test]
async fn a_table_that_was_dropped_in_doris_is_created_by_a_restart() {
    let mut fixture = create_fixture("load_dropped_table").await;
    start_and_wait_until_idle(&mut fixture).await;
    fixture.execute_on_doris("DROP TABLE t").await;
    fixture.execute_on_source("INSERT INTO t VALUES (2, 'b')").await;
    fixture.expect_stop(&["start again, which creates the table"]).await;

    replicate_exactly(&mut fixture).await;
}

#[tokio::test]
async fn rejected_rows_load_once_the_doris_column_holds_them() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20)); INSERT INTO t VALUES (1, NULL)";
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "load_rejected_rows", setup).await;
    start_and_wait_until_idle(&mut fixture).await;
    fixture.execute_on_doris("ALTER TABLE t DROP COLUMN v").await;
    fixture.execute_on_doris("ALTER TABLE t ADD COLUMN v VARCHAR(2)").await;
    fixture.execute_on_source("INSERT INTO t VALUES (2, 'too long')").await;
    fixture
        .expect_stop(&["Doris refused rows", "change the Doris column"])
        .await;

    fixture
        .execute_on_doris("ALTER TABLE t MODIFY COLUMN v VARCHAR(80)")
        .await;
    replicate_exactly(&mut fixture).await;
}

#[tokio::test]
async fn a_doris_column_without_a_default_is_cleared_by_making_it_nullable() {
    let mut fixture = create_fixture("load_no_default").await;
    let create_table = "CREATE TABLE t (id INT NOT NULL, v VARCHAR(80), extra INT NOT NULL) UNIQUE KEY(id) \
                        DISTRIBUTED BY HASH(id) BUCKETS 1 \
                        PROPERTIES ('replication_num' = '1', 'enable_unique_key_merge_on_write' = 'true')";
    fixture.execute_on_doris(create_table).await;
    expect_stop_at_start(&mut fixture, &["extra", "nullable"]).await;

    fixture
        .execute_on_doris("ALTER TABLE t MODIFY COLUMN extra INT NULL")
        .await;
    let query = "SELECT IS_NULLABLE FROM information_schema.columns \
                 WHERE TABLE_SCHEMA = 'load_no_default' AND COLUMN_NAME = 'extra'";
    fixture.wait_for_query(query, "YES").await;
    replicate_exactly(&mut fixture).await;
}

#[tokio::test]
async fn a_proxy_that_answers_for_the_backend_is_bypassed_with_benodes() {
    let mut fixture = create_fixture("load_answering_proxy").await;
    let proxy = Relay::answer_with("HTTP/1.1 100 Continue\r\n\r\n".to_owned()).await;
    fixture.configure("", &format!("benodes: {}", proxy.address), "");
    expect_stop_at_start(&mut fixture, &["a proxy answers", "name the backends in `benodes`"]).await;

    let backend = list_http_addresses(fixture.up, "SHOW BACKENDS").await[0];
    fixture.configure("", &format!("benodes: {backend}"), "");
    replicate_exactly(&mut fixture).await;
}

/// Replaces each request line that holds `marker` with as many empty lines.
async fn erase_marked_rows(client: TcpStream, backend: SocketAddr, marker: &[u8]) -> io::Result<()> {
    let (mut from_client, mut to_client) = client.into_split();
    let (mut from_server, mut to_server) = TcpStream::connect(backend).await?.into_split();
    let forward_requests = async {
        let mut buffer = vec![0; 64 << 10];
        while let length @ 1.. = from_client.read(&mut buffer).await? {
            for line in buffer[..length].split_mut(|byte| *byte == b'\n') {
                if memchr::memmem::find(line, marker).is_some() {
                    line.fill(b'\n');
                }
            }
            to_server.write_all(&buffer[..length]).await?;
        }
        to_server.shutdown().await
    };
    tokio::try_join!(forward_requests, tokio::io::copy(&mut from_server, &mut to_client)).map(drop)
}

#[tokio::test]
async fn rows_that_a_proxy_removed_are_restored_by_copying_again() {
    let mut fixture = create_fixture("load_altered").await;
    let backend = list_http_addresses(fixture.up, "SHOW BACKENDS").await[0];
    let proxy = Relay::start(move |client| erase_marked_rows(client, backend, b"erased")).await;
    fixture.configure("", &format!("benodes: {}", proxy.address), "");
    start_and_wait_until_idle(&mut fixture).await;
    fixture
        .execute_on_source("INSERT INTO t VALUES (2, 'erased'), (3, 'kept')")
        .await;
    fixture.expect_stop(&["Doris took", "--copy-again"]).await;

    fixture.configure("", "", "");
    fixture.start(&["--copy-again", "load_altered.t"]);
    fixture.wait_for_rows("1,a 2,erased 3,kept").await;
}

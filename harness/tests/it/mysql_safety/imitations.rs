//! Answers of Aurora, ProxySQL and MySQL 5.7, which a proxy imitates in front of a real server.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::TABLE_SQL;
use super::proxy::{Proxy, build_frame, connect, forward, read_frame};
use crate::fixture::{PipelineFixture, run_to_exit};
use crate::support::SourceKind;

const NO_TLS: &str = "jdbc.properties.sslMode: DISABLED";
const HANDSHAKE_FAILURE_ALERT: [u8; 7] = [21, 3, 3, 0, 2, 2, 40];

/// Returns the pipeline and its server's port.
async fn create_pipeline(name: &str) -> (PipelineFixture<'static>, u16) {
    let pipeline = PipelineFixture::create(SourceKind::Mysql, name, TABLE_SQL).await;
    let port = pipeline.up.server(pipeline.engine).address.port;
    (pipeline, port)
}

fn build_error_frame(sequence_number: u8, code: u16, state: &str, message: &str) -> Vec<u8> {
    let payload = [
        &[0xFF][..],
        &code.to_le_bytes(),
        b"#",
        state.as_bytes(),
        message.as_bytes(),
    ]
    .concat();
    build_frame(sequence_number, &payload)
}

/// Answers the first request to follow the binlog with error 1105 and `message`.
async fn fail_first_dump(port: u16, message: &'static str) -> Proxy {
    const COM_BINLOG_DUMP_GTID: u8 = 0x1E;
    const NON_BLOCKING: u8 = 1;
    let has_failed = Arc::new(AtomicBool::new(false));
    Proxy::spawn(move |mut client, _| {
        let has_failed = has_failed.clone();
        async move {
            let mut server = connect(port).await?;
            let (mut from_client, mut to_client) = client.split();
            let (mut from_server, mut to_server) = server.split();
            let forward_until_dump = async {
                loop {
                    let frame = read_frame(&mut from_client).await?;
                    let is_stream_request =
                        matches!(frame[3..], [0, COM_BINLOG_DUMP_GTID, flags, ..] if flags & NON_BLOCKING == 0);
                    if is_stream_request && !has_failed.swap(true, Ordering::Relaxed) {
                        return io::Result::Ok(());
                    }
                    to_server.write_all(&frame).await?;
                }
            };
            tokio::select! {
                result = forward_until_dump => result?,
                result = tokio::io::copy(&mut from_server, &mut to_client) => return result.map(drop),
            }
            client.write_all(&build_error_frame(1, 1105, "HY000", message)).await
        }
    })
    .await
}

/// Answers the client's first TLS record with `answer`.
async fn fail_tls_handshake(mut client: TcpStream, mut server: TcpStream, answer: Vec<u8>) -> io::Result<()> {
    const TLS_REQUEST_FRAME_BYTES: usize = 36;
    client.write_all(&read_frame(&mut server).await?).await?;
    let response = read_frame(&mut client).await?;
    if response.len() != TLS_REQUEST_FRAME_BYTES {
        server.write_all(&response).await?;
        return forward(client, server).await;
    }
    client.read_u8().await?;
    client.write_all(&answer).await?;
    tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop)
}

fn build_bad_handshake_frame() -> Vec<u8> {
    build_error_frame(2, 1043, "08S01", "Bad handshake")
}

#[tokio::test]
async fn error_1105_is_retried_only_if_it_asks_for_a_retry() {
    let (mut pipeline, port) = create_pipeline("aurora_patch").await;

    let proxy = fail_first_dump(port, "Unknown error").await;
    pipeline.configure(&format!("port: {}\n{NO_TLS}", proxy.port), "", "");
    pipeline.start(&[]);
    pipeline.expect_stop(&["1105", "Unknown error"]).await;

    let proxy = fail_first_dump(
        port,
        "The last transaction was aborted due to Zero Downtime Patch. Please retry.",
    )
    .await;
    pipeline.configure(&format!("port: {}\n{NO_TLS}", proxy.port), "", "");
    pipeline.start(&[]);
    pipeline.wait_for_log("Zero Downtime Patch").await;
    pipeline.execute_on_source("INSERT INTO t VALUES (3, 3)").await;
    pipeline.wait_for_rows("1,1 2,2 3,3").await;
}

#[tokio::test]
async fn the_version_in_a_proxys_greeting_is_ignored() {
    let (mut pipeline, port) = create_pipeline("proxy_greeting").await;
    let proxy = Proxy::spawn(move |mut client, _| async move {
        let mut server = connect(port).await?;
        let greeting = read_frame(&mut server).await?;
        let version_end = 5 + greeting[5..].iter().position(|&byte| byte == 0).unwrap();
        let payload = [&greeting[4..5], b"8.0.11", &greeting[version_end..]].concat();
        client.write_all(&build_frame(0, &payload)).await?;
        forward(client, server).await
    })
    .await;
    pipeline.configure(&format!("port: {}", proxy.port), "", "");

    pipeline.start(&[]);

    pipeline.wait_for_rows("1,1 2,2").await;
}

#[tokio::test]
async fn a_server_with_no_common_tls_cipher_is_named_by_every_command() {
    const FRAGMENTS: [&str; 2] = ["none of the offered TLS versions and ciphers", "MySQL 5.7"];
    let (mut pipeline, port) = create_pipeline("old_tls").await;
    for answer in [build_bad_handshake_frame(), HANDSHAKE_FAILURE_ALERT.to_vec()] {
        let proxy = Proxy::spawn(move |client, _| {
            let answer = answer.clone();
            async move { fail_tls_handshake(client, connect(port).await?, answer).await }
        })
        .await;
        pipeline.configure(&format!("port: {}", proxy.port), "", "");
        for subcommand in ["verify", "doctor", "profile"] {
            let finished = run_to_exit(pipeline.build_command(subcommand, &[])).await;
            let output = finished.stdout + &finished.stderr;
            assert!(
                FRAGMENTS.iter().all(|fragment| output.contains(fragment)),
                "{subcommand}: {output}"
            );
        }
        pipeline.start(&[]);
        assert!(pipeline.expect_stop(&FRAGMENTS).await.contains(NO_TLS));

        pipeline.configure(&format!("port: {}\n{NO_TLS}", proxy.port), "", "");
        pipeline.run(&["--plan"]).await.exits(0);
    }
}

#[tokio::test]
async fn one_bad_handshake_does_not_stop_the_pipeline() {
    let (mut pipeline, port) = create_pipeline("stalled_tls").await;
    let proxy = Proxy::spawn(move |client, connection_index| async move {
        let server = connect(port).await?;
        match connection_index {
            0 => fail_tls_handshake(client, server, build_bad_handshake_frame()).await,
            _ => forward(client, server).await,
        }
    })
    .await;
    pipeline.configure(&format!("port: {}", proxy.port), "", "");

    pipeline.start(&[]);

    pipeline.wait_for_rows("1,1 2,2").await;
}

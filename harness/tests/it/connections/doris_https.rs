//! Doris over HTTPS, and the redirects that would leave it.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cdcbench::engine::Engine;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::certificates::Certificates;
use super::relay::{Relay, list_http_addresses};
use super::{CREATE_TABLE, assert_fails_with, expect_stop_at_start, replicate_exactly, run_command};
use crate::fixture::PipelineFixture;
use crate::support::{SourceKind, Up, cdcbench};

/// Doris takes such a name only under a session variable.
const ADD_UNICODE_COLUMN: &str = "ALTER TABLE t ADD `größe` INT";

#[tokio::test]
async fn https_is_verified_and_redirects_reach_the_master_and_the_backends() {
    let certificates = Certificates::generate();
    let up = certificates.start_servers(Engine::Mariadb, &["--frontends", "2", "--backends", "2"]);
    let mut fixture = PipelineFixture::create_on(&up, Engine::Mariadb, "shop", CREATE_TABLE).await;
    fixture.execute_on_source(ADD_UNICODE_COLUMN).await;
    let follower = list_http_addresses(&up, "SHOW FRONTENDS").await[1];
    let ca_option = certificates.format_sink_option();

    for (sink_options, expected) in [
        (format!("fenodes: https://{follower}"), "UnknownIssuer; name the CA"),
        (
            format!("fenodes: https://localhost:{}\n{ca_option}", follower.port()),
            "not valid for name",
        ),
        (
            format!("fenodes: https://{follower}\ndoris.tls.ca-certificate-path: missing.pem"),
            "missing.pem",
        ),
    ] {
        fixture.configure("", &sink_options, "");
        expect_stop_at_start(&mut fixture, &[expected]).await;
        assert_fails_with(&run_command(&fixture, "verify", &[]).await, expected);
        assert_fails_with(&run_command(&fixture, "doctor", &[]).await, expected);
    }

    for sink_options in [
        format!("fenodes: https://{follower}\n{ca_option}"),
        format!("fenodes: {follower}\ndoris.enable.tls: true\n{ca_option}"),
    ] {
        fixture.configure("", &sink_options, "");
        replicate_exactly(&mut fixture).await;
        run_command(&fixture, "doctor", &[]).await.exits(0);
    }
}

#[tokio::test]
async fn a_redirect_to_a_plain_backend_stops_until_benodes_allows_it() {
    let certificates = Certificates::generate();
    let up = certificates.start_servers(Engine::Mariadb, &["--plain-backends"]);
    let mut fixture = PipelineFixture::create_on(&up, Engine::Mariadb, "shop", CREATE_TABLE).await;
    let backend = list_http_addresses(&up, "SHOW BACKENDS").await[0];
    let ca_option = certificates.format_sink_option();
    let remediation = format!("benodes: http://{backend}");

    // A backend without a scheme takes that of the frontends.
    for sink_options in [ca_option.clone(), format!("{ca_option}\nbenodes: {backend}")] {
        fixture.configure("", &sink_options, "");
        expect_stop_at_start(&mut fixture, &[&remediation]).await;
        assert_fails_with(&run_command(&fixture, "doctor", &[]).await, &remediation);
        fixture.wait_for_rows("").await;
    }

    fixture.configure("", &format!("{ca_option}\n{remediation}"), "");
    replicate_exactly(&mut fixture).await;
}

#[tokio::test]
async fn behind_tls_proxies_the_master_is_found_among_the_listed_frontends() {
    let certificates = Certificates::generate();
    let up = Up::with(cdcbench().args(["up", "--source", "mariadb", "--frontends", "2"]));
    let mut fixture = PipelineFixture::create_on(&up, Engine::Mariadb, "shop", CREATE_TABLE).await;
    let frontends = list_http_addresses(&up, "SHOW FRONTENDS").await;
    let master = Relay::terminate_tls(&certificates, frontends[0]).await;
    let follower = Relay::terminate_tls(&certificates, frontends[1]).await;
    let backend = Relay::terminate_tls(&certificates, list_http_addresses(&up, "SHOW BACKENDS").await[0]).await;
    let other_options = format!(
        "benodes: https://{}\ndoris.tls.excluded-protocols: mysql\n{}",
        backend.address,
        certificates.format_sink_option()
    );

    fixture.configure(
        "",
        &format!("fenodes: https://{}\n{other_options}", follower.address),
        "",
    );
    expect_stop_at_start(
        &mut fixture,
        &["redirects to the master", "every frontend in `fenodes`"],
    )
    .await;

    let all_frontends = format!("https://{},https://{}", follower.address, master.address);
    fixture.configure("", &format!("fenodes: {all_frontends}\n{other_options}"), "");
    replicate_exactly(&mut fixture).await;
}

/// Passes bytes through, but once closes the client's side inside a large request and keeps the backend's side open.
async fn strand_first_upload(mut client: TcpStream, backend: SocketAddr, has_stranded: &AtomicBool) -> io::Result<()> {
    const MAX_HEADER_BYTES: usize = 8 << 10;
    let mut server = TcpStream::connect(backend).await?;
    let (mut from_client, mut to_client) = client.split();
    let (mut from_server, mut to_server) = server.split();
    let forward_requests = async {
        let mut buffer = [0; 1024];
        let mut byte_count = 0;
        loop {
            let length = from_client.read(&mut buffer).await?;
            byte_count += length;
            if length == 0 || (byte_count > MAX_HEADER_BYTES && !has_stranded.swap(true, Ordering::Relaxed)) {
                return io::Result::Ok(());
            }
            to_server.write_all(&buffer[..length]).await?;
        }
    };
    tokio::select! {
        outcome = forward_requests => outcome?,
        outcome = tokio::io::copy(&mut from_server, &mut to_client) => drop(outcome?),
    }
    drop(client);
    std::future::pending().await
}

#[tokio::test]
async fn a_load_in_doubt_is_aborted_over_https() {
    let certificates = Certificates::generate();
    let up = certificates.start_servers(Engine::Mariadb, &[]);
    let setup = format!("{CREATE_TABLE}; INSERT INTO t SELECT seq, 'padding' FROM seq_2_to_2000");
    let mut fixture = PipelineFixture::create_on(&up, Engine::Mariadb, "shop", &setup).await;
    let backend = list_http_addresses(&up, "SHOW BACKENDS").await[0];
    let has_stranded = Arc::new(AtomicBool::new(false));
    let shared_flag = has_stranded.clone();
    let relay = Relay::start(move |client| {
        let has_stranded = shared_flag.clone();
        async move { strand_first_upload(client, backend, &has_stranded).await }
    })
    .await;
    fixture.configure(
        "",
        &format!(
            "benodes: https://{}\n{}",
            relay.address,
            certificates.format_sink_option()
        ),
        "",
    );

    replicate_exactly(&mut fixture).await;

    assert!(has_stranded.load(Ordering::Relaxed));
    // A failed abort is logged under this name, and leaves the label to time out.
    assert!(!fixture.read_log().contains("settling load"), "{}", fixture.read_log());
}

#[tokio::test]
async fn https_in_fenodes_never_falls_back_to_plain_http() {
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "https_not_offered", CREATE_TABLE).await;
    let frontend = fixture.up.url("doris_http");

    fixture.configure("", &format!("fenodes: https://{frontend}"), "");
    assert_fails_with(
        &run_command(&fixture, "verify", &["--recheck", "0s"]).await,
        "does not offer TLS",
    );
    assert_fails_with(&run_command(&fixture, "doctor", &[]).await, "does not offer TLS");
    expect_stop_at_start(&mut fixture, &["does not offer TLS", "write `http://`"]).await;

    fixture.configure("", &format!("fenodes: http://{frontend}"), "");
    replicate_exactly(&mut fixture).await;
}

#[tokio::test]
async fn the_tls_mode_of_jdbc_url_is_honoured() {
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "jdbc_url_tls", CREATE_TABLE).await;
    fixture.execute_on_source(ADD_UNICODE_COLUMN).await;
    let option = format!("jdbc-url: jdbc:mysql://{}/", fixture.up.doris().frontends[0].query);

    fixture.configure("", &format!("{option}?sslMode=REQUIRED"), "");
    assert_fails_with(
        &run_command(&fixture, "verify", &["--recheck", "0s"]).await,
        "does not offer TLS",
    );
    assert_fails_with(&run_command(&fixture, "doctor", &[]).await, "does not offer TLS");
    expect_stop_at_start(&mut fixture, &["does not offer TLS", "no `sslMode` in `jdbc-url`"]).await;

    fixture.configure("", &format!("{option}\ndoris.tls.excluded-protocols: mysql"), "");
    replicate_exactly(&mut fixture).await;
}

#[tokio::test]
async fn a_frontend_that_redirects_to_its_https_port_is_named() {
    let certificates = Certificates::generate();
    let up = certificates.start_servers(Engine::Mariadb, &[]);
    let mut fixture = PipelineFixture::create_on(&up, Engine::Mariadb, "shop", CREATE_TABLE).await;
    let https_address = up.url("doris_http");
    let response =
        format!("HTTP/1.1 307 \r\nLocation: {https_address}/api?\r\nContent-Length: 0\r\nConnection: close\r\n\r\n");
    let plain_port = Relay::answer_with(response).await;
    let remediation = format!("fenodes: {https_address}");

    fixture.configure("", &format!("fenodes: {}", plain_port.address), "");
    expect_stop_at_start(&mut fixture, &["requires HTTPS", &remediation]).await;

    fixture.configure("", &format!("{remediation}\n{}", certificates.format_sink_option()), "");
    replicate_exactly(&mut fixture).await;
}

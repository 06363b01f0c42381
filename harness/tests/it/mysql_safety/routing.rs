//! Addresses that lead to more than one server.

use cdcbench::engine::Engine;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::TABLE_SQL;
use super::proxy::{Proxy, connect, forward, read_frame};
use crate::fixture::PipelineFixture;
use crate::support::{SourceKind, Up};

const ACCOUNT_SQL: &str = "CREATE USER cdc; GRANT ALL ON *.* TO cdc";
const COM_STMT_PREPARE: u8 = 0x16;
const COM_STMT_EXECUTE: u8 = 0x17;
const COM_STMT_CLOSE: u8 = 0x19;

#[derive(Clone, Copy)]
enum Routing {
    /// Connections go to the two servers in turn.
    Connections,
    /// Prepared statements, which table reads are, go to the second server.
    Statements,
}

async fn spawn_router(ports: [u16; 2], routing: Routing) -> Proxy {
    Proxy::spawn(move |client, connection_index| async move {
        match routing {
            Routing::Connections => forward(client, connect(ports[connection_index % 2]).await?).await,
            Routing::Statements => split_statements(client, ports).await,
        }
    })
    .await
}

/// The account has no password, so one handshake response logs in to both servers.
async fn split_statements(mut client: TcpStream, ports: [u16; 2]) -> std::io::Result<()> {
    let mut primary = connect(ports[0]).await?;
    let mut replica = connect(ports[1]).await?;
    client.write_all(&read_frame(&mut primary).await?).await?;
    read_frame(&mut replica).await?;
    let response = read_frame(&mut client).await?;
    primary.write_all(&response).await?;
    replica.write_all(&response).await?;
    read_frame(&mut replica).await?;

    let (mut from_client, mut to_client) = client.split();
    let (mut from_primary, mut to_primary) = primary.split();
    let (mut from_replica, mut to_replica) = replica.split();
    let forward_requests = async {
        loop {
            let frame = read_frame(&mut from_client).await?;
            let is_prepared = matches!(
                frame.get(4),
                Some(&(COM_STMT_PREPARE | COM_STMT_EXECUTE | COM_STMT_CLOSE))
            );
            if is_prepared { &mut to_replica } else { &mut to_primary }
                .write_all(&frame)
                .await?;
        }
    };
    let forward_responses = async {
        let (mut primary_bytes, mut replica_bytes) = ([0; 4096], [0; 4096]);
        loop {
            let bytes = tokio::select! {
                length = from_primary.read(&mut primary_bytes) => &primary_bytes[..length?],
                length = from_replica.read(&mut replica_bytes) => &replica_bytes[..length?],
            };
            if bytes.is_empty() {
                return Ok(());
            }
            to_client.write_all(bytes).await?;
        }
    };
    tokio::select! {
        result = forward_requests => result,
        result = forward_responses => result,
    }
}

#[tokio::test]
async fn reads_never_come_from_another_server_than_the_binlog() {
    let ups = [
        Up::start_private(SourceKind::Mariadb),
        Up::start_private(SourceKind::Mariadb),
    ];
    let ports = ups.each_ref().map(|up| up.server(Engine::Mariadb).address.port);
    let mut pipeline =
        PipelineFixture::create_on(&ups[0], Engine::Mariadb, "shop", &format!("{ACCOUNT_SQL}; {TABLE_SQL}")).await;
    // It stands for a replica that has not applied the rows yet.
    let lagging_sql = format!("{ACCOUNT_SQL}; CREATE TABLE t (id INT PRIMARY KEY, a INT)");
    PipelineFixture::create_on(&ups[1], Engine::Mariadb, "shop", &lagging_sql).await;
    let connect_to = |pipeline: &PipelineFixture, port: u16| {
        pipeline.configure(
            &format!("port: {port}\nusername: cdc\npassword: ''\njdbc.properties.sslMode: DISABLED"),
            "",
            "",
        );
    };

    let splitting_proxy = spawn_router(ports, Routing::Statements).await;
    connect_to(&pipeline, splitting_proxy.port);
    pipeline.start(&[]);
    pipeline
        .expect_stop(&["more than one server", "set `hostname` and `port` to one server"])
        .await;

    connect_to(&pipeline, ports[0]);
    pipeline.start(&[]);
    pipeline.wait_for_rows("1,1 2,2").await;
    pipeline.stop().await;

    let balancing_proxy = spawn_router(ports, Routing::Connections).await;
    connect_to(&pipeline, balancing_proxy.port);
    pipeline
        .execute_on_source("SET sql_log_bin = 0; UPDATE t SET a = 9")
        .await;
    pipeline.start(&["--copy-again", "shop.t"]);
    pipeline.wait_for_rows("1,9 2,9").await;
}

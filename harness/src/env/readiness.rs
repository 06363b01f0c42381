//! Waits for a node that is starting.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::{Instant, sleep, timeout};

use super::kafka::{KafkaCluster, KafkaServers};
use super::provider::{DorisNode, SourceNode};
use super::{NodeId, ServerNode};
use crate::engine::{Address, Session};

const READY_TIMEOUT: Duration = Duration::from_secs(300);
const METADATA_TIMEOUT: Duration = Duration::from_secs(3);
/// A connection that stays open this long has a server behind it.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) async fn await_source(source: &SourceNode) -> Result<Session> {
    let connect = async || Ok(source.server.connect(None).await?);
    await_node(source.server.engine.name(), &*source.node, connect).await
}

pub(super) async fn await_listening(id: NodeId, member: &DorisNode) -> Result<()> {
    await_node(&id.to_string(), &*member.node, || probe_port(member)).await
}

/// A broker answers clients only once it has recovered its logs and joined the cluster.
pub(super) async fn await_broker(servers: &KafkaServers, number: u32) -> Result<()> {
    let node = servers.get_broker(number)?;
    let address = &servers.cluster.brokers[number as usize - 1];
    let only_broker = KafkaCluster {
        brokers: vec![address.clone()],
        security: servers.cluster.security.clone(),
    };
    let fetch_metadata = async || {
        TcpStream::connect((address.host.as_str(), address.port)).await?;
        only_broker.fetch_metadata(METADATA_TIMEOUT).await.map(drop)
    };
    await_node(&NodeId::Broker(number).to_string(), &*node, fetch_metadata).await
}

/// A forwarded port takes a connection with nothing behind it, and then closes it. A server answers, or holds it.
async fn probe_port(member: &DorisNode) -> Result<()> {
    let Address { host, port } = member.query.as_ref().unwrap_or(&member.http);
    let mut stream = TcpStream::connect((host.as_str(), *port)).await?;
    if member.query.is_none() {
        stream
            .write_all(format!("GET /api/health HTTP/1.1\r\nHost: {}\r\n\r\n", member.http).as_bytes())
            .await?;
    }
    timeout(CLOSE_TIMEOUT, stream.read_u8())
        .await
        .unwrap_or(Ok(0))
        .context("the connection was closed")?;
    Ok(())
}

/// Repeats `attempt` until it succeeds, the node exits or [`READY_TIMEOUT`] has passed.
pub(super) async fn await_node<T, F>(name: &str, node: &dyn ServerNode, attempt: impl Fn() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let start = Instant::now();
    loop {
        let error = match attempt().await {
            Ok(ready) => return Ok(ready),
            Err(error) => error,
        };
        if let Some(log) = node.read_exit_log().await {
            bail!("{name} ended while starting; its log ends:\n{log}");
        }
        ensure!(
            start.elapsed() < READY_TIMEOUT,
            "{name} was not ready after {READY_TIMEOUT:?}: {error:#}"
        );
        sleep((start.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_secs(1))).await;
    }
}

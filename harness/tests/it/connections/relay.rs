//! Loopback proxies that stand for what users put in front of Doris.

use std::io;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use cdcbench_connection::Stream;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::CryptoProvider;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_util::task::AbortOnDropHandle;

use super::certificates::Certificates;
use crate::support::Up;

pub const ANY_PORT: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 0);

/// Dropping it closes its port and its connections.
pub struct Relay {
    pub address: SocketAddr,
    _task: AbortOnDropHandle<()>,
}

impl Relay {
    pub async fn start<F>(serve: impl Fn(TcpStream) -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        Self::start_at(ANY_PORT, serve).await
    }

    pub async fn start_at<F>(address: SocketAddr, serve: impl Fn(TcpStream) -> F + Send + 'static) -> Self
    where
        F: Future<Output = io::Result<()>> + Send + 'static,
    {
        let listener = TcpListener::bind(address).await.unwrap();
        let address = listener.local_addr().unwrap();
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(serve(client));
            }
        });
        Self {
            address,
            _task: AbortOnDropHandle::new(task),
        }
    }

    pub async fn forward(address: SocketAddr, upstream: SocketAddr) -> Self {
        Self::start_at(address, move |client| forward_bytes(client, upstream, String::new())).await
    }

    /// Closes each connection at once.
    pub async fn disconnect(address: SocketAddr) -> Self {
        Self::start_at(address, |_| async { Ok(()) }).await
    }

    /// Answers a connection's first request with the JSON that `respond` gives for its head, or else passes it on.
    pub async fn intercept(
        address: SocketAddr,
        upstream: SocketAddr,
        respond: impl Fn(&str) -> Option<Value> + Send + Sync + 'static,
    ) -> Self {
        let respond = Arc::new(respond);
        Self::start_at(address, move |client| {
            let respond = respond.clone();
            async move {
                let mut client = BufReader::new(client);
                let head = read_request_head(&mut client).await?;
                let Some(body) = respond(&head).map(|body| body.to_string()) else {
                    return forward_bytes(client, upstream, head).await;
                };
                let headers = format!("Content-Length: {}\r\nConnection: close", body.len());
                send_response(client, &format!("HTTP/1.1 200 OK\r\n{headers}\r\n\r\n{body}")).await
            }
        })
        .await
    }

    /// Serves TLS, and passes the plain bytes to `upstream`.
    pub async fn terminate_tls(certificates: &Certificates, upstream: SocketAddr) -> Self {
        cdcbench::engine::enable_tls();
        let chain = vec![CertificateDer::from_pem_file(certificates.get_path("server.crt")).unwrap()];
        let key = PrivateKeyDer::from_pem_file(certificates.get_path("server.key")).unwrap();
        let provider = CryptoProvider::get_default().unwrap().clone();
        let builder = ServerConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .unwrap();
        let config = builder.with_no_client_auth().with_single_cert(chain, key).unwrap();
        let acceptor = TlsAcceptor::from(Arc::new(config));
        Self::start(move |client| {
            let handshake = acceptor.accept(client);
            async move { forward_bytes(handshake.await?, upstream, String::new()).await }
        })
        .await
    }

    /// Answers the headers of each connection's first request with `response`.
    pub async fn answer_with(response: String) -> Self {
        Self::start(move |client| {
            let response = response.clone();
            async move {
                let mut client = BufReader::new(client);
                read_request_head(&mut client).await?;
                send_response(client, &response).await
            }
        })
        .await
    }
}

/// `head` is what has already been read from `client`.
pub async fn forward_bytes(mut client: impl Stream, upstream: SocketAddr, head: String) -> io::Result<()> {
    let mut server = TcpStream::connect(upstream).await?;
    server.write_all(head.as_bytes()).await?;
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn send_response(mut client: BufReader<TcpStream>, response: &str) -> io::Result<()> {
    client.write_all(response.as_bytes()).await?;
    tokio::io::copy(&mut client, &mut tokio::io::sink()).await.map(drop)
}

pub async fn read_request_head(client: &mut BufReader<TcpStream>) -> io::Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if client.read_line(&mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    Ok(head)
}

/// The HTTP address of each node that `SHOW FRONTENDS` or `SHOW BACKENDS` lists. The master is the first FE.
pub async fn list_http_addresses(up: &Up, statement: &str) -> Vec<SocketAddr> {
    let nodes = up.doris().connect().await.unwrap().query(statement).await.unwrap();
    let addresses = nodes
        .iter()
        .map(|node| format!("{}:{}", node.get("Host").unwrap(), node.get("HttpPort").unwrap()));
    addresses.map(|address| address.parse().unwrap()).collect()
}

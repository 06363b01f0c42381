//! HTTP and HTTPS connections to Doris's nodes.

use std::io;

use reqwest::{ClientBuilder, Method, RequestBuilder, Response, header, redirect};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;

use crate::{Address, ConnectError, HttpAddress, Scheme, Tls, TlsConnector, TlsError};

pub trait Stream: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Stream for T {}

/// Connects straight to a node, whatever proxy the environment names. It follows no redirect, so that the caller
/// decides where credentials go.
#[derive(Debug, Clone)]
pub struct HttpClient {
    client: reqwest::Client,
    connector: TlsConnector,
}

impl HttpClient {
    /// `tls` applies to `https` addresses. `builder` holds the caller's timeouts and pool settings.
    pub fn new(tls: &Tls, builder: ClientBuilder) -> Result<Self, TlsError> {
        let connector = TlsConnector::new(tls)?;
        let client = builder
            .no_proxy()
            .redirect(redirect::Policy::none())
            .tls_backend_preconfigured(connector.clone_config())
            .build()
            .expect("reqwest accepts a configuration of the workspace's rustls");
        Ok(Self { client, connector })
    }

    /// `path` starts with `/` and is percent-encoded.
    pub fn build_request(&self, method: Method, node: &HttpAddress, path: &str) -> RequestBuilder {
        self.client.request(method, format!("{node}{path}"))
    }

    /// Errors do not hold the URL.
    pub async fn send(request: RequestBuilder) -> Result<Response, ConnectError<reqwest::Error>> {
        request.send().await.map_err(|error| {
            let tls_error = match error.is_connect() {
                true => TlsError::find_in_direct_handshake(&error),
                false => TlsError::find_rejection(&error),
            };
            tls_error.map_or(ConnectError::Other(error.without_url()), ConnectError::Tls)
        })
    }

    /// A new connection, for a caller that writes the request itself.
    pub async fn open_stream(&self, node: &HttpAddress) -> Result<Box<dyn Stream>, ConnectError<io::Error>> {
        let Address { host, port } = &node.address;
        let socket = TcpStream::connect((host.as_str(), *port))
            .await
            .map_err(ConnectError::Other)?;
        socket.set_nodelay(true).map_err(ConnectError::Other)?;
        if !node.is_https() {
            return Ok(Box::new(socket));
        }
        match self.connector.encrypt(host, socket).await {
            Ok(stream) => Ok(Box::new(stream)),
            Err(ConnectError::Other(error)) => {
                Err(TlsError::find_in_direct_handshake(&error).map_or(ConnectError::Other(error), ConnectError::Tls))
            }
            Err(tls_error) => Err(tls_error),
        }
    }
}

/// The server that `response` redirects to. The rest of Doris's `Location` holds the password.
pub fn parse_redirect(response: &Response) -> Option<HttpAddress> {
    if !response.status().is_redirection() {
        return None;
    }
    parse_location(&String::from_utf8_lossy(
        response.headers().get(header::LOCATION)?.as_bytes(),
    ))
}

fn parse_location(location: &str) -> Option<HttpAddress> {
    let (scheme, remainder) = location.split_once("://")?;
    let scheme = Scheme::parse(scheme)?;
    // A password may hold characters that end a URL's user part early.
    let after_user = remainder
        .rsplit_once('@')
        .map_or(remainder, |(_, after_user)| after_user);
    let authority = after_user.split(['/', '?']).next()?;
    Some(HttpAddress {
        scheme,
        address: Address::parse(authority, Some(scheme.get_default_port()))?,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_keeps_only_its_scheme_host_and_port() {
        for (location, expected) in [
            ("http://root:p/w?@be:8040/api/d/t/_stream_load?", Some("http://be:8040")),
            ("https://root:@[::1]:8040/api", Some("https://[::1]:8040")),
            ("HTTPS://fe?label=x", Some("https://fe:443")),
            ("/relative", None),
        ] {
            assert_eq!(
                parse_location(location).map(|node| node.to_string()).as_deref(),
                expected
            );
        }
    }
}

//! Which of a frontend's redirects are followed. None leads from HTTPS to plain HTTP.
//!
//! Doris builds a redirect from the target's plain HTTP port, with either the request's scheme or `http`. So under
//! HTTPS a `Location` often names a port that has no TLS.

use cdcbench_connection::{Address, HttpAddress, parse_redirect};
use http::Method;
use reqwest::{RequestBuilder, Response};

use super::{Client, describe_frontend_tls_error, send};
use crate::model::{Error, Result};

impl Client {
    /// Sends a GET request that only the master answers.
    pub(super) async fn ask_master(
        &self,
        path: &str,
        customize: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Response> {
        let send_to = async |node: &HttpAddress| {
            send(
                customize(self.request(Method::GET, node, path)),
                node,
                describe_frontend_tls_error,
            )
            .await
        };
        let (frontend, response) = self.to_frontend(Method::GET, path, &customize).await?;
        let Some(master) = parse_redirect(&response) else {
            return Ok(response);
        };
        if !frontend.is_https() {
            // If the master's own address cannot be reached from here, another of ours may be the master.
            return send_to(&master).await.inspect_err(|_| self.leave_frontend());
        }

        let mut transient_error = None;
        for candidate in list_master_candidates(frontend, &master, &self.config.frontends) {
            match send_to(&candidate).await {
                Ok(response) if !response.status().is_redirection() => return Ok(response),
                Err(error) if error.is_retry() => transient_error = Some(error),
                Err(error) if self.config.frontends.contains(&candidate) => return Err(error),
                // A follower, or an address that was only inferred and is not the master's HTTPS port.
                Ok(_) | Err(_) => {}
            }
        }
        Err(transient_error.unwrap_or_else(|| {
            Error::stop(
                format_args!("frontend {frontend} redirects to the master at {master}, which has no verified HTTPS"),
                "list the HTTPS address of every frontend in `fenodes`",
            )
        }))
    }
}

/// Where the master may serve HTTPS, the most likely first.
fn list_master_candidates(
    frontend: &HttpAddress,
    master: &HttpAddress,
    listed_frontends: &[HttpAddress],
) -> Vec<HttpAddress> {
    // The frontends of one cluster use the same ports.
    let address = Address {
        host: master.address.host.clone(),
        port: frontend.address.port,
    };
    let at_https_port = HttpAddress {
        scheme: frontend.scheme,
        address,
    };
    let redirect_target = master.is_https().then_some(master);
    let mut candidates = Vec::new();
    for candidate in listed_frontends.iter().chain([&at_https_port]).chain(redirect_target) {
        if candidate != frontend && !candidates.contains(candidate) {
            candidates.push(candidate.clone());
        }
    }
    candidates.sort_by_key(|candidate| candidate.address.host != master.address.host);
    candidates
}

pub(super) fn check_backend_scheme(frontend: &HttpAddress, backend: &HttpAddress) -> Result<()> {
    if frontend.is_https() && !backend.is_https() {
        let cause = format!("frontend {frontend} redirects loads to {backend}, which is not encrypted");
        return Err(Error::stop(cause, describe_plain_backend(&backend.address)));
    }
    Ok(())
}

pub(super) fn describe_plain_backend(backend: &Address) -> String {
    format!(
        "list an https:// address for each backend in `benodes`, or write `benodes: http://{backend}` to send rows \
         and the password unencrypted"
    )
}

//! Replaces the node addresses that Doris hands out, so that the pipeline's next hop is proxied too.

use std::io;

use serde_json::Value;
use url::{Position, Url};

use crate::engine::Address;

/// A redirect with its host and port replaced. All else stays as sent, down to an empty password and a trailing `?`.
pub(super) fn location(original: &str, front: impl Fn(Address) -> io::Result<Address>) -> io::Result<String> {
    let Some(url) = Url::parse(original).ok().filter(|url| url.scheme() == "http") else {
        return Ok(original.to_owned());
    };
    let host = url[Position::BeforeHost..Position::AfterHost]
        .trim_matches(['[', ']'])
        .to_owned();
    let front = front(Address {
        host,
        port: url.port().unwrap_or(80),
    })?;
    let authority_start = original.find("//").map_or(0, |slashes| slashes + 2);
    let end = original[authority_start..]
        .find(['/', '?'])
        .map_or(original.len(), |end| authority_start + end);
    let start = original[..end].rfind('@').map_or(authority_start, |at| at + 1);
    Ok(format!("{}{front}{}", &original[..start], &original[end..]))
}

/// The reply to `/api/backends` with every BE's address replaced. Any other reply is left alone.
pub(super) fn backends(original: Vec<u8>, front: impl Fn(Address) -> io::Result<Address>) -> io::Result<Vec<u8>> {
    let mut reply: Value = serde_json::from_slice(&original).unwrap_or_default();
    let Some(backends) = reply.pointer_mut("/data/backends").and_then(Value::as_array_mut) else {
        return Ok(original);
    };
    for backend in backends {
        let port = backend["http_port"].as_u64().and_then(|port| u16::try_from(port).ok());
        if let (Some(host), Some(port)) = (backend["ip"].as_str(), port) {
            let front = front(Address {
                host: host.to_owned(),
                port,
            })?;
            (backend["ip"], backend["http_port"]) = (front.host.into(), front.port.into());
        }
    }
    Ok(serde_json::to_vec(&reply)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn front(node: Address) -> io::Result<Address> {
        Ok(Address {
            host: format!("front-of-{}", node.host),
            port: node.port + 1,
        })
    }

    #[test]
    fn a_redirect_keeps_all_but_its_address() {
        for (sent, expected) in [
            (
                "http://root:@be:8040/api/d/t/_stream_load?",
                "http://root:@front-of-be:8041/api/d/t/_stream_load?",
            ),
            (
                "http://u:p@ss@be:8040/x?at=a@b",
                "http://u:p@ss@front-of-be:8041/x?at=a@b",
            ),
            ("http://fe/api", "http://front-of-fe:81/api"),
            ("/relative", "/relative"),
        ] {
            assert_eq!(location(sent, front).unwrap(), expected);
        }
    }

    #[test]
    fn listed_backends_are_replaced_and_an_error_reply_is_not_touched() {
        let list = br#"{"code":0,"data":{"backends":[{"ip":"be","http_port":8040,"is_alive":true}]}}"#;
        let expected = br#"{"code":0,"data":{"backends":[{"ip":"front-of-be","http_port":8041,"is_alive":true}]}}"#;

        assert_eq!(backends(list.to_vec(), front).unwrap(), expected);
        assert_eq!(backends(b"Unauthorized".to_vec(), front).unwrap(), b"Unauthorized");
    }
}

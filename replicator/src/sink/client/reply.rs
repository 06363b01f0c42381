//! The replies to HTTP requests.

use http::StatusCode;
use serde::Deserialize;
use serde_json::Value;

use crate::model::Error;
use crate::sink::doris_error::{DorisError, ErrorKind};

#[derive(Debug, thiserror::Error)]
pub(in crate::sink) enum RequestError {
    /// Doris has answered. The caller's retry budget decides between a retry and a stop.
    #[error(transparent)]
    Refused(#[from] DorisError),
    #[error(transparent)]
    Failed(#[from] Error),
}

/// The body, after the status unless that is a success. Doris itself reports most errors with status 200.
pub fn format_reply(status: StatusCode, body: &[u8]) -> String {
    let body = String::from_utf8_lossy(body);
    if status.is_success() {
        body.into_owned()
    } else {
        format!("HTTP {status}: {body}")
    }
}

/// Returns the `data` of a reply from any endpoint but the load itself. `request` is as for [`DorisError::new`].
pub(super) fn parse_envelope(reply: &str, request: &str) -> Result<Value, DorisError> {
    /// A reply has either `code` or `status`.
    #[derive(Deserialize)]
    struct Envelope {
        code: Option<i64>,
        status: Option<String>,
        msg: String,
        #[serde(default)]
        data: Value,
    }
    let envelope: Envelope = serde_json::from_str(reply).map_err(|_| DorisError::new(reply, request))?;
    let message = envelope.data.as_str().unwrap_or(&envelope.msg);
    match (envelope.code, envelope.status.as_deref()) {
        (Some(0), _) | (_, Some("Success")) => Ok(envelope.data),
        (Some(401), _) => Err(DorisError {
            kind: ErrorKind::Denied,
            message: message.to_owned(),
        }),
        (_, None | Some("FAILED")) => Err(DorisError::new(message, request)),
        (_, Some(status_code)) => Err(DorisError::new(&format!("[{status_code}]{message}"), request)),
    }
}

//! AWS Signature Version 4, for requests to S3.

use jiff::Timestamp;
use reqwest::Method;
use ring::{digest, hmac};
use secrecy::ExposeSecret;
use url::{Position, Url};

use crate::model::S3Bucket;

const ALGORITHM: &str = "AWS4-HMAC-SHA256";
const SIGNED_HEADERS: &str = "host;x-amz-content-sha256;x-amz-date";

/// The headers that authenticate a request. The query of `url` must be sorted by name, and encoded as S3 requires.
pub(super) fn sign_request(
    bucket: &S3Bucket,
    method: &Method,
    url: &Url,
    body: &[u8],
    time: Timestamp,
) -> [(&'static str, String); 3] {
    let date = time.strftime("%Y%m%d").to_string();
    let date_time = time.strftime("%Y%m%dT%H%M%SZ").to_string();
    let body_hash = compute_hash(body);
    let host = &url[Position::BeforeHost..Position::AfterPort];
    let canonical_request = [
        method.as_str(),
        url.path(),
        url.query().unwrap_or_default(),
        &format!("host:{host}\nx-amz-content-sha256:{body_hash}\nx-amz-date:{date_time}\n"),
        SIGNED_HEADERS,
        &body_hash,
    ]
    .join("\n");

    let scope_parts = [date.as_str(), &bucket.region, "s3", "aws4_request"];
    let scope = scope_parts.join("/");
    let request_hash = compute_hash(canonical_request.as_bytes());
    let signed_text = format!("{ALGORITHM}\n{date_time}\n{scope}\n{request_hash}");
    let first_key = format!("AWS4{}", bucket.secret_key.expose_secret()).into_bytes();
    let signing_key = scope_parts.iter().fold(first_key, |key, part| compute_hmac(&key, part));
    let signature = hex::encode(compute_hmac(&signing_key, &signed_text));

    let access_key = bucket.access_key.expose_secret();
    let authorization =
        format!("{ALGORITHM} Credential={access_key}/{scope}, SignedHeaders={SIGNED_HEADERS}, Signature={signature}");
    [
        ("authorization", authorization),
        ("x-amz-content-sha256", body_hash),
        ("x-amz-date", date_time),
    ]
}

fn compute_hash(bytes: &[u8]) -> String {
    hex::encode(digest::digest(&digest::SHA256, bytes))
}

fn compute_hmac(key: &[u8], text: &str) -> Vec<u8> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, key);
    hmac::sign(&key, text.as_bytes()).as_ref().to_vec()
}

//! The S3 requests that a run makes.

use std::sync::LazyLock;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use bytes::Bytes;
use cdcbench_connection::{Address, HttpAddress, HttpClient, Scheme, Tls, TlsMode};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use reqwest::Method;
use url::Url;

use super::signature::sign_request;
use crate::model::S3Bucket;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const REQUEST_TIMEOUT: Duration = Duration::from_secs(300);
const QUERY_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const PATH_ESCAPED: &AsciiSet = &QUERY_ESCAPED.remove(b'/');

static KEY_ELEMENT: LazyLock<Regex> = LazyLock::new(|| Regex::new("<Key>([^<]*)</Key>").expect("a valid pattern"));
static MESSAGE_ELEMENT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("<Message>([^<]*)</Message>").expect("a valid pattern"));

/// It reaches only the objects under its bucket's key prefix.
#[derive(Clone)]
pub struct S3Client {
    http: HttpClient,
    server: HttpAddress,
    /// Empty if the host name names the bucket.
    bucket_path: String,
    bucket: S3Bucket,
}

impl S3Client {
    pub fn new(bucket: S3Bucket) -> Result<Self> {
        let (scheme, tls_mode) = match bucket.endpoint.scheme() {
            "https" => (Scheme::Https, TlsMode::VerifyIdentity),
            _ => (Scheme::Http, TlsMode::Disabled),
        };
        let endpoint_host = bucket.endpoint.host_str().context("the S3 endpoint has no host")?;
        let endpoint_port = bucket.endpoint.port_or_known_default();
        let (host, bucket_path) = if bucket.uses_path_style {
            (
                endpoint_host.trim_matches(['[', ']']).to_owned(),
                format!("/{}", bucket.name),
            )
        } else {
            (format!("{}.{endpoint_host}", bucket.name), String::new())
        };
        let port = endpoint_port.context("the S3 endpoint has no port")?;
        let builder = reqwest::Client::builder()
            .connect_timeout(CONNECT_TIMEOUT)
            .timeout(REQUEST_TIMEOUT);
        Ok(Self {
            http: HttpClient::new(&Tls::from_mode(tls_mode), builder)?,
            server: HttpAddress {
                scheme,
                address: Address { host, port },
            },
            bucket_path,
            bucket,
        })
    }

    pub(super) async fn create_bucket(&self) -> Result<()> {
        self.send_request(Method::PUT, "", "", Bytes::new()).await.map(drop)
    }

    /// `name` follows the key prefix.
    pub async fn put_object(&self, name: &str, content: Bytes) -> Result<()> {
        let key = format!("{}{name}", self.bucket.key_prefix);
        self.send_request(Method::PUT, &key, "", content).await.map(drop)
    }

    /// The first thousand keys.
    pub async fn list_keys(&self) -> Result<Vec<String>> {
        let prefix = utf8_percent_encode(&self.bucket.key_prefix, QUERY_ESCAPED);
        let query = format!("?list-type=2&prefix={prefix}");
        let listing = self.send_request(Method::GET, "", &query, Bytes::new()).await?;
        let keys = KEY_ELEMENT.captures_iter(&listing).map(|element| element[1].to_owned());
        // A server or a proxy that ignores `prefix` also lists the user's own objects.
        Ok(keys.filter(|key| key.starts_with(&self.bucket.key_prefix)).collect())
    }

    /// Deletes every object, and returns how many there were.
    pub async fn delete_objects(&self) -> Result<usize> {
        let mut deleted_count = 0;
        let mut previous_keys = Vec::new();
        loop {
            let keys = self.list_keys().await?;
            if keys.is_empty() {
                return Ok(deleted_count);
            }
            if keys == previous_keys {
                bail!("the S3 server still lists {} after it was deleted", keys[0]);
            }
            for key in &keys {
                self.send_request(Method::DELETE, key, "", Bytes::new()).await?;
            }
            deleted_count += keys.len();
            previous_keys = keys;
        }
    }

    /// `query` is empty, or starts with `?`. Returns the body of the response.
    async fn send_request(&self, method: Method, key: &str, query: &str, body: Bytes) -> Result<String> {
        let description = format!("{method} s3://{}/{key} at {}", self.bucket.name, self.bucket.endpoint);
        let target = format!("{}/{}{query}", self.bucket_path, utf8_percent_encode(key, PATH_ESCAPED));
        let url = Url::parse(&format!("{}{target}", self.server));
        let url = url.context("the bucket's name cannot start a host name; set `path_style: true` under `s3`")?;
        let headers = sign_request(&self.bucket, &method, &url, &body, jiff::Timestamp::now());
        let mut request = self.http.build_request(method, &self.server, &target).body(body);
        for (name, value) in headers {
            request = request.header(name, value);
        }

        let response = HttpClient::send(request).await;
        let response = response.with_context(|| format!("{description} failed"))?;
        let status = response.status();
        let text = response.text().await?;
        if !status.is_success() {
            let message = MESSAGE_ELEMENT.captures(&text).map(|element| element[1].to_owned());
            bail!("{description} failed with {status}: {}", message.unwrap_or_default());
        }
        Ok(text)
    }
}

//! Lists and reads the files of a Broker Load.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

use jiff::Timestamp;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use ring::{digest, hmac};

use super::loopback::parse_loopback_address;
use crate::error::{DorisError, Outcome, doris_error, require};

const READ_TIMEOUT: Duration = Duration::from_secs(60);
const QUERY_ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const PATH_ESCAPED: &AsciiSet = &QUERY_ESCAPED.remove(b'/');
/// Each setting's name, and its older one.
const SETTING_NAMES: [[&str; 2]; 4] = [
    ["s3.endpoint", "AWS_ENDPOINT"],
    ["s3.region", "AWS_REGION"],
    ["s3.access_key", "AWS_ACCESS_KEY"],
    ["s3.secret_key", "AWS_SECRET_KEY"],
];

pub struct S3Server {
    authority: String,
    region: String,
    access_key: String,
    secret_key: String,
}

pub struct S3File {
    bucket: String,
    key: String,
}

impl S3Server {
    /// `properties` are those of `WITH S3`.
    pub fn from_properties(mut properties: BTreeMap<String, String>) -> Outcome<Self> {
        let [endpoint, region, access_key, secret_key] = SETTING_NAMES.map(|[name, older_name]| {
            let value = properties.remove(name).or_else(|| properties.remove(older_name));
            value.ok_or_else(|| DorisError::not_implemented(format_args!("WITH S3 without {name}")))
        });
        let endpoint = endpoint?;
        let uses_path_style = properties.remove("use_path_style").is_some_and(|value| value == "true");
        let authority = endpoint.strip_prefix("http://").filter(|_| uses_path_style);
        let authority = authority
            .ok_or_else(|| DorisError::not_implemented("S3 without an http:// endpoint and use_path_style"))?;
        if let Some(name) = properties.keys().find(|name| *name != "provider") {
            return Err(DorisError::not_implemented(format_args!("the S3 property {name}")));
        }
        Ok(Self {
            authority: authority.trim_end_matches('/').to_owned(),
            region: region?,
            access_key: access_key?,
            secret_key: secret_key?,
        })
    }

    /// The files that `uri` matches, in the order of their keys. Its wildcards are `*` and `?`.
    pub fn list_files(&self, uri: &str) -> Outcome<Vec<S3File>> {
        let location = uri.strip_prefix("s3://").and_then(|rest| rest.split_once('/'));
        let (bucket, pattern) = location
            .filter(|(_, pattern)| !pattern.contains(['{', '[']))
            .ok_or_else(|| DorisError::not_implemented(format_args!("a path such as {uri}")))?;
        let prefix = pattern.split(['*', '?']).next().unwrap_or_default();
        let expression = regex::escape(pattern).replace(r"\*", "[^/]*").replace(r"\?", "[^/]");
        let matcher = Regex::new(&format!("^{expression}$")).map_err(|error| doris_error!("{error}"))?;

        let mut keys: Vec<String> = Vec::new();
        loop {
            let mut query = format!("list-type=2&prefix={}", utf8_percent_encode(prefix, QUERY_ESCAPED));
            if let Some(last_key) = keys.last() {
                query += &format!("&start-after={}", utf8_percent_encode(last_key, QUERY_ESCAPED));
            }
            let listing = self.send_request(&format!("/{bucket}"), &query);
            let listing = listing.map_err(|error| doris_error!("S3 list path exception. path={uri}, err: {error}"))?;
            let listing = String::from_utf8_lossy(&listing);
            keys.extend(list_elements(&listing, "Key"));
            if list_elements(&listing, "IsTruncated") != ["true"] {
                break;
            }
        }
        let build_file = |key| S3File {
            bucket: bucket.to_owned(),
            key,
        };
        Ok(keys
            .into_iter()
            .filter(|key| matcher.is_match(key))
            .map(build_file)
            .collect())
    }

    pub fn read_file(&self, file: &S3File) -> Outcome<Vec<u8>> {
        self.send_request(&format!("/{}/{}", file.bucket, file.key), "")
    }

    /// A GET in HTTP/1.0, whose response is not chunked. Returns its body.
    fn send_request(&self, path: &str, query: &str) -> Outcome<Vec<u8>> {
        let address = parse_loopback_address(&self.authority, 80)?;
        let path = utf8_percent_encode(path, PATH_ESCAPED).to_string();
        let headers = self.format_headers(&path, query);
        let mut stream = TcpStream::connect(address)?;
        stream.set_read_timeout(Some(READ_TIMEOUT))?;
        stream.write_all(format!("GET {path}?{query} HTTP/1.0\r\n{headers}\r\n").as_bytes())?;

        let mut reader = BufReader::new(stream);
        let (status, content_length) = read_response_head(&mut reader)?;
        // SeaweedFS can leave the connection open after a complete response, so EOF must not be awaited.
        let mut body = Vec::new();
        reader.take(content_length.unwrap_or(u64::MAX)).read_to_end(&mut body)?;
        require!(
            status == 200,
            "{} (Service: S3, Status Code: {status})",
            list_elements(&String::from_utf8_lossy(&body), "Message").concat()
        );
        require!(
            content_length.is_none_or(|length| length == body.len() as u64),
            "the S3 server at {address} closed the connection inside {path}"
        );
        Ok(body)
    }

    /// The headers of a GET, with its Signature Version 4.
    fn format_headers(&self, path: &str, query: &str) -> String {
        let compute_hash = |text: &str| hex::encode(digest::digest(&digest::SHA256, text.as_bytes()));
        let compute_hmac = |key: Vec<u8>, text: &str| {
            let key = hmac::Key::new(hmac::HMAC_SHA256, &key);
            hmac::sign(&key, text.as_bytes()).as_ref().to_vec()
        };
        let time = Timestamp::now().strftime("%Y%m%dT%H%M%SZ").to_string();
        let scope = format!("{}/{}/s3/aws4_request", &time[..8], self.region);
        let body_hash = compute_hash("");
        let header_names = "host;x-amz-content-sha256;x-amz-date";
        let headers = format!(
            "host:{}\nx-amz-content-sha256:{body_hash}\nx-amz-date:{time}\n",
            self.authority
        );
        let request_hash = compute_hash(&format!("GET\n{path}\n{query}\n{headers}\n{header_names}\n{body_hash}"));
        let secret = format!("AWS4{}", self.secret_key).into_bytes();
        let signing_key = scope.split('/').fold(secret, compute_hmac);
        let signature = compute_hmac(
            signing_key,
            &format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{request_hash}"),
        );
        format!(
            "{}authorization:AWS4-HMAC-SHA256 Credential={}/{scope}, SignedHeaders={header_names}, Signature={}\r\n",
            headers.replace('\n', "\r\n"),
            self.access_key,
            hex::encode(signature)
        )
    }
}

/// Returns the status code, and the value of `Content-Length`.
fn read_response_head(reader: &mut impl BufRead) -> Outcome<(u16, Option<u64>)> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        let byte_count = reader.read_until(b'\n', &mut head)?;
        require!(
            byte_count > 0,
            "the S3 server closed the connection before its response"
        );
    }
    let mut header_slots = [httparse::EMPTY_HEADER; 64];
    let mut response = httparse::Response::new(&mut header_slots);
    require!(response.parse(&head).is_ok(), "the S3 server's response is not HTTP");
    let mut headers = response.headers.iter();
    let length_header = headers.find(|header| header.name.eq_ignore_ascii_case("content-length"));
    let content_length = length_header.and_then(|header| String::from_utf8_lossy(header.value).parse().ok());
    Ok((response.code.unwrap_or_default(), content_length))
}

/// The text of each element `name`, which must hold no other element.
fn list_elements(xml: &str, name: &str) -> Vec<String> {
    let start_tag = format!("<{name}>");
    let contents = xml.split(&start_tag).skip(1).filter_map(|rest| rest.split('<').next());
    contents.map(|text| text.replace("&amp;", "&")).collect()
}

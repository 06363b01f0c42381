//! A plain client of one database in Doris. It retries nothing and follows no load's redirect.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use cdcbench_connection::{HttpAddress, HttpClient, Stream};
use percent_encoding::{CONTROLS, utf8_percent_encode};
use reqwest::{Method, RequestBuilder, Url};
use secrecy::ExposeSecret;
use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use crate::engine::{Address, Doris, Row, SqlError};

const ANSWER_WITHIN: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 3;

#[derive(Clone)]
pub struct Client {
    pub doris: Doris,
    pub database: String,
    pub backend: Address,
    http: HttpClient,
}

pub struct Reply {
    pub status: u16,
    /// It holds the password.
    pub location: Option<Url>,
    /// A string if the body is not JSON.
    pub body: Value,
}

impl Client {
    /// Creates a database whose name starts with `prefix`.
    pub async fn create(doris: &Doris, prefix: &str) -> Result<Self> {
        let builder = reqwest::Client::builder()
            .pool_max_idle_per_host(0)
            .timeout(ANSWER_WITHIN);
        let mut client = Self {
            doris: doris.clone(),
            database: format!("{prefix}_{:012x}", rand::random::<u64>() >> 16),
            backend: doris.frontends[0].http.clone(),
            http: HttpClient::new(&doris.tls.http, builder)?,
        };
        client.backend = match doris.backends.first() {
            Some(backend) => backend.clone(),
            None => client.advertised_backend().await?,
        };
        let settings: &[_] = if prefix.is_ascii() {
            &[]
        } else {
            &[("enable_unicode_name_support", "true")]
        };
        client.query_with_settings(settings, "CREATE DATABASE $db").await?;
        Ok(client)
    }

    async fn advertised_backend(&self) -> Result<Address> {
        let listing = self.get("/api/backends?is_alive=true").await?;
        let backend = &listing["data"]["backends"][0];
        let host = backend["ip"].as_str().context("the FE lists no live BE")?.to_owned();
        Ok(Address {
            host,
            port: serde_json::from_value(backend["http_port"].clone())?,
        })
    }

    pub async fn drop_database(&self) -> Result<(), SqlError> {
        self.sql("DROP DATABASE $db FORCE").await.map(drop)
    }

    /// Runs a statement, in which `$db` stands for the database.
    pub async fn sql(&self, sql: &str) -> Result<Vec<Row>, SqlError> {
        self.query_with_settings(&[], sql).await
    }

    /// As [`Self::sql`], in a session with these variables.
    pub async fn query_with_settings(&self, settings: &[(&str, &str)], sql: &str) -> Result<Vec<Row>, SqlError> {
        let mut session = self.doris.connect().await?;
        for (name, value) in settings {
            session.execute(&format!("SET {name} = {value}")).await?;
        }
        session.query(&sql.replace("$db", &self.database)).await
    }

    pub fn frontend(&self) -> &Address {
        &self.doris.frontends[0].http
    }

    fn locate_node(&self, node: &Address) -> HttpAddress {
        let is_backend = *node == self.backend && node != self.frontend();
        if is_backend {
            self.doris.tls.locate_backend(node)
        } else {
            self.doris.tls.locate_frontend(node)
        }
    }

    pub fn request(&self, method: Method, node: &Address, path: &str) -> RequestBuilder {
        self.http
            .build_request(method, &self.locate_node(node), &path.replace("$db", &self.database))
            .basic_auth(
                &self.doris.account.user,
                Some(self.doris.account.password.expose_secret()),
            )
    }

    pub async fn send(request: RequestBuilder) -> Result<Reply> {
        let response = request.send().await?;
        let location = response
            .headers()
            .get("location")
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let (status, text) = (response.status().as_u16(), response.text().await?);
        Ok(Reply {
            status,
            location,
            body: serde_json::from_str(&text).unwrap_or(text.into()),
        })
    }

    /// Asks the FE, or the master that it names.
    pub async fn get(&self, path: &str) -> Result<Value> {
        let mut node = self.frontend().clone();
        for _ in 0..MAX_REDIRECTS {
            let reply = Self::send(self.request(Method::GET, &node, path)).await?;
            let Some(master) = reply.location else {
                return Ok(reply.body);
            };
            node = Address {
                host: master.host_str().unwrap_or_default().to_owned(),
                port: master.port().unwrap_or(80),
            };
        }
        anyhow::bail!("the FEs keep redirecting {path}")
    }

    pub async fn put(&self, node: &Address, path: &str, headers: &[(&str, &str)], body: &str) -> Result<Reply> {
        let mut request = self.request(Method::PUT, node, path);
        if !headers.contains(&("transfer-encoding", "chunked")) {
            request = request.header("content-length", body.len());
        }
        Self::send(
            headers
                .iter()
                .fold(request, |request, (name, value)| request.header(*name, *value))
                .body(body.to_owned()),
        )
        .await
    }

    /// Loads into the table `t` through the BE.
    pub async fn load(&self, headers: &[(&str, &str)], body: &str) -> Result<Value> {
        let reply = self
            .put(&self.backend, "/api/$db/t/_stream_load", headers, body)
            .await?;
        ensure!(
            reply.status == 200,
            "the BE answered HTTP {}: {}",
            reply.status,
            reply.body
        );
        Ok(reply.body)
    }

    pub async fn decide(&self, headers: &[(&str, &str)]) -> Result<Value> {
        Ok(self
            .put(&self.backend, "/api/$db/_stream_load_2pc", headers, "")
            .await?
            .body)
    }

    pub async fn load_state(&self, label: &str) -> Result<String> {
        let reply = self.get(&format!("/api/$db/get_load_state?label={label}")).await?;
        ensure!(reply["code"] == 0, "get_load_state answered {reply}");
        Ok(reply["data"].as_str().unwrap_or_default().to_owned())
    }

    /// Sends only the headers of a comma-separated load into `t`.
    pub async fn open(&self, headers: &[(&str, &str)], body: &str) -> Result<OpenLoad> {
        let Self {
            backend,
            database,
            doris: Doris { account, .. },
            ..
        } = self;
        let database = utf8_percent_encode(database, CONTROLS);
        let credentials = BASE64_STANDARD.encode(format!("{}:{}", account.user, account.password.expose_secret()));
        let headers: String = headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let head = format!(
            "PUT /api/{database}/t/_stream_load HTTP/1.1\r\nHost: {backend}\r\nAuthorization: Basic {credentials}\r\n\
             Expect: 100-continue\r\nConnection: close\r\nContent-Length: {}\r\ncolumn_separator: ,\r\n{headers}\r\n",
            body.len()
        );
        let mut stream = timeout(ANSWER_WITHIN, self.http.open_stream(&self.locate_node(backend))).await??;
        stream.write_all(head.as_bytes()).await?;
        stream.flush().await?;
        Ok(OpenLoad {
            stream: BufReader::new(stream),
            unsent: body.as_bytes().to_vec(),
        })
    }
}

/// A load taken a step at a time. Dropping it drops the connection.
pub struct OpenLoad {
    stream: BufReader<Box<dyn Stream>>,
    unsent: Vec<u8>,
}

impl OpenLoad {
    /// Whether the BE's first answer is `100 Continue`. If not, [`Self::reply`] has the refusal.
    pub async fn invited(&mut self) -> Result<bool> {
        Ok(self.head().await?.starts_with("HTTP/1.1 100"))
    }

    async fn head(&mut self) -> Result<String> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            let read = timeout(ANSWER_WITHIN, self.stream.read_line(&mut head)).await??;
            ensure!(read > 0, "the BE closed the connection without an answer");
        }
        Ok(head)
    }

    /// Sends the body, all but its last `held_back` bytes.
    pub async fn send(&mut self, held_back: usize) -> Result<()> {
        let part: Vec<_> = self.unsent.drain(..self.unsent.len() - held_back).collect();
        self.stream.write_all(&part).await?;
        Ok(self.stream.flush().await?)
    }

    pub async fn reply(mut self) -> Result<Value> {
        let mut rest = String::new();
        timeout(ANSWER_WITHIN, self.stream.read_to_string(&mut rest)).await??;
        let start = rest
            .find('{')
            .context("the BE closed the connection without an answer")?;
        Ok(serde_json::from_str(&rest[start..])?)
    }
}

//! Takes a case's steps, and says where the target first differs.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use futures_util::future::try_join_all;
use reqwest::{Method, Url};
use serde_json::{Value, json};
use tokio::io::AsyncReadExt;
use tokio::net::TcpStream;

use super::case::{Case, FrontendAnswer, HttpQuery, Load, Pairs, Rows, Step};
use super::client::{Client, OpenLoad};
use crate::engine::{Account, SqlError};

const SOON: Duration = Duration::from_secs(120);
const RETRY_INTERVAL: Duration = Duration::from_millis(100);
const LOAD_PATH: &str = "/api/$db/t/_stream_load";
/// Part of the answer of an FE that is already running as many HTTP statements as it can.
const HTTP_OVERLOAD: &str = "rejected from SQL submitter";
const OVERLOAD_REQUEST_COUNT: usize = 16;

/// `user` names the account that a `create_account` step creates.
pub async fn case(client: &Client, case: &Case, user: &str) -> Result<()> {
    let mut run = Run {
        client: client.clone(),
        txn: String::new(),
        open: None,
        partition_ids: BTreeMap::new(),
    };
    for (index, step) in case.steps.iter().enumerate() {
        run.step(step, user)
            .await
            .with_context(|| format!("step {}", index + 1))?;
    }
    Ok(())
}

struct Run {
    client: Client,
    txn: String,
    open: Option<OpenLoad>,
    /// The `PartitionId` of each label that a `partition` step has used.
    partition_ids: BTreeMap<String, String>,
}

impl Run {
    async fn step(&mut self, step: &Step, user: &str) -> Result<()> {
        match step {
            Step::Create {
                columns,
                name,
                properties,
                fails,
            } => {
                let statement = create_statement(name.as_deref().unwrap_or("t"), columns, properties);
                self.sql(&statement, &Pairs::new(), fails.as_deref()).await
            }
            Step::Sql { run, set, fails } => self.sql(run, set, fails.as_deref()).await,
            Step::Column {
                query,
                name,
                contains,
                omits,
            } => self.check_column(query, name, contains, omits).await,
            Step::CreateAccount => self.create_account(user).await,
            Step::Load(load) => self.load(load).await,
            Step::Open { label, line, headers } => self.open(label, line, headers).await,
            Step::OpenFails {
                label,
                headers,
                message,
                reply,
            } => self.check_open_fails(label, headers, message, reply).await,
            Step::Close { status } => self.close(status).await,
            Step::Decide { headers, fails } => self.decide(headers, fails.as_deref()).await,
            Step::State { label, is } => self.check_state(label, is).await,
            Step::Rows(rows) => self.rows(rows).await,
            Step::RowsSoon(rows) => soon(|| self.rows(rows)).await,
            Step::Await { query, column, is } => soon(|| self.first_value(query, column, &is.0)).await,
            Step::Definition { table, contains, omits } => self.check_definition(table, contains, omits).await,
            Step::Partition {
                table,
                id,
                visible_version,
            } => self.check_partition(table, id, *visible_version).await,
            Step::HttpQuery(query) => self.check_http_query(query).await,
            Step::HttpOverload { run, fails } => soon(|| self.overload_http_api(run, fails)).await,
            Step::LoadRedirect { table, status } => self.check_redirect_status(table, *status).await,
            Step::Greeting(texts) => self.greeting(texts).await,
        }
    }

    fn fill(&self, text: &str) -> String {
        text.replace("$txn", &self.txn).replace("$db", &self.client.database)
    }

    fn headers(&self, pairs: &Pairs) -> Vec<(String, String)> {
        pairs
            .iter()
            .map(|(name, value)| (name.clone(), self.fill(&value.0)))
            .collect()
    }

    async fn sql(&self, sql: &str, settings: &Pairs, fails: Option<&str>) -> Result<()> {
        match (
            self.client
                .query_with_settings(&borrowed(&self.headers(settings)), sql)
                .await,
            fails,
        ) {
            (Ok(_), Some(message)) => bail!("expected the error {message:?}, but the statement succeeded"),
            (Err(error @ SqlError::Refused { .. }), Some(message)) => mentions(&error.to_string(), &self.fill(message)),
            (outcome, _) => Ok(outcome.map(drop)?),
        }
    }

    async fn check_column(&self, query: &str, name: &str, contains: &[String], omits: &[String]) -> Result<()> {
        let rows = self.client.sql(query).await?;
        let values: Vec<_> = rows.iter().filter_map(|row| row.get(name)).collect();
        for value in contains.iter().map(|value| self.fill(value)) {
            ensure!(
                values.contains(&value.as_str()),
                "expected {value:?} in column {name}, found {values:?}"
            );
        }
        for value in omits.iter().map(|value| self.fill(value)) {
            ensure!(
                !values.contains(&value.as_str()),
                "expected no {value:?} in column {name}"
            );
        }
        Ok(())
    }

    async fn create_account(&mut self, user: &str) -> Result<()> {
        let Client { doris, database, .. } = &mut self.client;
        let account = Account::throwaway(user);
        doris.create_account(&account).await?;
        doris.grant_writes(&account, std::slice::from_ref(database)).await?;
        doris.account = account;
        Ok(())
    }

    /// A committed load becomes VISIBLE a moment later.
    async fn check_state(&self, label: &str, expected: &str) -> Result<()> {
        let deadline = Instant::now() + SOON;
        loop {
            let state = self.client.load_state(label).await?;
            if state != "COMMITTED" || expected != "VISIBLE" || Instant::now() > deadline {
                return same("the state", state.as_str(), expected);
            }
            tokio::time::sleep(RETRY_INTERVAL).await;
        }
    }

    async fn rows(&self, expected: &Rows) -> Result<()> {
        let found: Vec<_> = self
            .client
            .sql("SELECT * FROM $db.t ORDER BY id")
            .await?
            .into_iter()
            .map(|row| row.values)
            .collect();
        same("the rows", &json!(found), &json!(expected))
    }

    async fn first_value(&self, query: &str, column: &str, expected: &str) -> Result<()> {
        same(
            column,
            self.client
                .sql(&self.fill(query))
                .await?
                .first()
                .and_then(|row| row.get(column))
                .unwrap_or("nothing"),
            expected,
        )
    }

    async fn check_definition(&self, table: &str, contains: &[String], omits: &[String]) -> Result<()> {
        let rows = self.client.sql(&format!("SHOW CREATE TABLE $db.{table}")).await?;
        let definition = rows
            .first()
            .and_then(|row| row.get("Create Table"))
            .context("expected a table definition")?;
        for text in contains {
            ensure!(
                definition.contains(text),
                "expected a definition with {text:?}, found {definition:?}"
            );
        }
        for text in omits {
            ensure!(
                !definition.contains(text),
                "expected a definition without {text:?}, found {definition:?}"
            );
        }
        Ok(())
    }

    async fn check_partition(&mut self, table: &str, label: &str, visible_version: u64) -> Result<()> {
        let rows = self.client.sql(&format!("SHOW PARTITIONS FROM $db.{table}")).await?;
        let [partition] = rows.as_slice() else {
            bail!("expected one partition in {table}, found {}", rows.len());
        };
        let actual_version = partition
            .get("VisibleVersion")
            .context("expected the column VisibleVersion")?;
        same("VisibleVersion", actual_version, &visible_version.to_string())?;

        let actual_id = partition
            .get("PartitionId")
            .context("expected the column PartitionId")?;
        if let Some(expected_id) = self.partition_ids.get(label) {
            return same("PartitionId", actual_id, expected_id);
        }
        let is_reused = self.partition_ids.values().any(|id| id == actual_id);
        ensure!(
            !is_reused,
            "expected a new PartitionId for {table}, found {actual_id} again"
        );
        self.partition_ids.insert(label.to_owned(), actual_id.to_owned());
        Ok(())
    }

    async fn load(&mut self, load: &Load) -> Result<()> {
        let mut headers = self.headers(&load.headers);
        let lines = |lines: &[String]| lines.iter().map(|line| format!("{line}\n")).collect();
        let (body, implied): (String, &[_]) = match (&load.csv, &load.json) {
            (Some(csv), _) => (lines(csv), &[("column_separator", ",")]),
            (_, Some(json)) => (lines(json), &[("format", "json"), ("read_json_by_line", "true")]),
            _ => (load.body.clone().context("the load has no body")?, &[]),
        };
        headers.extend(
            implied
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_string())),
        );
        if let Some(answer) = &load.frontend {
            return self.ask_frontend(&borrowed(&headers), &body, answer).await;
        }
        let reply = self.client.load(&borrowed(&headers), &body).await?;
        self.judge(load, &reply)
            .await
            .with_context(|| format!("{} ({})", reply["Status"], reply["Message"]))?;
        self.record_txn(&reply);
        Ok(())
    }

    fn record_txn(&mut self, reply: &Value) {
        if reply["TxnId"].is_u64() {
            self.txn = reply["TxnId"].to_string();
        }
    }

    async fn judge(&self, load: &Load, reply: &Value) -> Result<()> {
        let status = json!(if load.fails.is_some() { "Fail" } else { "Success" });
        same("Status", &reply["Status"], load.reply.get("Status").unwrap_or(&status))?;
        if let Some(message) = &load.fails {
            mentions(reply["Message"].as_str().unwrap_or_default(), &self.fill(message))?;
        }
        if let Some(counts) = load.counts {
            let found = json!([
                reply["NumberTotalRows"],
                reply["NumberLoadedRows"],
                reply["NumberFilteredRows"]
            ]);
            same("the total, loaded and filtered rows", &found, &json!(counts))?;
        }
        load.reply
            .iter()
            .try_for_each(|(field, expected)| same(field, &reply[field], expected))?;
        if let Some(message) = &load.error_log {
            let url: Url = reply["ErrorURL"].as_str().context("there is no ErrorURL")?.parse()?;
            // The URL names the BE as the cluster knows it, which may not be reachable from here.
            let path = format!("{}?{}", url.path(), url.query().unwrap_or_default());
            let log = Client::send(self.client.request(Method::GET, &self.client.backend, &path)).await?;
            mentions(log.body.as_str().unwrap_or_default(), message)?;
        }
        Ok(())
    }

    async fn ask_frontend(&self, headers: &[(&str, &str)], body: &str, expected: &FrontendAnswer) -> Result<()> {
        let reply = self
            .client
            .put(self.client.frontend(), LOAD_PATH, headers, body)
            .await?;
        if let FrontendAnswer::Refuses(message) = expected {
            same("the HTTP status", &reply.status, &200)?;
            same("status", &reply.body["status"], &json!("FAILED"))?;
            return mentions(reply.body["msg"].as_str().unwrap_or_default(), message);
        }
        same("the HTTP status", &reply.status, &307)?;
        let location = reply.location.context("there is no Location")?;
        same(
            "the user in Location",
            location.username(),
            &self.client.doris.account.user,
        )?;
        same("the path in Location", location.path(), &self.fill(LOAD_PATH))?;
        let (host, port) = (location.host_str(), location.port().unwrap_or(80).to_string());
        let backends = self.client.sql("SHOW BACKENDS").await?;
        let known = backends
            .iter()
            .any(|row| row.get("Host") == host && row.get("HttpPort") == Some(&port));
        ensure!(
            known,
            "Location names {}:{port}, which is not in SHOW BACKENDS",
            host.unwrap_or_default()
        );
        Ok(())
    }

    async fn check_redirect_status(&self, table: &str, status: u16) -> Result<()> {
        let path = format!("/api/$db/{table}/_stream_load");
        let reply = self
            .client
            .put(self.client.frontend(), &path, &[("expect", "100-continue")], "")
            .await?;
        same("the HTTP status", &reply.status, &status)
    }

    async fn check_open_fails(
        &self,
        label: &str,
        headers: &Pairs,
        message: &str,
        fields: &BTreeMap<String, Value>,
    ) -> Result<()> {
        let mut load = self.send_headers(label, "1", headers).await?;
        ensure!(
            !load.invited().await?,
            "expected the error {message:?}, found 100 Continue"
        );
        let reply = load.reply().await?;
        mentions(reply["Message"].as_str().unwrap_or_default(), &self.fill(message))?;
        fields
            .iter()
            .try_for_each(|(field, expected)| same(field, &reply[field], expected))
    }

    async fn send_headers(&self, label: &str, line: &str, headers: &Pairs) -> Result<OpenLoad> {
        let headers = self.headers(headers);
        let mut headers = borrowed(&headers);
        headers.extend([("label", label), ("timeout", "60")]);
        self.client.open(&headers, line).await
    }

    async fn open(&mut self, label: &str, line: &str, headers: &Pairs) -> Result<()> {
        let mut load = self.send_headers(label, line, headers).await?;
        if !load.invited().await? {
            bail!("expected 100 Continue, found {}", load.reply().await?);
        }
        self.open = Some(load);
        Ok(())
    }

    async fn close(&mut self, status: &str) -> Result<()> {
        let mut load = self.open.take().context("no load is open")?;
        load.send(0).await?;
        let reply = load.reply().await?;
        self.record_txn(&reply);
        same("Status", &reply["Status"], &json!(status)).with_context(|| reply["Message"].to_string())
    }

    async fn decide(&self, headers: &Pairs, fails: Option<&str>) -> Result<()> {
        let reply = self.client.decide(&borrowed(&self.headers(headers))).await?;
        let wanted = if fails.is_some() { "a refusal" } else { "Success" };
        ensure!(
            (reply["status"] == "Success") == fails.is_none(),
            "expected {wanted}, found {reply}"
        );
        mentions(reply["msg"].as_str().unwrap_or_default(), fails.unwrap_or_default())
    }

    async fn check_http_query(&self, query: &HttpQuery) -> Result<()> {
        // The FE's other clients can occupy its threads.
        let text = soon(|| async {
            let text = self.send_http_query(&query.run, query.limit, &query.headers).await;
            ensure!(
                !text.as_ref().is_ok_and(|text| text.contains(HTTP_OVERLOAD)),
                "the FE answers {HTTP_OVERLOAD:?}"
            );
            Ok(text)
        })
        .await??;
        query.contains.iter().try_for_each(|part| mentions(&text, part))?;
        let Some(row_count) = query.rows else { return Ok(()) };
        let reply: Value = serde_json::from_str(&text)?;
        let rows = reply["data"]["data"]
            .as_array()
            .with_context(|| format!("expected rows, found {reply}"))?;
        same("the number of rows", &rows.len(), &row_count)
    }

    async fn overload_http_api(&self, sql: &str, message: &str) -> Result<()> {
        let headers = Pairs::new();
        let requests = (0..OVERLOAD_REQUEST_COUNT).map(|_| self.send_http_query(sql, None, &headers));
        let replies = try_join_all(requests).await?;
        let is_rejected = replies.iter().any(|reply| reply.contains(message));
        ensure!(
            is_rejected,
            "expected {message:?} for one of {OVERLOAD_REQUEST_COUNT} concurrent statements"
        );
        Ok(())
    }

    /// Returns the reply as text, in which numbers keep their spelling.
    async fn send_http_query(&self, sql: &str, limit: Option<u32>, headers: &Pairs) -> Result<String> {
        let mut body = json!({"stmt": self.fill(sql)});
        if let Some(limit) = limit {
            body["limit"] = limit.into();
        }
        let mut request = self
            .client
            .request(Method::POST, self.client.frontend(), "/api/query/default_cluster/$db");
        for (name, value) in self.headers(headers) {
            request = request.header(name, value);
        }
        Ok(request.json(&body).send().await?.text().await?)
    }

    async fn greeting(&self, texts: &[String]) -> Result<()> {
        let read = async {
            let mut stream = TcpStream::connect(self.client.doris.frontends[0].query.to_string()).await?;
            let mut packet = vec![0; stream.read_u32_le().await? as usize & 0xFF_FFFF];
            stream.read_exact(&mut packet).await.map(|_| packet)
        };
        let packet = tokio::time::timeout(SOON, read).await??.escape_ascii().to_string();
        texts.iter().try_for_each(|text| mentions(&packet, text))
    }
}

fn create_statement(name: &str, columns: &str, stated: &Pairs) -> String {
    let usual = [
        ("replication_num", "1"),
        ("enable_unique_key_merge_on_write", "true"),
        ("light_schema_change", "true"),
    ];
    let usual = usual.into_iter().filter(|(name, _)| !stated.contains_key(*name));
    let all = usual.chain(stated.iter().map(|(name, value)| (name.as_str(), value.0.as_str())));
    let properties: Vec<_> = all.map(|(name, value)| format!("{name:?}={value:?}")).collect();
    format!(
        "CREATE TABLE $db.`{name}` ({columns}) UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1 PROPERTIES ({})",
        properties.join(", ")
    )
}

fn borrowed(headers: &[(String, String)]) -> Vec<(&str, &str)> {
    headers
        .iter()
        .map(|(name, value)| (name.as_str(), value.as_str()))
        .collect()
}

fn same<T: PartialEq + std::fmt::Display + ?Sized>(what: &str, found: &T, expected: &T) -> Result<()> {
    ensure!(found == expected, "{what}: expected {expected}, found {found}");
    Ok(())
}

fn mentions(found: &str, expected: &str) -> Result<()> {
    let is_mentioned = expected.split('|').any(|wording| found.contains(wording));
    ensure!(is_mentioned, "expected a message with {expected:?}, found {found:?}");
    Ok(())
}

async fn soon<T, F: Future<Output = Result<T>>>(check: impl Fn() -> F) -> Result<T> {
    let deadline = Instant::now() + SOON;
    loop {
        match check().await {
            Err(_) if Instant::now() < deadline => tokio::time::sleep(RETRY_INTERVAL).await,
            outcome => return outcome,
        }
    }
}

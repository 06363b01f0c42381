//! SQL over HTTP. An FE runs it through a JDBC connection to itself, on a pool of two threads.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::Store;
use super::query::{Completion, Request, Results, Session};
use super::schema::Column;
use crate::error::{Outcome, require};
use crate::http::{Head, Response};
use crate::rpc::NodeName;
use crate::sql::Statement;
use crate::value::{Type, row};

const POOL_SIZE: usize = 2;
/// Stands for the JDBC login, without which statements would be too short ever to fill the pool.
const MIN_STATEMENT_DURATION: Duration = Duration::from_millis(10);
const DEFAULT_ROW_LIMIT: usize = 1000;
/// `BigDecimal` prints a value whose first digit is further right of the point in scientific notation.
const MAX_PLAIN_DECIMAL_PLACES: usize = 6;

/// The threads that run HTTP statements, for each FE.
#[derive(Default)]
pub struct StatementPools(HashMap<NodeName, Arc<()>>);

impl StatementPools {
    /// A thread is occupied until the result is dropped. `None` if all are occupied: there is no queue.
    fn occupy_thread(&mut self, frontend: NodeName) -> Option<Arc<()>> {
        let pool = self.0.entry(frontend).or_default();
        let active_count = Arc::strong_count(pool) - 1;
        (active_count < POOL_SIZE).then(|| Arc::clone(pool))
    }
}

#[derive(Deserialize)]
struct Query {
    stmt: String,
    limit: Option<usize>,
}

impl Store {
    pub(super) fn answer_query(
        self: &Arc<Self>,
        session: Session,
        database: &str,
        head: &Head,
        body: &[u8],
    ) -> Response {
        let Ok(query) = serde_json::from_slice::<Query>(body) else {
            return build_error_response("Bad Request", 403, "Missing statement request body");
        };
        let Some(_thread) = self.state().statement_pools.occupy_thread(session.frontend) else {
            let message = format!(
                "Task java.util.concurrent.FutureTask@0[Not completed, task = StatementSubmitter$Worker@0] rejected \
                 from SQL submitter java.util.concurrent.ThreadPoolExecutor@0[Running, pool size = {POOL_SIZE}, \
                 active threads = {POOL_SIZE}, queued tasks = 0, completed tasks = 0]"
            );
            return build_error_response("Internal Error", 500, &message);
        };
        std::thread::sleep(MIN_STATEMENT_DURATION);
        // A streamed reply has no limit.
        let is_streamed = !head.says("x-doris-stream", "false");
        let row_limit = if is_streamed {
            usize::MAX
        } else {
            query.limit.unwrap_or(DEFAULT_ROW_LIMIT)
        };
        match self.run_query(session, database, &query.stmt, row_limit) {
            Ok(data) => Response::Json(format!(r#"{{"msg":"success","code":0,"data":{data},"count":0}}"#)),
            Err(error) => {
                // Doris 2.1 and 3.1 give these a SQLSTATE of the class that JDBC takes for syntax errors.
                let is_syntax_class = error.0.starts_with("Unknown table") || error.0.starts_with("Unknown database");
                let exception = if is_syntax_class {
                    "SQLSyntaxErrorException"
                } else {
                    "SQLException"
                };
                let connection = self.next_id();
                let message = format!(
                    "Failed to execute sql: java.sql.{exception}: (conn={connection}) {}",
                    error.detailed()
                );
                build_error_response("Error", 1, &message)
            }
        }
    }

    fn run_query(
        self: &Arc<Self>,
        mut session: Session,
        database: &str,
        sql: &str,
        row_limit: usize,
    ) -> Outcome<String> {
        let started = Instant::now();
        let request = Request::parse(sql)?;
        require!(
            !matches!(
                request,
                Request::Statement(Statement::Set(_) | Statement::SetGlobal { .. } | Statement::Use(_))
            ),
            "Unsupported statement type"
        );
        self.use_database(&mut session, database)?;
        let mut rows = JsonRows::new(row_limit);
        let completion = self.execute(request, &mut session, &mut rows)?;
        let time = started.elapsed().as_millis() as u64;
        if let Completion::Done { .. } = completion {
            return Ok(json!({"type": "exec_status", "status": {}, "time": time}).to_string());
        }
        let describe_column = |column: &Column| json!({"name": column.name, "type": column.ty.name().to_uppercase()});
        let meta: Value = rows.columns.iter().map(describe_column).collect();
        let data = serde_json::to_string(&rows.rows)?;
        Ok(format!(
            r#"{{"type":"result_set","meta":{meta},"data":{data},"time":{time}}}"#
        ))
    }
}

pub fn build_error_response(summary: &str, code: u16, cause: &str) -> Response {
    Response::json(&json!({"msg": summary, "code": code, "data": cause, "count": 0}))
}

pub struct JsonRows {
    limit: usize,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Box<RawValue>>>,
}

impl JsonRows {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            columns: Vec::new(),
            rows: Vec::new(),
        }
    }
}

impl Results for JsonRows {
    fn start(&mut self, columns: &[Column]) -> Outcome<()> {
        self.columns = columns.to_vec();
        Ok(())
    }

    fn row(&mut self, cells: &[u8]) -> Outcome<ControlFlow<()>> {
        if self.rows.len() >= self.limit {
            return Ok(ControlFlow::Break(()));
        }
        let values = row::cells(cells)
            .zip(&self.columns)
            .map(|(cell, column)| to_json(column.ty, cell));
        self.rows.push(values.collect::<Result<_, _>>()?);
        Ok(ControlFlow::Continue(()))
    }
}

/// Numbers are bare, with all their digits, as Doris's JDBC driver returns them.
fn to_json(ty: Type, cell: Option<&[u8]>) -> serde_json::Result<Box<RawValue>> {
    let text = cell.map(String::from_utf8_lossy);
    match (ty, text) {
        (Type::Boolean, Some(text)) => to_raw_value(&(text == "1")),
        (Type::Decimal { .. }, Some(text)) => RawValue::from_string(format_big_decimal(&text)),
        (Type::Integer { bits: ..=64 } | Type::Float | Type::Double, Some(text)) => {
            RawValue::from_string(text.to_string()).or_else(|_| to_raw_value(&text))
        }
        (_, text) => to_raw_value(&text),
    }
}

/// Rewrites the plain digits of a decimal as Java's `BigDecimal::toString` prints them.
fn format_big_decimal(plain: &str) -> String {
    let sign = if plain.starts_with('-') { "-" } else { "" };
    let Some(fraction) = plain[sign.len()..].strip_prefix("0.") else {
        return plain.to_owned();
    };
    let first_digit_index = fraction.find(|digit| digit != '0').unwrap_or(fraction.len() - 1);
    let exponent = first_digit_index + 1;
    if exponent <= MAX_PLAIN_DECIMAL_PLACES {
        return plain.to_owned();
    }
    let (first_digit, other_digits) = fraction[first_digit_index..].split_at(1);
    let point = if other_digits.is_empty() { "" } else { "." };
    format!("{sign}{first_digit}{point}{other_digits}E-{exponent}")
}

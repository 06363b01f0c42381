//! Classifies Doris's error messages, from SQL, from loads and from the frontends' HTTP endpoints.
//!
//! Doris gives nearly every SQL error the code 1105, so the text decides. The text often quotes the user's names and
//! values. Therefore a message is first matched by how it starts, which is never user text, and then by whole phrases
//! that the request itself does not contain.

#[cfg(test)]
mod tests;

use std::fmt::Display;
use std::time::Duration;

use mysql_async::ServerError;
use tokio::time::Instant;

use super::client::excerpt;
use crate::model::Error;
use ErrorKind::*;

/// How long a refusal that may be permanent is retried.
const UNCLEAR_TIMEOUT: Duration = Duration::from_secs(30);
/// The same for a backend's own failure, most of which are transient.
const BACKEND_FAILURE_TIMEOUT: Duration = Duration::from_secs(600);
/// Two refusals with an outage between them do not make a permanent one.
const MIN_REFUSAL_COUNT: u32 = 10;

/// Displays as one short line.
#[derive(Debug, thiserror::Error)]
#[error("{}", excerpt(message))]
pub(super) struct DorisError {
    pub kind: ErrorKind,
    pub message: String,
}

impl DorisError {
    /// `request` is the statement, or whatever else of the user's text the message may quote.
    pub fn new(message: &str, request: &str) -> Self {
        Self {
            kind: ErrorKind::from_message(message, request),
            message: message.to_owned(),
        }
    }

    pub fn from_sql_error(error: &ServerError, statement: &str) -> Self {
        let by_message = Self::new(&error.message, statement);
        let by_code = find_kind(ERROR_CODES, |code| *code == error.code);
        Self {
            kind: by_code.unwrap_or(by_message.kind),
            ..by_message
        }
    }

    /// The stop for [`ErrorKind::Denied`]. `action` is what Doris refused, such as `a load`.
    pub fn describe_denial(&self, action: impl Display) -> Error {
        let remediation = "check the sink's `username` and `password`, and grant the account SELECT_PRIV, LOAD_PRIV, \
                           ALTER_PRIV, CREATE_PRIV and DROP_PRIV on the target database";
        Error::stop(format_args!("Doris refused the account {action}: {self}"), remediation)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum ErrorKind {
    /// An outage, or a state that ends by itself.
    Transient,
    /// Transient, and a reason to send fewer loads.
    Overloaded,
    /// A failure inside a backend that is not listed here.
    BackendFailure,
    /// Any other message that is not listed here.
    Unclear,
    /// Backends are down, or the cluster never had enough.
    TooFewBackends,
    /// The table or its database does not exist.
    UnknownTable,
    /// No open load has the label.
    UnknownLabel,
    UnknownColumn,
    Denied,
    InvalidColumnName,
    /// Also of a database.
    InvalidTableName,
    /// A syntax error, or a change that Doris does not make.
    InvalidStatement,
    InvalidLabel,
    InvalidLoadOption,
    RejectedRows,
    MissingDefault,
    SequenceColumn,
    BodyTooLarge,
}

/// MySQL's error codes, where Doris or a proxy before it sends one.
const ERROR_CODES: &[(ErrorKind, &[u16])] = &[
    (Denied, &[1044, 1045, 1142, 1227]),
    (InvalidStatement, &[1064]),
    (InvalidTableName, &[1102, 1103]),
    (InvalidColumnName, &[1166]),
    (Transient, &[1040, 1053, 1203, 1205]),
];

/// How messages start once [`strip_wrappers`] has run, in lower case.
const PREFIXES: &[(ErrorKind, &[&str])] = &[
    (
        Denied,
        &[
            "access denied",
            "permission denied: user",
            "no valid basic authorization",
            "http 401",
        ],
    ),
    (InvalidColumnName, &["incorrect column name"]),
    (InvalidTableName, &["incorrect table name", "incorrect database name"]),
    (
        UnknownTable,
        &["unknown table", "unknown database", "table not found", "database ["],
    ),
    (UnknownColumn, &["unknown column", "unknown reference column"]),
    (
        UnknownLabel,
        &["transaction not found", "running transaction not found"],
    ),
    (InvalidLabel, &["label format error"]),
    (MissingDefault, &["column has no default value"]),
    (BodyTooLarge, &["http 413"]),
    (
        TooFewBackends,
        &["replication num should be less than", "failed to find enough backend"],
    ),
    (
        InvalidStatement,
        &[
            "syntax error",
            "mismatched input",
            "extraneous input",
            "no viable alternative",
            "unknown properties",
            "duplicate column",
            "can not add",
            "can not alter",
            "can not change",
            "can not drop",
            "can not modify",
            "could not drop",
            "cannot shorten",
            "shorten type length",
            "default value",
            "invalid default value",
            "invalid number format",
            "date literal",
            "date/datetime literal",
        ],
    ),
    (Overloaded, &["current running txns on db"]),
    // The first is about a transaction that has ended, and each attempt begins a new one.
    (
        Transient,
        &["transaction [", "not ready", "http 408", "http 429", "http 5"],
    ),
];

/// Phrases anywhere in a message, in lower case. The first match wins.
const PHRASES: &[(ErrorKind, &[&str])] = &[
    // First, since these messages quote rows, which are not part of the request's text.
    (RejectedRows, &["[data_quality_error]", "too many filtered rows"]),
    (Denied, &["[not_authorized]", " command denied to user "]),
    (
        Overloaded,
        &[
            "[e-235]",
            "version count:",
            "[mem_limit_exceeded]",
            "[mem_alloc_failed]",
            "[too_many_tasks]",
        ],
    ),
    (BodyTooLarge, &["exceed be's conf", "body exceed max size"]),
    (
        Transient,
        &[
            // The state of a table.
            "is not normal",
            "]'s state is ",
            "transactions in the committed state",
            // The master.
            "fe is not master",
            " is not ready",
            "forward to master fe",
            "forward to fe ",
            "failed to get master client",
            "failed to get fe client",
            "failed to call frontend service",
            // Locks and queues.
            "lock. try again",
            " lock timeout",
            "waiting queue is full",
            "query queue timeout",
            "reach limit of connections",
            "[delete_bitmap_lock_error]",
            // Timeouts.
            "[timeout]",
            "]. timeout:",
            "execute timeout",
            "query timeout",
            "query is timeout",
            "query request timeout",
            "fetch result timeout",
            "operation is timeout",
            "timeout by txn manager",
            " timed out",
            // Backends and replicas.
            "no backend available",
            "no backend load available",
            "no available backend",
            "no alive backend",
            "no queryable replica",
            "not exists or not alive",
            "required replica num",
            "quorum replica num",
            "coordinate be ",
            "reach capacity limit",
            "no space left on device",
            "[e-230]",
            // The network between nodes.
            "[thrift_rpc_error]",
            "[service_unavailable]",
            "send fragments failed",
            "rpcexception:",
            "rpc failed",
            "failed to send brpc",
            "unavailable: io exception",
            "connection refused",
            "connection reset",
            "sender is gone",
        ],
    ),
    (TooFewBackends, &["failed to find enough backend"]),
    (MissingDefault, &["column has no default value"]),
    // With separated storage.
    (UnknownLabel, &["] has not found"]),
    (SequenceColumn, &["sequence column"]),
    (UnknownTable, &["table not found", "] does not exist in database"]),
    (InvalidLoadOption, &["[invalid_argument]"]),
    (InvalidStatement, &["not support", "should not be used in key column"]),
];

impl ErrorKind {
    fn from_message(message: &str, request: &str) -> Self {
        let message = message.to_lowercase();
        let request = request.to_lowercase();
        let detail = strip_wrappers(&message);
        let by_prefix = || find_kind(PREFIXES, |prefix| detail.starts_with(prefix));
        let by_phrase = || find_kind(PHRASES, |phrase| message.contains(phrase) && !request.contains(phrase));
        // A backend marks what it passes on from a frontend with `TStatus`.
        let wrappers = &message[..message.len() - detail.len()];
        let is_from_backend = wrappers.contains('[') && !wrappers.contains("tstatus:");
        by_prefix()
            .or_else(by_phrase)
            .unwrap_or(if is_from_backend { BackendFailure } else { Unclear })
    }

    pub fn is_transient(self) -> bool {
        matches!(self, Transient | Overloaded)
    }
}

fn find_kind<T>(table: &[(ErrorKind, &[T])], is_match: impl Fn(&T) -> bool) -> Option<ErrorKind> {
    table
        .iter()
        .find(|(_, patterns)| patterns.iter().any(&is_match))
        .map(|(kind, _)| *kind)
}

/// Removes what each layer of Doris puts before the message of the layer below. `message` is in lower case.
fn strip_wrappers(message: &str) -> &str {
    /// How each wrapper starts and ends.
    const WRAPPERS: [(&str, &str); 7] = [
        ("errcode = ", "detailmessage ="),
        ("tstatus", ":"),
        ("unexpected exception", ":"),
        ("failed to execute create table like ", ". reason:"),
        ("pstatus", ":"),
        // A backend's host, and its status code.
        ("(", ")"),
        ("[", "]"),
    ];
    let message = message.trim_start();
    let after_wrapper = WRAPPERS
        .iter()
        .find_map(|(start, end)| message.strip_prefix(start)?.split_once(end));
    let after_class_name = || {
        let is_class_name = |word: &str| word.ends_with("exception") && !word.contains(' ');
        message.split_once([':', ',']).filter(|(word, _)| is_class_name(word))
    };
    match after_wrapper.or_else(after_class_name) {
        Some((_, remainder)) => strip_wrappers(remainder.strip_prefix(" msg:").unwrap_or(remainder)),
        None => message,
    }
}

/// Limits how long one operation retries refusals that may be permanent.
#[derive(Debug, Clone, Default)]
pub(super) struct RetryBudget {
    first_refusal: Option<Instant>,
    refusal_count: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum RetryDecision {
    Retry,
    Stop,
}

impl RetryBudget {
    pub fn record_refusal(&mut self, kind: ErrorKind, now: Instant) -> RetryDecision {
        let timeout = match kind {
            Transient | Overloaded => {
                *self = Self::default();
                return RetryDecision::Retry;
            }
            BackendFailure => BACKEND_FAILURE_TIMEOUT,
            Unclear | TooFewBackends | UnknownTable | UnknownLabel => UNCLEAR_TIMEOUT,
            _ => return RetryDecision::Stop,
        };
        self.refusal_count += 1;
        let elapsed = now - *self.first_refusal.get_or_insert(now);
        let is_spent = elapsed >= timeout && self.refusal_count >= MIN_REFUSAL_COUNT;
        if is_spent {
            RetryDecision::Stop
        } else {
            RetryDecision::Retry
        }
    }
}

//! What follows when Doris refuses a load, or a request about its label.

use tokio::time::Instant;

use crate::model::{CauseKind, Error};
use crate::sink::DorisTable;
use crate::sink::client::RequestError;
use crate::sink::doris_error::{DorisError, ErrorKind, RetryBudget, RetryDecision};

/// Returns a retry, or the stop that `describe_stop` gives once `budget` is spent.
pub(super) fn apply_budget(
    error: RequestError,
    budget: &mut RetryBudget,
    describe_stop: impl FnOnce(&DorisError) -> Error,
) -> Error {
    match error {
        RequestError::Failed(error) => error,
        RequestError::Refused(error) => match budget.record_refusal(error.kind, Instant::now()) {
            RetryDecision::Retry => Error::retry(format_args!("Doris answered: {error}")),
            RetryDecision::Stop => describe_stop(&error),
        },
    }
}

pub(super) fn describe_load_stop(table: &DorisTable, error: &DorisError) -> Error {
    let remediation = match error.kind {
        ErrorKind::Denied => return error.describe_denial(format_args!("a load into {table}")),
        ErrorKind::UnknownTable => "start again, which creates the table and copies it",
        ErrorKind::UnknownColumn => {
            "start again, which checks the table's columns; if the name is the text of a default, give that column \
             another default in Doris"
        }
        ErrorKind::MissingDefault => {
            "make that column nullable in Doris, and start again once that change has finished"
        }
        ErrorKind::SequenceColumn => "start again, which checks the table's sequence column",
        ErrorKind::BodyTooLarge => "lower `sink.buffer-flush.max-bytes`, or raise that limit on the backends",
        ErrorKind::InvalidLabel => "shorten `sink.label-prefix`",
        ErrorKind::InvalidLoadOption => "correct or remove that option among `sink.properties.*`",
        _ => "correct that in Doris or in the proxy before it, or route the table to another name; then start again",
    };
    Error::table(
        table,
        CauseKind::RejectedLoad,
        format_args!("Doris refused a load: {error}"),
        remediation,
    )
}

/// The label stays in the saved state, so the next start settles it.
pub(super) fn describe_settlement_stop(label: &str, error: &DorisError) -> Error {
    let action = format!("the abort or the state of load {label}");
    if error.kind == ErrorKind::Denied {
        return error.describe_denial(action);
    }
    let remediation = "let `_stream_load_2pc` and `get_load_state` requests reach Doris unchanged, then start again";
    Error::stop(format_args!("Doris refused {action}: {error}"), remediation)
}

/// `error_log` is the first line of the backend's log of filtered rows: the reason, and then the row.
pub(super) fn describe_row_stop(table: &DorisTable, error: &DorisError, error_log: &str) -> Error {
    let reason = error_log.strip_prefix("Reason: ").unwrap_or(error_log);
    let remediation = if reason.starts_with("no partition") {
        "add a partition for them to the Doris table, then start again"
    } else {
        "change the Doris column so that it holds them, or for a STRING column raise the backends' \
         `string_type_length_soft_limit_bytes`; then start again"
    };
    Error::table(
        table,
        CauseKind::RejectedLoad,
        format!("Doris refused rows: {error} {error_log}").trim(),
        remediation,
    )
}

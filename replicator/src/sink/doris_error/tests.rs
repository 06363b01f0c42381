use super::*;

const FRONTEND_PREFIX: &str = "errCode = 2, detailMessage = ";

#[test]
fn the_messages_of_real_frontends_are_classified() {
    for (expected, message) in [
        (Denied, "Access denied for user 'cdc' to database 'shop'"),
        (
            InvalidColumnName,
            "Incorrect column name __doris_master, column name can't start with '__DORIS_'",
        ),
        (
            InvalidTableName,
            r"Incorrect table name 'a '. Table name regex is '^[\s\S]*[\S]$'",
        ),
        (
            InvalidStatement,
            "\nmismatched input 'foo' expecting {<EOF>, ';'}(line 1, pos 44)\n",
        ),
        (
            InvalidStatement,
            "Syntax error in line 1:\nALTER TABLE t ADD `query timeout` INT foo\n",
        ),
        (InvalidStatement, "Can not drop partition or distribution column : id"),
        (
            InvalidStatement,
            "Shorten type length is prohibited, srcType=varchar(9), dstType=varchar(2)",
        ),
        (InvalidStatement, "Default value will loose precision: 0.1"),
        (InvalidStatement, "Invalid number format: connection refused"),
        (InvalidStatement, "Unknown properties: {rpc=1}"),
        (
            InvalidStatement,
            "Failed to execute CREATE TABLE LIKE f. Reason: errCode = 2, detailMessage = \nmismatched input 'a' \
             expecting {')', ','}(line 3, pos 39)",
        ),
        (UnknownTable, "Unknown table 'Access denied'"),
        (
            UnknownTable,
            "Table [t] does not exist in database [shop].(line 1, pos 15)",
        ),
        (
            TooFewBackends,
            "replication num should be less than the number of available backends. replication num is 3, available \
             backend num is 1",
        ),
        (
            Transient,
            "Table[t]'s state(SCHEMA_CHANGE) is not NORMAL. Do not allow doing ALTER ops",
        ),
        (
            Transient,
            "There are still some transactions in the COMMITTED state waiting to be completed. The table [u] cannot \
             be dropped.",
        ),
        (Transient, "Node catalog is not ready, please wait for a while. "),
        (
            Transient,
            "No backend available as scan node, please check the status of your backends.",
        ),
        (Transient, "Failed to acquire catalog lock. Try again"),
        (
            Unclear,
            "Failed to execute CREATE TABLE LIKE t. Reason: errCode = 2, detailMessage = Table 't' already exists",
        ),
    ] {
        assert_eq!(
            ErrorKind::from_message(&format!("{FRONTEND_PREFIX}{message}"), ""),
            expected,
            "{message}"
        );
    }
}

#[test]
fn the_replies_to_loads_and_aborts_are_classified() {
    for (expected, message) in [
        (
            Denied,
            "[ANALYSIS_ERROR]TStatus: errCode = 2, detailMessage = Access denied; you need (at least one of) the \
             (priv predicate: OR, Admin_priv,Load_priv) privilege(s) for this operation",
        ),
        (
            UnknownTable,
            "[NOT_FOUND]TStatus: errCode = 7, detailMessage = table not found, tableName=Unauthorized",
        ),
        (
            UnknownTable,
            "errCode = 7, detailMessage = unknown databases, dbName=shop",
        ),
        (
            UnknownColumn,
            "[INTERNAL_ERROR]TStatus: AnalysisException: Unknown column '1e20' in 'table list",
        ),
        (
            UnknownLabel,
            "TStatus: errCode = 2, detailMessage = transaction not found, label=x",
        ),
        (
            Transient,
            "[ANALYSIS_ERROR]TStatus: errCode = 2, detailMessage = transaction [175] not found",
        ),
        (UnknownLabel, "errCode = 2, detailMessage = Label [x] has not found"),
        (Transient, "[NOT_MASTER]TStatus: FE is not master"),
        (Transient, "HTTP 502 Bad Gateway: <html>"),
        (
            Overloaded,
            "[CANCELLED]cancelled: (10.0.0.1)[E-235]failed to init rowset builder. version count: 2001",
        ),
        (
            RejectedRows,
            "[DATA_QUALITY_ERROR]too many filtered rows, first row: Access denied, connection refused",
        ),
        (
            BackendFailure,
            "(10.0.0.1)[INTERNAL_ERROR]failed to open a tablet writer",
        ),
        (
            Unclear,
            "[ANALYSIS_ERROR]TStatus: errCode = 2, detailMessage = a refusal of a later release",
        ),
        (Unclear, "HTTP 400 Bad Request: "),
    ] {
        assert_eq!(ErrorKind::from_message(message, ""), expected, "{message}");
    }
}

#[test]
fn a_name_or_value_never_decides_the_kind() {
    let patterns = PREFIXES.iter().chain(PHRASES).flat_map(|(_, patterns)| patterns.iter());
    for name in patterns {
        let statement = format!("ALTER TABLE t RENAME COLUMN a `{name}`");
        let message = format!("{FRONTEND_PREFIX}Column name[{name}] is already used");
        assert_eq!(ErrorKind::from_message(&message, &statement), Unclear, "{name}");
    }
}

#[test]
fn only_a_transient_refusal_is_retried_without_end() {
    let start = Instant::now();
    let find_stop_second = |kind| {
        let mut budget = RetryBudget::default();
        (0..3600)
            .find(|second| budget.record_refusal(kind, start + Duration::from_secs(*second)) == RetryDecision::Stop)
    };

    assert_eq!(find_stop_second(InvalidStatement), Some(0));
    assert_eq!(find_stop_second(Unclear), Some(30));
    assert_eq!(find_stop_second(BackendFailure), Some(600));
    assert_eq!(find_stop_second(Transient), None);
}

#[test]
fn unclear_refusals_around_an_outage_are_retried() {
    let start = Instant::now();
    let mut budget = RetryBudget::default();

    for now in [start, start + Duration::from_secs(3600)] {
        assert_eq!(budget.record_refusal(Unclear, now), RetryDecision::Retry);
    }
}

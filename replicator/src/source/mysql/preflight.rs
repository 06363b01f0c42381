//! What is wrong with a server, or worth knowing about it, each with its fix.

use std::collections::BTreeMap;

use super::history::History;
use super::schema::Scope;
use super::server::{Flavor, Session};
use super::table::Name;
use super::{Shared, cascade};
use crate::model::Result;
use crate::source::Finding;

const DAY_SECONDS: u64 = 86_400;
const DEFAULT_FRAGMENT_THRESHOLD: u64 = 1 << 30;

pub async fn server(shared: &Shared, session: &mut Session<'_>) -> Result<Vec<Finding>> {
    let sql = "SHOW GLOBAL VARIABLES WHERE Variable_name IN ('log_bin', 'binlog_format', 'binlog_row_image', \
               'binlog_row_value_options', 'gtid_mode', 'server_id', 'log_slave_updates', 'log_replica_updates', \
               'binlog_expire_logs_seconds', 'gtid_slave_pos', 'gtid_executed', 'read_only', \
               'binlog_storage_engine', 'binlog_row_event_fragment_threshold')";
    let mut findings = settings(&session.pairs(sql).await?, session.flavor(), shared.server_id);
    match session.log_status().await {
        Ok(status) => findings.extend(filters(session, &shared.scope, &status).await?),
        Err(failure) if failure.is_denied() => {
            findings.push(Finding::Problem(describe_missing_privilege("REPLICATION CLIENT")))
        }
        Err(failure) => return Err(failure.into()),
    }
    Ok(findings)
}

pub fn describe_missing_privilege(privilege: &str) -> String {
    format!("the account lacks {privilege}; run GRANT {privilege} ON *.* TO the account")
}

fn settings(variables: &BTreeMap<String, String>, flavor: Flavor, server_id: u32) -> Vec<Finding> {
    let value = |name: &str| variables.get(name).map_or("", String::as_str);
    let mut findings = Vec::new();
    let mut require = |name: &str, wanted: &str, finding: fn(String) -> Finding, advice: &str| {
        if variables
            .get(name)
            .is_some_and(|found| !found.eq_ignore_ascii_case(wanted))
        {
            findings.push(finding(format!("the source has {name}={}; {advice}", value(name))));
        }
    };
    require(
        "log_bin",
        "ON",
        Finding::Problem,
        "add log_bin to its configuration and restart it",
    );
    require(
        "binlog_format",
        "ROW",
        Finding::Problem,
        "set binlog_format=ROW, and reconnect the applications",
    );
    // MariaDB's binlog inside InnoDB has no file offsets and no BINLOG_GTID_POS.
    let advice = "only a binlog in plain files can be read, so remove the setting and restart the server";
    require("binlog_storage_engine", "", Finding::Problem, advice);
    if flavor == Flavor::MySql {
        let steps = "set enforce_gtid_consistency=ON, then gtid_mode to OFF_PERMISSIVE, ON_PERMISSIVE and ON in turn";
        require("gtid_mode", "ON", Finding::Problem, steps);
    }
    require(
        "binlog_row_image",
        "FULL",
        Finding::Note,
        "changed rows must be read again unless it is set to FULL",
    );
    require(
        "binlog_row_value_options",
        "",
        Finding::Note,
        "rows with JSON edits must be read again unless it is cleared",
    );
    let relays = if variables.contains_key("log_replica_updates") {
        "log_replica_updates"
    } else {
        "log_slave_updates"
    };
    let is_replica = !value("gtid_slave_pos").is_empty() || value("gtid_executed").contains(',');
    let advice = format!("what it replicates from another server never reaches its binlog, so set {relays}=ON");
    match (value("read_only"), is_replica) {
        ("OFF", false) => {}
        ("OFF", true) => require(relays, "ON", Finding::Note, &advice),
        _ => require(relays, "ON", Finding::Problem, &advice),
    }
    if value("server_id") == server_id.to_string() {
        findings.push(Finding::Problem(format!(
            "`server-id` {server_id} is the source's own; choose another"
        )));
    }
    if let Ok(seconds @ 1..DAY_SECONDS) = value("binlog_expire_logs_seconds").parse() {
        findings.push(Finding::Note(format!(
            "the source keeps its binlog for {seconds} s, and a longer outage loses the position; \
             raise binlog_expire_logs_seconds"
        )));
    }
    if let Ok(bytes @ ..DEFAULT_FRAGMENT_THRESHOLD) = value("binlog_row_event_fragment_threshold").parse() {
        findings.push(Finding::Note(format!(
            "the source splits row events above {bytes} bytes, and a split event stops the pipeline; \
             set binlog_row_event_fragment_threshold={DEFAULT_FRAGMENT_THRESHOLD}"
        )));
    }
    findings
}

async fn filters(session: &mut Session<'_>, scope: &Scope, status: &[String]) -> Result<Option<Finding>> {
    let list = |index: usize| {
        status
            .get(index)
            .into_iter()
            .flat_map(|list| list.split(','))
            .filter(|name| !name.is_empty())
    };
    let (only, ignored): (Vec<_>, Vec<_>) = (list(2).collect(), list(3).collect());
    if only.is_empty() && ignored.is_empty() {
        return Ok(None);
    }
    let is_unlogged = |name: &Name| match only.is_empty() {
        true => ignored.contains(&name.database.as_str()),
        false => !only.contains(&name.database.as_str()),
    };
    let unlogged = super::catalog::replicated_tables(session, scope)
        .await?
        .into_iter()
        .find(is_unlogged);
    Ok(unlogged.map(|name| {
        let database = name.database;
        Finding::Problem(format!(
            "the binlog leaves out database {database}; correct binlog_do_db and binlog_ignore_db"
        ))
    }))
}

/// The cascades that cost a whole table each time.
pub fn costly_cascades(history: &History, scope: &Scope) -> Vec<Finding> {
    let mut findings = Vec::new();
    for parent in history.tables.keys().chain(&history.missing_parents()) {
        for cascade in cascade::from(history, parent) {
            let child = cascade.child_columns.is_none().then_some(&cascade.child);
            findings.extend(cascade.beyond.iter().chain(child).filter(|table| scope.includes(table)).map(|table| {
                Finding::Note(format!(
                    "all of {table} is read again whenever a change to {parent} cascades, since the binlog leaves \
                     cascades out; to avoid that, have the application change the child rows itself and drop the action"
                ))
            }));
        }
    }
    findings.dedup();
    findings
}

#[cfg(test)]
mod tests {
    use super::*;

    fn findings(flavor: Flavor, variables: &[(&str, &str)]) -> Vec<Finding> {
        let usual = [
            ("log_bin", "ON"),
            ("binlog_format", "ROW"),
            ("read_only", "OFF"),
            ("log_slave_updates", "OFF"),
        ];
        let variables = usual
            .iter()
            .chain(variables)
            .map(|&(name, value)| (name.into(), value.into()))
            .collect();
        settings(&variables, flavor, 5400)
    }

    #[test]
    fn a_primary_with_a_row_log_has_no_findings() {
        assert_eq!(findings(Flavor::MariaDb, &[]), []);
    }

    #[test]
    fn each_setting_that_would_lose_changes_is_a_problem_that_names_it() {
        let cases = [
            (Flavor::MariaDb, ("binlog_format", "MIXED"), "binlog_format=ROW"),
            (Flavor::MariaDb, ("log_bin", "OFF"), "add log_bin"),
            (Flavor::MySql, ("gtid_mode", "OFF"), "ON_PERMISSIVE"),
            (Flavor::MariaDb, ("read_only", "ON"), "log_slave_updates=ON"),
            (
                Flavor::MariaDb,
                ("binlog_storage_engine", "innodb"),
                "binlog_storage_engine=innodb",
            ),
            (Flavor::MySql, ("server_id", "5400"), "`server-id` 5400"),
        ];
        for (flavor, variable, fix) in cases {
            let found = findings(flavor, &[variable]);
            assert!(
                matches!(&found[..], [Finding::Problem(text)] if text.contains(fix)),
                "{found:?}"
            );
        }
    }

    #[test]
    fn only_a_lowered_fragment_threshold_is_noted() {
        let defaults = [
            ("binlog_storage_engine", ""),
            ("binlog_row_event_fragment_threshold", "1073741824"),
        ];
        assert_eq!(findings(Flavor::MariaDb, &defaults), []);

        let found = findings(Flavor::MariaDb, &[("binlog_row_event_fragment_threshold", "4096")]);
        assert!(
            matches!(&found[..], [Finding::Note(text)] if text.contains("above 4096 bytes")),
            "{found:?}"
        );
    }

    #[test]
    fn partial_images_are_only_worth_a_note() {
        for variable in [
            ("binlog_row_image", "MINIMAL"),
            ("binlog_row_value_options", "PARTIAL_JSON"),
        ] {
            assert!(matches!(findings(Flavor::MySql, &[variable])[..], [Finding::Note(_)]));
        }
    }
}

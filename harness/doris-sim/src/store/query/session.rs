//! A client's current database and variables.

use std::collections::BTreeMap;

use crate::error::{DorisError, Outcome, doris_error};
use crate::rpc::NodeName;
use crate::sql::{Literal, TableName};
use crate::store::names::Names;
use crate::value::time;

pub const SERVER_VERSION: &str = "5.7.99";
pub const VERSION: &str = concat!("doris-sim-", env!("CARGO_PKG_VERSION"));

/// The only variable that SET GLOBAL takes. doris-sim keeps no audit log, whatever its value.
pub const AUDIT_VARIABLE: &str = "enable_audit_plugin";

/// They change the values that an INSERT stores.
const UNIMPLEMENTED_VARIABLES: [&str; 2] = ["enable_insert_value_auto_cast", "enable_strict_cast"];

/// All can be set, but most have no effect.
const VARIABLES: &[(&str, &str)] = &[
    ("auto_increment_increment", "1"),
    ("autocommit", "true"),
    ("character_set_client", "utf8mb4"),
    ("character_set_connection", "utf8mb4"),
    ("character_set_results", "utf8mb4"),
    ("character_set_server", "utf8mb4"),
    ("collation_connection", "utf8mb4_0900_bin"),
    ("collation_database", "utf8mb4_0900_bin"),
    ("collation_server", "utf8mb4_0900_bin"),
    (AUDIT_VARIABLE, "true"),
    ("dry_run_query", "false"),
    ("enable_insert_strict", "true"),
    ("enable_sql_cache", "false"),
    ("enable_strong_consistency_read", "false"),
    ("enable_unicode_name_support", "false"),
    ("init_connect", ""),
    ("insert_max_filter_ratio", "1"),
    ("insert_timeout", "14400"),
    ("interactive_timeout", "3600"),
    ("language", "/palo/share/english/"),
    ("license", "Apache License, Version 2.0"),
    ("lower_case_table_names", "0"),
    ("max_allowed_packet", "16777216"),
    ("net_buffer_length", "16384"),
    ("net_read_timeout", "600"),
    ("net_write_timeout", "600"),
    ("parallel_pipeline_task_num", "0"),
    ("performance_schema", "OFF"),
    ("query_cache_size", "1048576"),
    ("query_cache_type", "0"),
    ("query_timeout", "900"),
    ("serde_dialect", "doris"),
    ("show_hidden_columns", "false"),
    ("skip_bad_tablet", "false"),
    ("skip_delete_bitmap", "false"),
    ("skip_delete_predicate", "false"),
    ("skip_delete_sign", "false"),
    ("skip_missing_version", "false"),
    ("skip_storage_engine_merge", "false"),
    ("sql_mode", ""),
    ("sql_select_limit", "9223372036854775807"),
    ("system_time_zone", "Etc/UTC"),
    ("time_zone", "Etc/UTC"),
    ("transaction_isolation", "REPEATABLE-READ"),
    ("transaction_read_only", "0"),
    ("tx_isolation", "REPEATABLE-READ"),
    ("tx_read_only", "0"),
    ("version", SERVER_VERSION),
    ("version_comment", VERSION),
    ("wait_timeout", "28800"),
];

#[derive(Clone)]
pub struct Session {
    pub frontend: NodeName,
    pub user: String,
    pub database: Option<String>,
    pub variables: BTreeMap<&'static str, String>,
}

impl Session {
    pub(super) fn new(frontend: NodeName, user: &str) -> Self {
        let variables = VARIABLES
            .iter()
            .map(|&(name, value)| (name, value.to_owned()))
            .collect();
        Self {
            frontend,
            user: user.to_owned(),
            database: None,
            variables,
        }
    }

    pub fn database_or<'a>(&'a self, named: Option<&'a str>) -> Outcome<&'a str> {
        named
            .or(self.database.as_deref())
            .ok_or_else(|| doris_error!("No database selected"))
    }

    pub fn resolve<'a>(&'a self, name: &'a TableName) -> Outcome<(&'a str, &'a str)> {
        Ok((self.database_or(name.database.as_deref())?, &name.table))
    }

    pub fn variable(&self, name: &str) -> Outcome<&str> {
        self.variables
            .get(name)
            .map(String::as_str)
            .ok_or_else(|| doris_error!("Unsupported system variable: {name}"))
    }

    /// `None` restores the default.
    pub fn set(&mut self, name: &str, value: Option<&Literal>) -> Outcome<()> {
        if UNIMPLEMENTED_VARIABLES.contains(&name) {
            return Err(DorisError::not_implemented(format_args!("the variable {name}")));
        }
        let &(name, default) = VARIABLES
            .iter()
            .find(|(known, _)| *known == name)
            .ok_or_else(|| doris_error!("Unknown system variable '{name}'"))?;
        let text = value.map_or(default, |value| value.text().unwrap_or_default());
        self.variables.insert(name, text.to_owned());
        Ok(())
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.variable(name)
            .is_ok_and(|value| value == "1" || value.eq_ignore_ascii_case("true"))
    }

    /// The row limit of a SELECT that has no LIMIT clause.
    pub fn get_select_limit(&self) -> Option<u64> {
        self.variable("sql_select_limit").ok()?.parse().ok()
    }

    pub fn names(&self) -> Names {
        if self.is_on("enable_unicode_name_support") {
            Names::Unicode
        } else {
            Names::Ascii
        }
    }

    pub fn call(&self, function: &str) -> Outcome<Option<String>> {
        Ok(match function {
            "database" | "schema" => self.database.clone(),
            "user" | "current_user" => Some(format!("'{}'@'%'", self.user)),
            "version" => Some(SERVER_VERSION.into()),
            "now" => Some(time::now()),
            other => return Err(DorisError::not_implemented(format_args!("the function {other}"))),
        })
    }
}

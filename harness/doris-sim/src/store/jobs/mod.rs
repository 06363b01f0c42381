//! The loads in which Doris fetches the rows itself: from a JDBC catalog, or from files on an S3 server.

mod broker_load;
mod broker_load_statement;
mod catalogs;
mod insert_select;
mod insert_select_statement;
mod jdbc;
mod load_jobs;
mod loopback;
mod s3;

use std::collections::BTreeMap;

use super::query::{Command, Reply};
use crate::error::Outcome;
use crate::sql::{Tokens, parse_property};
pub use catalogs::JdbcCatalog;
pub use load_jobs::LoadJobs;

pub fn parse_command(tokens: &mut Tokens) -> Outcome<Option<Box<dyn Command>>> {
    let parsers = [
        catalogs::parse_command,
        insert_select_statement::parse_command,
        broker_load_statement::parse_command,
        load_jobs::parse_command,
    ];
    for parser in parsers {
        if let Some(command) = tokens.try_parse(parser)? {
            return Ok(Some(command));
        }
    }
    Ok(None)
}

/// Reads `('key' = 'value', ...)`.
fn parse_properties(tokens: &mut Tokens) -> Outcome<BTreeMap<String, String>> {
    tokens.bracketed(parse_property).map(BTreeMap::from_iter)
}

fn build_empty_reply() -> Reply {
    Reply::Done {
        affected_rows: 0,
        info: String::new(),
    }
}

/// For the source's clients, which are asynchronous.
fn run_to_completion<T>(future: impl Future<Output = Outcome<T>>) -> Outcome<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(future)
}

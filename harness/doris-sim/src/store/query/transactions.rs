//! SHOW TRANSACTION.

use std::sync::Arc;

use regex::Regex;
use sqlparser::tokenizer::Token;

use super::grid::{Grid, NULL};
use super::{Command, Reply, Session};
use crate::error::{Outcome, doris_error, require};
use crate::sql::{Privilege, Scope, Tokens};
use crate::store::Store;
use crate::store::transactions::{Status, Summary};

const COLUMN_NAMES: &str = "TransactionId Label Coordinator TransactionStatus LoadJobSourceType PrepareTime \
    PreCommitTime CommitTime PublishTime FinishTime Reason ErrorReplicasCount ListenerId TimeoutMs ErrMsg";

struct ShowTransaction {
    database: Option<String>,
    filter: Filter,
}

enum Filter {
    Id(u64),
    Label(String),
    LabelPattern(Regex),
}

pub fn parse_show_transaction(tokens: &mut Tokens) -> Outcome<Option<Box<dyn Command>>> {
    if !tokens.words("SHOW TRANSACTION") {
        return Ok(None);
    }
    let has_database = tokens.words("FROM") || tokens.words("IN");
    let database = has_database.then(|| tokens.name()).transpose()?;
    require!(tokens.words("WHERE"), "Missing transaction id");
    let filter = parse_filter(tokens)?;
    Ok(Some(Box::new(ShowTransaction { database, filter })))
}

fn parse_filter(tokens: &mut Tokens) -> Outcome<Filter> {
    let column = tokens.name()?.to_lowercase();
    if column == "label" && tokens.words("LIKE") {
        // Doris reads the pattern as a regular expression, so `_` is not a wildcard.
        let pattern = tokens.string()?.replace('%', ".*");
        let regex = Regex::new(&format!("^(?:{pattern})$"));
        return regex
            .map(Filter::LabelPattern)
            .map_err(|_| doris_error!("PatternSyntaxException: {pattern}"));
    }
    match (column.as_str(), tokens.eat(&Token::Eq)) {
        ("id", true) => tokens.count().map(Filter::Id),
        ("label", true) => tokens.string().map(Filter::Label),
        // Doris 4.1 rejects a condition on `status` too, although its message names one.
        _ => Err(doris_error!(
            "Where clause should looks like one of them: id = 123 or label =/like 'label' \
             or status = 'prepare/precommitted/committed/visible/aborted'"
        )),
    }
}

impl Command for ShowTransaction {
    fn execute(self: Box<Self>, store: &Arc<Store>, session: &Session) -> Outcome<Reply> {
        let database = session.database_or(self.database.as_deref())?;
        let mut state = store.at_master()?;
        let scope = Scope::Database(database.to_owned());
        state
            .accounts
            .require_privilege(&session.user, Privilege::Load, &scope)?;
        let master = state.cluster.master.unwrap_or(session.frontend);
        let mut summaries = state.catalog.database(database)?.transactions.list_newest_first();
        match &self.filter {
            Filter::Id(id) => {
                summaries.retain(|summary| summary.id == *id);
                require!(!summaries.is_empty(), "transaction with id {id} does not exist");
            }
            Filter::Label(label) => {
                summaries.retain(|summary| *summary.opened.label == **label);
                summaries.truncate(1);
                require!(!summaries.is_empty(), "transaction with label {label} does not exist");
            }
            Filter::LabelPattern(pattern) => summaries.retain(|summary| pattern.is_match(&summary.opened.label)),
        }
        let mut grid = Grid::new(COLUMN_NAMES);
        for summary in &summaries {
            let coordinator = match summary.opened.coordinator {
                Some(backend) => format!("BE: {}", backend.ip()),
                None => format!("FE: {}", master.ip()),
            };
            push_transaction(&mut grid, summary, &coordinator);
        }
        Ok(Reply::Rows(grid))
    }
}

fn push_transaction(grid: &mut Grid, summary: &Summary<'_>, coordinator: &str) {
    let opened = summary.opened;
    let commit_time = summary.end_time.filter(|_| summary.status != Status::Aborted);
    let finish_time = summary.end_time.filter(|_| summary.status != Status::Committed);
    let timeout_ms = opened.timeout.as_millis() as u64;
    #[rustfmt::skip]
    grid.push(&[
        &summary.id, &opened.label.to_string(), &coordinator, &summary.status.to_string(), &opened.source.get_name(),
        &opened.prepare_time, &opened.precommit_time, &commit_time, &NULL, &finish_time, &summary.abort_reason, &0, &-1,
        &timeout_ms, &"",
    ]);
}

//! Statements that bring their own parser, privilege check and execution.

use std::sync::Arc;

use super::{Grid, Session};
use crate::error::Outcome;
use crate::sql::{self, Select, Statement, Tokens};
use crate::store::Store;

/// Returns `None` if the tokens begin another kind of statement, whatever it has read of them.
type Parser = fn(&mut Tokens) -> Outcome<Option<Box<dyn Command>>>;

/// Tried in order, before the grammar in [`sql`].
#[rustfmt::skip]
const PARSERS: &[Parser] = &[
    crate::store::jobs::parse_command,
    super::transactions::parse_show_transaction,
    crate::store::routine_load::parse_routine_load,
];

pub trait Command {
    fn execute(self: Box<Self>, store: &Arc<Store>, session: &Session) -> Outcome<Reply>;
}

pub enum Reply {
    Done {
        affected_rows: u64,
        /// The text of the OK packet.
        info: String,
    },
    Rows(Grid),
    /// The rows that the clauses from [`sql::parse_show_clauses`] select.
    Selection(Grid, Box<Select>),
}

pub enum Request {
    Statement(Statement),
    Command(Box<dyn Command>),
}

impl Request {
    pub fn parse(text: &str) -> Outcome<Self> {
        Tokens::parse(text, |tokens| {
            for parser in PARSERS {
                if let Some(command) = tokens.try_parse(parser)? {
                    return Ok(Self::Command(command));
                }
            }
            sql::parse_statement(tokens).map(Self::Statement)
        })
    }
}

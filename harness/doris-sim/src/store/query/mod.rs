//! Runs SQL statements.

mod authorize;
mod command;
mod grants;
mod grid;
mod nodes;
mod partitions;
mod select;
mod session;
mod show;
mod transactions;
mod write;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use super::Store;
use super::schema::Column;
use crate::error::{DorisError, Outcome, doris_error};
use crate::rpc::NodeName;
use crate::sql::{self, Literal, Statement, Tokens};
use authorize::Authorizer;
pub use command::{Command, Reply, Request};
pub use grid::Grid;
use select::{Relation, select_rows};
use session::AUDIT_VARIABLE;
pub use session::{SERVER_VERSION, Session};

/// Where a result set goes.
pub trait Results {
    fn start(&mut self, columns: &[Column]) -> Outcome<()>;
    /// One row of encoded cells.
    fn row(&mut self, cells: &[u8]) -> Outcome<ControlFlow<()>>;
}

/// How a statement ended.
pub enum Completion {
    /// Its rows went to the [`Results`].
    ResultSet,
    Done {
        affected_rows: u64,
        info: String,
    },
}

impl Completion {
    pub fn from_affected_rows(affected_rows: u64) -> Self {
        let info = String::new();
        Self::Done { affected_rows, info }
    }
}

impl Store {
    /// `user` has been authenticated.
    pub(super) fn open_session(&self, frontend: NodeName, user: &str) -> Session {
        let mut session = Session::new(frontend, user);
        session.variables.extend(self.state().global_variables.clone());
        session
    }

    pub(super) fn use_database(&self, session: &mut Session, database: &str) -> Outcome<()> {
        let mut state = self.state();
        Authorizer {
            accounts: &state.accounts,
            session,
        }
        .check_visible_database(database)?;
        session.database = Some(state.catalog.usable(database)?);
        Ok(())
    }

    fn set_global_variable(&self, name: &str, value: Option<&Literal>) -> Outcome<()> {
        let (AUDIT_VARIABLE, Some(value)) = (name, value) else {
            return Err(DorisError::not_implemented(format_args!("SET GLOBAL {name}")));
        };
        let value = value.text().unwrap_or_default().to_owned();
        self.at_master()?.global_variables.insert(AUDIT_VARIABLE, value);
        Ok(())
    }

    /// Applies to every FE.
    fn set_frontend_config(&self, settings: &[(String, String)]) -> Outcome<()> {
        for (name, value) in settings {
            match name.as_str() {
                "enable_all_http_auth" => self.state().restricts_http_sql = value.eq_ignore_ascii_case("true"),
                "stream_load_default_precommit_timeout_second" => {
                    let seconds: u32 = value
                        .parse()
                        .map_err(|_| doris_error!("Failed to set config '{name}'. For input string: \"{value}\""))?;
                    self.state().precommit_timeout = Duration::from_secs(seconds.into());
                }
                _ => return Err(DorisError::not_implemented(format_args!("the FE setting {name}"))),
            }
        }
        Ok(())
    }

    pub(super) fn execute(
        self: &Arc<Self>,
        request: Request,
        session: &mut Session,
        results: &mut dyn Results,
    ) -> Outcome<Completion> {
        let reply = match request {
            Request::Statement(statement) => return self.execute_statement(statement, session, results),
            Request::Command(command) => command.execute(self, session)?,
        };
        let (grid, select) = match reply {
            Reply::Done { affected_rows, info } => return Ok(Completion::Done { affected_rows, info }),
            Reply::Rows(grid) => (grid, Tokens::parse("", sql::parse_show_clauses)?),
            Reply::Selection(grid, select) => (grid, select),
        };
        select_rows(&Relation::Grid(grid), &select, session, results)?;
        Ok(Completion::ResultSet)
    }

    fn execute_statement(
        self: &Arc<Self>,
        statement: Statement,
        session: &mut Session,
        results: &mut dyn Results,
    ) -> Outcome<Completion> {
        Authorizer {
            accounts: &self.state().accounts,
            session,
        }
        .check_statement(&statement)?;
        match statement {
            Statement::Select(select) => {
                select_rows(&self.relation(&select, session)?, &select, session, results)?;
                return Ok(Completion::ResultSet);
            }
            Statement::Write(table, write) => {
                let affected_rows = self.write(session.resolve(&table)?, write)?;
                return Ok(Completion::from_affected_rows(affected_rows));
            }
            Statement::Define(definition) => self.define(definition, session)?,
            Statement::ChangeAccounts(change) => self.at_master()?.change_accounts(change)?,
            Statement::Use(database) => self.use_database(session, &database)?,
            Statement::SetGlobal { name, value } => self.set_global_variable(&name, value.as_ref())?,
            Statement::SetFrontendConfig(settings) => self.set_frontend_config(&settings)?,
            Statement::Set(settings) => {
                for (name, value) in &settings {
                    session.set(name, value.as_ref())?;
                }
            }
            Statement::Nothing => {}
        }
        Ok(Completion::from_affected_rows(0))
    }
}

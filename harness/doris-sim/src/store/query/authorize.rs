//! The privileges that each statement requires.

use super::Session;
use crate::error::{Outcome, doris_error, require};
use crate::sql::{
    AccountChange, Alteration, Definition, Grant, PartitionChange, Privilege, Scope, Show, Source, Statement,
    TableBody, TableName,
};
use crate::store::accounts::Accounts;
use crate::store::catalog::INFORMATION_SCHEMA;

pub struct Authorizer<'a> {
    pub accounts: &'a Accounts,
    pub session: &'a Session,
}

impl Authorizer<'_> {
    pub fn check_statement(&self, statement: &Statement) -> Outcome<()> {
        match statement {
            Statement::Select(select) => self.check_source(&select.source),
            Statement::Write(table, _) => self.check_table(Privilege::Load, table),
            Statement::Define(definition) => self.check_definition(definition),
            Statement::ChangeAccounts(change) => self.check_account_change(change),
            Statement::SetGlobal { .. } | Statement::SetFrontendConfig(_) => {
                self.check_scope(Privilege::Admin, &Scope::Global)
            }
            // `Store::use_database` checks USE, since a login can also name a database.
            Statement::Use(_) | Statement::Set(_) | Statement::Nothing => Ok(()),
        }
    }

    pub fn check_visible_database(&self, database: &str) -> Outcome<()> {
        let user = &self.session.user;
        require!(
            self.accounts.can_see_database(user, database),
            "Access denied for user '{user}' to database '{database}'"
        );
        Ok(())
    }

    fn check_source(&self, source: &Source) -> Outcome<()> {
        match source {
            Source::Nothing => Ok(()),
            Source::Table(name) if self.session.resolve(name)?.0.eq_ignore_ascii_case(INFORMATION_SCHEMA) => Ok(()),
            Source::Table(name) => self.check_table(Privilege::Select, name).map_err(|_| {
                let user = &self.session.user;
                let table = &name.table;
                let database = self.session.database_or(name.database.as_deref()).unwrap_or_default();
                doris_error!(
                    "Permission denied: user ['{user}'@'%'] does not have privilege for \
                     [priv predicate: OR, Admin_priv,Select_priv] command on [internal].[{database}].[{table}]"
                )
            }),
            Source::Show(show, _) => self.check_show(show),
        }
    }

    fn check_show(&self, show: &Show) -> Outcome<()> {
        let user = &self.session.user;
        match show {
            Show::Databases
            | Show::FrontendsFunction
            | Show::BackendsFunction
            | Show::Variables
            | Show::Warnings
            | Show::Grants => Ok(()),
            Show::AllGrants => self.check_scope(Privilege::Grant, &Scope::Global),
            Show::Tables { database, .. } | Show::SchemaChanges { database } => {
                self.check_visible_database(self.session.database_or(database.as_deref())?)
            }
            Show::Describe(name)
            | Show::DescribeAll(name)
            | Show::Constraints(name)
            | Show::Columns { table: name, .. }
            | Show::CreateTable(name)
            | Show::Partitions(name) => {
                let (database, table) = self.session.resolve(name)?;
                require!(
                    self.accounts.can_see_table(user, database, table),
                    "SHOW command denied to user '{user}'@'%' for table '{database}.{table}'"
                );
                Ok(())
            }
            Show::Tablets(_) | Show::RecycleBin => self.check_scope(Privilege::Admin, &Scope::Global),
            // As in Doris 2.1. Later releases show them to every user.
            Show::Frontends | Show::Backends => {
                let is_held = |privilege| self.accounts.has_privilege(user, privilege, &Scope::Global);
                require!(
                    is_held(Privilege::Admin) || is_held(Privilege::Node),
                    "Access denied; you need (at least one of) the (ADMIN/OPERATOR) privilege(s) for this operation"
                );
                Ok(())
            }
        }
    }

    fn check_definition(&self, definition: &Definition) -> Outcome<()> {
        match definition {
            Definition::CreateDatabase { name, .. } => {
                self.check_scope(Privilege::Create, &Scope::Database(name.clone()))
            }
            Definition::DropDatabase { name, .. } => self.check_scope(Privilege::Drop, &Scope::Database(name.clone())),
            Definition::CreateTable { name, body, .. } => {
                if let TableBody::Like { model, .. } = body {
                    self.check_table(Privilege::Select, model)?;
                }
                self.check_table(Privilege::Create, name)
            }
            Definition::DropTable { name, .. } => self.check_table(Privilege::Drop, name),
            Definition::Truncate(name) | Definition::ChangePartitions(name, PartitionChange::Truncate(_)) => {
                self.check_table(Privilege::Load, name)
            }
            Definition::ChangePartitions(name, _) => self.check_table(Privilege::Alter, name),
            Definition::AlterTable(name, alteration) => {
                if let Alteration::Replace { with, .. } = alteration {
                    let replacement = TableName {
                        database: name.database.clone(),
                        table: with.clone(),
                    };
                    self.check_table(Privilege::Alter, &replacement)?;
                }
                let (database, table) = self.session.resolve(name)?;
                let user = &self.session.user;
                self.check_table(Privilege::Alter, name).map_err(|_| {
                    doris_error!("ALTER TABLE command denied to user '{user}'@'%' for table '{database}: {table}'")
                })
            }
            Definition::AlterSystem(..) => self.check_scope(Privilege::Node, &Scope::Global),
        }
    }

    fn check_account_change(&self, change: &AccountChange) -> Outcome<()> {
        let (AccountChange::Grant(grant) | AccountChange::Revoke(grant)) = change else {
            return self.check_scope(Privilege::Grant, &Scope::Global);
        };
        let Grant { privileges, scope, .. } = grant;
        self.check_scope(Privilege::Grant, scope)?;
        privileges
            .iter()
            .try_for_each(|privilege| self.check_scope(*privilege, scope))
    }

    fn check_table(&self, privilege: Privilege, name: &TableName) -> Outcome<()> {
        let (database, table) = self.session.resolve(name)?;
        self.check_scope(privilege, &Scope::Table(database.to_owned(), table.to_owned()))
    }

    fn check_scope(&self, privilege: Privilege, scope: &Scope) -> Outcome<()> {
        self.accounts.require_privilege(&self.session.user, privilege, scope)
    }
}

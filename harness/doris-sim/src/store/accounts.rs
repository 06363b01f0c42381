//! Users and their privileges.

use std::collections::{BTreeMap, BTreeSet};

use super::State;
use super::catalog::{INFORMATION_SCHEMA, MYSQL_DATABASE};
use crate::error::{Outcome, doris_error, require};
use crate::sql::{AccountChange, Grant, Privilege, Scope};

const ROOT: &str = "root";
/// Any of these makes a database or table visible in the catalog.
const SHOW_PRIVILEGES: [Privilege; 5] = [
    Privilege::Select,
    Privilege::Load,
    Privilege::Alter,
    Privilege::Create,
    Privilege::Drop,
];

pub struct Accounts {
    pub users: BTreeMap<String, User>,
}

pub struct User {
    pub password: String,
    pub grants: BTreeMap<Scope, BTreeSet<Privilege>>,
}

impl User {
    /// Every account may read two of Doris's own databases.
    fn new(password: String) -> Self {
        let grant_select = |database: &str| {
            (
                Scope::Database(database.to_owned()),
                BTreeSet::from([Privilege::Select]),
            )
        };
        Self {
            password,
            grants: [INFORMATION_SCHEMA, MYSQL_DATABASE].map(grant_select).into(),
        }
    }
}

impl Accounts {
    pub fn new(root_password: String) -> Self {
        let mut root = User::new(root_password);
        root.grants
            .insert(Scope::Global, [Privilege::Node, Privilege::Admin].into());
        Self {
            users: [(ROOT.to_owned(), root)].into(),
        }
    }

    pub fn authenticate(&self, (user, password): &(String, String)) -> Outcome<()> {
        let is_valid = self.users.get(user).is_some_and(|found| found.password == *password);
        require!(is_valid, "Access denied for user '{user}'");
        Ok(())
    }

    /// Whether `user` holds `privilege` on `scope` or on a scope that contains it. A dropped user holds nothing.
    pub fn has_privilege(&self, user: &str, privilege: Privilege, scope: &Scope) -> bool {
        let Some(user) = self.users.get(user) else { return false };
        user.grants.iter().any(|(granted_scope, privileges)| {
            let is_implied = privilege != Privilege::Node && privileges.contains(&Privilege::Admin);
            (is_implied || privileges.contains(&privilege)) && contains_scope(granted_scope, scope)
        })
    }

    pub fn require_privilege(&self, user: &str, privilege: Privilege, scope: &Scope) -> Outcome<()> {
        if self.has_privilege(user, privilege, scope) {
            return Ok(());
        }
        let name = privilege.get_name().trim_end_matches("_priv").to_uppercase();
        Err(match scope {
            Scope::Database(database) => doris_error!("Access denied for user '{user}' to database '{database}'"),
            Scope::ExternalCatalog(name) => doris_error!("Access denied for user '{user}' to catalog '{name}'"),
            _ => doris_error!("Access denied; you need (at least one of) the ({name}) privilege(s) for this operation"),
        })
    }

    pub fn can_see_table(&self, user: &str, database: &str, table: &str) -> bool {
        let scope = Scope::Table(database.to_owned(), table.to_owned());
        SHOW_PRIVILEGES
            .iter()
            .any(|privilege| self.has_privilege(user, *privilege, &scope))
    }

    pub fn can_see_catalog(&self, user: &str, name: &str) -> bool {
        let scope = Scope::ExternalCatalog(name.to_owned());
        SHOW_PRIVILEGES
            .iter()
            .any(|privilege| self.has_privilege(user, *privilege, &scope))
    }

    /// A grant on one of its tables also makes a database visible.
    pub fn can_see_database(&self, user: &str, database: &str) -> bool {
        let scope = Scope::Database(database.to_owned());
        let has_table_grant = |user: &User| user.grants.keys().any(|granted| contains_scope(&scope, granted));
        database.eq_ignore_ascii_case(INFORMATION_SCHEMA)
            || SHOW_PRIVILEGES
                .iter()
                .any(|privilege| self.has_privilege(user, *privilege, &scope))
            || self.users.get(user).is_some_and(has_table_grant)
    }

    fn get_user_mut(&mut self, user: &str) -> Outcome<&mut User> {
        self.users
            .get_mut(user)
            .ok_or_else(|| doris_error!("user '{user}'@'%' does not exist"))
    }
}

fn contains_scope(outer: &Scope, inner: &Scope) -> bool {
    match (outer, inner) {
        (Scope::Global, _) => true,
        (Scope::Catalog, _) => !matches!(inner, Scope::Global | Scope::ExternalCatalog(_)),
        (Scope::Database(outer_database), Scope::Table(database, _)) => outer_database == database,
        _ => outer == inner,
    }
}

impl State {
    pub(super) fn change_accounts(&mut self, change: AccountChange) -> Outcome<()> {
        let users = &mut self.accounts.users;
        match change {
            AccountChange::Create {
                user,
                password,
                if_not_exists,
            } => {
                require!(
                    if_not_exists || !users.contains_key(&user),
                    "User '{user}'@'%' already exist"
                );
                users.entry(user).or_insert(User::new(password));
            }
            AccountChange::Drop { user, if_exists } => {
                require!(user != ROOT, "Can not drop root user");
                let dropped = users.remove(&user);
                require!(if_exists || dropped.is_some(), "User `{user}`@`%` does not exist");
            }
            AccountChange::Grant(grant) => {
                self.check_grant_scope(&grant)?;
                let grants = &mut self.accounts.get_user_mut(&grant.user)?.grants;
                grants.entry(grant.scope).or_default().extend(grant.privileges);
            }
            AccountChange::Revoke(Grant {
                privileges,
                scope,
                user,
            }) => {
                let grants = &mut self.accounts.get_user_mut(&user)?.grants;
                let held = grants
                    .get_mut(&scope)
                    .ok_or_else(|| doris_error!("There is no such grant on {scope}"))?;
                held.retain(|privilege| !privileges.contains(privilege));
                grants.retain(|_, held| !held.is_empty());
            }
        }
        Ok(())
    }

    /// Only a grant that includes CREATE_PRIV may name a database or table that does not exist yet.
    fn check_grant_scope(&self, Grant { privileges, scope, .. }: &Grant) -> Outcome<()> {
        let needs_global_scope = privileges.contains(&Privilege::Admin) || privileges.contains(&Privilege::Node);
        require!(
            !needs_global_scope || *scope == Scope::Global,
            "ADMIN_PRIV and NODE_PRIV can only be granted/revoke on/from *.*.*"
        );
        if privileges.contains(&Privilege::Create) {
            return Ok(());
        }
        if let Scope::ExternalCatalog(name) = scope {
            require!(self.jdbc_catalogs.contains_key(name), "catalog:{name} does not exist");
        }
        if let Scope::Database(database) | Scope::Table(database, _) = scope {
            require!(
                self.catalog.databases.contains_key(database),
                "database:{database} does not exist"
            );
        }
        if let Scope::Table(database, table) = scope {
            require!(
                self.catalog.entry(database, table).is_ok(),
                "table:{table} does not exist"
            );
        }
        Ok(())
    }
}

//! Which tables a write that was logged as a statement can have changed.
//!
//! Through a trigger, a view or a stored function it can change any. So it is confined to the tables that it names only
//! if the catalog shows that none of those is involved. The catalog is newer than the statement, so that conclusion
//! stays an assumption until the stream has passed the lookup with no DDL that could have removed one.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::{Deserialize, Serialize};

use super::ddl::{Clause, Statement, WriteNames};
use super::engine::Engine;
use super::literal::utf8;
use super::server::{Server, Session};
use super::table::Name;
use crate::model::{Position, Result, Span};

const MAX_CACHED_NAMES: usize = 10_000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Assumptions {
    /// Names that are taken to have meant, at earlier statements, what the catalog showed.
    names: BTreeSet<Name>,
    /// The end of the log after the last lookup.
    looked_up_at: Position,
}

impl Assumptions {
    /// Whether `statement`, of the transaction `txn`, may have removed a trigger or a view before the lookup.
    pub fn are_refuted_by(&self, statement: &Statement, txn: Span) -> bool {
        let is_assumed = |name: &Name| self.names.contains(name);
        let replaces_table = |clause: &Clause| matches!(clause, Clause::RenameTo(_) | Clause::Engine(_));
        let is_affected = match statement {
            Statement::ReplaceObject => !self.names.is_empty(),
            Statement::CreateTable { name, .. } => is_assumed(name),
            Statement::AlterTable { name, clauses } => is_assumed(name) && clauses.iter().any(replaces_table),
            Statement::RenameTables(pairs) => pairs.iter().any(|(from, _)| is_assumed(from)),
            Statement::DropTables(tables) | Statement::Unclear { tables, .. } => tables.iter().any(is_assumed),
            Statement::DropDatabase(database)
            | Statement::CreateDatabase {
                name: database,
                or_replace: true,
                ..
            } => self.names.iter().any(|name| name.database == *database),
            _ => false,
        };
        is_affected && self.looked_up_at.contains(txn)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Relation {
    /// A table that stores its own rows and has no trigger, or a name that nothing has.
    Plain,
    /// A table whose writes can reach other tables.
    Forwarding,
    /// Even reading it can call a stored function.
    View,
}

/// What the catalog has shown since the last statement that could change it.
#[derive(Default)]
pub struct WriteAnalyzer {
    can_see_triggers: Option<bool>,
    relations: HashMap<Name, Relation>,
    is_built_in: HashMap<String, bool>,
}

impl WriteAnalyzer {
    pub fn clear_cache(&mut self) {
        *self = Self::default();
    }

    /// Whether the statement with these `names`, which the stream read at `position`, wrote only its targets.
    pub async fn confirm_targets(
        &mut self,
        server: &Server,
        names: &WriteNames,
        position: &Position,
        assumptions: &mut Assumptions,
    ) -> Result<bool> {
        if self.relations.len() > MAX_CACHED_NAMES {
            self.clear_cache();
        }
        let mut session = server.session().await?;
        if self.can_see_triggers.is_none() {
            self.can_see_triggers = Some(fetch_trigger_visibility(&mut session).await?);
        }
        if self.can_see_triggers != Some(true) || !self.are_built_in(&mut session, &names.functions).await? {
            return Ok(false);
        }
        let uncached: Vec<_> = names
            .tables
            .iter()
            .filter(|name| !self.relations.contains_key(name))
            .collect();
        if !uncached.is_empty() {
            let relations = fetch_relations(&mut session, &uncached).await?;
            if position.covers(&assumptions.looked_up_at) {
                assumptions.names.clear();
            }
            assumptions.looked_up_at = session.whole_log().await?;
            assumptions.names.extend(relations.keys().cloned());
            self.relations.extend(relations);
        }
        let are_targets_plain = names.targets.iter().all(|name| self.relations[name] == Relation::Plain);
        Ok(are_targets_plain && names.tables.iter().all(|name| self.relations[name] != Relation::View))
    }

    async fn are_built_in(&mut self, session: &mut Session<'_>, functions: &BTreeSet<String>) -> Result<bool> {
        for function in functions {
            if !self.is_built_in.contains_key(function) {
                self.is_built_in
                    .insert(function.clone(), fetch_is_built_in(session, function).await?);
            }
        }
        Ok(functions.iter().all(|function| self.is_built_in[function]))
    }
}

/// Whether `word` is a keyword or a built-in function. The session has no default database, so the name of a stored
/// function cannot be resolved, and nothing is called.
async fn fetch_is_built_in(session: &mut Session<'_>, word: &str) -> Result<bool> {
    const SYNTAX_ERROR: u16 = 1064;
    const WRONG_ARGUMENT_COUNT: u16 = 1582;
    match session.rows(&format!("SELECT {word}() FROM DUAL WHERE FALSE")).await {
        Ok(_) => Ok(true),
        Err(failure) => match failure.code() {
            Some(code) => Ok(matches!(code, SYNTAX_ERROR | WRONG_ARGUMENT_COUNT)),
            None => Err(failure.into()),
        },
    }
}

/// The catalog hides a table's triggers from an account without the TRIGGER privilege on it.
async fn fetch_trigger_visibility(session: &mut Session<'_>) -> Result<bool> {
    let grants: Vec<_> = session.rows("SHOW GRANTS").await?.concat();
    let is_global_trigger_grant = |grant: &String| {
        let privileges = grant.strip_prefix("GRANT ").and_then(|rest| rest.split_once(" ON "));
        privileges.is_some_and(|(privileges, object)| {
            object.starts_with("*.* ")
                && privileges
                    .split(", ")
                    .any(|name| matches!(name, "TRIGGER" | "ALL PRIVILEGES"))
        })
    };
    let has_partial_revoke = grants.iter().any(|grant| grant.starts_with("REVOKE "));
    Ok(grants.iter().any(is_global_trigger_grant) && !has_partial_revoke)
}

/// The result has an entry for each of `names`.
async fn fetch_relations(session: &mut Session<'_>, names: &[&Name]) -> Result<BTreeMap<Name, Relation>> {
    let mut relations: BTreeMap<_, _> = names.iter().map(|&name| (name.clone(), Relation::Plain)).collect();
    for names in names.chunk_by(|a, b| a.database == b.database) {
        let database = &names[0].database;
        let schema = quote_catalog_name(database);
        let tables = names
            .iter()
            .map(|name| quote_catalog_name(&name.table))
            .collect::<Vec<_>>()
            .join(", ");
        let sql = format!(
            "SELECT EVENT_OBJECT_TABLE, 'TRIGGER', '' FROM information_schema.TRIGGERS \
             WHERE EVENT_OBJECT_SCHEMA = {schema} AND EVENT_OBJECT_TABLE IN ({tables}) \
             UNION ALL SELECT TABLE_NAME, TABLE_TYPE, ENGINE FROM information_schema.TABLES \
             WHERE TABLE_SCHEMA = {schema} AND TABLE_NAME IN ({tables})"
        );
        for row in session.rows(&sql).await? {
            let relation = match row[1].as_str() {
                "VIEW" => Relation::View,
                "TRIGGER" => Relation::Forwarding,
                _ if Engine::parse(&row[2]).is_supported() => continue,
                _ => Relation::Forwarding,
            };
            relations.insert(
                Name {
                    database: database.clone(),
                    table: session.dialect.fold(&row[0]),
                },
                relation,
            );
        }
    }
    Ok(relations)
}

/// The catalog is in utf8mb3, and comparing it with a character beyond U+FFFF is an error. No name has one.
fn quote_catalog_name(name: &str) -> String {
    utf8(&name.replace(|c: char| c.len_utf16() > 1, "?"))
}

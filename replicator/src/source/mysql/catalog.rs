//! Reads today's definitions from the server.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_64;

use super::ddl::{self, Creation, Dialect, Mode, Statement, Unreadable};
use super::history::History;
use super::schema::Scope;
use super::server::Session;
use super::table::{Charset, Name, Table, Type, UNKNOWN_LABEL};
use super::{alter, literal};
use crate::model::{CauseKind, Error, Position, Result};

#[derive(Clone, Debug, PartialEq)]
pub enum Seen {
    Table(Table),
    /// Nothing has the name, or a view or a sequence has.
    Absent,
    Denied,
    Unreadable(Unreadable),
}

impl Seen {
    /// Why a table that must be replicated cannot be.
    pub fn obstacle(&self, name: &Name) -> Option<Error> {
        let exclude = "or leave it out with `tables.exclude`";
        match self {
            Self::Denied => Some(Error::table(
                name,
                CauseKind::UnreadableSource,
                "the account may not read it",
                format!("run GRANT SELECT ON {} TO the account, {exclude}", name.quoted()),
            )),
            Self::Unreadable(why) => Some(Error::table(
                name,
                CauseKind::UnsupportedSchema,
                why,
                format!("change the table, {exclude}"),
            )),
            _ => None,
        }
    }
}

pub async fn look(session: &mut Session<'_>, name: &Name) -> Result<Seen> {
    match session.first(&format!("SHOW CREATE TABLE {}", name.quoted())).await {
        Ok(row) => Ok(read(
            row.get(1).map_or("", String::as_str),
            &name.database,
            session.dialect,
        )),
        Err(failure) if failure.is_denied() => Ok(Seen::Denied),
        // No such database or table, a name that none can have, or a broken view.
        Err(failure)
            if matches!(
                failure.code(),
                Some(1049 | 1059 | 1064 | 1102 | 1103 | 1146 | 1300 | 1356)
            ) =>
        {
            Ok(Seen::Absent)
        }
        Err(failure) => Err(failure.into()),
    }
}

/// MariaDB logs the use of a sequence as row events. False if the server cannot confirm that `name` is one.
pub async fn is_sequence(session: &mut Session<'_>, name: &Name) -> bool {
    session
        .first(&format!("SHOW CREATE SEQUENCE {}", name.quoted()))
        .await
        .is_ok()
}

/// The size of a table's rows in bytes, by the server's statistics. None if those show no rows.
pub async fn estimate_size(session: &mut Session<'_>, name: &Name) -> Result<Option<u64>> {
    let sql = format!(
        "SELECT DATA_LENGTH FROM information_schema.TABLES WHERE TABLE_SCHEMA = {} AND TABLE_NAME = {} AND TABLE_ROWS > 0",
        literal::utf8(&name.database),
        literal::utf8(&name.table),
    );
    Ok(session.value(&sql).await?.parse().ok())
}

pub fn read(create: &str, database: &str, dialect: Dialect) -> Seen {
    let table = match ddl::parse(create, database, dialect) {
        Statement::CreateTable {
            creation: Creation::Defined(clauses),
            ..
        } => alter::apply(&Table::empty(Charset::named("utf8mb4")), &clauses, Mode::STRICT),
        Statement::Harmless => return Seen::Absent,
        Statement::Unclear { why, .. } => Err(why),
        _ => Err(Unreadable::new("its definition cannot be read")),
    };
    table.map_or_else(Seen::Unreadable, |altered| {
        Seen::Table(mark_unknown_labels(altered.table))
    })
}

/// The catalog shows a character beyond U+FFFF as a question mark.
fn mark_unknown_labels(mut table: Table) -> Table {
    for storage in table.columns.iter_mut().map(|column| &mut column.storage) {
        if let (Type::Enum(labels) | Type::Set(labels), Some(charset)) = (&mut storage.data_type, &storage.charset)
            && (charset.is_full_unicode() || charset.is_binary())
        {
            let unknown = labels
                .iter_mut()
                .filter(|label| label.contains(['?', char::REPLACEMENT_CHARACTER]));
            unknown.for_each(|label| *label = UNKNOWN_LABEL.to_owned());
        }
    }
    table
}

/// A lineage for a table whose past is not known.
pub fn with_new_lineage(table: Table, name: &Name, at: &Position) -> Arc<Table> {
    let identity = postcard::to_vec(&(name, at, &table)).expect("plain data");
    Arc::new(Table {
        lineage: xxh3_64(&identity),
        ..table
    })
}

pub async fn replicated_tables(session: &mut Session<'_>, scope: &Scope) -> Result<BTreeSet<Name>> {
    Ok(list_tables(session)
        .await?
        .into_iter()
        .filter(|name| scope.includes(name))
        .collect())
}

pub async fn list_tables(session: &mut Session<'_>) -> Result<Vec<Name>> {
    let sql = "SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES \
               WHERE TABLE_SCHEMA NOT IN ('mysql', 'sys', 'information_schema', 'performance_schema') \
               AND TABLE_TYPE IN ('BASE TABLE', 'SYSTEM VERSIONED')";
    let rows = session.rows(sql).await?;
    let name = |row: &Vec<String>| Name {
        database: session.dialect.fold(&row[0]),
        table: session.dialect.fold(&row[1]),
    };
    Ok(rows.iter().map(name).collect())
}

/// The replicated tables, and the tables whose changes cascade into them.
pub async fn survey(session: &mut Session<'_>, scope: &Scope) -> Result<BTreeMap<Name, Seen>> {
    let mut wanted = replicated_tables(session, scope).await?;
    let mut survey = BTreeMap::new();
    while let Some(name) = wanted.pop_first() {
        let seen = look(session, &name).await?;
        if let Seen::Table(table) = &seen {
            let parents = table.foreign_keys.iter().map(|key| key.parent.clone());
            wanted.extend(parents.filter(|parent| *parent != name && !survey.contains_key(parent)));
        }
        survey.insert(name, seen);
    }
    Ok(survey)
}

/// The end of the log and the definitions as of there, with no lock: a definition that is the same before and after
/// the position was read held at that position. One that is not is left in doubt.
pub async fn first_history(session: &mut Session<'_>, scope: &Scope) -> Result<(Position, History)> {
    let earlier = survey(session, scope).await?;
    let position = session.position().await?;
    let mut later = survey(session, scope).await?;
    let databases = session
        .rows("SELECT SCHEMA_NAME, DEFAULT_CHARACTER_SET_NAME FROM information_schema.SCHEMATA")
        .await?;
    let database = |row: &Vec<String>| (session.dialect.fold(&row[0]), Charset::named(&row[1]));
    let mut history = History {
        tables: BTreeMap::new(),
        doubted: BTreeSet::new(),
        database_charsets: databases.iter().map(database).collect(),
        server_charset: Charset::named(&session.value("SELECT @@GLOBAL.character_set_server").await?),
        borrowed_from: None,
    };
    for (name, seen) in earlier {
        if let Some(obstacle) = seen.obstacle(&name).filter(|_| scope.includes(&name)) {
            return Err(obstacle);
        } else if later.remove(&name).as_ref() != Some(&seen) {
            history.doubted.insert(name);
        } else if let Seen::Table(table) = seen {
            history
                .tables
                .insert(name.clone(), with_new_lineage(table, &name, &position));
        }
    }
    history.doubted.extend(later.into_keys());
    Ok((position, history))
}

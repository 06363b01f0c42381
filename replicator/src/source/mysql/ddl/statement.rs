//! Tells statements apart and finds the tables that they name.

use super::clause::{self, Clause};
use super::cursor::{Cursor, Parsed};
use super::lexer::{Lexer, Token};
use super::{Dialect, Unreadable, option};
use crate::source::mysql::binlog::Xid;
use crate::source::mysql::table::{Charset, Name};

#[derive(Debug, PartialEq)]
pub enum Statement {
    Begin,
    Commit,
    Rollback,
    Savepoint(String),
    RollbackTo(String),
    XaCommit(Xid),
    XaRollback(Xid),
    /// A write logged as text. Through triggers, views and functions it may have changed any table.
    Write,
    CreateTable {
        name: Name,
        creation: Creation,
        if_not_exists: bool,
    },
    CreateTemporaryTable(Name),
    AlterTable {
        name: Name,
        clauses: Vec<Clause>,
    },
    RenameTables(Vec<(Name, Name)>),
    DropTables(Vec<Name>),
    Truncate(Name),
    CreateDatabase {
        name: String,
        charset: Option<Charset>,
        or_replace: bool,
    },
    AlterDatabase {
        name: String,
        charset: Option<Charset>,
    },
    DropDatabase(String),
    /// Drops or replaces an object that has no rows, which may be a trigger or a view.
    ReplaceObject,
    /// Something happened to some of these tables.
    Unclear {
        tables: Vec<Name>,
        why: Unreadable,
    },
    /// Changes neither a table's definition nor its rows.
    Harmless,
}

impl Statement {
    /// The names that a temporary table could answer to in place of a real one. A server logs the drop of a
    /// temporary table as such.
    pub fn list_resolved_names(&self) -> Vec<Name> {
        match self {
            Self::CreateTable {
                name,
                creation: Creation::Like(_),
                ..
            } => vec![name.clone()],
            Self::AlterTable { name, clauses } => {
                let new_names = clauses.iter().filter_map(|clause| match clause {
                    Clause::RenameTo(new_name) => Some(new_name),
                    _ => None,
                });
                new_names.chain([name]).cloned().collect()
            }
            Self::RenameTables(pairs) => pairs.iter().flat_map(|(from, to)| [from.clone(), to.clone()]).collect(),
            _ => Vec::new(),
        }
    }

    pub fn is_rename(&self) -> bool {
        match self {
            Self::AlterTable { clauses, .. } => clauses.iter().any(|clause| matches!(clause, Clause::RenameTo(_))),
            other => matches!(other, Self::RenameTables(_)),
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum Creation {
    Like(Name),
    Defined(Vec<Clause>),
}

/// Enough tokens to find the table of any INSERT, whose values may run to a gigabyte.
const HEAD_OF_A_WRITE: usize = 8;

pub fn parse(sql: &str, database: &str, dialect: Dialect) -> Statement {
    let mut lexer = Lexer::new(sql, dialect);
    let tokens = lexer
        .by_ref()
        .take(HEAD_OF_A_WRITE)
        .collect::<Parsed<Vec<_>>>()
        .and_then(|mut tokens| {
            if !Cursor::new(&tokens, database, dialect).at_any(&["INSERT", "REPLACE", "UPDATE", "DELETE"]) {
                tokens.extend(lexer.collect::<Parsed<Vec<_>>>()?);
            }
            Ok(tokens)
        });
    let Ok(mut tokens) = tokens else {
        return Statement::Write;
    };
    while tokens.pop_if(|token| *token == Token::Symbol(';')).is_some() {}
    let cursor = Cursor::new(&tokens, database, dialect);
    statement(cursor).unwrap_or_else(|why| Statement::Unclear {
        tables: cursor.possible_tables(),
        why,
    })
}

/// Whether `sql` is a CREATE TABLE with a query, whose stored functions can write other tables.
pub fn creates_table_from_query(sql: &str, dialect: Dialect) -> bool {
    let tokens: Vec<_> = Lexer::new(sql, dialect).map_while(Result::ok).collect();
    let mut sql = Cursor::new(&tokens, "", dialect);
    let is_creation = sql.eat_any(&["CREATE OR REPLACE", "CREATE"]) && sql.at_any(&["TABLE", "TEMPORARY TABLE"]);
    is_creation && sql.mentions("SELECT")
}

fn statement(mut sql: Cursor) -> Parsed<Statement> {
    while sql.eat("SET STATEMENT") {
        sql.skip_past("FOR");
    }
    if let Some(statement) = transaction_control(sql)? {
        Ok(statement)
    } else if sql.eat("CREATE") {
        create(sql)
    } else if sql.eat("ALTER") {
        alter(sql)
    } else if sql.eat("DROP") {
        drop_object(sql)
    } else if sql.eat_any(&["RENAME TABLE", "RENAME TABLES"]) {
        sql.eat("IF EXISTS");
        sql.items()
            .map(renaming)
            .collect::<Parsed<_>>()
            .map(Statement::RenameTables)
    } else if sql.eat_any(&["TRUNCATE TABLE", "TRUNCATE"]) {
        sql.table_name().map(Statement::Truncate)
    } else if sql.eat("REPAIR") {
        Err(Unreadable::new("REPAIR TABLE may discard rows"))
    } else if is_administrative(sql) || writes_server_tables(sql) {
        Ok(Statement::Harmless)
    } else {
        Ok(Statement::Write)
    }
}

fn transaction_control(mut sql: Cursor) -> Parsed<Option<Statement>> {
    Ok(Some(if sql.eat_any(&["BEGIN", "XA START"]) {
        Statement::Begin
    } else if sql.eat("COMMIT") {
        Statement::Commit
    } else if sql.eat("SAVEPOINT") {
        Statement::Savepoint(sql.identifier()?.to_lowercase())
    } else if sql.eat("ROLLBACK TO") {
        Statement::RollbackTo(sql.identifier()?.to_lowercase())
    } else if sql.eat("ROLLBACK") {
        Statement::Rollback
    } else if sql.eat("XA COMMIT") {
        Statement::XaCommit(xid(sql)?)
    } else if sql.eat("XA ROLLBACK") {
        Statement::XaRollback(xid(sql)?)
    } else {
        return Ok(None);
    }))
}

fn xid(sql: Cursor) -> Parsed<Xid> {
    let mut parts = sql.items().map(|part| part.peek());
    match (parts.next().flatten(), parts.next().flatten()) {
        (Some(Token::Bytes(global)), Some(Token::Bytes(branch))) => Ok(Xid::new(global, branch)),
        _ => sql.unexpected("an XA transaction id"),
    }
}

fn is_administrative(mut sql: Cursor) -> bool {
    // MariaDB's ANALYZE also runs any write that follows it.
    if sql.eat("ANALYZE") {
        return sql.at_any(&["TABLE", "TABLES", "LOCAL", "NO_WRITE_TO_BINLOG"]);
    }
    let verbs = [
        "GRANT",
        "REVOKE",
        "FLUSH",
        "OPTIMIZE",
        "SET",
        "INSTALL",
        "UNINSTALL",
        "RENAME",
        "RELEASE",
        "XA END",
    ];
    sql.is_done() || sql.at_any(&verbs)
}

/// Managed services write their heartbeats to the `mysql` database as statements. Its tables can have no triggers.
fn writes_server_tables(mut sql: Cursor) -> bool {
    sql.eat_any(&["INSERT INTO", "REPLACE INTO", "DELETE FROM"])
        && sql.table_name().is_ok_and(|name| name.database == "mysql")
}

fn renaming(mut sql: Cursor) -> Parsed<(Name, Name)> {
    let from = sql.table_name()?;
    sql.skip_past("TO");
    Ok((from, sql.table_name()?))
}

fn create(mut sql: Cursor) -> Parsed<Statement> {
    let or_replace = sql.eat("OR REPLACE");
    if sql.eat_any(&["DATABASE", "SCHEMA"]) {
        sql.eat("IF NOT EXISTS");
        Ok(Statement::CreateDatabase {
            name: sql.database_name()?,
            charset: option::find_charset(sql)?,
            or_replace,
        })
    } else if sql.eat("TABLE") {
        let if_not_exists = sql.eat("IF NOT EXISTS");
        let name = sql.table_name()?;
        let mut options = sql;
        if options.skip_past("SEQUENCE") && options.at_symbol('=') {
            return Ok(Statement::Harmless);
        }
        Ok(Statement::CreateTable {
            name,
            creation: creation(sql)?,
            if_not_exists,
        })
    } else if sql.eat("TEMPORARY TABLE") {
        sql.eat("IF NOT EXISTS");
        sql.table_name().map(Statement::CreateTemporaryTable)
    } else if sql.eat("UNIQUE INDEX") {
        sql.eat("IF NOT EXISTS");
        let key = sql.identifier()?;
        sql.skip_past("ON");
        let name = sql.table_name()?;
        Ok(Statement::AlterTable {
            name,
            clauses: vec![clause::unique_key(Some(key), &mut sql)?],
        })
    } else if or_replace {
        Ok(Statement::ReplaceObject)
    } else {
        Ok(Statement::Harmless)
    }
}

fn creation(mut sql: Cursor) -> Parsed<Creation> {
    // A row-based log spells out the columns of CREATE ... SELECT, and follows it with the rows.
    if sql.mentions("SELECT") {
        return Err(Unreadable::new("CREATE TABLE ... SELECT was logged as a statement"));
    }
    let mut body = if sql.at_any(&["LIKE"]) { sql } else { sql.group()? };
    if body.eat("LIKE") {
        return body.table_name().map(Creation::Like);
    }
    clause::of_create(body, sql).map(Creation::Defined)
}

fn alter(mut sql: Cursor) -> Parsed<Statement> {
    if sql.eat_any(&["DATABASE", "SCHEMA"]) {
        let unnamed = sql.at_any(&["DEFAULT", "CHARACTER", "CHARSET", "COLLATE"]);
        let name = if unnamed {
            sql.dialect.fold(sql.database)
        } else {
            sql.database_name()?
        };
        return Ok(Statement::AlterDatabase {
            name,
            charset: option::find_charset(sql)?,
        });
    }
    sql.eat("ONLINE");
    let drops_offending_rows = sql.eat("IGNORE");
    sql.eat("ONLINE");
    if !sql.eat("TABLE") {
        return Ok(if sql.mentions("VIEW") {
            Statement::ReplaceObject
        } else {
            Statement::Harmless
        });
    }
    sql.eat("IF EXISTS");
    let name = sql.table_name()?;
    if sql.eat("WAIT") {
        sql.skip();
    }
    sql.eat("NOWAIT");
    let mut clauses = clause::of_alter(sql)?;
    clauses.extend(drops_offending_rows.then_some(Clause::MoveRows { other: None }));
    Ok(Statement::AlterTable { name, clauses })
}

fn drop_object(mut sql: Cursor) -> Parsed<Statement> {
    if sql.eat_any(&["TABLE", "TABLES"]) {
        sql.eat("IF EXISTS");
        sql.items()
            .map(|mut item| item.table_name())
            .collect::<Parsed<_>>()
            .map(Statement::DropTables)
    } else if sql.eat_any(&["DATABASE", "SCHEMA"]) {
        sql.eat("IF EXISTS");
        sql.database_name().map(Statement::DropDatabase)
    } else if sql.eat("INDEX") {
        sql.eat("IF EXISTS");
        let key = sql.identifier()?;
        sql.expect("ON")?;
        Ok(Statement::AlterTable {
            name: sql.table_name()?,
            clauses: vec![Clause::DropKey(key)],
        })
    } else if sql.at_any(&["TRIGGER", "VIEW"]) {
        Ok(Statement::ReplaceObject)
    } else {
        Ok(Statement::Harmless)
    }
}

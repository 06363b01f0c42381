//! The parts of CREATE TABLE and ALTER TABLE. A creation is read as the alterations of an empty table.

use super::Unreadable;
use super::column::{self, ColumnSpec};
use super::cursor::{Cursor, Parsed};
use super::option;
use crate::source::mysql::engine::Engine;
use crate::source::mysql::table::{Charset, ForeignKey, Name, PRIMARY, Reaction, same_name};

#[derive(Debug, PartialEq)]
pub enum Clause {
    AddColumn {
        spec: ColumnSpec,
        if_not_exists: bool,
    },
    ChangeColumn {
        old: String,
        spec: ColumnSpec,
        if_exists: bool,
    },
    RenameColumn {
        old: String,
        new: String,
        if_exists: bool,
    },
    DropColumn {
        name: String,
        if_exists: bool,
    },
    /// Sets or drops the default or the visibility of the column of this name.
    AlterColumn(String),
    /// A primary or unique key. Other indexes have no bearing on rows.
    AddKey {
        name: Option<String>,
        columns: Vec<String>,
    },
    RenameKey {
        old: String,
        new: String,
    },
    DropKey(String),
    AddForeignKey(ForeignKey),
    DropForeignKey(String),
    DefaultCharset(Charset),
    ConvertTo(Charset),
    Engine(Engine),
    RenameTo(Name),
    Versioning(bool),
    /// Rows come or go without row events, here and perhaps in another table.
    MoveRows {
        other: Option<Name>,
    },
}

const CONSTRAINTS: [&str; 4] = ["PRIMARY KEY", "UNIQUE", "FOREIGN KEY", "CHECK"];

pub fn of_create(body: Cursor, options: Cursor) -> Parsed<Vec<Clause>> {
    let mut clauses = Vec::new();
    for item in body.items() {
        element(item, &mut clauses)?;
    }
    body.items().try_for_each(|item| spell_out_period(item, &mut clauses))?;
    option::parse_create_options(options, &mut clauses)?;
    Ok(clauses)
}

/// A key that ends in `period WITHOUT OVERLAPS` is a key on the period's two columns.
fn spell_out_period(mut sql: Cursor, clauses: &mut [Clause]) -> Parsed<()> {
    if !sql.eat("PERIOD FOR") {
        return Ok(());
    }
    let (period, ends) = (sql.identifier()?, names(&mut sql)?);
    for clause in clauses {
        if let Clause::AddKey { columns, .. } = clause
            && columns.pop_if(|last| same_name(last, &period)).is_some()
        {
            columns.extend_from_slice(&ends);
        }
    }
    Ok(())
}

pub fn of_alter(sql: Cursor) -> Parsed<Vec<Clause>> {
    let mut clauses = Vec::new();
    for mut item in sql.items() {
        // A partition command comes last, and its own commas separate partitions.
        if partition_command(item, &mut clauses)? {
            break;
        } else if item.eat("ADD") {
            add(item, &mut clauses)?;
        } else if item.eat("DROP") {
            drop_part(item, &mut clauses)?;
        } else if item.at_any(&["CHANGE", "MODIFY"]) {
            change_column(item, &mut clauses)?;
        } else if item.eat("RENAME") {
            clauses.push(rename(item)?);
        } else if item.eat("CONVERT TO") {
            let charset = option::find_charset(item)?.ok_or(Unreadable::new("CONVERT TO names no character set"))?;
            clauses.push(Clause::ConvertTo(charset));
        } else if item.eat("ORDER BY") {
            break;
        } else if item.eat("ALTER") {
            clauses.extend(parse_altered_column(item)?.map(Clause::AlterColumn));
        } else {
            option::parse_alter_options(item, &mut clauses)?;
        }
    }
    Ok(clauses)
}

/// What follows the keyword ALTER in a clause. None for an index or a constraint.
fn parse_altered_column(mut sql: Cursor) -> Parsed<Option<String>> {
    if sql.at_any(&["INDEX", "KEY", "CHECK", "CONSTRAINT"]) {
        return Ok(None);
    }
    sql.eat("COLUMN");
    sql.eat("IF EXISTS");
    let mut name = sql.identifier()?;
    while sql.eat_symbol('.') {
        name = sql.identifier()?;
    }
    Ok(Some(name))
}

fn partition_command(mut sql: Cursor, clauses: &mut Vec<Clause>) -> Parsed<bool> {
    let losing = [
        "DROP PARTITION",
        "TRUNCATE PARTITION",
        "REPAIR PARTITION",
        "DISCARD",
        "IMPORT",
    ];
    // Reorganizing a list can leave rows without a partition, and the server then drops them.
    let relisting = sql.at_any(&["REORGANIZE PARTITION"]) && sql.mentions("IN");
    if relisting || sql.at_any(&losing) {
        clauses.push(Clause::MoveRows { other: None });
    } else if sql.at_any(&["EXCHANGE PARTITION", "CONVERT PARTITION", "CONVERT TABLE"]) {
        sql.skip_past("TABLE");
        clauses.push(Clause::MoveRows {
            other: Some(sql.table_name()?),
        });
    } else {
        let verbs = [
            "ADD",
            "COALESCE",
            "REORGANIZE",
            "ANALYZE",
            "CHECK",
            "OPTIMIZE",
            "REBUILD",
        ];
        return Ok(sql.eat_any(&verbs) && sql.eat("PARTITION"));
    }
    Ok(true)
}

fn add(mut sql: Cursor, clauses: &mut Vec<Clause>) -> Parsed<()> {
    if sql.eat("SYSTEM VERSIONING") {
        clauses.push(Clause::Versioning(true));
        return Ok(());
    }
    sql.eat("COLUMN");
    let if_not_exists = sql.eat("IF NOT EXISTS");
    let first = clauses.len();
    if sql.at_symbol('(') {
        sql.group()?.items().try_for_each(|item| element(item, clauses))?;
    } else {
        element(sql, clauses)?;
    }
    for clause in &mut clauses[first..] {
        if let Clause::AddColumn {
            if_not_exists: optional,
            ..
        } = clause
        {
            *optional = if_not_exists;
        }
    }
    Ok(())
}

/// A column, key or constraint.
fn element(mut sql: Cursor, clauses: &mut Vec<Clause>) -> Parsed<()> {
    let mut name = None;
    if sql.eat("CONSTRAINT") {
        sql.eat("IF NOT EXISTS");
        name = if sql.at_any(&CONSTRAINTS) {
            None
        } else {
            Some(sql.identifier()?)
        };
    }
    if sql.eat("PRIMARY KEY") {
        index_name(&mut sql)?;
        clauses.push(unique_key(Some(PRIMARY.to_owned()), &mut sql)?);
    } else if sql.eat_any(&["UNIQUE KEY", "UNIQUE INDEX", "UNIQUE"]) {
        clauses.push(unique_key(index_name(&mut sql)?.or(name), &mut sql)?);
    } else if sql.eat("FOREIGN KEY") {
        let name = name.or(index_name(&mut sql)?);
        let columns = names(&mut sql)?;
        sql.expect("REFERENCES")?;
        clauses.extend(references(&mut sql, name, columns)?);
    } else if !sql.at_any(&[
        "KEY",
        "INDEX",
        "FULLTEXT",
        "SPATIAL",
        "VECTOR KEY",
        "VECTOR INDEX",
        "CHECK",
        "PERIOD FOR",
    ]) {
        let spec = column::definition(sql, clauses)?;
        clauses.push(Clause::AddColumn {
            spec,
            if_not_exists: false,
        });
    }
    Ok(())
}

/// Consumes what stands between a key's keywords and its columns.
fn index_name(sql: &mut Cursor) -> Parsed<Option<String>> {
    sql.eat("IF NOT EXISTS");
    let name = if sql.at_symbol('(') || sql.at_any(&["USING"]) {
        None
    } else {
        Some(sql.identifier()?)
    };
    if sql.eat_any(&["USING", "TYPE"]) {
        sql.skip();
    }
    Ok(name)
}

/// A part that is an expression gets the empty name, which no column has.
pub fn unique_key(name: Option<String>, sql: &mut Cursor) -> Parsed<Clause> {
    let columns = sql
        .group()?
        .items()
        .map(|mut part| part.identifier().unwrap_or_default())
        .collect();
    Ok(Clause::AddKey { name, columns })
}

fn names(sql: &mut Cursor) -> Parsed<Vec<String>> {
    sql.group()?.items().map(|mut item| item.identifier()).collect()
}

/// What follows REFERENCES. A foreign key that only restricts changes no rows, and is left out.
pub fn references(sql: &mut Cursor, name: Option<String>, columns: Vec<String>) -> Parsed<Option<Clause>> {
    let parent = sql.table_name()?;
    let parent_columns = if sql.at_symbol('(') {
        names(sql)?
    } else {
        columns.clone()
    };
    let (mut on_delete, mut on_update) = (None, None);
    loop {
        if sql.eat("MATCH") {
            sql.skip();
        } else if sql.eat("ON DELETE") {
            on_delete = reaction(sql)?;
        } else if sql.eat("ON UPDATE") {
            on_update = reaction(sql)?;
        } else {
            break;
        }
    }
    let key = ForeignKey {
        name,
        columns,
        parent,
        parent_columns,
        on_delete,
        on_update,
    };
    Ok(on_delete.or(on_update).map(|_| Clause::AddForeignKey(key)))
}

fn reaction(sql: &mut Cursor) -> Parsed<Option<Reaction>> {
    if sql.eat("CASCADE") {
        Ok(Some(Reaction::Cascade))
    } else if sql.eat("SET NULL") {
        Ok(Some(Reaction::SetNull))
    } else if sql.eat_any(&["RESTRICT", "NO ACTION", "SET DEFAULT"]) {
        Ok(None)
    } else {
        sql.unexpected("a foreign key action")
    }
}

fn drop_part(mut sql: Cursor, clauses: &mut Vec<Clause>) -> Parsed<()> {
    let name = |mut sql: Cursor| {
        sql.eat("IF EXISTS");
        sql.identifier()
    };
    if sql.eat("PRIMARY KEY") {
        clauses.push(Clause::DropKey(PRIMARY.to_owned()));
    } else if sql.eat_any(&["KEY", "INDEX"]) {
        clauses.push(Clause::DropKey(name(sql)?));
    } else if sql.eat("FOREIGN KEY") {
        clauses.push(Clause::DropForeignKey(name(sql)?));
    } else if sql.eat("CONSTRAINT") {
        clauses.extend([Clause::DropKey(name(sql)?), Clause::DropForeignKey(name(sql)?)]);
    } else if sql.eat("SYSTEM VERSIONING") {
        clauses.push(Clause::Versioning(false));
    } else if !sql.at_any(&["CHECK", "PERIOD FOR", "PERIOD IF"]) {
        sql.eat("COLUMN");
        clauses.push(Clause::DropColumn {
            if_exists: sql.at_any(&["IF EXISTS"]),
            name: name(sql)?,
        });
    }
    Ok(())
}

fn change_column(mut sql: Cursor, clauses: &mut Vec<Clause>) -> Parsed<()> {
    let renames = sql.at_any(&["CHANGE"]);
    sql.skip();
    sql.eat("COLUMN");
    let if_exists = sql.eat("IF EXISTS");
    let old = if renames { Some(sql.identifier()?) } else { None };
    let spec = column::definition(sql, clauses)?;
    clauses.push(Clause::ChangeColumn {
        old: old.unwrap_or_else(|| spec.name.clone()),
        spec,
        if_exists,
    });
    Ok(())
}

fn rename(mut sql: Cursor) -> Parsed<Clause> {
    let is_column = sql.eat("COLUMN");
    if !is_column && !sql.eat_any(&["INDEX", "KEY"]) {
        sql.eat_any(&["TO", "AS"]);
        sql.eat_symbol('=');
        return sql.table_name().map(Clause::RenameTo);
    }
    let if_exists = sql.eat("IF EXISTS");
    let old = sql.identifier()?;
    sql.expect("TO")?;
    let new = sql.identifier()?;
    Ok(if is_column {
        Clause::RenameColumn { old, new, if_exists }
    } else {
        Clause::RenameKey { old, new }
    })
}

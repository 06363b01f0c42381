//! Finds the names in a write that was logged as a statement. It may find too many, but never too few.

use std::collections::BTreeSet;

use super::Dialect;
use super::cursor::Cursor;
use super::lexer::{Lexer, Token};
use crate::source::mysql::table::Name;

/// Enough for the modifiers and the target of any statement that has a single target.
const HEAD_TOKEN_COUNT: usize = 24;
const MAX_NAME_COUNT: usize = 1000;

#[derive(Debug, Default, PartialEq)]
pub struct WriteNames {
    /// Every name that could be a table that the statement itself writes.
    pub targets: BTreeSet<Name>,
    /// Every name that could be a table or a view.
    pub tables: BTreeSet<Name>,
    /// Every word that could be the name of a function, in lower case. Each has only ASCII letters, digits and `_`.
    pub functions: BTreeSet<String>,
}

enum Target {
    Table(Name),
    /// An UPDATE or a DELETE can write several tables, under aliases.
    AnyNamed,
}

/// None if the statement is of an unknown form, or may call a function that is certainly not built in.
pub fn find_write_names(sql: &str, database: &str, dialect: Dialect) -> Option<WriteNames> {
    // These modes call functions without parentheses.
    if dialect.foreign_types {
        return None;
    }
    let head: Vec<_> = Lexer::new(sql, dialect)
        .take(HEAD_TOKEN_COUNT)
        .collect::<Result<_, _>>()
        .ok()?;
    let mut cursor = Cursor::new(&head, database, dialect);
    let target = parse_target(&mut cursor)?;
    let consumed_count = head.len() - cursor.count_tokens();
    let mut names = collect_names(Lexer::new(sql, dialect), consumed_count, database, dialect)?;
    match target {
        Target::Table(name) => {
            names.tables.insert(name.clone());
            names.targets.insert(name);
        }
        Target::AnyNamed => names.targets.clone_from(&names.tables),
    }
    Some(names)
}

fn parse_target(sql: &mut Cursor) -> Option<Target> {
    if sql.eat_any(&["UPDATE", "DELETE"]) {
        return Some(Target::AnyNamed);
    }
    let has_target = if sql.eat_any(&["INSERT", "REPLACE"]) {
        while sql.eat_any(&["LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "IGNORE", "INTO"]) {}
        true
    } else if sql.eat("LOAD") {
        sql.skip_past("INTO TABLE")
    } else {
        let is_creation = sql.eat("CREATE") && sql.skip_past("TABLE");
        sql.eat("IF NOT EXISTS");
        is_creation
    };
    sql.table_name().ok().filter(|_| has_target).map(Target::Table)
}

fn collect_names(lexer: Lexer, skipped_count: usize, database: &str, dialect: Dialect) -> Option<WriteNames> {
    let mut names = WriteNames::default();
    // The last two tokens, newest first.
    let mut recent: [Option<Token>; 2] = Default::default();
    for token in lexer.skip(skipped_count) {
        let token = token.ok()?;
        match (&token, &recent) {
            (Token::Word(table) | Token::Quoted(table), _) => {
                let table = dialect.fold(table);
                if let [
                    Some(Token::Symbol('.')),
                    Some(Token::Word(qualifier) | Token::Quoted(qualifier)),
                ] = &recent
                {
                    names.tables.insert(Name {
                        database: dialect.fold(qualifier),
                        table: table.clone(),
                    });
                }
                // Also after a dot, since `FROM .t` names a table of the default database.
                names.tables.insert(Name {
                    database: dialect.fold(database),
                    table,
                });
            }
            (Token::Symbol('('), [Some(Token::Quoted(_)), _] | [_, Some(Token::Symbol('.'))]) => return None,
            (Token::Symbol('('), [Some(Token::Word(word)), _]) => {
                names
                    .functions
                    .insert(is_plain_word(word).then(|| word.to_ascii_lowercase())?);
            }
            _ => {}
        }
        if names.tables.len() > MAX_NAME_COUNT {
            return None;
        }
        recent = [Some(token), recent[0].take()];
    }
    Some(names)
}

fn is_plain_word(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

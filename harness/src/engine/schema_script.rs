//! Makes a MySQL or MariaDB script that selects a database of its own run in the session's current database.

use std::collections::BTreeSet;

use super::script::{Statement, tokenize_mysql};

/// If the `USE` statements name exactly one database, removes them, the statements that create, alter or drop that
/// database, and its name where it qualifies another. Any other script is returned unchanged.
pub fn remove_database_name(mut statements: Vec<Statement>) -> Vec<Statement> {
    let selected_databases = BTreeSet::from_iter(statements.iter().filter_map(parse_use_statement));
    let [database] = &Vec::from_iter(selected_databases)[..] else {
        return statements;
    };

    statements.retain(|statement| parse_use_statement(statement).is_none() && !is_database_ddl(statement, database));
    for statement in statements
        .iter_mut()
        .filter(|statement| statement.sql.contains(database))
    {
        statement.sql = remove_qualifiers(&statement.sql, database);
    }
    statements
}

/// The keywords and identifiers of `statement`, without their backticks.
fn list_words(statement: &Statement) -> impl Iterator<Item = &str> {
    let is_word = |token: &&str| {
        let is_number = token.bytes().all(|byte| byte.is_ascii_digit());
        !is_number && token.starts_with(|c: char| c.is_alphanumeric() || c == '_' || c == '`')
    };
    tokenize_mysql(&statement.sql).filter(is_word).map(unquote_identifier)
}

fn unquote_identifier(token: &str) -> &str {
    token.trim_matches('`')
}

/// The database that a `USE` statement selects.
fn parse_use_statement(statement: &Statement) -> Option<String> {
    let mut words = list_words(statement);
    words.next().filter(|keyword| keyword.eq_ignore_ascii_case("use"))?;
    words.next().map(str::to_owned)
}

fn is_database_ddl(statement: &Statement, database: &str) -> bool {
    let is_any_of = |word: &str, keywords: &[&str]| keywords.iter().any(|keyword| word.eq_ignore_ascii_case(keyword));
    let mut words = list_words(statement).filter(|word| !is_any_of(word, &["or", "replace", "if", "not", "exists"]));
    words
        .next()
        .is_some_and(|verb| is_any_of(verb, &["create", "alter", "drop"]))
        && words
            .next()
            .is_some_and(|object_type| is_any_of(object_type, &["database", "schema"]))
        && words.next() == Some(database)
}

fn remove_qualifiers(sql: &str, database: &str) -> String {
    let mut rewritten = String::with_capacity(sql.len());
    let mut tokens = tokenize_mysql(sql);
    while let Some(token) = tokens.next() {
        if unquote_identifier(token) != database {
            rewritten.push_str(token);
        } else if tokens.next() != Some(".") {
            // A table or an alias has the database's name, so a qualifier may refer to either.
            return sql.to_owned();
        }
    }
    rewritten
}

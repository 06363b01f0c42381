//! Parses an INSERT whose rows come from a JDBC catalog.

use sqlparser::tokenizer::Token;

use super::catalogs::INTERNAL_CATALOG;
use super::parse_properties;
use crate::error::{DorisError, Outcome, doris_error};
use crate::sql::{Expression, TableName, Tokens, parse_expression};
use crate::store::query::Command;

pub struct InsertSelect {
    pub target: TableName,
    pub overwrites: bool,
    pub label: Option<String>,
    /// `None` for all visible columns.
    pub column_names: Option<Vec<String>>,
    pub items: Vec<SelectItem>,
    pub catalog_name: String,
    pub relation: Relation,
    pub filter: Option<Expression>,
}

pub enum SelectItem {
    Star,
    Expression(Expression),
}

pub enum Relation {
    Table {
        database: String,
        table: String,
    },
    /// The table function `query`, whose statement the source runs as it is.
    Query(String),
}

pub fn parse_command(tokens: &mut Tokens) -> Outcome<Option<Box<dyn Command>>> {
    let overwrites = tokens.words("INSERT OVERWRITE TABLE");
    if !overwrites && !tokens.words("INSERT INTO") {
        return Ok(None);
    }
    let target = match &parse_name_parts(tokens)?[..] {
        [table] => build_table_name(None, table),
        [database, table] => build_table_name(Some(database), table),
        [catalog, database, table] if catalog == INTERNAL_CATALOG => build_table_name(Some(database), table),
        _ => return Err(DorisError::not_implemented("an INSERT into an external catalog")),
    };
    let label = tokens.after("WITH LABEL", Tokens::name)?;
    let has_column_list = *tokens.peek(0) == Token::LParen;
    let column_names = has_column_list.then(|| tokens.bracketed(Tokens::name)).transpose()?;
    if !tokens.words("SELECT") {
        return Ok(None);
    }
    let items = tokens.list(parse_item)?;
    tokens.expect_words("FROM")?;
    let (catalog_name, relation) = parse_relation(tokens)?;
    skip_alias(tokens)?;
    Ok(Some(Box::new(InsertSelect {
        target,
        overwrites,
        label,
        column_names,
        items,
        catalog_name,
        relation,
        filter: tokens.after("WHERE", parse_expression)?,
    })))
}

fn build_table_name(database: Option<&String>, table: &str) -> TableName {
    TableName {
        database: database.cloned(),
        table: table.to_owned(),
    }
}

fn parse_name_parts(tokens: &mut Tokens) -> Outcome<Vec<String>> {
    let mut parts = vec![tokens.name()?];
    while tokens.eat(&Token::Period) {
        parts.push(tokens.name()?);
    }
    Ok(parts)
}

fn parse_item(tokens: &mut Tokens) -> Outcome<SelectItem> {
    // There is one relation, so a column's qualifier says nothing.
    if tokens.at_name() && *tokens.peek(1) == Token::Period {
        tokens.name()?;
        tokens.expect(&Token::Period)?;
    }
    if tokens.eat(&Token::Mul) {
        return Ok(SelectItem::Star);
    }
    let expression = parse_expression(tokens)?;
    skip_alias(tokens)?;
    Ok(SelectItem::Expression(expression))
}

fn skip_alias(tokens: &mut Tokens) -> Outcome<()> {
    if tokens.words("AS") || tokens.at_name() {
        tokens.name()?;
    }
    Ok(())
}

/// Also returns the name of the catalog.
fn parse_relation(tokens: &mut Tokens) -> Outcome<(String, Relation)> {
    if *tokens.peek(1) == Token::LParen && tokens.words("query") {
        let mut arguments = parse_properties(tokens)?;
        let catalog_name = arguments.remove("catalog");
        let query = arguments.remove("query").map(Relation::Query);
        let source = catalog_name.zip(query).filter(|_| arguments.is_empty());
        return source
            .ok_or_else(|| doris_error!("Query TableValueFunction must have 2 arguments: 'catalog' and 'query'"));
    }
    match <[String; 3]>::try_from(parse_name_parts(tokens)?) {
        Ok([catalog_name, database, table]) if catalog_name != INTERNAL_CATALOG => {
            Ok((catalog_name, Relation::Table { database, table }))
        }
        _ => Err(DorisError::not_implemented("an INSERT that reads a table of Doris")),
    }
}

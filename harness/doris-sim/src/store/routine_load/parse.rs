//! The grammar of the Routine Load statements.

use std::collections::HashSet;

use sqlparser::tokenizer::Token;

use super::Properties;
use super::commands::{AlterJob, ChangeState, CreateJob, Transition};
use super::definition::LoadClauses;
use super::show::ShowJobs;
use crate::error::{DorisError, Outcome, require};
use crate::sql::{self, Tokens};
use crate::store::query::Command;

pub fn parse_routine_load(tokens: &mut Tokens) -> Outcome<Option<Box<dyn Command>>> {
    const TRANSITIONS: [(&str, Transition); 3] = [
        ("PAUSE", Transition::Pause),
        ("RESUME", Transition::Resume),
        ("STOP", Transition::Stop),
    ];
    if tokens.words("CREATE ROUTINE LOAD") {
        return Ok(Some(Box::new(parse_creation(tokens)?)));
    }
    if tokens.words("ALTER ROUTINE LOAD FOR") {
        return Ok(Some(Box::new(AlterJob {
            name: tokens.table_name()?,
            properties: tokens.after("PROPERTIES", parse_properties)?.unwrap_or_default(),
            source_properties: tokens.after("FROM KAFKA", parse_properties)?.unwrap_or_default(),
        })));
    }
    for (verb, transition) in TRANSITIONS {
        let name = tokens.after(&format!("{verb} ROUTINE LOAD FOR"), Tokens::table_name)?;
        let is_for_all = transition != Transition::Stop && tokens.words(&format!("{verb} ALL ROUTINE LOAD"));
        if name.is_some() || is_for_all {
            return Ok(Some(Box::new(ChangeState { transition, name })));
        }
    }
    let includes_ended = tokens.words("SHOW ALL ROUTINE LOAD");
    if !includes_ended && !tokens.words("SHOW ROUTINE LOAD") {
        return Ok(None);
    }
    Ok(Some(Box::new(ShowJobs {
        includes_ended,
        name: tokens.after("FOR", Tokens::table_name)?,
        pattern: tokens.after("LIKE", Tokens::string)?,
    })))
}

fn parse_properties(tokens: &mut Tokens) -> Outcome<Properties> {
    tokens.bracketed(sql::parse_property).map(Properties::from_iter)
}

fn parse_creation(tokens: &mut Tokens) -> Outcome<CreateJob> {
    let name = tokens.table_name()?;
    let table = tokens.after("ON", Tokens::name)?;
    let table = table.ok_or_else(|| DorisError::not_implemented("Routine Load into several tables"))?;
    let clauses = parse_load_clauses(tokens)?;
    let properties = tokens.after("PROPERTIES", parse_properties)?.unwrap_or_default();
    tokens.expect_words("FROM KAFKA")?;
    Ok(CreateJob {
        name,
        table,
        clauses,
        properties,
        source_properties: parse_properties(tokens)?,
        comment: tokens.after("COMMENT", Tokens::string)?.unwrap_or_default(),
    })
}

fn parse_load_clauses(tokens: &mut Tokens) -> Outcome<LoadClauses> {
    let mut merge_types = ["APPEND", "MERGE", "DELETE"].into_iter();
    let merge_type = merge_types.find(|name| tokens.words(&format!("WITH {name}")));
    let mut clauses = LoadClauses {
        merge_type: merge_type.unwrap_or("APPEND"),
        ..LoadClauses::default()
    };
    let mut seen_keywords = HashSet::new();
    while let Some(keywords) = parse_load_clause(tokens, &mut clauses)? {
        require!(
            seen_keywords.insert(keywords),
            "repeat setting of clause load property: {keywords}"
        );
        if !tokens.eat(&Token::Comma) {
            return Ok(clauses);
        }
    }
    if seen_keywords.is_empty() {
        Ok(clauses)
    } else {
        Err(tokens.unexpected("a load clause"))
    }
}

/// Returns the clause's keywords, or `None` if no clause starts here.
fn parse_load_clause(tokens: &mut Tokens, clauses: &mut LoadClauses) -> Outcome<Option<&'static str>> {
    const KEYWORDS: [&str; 7] = [
        "COLUMNS TERMINATED BY",
        "COLUMNS",
        "PRECEDING FILTER",
        "WHERE",
        "DELETE ON",
        "ORDER BY",
        "PARTITION",
    ];
    let keywords = KEYWORDS.into_iter().find(|keywords| tokens.words(keywords));
    match keywords {
        Some("COLUMNS TERMINATED BY") => clauses.column_separator = Some(tokens.string()?),
        Some("COLUMNS") => clauses.columns = tokens.bracketed(sql::parse_load_column)?,
        Some("PRECEDING FILTER") => clauses.preceding_filter = Some(sql::parse_expression(tokens)?),
        Some("WHERE") => clauses.filter = Some(sql::parse_expression(tokens)?),
        Some("DELETE ON") => clauses.delete_condition = Some(sql::parse_expression(tokens)?),
        Some("ORDER BY") => clauses.sequence_field = Some(tokens.name()?),
        Some(_) => clauses.partitions = tokens.bracketed(Tokens::name)?,
        None => {}
    }
    Ok(keywords)
}

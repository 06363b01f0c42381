//! Parses range partitioning, and the changes to a table's partitions.

use sqlparser::tokenizer::Token;

use super::ddl::parse_property;
use super::tokens::Tokens;
use crate::error::{DorisError, Outcome};

#[derive(Debug)]
pub struct PartitioningSpec {
    pub column: String,
    /// The unit of `date_trunc`, if loads create partitions.
    pub auto_unit: Option<String>,
    pub partitions: Vec<PartitionSpec>,
}

#[derive(Debug)]
pub struct PartitionSpec {
    pub name: String,
    pub if_not_exists: bool,
    /// `None` for LESS THAN, which starts where the previous partition ends.
    pub lower: Option<String>,
    /// `None` for MAXVALUE.
    pub upper: Option<String>,
}

#[derive(Debug)]
pub enum PartitionChange {
    Add(PartitionSpec),
    Drop { name: String, if_exists: bool },
    Truncate(Vec<String>),
}

/// `None` if the table is not partitioned.
pub fn parse_partitioning(tokens: &mut Tokens) -> Outcome<Option<PartitioningSpec>> {
    let is_automatic = tokens.words("AUTO PARTITION BY RANGE");
    if !is_automatic && !tokens.words("PARTITION BY RANGE") {
        return Ok(None);
    }
    tokens.expect(&Token::LParen)?;
    if is_automatic {
        tokens.expect_words("date_trunc")?;
        tokens.expect(&Token::LParen)?;
    }
    let column = tokens.name()?;
    let mut auto_unit = None;
    if is_automatic {
        tokens.expect(&Token::Comma)?;
        auto_unit = Some(tokens.string()?);
        tokens.expect(&Token::RParen)?;
    }
    if tokens.eat(&Token::Comma) {
        return Err(DorisError::not_implemented("range partitioning by several columns"));
    }
    tokens.expect(&Token::RParen)?;

    tokens.expect(&Token::LParen)?;
    let mut partitions = Vec::new();
    if *tokens.peek(0) != Token::RParen {
        partitions = tokens.list(|tokens| {
            tokens.expect_words("PARTITION")?;
            parse_partition(tokens)
        })?;
    }
    tokens.expect(&Token::RParen)?;
    Ok(Some(PartitioningSpec {
        column,
        auto_unit,
        partitions,
    }))
}

/// `None` if the tokens begin another clause of ALTER TABLE.
pub fn parse_partition_change(tokens: &mut Tokens) -> Outcome<Option<PartitionChange>> {
    if tokens.words("ADD PARTITION") {
        return Ok(Some(PartitionChange::Add(parse_partition(tokens)?)));
    }
    if !tokens.words("DROP PARTITION") {
        return Ok(None);
    }
    let if_exists = tokens.words("IF EXISTS");
    let name = tokens.name()?;
    tokens.words("FORCE");
    Ok(Some(PartitionChange::Drop { name, if_exists }))
}

fn parse_partition(tokens: &mut Tokens) -> Outcome<PartitionSpec> {
    let if_not_exists = tokens.words("IF NOT EXISTS");
    let name = tokens.name()?;
    tokens.expect_words("VALUES")?;
    let mut lower = None;
    let upper;
    if tokens.words("LESS THAN MAXVALUE") {
        upper = None;
    } else if tokens.words("LESS THAN") {
        upper = parse_bound(tokens)?;
    } else {
        tokens.expect(&Token::LBracket)?;
        lower = Some(parse_bound(tokens)?.ok_or_else(|| tokens.unexpected("a lower bound below MAXVALUE"))?);
        tokens.expect(&Token::Comma)?;
        upper = parse_bound(tokens)?;
        tokens.expect(&Token::RParen)?;
    }
    if *tokens.peek(0) == Token::LParen {
        tokens.bracketed(parse_property)?;
        return Err(DorisError::not_implemented("a partition with properties of its own"));
    }
    Ok(PartitionSpec {
        name,
        if_not_exists,
        lower,
        upper,
    })
}

/// `None` for MAXVALUE.
fn parse_bound(tokens: &mut Tokens) -> Outcome<Option<String>> {
    tokens.expect(&Token::LParen)?;
    let mut bound = None;
    if !tokens.words("MAXVALUE") {
        bound = Some(tokens.expect_literal()?.text().unwrap_or("NULL").to_owned());
    }
    tokens.expect(&Token::RParen)?;
    Ok(bound)
}

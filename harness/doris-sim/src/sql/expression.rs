//! Parses the scalar expressions of a load: column mappings, filters and the delete condition.

use sqlparser::tokenizer::Token;

use super::tokens::Tokens;
use super::{Literal, ddl};
use crate::error::{DorisError, Outcome};
use crate::value::Type;

/// Binding and evaluation are recursive, so the depth of the tree is limited.
const MAX_DEPTH: usize = 100;
/// The prefix of the pseudo-function that holds `INTERVAL amount unit` until its parent is built.
const INTERVAL_PREFIX: &str = "INTERVAL ";

const COMPARISON_TOKENS: [Token; 7] = [
    Token::Eq,
    Token::Neq,
    Token::Lt,
    Token::LtEq,
    Token::Gt,
    Token::GtEq,
    Token::Spaceship,
];

#[derive(Debug, Clone)]
pub enum Expression {
    Literal(Literal),
    Column(String),
    Cast(Box<Expression>, Type),
    /// A function, by its lower-case name, or an operator, by its symbol or upper-case keyword.
    Call(String, Vec<Expression>),
}

/// An entry of a load's column list.
#[derive(Debug, Clone)]
pub enum LoadColumn {
    Field(String),
    Mapping { column: String, expression: Expression },
}

pub fn parse_load_column(tokens: &mut Tokens) -> Outcome<LoadColumn> {
    let column = tokens.name()?;
    if !tokens.eat(&Token::Eq) {
        return Ok(LoadColumn::Field(column));
    }
    let expression = parse_expression(tokens)?;
    Ok(LoadColumn::Mapping { column, expression })
}

pub fn parse_expression(tokens: &mut Tokens) -> Outcome<Expression> {
    parse_disjunction(tokens, 0)
}

fn increase_depth(depth: usize) -> Outcome<usize> {
    if depth == MAX_DEPTH {
        return Err(DorisError::not_implemented(format_args!(
            "an expression deeper than {MAX_DEPTH} levels"
        )));
    }
    Ok(depth + 1)
}

/// Rewrites an addition or subtraction of an INTERVAL as the function for its unit, such as `days_add`.
fn build_call(name: &str, mut arguments: Vec<Expression>) -> Expression {
    let direction = match name {
        "+" | "date_add" | "adddate" => "add",
        "-" | "date_sub" | "subdate" => "sub",
        _ => return Expression::Call(name.to_owned(), arguments),
    };
    let mut name = name.to_owned();
    if let [_, last] = arguments.as_mut_slice()
        && let Expression::Call(interval, amount) = last.clone()
        && let Some(unit) = interval.strip_prefix(INTERVAL_PREFIX)
    {
        name = format!("{unit}s_{direction}");
        *last = amount[0].clone();
    }
    Expression::Call(name, arguments)
}

fn parse_disjunction(tokens: &mut Tokens, depth: usize) -> Outcome<Expression> {
    parse_junction(tokens, increase_depth(depth)?, "OR", parse_conjunction)
}

fn parse_conjunction(tokens: &mut Tokens, depth: usize) -> Outcome<Expression> {
    parse_junction(tokens, depth, "AND", parse_negation)
}

type OperandParser = fn(&mut Tokens, usize) -> Outcome<Expression>;

fn parse_junction(tokens: &mut Tokens, depth: usize, keyword: &str, parse: OperandParser) -> Outcome<Expression> {
    let mut operands = vec![parse(tokens, depth)?];
    while tokens.words(keyword) {
        operands.push(parse(tokens, depth)?);
    }
    if operands.len() == 1 {
        return Ok(operands.remove(0));
    }
    Ok(build_call(keyword, operands))
}

fn parse_negation(tokens: &mut Tokens, depth: usize) -> Outcome<Expression> {
    if !tokens.words("NOT") {
        return parse_predicate(tokens, depth);
    }
    let operand = parse_negation(tokens, increase_depth(depth)?)?;
    Ok(build_call("NOT", vec![operand]))
}

fn parse_predicate(tokens: &mut Tokens, depth: usize) -> Outcome<Expression> {
    let left = parse_sum(tokens, depth)?;
    if let Some(operator) = COMPARISON_TOKENS.iter().find(|token| tokens.eat(token)) {
        let right = parse_sum(tokens, depth)?;
        return Ok(build_call(&operator.to_string(), vec![left, right]));
    }
    let compare_with_operand = |tokens: &mut Tokens, operator: &str| -> Outcome<Expression> {
        Ok(build_call(operator, vec![left.clone(), parse_sum(tokens, depth)?]))
    };
    let is_null_test = tokens.words("IS");
    let is_negated = tokens.words("NOT");
    let predicate = if is_null_test {
        tokens.expect_words("NULL")?;
        build_call("IS NULL", vec![left])
    } else if tokens.words("IN") {
        build_call("OR", tokens.bracketed(|tokens| compare_with_operand(tokens, "="))?)
    } else if tokens.words("BETWEEN") {
        let lower_bound = compare_with_operand(tokens, ">=")?;
        tokens.expect_words("AND")?;
        build_call("AND", vec![lower_bound, compare_with_operand(tokens, "<=")?])
    } else if tokens.words("LIKE") {
        compare_with_operand(tokens, "LIKE")?
    } else if is_negated {
        return Err(tokens.unexpected("IN, BETWEEN or LIKE"));
    } else {
        left
    };
    if is_negated {
        return Ok(build_call("NOT", vec![predicate]));
    }
    Ok(predicate)
}

fn parse_sum(tokens: &mut Tokens, mut depth: usize) -> Outcome<Expression> {
    let mut sum = parse_product(tokens, depth)?;
    while let Some(operator) = [Token::Plus, Token::Minus].iter().find(|token| tokens.eat(token)) {
        depth = increase_depth(depth)?;
        sum = build_call(&operator.to_string(), vec![sum, parse_product(tokens, depth)?]);
    }
    Ok(sum)
}

fn parse_product(tokens: &mut Tokens, mut depth: usize) -> Outcome<Expression> {
    let symbols = [Token::Mul, Token::Div, Token::Mod];
    let mut product = parse_operand(tokens, depth)?;
    loop {
        let operator = match symbols.iter().find(|token| tokens.eat(token)) {
            Some(symbol) => symbol.to_string(),
            None if tokens.words("DIV") => "DIV".to_owned(),
            None => return Ok(product),
        };
        depth = increase_depth(depth)?;
        product = build_call(&operator, vec![product, parse_operand(tokens, depth)?]);
    }
}

fn parse_operand(tokens: &mut Tokens, depth: usize) -> Outcome<Expression> {
    let precedes_number = matches!(tokens.peek(1), Token::Number(..));
    if !precedes_number && tokens.eat(&Token::Minus) {
        let zero = Expression::Literal(Literal::Number("0".into()));
        let operand = parse_operand(tokens, increase_depth(depth)?)?;
        return Ok(build_call("-", vec![zero, operand]));
    }
    if let Some(literal) = tokens.literal()? {
        return Ok(Expression::Literal(literal));
    }
    if tokens.eat(&Token::LParen) {
        let inner = parse_disjunction(tokens, depth)?;
        tokens.expect(&Token::RParen)?;
        return Ok(inner);
    }
    if tokens.words("CASE") {
        let has_subject = !tokens.words("WHEN");
        let subject = has_subject.then(|| parse_disjunction(tokens, depth)).transpose()?;
        if has_subject {
            tokens.expect_words("WHEN")?;
        }
        return parse_case_branches(tokens, depth, subject.as_ref());
    }
    if tokens.words("INTERVAL") {
        let amount = parse_disjunction(tokens, depth)?;
        let unit = tokens.name()?.to_lowercase();
        return Ok(build_call(&format!("{INTERVAL_PREFIX}{unit}"), vec![amount]));
    }
    match (tokens.peek(0).clone(), tokens.peek(1).clone()) {
        (Token::Word(function), Token::LParen) => {
            tokens.expect(&Token::Word(function.clone()))?;
            tokens.expect(&Token::LParen)?;
            let call = parse_call(tokens, depth, &function.value.to_lowercase())?;
            tokens.expect(&Token::RParen)?;
            Ok(call)
        }
        _ => tokens.name().map(Expression::Column),
    }
}

/// Parses what follows the first WHEN, as nested calls of `if`.
fn parse_case_branches(tokens: &mut Tokens, depth: usize, subject: Option<&Expression>) -> Outcome<Expression> {
    let mut condition = parse_disjunction(tokens, depth)?;
    if let Some(subject) = subject {
        condition = build_call("=", vec![subject.clone(), condition]);
    }
    tokens.expect_words("THEN")?;
    let result = parse_disjunction(tokens, depth)?;
    let alternative = if tokens.words("WHEN") {
        parse_case_branches(tokens, increase_depth(depth)?, subject)?
    } else {
        let else_result = tokens.after("ELSE", |tokens| parse_disjunction(tokens, depth))?;
        tokens.expect_words("END")?;
        else_result.unwrap_or(Expression::Literal(Literal::Null))
    };
    Ok(build_call("if", vec![condition, result, alternative]))
}

/// Parses what is between the parentheses of `function`.
fn parse_call(tokens: &mut Tokens, depth: usize, function: &str) -> Outcome<Expression> {
    if function == "cast" {
        let operand = parse_disjunction(tokens, depth)?;
        tokens.expect_words("AS")?;
        return Ok(Expression::Cast(Box::new(operand), parse_cast_type(tokens)?));
    }
    if *tokens.peek(0) == Token::RParen {
        return Ok(build_call(function, Vec::new()));
    }
    let arguments = tokens.list(|tokens| parse_disjunction(tokens, depth))?;
    Ok(build_call(function, arguments))
}

fn parse_cast_type(tokens: &mut Tokens) -> Outcome<Type> {
    if tokens.words("SIGNED INTEGER") || tokens.words("SIGNED INT") || tokens.words("SIGNED") {
        return Ok(Type::BIGINT);
    }
    let has_no_length = *tokens.peek(1) == Token::RParen;
    if has_no_length && tokens.words("CHAR") {
        return Ok(Type::String);
    }
    ddl::column_type(tokens)
}

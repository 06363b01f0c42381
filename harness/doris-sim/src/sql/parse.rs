//! Parses queries, writes and session statements.

use sqlparser::tokenizer::Token;

use super::accounts::parse_account_change;
use super::tokens::Tokens;
use super::{Comparison, Condition, Item, Literal, OrderKey, Select, Show, Source, Statement, TableName, Write, ddl};
use crate::error::{DorisError, Outcome, require};

const MAX_NESTING: usize = 200;
/// The limit on the columns and literals in one condition.
const MAX_OPERANDS: usize = 10_000;

pub fn statement(sql: &str) -> Outcome<Statement> {
    Tokens::parse(sql, parse_statement)
}

pub fn parse_statement(t: &mut Tokens) -> Outcome<Statement> {
    Ok(if t.words("SELECT") {
        Statement::Select(select(t)?)
    } else if t.words("SHOW") {
        let source = Source::Show(show(t)?, t.after("LIKE", Tokens::string)?);
        Statement::Select(clauses(t, vec![(Item::Star, None)], source)?)
    } else if t.words("DESC") || t.words("DESCRIBE") {
        let table = t.table_name()?;
        let show = if t.words("ALL") {
            Show::DescribeAll(table)
        } else {
            Show::Describe(table)
        };
        let source = Source::Show(show, None);
        Statement::Select(clauses(t, vec![(Item::Star, None)], source)?)
    } else if t.words("INSERT INTO") {
        Statement::Write(t.table_name()?, insert(t)?)
    } else if t.words("UPDATE") {
        Statement::Write(t.table_name()?, update(t)?)
    } else if t.words("DELETE FROM") {
        Statement::Write(
            t.table_name()?,
            Write::Delete {
                filter: required_filter(t)?,
            },
        )
    } else if t.words("USE") {
        Statement::Use(t.name()?)
    } else if t.words("SET GLOBAL") {
        let (name, value) = setting(t)?;
        Statement::SetGlobal { name, value }
    } else if t.words("SET TRANSACTION") || t.words("SET SESSION TRANSACTION") {
        t.list(parse_transaction_characteristic)?;
        Statement::Nothing
    } else if t.words("SET") {
        Statement::Set(t.list(setting)?)
    } else if t.words("ADMIN SET FRONTEND CONFIG") {
        Statement::SetFrontendConfig(t.bracketed(ddl::parse_property)?)
    } else if t.words("SYNC") || t.words("COMMIT") || t.words("ROLLBACK") {
        Statement::Nothing
    } else if let Some(change) = parse_account_change(t)? {
        Statement::ChangeAccounts(change)
    } else {
        Statement::Define(ddl::definition(t)?)
    })
}

/// Parses the WHERE, ORDER BY and LIMIT clauses of a SHOW statement.
pub fn parse_show_clauses(t: &mut Tokens) -> Outcome<Box<Select>> {
    clauses(t, vec![(Item::Star, None)], Source::Nothing)
}

/// Doris accepts these, and ignores them.
fn parse_transaction_characteristic(t: &mut Tokens) -> Outcome<()> {
    let characteristics = [
        "READ ONLY",
        "READ WRITE",
        "ISOLATION LEVEL READ UNCOMMITTED",
        "ISOLATION LEVEL READ COMMITTED",
        "ISOLATION LEVEL REPEATABLE READ",
        "ISOLATION LEVEL SERIALIZABLE",
    ];
    if characteristics.into_iter().any(|words| t.words(words)) {
        return Ok(());
    }
    Err(t.unexpected("an access mode or an isolation level"))
}

fn select(t: &mut Tokens) -> Outcome<Box<Select>> {
    let items = t.list(|t| {
        let item = item(t)?;
        let aliased = t.words("AS") || t.at_name();
        Ok((
            item,
            aliased
                .then(|| if t.at_string() { t.string() } else { t.name() })
                .transpose()?,
        ))
    })?;
    let source = t.after("FROM", parse_source)?.unwrap_or(Source::Nothing);
    clauses(t, items, source)
}

fn parse_source(t: &mut Tokens) -> Outcome<Source> {
    for (name, function) in [
        ("frontends", Show::FrontendsFunction),
        ("backends", Show::BackendsFunction),
    ] {
        if *t.peek(1) == Token::LParen && t.words(name) {
            t.expect(&Token::LParen)?;
            t.expect(&Token::RParen)?;
            return Ok(Source::Show(function, None));
        }
    }
    t.table_name().map(Source::Table)
}

fn item(t: &mut Tokens) -> Outcome<Item> {
    if t.eat(&Token::Mul) {
        return Ok(Item::Star);
    }
    if let Some(literal) = t.literal()? {
        return Ok(Item::Literal(literal));
    }
    let name = if t.words("DATABASE") {
        "database".to_owned()
    } else {
        t.name()?
    };
    if name.starts_with("@@") {
        return Ok(Item::Variable(variable(t, &name)?));
    }
    if !t.eat(&Token::LParen) {
        return Ok(Item::Column(name));
    }
    let counts = name.eq_ignore_ascii_case("count") && (t.eat(&Token::Mul) || t.eat(&Token::Number("1".into(), false)));
    if !t.eat(&Token::RParen) {
        return Err(DorisError::not_implemented(format_args!("the function {name}")));
    }
    Ok(if counts {
        Item::Count
    } else {
        Item::Function(name.to_lowercase())
    })
}

/// The bare name of `x`, `@@x` or `@@session.x`.
fn variable(t: &mut Tokens, first: &str) -> Outcome<String> {
    let name = if t.eat(&Token::Period) {
        &t.name()?
    } else {
        first.trim_start_matches("@@")
    };
    Ok(name.to_lowercase())
}

fn setting(t: &mut Tokens) -> Outcome<(String, Option<Literal>)> {
    if t.words("GLOBAL") || t.words("@@global") {
        return Err(DorisError::not_implemented("SET GLOBAL"));
    }
    let value = |t: &mut Tokens| t.literal()?.map_or_else(|| t.name().map(Literal::Text), Ok);
    if t.words("NAMES") {
        let charset = value(t)?;
        t.after("COLLATE", value)?;
        return Ok(("character_set_client".into(), Some(charset)));
    }
    t.words("SESSION");
    let first = t.name()?;
    let name = variable(t, &first)?;
    t.expect(&Token::Eq)?;
    if t.words("DEFAULT") {
        return Ok((name, None));
    }
    if t.words("ON") {
        return Ok((name, Some(Literal::Text("true".into()))));
    }
    Ok((name, Some(value(t)?)))
}

fn clauses(t: &mut Tokens, items: Vec<(Item, Option<String>)>, source: Source) -> Outcome<Box<Select>> {
    let filter = t.after("WHERE", parse_filter)?;
    let order_key = |t: &mut Tokens| {
        Ok(OrderKey {
            column: t.name()?,
            descending: !t.words("ASC") && t.words("DESC"),
        })
    };
    let order = t.after("ORDER BY", |t| t.list(order_key))?.unwrap_or_default();
    let (offset, limit) = match t.after("LIMIT", Tokens::count)? {
        Some(offset) if t.eat(&Token::Comma) => (offset, Some(t.count()?)),
        Some(limit) => (t.after("OFFSET", Tokens::count)?.unwrap_or(0), Some(limit)),
        None => (0, None),
    };
    Ok(Box::new(Select {
        items,
        source,
        filter,
        order,
        offset,
        limit,
    }))
}

fn show(t: &mut Tokens) -> Outcome<Show> {
    let database = |t: &mut Tokens| (t.words("FROM") || t.words("IN")).then(|| t.name()).transpose();
    let full = t.words("FULL");
    Ok(if t.words("TABLES") {
        Show::Tables {
            database: database(t)?,
            full,
        }
    } else if t.words("COLUMNS FROM") {
        let table = t.table_name()?;
        Show::Columns {
            table: TableName {
                database: database(t)?.or(table.database),
                table: table.table,
            },
            full,
        }
    } else if t.words("DATABASES") || t.words("SCHEMAS") {
        Show::Databases
    } else if t.words("CREATE TABLE") {
        Show::CreateTable(t.table_name()?)
    } else if t.words("PARTITIONS FROM") {
        Show::Partitions(t.table_name()?)
    } else if t.words("TABLETS FROM") {
        Show::Tablets(t.table_name()?)
    } else if t.words("ALTER TABLE COLUMN") {
        Show::SchemaChanges { database: database(t)? }
    } else if t.words("CATALOG RECYCLE BIN") {
        Show::RecycleBin
    } else if t.words("CONSTRAINTS FROM") {
        Show::Constraints(t.table_name()?)
    } else if t.words("FRONTENDS") {
        Show::Frontends
    } else if t.words("BACKENDS") {
        Show::Backends
    } else if t.words("VARIABLES") || t.words("SESSION VARIABLES") || t.words("GLOBAL VARIABLES") {
        Show::Variables
    } else if t.words("GRANTS") {
        Show::Grants
    } else if t.words("ALL GRANTS") {
        Show::AllGrants
    } else if t.words("WARNINGS") {
        Show::Warnings
    } else {
        return Err(t.unexpected("something to show"));
    })
}

fn insert(t: &mut Tokens) -> Outcome<Write> {
    let columns = (*t.peek(0) == Token::LParen)
        .then(|| t.bracketed(Tokens::name))
        .transpose()?;
    t.expect_words("VALUES")?;
    Ok(Write::Insert {
        columns,
        rows: t.list(|t| t.bracketed(Tokens::expect_literal))?,
    })
}

fn update(t: &mut Tokens) -> Outcome<Write> {
    t.expect_words("SET")?;
    let assignments = t.list(|t| {
        let column = t.name()?;
        t.expect(&Token::Eq)?;
        Ok((column, t.expect_literal()?))
    })?;
    Ok(Write::Update {
        assignments,
        filter: required_filter(t)?,
    })
}

fn required_filter(t: &mut Tokens) -> Outcome<Condition> {
    t.expect_words("WHERE")?;
    parse_filter(t)
}

fn parse_filter(t: &mut Tokens) -> Outcome<Condition> {
    let operands_before = t.operand_count;
    let condition = any(t, 0)?;
    require!(
        t.operand_count - operands_before <= MAX_OPERANDS,
        "Exceeded the maximum children of an expression tree ({MAX_OPERANDS})."
    );
    Ok(condition)
}

fn any(t: &mut Tokens, depth: usize) -> Outcome<Condition> {
    let mut alternatives = Vec::new();
    loop {
        let mut terms = vec![term(t, depth)?];
        while t.words("AND") {
            terms.push(term(t, depth)?);
        }
        alternatives.push(Condition::All(terms));
        if !t.words("OR") {
            return Ok(Condition::Any(alternatives));
        }
    }
}

fn term(t: &mut Tokens, depth: usize) -> Outcome<Condition> {
    require!(
        depth < MAX_NESTING,
        "Exceeded the maximum depth of an expression tree ({MAX_NESTING})"
    );
    if t.words("NOT") {
        return Ok(Condition::Not(Box::new(term(t, depth + 1)?)));
    }
    if t.eat(&Token::LParen) {
        let inner = any(t, depth + 1)?;
        t.expect(&Token::RParen)?;
        return Ok(inner);
    }
    match t.literal()? {
        Some(Literal::Number(left)) if t.eat(&Token::Eq) => Ok(Condition::Constant(left == t.count()?.to_string())),
        Some(Literal::Number(flag)) if matches!(flag.as_str(), "0" | "1") => Ok(Condition::Constant(flag == "1")),
        Some(_) => Err(DorisError::not_implemented("a comparison that starts with a literal")),
        None => t.name().and_then(|column| test(t, column)),
    }
}

fn test(t: &mut Tokens, column: String) -> Outcome<Condition> {
    let compare = |comparison, value| Condition::Compare(column.clone(), comparison, value);
    for (token, comparison) in [
        (Token::Eq, Comparison::Equal),
        (Token::Neq, Comparison::NotEqual),
        (Token::Lt, Comparison::Less),
        (Token::LtEq, Comparison::AtMost),
        (Token::Gt, Comparison::Greater),
        (Token::GtEq, Comparison::AtLeast),
    ] {
        if t.eat(&token) {
            return Ok(compare(comparison, t.expect_literal()?));
        }
    }
    let is = t.words("IS");
    let negated = t.words("NOT");
    let condition = if is {
        t.expect_words("NULL")?;
        Condition::IsNull(column)
    } else if t.words("IN") {
        Condition::Any(t.bracketed(|t| Ok(compare(Comparison::Equal, t.expect_literal()?)))?)
    } else if t.words("BETWEEN") {
        let low = compare(Comparison::AtLeast, t.expect_literal()?);
        t.expect_words("AND")?;
        Condition::All(vec![low, compare(Comparison::AtMost, t.expect_literal()?)])
    } else if t.words("LIKE") {
        Condition::Like(column, t.string()?)
    } else {
        return Err(t.unexpected("a comparison"));
    };
    Ok(if negated {
        Condition::Not(Box::new(condition))
    } else {
        condition
    })
}

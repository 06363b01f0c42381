//! A column's definition.

use super::Unreadable;
use super::clause::{self, Clause};
use super::cursor::{Cursor, Parsed};
use super::data_type::{self, ParsedType};
use super::lexer::Token;
use crate::source::mysql::table::{Charset, Origin, PRIMARY, Type};

#[derive(Clone, Debug, PartialEq)]
pub struct ColumnSpec {
    pub name: String,
    pub data_type: Type,
    /// None means the table's.
    pub charset: Option<Charset>,
    pub nullable: bool,
    pub origin: Origin,
    pub default: Initial,
    pub place: Option<Place>,
    /// The column holds fewer values than `data_type` says.
    pub has_unrecorded_limits: bool,
    pub has_unknown_attribute: bool,
}

impl ColumnSpec {
    /// False for a column whose values the server computes.
    pub fn is_written(&self) -> bool {
        self.origin == Origin::Written
    }

    pub fn is_generated(&self) -> bool {
        self.origin == Origin::Generated
    }
}

/// What the existing rows get when a column is added.
#[derive(Clone, Debug, PartialEq)]
pub enum Initial {
    /// NULL where that is allowed, or else the zero of the type.
    Implicit,
    Constant(Literal),
    Computed,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Number(String),
    Text(String),
    Bytes(Vec<u8>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Place {
    First,
    After(String),
}

/// Keys that are declared on the column go to `clauses`.
pub fn definition(mut sql: Cursor, clauses: &mut Vec<Clause>) -> Parsed<ColumnSpec> {
    let mut name = sql.identifier()?;
    while sql.eat_symbol('.') {
        name = sql.identifier()?;
    }
    let serial = sql.at_any(&["SERIAL"]);
    let ParsedType {
        data_type,
        charset,
        has_unrecorded_limits,
    } = data_type::parse(&mut sql)?;
    let legacy = sql.dialect.legacy_timestamps && matches!(data_type, Type::Timestamp(_));
    let default = if legacy { Initial::Computed } else { Initial::Implicit };
    let mut spec = ColumnSpec {
        name,
        data_type,
        charset,
        nullable: !legacy,
        origin: Origin::Written,
        default,
        place: None,
        has_unrecorded_limits,
        has_unknown_attribute: false,
    };
    if serial {
        make_serial(&mut spec, clauses);
    }
    while !sql.is_done() && !sql.at_any(&["PARTITION BY", "REMOVE PARTITIONING"]) {
        let is_known = value_attribute(&mut sql, &mut spec)?
            || constraint(&mut sql, &mut spec, clauses)?
            || skip_neutral_attribute(&mut sql);
        if !is_known {
            spec.has_unknown_attribute = true;
            sql.skip();
        }
    }
    if spec.has_unknown_attribute {
        spec.default = Initial::Computed;
    }
    Ok(spec)
}

/// Consumes an attribute that has no bearing on stored values, if one comes next.
fn skip_neutral_attribute(sql: &mut Cursor) -> bool {
    let without_value = [
        "BINARY",
        "CHECK",
        "ENFORCED",
        "GENERATED ALWAYS",
        "INVISIBLE",
        "NOT ENFORCED",
        "PERSISTENT",
        "STORED",
        "VIRTUAL",
        "VISIBLE",
        "WITHOUT SYSTEM VERSIONING",
    ];
    let has_value = sql.eat_any(&["COLLATE", "COLUMN_FORMAT", "COMMENT", "ON UPDATE", "SRID", "STORAGE"]);
    // Parentheses belong to the attribute before them.
    if has_value || sql.at_symbol('(') {
        sql.skip();
        return true;
    }
    sql.eat_any(&without_value)
}

fn make_serial(spec: &mut ColumnSpec, clauses: &mut Vec<Clause>) {
    spec.nullable = false;
    spec.origin = Origin::Counter;
    clauses.push(Clause::AddKey {
        name: None,
        columns: vec![spec.name.clone()],
    });
}

fn value_attribute(sql: &mut Cursor, spec: &mut ColumnSpec) -> Parsed<bool> {
    if let Some(charset) = charset(sql)? {
        spec.charset = Some(charset);
    } else if sql.eat("DEFAULT") {
        spec.default = default(sql, &spec.data_type)?;
    } else if sql.eat("AUTO_INCREMENT") {
        (spec.origin, spec.nullable) = (Origin::Counter, false);
    } else if sql.eat("AS ROW START") {
        (spec.origin, spec.nullable) = (Origin::RowStart, false);
    } else if sql.eat("AS ROW END") {
        (spec.origin, spec.nullable) = (Origin::RowEnd, false);
    } else if sql.eat("AS") {
        spec.origin = Origin::Generated;
    } else if sql.eat("FIRST") {
        spec.place = Some(Place::First);
    } else if sql.eat("AFTER") {
        spec.place = Some(Place::After(sql.identifier()?));
    } else {
        return Ok(false);
    }
    Ok(true)
}

fn constraint(sql: &mut Cursor, spec: &mut ColumnSpec, clauses: &mut Vec<Clause>) -> Parsed<bool> {
    let columns = vec![spec.name.clone()];
    if sql.eat("NOT NULL") {
        spec.nullable = false;
    } else if sql.eat("NULL") {
        spec.nullable = true;
    } else if sql.eat("SERIAL DEFAULT VALUE") {
        make_serial(spec, clauses);
    } else if sql.eat_any(&["UNIQUE KEY", "UNIQUE"]) {
        clauses.push(Clause::AddKey { name: None, columns });
    } else if sql.eat_any(&["PRIMARY KEY", "KEY"]) {
        clauses.push(Clause::AddKey {
            name: Some(PRIMARY.to_owned()),
            columns,
        });
    } else if sql.eat("WITH SYSTEM VERSIONING") {
        clauses.push(Clause::Versioning(true));
    } else if sql.eat("REFERENCES") {
        // MySQL ignores this before release 9. The key then lasts only until the catalog is read.
        clauses.extend(clause::references(sql, None, columns)?);
    } else {
        return Ok(false);
    }
    Ok(true)
}

/// Consumes a character set or a collation, if one comes next and implies a character set.
pub fn charset(sql: &mut Cursor) -> Parsed<Option<Charset>> {
    let mut ahead = *sql;
    let charset = if ahead.eat_any(&["CHARACTER SET", "CHAR SET", "CHARSET"]) {
        match ahead.option_value()?.as_str() {
            "default" => return Err(Unreadable::new("the character set is given as DEFAULT")),
            name => Some(Charset::named(name)),
        }
    } else if ahead.eat("COLLATE") {
        Charset::of_collation(&ahead.option_value()?)
    } else {
        None
    };
    if charset.is_some() {
        *sql = ahead;
    }
    Ok(charset)
}

fn default(sql: &mut Cursor, data_type: &Type) -> Parsed<Initial> {
    if !sql.at_symbol('(') {
        return Ok(literal(sql, data_type));
    }
    let mut inside = sql.group()?;
    let initial = literal(&mut inside, data_type);
    // Outside strict mode an expression is clipped to fit. `fill` checks that only for integers and strings.
    let is_range_checked = data_type.as_integer().is_some() || data_type.has_charset() || *data_type == Type::Json;
    let is_verbatim = inside.is_done() && (sql.dialect.mode.is_strict || is_range_checked);
    Ok(if is_verbatim { initial } else { Initial::Computed })
}

fn literal(sql: &mut Cursor, data_type: &Type) -> Initial {
    if sql.eat("NULL") {
        return Initial::Implicit;
    }
    for (keyword, number) in [("TRUE", "1"), ("FALSE", "0")] {
        if sql.eat(keyword) {
            return Initial::Constant(Literal::Number(number.to_owned()));
        }
    }
    let sign = if sql.eat_symbol('-') { "-" } else { "" };
    sql.eat_symbol('+');
    // Other introducers change what the bytes of the text mean.
    let has_charset_introducer = sql.eat_any(&["N", "_utf8", "_utf8mb3", "_utf8mb4"]);
    let has_type_introducer = match data_type {
        Type::Date => sql.eat("DATE"),
        Type::Time(_) => sql.eat("TIME"),
        Type::DateTime(_) | Type::Timestamp(_) => sql.eat("TIMESTAMP"),
        _ => false,
    };
    let introduced = has_charset_introducer || has_type_introducer;
    let start = *sql;
    sql.skip();
    match start.peek() {
        Some(Token::Number(digits)) => Initial::Constant(Literal::Number(format!("{sign}{digits}"))),
        Some(Token::Bytes(bytes)) if sign.is_empty() && !introduced => Initial::Constant(Literal::Bytes(bytes.clone())),
        Some(Token::Text(text)) if sign.is_empty() => {
            let mut text = text.clone();
            while let Some(Token::Text(more)) = sql.peek() {
                text.push_str(more);
                sql.skip();
            }
            let is_verbatim = sql.dialect.mode.has_plain_strings && (text.is_ascii() || !has_charset_introducer);
            if is_verbatim {
                Initial::Constant(Literal::Text(text))
            } else {
                Initial::Computed
            }
        }
        _ => Initial::Computed,
    }
}

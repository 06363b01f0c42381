//! Parses CREATE, DROP, TRUNCATE and ALTER.

use sqlparser::tokenizer::Token;

use super::partitions::{PartitionChange, parse_partition_change, parse_partitioning};
use super::tokens::Tokens;
use super::{
    Aggregation, Alteration, ColumnChange, ColumnSpec, DefaultValue, Definition, FrontendRole, IndexSpec, Model,
    Position, RollupSpec, SystemChange, TableBody, TableSpec,
};
use crate::error::{DorisError, Outcome, doris_error, require};
use crate::value::Type;

pub fn definition(t: &mut Tokens) -> Outcome<Definition> {
    Ok(if t.words("CREATE DATABASE") {
        Definition::CreateDatabase {
            if_not_exists: t.words("IF NOT EXISTS"),
            name: t.name()?,
        }
    } else if t.words("DROP DATABASE") {
        let definition = Definition::DropDatabase {
            if_exists: t.words("IF EXISTS"),
            name: t.name()?,
        };
        t.words("FORCE");
        definition
    } else if t.words("CREATE TABLE") {
        let if_not_exists = t.words("IF NOT EXISTS");
        let name = t.table_name()?;
        let body = if t.words("LIKE") {
            TableBody::Like {
                model: t.table_name()?,
                includes_rollups: t.words("WITH ROLLUP"),
            }
        } else {
            TableBody::Spelled(Box::new(table(t)?))
        };
        Definition::CreateTable {
            name,
            if_not_exists,
            body,
        }
    } else if t.words("DROP TABLE") {
        Definition::DropTable {
            if_exists: t.words("IF EXISTS"),
            name: t.table_name()?,
            force: t.words("FORCE"),
        }
    } else if t.words("TRUNCATE TABLE") {
        let table = t.table_name()?;
        if t.words("PARTITION") || t.words("PARTITIONS") {
            Definition::ChangePartitions(table, PartitionChange::Truncate(t.bracketed(Tokens::name)?))
        } else {
            Definition::Truncate(table)
        }
    } else if t.words("ALTER TABLE") {
        let table = t.table_name()?;
        match parse_partition_change(t)? {
            Some(change) => Definition::ChangePartitions(table, change),
            None => Definition::AlterTable(table, alteration(t)?),
        }
    } else if t.words("ALTER SYSTEM") {
        let node = |t: &mut Tokens| {
            let text = t.string()?;
            text.parse()
                .map_err(|_| doris_error!("Invalid host port: {text}; a host name is not implemented in doris-sim"))
        };
        Definition::AlterSystem(system_change(t)?, t.list(node)?)
    } else {
        return Err(t.unexpected("a statement"));
    })
}

fn system_change(t: &mut Tokens) -> Outcome<SystemChange> {
    require!(
        !t.words("DROP BACKEND"),
        "It is highly NOT RECOMMENDED to use DROP BACKEND stmt. If you insist, use DROPP instead of DROP"
    );
    let changes = [
        ("ADD BACKEND", SystemChange::AddBackend),
        ("DECOMMISSION BACKEND", SystemChange::DecommissionBackend),
        ("DROPP BACKEND", SystemChange::DropBackend),
        ("ADD FOLLOWER", SystemChange::AddFrontend(FrontendRole::Follower)),
        ("ADD OBSERVER", SystemChange::AddFrontend(FrontendRole::Observer)),
        ("DROP FOLLOWER", SystemChange::DropFrontend(FrontendRole::Follower)),
        ("DROP OBSERVER", SystemChange::DropFrontend(FrontendRole::Observer)),
    ];
    let found = changes.into_iter().find(|(words, _)| t.words(words));
    found
        .map(|(_, change)| change)
        .ok_or_else(|| t.unexpected("a node to add or drop"))
}

fn table(t: &mut Tokens) -> Outcome<TableSpec> {
    let mut columns = Vec::new();
    let mut indexes = Vec::new();
    t.bracketed(|t| {
        match t.after("INDEX", parse_index)? {
            Some(index) => indexes.push(index),
            None => columns.push(column(t)?),
        }
        Ok(())
    })?;
    if t.words("ENGINE") {
        t.expect(&Token::Eq)?;
        t.expect_words("OLAP")?;
    }
    let model = [
        ("UNIQUE KEY", Model::Unique),
        ("DUPLICATE KEY", Model::Duplicate),
        ("AGGREGATE KEY", Model::Aggregate),
    ]
    .into_iter()
    .find(|(words, _)| t.words(words));
    let key = model
        .map(|(_, model)| t.bracketed(Tokens::name).map(|names| (model, names)))
        .transpose()?;
    let comment = decode_backslashes(&t.after("COMMENT", Tokens::read_raw_string)?.unwrap_or_default());
    let partition = parse_partitioning(t)?;
    let hash = t
        .after("DISTRIBUTED BY HASH", |t| t.bracketed(Tokens::name))?
        .unwrap_or_default();
    t.words("DISTRIBUTED BY RANDOM");
    let buckets = if t.words("BUCKETS AUTO") {
        None
    } else {
        Some(t.after("BUCKETS", Tokens::count)?.unwrap_or(10))
    };
    let rollups = t.after("ROLLUP", |t| t.bracketed(parse_rollup))?.unwrap_or_default();
    Ok(TableSpec {
        columns,
        indexes,
        key,
        comment,
        partition,
        hash,
        buckets,
        rollups,
        properties: properties(t)?,
    })
}

/// Decodes the escapes that start with a backslash. A doubled quote stays doubled.
fn decode_backslashes(raw: &str) -> String {
    let mut decoded = String::new();
    let mut characters = raw.chars();
    while let Some(character) = characters.next() {
        if character != '\\' {
            decoded.push(character);
            continue;
        }
        match characters.next() {
            Some('n') => decoded.push('\n'),
            Some('t') => decoded.push('\t'),
            Some('r') => decoded.push('\r'),
            Some('b') => decoded.push('\x08'),
            Some('0') => decoded.push('\0'),
            Some('Z') => decoded.push('\x1A'),
            Some(wildcard @ ('_' | '%')) => decoded.extend(['\\', wildcard]),
            other => decoded.extend(other),
        }
    }
    decoded
}

fn parse_index(t: &mut Tokens) -> Outcome<IndexSpec> {
    let name = t.name()?;
    t.expect(&Token::LParen)?;
    let column = t.name()?;
    t.expect(&Token::RParen)?;
    t.expect_words("USING INVERTED")?;
    Ok(IndexSpec { name, column })
}

fn parse_rollup(t: &mut Tokens) -> Outcome<RollupSpec> {
    Ok(RollupSpec {
        name: t.name()?,
        columns: t.bracketed(Tokens::name)?,
    })
}

fn properties(t: &mut Tokens) -> Outcome<Vec<(String, String)>> {
    Ok(t.after("PROPERTIES", |t| t.bracketed(parse_property))?
        .unwrap_or_default())
}

pub fn parse_property(t: &mut Tokens) -> Outcome<(String, String)> {
    let key = t.string()?;
    t.expect(&Token::Eq)?;
    Ok((key, t.string()?))
}

fn column(t: &mut Tokens) -> Outcome<ColumnSpec> {
    let name = t.name()?;
    let ty = column_type(t)?;
    let key = t.words("KEY");
    let aggregation = Aggregation::ALL
        .into_iter()
        .find(|function| t.words(function.get_name()));
    let nullable = t.words("NULL") || !t.words("NOT NULL");
    let stated_default = t.after("DEFAULT", default_value)?;
    require!(
        nullable || stated_default != Some(None),
        "Can not set null default value to non nullable column: {name}"
    );
    let default = stated_default.flatten();
    let on_update = t.after("ON UPDATE", default_value)?.flatten();
    let updates_to_default = on_update.is_some();
    require!(
        !updates_to_default || (on_update == default && matches!(default, Some(DefaultValue::CurrentTimestamp { .. }))),
        "You must set the default value of the column[{name}] to CURRENT_TIMESTAMP when using \
         'ON UPDATE CURRENT_TIMESTAMP'."
    );
    // Doris decodes no escape here, and removes every backslash.
    let comment = t
        .after("COMMENT", Tokens::read_raw_string)?
        .unwrap_or_default()
        .replace('\\', "");
    Ok(ColumnSpec {
        name,
        ty,
        key,
        aggregation,
        nullable,
        default,
        updates_to_default,
        comment,
    })
}

fn default_value(t: &mut Tokens) -> Outcome<Option<DefaultValue>> {
    Ok(if t.words("NULL") {
        None
    } else if t.words("CURRENT_TIMESTAMP") {
        Some(DefaultValue::CurrentTimestamp {
            precision: arguments(t)?.first().copied(),
        })
    } else if t.words("CURRENT_DATE") {
        Some(DefaultValue::CurrentDate)
    } else {
        // Older releases reject a bare number. Newer ones do not decode escapes here.
        Some(DefaultValue::Text(t.read_raw_string()?))
    })
}

fn arguments(t: &mut Tokens) -> Outcome<Vec<u64>> {
    if *t.peek(0) == Token::LParen {
        t.bracketed(Tokens::count)
    } else {
        Ok(Vec::new())
    }
}

pub fn type_name(text: &str) -> Outcome<Type> {
    Tokens::parse(text, column_type)
}

pub(super) fn column_type(t: &mut Tokens) -> Outcome<Type> {
    let name = t.name()?.to_uppercase();
    Ok(match (name.as_str(), arguments(t)?.as_slice()) {
        ("BOOLEAN", []) => Type::Boolean,
        ("TINYINT", [] | [_]) => Type::TINYINT,
        ("SMALLINT", [] | [_]) => Type::Integer { bits: 16 },
        ("INT" | "INTEGER", [] | [_]) => Type::Integer { bits: 32 },
        ("BIGINT", [] | [_]) => Type::BIGINT,
        ("LARGEINT", [] | [_]) => Type::Integer { bits: 128 },
        ("FLOAT", []) => Type::Float,
        ("DOUBLE", []) => Type::Double,
        ("DECIMAL" | "DECIMALV3", []) => decimal(38, 9)?,
        ("DECIMAL" | "DECIMALV3", &[precision]) => decimal(precision, 0)?,
        ("DECIMAL" | "DECIMALV3", &[precision, scale]) => decimal(precision, scale)?,
        ("DATE" | "DATEV2", []) => Type::Date,
        ("DATETIME" | "DATETIMEV2", []) => Type::DateTime { scale: 0 },
        ("DATETIME" | "DATETIMEV2", &[scale]) => {
            require!(
                scale <= 6,
                "Scale of Datetime/Time must between 0 and 6. Scale was set to: {scale}"
            );
            Type::DateTime { scale: scale as u8 }
        }
        ("CHAR" | "CHARACTER", [] | [0]) => Type::Char { bytes: 1 },
        ("CHAR" | "CHARACTER", &[bytes]) => Type::Char {
            bytes: length("CHAR", bytes, 255)?,
        },
        ("VARCHAR", [] | [0]) => Type::VARCHAR,
        ("VARCHAR", &[bytes]) => Type::Varchar {
            bytes: length("VARCHAR", bytes, 65_533)?,
        },
        ("STRING" | "TEXT", []) => Type::String,
        ("JSON" | "JSONB", []) => Type::Json,
        ("TIME", _) => return Err(doris_error!("Time type is not supported for olap table")),
        _ => return Err(DorisError::not_implemented(format_args!("the column type {name}"))),
    })
}

fn decimal(precision: u64, scale: u64) -> Outcome<Type> {
    require!(
        (1..=38).contains(&precision),
        "Precision of decimal must between 1 and 38. Precision was set to: {precision}"
    );
    require!(
        scale <= precision,
        "Scale of decimal must be smaller than precision. Scale is {scale} and precision is {precision}"
    );
    Ok(Type::Decimal {
        precision: precision as u8,
        scale: scale as u8,
    })
}

fn length(name: &str, bytes: u64, most: u64) -> Outcome<u32> {
    require!(bytes <= most, "{name} size must be <= {most}: {bytes}");
    Ok(bytes as u32)
}

fn alteration(t: &mut Tokens) -> Outcome<Alteration> {
    Ok(if t.words("RENAME COLUMN") {
        Alteration::RenameColumn {
            from: t.name()?,
            to: t.name()?,
        }
    } else if t.words("RENAME") {
        Alteration::Rename(t.name()?)
    } else if t.words("ADD ROLLUP") {
        Alteration::AddRollup(parse_rollup(t)?)
    } else if t.words("MODIFY COMMENT") {
        Alteration::Comment(t.read_raw_string()?)
    } else if t.words("REPLACE WITH TABLE") {
        let with = t.name()?;
        let swap = match properties(t)?.as_slice() {
            [] => true,
            [(key, value)] if key == "swap" => value.eq_ignore_ascii_case("true"),
            other => return Err(doris_error!("Unknown properties: {other:?}")),
        };
        Alteration::Replace { with, swap }
    } else {
        Alteration::Columns(t.list(column_changes)?.into_iter().flatten().collect())
    })
}

fn column_changes(t: &mut Tokens) -> Outcome<Vec<ColumnChange>> {
    let change = if t.words("ADD COLUMN") {
        if *t.peek(0) == Token::LParen {
            return t.bracketed(|t| Ok(ColumnChange::Add(parse_altered_column(t)?, None)));
        }
        ColumnChange::Add(parse_altered_column(t)?, position(t)?)
    } else if t.words("DROP COLUMN") {
        ColumnChange::Drop(t.name()?)
    } else if t.words("MODIFY COLUMN") {
        if matches!(t.peek(1), Token::Word(word) if word.value.eq_ignore_ascii_case("COMMENT")) {
            let column = t.name()?;
            t.expect_words("COMMENT")?;
            ColumnChange::Comment {
                column,
                comment: t.read_raw_string()?,
            }
        } else {
            ColumnChange::Modify(parse_altered_column(t)?, position(t)?)
        }
    } else if t.words("ORDER BY") {
        ColumnChange::Order(t.bracketed(Tokens::name)?)
    } else {
        return Err(t.unexpected("a change to the table"));
    };
    Ok(vec![change])
}

/// Before Doris 4, ALTER TABLE has a parser of its own, which lacks `ON UPDATE`.
fn parse_altered_column(t: &mut Tokens) -> Outcome<ColumnSpec> {
    let spec = column(t)?;
    require!(
        !spec.updates_to_default,
        "Syntax error in line 1:\nEncountered: ON\nExpected: COMMENT"
    );
    Ok(spec)
}

fn position(t: &mut Tokens) -> Outcome<Option<Position>> {
    if t.words("FIRST") {
        Ok(Some(Position::First))
    } else {
        t.after("AFTER", |t| t.name().map(Position::After))
    }
}

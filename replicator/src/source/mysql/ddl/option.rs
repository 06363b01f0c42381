//! Table options.

use super::clause::Clause;
use super::column;
use super::cursor::{Cursor, Parsed};
use crate::source::mysql::engine::Engine;
use crate::source::mysql::table::Charset;

/// Options that take a value and change no rows.
const NEUTRAL_OPTIONS: &[&str] = &[
    "ALGORITHM",
    "AUTOEXTEND_SIZE",
    "AUTO_INCREMENT",
    "AVG_ROW_LENGTH",
    "CHECKSUM",
    "COLLATE",
    "COMMENT",
    "COMPRESSION",
    "DATA DIRECTORY",
    "DELAY_KEY_WRITE",
    "ENCRYPTED",
    "ENCRYPTION",
    "ENCRYPTION_KEY_ID",
    "INDEX DIRECTORY",
    "KEY_BLOCK_SIZE",
    "LOCK",
    "MAX_ROWS",
    "MIN_ROWS",
    "PACK_KEYS",
    "PAGE_CHECKSUM",
    "PAGE_COMPRESSED",
    "PAGE_COMPRESSION_LEVEL",
    "ROW_FORMAT",
    "SECONDARY_ENGINE",
    "STATS_AUTO_RECALC",
    "STATS_PERSISTENT",
    "STATS_SAMPLE_PAGES",
    "TABLESPACE",
    "TRANSACTIONAL",
];

/// Phrases that take no value and change no rows.
const NEUTRAL_PHRASES: &[&str] = &[
    "DEFAULT",
    "DISABLE KEYS",
    "ENABLE KEYS",
    "FORCE",
    "REMOVE PARTITIONING",
    "WITH VALIDATION",
    "WITHOUT VALIDATION",
];

/// The engines that store every value exactly as it is copied in.
const LOSSLESS_ENGINES: &[&str] = &["innodb", "myisam", "aria", "rocksdb"];

pub fn parse_create_options(options: Cursor, clauses: &mut Vec<Clause>) -> Parsed<()> {
    clauses.extend(find_charset(options)?.map(Clause::DefaultCharset));
    clauses.extend(
        { options }
            .skip_past("WITH SYSTEM VERSIONING")
            .then_some(Clause::Versioning(true)),
    );
    let mut engine_option = options;
    if !engine_option.skip_past("ENGINE") {
        return Ok(());
    }
    let mut engine = Engine::parse(&engine_option.option_value()?);
    let mut union_option = options;
    if let Engine::Merge(members) = &mut engine
        && union_option.skip_past("UNION")
    {
        union_option.eat_symbol('=');
        *members = union_option
            .group()?
            .items()
            .map(|mut item| item.table_name())
            .collect::<Parsed<_>>()?;
    }
    clauses.push(Clause::Engine(engine));
    Ok(())
}

/// An option that is not known to leave the rows alone counts as moving them.
pub fn parse_alter_options(mut sql: Cursor, clauses: &mut Vec<Clause>) -> Parsed<()> {
    while !sql.is_done() && !sql.at_any(&["PARTITION BY"]) {
        if let Some(charset) = column::charset(&mut sql)? {
            clauses.push(Clause::DefaultCharset(charset));
        } else if sql.eat("WITH SYSTEM VERSIONING") {
            clauses.push(Clause::Versioning(true));
        } else if sql.eat_any(&["STORAGE ENGINE", "ENGINE"]) {
            let name = sql.option_value()?;
            clauses.push(Clause::Engine(Engine::parse(&name)));
            if !LOSSLESS_ENGINES.contains(&name.as_str()) {
                clauses.push(Clause::MoveRows { other: None });
            }
        } else if sql.eat_any(NEUTRAL_OPTIONS) {
            sql.eat_symbol('=');
            sql.skip();
        } else if !sql.eat_any(NEUTRAL_PHRASES) {
            clauses.push(Clause::MoveRows { other: None });
            sql.skip();
        }
    }
    Ok(())
}

/// The character set that a list of options names, outright or through a collation.
pub fn find_charset(mut sql: Cursor) -> Parsed<Option<Charset>> {
    let mut found = None;
    while !sql.is_done() {
        match column::charset(&mut sql)? {
            Some(charset) => found = Some(charset),
            None => sql.skip(),
        }
    }
    Ok(found)
}

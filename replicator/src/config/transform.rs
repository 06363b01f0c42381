//! Transform rules as the file gives them. Their expressions are compiled elsewhere.

use cdcbench_pipeline_config::units::{parse_choice, split_items};
use cdcbench_pipeline_config::{Block, FLINK_ONLY, ParseResult};

use super::pattern::TablePattern;

#[derive(Debug, Clone)]
pub struct Transform {
    /// Where the rule starts in the file.
    pub line: usize,
    pub tables: TablePattern,
    /// A select list, with Flink's `\*` already turned into `*`.
    pub projection: Option<Sql>,
    pub filter: Option<Sql>,
    /// Empty keeps the source's key.
    pub primary_keys: Vec<String>,
    /// The file vouches that no two rows share `primary_keys`, though no unique key of the source says so.
    pub primary_keys_are_unique: bool,
    /// Deletes become upserts of the old row.
    pub soft_delete: bool,
}

/// A piece of SQL, and its line for errors.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Sql {
    pub text: String,
    pub line: usize,
}

impl Transform {
    pub(super) fn read(mut block: Block) -> ParseResult<Self> {
        let keys = |text: &str| Ok(split_items(text).map(|key| key.trim_matches('`').to_owned()).collect());
        let converter = |text: &str| parse_choice(text, &[("SOFT_DELETE", true)]);
        let unescape_star = |sql: Sql| match sql.text.strip_prefix(r"\*") {
            Some(rest) => Sql {
                text: format!("*{rest}"),
                ..sql
            },
            None => sql,
        };
        let rule = Self {
            line: block.line,
            tables: block.required("source-table", TablePattern::parse)?,
            projection: sql(&mut block, "projection")?.map(unescape_star),
            filter: sql(&mut block, "filter")?,
            primary_keys: block.value("primary-keys", keys)?.unwrap_or_default(),
            primary_keys_are_unique: block.flag("primary-keys-are-unique")?.unwrap_or(false),
            soft_delete: block.value("converter-after-transform", converter)?.unwrap_or(false),
        };
        block.take("description");
        block.ignore(
            &["partition-keys", "table-options"],
            "Flink CDC's Doris sink does not use it either",
        );
        block.ignore(&["table-options.delimiter"], FLINK_ONLY);
        block.finish()?;
        Ok(rule)
    }
}

fn sql(block: &mut Block, key: &'static str) -> ParseResult<Option<Sql>> {
    let Some(entry) = block.take(key) else { return Ok(None) };
    let text = block.convert(&entry, |text| Ok(text.trim().to_owned()))?;
    Ok((!text.is_empty()).then_some(Sql { text, line: entry.line }))
}

//! An `INSERT` statement, read as far as it copies columns from tables.

use std::ops::Range;

use super::table::{read_last_name, read_name_list};
use crate::stages::adapter::{SqlStatement, SqlToken};

/// Functions that change how a value is written, and are meant to keep it.
const CONVERSIONS: [&str; 5] = ["CAST", "TO_BASE64", "TO_DATE", "TO_TIMESTAMP", "TO_TIMESTAMP_LTZ"];

#[derive(Clone, Debug)]
pub(super) struct Insert {
    pub line: u64,
    /// Without comments and hints.
    pub text: String,
    pub sink_name: String,
    /// Empty if it fills every column in order.
    pub column_names: Vec<String>,
    /// The branches of its `UNION ALL`. `None` unless each reads one table.
    pub selections: Option<Vec<Selection>>,
}

#[derive(Clone, Debug)]
pub(super) struct Selection {
    pub source_name: String,
    pub items: Vec<SelectItem>,
    /// Whether a clause such as `WHERE` or `GROUP BY` follows the table.
    pub has_clauses: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum SelectItem {
    AllColumns,
    /// Also within one of [`CONVERSIONS`].
    Column(String),
    Literal(String),
    Expression,
}

impl Insert {
    /// `start` is the index of `INSERT`.
    pub fn parse(statement: &SqlStatement, start: usize) -> Result<Self, String> {
        let (sink_name, name_range) = read_last_name(statement, start + 2)?;
        let column_list = statement.find_parenthesized(name_range.end);
        let column_list = column_list.filter(|list| !statement.has_keywords_at(list.start, &["SELECT"]));
        let (column_names, query_start) = match column_list {
            Some(list) => (read_name_list(statement, name_range.end), list.end + 1),
            None => (Vec::new(), name_range.end),
        };
        let branches = split_branches(statement, query_start).into_iter();
        Ok(Self {
            line: statement.line,
            text: statement
                .replace_ranges(vec![(0..start, String::new())])
                .trim()
                .to_owned(),
            sink_name,
            column_names,
            selections: branches.map(|branch| parse_selection(statement, branch)).collect(),
        })
    }
}

fn split_branches(statement: &SqlStatement, mut start: usize) -> Vec<Range<usize>> {
    const SEPARATOR: [&str; 2] = ["UNION", "ALL"];
    let end = statement.tokens.len();
    let mut branches = Vec::new();
    while let Some(next_start) = statement.find_keywords_in(start..end, &SEPARATOR) {
        branches.push(start..next_start - SEPARATOR.len());
        start = next_start;
    }
    branches.push(start..end);
    branches
}

fn parse_selection(statement: &SqlStatement, branch: Range<usize>) -> Option<Selection> {
    let from_end = statement.find_keywords_in(branch.clone(), &["FROM"])?;
    let (source_name, name_range) = read_last_name(statement, from_end).ok()?;
    let rest = statement.tokens.get(name_range.end..branch.end)?;
    let has_join = rest.iter().any(|token| token.is_keyword("JOIN"))
        || rest.iter().take(3).any(|token| token.is_symbol(","))
        || rest.first().is_some_and(|token| token.is_symbol("("));
    if has_join || !statement.has_keywords_at(branch.start, &["SELECT"]) {
        return None;
    }
    let is_alias = match rest {
        [] | [_] => true,
        [keyword, _] => keyword.is_keyword("AS"),
        _ => false,
    };
    let items = statement.split_list(branch.start + 1..from_end - 1).into_iter();
    Some(Selection {
        source_name,
        items: items.map(|item| parse_item(&statement.tokens[item])).collect(),
        has_clauses: !is_alias || statement.has_keywords_at(branch.start + 1, &["DISTINCT"]),
    })
}

fn parse_item(tokens: &[SqlToken]) -> SelectItem {
    let is_operator = |token: &SqlToken| matches!(token, SqlToken::Symbol(symbol) if !"(,)".contains(symbol.as_str()));
    match tokens {
        [star] if star.is_symbol("*") => SelectItem::AllColumns,
        [SqlToken::Text(text)] | [SqlToken::Text(text), _] => SelectItem::Literal(text.clone()),
        [null] if null.is_keyword("NULL") => SelectItem::Expression,
        [SqlToken::Word(name) | SqlToken::QuotedName(name)] => SelectItem::Column(name.clone()),
        [column, alias] if column.get_name().is_some() && alias.get_name().is_some() => parse_item(&tokens[..1]),
        [expression @ .., keyword, _] if keyword.is_keyword("AS") => parse_item(expression),
        [_, dot, rest @ ..] if dot.is_symbol(".") => parse_item(rest),
        [function, _, column, rest @ ..]
            if CONVERSIONS.iter().any(|name| function.is_keyword(name)) && !rest.iter().any(is_operator) =>
        {
            parse_item(std::slice::from_ref(column))
        }
        _ => SelectItem::Expression,
    }
}

//! Rules that change the columns and rows of source tables.

use std::cell::RefCell;

use sqlparser::ast::{Expr, SelectItem};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::pattern::Selector;
use super::translate::{Site, Translator};
use super::{Obstacle, Output, Skipped, SourceQuery};
use crate::server::{Table, find_name};

#[derive(Clone)]
pub struct Transform {
    pub tables: Selector,
    pub projection: Projection,
    pub filter: Option<Filter>,
    /// Names of target columns. `None` keeps the source's key.
    pub primary_keys: Option<Vec<String>>,
    /// A deleted row is written once more, and stays in the target.
    pub soft_delete: bool,
}

/// The target's columns. The default is every source column, unchanged.
#[derive(Clone)]
pub struct Projection {
    has_wildcard: bool,
    named_columns: Vec<(String, Expr)>,
}

impl Default for Projection {
    fn default() -> Self {
        Self {
            has_wildcard: true,
            named_columns: Vec::new(),
        }
    }
}

impl Projection {
    /// `text` is a SELECT list in Flink's SQL. A leading wildcard may be escaped as `\*`.
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.strip_prefix('\\').unwrap_or(text);
        let mut has_wildcard = false;
        let mut named_columns = Vec::new();
        for item in parse_all(text, |parser| parser.parse_projection())? {
            match item {
                SelectItem::Wildcard(_) => has_wildcard = true,
                SelectItem::ExprWithAlias { expr, alias } => named_columns.push((alias.value, expr)),
                SelectItem::UnnamedExpr(Expr::Identifier(name)) => {
                    named_columns.push((name.value.clone(), Expr::Identifier(name)));
                }
                other => return Err(format!("an expression needs a name, so add AS and one: `{other}`")),
            }
        }
        Ok(Self {
            has_wildcard,
            named_columns,
        })
    }
}

/// The condition that a source row must meet to be in the target.
#[derive(Clone)]
pub struct Filter(Expr);

impl Filter {
    /// `text` is an expression in Flink's SQL.
    pub fn parse(text: &str) -> Result<Self, String> {
        parse_all(text, |parser| parser.parse_expr()).map(Self)
    }
}

fn parse_all<T>(text: &str, parse: impl Fn(&mut Parser<'_>) -> Result<T, ParserError>) -> Result<T, String> {
    let parsed = Parser::new(&GenericDialect).try_with_sql(text).and_then(|mut parser| {
        let value = parse(&mut parser)?;
        parser.expect_token(&Token::EOF)?;
        Ok(value)
    });
    parsed.map_err(|error| error.to_string())
}

impl Transform {
    fn redefines(&self, column: &str) -> bool {
        find_name(
            self.projection.named_columns.iter().map(|(name, _)| name.as_str()),
            column,
        )
        .is_some()
    }

    /// The output that is `source_column` unchanged.
    pub(super) fn name_of(&self, source_column: &str) -> Option<String> {
        let is_it =
            |expr: &Expr| matches!(expr, Expr::Identifier(name) if name.value.eq_ignore_ascii_case(source_column));
        let starred =
            (self.projection.has_wildcard && !self.redefines(source_column)).then(|| source_column.to_owned());
        starred.or_else(|| {
            self.projection
                .named_columns
                .iter()
                .find(|(_, expr)| is_it(expr))
                .map(|(name, _)| name.clone())
        })
    }

    pub(super) fn is_in_primary_keys(&self, source_column: &str) -> bool {
        let Some(name) = self.name_of(source_column) else {
            return false;
        };
        self.primary_keys
            .iter()
            .flatten()
            .any(|key| key.eq_ignore_ascii_case(&name))
    }

    pub(super) fn build_query(&self, site: Site<'_>) -> Result<SourceQuery, String> {
        let mut query = SourceQuery::whole(site.table);
        query
            .outputs
            .retain(|output| self.projection.has_wildcard && !self.redefines(&output.name));
        for (name, expr) in &self.projection.named_columns {
            let expression = normalize_expression(expr, site.table);
            match output(site, name, expr) {
                Ok(output) => query.outputs.push(Output { expression, ..output }),
                Err(obstacle) => query.skipped.push(Skipped {
                    name: name.clone(),
                    expression,
                    obstacle,
                }),
            }
        }
        let spelled = |name: String| {
            find_name(query.outputs.iter().map(|output| output.name.as_str()), &name)
                .map(|at| query.outputs[at].name.clone())
        };
        let key: Option<Vec<_>> = match &self.primary_keys {
            Some(names) => names.iter().cloned().map(spelled).collect(),
            None => query
                .key
                .iter()
                .map(|name| spelled(self.name_of(name).unwrap_or_else(|| name.clone())))
                .collect(),
        };
        let ambiguities = RefCell::default();
        let translator = Translator::new(site, &ambiguities).with_computed_columns(&self.projection.named_columns);
        let filter = self.filter.as_ref().map(|filter| translator.condition(&filter.0));
        let filter = filter
            .transpose()
            .map_err(|obstacle| format!("the filter of {}: {obstacle}", query.table))?;
        Ok(SourceQuery {
            key: key.unwrap_or_default(),
            filter,
            filter_ambiguities: ambiguities.into_inner(),
            has_wildcard: self.projection.has_wildcard,
            soft_delete: self.soft_delete,
            ..query
        })
    }
}

/// The text of `expr`, whatever its spacing, the quoting and case of its columns, and the case of its functions.
fn normalize_expression(expr: &Expr, table: &Table) -> String {
    let text = expr.to_string();
    let Ok(tokens) = Tokenizer::new(&GenericDialect, &text).with_unescape(false).tokenize() else {
        return text;
    };
    let normalize_token = |(index, token): (usize, &Token)| {
        let Token::Word(word) = token else {
            return token.to_string();
        };
        let is_function = tokens.get(index + 1) == Some(&Token::LParen);
        match table.position(&word.value) {
            _ if is_function => word.value.to_ascii_uppercase(),
            Some(position) => table.columns[position].name.clone(),
            None => word.value.clone(),
        }
    };
    tokens.iter().enumerate().map(normalize_token).collect()
}

fn output(site: Site<'_>, name: &str, expr: &Expr) -> Result<Output, Obstacle> {
    if let Expr::Identifier(column) = expr
        && let Some(column) = site.table.position(&column.value).map(|at| &site.table.columns[at])
    {
        return Ok(Output::new(name, column.sql.clone(), column.kind));
    }
    let ambiguities = RefCell::default();
    let translator = Translator::new(site, &ambiguities);
    match translator.translate(expr) {
        Ok(value) => Ok(Output {
            ambiguities: ambiguities.take(),
            ..Output::new(name, value.sql, value.kind)
        }),
        Err(Obstacle::Unrepeatable) => {
            let after = |event| translator.with_event(event).translate(expr);
            let inserted = after("+I")?;
            let by_event = Some([after("+U")?.sql, after("-U")?.sql, after("-D")?.sql]);
            Ok(Output {
                by_event,
                ..Output::new(name, inserted.sql, inserted.kind)
            })
        }
        Err(obstacle) => Err(obstacle),
    }
}

//! A rule's projection and filter, from text to code.

use sqlparser::ast::{Expr, SelectItem};
use sqlparser::dialect::GenericDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

use super::expr::{Code, Compiled, Compiler, Inputs, Named, Node, position};
use crate::config::{Pipeline, Sql, Transform};
use crate::model::TableSchema;

const MOST_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Program {
    pub outputs: Vec<Named>,
    pub filter: Option<(Code<bool>, Inputs)>,
    /// What the rule names, as opposed to what a star brings along.
    pub named: Inputs,
}

impl Program {
    /// The error starts with the line of the pipeline file.
    pub fn compile(pipeline: &Pipeline, rule: &Transform, table: Option<&TableSchema>) -> Compiled<Self> {
        let located = |key: &str, sql: &Sql, cause: String| format!("line {}: `{key}`: {cause}", sql.line);
        let mut program = Self::default();
        match &rule.projection {
            Some(sql) => program
                .project(pipeline, sql, table)
                .map_err(|cause| located("projection", sql, cause))?,
            None => program.star(table),
        }
        if let Some(sql) = &rule.filter {
            let mut compiler = Compiler::new(pipeline, table, &program.outputs);
            let filter = parse(sql, |parser| parser.parse_expr()).and_then(|filter| compiler.truth(&filter));
            let (filter, inputs) = (filter.map_err(|cause| located("filter", sql, cause))?, compiler.inputs);
            program.named.add(&inputs);
            program.filter = Some((filter, inputs));
        }
        Ok(program)
    }

    fn project(&mut self, pipeline: &Pipeline, sql: &Sql, table: Option<&TableSchema>) -> Compiled<()> {
        for item in parse(sql, |parser| parser.parse_projection())? {
            let (expr, name) = match &item {
                SelectItem::Wildcard(_) if item.to_string() == "*" => {
                    self.star(table);
                    continue;
                }
                SelectItem::ExprWithAlias { expr, alias } => (expr, Some(&alias.value)),
                SelectItem::UnnamedExpr(expr @ Expr::Identifier(name)) => (expr, Some(&name.value)),
                SelectItem::UnnamedExpr(expr) => (expr, None),
                _ => return Err(format!("`{item}` is not supported")),
            };
            let mut compiler = Compiler::new(pipeline, table, &[]);
            let (node, inputs) = (compiler.compile(expr)?, compiler.inputs);
            let name = name
                .ok_or_else(|| format!("`{item}` has no name, which AS gives it"))?
                .clone();
            let copied = inputs
                .columns
                .first()
                .copied()
                .filter(|_| matches!(expr, Expr::Identifier(_)));
            self.named.add(&inputs);
            self.put(Named {
                name,
                node,
                inputs,
                copied,
            });
        }
        Ok(())
    }

    fn star(&mut self, table: Option<&TableSchema>) {
        for (index, column) in table.iter().flat_map(|table| &table.columns).enumerate() {
            let (node, inputs) = (
                Node::column(index, column.kind),
                Inputs {
                    columns: [index].into(),
                    ..<_>::default()
                },
            );
            self.put(Named {
                name: column.name.clone(),
                node,
                inputs,
                copied: Some(index),
            });
        }
    }

    /// A later column of the same name takes the earlier one's place.
    fn put(&mut self, output: Named) {
        match self.output(&output.name) {
            Some(index) => self.outputs[index] = output,
            None => self.outputs.push(output),
        }
    }

    pub fn output(&self, name: &str) -> Option<usize> {
        position(self.outputs.iter().map(|output| output.name.as_str()), name)
    }
}

fn parse<T>(sql: &Sql, read: impl FnOnce(&mut Parser) -> Result<T, ParserError>) -> Compiled<T> {
    if sql.text.len() > MOST_BYTES {
        return Err(format!("it is longer than the limit of {} KiB", MOST_BYTES >> 10));
    }
    let parsed = Parser::new(&GenericDialect)
        .try_with_sql(&sql.text)
        .and_then(|mut parser| {
            let parsed = read(&mut parser)?;
            parser.expect_token(&Token::EOF).map(|_| parsed)
        });
    parsed.map_err(|error| error.to_string())
}

//! Compiles Flink CDC's expressions into closures. Types are settled here, once for each schema, so a row costs no
//! look-up by name and no allocation for a value.

mod call;
mod cast;
mod digits;
mod layout;
mod logic;
mod node;
mod number;
mod strings;
mod time;

use std::cmp::Ordering;
use std::collections::BTreeSet;

use sqlparser::ast::{
    BinaryOperator, CaseWhen, CastKind, CeilFloorKind, DateTimeField, Expr, InTarget, UnaryOperator, Value,
};

use self::logic::{both, compare, not};
use self::node::code;
pub use self::node::{Code, Compiled, Event, Frame, Gap, Node};
use crate::config::{Metadata, Pipeline};
use crate::model::{ColumnType, TableSchema};

const MOST_DEPTH: usize = 100;

/// What an expression's value depends on.
#[derive(Debug, Clone, Default)]
pub struct Inputs {
    /// Places in the source's row.
    pub columns: BTreeSet<usize>,
    pub event_type: bool,
    pub commit_time: bool,
}

impl Inputs {
    pub fn add(&mut self, other: &Self) {
        self.columns.extend(&other.columns);
        self.event_type |= other.event_type;
        self.commit_time |= other.commit_time;
    }
}

/// An expression with a name.
#[derive(Clone)]
pub struct Named {
    pub name: String,
    pub node: Node,
    pub inputs: Inputs,
    /// The source column, if it is one unchanged.
    pub copied: Option<usize>,
}

/// Names are matched as written, or else in any case.
pub fn position<'a>(mut names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Option<usize> {
    let lower = wanted.to_lowercase();
    names
        .clone()
        .position(|name| name == wanted)
        .or_else(|| names.position(|name| name.to_lowercase() == lower))
}

pub struct Compiler<'a> {
    pipeline: &'a Pipeline,
    /// With no table, every name is taken for a column of no type. That finds the mistakes that need no schema.
    table: Option<&'a TableSchema>,
    /// These hide the table's columns.
    computed: &'a [Named],
    pub inputs: Inputs,
    depth: usize,
}

impl<'a> Compiler<'a> {
    pub fn new(pipeline: &'a Pipeline, table: Option<&'a TableSchema>, computed: &'a [Named]) -> Self {
        Self {
            pipeline,
            table,
            computed,
            inputs: Inputs::default(),
            depth: 0,
        }
    }

    pub fn compile(&mut self, expr: &Expr) -> Compiled {
        if self.depth == MOST_DEPTH {
            return Err(format!("an expression is more than {MOST_DEPTH} operations deep"));
        }
        self.depth += 1;
        let node = self.value(expr);
        self.depth -= 1;
        node
    }

    pub fn truth(&mut self, expr: &Expr) -> Compiled<Code<bool>> {
        self.compile(expr)?.truth()
    }

    fn compile_all(&mut self, exprs: &[&Expr]) -> Compiled<Vec<Node>> {
        exprs.iter().map(|expr| self.compile(expr)).collect()
    }

    fn value(&mut self, expr: &Expr) -> Compiled {
        use BinaryOperator::{Divide, Minus, Modulo, Multiply, Plus, StringConcat};
        match expr {
            Expr::Identifier(name) => self.name(&name.value),
            Expr::Value(literal) => literal_value(&literal.value),
            Expr::Nested(expr)
            | Expr::UnaryOp {
                op: UnaryOperator::Plus,
                expr,
            } => self.compile(expr),
            Expr::UnaryOp {
                op: UnaryOperator::Minus,
                expr,
            } => number::negate(&self.compile(expr)?),
            Expr::BinaryOp {
                left,
                op: op @ (Plus | Minus | Multiply | Divide | Modulo),
                right,
            } => number::arithmetic(&self.compile(left)?, op, &self.compile(right)?),
            Expr::BinaryOp {
                left,
                op: StringConcat,
                right,
            } => self.call("CONCAT", &[left, right]),
            Expr::Cast {
                kind: CastKind::Cast,
                expr,
                data_type,
                format: None,
            } => cast::cast(&self.compile(expr)?, &data_type.to_string().to_ascii_uppercase()),
            Expr::Case {
                operand,
                conditions,
                else_result,
                ..
            } => self.case(operand.as_deref(), conditions, else_result.as_deref()),
            Expr::Function(function) => self.function(function),
            Expr::Ceil {
                expr,
                field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime),
            } => self.call("CEIL", &[expr]),
            Expr::Floor {
                expr,
                field: CeilFloorKind::DateTimeField(DateTimeField::NoDateTime),
            } => self.call("FLOOR", &[expr]),
            Expr::Trim {
                expr,
                trim_where: None,
                trim_what: None,
                trim_characters: None,
            } => self.call("TRIM", &[expr]),
            Expr::Substring {
                expr,
                substring_from,
                substring_for,
                ..
            } => {
                let arguments = [Some(&**expr), substring_from.as_deref(), substring_for.as_deref()];
                self.call(
                    "SUBSTRING",
                    &arguments.into_iter().map_while(|argument| argument).collect::<Vec<_>>(),
                )
            }
            condition => self.condition(condition).map(Node::boolean),
        }
    }

    fn condition(&mut self, expr: &Expr) -> Compiled<Code<bool>> {
        let unless = |negated: &bool, truth| if *negated { not(truth) } else { truth };
        Ok(match expr {
            Expr::UnaryOp {
                op: UnaryOperator::Not,
                expr,
            }
            | Expr::IsNotTrue(expr) => not(self.truth(expr)?),
            Expr::IsTrue(expr) => self.truth(expr)?,
            Expr::IsFalse(expr) => self.is_false(expr)?,
            Expr::IsNotFalse(expr) => not(self.is_false(expr)?),
            Expr::IsNull(expr) => not(self.compile(expr)?.is_known()),
            Expr::IsNotNull(expr) => self.compile(expr)?.is_known(),
            Expr::BinaryOp { left, op, right } => relation(&self.compile(left)?, op, &self.compile(right)?)?,
            Expr::Between {
                expr,
                negated,
                low,
                high,
            } => {
                let (value, low, high) = (self.compile(expr)?, self.compile(low)?, self.compile(high)?);
                unless(
                    negated,
                    both(
                        compare(&value, Ordering::is_ge, &low)?,
                        compare(&value, Ordering::is_le, &high)?,
                    ),
                )
            }
            Expr::In {
                expr,
                target: InTarget::List(items),
                negated,
                ..
            } => {
                let value = self.compile(expr)?;
                let tests = items
                    .iter()
                    .map(|item| compare(&value, Ordering::is_eq, &self.compile(item)?));
                unless(negated, logic::any(tests.collect::<Compiled<_>>()?))
            }
            Expr::Like {
                expr,
                negated,
                pattern,
                any: false,
                escape_char: None,
            } => unless(negated, strings::like(&self.compile(expr)?, &call::constant(pattern)?)?),
            other => return Err(format!("`{other}` is not supported")),
        })
    }

    fn is_false(&mut self, expr: &Expr) -> Compiled<Code<bool>> {
        let value = self.compile(expr)?;
        Ok(both(value.is_known(), not(value.truth()?)))
    }

    fn case(&mut self, operand: Option<&Expr>, branches: &[CaseWhen], otherwise: Option<&Expr>) -> Compiled {
        let operand = operand.map(|operand| self.compile(operand)).transpose()?;
        let mut conditions = Vec::new();
        for branch in branches {
            let when = self.compile(&branch.condition)?;
            conditions.push(
                operand
                    .as_ref()
                    .map_or_else(|| when.truth(), |it| compare(it, Ordering::is_eq, &when))?,
            );
        }
        let results: Vec<_> = branches.iter().map(|branch| &branch.result).chain(otherwise).collect();
        logic::choose(conditions, &self.compile_all(&results)?)
    }

    fn name(&mut self, name: &str) -> Compiled {
        if let Some(index) = position(self.computed.iter().map(|item| item.name.as_str()), name) {
            self.inputs.add(&self.computed[index].inputs);
            return Ok(self.computed[index].node.clone());
        }
        let columns = self.table.map_or(&[][..], |table| &table.columns);
        if let Some(index) = position(columns.iter().map(|column| column.name.as_str()), name) {
            self.inputs.columns.insert(index);
            return Ok(Node::column(index, columns[index].kind));
        }
        if let Some(node) = self.metadata(name) {
            return Ok(node);
        }
        call::refuse_unrepeatable(name)?;
        match columns
            .iter()
            .min_by_key(|column| strsim::levenshtein(&column.name, name))
        {
            None => Ok(Node::Null),
            Some(_) if name == "op_ts" => Err("op_ts needs `metadata.list: op_ts` in the source".into()),
            Some(nearest) => Err(format!("there is no column {name} (the nearest is {})", nearest.name)),
        }
    }

    fn metadata(&mut self, name: &str) -> Option<Node> {
        let source = &self.pipeline.source;
        let is_listed = |item| source.metadata.contains(&item);
        let table = &self.table?.name;
        let schema = table.schema.as_ref().unwrap_or(&table.database);
        let has_namespace = source.engine.get_id_database().is_some();
        Some(match name {
            "__namespace_name__" => Node::constant(if has_namespace { &table.database } else { "" }),
            "__schema_name__" => Node::constant(schema),
            "__table_name__" => Node::constant(&table.table),
            "database_name" if is_listed(Metadata::DatabaseName) => Node::constant(&table.database),
            "schema_name" if is_listed(Metadata::SchemaName) => Node::constant(schema),
            "table_name" if is_listed(Metadata::TableName) => Node::constant(&table.table),
            "__data_event_type__" => {
                self.inputs.event_type = true;
                Node::Text(code(|frame| Ok(frame.push(frame.event.kind))))
            }
            "op_ts" if is_listed(Metadata::OpTs) => {
                self.inputs.commit_time = true;
                Node::Exact(code(|frame| Ok(frame.event.committed_ms.into())), ColumnType::BigInt)
            }
            _ => return None,
        })
    }
}

fn literal_value(literal: &Value) -> Compiled {
    match *literal {
        Value::Null => Ok(Node::Null),
        Value::Boolean(truth) => Ok(Node::boolean(code(move |_| Ok(truth)))),
        Value::SingleQuotedString(ref text) => Ok(Node::constant(text)),
        Value::Number(ref digits, _) => number::literal(digits),
        ref other => Err(format!("`{other}` is not supported")),
    }
}

fn relation(left: &Node, operator: &BinaryOperator, right: &Node) -> Compiled<Code<bool>> {
    match operator {
        BinaryOperator::And => Ok(both(left.truth()?, right.truth()?)),
        BinaryOperator::Or => Ok(logic::any(vec![left.truth()?, right.truth()?])),
        BinaryOperator::Eq => compare(left, Ordering::is_eq, right),
        BinaryOperator::NotEq => compare(left, Ordering::is_eq, right).map(not),
        BinaryOperator::Lt => compare(left, Ordering::is_lt, right),
        BinaryOperator::LtEq => compare(left, Ordering::is_le, right),
        BinaryOperator::Gt => compare(left, Ordering::is_gt, right),
        BinaryOperator::GtEq => compare(left, Ordering::is_ge, right),
        other => Err(format!("the operator {other} is not supported")),
    }
}

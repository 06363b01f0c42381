//! The functions, by name.

use sqlparser::ast::{Expr, Function, FunctionArg, FunctionArgExpr, FunctionArguments, UnaryOperator, Value};

use super::node::{Compiled, Node};
use super::time::{DATE, DATE_AND_TIME, Unit};
use super::{Compiler, logic, number, strings, time};

/// A replay or a repair would give another value each time.
const UNREPEATABLE: [&str; 8] = [
    "UUID",
    "NOW",
    "LOCALTIME",
    "LOCALTIMESTAMP",
    "CURRENT_TIME",
    "CURRENT_DATE",
    "CURRENT_TIMESTAMP",
    "UNIX_TIMESTAMP",
];

pub fn refuse_unrepeatable(name: &str) -> Compiled<()> {
    match UNREPEATABLE.iter().find(|known| known.eq_ignore_ascii_case(name)) {
        Some(name) => Err(format!(
            "{name} is not deterministic, so a row would change whenever it is sent again"
        )),
        None => Ok(()),
    }
}

/// An argument that is needed before any row is seen.
pub fn constant(argument: &Expr) -> Compiled<String> {
    match argument {
        Expr::Value(literal) => Ok(match &literal.value {
            Value::SingleQuotedString(text) => text.clone(),
            other => other.to_string(),
        }),
        Expr::UnaryOp {
            op: UnaryOperator::Minus,
            expr,
        } => Ok(format!("-{}", constant(expr)?)),
        other => Err(format!("`{other}` must be a constant")),
    }
}

fn constant_or(argument: &[&Expr], default: &str) -> Compiled<String> {
    argument
        .first()
        .map_or_else(|| Ok(default.to_owned()), |argument| constant(argument))
}

fn unit(argument: &Expr) -> Compiled<Unit> {
    Unit::named(argument.to_string().trim_matches('\''))
}

impl Compiler<'_> {
    pub(super) fn function(&mut self, function: &Function) -> Compiled {
        let name = function.name.to_string().replace('`', "");
        let list = match &function.args {
            FunctionArguments::None => return self.name(&name),
            FunctionArguments::List(list) if function.over.is_none() && function.filter.is_none() => &list.args,
            _ => return Err(format!("`{function}` is not supported")),
        };
        let mut arguments = Vec::new();
        for argument in list {
            let FunctionArg::Unnamed(FunctionArgExpr::Expr(argument)) = argument else {
                return Err(format!("`{function}` is not supported"));
            };
            arguments.push(argument);
        }
        self.call(&name.to_ascii_uppercase(), &arguments)
    }

    pub(super) fn call(&mut self, name: &str, arguments: &[&Expr]) -> Compiled {
        let zone = self.pipeline.time_zone.clone();
        // What a function may take after its first argument, where that is optional.
        let option = arguments.get(1..).unwrap_or_default();
        match (name, arguments) {
            ("ABS", [number]) => number::unary(&self.compile(number)?, i128::abs, f64::abs),
            ("CEIL" | "CEILING", [number]) => number::ceil(&self.compile(number)?),
            ("FLOOR", [number]) => number::floor(&self.compile(number)?),
            ("ROUND", [number] | [number, _]) => {
                let places = constant_or(option, "0")?;
                let places = places
                    .parse()
                    .map_err(|_| format!("ROUND cannot keep {places} places"))?;
                number::round(&self.compile(number)?, places)
            }
            ("UPPER", [text]) => strings::upper(&self.compile(text)?),
            ("LOWER", [text]) => strings::lower(&self.compile(text)?),
            ("TRIM", [text]) => strings::trim(&self.compile(text)?),
            ("CHAR_LENGTH", [text]) => strings::length(&self.compile(text)?),
            ("CONCAT", [_, ..]) => strings::concat(&self.compile_all(arguments)?),
            ("SUBSTR" | "SUBSTRING", [_, _] | [_, _, _]) => {
                let nodes = self.compile_all(arguments)?;
                strings::substring(&nodes[0], &nodes[1], nodes.get(2))
            }
            ("REGEXP_REPLACE", [text, pattern, replacement]) => {
                strings::replace(&self.compile(text)?, &constant(pattern)?, &self.compile(replacement)?)
            }
            ("COALESCE", [_, ..]) => {
                let values = self.compile_all(arguments)?;
                logic::choose(values[..values.len() - 1].iter().map(Node::is_known).collect(), &values)
            }
            ("IF", [condition, _, _]) => logic::choose(vec![self.truth(condition)?], &self.compile_all(option)?),
            ("DATE_FORMAT", [moment, pattern]) => time::format(&self.compile(moment)?, &constant(pattern)?),
            ("DATE_ADD", [moment, days]) => time::format(
                &time::add(Unit::Day, &self.compile(days)?, &self.compile(moment)?, zone)?,
                DATE,
            ),
            ("TO_DATE", [text] | [text, _]) => time::to_date(&self.compile(text)?, &constant_or(option, DATE)?),
            ("TO_TIMESTAMP", [text] | [text, _]) => {
                time::to_timestamp(&self.compile(text)?, &constant_or(option, DATE_AND_TIME)?)
            }
            ("UNIX_TIMESTAMP", [text] | [text, _]) => {
                time::to_unix(&self.compile(text)?, &constant_or(option, DATE_AND_TIME)?, zone)
            }
            ("TO_TIMESTAMP_LTZ", [count] | [count, _]) => {
                time::from_unix(&self.compile(count)?, &constant_or(option, "3")?, zone)
            }
            ("FROM_UNIXTIME", [seconds] | [seconds, _]) => time::format(
                &time::from_unix(&self.compile(seconds)?, "0", zone)?,
                &constant_or(option, DATE_AND_TIME)?,
            ),
            ("TIMESTAMPADD", [name, count, moment]) => {
                time::add(unit(name)?, &self.compile(count)?, &self.compile(moment)?, zone)
            }
            ("TIMESTAMPDIFF" | "TIMESTAMP_DIFF", [name, from, to]) => {
                time::difference(unit(name)?, &self.compile(from)?, &self.compile(to)?, zone)
            }
            _ => {
                refuse_unrepeatable(name)?;
                let count = arguments.len();
                Err(format!(
                    "{name} with {count} argument{} is not supported",
                    if count == 1 { "" } else { "s" }
                ))
            }
        }
    }
}

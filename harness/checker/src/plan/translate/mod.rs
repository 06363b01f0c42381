//! Rewrites an expression of Flink CDC's dialect as SQL for the source, keeping Flink CDC's meaning.
//!
//! There, a comparison with NULL is false and its negation true, text compares by code point, LIKE searches for a
//! regular expression, and integers divide without remainder. Nothing of the user's text is passed on as it stands:
//! names come from the catalog and literals are quoted again.

mod date_pattern;
mod functions;
mod letter_case;
mod operators;
mod regex;
mod time;

use std::cell::RefCell;

use jiff::tz::TimeZone;
use sqlparser::ast::{CaseWhen, Expr, InTarget, UnaryOperator, Value};

use super::{Ambiguity, Obstacle};
use crate::Engine;
use crate::escape::abbreviate;
use crate::kind::Kind;
use crate::server::{Table, find_name};

/// The table that expressions are evaluated on.
#[derive(Clone, Copy)]
pub(super) struct Site<'a> {
    pub(super) engine: Engine,
    /// False for a PostgreSQL database in another encoding, which rejects a literal that it cannot hold.
    pub(super) is_utf8: bool,
    pub(super) has_unicode_regex: bool,
    pub(super) zone: &'a TimeZone,
    pub(super) table: &'a Table,
    pub(super) namespace: Option<&'a str>,
}

/// SQL that can stand as an operand without further parentheses.
#[derive(Clone)]
pub(super) struct Typed {
    pub(super) sql: String,
    pub(super) kind: Kind,
}

type Translated = Result<Typed, Obstacle>;

const NULL: &str = "NULL";
const MAX_DEPTH: usize = 256;
/// Some functions repeat their argument, so the SQL of nested calls grows exponentially.
const MAX_SQL_BYTES: usize = 1 << 20;

fn typed(kind: Kind, sql: String) -> Translated {
    Ok(Typed { sql, kind })
}

fn unsupported<T>(what: impl std::fmt::Display) -> Result<T, Obstacle> {
    Err(Obstacle::Untranslatable(format!("`{}`", abbreviate(&what.to_string()))))
}

#[derive(Clone, Copy)]
pub(super) struct Translator<'a> {
    site: Site<'a>,
    /// A filter sees these before the source's columns.
    computed: &'a [(String, Expr)],
    /// With an event type, the row itself is out of reach.
    event: Option<&'static str>,
    /// Collects those of every expression that is translated.
    ambiguities: &'a RefCell<Vec<Ambiguity>>,
    depth: usize,
}

impl<'a> Translator<'a> {
    pub(super) fn new(site: Site<'a>, ambiguities: &'a RefCell<Vec<Ambiguity>>) -> Self {
        Self {
            site,
            computed: &[],
            event: None,
            ambiguities,
            depth: 0,
        }
    }

    pub(super) fn with_computed_columns(self, computed: &'a [(String, Expr)]) -> Self {
        Self { computed, ..self }
    }

    pub(super) fn with_event(self, event: &'static str) -> Self {
        Self {
            event: Some(event),
            ..self
        }
    }

    /// Notes that the SQL being built may not give Java's value where `condition` is true.
    fn note_ambiguity(&self, condition: String, reason: &'static str) {
        let mut ambiguities = self.ambiguities.borrow_mut();
        // Each item costs a scan of the table, so those with one reason are joined.
        match ambiguities.iter_mut().find(|known| known.reason == reason) {
            Some(known) => known.condition = format!("({} OR {condition})", known.condition),
            None => ambiguities.push(Ambiguity { condition, reason }),
        }
    }

    /// Picks by the source's engine.
    fn either<T>(&self, mysql: T, postgres: T) -> T {
        if self.site.engine == Engine::Postgres {
            postgres
        } else {
            mysql
        }
    }

    pub(super) fn translate(&self, expr: &Expr) -> Translated {
        if self.depth == MAX_DEPTH {
            return Err(Obstacle::Untranslatable(format!(
                "an expression that is over {MAX_DEPTH} operations deep"
            )));
        }
        let value = Self {
            depth: self.depth + 1,
            ..*self
        }
        .translate_operation(expr)?;
        let condition_bytes: usize = self
            .ambiguities
            .borrow()
            .iter()
            .map(|known| known.condition.len())
            .sum();
        if value.sql.len() + condition_bytes > MAX_SQL_BYTES {
            return Err(Obstacle::Untranslatable(format!(
                "an expression that needs over {MAX_SQL_BYTES} bytes of SQL"
            )));
        }
        Ok(value)
    }

    fn translate_operation(&self, expr: &Expr) -> Translated {
        let boolean = |sql| typed(Kind::Boolean, sql);
        let negate = |negated: &bool, sql: String| boolean(if *negated { format!("(NOT {sql})") } else { sql });
        match expr {
            Expr::Nested(inner)
            | Expr::UnaryOp {
                op: UnaryOperator::Plus,
                expr: inner,
            } => self.translate(inner),
            Expr::Identifier(name) => self.identifier(&name.value),
            Expr::Value(literal) => self.literal(&literal.value),
            Expr::UnaryOp {
                op: UnaryOperator::Not,
                expr,
            } => negate(&true, self.condition(expr)?),
            Expr::UnaryOp {
                op: UnaryOperator::Minus,
                expr,
            } => self.translate(expr).map(|value| Typed {
                sql: format!("(- {})", value.sql),
                ..value
            }),
            Expr::BinaryOp { left, op, right } => self.binary(left, op, right),
            Expr::IsNull(inner) => boolean(format!("({} IS NULL)", self.translate(inner)?.sql)),
            Expr::IsNotNull(inner) => boolean(format!("({} IS NOT NULL)", self.translate(inner)?.sql)),
            Expr::IsTrue(inner) => boolean(self.condition(inner)?),
            Expr::IsNotTrue(inner) => negate(&true, self.condition(inner)?),
            Expr::IsFalse(inner) => boolean(format!("({} IS FALSE)", self.translate(inner)?.sql)),
            Expr::IsNotFalse(inner) => boolean(format!("({} IS NOT FALSE)", self.translate(inner)?.sql)),
            Expr::Between {
                expr,
                negated,
                low,
                high,
            } => negate(
                negated,
                format!(
                    "({} AND {})",
                    self.compare(expr, ">=", low)?,
                    self.compare(expr, "<=", high)?
                ),
            ),
            Expr::In {
                expr,
                target: InTarget::List(items),
                negated,
                ..
            } => {
                let tests: Result<Vec<_>, _> = items.iter().map(|item| self.compare(expr, "=", item)).collect();
                negate(negated, format!("({})", tests?.join(" OR ")))
            }
            Expr::Like {
                negated,
                expr,
                pattern,
                escape_char: None,
                any: false,
            } => {
                let text = self.text(expr)?;
                let pattern = self.translate_regex(&text, pattern)?;
                negate(
                    negated,
                    format!("COALESCE({text} {} {pattern}, FALSE)", self.either("REGEXP", "~")),
                )
            }
            Expr::Case {
                operand,
                conditions,
                else_result,
                ..
            } => self.case(operand.as_deref(), conditions, else_result.as_deref()),
            Expr::Cast { expr, data_type, .. } => self.cast(self.translate(expr)?, &data_type.to_string()),
            other => self.function(other),
        }
    }

    /// SQL that is true or false, never NULL.
    pub(super) fn condition(&self, expr: &Expr) -> Result<String, Obstacle> {
        Ok(format!("({} IS TRUE)", self.translate(expr)?.sql))
    }

    fn text(&self, expr: &Expr) -> Result<String, Obstacle> {
        Ok(self.cast_to_text(self.translate(expr)?)?.sql)
    }

    fn text_literal(&self, text: &str) -> Translated {
        typed(
            Kind::Text,
            self.site.engine.quote_text(text) + self.either("", "::text"),
        )
    }

    fn literal(&self, value: &Value) -> Translated {
        match value {
            Value::Null => typed(Kind::Text, NULL.into()),
            Value::Boolean(truth) => typed(Kind::Boolean, truth.to_string()),
            Value::SingleQuotedString(text) => self.text_literal(text),
            Value::Number(number, _) => match (number.to_string(), number.to_string().split_once('.')) {
                (number, _) if number.parse::<f64>().is_err() => unsupported(number),
                (number, _) if number.contains(['e', 'E']) => typed(Kind::Double, number + self.either("", "::float8")),
                (number, Some((_, fraction))) => typed(
                    Kind::Decimal {
                        scale: fraction.len().try_into().ok(),
                    },
                    number,
                ),
                (number, None) => typed(Kind::Integer, number),
            },
            other => unsupported(other),
        }
    }

    fn identifier(&self, name: &str) -> Translated {
        let Site { table, namespace, .. } = self.site;
        if let Some(at) = find_name(self.computed.iter().map(|(name, _)| name.as_str()), name) {
            return self.with_computed_columns(&[]).translate(&self.computed[at].1);
        }
        let Some(column) = table.position(name).map(|at| &table.columns[at]) else {
            return match name {
                "__namespace_name__" => self.text_literal(namespace.unwrap_or_default()),
                "__schema_name__" | "schema_name" => self.text_literal(&table.name.schema),
                "__table_name__" | "table_name" => self.text_literal(&table.name.name),
                "database_name" => typed(Kind::Text, self.either("DATABASE()", "current_database()::text").into()),
                "__data_event_type__" => self.text_literal(self.event.ok_or(Obstacle::Unrepeatable)?),
                _ if name == "op_ts" || functions::is_unrepeatable(&name.to_ascii_uppercase()) => {
                    Err(Obstacle::Unrepeatable)
                }
                _ => Err(Obstacle::Untranslatable(format!(
                    "`{name}`, which is no column of {}",
                    table.name
                ))),
            };
        };
        let sql = &column.sql;
        match column.kind {
            _ if self.event.is_some() => Err(Obstacle::Unrepeatable),
            kind @ (Kind::Text | Kind::Padded | Kind::ObjectName | Kind::Json) => typed(
                if kind == Kind::Json { kind } else { Kind::Text },
                self.either(
                    format!("(CONVERT({sql} USING utf8mb4) COLLATE utf8mb4_bin)"),
                    format!("{sql}::text"),
                ),
            ),
            Kind::Integer => typed(
                Kind::Integer,
                self.either(format!("({sql} + 0)"), format!("{sql}::int8")),
            ),
            Kind::Bits { width: Some(1), .. } => typed(
                Kind::Boolean,
                self.either(format!("({sql} = 1)"), format!("({sql} = B'1')")),
            ),
            kind => typed(kind, sql.clone()),
        }
    }

    fn case(&self, operand: Option<&Expr>, branches: &[CaseWhen], otherwise: Option<&Expr>) -> Translated {
        let test =
            |when: &Expr| operand.map_or_else(|| self.condition(when), |operand| self.compare(operand, "=", when));
        let mut sql = String::from("(CASE");
        let mut results = Vec::new();
        for CaseWhen { condition, result } in branches {
            let result = self.translate(result)?;
            sql += &format!(" WHEN {} THEN {}", test(condition)?, result.sql);
            results.push(result);
        }
        if let Some(otherwise) = otherwise.map(|expr| self.translate(expr)).transpose()? {
            sql += &format!(" ELSE {}", otherwise.sql);
            results.push(otherwise);
        }
        typed(common_kind(&results), sql + " END)")
    }
}

fn common_kind(values: &[Typed]) -> Kind {
    values
        .iter()
        .filter(|value| value.sql != NULL)
        .map(|value| value.kind)
        .reduce(Kind::widen)
        .unwrap_or(Kind::Text)
}

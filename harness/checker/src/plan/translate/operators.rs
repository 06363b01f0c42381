//! Comparison, arithmetic and casts.

use sqlparser::ast::{BinaryOperator, Expr};

use super::{NULL, Obstacle, Translated, Translator, Typed, typed, unsupported};
use crate::kind::Kind;

fn scale(kind: Kind) -> Option<u8> {
    if let Kind::Decimal { scale } = kind {
        scale
    } else {
        Some(0)
    }
}

impl Translator<'_> {
    pub(super) fn binary(&self, left: &Expr, operator: &BinaryOperator, right: &Expr) -> Translated {
        use BinaryOperator::{
            And, Divide, Eq, Gt, GtEq, Lt, LtEq, Minus, Modulo, Multiply, NotEq, Or, Plus, StringConcat,
        };
        let boolean = |sql| typed(Kind::Boolean, sql);
        match operator {
            And | Or => boolean(format!(
                "({} {operator} {})",
                self.condition(left)?,
                self.condition(right)?
            )),
            Eq | Gt | GtEq | Lt | LtEq => boolean(self.compare(left, &operator.to_string(), right)?),
            NotEq => boolean(format!("(NOT {})", self.compare(left, "=", right)?)),
            StringConcat => self.concat(&[left, right]),
            Plus | Minus | Multiply | Divide | Modulo => {
                self.arithmetic(self.translate(left)?, operator, self.translate(right)?)
            }
            other => unsupported(other),
        }
    }

    pub(super) fn compare(&self, left: &Expr, operator: &str, right: &Expr) -> Result<String, Obstacle> {
        let (left, right) = (self.translate(left)?, self.translate(right)?);
        let are_text = left.kind.is_text() && right.kind.is_text();
        let operand = |Typed { sql, .. }| match sql.as_str() {
            NULL => sql,
            _ if are_text => self.either(format!("CAST({sql} AS BINARY)"), format!("({sql} COLLATE \"C\")")),
            // Without its type, PostgreSQL reads a literal as the other side's.
            _ => sql
                .strip_suffix("'::text")
                .map_or(sql.clone(), |literal| format!("{literal}'")),
        };
        Ok(format!(
            "COALESCE({} {operator} {}, FALSE)",
            operand(left),
            operand(right)
        ))
    }

    fn arithmetic(&self, left: Typed, operator: &BinaryOperator, right: Typed) -> Translated {
        if !left.kind.is_numeric() || !right.kind.is_numeric() {
            return unsupported(format_args!("{operator} on what is not a number"));
        }
        let kind = match (left.kind, right.kind) {
            (single @ Kind::Float { .. }, Kind::Integer) | (Kind::Integer, single @ Kind::Float { .. }) => single,
            (a, b) => a.widen(b),
        };
        let (a, b) = (&left.sql, &right.sql);
        match (operator, kind) {
            (BinaryOperator::Divide, Kind::Integer) => {
                typed(kind, format!("({a} {} NULLIF({b}, 0))", self.either("DIV", "/")))
            }
            // The quotient keeps the dividend's scale.
            (BinaryOperator::Divide, Kind::Decimal { .. }) => {
                let Some(digits) = scale(left.kind) else {
                    return unsupported("a division of an unbounded numeric");
                };
                let sql = format!("{}({a} / NULLIF({b}, 0), {digits})", self.either("TRUNCATE", "trunc"));
                typed(Kind::Decimal { scale: Some(digits) }, sql)
            }
            (BinaryOperator::Divide | BinaryOperator::Modulo, _) => {
                typed(kind, format!("({a} {operator} NULLIF({b}, 0))"))
            }
            (BinaryOperator::Multiply, Kind::Decimal { .. }) => {
                let scale = scale(left.kind)
                    .zip(scale(right.kind))
                    .and_then(|(a, b)| a.checked_add(b));
                typed(Kind::Decimal { scale }, format!("({a} * {b})"))
            }
            _ => typed(kind, format!("({a} {operator} {b})")),
        }
    }

    /// `to` is a type as Flink CDC spells it.
    pub(super) fn cast(&self, value: Typed, to: &str) -> Translated {
        let name = to.split(['(', ' ']).next().unwrap_or_default().to_ascii_uppercase();
        match name.as_str() {
            _ if value.sql == NULL => Ok(value),
            "STRING" | "VARCHAR" | "CHAR" => self.cast_to_text(value),
            "BOOLEAN" => match value.kind {
                Kind::Boolean => Ok(value),
                Kind::Text => typed(
                    Kind::Boolean,
                    self.match_regex(&value.sql, self.either(r"(?i)^true\z", "(?i)^true$"))?,
                ),
                _ => typed(Kind::Boolean, format!("({} <> 0)", self.number(value)?)),
            },
            "TINYINT" | "SMALLINT" | "INT" | "INTEGER" | "BIGINT" if value.kind == Kind::Integer => Ok(value),
            "TINYINT" | "SMALLINT" | "INT" | "INTEGER" | "BIGINT" => {
                let number = self.number(value)?;
                typed(
                    Kind::Integer,
                    self.either(
                        format!("CAST(TRUNCATE({number}, 0) AS SIGNED)"),
                        format!("trunc({number})::int8"),
                    ),
                )
            }
            "FLOAT" | "DOUBLE" => {
                let number = self.number(value)?;
                let kind = if name == "FLOAT" {
                    Kind::Float { scale: None }
                } else {
                    Kind::Double
                };
                let postgres = format!("{number}::{}", if name == "FLOAT" { "float4" } else { "float8" });
                typed(kind, self.either(format!("(CAST({number} AS {name}) * 1e0)"), postgres))
            }
            "DECIMAL" | "NUMERIC" => self.cast_to_decimal(value, to),
            "TIMESTAMP" => self.local(value),
            _ => unsupported(format_args!("CAST AS {to}")),
        }
    }

    /// A value that does not fit is NULL.
    fn cast_to_decimal(&self, value: Typed, to: &str) -> Translated {
        let mut numbers = to
            .split(['(', ',', ')'])
            .filter_map(|part| part.trim().parse::<u8>().ok());
        let (precision, digits) = (numbers.next().unwrap_or(10), numbers.next().unwrap_or(0));
        let number = self.number(value)?;
        let rounded = self.either(
            format!("CAST({number} AS DECIMAL(65, {digits}))"),
            format!("round({number}::numeric, {digits})"),
        );
        let limit = format!("1{}", "0".repeat(precision.saturating_sub(digits).into()));
        typed(
            Kind::Decimal { scale: Some(digits) },
            format!("(CASE WHEN ABS({rounded}) < {limit} THEN {rounded} END)"),
        )
    }

    /// Text that is no number gives NULL.
    fn number(&self, Typed { sql, kind }: Typed) -> Result<String, Obstacle> {
        const NUMBER_REGEX: &str = r"^[ 	
]*[-+]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][-+]?[0-9]+)?[ 	
]*$";
        match kind {
            Kind::Boolean => Ok(self.either(sql.clone(), format!("{sql}::int"))),
            Kind::Text => {
                let may_exceed_decimal = self.match_regex(&sql, "[0-9.][eE][-+]?[0-9]{2}|[0-9]{30}")?;
                self.note_ambiguity(may_exceed_decimal, "text for a number beyond the source's DECIMAL");
                let is_number = self.match_regex(&sql, NUMBER_REGEX)?;
                Ok(self.either(
                    format!("(CASE WHEN {is_number} THEN CAST({sql} AS DECIMAL(65, 30)) END)"),
                    format!("(CASE WHEN {is_number} THEN {sql} END)::numeric"),
                ))
            }
            _ if kind.is_numeric() => Ok(sql),
            _ => unsupported("a cast of this type to a number"),
        }
    }

    pub(super) fn cast_to_text(&self, value: Typed) -> Translated {
        let sql = &value.sql;
        match value.kind {
            Kind::Text | Kind::Json => Ok(value),
            Kind::Boolean => typed(
                Kind::Text,
                format!("(CASE WHEN {sql} THEN 'true' WHEN NOT {sql} THEN 'false' END)"),
            ),
            Kind::Integer | Kind::Decimal { .. } | Kind::Date => typed(
                Kind::Text,
                self.either(
                    format!("(CAST({sql} AS CHAR) COLLATE utf8mb4_bin)"),
                    format!("{sql}::text"),
                ),
            ),
            _ => unsupported("Java's text of a float, time or binary value"),
        }
    }
}

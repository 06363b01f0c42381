//! Functions of text and numbers.

use std::ops::RangeInclusive;

use sqlparser::ast::{CaseWhen, Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Value};

use super::letter_case::{LOWER, UPPER};
use super::regex::matches_empty_text;
use super::{Obstacle, Translated, Translator, Typed, common_kind, typed, unsupported};
use crate::kind::Kind;

const SUPPLEMENTARY_PLANES: RangeInclusive<char> = '\u{10000}'..=char::MAX;

pub(super) fn is_unrepeatable(name: &str) -> bool {
    matches!(
        name,
        "UUID" | "NOW" | "LOCALTIME" | "LOCALTIMESTAMP" | "CURRENT_TIME" | "CURRENT_DATE" | "CURRENT_TIMESTAMP"
    )
}

/// The name and arguments of anything that is written as a call.
fn call(expr: &Expr) -> Option<(String, Vec<&Expr>)> {
    let (name, arguments): (_, Vec<&Expr>) = match expr {
        Expr::Ceil { expr, .. } => ("CEIL", vec![expr]),
        Expr::Floor { expr, .. } => ("FLOOR", vec![expr]),
        Expr::Trim {
            expr,
            trim_what: None,
            trim_characters: None,
            ..
        } => ("TRIM", vec![expr]),
        Expr::Substring {
            expr,
            substring_from,
            substring_for,
            ..
        } => (
            "SUBSTRING",
            [expr]
                .into_iter()
                .chain(substring_from)
                .chain(substring_for)
                .map(AsRef::as_ref)
                .collect(),
        ),
        Expr::Function(function) => {
            let listed = match &function.args {
                FunctionArguments::None => &[][..],
                FunctionArguments::List(list) => &list.args,
                FunctionArguments::Subquery(_) => return None,
            };
            let arguments = listed.iter().map(|argument| match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(expr)) => Some(expr),
                _ => None,
            });
            return Some((
                function.name.to_string().trim_matches('`').to_ascii_uppercase(),
                arguments.collect::<Option<_>>()?,
            ));
        }
        _ => return None,
    };
    Some((name.into(), arguments))
}

pub(super) fn constant(expr: &Expr) -> Result<String, Obstacle> {
    match expr {
        Expr::Identifier(word) => Ok(word.value.clone()),
        Expr::Value(literal) => match &literal.value {
            Value::SingleQuotedString(text) => Ok(text.clone()),
            other => Ok(other.to_string()),
        },
        other => unsupported(format_args!("{other} in place of a constant")),
    }
}

impl Translator<'_> {
    pub(super) fn function(&self, expr: &Expr) -> Translated {
        let Some((name, arguments)) = call(expr) else {
            return unsupported(expr);
        };
        match (name.as_str(), arguments.as_slice()) {
            (name, []) if is_unrepeatable(name) || name == "UNIX_TIMESTAMP" => Err(Obstacle::Unrepeatable),
            ("UPPER", [text]) => self.change_case(&self.text(text)?, &UPPER),
            ("LOWER", [text]) => self.change_case(&self.text(text)?, &LOWER),
            ("CHAR_LENGTH", [text]) => self.utf16_length(&self.text(text)?),
            ("TRIM", [text]) => {
                let padding_regex = self.text_literal(r"^[\x00-\x20]+|[\x00-\x20]+$")?;
                self.replace_all(&self.text(text)?, &padding_regex.sql, "")
            }
            ("REGEXP_REPLACE", [text, pattern @ Expr::Value(_), with @ Expr::Value(_)]) => {
                let text = self.text(text)?;
                if matches_empty_text(&constant(pattern)?) {
                    let reason = "any text, since engines differ in how they replace an empty match";
                    self.note_ambiguity(format!("({text} IS NOT NULL)"), reason);
                }
                self.replace_all(&text, &self.translate_regex(&text, pattern)?, &constant(with)?)
            }
            ("CONCAT", parts) => self.concat(parts),
            ("SUBSTR" | "SUBSTRING", [text, from, length @ ..]) => self.substring(text, from, length.first().copied()),
            ("ABS", [number]) => self.translate(number).map(|value| Typed {
                sql: format!("ABS({})", value.sql),
                ..value
            }),
            ("CEIL" | "CEILING" | "FLOOR", [number]) => match self.translate(number)? {
                whole @ Typed {
                    kind: Kind::Integer, ..
                } => Ok(whole),
                value => Ok(Typed {
                    sql: format!("{name}({})", value.sql),
                    ..value
                }),
            },
            ("ROUND", [number, digits @ ..]) => self.round(self.translate(number)?, digits.first().copied()),
            ("COALESCE", choices) => {
                let values: Vec<_> = choices
                    .iter()
                    .map(|choice| self.translate(choice))
                    .collect::<Result<_, _>>()?;
                let list: Vec<_> = values.iter().map(|value| value.sql.as_str()).collect();
                typed(common_kind(&values), format!("COALESCE({})", list.join(", ")))
            }
            ("IF", [condition, result, otherwise]) => self.case(
                None,
                &[CaseWhen {
                    condition: (*condition).clone(),
                    result: (*result).clone(),
                }],
                Some(otherwise),
            ),
            ("PARSE_JSON", [text]) => typed(Kind::Json, format!("NULLIF({}, '')", self.text(text)?)),
            _ => self
                .time_function(&name, &arguments)
                .unwrap_or_else(|| unsupported(expr)),
        }
    }

    /// Java joins a missing string as the word `null`.
    pub(super) fn concat(&self, parts: &[&Expr]) -> Translated {
        let parts = parts
            .iter()
            .map(|part| Ok(format!("COALESCE({}, 'null')", self.text(part)?)));
        typed(
            Kind::Text,
            format!("CONCAT({})", parts.collect::<Result<Vec<_>, Obstacle>>()?.join(", ")),
        )
    }

    /// Java counts a character outside the basic plane twice.
    fn utf16_length(&self, text: &str) -> Translated {
        let mysql = format!("(LENGTH(CONVERT({text} USING utf16)) DIV 2)");
        let postgres = format!(r"length(regexp_replace({text}, '[\U00010000-\U0010FFFF]', 'xx', 'g'))");
        typed(Kind::Integer, self.either(mysql, postgres))
    }

    /// `text` and `pattern` are SQL, and `with` is plain text. The servers disagree on how to protect `\` and `$` in it.
    fn replace_all(&self, text: &str, pattern: &str, with: &str) -> Translated {
        if with.contains(['\\', '$']) {
            return unsupported(format_args!("the replacement {with}"));
        }
        let with = self.text_literal(with)?.sql;
        typed(
            Kind::Text,
            format!("REGEXP_REPLACE({text}, {pattern}, {with}{})", self.either("", ", 'g'")),
        )
    }

    /// Position 0 is the first character, and a negative one counts from the end.
    fn substring(&self, text: &Expr, from: &Expr, length: Option<&Expr>) -> Translated {
        let (text, from) = (self.text(text)?, self.translate(from)?.sql);
        let has_surrogate_pair = self.match_characters(&text, &[SUPPLEMENTARY_PLANES])?;
        self.note_ambiguity(
            has_surrogate_pair,
            "an emoji or another character that Java's SUBSTR counts twice",
        );
        let (size, to_int) = (format!("CHAR_LENGTH({text})"), self.either("", "::int"));
        let start = format!(
            "(CASE WHEN {from} > 0 THEN {from} WHEN {from} = 0 THEN 1 WHEN {size} + {from} < 0 THEN {size} + 1 \
             ELSE {size} + {from} + 1 END){to_int}"
        );
        let length = length.map(|length| self.translate(length)).transpose()?;
        let length = length
            .map(|length| format!(", {}{to_int}", length.sql))
            .unwrap_or_default();
        typed(Kind::Text, format!("SUBSTR({text}, {start}{length})"))
    }

    /// Half away from zero, on the decimal text of a float.
    fn round(&self, Typed { sql, kind }: Typed, digits: Option<&Expr>) -> Translated {
        let digits = digits.map_or(Ok("0".into()), |digits| {
            Ok(self.translate(digits)?.sql + self.either("", "::int"))
        })?;
        let mysql = if kind.is_float() {
            // A larger float has no fraction, and may not fit a DECIMAL.
            format!("IF(ABS({sql}) < 1e30, ROUND(CAST({sql} AS DECIMAL(65, 30)), {digits}), {sql})")
        } else {
            format!("ROUND({sql}, {digits})")
        };
        let back = if kind == Kind::Integer { "::int8" } else { "" };
        typed(
            kind,
            self.either(mysql, format!("round({sql}::text::numeric, {digits}){back}")),
        )
    }
}

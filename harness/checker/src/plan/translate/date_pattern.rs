//! Formats and parses dates by Java's patterns, such as `yyyy-MM-dd'T'HH:mm`.
//!
//! The servers' own parsers accept text that Java's reject, and PostgreSQL's raises an error on the rest. So a text is
//! matched by a regular expression, and the date is built from its fields.

use super::{Obstacle, Translated, Translator, typed, unsupported};
use crate::kind::Kind;

const MYSQL_MICROSECONDS: &str = "%f";

/// Java's pattern letters, with MySQL's and PostgreSQL's.
const FORMAT_LETTERS: [(&str, &str, &str); 12] = [
    ("yyyy", "%Y", "YYYY"),
    ("yy", "%y", "YY"),
    ("MM", "%m", "MM"),
    ("M", "%c", "FMMM"),
    ("dd", "%d", "DD"),
    ("d", "%e", "FMDD"),
    ("HH", "%H", "HH24"),
    ("H", "%k", "FMHH24"),
    ("hh", "%h", "HH12"),
    ("mm", "%i", "MI"),
    ("ss", "%s", "SS"),
    ("SSS", MYSQL_MICROSECONDS, "MS"),
];

const PARSE_LETTERS: [&str; 12] = ["yyyy", "MM", "M", "dd", "d", "HH", "H", "mm", "m", "ss", "s", "SSS"];

/// The Java class that Flink CDC parses with.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum DateParser {
    /// Matches the whole text, and a field of several letters has exactly that many digits.
    DateTimeFormatter,
    /// Matches the start of the text, and a field's width counts only if another field follows at once.
    SimpleDateFormat,
}

enum Token {
    /// A run of one letter.
    Field(String),
    Literal(char),
}

fn tokenize(pattern: &str) -> Vec<Token> {
    let mut tokens = Vec::new();
    let mut is_quoted = false;
    let mut characters = pattern.chars().peekable();
    while let Some(character) = characters.next() {
        if character == '\'' {
            match characters.next_if_eq(&'\'') {
                Some(quote) => tokens.push(Token::Literal(quote)),
                None => is_quoted = !is_quoted,
            }
        } else if character.is_ascii_alphabetic() && !is_quoted {
            let mut letters = character.to_string();
            letters.extend(std::iter::from_fn(|| characters.next_if_eq(&character)));
            tokens.push(Token::Field(letters));
        } else {
            tokens.push(Token::Literal(character));
        }
    }
    tokens
}

/// The regular expression for `token`, which `next` follows. `None` if such a field cannot be parsed.
fn build_token_regex(token: &Token, next: Option<&Token>, parser: DateParser) -> Option<String> {
    let width = match token {
        Token::Literal(character) if character.is_ascii_punctuation() => return Some(format!(r"\{character}")),
        Token::Literal(character) => return Some(character.to_string()),
        Token::Field(letters) => PARSE_LETTERS.contains(&letters.as_str()).then_some(letters.len())?,
    };
    let has_exact_width = matches!(next, Some(Token::Field(_))) || parser == DateParser::DateTimeFormatter && width > 1;
    Some(if has_exact_width {
        format!("[0-9]{{{width}}}")
    } else {
        "[0-9]{1,4}(?![0-9])".to_owned()
    })
}

impl Translator<'_> {
    /// `moment` is SQL for a date and time without a zone.
    pub(super) fn format_date(&self, moment: &str, pattern: &str) -> Translated {
        let translate_token = |token: &Token| match token {
            Token::Field(letters) => {
                let (_, mysql, postgres) = FORMAT_LETTERS.iter().find(|(java, ..)| java == letters)?;
                Some(self.either(mysql, postgres).to_string())
            }
            Token::Literal('"' | '\\') => None,
            Token::Literal(character) => {
                Some(self.either(character.to_string().replace('%', "%%"), format!("\"{character}\"")))
            }
        };
        let specifiers: Option<Vec<_>> = tokenize(pattern).iter().map(translate_token).collect();
        let Some(specifiers) = specifiers.filter(|specifiers| !specifiers.is_empty()) else {
            return unsupported(format_args!("the date pattern '{pattern}'"));
        };
        // MySQL has no specifier for milliseconds, so its microseconds are formatted apart and cut.
        let format_run = |run: &[String]| {
            let format = self.site.engine.quote_text(&run.concat());
            let sql = format!("{}({moment}, {format})", self.either("DATE_FORMAT", "to_char"));
            if run == [MYSQL_MICROSECONDS] {
                format!("LEFT({sql}, 3)")
            } else {
                sql
            }
        };
        let runs = specifiers.chunk_by(|left, right| left != MYSQL_MICROSECONDS && right != MYSQL_MICROSECONDS);
        let parts: Vec<_> = runs.map(format_run).collect();
        typed(
            Kind::Text,
            self.either(
                format!("CONCAT({})", parts.join(", ")),
                format!("({})", parts.join(" || ")),
            ),
        )
    }

    /// SQL for the date and time in `text`, without a zone. It is NULL if `text` does not follow `pattern`.
    pub(super) fn parse_date(&self, text: &str, pattern: &str, parser: DateParser) -> Result<String, Obstacle> {
        let tokens = tokenize(pattern);
        let build_regex = |(index, token)| build_token_regex(token, tokens.get(index + 1), parser);
        let Some(regexes) = tokens.iter().enumerate().map(build_regex).collect::<Option<Vec<_>>>() else {
            return unsupported(format_args!("text read by the date pattern '{pattern}'"));
        };
        let read_field = |letter: char, default: &str| {
            let is_field = |token: &Token| matches!(token, Token::Field(letters) if letters.starts_with(letter));
            match tokens.iter().rposition(is_field) {
                Some(index) => self.extract_integer(text, &regexes[..index].concat(), &regexes[index]),
                None => default.to_owned(),
            }
        };
        let year = read_field('y', "1970");
        let month = read_field('M', "1");
        let day = read_field('d', "1");
        let hour = read_field('H', "0");
        let minute = read_field('m', "0");
        let second = read_field('s', "0");
        let millisecond = read_field('S', "0");

        let end_anchor = if parser == DateParser::DateTimeFormatter {
            self.either(r"\z", "$")
        } else {
            ""
        };
        let follows_pattern = self.match_regex(text, &format!("^{}{end_anchor}", regexes.concat()))?;
        let is_leap_year = format!("{year} % 4 = 0 AND ({year} % 100 <> 0 OR {year} % 400 = 0)");
        let last_day = format!(
            "CASE WHEN {month} IN (4, 6, 9, 11) THEN 30 WHEN {month} <> 2 THEN 31 WHEN {is_leap_year} THEN 29 ELSE 28 END"
        );
        let is_in_range = format!(
            "({year} > 0 AND {month} BETWEEN 1 AND 12 AND {day} BETWEEN 1 AND {last_day} \
             AND {hour} < 24 AND {minute} < 60 AND {second} < 60 AND {millisecond} < 1000)"
        );
        // Flink CDC moves February 30 to a real day, and the replicator gives NULL.
        self.note_ambiguity(
            format!("({follows_pattern} AND NOT {is_in_range})"),
            "text for a date that does not exist",
        );
        let moment = self.either(
            format!(
                "CAST(CONCAT(LPAD({year}, 4, '0'), '-', {month}, '-', {day}, ' ', {hour}, ':', {minute}, ':', \
                 {second}, '.', LPAD({millisecond}, 3, '0')) AS DATETIME(6))"
            ),
            format!("make_timestamp({year}, {month}, {day}, {hour}, {minute}, {second} + {millisecond} / 1000.0)"),
        );
        Ok(format!(
            "(CASE WHEN {follows_pattern} AND {is_in_range} THEN {moment} END)"
        ))
    }

    /// SQL for the number that `digits_regex` matches in `text`, after a start that `prefix_regex` matches.
    fn extract_integer(&self, text: &str, prefix_regex: &str, digits_regex: &str) -> String {
        let quote = |regex: String| self.site.engine.quote_text(&regex);
        let rest = format!("REGEXP_REPLACE({text}, {}, '')", quote(format!("^{prefix_regex}")));
        let digits_regex = quote(format!("^{digits_regex}"));
        self.either(
            format!("CAST(REGEXP_SUBSTR({rest}, {digits_regex}) AS SIGNED)"),
            format!("substring({rest} FROM {digits_regex})::int"),
        )
    }
}

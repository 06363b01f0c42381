//! Splits SQL text into statements where the engine's own client would.

use std::sync::LazyLock;

use regex::Regex;

use super::{Engine, dump};
use crate::database::Protocol;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Statement {
    /// Counted from 1.
    pub line: usize,
    pub sql: String,
    /// The rows that follow PostgreSQL's `COPY ... FROM stdin`.
    pub copy_data: Option<String>,
}

static SERVER_OBJECT_PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    let phrases = r"\b(create|drop|alter)\s+(or\s+replace\s+)?(database|user|role)\b | ^set\s+password\b
        |\bpg_\w+_replication_slot\b";
    Regex::new(&format!("(?ix){phrases}")).expect("the pattern is valid")
});

static SCHEMA_PHRASE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?i)\b(create|drop|alter)\s+(or\s+replace\s+)?schema\b").expect("the pattern is valid")
});

impl Statement {
    /// Whether it belongs to a two-phase commit. A prepared transaction outlives its session and holds back the whole
    /// server's log and cleanup, yet no privilege controls it.
    pub fn is_server_wide(&self, engine: Engine) -> bool {
        if engine.get_dialect().protocol == Protocol::Mysql {
            return self.starts_with("xa");
        }
        let second_word = self.sql.split_whitespace().nth(1).unwrap_or_default();
        self.starts_with("prepare") && second_word.eq_ignore_ascii_case("transaction")
    }

    /// Whether it plainly acts on a database, an account or a replication slot. This guards against accidents where
    /// the scenario runs as the environment's account, which needs those privileges for the run itself.
    pub fn manages_server_objects(&self, engine: Engine) -> bool {
        let is_schema_a_database = !engine.has_nested_schemas();
        SERVER_OBJECT_PHRASE.is_match(&self.sql) || is_schema_a_database && SCHEMA_PHRASE.is_match(&self.sql)
    }

    /// Whether its first word is `keyword`, in any letter case.
    pub fn starts_with(&self, keyword: &str) -> bool {
        self.sql
            .split(|c: char| !c.is_alphabetic())
            .next()
            .is_some_and(|word| word.eq_ignore_ascii_case(keyword))
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct ScriptError {
    pub line: usize,
    pub cause: String,
}

pub fn split(text: &str, engine: Engine) -> Result<Vec<Statement>, ScriptError> {
    // Both clients read a Windows file's line ends as plain ones. With only CRs, one comment would hide the rest.
    let text = text.replace(if text.contains('\n') { "\r\n" } else { "\r" }, "\n");
    let is_dump = dump::is_dump(&text);
    let mut script = Script {
        rest: &text,
        line: 1,
        postgres: engine.get_dialect().protocol == Protocol::Postgres,
        is_dump,
        delimiter: ";",
    };
    let mut statements = Vec::new();
    while script.skip_to_statement()? {
        let statement = script.statement()?;
        if !statement.sql.is_empty() {
            statements.push(statement);
        }
    }
    if is_dump {
        dump::rehome(statements)
    } else {
        Ok(statements)
    }
}

/// The tokens of one statement that [`split`] returned for MySQL or MariaDB, whitespace and comments included.
pub(super) fn tokenize_mysql(sql: &str) -> impl Iterator<Item = &str> {
    let mut script = Script {
        rest: sql,
        line: 1,
        postgres: false,
        is_dump: false,
        delimiter: ";",
    };
    std::iter::from_fn(move || {
        if script.rest.is_empty() {
            None
        } else {
            script.token().ok()
        }
    })
}

struct Script<'a> {
    rest: &'a str,
    line: usize,
    postgres: bool,
    is_dump: bool,
    delimiter: &'a str,
}

impl<'a> Script<'a> {
    fn take(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.line += taken.matches('\n').count();
        self.rest = rest;
        taken
    }

    fn take_line(&mut self) -> &'a str {
        self.take(self.rest.find('\n').map_or(self.rest.len(), |end| end + 1))
    }

    fn error(&self, cause: impl Into<String>) -> ScriptError {
        ScriptError {
            line: self.line,
            cause: cause.into(),
        }
    }

    /// Passes blanks, line comments and the client's own commands. False at the end of the text.
    fn skip_to_statement(&mut self) -> Result<bool, ScriptError> {
        loop {
            self.take(self.rest.len() - self.rest.trim_start().len());
            let word = self.rest.split(char::is_whitespace).next().unwrap_or_default();
            if self.rest.starts_with("--") || self.at_line_comment() || self.rest.starts_with("/*M!999999\\-") {
                self.take_line();
            } else if !self.postgres && word.eq_ignore_ascii_case("delimiter") {
                let missing = self.error("DELIMITER needs a value");
                self.delimiter = self.take_line().split_whitespace().nth(1).ok_or(missing)?;
            } else if self.postgres
                && (matches!(word, "\\restrict" | "\\unrestrict") || self.is_dump && word == "\\connect")
            {
                self.take_line();
            } else if word.starts_with('\\') {
                return Err(self.error(format!("`{word}` is a command of the client, not SQL; remove it")));
            } else {
                return Ok(!self.rest.is_empty());
            }
        }
    }

    fn at_line_comment(&self) -> bool {
        match self.rest.strip_prefix("--") {
            Some(after) => self.postgres || after.chars().next().is_none_or(char::is_whitespace),
            None => !self.postgres && self.rest.starts_with('#'),
        }
    }

    fn statement(&mut self) -> Result<Statement, ScriptError> {
        let (line, start) = (self.line, self.rest);
        let mut nesting = Nesting::default();
        while !(self.rest.is_empty() || nesting.is_closed() && self.rest.starts_with(self.delimiter)) {
            let token = self.token()?;
            if self.postgres {
                nesting.see(token);
            }
        }
        let sql = start[..start.len() - self.rest.len()].trim_end().to_owned();
        self.take(self.delimiter.len().min(self.rest.len()));
        let copy_data = if nesting.reads_stdin {
            Some(self.copy_data()?)
        } else {
            None
        };
        Ok(Statement { line, sql, copy_data })
    }

    fn copy_data(&mut self) -> Result<String, ScriptError> {
        let unended = self.error("the rows of this COPY do not end with a line `\\.`");
        self.take_line();
        let mut data = String::new();
        while !self.rest.is_empty() {
            match self.take_line() {
                "\\." | "\\.\n" => return Ok(data),
                row => data.push_str(row),
            }
        }
        Err(unended)
    }

    /// A comment, a quoted text, a word or one other character.
    fn token(&mut self) -> Result<&'a str, ScriptError> {
        let rest = self.rest;
        let length = match rest.as_bytes() {
            _ if self.at_line_comment() => return Ok(self.take_line()),
            // The server runs what is inside a versioned comment, so the client reads on through it.
            [b'/', b'*', b'!', ..] | [b'/', b'*', b'M', b'!', ..] if !self.postgres => Some(2),
            [b'/', b'*', ..] => comment_length(rest, self.postgres),
            [b'\'' | b'"', ..] => quoted_length(rest, !self.postgres),
            [b'`', ..] if !self.postgres => quoted_length(rest, false),
            [b'E' | b'e', b'\'', ..] if self.postgres => quoted_length(&rest[1..], true).map(|length| length + 1),
            [b'$', ..] if self.postgres => dollar_length(rest),
            _ => Some(self.word_length()),
        };
        let opening: String = rest.chars().take_while(|c| *c != '\n').take(20).collect();
        length
            .map(|length| self.take(length))
            .ok_or_else(|| self.error(format!("`{opening}` is never closed")))
    }

    fn word_length(&self) -> usize {
        let in_word = |c: char| c.is_alphanumeric() || c == '_' || (c == '$' && self.postgres);
        match self.rest.find(|c| !in_word(c)) {
            Some(0) => self.rest.chars().next().map_or(0, char::len_utf8),
            end => end.unwrap_or(self.rest.len()),
        }
    }
}

/// What keeps a PostgreSQL statement open past a semicolon: parentheses, and a `BEGIN ATOMIC` body.
#[derive(Default)]
struct Nesting<'a> {
    first_word: &'a str,
    last_word: &'a str,
    parentheses: usize,
    blocks: usize,
    reads_stdin: bool,
}

impl<'a> Nesting<'a> {
    fn is_closed(&self) -> bool {
        self.parentheses == 0 && self.blocks == 0
    }

    fn see(&mut self, token: &'a str) {
        let is = |word: &str| token.eq_ignore_ascii_case(word);
        let after = |word: &str| self.last_word.eq_ignore_ascii_case(word);
        match token {
            "(" => self.parentheses += 1,
            ")" => self.parentheses = self.parentheses.saturating_sub(1),
            _ if (is("atomic") && after("begin")) || (is("case") && self.blocks > 0) => self.blocks += 1,
            _ if is("end") => self.blocks = self.blocks.saturating_sub(1),
            _ if is("stdin") && after("from") => self.reads_stdin = self.first_word.eq_ignore_ascii_case("copy"),
            _ => {}
        }
        if token.starts_with(char::is_alphabetic) {
            self.last_word = token;
            if self.first_word.is_empty() {
                self.first_word = token;
            }
        }
    }
}

fn quoted_length(text: &str, backslash_escapes: bool) -> Option<usize> {
    let bytes = text.as_bytes();
    let mut at = 1;
    loop {
        match *bytes.get(at)? {
            b'\\' if backslash_escapes => at += 2,
            quote if quote == bytes[0] && bytes.get(at + 1) == Some(&quote) => at += 2,
            quote if quote == bytes[0] => return Some(at + 1),
            _ => at += 1,
        }
    }
}

fn comment_length(text: &str, nests: bool) -> Option<usize> {
    let (mut at, mut depth) = (2, 1);
    while depth > 0 {
        (at, depth) = match text.as_bytes().get(at..at + 2)? {
            b"*/" => (at + 2, depth - 1),
            b"/*" if nests => (at + 2, depth + 1),
            _ => (at + 1, depth),
        };
    }
    Some(at)
}

/// The length of a dollar-quoted text, or 1 where the `$` opens none.
fn dollar_length(text: &str) -> Option<usize> {
    let name = text[1..]
        .split(|c: char| !c.is_alphanumeric() && c != '_')
        .next()
        .unwrap_or_default();
    if name.starts_with(|c: char| c.is_ascii_digit()) || !text[1 + name.len()..].starts_with('$') {
        return Some(1);
    }
    let (tag, body) = text.split_at(name.len() + 2);
    Some(body.find(tag)? + 2 * tag.len())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sql(text: &str, engine: Engine) -> Vec<String> {
        split(text, engine)
            .unwrap()
            .into_iter()
            .map(|statement| statement.sql)
            .collect()
    }

    #[test]
    fn semicolons_in_quotes_and_comments_end_nothing() {
        let text = "SELECT ';\\';', `a;b` /* ; */; -- c;\n# d;\nSELECT 1--1;;";
        assert_eq!(
            sql(text, Engine::Mariadb),
            ["SELECT ';\\';', `a;b` /* ; */", "SELECT 1--1"]
        );
        let text = "SELECT 'a\\'; SELECT E'\\';' /* /* ; */ ; */";
        assert_eq!(
            sql(text, Engine::Postgres),
            ["SELECT 'a\\'", "SELECT E'\\';' /* /* ; */ ; */"]
        );
    }

    #[test]
    fn delimiter_lines_work_with_windows_line_ends() {
        let text = "delimiter $$\r\nCREATE PROCEDURE p() BEGIN SELECT 1; END$$\r\nDELIMITER ;\r\nCALL p();";
        assert_eq!(
            sql(text, Engine::Mysql),
            ["CREATE PROCEDURE p() BEGIN SELECT 1; END", "CALL p()"]
        );
    }

    #[test]
    fn a_comment_ends_at_an_old_mac_line_end() {
        assert_eq!(
            sql("-- first\rSELECT 1;\rSELECT 2;\r", Engine::Postgres),
            ["SELECT 1", "SELECT 2"]
        );
    }

    #[test]
    fn postgres_bodies_stay_whole() {
        let text =
            "DO $x$ BEGIN; $$ ; END $x$; CREATE FUNCTION f() BEGIN ATOMIC SELECT CASE WHEN a$b THEN $1 END; END; END";
        assert_eq!(sql(text, Engine::Postgres).len(), 3);
    }

    #[test]
    fn a_postgres_dump_keeps_its_rows() {
        let text = "\\restrict abc\nCOPY t (a) FROM stdin;\n1;'\n\\.\nSELECT 1;\n\\unrestrict abc\n";
        let statements = split(text, Engine::Postgres).unwrap();
        assert_eq!(statements[0].copy_data.as_deref(), Some("1;'\n"));
        assert_eq!((statements.len(), statements[1].line), (2, 5));
    }

    #[test]
    fn only_two_phase_commits_are_server_wide() {
        let is_server_wide = |sql, engine| split(sql, engine).unwrap()[0].is_server_wide(engine);
        assert!(is_server_wide("xa START 'x'", Engine::Mariadb));
        assert!(is_server_wide("PREPARE  TRANSACTION 'x'", Engine::Postgres));
        assert!(!is_server_wide("PREPARE plan AS SELECT 1", Engine::Postgres));
        assert!(!is_server_wide("SET GLOBAL a = 1", Engine::Mariadb));
    }

    #[test]
    fn an_unclosed_quote_gives_its_line() {
        assert_eq!(split("SELECT 1;\nSELECT 'a;\n", Engine::Mariadb).unwrap_err().line, 2);
    }
}

//! Makes a dump of one database load into another, on a server that has none of its accounts.

use std::sync::LazyLock;

use regex::Regex;

use super::script::{ScriptError, Statement};

fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}

static HEADER: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^-- (MariaDB|MySQL|PostgreSQL database) dump"));
static CHOICE_OF_DATABASE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^USE (.+)"));
static DEFINER: LazyLock<Regex> = LazyLock::new(|| pattern(r"DEFINER=`[^`]*`@`[^`]*`"));
/// As the dump programs spell them.
static ABOUT_ITS_ORIGIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?xs)^(
            USE\s | (/\*!\d+\s)?(CREATE|DROP|ALTER)\sDATABASE\s | CHANGE\s(MASTER|REPLICATION)\s
            | SET\s(@@GLOBAL\.|GLOBAL\s|@@SESSION\.SQL_LOG_BIN\b|transaction_timeout\s) | SELECT\spg_catalog\.set_config\('search_path'
            | GRANT\s | REVOKE\s | ALTER\sDEFAULT\sPRIVILEGES\s | ALTER\s.*\sOWNER\sTO\s\S+$
            | (CREATE|ALTER)\s(PUBLICATION|SUBSCRIPTION)\s | (CREATE\sSCHEMA|COMMENT\sON\sSCHEMA)\spublic\b
        )",
    )
});

/// Whether the text has the header that mariadb-dump, mysqldump and pg_dump write.
pub(super) fn is_dump(text: &str) -> bool {
    text.lines().take(5).any(|line| HEADER.is_match(line))
}

/// Leaves out what names the dump's own database, server and accounts.
pub(super) fn rehome(mut statements: Vec<Statement>) -> Result<Vec<Statement>, ScriptError> {
    let mut chosen = statements
        .iter()
        .filter_map(|one| Some((one.line, CHOICE_OF_DATABASE.captures(&one.sql)?.get(1)?)));
    if let Some((_, first)) = chosen.next()
        && let Some((line, other)) = chosen.find(|(_, name)| name.as_str() != first.as_str())
    {
        let (first, other) = (first.as_str(), other.as_str());
        let cause = format!("the dump holds both {first} and {other}; give each a file, and its step a `database`");
        return Err(ScriptError { line, cause });
    }
    statements.retain(|one| !ABOUT_ITS_ORIGIN.is_match(&one.sql));
    for one in statements
        .iter_mut()
        .filter(|one| !one.starts_with("insert") && !one.starts_with("replace"))
    {
        one.sql = DEFINER.replace(&one.sql, "DEFINER=CURRENT_USER").into_owned();
    }
    Ok(statements)
}

#[cfg(test)]
mod tests {
    use crate::engine::Engine;
    use crate::engine::script::split;

    fn sql(text: &str, engine: Engine) -> Vec<String> {
        split(text, engine)
            .unwrap()
            .into_iter()
            .map(|statement| statement.sql)
            .collect()
    }

    const MYSQL: &str = "SET @@SESSION.SQL_LOG_BIN= 0;
SET @@GLOBAL.GTID_PURGED=/*!80000 '+'*/ 'a:1-9';
/*!40000 DROP DATABASE IF EXISTS `shop`*/;
CREATE DATABASE /*!32312 IF NOT EXISTS*/ `shop`;
USE `shop`;
INSERT INTO `t` VALUES ('DEFINER=`a`@`b`');
/*!50013 DEFINER=`app`@`%` SQL SECURITY DEFINER */;
USE `shop`;";

    #[test]
    fn a_mysql_dump_loads_into_the_database_at_hand() {
        assert_eq!(
            sql(&format!("-- MySQL dump 10.13\r\n{MYSQL}"), Engine::Mysql),
            [
                "INSERT INTO `t` VALUES ('DEFINER=`a`@`b`')",
                "/*!50013 DEFINER=CURRENT_USER SQL SECURITY DEFINER */"
            ]
        );
    }

    #[test]
    fn a_postgres_dump_needs_none_of_its_roles_and_keeps_the_search_path() {
        let text = "--\n-- PostgreSQL database dump\n--\nSELECT pg_catalog.set_config('search_path', '', false);
CREATE DATABASE shop;\nALTER DATABASE shop OWNER TO app;\n\\connect shop\nCREATE TABLE public.t (id int);
ALTER TABLE public.t OWNER TO app;\nGRANT SELECT ON TABLE public.t TO app;";
        assert_eq!(sql(text, Engine::Postgres), ["CREATE TABLE public.t (id int)"]);
    }

    #[test]
    fn other_sql_runs_as_written() {
        assert_eq!(sql(MYSQL, Engine::Mysql).len(), 8);
    }

    #[test]
    fn a_dump_of_two_databases_is_refused() {
        let refusal = split(&format!("-- MariaDB dump 10.19\n{MYSQL}\nUSE `hr`;"), Engine::Mariadb).unwrap_err();
        assert!(
            refusal.line == 10 && refusal.cause.contains("both `shop` and `hr`"),
            "{refusal:?}"
        );
    }
}

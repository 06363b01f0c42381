//! Expressions on values for which the sources' own functions differ from Java's.

use cdcbench::engine::Engine::{self, Mariadb, Mysql, Postgres};
use serde_json::{Value, json};

use super::{Database, RUNTIME, assert_output, find_server, verify_file};
use crate::support::Finished;

const ENGINES: [Engine; 3] = [Mariadb, Mysql, Postgres];

/// A text, and the value that Java computes from it.
type Case<'a> = (&'a str, Option<&'a str>);

/// A table `t (id, s)` whose ids are the indexes of `texts`.
fn create_source<'a>(engine: Engine, name: &str, texts: impl Iterator<Item = &'a str>) -> Database {
    let rows: Vec<_> = texts
        .enumerate()
        .map(|(id, text)| format!("({id}, {})", engine.literal(text)))
        .collect();
    let mut source = Database::on(engine, name).with("CREATE TABLE t (id INT PRIMARY KEY, s TEXT)");
    source.run(&format!("INSERT INTO t VALUES {}", rows.join(", ")));
    source
}

/// A table `t (id, result)` whose ids are the indexes of `values`.
fn create_target<'a>(name: &str, values: impl Iterator<Item = Option<&'a str>>) -> Database {
    let format_value = |value: Option<&str>| value.map_or("NULL".to_owned(), |value| Mysql.literal(value));
    let rows: Vec<_> = values
        .enumerate()
        .map(|(id, value)| format!("({id}, {})", format_value(value)))
        .collect();
    Database::on_sim(name).with_table("t", "id INT, result STRING", "id", &rows.join(", "))
}

fn verify_rule(source: &Database, target: &Database, mut rule: Value, arguments: &[&str]) -> Finished {
    let endpoint = source.endpoint();
    let name = endpoint.database().unwrap();
    let schema = if source.url.starts_with("postgres") {
        ".public"
    } else {
        ""
    };
    rule["source-table"] = json!(r"\.*.t");
    let file = json!({
        "source": {"tables": format!("{name}{schema}.t")},
        "route": [{"source-table": r"\.*.t", "sink-table": format!("{name}.t")}],
        "transform": [rule],
        "pipeline": {"local-time-zone": "Europe/Berlin"},
    });
    verify_file(source, target, file, arguments)
}

#[track_caller]
fn assert_passes_on_every_engine(name: &str, expression: &str, cases: &[Case<'_>]) {
    let target = create_target(name, cases.iter().map(|(_, expected)| *expected));
    for engine in ENGINES {
        let source = create_source(engine, name, cases.iter().map(|(text, _)| *text));
        verify_rule(
            &source,
            &target,
            json!({"projection": format!("id, {expression} AS result")}),
            &[],
        )
        .exits(0);
    }
}

#[test]
fn to_date_reads_only_text_that_follows_its_pattern_exactly() {
    let cases = [
        ("2024-02-29", Some("2024-02-29")),
        ("0001-01-01", Some("0001-01-01")),
        ("9999-12-31", Some("9999-12-31")),
        ("n/a", None),
        ("", None),
        ("2024-01-05 10:00:00", None),
        ("2024-01-05\n", None),
        ("2024-1-5", None),
        ("2023-02-29", None),
        ("2024-13-01", None),
        ("0000-00-00", None),
    ];
    assert_passes_on_every_engine("dirty_dates", "TO_DATE(s)", &cases);
}

#[test]
fn to_timestamp_reads_the_start_of_a_text_with_fields_of_any_width() {
    let cases = [
        ("5.1.2024 0304.007", Some("2024-01-05 03:04:00.007")),
        ("05.01.2024 0304.120 and more", Some("2024-01-05 03:04:00.12")),
        ("05.01.2024", None),
        ("中文", None),
    ];
    assert_passes_on_every_engine("dirty_times", "TO_TIMESTAMP(s, 'dd.MM.yyyy HHmm.SSS')", &cases);
}

#[test]
fn clock_changes_before_1970_are_followed() {
    let cases = [
        ("1947-06-01 03:00:00", Some("-712800000")),
        ("2024-10-27 02:30:00", Some("1729989000")),
        ("-", None),
    ];
    assert_passes_on_every_engine("old_clocks", "UNIX_TIMESTAMP(s)", &cases);
}

#[test]
fn hours_are_added_as_elapsed_time_across_a_clock_change() {
    let cases = [
        ("2024-03-31 01:30:00", Some("2024-03-31 03:30:00")),
        ("2024-04-01 01:30:00", Some("2024-04-01 02:30:00")),
    ];
    assert_passes_on_every_engine("added_hours", "TIMESTAMPADD(HOUR, 1, TO_TIMESTAMP(s))", &cases);
}

#[test]
fn the_case_of_latin_greek_and_cyrillic_letters_changes_as_in_java() {
    let ranges = [
        ' '..='\u{17f}',
        '\u{1a0}'..='\u{1a1}',
        '\u{1af}'..='\u{1b0}',
        '\u{218}'..='\u{21b}',
        '\u{386}'..='\u{3ce}',
        '\u{400}'..='\u{45f}',
        '\u{490}'..='\u{4bf}',
        '\u{1ea0}'..='\u{1ef9}',
    ];
    let mut texts: Vec<String> = ranges.into_iter().flatten().map(String::from).collect();
    texts.extend(["Straße 中😀".to_owned(), String::new()]);
    let results: Vec<_> = texts
        .iter()
        .map(|text| text.to_uppercase() + "|" + &text.to_lowercase())
        .collect();
    let cases: Vec<_> = texts
        .iter()
        .zip(&results)
        .map(|(text, result)| (text.as_str(), Some(result.as_str())))
        .collect();

    assert_passes_on_every_engine("letter_case", "UPPER(s) || '|' || LOWER(s)", &cases);
}

#[test]
fn a_mismatch_that_the_source_cannot_decide_is_inconclusive_and_any_other_fails() {
    let rule = json!({"projection": "id, UPPER(s) AS result"});
    let mut target = create_target("ligature", [Some("FIN"), Some("STRASSE")].into_iter());
    let sources = ENGINES.map(|engine| create_source(engine, "ligature", ["ﬁn", "Straße"].into_iter()));
    let allowance = ["--allow", "t.result"];

    for source in &sources {
        assert_output(
            &verify_rule(source, &target, rule.clone(), &[]),
            3,
            "not compared: ligature.t.result",
        );
    }
    verify_rule(&sources[0], &target, rule.clone(), &allowance).exits(0);

    target.run("UPDATE t SET result = 'STRAßE' WHERE id = 1");
    assert_output(&verify_rule(&sources[0], &target, rule, &allowance), 1, "1 different");
}

#[test]
fn allowing_one_ambiguous_column_does_not_hide_another_in_the_same_row() {
    let source = create_source(Mariadb, "two_ligatures", ["ﬁ"].into_iter());
    let target =
        Database::on_sim("two_ligatures").with_table("t", "id INT, a STRING, b STRING", "id", "(0, 'x', 'FI')");
    let rule = json!({"projection": "id, UPPER(s) AS a, UPPER(s) AS b"});

    assert_output(
        &verify_rule(&source, &target, rule, &["--allow", "t.b"]),
        3,
        "allow `two_ligatures.t.a`",
    );
}

#[test]
fn a_row_that_a_filter_may_or_may_not_keep_is_inconclusive() {
    let rule = json!({"projection": "id, s AS result", "filter": r"s LIKE '^\w+\b$'"});
    let mut target = create_target("word_filter", [Some("word")].into_iter());
    let sources =
        [Mysql, Postgres].map(|engine| create_source(engine, "word_filter", ["word", "é", "a b"].into_iter()));
    assert_output(
        &verify_rule(&sources[0], &target, rule.clone(), &[]),
        3,
        "allow `word_filter.t:filter`",
    );

    target.run("INSERT INTO t VALUES (2, 'a b')");
    for source in &sources {
        assert_output(&verify_rule(source, &target, rule.clone(), &[]), 1, ", 1 extra");
    }
}

#[test]
fn the_replacement_of_an_empty_match_is_inconclusive() {
    let source = create_source(Mariadb, "empty_match", ["AB"].into_iter());
    let target = create_target("empty_match", [Some("#A#B#")].into_iter());
    let rule = json!({"projection": "id, REGEXP_REPLACE(s, '[a-z]*', '#') AS result"});

    assert_output(&verify_rule(&source, &target, rule, &[]), 3, "replace an empty match");
}

#[test]
fn a_postgres_database_in_another_encoding_is_still_compared() {
    let mut source = Database::on(Postgres, "latin_setup")
        .with("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0");
    source.url = source.url.replace("latin_setup", "latin");
    source.session = RUNTIME.block_on(find_server(Postgres).connect(Some("latin"))).unwrap();
    source.run("CREATE TABLE t (id int PRIMARY KEY, s text);\nINSERT INTO t VALUES (0, 'ab'), (1, 'é')");
    let target = create_target("latin", [Some("AB"), Some("É")].into_iter());

    let finished = verify_rule(&source, &target, json!({"projection": "id, UPPER(s) AS result"}), &[]);

    assert_output(&finished, 3, "the sides differ in 1 of the rows");
}

#[test]
fn an_expression_whose_sql_would_explode_is_not_compared() {
    let source = create_source(Mariadb, "nested", ["a"].into_iter());
    let target = create_target("nested", [Some("a")].into_iter());
    let expression = (0..20).fold("s".to_owned(), |inner, _| format!("SUBSTR({inner}, 1)"));

    let finished = verify_rule(
        &source,
        &target,
        json!({"projection": format!("id, {expression} AS result")}),
        &[],
    );

    assert_output(&finished, 3, "bytes of SQL");
}

use cdcbench_checker::TableName;

use super::job_script::find_statement_error;
use super::mistakes::find_mistakes;
use super::rebind::reject_row_filter;
use super::script::Script;
use super::users_file::UsersFile;
use crate::stages::{Severity, StageRole};

const MERGE_SCRIPT: &str = include_str!("../../../../examples/flink-sql/merge-shards.sql");
const KAFKA_SCRIPT: &str = include_str!("../../../../examples/flink-sql/from-kafka.sql");
const SELECTED_ORIGIN: &str = "SELECT src_db, src_table,";

fn edit_script(script: &str, original: &str, replacement: &str) -> String {
    assert!(script.contains(original), "the script lacks `{original}`");
    script.replace(original, replacement)
}

#[track_caller]
fn assert_finds(script: &str, severity: Severity, expected: &str) {
    let mistakes = find_mistakes(script).unwrap();
    let found = mistakes.iter().find(|mistake| mistake.text.contains(expected));
    assert_eq!(found.map(|mistake| mistake.severity), Some(severity), "{mistakes:#?}");
}

#[track_caller]
fn assert_edit_finds(original: &str, replacement: &str, severity: Severity, expected: &str) {
    assert_finds(&edit_script(MERGE_SCRIPT, original, replacement), severity, expected);
}

fn add_sink_option(option: &str) -> String {
    let connector = "'connector' = 'doris',";
    edit_script(MERGE_SCRIPT, connector, &format!("{connector} {option},"))
}

#[test]
fn the_examples_have_no_mistake_in_any_letter_case_or_line_ending() {
    for script in [MERGE_SCRIPT, KAFKA_SCRIPT] {
        for text in [script.to_owned(), script.to_lowercase().replace('\n', "\r\n")] {
            assert!(Script::recognizes(&text));
            assert_eq!(find_mistakes(&text).unwrap(), []);
        }
    }
}

#[test]
fn a_key_that_cannot_tell_shards_apart_is_found() {
    let key = "(src_db, id, src_table)";
    assert_edit_finds(key, "(id)", Severity::Problem, "lacks each row's database and table");
    assert_edit_finds(key, "(src_db, id)", Severity::Problem, "lacks each row's table,");
}

#[test]
fn a_constant_origin_is_found() {
    let constants = "SELECT 'shard_0' AS src_db, 'orders_0' AS src_table,";
    assert_edit_finds(
        SELECTED_ORIGIN,
        constants,
        Severity::Problem,
        "`src_db` is the constant",
    );
    assert_edit_finds(
        SELECTED_ORIGIN,
        constants,
        Severity::Problem,
        "`src_table` is the constant",
    );
}

#[test]
fn statements_that_flink_rejects_are_found() {
    let cases = [
        (
            "INSERT INTO doris_orders",
            "INSERT INTO all_orders",
            "declares `all_orders`",
        ),
        (SELECTED_ORIGIN, "SELECT", "7 values for 9 columns"),
        ("TIMESTAMP(3)", "DATETIME", "has the type DATETIME"),
        ("'server-id'", "'server.id'", "the nearest is `server-id`"),
    ];
    for (original, replacement, expected) in cases {
        assert_edit_finds(original, replacement, Severity::Problem, expected);
    }
}

#[test]
fn lost_fractions_are_found() {
    let expected = "`create_time` has 3 digits of a second's fraction at the source, and keeps 0";
    assert_edit_finds("DATETIME(3)", "DATETIME", Severity::Problem, expected);
}

#[test]
fn a_pattern_that_matches_too_much_or_too_little_is_found() {
    let pattern = "'orders_[0-9]+'";
    assert_edit_finds(pattern, "'orders_.*'", Severity::Note, "such as `orders_bak`");
    assert_edit_finds(
        pattern,
        "'orders_0|orders_1'",
        Severity::Problem,
        "only the first alternative",
    );
}

#[test]
fn too_few_server_ids_are_found() {
    let setting = "SET 'parallelism.default' = '1';";
    let expected = "has 5 ids, too few for the parallelism of 8";
    assert_edit_finds(setting, "SET parallelism.default = 8;", Severity::Problem, expected);
    assert_edit_finds(setting, "", Severity::Note, "too few for a parallelism above 5");
}

#[test]
fn expected_ddl_and_deletes_in_an_aggregate_table_are_found() {
    let script = add_sink_option("'sink.enable-schema-change' = 'true'");
    assert_finds(&script, Severity::Problem, "does not make the job follow DDL");
    assert_edit_finds("UNIQUE KEY", "AGGREGATE KEY", Severity::Problem, "AGGREGATE KEY");
    assert_edit_finds("UNIQUE KEY", "DUPLICATE KEY", Severity::Problem, "deleted rows stay");
}

#[test]
fn the_doris_connectors_mistakes_are_found_in_a_sink() {
    let cases = [
        (
            "'sink.enable.batch' = 'true'",
            Severity::Problem,
            "sink.enable.batch-mode",
        ),
        (
            "'sink.enable.batch-mode' = 'true'",
            Severity::Problem,
            "not exactly once",
        ),
        ("'sink.label-prefix' = 'orders'", Severity::Note, "new prefix"),
        ("'sink.flush.queue-size' = '1024'", Severity::Problem, "out of memory"),
    ];
    for (option, severity, expected) in cases {
        assert_finds(&add_sink_option(option), severity, expected);
    }
}

#[test]
fn ignored_parse_errors_are_found() {
    let script = edit_script(
        KAFKA_SCRIPT,
        "'format'",
        "'debezium-json.ignore-parse-errors' = 'true', 'format'",
    );
    assert_finds(&script, Severity::Problem, "dropped with no error");
}

#[test]
fn the_select_list_becomes_a_transform() {
    let file = UsersFile::parse(MERGE_SCRIPT, "a.sql", StageRole::Whole).unwrap();
    let mapping = file.mapping.unwrap();

    assert_eq!(mapping.routes[0].target, TableName::new("merged", "orders"));
    let projection = r"\*, __schema_name__ AS `src_db`, __table_name__ AS `src_table`";
    let expected_rule = [
        ("projection", projection.to_owned()),
        ("primary-keys", "src_db, id, src_table".to_owned()),
    ];
    assert_eq!(mapping.transforms[0].rule, expected_rule);
}

#[test]
fn a_query_that_is_no_copy_declares_no_mapping() {
    let cases = [
        ("FROM shards", "FROM shards WHERE status > 0", "filters or groups"),
        (
            "FROM shards",
            "FROM shards a JOIN shards b ON a.id = b.id",
            "has a join",
        ),
        ("amount, status", "amount * 2, status", "computes a column"),
        ("amount, status", "CAST(amount AS INT) + 1, status", "computes a column"),
    ];
    for (original, replacement, expected) in cases {
        let script = edit_script(MERGE_SCRIPT, original, replacement);
        let file = UsersFile::parse(&script, "a.sql", StageRole::Whole).unwrap();
        assert!(file.mapping.err().unwrap().contains(expected), "{replacement}");
    }
}

#[test]
fn a_statement_that_could_reach_another_server_is_rejected() {
    let cases = [
        ("CREATE FUNCTION f AS 'a.B' USING JAR 'f.jar';", "CREATE FUNCTION"),
        (
            "INSERT INTO doris_orders SELECT * FROM shards /*+ OPTIONS('port' = '1') */;",
            "a hint",
        ),
        ("# a comment of MySQL", "must start with a keyword"),
        ("CREATE CATALOG c WITH ('type' = 'jdbc');", "CREATE CATALOG"),
        ("CREATE TABLE t (a INT) WITH ('connector' = 'jdbc');", "`jdbc`"),
        ("CREATE VIEW v AS SELECT $$ 1; ADD JAR 'f.jar'; $$;", "cannot be read"),
    ];
    for (statement, expected) in cases {
        let script = format!("{MERGE_SCRIPT}{statement}");
        let error = UsersFile::parse(&script, "a.sql", StageRole::Whole).err().unwrap();
        assert!(error.0.contains(expected), "{error}");
    }
}

#[test]
fn the_clients_error_is_read_from_its_output() {
    let log = "\u{1b}[31;1m[ERROR] Could not execute SQL statement. Reason:\na.B: no\ntable\u{1b}[0m\n\nShutting down";
    assert_eq!(find_statement_error(log).unwrap(), "a.B: no table");
}

#[test]
fn a_debezium_property_that_removes_data_is_rejected() {
    assert!(reject_row_filter("debezium.column.exclude.list").is_err());
    assert!(reject_row_filter("debezium.column.truncate.to.9.chars").is_err());
    assert!(reject_row_filter("debezium.column.propagate.source.type").is_ok());
}

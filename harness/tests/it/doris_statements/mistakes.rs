//! What `doctor FILE` finds in each format.

use cdcbench::stages::{Severity, inspect_tool_file};

use super::{CATALOG_FILE, JOB_FILE, LOAD_FILE, STREAM_JOB_FILE, edit_text};
use crate::support::Folder;

fn find_mistakes(text: &str) -> Vec<(Severity, String)> {
    let directory = Folder::new();
    let mistakes = inspect_tool_file(&directory.write("statements.sql", text));
    let mistakes = mistakes.expect("a tool recognizes the file").unwrap();
    mistakes
        .into_iter()
        .map(|mistake| (mistake.severity, mistake.text))
        .collect()
}

/// The edit gives the right `file` exactly one mistake, whose text has `expected_fragment`.
#[track_caller]
fn assert_mistake(file: &str, edit: (&str, &str), expected_severity: Severity, expected_fragment: &str) {
    let mistakes = find_mistakes(&edit_text(file, &[edit]));
    let [(severity, text)] = &mistakes[..] else {
        panic!("{edit:?} gives {mistakes:?}");
    };
    assert!(text.contains(expected_fragment), "{text}");
    assert_eq!(*severity, expected_severity, "{text}");
}

#[test]
fn a_right_file_has_no_mistake_however_it_is_saved() {
    let lone_insert = "INSERT OVERWRITE TABLE ods.orders WITH LABEL day_${day} SELECT * FROM source.shop.orders";
    let daily_load = edit_text(LOAD_FILE, &[("orders_nightly", "orders_${day}")]);
    for file in [
        CATALOG_FILE,
        lone_insert,
        LOAD_FILE,
        &daily_load,
        JOB_FILE,
        STREAM_JOB_FILE,
    ] {
        let resaved_file = format!("\u{feff}/* a; b */ {}", file.to_lowercase().replace('\n', "\r\n"));
        assert_eq!(find_mistakes(file), []);
        assert_eq!(find_mistakes(&resaved_file), []);
    }
}

#[test]
fn a_catalogs_mistakes_are_named() {
    let insert = "INSERT OVERWRITE TABLE";
    let duplicate_table = "CREATE TABLE ods.orders (id INT) DUPLICATE KEY (id); INSERT INTO";
    let scheduled_insert = "CREATE JOB j ON SCHEDULE EVERY 10 MINUTE DO INSERT INTO";
    let second_overwrite = ".shop.orders; INSERT OVERWRITE TABLE ods.orders SELECT * FROM shop_mysql.b.orders";
    let lenient_insert = "SET enable_insert_strict = false; INSERT OVERWRITE TABLE";
    #[rustfmt::skip]
    let cases = [
        ((insert, "INSERT INTO"), Severity::Problem, "a row that the source deletes stays"),
        ((insert, duplicate_table), Severity::Problem, "rows repeat"),
        ((insert, "TRUNCATE TABLE ods.orders; INSERT INTO"), Severity::Problem, "readers find it empty"),
        ((insert, lenient_insert), Severity::Problem, "`enable_insert_strict` is off"),
        (("?zeroDateTimeBehavior=convertToNull", ""), Severity::Note, "one zero date"),
        (("ods.orders (", "ods.orders WITH LABEL nightly ("), Severity::Note, "only in the first pass"),
        ((".shop.orders;", second_overwrite), Severity::Problem, "removes the rows that an earlier INSERT"),
        ((insert, scheduled_insert), Severity::Problem, "a row that the source deletes stays"),
        ((".shop.orders;", ".shop.orders LIMIT 9;"), Severity::Problem, "with LIMIT"),
        (("SELECT id, order_no,", "SELECT order_no, id,"), Severity::Problem, "`id` gets the values of `order_no`"),
        ((".shop.orders;", ".shop.orders; CREATE TABLE t AS SELECT 1"), Severity::Note, "was not examined"),
        (("\"driver_class\"", "\"driver\""), Severity::Problem, "no `driver_class`"),
    ];
    for (edit, severity, fragment) in cases {
        assert_mistake(CATALOG_FILE, edit, severity, fragment);
    }
}

#[test]
fn a_broker_loads_mistakes_are_named() {
    let strict_mode = r#""strict_mode" = "true""#;
    let filter_ratio = r#""strict_mode" = "true", "max_filter_ratio" = "0.1""#;
    let misspelled_key = r#""strict_mode" = "true", "time_out" = "60""#;
    #[rustfmt::skip]
    let cases = [
        (("INTO TABLE orders_staging", "INTO TABLE orders"), Severity::Problem, "a row that the source deletes stays"),
        (("DROP TABLE IF EXISTS orders_staging;", ""), Severity::Problem, "`orders_staging` keeps its rows"),
        ((strict_mode, r#""timeout" = "60""#), Severity::Problem, "`strict_mode` is off"),
        ((strict_mode, filter_ratio), Severity::Problem, "drops rows and still ends FINISHED"),
        ((strict_mode, misspelled_key), Severity::Problem, "the nearest is `timeout`"),
        ((r#", "timezone" = "UTC""#, ""), Severity::Note, "Asia/Shanghai"),
        (("DATA INFILE", "MERGE DATA INFILE"), Severity::Problem, "only one of MERGE and DELETE ON"),
        ((r#"FORMAT AS "json""#, r#"COLUMNS TERMINATED BY ",""#), Severity::Note, "no `enclose`"),
    ];
    for (edit, severity, fragment) in cases {
        assert_mistake(LOAD_FILE, edit, severity, fragment);
    }
}

#[test]
fn a_streaming_jobs_mistakes_are_named() {
    let offset = r#""offset" = "initial""#;
    let strict_mode = r#""load.strict_mode" = "true""#;
    let one_replica = r#""load.strict_mode" = "true", "table.create.properties.replication_num" = "1""#;
    #[rustfmt::skip]
    let cases = [
        ((offset, r#""snapshot_parallelism" = "2""#), Severity::Problem, "without `offset`"),
        ((offset, r#""offset" = "latest""#), Severity::Note, "never arrive"),
        ((offset, r#""offset" = "initial", "max_interval" = "1""#), Severity::Problem, "move it to PROPERTIES"),
        ((r#""orders""#, r#""orders, returns""#), Severity::Problem, "a space in `include_tables`"),
        ((strict_mode, r#""load.max_filter_ratio" = "0""#), Severity::Problem, "`load.strict_mode` is off"),
        ((strict_mode, one_replica), Severity::Note, "one replica"),
        (("jdbc:mysql", "jdbc:mariadb"), Severity::Note, "MariaDB"),
    ];
    for (edit, severity, fragment) in cases {
        assert_mistake(JOB_FILE, edit, severity, fragment);
    }
    for edit in [
        (", 'include_delete_sign' = 'true'", ""),
        (", __DORIS_DELETE_SIGN__)", ")"),
    ] {
        assert_mistake(
            STREAM_JOB_FILE,
            edit,
            Severity::Problem,
            "rows that the source deletes stay",
        );
    }
}

//! Every type, read from real servers, against the way pipelines store it.

use std::collections::BTreeSet;

use cdcbench::engine::Engine::{self, Mariadb, Mysql, Postgres};
use cdcbench_checker::{Loss, Options, Verdict};

use super::{Database, assert_verdict, assert_wrong, check, check_with};

/// The source's type and value, the target's type, an equal value there, and one that is nearly equal.
type Case = [&'static str; 5];

const MYSQL_TO_DORIS: &[Case] = &[
    ["TINYINT(1)", "1", "BOOLEAN", "1", "0"],
    [
        "BIGINT UNSIGNED",
        "~0",
        "DECIMAL(20, 0)",
        "'18446744073709551615'",
        "'18446744073709551614'",
    ],
    ["INT(5) ZEROFILL", "42", "BIGINT", "42", "420"],
    ["YEAR", "0", "INT", "0", "1900"],
    [
        "DECIMAL(65, 30)",
        "0.000000000000000000000000000001",
        "STRING",
        "'1E-30'",
        "'0'",
    ],
    ["FLOAT", "1234567", "FLOAT", "1234567", "1234570"],
    ["FLOAT", "0.1", "FLOAT", "0.1", "0.10000001"],
    ["FLOAT(10, 2)", "1234567.89", "DOUBLE", "1234567.88", "1234567.89"],
    ["DOUBLE", "0.1e0 + 0.2e0", "DOUBLE", "0.30000000000000004", "0.3"],
    ["CHAR(4)", "'a '", "CHAR(16)", "'a'", "'A'"],
    ["VARCHAR(4)", "'😀 '", "VARCHAR(16)", "'😀 '", "'😀'"],
    ["TEXT CHARSET latin1", "X'80E9'", "STRING", "'€é'", "'?é'"],
    ["TEXT", "'NULL'", "STRING", "'NULL'", "NULL"],
    ["ENUM('x', 'y')", "'y'", "STRING", "'y'", "'2'"],
    ["SET('p', 'q')", "'q,p'", "STRING", "'p,q'", "'p'"],
    ["BINARY(4)", "X'FE01'", "STRING", "'/gEAAA=='", "'/gE='"],
    ["BLOB", "''", "STRING", "''", "NULL"],
    ["BIT(1)", "1", "BOOLEAN", "1", "0"],
    ["BIT(10)", "513", "STRING", "'AQI='", "'AgE='"],
    ["DATE", "'0001-01-01'", "DATE", "'0001-01-01'", "NULL"],
    [
        "DATETIME(6)",
        "'9999-12-31 23:59:59.999999'",
        "DATETIME(6)",
        "'9999-12-31 23:59:59.999999'",
        "'9999-12-31 23:59:59.999'",
    ],
    [
        "TIMESTAMP(3) NULL",
        "'2024-01-01 08:00:00.5'",
        "DATETIME(3)",
        "'2024-01-01 00:00:00.5'",
        "'2024-01-01 08:00:00.5'",
    ],
    [
        "TIME(2)",
        "'-838:00:00.25'",
        "STRING",
        "'-838:00:00.250'",
        "'838:00:00.250'",
    ],
    [
        "JSON",
        r#"'{"b": 1.0, "a": "é"}'"#,
        "STRING",
        r#"'{"a":"é","b":1}'"#,
        r#"'{"a":"é","b":"1"}'"#,
    ],
    [
        "POLYGON",
        "ST_GeomFromText('POLYGON((0 0,1 0,0 1.5,0 0))')",
        "STRING",
        r#"'{"coordinates":[[[0,0],[1,0],[0,1.5],[0,0]]],"type":"Polygon","srid":0}'"#,
        r#"'{"coordinates":[[[0,0],[1,0],[0,1.6],[0,0]]],"type":"Polygon","srid":0}'"#,
    ],
    [
        "GEOMETRY",
        "ST_GeomFromText('GEOMETRYCOLLECTION(MULTIPOINT(1 2))')",
        "STRING",
        r#"'{"geometries":[{"type":"MultiPoint","coordinates":[[1,2]]}],"type":"GeometryCollection","srid":0}'"#,
        r#"'{"geometries":[{"type":"Point","coordinates":[1,2]}],"type":"GeometryCollection","srid":0}'"#,
    ],
];

const POSTGRES_TO_DORIS: &[Case] = &[
    ["bool", "false", "BOOLEAN", "0", "1"],
    ["numeric", "1e80", "STRING", "'1E+80'", "'1E+79'"],
    ["numeric", "'NaN'", "STRING", "'NaN'", "NULL"],
    ["price", "1.5", "DECIMAL(9, 2)", "1.5", "1.51"],
    ["money", "-1234.5", "DECIMAL(38, 2)", "-1234.5", "1234.5"],
    ["float4", "16777215", "FLOAT", "16777215", "16777216"],
    ["float8", "5e-324", "DOUBLE", "'5e-324'", "0"],
    ["char(4)", "'a'", "STRING", "'a   '", "' a'"],
    ["text", r"E'\\N\t\r\n\b'", "STRING", r"'\\N\t\r\n\b'", r"'\\N\t\n\b'"],
    ["bytea", r"'\x00ff'", "STRING", "'AP8='", "'/wA='"],
    ["bit(10)", "B'1000000001'", "STRING", "'AQI='", "'AQ=='"],
    ["varbit", "B'001'", "STRING", "'001'", "'1'"],
    [
        "timestamptz",
        "'2024-11-03 01:30:00.000001-05'",
        "DATETIME(6)",
        "'2024-11-03 06:30:00.000001'",
        "'2024-11-03 05:30:00.000001'",
    ],
    ["date", "'infinity'", "STRING", "'infinity'", "'-infinity'"],
    ["time", "'24:00'", "STRING", "'24:00:00.000'", "'00:00:00.000'"],
    ["timetz", "'12:00+02'", "STRING", "'12:00:00+02'", "'12:00:00'"],
    [
        "interval",
        "'-1 year 2 days -3.5 s'",
        "STRING",
        "'P-1Y0M2DT0H0M-3.5S'",
        "'P-1Y0M2DT0H0M3.5S'",
    ],
    [
        "uuid",
        "'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'",
        "STRING",
        "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'",
        "''",
    ],
    ["jsonb", r#"'{"n": 1e2}'"#, "JSON", r#"'{"n":100}'"#, r#"'{"n":101}'"#],
    [
        "text[]",
        r#"ARRAY['a,b', NULL]"#,
        "STRING",
        r#"'["a,b",null]'"#,
        r#"'["a","b",null]'"#,
    ],
    ["int4range", "'[1,3]'", "STRING", "'[1,4)'", "'[1,3)'"],
    ["point", "'(1.5,2)'", "STRING", "'(1.5,2)'", "'(2,1.5)'"],
];

const MYSQL_TO_POSTGRES: &[Case] = &[
    ["TINYINT(1)", "1", "bool", "true", "false"],
    ["FLOAT", "1.1", "float4", "1.1", "1.1000001"],
    ["CHAR(4)", "'a'", "char(9)", "'a'", "'b'"],
    ["VARBINARY(9)", r"'\\x00'", "bytea", r"'\x5c783030'", r"'\x00'"],
    ["BIT(10)", "513", "bit(10)", "B'1000000001'", "B'1000000000'"],
    [
        "TIMESTAMP(6) NULL",
        "'2024-01-01 08:00:00'",
        "timestamptz",
        "'2024-01-01 00:00:00+00'",
        "'2024-01-01 08:00:00+00'",
    ],
    [
        "TIME(6)",
        "'01:02:03.000004'",
        "time",
        "'01:02:03.000004'",
        "'01:02:03'",
    ],
    [
        "JSON",
        r#"'{"b": [], "aa": 1}'"#,
        "jsonb",
        r#"'{"aa": 1, "b": []}'"#,
        r#"'{"aa": 1, "b": {}}'"#,
    ],
];

fn list(cases: &[Case], item: impl Fn(usize, &Case) -> String) -> String {
    cases
        .iter()
        .enumerate()
        .map(|(at, case)| item(at, case))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Row 1 is equal, row 2 is all NULL, and row 3 is nearly equal in every column.
#[track_caller]
fn assert_told_apart(cases: &[Case], source: Database, target: Database) {
    let column = |part: usize| list(cases, |at, case| format!("c{at} {}", case[part]));
    let (values, nulls) = (
        |part: usize| list(cases, |_, case| case[part].into()),
        list(cases, |_, _| "NULL".into()),
    );
    let rows = |first, third| format!("(1, {}), (2, {nulls}), (3, {})", values(first), values(third));
    let table = |types, rows| {
        format!(
            "CREATE TABLE t (id INT PRIMARY KEY, {});\nINSERT INTO t VALUES {rows}",
            column(types)
        )
    };
    let source = source.with(&table(0, rows(1, 1)));
    let target = if target.url.starts_with("doris") {
        target.with_table("t", &format!("id INT, {}", column(2)), "id", &rows(3, 4))
    } else {
        target.with(&table(2, rows(3, 4)))
    };

    let report = check(&source, &target);

    assert_wrong(&report, [0, 0, 0, 1]);
    let example = &report.tables[0].examples[0];
    let found: BTreeSet<_> = example.columns.iter().map(|values| values.column.clone()).collect();
    let passed: Vec<_> = cases
        .iter()
        .enumerate()
        .filter(|(at, _)| !found.contains(&format!("c{at}")))
        .collect();
    assert_eq!((example.key_text().as_str(), passed), ("id=3", Vec::new()));
}

fn east_of_utc(engine: Engine, name: &str) -> Database {
    Database::on(engine, name).with("SET time_zone = '+08:00'")
}

#[test]
fn every_mariadb_and_mysql_type_equals_its_rendering_and_no_near_miss() {
    for engine in [Mariadb, Mysql] {
        let name = format!("types_{engine}");
        assert_told_apart(MYSQL_TO_DORIS, east_of_utc(engine, &name), Database::on_sim(&name));
        let name = format!("across_{engine}");
        assert_told_apart(
            MYSQL_TO_POSTGRES,
            east_of_utc(engine, &name),
            Database::on(Postgres, &name),
        );
    }
}

#[test]
fn every_postgres_type_equals_its_rendering_whatever_the_database_defaults() {
    let source = Database::on(Postgres, "types_postgres").with(
        "CREATE DOMAIN amount AS numeric(9, 2);
         CREATE DOMAIN price AS amount;
         ALTER DATABASE types_postgres SET DateStyle = 'German';
         ALTER DATABASE types_postgres SET TimeZone = 'Asia/Kolkata';
         ALTER DATABASE types_postgres SET bytea_output = 'escape';
         ALTER DATABASE types_postgres SET extra_float_digits = -3",
    );
    assert_told_apart(POSTGRES_TO_DORIS, source, Database::on_sim("types_postgres"));
}

#[test]
fn mariadb_and_mysql_agree_on_every_type() {
    let column = list(MYSQL_TO_DORIS, |at, case| format!("c{at} {}", case[0]));
    let script = format!(
        "CREATE TABLE t ({column});\nINSERT INTO t VALUES ({})",
        list(MYSQL_TO_DORIS, |_, case| case[1].into())
    );
    let [mariadb, mysql] = [Mariadb, Mysql].map(|engine| Database::on(engine, "twins").with(&script));

    assert_verdict(&check(&mariadb, &mysql), Verdict::Pass);
    assert_verdict(&check(&mysql, &mariadb), Verdict::Pass);
}

#[test]
fn a_loss_is_named_apart_from_lost_changes_and_fails_unless_allowed() {
    let source = Database::on(Mariadb, "lossy").with(
        "SET sql_mode = '';
         CREATE TABLE t (id INT PRIMARY KEY, flag TINYINT(1), day DATE);
         INSERT INTO t VALUES (1, 5, '0000-00-00'), (2, 1, '2024-00-09')",
    );
    let target = Database::on_sim("lossy").with_table(
        "t",
        "id INT, flag BOOLEAN, day DATE",
        "id",
        "(1, 1, NULL), (2, 1, NULL)",
    );

    let report = check(&source, &target);

    assert_wrong(&report, [0; 4]);
    assert_verdict(&report, Verdict::Fail);
    let losses: Vec<_> = report.tables[0]
        .losses
        .iter()
        .map(|lost| (lost.loss, lost.values, lost.allowed))
        .collect();
    assert_eq!(
        losses,
        [
            (Loss::IntegerAsBoolean, 1, false),
            (Loss::ZeroDate, 1, true),
            (Loss::ImpossibleDate, 1, false)
        ]
    );
    let allowing = Options {
        allow: vec![Loss::IntegerAsBoolean, Loss::ImpossibleDate],
        ..Options::default()
    };
    assert_verdict(&check_with(&source, &target, &allowing), Verdict::Pass);
}

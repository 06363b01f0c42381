//! Routes, merges and transforms, with the target written by hand as Flink CDC would leave it.

use cdcbench::engine::Engine::{self, Mariadb, Mysql, Postgres};
use cdcbench::stages::pipeline_file::read_plan;
use cdcbench_checker::{Loss, Options, Plan, Report, Verdict, compare};
use serde_json::{Value, json};

use super::{Database, RUNTIME, assert_verdict, assert_wrong};

/// An expression, and what it gives for the row of [`source_row`].
const EXPRESSIONS: &[(&str, Option<&str>)] = &[
    ("n / 2", Some("-3")),
    ("n % 4 * 1000000000", Some("-3000000000")),
    ("price * 3 + 1", Some("32.65")),
    ("price / 3", Some("3.51")),
    ("ABS(n) + CEIL(price) + FLOOR(-price)", Some("7")),
    ("ROUND(price, 1)", Some("10.6")),
    ("ROUND(ratio, 0)", Some("3")),
    ("UPPER(TRIM(name)) || '!'", Some("AB😀!")),
    ("CONCAT(__table_name__, '\\', absent, 'it''s')", Some("t\\nullit's")),
    ("CHAR_LENGTH(name)", Some("6")),
    (
        "SUBSTR(code, 0, 2) || SUBSTRING(code FROM -1) || SUBSTR(code, -9)",
        Some("Xy2"),
    ),
    ("REGEXP_REPLACE(code, '[0-9]', '#')", Some("Xy##")),
    ("code = 'xy12' OR code = 'Xy12 '", Some("0")),
    (
        "code < 'a' AND code LIKE 'y[0-9]' AND code NOT LIKE '%y%' AND code NOT LIKE 'Y'",
        Some("1"),
    ),
    (
        "absent <> 'a' AND absent NOT IN ('a') AND NOT absent > 'a' AND absent IS NULL",
        Some("1"),
    ),
    (
        "flag AND flag IS TRUE AND n BETWEEN -7 AND 0 AND n IN (1, -7)",
        Some("1"),
    ),
    ("CASE WHEN n > 0 THEN 'up' WHEN n < 0 THEN 'down' END", Some("down")),
    ("CASE n WHEN 1 THEN 1 ELSE NULL END", None),
    ("IF(absent = 'a', 1, COALESCE(NULL, n, 2))", Some("-7")),
    ("CAST(price AS INT) + CAST('12.9' AS BIGINT)", Some("22")),
    ("CAST(code AS INT)", None),
    (
        "CAST(n AS VARCHAR) || CAST(price AS STRING) || CAST(n < 0 AS VARCHAR)",
        Some("-710.55true"),
    ),
    ("CAST(price AS DECIMAL(3, 1))", Some("10.6")),
    ("CAST(price AS DECIMAL(2, 1))", None),
    ("CAST(n AS DOUBLE) / 2", Some("-3.5")),
    (
        "DATE_FORMAT(wall, 'yyyy/M/dd''T''HH:mm:ss.SSS %')",
        Some("2024/7/01T12:30:45.678 %"),
    ),
    ("DATE_FORMAT(instant, 'yyyyMMdd HH')", Some("20240630 22")),
    ("DATE_FORMAT_TZ(instant, 'Asia/Shanghai')", Some("2024-07-01 10:00:00")),
    ("DATE_ADD(wall, 31)", Some("2024-08-01")),
    ("TIMESTAMPADD(MONTH, -n, wall)", Some("2025-02-01 12:30:45.678")),
    ("TIMESTAMPDIFF(HOUR, instant, wall)", Some("14")),
    ("TIMESTAMPDIFF(MONTH, TO_DATE('2023-01-02'), wall)", Some("18")),
    ("TIMESTAMPDIFF(YEAR, wall, TO_DATE('2023-12-31'))", Some("-1")),
    (
        "TO_TIMESTAMP('01.02.2024 03', 'dd.MM.yyyy HH')",
        Some("2024-02-01 03:00:00"),
    ),
    ("FROM_UNIXTIME(86400)", Some("1970-01-01 19:00:00")),
    ("UNIX_TIMESTAMP('2024-07-01 00:00:00')", Some("1719806400")),
    ("TO_TIMESTAMP_LTZ(1719806400001, 3)", Some("2024-07-01 00:00:00.001")),
];

fn source_row(engine: Engine, name: &str) -> Database {
    let (zone, wall, instant) = match engine {
        Postgres => ("SET TimeZone = 'UTC'", "timestamp(3)", "timestamptz"),
        _ => ("SET time_zone = '+00:00'", "DATETIME(3)", "TIMESTAMP NULL"),
    };
    Database::on(engine, name).with(&format!(
        "{zone};
         CREATE TABLE t (id INT PRIMARY KEY, n INT, price DECIMAL(6, 2), ratio DOUBLE PRECISION, name VARCHAR(9),
             code CHAR(9), absent TEXT, flag BOOLEAN, wall {wall}, instant {instant});
         INSERT INTO t VALUES (1, -7, 10.55, 2.5, ' ab😀 ', 'Xy12', NULL, TRUE, '2024-07-01 12:30:45.678', '2024-07-01 02:00:00')"
    ))
}

/// Every table of the source's databases or schemas that match `schemas` goes to `sink`.
fn plan(engine: Engine, schemas: &str, sink: &str, transform: Value) -> Plan {
    let (kind, database) = if engine == Postgres {
        ("postgres", "any.")
    } else {
        ("mysql", "")
    };
    let document = json!({
        "source": {"type": kind, "tables": format!(r"{database}{schemas}.\.*")},
        "route": [{"source-table": format!(r"{schemas}.\.*"), "sink-table": sink}],
        "transform": transform,
        "pipeline": {"local-time-zone": "America/New_York"},
    });
    read_plan(&document).unwrap()
}

fn check(plan: &Plan, source: &Database, target: &Database, allow: &[Loss]) -> Report {
    let options = Options {
        allow: allow.into(),
        ..Options::default()
    };
    RUNTIME.block_on(compare(plan, &source.endpoint(), &target.endpoint(), &options))
}

#[test]
fn each_source_evaluates_expressions_with_flink_cdcs_meaning() {
    let numbered = || EXPRESSIONS.iter().enumerate();
    let columns: String = numbered().map(|(at, _)| format!(", c{at} STRING")).collect();
    let values: String = numbered()
        .map(|(_, (_, value))| format!(", {}", value.map_or("NULL".into(), |value| Mysql.literal(value))))
        .collect();
    let target =
        Database::on_sim("computed").with_table("t", &format!("id INT{columns}"), "id", &format!("(1{values})"));
    let projection: String = numbered()
        .map(|(at, (expression, _))| format!(", {expression} AS c{at}"))
        .collect();
    let transform = json!([{"source-table": r"\.*.t", "projection": format!("id{projection}")}]);

    for engine in [Mariadb, Mysql, Postgres] {
        let plan = plan(engine, "(computed|public)", "computed.t", transform.clone());
        let report = check(&plan, &source_row(engine, "computed"), &target, &[]);
        assert_verdict(&report, Verdict::Pass);
        assert_eq!(report.tables[0].columns.len(), 1 + EXPRESSIONS.len());
    }
}

#[test]
fn shards_merge_through_a_filter_and_an_overwritten_id_is_found() {
    let source = Database::on(Mariadb, "shard_1")
        .with("CREATE TABLE t (id INT PRIMARY KEY, v INT);\nINSERT INTO t VALUES (1, 10), (2, 1)");
    Database::on(Mariadb, "shard_2").with(
        "CREATE TABLE t (V DECIMAL(4, 1), note TEXT, ID BIGINT PRIMARY KEY);\nINSERT INTO t VALUES (20.5, 'n', 1)",
    );
    let columns = "id BIGINT, shard VARCHAR(20), v DECIMAL(12, 1), note STRING, twice DECIMAL(12, 1)";
    let second = "(1, 'shard_2', 20.5, 'n', 41)";
    let target = Database::on_sim("merged").with_table(
        "by_shard",
        columns,
        "id, shard",
        &format!("(1, 'shard_1', 10, NULL, 20), {second}"),
    );
    let mut target = target.with_table("by_id", columns, "id", second);
    let mut rule = json!({"source-table": r"shard_\d.t", "projection": r"\*, __schema_name__ AS shard, v * 2 AS twice", "filter": "twice > 2"});

    assert_wrong(
        &check(
            &plan(Mariadb, r"shard_\d", "merged.by_id", json!([rule])),
            &source,
            &target,
            &[],
        ),
        [1, 0, 0, 0],
    );

    rule["primary-keys"] = json!("shard, id");
    let by_shard = plan(Mariadb, r"shard_\d", "merged.by_shard", json!([rule]));
    assert_verdict(&check(&by_shard, &source, &target, &[]), Verdict::Pass);
    target.run("INSERT INTO by_shard VALUES (2, 'shard_1', 1, NULL, 2)");
    assert_wrong(&check(&by_shard, &source, &target, &[]), [0, 1, 0, 0]);
}

#[test]
fn a_soft_deleted_row_must_be_marked_and_a_live_one_must_not() {
    let source =
        Database::on(Postgres, "soft").with("CREATE TABLE t (id int PRIMARY KEY);\nINSERT INTO t VALUES (1), (2)");
    let mut target = Database::on_sim("soft").with_table(
        "t",
        "id INT, op STRING, gone INT",
        "id",
        "(1, '+I', 0), (2, '+U', 0), (3, '-D', 1)",
    );
    let soft = |projection: &str| {
        let rule =
            json!({"source-table": "public.t", "projection": projection, "converter-after-transform": "SOFT_DELETE"});
        plan(Postgres, "public", "soft.t", json!([rule]))
    };
    let marked = soft("*, __data_event_type__ AS op, IF(__data_event_type__ = '-D', 1, 0) AS gone");

    assert_verdict(&check(&marked, &source, &target, &[]), Verdict::Pass);
    assert_eq!(check(&soft("id"), &source, &target, &[]).totals().kept, 1);
    target.run("INSERT INTO t VALUES (2, '-D', 1), (3, '+U', 0)");
    assert_wrong(&check(&marked, &source, &target, &[]), [1, 1, 0, 0]);
}

#[test]
fn a_column_that_cannot_be_worked_out_again_is_named_and_never_passes_unasked() {
    let source =
        Database::on(Mariadb, "stamped").with("CREATE TABLE t (id INT PRIMARY KEY);\nINSERT INTO t VALUES (1)");
    let target = Database::on_sim("stamped").with_table("t", "id INT, at BIGINT", "id", "(1, 5)");
    let report = |key: &str, text: &str, allow: &[Loss]| {
        check(
            &plan(
                Mariadb,
                "stamped",
                "stamped.t",
                json!([{"source-table": "stamped.t", key: text}]),
            ),
            &source,
            &target,
            allow,
        )
    };
    let allow = [Loss::UnrepeatableColumn];

    assert_eq!(
        report("projection", "id, op_ts AS at", &[]).not_compared[0].what,
        "stamped.t.at"
    );
    assert_verdict(
        &report("projection", "id, UNIX_TIMESTAMP() + id AS at", &allow),
        Verdict::Pass,
    );
    assert_verdict(&report("projection", "id, NOW() AS elsewhere", &allow), Verdict::Fail);
    assert_verdict(
        &report("projection", "id, SLEEP(5) AS at", &allow),
        Verdict::Inconclusive,
    );
    assert_verdict(&report("filter", "op_ts > 0", &allow), Verdict::Inconclusive);
}

//! Which rows and tables are compared, and what is found.

use cdcbench::engine::Engine::{Mariadb, Mysql, Postgres};
use cdcbench_checker::{Options, SchemaChange, Verdict};

use super::{Database, assert_verdict, assert_wrong, check, check_with};

#[test]
fn corruptions_that_checksums_miss_are_all_reported() {
    let source = Database::on(Mariadb, "blind").with(
        "CREATE TABLE t (id INT PRIMARY KEY, a TEXT, b TEXT, at DATETIME(6));
         INSERT INTO t SELECT seq, 'ab', 'c', '2024-01-02 03:04:05.000006' FROM seq_1_to_9;
         UPDATE t SET b = NULL WHERE id = 2",
    );
    let mut target = Database::on(Postgres, "blind").with(
        "CREATE TABLE t (id int, a text, b text, at timestamp);
         INSERT INTO t SELECT n, 'ab', 'c', '2024-01-02 03:04:05.000006' FROM generate_series(9, 1, -1) n;
         UPDATE t SET b = NULL WHERE id = 2",
    );
    assert_verdict(&check(&source, &target), Verdict::Pass);

    target.run(
        "UPDATE t SET a = 'a', b = 'bc' WHERE id = 1;
         UPDATE t SET b = '' WHERE id = 2;
         UPDATE t SET at = at + '1 microsecond' WHERE id = 3;
         UPDATE t SET a = 'ax' WHERE id BETWEEN 4 AND 7;
         INSERT INTO t SELECT * FROM t WHERE id = 8;
         UPDATE t SET id = -1000000 WHERE id = 9",
    );
    let report = check(&source, &target);

    assert_wrong(&report, [1, 1, 1, 7]);
    let text = report.to_string();
    assert!(
        text.contains("id=2: b is NULL in the source and '' in the target"),
        "{text}"
    );
    assert!(
        text.contains("duplicated id=8") && text.contains("extra      id=-1000000"),
        "{text}"
    );
}

#[test]
fn engines_that_sort_and_spell_differently_show_no_difference() {
    let mariadb = Database::on(Mariadb, "alike").with(
        r#"CREATE TABLE t (k VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, doc JSON, n DECIMAL(9, 2));
           INSERT INTO t VALUES ('a', '{"x": 1, "y": 2}', 1.50), ('B', '[1.50]', 0), ('a-b', NULL, -1), ('ab', '{}', 10)"#,
    );
    let rows = r#"('ab', '{ }', 10), ('B', '[1.5]', 0), ('a-b', NULL, -1), ('a', '{"y":2,"x":1}', 1.5)"#;
    let postgres = Database::on(Postgres, "alike").with(&format!(
        "CREATE TABLE t (n numeric, doc jsonb, k text PRIMARY KEY);\nINSERT INTO t (k, doc, n) VALUES {rows}"
    ));
    let sim = Database::on_sim("alike").with_table("t", "k VARCHAR(36), doc STRING, n DECIMAL(12, 4)", "k", rows);

    for (source, target) in [
        (&mariadb, &postgres),
        (&postgres, &mariadb),
        (&mariadb, &sim),
        (&postgres, &sim),
        (&sim, &postgres),
    ] {
        let report = check(source, target);
        assert_verdict(&report, Verdict::Pass);
        assert_eq!(report.totals().source_rows, 4);
    }
}

#[test]
fn invisible_and_generated_columns_are_compared_and_history_rows_are_not() {
    let source = Database::on(Mariadb, "hidden").with(
        "CREATE TABLE t (id INT PRIMARY KEY, twice INT AS (id * 2) VIRTUAL, secret INT INVISIBLE) WITH SYSTEM VERSIONING;
         INSERT INTO t (id, secret) VALUES (1, 0), (2, 5), (3, 5);
         UPDATE t SET secret = 5;
         CREATE VIEW v AS SELECT 1;
         CREATE SEQUENCE s",
    );
    let target = Database::on_sim("hidden").with_table(
        "t",
        "id INT, twice INT, secret INT",
        "id",
        "(1, 2, 5), (2, 0, 5), (3, 6, 0)",
    );

    let report = check(&source, &target);

    assert_wrong(&report, [0, 0, 0, 2]);
    assert!(report.schema.is_empty(), "{report}");
}

#[test]
fn partitions_are_one_table_while_heirs_and_other_schemas_are_their_own() {
    let source = Database::on(Postgres, "parts").with(
        "CREATE TABLE t (id int PRIMARY KEY) PARTITION BY RANGE (id);
         CREATE TABLE t_low PARTITION OF t FOR VALUES FROM (0) TO (10);
         CREATE TABLE t_rest PARTITION OF t DEFAULT;
         CREATE TABLE parent (id int PRIMARY KEY);
         CREATE TABLE heir () INHERITS (parent);
         CREATE SCHEMA parts_other;
         CREATE TABLE parts_other.t (id int PRIMARY KEY);
         INSERT INTO t VALUES (1), (50);
         INSERT INTO parent VALUES (1);
         INSERT INTO heir VALUES (2);
         INSERT INTO parts_other.t VALUES (3)",
    );
    let target = Database::on_sim("parts").with_table("t", "id INT", "id", "(1), (50)");
    let target = target
        .with_table("parent", "id INT", "id", "(1)")
        .with_table("heir", "id INT", "id", "(2)");
    Database::on_sim("parts_other").with_table("t", "id INT", "id", "(3)");

    let report = check(&source, &target);

    assert_verdict(&report, Verdict::Pass);
    assert_eq!((report.tables.len(), report.totals().source_rows), (4, 5));
}

#[test]
fn what_the_target_lacks_fails_and_what_only_it_has_is_not_compared() {
    let mut source = Database::on(Mariadb, "shape").with("CREATE TABLE `T``x` (`I d` INT PRIMARY KEY)");
    let target = Database::on(Postgres, "shape")
        .with("CREATE TABLE \"t`x\" (\"i d\" int, more int);\nCREATE TABLE other (id int)");
    let kinds = |source: &Database| {
        let report = check(source, &target);
        (
            report.verdict(),
            report
                .schema
                .iter()
                .map(|difference| difference.kind)
                .collect::<Vec<_>>(),
        )
    };
    use SchemaChange::{DifferentKey, MissingColumn, MissingTable};

    assert_eq!(kinds(&source), (Verdict::Inconclusive, vec![DifferentKey]));
    source.run("CREATE TABLE lost (id INT)");
    assert_eq!(kinds(&source), (Verdict::Fail, vec![MissingTable, DifferentKey]));
    source.run("DROP TABLE lost;\nALTER TABLE `T``x` ADD lost INT");
    assert_eq!(kinds(&source), (Verdict::Fail, vec![MissingColumn, DifferentKey]));
}

#[test]
fn a_table_that_cannot_be_read_whole_is_inconclusive_and_the_others_are_still_compared() {
    let mut source = Database::on(Postgres, "guarded").with(
        "CREATE TABLE a (id int);
         INSERT INTO a VALUES (1);
         ALTER TABLE a ENABLE ROW LEVEL SECURITY;
         CREATE TABLE b (id int);
         CREATE ROLE guarded LOGIN PASSWORD 'p';
         GRANT SELECT ON a, b TO guarded",
    );
    source.url = format!("postgres://guarded:p@{}/guarded", source.endpoint().address);
    let target = Database::on(Mariadb, "guarded").with("CREATE TABLE a (id INT);\nCREATE TABLE b (id INT)");

    let report = check(&source, &target);

    assert_verdict(&report, Verdict::Inconclusive);
    assert!(report.not_compared[0].why.contains("row-level security"), "{report}");
    assert_eq!(report.tables[0].target.name, "b");
}

#[test]
fn tables_in_opposite_orders_give_the_same_counts_when_spilled_to_disk() {
    let source = Database::on(Mariadb, "spill").with(
        "CREATE TABLE keyed (id INT PRIMARY KEY, v VARCHAR(40));
         INSERT INTO keyed SELECT seq, MD5(seq) FROM seq_1_to_20000;
         CREATE TABLE keyless SELECT id % 9000 AS id FROM keyed",
    );
    let target = Database::on(Postgres, "spill").with(
        "CREATE TABLE keyed AS SELECT n AS id, md5(n::text) AS v FROM generate_series(20002, 4, -1) n;
         UPDATE keyed SET v = 'wrong' WHERE id % 1000 = 0;
         INSERT INTO keyed SELECT * FROM keyed WHERE id = 77;
         CREATE TABLE keyless AS SELECT n % 9000 AS id FROM generate_series(20001, 5, -1) n",
    );

    for memory_bytes in [64 << 20, 64 << 10] {
        assert_wrong(
            &check_with(
                &source,
                &target,
                &Options {
                    memory_bytes,
                    ..Options::default()
                },
            ),
            [3 + 4, 2, 1 + 1, 20],
        );
    }
}

#[test]
fn a_value_that_spans_protocol_packets_is_compared_to_its_last_byte() {
    let table = "CREATE TABLE t (a LONGTEXT, b LONGTEXT, id INT PRIMARY KEY)";
    let insert = |last| {
        format!("{table};\nINSERT INTO t VALUES (REPEAT('a', 9e6), CONCAT(REPEAT('b', 9e6), '{last}'), 1), ('', '', 2)")
    };
    let (source, target) = (
        Database::on(Mariadb, "huge").with(&insert("x")),
        Database::on(Mysql, "huge").with(&insert("y")),
    );

    let report = check(&source, &target);

    assert_wrong(&report, [0, 0, 0, 1]);
    assert!(report.to_string().contains("bx (9000001 characters)"), "{report}");
}

#[test]
fn mysql_takes_a_first_login_with_and_without_tls_and_an_untrusted_certificate_is_refused() {
    let mut database = Database::on(Mysql, "logins").with("CREATE TABLE t (id INT)");
    let target = Database::on(Mariadb, "logins").with("CREATE TABLE t (id INT)");
    let address = database.endpoint().address;

    for (mode, expected) in [
        ("disable", Verdict::Pass),
        ("require", Verdict::Pass),
        ("verify-ca", Verdict::Inconclusive),
    ] {
        database.run(&format!(
            "CREATE USER '{mode}' IDENTIFIED BY 'é/pass';\nGRANT SELECT ON logins.* TO '{mode}'"
        ));
        database.url = format!("mysql://{mode}:é%2Fpass@{address}/logins?sslmode={mode}");
        // The second time, the server has the password in its cache.
        for _ in 0..2 {
            assert_verdict(&check(&database, &target), expected);
        }
    }
}

//! DDL whose effect on existing rows cannot be read from its text.

use super::{KINDS, TABLE_SQL};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind::{self, Mariadb, Mysql};
use crate::support::Up;

/// Asserts that after `sql` every table is exact, and that `t` has the rows `expected`.
async fn assert_followed(kinds: &[SourceKind], name: &str, setup_sql: &str, sql: &str, expected: &str) {
    for &kind in kinds {
        let mut pipeline = PipelineFixture::create(kind, name, setup_sql).await;
        pipeline.start_until_exact(&[]).await;
        pipeline.count_repairs_after(sql).await;
        pipeline.wait_for_rows(expected).await;
    }
}

#[tokio::test]
async fn altering_a_temporary_table_leaves_the_real_one_alone() {
    let sql = "SET binlog_format = STATEMENT; CREATE TEMPORARY TABLE t (a INT, b INT); ALTER TABLE t DROP a, ADD a INT";
    assert_followed(&KINDS, "my_temporary", TABLE_SQL, sql, "1,1 2,2").await;
}

#[tokio::test]
async fn renaming_a_temporary_table_does_not_drop_the_real_one() {
    let mut pipeline = PipelineFixture::create(Mariadb, "my_temporary_rename", TABLE_SQL).await;
    pipeline.start_until_exact(&[]).await;

    let sql = "SET binlog_format = STATEMENT; CREATE TEMPORARY TABLE t (a INT); RENAME TABLE t TO renamed";
    pipeline.count_repairs_after(sql).await;

    pipeline.wait_for_rows("1,1 2,2").await;
    assert!(!pipeline.read_log().contains(".renamed"), "{}", pipeline.read_log());
}

#[tokio::test]
async fn generated_column_follows_a_redefined_input() {
    let setup_sql = "CREATE TABLE t (id INT PRIMARY KEY, e ENUM('low', 'high'), r INT AS (e + 0)); \
                     INSERT INTO t (id, e) VALUES (1, 'high')";
    let sql = "ALTER TABLE t MODIFY e ENUM('low', 'mid', 'high')";
    assert_followed(&KINDS, "my_generated", setup_sql, sql, "1,high,3").await;
}

#[tokio::test]
async fn padding_of_a_converted_char_column_arrives() {
    let setup_sql = "CREATE TABLE t (id INT PRIMARY KEY, c CHAR(3)); INSERT INTO t VALUES (1, 'a')";
    let sql = "SET sql_mode = 'PAD_CHAR_TO_FULL_LENGTH'; ALTER TABLE t MODIFY c VARCHAR(5)";
    assert_followed(&KINDS, "my_padding", setup_sql, sql, "1,a  ").await;
}

#[tokio::test]
async fn values_clipped_by_a_narrower_range_arrive() {
    for kind in KINDS {
        let setup_sql = "CREATE TABLE t (id INT PRIMARY KEY, d DECIMAL(9,2), f DOUBLE, z FLOAT, p DOUBLE(7,2)); \
                         INSERT INTO t VALUES (1, -1.5, -1.5, -1.5, 12345.5)";
        let mut pipeline = PipelineFixture::create(kind, "my_clipping", setup_sql).await;
        pipeline.start_until_exact(&[]).await;
        for column in [
            "d DECIMAL(9,2) UNSIGNED",
            "f DOUBLE UNSIGNED",
            "z FLOAT ZEROFILL",
            "p DOUBLE(4,2)",
        ] {
            let sql = format!("SET sql_mode = ''; ALTER TABLE t MODIFY {column}");
            assert_eq!(pipeline.count_repairs_after(&sql).await, 1, "{column}");
        }
        pipeline.wait_for_query("SELECT d FROM t", "0.00").await;
    }
}

#[tokio::test]
async fn default_set_by_a_later_clause_arrives() {
    let sql = "ALTER TABLE t ADD b VARCHAR(9), ALTER b SET DEFAULT 'new'";
    assert_followed(&[Mariadb], "my_later_default", TABLE_SQL, sql, "1,1,new 2,2,new").await;
}

#[tokio::test]
async fn default_with_a_utc_offset_arrives() {
    let sql = "SET time_zone = '+09:00'; ALTER TABLE t ADD s TIMESTAMP NULL DEFAULT '2024-01-01 10:00:00+02:00'";
    let expected = "1,1,2024-01-01 08:00:00 2,2,2024-01-01 08:00:00";
    assert_followed(&[Mysql], "my_offset_default", TABLE_SQL, sql, expected).await;
}

#[tokio::test]
async fn hexadecimal_default_of_an_integer_arrives() {
    let sql = "ALTER TABLE t ADD h INT DEFAULT x'31'";
    assert_followed(&[Mariadb], "my_hex_default", TABLE_SQL, sql, "1,1,1 2,2,1").await;
}

#[tokio::test]
async fn empty_default_that_means_null_arrives() {
    let sql = "SET sql_mode = 'EMPTY_STRING_IS_NULL'; ALTER TABLE t ADD s VARCHAR(5) DEFAULT ''";
    assert_followed(&[Mariadb], "my_empty_default", TABLE_SQL, sql, "1,1,NULL 2,2,NULL").await;
}

#[tokio::test]
async fn default_clipped_to_its_column_arrives() {
    let sql = "SET sql_mode = ''; ALTER TABLE t ADD s VARCHAR(2) DEFAULT ('long'), ADD n TINYINT DEFAULT (300)";
    assert_followed(&[Mysql], "my_clipped_default", TABLE_SQL, sql, "1,1,lo,127 2,2,lo,127").await;
}

#[tokio::test]
async fn default_with_a_type_keyword_arrives() {
    let sql = "ALTER TABLE t ADD s VARCHAR(20) DEFAULT DATE '2024-2-9'";
    assert_followed(
        &[Mariadb],
        "my_typed_default",
        TABLE_SQL,
        sql,
        "1,1,2024-02-09 2,2,2024-02-09",
    )
    .await;
}

#[tokio::test]
async fn unlogged_bigint_column_is_not_taken_for_a_hash() {
    let sql = "SET sql_log_bin = 0; ALTER TABLE t ADD b BIGINT DEFAULT 7 AFTER id; SET sql_log_bin = 1; \
               INSERT INTO t (id, a) VALUES (5, 50)";
    for (name, unique) in [("my_hash_primary", ""), ("my_hash_unique", "UNIQUE")] {
        for kind in KINDS {
            let setup_sql = format!("CREATE TABLE t (id BIGINT PRIMARY KEY, a BIGINT {unique})");
            let mut pipeline = PipelineFixture::create(kind, name, &setup_sql).await;
            // The write shows that the stream has finished its first look at the catalog.
            pipeline.start_until_exact(&[]).await;
            pipeline.count_repairs_after("INSERT INTO t VALUES (1, 10)").await;
            pipeline.execute_on_source(sql).await;
            pipeline.wait_for_query("SELECT id, b, a FROM t", "1,7,10 5,7,50").await;
        }
    }
}

/// The server is private, since any other test's statement-logged write would count as a repair.
#[tokio::test]
async fn ordinary_alterations_cost_no_repair() {
    for kind in KINDS {
        let up = Up::start_private(kind);
        let setup_sql = "CREATE TABLE t (id INT PRIMARY KEY, s VARCHAR(5), d DECIMAL(6,2) UNSIGNED); \
                         INSERT INTO t VALUES (1, 'a', 1.5)";
        let mut pipeline = PipelineFixture::create_on(&up, kind.engine(), "my_ordinary", setup_sql).await;
        pipeline.start_until_exact(&[]).await;

        let sql = "ALTER TABLE t ADD COLUMN c INT DEFAULT 5; \
                   ALTER TABLE t MODIFY s VARCHAR(50) COMMENT 'wider', MODIFY d DECIMAL(9,2) UNSIGNED; \
                   ALTER TABLE t ENGINE = InnoDB ROW_FORMAT = DYNAMIC, ALTER c DROP DEFAULT";
        assert_eq!(pipeline.count_repairs_after(sql).await, 0);
    }
}

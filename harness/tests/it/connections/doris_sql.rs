//! Values and names that pass through Doris's SQL.

use super::create_fixture;
use crate::fixture::PipelineFixture;
use crate::support::SourceKind;

#[tokio::test]
async fn a_repair_keeps_the_rows_of_every_key_type() {
    let setup = "
        CREATE TABLE t (
            tiny DECIMAL(20,8), wide DECIMAL(50,10), flag BOOLEAN, big BIGINT UNSIGNED, day DATE, moment DATETIME(3),
            clock TIME(2), ratio DOUBLE, label VARCHAR(20) CHARACTER SET utf8mb4, bytes VARBINARY(4), v INT,
            PRIMARY KEY (tiny, wide, flag, big, day, moment, clock, ratio, label, bytes));
        INSERT INTO t VALUES
            (0, 0, 0, 0, '0001-01-01', '2024-01-01 00:00:00', '00:00:00', 0, '', '', 0),
            (0.00000001, 0.0000000001, 1, 18446744073709551615, '9999-12-31', '2024-01-01 00:00:00.100',
             '-838:59:59', 1e-7, 'NULL', x'00ff', 0),
            (-0.0000001, -100, 1, 10, '2024-02-29', '2024-01-01 10:10:10.001', '10:00:00.50', 1e20, 'a''\\ü ', 'a', 0),
            (5, 5, 0, 5, '2024-01-01', '2024-01-01 00:00:00', '00:00:00', 5, 'deleted', 'b', 1)";
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "sql_key_types", setup).await;
    fixture.start(&[]);
    fixture.wait_until_exact().await;
    fixture.wait_until_idle().await;
    fixture.stop().await;

    // The repair's last step deletes this row, in the same load as any live row that it takes for an orphan.
    fixture
        .execute_on_source("SET sql_log_bin = 0; DELETE FROM t WHERE v = 1")
        .await;
    fixture.start(&["--copy-again", "sql_key_types.t"]);
    fixture.wait_for_query("SELECT v FROM t WHERE v = 1", "").await;
    fixture.wait_for_query("SELECT count(*) FROM t", "3").await;
    fixture.wait_until_exact().await;
}

#[tokio::test]
async fn a_name_with_a_space_is_accepted_after_one_outside_ascii() {
    let mut fixture = create_fixture("sql_name_charsets").await;
    fixture
        .execute_on_source("CREATE TABLE u (`größe` INT PRIMARY KEY)")
        .await;
    fixture.start(&[]);
    fixture.wait_until_exact().await;

    fixture
        .execute_on_source("ALTER TABLE t ADD `Order Date` VARCHAR(9) DEFAULT 'größe'")
        .await;
    fixture.wait_for_rows("1,a,größe").await;
}

//! Tables, columns and rows that the user made.

use super::{EVOLVE, TWO_ROWS, build_create_statement, start_with_two_rows};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind::{self, Mariadb, Postgres};

async fn start_on_users_table(kind: SourceKind, name: &str, blocks: &str) -> PipelineFixture<'static> {
    let mut fixture = PipelineFixture::create(kind, name, TWO_ROWS).await;
    fixture
        .execute_on_doris(&build_create_statement("t (id INT NOT NULL, v INT)", "UNIQUE", ""))
        .await;
    fixture.configure("", "", blocks);
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
    fixture.wait_until_idle().await;
    fixture
}

#[tokio::test]
async fn own_tables_mirror_truncates_and_drops_by_default() {
    for kind in [Mariadb, Postgres] {
        let mut fixture = start_with_two_rows(kind, "own_mirror", "", "").await;
        fixture
            .execute_on_source("TRUNCATE t; INSERT INTO t VALUES (3, 30)")
            .await;
        fixture.wait_for_rows("3,30").await;
        fixture.execute_on_source("ALTER TABLE t DROP COLUMN v").await;
        fixture.wait_for_rows("3").await;
        fixture.execute_on_source("ALTER TABLE t RENAME TO u").await;
        fixture.wait_for_query("SHOW TABLES", "u").await;
    }
}

#[tokio::test]
async fn a_users_table_survives_a_drop_and_a_rename_even_under_evolve() {
    for (name, statement) in [
        ("user_drop", "DROP TABLE t"),
        ("user_rename", "ALTER TABLE t RENAME TO u"),
    ] {
        for kind in [Mariadb, Postgres] {
            let mut fixture = start_on_users_table(kind, name, EVOLVE).await;
            fixture.execute_on_source(statement).await;
            fixture.wait_for_marker_table("marker").await;

            fixture.wait_for_rows("1,10 2,20").await;
            assert!(fixture.read_log().contains("the replicator did not make the table"));
        }
    }
}

#[tokio::test]
async fn only_the_columns_that_the_replicator_added_are_dropped() {
    let mut fixture = start_on_users_table(Mariadb, "user_columns", EVOLVE).await;
    fixture.execute_on_source("ALTER TABLE t ADD added INT DEFAULT 5").await;
    fixture.wait_for_rows("1,10,5 2,20,5").await;
    fixture.execute_on_source("ALTER TABLE t DROP v, DROP added").await;

    fixture.wait_for_rows("1,10 2,20").await;
}

#[tokio::test]
async fn a_column_that_is_dropped_and_added_again_is_repaired_in_a_users_table() {
    let mut fixture = start_on_users_table(Mariadb, "user_readded", EVOLVE).await;
    fixture.execute_on_source("ALTER TABLE t DROP v, ADD v INT").await;

    fixture.wait_for_rows("1,NULL 2,NULL").await;
}

#[tokio::test]
async fn a_rename_onto_a_users_column_stops_until_it_is_made_by_hand() {
    let mut fixture = start_on_users_table(Mariadb, "user_blocked_rename", EVOLVE).await;
    fixture.execute_on_source("ALTER TABLE t ADD w INT DEFAULT 5").await;
    fixture.wait_for_rows("1,10,5 2,20,5").await;
    fixture
        .execute_on_source("ALTER TABLE t DROP v, RENAME COLUMN w TO v")
        .await;
    fixture.expect_stop(&["renamed to v", "drop column v"]).await;
    fixture.wait_for_rows("1,10,5 2,20,5").await;

    fixture.execute_on_doris("ALTER TABLE t DROP COLUMN v").await;
    fixture.execute_on_doris("ALTER TABLE t RENAME COLUMN w v").await;
    fixture.start(&[]);
    fixture.execute_on_source("INSERT INTO t VALUES (3, 30)").await;
    fixture.wait_for_rows("1,5 2,5 3,30").await;
}

#[tokio::test]
async fn a_copy_stops_before_it_overwrites_a_filled_extra_column() {
    let mut fixture = PipelineFixture::create(Mariadb, "user_extra", TWO_ROWS).await;
    fixture
        .execute_on_doris(&build_create_statement(
            "t (id INT NOT NULL, v INT, note INT)",
            "UNIQUE",
            "",
        ))
        .await;
    fixture.execute_on_doris("INSERT INTO t VALUES (1, 0, 99)").await;
    fixture.start(&[]);
    fixture.expect_stop(&["column note", "--copy-again user_extra.t"]).await;
    fixture.start(&["--start-over"]);
    fixture.expect_stop(&["column note"]).await;
    fixture.wait_for_rows("1,0,99").await;

    fixture.start(&["--copy-again", "user_extra.t"]);
    fixture.wait_for_rows("1,10,NULL 2,20,NULL").await;
}

#[tokio::test]
async fn a_truncate_of_a_users_table_stops_and_each_remedy_works() {
    let remedies = [
        ("user_truncate_evolve", "", EVOLVE, &[][..], "3,30"),
        ("user_truncate_flag", "", "", &["--copy-again", "t"], "3,30"),
        (
            "user_truncate_keep",
            "exclude.schema.changes: [truncate.table]",
            "",
            &[],
            "1,10 2,20 3,30",
        ),
    ];
    for (name, sink, blocks, arguments, expected) in remedies {
        let mut fixture = start_on_users_table(Mariadb, name, "").await;
        fixture
            .execute_on_source("TRUNCATE t; INSERT INTO t VALUES (3, 30)")
            .await;
        fixture
            .expect_stop(&["truncated", "evolve", "--copy-again", "truncate.table"])
            .await;
        fixture.wait_for_rows("1,10 2,20").await;
        let partition_id = fixture.doris.value("SHOW PARTITIONS FROM t").await.unwrap();

        fixture.configure("", sink, blocks);
        fixture.start(arguments);
        fixture.wait_for_rows(expected).await;
        assert_eq!(
            fixture.doris.value("SHOW PARTITIONS FROM t").await.unwrap(),
            partition_id,
            "it was replaced"
        );
    }
}

#[tokio::test]
async fn a_repair_deletes_from_a_users_table_only_under_evolve() {
    let setup = "CREATE TABLE t (id INT PRIMARY KEY, v INT) PARTITION BY RANGE (id) \
                 (PARTITION old VALUES LESS THAN (2), PARTITION new VALUES LESS THAN MAXVALUE); \
                 INSERT INTO t VALUES (1, 10), (2, 20)";
    let mut fixture = PipelineFixture::create(Mariadb, "user_repair", setup).await;
    fixture
        .execute_on_doris(&build_create_statement("t (id INT NOT NULL, v INT)", "UNIQUE", ""))
        .await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
    fixture.execute_on_source("ALTER TABLE t DROP PARTITION old").await;
    fixture
        .expect_stop(&["has 1 rows that the source lacks", "evolve"])
        .await;
    fixture.wait_for_rows("1,10 2,20").await;

    fixture.configure("", "", EVOLVE);
    fixture.start(&[]);
    fixture.wait_for_rows("2,20").await;
}

#[tokio::test]
async fn a_users_copy_of_an_own_table_is_the_users_despite_its_comment() {
    let mut fixture = start_with_two_rows(Mariadb, "user_like", "", EVOLVE).await;
    fixture.execute_on_doris("CREATE TABLE t2 LIKE t").await;
    fixture.execute_on_doris("INSERT INTO t2 VALUES (1, 10), (2, 20)").await;
    fixture
        .execute_on_doris("ALTER TABLE t REPLACE WITH TABLE t2 PROPERTIES ('swap' = 'false')")
        .await;
    fixture.execute_on_source("DROP TABLE t").await;
    fixture.wait_for_marker_table("marker").await;

    fixture.wait_for_rows("1,10 2,20").await;
}

#[tokio::test]
async fn a_users_column_keeps_an_own_table_from_being_rebuilt() {
    let mut fixture = start_with_two_rows(Mariadb, "user_column_rebuild", "", "").await;
    fixture
        .execute_on_doris("ALTER TABLE t ADD COLUMN note INT NULL DEFAULT '7'")
        .await;
    fixture.execute_on_source("ALTER TABLE t MODIFY id BIGINT").await;
    fixture.expect_stop(&["column note", "rename the Doris table"]).await;

    fixture.execute_on_doris("ALTER TABLE t RENAME t_saved").await;
    fixture.start(&[]);
    fixture.wait_for_rows("1,10 2,20").await;
    fixture.wait_for_query("SELECT * FROM t_saved", "1,10,7 2,20,7").await;
}

#[tokio::test]
async fn a_users_column_is_not_overwritten_when_the_source_gains_its_name() {
    let changes = [
        ("user_name_added", "ADD note INT", "1,10,NULL 2,20,NULL"),
        ("user_name_renamed", "RENAME COLUMN v TO note", "1,10 2,20"),
    ];
    for (name, change, expected) in changes {
        let mut fixture = start_with_two_rows(Mariadb, name, "", EVOLVE).await;
        fixture.execute_on_doris("ALTER TABLE t ADD COLUMN note INT NULL").await;
        fixture.execute_on_doris("UPDATE t SET note = 99 WHERE id = 1").await;
        fixture.execute_on_source(&format!("ALTER TABLE t {change}")).await;
        fixture.expect_stop(&["column note", "--copy-again"]).await;
        fixture.wait_for_rows("1,10,99 2,20,NULL").await;

        fixture.start(&["--copy-again", "t"]);
        fixture.wait_for_rows(expected).await;
    }
}

#[tokio::test]
async fn rows_that_were_there_before_a_start_with_no_copy_stop_a_repair() {
    let mut fixture = PipelineFixture::create(Mariadb, "user_uncopied", TWO_ROWS).await;
    fixture
        .execute_on_doris(&build_create_statement("t (id INT NOT NULL, v INT)", "UNIQUE", ""))
        .await;
    fixture.execute_on_doris("INSERT INTO t VALUES (77, 0)").await;
    fixture.configure("scan.startup.mode: latest-offset", "", EVOLVE);
    fixture.start(&[]);
    fixture.wait_until_idle().await;
    fixture.cause_repair("c").await;

    fixture.expect_stop(&["has 1 rows that the source lacks"]).await;
    fixture.wait_for_query("SELECT id FROM t", "1 2 77").await;
}

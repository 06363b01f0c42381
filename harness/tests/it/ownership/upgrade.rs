//! Continuing from what state format 1 and its signatures left behind.

use std::path::Path;

use cdcbench::engine::Engine;

use super::{TWO_ROWS, copy_state_directory};
use crate::fixture::PipelineFixture;
use crate::support::{SourceKind, Up};

/// The tables that `replicator/released/1/mariadb` was saved from, and a binlog that ends at its position.
const RELEASED_SOURCE: &str = "
    CREATE TABLE orders (id BIGINT PRIMARY KEY, note VARCHAR(20), amount DECIMAL(12,2), kind ENUM('a','b'),
        tags SET('x','y'), raw BINARY(4), body TEXT CHARSET latin1, doc JSON, f FLOAT, at TIMESTAMP(3) NULL, day DATE,
        t TIME, y YEAR, b BIT(3), added INT DEFAULT 7);
    CREATE TABLE items (id INT UNSIGNED PRIMARY KEY, order_id BIGINT, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE);
    INSERT INTO orders (id) VALUES (1);
    RESET MASTER; SET gtid_seq_no = 10; INSERT INTO items VALUES (1, 1)";

/// `--plan` shows tables with a signature of only the server's address, as format 1 made them.
async fn create_tables_with_format_1_signatures(fixture: &mut PipelineFixture<'_>) {
    let plan = fixture.run(&["--plan"]).await;
    for statement in plan.stdout.lines().filter(|line| line.contains("CREATE TABLE")) {
        assert!(!statement.contains("pipeline="));
        fixture.execute_on_doris(statement.trim().trim_end_matches(';')).await;
    }
}

#[tokio::test]
async fn a_state_of_format_1_continues_with_no_copy_and_owns_its_tables() {
    let up = Up::start_private(SourceKind::Mariadb);
    let mut fixture = PipelineFixture::create_on(&up, Engine::Mariadb, "shop", RELEASED_SOURCE).await;
    create_tables_with_format_1_signatures(&mut fixture).await;
    fixture.execute_on_doris("INSERT INTO items VALUES (1, 1)").await;
    let released = Path::new(env!("CARGO_MANIFEST_DIR")).join("../replicator/released/1/mariadb");
    copy_state_directory(&released, &fixture.directory.path().join("pipeline.state"));

    fixture.start(&[]);
    fixture.execute_on_source("INSERT INTO items VALUES (2, 1)").await;
    fixture.wait_for_query("SELECT * FROM items", "1,1 2,1").await;
    fixture.wait_until_idle().await;
    assert_eq!(
        fixture.fetch_metric("copied_rows_total").await,
        0.0,
        "{}",
        fixture.read_log()
    );

    fixture
        .execute_on_source("DROP TABLE items; ALTER TABLE orders DROP added")
        .await;
    fixture.wait_for_query("SHOW TABLES", "orders").await;
    let columns =
        "SELECT COLUMN_NAME FROM information_schema.columns WHERE TABLE_SCHEMA = 'shop' AND COLUMN_NAME LIKE 'a%'";
    fixture.wait_for_query(columns, "amount at").await;
}

#[tokio::test]
async fn a_signature_of_format_1_proves_nothing_without_its_state() {
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, "upgrade_no_state", TWO_ROWS).await;
    create_tables_with_format_1_signatures(&mut fixture).await;
    fixture.execute_on_doris("INSERT INTO t VALUES (9, 90)").await;
    fixture.start(&[]);
    fixture
        .expect_stop(&["an earlier release made it", "--start-over"])
        .await;
    fixture.wait_for_rows("9,90").await;

    fixture.start(&["--start-over"]);
    fixture.wait_for_rows("1,10 2,20").await;
}

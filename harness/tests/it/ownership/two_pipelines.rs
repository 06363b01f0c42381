//! Rows that another pipeline, or an earlier version of the file, has put into the same table.

use super::{TWO_ROWS, start_with_two_rows};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind::{Mariadb, Postgres};

fn build_route(source_table: &str, sink_table: &str) -> String {
    format!("route: [{{source-table: '{source_table}', sink-table: {sink_table}}}]")
}

#[tokio::test]
async fn a_second_pipeline_on_the_same_server_stops_until_it_takes_the_table_over() {
    for kind in [Mariadb, Postgres] {
        let mut first = start_with_two_rows(kind, "pipeline_eu", "", "").await;
        let setup = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (3, 30)";
        let mut second = PipelineFixture::create(kind, "pipeline_us", setup).await;
        second.configure("", "", &build_route("pipeline_us.t", "pipeline_eu.t"));

        assert!(
            second
                .run(&["--plan"])
                .await
                .exits(1)
                .stdout
                .contains("another pipeline feeds it")
        );
        second.start(&[]);
        second
            .expect_stop(&["pipeline_eu.t", "other source tables", "--start-over"])
            .await;
        first.wait_for_rows("1,10 2,20").await;

        first.stop().await;
        second.start(&["--start-over"]);
        first.wait_for_rows("3,30").await;
        first.start(&[]);
        first.expect_stop(&["another pipeline feeds it"]).await;
    }
}

#[tokio::test]
async fn a_pipeline_with_another_filter_does_not_adopt_the_table() {
    let build_filter = |filter| format!("transform: [{{source-table: pipeline_filter.t, filter: '{filter}'}}]");
    let mut fixture = PipelineFixture::create(Mariadb, "pipeline_filter", TWO_ROWS).await;
    fixture.configure("", "", &build_filter("id = 1"));
    fixture.start(&[]);
    fixture.wait_for_rows("1,10").await;
    fixture.stop().await;

    fixture.configure("", "", &build_filter("id = 2"));
    fixture.start(&["--state-dir", "second"]);
    fixture.expect_stop(&["another filter"]).await;
    fixture.wait_for_rows("1,10").await;
}

#[tokio::test]
async fn a_table_that_is_routed_in_place_of_another_does_not_delete_its_rows() {
    let mut fixture = start_with_two_rows(Mariadb, "pipeline_rerouted", "", "").await;
    fixture.stop().await;
    fixture
        .execute_on_source("CREATE TABLE u (id INT PRIMARY KEY, v INT); INSERT INTO u VALUES (3, 30)")
        .await;
    fixture.configure(
        "tables: pipeline_rerouted.u",
        "",
        &build_route("pipeline_rerouted.u", "pipeline_rerouted.t"),
    );
    fixture.start(&[]);
    fixture
        .expect_stop(&["has 2 rows that the source lacks", "--copy-again pipeline_rerouted.u"])
        .await;
    fixture
        .wait_for_query("SELECT * FROM t WHERE id < 3", "1,10 2,20")
        .await;

    fixture.start(&["--copy-again", "pipeline_rerouted.u"]);
    fixture.wait_for_rows("3,30").await;
}

#[tokio::test]
async fn dropping_the_last_shard_keeps_the_rows_of_one_that_was_left_out() {
    let setup = format!("{TWO_ROWS}; CREATE TABLE t2 LIKE t; INSERT INTO t2 VALUES (3, 30)");
    let route = build_route(r"pipeline_left_out.t\.*", "pipeline_left_out.t");
    let mut fixture = PipelineFixture::create(Mariadb, "pipeline_left_out", &setup).await;
    fixture.configure("", "", &route);
    fixture.start(&[]);
    fixture.wait_for_query("SELECT id FROM t", "1 2 3").await;
    fixture.stop().await;

    fixture.configure("tables.exclude: pipeline_left_out.t2", "", &route);
    fixture.start(&[]);
    fixture.execute_on_source("DROP TABLE t").await;
    fixture.wait_for_query("SELECT id FROM t", "3").await;
}

#[tokio::test]
async fn a_pipeline_with_no_shard_name_stays_out_of_a_joint_table() {
    let mut first = start_with_two_rows(Mariadb, "pipeline_joint", "sink.shard-name: first", "").await;
    let mut second = PipelineFixture::create(Mariadb, "pipeline_joiner", TWO_ROWS).await;
    let route = build_route("pipeline_joiner.t", "pipeline_joint.t");
    second.configure("", "", &route);
    second.start(&[]);
    second.expect_stop(&["sink.shard-name"]).await;

    second.configure("", "sink.shard-name: second", &route);
    second.start(&[]);
    first.wait_for_query("SELECT COUNT(*) FROM t", "4").await;
}

#[tokio::test]
async fn a_joint_table_is_made_anew_by_the_pipeline_that_needs_the_wider_type() {
    let mut first = start_with_two_rows(Mariadb, "pipeline_wider", "sink.shard-name: first", "").await;
    let mut second = PipelineFixture::create(Mariadb, "pipeline_narrower", TWO_ROWS).await;
    second.configure(
        "",
        "sink.shard-name: second",
        &build_route("pipeline_narrower.t", "pipeline_wider.t"),
    );
    second.start(&[]);
    first.wait_for_query("SELECT COUNT(*) FROM t", "4").await;
    first.execute_on_source("ALTER TABLE t MODIFY v VARCHAR(20)").await;
    first
        .expect_stop(&["stop every pipeline", "start this pipeline before the others"])
        .await;

    second.stop().await;
    first.execute_on_doris("ALTER TABLE t RENAME t_saved").await;
    first.start(&[]);
    first.wait_for_query("SELECT COUNT(*) FROM t", "2").await;
    second.start(&[]);
    first.wait_for_query("SELECT COUNT(*) FROM t", "4").await;
}

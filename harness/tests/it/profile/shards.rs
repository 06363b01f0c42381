//! `profile` and `doctor` on tables that a route merges.

use std::ops::RangeInclusive;

use super::{assert_mentions, find_table, read_scenario, run_profile, run_scenario};
use crate::fixture::{PipelineFixture, run_to_exit};
use crate::support::{Finished, SourceKind};

const DISJOINT: &str = "sink.shards-are-disjoint: true";
const ROUTE: &str = r"route: [{source-table: '\.*.orders_\d+', sink-table: merged.orders}]";
const OVERLAP: &str = "overlap, so their rows overwrite each other in merged.orders";

/// `orders_{number}`, with every `step`th of the `ids`.
fn format_shard(number: u32, ids: RangeInclusive<u32>, step: usize) -> String {
    let rows: Vec<_> = ids.step_by(step).map(|id| format!("({id}, {number})")).collect();
    format!(
        "CREATE TABLE orders_{number} (id BIGINT PRIMARY KEY, region INT NOT NULL);
         INSERT INTO orders_{number} VALUES {};",
        rows.join(", ")
    )
}

fn format_equal_shards() -> String {
    (1..=3).map(|number| format_shard(number, 1..=20, 1)).collect()
}

fn format_interleaved_shards(max_id: u32) -> String {
    (1..=3).map(|number| format_shard(number, number..=max_id, 3)).collect()
}

async fn run_doctor(fixture: &PipelineFixture<'_>, tool: &str) -> Finished {
    run_to_exit(
        fixture
            .directory
            .command(&["doctor", "pipeline.yaml", "--pipeline", tool]),
    )
    .await
}

/// Profiles the databases whose names begin with `name`, and then routes their `orders_N` into one table.
async fn profile_shards(name: &str, setup_sql: &str) -> PipelineFixture<'static> {
    let mut fixture = PipelineFixture::create(SourceKind::Mariadb, name, setup_sql).await;
    let tables = format!(r"tables: {name}\.*.\.*");
    fixture.configure(&tables, "", "");
    run_profile(
        &mut fixture,
        "pipeline.yaml",
        &["UPDATE orders_1 SET region = 9".to_owned()],
    )
    .await
    .exits(0);
    fixture.configure(&tables, DISJOINT, ROUTE);
    fixture
}

#[tokio::test(flavor = "multi_thread")]
async fn shards_with_equal_ids_fail_on_the_profile() {
    let shard_sql = format_shard(1, 1..=20, 1);
    let format_database =
        |number| format!("CREATE DATABASE profile_equal_{number}; USE profile_equal_{number}; {shard_sql}");
    let setup_sql: String = (1..=3).map(format_database).collect();
    let fixture = profile_shards("profile_equal", &setup_sql).await;
    run_scenario(&fixture, "2s").await.exits(1);
    assert_eq!(fixture.directory.result()["runs"][0]["outcome"], "diverged");
}

#[tokio::test(flavor = "multi_thread")]
async fn shards_with_interleaved_ids_pass_on_the_profile() {
    // It has an id of each shard, and must not make them look alike.
    let unrelated = "CREATE TABLE users (id BIGINT PRIMARY KEY); INSERT INTO users VALUES (1), (2), (3);";
    let fixture = profile_shards("profile_interleaved", &(format_interleaved_shards(60) + unrelated)).await;
    assert_eq!(
        find_table(&read_scenario(&fixture), "orders_2")["key_sequence"]["step"],
        3
    );
    run_scenario(&fixture, "45s").await.exits(0);
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_finds_equal_ids_where_the_target_has_no_shard_column() {
    for kind in [SourceKind::Mariadb, SourceKind::Mysql, SourceKind::Postgres] {
        let fixture = PipelineFixture::create(kind, "doctor_equal", &format_equal_shards()).await;
        fixture.configure("", DISJOINT, ROUTE);
        let expected = [
            "doctor_equal.orders_1, doctor_equal.orders_2, doctor_equal.orders_3",
            OVERLAP,
        ];
        assert_mentions(run_doctor(&fixture, "reference").await.exits(1), &expected);

        fixture.configure("", "", ROUTE);
        run_doctor(&fixture, "reference").await.exits(0);
        assert_mentions(run_doctor(&fixture, "flink-cdc").await.exits(1), &expected);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_compares_the_keys_that_a_transform_gives() {
    let fixture = PipelineFixture::create(SourceKind::Mariadb, "doctor_transformed", &format_equal_shards()).await;
    let rules = [
        (
            r"projection: '\*, __table_name__ AS shard', primary-keys: 'id, shard'",
            false,
        ),
        (
            r"projection: '\*, __schema_name__ AS shard', primary-keys: 'id, shard'",
            true,
        ),
        ("primary-keys: 'id, region'", false),
        ("filter: 'id % 3 = region - 1'", false),
        ("filter: 'region > 1'", true),
    ];
    for (rule, has_overlap) in rules {
        let transform = format!(r"transform: [{{source-table: '\.*.orders_\d+', {rule}}}]");
        fixture.configure("", "", &format!("{ROUTE}\n{transform}"));
        let finished = run_doctor(&fixture, "flink-cdc").await;
        assert_eq!(
            finished.stdout.contains(OVERLAP),
            has_overlap,
            "{rule}: {}",
            finished.stdout
        );
        finished.exits(has_overlap.into());
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn doctor_tells_interleaved_ids_from_an_overlap_in_the_middle_of_large_tables() {
    for kind in [SourceKind::Mariadb, SourceKind::Postgres] {
        let mut fixture = PipelineFixture::create(kind, "doctor_large", &format_interleaved_shards(36_000)).await;
        fixture.configure("", DISJOINT, ROUTE);
        assert_mentions(
            run_doctor(&fixture, "reference").await.exits(0),
            &["too large to compare every key"],
        );

        fixture.execute_on_source(&format_shard(4, 18_002..=18_002, 1)).await;
        let expected = ["the keys of doctor_large.orders_2, doctor_large.orders_4 overlap"];
        assert_mentions(run_doctor(&fixture, "reference").await.exits(1), &expected);
    }
}

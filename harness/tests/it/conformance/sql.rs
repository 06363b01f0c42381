//! Queries, DDL and bodies beyond the conformance cases.

use cdcbench::doctor::conformance::Client;
use cdcbench::engine::Account;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use reqwest::Method;
use serde_json::json;

use super::{Sim, assert_fails, assert_mentions, assert_succeeds, finish, until};

const JSON_LINES: [(&str, &str); 3] = [
    ("format", "json"),
    ("read_json_by_line", "true"),
    ("strict_mode", "true"),
];

async fn await_job(sim: &Sim) -> String {
    let newest = async || {
        sim.sql("SHOW ALTER TABLE COLUMN FROM $db ORDER BY JobId DESC LIMIT 1")
            .await
            .remove(0)
    };
    until("the table to be NORMAL", async || {
        sim.client.sql("ALTER TABLE $db.t MODIFY COMMENT ''").await.is_ok()
    })
    .await;
    newest().await
}

/// A condition on the columns `A` and `B`.
fn condition(rng: &mut ChaCha8Rng, depth: u32) -> String {
    let (column, values) = [
        ("A", ["-1", "0", "1", "1.5", "2", "300"]),
        ("B", ["''", "'a'", "'aa'", "'ab'", "'b'", "'long'"]),
    ][rng.random_range(0..2)];
    let (one, two) = (values[rng.random_range(0..6)], values[rng.random_range(0..6)]);
    match rng.random_range(0..if depth == 0 { 6 } else { 14 }) {
        0..=2 => format!(
            "{column} {} {one}",
            ["=", "=", "!=", "<", "<=", ">", ">="][rng.random_range(0..7)]
        ),
        3 => format!("{column} IN ({one}, {two}, NULL)"),
        4 => format!("{column} IS {}NULL", ["", "NOT "][rng.random_range(0..2)]),
        5 => format!("{column} BETWEEN {one} AND {two}"),
        6 => format!("NOT ({})", condition(rng, depth - 1)),
        kind => format!(
            "({} {} {})",
            condition(rng, depth - 1),
            ["AND", "OR"][kind % 2],
            condition(rng, depth - 1)
        ),
    }
}

#[tokio::test]
async fn a_condition_on_the_key_finds_what_it_finds_on_a_copy_of_the_key() {
    let sim = Sim::empty().await;
    let columns = "a TINYINT, b VARCHAR(2), a_copy TINYINT, b_copy VARCHAR(2)";
    sim.sql(&format!(
        "CREATE TABLE $db.t ({columns}) UNIQUE KEY(a, b) DISTRIBUTED BY HASH(a) PROPERTIES ('replication_num'='1')"
    ))
    .await;
    let keys = ["\\N", "-1", "0", "1", "2"].map(|a| {
        ["\\N", "", "a", "ab", "b"]
            .map(|b| format!("{a},{b},{a},{b}\n"))
            .concat()
    });
    assert_succeeds(sim.load("grid", &keys.concat()).await);
    let mut session = sim.env.doris().connect().await.unwrap();
    let (mut rng, mut rows_found) = (ChaCha8Rng::seed_from_u64(7), 0);

    for round in 0..600 {
        let template = condition(&mut rng, 3)
            .replace("AND", "and")
            .replace("BETWEEN", "between");
        let direction = ["", "DESC"][round % 2];
        let mut answers = Vec::new();
        for (a, b) in [("a", "b"), ("a_copy", "b_copy")] {
            let filter = template.replace('A', a).replace('B', b);
            let sql = format!(
                "SELECT a, b FROM {}.t WHERE {filter} ORDER BY {a} {direction}, {b} {direction} LIMIT 20",
                sim.client.database
            );
            answers.push(
                session
                    .query(&sql)
                    .await
                    .unwrap()
                    .into_iter()
                    .map(|row| row.values)
                    .collect::<Vec<_>>(),
            );
        }
        assert_eq!(answers[0], answers[1], "{template} {direction}");
        rows_found += answers[0].len();
    }
    assert!(rows_found > 2000, "{rows_found}");
}

#[tokio::test]
async fn a_query_sees_all_of_a_load_or_none_of_it() {
    let sim = Sim::new().await;
    let body: String = (0..40_000).map(|id| format!("{id},x\n")).collect();

    let watch = until("the rows", async || {
        let found = sim.sql("SELECT COUNT(*) FROM $db.t WHERE id IN (0, 39999)").await;
        assert_ne!(found, ["1"]);
        found == ["2"]
    });

    assert_succeeds(tokio::join!(sim.load("large", &body), watch).0);
}

#[tokio::test]
async fn a_duplicate_key_table_keeps_every_row_and_ignores_the_delete_sign() {
    let sim = Sim::empty().await;
    sim.sql(
        "CREATE TABLE $db.t (id INT, v STRING) DISTRIBUTED BY HASH(id) BUCKETS AUTO PROPERTIES ('replication_num'='1')",
    )
    .await;
    let headers = [
        JSON_LINES[0],
        JSON_LINES[1],
        ("hidden_columns", "__DORIS_DELETE_SIGN__"),
    ];

    assert_succeeds(
        sim.client
            .load(
                &headers,
                "{\"id\":2}\n{\"id\":1}\n{\"id\":1,\"__DORIS_DELETE_SIGN__\":1}",
            )
            .await
            .unwrap(),
    );

    assert_eq!(sim.rows().await, ["1,NULL", "1,NULL", "2,NULL"]);
    assert_eq!(sim.sql("SELECT COUNT(*) FROM $db.t WHERE id = 1").await, ["2"]);
}

#[tokio::test]
async fn light_changes_keep_each_value_with_its_column() {
    let sim = Sim::new().await;
    assert_succeeds(sim.load("before", "1,a").await);
    let planned_before = sim.invited("during", "2,b").await;

    sim.sql("ALTER TABLE $db.t RENAME COLUMN v w").await;
    sim.sql("ALTER TABLE $db.t ADD COLUMN v INT DEFAULT '7' AFTER id").await;
    assert_succeeds(finish(planned_before).await);
    assert_succeeds(sim.load("after", "3,8,c").await);
    assert_eq!(sim.rows().await, ["1,7,a", "2,7,b", "3,8,c"]);

    sim.sql("ALTER TABLE $db.t DROP COLUMN w, ADD COLUMN w VARCHAR(8)")
        .await;
    assert_eq!(sim.rows().await, ["1,7,NULL", "2,7,NULL", "3,8,NULL"]);
}

#[tokio::test]
async fn a_type_change_that_a_value_does_not_survive_is_cancelled() {
    let sim = Sim::new().await;
    assert_succeeds(sim.load("mixed", "1,007\n2,seven").await);

    sim.sql("ALTER TABLE $db.t MODIFY COLUMN v INT").await;
    assert_mentions(await_job(&sim).await, "CANCELLED");
    assert_eq!(sim.rows().await, ["1,007", "2,seven"]);

    sim.sql("UPDATE $db.t SET v = NULL WHERE id = 2").await;
    sim.sql("ALTER TABLE $db.t MODIFY COLUMN v INT, ADD COLUMN part INT KEY DEFAULT '0'")
        .await;
    assert_mentions(await_job(&sim).await, "FINISHED");
    sim.sql("INSERT INTO $db.t VALUES (1, 1, 8)").await;
    sim.sql("DELETE FROM $db.t WHERE v IS NULL").await;
    assert_eq!(sim.rows().await, ["1,0,7", "1,1,8"]);
}

#[tokio::test]
async fn a_load_in_flight_succeeds_and_loses_its_rows_when_its_table_is_truncated() {
    let sim = Sim::new().await;
    assert_succeeds(sim.load("before", "1,a").await);
    let load = sim.invited("during", "2,b").await;

    sim.sql("TRUNCATE TABLE $db.t").await;

    assert_succeeds(finish(load).await);
    assert!(sim.rows().await.is_empty());
}

#[tokio::test]
async fn json_is_unescaped_and_anything_malformed_is_filtered() {
    let sim = Sim::new().await;
    let good = r#" { "v" : "\u00e9\"\n" , "i\u0064": 1, "v": "second", "x": [{"}": -1.5e+3}] } "#;
    assert_succeeds(sim.client.load(&JSON_LINES, good).await.unwrap());
    assert_eq!(sim.rows().await, ["1,é\"\n"]);

    let bad = [
        r#"{"id":2,}"#,
        r#"{"id":02}"#,
        r#"{"id":2}x"#,
        r#"{"id":2,"v":"\"#,
        r#"{"id":2,"v":"\ud800"}"#,
        "{\"id\":2,\"v\":\"\t\"}",
    ];
    for line in bad.into_iter().chain([
        r#"{"id":"#,
        r#"{"id":-}"#,
        r#"{"id":nul}"#,
        r#"[{"id":2}]"#,
        r#"{"other":2}"#,
        "{}",
        "2",
    ]) {
        assert_fails(
            sim.client.load(&JSON_LINES, line).await.unwrap(),
            "too many filtered rows",
        );
    }
    assert_succeeds(
        sim.client
            .load(
                &[JSON_LINES[0], ("strip_outer_array", "true")],
                "[{\"id\":2},\n{\"id\":3}]",
            )
            .await
            .unwrap(),
    );
    assert_eq!(sim.rows().await.len(), 3);
}

#[tokio::test]
async fn a_strict_partial_update_refuses_a_new_key() {
    let sim = Sim::new().await;
    let headers = [
        ("partial_columns", "true"),
        ("columns", "id,v"),
        ("strict_mode", "true"),
    ];

    assert_fails(
        sim.client.load(&headers, "1\ta").await.unwrap(),
        "Can't append new rows",
    );
}

#[tokio::test]
async fn an_unstreamed_http_reply_has_a_thousand_rows_unless_asked_for_more() {
    let sim = Sim::new().await;
    assert_succeeds(
        sim.load("many", &(0..1200).map(|id| format!("{id},x\n")).collect::<String>())
            .await,
    );

    let request = sim
        .client
        .request(Method::POST, sim.client.frontend(), "/api/query/default_cluster/$db");
    let request = request.header("X-Doris-Stream", "false");
    let reply = Client::send(request.json(&json!({"stmt": "SELECT * FROM t ORDER BY id"})))
        .await
        .unwrap()
        .body;

    let rows = reply["data"]["data"].as_array().unwrap();
    assert_eq!((rows.len(), &rows[999]), (1000, &json!([999, "x"])));
}

#[tokio::test]
async fn a_condition_has_at_most_ten_thousand_operands() {
    let sim = Sim::new().await;
    let build_query = |alternative_count| {
        format!(
            "SELECT id FROM $db.t WHERE {}",
            vec!["(id = 1 AND v = 'a')"; alternative_count].join(" OR ")
        )
    };

    assert!(sim.sql(&build_query(1000)).await.is_empty());
    assert_mentions(
        sim.refusal(&build_query(4000)).await,
        "Exceeded the maximum children of an expression tree",
    );
}

#[tokio::test]
async fn sql_over_http_is_for_administrators_when_all_http_auth_is_enabled() {
    let sim = Sim::empty().await;
    let doris = sim.env.doris();
    let account = Account::throwaway("writer");
    doris.create_account(&account).await.unwrap();
    assert!(!doris.denies_http_sql(&account).await.unwrap());

    sim.sql("ADMIN SET FRONTEND CONFIG ('enable_all_http_auth' = 'true')")
        .await;

    assert!(doris.denies_http_sql(&account).await.unwrap());
    assert!(!doris.denies_http_sql(&doris.account).await.unwrap());
}

#[tokio::test]
async fn what_is_not_implemented_is_an_error_that_says_so() {
    let sim = Sim::new().await;
    for sql in [
        "SELECT v, COUNT(*) FROM $db.t GROUP BY v",
        "SELECT upper(v) FROM $db.t",
        "SELECT * FROM information_schema.partitions",
        "ALTER TABLE $db.t ADD COLUMN tags ARRAY<INT>",
        "SET GLOBAL time_zone = 'UTC'",
        "BEGIN",
    ] {
        assert_mentions(sim.refusal(sql).await, "not implemented in doris-sim");
    }
    for header in [
        ("temporary_partitions", "p1"),
        ("format", "parquet"),
        ("compress_type", "lz4"),
        ("columns", "id,v=md5(id)"),
    ] {
        assert_fails(
            sim.client.load(&[header], "1\ta").await.unwrap(),
            "not implemented in doris-sim",
        );
    }
}

#[tokio::test]
async fn rows_are_out_of_key_order_without_order_by() {
    const ROW_COUNT: usize = 10_000;
    let sim = Sim::new().await;
    let csv: String = (0..ROW_COUNT).map(|id| format!("{id},a\n")).collect();
    assert_succeeds(sim.load("many", &csv).await);

    let rows = sim.sql("SELECT id FROM $db.t").await;
    let mut ids: Vec<usize> = rows.iter().map(|id| id.parse().unwrap()).collect();
    assert!(!ids.is_sorted());
    ids.sort_unstable();
    assert!(ids.into_iter().eq(0..ROW_COUNT));

    let limited_rows = sim.sql("SELECT id FROM $db.t LIMIT 2").await;
    assert_eq!(limited_rows.len(), 2);
    assert!(!limited_rows.contains(&"0".to_owned()));
}

#[tokio::test]
async fn a_merge_on_write_table_takes_no_rollup_and_lists_its_defaults() {
    let sim = Sim::empty().await;
    sim.create("id INT, v INT DEFAULT '7'", "'replication_num'='1'").await;

    let error = sim.refusal("ALTER TABLE $db.t ADD ROLLUP by_v (v, id)").await;
    assert_mentions(error, "MergeOnWrite table can't create materialized view");

    let query =
        "SELECT COLUMN_DEFAULT FROM information_schema.columns WHERE TABLE_NAME = 't' ORDER BY ORDINAL_POSITION";
    assert_eq!(sim.sql(query).await, ["NULL", "7"]);
}

//! `--plan` and `doctor` find what a start would stop on or silently leave out.

use crate::fixture::{PipelineFixture, run_to_exit};
use crate::support::SourceKind::{Mariadb, Postgres};

/// Asserts that `--plan` and `doctor` both exit with `code` and print each of `fragments`.
async fn expect_findings(pipeline: &PipelineFixture<'_>, code: i32, fragments: &[&str]) {
    for command in [
        pipeline.build_command("replicate", &["--plan"]),
        pipeline.build_command("doctor", &[]),
    ] {
        let finished = run_to_exit(command).await;
        let stdout = &finished.exits(code).stdout;
        for fragment in fragments {
            assert!(stdout.contains(fragment), "expected {fragment:?} in:\n{stdout}");
        }
    }
}

#[tokio::test]
async fn every_name_that_doris_rejects_is_found_ahead_and_the_advice_works() {
    let setup_sql = r#"
        CREATE TABLE _prisma_migrations (id INT PRIMARY KEY);
        CREATE TABLE t (id INT PRIMARY KEY, "Amount (EUR)" INT, "ที่อยู่" TEXT, "größe" INT);
        CREATE TABLE u (id INT PRIMARY KEY, __doris_delete_sign__ INT);
        INSERT INTO _prisma_migrations VALUES (1); INSERT INTO t VALUES (1, 2, 'a', 3); INSERT INTO u VALUES (1, 1)"#;
    let mut pipeline = PipelineFixture::create(Postgres, "rejected_names", setup_sql).await;
    let names = [
        "`_prisma_migrations`",
        "`Amount (EUR)`",
        "`ที่อยู่`",
        "__doris_delete_sign__",
        "`route`",
        "`AS`",
    ];
    expect_findings(&pipeline, 1, &names).await;

    pipeline.configure("tables: rejected_names.rejected_names.t", "", "");
    pipeline.start(&[]);
    assert!(
        !pipeline
            .expect_stop(&["Amount (EUR)", "`AS`"])
            .await
            .contains("CREATE TABLE")
    );
    pipeline.configure("tables: rejected_names.rejected_names.u", "", "");
    pipeline.start(&[]);
    pipeline.expect_stop(&["__doris_delete_sign__", "`AS`"]).await;

    let rules = "route: [{source-table: rejected_names._prisma_migrations, sink-table: rejected_names.migrations}]\n\
        transform:\n\
        - {source-table: rejected_names.t, projection: 'id, `Amount (EUR)` AS amount, `ที่อยู่` AS address, `größe`'}\n\
        - {source-table: rejected_names.u, projection: 'id, __doris_delete_sign__ AS sign'}";
    let query_port = url::Url::parse(pipeline.up.url("doris")).unwrap().port().unwrap();
    pipeline.configure("", &format!("jdbc-url: jdbc:mysql://127.0.0.1:{query_port}"), rules);
    expect_findings(&pipeline, 0, &[]).await;
    pipeline.start(&[]);
    pipeline.wait_until_exact().await;
}

#[tokio::test]
async fn doctor_accepts_the_slot_and_tables_of_the_pipeline_that_it_checks() {
    let mut pipeline =
        PipelineFixture::create(Postgres, "doctor_own_slot", "CREATE TABLE t (id INT PRIMARY KEY)").await;
    pipeline.start(&["--state-dir", "elsewhere"]);
    pipeline.wait_until_exact().await;
    pipeline.stop().await;
    // With another destination, only the state shows whose slot it is.
    pipeline.configure(
        "",
        "",
        "route: [{source-table: doctor_own_slot.t, sink-table: doctor_own_slot.moved}]",
    );

    run_to_exit(pipeline.build_command("doctor", &["--state-dir", "elsewhere"]))
        .await
        .exits(0);
    let for_flink = run_to_exit(pipeline.build_command("doctor", &["--pipeline", "flink-cdc"])).await;
    assert!(
        !for_flink.stdout.contains("doctor_own_slot exists"),
        "{}",
        for_flink.stdout
    );
    expect_findings(&pipeline, 1, &["slot doctor_own_slot exists"]).await;
}

#[tokio::test]
async fn a_pattern_that_matches_nothing_is_inconclusive_and_names_the_nearest() {
    for (kind, database) in [(Mariadb, ""), (Postgres, "unmatched_library.")] {
        let setup_sql = "CREATE TABLE customers (id INT PRIMARY KEY)";
        let mut pipeline = PipelineFixture::create(kind, "unmatched_library", setup_sql).await;
        pipeline.configure(&format!(r"tables: {database}unmatched_libary.\.*"), "", "");
        expect_findings(
            &pipeline,
            3,
            &[r"unmatched_libary.\.*`", "the nearest name is `unmatched_library`"],
        )
        .await;

        let tables = format!("tables: {database}unmatched_library.customers, {database}unmatched_library.custmers");
        pipeline.configure(&tables, "", "");
        expect_findings(
            &pipeline,
            3,
            &["unmatched_library.custmers`", "the nearest name is `customers`"],
        )
        .await;
        pipeline.start(&[]);
        pipeline
            .wait_for_log("unmatched_library.custmers` of `tables` matches no table")
            .await;
        pipeline.stop().await;

        let rules = "route: [{source-table: unmatched_library.clients, sink-table: a.b}]\n\
            transform: [{source-table: unmatched_library.customer, projection: id}]";
        pipeline.configure("", "", rules);
        let plan = pipeline.run(&["--plan"]).await;
        assert!(
            plan.exits(0)
                .stdout
                .contains("`unmatched_library.clients` of a route matches no"),
            "{}",
            plan.stdout
        );
        assert!(
            plan.stdout
                .contains("`unmatched_library.customer` of a transform matches no"),
            "{}",
            plan.stdout
        );
    }
}

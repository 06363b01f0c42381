//! Table patterns select and route in a run what they would in production.

use super::{REFERENCE_ARGUMENTS, SCENARIO, assert_contains, format_pipeline, run_dry};
use crate::support::{Folder, finish};

#[test]
fn whole_id_route_applies_in_a_run() {
    let directory = Folder::new();
    let route = r"route: [{source-table: 'shop\.*', sink-table: ods.all_orders}]";
    directory.write("pipeline.yaml", &format_pipeline(r"tables: 'shop.\.*'", "", route));

    directory.run(SCENARIO, &REFERENCE_ARGUMENTS).exits(0);

    assert_contains(&directory.result()["runs"][0]["check"].to_string(), "ods.all_orders");
}

#[test]
fn variable_in_tables_is_expanded_and_production_connections_need_none() {
    let directory = Folder::new();
    let pipeline = format_pipeline(r"tables: '${SOURCE_DB}.\.*', password: '${UNSET_PASSWORD}'", "", "")
        .replace("production-db.invalid", "'${UNSET_HOST}'")
        .replace("production-fe.invalid:8030", "${UNSET_FRONTENDS}");
    directory.write("pipeline.yaml", &pipeline);
    directory.write("scenario.yaml", &format!("{SCENARIO}databases: [shop]"));
    let mut command = directory.command(&["run", "scenario.yaml", "--dry-run"]);
    command.args(REFERENCE_ARGUMENTS);

    let run = finish(command.env("SOURCE_DB", "shop"));
    assert_contains(&run.exits(0).stdout, r"cdcbench_run_shop.\");

    let run = finish(command.env_remove("SOURCE_DB"));
    assert_contains(&run.exits(2).stderr, "the environment variable SOURCE_DB is not set");
}

#[test]
fn parts_of_patterns_that_a_run_cannot_test_are_listed() {
    let pipeline = format_pipeline("tables: 'shop.orders, shpo.items'", "", "");
    let run = run_dry(&pipeline, &format!("{SCENARIO}databases: [shop]"), &[]);
    assert_contains(&run.exits(0).stderr, "`tables (entry): shpo.items` is left out");

    let pipeline = format_pipeline(r"tables: 'shop_\d+.\.*', tables.exclude: 'shpo_\d+.items'", "", "");
    let run = run_dry(&pipeline, SCENARIO, &[]);
    assert_contains(
        &run.exits(0).stderr,
        r"`rules (database): shpo_\d+` is replaced by `bench`",
    );
}

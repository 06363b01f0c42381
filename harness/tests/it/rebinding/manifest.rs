//! A driver file gets the exact target name of each source table.

use crate::support::{BINARY, Folder};

const DRIVER: &str = "name: manifest
files:
  tables.txt: |
    {% for table in tables -%}
    {{ table.source_schema }}.{{ table.source_table }} {{ table.target_database }}.{{ table.target_table }}
    {% endfor %}
start: |
  sed 's/{{ prefix }}/PREFIX_/g' {{ state_dir }}/tables.txt > tables.txt
  exec 'BINARY' replicate {{ pipeline_file }} --state-dir {{ state_dir }}/own
max_delay: 1s
";

/// Runs a scenario that starts with `header`, and returns the lines of the manifest.
fn list_manifest_lines(header: &str) -> Vec<String> {
    let directory = Folder::new();
    directory.write("driver.yaml", &DRIVER.replace("BINARY", BINARY));
    let scenario = format!("{header}\ntables: [{{name: orders, preset: narrow, rows: 5}}]");
    directory.run(&scenario, &["--pipeline", "driver.yaml"]).exits(0);
    let manifest = std::fs::read_to_string(directory.path().join("tables.txt")).unwrap();
    manifest.trim().lines().map(str::to_owned).collect()
}

#[test]
fn manifest_names_the_doris_database_of_each_postgres_schema() {
    let header = "source: postgres\ndatabases: [sales]\nsetup: [sql: CREATE TABLE public.notes (id INT PRIMARY KEY)]";
    assert_eq!(
        list_manifest_lines(header),
        ["public.notes PREFIX_sales.notes", "sales.orders PREFIX_sales.orders"]
    );
}

#[test]
fn manifest_follows_routes_and_exclusions() {
    let header = "source: mariadb
setup: [sql: CREATE TABLE notes (id INT PRIMARY KEY)]
pipeline:
  source: {tables.exclude: bench.notes}
  route: [{source-table: bench.orders, sink-table: ods.all_orders}]";
    assert_eq!(
        list_manifest_lines(header),
        ["PREFIX_bench.orders PREFIX_ods.all_orders"]
    );
}

//! `run --against` with several pipelines.

use crate::support::Folder;

const SCENARIO: &str = "
name: delete
source: [mariadb, postgres]
setup: [sql: 'CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)']
steps: [sql: DELETE FROM t WHERE id = 1]";

#[test]
fn pipelines_take_turns_to_go_first_and_get_only_their_own_settings() {
    let arguments = [
        "--against",
        "catalog,broker-load",
        "--set",
        "catalog.interval=3s",
        "--dry-run",
    ];

    let output = Folder::new().run(SCENARIO, &arguments);

    output.exits(0);
    let titles = output
        .stdout
        .lines()
        .filter_map(|line| line.strip_prefix("--- # delete on "));
    assert_eq!(
        Vec::from_iter(titles),
        [
            "mariadb with reference",
            "mariadb with catalog",
            "mariadb with broker-load",
            "postgres with catalog",
            "postgres with broker-load",
            "postgres with reference",
        ]
    );
}

#[test]
fn a_route_that_misses_a_delete_is_advised_against() {
    let arguments = [
        "--source=mariadb",
        "--against=catalog",
        "--set=catalog.interval=200ms",
        "--set=catalog.refresh=upsert",
    ];

    let output = Folder::new().run(SCENARIO, &arguments);

    output.exits(1);
    let words = Vec::from_iter(output.stdout.split_whitespace()).join(" ");
    assert!(words.contains("reference right Use it"), "{words}");
    assert!(words.contains("catalog wrong Avoid it"), "{words}");
}

//! `cdcbench verify` as it is typed.

use cdcbench::engine::Engine::{Mariadb, Mysql};
use serde_json::{Value, json};

use super::{Database, SERVERS};
use crate::support::{Finished, Folder, cdcbench, finish};

fn verify(from: &str, to: &str, more: &[&str]) -> Finished {
    finish(
        cdcbench()
            .args(["verify", "--recheck", "0s", "--from", from, "--to", to])
            .args(more),
    )
}

fn one_row(name: &str) -> (Database, Database) {
    let source = Database::on(Mariadb, name)
        .with("CREATE TABLE t (id INT PRIMARY KEY, v TEXT);\nINSERT INTO t VALUES (7, 'paid')");
    (
        source,
        Database::on_sim(name).with_table("t", "id INT, v STRING", "id", "(7, 'paid')"),
    )
}

#[test]
fn a_difference_exits_1_and_names_table_key_column_and_both_values() {
    let (source, mut target) = one_row("typed");
    assert!(
        verify(&source.url, &target.url, &[])
            .exits(0)
            .stdout
            .ends_with("PASS: 1 table compared, 1 row\n")
    );

    target.run("UPDATE t SET v = 'void' WHERE id = 7");

    let text = verify(&source.url, &target.url, &[]).exits(1).stdout.clone();
    assert!(
        text.contains("typed.t") && text.contains("id=7: v is 'paid' in the source and 'void' in the target"),
        "{text}"
    );
    let report: Value = serde_json::from_str(&verify(&source.url, &target.url, &["--json"]).exits(1).stdout).unwrap();
    assert_eq!(
        (&report["verdict"], &report["totals"]["different"]),
        (&json!("fail"), &json!(1))
    );
    assert_eq!(
        report["tables"][0]["examples"][0]["columns"],
        json!([{"column": "v", "source": "paid", "target": "void"}])
    );
}

#[test]
fn a_check_that_could_not_run_exits_3_and_bad_input_exits_2_without_showing_a_password() {
    let empty = Database::on(Mariadb, "empty");
    let address = empty.endpoint().address;
    let target = SERVERS.0.doris().url("empty");

    for (from, code, cause) in [
        (empty.url.clone(), 3, "no table"),
        (format!("mysql://root:hunter2@{address}/empty"), 3, "Access denied"),
        (format!("mysql://root:hunter2@{address}"), 2, "must end in a database"),
        (format!("oracle://root:hunter2@{address}/empty"), 2, "unknown scheme"),
    ] {
        let ended = verify(&from, &target, &[]);
        let said = format!("{}{}", ended.exits(code).stdout, ended.stderr);
        assert!(said.contains(cause) && !said.contains("hunter2"), "{said}");
    }
}

/// As a Windows editor saves it, with the source's password in the variable `secret`.
fn pipeline_file(source: &Database, secret: &str, target: &Database) -> String {
    let (from, to) = (source.endpoint(), target.endpoint());
    let file = format!(
        "\u{feff}source:\n  type: mysql\n  hostname: {}\n  port: {}\n  username: {}\n  password: ${{{secret}}}\n  \
         tables: filed.\\.*\nsink:\n  type: doris\n  fenodes: {}\n  username: {}\n  password: '{}'\n",
        from.address.host,
        from.address.port,
        from.user,
        SERVERS.0.doris().frontends[0].http,
        to.user,
        to.expose_password(),
    );
    file.replace('\n', "\r\n")
}

#[test]
fn pipeline_files_are_enough_to_find_their_sources_and_the_table_that_they_share() {
    let (east, mut target) = one_row("filed");
    let west = Database::on(Mysql, "filed").with("CREATE TABLE t (id INT PRIMARY KEY);\nINSERT INTO t VALUES (8)");
    let folder = Folder::new();
    folder.write("east.yaml", &pipeline_file(&east, "EAST", &target));
    folder.write("west.yaml", &pipeline_file(&west, "WEST", &target));
    let password = |source: &Database| source.endpoint().expose_password().to_owned();
    let verify = |files: &[&str]| {
        let secrets = [("EAST", password(&east)), ("WEST", password(&west))];
        finish(folder.command(&["verify", "--recheck", "0s"]).args(files).envs(secrets))
    };

    let unset = finish(&mut folder.command(&["verify", "east.yaml"]));
    assert!(
        unset
            .exits(2)
            .stderr
            .contains("the environment variable EAST is not set")
    );
    assert!(
        verify(&["east.yaml"])
            .exits(0)
            .stdout
            .contains("filed.t -> filed.t: 1 row")
    );
    assert!(
        verify(&["east.yaml", "west.yaml"])
            .exits(1)
            .stdout
            .contains("missing    id=8")
    );
    target.run("INSERT INTO t VALUES (8, NULL)");
    verify(&["east.yaml", "west.yaml"]).exits(0);
}

//! No default of a server, database or account changes the verdict.

use cdcbench::engine::Engine::Postgres;
use serde_json::json;

use super::{Database, assert_output, verify_file};
use crate::support::{SourceKind, Up};

#[test]
fn mysql_defaults_hide_no_generated_key_and_refuse_no_scan() {
    let up = Up::start_private(SourceKind::Mysql);
    let source = Database::create_on(&up.server(SourceKind::Mysql.engine()), "hidden_key").with(
        "SET sql_generate_invisible_primary_key = ON;
         CREATE TABLE t (v INT);
         INSERT INTO t VALUES (10), (20);
         SET GLOBAL show_gipk_in_create_table_and_information_schema = OFF, GLOBAL max_execution_time = 1",
    );
    let target = Database::on_sim("hidden_key");
    let mut target = target.with_table("t", "my_row_id BIGINT, v INT", "my_row_id", "(1, 20), (2, 10)");
    let file = json!({"source": {"tables": "hidden_key.t"}});
    assert_output(&verify_file(&source, &target, file.clone(), &[]), 1, "2 different");

    let source = source.with("SET GLOBAL max_join_size = 1, GLOBAL sql_select_limit = 1");
    target.run("INSERT INTO t VALUES (1, 10), (2, 20)");
    verify_file(&source, &target, file, &[]).exits(0);
}

#[test]
fn mariadb_defaults_change_no_row_and_refuse_no_scan() {
    let up = Up::start_private(SourceKind::Mariadb);
    let source = Database::create_on(&up.server(SourceKind::Mariadb.engine()), "odd_defaults").with(
        r#"CREATE TABLE t (id INT PRIMARY KEY, doc JSON, code TEXT) WITH SYSTEM VERSIONING;
           INSERT INTO t SELECT seq, '{"a": 1}', 'a b' FROM seq_1_to_4;
           SET GLOBAL max_join_size = 3, GLOBAL sql_select_limit = 1, GLOBAL sql_quote_show_create = 0,
               GLOBAL system_versioning_asof = '2020-01-01 00:00:00', GLOBAL default_regex_flags = 'EXTENDED'"#,
    );
    let rows: Vec<_> = (1..=4).map(|id| format!(r#"({id}, '{{"a":1}}', 'a b')"#)).collect();
    let target = Database::on_sim("odd_defaults");
    let target = target.with_table("t", "id INT, doc STRING, code STRING", "id", &rows.join(", "));
    let transform = json!([{"source-table": "odd_defaults.t", "filter": "code LIKE 'a b'"}]);
    let file = json!({"source": {"tables": "odd_defaults.t"}, "transform": transform});

    assert_output(
        &verify_file(&source, &target, file, &[]),
        0,
        "PASS: 1 table compared, 4 rows",
    );
}

#[test]
fn names_of_postgres_objects_do_not_depend_on_the_search_path() {
    let source = Database::on(Postgres, "object_names").with(
        "CREATE SCHEMA object_names;
         CREATE TYPE mood AS ENUM ('calm');
         CREATE TABLE object_names.t (id int PRIMARY KEY, relation regclass, kind regtype);
         INSERT INTO object_names.t VALUES (1, 'object_names.t', 'mood'), (2, 'pg_class', 'mood');
         ALTER DATABASE object_names SET search_path = object_names, public;
         ALTER DATABASE object_names SET quote_all_identifiers = on",
    );
    let rows = "(1, 'object_names.t', 'public.mood'), (2, 'pg_class', 'mood')";
    let mut target =
        Database::on_sim("object_names").with_table("t", "id INT, relation STRING, kind STRING", "id", rows);
    let file = json!({"source": {"tables": "object_names.object_names.t"}});
    assert_output(
        &verify_file(&source, &target, file.clone(), &[]),
        0,
        "tolerance default-schema (t.kind)",
    );

    target.run("UPDATE t SET relation = 'public.t' WHERE id = 1");
    assert_output(&verify_file(&source, &target, file, &[]), 1, "1 different");
}

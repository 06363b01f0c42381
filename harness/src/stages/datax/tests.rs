use serde_json::{Value, json};

use super::connections::Connections;
use super::file::JobFile;
use super::mistakes::find_mistakes;
use super::rebind::{ReboundJob, rebind_job};
use super::runner::find_cause;
use crate::engine::Engine;
use crate::input::BadInput;
use crate::model::Binding;
use crate::stages::adapter::{BindRequest, DeclaredRoute, FileMapping, Settings};
use crate::stages::pipeline_file::Document;
use crate::stages::{Severity, StageContext};

const RIGHT_JOB: &str = include_str!("../../../../examples/datax/orders.json");
const READER: &str = "/job/content/0/reader/parameter";
const WRITER: &str = "/job/content/0/writer/parameter";
const LOAD_PROPERTIES: &str = "/job/content/0/writer/parameter/loadProps";

/// Each edit sets a key of the object at a JSON pointer, or removes it if the value is null.
fn edit_job(edits: &[(&str, &str, Value)]) -> String {
    let mut job: Value = serde_json::from_str(RIGHT_JOB).unwrap();
    for (pointer, key, value) in edits {
        let object = job.pointer_mut(pointer).unwrap().as_object_mut().unwrap();
        match value {
            Value::Null => object.remove(*key),
            _ => object.insert(key.to_string(), value.clone()),
        };
    }
    job.to_string()
}

fn rebind(text: &str) -> Result<ReboundJob, BadInput> {
    let request = BindRequest {
        binding: &Binding::example(Engine::Mariadb),
        context: StageContext::for_private_servers(Engine::Mariadb),
        requested: &Settings::new(),
        document: &Document::default_for(Engine::Mariadb),
        tables: Vec::new(),
    };
    rebind_job(
        &JobFile::parse(text, "job.json")?,
        &request,
        &Connections::new(&request)?,
    )
}

fn list_routes(text: &str) -> Vec<String> {
    let FileMapping::Declared(routes) = JobFile::parse(text, "job.json").unwrap().describe_mapping() else {
        panic!("the job declares no routes");
    };
    let format_route =
        |route: &DeclaredRoute| format!("{}.{} {}", route.schema_pattern, route.table_pattern, route.target);
    routes.iter().map(format_route).collect()
}

#[test]
fn a_right_job_has_no_mistake_however_it_is_saved() {
    let commented_job = format!("// nightly\r\n/* \"a\" */{}", RIGHT_JOB.replace('\n', "\r\n"));

    assert_eq!(find_mistakes(RIGHT_JOB).unwrap(), []);
    assert_eq!(find_mistakes(&commented_job).unwrap(), []);
    assert_eq!(
        find_mistakes(&RIGHT_JOB.replace("\"channel\": 1", "\"channel\": ${n}")).unwrap(),
        []
    );
}

#[test]
fn each_mistake_is_named() {
    use Severity::{Note, Problem};
    let no_swap = (WRITER, "postSql", Value::Null);
    let creation = json!(["CREATE TABLE IF NOT EXISTS orders_staging LIKE orders"]);
    let swapped_columns = json!(["id", "note", "user_id", "amount", "status", "order_no", "create_time"]);
    let cases = [
        (vec![(WRITER, "preSql", creation)], Problem, "stays in Doris"),
        (
            vec![(WRITER, "column", swapped_columns)],
            Problem,
            "`order_no` is loaded into `note`",
        ),
        (
            vec![no_swap.clone(), (WRITER, "preSql", Value::Null)],
            Problem,
            "stays in Doris",
        ),
        (vec![no_swap], Note, "readers see it empty"),
        (vec![(WRITER, "loadProps", Value::Null)], Problem, "a tab or a newline"),
        (
            vec![(LOAD_PROPERTIES, "strip_outer_array", Value::Null)],
            Problem,
            "one array",
        ),
        (
            vec![(LOAD_PROPERTIES, "max_filter_ratio", json!(0.1))],
            Problem,
            "drops the rows",
        ),
        (vec![(LOAD_PROPERTIES, "strict_mode", Value::Null)], Note, "stores NULL"),
        (vec![("", "common", Value::Null)], Note, "lose their fractions"),
        (vec![("", "common", Value::Null)], Note, "GMT+8"),
        (vec![(READER, "column", json!(["*"]))], Note, "64-bit number"),
        (
            vec![("/common/column", "datetimeFormat", json!("ss.SSSSSS"))],
            Problem,
            ".000123",
        ),
        (vec![(READER, "column", json!(["id"]))], Problem, "by position"),
        (vec![(WRITER, "maxBatchSize", json!(1))], Problem, "`maxBatchSize`"),
        (vec![("/job", "setting", Value::Null)], Problem, "without a speed"),
    ];
    for (edits, severity, phrase) in cases {
        let mistakes = find_mistakes(&edit_job(&edits)).unwrap();

        let found = mistakes.iter().find(|mistake| mistake.text.contains(phrase));
        assert_eq!(
            found.map(|mistake| mistake.severity),
            Some(severity),
            "{phrase}: {mistakes:?}"
        );
    }
}

#[test]
fn the_copy_names_no_server_of_the_file_and_lists_what_it_left_out() {
    let url = "jdbc:mysql://db.example/shop?socksProxyHost=proxy.example&serverTimezone=UTC";
    let text = edit_job(&[
        (READER, "connection", json!([{"jdbcUrl": [url], "table": ["orders"]}])),
        (READER, "password", json!("reader-secret")),
        (LOAD_PROPERTIES, "Host", json!("fe.example")),
        ("/core", "dataXServer", json!({"address": "http://report.example"})),
        ("/job", "preHandler", json!({"pluginName": "hook.example"})),
    ]);

    let rebound = rebind(&text).unwrap();

    let copy = rebound.job.to_string();
    assert!(!copy.contains(".example") && !copy.contains("reader-secret"), "{copy}");
    assert!(copy.contains("/cdcbench_run_bench?serverTimezone=UTC"), "{copy}");
    assert!(
        copy.contains("ALTER TABLE `cdcbench_run_ods`.`orders` REPLACE"),
        "{copy}"
    );
    for key in [
        "reader.jdbcUrl.socksProxyHost",
        "writer.loadProps.Host",
        "core.dataXServer.address",
        "job.preHandler.pluginName",
        "writer.loadUrl",
    ] {
        assert!(rebound.overrides.iter().any(|entry| entry.key == key), "{key}");
    }
}

#[test]
fn what_cannot_be_confined_to_the_run_is_rejected() {
    let join = json!([{"jdbcUrl": ["jdbc:mysql://db/shop"], "querySql": ["SELECT * FROM a, other.b"]}]);
    for (edit, phrase) in [
        (
            (WRITER, "preSql", json!(["INSERT INTO t SELECT * FROM s3()"])),
            "preSql[0]: cdcbench cannot confine this INSERT statement",
        ),
        (
            (WRITER, "preSql", json!(["TRUNCATE TABLE a; DROP DATABASE b"])),
            "one statement",
        ),
        ((READER, "connection", join), "which tables"),
        ((READER, "where", json!("day = '${day}'")), "`${day}`"),
        (
            ("/job/content/0", "transformer", json!([{"name": "dx_groovy"}])),
            "`transformer`",
        ),
    ] {
        let error = rebind(&edit_job(&[edit])).err().unwrap();

        assert!(error.0.contains(phrase), "{error}");
    }
}

#[test]
fn rows_are_expected_in_the_table_that_the_staging_table_replaces() {
    let shards = json!([
        {"jdbcUrl": ["jdbc:mysql://db/east"], "table": ["orders_[09-10]"]},
        {"jdbcUrl": ["jdbc:mysql://db/east"], "table": ["`west`.orders"]},
    ]);

    assert_eq!(
        list_routes(&edit_job(&[(READER, "connection", shards)])),
        [
            "east.orders_09 ods.orders",
            "east.orders_10 ods.orders",
            "west.orders ods.orders"
        ]
    );
}

#[test]
fn a_condition_leaves_the_expected_rows_to_the_scenario() {
    let file = JobFile::parse(&edit_job(&[(READER, "where", json!("id > 5"))]), "job.json").unwrap();

    assert!(matches!(file.describe_mapping(), FileMapping::Undeclared { .. }));
    assert_eq!(
        list_routes(&edit_job(&[(READER, "where", json!("1 = 1"))])),
        ["shop.orders ods.orders"]
    );
}

#[test]
fn the_cause_is_the_innermost_exception_of_the_last_failure() {
    let log = "the most likely cause of the error is:\nold\n2027-01-01 ERROR Engine - \n\
               the most likely cause of the error is:\nDataXException: write failed\n\tat a.b(C.java:1)\n\
               Caused by: IOException: Failed to flush.\n{\"Message\":\"too long\"}\n\t... 3 more\n";

    assert_eq!(
        find_cause(log).unwrap(),
        "IOException: Failed to flush. {\"Message\":\"too long\"}"
    );
}

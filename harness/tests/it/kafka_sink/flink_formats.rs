//! Flink's own `debezium-json` and `canal-json` formats read the tables of the `all-types` scenario.
//!
//! The Flink type and the expected text of each column come from the source's catalog and from its SQL functions.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use cdcbench::engine::{Engine, Row};
use serde_json::{Value, json};

use super::capture_fixture::{CaptureFixture, HASHED};
use crate::fixture::PipelineFixture;
use crate::support::{QUICK_JVM, SourceKind, Up, finish, run_maven};

const PROJECT_FILES: [(&str, &str); 2] = [
    ("pom.xml", include_str!("../../flink-decoder/pom.xml")),
    (
        "src/main/java/decoder/Main.java",
        include_str!("../../flink-decoder/src/main/java/decoder/Main.java"),
    ),
];

struct Case {
    name: &'static str,
    source: SourceKind,
    /// As the decoder names it.
    format: &'static str,
    sink_option: &'static str,
}

const CASES: [Case; 3] = [
    Case {
        name: "flink_debezium",
        source: SourceKind::Mariadb,
        format: "debezium-json",
        sink_option: "value.format: debezium-json",
    },
    Case {
        name: "flink_canal",
        source: SourceKind::Mariadb,
        format: "canal-json",
        sink_option: "value.format: canal-json",
    },
    Case {
        name: "flink_schema",
        source: SourceKind::Postgres,
        format: "debezium-json-with-schema",
        sink_option: "debezium-json.include-schema.enabled: true",
    },
];

type Cells = Vec<Option<String>>;

struct Column {
    name: String,
    flink_type: String,
    /// Gives the text that the decoder is expected to print.
    expression: String,
}

struct CapturedTable {
    topic: String,
    columns: Vec<Column>,
    job: Value,
    source_rows: Vec<Cells>,
}

#[tokio::test]
async fn flinks_formats_decode_every_type_to_the_sources_value() {
    let mut tables = Vec::new();
    for case in &CASES {
        tables.extend(capture_all_types(case).await);
    }

    let results = run_decoder(&Value::from_iter(tables.iter().map(|table| table.job.clone())));

    assert_eq!(results.len(), tables.len());
    for (table, changes) in tables.iter().zip(results) {
        let normalize = |row: Cells| normalize_floats(row, &table.columns);
        let mut expected = Vec::from_iter(table.source_rows.iter().cloned().map(normalize));
        expected.sort();
        let mut decoded = Vec::from_iter(apply_changes(&table.topic, changes).into_iter().map(normalize));
        decoded.sort();
        assert!(!expected.is_empty(), "{}", table.topic);
        assert_eq!(decoded.len(), expected.len(), "{}", table.topic);
        for (decoded_row, expected_row) in decoded.iter().zip(&expected) {
            for (index, column) in table.columns.iter().enumerate() {
                assert_eq!(
                    decoded_row[index], expected_row[index],
                    "{}.{}",
                    table.topic, column.name
                );
            }
        }
    }
}

async fn capture_all_types(case: &Case) -> Vec<CapturedTable> {
    let engine = case.source.engine();
    let (up, setup_sql, changes_sql) = match engine {
        Engine::Postgres => (
            Up::get_shared(case.source),
            include_str!("../../../../scenarios/sql/all-types.postgres.sql"),
            include_str!("../../../../scenarios/sql/all-types-changes.postgres.sql"),
        ),
        Engine::Mariadb | Engine::Mysql => (
            Up::get_shared_with_kafka(),
            include_str!("../../../../scenarios/sql/all-types.mariadb.sql"),
            include_str!("../../../../scenarios/sql/all-types-changes.mariadb.sql"),
        ),
    };
    let pipeline = PipelineFixture::create_on(up, engine, case.name, setup_sql).await;
    let mut fixture = CaptureFixture::wrap(pipeline, &format!("{HASHED}\n{}", case.sink_option));
    fixture
        .execute_on_source("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
        .await;
    fixture.start(&[]);
    fixture.wait_for_tail(&["copy-end"]).await;
    fixture.wait_until_idle().await;
    fixture.execute_on_source(changes_sql).await;
    // Once this is sent, the log has been read past the changes.
    fixture.execute_on_source("INSERT INTO t VALUES (2)").await;
    fixture.wait_for_messages(|messages| messages.len() == 4).await;
    fixture.wait_until_idle().await;
    fixture.stop().await;

    let mut tables = Vec::new();
    for (table, columns) in list_columns(&mut fixture).await {
        fixture.topic = format!("{}.{table}", case.name);
        let messages = fixture.read_messages().await.into_iter();
        let values = Vec::from_iter(messages.map(|message| message.value.map(|value| STANDARD.encode(value))));
        let fields = columns
            .iter()
            .map(|column| format!("`{}` {}", column.name, column.flink_type));
        let row_type = format!("ROW<{}>", Vec::from_iter(fields).join(", "));
        let expressions = Vec::from_iter(columns.iter().map(|column| column.expression.as_str())).join(", ");
        let query = format!("SELECT {expressions} FROM {}.{table}", case.name);
        let source_rows = fixture.source.query(&query).await.unwrap();
        tables.push(CapturedTable {
            topic: fixture.topic.clone(),
            columns,
            job: json!({"format": case.format, "rowType": row_type, "values": values}),
            source_rows: source_rows.into_iter().map(|row| row.values).collect(),
        });
    }
    if engine == Engine::Postgres {
        finish(&mut fixture.build_command("teardown", &[])).exits(0);
    }
    tables
}

async fn list_columns(fixture: &mut CaptureFixture) -> BTreeMap<String, Vec<Column>> {
    let (type_columns, describe_column): (_, fn(&Row) -> _) = match fixture.engine {
        Engine::Postgres => ("udt_name, ''", describe_postgres_column),
        Engine::Mariadb | Engine::Mysql => ("data_type, column_type", describe_mariadb_column),
    };
    let query = format!(
        "SELECT table_name, column_name, {type_columns}, numeric_precision, numeric_scale \
         FROM information_schema.columns WHERE table_schema = '{}' ORDER BY ordinal_position",
        fixture.name
    );
    let mut tables = BTreeMap::<String, Vec<Column>>::new();
    for row in fixture.source.query(&query).await.unwrap() {
        let column = describe_column(&row).map(|(flink_type, template): (String, &str)| Column {
            name: row.text(1).to_owned(),
            flink_type,
            expression: template.replace('$', row.text(1)),
        });
        tables.entry(row.text(0).to_owned()).or_default().extend(column);
    }
    tables
}

/// `None` if Flink has no such decimal type.
fn find_decimal_type(row: &Row) -> Option<String> {
    let precision: u32 = row.text(4).parse().ok()?;
    let scale: u32 = row.text(5).parse().ok()?;
    (scale <= precision && precision <= 38).then(|| format!("DECIMAL({precision}, {scale})"))
}

/// The Flink type, and an expression with `$` for the column. `None` for a value that no SQL function renders.
fn describe_mariadb_column(row: &Row) -> Option<(String, &'static str)> {
    const TIMESTAMP_TEXT: &str = "DATE_FORMAT(`$`, '%Y-%m-%d %H:%i:%s.%f')";
    let is_unsigned = row.text(3).contains("unsigned");
    let (flink_type, template) = match row.text(2) {
        "tinyint" if !is_unsigned => ("TINYINT", "`$`"),
        "tinyint" | "smallint" | "mediumint" | "year" => ("INT", "`$` + 0"),
        "bigint" if is_unsigned => ("DECIMAL(20, 0)", "`$`"),
        "int" | "bigint" => ("BIGINT", "`$` + 0"),
        "float" => ("FLOAT", "CAST(`$` AS DOUBLE)"),
        "double" => ("DOUBLE", "`$`"),
        "decimal" => return Some((find_decimal_type(row).unwrap_or("STRING".into()), "`$`")),
        "bit" if row.text(3) == "bit(1)" => ("BOOLEAN", "`$` + 0"),
        "bit" => ("BYTES", "HEX(REVERSE(CAST(`$` AS BINARY)))"),
        "date" => ("DATE", "`$`"),
        "datetime" => ("TIMESTAMP(6)", TIMESTAMP_TEXT),
        "timestamp" => ("TIMESTAMP(6) WITH LOCAL TIME ZONE", TIMESTAMP_TEXT),
        "binary" | "varbinary" | "tinyblob" | "blob" | "mediumblob" | "longblob" => ("BYTES", "HEX(`$`)"),
        "point" | "geometry" => return None,
        _ => ("STRING", "`$`"),
    };
    Some((flink_type.into(), template))
}

/// Like [`describe_mariadb_column`].
fn describe_postgres_column(row: &Row) -> Option<(String, &'static str)> {
    let (flink_type, template) = match row.text(2) {
        "bool" => ("BOOLEAN", "$::int"),
        "int2" => ("SMALLINT", "$"),
        "int4" => ("INT", "$"),
        "int8" | "oid" => ("BIGINT", "$"),
        "float4" => ("FLOAT", "$::float8"),
        "float8" => ("DOUBLE", "$"),
        "numeric" => return Some((find_decimal_type(row).unwrap_or("STRING".into()), "$")),
        // The catalog resolves one level of a domain over a domain.
        "price" => ("DECIMAL(8, 2)", "$"),
        "money" => ("DECIMAL(38, 2)", "$::numeric"),
        "date" => ("DATE", "to_char($, 'YYYY-MM-DD')"),
        "timestamp" => ("TIMESTAMP(6)", "to_char($, 'YYYY-MM-DD HH24:MI:SS.US')"),
        "timestamptz" => (
            "TIMESTAMP(6) WITH LOCAL TIME ZONE",
            "to_char($ AT TIME ZONE 'UTC', 'YYYY-MM-DD HH24:MI:SS.US')",
        ),
        "bytea" => ("BYTES", "upper(encode($, 'hex'))"),
        "bit" | "hstore" => return None,
        _ => ("STRING", "$"),
    };
    Some((flink_type.into(), template))
}

/// Applies a changelog as Flink does: a retraction must match a whole row that is there.
fn apply_changes(topic: &str, changes: Vec<Cells>) -> Vec<Cells> {
    let mut rows = Vec::new();
    for mut change in changes {
        let kind = change.remove(0).unwrap();
        if kind.starts_with('+') {
            rows.push(change);
            continue;
        }
        let index = rows.iter().position(|row| *row == change);
        rows.swap_remove(index.unwrap_or_else(|| panic!("{topic}: {kind} retracts the unknown row {change:?}")));
    }
    rows
}

/// Java and the databases spell exponents differently.
fn normalize_floats(mut row: Cells, columns: &[Column]) -> Cells {
    for (cell, column) in row.iter_mut().zip(columns) {
        if let ("FLOAT" | "DOUBLE", Some(text)) = (column.flink_type.as_str(), cell) {
            *text = format!("{:e}", text.parse::<f64>().unwrap());
        }
    }
    row
}

/// The changes of each job.
fn run_decoder(jobs: &Value) -> Vec<Vec<Cells>> {
    let project_directory = build_decoder();
    let input = tempfile::NamedTempFile::new().unwrap();
    fs::write(&input, jobs.to_string()).unwrap();
    let mut java = Command::new(cdcbench::env::find_java().expect("ci/setup --tests installs Java"));
    java.args(["-classpath", "target/classes:target/dependency/*", "decoder.Main"])
        .envs([QUICK_JVM])
        .current_dir(project_directory)
        .stdin(input.reopen().unwrap());
    serde_json::from_str(&finish(&mut java).exits(0).stdout).unwrap()
}

/// Has Maven lint and compile the decoder and fetch its jars, once for each version of its files.
fn build_decoder() -> PathBuf {
    let digest = xxhash_rust::xxh3::xxh3_64(format!("{PROJECT_FILES:?}").as_bytes());
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("flink-decoder-{digest:x}"));
    let success_marker = directory.join("built");
    if success_marker.exists() {
        return directory;
    }
    for (name, text) in PROJECT_FILES {
        let path = directory.join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    run_maven(
        &directory,
        &["checkstyle:check", "compile", "dependency:copy-dependencies"],
    );
    fs::write(success_marker, "").unwrap();
    directory
}

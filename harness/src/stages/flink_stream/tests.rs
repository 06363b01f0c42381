use std::num::NonZeroU32;

use cdcbench_reports::history::OverrideKind;

use super::mistakes::{find_mistakes, recognizes};
use super::rebind::ReboundJob;
use super::*;
use crate::engine::Engine;
use crate::model::{KafkaLink, MessageFormat};
use crate::stages::Severity;

const EXAMPLE_FILE: &str = include_str!("../../../../examples/flink-stream/job.properties");
const EXAMPLE_POM: &str = include_str!("../../../../examples/flink-stream/pom.xml");

fn rebind_file(file: &JobFile, engine: Engine, settings: &[(&str, &str)]) -> Result<ReboundJob, BadInput> {
    let mut kafka = KafkaLink::example(MessageFormat::DebeziumJson, NonZeroU32::MIN);
    kafka.features.insert(MessageFeature::Schemas);
    let mut binding = Binding::example(engine);
    binding.kafka = Some(kafka);

    let mut document = Document::default_for(engine);
    if let FileMapping::Overlay(overlay) = file.describe_mapping() {
        document.merge(&overlay)?;
    }
    for (key, value) in settings {
        document.set(key, value)?;
    }
    let request = BindRequest {
        binding: &binding,
        context: StageContext::for_private_servers(engine),
        requested: &Settings::new(),
        document: &document.rebind(&binding)?,
        tables: Vec::new(),
    };
    file.rebind(
        &request,
        &Settings::from([(CHECKPOINT_INTERVAL.into(), "1000ms".into())]),
    )
}

#[track_caller]
fn assert_problem(text: &str, expected_text: &str) {
    assert!(recognizes(text));
    let mistakes = find_mistakes(text).unwrap();
    let found = mistakes.iter().find(|mistake| mistake.text.contains(expected_text));
    assert_eq!(
        found.map(|mistake| mistake.severity),
        Some(Severity::Problem),
        "{mistakes:#?}"
    );
}

#[test]
fn the_examples_files_have_no_mistake() {
    let source = include_str!("../../../../examples/flink-stream/src/main/java/flinkstream/DorisConnector.java");
    for text in [EXAMPLE_FILE, &EXAMPLE_FILE.replace('\n', "\r\n"), EXAMPLE_POM, source] {
        assert!(recognizes(text));
        assert_eq!(find_mistakes(text).unwrap(), []);
    }
    assert!(!recognizes("source:\n  type: kafka\nsink:\n  fenodes: fe:8030\n"));
}

#[test]
fn mistakes_in_the_properties_are_named() {
    let cases = [
        ("sink.enable.batch=true", "the nearest is `sink.enable.batch-mode`"),
        ("sink.enable.batch-mode=true\nsink.enable-2pc=true", "not exactly once"),
        ("sink.enable-delete=false", "deleted rows stay"),
        ("jdbc.connection.pool.size=5", "no connection pool"),
        ("table.identifier=shop.orders", "the job does not take"),
        ("topic=shop.orders,shop.items", "separated by semicolons"),
        ("topic-patern=a", "the nearest is `topic-pattern`"),
        (r"tables=shop_\d+.orders", "drops a single backslash"),
        ("route.lonely.sink-table=a.b", "`route.lonely.source-table` is missing"),
    ];
    for (added_lines, expected_text) in cases {
        assert_problem(&format!("{EXAMPLE_FILE}{added_lines}\n"), expected_text);
    }
}

#[test]
fn a_connector_without_two_phase_commit_is_found_in_a_pom() {
    let build_pom = |version: &str| {
        format!(
            "<project><properties><doris.version>{version}</doris.version></properties><dependencies><dependency>\
             <artifactId>flink-doris-connector-1.13_2.12</artifactId><version>${{doris.version}}</version>\
             </dependency></dependencies></project>"
        )
    };
    assert_problem(&build_pom("1.1.0"), "has no version 1.1.0");
    assert_problem(&build_pom("1.0.3"), "1.0.3 has no two-phase commit");
}

#[test]
fn deletes_that_are_turned_off_are_found_in_a_java_source() {
    let import = "import org.apache.doris.flink.cfg.DorisExecutionOptions;";
    assert_problem(
        &format!("{import}\nbuilder.setEnableDelete( false );"),
        "deleted rows stay",
    );
    assert_eq!(
        find_mistakes(&format!("{import}\n// builder.setDeletable(false);")).unwrap(),
        []
    );
}

#[test]
fn a_rebound_file_names_only_the_runs_servers() {
    let foreign_lines = "flink.execution.checkpointing.dir=s3://example.com/state\n\
                         properties.interceptor.classes=com.example.Audit\n\
                         properties.max.poll.records=100\n\
                         scan.startup.timestamp-millis=1900000000000\n\
                         table.create.properties.replication_num=3\n";
    let file = JobFile::parse(&format!("{EXAMPLE_FILE}{foreign_lines}")).unwrap();
    let job = rebind_file(&file, Engine::Mariadb, &[]).unwrap();

    assert!(!format_properties(&job.properties).contains("example"));
    assert_eq!(job.properties["properties.max.poll.records"], "100");
    assert_eq!(job.properties["route.001.sink-table"], "cdcbench_run_warehouse.orders");
    assert_eq!(job.properties["sink.dead-letter-topic"], "cdcbench_run-dead-letters");
    let find_kind = |key: &str| Some(job.overrides.iter().find(|entry| entry.key == key)?.kind);
    assert_eq!(find_kind("fenodes"), Some(OverrideKind::Binding));
    assert_eq!(
        find_kind("table.create.properties.replication_num"),
        Some(OverrideKind::Binding)
    );
    assert_eq!(
        find_kind("flink.execution.checkpointing.dir"),
        Some(OverrideKind::Behavior)
    );
    assert_eq!(
        find_kind("properties.interceptor.classes"),
        Some(OverrideKind::Behavior)
    );
    assert_eq!(find_kind(keys::START_TIME), Some(OverrideKind::Behavior));
    assert_eq!(find_kind(CHECKPOINT_INTERVAL), None);
}

#[test]
fn postgres_tables_are_named_by_schema_and_routed_to_the_runs_databases() {
    let job = rebind_file(&JobFile::build_default(), Engine::Postgres, &[]).unwrap();
    assert_eq!(job.properties["tables"], r"\.*.\.*");
    assert_eq!(job.properties["route.001.sink-table"], "cdcbench_run_bench.<>");
    assert!(job.sink.uses_two_phase_commit());
}

#[test]
fn a_pipeline_option_of_the_sink_reaches_the_job() {
    let file = JobFile::build_default();
    let flush_interval = ("sink.buffer-flush.interval", "2s");
    let job = rebind_file(
        &file,
        Engine::Mariadb,
        &[("sink.enable.batch-mode", "true"), flush_interval],
    )
    .unwrap();
    assert_eq!(job.properties["sink.buffer-flush.interval"], "2s");
    assert!(!job.sink.uses_two_phase_commit());

    let job = rebind_file(&file, Engine::Mariadb, &[flush_interval]).unwrap();
    assert!(job.notes[0].contains("no effect outside batch mode"));
}

#[test]
fn a_setting_that_the_job_would_not_use_is_rejected() {
    for key in ["topic", "parallelism", "sink.use-cache", "properties.group.id", "typo"] {
        assert!(keys::check_setting(key, "true").is_err(), "{key}");
    }
    for (key, value) in [
        ("sink.ignore.commit-error", "true"),
        ("properties.fetch.min.bytes", "1024"),
    ] {
        assert!(keys::check_setting(key, value).is_ok(), "{key}");
    }
}

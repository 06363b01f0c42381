use cdcbench_reports::history::OverrideKind;

use super::*;
use crate::engine::Engine;
use crate::model::Binding;
use crate::stages::Severity;

const CORRECT_OPTIONS: &str = "fenodes=fe.example:8030 sink.enable-2pc=true sink.properties.format=json";
const BATCH_OPTIONS: &str = "sink.enable.batch-mode=true sink.enable-2pc=false";

fn parse_settings(text: &str) -> Settings {
    let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}

fn build_options(added_options: &str) -> DorisSinkOptions {
    DorisSinkOptions(parse_settings(&format!("{CORRECT_OPTIONS} {added_options}")))
}

fn build_checkpoints(interval_seconds: u64) -> CheckpointSettings {
    CheckpointSettings {
        interval: Some(Duration::from_secs(interval_seconds)),
        min_pause: Duration::ZERO,
    }
}

#[track_caller]
fn assert_mistake(added_options: &str, expected_severity: Severity, expected_text: &str) {
    let mistakes = build_options(added_options).find_mistakes(build_checkpoints(1));
    let found = mistakes.iter().find(|mistake| mistake.text.contains(expected_text));
    assert_eq!(
        found.map(|mistake| mistake.severity),
        Some(expected_severity),
        "{mistakes:#?}"
    );
}

#[test]
fn correct_options_have_no_mistake() {
    assert_eq!(build_options("").find_mistakes(build_checkpoints(10)), []);
}

#[test]
fn a_misspelt_batch_mode_gets_the_real_name() {
    assert_mistake(
        "sink.enable.batch=true",
        Severity::Problem,
        "the nearest is `sink.enable.batch-mode`",
    );
}

#[test]
fn batch_mode_is_not_exactly_once() {
    assert_mistake(
        "sink.enable.batch-mode=true",
        Severity::Problem,
        "ignores `sink.enable-2pc=true`",
    );
    assert_mistake(
        "sink.write-mode=STREAM_LOAD_BATCH",
        Severity::Problem,
        "not exactly once",
    );
    assert_mistake(BATCH_OPTIONS, Severity::Note, "not exactly once");
}

#[test]
fn a_fixed_label_prefix_fails_a_start_without_state() {
    assert_mistake(
        "sink.label-prefix=orders",
        Severity::Note,
        "give such a start a new prefix",
    );
}

#[test]
fn large_buffers_are_added_up() {
    let queue_options = "sink.flush.queue-size=1024 sink.buffer-flush.max-bytes=256mb";
    assert_mistake(queue_options, Severity::Problem, "262400 MiB when Doris is slow");
    assert_mistake("sink.buffer-size=256mb", Severity::Note, "768 MiB for each table");
}

#[test]
fn connector_options_among_headers_are_reported() {
    assert_mistake(
        "sink.properties.sink.enable-2pc=true",
        Severity::Problem,
        "as the option `sink.enable-2pc`",
    );
    assert_mistake(
        "sink.properties.label-prefix=a",
        Severity::Problem,
        "as the option `sink.label-prefix`",
    );
    assert_mistake("sink.properties.password=hunter2", Severity::Problem, "sends a secret");
    assert_mistake("sink.properties.label=a", Severity::Problem, "replaces a header");
    assert_mistake("sink.label-prefix=flink_${jobId}", Severity::Problem, "expands nothing");
}

#[test]
fn long_checkpoints_delay_rows_outside_batch_mode() {
    let reports_delay = |added_options| {
        let mistakes = build_options(added_options).find_mistakes(build_checkpoints(30));
        mistakes.iter().any(|mistake| mistake.text.contains("up to 30 s late"))
    };
    assert!(reports_delay(""));
    assert!(!reports_delay(BATCH_OPTIONS));
}

#[test]
fn options_that_do_not_exist_and_small_batches_are_refused() {
    assert_mistake("jdbc.connection.pool.size=5", Severity::Problem, "no connection pool");
    assert_mistake(
        "request.timeout.ms=30000",
        Severity::Problem,
        "`doris.request.read.timeout`",
    );
    assert_mistake("sink.buffer-flush.max-rows=1000", Severity::Problem, "at least 10000");
}

#[test]
fn options_that_lose_rows_are_reported() {
    assert_mistake("sink.enable-delete=FALSE", Severity::Problem, "deleted rows stay");
    assert_mistake("sink.ignore.commit-error=true", Severity::Problem, "are lost");
    assert_mistake(
        "sink.properties.max_filter_ratio=0.1",
        Severity::Problem,
        "drops the rows",
    );
    assert_mistake("sink.properties.where=id>0", Severity::Note, "drops the changes");
    assert_mistake("sink.properties.format=csv", Severity::Note, "damages them");
}

#[test]
fn max_delay_is_the_first_timer_that_flushes() {
    let batch_options = build_options("sink.enable.batch-mode=true sink.buffer-flush.interval=3s");
    let cases = [
        (&batch_options, build_checkpoints(60), Some(5)),
        (&batch_options, build_checkpoints(2), Some(2)),
        (&build_options(""), build_checkpoints(60), Some(60)),
        (&build_options(""), CheckpointSettings::default(), None),
    ];
    for (options, checkpoints, expected_seconds) in cases {
        assert_eq!(
            options.compute_max_delay(checkpoints),
            expected_seconds.map(Duration::from_secs)
        );
    }
}

#[test]
fn a_rebound_sink_names_only_the_runs_servers() {
    let options = build_options(
        "benodes=be.example:8040 jdbc-url=jdbc:mysql://fe.example sink.properties.Host=fe.example sink.max-retries=9 \
         table.identifier=shop.orders",
    );
    let requested = parse_settings("sink.enable-2pc= sink.buffer-count=4");
    let sink = options.rebind(&Binding::example(Engine::Mariadb), &requested).unwrap();

    let expected_options = parse_settings(
        "fenodes=doris.invalid:8030 username=cdcbench password=${CDCBENCH_DORIS_PASSWORD} sink.buffer-count=4 \
         sink.label-prefix=cdcbench_run sink.max-retries=9 sink.properties.format=json table.identifier=shop.orders",
    );
    assert_eq!(sink.options.0, expected_options);
    let overrides = Vec::from_iter(sink.overrides.iter().map(|entry| (entry.key.as_str(), entry.kind)));
    let expected_overrides = [
        ("benodes", OverrideKind::Binding),
        ("fenodes", OverrideKind::Binding),
        ("jdbc-url", OverrideKind::Binding),
        ("sink.buffer-count", OverrideKind::Requested),
        ("sink.enable-2pc", OverrideKind::Requested),
        ("sink.properties.Host", OverrideKind::Behavior),
    ];
    assert_eq!(overrides, expected_overrides);
}

#[test]
fn a_setting_without_effect_is_rejected() {
    for name in ["fenodes", "lookup.cache.ttl", "sink.properties.typo", "sink.typo"] {
        assert!(check_setting(name, "1").is_err(), "{name}");
    }
    assert!(check_setting("sink.buffer-flush.interval", "500ms").is_err());
    assert!(check_setting("sink.buffer-flush.interval", "2s").is_ok());
}

use std::path::Path;

use super::*;

const EVERY_KEY: &str = include_str!("every-key.yaml");

fn compute_digest(text: &str) -> String {
    Scenario::parse(text, Path::new("s.yaml"), &crate::input::read_text)
        .unwrap()
        .workload_digest()
}

/// If this fails, `gate` rejects every saved baseline. Restore the encoding; do not update the values.
#[test]
fn digests_are_pinned() {
    let minimal = "tables: [{name: t, preset: orders}]\nsteps: [load: {rate: 5, for: 2s}]";

    assert_eq!(
        [compute_digest(minimal), compute_digest(EVERY_KEY)],
        ["v2-d6d449113720639f", "v2-b2b0f9b6c90f5526"]
    );
}

#[test]
fn digest_changes_with_the_workload() {
    let changes = [
        ("rows: 10", "rows: 11"),
        ("preset: narrow", "preset: orders"),
        ("preset: narrow", "preset: narrow, skew: 1"),
        ("preset: narrow", "preset: narrow, key_sequence: {}"),
        ("preset: narrow", "preset: narrow, alternate_keys: [{columns: [id]}]"),
        ("preset: narrow", "preset: narrow, edge_values: false"),
        ("rows_per_txn: 4", "rows_per_txn: {4: 9, 50: 1}"),
        ("SELECT 2", "SELECT 7"),
        ("every: 10s", "every: 11s"),
        ("by: 200ms", "by: 201ms"),
        ("pause: be1", "pause: be2"),
        ("pipeline: stop", "pipeline: kill"),
        ("id > 1", "id > 2"),
    ];
    for (old, new) in changes {
        assert_ne!(
            compute_digest(&EVERY_KEY.replace(old, new)),
            compute_digest(EVERY_KEY),
            "{new}"
        );
    }
}

#[test]
fn digest_ignores_spelling_and_pipeline_settings() {
    let respelled = EVERY_KEY
        .replace("90s", "1.5m")
        .replace("1500ms", "1.5s")
        .replace("{pause: be1, for: 2s}", "{for: 2 s, pause: backend 1}");
    let with_settings = format!("{respelled}set: {{parallelism: 8}}\npipeline: {{sink: {{sink.max-retries: 1}}}}");

    assert_eq!(compute_digest(&with_settings), compute_digest(EVERY_KEY));
}

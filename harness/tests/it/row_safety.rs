//! Rows that could be merged, altered or skipped, and the remedies for the stops that prevent it.

mod backend_limits;
mod dates;
mod history;
mod narrow_columns;
mod primary_keys;
mod rejected_values;
mod transform_stops;

use crate::fixture::PipelineFixture;
use crate::support::SourceKind;

const CORRECTION_ADVICE: &str = "correct the value at the source and start again";
const DEAD_LETTER_ADVICE: &str = "name a `sink.dead-letter-file`";
const STRING_LIMIT_ADVICE: &str = "raise `sink.max-string-bytes`";

const DEAD_LETTER_FILE: &str = "sink.dead-letter-file: dead.jsonl";
/// Makes [`LONG_TEXT`] a value that the sink rejects, though doris-sim can hold it.
const LOW_STRING_LIMIT: &str = "sink.max-string-bytes: 10b";
const LONG_TEXT: &str = "more_than_ten_bytes";
const TEXT_TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a')";

/// A pipeline that has finished its first copy, so that later writes come from the log.
async fn start_pipeline(
    kind: SourceKind,
    name: &str,
    setup_sql: &str,
    sink_options: &str,
    other_blocks: &str,
) -> PipelineFixture<'static> {
    let mut fixture = PipelineFixture::create(kind, name, setup_sql).await;
    fixture.configure("", sink_options, other_blocks);
    fixture.start(&[]);
    fixture.wait_until_idle().await;
    fixture
}

/// A `transform` block with one rule for the table `t`.
fn format_transform(rule: &str) -> String {
    format!("transform:\n  - {{source-table: '\\.*.t', {rule}}}")
}

fn read_dead_letters(fixture: &PipelineFixture) -> Vec<serde_json::Value> {
    let lines = std::fs::read_to_string(fixture.directory.path().join("dead.jsonl")).unwrap();
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

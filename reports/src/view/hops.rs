//! Each stage's share of the latency, and of the blame for wrong rows.

use crate::Run;
use crate::history::{KafkaPosition, KafkaVersion};
use crate::page::units::{self, count};
use crate::page::{Block, Cell};

/// Empty for a single stage, whose share is the whole latency.
pub(super) fn build_latency_table(run: &Run) -> Block {
    let is_shown = run.hops.len() > 1 && run.latency_ms.samples > 0;
    let rows = run.hops.iter().filter(|_| is_shown).map(|hop| {
        let percentiles = hop.latency_ms.percentiles;
        vec![
            hop.name.as_str().into(),
            Cell::maybe(percentiles.p50, units::millis),
            Cell::maybe(percentiles.p99, units::millis),
            Cell::maybe(percentiles.max, units::millis),
            Cell::number(count(hop.latency_ms.samples)),
        ]
    });
    Block::table(["stage", "median", "p99", "max", "samples"], rows)
}

pub(super) fn build_blame_table(run: &Run, max_rows: usize) -> Block {
    let rows = run.check.blame.iter().take(max_rows).map(|blame| {
        let version = match blame.kafka.version {
            KafkaVersion::Right => "right version",
            KafkaVersion::Wrong => "wrong version",
            KafkaVersion::Absent => "no record",
        };
        let position = blame.kafka.position.as_ref().map(describe_position);
        vec![
            blame.table.as_str().into(),
            blame.key.as_str().into(),
            blame.stage.as_deref().unwrap_or("unknown").into(),
            version.into(),
            position.unwrap_or_default().into(),
        ]
    });
    Block::table(["table", "key", "stage at fault", "Kafka has", "last record"], rows)
}

fn describe_position(position: &KafkaPosition) -> String {
    format!(
        "{}, partition {}, offset {}",
        position.topic, position.partition, position.offset
    )
}

//! Divides latency, and the blame for wrong rows, between the stages before and after Kafka.

use crate::history::fold::Distribution;
use crate::history::{Check, History, KafkaVersion, WrongKind};
use crate::result::{Blame, Hop, HopLatency};

pub(super) fn compute_hops(history: &History, has_speed_figures: bool) -> Vec<Hop> {
    let measurements = &history.measurements;
    let stage_names = &history.setup.stages;
    let distributions = match stage_names.len() {
        _ if !has_speed_figures => Vec::new(),
        1 => vec![&measurements.latency.from_commit],
        2 => vec![&measurements.hops.to_kafka, &measurements.hops.from_kafka],
        _ => Vec::new(),
    };
    let summarize = |distribution: &Distribution| HopLatency {
        percentiles: distribution.compute_percentiles(),
        samples: distribution.len(),
    };
    let hops = stage_names.iter().enumerate().map(|(index, name)| Hop {
        name: name.clone(),
        latency_ms: distributions.get(index).copied().map(summarize).unwrap_or_default(),
    });
    hops.collect()
}

pub(super) fn assign_blame(check: &Check, stage_names: &[String]) -> Vec<Blame> {
    let [capture, apply] = stage_names else {
        return Vec::new();
    };
    let mut blame = Vec::new();
    for table in &check.tables {
        for row in &table.examples {
            let Some(kafka) = &row.kafka else { continue };
            let stage = match (row.kind, kafka.version) {
                // Repeated records of one key must still give one row.
                (WrongKind::Duplicated, _) => Some(apply),
                // The target has a row for which Kafka has no record.
                (WrongKind::Extra | WrongKind::NeverHeld, KafkaVersion::Absent) => Some(apply),
                // The target of a stopped pipeline may show an earlier record than the last one.
                (WrongKind::NeverHeld, _) => None,
                (_, KafkaVersion::Right) => Some(apply),
                (_, KafkaVersion::Wrong | KafkaVersion::Absent) => Some(capture),
            };
            blame.push(Blame {
                table: table.table.clone(),
                key: row.key.clone(),
                stage: stage.cloned(),
                kafka: kafka.clone(),
            });
        }
    }
    blame
}

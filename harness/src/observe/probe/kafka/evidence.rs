//! Reads the run's topics again after a failed check, to find what Kafka holds for each wrong row.

mod row_search;

use std::collections::{BTreeMap, HashSet};

use anyhow::Result;
use cdcbench_checker::{Plan, Report, TableName};
use cdcbench_reports::history::{Check, KafkaPosition};
use rdkafka::Message as _;
use rdkafka::message::BorrowedMessage;
use row_search::{RecordOrigin, RowSearch, SourceTable};

use super::message::Decoder;
use super::scan::RecordVisitor;
use super::topics::KafkaTopics;
use crate::model::KafkaLink;
use crate::workload::WorkloadState;

/// Sets `kafka` in each wrong row of `check` for which it can be told. `check` must have been made from `report`.
pub async fn add_kafka_evidence(
    topics: &KafkaTopics,
    plan: &Plan,
    workload_state: &WorkloadState,
    report: &Report,
    check: &mut Check,
) -> Result<()> {
    let generated_tables = workload_state.list_tables();
    let mut scan = TopicScan::default();
    for (table_index, table) in report.tables.iter().enumerate() {
        scan.source_names.extend(table.sources.iter().cloned());
        if table.key.is_empty() || table.examples.is_empty() {
            continue;
        }
        let build_source = |name: &TableName| {
            let mut mappings = plan.list_mappings(name).into_iter();
            let generated = generated_tables.iter().find(|generated| generated.name == *name);
            Some(SourceTable {
                name: name.clone(),
                mapping: mappings.find(|mapping| mapping.target == table.target)?,
                marker_column: generated.and_then(|table| table.marker_column()).map(str::to_owned),
            })
        };
        let sources = Vec::from_iter(table.sources.iter().filter_map(build_source));
        // The messages have other names or columns than the source's, so they could not be matched to a row.
        if sources.iter().any(|source| source.mapping.is_changed_by_earlier_stage) {
            continue;
        }
        for (example_index, example) in table.examples.iter().enumerate() {
            scan.add_search((table_index, example_index), RowSearch::new(example.clone(), &sources));
        }
    }
    if scan.searches.is_empty() {
        return Ok(());
    }

    let scan = topics.scan_topics(KafkaLink::is_row_topic, scan).await?;
    let proves_absence = scan.proves_absence();
    for ((table_index, example_index), search) in scan.searches {
        check.tables[table_index].examples[example_index].kafka = search.into_evidence(proves_absence);
    }
    Ok(())
}

#[derive(Default)]
struct TopicScan {
    decoder: Decoder,
    /// Each with the index of its table in the check, and of its example there.
    searches: Vec<((usize, usize), RowSearch)>,
    search_indexes_by_source: BTreeMap<TableName, Vec<usize>>,
    /// Every table that the check read.
    source_names: HashSet<TableName>,
    has_known_table: bool,
    has_unknown_table: bool,
    /// Retention has removed records, or some could not be decoded.
    has_gaps: bool,
}

impl TopicScan {
    fn add_search(&mut self, indexes: (usize, usize), search: RowSearch) {
        for name in search.list_source_names() {
            self.search_indexes_by_source
                .entry(name.clone())
                .or_default()
                .push(self.searches.len());
        }
        self.searches.push((indexes, search));
    }

    /// Whether a key with no record was never written. It may have been, if the messages name tables in another way.
    fn proves_absence(&self) -> bool {
        !self.has_gaps && (self.has_known_table || !self.has_unknown_table)
    }
}

impl RecordVisitor for TopicScan {
    fn visit_record(&mut self, record: &BorrowedMessage) {
        let decoded = self.decoder.decode_message(record.topic(), record.payload());
        self.has_gaps |= decoded.is_err();
        let Ok(Some(message)) = decoded else { return };
        if self.source_names.contains(&message.table) {
            self.has_known_table = true;
        } else {
            self.has_unknown_table = true;
        }
        let origin = RecordOrigin {
            position: KafkaPosition {
                topic: record.topic().to_owned(),
                partition: record.partition(),
                offset: record.offset(),
            },
            timestamp_ms: record.timestamp().to_millis(),
        };
        for &index in self.search_indexes_by_source.get(&message.table).into_iter().flatten() {
            self.searches[index].1.add_message(&message, &origin);
        }
    }

    fn note_removed_records(&mut self) {
        self.has_gaps = true;
    }
}

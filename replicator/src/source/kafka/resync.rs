//! Checks that a resync has a snapshot of every table whose unread messages it skips.
//!
//! Its timestamp moves all topics, while the stop that called for it names only one. The old state is discarded by
//! then, so the group's committed offsets say what was unread.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;
use std::sync::Arc;

use super::Settings;
use super::change::Decoded;
use super::client::Client;
use super::location::PartitionId;
use super::partition::Content;
use super::rescan::BrokerHistory;
use super::start::Watermarks;
use super::state::SavedPartition;
use crate::config::MessageFormat;
use crate::kafka::protocol::{Kind, StreamSchema};
use crate::model::{Result, TableName};

/// What one topic's skipped messages leave out of Doris.
#[derive(Default)]
struct Omissions {
    tables: BTreeSet<TableName>,
    /// Retention has removed some, so their tables are unknown.
    has_expired_messages: bool,
}

/// What a message shows of its table.
struct TableMessage {
    table: TableName,
    is_snapshot: bool,
}

pub async fn check_skipped_messages(
    settings: &Arc<Settings>,
    client: &Client,
    first_offsets: &BTreeMap<PartitionId, SavedPartition>,
    watermarks: &Watermarks,
) -> Result<()> {
    let history = BrokerHistory(settings.clone());
    let partitions = Vec::from_iter(first_offsets.keys().cloned());
    let mut topics: BTreeMap<Arc<str>, Omissions> = BTreeMap::new();
    for (partition, committed_offset) in client.fetch_group_offsets(&partitions).await? {
        let skipped_offsets = committed_offset..first_offsets[&partition].next_offset;
        if skipped_offsets.is_empty() {
            continue;
        }
        let omissions = topics.entry(partition.topic.clone()).or_default();
        // Canal takes no snapshot, so its tables are loaded by other means.
        omissions.has_expired_messages |=
            committed_offset < watermarks.get_low(&partition) && settings.kafka.format != MessageFormat::CanalJson;
        let mut add_table = |content| {
            omissions
                .tables
                .extend(describe_message(content, settings).map(|message| message.table));
            ControlFlow::Continue(())
        };
        history
            .scan_contents(&partition, skipped_offsets, &mut add_table)
            .await?;
    }

    for (topic, mut omissions) in topics {
        for (partition, first) in first_offsets.iter().filter(|(partition, _)| partition.topic == topic) {
            let remaining_offsets = first.next_offset..watermarks.get_high(partition);
            if omissions.is_empty() || remaining_offsets.is_empty() {
                continue;
            }
            let mut remove_table = |content| {
                if let Some(message) = describe_message(content, settings).filter(|message| message.is_snapshot) {
                    omissions.tables.remove(&message.table);
                    omissions.has_expired_messages = false;
                }
                if omissions.is_empty() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            };
            history
                .scan_contents(partition, remaining_offsets, &mut remove_table)
                .await?;
        }
        if !omissions.is_empty() {
            let subject = omissions
                .tables
                .first()
                .map_or("its tables".to_owned(), |table| format!("table {table}"));
            settings.report_loss(&format!(
                "`scan.startup.timestamp-millis` skips unread messages in topic {topic}, and no snapshot of {subject} \
                 has followed"
            ))?;
        }
    }
    Ok(())
}

impl Omissions {
    fn is_empty(&self) -> bool {
        self.tables.is_empty() && !self.has_expired_messages
    }
}

/// Only for selected tables. Each Kafka transaction of the replicator's own sink names its tables once.
fn describe_message(content: Content, settings: &Settings) -> Option<TableMessage> {
    match content {
        Content::Decoded(Decoded::Change(change)) => Some(TableMessage {
            is_snapshot: change.provenance.get_position()?.is_snapshot,
            table: TableName::clone(&change.table),
        }),
        Content::Stamped(message) => {
            let schema = StreamSchema::parse(&message.schema_header?).ok()?;
            settings.is_selected(&schema.name).then(|| TableMessage {
                table: schema.name,
                is_snapshot: message.stamp.kind == Kind::SchemaWithCopy,
            })
        }
        Content::Decoded(Decoded::Statement(_)) | Content::Rejected(_) | Content::Irrelevant => None,
    }
}

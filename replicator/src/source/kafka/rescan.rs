//! [`History`] from the brokers.

use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use rdkafka::{Message, Offset};

use super::Settings;
use super::change::Decoded;
use super::client::{Client, PartitionEvent};
use super::format::Decoder;
use super::history::History;
use super::location::PartitionId;
use super::partition::{Content, decode};
use crate::kafka::REQUEST_TIMEOUT;
use crate::model::{Error, Result};

pub struct BrokerHistory(pub Arc<Settings>);

impl History for BrokerHistory {
    async fn scan(
        &mut self,
        partition: &PartitionId,
        offsets: Range<i64>,
        visit: &mut (dyn FnMut(Decoded) -> ControlFlow<()> + Send),
    ) -> Result<i64> {
        let mut visit_content = |content| match content {
            Content::Decoded(decoded) => visit(decoded),
            Content::Stamped(_) | Content::Rejected(_) | Content::Irrelevant => ControlFlow::Continue(()),
        };
        self.scan_contents(partition, offsets, &mut visit_content).await
    }
}

impl BrokerHistory {
    /// Like [`History::scan`], for every message.
    pub async fn scan_contents(
        &self,
        partition: &PartitionId,
        offsets: Range<i64>,
        visit: &mut (dyn FnMut(Content) -> ControlFlow<()> + Send),
    ) -> Result<i64> {
        // Scans are rare, and a new client leaves the stream's own fetches alone.
        let client = Client::new(&self.0, 1)?;
        let lows = client
            .list_offsets(std::slice::from_ref(partition), Offset::Beginning)
            .await?;
        let first_offset = lows.get(partition).copied().unwrap_or(0);
        let start = offsets.start.max(first_offset);
        if start >= offsets.end {
            return Ok(first_offset);
        }
        let reader = client.open_partition(partition, start)?;
        let mut decoder = Decoder::new(self.0.clone());
        loop {
            let is_idle = match reader.poll()? {
                Some(PartitionEvent::Message(message)) if message.offset() < offsets.end => {
                    let flow = visit(decode(&mut decoder, &message));
                    if flow.is_break() || message.offset() + 1 == offsets.end {
                        return Ok(first_offset);
                    }
                    false
                }
                Some(_) => return Ok(first_offset),
                None => true,
            };
            if is_idle {
                client.check_events()?;
                tokio::time::timeout(REQUEST_TIMEOUT, client.wait_for_activity())
                    .await
                    .map_err(|_| Error::retry(format_args!("Kafka: {partition} does not answer")))?;
            }
            tokio::task::coop::consume_budget().await;
        }
    }
}

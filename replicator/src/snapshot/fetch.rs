//! Carries out the reads that a planner asks for.

use std::sync::Arc;

use super::Fetched;
use crate::model::{Position, Result, Rows, TableSchema};
use crate::sink::{KeyLookup, Sink};
use crate::source::{Chunk, Limit, Selection, Source};

pub enum FetchRequest {
    Split,
    Read(Selection),
    /// Find keys in the sink, and then read them.
    Lookup(KeyLookup),
}

pub struct Fetch {
    pub source: Arc<dyn Source>,
    pub sink: Arc<dyn Sink>,
    pub schema: Arc<TableSchema>,
    pub limit: Limit,
    /// How many ranges a table is split into, at most.
    pub range_count: usize,
    /// What the stream had delivered when the read was asked for.
    pub after: Position,
}

impl Fetch {
    pub async fn run(&self, request: FetchRequest) -> Result<Fetched> {
        match request {
            FetchRequest::Split => self
                .source
                .split(&self.schema, self.range_count)
                .await
                .map(Fetched::Bounds),
            FetchRequest::Read(Selection::Keys(keys)) => self.keys(keys).await,
            FetchRequest::Read(range) => self
                .source
                .read(&self.schema, &range, self.limit, &self.after)
                .await
                .map(Fetched::Range),
            FetchRequest::Lookup(lookup) => self.keys(self.sink.fetch_keys(lookup).await?).await,
        }
    }

    async fn keys(&self, asked: Rows) -> Result<Fetched> {
        if asked.is_empty() {
            let chunk = Chunk {
                rows: Rows::default(),
                high_watermark: Position::default(),
                more: None,
            };
            return Ok(Fetched::Keys { asked, chunk });
        }
        let limit = Limit {
            rows: asked.len() + 1,
            ..self.limit
        };
        // With a transform rule, Doris is asked for further cells after the source's key.
        let mut keys = Rows::default();
        asked
            .iter()
            .for_each(|row| keys.push_cells(row.cells().take(self.schema.key.len())));
        let chunk = self
            .source
            .read(&self.schema, &Selection::Keys(keys), limit, &self.after)
            .await?;
        let is_cut_short = chunk.more.is_some() && chunk.rows.len() < asked.len();
        Ok(if is_cut_short {
            Fetched::TooMany
        } else {
            Fetched::Keys { asked, chunk }
        })
    }
}

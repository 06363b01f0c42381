//! What the runtime asks of a sink. Every call but [`Sink::fetch_keys`] waits out an outage, and fails only with a stop.

use async_trait::async_trait;
use futures_util::future::BoxFuture;

use super::changelog::{Changelog, StreamLookup};
use super::{
    AuthorizedStep, Delivery, DorisTable, Layout, Load, Lookup, Outcome, Release, Signature, TableDefinition,
    TableDescription,
};
use crate::config::Pipeline;
use crate::model::{Result, Rows};

/// Makes the label of an attempt durable.
pub type RecordLabel<'a> = dyn Fn(String) -> BoxFuture<'static, Result<()>> + Sync + 'a;

#[async_trait]
pub trait Sink: Send + Sync {
    /// Returns once the rows are visible. Each attempt has a fresh label, and sends no row until `record_label` has
    /// succeeded for it and every earlier attempt can no longer commit.
    async fn deliver(&self, load: &Load, record_label: &RecordLabel<'_>) -> Result<Delivery>;

    /// Returns once the attempt with this label can no longer commit.
    async fn resolve_label(&self, table: &DorisTable, label: &str) -> Result<Outcome>;

    /// One attempt at a page of keys, in the sink's order. The caller retries.
    async fn fetch_keys(&self, lookup: KeyLookup) -> Result<Rows>;

    fn get_target(&self) -> SinkTarget<'_>;
}

/// Where a sink keeps what it knows of each target's schema.
#[derive(Clone, Copy)]
pub enum SinkTarget<'a> {
    Tables(&'a dyn TableCatalog),
    Changelog(&'a dyn Changelog),
}

/// A sink is given only the kind that goes with its [`SinkTarget`].
pub enum KeyLookup {
    Table(Lookup),
    Stream(StreamLookup),
}

impl KeyLookup {
    /// Whether the sink leaves out some keys.
    pub fn has_filter(&self) -> bool {
        match self {
            Self::Table(lookup) => lookup.filter.is_some(),
            Self::Stream(lookup) => lookup.matched_columns.iter().any(Option::is_some),
        }
    }
}

/// The definitions of a sink's tables.
#[async_trait(?Send)]
pub trait TableCatalog {
    async fn fetch_release(&self) -> Result<Release>;

    /// `None` if the table is not there.
    async fn describe(&self, table: &DorisTable) -> Result<Option<TableDescription>>;

    async fn fetch_definition(&self, table: &DorisTable) -> Result<TableDefinition>;

    async fn has_rows(&self, lookup: &Lookup) -> Result<bool>;

    /// Does nothing if the table is there.
    async fn create(
        &self,
        table: &DorisTable,
        layout: &Layout,
        signature: &Signature,
        pipeline: &Pipeline,
        estimated_bytes: Option<u64>,
    ) -> Result<()>;

    async fn sign(&self, table: &DorisTable, signature: &Signature) -> Result<()>;

    /// Returns once the catalog shows the step done. It may have been done, or begun, before.
    /// `check_permission` is called right before each attempt, and its error ends the call.
    async fn execute(
        &self,
        step: &AuthorizedStep<'_>,
        release: Release,
        check_permission: &dyn Fn() -> Result<()>,
    ) -> Result<()>;
}

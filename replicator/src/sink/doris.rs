//! Apache Doris as a [`Sink`].

use std::sync::Arc;

use async_trait::async_trait;

use super::load::Loader;
use super::{Catalog, Client, Delivery, DorisTable, KeyLookup, Load, Outcome, RecordLabel, Sink, SinkTarget};
use crate::config;
use crate::model::{Result, Rows};
use crate::status::Status;

pub struct DorisSink {
    catalog: Catalog,
    loader: Loader,
}

impl DorisSink {
    pub fn new(config: &config::DorisSink, status: Arc<Status>) -> Result<Self> {
        let client = Arc::new(Client::new(config)?);
        Ok(Self {
            catalog: Catalog::new(client.clone(), status.clone()),
            loader: Loader::new(client, config, status),
        })
    }
}

#[async_trait]
impl Sink for DorisSink {
    async fn deliver(&self, load: &Load, record_label: &RecordLabel<'_>) -> Result<Delivery> {
        self.loader.deliver(load, record_label).await
    }

    async fn resolve_label(&self, table: &DorisTable, label: &str) -> Result<Outcome> {
        self.loader.resolve_label(&table.database, label).await
    }

    async fn fetch_keys(&self, lookup: KeyLookup) -> Result<Rows> {
        let KeyLookup::Table(lookup) = lookup else {
            unreachable!("Doris is asked only about its tables");
        };
        self.catalog.keys(&lookup).await
    }

    fn get_target(&self) -> SinkTarget<'_> {
        SinkTarget::Tables(&self.catalog)
    }
}

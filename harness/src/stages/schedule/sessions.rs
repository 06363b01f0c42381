//! Sessions of the pipeline's own accounts. They pass the fault proxies, as a tool's connections do.

use anyhow::{Context, Result};

use crate::engine::{Server, Session};
use crate::model::{Binding, DorisLink};
use crate::stages::doris_sql;

pub async fn connect_to_doris(link: &DorisLink) -> Result<Session> {
    doris_sql::connect_to_doris(link)
        .await
        .context("cannot connect to Doris")
}

pub async fn connect_to_source(binding: &Binding) -> Result<Session> {
    let server = build_source_server(binding);
    let session = server.connect_to_run(&binding.namespace.main_database()).await;
    session.context("cannot connect to the source")
}

pub(super) fn build_source_server(binding: &Binding) -> Server {
    let link = &binding.source;
    Server {
        engine: link.engine,
        address: link.address.clone(),
        account: link.account.clone(),
        tls: Some(link.tls.clone()),
    }
}

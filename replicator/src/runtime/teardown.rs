//! Retiring a pipeline from its source server.

use std::path::Path;

use crate::config::Pipeline;
use crate::lease::LeaseClient;
use crate::model::Result;
use crate::source::Takeover;
use crate::state::Store;

/// Removes what the pipeline made on its source, undoes what it altered there, and describes each change.
/// Doris and the saved position stay as they are. It is a stop if an instance of the pipeline is running.
pub async fn tear_down(pipeline: &Pipeline, state_dir: &Path) -> Result<Vec<String>> {
    let store = Store::open(state_dir).await?;
    let source = super::connect(pipeline, Some(state_dir));
    let _lease = LeaseClient::new(pipeline, store.get_pipeline_id())
        .acquire(&*source)
        .await?;
    source
        .tear_down(store.build_open_request(store.state().checkpoint(), Takeover::Forbidden))
        .await
}

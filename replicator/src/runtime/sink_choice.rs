//! Opening the sink that the pipeline file names.

use std::path::Path;
use std::sync::Arc;

use crate::config::{Destination, Pipeline};
use crate::model::{Error, Result};
use crate::sink::kafka::{INDEX_DIRECTORY, KafkaSink};
use crate::sink::{DorisSink, Sink};
use crate::state::{State, Store};
use crate::status::Status;

/// A saved position says what one sink has, so a state directory of the other kind of sink is a stop.
pub async fn open_sink(
    pipeline: &Arc<Pipeline>,
    state_directory: &Path,
    store: &Arc<Store>,
    status: &Arc<Status>,
) -> Result<Arc<dyn Sink>> {
    let describe_mismatch = |sink_name| {
        Error::stop(
            format_args!(
                "{} holds the state of a pipeline into {sink_name}",
                state_directory.display()
            ),
            "give this pipeline a state directory of its own",
        )
    };
    match &pipeline.sink.destination {
        Destination::Doris(_) if state_directory.join(INDEX_DIRECTORY).exists() => Err(describe_mismatch("Kafka")),
        Destination::Doris(doris) => Ok(Arc::new(DorisSink::new(doris, status.clone())?)),
        Destination::Kafka(_) if store.read_state(has_doris_table) => Err(describe_mismatch("Doris")),
        Destination::Kafka(_) => {
            let sink = KafkaSink::open(pipeline.clone(), state_directory, store.clone(), status.clone()).await?;
            Ok(Arc::new(sink))
        }
    }
}

fn has_doris_table(state: &State) -> bool {
    state.targets.values().any(|target| {
        let is_being_changed = !target.table.steps.is_empty() || target.table.staging_table.is_some();
        target.fingerprint.is_some() || target.table.is_owned() || is_being_changed
    })
}

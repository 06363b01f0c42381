//! Estimating the size of a new Doris table, from which Doris derives its number of buckets.

use crate::config::Pipeline;
use crate::model::{Result, TableSchema};
use crate::source::Source;

/// The size in bytes of all of `feeders`. `None` if that says nothing of the size that their Doris table will have.
pub async fn estimate_table_size(
    pipeline: &Pipeline,
    source: &dyn Source,
    feeders: &[&TableSchema],
) -> Result<Option<u64>> {
    let has_other_pipelines = pipeline.sink.shard_name.is_some();
    if has_other_pipelines {
        return Ok(None);
    }
    let mut total_bytes = 0;
    for schema in feeders {
        total_bytes += source.estimate_size(schema).await?.unwrap_or(0);
    }
    Ok((total_bytes > 0).then_some(total_bytes))
}

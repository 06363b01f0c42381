//! The size of a table, from its files.

use postgres_protocol::escape::{escape_identifier, escape_literal};

use super::Context;
use super::wire::Outcome;
use crate::model::TableName;

/// In bytes, with partitions and TOAST. `None` if the table is missing or has no page.
pub async fn estimate_size(context: &Context, name: &TableName) -> Outcome<Option<u64>> {
    let quoted_name = format!(
        "{}.{}",
        escape_identifier(name.get_namespace()),
        escape_identifier(&name.table)
    );
    // `pg_partition_tree` has no row for a table that is not partitioned.
    let sql = format!(
        "SELECT coalesce(to_json(sum(pg_table_size(relid)) FILTER (WHERE pg_relation_size(relid) > 0)), 'null') \
         FROM to_regclass({}) root, LATERAL (SELECT relid FROM pg_partition_tree(root) UNION SELECT root) tree",
        escape_literal(&quoted_name)
    );
    let mut connection = context.connection().await?;
    let size = connection.json(&sql).await?;
    context.keep(connection);
    Ok(size)
}

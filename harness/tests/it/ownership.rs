//! What the replicator may remove from Doris, and when its saved state is valid.

mod crash_recovery;
mod history;
mod instances;
mod rejected_changes;
mod saved_state;
mod two_pipelines;
mod upgrade;
mod users_tables;

use std::path::Path;

use crate::fixture::PipelineFixture;
use crate::support::SourceKind;

const TWO_ROWS: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)";
const EVOLVE: &str = "pipeline: {schema.change.behavior: evolve}";
const LENIENT: &str = "pipeline: {schema.change.behavior: lenient}";

/// A running replicator that has copied [`TWO_ROWS`] under this configuration.
async fn start_with_two_rows(kind: SourceKind, name: &str, sink: &str, blocks: &str) -> PipelineFixture<'static> {
    let mut fixture = PipelineFixture::create(kind, name, TWO_ROWS).await;
    fixture.configure("", sink, blocks);
    fixture.start(&[]);
    fixture.wait_for_query("SELECT id, v FROM t", "1,10 2,20").await;
    fixture.wait_until_idle().await;
    fixture
}

fn build_create_statement(name_and_columns: &str, model: &str, properties: &str) -> String {
    format!(
        "CREATE TABLE {name_and_columns} {model} KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 4 \
         PROPERTIES ('replication_num' = '1'{properties})"
    )
}

fn copy_state_directory(from: &Path, to: &Path) {
    std::fs::create_dir_all(to).unwrap();
    std::fs::copy(from.join("journal"), to.join("journal")).unwrap();
}

impl PipelineFixture<'_> {
    /// Returns once the replicator has dealt with all that the source did before.
    async fn wait_for_marker_table(&mut self, marker: &str) {
        self.replicate_marker_table(marker).await;
        self.wait_until_idle().await;
    }

    async fn replicate_marker_table(&mut self, marker: &str) {
        self.execute_on_source(&format!(
            "CREATE TABLE {marker} (id INT PRIMARY KEY); INSERT INTO {marker} VALUES (1)"
        ))
        .await;
        self.wait_for_query(&format!("SELECT * FROM {marker}"), "1").await;
    }

    /// Changes rows of `t` on MariaDB with no row events, which causes a repair.
    async fn cause_repair(&mut self, column: &str) {
        self.execute_on_source(&format!("ALTER TABLE t ADD {column} INT DEFAULT (id + 100)"))
            .await;
    }
}

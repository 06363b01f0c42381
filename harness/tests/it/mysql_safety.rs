//! What the MariaDB and MySQL source must not infer, skip or do to its server.

mod compression;
mod imitations;
mod inference;
mod provenance;
mod proxy;
mod rejections;
mod remediations;
mod routing;
mod stalls;
mod statements;

use cdcbench::engine::Session;

use crate::fixture::{POLL_INTERVAL, PipelineFixture};
use crate::support::SourceKind;

const KINDS: [SourceKind; 2] = [SourceKind::Mariadb, SourceKind::Mysql];
const TABLE_SQL: &str = "CREATE TABLE t (id INT PRIMARY KEY, a INT); INSERT INTO t VALUES (1, 1), (2, 2)";

impl PipelineFixture<'_> {
    async fn start_until_exact(&mut self, arguments: &[&str]) {
        self.start(arguments);
        self.wait_until_exact().await;
        self.wait_until_idle().await;
    }

    /// Runs `sql`, waits until Doris is exact again, and returns the number of tables that were repaired.
    async fn count_repairs_after(&mut self, sql: &str) -> u32 {
        let repairs_before = self.fetch_metric("repairs_total").await;
        self.execute_on_source(sql).await;
        // A new table shows that the stream has passed `sql`, and is copied without counting as a repair.
        let marker = format!("marker_{}", rand::random::<u32>());
        let mut session = self.up.server(self.engine).connect(Some(&self.name)).await.unwrap();
        let marker_sql = format!("CREATE TABLE {marker} (id INT PRIMARY KEY); INSERT INTO {marker} VALUES (1)");
        session.execute(&marker_sql).await.unwrap();
        self.wait_for_query(&format!("SELECT * FROM {marker}"), "1").await;
        session.execute(&format!("DROP TABLE {marker}")).await.unwrap();
        self.wait_until_exact().await;
        self.wait_until_idle().await;
        (self.fetch_metric("repairs_total").await - repairs_before) as u32
    }

    async fn connect_to_source(&self) -> Session {
        self.up.server(self.engine).connect(Some(&self.name)).await.unwrap()
    }
}

/// A file cannot be purged while a reader is on it, or before its transactions are checkpointed.
async fn purge_binlog(session: &mut Session) {
    session.rotate_log().await.unwrap();
    while session.query("SHOW BINARY LOGS").await.unwrap().len() > 1 {
        session.purge_log().await.unwrap();
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

fn get_reset_sql(kind: SourceKind) -> &'static str {
    if kind == SourceKind::Mariadb {
        "RESET MASTER"
    } else {
        "RESET BINARY LOGS AND GTIDS"
    }
}

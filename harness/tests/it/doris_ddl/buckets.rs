//! Doris is told the size of the source table, from which it derives the number of buckets.

use super::{TWO_ROWS, fetch_create_statement};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind::{Mariadb, Postgres};

#[tokio::test]
async fn only_a_source_table_with_rows_gives_a_size_estimate() {
    for (kind, analyze) in [(Mariadb, "ANALYZE TABLE t"), (Postgres, "ANALYZE t")] {
        let setup = format!("CREATE TABLE no_rows (id INT PRIMARY KEY); {TWO_ROWS}; {analyze}");
        let mut fixture = PipelineFixture::create(kind, "ddl_buckets", &setup).await;

        fixture.start(&[]);
        fixture.wait_for_query("SHOW TABLES", "no_rows t").await;

        let sized = fetch_create_statement(&mut fixture, "t").await;
        assert!(sized.contains(r#""estimate_partition_size" = "1M""#), "{sized}");
        let empty = fetch_create_statement(&mut fixture, "no_rows").await;
        assert!(!empty.contains("estimate_partition_size"), "{empty}");
    }
}

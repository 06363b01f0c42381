//! The routes that are Doris's own statements: `catalog`, `broker-load` and `doris-job`.

mod mistakes;
mod rebinding;
mod runs;
mod stand_in;

use std::sync::Arc;

use cdcbench::env::{Choice, Environment, Request};
use cdcbench::model::S3Bucket;
use cdcbench::process::Supervisor;

use crate::support::BINARY;

const CATALOG_FILE: &str = include_str!("../../../examples/doris-sql/catalog.sql");
const LOAD_FILE: &str = include_str!("../../../examples/doris-sql/broker-load.sql");
const JOB_FILE: &str = include_str!("../../../examples/doris-sql/doris-job.sql");
/// The scenario's block that [`LOAD_FILE`] needs.
const LOAD_ROUTE: &str = "pipeline: {route: [{source-table: bench.orders, sink-table: ods.orders}]}\n";
const STREAM_JOB_FILE: &str = "CREATE JOB j ON STREAMING DO
INSERT INTO ods.orders (id, note, __DORIS_DELETE_SIGN__) SELECT id, note, __DORIS_DELETE_SIGN__
FROM cdc_stream('type' = 'mysql', 'jdbc_url' = 'jdbc:mysql://mysql.example', 'driver_url' = 'http://jars.example/a.jar',
  'driver_class' = 'example.Driver', 'user' = 'reader', 'password' = 'example-password', 'database' = 'shop',
  'table' = 'orders', 'offset' = 'initial', 'include_delete_sign' = 'true')";

/// `text` with each old fragment replaced by its new one.
#[track_caller]
fn edit_text(text: &str, edits: &[(&str, &str)]) -> String {
    let mut edited = text.to_owned();
    for (old, new) in edits {
        assert!(edited.contains(old), "the text has no `{old}`");
        edited = edited.replace(old, new);
    }
    edited
}

/// doris-sim and an S3 server.
struct S3Fixture {
    env: Environment,
    _supervisor: Arc<Supervisor>,
}

impl S3Fixture {
    async fn start() -> Self {
        let supervisor = Supervisor::new(BINARY.as_ref(), None).unwrap();
        let request = Request {
            needs_s3: true,
            ..Request::default()
        };
        Self {
            env: Choice::Local.up(&supervisor, &request).await.unwrap(),
            _supervisor: supervisor,
        }
    }

    fn get_bucket(&self) -> &S3Bucket {
        self.env.get_s3_bucket().unwrap()
    }
}

//! GTIDs that change under a running stream, with no binlog events.

use cdcbench::engine::Engine;

use super::{TABLE_SQL, get_reset_sql};
use crate::fixture::{POLL_INTERVAL, PipelineFixture};
use crate::support::{SourceKind, Up};

/// What restoring a dump of another server does.
fn build_restore_sql(last_number: u32) -> String {
    format!(
        "SET sql_log_bin = 0; UPDATE t SET a = {last_number}; SET sql_log_bin = 1; \
         SET GLOBAL gtid_purged = '+3e11fa47-71ca-11e1-9e33-c80aa9429562:{last_number}'"
    )
}

#[tokio::test]
async fn growing_gtid_purged_is_repaired_on_an_idle_and_on_a_busy_server() {
    let up = Up::start_private(SourceKind::Mysql);
    let setup_sql = format!("{TABLE_SQL}; CREATE TABLE busy (id SERIAL)");
    let mut pipeline = PipelineFixture::create_on(&up, Engine::Mysql, "shop", &setup_sql).await;
    pipeline.start_until_exact(&[]).await;

    pipeline.execute_on_source(&build_restore_sql(50)).await;
    pipeline.wait_for_rows("1,50 2,50").await;

    let mut writer = pipeline.connect_to_source().await;
    let write_forever = async {
        loop {
            writer.execute("INSERT INTO busy VALUES ()").await.unwrap();
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    };
    pipeline.execute_on_source(&build_restore_sql(60)).await;
    tokio::select! {
        () = pipeline.wait_for_rows("1,60 2,60") => {}
        () = write_forever => {}
    }
    pipeline.wait_until_exact().await;
}

#[tokio::test]
async fn binlog_reset_under_a_running_stream_stops_it() {
    let up = Up::start_private(SourceKind::Mysql);
    let mut pipeline = PipelineFixture::create_on(&up, Engine::Mysql, "shop", TABLE_SQL).await;
    let reset_sql = get_reset_sql(SourceKind::Mysql);
    // The server does not notice a reset while the new file has the old one's name and is shorter.
    pipeline
        .execute_on_source(&format!("{reset_sql}; UPDATE t SET a = 3; UPDATE t SET a = 4"))
        .await;
    pipeline.start_until_exact(&[]).await;

    pipeline
        .execute_on_source(&format!("{reset_sql}; UPDATE t SET a = 5"))
        .await;
    pipeline.expect_stop(&["--start-over"]).await;

    pipeline.start(&["--start-over"]);
    pipeline.wait_for_rows("1,5 2,5").await;
}

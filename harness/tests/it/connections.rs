//! TLS on every connection, sessions that leave no setting behind, and the remediations of connection and load errors.

pub mod certificates;
mod doris_https;
mod doris_sql;
pub mod environment_file;
mod load_errors;
mod pooler;
mod query_port;
mod refusals;
mod relay;
mod source_tls;

use crate::fixture::{PipelineFixture, run_to_exit};
use crate::support::{Finished, SourceKind};

const CREATE_TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20)); INSERT INTO t VALUES (1, 'a')";

async fn create_fixture(name: &str) -> PipelineFixture<'static> {
    PipelineFixture::create(SourceKind::Mariadb, name, CREATE_TABLE).await
}

async fn run_command(fixture: &PipelineFixture<'_>, subcommand: &str, arguments: &[&str]) -> Finished {
    run_to_exit(fixture.build_command(subcommand, arguments)).await
}

#[track_caller]
fn assert_fails_with(finished: &Finished, expected: &str) {
    let output = format!("{}{}", finished.stdout, finished.stderr);
    assert!(
        finished.code != Some(0) && output.contains(expected),
        "expected {expected:?} in: {output}"
    );
}

/// Whether a write falls into so short a watch is not the subject here.
async fn assert_profile_completes_its_watch(fixture: &PipelineFixture<'_>) {
    let profile = run_command(fixture, "profile", &["--for", "100ms"]).await;
    assert!(
        profile.code == Some(0) || profile.stderr.contains("nothing was written"),
        "{}",
        profile.stderr
    );
}

/// Starts the replicator, and waits until the copy and a later write are exact.
async fn replicate_exactly(fixture: &mut PipelineFixture<'_>) {
    fixture.start(&[]);
    fixture.wait_until_exact().await;
    fixture
        .execute_on_source("INSERT INTO t (id) SELECT max(id) + 1 FROM t")
        .await;
    fixture.wait_until_exact().await;
    fixture.stop().await;
}

async fn expect_stop_at_start(fixture: &mut PipelineFixture<'_>, fragments: &[&str]) -> String {
    fixture.start(&[]);
    fixture.expect_stop(fragments).await
}

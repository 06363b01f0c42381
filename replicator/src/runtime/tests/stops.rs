//! A table's error ends the run with its cause, after the other tables have got what was read.

use super::fixture::RuntimeFixture;
use super::memory_source::Operation::{self, AddColumn, Corrupt, Put, RequestRepair};
use super::suspension_points::SuspensionPoints;
use crate::model::{CauseKind, Error, RetryPolicy, TableError};
use crate::runtime::CancellationToken;

/// Commits `failing_operation` right after a schema change and a row of table `b`.
async fn run_until_stop(fixture: &RuntimeFixture, failing_operation: Operation) -> TableError {
    let steps = async {
        fixture.wait_until_exact().await;
        fixture.commit(&[AddColumn("b")]);
        fixture.commit(&[Put("b", 1, 1)]);
        fixture.commit(&[failing_operation]);
    };
    let shutdown = CancellationToken::new();
    let (result, ()) = tokio::join!(fixture.replicate(&shutdown), steps);
    let Err(Error::Table(error)) = result else {
        panic!("the run ended with {result:?}");
    };
    assert!(fixture.is_exact("b"));
    assert!(fixture.source.count_acknowledged() < fixture.source.count_transactions());
    assert_eq!(error.table.to_string(), "shop.a");
    *error
}

#[tokio::test]
async fn a_row_that_does_not_match_its_table_is_a_stop() {
    let fixture = RuntimeFixture::new(SuspensionPoints::default());

    let error = run_until_stop(&fixture, Corrupt("a")).await;

    assert_eq!(error.cause.kind, CauseKind::UnreadableSource);
    assert_eq!(error.retry_policy, RetryPolicy::OnRestart);
}

#[tokio::test]
async fn a_repair_is_a_stop_if_the_source_only_streams() {
    let mut fixture = RuntimeFixture::new(SuspensionPoints::default());
    fixture.source.is_stream_only = true;

    let error = run_until_stop(&fixture, RequestRepair("a")).await;

    assert_eq!(error.remediation, "send the table again");
}

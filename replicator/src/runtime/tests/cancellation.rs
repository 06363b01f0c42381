//! A run that is interrupted at any await is followed by one that ends exact, with no row going back.

use std::time::Duration;

use futures_util::StreamExt;
use tokio::time::sleep;

use super::fixture::RuntimeFixture;
use super::memory_source::Operation::{self, AddColumn, Delete, Put, RequestRepair, Truncate};
use super::suspension_points::SuspensionPoints;
use crate::runtime::CancellationToken;

/// Positions are saved between some of the bursts.
const BURST_INTERVAL: Duration = Duration::from_millis(120);
const CONCURRENT_RUNS: usize = 100;

const INITIAL_ROWS: &[Operation] = &[Put("a", 1, 1), Put("a", 2, 2), Put("b", 1, 3)];
/// The transactions of a burst are committed together, so those after a schema change go to a backlog.
const BURSTS: &[&[&[Operation]]] = &[
    &[&[Put("a", 1, 4), Put("b", 1, 5)], &[Delete("a", 2)]],
    &[
        &[Put("a", 1, 6)],
        &[AddColumn("a")],
        &[Put("a", 1, 7), Put("b", 2, 8)],
        &[Put("a", 3, 9)],
    ],
    &[
        &[Put("b", 1, 10), Truncate("b"), Put("b", 3, 11), Put("a", 1, 12)],
        &[AddColumn("b")],
        &[Put("b", 3, 13)],
    ],
    &[
        &[RequestRepair("a")],
        &[Delete("a", 3), Put("a", 2, 14)],
        &[Put("b", 3, 15)],
    ],
];

#[derive(Clone, Copy)]
enum Interruption {
    Crash,
    Shutdown,
}

async fn commit_bursts(fixture: &RuntimeFixture) {
    for burst in BURSTS {
        sleep(BURST_INTERVAL).await;
        burst.iter().for_each(|operations| fixture.commit(operations));
    }
    fixture.wait_until_exact().await;
}

/// Returns the number of suspension points.
async fn run_with_restart(points: SuspensionPoints, interruption: Interruption) -> usize {
    let fixture = RuntimeFixture::new(points);
    fixture.commit(INITIAL_ROWS);
    let interrupted = &fixture.source.points.interrupted;
    let processes = async {
        match interruption {
            Interruption::Crash => tokio::select! {
                biased;
                () = interrupted.cancelled() => {}
                () = fixture.replicate_during(std::future::pending()) => {}
            },
            Interruption::Shutdown => fixture.replicate(interrupted).await.unwrap(),
        }
        fixture.replicate(&CancellationToken::new()).await
    };
    tokio::select! {
        biased;
        () = commit_bursts(&fixture) => fixture.source.points.get_count(),
        result = processes => panic!("the second run ended with {result:?}"),
    }
}

async fn interrupt_at_each_point(interruption: Interruption) {
    let point_count = run_with_restart(SuspensionPoints::default(), interruption).await;
    assert!(point_count > 100, "only {point_count} suspension points");
    let runs = futures_util::stream::iter(0..point_count)
        .map(|index| run_with_restart(SuspensionPoints::interrupting_at(index), interruption));
    runs.buffer_unordered(CONCURRENT_RUNS).count().await;
}

#[tokio::test]
async fn a_crash_at_any_await_ends_exact_after_a_restart() {
    interrupt_at_each_point(Interruption::Crash).await;
}

#[tokio::test]
async fn a_shutdown_at_any_await_ends_exact_after_a_restart() {
    interrupt_at_each_point(Interruption::Shutdown).await;
}

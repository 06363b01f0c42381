//! Table `a` has to wait, and table `b` goes on.

use super::fixture::{RuntimeFixture, wait_until};
use super::memory_source::Operation::{AddColumn, Delete, Put, Truncate};
use super::suspension_points::SuspensionPoints;

/// Together these exceed both a buffer and the memory for backlogs.
const PADDING_BYTES: usize = 100 << 10;
const WAITING_ROW_COUNT: u32 = 120;

fn create_fixture() -> RuntimeFixture {
    let mut fixture = RuntimeFixture::new(SuspensionPoints::default());
    fixture.source.padding_bytes = PADDING_BYTES;
    fixture.commit(&[Put("a", 0, 0), Put("b", 0, 0)]);
    fixture
}

/// Asserts that `b` gets its rows, and that neither `a` nor the acknowledged position passes the first transaction.
async fn write_while_waiting(fixture: &RuntimeFixture) {
    for version in 1..=WAITING_ROW_COUNT {
        fixture.commit(&[Put("a", version % 50, version), Put("b", 0, version)]);
    }
    fixture.commit(&[Delete("a", 1), Put("b", 1, 1)]);
    wait_until("b to be exact", || fixture.is_exact("b")).await;
    tokio::time::sleep(std::time::Duration::from_millis(500)).await;
    assert_eq!(
        fixture.sink.get_contents("a"),
        Some(fixture.source.get_contents("a", 1))
    );
    assert_eq!(fixture.source.count_acknowledged(), 1);
}

async fn hold_schema_change(fixture: &RuntimeFixture) {
    fixture.wait_until_exact().await;
    fixture.sink.held_table.send_replace(Some("a"));
    fixture.commit(&[AddColumn("a")]);
    write_while_waiting(fixture).await;
}

#[tokio::test]
async fn a_held_schema_change_holds_up_no_other_table() {
    let fixture = create_fixture();
    let steps = async {
        hold_schema_change(&fixture).await;
        fixture.commit(&[AddColumn("b")]);
        fixture.commit(&[Truncate("a"), Put("a", 7, 1000), Put("b", 2, 2)]);
        fixture.commit(&[AddColumn("a")]);
        fixture.commit(&[Put("a", 8, 1001)]);
        wait_until("b to follow its own schema change", || fixture.is_exact("b")).await;

        fixture.sink.held_table.send_replace(None);
        fixture.wait_until_exact().await;
    };
    fixture.replicate_during(steps).await;
}

#[tokio::test]
async fn a_crash_loses_no_backlog_and_the_restart_does_not_wait_for_the_held_table() {
    let fixture = create_fixture();
    fixture.replicate_during(hold_schema_change(&fixture)).await;

    let steps = async {
        fixture.commit(&[Put("a", 2, 1000), Put("b", 2, 2)]);
        wait_until("b to be exact", || fixture.is_exact("b")).await;
        fixture.sink.held_table.send_replace(None);
        fixture.wait_until_exact().await;
    };
    fixture.replicate_during(steps).await;
}

#[tokio::test]
async fn a_table_whose_loads_are_rejected_holds_up_no_other() {
    let fixture = create_fixture();
    let steps = async {
        fixture.wait_until_exact().await;
        *fixture.sink.rejecting_table.lock() = Some("a");
        write_while_waiting(&fixture).await;

        *fixture.sink.rejecting_table.lock() = None;
        fixture.wait_until_exact().await;
    };
    fixture.replicate_during(steps).await;
}

#[tokio::test]
async fn nothing_is_acknowledged_while_a_table_can_reject_the_start() {
    let fixture = create_fixture();
    fixture.sink.held_table.send_replace(Some("a"));
    let steps = async {
        wait_until("b to be exact", || fixture.is_exact("b")).await;
        // Several saves fall in this time.
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        let acknowledgements = fixture.source.acknowledged.lock().clone().unwrap();
        assert!(!acknowledgements.has_changed().unwrap());

        fixture.sink.held_table.send_replace(None);
        fixture.wait_until_exact().await;
    };
    fixture.replicate_during(steps).await;
}

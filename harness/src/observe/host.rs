//! Detects failures of the machine that runs the harness, which would otherwise be blamed on the pipeline.

use std::time::Duration;

use anyhow::{Result, ensure};
use cdcbench_reports::history::{Event, Window};
use nix::sys::statvfs::statvfs;

use super::Recorder;

const HEARTBEAT_PERIOD: Duration = Duration::from_millis(100);
const MIN_STALL: Duration = Duration::from_millis(500);
/// Writes begin to fail before the count of free bytes reaches zero.
const MIN_FREE_BYTES: u64 = 4 << 20;

/// Records each time that the harness did not run, as after Ctrl-Z or in a paused virtual machine. Never returns.
pub(super) async fn record_stalls(recorder: Recorder) {
    let mut previous_time = recorder.now();
    loop {
        tokio::time::sleep(HEARTBEAT_PERIOD).await;
        let gap = Window {
            start: previous_time,
            end: recorder.now(),
        };
        if gap.length() >= HEARTBEAT_PERIOD + MIN_STALL {
            recorder.record(Event::HarnessStall(gap));
        }
        previous_time = gap.end;
    }
}

/// Fails if the temporary directory, which holds the local servers' data and the pipeline's state, is full.
pub fn ensure_disk_space() -> Result<()> {
    let directory = std::env::temp_dir();
    let Ok(file_system) = statvfs(&directory) else {
        return Ok(());
    };
    let can_use_reserve = nix::unistd::geteuid().is_root();
    let free_blocks = if can_use_reserve {
        file_system.blocks_free()
    } else {
        file_system.blocks_available()
    };
    let free_bytes = u128::from(free_blocks) * u128::from(file_system.fragment_size());
    let reports_size = file_system.blocks() > 0;
    ensure!(
        !reports_size || free_bytes >= MIN_FREE_BYTES.into(),
        "the disk of {} is full, with {free_bytes} bytes left; free some space or set TMPDIR",
        directory.display()
    );
    Ok(())
}

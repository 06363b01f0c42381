//! Tools that do not run, or that misreport their state or their cost.

use super::{FinishedRun, LOAD, REPLICATE, add_short_settle};

const MAX_DELAY: &str = "max_delay: 100ms";

#[test]
fn never_starting_fails() {
    let run = FinishedRun::run_script(LOAD, "echo 'error: no host'; exit 1", MAX_DELAY);
    run.assert_fails("stop", "error: no host");
}

#[test]
fn never_starting_does_not_pass_for_the_stop_after_a_failover() {
    let run = FinishedRun::run_script(
        "field/failover-behind",
        "echo 'error - the config lacks a host'; exit 1",
        MAX_DELAY,
    );
    assert_ne!(run.exit_code, Some(0), "{}", run.describe());
    run.assert_has_reason("fault_not_fired", "failover-behind");
}

#[test]
fn never_starting_does_not_pass_for_the_rejection_of_a_keyless_table() {
    let start = "echo 'java.util.MissingResourceException for key doris.host'; exit 1";
    FinishedRun::run_script("field/keyless-table", start, MAX_DELAY).assert_fails("stop", "does not mention");
}

#[test]
fn hanging_before_the_first_load_fails() {
    let run = FinishedRun::run_script(&add_short_settle(LOAD), "exec sleep 1000", MAX_DELAY);
    run.assert_fails("rows", "missing from the target");
}

#[test]
fn claiming_success_without_copying_fails() {
    let run = FinishedRun::run_script(&add_short_settle(LOAD), "echo 'copied 200 rows'", MAX_DELAY);
    run.assert_fails("rows", "missing from the target");
}

#[test]
fn claiming_to_be_alive_while_nothing_runs_fails() {
    let commands = format!("{MAX_DELAY}\nalive: 'true'\nstop: 'true'");
    FinishedRun::run_script(&add_short_settle(LOAD), "true", &commands).assert_fails("rows", "missing from the target");
}

#[test]
fn failing_in_the_background_is_a_stop() {
    let start = "parent=$$; (while kill -0 $parent 2>/dev/null; do sleep 0.1; done; echo 'fatal: disk full'; exit 4) &";
    FinishedRun::run_script(LOAD, start, MAX_DELAY).assert_fails("stop", "fatal: disk full");
}

#[track_caller]
fn assert_exceeds_memory_limit(start: &str) {
    let scenario = format!("{LOAD}expect: {{peak_rss_mb: 8}}\n");
    FinishedRun::run_script(&scenario, start, MAX_DELAY).assert_fails("threshold", "peak memory was");
}

#[test]
fn hiding_memory_in_the_background_fails() {
    assert_exceeds_memory_limit(&format!("{REPLICATE} &"));
}

#[test]
fn hiding_memory_behind_an_idle_process_fails() {
    assert_exceeds_memory_limit(&format!("({REPLICATE} &); exec sleep 1000"));
}

//! Whether the pipeline stopped, or ran on, when and why the scenario says.

use crate::history::History;
use crate::page::units;
use crate::result::{Reason, Rule};

/// How the C library describes `ENOSPC`.
const DISK_FULL_MESSAGE: &str = "No space left on device";
/// How doris-sim rejects what Doris may accept.
const NOT_IMPLEMENTED_MESSAGE: &str = "is not implemented in doris-sim";

pub(super) fn check_stop(history: &History) -> Vec<Reason> {
    if !history.stopped() {
        let ran_on = history.expect.stopped && history.reached_its_end();
        return Vec::from_iter(ran_on.then(|| Rule::Stop.fails("the pipeline should have stopped, and ran on")));
    }
    // The causes are read at the end of a run.
    if history.is_aborted && history.pipeline_end.is_none() {
        return Vec::new();
    }
    let last_cause = history.pipeline.root_causes.last().map_or("", |cause| cause.trim());
    let Some(first_line) = last_cause.lines().next() else {
        return vec![Rule::Stop.fails("the pipeline stopped without saying why")];
    };
    if last_cause.contains(DISK_FULL_MESSAGE) {
        return vec![Rule::Harness.doubts(format!("the pipeline stopped on a full disk: {first_line}"))];
    }
    if history.setup.checks_rows_only() && last_cause.contains(NOT_IMPLEMENTED_MESSAGE) {
        let cause = last_cause.replace('\n', " ");
        return vec![Rule::Harness.doubts(format!("this configuration needs real Doris: {cause}"))];
    }
    if !history.expect.stopped {
        return vec![Rule::Stop.fails(format!("the pipeline stopped: {first_line}"))];
    }
    let causes = history.pipeline.root_causes.join("\n").to_lowercase();
    let missing_phrases = history
        .expect
        .stop_mentions
        .iter()
        .filter(|phrase| !contains_words(&causes, &phrase.to_lowercase()));
    let describe = |phrase| Rule::Stop.fails(format!("the cause of the stop does not mention \"{phrase}\""));
    missing_phrases.map(describe).chain(check_stop_time(history)).collect()
}

fn check_stop_time(history: &History) -> Option<Reason> {
    let trigger = history.stop_trigger.as_ref()?;
    let halted_at = history.pipeline.halted_at.filter(|halted_at| *halted_at < trigger.at)?;
    Some(Rule::Stop.doubts(format!(
        "the pipeline stopped {} before {}, which should have caused the stop; `expect.stop_at_step` names that step",
        units::duration(trigger.at - halted_at),
        trigger.name
    )))
}

/// Whether `phrase` occurs in `text` without splitting a word at either end: `.u` is not in `java.util`.
fn contains_words(text: &str, phrase: &str) -> bool {
    let is_word_character = |character: char| character.is_ascii_alphanumeric();
    let joins = |left: &str, right: &str| left.ends_with(is_word_character) && right.starts_with(is_word_character);
    text.match_indices(phrase)
        .any(|(start, _)| !joins(&text[..start], phrase) && !joins(phrase, &text[start + phrase.len()..]))
}

use std::collections::HashSet;
use std::time::Duration;

use super::{Declared, list_keys};
use crate::fault::definition::Entry;
use crate::input::{BadInput, parse_yaml};

/// Parses `text` as the entry on line 2 of a list.
fn parse_entry(text: &str) -> Result<Declared, BadInput> {
    let mut entries: Vec<Declared> = parse_yaml(&format!("- reset: doris\n- {text}"), "s.yaml")?;
    Ok(entries.remove(1))
}

fn format_canonical(text: &str) -> String {
    serde_json::to_string(&parse_entry(text).unwrap()).unwrap()
}

#[test]
fn key_names_are_unique() {
    let names: HashSet<_> = list_keys().map(|key| key.name).collect();

    assert_eq!(names.len(), list_keys().count());
}

#[test]
fn a_timed_kill_is_parsed() {
    let declared = parse_entry("at: 5s\n  kill: pipeline\n  restart_after: 1s").unwrap();

    let Entry::Single(scheduled) = declared.entry else {
        panic!("expected a single fault, got {:?}", declared.entry);
    };
    assert_eq!(scheduled.trigger.at, Duration::from_secs(5));
    assert_eq!(scheduled.to_string(), "kill pipeline");
    assert_eq!(declared.line, 3);
}

#[test]
fn alternative_spellings_have_one_canonical_form() {
    for (typed, canonical) in [
        (
            "{when: Before_Reply, pause: Backend 2, for: 1 s}",
            r#"{"when":"before-reply","pause":"be2","for":"1s"}"#,
        ),
        ("{add: Frontend, at: ~}", r#"{"add":"fe"}"#),
        ("{cut: Target, after: 1 kB}", r#"{"cut":"doris","after":"1000B"}"#),
        ("{reset: source -> pipeline}", r#"{"reset":"source"}"#),
        ("{reset: Apply->target}", r#"{"reset":"apply->doris"}"#),
        ("{lose_reply: doris, times: '2'}", r#"{"lose_reply":"doris","times":2}"#),
    ] {
        assert_eq!(format_canonical(typed), canonical);
        assert_eq!(format_canonical(canonical), canonical);
    }
}

#[test]
fn an_error_is_reported_with_its_position() {
    for (text, position, expected) in [
        ("{at: 1s, kil: pipeline}", "2:12", "the nearest is `kill`"),
        ("{kill: be0}", "2:10", "numbered from 1"),
        ("{doris: publish-timout}", "2:11", "the nearest is `publish-timeout`"),
        ("{reset: dorris}", "2:11", "the nearest is `doris`"),
        ("{lose_reply: doris, times: 0}", "2:", "nonzero"),
        ("{at: 5s}", "2:", "names no fault"),
        ("{kill: source, reset: doris}", "2:", "an entry of their own"),
        ("{kill: source, for: 1s}", "2:", "write `restart_after`"),
        ("{delay: doris}", "2:", "`by: 200ms`"),
        ("{reset: doris, for: 1s}", "2:", "`for` does not go with"),
        ("{doris: txn-limit, times: 2, for: 1s}", "2:", "`for` does not go with"),
        ("{random: 3, for: 1s, when: before-reply}", "2:", "`when` does not go"),
        ("{throttle: pipeline, cpu: 0.5}", "2:", "from 1% to 99%"),
        ("{lose_reply: source}", "2:", "its link is `doris`"),
    ] {
        let message = parse_entry(text).unwrap_err().0;

        assert!(message.starts_with(&format!("s.yaml:{position}")), "{text}: {message}");
        assert!(message.contains(expected), "{text}: {message}");
    }
}

#[test]
fn scaling_changes_step_times_and_not_a_delay() {
    let mut declared = parse_entry("{at: 4s, delay: doris, by: 200ms, for: 2s}").unwrap();

    declared.scale_time(0.5).unwrap();

    assert_eq!(
        serde_json::to_string(&declared).unwrap(),
        format_canonical("{at: 2s, delay: doris, by: 200ms, for: 1s}")
    );
}

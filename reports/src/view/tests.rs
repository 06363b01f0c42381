use super::*;
use crate::fixture::{build_page, eventful, healthy, judge, sample};
use crate::history::format1::RawRun;

fn words(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn the_summary_names_table_key_column_and_both_values() {
    let mut history = healthy();
    history.corrupt("12.50", "99.00");
    let text = summary(&judge(&history)).text();

    assert!(
        text.starts_with("FAIL  smoke on mariadb, reference into doris-sim"),
        "{text}"
    );
    assert!(
        words(&text).contains("orders id=7 different amount 12.50 99.00"),
        "{text}"
    );
    assert!(text.contains(&history.setup.command), "{text}");
}

#[test]
fn the_log_in_a_harness_error_keeps_its_lines() {
    let history = RawRun {
        harness_errors: vec!["be1 did not start:\nfirst\nsecond".into()],
        ..healthy()
    };
    let text = summary(&judge(&history)).text();

    assert!(
        text.contains("  - be1 did not start:\n    first\n    second\n"),
        "{text}"
    );
}

#[test]
fn long_values_are_cut_to_where_they_differ() {
    let mut history = healthy();
    let start = "é".repeat(5000);
    history.corrupt(&format!("{start}left"), &format!("{start}right"));
    let text = summary(&judge(&history)).text();

    assert!(
        text.contains("éleft") && text.contains("éright") && text.len() < 1000,
        "{text}"
    );
}

#[test]
fn markup_in_names_and_values_stays_text() {
    let markup = "<b>x</b>|[a](b)\u{1b}[2J\n";
    let mut history = eventful();
    history.corrupt(markup, markup);
    history.last_table().table = markup.into();
    history.setup.scenario = markup.into();
    (history.series[0].name, history.series[0].unit) = (markup.into(), markup.into());
    history.faults[0].name = markup.into();
    history.pipeline.root_causes.push("```\n<i>".into());

    for page in [build_page(&[history.clone()]), build_page(&[history, healthy()])] {
        assert!(page.html().contains("&lt;b&gt;x") && !page.html().contains("<b>"));
        assert!(page.markdown().contains(r"\<b\>x\</b\>\|\[a\](b)") && !page.markdown().contains("<b>"));
        assert!(!page.text().contains('\u{1b}') && !page.html().contains('\u{1b}'));
    }
}

#[test]
fn the_stand_in_is_never_called_doris() {
    for page in [build_page(&[eventful()]), build_page(&[healthy(), eventful()])] {
        for output in [page.html(), page.markdown(), page.text()] {
            assert!(output.contains("doris-sim") && !output.contains("Doris"));
        }
    }
}

#[test]
fn the_report_draws_its_charts_inline_and_shades_faults() {
    let html = build_page(&[eventful()]).html();

    assert_eq!(html.matches("<svg").count(), 8);
    assert_eq!(html.matches("fill=\"#DC3C32\"").count(), 7);
    assert!(!html.contains("<script") && !html.contains("src=") && !html.contains("href="));
}

#[test]
fn two_pipelines_stand_side_by_side_with_the_spread_of_their_ratio() {
    let peer = |latency_ms| {
        let mut history = RawRun {
            samples: vec![sample(2000, latency_ms)],
            ..healthy()
        };
        history.setup.pipeline = "flink-cdc".into();
        history
    };
    let text = words(&build_page(&[peer(200), healthy(), healthy(), peer(400)]).text());

    assert!(text.contains("median latency 300 ms 100 ms 3x (2 to 4)"), "{text}");
}

use super::*;
use crate::fixture::{ms, trial};

/// A point with two repeats, 4% apart.
fn point(interval: &str, buffer: &str, p99: f64, loads: f64, miss: Option<MissKind>) -> Point {
    let repeat = |noise: f64| {
        let mut trial = trial(1000, miss);
        trial
            .figures
            .extend([(Metric::LatencyP99, p99 * noise), (Metric::Loads, loads * noise)]);
        trial
    };
    let settings = [("interval".into(), interval.into()), ("buffer".into(), buffer.into())].into();
    Point {
        settings,
        sweep: vec![repeat(0.98), repeat(1.02)],
        ..Point::default()
    }
}

fn grid() -> Vec<Point> {
    vec![
        point("1s", "small", 1100.0, 10.0, None),
        point("1s", "large", 1120.0, 10.1, None),
        point("5s", "small", 4200.0, 2.0, None),
        point("5s", "large", 4100.0, 2.05, None),
        point("10s", "small", 9000.0, 1.0, Some(MissKind::Latency)),
        point("10s", "large", 9100.0, 1.0, Some(MissKind::Latency)),
    ]
}

#[test]
fn the_favourite_has_the_fewest_loads_of_those_that_have_not_missed() {
    let mut points = grid();
    assert_eq!(favourite(&points), Some(3));

    points[3].confirmation.push(trial(1000, Some(MissKind::Compaction)));
    points[2].sweep.push(trial(1000, Some(MissKind::Wrong)));
    assert_eq!(favourite(&points), Some(0));
}

#[test]
fn only_a_confirmed_point_is_recommended() {
    let mut points = grid();
    assert_eq!(
        Tune::conclude(ms(5000), points.clone(), Some("interrupted".into()))
            .decision()
            .0,
        Verdict::Inconclusive
    );

    points[3].confirmed = true;
    let (verdict, answer) = Tune::conclude(ms(5000), points, None).decision();
    assert!(
        verdict == Verdict::Pass && answer.starts_with("Use buffer=large, interval=5s"),
        "{answer}"
    );
}

#[test]
fn a_grid_that_all_missed_fails_and_one_that_was_not_measured_is_inconclusive() {
    let verdict = |miss| {
        Tune::conclude(ms(5000), vec![point("1s", "small", 1.0, 1.0, Some(miss))], None)
            .decision()
            .0
    };
    assert_eq!(
        [MissKind::Latency, MissKind::Generator].map(verdict),
        [Verdict::Fail, Verdict::Inconclusive]
    );
}

#[test]
fn a_setting_that_changes_no_figure_is_marked() {
    assert_eq!(Tune::conclude(ms(5000), grid(), None).no_difference, ["buffer"]);

    let mut points = grid();
    points[1] = point("1s", "large", 1100.0, 5.0, None);
    assert!(Tune::conclude(ms(5000), points, None).no_difference.is_empty());
}

#[test]
fn a_point_whose_loads_were_not_measured_leaves_the_sweep_inconclusive() {
    let mut points = grid();
    points[2].sweep[0].figures.remove(&Metric::Loads);
    assert_eq!(favourite(&points), None);

    let (verdict, answer) = Tune::conclude(ms(5000), points, None).decision();
    assert_eq!(verdict, Verdict::Inconclusive);
    assert!(
        answer.starts_with("The loads of buffer=small, interval=5s were not measured"),
        "{answer}"
    );
}

#[test]
fn a_setting_is_not_marked_if_a_figure_was_not_measured() {
    let mut points = grid();
    for trial in points.iter_mut().flat_map(|point| &mut point.sweep) {
        trial.figures.remove(&Metric::Cpu);
    }
    assert!(Tune::conclude(ms(5000), points, None).no_difference.is_empty());
}

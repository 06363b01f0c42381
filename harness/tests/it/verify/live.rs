//! Rechecking while the two sides change. Writes are made between the checker's rounds, so nothing here races.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use cdcbench::engine::Engine::{Mariadb, Postgres};
use cdcbench_checker::{Options, Plan, Progress, Report, Verdict, compare};

use super::{Database, RUNTIME, assert_verdict, assert_wrong};

const SHORT: Duration = Duration::from_millis(300);
const LONG: Duration = Duration::from_secs(60);

/// Both sides start with `table`. Before each round, `write` gives the SQL for the source and for the target.
fn check_while(name: &str, table: &str, start: [&str; 2], options: Options, write: fn(u32) -> [String; 2]) -> Report {
    let script = format!("CREATE TABLE t ({table});\nINSERT INTO t VALUES ('1', 0), ('2', 0), ('3', 0)");
    let [source, target] = [(Mariadb, start[0]), (Postgres, start[1])]
        .map(|(engine, sql)| Database::on(engine, name).with(&script).with(sql));
    let (from, to) = (source.endpoint(), target.endpoint());
    let state = Mutex::new((0, [source, target]));
    let progress = Arc::new(move |progress: Progress<'_>| {
        if let Progress::Rechecking { .. } = progress {
            let (round, sides) = &mut *state.lock().unwrap();
            *round += 1;
            // The caller's thread is inside the runtime, and so may not block on it.
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    sides
                        .iter_mut()
                        .zip(write(*round))
                        .for_each(|(side, sql)| side.run(&sql))
                });
            });
        }
    });
    RUNTIME.block_on(compare(
        &Plan::databases(&from, &to).unwrap(),
        &from,
        &to,
        &Options { progress, ..options },
    ))
}

const NOTHING: &str = "SELECT 1";
const CHANGES: &str =
    "UPDATE t SET v = 7 WHERE id = '1';\nDELETE FROM t WHERE id = '2';\nINSERT INTO t VALUES ('4', 4)";

fn patience(recheck: Duration) -> Options {
    Options {
        recheck,
        ..Options::default()
    }
}

#[test]
fn rows_that_arrive_late_are_no_difference() {
    let tables = [
        "id INT PRIMARY KEY, v INT",
        "id VARCHAR(9) PRIMARY KEY, v INT",
        "id CHAR(9) PRIMARY KEY, v INT",
        "id INT, v INT",
    ];
    for (number, table) in tables.into_iter().enumerate() {
        let late = |round| [NOTHING.into(), if round == 2 { CHANGES } else { NOTHING }.into()];

        let report = check_while(
            &format!("late_{number}"),
            table,
            [CHANGES, NOTHING],
            patience(LONG),
            late,
        );

        assert_verdict(&report, Verdict::Pass);
        assert!(report.tables[0].settled >= 3, "{report}");
    }
}

#[test]
fn rows_that_never_arrive_fail_beside_one_that_does() {
    let one = |_| [NOTHING.into(), "DELETE FROM t WHERE id = 2".into()];

    let report = check_while(
        "never",
        "id INT PRIMARY KEY, v INT",
        [CHANGES, NOTHING],
        patience(SHORT),
        one,
    );

    assert_wrong(&report, [1, 0, 0, 1]);
    assert_eq!(report.tables[0].settled, 1);
}

fn set(value: u32) -> String {
    format!("UPDATE t SET v = {value} WHERE id = 1")
}

#[test]
fn a_hot_row_passes_when_the_target_follows_one_step_behind() {
    let report = check_while(
        "hot",
        "id INT PRIMARY KEY, v INT",
        [&set(1), NOTHING],
        patience(LONG),
        |round| [set(round + 1), set(round)],
    );

    assert_verdict(&report, Verdict::Pass);
}

#[test]
fn a_hot_row_that_the_target_never_follows_is_inconclusive() {
    let write = |round| [set(round + 1), NOTHING.into()];

    let report = check_while(
        "stuck",
        "id INT PRIMARY KEY, v INT",
        [&set(1), NOTHING],
        patience(Duration::from_secs(2)),
        write,
    );

    assert_verdict(&report, Verdict::Inconclusive);
}

#[test]
fn differences_too_many_to_read_again_never_pass() {
    let options = Options {
        memory_bytes: 1000,
        ..patience(SHORT)
    };
    let arrive = |round| [NOTHING.into(), if round == 1 { CHANGES } else { NOTHING }.into()];

    let cleared = check_while(
        "many",
        "id INT PRIMARY KEY, v INT",
        [CHANGES, NOTHING],
        options.clone(),
        arrive,
    );
    let stayed = check_while(
        "many_wrong",
        "id INT PRIMARY KEY, v INT",
        [CHANGES, NOTHING],
        options,
        |_| [NOTHING; 2].map(String::from),
    );

    assert_verdict(&cleared, Verdict::Inconclusive);
    assert_wrong(&stayed, [1, 1, 0, 1]);
}

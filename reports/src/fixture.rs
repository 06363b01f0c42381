//! Synthetic runs for tests.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::event_log::RunWriter;
use crate::history::format1::RawRun;
use crate::history::*;
use crate::output_directory::OutputDirectory;
use crate::page::Page;
use crate::study::trial::{Demand, Miss, MissKind, Trial};
use crate::{Results, Run, view};

pub fn judge(run: &RawRun) -> Run {
    crate::judge(&run.to_history())
}

pub fn build_page(raw_runs: &[RawRun]) -> Page {
    let results = Results::new(raw_runs.iter().map(judge).collect());
    let pairs = results.runs.iter().zip(raw_runs);
    let charts = pairs.map(|(run, raw_run)| view::build_charts(run, &raw_run.to_history()));
    view::build_report(&results, &charts.enumerate().collect())
}

pub fn locate_released(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("released/1").join(name)
}

pub fn write_run(directory: &mut OutputDirectory, run: &RawRun) {
    let writer = RunWriter::start(directory.open_log().unwrap(), run.setup.clone()).unwrap();
    for measurement in run.list_measurements() {
        writer.get_appender().append_measurement(measurement).unwrap();
    }
    for event in run.list_events() {
        writer.get_appender().append_event(event).unwrap();
    }
    directory.add_run(&writer.finish(run.duration).unwrap());
}

pub fn save_runs(path: &Path, runs: &[RawRun]) -> Results {
    let mut directory = OutputDirectory::create(path).unwrap();
    runs.iter().for_each(|run| write_run(&mut directory, run));
    directory.finish().unwrap()
}

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn phase(start_ms: u64, end_ms: u64, kind: PhaseKind) -> Phase {
    Phase {
        start: ms(start_ms),
        end: ms(end_ms),
        kind,
        ..Phase::default()
    }
}

pub fn transfer(rows: u64) -> Transfer {
    Transfer {
        rows,
        finished: true,
        pipeline_only: false,
    }
}

pub fn sample(committed_ms: u64, latency_ms: u64) -> LatencySample {
    let seen = committed_ms + latency_ms;
    LatencySample {
        table: "orders".into(),
        key: format!("id={committed_ms}"),
        op: [Op::Insert, Op::Update, Op::Delete][committed_ms as usize % 3],
        due: ms(committed_ms - 2),
        committed: ms(committed_ms),
        reached_kafka: None,
        last_miss: Some(ms(seen - 5)),
        first_seen: Some(ms(seen)),
    }
}

pub fn check(at_ms: u64, trigger: CheckTrigger) -> Check {
    let table = TableCheck {
        filters: Some(Vec::new()),
        table: "orders".into(),
        sources: vec!["orders".into()],
        key: vec!["id".into()],
        columns: vec!["id".into(), "amount".into()],
        rows: 5000,
        never_held: (trigger == CheckTrigger::Stopped).then_some(0),
        ..TableCheck::default()
    };
    Check {
        at: ms(at_ms),
        trigger,
        tables: vec![table],
        ..Check::default()
    }
}

pub fn fault(name: &str, start_ms: u64, end_ms: u64) -> Fault {
    Fault {
        name: name.into(),
        window: Some(Window {
            start: ms(start_ms),
            end: ms(end_ms),
        }),
        hinders_writes: false,
    }
}

/// A snapshot, then 1,000 rows a second from 1 s to 11 s, each visible 100 ms later, in two loads a second.
pub fn healthy() -> RawRun {
    let load = Load {
        planned: ms(10_000),
        requested_rows: 10_000,
        committed: RowCounts {
            inserts: 6000,
            updates: 3000,
            deletes: 1000,
        },
        ..Load::default()
    };
    let tick = |s: u64| WriteTick {
        start: ms(s * 1000),
        end: ms(s * 1000 + 1000),
        requested_rows: 1000,
        committed_rows: 1000,
        late_starts: 0,
    };
    let usage = |s: u64| ResourceSample {
        at: ms(s * 1000),
        emitter: Emitter::PIPELINE,
        cpu: ms(s * 50),
        rss_bytes: 40 << 20,
    };
    RawRun {
        setup: Setup {
            scenario: "smoke".into(),
            source: "mariadb".into(),
            pipeline: "reference".into(),
            command: "cdcbench run smoke --source mariadb --seed 0".into(),
            environment: Environment {
                name: "local".into(),
                target: Target::DorisSim,
                ..Environment::default()
            },
            ..Setup::default()
        },
        phases: vec![
            phase(0, 900, PhaseKind::Snapshot(transfer(4500))),
            phase(1000, 11_000, PhaseKind::Load(load)),
        ],
        writes: (1..11).map(tick).collect(),
        samples: (1000..11_000).step_by(20).map(|at| sample(at, 100)).collect(),
        resources: (0..13).map(usage).collect(),
        loads: (0..13)
            .map(|s| LoadCount {
                at: ms(s * 1000),
                loads: 7 + 2 * s,
                rows: Some(s * 1000),
            })
            .collect(),
        checks: vec![check(950, CheckTrigger::Snapshot), check(12_000, CheckTrigger::End)],
        pipeline: PipelineRecord {
            cpu: Some(ms(600)),
            peak_rss_bytes: Some(40 << 20),
            repairs: Some(0),
            ..PipelineRecord::default()
        },
        duration: ms(12_000),
        ..RawRun::default()
    }
}

/// [`healthy`], with the pipeline down from 4 s to 6 s and then working at three times the load's rate.
pub fn eventful() -> RawRun {
    let mut history = healthy();
    history.faults.push(fault("kill pipeline", 4000, 6000));
    let latency = |at: u64| {
        if at > 3900 {
            (6100 + (at - 3900) / 3).saturating_sub(at).max(100)
        } else {
            100
        }
    };
    history.samples = (1000..11_000).step_by(20).map(|at| sample(at, latency(at))).collect();
    let points = (0..13).map(|s| (ms(s * 1000), (s % 4) as f64)).collect();
    history.series.push(Series {
        emitter: Emitter::TARGET,
        name: Series::VERSIONS.into(),
        unit: "count".into(),
        points,
    });
    history
}

impl RawRun {
    pub fn load_mut(&mut self) -> &mut Load {
        match &mut self.phases[1].kind {
            PhaseKind::Load(load) => load,
            other => panic!("expected the load, found {other:?}"),
        }
    }

    pub fn last_table(&mut self) -> &mut TableCheck {
        &mut self.checks.last_mut().unwrap().tables[0]
    }

    /// Plants one wrong value in the last check.
    pub fn corrupt(&mut self, source: &str, target: &str) {
        let columns = vec![ValuePair {
            column: "amount".into(),
            source: source.into(),
            target: target.into(),
        }];
        self.last_table().different = 1;
        self.last_table().examples.push(WrongRow {
            key: "id=7".into(),
            columns,
            ..WrongRow::default()
        });
    }
}

/// A trial of [`healthy`] that stands for one at `rate`.
pub fn trial(rate: u64, miss: Option<MissKind>) -> Trial {
    let miss = miss.map(|kind| Miss {
        kind,
        text: format!("{kind:?}"),
    });
    Trial {
        rate: Some(rate as f64),
        miss,
        ..Trial::assess("search", "runs/1", &healthy().to_history(), Demand::Survive)
    }
}

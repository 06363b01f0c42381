use std::fs;
use std::os::fd::OwnedFd;

use super::*;
use crate::fixture::{check, healthy, ms, sample, save_runs};
use crate::history::{Anomaly, AnomalyKind, CheckTrigger, Emitter, EmitterRole, History, ResourceSample};
use crate::output_directory::{HISTORY, OutputDirectory};
use crate::{Verdict, judge};

fn start_temporary_run() -> RunWriter {
    RunWriter::start(LogFile::create_temporary().unwrap(), Setup::default()).unwrap()
}

#[test]
fn a_log_that_is_cut_anywhere_opens_as_inconclusive() {
    let directory = tempfile::tempdir().unwrap();
    let mut run = healthy();
    run.samples.truncate(3);
    run.resources.truncate(2);
    run.loads.truncate(2);
    run.writes.truncate(2);
    assert_eq!(save_runs(directory.path(), &[run.clone(), run]).verdict, Verdict::Pass);
    let path = directory.path().join(HISTORY);
    let log = fs::read_to_string(&path).unwrap();
    let line_ends = log.match_indices('\n').map(|(index, _)| index).skip(1);
    let lengths = line_ends.flat_map(|index| [index - 3, index, index + 1]);

    for length in lengths.filter(|length| *length < log.len() - 1) {
        let prefix = &log[..length];
        fs::write(&path, prefix).unwrap();
        let results = OutputDirectory::open(directory.path()).unwrap().get_results();

        assert_eq!(results.verdict, Verdict::Inconclusive, "{prefix}");
        let pass_count = results.runs.iter().filter(|run| run.verdict == Verdict::Pass).count();
        let ended_count = prefix
            .lines()
            .filter(|line| line.starts_with("{\"run_ended\"") && line.ends_with("}}"))
            .count();
        assert_eq!(pass_count, ended_count, "{prefix}");
    }
}

#[test]
fn a_damaged_measurement_is_rejected_with_its_line_number() {
    let directory = tempfile::tempdir().unwrap();
    save_runs(directory.path(), &[healthy()]);
    let path = directory.path().join(HISTORY);
    let log = fs::read_to_string(&path).unwrap();
    let index = log.lines().position(|line| line.contains("\"first_seen\"")).unwrap();
    fs::write(&path, log.replacen("\"first_seen\"", "first_seen", 1)).unwrap();

    let error = OutputDirectory::open(directory.path()).unwrap_err().to_string();
    assert!(error.contains(&format!("line {}:", index + 1)), "{error}");
}

#[test]
fn lines_that_are_missing_between_two_runs_are_rejected() {
    let directory = tempfile::tempdir().unwrap();
    save_runs(directory.path(), &[healthy(), healthy()]);
    let path = directory.path().join(HISTORY);
    let log = fs::read_to_string(&path).unwrap();
    let mut lines = Vec::from_iter(log.split_inclusive('\n'));
    let end_index = lines.iter().position(|line| line.contains("run_ended")).unwrap();
    lines.drain(end_index - 1..end_index + 3);
    fs::write(&path, lines.concat()).unwrap();

    let error = OutputDirectory::open(directory.path()).unwrap_err();
    let cause = std::error::Error::source(&error).unwrap().to_string();
    assert!(cause.contains("the run was written with"), "{cause}");
}

#[test]
fn a_block_of_zeros_ends_the_log() {
    let directory = tempfile::tempdir().unwrap();
    save_runs(directory.path(), &[healthy(), healthy()]);
    let path = directory.path().join(HISTORY);
    let mut log = fs::read(&path).unwrap();
    let block_start = log.len() * 3 / 4;
    log[block_start..block_start + 512].fill(0);
    fs::write(&path, log).unwrap();

    let results = OutputDirectory::open(directory.path()).unwrap().get_results();
    let verdicts = Vec::from_iter(results.runs.iter().map(|run| run.verdict));
    assert_eq!(verdicts, [Verdict::Pass, Verdict::Inconclusive]);
    assert_eq!(results.verdict, Verdict::Inconclusive);
}

#[test]
fn a_write_error_stops_the_appender_and_is_returned() {
    let (reader, pipe) = io::pipe().unwrap();
    let log = LogFile {
        file: OwnedFd::from(pipe).into(),
        path: HISTORY.into(),
    };
    let writer = RunWriter::start(log, Setup::default()).unwrap();
    drop(reader);

    let appender = writer.get_appender();
    while appender.append_measurement(Measurement::Sample(sample(10, 10))).is_ok() {}
    let error = writer.finish(ms(20)).unwrap_err();
    assert_eq!(error.to_string(), "cannot write history.jsonl");
}

#[test]
fn each_named_emitter_has_its_own_usage() {
    let emitters = [
        Emitter::PIPELINE,
        Emitter::for_node(EmitterRole::Pipeline, "capture"),
        Emitter::for_node(EmitterRole::Broker, "kafka1"),
    ];
    let writer = start_temporary_run();
    for emitter in emitters.clone() {
        let usage = ResourceSample {
            emitter,
            ..ResourceSample::default()
        };
        writer
            .get_appender()
            .append_measurement(Measurement::Usage(usage))
            .unwrap();
    }

    let history = writer.finish(ms(1)).unwrap();
    assert_eq!(Vec::from_iter(history.measurements.usage.into_keys()), emitters);
}

#[test]
fn anomalies_beyond_the_limit_are_counted() {
    let anomaly = Anomaly {
        kind: AnomalyKind::Resurrected,
        at: ms(1),
        table: "orders".into(),
        key: "id=7".into(),
        detail: String::new(),
    };
    let writer = start_temporary_run();
    for _ in 0..1500 {
        writer
            .get_appender()
            .append_event(Event::Anomaly(anomaly.clone()))
            .unwrap();
    }

    let run = judge(&writer.finish(ms(1)).unwrap());
    assert_eq!(run.anomalies.len(), 1000);
    assert!(run.reasons[0].text.starts_with("1,500 rows came back"));
}

#[test]
fn an_abort_before_the_causes_of_a_stop_were_read_is_no_failure() {
    let mut history = History::default();
    history.apply_event(Event::Check(check(100, CheckTrigger::Stopped)));
    history.apply_event(Event::Aborted("interrupted".into()));

    assert_eq!(judge(&history).verdict, Verdict::Inconclusive);
}

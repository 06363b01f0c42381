//! Records what ran, where, and what it cost.

use anyhow::Result;
use cdcbench_checker::Loss;
use cdcbench_pipeline_config::secret::redact_setting;
use cdcbench_reports::history::{self, Event, Expectations, Hardware, PipelineEnd, Setup};

use super::{Prepared, RunSpec};
use crate::env::{Environment, Role};
use crate::observe::Recorder;
use crate::process::Host;
use crate::scenario::{Expect, ExpectedOutcome};
use crate::stages::{BoundPipeline, Pipeline, State};

/// What is known of a run before it starts.
pub fn build_setup(spec: &RunSpec) -> Setup {
    let versions = [("cdcbench".to_owned(), env!("CARGO_PKG_VERSION").to_owned())].into();
    Setup {
        scenario: spec.scenario.name.clone(),
        description: spec.scenario.description.trim().to_owned(),
        source: spec.engine.to_string(),
        seed: spec.seed,
        generator_version: Some(crate::workload::GENERATOR_VERSION),
        point: spec.point.iter().cloned().collect(),
        repeat: spec.repeat,
        started: Some(jiff::Timestamp::now()),
        command: command(spec),
        environment: history::Environment {
            name: spec.env.name(),
            versions,
            ..Default::default()
        },
        pipeline: spec.pipeline.get_name(),
        config_files: list_config_files(spec),
        runs_in_target: spec.pipeline.runs_in_target(),
        ..Setup::default()
    }
}

fn list_config_files(spec: &RunSpec) -> Vec<String> {
    let (options, _) = spec.arguments.as_chunks();
    let paths = options.iter().filter(|[flag, _]| flag == "--config");
    let names = paths.filter_map(|[_, path]| std::path::Path::new(path).file_name());
    names.map(|name| name.display().to_string()).collect()
}

fn command(spec: &RunSpec) -> String {
    let (source, seed) = (spec.engine.name(), spec.seed.to_string());
    let mut words = [
        "cdcbench",
        "run",
        &spec.scenario.reference,
        "--source",
        source,
        "--seed",
        &seed,
    ]
    .map(String::from)
    .to_vec();
    words.extend(spec.arguments.iter().cloned());
    if spec.scale != 1.0 {
        words.extend(["--scale".into(), spec.scale.to_string()]);
    }
    for (key, value) in spec.settings.iter().chain(&spec.point) {
        words.extend(["--set".into(), format!("{key}={}", redact_setting(key, value))]);
    }
    let plain = |word: &str| {
        word.bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_./=:,".contains(&byte))
    };
    let quoted = |word: &String| {
        if plain(word) {
            word.clone()
        } else {
            shlex::try_quote(word).unwrap_or_default().into()
        }
    };
    words.iter().map(quoted).collect::<Vec<_>>().join(" ")
}

pub fn record_prepared(prepared: &Prepared, recorder: &Recorder) {
    record_expectations(&prepared.scenario.expect, recorder);
    recorder.update_setup(|setup| add_prepared(setup, prepared));
}

fn add_prepared(setup: &mut Setup, prepared: &Prepared) {
    let Prepared {
        scenario,
        example,
        request,
        ..
    } = prepared;
    setup.stages = prepared
        .config
        .list_stage_names()
        .iter()
        .map(ToString::to_string)
        .collect();
    setup.workload_digest = scenario.workload_digest();
    setup.semantics = Some(example.contract.semantics.clone());
    setup.overrides = Some(example.overrides.clone());
    let settings = &mut setup.settings;
    settings.extend(prepared.list_settings());
    settings.extend(
        request
            .source_settings
            .iter()
            .map(|(name, value)| (format!("source_settings.{name}"), value.clone())),
    );
    let cluster = &scenario.cluster;
    for (name, value) in [
        ("replicas", cluster.replicas),
        ("buckets", cluster.buckets),
        ("max_versions", cluster.max_versions),
    ] {
        settings.extend(value.map(|value| (format!("cluster.{name}"), value.to_string())));
    }
}

pub fn record_expectations(expect: &Expect, recorder: &Recorder) {
    recorder.record(Event::Expectations(Expectations {
        latency_p99: expect.latency_p99.map(|span| span.0),
        peak_rss_mb: expect.peak_rss_mb,
        repairs: expect.repairs,
        dead_letter_count: expect.dead_letters,
        stopped: expect.outcome == ExpectedOutcome::Stopped,
        stop_mentions: expect.stop_mentions.0.clone(),
        // Zero dates becoming NULL is the declared rule, and is only counted.
        allow: expect
            .allow
            .0
            .iter()
            .cloned()
            .chain([Loss::ZeroDate.to_string()])
            .collect(),
    }));
}

/// Replaces the overrides of the example binding by those of the run's servers.
pub fn record_overrides(deployment: &BoundPipeline, recorder: &Recorder) {
    recorder.update_setup(|setup| setup.overrides = Some(deployment.overrides.clone()));
    deployment.notes.iter().for_each(|note| recorder.note(note.clone()));
}

/// Returns the target's version.
pub async fn record_environment(env: &Environment, recorder: &Recorder) -> Result<String> {
    let (target, target_version) = env.doris().identify().await?;
    let source_version = env.source().connect(None).await?.version().await?;
    let Host {
        cpu,
        cores,
        memory_bytes,
        os,
    } = Host::describe()?;
    recorder.update_setup(|setup| {
        setup.environment.target = target;
        setup.settings.extend(env.settings());
        setup.environment.versions.extend([
            ("source".into(), source_version),
            ("target".into(), target_version.clone()),
        ]);
        setup.environment.hardware = Hardware {
            cpu,
            cores: cores as u32,
            memory_mb: memory_bytes >> 20,
            os,
        };
        for (name, role) in [
            ("cluster.frontends", Role::Frontend),
            ("cluster.backends", Role::Backend),
        ] {
            setup.settings.insert(name.into(), env.members(role).len().to_string());
        }
        let broker_count = env.members(Role::Broker).len();
        if broker_count > 0 {
            setup
                .settings
                .insert("cluster.brokers".into(), broker_count.to_string());
        }
    });
    Ok(target_version)
}

pub async fn record_pipeline_end(pipeline: &Pipeline, recorder: &Recorder) {
    let status = pipeline.fetch_status().await;
    let usage = pipeline.measure_usage();
    let version = pipeline.get_version();
    recorder.update_setup(|setup| _ = setup.environment.versions.insert("pipeline".into(), version));
    recorder.update_pipeline(|record| {
        record.cpu = usage.map(|usage| usage.cpu);
        record.peak_rss_bytes = usage.map(|usage| usage.peak_rss_bytes);
        record.root_causes = status.root_causes;
        if !pipeline.can_repair() {
            record.repairs = Some(0);
        }
    });
    let end = match status.state {
        State::Finished => PipelineEnd::Finished,
        _ => PipelineEnd::ShutDown,
    };
    recorder.record(Event::PipelineEnded(end));
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::engine::Engine;
    use crate::scenario::Scenario;

    #[test]
    fn the_command_that_repeats_a_run_shows_no_secret() {
        let text = "tables: [{name: t, preset: orders}]\nsteps: [wait: 1s]";
        let scenario = Scenario::parse(text, Path::new("s.yaml"), &crate::input::read_text).unwrap();
        let keys = [
            "flink.s3.access-key",
            "driver.credential",
            "sink.properties.Authorization",
            "driver.Password",
        ];
        let settings = keys.map(|key| (key.to_owned(), "hunter2".to_owned())).to_vec();
        let shown = command(&RunSpec {
            settings,
            ..RunSpec::new(scenario, Engine::Mariadb, "cdcbench".into())
        });
        assert!(
            shown.contains("flink.s3.access-key=") && !shown.contains("hunter2"),
            "{shown}"
        );
    }
}

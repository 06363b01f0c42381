//! The Flink settings that `flink.*` keys may name. Flink ignores a misspelt one, which would spoil a comparison.

use super::keys::normalize_duration;
use crate::input::BadInput;

const TIMES: &[&str] = &[
    "execution.checkpointing.interval",
    "execution.checkpointing.interval-during-backlog",
    "execution.checkpointing.min-pause",
    "execution.checkpointing.timeout",
    "execution.checkpointing.aligned-checkpoint-timeout",
    "heartbeat.interval",
    "heartbeat.timeout",
];

const OTHERS: &[&str] = &[
    "execution.checkpointing.mode",
    "execution.checkpointing.dir",
    "execution.checkpointing.savepoint-dir",
    "execution.checkpointing.storage",
    "execution.checkpointing.incremental",
    "execution.checkpointing.num-retained",
    "execution.checkpointing.max-concurrent-checkpoints",
    "execution.checkpointing.tolerable-failed-checkpoints",
    "execution.checkpointing.externalized-checkpoint-retention",
    "execution.checkpointing.unaligned.enabled",
    "execution.buffer-timeout.enabled",
    "execution.buffer-timeout.interval",
    "heartbeat.rpc-failure-threshold",
    "pipeline.object-reuse",
    "pipeline.max-parallelism",
    "pipeline.operator-chaining.enabled",
    "rest.address",
    "rest.port",
    "taskmanager.numberOfTaskSlots",
    "taskmanager.memory.task.heap.size",
    "taskmanager.memory.managed.size",
    "jobmanager.memory.heap.size",
    "env.java.opts.all",
    "env.java.opts.jobmanager",
    "env.java.opts.taskmanager",
];

const FAMILIES: &[&str] = &[
    "classloader.",
    "fs.",
    "jobmanager.execution.",
    "metrics.",
    "pekko.",
    "restart-strategy.",
    "s3.",
    "security.",
    "state.",
    "taskmanager.network.",
];

/// The value as Flink spells it. `key` is without its `flink.`.
pub(super) fn parse(key: &str, value: &str) -> Result<String, BadInput> {
    if key == TIMES[0] && ["off", "false"].contains(&value.trim().to_lowercase().as_str()) {
        return Ok("0s".into());
    }
    if TIMES.contains(&key) {
        let describe_error = |cause| BadInput(format!("`flink.{key}: {value}` is not valid: {cause}"));
        return normalize_duration(value.trim()).map_err(describe_error);
    }
    if OTHERS.contains(&key) || FAMILIES.iter().any(|family| key.starts_with(family)) {
        return Ok(value.trim().to_owned());
    }
    let known: Vec<_> = names().collect();
    Err(BadInput::unknown(
        "Flink setting",
        &format!("flink.{key}"),
        known.iter().map(String::as_str),
    ))
}

pub(super) fn names() -> impl Iterator<Item = String> {
    [TIMES, OTHERS, FAMILIES]
        .into_iter()
        .flatten()
        .map(|name| format!("flink.{name}"))
}

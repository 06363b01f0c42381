//! Differences between the options of two runs, and which of them need an acknowledgement.

use std::collections::{BTreeMap, BTreeSet};

use super::Difference;
use super::change::Change;
use crate::history::{Override, OverrideKind, Setup};

/// The last segments of the only keys that may differ unseen.
const HOSTS_AND_ACCOUNTS: [&str; 11] = [
    "host", "hostname", "port", "servers", "url", "fenodes", "benodes", "jdbc-url", "user", "username", "password",
];

/// Compared by `rules`, as are their parts, such as `tables (database)`.
const RULE_KEYS: [&str; 5] = ["tables", "tables.exclude", "route", "transform", "rules"];

const SCHEMA_CHANGE_KEYS: [&str; 4] = [
    "schema.change.behavior",
    "schema-change.enabled",
    "include.schema.changes",
    "exclude.schema.changes",
];

/// Prefixes of the options that change speed or cost and no row. Every other option may change what is replicated.
const TUNING_PREFIXES: [&str; 32] = [
    "cluster.",
    "containers.",
    "driver.",
    "flink.",
    "source_settings.",
    "parallelism",
    "schema-operator.rpc-timeout",
    "transform.async-execution.",
    "connect.",
    "connection.pool.size",
    "heartbeat.interval",
    "chunk-key.",
    "chunk-meta.",
    "scan.snapshot.fetch.size",
    "scan.incremental.",
    "scan.lsn-commit.",
    "auto-redirect",
    "sink.buffer-",
    "sink.flush.",
    "sink.check-interval",
    "sink.enable-2pc",
    "sink.enable.batch-mode",
    "sink.max-loads-per-second",
    "sink.max-retries",
    "sink.partitioning.strategy",
    "sink.use-cache",
    "sink.properties.compress_type",
    "sink.properties.group_commit",
    "sink.properties.timeout",
    "table.create.buckets",
    "table.create.properties.compaction_policy",
    "table.create.properties.replication_",
];

/// The same for Debezium's and the JDBC drivers' properties, in lower case.
const TUNING_PROPERTY_SUFFIXES: [&str; 4] = [".ms", "size", ".size.in.bytes", "timeout"];

/// Defaults that every pipeline shares, so that writing one out changes nothing.
const SHARED_DEFAULTS: [(&str, &str); 8] = [
    ("execution.runtime-mode", "STREAMING"),
    ("route-mode", "ALL_MATCH"),
    ("scan.startup.mode", "initial"),
    ("sink.allow-sequence-column", "false"),
    ("sink.enable-delete", "true"),
    ("sink.ignore.update-before", "true"),
    ("sink.shards-are-disjoint", "false"),
    ("table-id.include-database", "false"),
];

pub(super) fn find_differences(baseline: &Setup, candidate: &Setup) -> Vec<Difference> {
    let are_both_recorded = baseline.overrides.is_some() && candidate.overrides.is_some();
    let [mut old_options, mut new_options] = [baseline, candidate].map(|setup| list_options(setup, are_both_recorded));
    for difference in find_overridden_differences(get_overrides(baseline), get_overrides(candidate)) {
        set_option(&mut old_options, &difference.name, difference.baseline);
        set_option(&mut new_options, &difference.name, difference.candidate);
    }
    let keys: BTreeSet<_> = old_options.keys().chain(new_options.keys()).collect();
    let mut differences = Vec::new();
    for key in keys {
        let old_value = old_options.get(key);
        let new_value = new_options.get(key);
        if normalize_value(baseline, key, old_value) != normalize_value(candidate, key, new_value) {
            let name = key.to_owned();
            differences.push(Difference {
                name,
                baseline: old_value.cloned(),
                candidate: new_value.cloned(),
            });
        }
    }
    if !differences
        .iter()
        .any(|difference| SCHEMA_CHANGE_KEYS.contains(&difference.name.as_str()))
    {
        differences.extend(compare_schema_change_handling(baseline, candidate));
    }
    differences
}

/// Equal settings can still differ here: a pipeline follows truncates and drops only where `evolve` is written out.
fn compare_schema_change_handling(baseline: &Setup, candidate: &Setup) -> Option<Difference> {
    let old = &baseline.semantics.as_ref()?.schema_changes;
    let new = &candidate.semantics.as_ref()?.schema_changes;
    (old != new).then(|| Difference {
        name: "schema.change.behavior".to_owned(),
        baseline: Some(old.to_string()),
        candidate: Some(new.to_string()),
    })
}

/// `None` if the figures of the runs are all that there is to know about `difference`.
pub(super) fn review_difference(difference: &Difference, baseline: &Setup, candidate: &Setup) -> Option<Change> {
    let key = &difference.name;
    let old_overrides = get_overrides(baseline);
    let new_overrides = get_overrides(candidate);
    let is_overridden = find_overridden_differences(old_overrides, new_overrides).contains(difference);
    let mut overrides = old_overrides.iter().chain(new_overrides);
    let is_rebound = overrides.any(|entry| entry.key == *key && entry.kind != OverrideKind::Requested);
    let text = if is_overridden || is_rebound {
        format!("{}, which the runs left out and so did not test", difference.describe())
    } else if is_tuning_option(key) {
        return None;
    } else {
        format!("{}, which can change what is replicated", difference.describe())
    };
    Some(Change {
        name: key.clone(),
        text,
    })
}

/// Whether rebinding treated the parts of patterns whose keys start with `prefix` alike on both sides.
pub(super) fn has_same_pattern_overrides(baseline: &Setup, candidate: &Setup, prefix: &str) -> bool {
    let [old_parts, new_parts] = [baseline, candidate].map(|setup| {
        let parts = setup
            .overrides
            .as_ref()?
            .iter()
            .filter(|entry| entry.key.starts_with(prefix));
        Some(
            parts
                .map(|entry| (&entry.key, &entry.file_value))
                .collect::<BTreeSet<_>>(),
        )
    });
    old_parts.is_some() && old_parts == new_parts
}

/// The database in `tables` that both runs replaced. `None` for PostgreSQL, whose table names start with a schema.
pub(super) fn find_replaced_database<'a>(baseline: &'a Setup, candidate: &'a Setup) -> Option<&'a str> {
    let [old_database, new_database] = [baseline, candidate].map(|setup| {
        get_overrides(setup)
            .iter()
            .find(|entry| entry.key == "tables (database)")?
            .file_value
            .as_deref()
    });
    old_database.filter(|_| old_database == new_database && candidate.source != "postgres")
}

/// What rebinding dropped or replaced, apart from the connection.
pub(super) fn describe_rebinding(setup: &Setup) -> BTreeSet<String> {
    get_overrides(setup)
        .iter()
        .filter(|entry| entry.kind == OverrideKind::Behavior)
        .map(ToString::to_string)
        .collect()
}

/// The differences between two files that the scenario or `--set` replaces with one value.
pub fn find_overridden_differences(baseline: &[Override], candidate: &[Override]) -> Vec<Difference> {
    let mut differences = Vec::new();
    for old in baseline.iter().filter(|entry| entry.kind == OverrideKind::Requested) {
        if let Some(new) = candidate.iter().find(|new| new.kind == old.kind && new.key == old.key)
            && new.run_value == old.run_value
            && new.file_value != old.file_value
        {
            let name = old.key.clone();
            differences.push(Difference {
                name,
                baseline: old.file_value.clone(),
                candidate: new.file_value.clone(),
            });
        }
    }
    differences
}

fn get_overrides(setup: &Setup) -> &[Override] {
    setup.overrides.as_deref().unwrap_or_default()
}

/// The options as the user gave them, before rebinding. Only `with_overrides` has those that no run keeps.
fn list_options(setup: &Setup, with_overrides: bool) -> BTreeMap<String, String> {
    let mut options = setup.settings.clone();
    if with_overrides {
        for entry in get_overrides(setup)
            .iter()
            .filter(|entry| entry.kind != OverrideKind::Requested)
        {
            if !is_host_or_account(entry) {
                set_option(&mut options, &entry.key, entry.file_value.clone());
            }
        }
    }
    options.retain(|key, _| !RULE_KEYS.contains(&key.split(' ').next().unwrap_or(key)));
    options
}

fn set_option(options: &mut BTreeMap<String, String>, key: &str, value: Option<String>) {
    match value {
        Some(value) => options.insert(key.to_owned(), value),
        None => options.remove(key),
    };
}

fn is_host_or_account(entry: &Override) -> bool {
    let last_segment = entry.key.rsplit('.').next().unwrap_or_default().to_lowercase();
    entry.kind == OverrideKind::Binding && HOSTS_AND_ACCOUNTS.contains(&last_segment.as_str())
}

fn is_tuning_option(key: &str) -> bool {
    if key.starts_with("debezium.") || key.starts_with("jdbc.properties.") {
        return TUNING_PROPERTY_SUFFIXES
            .iter()
            .any(|suffix| key.to_lowercase().ends_with(suffix));
    }
    TUNING_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// One spelling for each meaning of `value`, which is `None` where the option is absent.
fn normalize_value(setup: &Setup, key: &str, value: Option<&String>) -> Option<String> {
    let value = value.map(String::as_str).or_else(|| find_default(setup, key))?.trim();
    Some(match key {
        "local-time-zone" | "server-time-zone" => match value.to_lowercase().as_str() {
            "z" | "gmt" | "etc/gmt" | "etc/utc" | "+00:00" => "utc".to_owned(),
            zone => zone.to_owned(),
        },
        "include.schema.changes" | "exclude.schema.changes" | "metadata.list" | "debezium.skipped.operations" => {
            let items = value
                .split(',')
                .map(|item| item.trim_matches(['[', ']', '"', ' ']).to_lowercase());
            Vec::from_iter(items.collect::<BTreeSet<_>>()).join(",")
        }
        _ => value.to_owned(),
    })
}

fn find_default(setup: &Setup, key: &str) -> Option<&'static str> {
    // A run that has semantics also has its pipeline's own defaults among its settings.
    let lacks_defaults = setup.semantics.is_none();
    let follows_schema = setup.source != "postgres" || setup.pipeline == "reference";
    match key {
        "local-time-zone" if lacks_defaults => Some("UTC"),
        "schema.change.behavior" if lacks_defaults => Some("evolve"),
        "schema-change.enabled" if lacks_defaults => Some(if follows_schema { "true" } else { "false" }),
        _ => SHARED_DEFAULTS
            .iter()
            .find(|(name, _)| *name == key)
            .map(|(_, value)| *value),
    }
}

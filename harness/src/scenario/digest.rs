//! The workload digest, by which `gate` decides whether two runs wrote the same rows.
//!
//! Saved baselines hold it, so it must never change for an existing scenario. It hashes canonical JSON, whose keys are
//! string literals here or keys of the scenario file. Null members are omitted, so a new optional key changes no digest.
//! Structs are destructured without `..`, so that a new field cannot be forgotten.

use cdcbench_reports::history::DIGEST_PREFIX;
use clap::ValueEnum;
use serde_json::{Value, json};

use super::load::{Alongside, Burst};
use super::step::{Redeploy, SqlStep};
use super::{Action, AlternateKey, Backlog, KeySequence, Load, Mix, Scenario, Sql, Step, Table, Writes};
use crate::input::Span;

impl Scenario {
    /// Equal for scenarios that write the same rows, whatever their pipeline settings and cluster.
    pub fn workload_digest(&self) -> String {
        let mut workload = encode_workload(self);
        remove_null_members(&mut workload);
        workload.sort_all_objects();
        format!(
            "{DIGEST_PREFIX}{:016x}",
            xxhash_rust::xxh3::xxh3_64(workload.to_string().as_bytes())
        )
    }
}

fn remove_null_members(value: &mut Value) {
    match value {
        Value::Object(members) => {
            members.retain(|_, member| !member.is_null());
            members.values_mut().for_each(remove_null_members);
        }
        Value::Array(items) => items.iter_mut().for_each(remove_null_members),
        _ => {}
    }
}

fn encode_workload(scenario: &Scenario) -> Value {
    let Scenario {
        tables,
        setup,
        spool,
        wait_for_snapshot,
        during_snapshot,
        steps,
        queries,
        // These three are encoded through their accessors.
        databases: _,
        shards: _,
        writers: _,
        // The rest have no effect on what is written.
        name: _,
        description: _,
        source: _,
        requires: _,
        source_settings: _,
        cluster: _,
        pipeline: _,
        set: _,
        matrix: _,
        expect: _,
        reference: _,
    } = scenario;
    json!({
        "tables": Value::from_iter(tables.iter().map(encode_table)),
        "databases": scenario.database_names(),
        "writers": scenario.writers(),
        "spool": spool,
        "wait_for_snapshot": wait_for_snapshot,
        "setup": Value::from_iter(setup.iter().map(encode_step)),
        "during_snapshot": during_snapshot,
        "steps": Value::from_iter(steps.iter().map(encode_step)),
        "queries": queries.0,
    })
}

fn encode_table(table: &Table) -> Value {
    let Table {
        name,
        preset,
        rows,
        count,
        database,
        columns,
        value_bytes,
        unicode,
        weight,
        mix,
        skew,
        key_sequence,
        alternate_keys,
        edge_values: _,
    } = table;
    json!({
        "name": name,
        "preset": preset.as_ref().map(encode_keyword),
        "rows": rows,
        "count": count,
        "database": database,
        "columns": columns,
        "value_bytes": value_bytes.map(|size| size.0),
        "unicode": unicode,
        "weight": weight,
        "mix": mix.map(encode_mix),
        "skew": skew,
        "key_sequence": key_sequence.map(encode_sequence),
        "alternate_keys": (!alternate_keys.is_empty())
            .then(|| Value::from_iter(alternate_keys.iter().map(encode_alternate_key))),
        "edge_values": (!table.has_edge_values()).then_some(false),
    })
}

fn encode_alternate_key(AlternateKey { columns, sequence }: &AlternateKey) -> Value {
    json!({"columns": columns, "sequence": encode_sequence(*sequence)})
}

fn encode_sequence(KeySequence { start, step }: KeySequence) -> Value {
    json!({"start": start, "step": step})
}

fn encode_step(step: &Step) -> Value {
    let Step { action, during } = step;
    let mut encoded = match action {
        Action::Load(load) => json!({"load": encode_load(load)}),
        Action::Backlog(backlog) => json!({"backlog": encode_backlog(backlog)}),
        Action::Sql(SqlStep {
            sql,
            connection,
            database,
        }) => {
            json!({"sql": encode_sql(sql), "connection": connection, "database": database})
        }
        Action::TargetSql(sql) => json!({"target_sql": encode_sql(sql)}),
        Action::Wait(length) => json!({"wait": encode_span(*length)}),
        Action::Check => json!({"check": true}),
        Action::Pipeline(action) => json!({"pipeline": encode_keyword(action)}),
        Action::Redeploy(redeploy) => {
            let Redeploy { set, pipeline } = &**redeploy;
            json!({"redeploy": {"set": set, "pipeline": pipeline}})
        }
        Action::AddShard => json!({"add_shard": true}),
    };
    encoded["during"] = json!(during);
    encoded
}

fn encode_load(load: &Load) -> Value {
    let Load {
        name,
        rate,
        to,
        burst,
        length,
        writes,
        alongside,
    } = load;
    let encode_burst = |Burst { rate, every, length }| json!({"rate": rate.0, "every": encode_span(every), "for": encode_span(length)});
    let encode_alongside = |Alongside { at, sql }: &Alongside| json!({"at": encode_span(*at), "sql": encode_sql(sql)});
    json!({
        "name": name,
        "rate": rate.0,
        "to": to.map(|rate| rate.0),
        "burst": burst.map(encode_burst),
        "for": encode_span(*length),
        "writes": encode_writes(writes),
        "alongside": Value::from_iter(alongside.iter().map(encode_alongside)),
    })
}

fn encode_backlog(backlog: &Backlog) -> Value {
    let Backlog {
        name,
        rows,
        writes,
        spool,
        warm_up,
    } = backlog;
    json!({"name": name, "rows": rows, "writes": encode_writes(writes), "spool": spool, "warm_up": warm_up})
}

fn encode_writes(writes: &Writes) -> Value {
    let Writes {
        mix,
        rows_per_txn,
        skew,
        rollback,
        tables,
    } = writes;
    json!({
        "mix": mix.map(encode_mix),
        "rows_per_txn": match rows_per_txn.list_fractions() {
            [(size, _)] => json!(size),
            fractions => json!(fractions),
        },
        "skew": skew,
        "rollback": rollback,
        "tables": tables,
    })
}

fn encode_mix(Mix { insert, update, delete }: Mix) -> Value {
    json!({"insert": insert, "update": update, "delete": delete})
}

/// The text alone, so that the digest depends neither on the location of a file nor on its line endings.
fn encode_sql(sql: &Sql) -> Value {
    sql.list_scripts()
        .map(|(engine, text)| (engine.name(), text.replace("\r\n", "\n")))
        .collect()
}

/// Nanoseconds.
fn encode_span(span: Span) -> Value {
    span.0.as_nanos().to_string().into()
}

/// The keyword as a scenario file spells it.
fn encode_keyword(keyword: &impl ValueEnum) -> Value {
    keyword
        .to_possible_value()
        .map(|value| value.get_name().to_owned())
        .into()
}

#[cfg(test)]
mod tests;

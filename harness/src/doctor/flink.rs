//! The columns and tables that Flink CDC fails on or stores with a loss, though the reference replicator does not.

use std::ops::RangeInclusive;

use anyhow::Result;
use cdcbench_replicator::config::Pipeline;

use super::{Finding, source};
use crate::engine::Row;
use crate::stages::{Release, find_cdc_release};

/// The releases whose faults are listed here.
const KNOWN_RELEASES: RangeInclusive<Release> = Release::CDC_3_6..=Release::CDC_3_7;

pub async fn check(pipeline: &Pipeline) -> Result<Vec<Finding>> {
    let mut session = source::connect(pipeline).await?;
    let sql = session.get_database().get_catalog_queries().column_types;
    let columns = session.query(sql).await?;
    let selected = columns
        .iter()
        .filter(|column| pipeline.source.tables.matches(column.text(0), column.text(1)));
    let (release, release_note) = select_release(find_cdc_release());
    let findings: indexmap::IndexSet<_> = selected.flat_map(|column| judge(column, release)).collect();
    Ok(release_note.into_iter().chain(findings).collect())
}

/// Returns the known release that is nearest to `installed_release`, and a note unless the two are the same.
fn select_release(installed_release: Option<Release>) -> (Release, Option<Finding>) {
    let oldest_release = *KNOWN_RELEASES.start();
    let latest_release = *KNOWN_RELEASES.end();
    let Some(installed_release) = installed_release else {
        let note = format!("FLINK_CDC_HOME names no installation, so the findings are for Flink CDC {latest_release}");
        return (latest_release, Some(Finding::note(note)));
    };
    if KNOWN_RELEASES.contains(&installed_release) {
        return (installed_release, None);
    }
    let nearest_release = installed_release.clamp(oldest_release, latest_release);
    let note = format!(
        "FLINK_CDC_HOME has Flink CDC {installed_release}, whose faults are not known here; \
         the findings are for {nearest_release}"
    );
    (nearest_release, Some(Finding::note(note)))
}

fn judge(row: &Row, release: Release) -> impl Iterator<Item = Finding> {
    let (table, kind) = (format!("{}.{}", row.text(0), row.text(1)), row.text(3));
    let column = format!("{table}.{}", row.text(2));
    let fails = |fix: &str| Finding::problem(format!("{column}: Flink CDC fails on a value of type {kind}; {fix}"));
    let loses = |what: &str, fix: &str| Finding::note(format!("{column}: Flink CDC {what}; {fix}"));
    let of_type = match kind {
        "set" | "array" | "timetz" | "tsvector" => Some(fails("change the column's type, or exclude the table")),
        "unbounded numeric" => Some(fails(
            "give it a precision, or set `debezium.decimal.handling.mode: string`",
        )),
        "timestamptz" if release < Release::CDC_3_7 => Some(loses(
            "sends it as a number, which Doris does not read as a time",
            "upgrade it to 3.7",
        )),
        "interval" => Some(loses(
            "turns its months into days",
            "set `debezium.interval.handling.mode: string`",
        )),
        "time(6)" => Some(loses("cuts it to milliseconds", "store it as text if the rest matters")),
        _ => None,
    };
    let of_default = (row.text(4) == "1").then(|| {
        Finding::problem(format!(
            "{column}: Flink CDC copies its default into DDL that Doris refuses; create the Doris table beforehand"
        ))
    });
    let of_identity = (row.text(5) == "0").then(|| {
        Finding::problem(format!(
            "{table}: Flink CDC fails on its first update; run `ALTER TABLE {table} REPLICA IDENTITY FULL`"
        ))
    });
    [of_identity, of_type, of_default].into_iter().flatten()
}

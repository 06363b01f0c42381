//! Compares what the target has shown with what the workload wrote.

mod drain;
mod oracle;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use cdcbench_checker::{Field, Report, TableName, TableReport, VersionClassifier, VersionStatus};
use cdcbench_reports::history::{Anomaly, AnomalyKind, Check, Event};
use doris_sim::Control;
pub use drain::{DrainedAudits, drain_after_check, drain_during_load};
use oracle::{ColumnMap, Feed, WorkloadOracle};

use super::Run;
use crate::observe::commit_audit::{AuditedTable, Defect, Finding, Findings};
use crate::observe::{Authorship, anomaly};
use crate::scenario::Action;
use crate::workload::WorkloadState;

/// Tables named in one note. The rest are counted.
const MAX_NAMED_TABLES: usize = 5;
const NO_RECORD_NOTE: &str = "The target keeps no record of commits, so anomalies were checked only in the versions of \
    sampled keys, in tables that only the workload wrote. A wrong value in another column, or a table that was empty \
    between two queries, would show only if it lasted until a check.";
const NOT_ONLY_WORKLOAD: &str = "Only the end state of the rows was checked, since the workload did not write them all";

/// The generated tables that land in each target table.
fn list_feeds(run: &Run) -> BTreeMap<TableName, Vec<Feed>> {
    let mut feeds: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for table in run.workload_state.list_tables() {
        for landing in run.contract.borrow().plan.list_mappings(&table.name) {
            feeds.entry(landing.target.clone()).or_default().push(Feed {
                table: table.clone(),
                landing,
            });
        }
    }
    feeds
}

/// On doris-sim, finds every anomaly in its record of commits, and the loads that touched each wrong row.
pub async fn read_commits(run: &Run<'_>, report: &Report, check: &mut Check) -> Result<()> {
    let Some(sim) = run.env.sim() else {
        run.recorder.note(NO_RECORD_NOTE.into());
        return Ok(());
    };
    run.source_watch.refresh_storage_ids().await;
    let feeds = list_feeds(run);
    let mut tables_by_omission: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for table in &report.tables {
        let display_name = run.binding.namespace.plain(&table.target.to_string());
        if let Some(checked) = check.tables.iter_mut().find(|checked| checked.table == display_name) {
            // Only a detail of rows that already fail the run, and a table that is missing has none.
            let _ = anomaly::name_loads(sim, &table.target.schema, &table.target.name, checked).await;
        }
        let is_missing = table.counts.target_rows == 0 && table.columns.is_empty();
        if is_missing {
            continue;
        }
        let feeds = feeds.get(&table.target).map_or(&[][..], Vec::as_slice);
        let mut audit = TableAudit {
            run,
            table,
            feeds,
            omissions: Vec::new(),
        };
        let doubt = audit.record_anomalies(sim).await?;
        check.not_compared.extend(doubt);
        for omission in audit.omissions {
            tables_by_omission
                .entry(omission)
                .or_default()
                .push(display_name.clone());
        }
    }
    for (omission, tables) in tables_by_omission {
        run.recorder
            .note(format!("{omission}: {}.", format_table_list(&tables)));
    }
    Ok(())
}

fn format_table_list(tables: &[String]) -> String {
    match tables.split_at_checked(MAX_NAMED_TABLES) {
        Some((named, rest)) if !rest.is_empty() => format!("{} and {} more", named.join(", "), rest.len()),
        _ => tables.join(", "),
    }
}

/// The target's column names.
#[derive(Default)]
struct TargetColumns {
    key: Vec<String>,
    all: Vec<String>,
}

impl TargetColumns {
    fn identifies_rows(&self, feeds: &[Feed]) -> bool {
        !self.key.is_empty() && !feeds.iter().any(|feed| feed.table.has_duplicate_rows())
    }
}

/// How the next part of a table's record is judged.
struct AuditPlan {
    table: AuditedTable,
    /// What cannot be checked, and why.
    omission: Option<&'static str>,
}

impl AuditPlan {
    /// `is_shared` says that something other than the workload has written the source's rows.
    fn new(run: &Run, target: &TableName, feeds: &[Feed], target_columns: &TargetColumns, is_shared: bool) -> Self {
        let TargetColumns { key, all } = target_columns;
        let mut columns = key.clone();
        if !is_shared {
            columns.extend(all.iter().filter(|name| !key.contains(name)).cloned());
        }
        let judged_feeds = if is_shared { &[] } else { feeds };
        let mut oracle = WorkloadOracle::new(run.workload_state.clone(), judged_feeds, &columns);
        // Only the latest pipeline file is known here, and an earlier one may have computed other values.
        let is_redeployed = has_step(run, |action| matches!(action, Action::Redeploy(_)));
        oracle.judges_values &= !is_redeployed;
        let omission = if is_shared {
            Some(NOT_ONLY_WORKLOAD)
        } else if !oracle.judges_versions() {
            Some("Only the end state of the values was checked, since the rows do not show the workload's versions")
        } else if is_redeployed {
            Some("Only the end state of the values was checked, since the pipeline was redeployed")
        } else {
            (!oracle.judges_values)
                .then_some("Only the end state of the values was checked, since the key is transformed")
        };
        let table = AuditedTable {
            display_name: run.binding.namespace.plain(&target.to_string()),
            columns,
            key_column_count: key.len(),
            keys_may_return: is_shared || feeds.iter().any(|feed| feed.lets_keys_return(key)),
            oracle: Box::new(oracle),
            read_at: run.recorder.now(),
        };
        Self { table, omission }
    }
}

fn has_step(run: &Run, predicate: fn(&Action) -> bool) -> bool {
    run.prepared.scenario.steps.iter().any(|step| predicate(&step.action))
}

/// The last part of the audit of one target table.
struct TableAudit<'a> {
    run: &'a Run<'a>,
    table: &'a TableReport,
    feeds: &'a [Feed],
    /// What could not be checked, and why.
    omissions: Vec<String>,
}

impl TableAudit<'_> {
    /// Adds the pipeline's anomalies to the history. Returns a description of those that may be another writer's.
    async fn record_anomalies(&mut self, sim: &Control) -> Result<Option<String>> {
        let columns = TargetColumns {
            key: self.table.key.clone(),
            all: self.table.columns.clone(),
        };
        if !columns.identifies_rows(self.feeds) {
            self.omissions
                .push("Only the end state was checked, since the rows have no key".into());
            return Ok(None);
        }
        let authorship = self.get_authorship();
        let mut anomalies = self.find_anomalies(sim, columns, authorship).await?;
        if !self
            .list_sources()
            .all(|source| self.run.source_watch.is_storage_intact(source))
        {
            anomalies.retain(|anomaly| anomaly.kind != AnomalyKind::Emptied);
            self.omissions
                .push("An emptied target was not looked for, since the source table may have been replaced".into());
        }
        let allowed = &self.run.prepared.scenario.expect.allow.0;
        let find_doubt = |anomaly: &Anomaly| match authorship {
            _ if allowed.iter().any(|name| name == anomaly.kind.name()) => None,
            _ if has_step(self.run, |action| matches!(action, Action::TargetSql(_))) => {
                Some("the scenario has `target_sql`")
            }
            Authorship::Uncertain(reason) if anomaly.kind != AnomalyKind::Emptied => Some(reason),
            _ => None,
        };
        let doubt = anomalies.iter().find_map(|anomaly| {
            let reason = find_doubt(anomaly)?;
            let Anomaly {
                kind,
                table,
                key,
                detail,
                ..
            } = anomaly;
            Some(format!(
                "earlier states of {table}: at {key}, {detail} ({}), but {reason}",
                kind.name()
            ))
        });
        anomalies.retain(|anomaly| find_doubt(anomaly).is_none());
        for anomaly in anomalies {
            self.run.recorder.record(Event::Anomaly(anomaly));
        }
        Ok(doubt)
    }

    async fn find_anomalies(
        &mut self,
        sim: &Control,
        mut columns: TargetColumns,
        authorship: Authorship,
    ) -> Result<Vec<Anomaly>> {
        let target = &self.table.target;
        let is_shared = authorship == Authorship::Shared;
        let audit = self.run.drained_audits.take_audit(target, &mut columns);
        let AuditPlan { table, omission } = AuditPlan::new(self.run, target, self.feeds, &columns, is_shared);
        self.omissions.extend(omission.map(String::from));
        let commits = sim.commits(&target.schema, &target.name, &table.columns).await?;
        let mut findings = audit.read_commits(table, commits).await?.into_findings();

        // The drained parts were judged before the table's writers and its compared columns were known.
        let is_judged = |defect: &Defect| match defect {
            Defect::Emptied => true,
            Defect::WrongValue { column } => !is_shared && columns.all.contains(column),
            Defect::WrongState(_) | Defect::LeftOut => !is_shared,
        };
        findings.listed.retain(|finding| is_judged(&finding.defect));
        findings.current_defects.retain(is_judged);
        Ok(self.exclude_source_rows(findings, authorship))
    }

    /// A row that passed the row check is the source's, so a defect that it still has is not the pipeline's.
    fn exclude_source_rows(&mut self, findings: Findings, authorship: Authorship) -> Vec<Anomaly> {
        let Findings {
            mut listed,
            mut current_defects,
        } = findings;
        if self.table.fails() {
            current_defects.clear();
        }
        // A row that the pipeline removed and wrote again also equals the source's.
        current_defects.retain(|defect| !matches!(defect.get_kind(), AnomalyKind::Resurrected | AnomalyKind::Emptied));

        if authorship != Authorship::Exclusive && !current_defects.is_empty() {
            listed.retain(|finding| finding.anomaly.kind == AnomalyKind::Emptied);
            self.omissions.push(NOT_ONLY_WORKLOAD.into());
            current_defects.clear();
        }
        for defect in current_defects {
            match &defect {
                Defect::WrongValue { column } => {
                    listed.retain(|finding| finding.defect != defect);
                    self.omissions.push(format!(
                        "Only the end state of {column} was checked, since it differs from the generated values"
                    ));
                }
                // Such as the rows that `setup` inserted.
                Defect::WrongState(AnomalyKind::NeverCommitted) => {
                    listed.retain(|finding| finding.defect != defect || !finding.is_current);
                }
                // After a failover that lost commits, the target has still gone backwards.
                _ => {}
            }
        }
        listed.into_iter().map(|Finding { anomaly, .. }| anomaly).collect()
    }

    /// The check of a stopped pipeline lists no sources.
    fn list_sources(&self) -> impl Iterator<Item = &TableName> {
        let is_unknown = self.table.sources.is_empty() && self.feeds.is_empty();
        let generated = self.feeds.iter().map(|feed| &feed.table.name);
        self.table
            .sources
            .iter()
            .chain(generated)
            .chain(is_unknown.then_some(&self.table.target))
    }

    fn get_authorship(&self) -> Authorship {
        let get_authorship = |source: &TableName| {
            let is_generated = self.feeds.iter().any(|feed| feed.table.name == *source);
            if is_generated {
                self.run.source_watch.get_authorship(source)
            } else {
                Authorship::Shared
            }
        };
        self.list_sources()
            .map(get_authorship)
            .max()
            .unwrap_or(Authorship::Shared)
    }
}

/// Says whether a target row is one that the workload wrote and committed.
pub fn voucher(run: &Run) -> VersionClassifier {
    let feeds = list_feeds(run);
    let workload_state = run.workload_state.clone();
    let source_watch = run.source_watch.clone();
    Arc::new(move |target, row| {
        let feeds = feeds.get(target).map_or(&[][..], Vec::as_slice);
        let answers: Vec<_> = feeds
            .iter()
            .map(|feed| was_written(feed, &workload_state, row))
            .collect();
        let is_exclusive = feeds.iter().all(|feed| source_watch.is_exclusive(&feed.table.name));
        if answers.contains(&Some(true)) {
            VersionStatus::Held
        } else if is_exclusive && !answers.is_empty() && !answers.contains(&None) {
            VersionStatus::NeverHeld
        } else {
            VersionStatus::Unknown
        }
    })
}

/// `None` if the row does not tell.
fn was_written(feed: &Feed, workload_state: &WorkloadState, row: &[Field]) -> Option<bool> {
    let columns: Vec<_> = row.iter().map(|field| &field.column).collect();
    let values: Vec<_> = row.iter().map(|field| field.value.clone()).collect();
    let column_map = ColumnMap::new(feed, &columns);
    if !column_map.identifies_rows() {
        return None;
    }
    let Some(version) = column_map
        .read_version(&values)
        .filter(|&version| workload_state.is_committed(version))
    else {
        return Some(false);
    };
    let answers: Vec<_> = column_map
        .judge_values(&values, version)
        .map(|(_, is_right)| is_right)
        .collect();
    if answers.contains(&Some(false)) {
        Some(false)
    } else {
        (!answers.contains(&None)).then_some(true)
    }
}

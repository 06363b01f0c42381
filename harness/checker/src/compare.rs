//! A whole comparison, from connecting to the report.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::ambiguity::AmbiguousRows;
use crate::catalog_snapshot::{CatalogSnapshot, Source};
use crate::diff::{Collector, Finding, RowsRead, Scope, diff};
use crate::finding_counter::FindingCounter;
use crate::job::{Job, RowScope};
use crate::plan::Obstacle;
use crate::read_error::ReadError;
use crate::recheck::{self, Check, Suspects};
use crate::{Endpoint, GapKind, Loss, LossReport, NotCompared, Options, Plan, Progress, Report, TableReport, coverage};

/// Compares every row that `plan` covers on one source, or on several whose tables are taken together. Whatever goes
/// wrong on the way is in the report, as not compared.
pub async fn compare(
    plan: &Plan,
    sources: &(impl AsRef<[Endpoint]> + ?Sized),
    target: &Endpoint,
    options: &Options,
) -> Report {
    compare_sources(&Source::list(plan, sources.as_ref()), target, options).await
}

/// Like [`compare`], for pipelines that feed one target, each by a plan of its own.
pub async fn compare_all(sources: &[(&Plan, &Endpoint)], target: &Endpoint, options: &Options) -> Report {
    let sources: Vec<_> = sources
        .iter()
        .map(|(plan, endpoint)| Source::new(plan, endpoint))
        .collect();
    compare_sources(&sources, target, options).await
}

async fn compare_sources(sources: &[Source<'_>], target: &Endpoint, options: &Options) -> Report {
    // The target of a source database that the account cannot see has no source query.
    let may_hide_tables =
        |schema: &str| options.requires_coverage && sources.iter().any(|source| source.plan.could_feed_schema(schema));
    let mut catalogs = match CatalogSnapshot::read(sources, target, &may_hide_tables).await {
        Ok(catalogs) => catalogs,
        Err(gap) => return gap.into(),
    };
    let mut report = Report::default();
    coverage::check_patterns(sources, &catalogs, options, &mut report);
    compare_tables(&mut catalogs, options, &mut report).await;
    coverage::check_target_tables(sources, &catalogs, options, &mut report);
    if options.requires_coverage {
        coverage::check_source_columns(&mut catalogs, &mut report).await;
        coverage::check_target_access(&mut catalogs, &mut report).await;
    }
    report.apply_allowances(options);
    catalogs.close().await;
    report
}

async fn compare_tables(catalogs: &mut CatalogSnapshot, options: &Options, report: &mut Report) {
    let names: Vec<_> = catalogs.queries.keys().cloned().collect();
    let table_count = names.len();
    let mut checks = Vec::new();
    let mut room = if options.recheck.is_zero() {
        0
    } else {
        options.memory_bytes / 2
    };
    for (index, name) in names.iter().enumerate() {
        let Some(job) = catalogs.build_job(name, options, RowScope::Live, report).await else {
            continue;
        };
        let progress = options.progress.clone();
        let table = name.clone();
        let report_progress = move |RowsRead {
                                        source: source_rows,
                                        target: target_rows,
                                    }| {
            let number = index + 1;
            progress(Progress::Reading {
                table: &table,
                number,
                tables: table_count,
                source_rows,
                target_rows,
            });
        };
        let reading = FirstReading {
            counter: FindingCounter::new(job.layout.clone(), options),
            suspects: Suspects::new(job.layout.clone(), options, room),
            progress: Arc::new(report_progress),
        };
        match read_table(catalogs, job, reading, options).await {
            Ok(check) => {
                room = check.suspects.room();
                checks.push(check);
            }
            Err(error) => report.not_compared.push(NotCompared::new(GapKind::Unread, name, error)),
        }
    }
    recheck::settle(&mut catalogs.servers, &mut checks, options, &mut report.not_compared).await;
    for check in checks {
        report.not_compared.extend(check.list_gaps());
        report.tables.push(build_table_report(catalogs, check, options));
    }
}

async fn read_table(
    catalogs: &mut CatalogSnapshot,
    job: Job,
    mut reading: FirstReading,
    options: &Options,
) -> Result<Check, ReadError> {
    reading.counter.ambiguous_rows = AmbiguousRows::read(&job, &mut catalogs.servers.sources).await?;
    let reading = diff(
        &mut catalogs.servers,
        &job,
        Scope::default(),
        options.memory_bytes,
        reading,
    )
    .await?;
    Ok(Check {
        job,
        counter: reading.counter,
        suspects: reading.suspects,
    })
}

fn build_table_report(catalogs: &CatalogSnapshot, Check { job, counter, .. }: Check, options: &Options) -> TableReport {
    let selects = || job.sources.iter().map(|(_, select)| select);
    let mut report = counter.into_report(job.target.table, selects().map(|select| select.table.clone()).collect());
    report.filters = selects()
        .filter_map(|select| Some(format!("{} WHERE {}", select.table, select.filter.as_ref()?)))
        .collect();
    report.column_definitions = job.column_definitions;
    let queries = catalogs.queries[&report.target].as_deref().unwrap_or_default();
    report.keeps_deleted_rows = queries.iter().any(|query| query.soft_delete || query.ignores_deletes);
    if options.allows(Loss::UnrepeatableColumn) {
        let skipped = queries.iter().flat_map(|query| &query.skipped);
        let unrepeatable = skipped.filter(|skipped| skipped.obstacle == Obstacle::Unrepeatable);
        for column in unrepeatable
            .map(|skipped| skipped.name.clone())
            .collect::<BTreeSet<_>>()
        {
            report.losses.push(LossReport {
                loss: Loss::UnrepeatableColumn,
                column,
                values: report.counts.target_rows,
                allowed: true,
                example: None,
            });
        }
    }
    report
}

struct FirstReading {
    counter: FindingCounter,
    suspects: Suspects,
    progress: Arc<dyn Fn(RowsRead) + Send + Sync>,
}

impl Collector for FirstReading {
    fn found(&mut self, finding: Finding<'_>) {
        let is_suspect = self.suspects.take_on(&finding);
        if !is_suspect {
            self.counter.add(&finding);
        }
    }

    fn read(&mut self, so_far: RowsRead) {
        self.counter.counts.source_rows = so_far.source;
        self.counter.counts.target_rows = so_far.target;
        (self.progress)(so_far);
    }
}

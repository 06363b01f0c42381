//! Judges target rows that the source no longer has, such as those of a pipeline that stopped or that keeps deleted
//! rows. Each must be a version that the source held.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use crate::catalog_snapshot::{CatalogSnapshot, Source};
use crate::diff::{Collector, Finding, RowsRead, Scope, diff};
use crate::finding_counter::{FindingCounter, fields};
use crate::job::{Alignment, RowScope};
use crate::layout::Layout;
use crate::plan::SourceQuery;
use crate::read_error::ReadError;
use crate::select::select_sql;
use crate::server::{RawRow, Server, Table};
use crate::value::Setting;
use crate::{Endpoint, Field, GapKind, NotCompared, Options, Plan, Report, TableName};

/// A larger table is not recorded.
const MAX_ROWS: usize = 10_000;

/// What the caller knows of a target row that is in no record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum VersionStatus {
    Held,
    NeverHeld,
    Unknown,
}

/// Classifies a row of a target table. Numbers have no trailing zeros after the point, nor have fractions of a second.
pub type VersionClassifier = Arc<dyn Fn(&TableName, &[Field]) -> VersionStatus + Send + Sync>;

/// The row versions that small source tables held whenever they were recorded, by target table.
#[derive(Default)]
pub struct SourceRowHistory {
    versions: BTreeMap<TableName, Vec<Versions>>,
    too_large: BTreeSet<TableName>,
    is_incomplete: bool,
}

/// Why target rows are compared with the record.
#[derive(Clone, Copy)]
enum Purpose<'a> {
    /// The pipeline stopped, so every table may be behind.
    Stop,
    /// These tables keep the rows that the source deleted.
    KeptRows(&'a BTreeSet<TableName>),
}

/// The rows that one source table held while it had one set of columns.
struct Versions {
    query: SourceQuery,
    rows: HashSet<RawRow>,
}

impl SourceRowHistory {
    /// Adds what the source holds now. Call it after each statement whose effect a later one may hide.
    pub async fn record(&mut self, plan: &Plan, sources: &(impl AsRef<[Endpoint]> + ?Sized)) -> Result<(), ReadError> {
        for (index, source) in Source::list(plan, sources.as_ref()).iter().enumerate() {
            let mut server = Server::connect(source.endpoint).await?;
            let tables = plan.read_tables(&mut server).await?;
            for (target, query) in source.build_queries(&tables, &server, index) {
                if let Ok(query) = query {
                    self.record_query(&mut server, &target, query).await?;
                }
            }
            server.close().await;
        }
        Ok(())
    }

    /// Notes that the source may have held versions between two calls of [`Self::record`].
    pub fn mark_incomplete(&mut self) {
        self.is_incomplete = true;
    }

    async fn record_query(
        &mut self,
        server: &mut Server,
        target: &TableName,
        mut query: SourceQuery,
    ) -> Result<(), ReadError> {
        query.outputs.retain(|output| output.by_event.is_none());
        if self.too_large.contains(target) || query.outputs.is_empty() {
            return Ok(());
        }
        query.outputs.extend(query.shard.take());
        let select = select_sql(
            query.outputs.iter().map(|output| output.sql.as_str()),
            &query.from,
            query.filter.as_slice(),
        );
        let rows = server.rows(&format!("{select} LIMIT {}", MAX_ROWS + 1)).await?;
        if rows.len() > MAX_ROWS {
            self.too_large.insert(target.clone());
            self.versions.remove(target);
            return Ok(());
        }
        let known = self.versions.entry(target.clone()).or_default();
        match known.iter_mut().find(|versions| versions.query == query) {
            Some(versions) => versions.rows.extend(rows),
            None => known.push(Versions {
                query,
                rows: rows.into_iter().collect(),
            }),
        }
        Ok(())
    }

    /// Passes if the source held every target row, now or when recorded, or `classifier` says so. Other rows count as
    /// extra. Where a table was too large to record, a row that `classifier` does not know is not compared.
    pub async fn judge(
        &mut self,
        plan: &Plan,
        sources: &(impl AsRef<[Endpoint]> + ?Sized),
        target: &Endpoint,
        options: &Options,
        classifier: VersionClassifier,
    ) -> Report {
        let mut report = self
            .judge_tables(plan, sources.as_ref(), target, options, &classifier, Purpose::Stop)
            .await;
        report.apply_allowances(options);
        report
    }

    /// Completes a `report` of [`crate::compare`]: a row that stayed in the target after its deletion counts as extra
    /// unless the source held it. A row that is in no record, and unknown to `classifier`, is not compared if the record
    /// is incomplete.
    pub async fn check_kept_rows(
        &mut self,
        report: &mut Report,
        plan: &Plan,
        sources: &(impl AsRef<[Endpoint]> + ?Sized),
        target: &Endpoint,
        options: &Options,
        classifier: VersionClassifier,
    ) {
        let tables = report
            .tables
            .iter()
            .filter(|table| table.keeps_deleted_rows && !table.fails());
        let names: BTreeSet<_> = tables.map(|table| table.target.clone()).collect();
        if names.is_empty() {
            return;
        }
        let purpose = Purpose::KeptRows(&names);
        let judged = self
            .judge_tables(plan, sources.as_ref(), target, options, &classifier, purpose)
            .await;
        for judged_table in judged.tables {
            if let Some(table) = report
                .tables
                .iter_mut()
                .find(|table| table.target == judged_table.target)
            {
                table.counts.extra += judged_table.counts.extra;
                table.counts.kept = table.counts.kept.saturating_sub(judged_table.counts.extra);
                table.examples.extend(judged_table.examples);
            }
        }
        for gap in judged.not_compared {
            if !report.not_compared.contains(&gap) && !report.allowed.contains(&gap) {
                report.not_compared.push(gap);
            }
        }
        report.apply_allowances(options);
    }

    async fn judge_tables(
        &mut self,
        plan: &Plan,
        sources: &[Endpoint],
        target: &Endpoint,
        options: &Options,
        classifier: &VersionClassifier,
        purpose: Purpose<'_>,
    ) -> Report {
        if let Err(error) = self.record(plan, sources).await {
            return NotCompared::new(GapKind::Unread, "the source", error).into();
        }
        let recorded_schemas: BTreeSet<_> = self.versions.keys().map(|name| name.schema.clone()).collect();
        let is_recorded = |schema: &str| recorded_schemas.contains(schema);
        let mut catalogs = match CatalogSnapshot::read(&Source::list(plan, sources), target, &is_recorded).await {
            Ok(catalogs) => catalogs,
            Err(gap) => return gap.into(),
        };
        let names = match purpose {
            Purpose::Stop => self.versions.keys().chain(catalogs.queries.keys()).cloned().collect(),
            Purpose::KeptRows(names) => names.clone(),
        };
        let mut report = Report::default();
        for name in names {
            let judge = Judge {
                table: name.clone(),
                options: options.clone(),
                classifier: classifier.clone(),
            };
            let judged = match (catalogs.targets.get(&name).cloned(), self.versions.get(&name)) {
                // A table that is not there holds no wrong row.
                (None, _) => Ok(Some(UnmatchedRows::new(judge, Arc::default()))),
                (Some(table), Some(versions)) => self
                    .judge_recorded(&mut catalogs, &table, versions, judge, purpose)
                    .await
                    .map(Some),
                (Some(_), None) => judge_large(&mut catalogs, judge, &mut report).await,
            };
            match judged {
                Ok(Some(unmatched_rows)) => unmatched_rows.finish(&mut report),
                Ok(None) => {}
                Err(error) => report
                    .not_compared
                    .push(NotCompared::new(GapKind::Unread, &name, error)),
            }
        }
        report.schema.clear();
        catalogs.close().await;
        report
    }

    async fn judge_recorded(
        &self,
        catalogs: &mut CatalogSnapshot,
        table: &Table,
        versions: &[Versions],
        judge: Judge,
        purpose: Purpose<'_>,
    ) -> Result<UnmatchedRows, ReadError> {
        let select = select_sql(table.columns.iter().map(|column| column.sql.as_str()), &table.from, &[]);
        let rows = catalogs.servers.target.rows(&select).await?;
        let records: Vec<_> = versions
            .iter()
            .map(|versions| Record::new(versions, table, &catalogs.setting))
            .collect();
        let is_stop = matches!(purpose, Purpose::Stop);
        // A column that is added after a row's deletion holds its default there, so it proves nothing.
        let ever_fed: BTreeSet<usize> = if is_stop {
            records.iter().flat_map(|record| record.order.clone()).collect()
        } else {
            BTreeSet::new()
        };
        let is_record_complete = is_stop || !self.is_incomplete;
        let newest = records.last().ok_or(ReadError::Shape)?;
        let mut unmatched_rows = UnmatchedRows::new(judge, newest.layout.clone());
        unmatched_rows.counter.counts.target_rows = rows.len() as u64;
        for row in &rows {
            if !records
                .iter()
                .any(|record| record.holds(table, row, &ever_fed, &unmatched_rows.judge.options))
            {
                unmatched_rows.add(&newest.encode(table, row), 1, is_record_complete);
            }
        }
        Ok(unmatched_rows)
    }
}

/// What the rows of one target table are judged with.
struct Judge {
    table: TableName,
    options: Options,
    classifier: VersionClassifier,
}

/// Target rows that no record accounts for.
struct UnmatchedRows {
    judge: Judge,
    layout: Arc<Layout>,
    counter: FindingCounter,
    unknown_count: u64,
}

impl UnmatchedRows {
    fn new(judge: Judge, layout: Arc<Layout>) -> Self {
        let counter = FindingCounter::new(layout.clone(), &judge.options);
        Self {
            judge,
            layout,
            counter,
            unknown_count: 0,
        }
    }

    fn add(&mut self, row: &[u8], count: u64, is_record_complete: bool) {
        let row_fields: Vec<_> = fields(&self.layout, row).collect();
        match (self.judge.classifier)(&self.judge.table, &row_fields) {
            VersionStatus::Held => {}
            VersionStatus::Unknown if !is_record_complete => self.unknown_count += count,
            _ => self.counter.add(&Finding {
                source: None,
                target: Some(row.into()),
                repeats: false,
                count,
            }),
        }
    }

    fn finish(self, report: &mut Report) {
        let table = self.judge.table;
        if self.unknown_count > 0 {
            let what = format!("{} rows of {table}", self.unknown_count);
            let why = "they are not in the source now, and no record tells whether it ever held them";
            let gap = NotCompared::new(GapKind::UnknownHistory, what, why);
            report
                .not_compared
                .push(gap.with_allow_name(format_args!("{table}:history")));
        }
        report.tables.push(self.counter.into_report(table, Vec::new()));
    }
}

impl Collector for UnmatchedRows {
    fn found(&mut self, finding: Finding<'_>) {
        if let Some(row) = finding
            .target
            .as_deref()
            .filter(|_| finding.fails(&self.layout, &self.judge.options))
        {
            self.add(row, finding.count, false);
        }
    }

    fn read(&mut self, so_far: RowsRead) {
        self.counter.counts.source_rows = so_far.source;
        self.counter.counts.target_rows = so_far.target;
    }
}

async fn judge_large(
    catalogs: &mut CatalogSnapshot,
    judge: Judge,
    report: &mut Report,
) -> Result<Option<UnmatchedRows>, ReadError> {
    let Some(job) = catalogs
        .build_job(&judge.table, &judge.options, RowScope::All, report)
        .await
    else {
        return Ok(None);
    };
    let memory_bytes = judge.options.memory_bytes;
    let unmatched_rows = UnmatchedRows::new(judge, job.layout.clone());
    diff(
        &mut catalogs.servers,
        &job,
        Scope::default(),
        memory_bytes,
        unmatched_rows,
    )
    .await
    .map(Some)
}

/// [`Versions`] in the form of the columns that they share with the target.
struct Record {
    layout: Arc<Layout>,
    /// The target's position of each column of the layout.
    order: Vec<usize>,
    by_likeness: HashMap<u64, Vec<Vec<u8>>>,
}

impl Record {
    fn new(versions: &Versions, table: &Table, setting: &Setting) -> Self {
        let alignment = Alignment::new(std::slice::from_ref(&versions.query), table);
        let layout = alignment.layout(setting);
        let (order, _) = alignment.order();
        let outputs = &versions.query.outputs;
        let output_of = |&at: &usize| {
            outputs
                .iter()
                .position(|output| table.position(&output.name) == Some(at))
        };
        let positions: Vec<usize> = order.iter().filter_map(output_of).collect();
        let mut by_likeness = HashMap::<_, Vec<_>>::new();
        let mut scratch = Vec::new();
        for raw in &versions.rows {
            let mut row = Vec::new();
            for (column, &at) in layout.columns.iter().zip(&positions) {
                column.rule.push(outputs[at].kind, raw[at].as_deref(), &mut row);
            }
            by_likeness
                .entry(layout.likeness_hash(&row, &mut scratch))
                .or_default()
                .push(row);
        }
        Self {
            layout: Arc::new(layout),
            order,
            by_likeness,
        }
    }

    fn encode(&self, table: &Table, raw: &RawRow) -> Vec<u8> {
        let mut row = Vec::new();
        for (column, &at) in self.layout.columns.iter().zip(&self.order) {
            column.rule.push(table.columns[at].kind, raw[at].as_deref(), &mut row);
        }
        row
    }

    /// A column that the source had at some time, but not in these versions, must be NULL.
    fn holds(&self, table: &Table, raw: &RawRow, ever_fed: &BTreeSet<usize>, options: &Options) -> bool {
        let row = self.encode(table, raw);
        let candidates = self.by_likeness.get(&self.layout.likeness_hash(&row, &mut Vec::new()));
        let is_version = |version: &Vec<u8>| !Finding::pair(version, &row, 1).fails(&self.layout, options);
        !self.order.is_empty()
            && ever_fed.iter().all(|at| self.order.contains(at) || raw[*at].is_none())
            && candidates.into_iter().flatten().any(is_version)
    }
}

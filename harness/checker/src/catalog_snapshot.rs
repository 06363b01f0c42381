//! Connects to the servers and reads their catalogs.

use std::collections::BTreeMap;

use crate::diff::Servers;
use crate::job::{Alignment, Job, RowScope};
use crate::plan::{Obstacle, Origin, SourceQuery};
use crate::server::{Server, Table};
use crate::unfed::report_unfed;
use crate::value::Setting;
use crate::{
    Endpoint, Engine, GapKind, Loss, NotCompared, Options, Plan, Report, SchemaChange, SchemaDifference, TableName,
};

/// The `sink.shard-name` of the pipeline for source `index`, where several sources share one pipeline file.
pub fn format_shard_name(index: usize) -> String {
    format!("source-{}", index + 1)
}

/// A source server with the plan that reads it.
pub(crate) struct Source<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) endpoint: &'a Endpoint,
    shard_name: Option<String>,
}

impl<'a> Source<'a> {
    pub(crate) fn new(plan: &'a Plan, endpoint: &'a Endpoint) -> Self {
        Self {
            plan,
            endpoint,
            shard_name: plan.get_shard_name().map(String::from),
        }
    }

    /// The sources of one plan.
    pub(crate) fn list(plan: &'a Plan, endpoints: &'a [Endpoint]) -> Vec<Self> {
        if let [endpoint] = endpoints {
            return vec![Self::new(plan, endpoint)];
        }
        let build_source = |(index, endpoint)| Self {
            plan,
            endpoint,
            shard_name: Some(format_shard_name(index)),
        };
        endpoints.iter().enumerate().map(build_source).collect()
    }

    /// `index` is this source's among all.
    pub(crate) fn build_queries(
        &self,
        tables: &[Table],
        server: &Server,
        index: usize,
    ) -> Vec<(TableName, Result<SourceQuery, String>)> {
        self.plan.build_queries(
            tables,
            Origin {
                server,
                index,
                shard_name: self.shard_name.as_deref(),
            },
        )
    }
}

/// By target table. An error says why its rows cannot be computed.
type QueriesByTarget = BTreeMap<TableName, Result<Vec<SourceQuery>, String>>;

#[derive(Default)]
struct SourceCatalogs {
    servers: Vec<Server>,
    table_names: Vec<Vec<TableName>>,
    queries: QueriesByTarget,
}

async fn read_sources(sources: &[Source<'_>]) -> Result<SourceCatalogs, NotCompared> {
    let mut catalogs = SourceCatalogs::default();
    let mut queries_by_target = BTreeMap::<_, Vec<_>>::new();
    for (index, source) in sources.iter().enumerate() {
        let describe_failure = |error| NotCompared::new(GapKind::Unread, source.endpoint, error);
        let mut server = Server::connect(source.endpoint).await.map_err(describe_failure)?;
        let tables = source.plan.read_tables(&mut server).await.map_err(describe_failure)?;
        for (target, query) in source.build_queries(&tables, &server, index) {
            queries_by_target.entry(target).or_default().push(query);
        }
        catalogs
            .table_names
            .push(tables.into_iter().map(|table| table.name).collect());
        catalogs.servers.push(server);
    }
    catalogs.queries = queries_by_target
        .into_iter()
        .map(|(target, queries)| (target, queries.into_iter().collect()))
        .collect();
    Ok(catalogs)
}

/// The servers, and what their catalogs held when the comparison began.
pub(crate) struct CatalogSnapshot {
    pub(crate) servers: Servers,
    pub(crate) setting: Setting,
    /// For each source, the tables that its account sees in the schemas that its plan reads.
    pub(crate) source_tables: Vec<Vec<TableName>>,
    pub(crate) queries: QueriesByTarget,
    pub(crate) targets: BTreeMap<TableName, Table>,
}

impl CatalogSnapshot {
    /// `is_extra_schema` selects target schemas to read beside those that are fed.
    pub(crate) async fn read(
        sources: &[Source<'_>],
        target: &Endpoint,
        is_extra_schema: &(dyn Fn(&str) -> bool + Sync),
    ) -> Result<Self, NotCompared> {
        let Some(Source { plan, .. }) = sources.first() else {
            return Err(NotCompared::new(GapKind::NoMatch, target, "no source was given"));
        };
        if sources.iter().any(|source| source.plan.zone() != plan.zone()) {
            let why = "the pipelines that feed it have different values of local-time-zone";
            return Err(NotCompared::new(GapKind::Incomputable, target, why));
        }
        let (catalogs, target_server) = tokio::join!(read_sources(sources), Server::connect(target));
        let SourceCatalogs {
            servers,
            table_names,
            queries,
        } = catalogs?;
        let describe_failure = |error| NotCompared::new(GapKind::Unread, target, error);
        let mut target_server = target_server.map_err(describe_failure)?;
        let is_requested = |schema: &str| is_extra_schema(schema) || queries.keys().any(|name| name.schema == schema);
        let tables = target_server.catalog(&is_requested).await.map_err(describe_failure)?;
        let whole_tables = tables.into_iter().filter(|table| table.ancestors.is_empty());
        let targets = whole_tables.map(|table| (table.name.clone(), table)).collect();
        let all_are = |engine| servers.iter().all(|server| server.engine == engine);
        let setting = Setting {
            zone: plan.zone(),
            rounding: servers.iter().fold(target_server.rounding, |rounding, server| {
                rounding.combine(server.rounding)
            }),
            source_is_copy: all_are(Engine::Doris) && target_server.engine != Engine::Doris,
            source_is_postgres: all_are(Engine::Postgres),
        };
        Ok(Self {
            servers: Servers {
                sources: servers,
                target: target_server,
            },
            setting,
            source_tables: table_names,
            queries: if plan.is_pipeline() {
                queries
            } else {
                respell(queries, &targets)
            },
            targets,
        })
    }

    pub(crate) async fn close(self) {
        for server in self.servers.sources.into_iter().chain([self.servers.target]) {
            server.close().await;
        }
    }

    /// Notes in `report` whatever keeps part of the table, or all of it, from being compared.
    pub(crate) async fn build_job(
        &mut self,
        name: &TableName,
        options: &Options,
        scope: RowScope,
        report: &mut Report,
    ) -> Option<Job> {
        let queries = match self.queries.get(name)? {
            Ok(queries) => queries,
            Err(why) => {
                report
                    .not_compared
                    .push(NotCompared::new(GapKind::Incomputable, name, why));
                return None;
            }
        };
        let Some(target) = self.targets.get(name) else {
            report.schema.push(SchemaDifference {
                kind: SchemaChange::MissingTable,
                table: name.clone(),
                column: None,
                detail: format!(
                    "table {name}, for {}, is missing from the target",
                    queries.first()?.table
                ),
            });
            return None;
        };
        let alignment = Alignment::new(queries, target);
        report.schema.extend(alignment.differences());
        let could_be_fed = queries.iter().any(|query| query.has_wildcard);
        for column in alignment.list_unfed_columns() {
            report_unfed(name, Some(column), could_be_fed, options, report);
        }
        for (column, why) in list_incomputable_columns(queries, &alignment, options) {
            report.not_compared.push(NotCompared::about_object(
                GapKind::Incomputable,
                format!("{name}.{column}"),
                why,
            ));
        }
        let why = match alignment
            .build_job(&self.setting, &mut self.servers.sources, scope)
            .await
        {
            Ok(Some(job)) => return Some(job),
            Ok(None) => "no column can be read on both sides".to_owned(),
            Err(error) => error.to_string(),
        };
        report.not_compared.push(NotCompared::new(GapKind::Unread, name, why));
        None
    }
}

/// Each column's name with the reason.
fn list_incomputable_columns<'a>(
    queries: &'a [SourceQuery],
    alignment: &Alignment<'a>,
    options: &Options,
) -> BTreeMap<&'a str, String> {
    let mut columns = BTreeMap::new();
    for skipped in queries.iter().flat_map(|query| &query.skipped) {
        let is_allowed_loss = skipped.obstacle == Obstacle::Unrepeatable && options.allows(Loss::UnrepeatableColumn);
        if !is_allowed_loss {
            columns.insert(skipped.name.as_str(), skipped.obstacle.to_string());
        }
    }
    columns.extend(
        alignment
            .unreadable()
            .map(|column| (column, "a SELECT does not return its values".to_owned())),
    );
    columns
}

/// Gives each name that the target lacks the spelling of a target table that nothing else feeds.
fn respell<T>(queries: BTreeMap<TableName, T>, targets: &BTreeMap<TableName, Table>) -> BTreeMap<TableName, T> {
    let folded = |name: &TableName| (name.schema.clone(), name.name.to_lowercase());
    let mut unfed: BTreeMap<_, _> = targets
        .keys()
        .filter(|name| !queries.contains_key(name))
        .map(|name| (folded(name), name))
        .collect();
    let respelled = |(name, query): (TableName, T)| {
        let other = if targets.contains_key(&name) {
            None
        } else {
            unfed.remove(&folded(&name))
        };
        (other.cloned().unwrap_or(name), query)
    };
    queries.into_iter().map(respelled).collect()
}

//! Which source tables should be where in the target, and in what shape.

mod coverage;
mod pattern;
mod route;
mod rules;
mod source_query;
mod transform;
mod translate;
mod zone;

use std::collections::BTreeSet;
use std::sync::Arc;

use jiff::tz::TimeZone;

use crate::kind::Kind;
use crate::read_error::ReadError;
use crate::server::{Server, Table};
use crate::{Endpoint, Engine, InputError, TableName};
pub use coverage::{RuleKind, UnusedRule};
pub use pattern::Selector;
pub use route::{Route, RouteMode, SinkTemplate, SourcePattern};
pub use rules::{Rules, TableFilter};
pub(crate) use source_query::{Ambiguity, Obstacle, Output, SHARD_COLUMN, Skipped, SourceQuery};
pub use transform::{Filter, Projection, Transform};
pub use zone::Zone;

const SYSTEM_DATABASES: [&str; 4] = ["information_schema", "mysql", "performance_schema", "sys"];
const DEFAULT_SCHEMA: &str = "public";

/// Rules only: the tables are looked up afresh by each comparison, so a plan outlives schema changes.
#[derive(Clone)]
pub struct Plan {
    scope: Scope,
    zone: TimeZone,
    /// The rules of a stage that the rows pass first. Those of `scope` see the tables under the names that these give.
    earlier_rules: Option<Arc<Rules>>,
}

#[derive(Clone)]
enum Scope {
    /// A side's database is `None` on PostgreSQL, where the connection picks it and tables are in schemas.
    Databases {
        source: Option<String>,
        target: Option<String>,
    },
    Pipeline(Rules),
}

/// Where the rows of a source table go.
#[derive(Clone)]
pub struct TargetMapping {
    pub target: TableName,
    /// A filter keeps some rows out.
    pub filtered: bool,
    /// A deleted row is written once more.
    pub soft_delete: bool,
    /// A deleted row stays in the target, because deletes are soft or turned off.
    pub keeps_deleted_rows: bool,
    /// An earlier stage renames or transforms the table, so its rows do not pass between the stages as they are.
    pub is_changed_by_earlier_stage: bool,
    transform: Option<Arc<Transform>>,
}

impl TargetMapping {
    /// The target column that holds `source_column` unchanged.
    pub fn column(&self, source_column: &str) -> Option<String> {
        self.transform
            .as_ref()
            .map_or(Some(source_column.into()), |transform| transform.name_of(source_column))
    }

    /// Whether the transform's `primary-keys` names the target column that holds `source_column` unchanged.
    pub fn is_in_primary_keys(&self, source_column: &str) -> bool {
        self.transform
            .as_ref()
            .is_some_and(|transform| transform.is_in_primary_keys(source_column))
    }
}

impl Plan {
    /// Every table of the source's database, under its own name in the target's.
    ///
    /// From PostgreSQL, the target's database takes the schema of the same name, or the only schema, or `public`. Each
    /// other schema is looked for in a database named after it.
    pub fn databases(source: &Endpoint, target: &Endpoint) -> Result<Self, InputError> {
        let database = |endpoint: &Endpoint| match endpoint.database() {
            None => Err(InputError(format!("{endpoint} must end in a database"))),
            Some(name) => Ok((endpoint.engine != Engine::Postgres).then(|| name.to_owned())),
        };
        Ok(Self {
            scope: Scope::Databases {
                source: database(source)?,
                target: database(target)?,
            },
            zone: TimeZone::UTC,
            earlier_rules: None,
        })
    }

    pub fn from_rules(mut rules: Rules) -> Self {
        rules.tables.match_if_undecided();
        Self {
            zone: rules.zone.clone().map_or(TimeZone::UTC, |zone| zone.0),
            scope: Scope::Pipeline(rules),
            earlier_rules: None,
        }
    }

    /// Adds to [`Rules::table_filters`]. A plan of [`Self::databases`] has no rules, and is returned unchanged.
    pub fn restrict_tables(mut self, filter: TableFilter) -> Self {
        if let Scope::Pipeline(rules) = &mut self.scope {
            rules.table_filters.push(filter);
        }
        self
    }

    /// For rows that pass the rules of `earlier` first. Only one of the two plans may have transforms.
    pub fn prepend_stage(self, earlier: &Self) -> Self {
        Self {
            earlier_rules: earlier.get_rules().cloned().map(Arc::new),
            ..self
        }
    }

    /// The names under which the earlier stage passes `table` on.
    fn list_inputs(&self, table: &TableName) -> Vec<TableName> {
        match &self.earlier_rules {
            Some(rules) => rules.list_targets(table),
            None => vec![table.clone()],
        }
    }

    fn selects(&self, table: &TableName) -> bool {
        let is_selected = |rules: &Rules| self.list_inputs(table).iter().any(|input| rules.selects(input));
        self.get_rules().is_none_or(is_selected)
    }

    /// Replaces UTC, or the zone of the rules.
    pub fn in_zone(self, zone: Zone) -> Self {
        Self { zone: zone.0, ..self }
    }

    /// The database that a PostgreSQL pipeline reads.
    pub fn postgres_database(&self) -> Option<&str> {
        self.get_rules()?.postgres_database.as_deref()
    }

    fn get_rules(&self) -> Option<&Rules> {
        match &self.scope {
            Scope::Pipeline(rules) => Some(rules),
            Scope::Databases { .. } => None,
        }
    }

    fn ignores_deletes(&self) -> bool {
        self.get_rules().is_some_and(|rules| rules.ignores_deletes)
    }

    pub(crate) fn get_shard_name(&self) -> Option<&str> {
        self.get_rules()?.shard_name.as_deref()
    }

    /// Empty for a table that is not replicated.
    pub fn list_mappings(&self, source: &TableName) -> Vec<TargetMapping> {
        self.list_mappings_among(source, &BTreeSet::from([DEFAULT_SCHEMA, source.schema.as_str()]))
    }

    fn list_mappings_among(&self, table: &TableName, schemas: &BTreeSet<&str>) -> Vec<TargetMapping> {
        match &self.scope {
            _ if !self.reads_schema(&table.schema) => Vec::new(),
            Scope::Databases { source, target } => {
                let schema = match (source, target) {
                    (Some(_), _) => target.as_deref().unwrap_or(DEFAULT_SCHEMA),
                    (None, Some(database)) if schemas.len() == 1 => database,
                    (None, Some(database))
                        if table.schema == DEFAULT_SCHEMA && !schemas.contains(database.as_str()) =>
                    {
                        database
                    }
                    (None, _) => &table.schema,
                };
                vec![self.build_mapping(TableName::new(schema, &table.name), None)]
            }
            Scope::Pipeline(rules) => self.list_pipeline_mappings(rules, table),
        }
    }

    fn list_pipeline_mappings(&self, rules: &Rules, table: &TableName) -> Vec<TargetMapping> {
        let earlier_transform = self
            .earlier_rules
            .as_ref()
            .and_then(|rules| rules.find_transform(table));
        let mut mappings = Vec::new();
        for input in self.list_inputs(table) {
            let transform = earlier_transform.or_else(|| rules.find_transform(&input));
            mappings.extend(rules.list_targets(&input).into_iter().map(|target| TargetMapping {
                is_changed_by_earlier_stage: earlier_transform.is_some() || input != *table,
                ..self.build_mapping(target, transform)
            }));
        }
        mappings
    }

    fn build_mapping(&self, target: TableName, transform: Option<&Transform>) -> TargetMapping {
        let soft_delete = transform.is_some_and(|transform| transform.soft_delete);
        TargetMapping {
            target,
            filtered: transform.is_some_and(|transform| transform.filter.is_some()),
            soft_delete,
            keeps_deleted_rows: soft_delete || self.ignores_deletes(),
            is_changed_by_earlier_stage: false,
            transform: transform.cloned().map(Arc::new),
        }
    }

    pub(crate) fn zone(&self) -> TimeZone {
        self.zone.clone()
    }

    fn reads_schema(&self, schema: &str) -> bool {
        match &self.scope {
            Scope::Databases { source, .. } => source.as_ref().is_none_or(|database| database == schema),
            Scope::Pipeline(rules) => {
                let first_rules = self.earlier_rules.as_deref().unwrap_or(rules);
                first_rules.tables.matches_schema(schema)
                    && (rules.postgres_database.is_some() || !SYSTEM_DATABASES.contains(&schema))
            }
        }
    }

    /// Whether the plan has a pipeline's rules, and is not a pair of databases.
    pub(crate) fn is_pipeline(&self) -> bool {
        self.get_rules().is_some()
    }

    /// The source's tables in the schemas that the plan reads, partitions included.
    pub(crate) async fn read_tables(&self, server: &mut Server) -> Result<Vec<Table>, ReadError> {
        server.catalog(&|schema| self.reads_schema(schema)).await
    }

    /// Each target table with a query on one of `tables`, or why that query cannot be built.
    pub(crate) fn build_queries(
        &self,
        tables: &[Table],
        origin: Origin<'_>,
    ) -> Vec<(TableName, Result<SourceQuery, String>)> {
        let rules = self.get_rules();
        // A partition is read through its highest selected ancestor.
        let top_tables: Vec<_> = tables
            .iter()
            .filter(|table| !table.ancestors.iter().any(|ancestor| self.selects(ancestor)))
            .collect();
        let schemas = top_tables.iter().map(|table| table.name.schema.as_str()).collect();
        let mut queries = Vec::new();
        for table in top_tables {
            let site = translate::Site {
                engine: origin.server.engine,
                is_utf8: origin.server.is_utf8,
                has_unicode_regex: origin.server.has_unicode_regex,
                zone: &self.zone,
                table,
                namespace: rules.and_then(Rules::get_namespace),
            };
            let complete_query = |query| SourceQuery {
                server: origin.index,
                shard: rules.map(|rules| build_shard_output(rules, &table.name, origin)),
                ignores_deletes: self.ignores_deletes(),
                ..query
            };
            for mapping in self.list_mappings_among(&table.name, &schemas) {
                let query = mapping.transform.map_or_else(
                    || Ok(SourceQuery::whole(table)),
                    |transform| transform.build_query(site),
                );
                queries.push((mapping.target, query.map(complete_query)));
            }
        }
        queries
    }
}

/// The source server that some tables were read from.
#[derive(Clone, Copy)]
pub(crate) struct Origin<'a> {
    pub(crate) server: &'a Server,
    /// Its index among the sources.
    pub(crate) index: usize,
    pub(crate) shard_name: Option<&'a str>,
}

fn build_shard_output(rules: &Rules, table: &TableName, origin: Origin<'_>) -> Output {
    let shard = rules.format_shard(table, origin.shard_name);
    Output::new(SHARD_COLUMN, origin.server.engine.quote_text(&shard), Kind::Text)
}

#[cfg(test)]
mod tests;

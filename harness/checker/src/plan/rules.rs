//! What a pipeline selects, transforms and routes, whatever tool or file it comes from.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::pattern::Selector;
use super::route::{Route, RouteMode};
use super::transform::Transform;
use super::zone::Zone;
use crate::TableName;

/// True for the source tables that a stage passes on.
pub type TableFilter = Arc<dyn Fn(&TableName) -> bool + Send + Sync>;

#[derive(Clone)]
pub struct Rules {
    pub tables: Selector,
    pub excluded_tables: Selector,
    /// A table is selected only if it also passes each of these.
    pub table_filters: Vec<TableFilter>,
    /// A table that no route matches keeps its name.
    pub routes: Vec<Route>,
    pub route_mode: RouteMode,
    /// The first that matches a table applies.
    pub transforms: Vec<Transform>,
    /// The database that is read, if the source is PostgreSQL.
    pub postgres_database: Option<String>,
    /// Routes and transforms see a table id as `DATABASE.SCHEMA.TABLE`.
    pub ids_include_database: bool,
    /// Tells this pipeline's rows from those of others, in the shard column of a merged table.
    pub shard_name: Option<String>,
    /// A row that the source deletes stays in the target unchanged.
    pub ignores_deletes: bool,
    /// UTC if `None`.
    pub zone: Option<Zone>,
}

impl Rules {
    /// Each of `tables` arrives unchanged, under its own name.
    pub fn new(tables: Selector) -> Self {
        Self {
            tables,
            excluded_tables: Selector::default(),
            table_filters: Vec::new(),
            routes: Vec::new(),
            route_mode: RouteMode::default(),
            transforms: Vec::new(),
            postgres_database: None,
            ids_include_database: false,
            shard_name: None,
            ignores_deletes: false,
            zone: None,
        }
    }

    /// The first of the three parts of a table id, where it has three.
    pub(super) fn get_namespace(&self) -> Option<&str> {
        self.postgres_database.as_deref().filter(|_| self.ids_include_database)
    }

    pub(super) fn selects(&self, table: &TableName) -> bool {
        self.tables.matches(table)
            && !self.excluded_tables.matches(table)
            && self.table_filters.iter().all(|passes| passes(table))
    }

    pub(super) fn find_transform_index(&self, table: &TableName) -> Option<usize> {
        self.transforms
            .iter()
            .position(|transform| transform.tables.matches(table))
    }

    pub(super) fn find_transform(&self, table: &TableName) -> Option<&Transform> {
        self.find_transform_index(table).map(|index| &self.transforms[index])
    }

    /// The index and the target table of each route that applies.
    pub(super) fn apply_routes(&self, table: &TableName) -> Vec<(usize, TableName)> {
        let id = match self.get_namespace() {
            Some(database) => format!("{database}.{table}"),
            None => table.to_string(),
        };
        let max_route_count = match self.route_mode {
            RouteMode::AllMatches => usize::MAX,
            RouteMode::FirstMatch => 1,
        };
        let routes = self.routes.iter().enumerate();
        routes
            .filter_map(|(index, route)| Some((index, route.apply(&id, &table.name)?)))
            .take(max_route_count)
            .collect()
    }

    pub(super) fn list_targets(&self, table: &TableName) -> Vec<TableName> {
        if !self.selects(table) {
            return Vec::new();
        }
        let targets: BTreeSet<_> = self.apply_routes(table).into_iter().map(|(_, target)| target).collect();
        if targets.is_empty() {
            vec![table.clone()]
        } else {
            targets.into_iter().collect()
        }
    }

    /// The value of the shard column: `[SHARD_NAME:][DATABASE.]SCHEMA.TABLE`.
    pub(super) fn format_shard(&self, table: &TableName, shard_name: Option<&str>) -> String {
        let name_prefix = shard_name.map(|name| format!("{name}:")).unwrap_or_default();
        match &self.postgres_database {
            Some(database) => format!("{name_prefix}{database}.{table}"),
            None => format!("{name_prefix}{table}"),
        }
    }
}

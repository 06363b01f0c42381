//! Where the rows of generated tables are in the target, and which of their changes a query can detect there.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt::Write;
use std::sync::Arc;

use cdcbench_checker::{Plan, TableName, TargetMapping};
use cdcbench_reports::history::Op;

use crate::engine::{Engine, Row};
use crate::observe::anomaly::Seen;
use crate::workload::{Kind, SampledChange, Table};

pub const NO_MARKER_CAUSE: &str = "no column carries a version to the target";

/// The ordinals of the values of a row's key columns.
pub type KeyOrdinals = Vec<u64>;

/// The target's quoted names of a table, its key columns and its marker. Merged shards have equal lookups.
#[derive(PartialEq, Eq, Hash)]
pub struct Lookup {
    table: String,
    key_columns: Vec<(String, Kind)>,
    marker: Option<String>,
}

impl Lookup {
    pub fn has_marker(&self) -> bool {
        self.marker.is_some()
    }

    /// Each key column is matched separately, so the result of a composite key may include other rows.
    pub fn build_query(&self, keys: &[&KeyOrdinals]) -> String {
        let names: Vec<_> = self
            .key_columns
            .iter()
            .map(|(name, _)| name)
            .chain(&self.marker)
            .cloned()
            .collect();
        let mut sql = format!("SELECT {} FROM {}", names.join(", "), self.table);
        for (position, (name, kind)) in self.key_columns.iter().enumerate() {
            let _ = write!(sql, " {} {name} IN (", if position == 0 { "WHERE" } else { "AND" });
            for ordinal in keys.iter().map(|key| key[position]).collect::<BTreeSet<_>>() {
                kind.push_target_literals(&mut sql, ordinal);
                sql.push(',');
            }
            sql.pop();
            sql.push(')');
        }
        sql
    }

    /// The rows that the query returned for each key. Shards whose keys overlap may have several.
    pub fn read_rows(&self, rows: &[Row]) -> HashMap<KeyOrdinals, Vec<Seen>> {
        let mut found: HashMap<_, Vec<_>> = HashMap::new();
        for row in rows {
            let columns = self.key_columns.iter().enumerate();
            if let Some(key) = columns
                .map(|(position, (_, kind))| kind.read_ordinal(row.text(position)))
                .collect()
            {
                found
                    .entry(key)
                    .or_default()
                    .push(Seen::row(Some(row.text(self.key_columns.len()))));
            }
        }
        found
    }
}

/// How the changes of one generated table are detected in the target.
pub struct Route {
    lookup: Arc<Lookup>,
    is_filtered: bool,
    keeps_deleted_rows: bool,
    /// All generated tables that are merged into the same target table.
    merged_tables: Arc<[Arc<Table>]>,
}

/// Where a sampled row is in the target.
pub struct TargetRow {
    pub(super) lookup: Arc<Lookup>,
    pub(super) key: KeyOrdinals,
    /// Under a filter, a later version says nothing about when this one arrived.
    pub is_filtered: bool,
    is_key_shared: bool,
}

impl TargetRow {
    /// Whether a query by its key shows the versions of this row, and of no other.
    pub fn shows_own_versions(&self) -> bool {
        self.lookup.has_marker() && !self.is_key_shared
    }
}

impl Route {
    /// The error says why a query cannot tell when `change` has arrived.
    pub fn find_target_row(&self, change: &SampledChange) -> Result<TargetRow, &'static str> {
        let is_key_shared = self.is_key_shared(change);
        if let Some(cause) = self.find_obstacle(change.op, is_key_shared) {
            return Err(cause);
        }
        Ok(TargetRow {
            lookup: self.lookup.clone(),
            key: change.table.list_key_ordinals(change.key),
            is_filtered: self.is_filtered,
            is_key_shared,
        })
    }

    /// Whether a row of another table may have the same key in the target.
    fn is_key_shared(&self, change: &SampledChange) -> bool {
        let mut others = self
            .merged_tables
            .iter()
            .filter(|other| other.name != change.table.name);
        others.any(|other| change.table.may_share_key(change.key, other))
    }

    fn find_obstacle(&self, op: Op, is_key_shared: bool) -> Option<&'static str> {
        let has_marker = self.lookup.has_marker();
        match op {
            Op::Update if !has_marker => Some(NO_MARKER_CAUSE),
            Op::Delete if self.keeps_deleted_rows => Some("the pipeline keeps deleted rows"),
            Op::Delete if self.is_filtered => Some("a filter may also keep a row out"),
            Op::Delete if is_key_shared => Some("a merged table may have the same key"),
            Op::Insert if is_key_shared && !has_marker => Some("a merged table may have the same key"),
            _ => None,
        }
    }
}

/// The route of each replicated table, or why none of its changes can be detected.
pub type Routes = BTreeMap<TableName, Result<Route, &'static str>>;

pub fn build_routes(plan: &Plan, tables: &[Arc<Table>]) -> Routes {
    let mut tables_by_target: BTreeMap<_, Vec<_>> = BTreeMap::new();
    let mut first_landings = Vec::new();
    for table in tables {
        let landings = plan.list_mappings(&table.name);
        for landing in &landings {
            tables_by_target
                .entry(landing.target.clone())
                .or_default()
                .push(table.clone());
        }
        first_landings.extend(landings.into_iter().next().map(|landing| (table, landing)));
    }
    let merged: BTreeMap<_, Arc<[_]>> = tables_by_target
        .into_iter()
        .map(|(target, tables)| (target, tables.into()))
        .collect();
    let build_route = |table, landing: TargetMapping| {
        Ok(Route {
            lookup: Arc::new(build_lookup(table, &landing)?),
            is_filtered: landing.filtered,
            keeps_deleted_rows: landing.keeps_deleted_rows,
            merged_tables: merged[&landing.target].clone(),
        })
    };
    first_landings
        .into_iter()
        .map(|(table, landing)| (table.name.clone(), build_route(table, landing)))
        .collect()
}

pub fn build_lookup(table: &Table, landing: &TargetMapping) -> Result<Lookup, &'static str> {
    let quote = |name: &str| Engine::Mysql.quote(name);
    let find_target_column = |column: &str| landing.column(column).map(|name| quote(&name));
    let kinds = table.list_key_kinds();
    if kinds.is_empty() {
        return Err("none of its columns can identify a row");
    }
    if !kinds.iter().all(Kind::is_searchable) {
        return Err("the text of its key in the target depends on the pipeline");
    }
    let names: Option<Vec<_>> = table.list_key_columns().into_iter().map(find_target_column).collect();
    let names = names.ok_or("its key does not reach the target unchanged")?;
    Ok(Lookup {
        table: format!("{}.{}", quote(&landing.target.schema), quote(&landing.target.name)),
        key_columns: names.into_iter().zip(kinds).collect(),
        marker: table.marker_column().and_then(find_target_column),
    })
}

//! One consistent look at the matching tables and their publication.

mod compatibility;
mod family;
mod inventory;
mod publishing;
mod rows;
mod types;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use self::compatibility::adapt_query;
pub use self::inventory::Inventory;
use self::publishing::Publisher;
pub use self::publishing::{Alteration, Standing, create_statement};
use self::rows::{Details, Publication};
pub use self::rows::{Identity, Relation};
pub use self::types::map_built_in_type;
use super::Context;
use super::continuity::Continuity;
use super::ownership::Claims;
use super::pgoutput::Oid;
use super::point::{Snapshot, View};
use super::table::Table;
use super::wire::{Connection, Outcome};
use crate::model::TableName;

#[derive(Debug)]
pub struct Catalog {
    pub view: View,
    pub entries: BTreeMap<TableName, Entry>,
    /// From a table or partition that holds rows to its entry.
    by_leaf: HashMap<Oid, TableName>,
    pub inventory: Inventory,
    /// The publication lists a table that the pipeline file does not select.
    pub has_unselected_members: bool,
    pub publishes_all_operations: bool,
    /// What would bring the publication in line with the tables.
    pub pending: Vec<Alteration>,
    pub digest: String,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Entry {
    pub table: Arc<Table>,
    pub continuity: Arc<Continuity>,
    pub standing: Standing,
}

/// A snapshot, and a value that is the same in two snapshots only if no DDL came between them.
pub async fn digest(connection: &mut Connection) -> Outcome<(Snapshot, String)> {
    let sql = adapt_query(include_str!("digest.sql"), connection.get_version());
    let [snapshot, digest] = connection.row(&sql).await?;
    Ok((snapshot.parse()?, digest))
}

impl Catalog {
    pub async fn read(connection: &mut Connection, context: &Context, claims: &Claims) -> Outcome<Self> {
        let view = View::take(connection, "").await?;
        let version = connection.get_version();
        let (_, digest) = digest(connection).await?;
        let inventory = Inventory::read(connection, &context.settings.publication).await?;
        let families = family::families(&inventory.relations, &context.tables);
        let matched: HashSet<Oid> = families
            .iter()
            .flat_map(|family| family.members().into_keys())
            .collect();
        let details_sql = adapt_query(include_str!("details.sql"), version).replace("$1", &oid_array(&matched));
        let details: Details = connection.json(&details_sql).await?;
        connection.query("COMMIT").await?;

        let planned = Publication::planned(version);
        let publication = inventory.publication.as_ref().unwrap_or(&planned);
        let publisher = Publisher {
            context,
            version,
            publication,
            inventory: &inventory,
            details: &details,
            claims,
        };
        let unselected = Vec::from_iter(inventory.list_members().filter(|member| !matched.contains(&member.oid)));
        let mut pending = Vec::from_iter(unselected.iter().filter_map(|member| publisher.plan_cleanup(member)));
        let mut entries = BTreeMap::new();
        let mut by_leaf = HashMap::new();
        for family in &families {
            let name = family.name(&context.settings.database);
            let table = family.table(name.clone(), &details, publication, &context.zone)?;
            let continuity = Arc::new(family.build_continuity(&details, publication, context));
            let (standing, alteration) = publisher.plan(family, &table);
            pending.extend(alteration);
            by_leaf.extend(table.leaves.iter().map(|leaf| (leaf.oid, name.clone())));
            entries.insert(
                name,
                Entry {
                    table: Arc::new(table),
                    continuity,
                    standing,
                },
            );
        }
        Ok(Self {
            view,
            entries,
            by_leaf,
            has_unselected_members: !unselected.is_empty(),
            publishes_all_operations: publication.all_operations,
            inventory,
            pending,
            digest,
        })
    }

    pub fn holder_of(&self, leaf: Oid) -> Option<&Entry> {
        self.entries.get(self.by_leaf.get(&leaf)?)
    }
}

pub fn oid_array<'a>(oids: impl IntoIterator<Item = &'a Oid>) -> String {
    format!(
        "'{{{}}}'::oid[]",
        oids.into_iter().map(Oid::to_string).collect::<Vec<_>>().join(",")
    )
}

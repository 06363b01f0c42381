//! Keeps the declared schemas in step with the stream.
//!
//! A table moves on in two ways. When its rows arrive, it takes the shape that they have. When the stream has passed
//! a look at the catalog, it takes the shape seen there. Rows whose shape is in doubt, or that an unlogged change
//! has overtaken, are passed over until then, and the table is repaired.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::Context;
use super::catalog::{Catalog, Entry, Standing};
use super::pgoutput::{Oid, Relation};
use super::point::{Lsn, Xid};
use super::shape::{self, Shape};
use super::state::{Followed, State};
use super::table::Table;
use super::watcher::Catalogs;
use crate::model::{Error, Result, TableName};
use crate::source::{ChangeWriter, Repair};

/// Migrations pass through states that cannot be replicated, such as a table that gets its key after its rows.
const GRACE: Duration = Duration::from_secs(5);

pub struct Tracker {
    context: Arc<Context>,
    pub state: State,
    pub catalogs: Catalogs,
    /// The stream has text in the database's encoding, not in UTF-8.
    pub is_unconverted: bool,
    /// The last catalog that was taken over, or is about to be when `is_due`.
    target: Arc<Catalog>,
    is_due: bool,
    is_unsaved: bool,
    refused_since: HashMap<TableName, Instant>,
    by_leaf: HashMap<Oid, TableName>,
}

impl Tracker {
    pub fn new(context: Arc<Context>, state: State, catalogs: Catalogs) -> Self {
        let target = catalogs.latest();
        let (refused_since, by_leaf) = Default::default();
        let mut tracker = Self {
            context,
            state,
            catalogs,
            is_unconverted: false,
            target,
            is_due: true,
            is_unsaved: true,
            refused_since,
            by_leaf,
        };
        tracker.index();
        tracker
    }

    fn index(&mut self) {
        let leaves = |(name, followed): (&TableName, &Followed)| -> Vec<_> {
            followed
                .table
                .leaves
                .iter()
                .map(|leaf| (leaf.oid, name.clone()))
                .collect()
        };
        // A table in doubt keeps its last leaves, which a rename may have given to a sound table. That one must win.
        let (doubted, sound): (Vec<_>, Vec<_>) = self
            .state
            .tables
            .iter()
            .partition(|(_, followed)| followed.doubt.is_some());
        self.by_leaf = doubted.into_iter().chain(sound).flat_map(leaves).collect();
        self.context.share(&self.state);
    }

    /// The shape of a relation's rows in transaction `xid`, or `None` if they are to be passed over. If it is new,
    /// it is declared, and the second value says that earlier shapes no longer hold.
    pub async fn shape(&mut self, relation: &Relation, xid: Xid, feed: &mut ChangeWriter) -> (Option<Shape>, bool) {
        let catalog = self.catalogs.after(xid).await;
        let Some(name) = self.holder_of(relation.oid, &catalog) else {
            return (None, false);
        };
        let followed = &self.state.tables[&name];
        if followed.doubt.is_some() {
            return (None, false);
        }
        let before = followed.table.clone();
        let resolved = if self.is_unconverted && !relation.has_ascii_names() {
            Err("its names could not be converted to UTF-8")
        } else {
            resolve(relation, xid, followed, &catalog)
        };
        if resolved.as_ref().is_ok_and(|shape| shape.table == *before) {
            return (resolved.ok(), false);
        }
        // An older catalog must not undo what is declared here.
        (self.target, self.is_due, self.is_unsaved) = (catalog, true, true);
        let followed = self.state.tables.get_mut(&name).expect("looked up above");
        match &resolved {
            Ok(shape) => {
                followed.table = Arc::new(shape.table.clone());
                declare(&before, &shape.table, feed);
            }
            Err(doubt) => followed.doubt = Some((*doubt).to_owned()),
        }
        self.index();
        (resolved.ok(), true)
    }

    /// The followed table that holds a leaf, or that has since gained it as a partition.
    fn holder_of(&self, leaf: Oid, catalog: &Catalog) -> Option<TableName> {
        self.by_leaf.get(&leaf).cloned().or_else(|| {
            let root = catalog.holder_of(leaf)?.table.oid;
            self.state
                .tables
                .values()
                .find(|followed| followed.table.oid == root)
                .map(|found| found.table.name.clone())
        })
    }

    pub fn get_holder_name(&self, leaf: Oid) -> Option<&TableName> {
        self.by_leaf.get(&leaf)
    }

    /// Whether the table that holds `leaf` will be repaired anyway, once the stream has passed the latest catalog.
    pub fn has_pending_gap(&self, leaf: Oid) -> bool {
        let catalog = self.catalogs.latest();
        let followed = self.by_leaf.get(&leaf).and_then(|name| self.state.tables.get(name));
        let Some((followed, entry)) = followed.zip(catalog.holder_of(leaf)) else {
            return false;
        };
        followed.continuity.find_stream_gap(&entry.continuity).is_some()
    }

    /// Adds the state to the open transaction if it has changed.
    #[inline]
    pub fn save(&mut self, feed: &mut ChangeWriter) {
        if std::mem::take(&mut self.is_unsaved) {
            feed.set_state(self.state.encode());
        }
    }

    /// Between transactions: takes note of a newer catalog, and stops on a table that has stayed refused.
    pub fn refresh(&mut self) -> Result<()> {
        let latest = self.catalogs.latest();
        for (name, since) in &self.refused_since {
            if let Some(Standing::Refused(why)) = latest.entries.get(name).map(|entry| &entry.standing)
                && since.elapsed() > GRACE
            {
                return Err(Error::Stop(format!("table {name}: {why}")));
            }
        }
        if !self.is_due && !Arc::ptr_eq(&latest, &self.target) {
            (self.target, self.is_due) = (latest, true);
        }
        Ok(())
    }

    /// Between transactions: takes over the catalog if the stream has passed it, and says whether it did.
    #[inline]
    pub fn catch_up(&mut self, position: Lsn, feed: &mut ChangeWriter) -> Result<bool> {
        if !self.is_due || position < self.target.view.lsn {
            return Ok(false);
        }
        self.take_over(&self.target.clone(), feed);
        (self.is_due, self.is_unsaved) = (false, true);
        self.index();
        self.save(feed);
        feed.publish().map(|()| true)
    }

    fn take_over(&mut self, catalog: &Catalog, feed: &mut ChangeWriter) {
        for (name, _) in self
            .state
            .tables
            .extract_if(.., |name, _| !catalog.entries.contains_key(name))
        {
            let id = feed.table(&name);
            feed.drop_table(id);
        }
        let was_refused = std::mem::take(&mut self.refused_since);
        for (name, entry) in &catalog.entries {
            if entry.standing == Standing::Ready {
                self.follow(entry, catalog.view.next_xid, feed);
                continue;
            }
            if let Some(followed) = self.state.tables.get_mut(name) {
                followed.doubt.get_or_insert_with(|| NOT_PUBLISHED.to_owned());
            }
            if matches!(entry.standing, Standing::Refused(_)) {
                self.refused_since.insert(
                    name.clone(),
                    was_refused.get(name).copied().unwrap_or_else(Instant::now),
                );
            }
        }
    }

    fn follow(&mut self, entry: &Entry, next_xid: u64, feed: &mut ChangeWriter) {
        let table = &entry.table;
        let mut followed = Followed::new(entry, next_xid);
        match self.state.tables.get(&table.name) {
            None => drop(feed.declare(table.schema())),
            Some(before) => {
                declare(&before.table, table, feed);
                let reason = before.doubt.as_deref().or_else(|| before.find_unlogged_change(entry));
                match reason.or_else(|| before.continuity.find_stream_gap(&entry.continuity)) {
                    Some(reason) => {
                        tracing::info!("table {} will be read again: {reason}", table.name);
                        let id = feed.table(&table.name);
                        feed.repair(id, Repair::Table);
                    }
                    None => followed.streamed_from = before.streamed_from,
                }
            }
        }
        self.state.tables.insert(table.name.clone(), followed);
    }
}

const NOT_PUBLISHED: &str = "it could not be streamed for a time";

fn declare(before: &Table, after: &Table, feed: &mut ChangeWriter) {
    let schema = after.schema();
    if schema != before.schema() {
        feed.declare(schema);
    }
}

/// The error says why the rows cannot be used.
fn resolve(relation: &Relation, xid: Xid, followed: &Followed, catalog: &Catalog) -> Result<Shape, &'static str> {
    let before = &*followed.table;
    if !before.partitioned
        && (before.name.schema.as_ref(), &before.name.table) != (Some(&relation.schema), &relation.name)
    {
        return Err("it was written to under another name");
    }
    let unclear = "its columns changed in a way that the stream leaves open";
    let Some(entry) = catalog
        .holder_of(relation.oid)
        .filter(|entry| entry.table.oid == before.oid)
    else {
        // Dropped or detached since. Its last rows still count under a behaviour that keeps dropped tables.
        return shape::resolve(relation, before, before).ok_or(unclear);
    };
    if entry.standing != Standing::Ready {
        return Err(NOT_PUBLISHED);
    }
    if let Some(reason) = followed.find_unlogged_change(entry) {
        return Err(reason);
    }
    // A transaction that is newer than the catalog, which has been confirmed since, has exactly its shape.
    let current = Table {
        name: before.name.clone(),
        ..Table::clone(&entry.table)
    };
    let earliest = if catalog.view.snapshot.sees(xid) {
        before
    } else {
        &current
    };
    shape::resolve(relation, earliest, &current).ok_or(unclear)
}

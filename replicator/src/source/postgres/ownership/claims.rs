//! The durable record of what the pipeline has made or altered. A claim is saved before its statement runs.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::proof;
use crate::config::Startup;
use crate::model::{Error, Result};
use crate::source::ClaimStore;
use crate::source::postgres::Context;
use crate::source::postgres::catalog::{Catalog, Identity, Inventory};
use crate::source::postgres::pgoutput::Oid;
use crate::source::postgres::point::Lsn;
use crate::source::postgres::state::State;

const FORMAT: u8 = 1;

/// The claims on one database.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claims {
    pub slots: BTreeMap<String, SlotClaim>,
    /// For each publication that the pipeline has used, the relations that it added.
    pub members: BTreeMap<String, BTreeMap<Oid, MemberClaim>>,
    pub identities: BTreeMap<Oid, IdentityClaim>,
    /// The pipeline was started by a release that kept no claims.
    pub is_incomplete: bool,
    /// Before this position the log holds text that the server cannot convert to UTF-8. It is kept here because the
    /// checkpoint may be unable to advance until that text has been passed.
    pub unconvertible_until: Lsn,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum SlotClaim {
    Owned,
    /// The slot existed before. It becomes the pipeline's once a saved checkpoint names it.
    HandedOver,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum MemberClaim {
    /// The statement may not have run.
    Intended,
    /// The OID in `pg_publication_rel`, which changes if someone else removes the relation and adds it again.
    Added(Oid),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct IdentityClaim {
    pub former: Identity,
    pub assigned: Identity,
}

impl Claims {
    pub fn claim_member(&mut self, publication: &str, relation: Oid) {
        self.members
            .entry(publication.to_owned())
            .or_default()
            .insert(relation, MemberClaim::Intended);
    }

    pub fn release_member(&mut self, publication: &str, relation: Oid) {
        if let Some(members) = self.members.get_mut(publication) {
            members.remove(&relation);
        }
    }

    /// After a second alteration, the identity to restore is still the user's.
    pub fn claim_identity(&mut self, relation: Oid, claim: IdentityClaim) {
        let former = self
            .identities
            .get(&relation)
            .map_or(claim.former, |earlier| earlier.former);
        self.identities.insert(relation, IdentityClaim { former, ..claim });
    }

    /// Confirms each intent that took effect, and releases each claim whose object is gone or was changed since.
    pub fn reconcile(&mut self, inventory: &Inventory) {
        self.identities.retain(|oid, claim| {
            inventory
                .relations
                .get(oid)
                .is_some_and(|relation| relation.identity == claim.assigned)
        });
        let Some(members) = self.members.get_mut(&inventory.publication_name) else {
            return;
        };
        members.retain(|relation, claim| {
            let Some(row) = inventory.find_member_row(*relation) else {
                return false;
            };
            if *claim == MemberClaim::Intended {
                *claim = MemberClaim::Added(row);
            }
            *claim == MemberClaim::Added(row)
        });
    }

    /// Claims the selected and the `saved` tables of a publication that the server shows to serve only this pipeline.
    /// This stands in for claims that an earlier release never made, or that were deleted with the state directory.
    pub fn recover_members(&mut self, catalog: &Catalog, slot: &str, saved: Option<&State>) {
        let inventory = &catalog.inventory;
        if self.members.contains_key(&inventory.publication_name) {
            return;
        }
        let members = self.members.entry(inventory.publication_name.clone()).or_default();
        let comment = proof::read_comment(inventory, slot, saved);
        if !comment.is_some_and(|comment| comment.slots.iter().all(|listed| listed == slot)) {
            return;
        }
        let saved_tables = saved
            .into_iter()
            .flat_map(|state| state.tables.values())
            .map(|followed| &followed.table);
        let tables = catalog.entries.values().map(|entry| &entry.table).chain(saved_tables);
        let relations = tables.flat_map(|table| table.leaves.iter().map(|leaf| leaf.oid).chain([table.oid]));
        for relation in relations {
            members.extend(
                inventory
                    .find_member_row(relation)
                    .map(|row| (relation, MemberClaim::Added(row))),
            );
        }
    }
}

/// OIDs and slot names mean nothing on another cluster or database.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct DatabaseKey {
    system: String,
    database: String,
}

/// The claims on the connected database, and the store that keeps them.
pub struct ClaimSet {
    pub claims: Claims,
    key: DatabaseKey,
    stored: BTreeMap<DatabaseKey, Claims>,
    store: Arc<dyn ClaimStore>,
}

impl ClaimSet {
    /// `saved` must belong to the cluster with the identifier `system`.
    pub fn load(store: Arc<dyn ClaimStore>, context: &Context, system: &str, saved: Option<&State>) -> Result<Self> {
        let stored = decode(&store.load_claims())?;
        let key = DatabaseKey {
            system: system.to_owned(),
            database: context.settings.database.clone(),
        };
        let predates_claims = saved.is_some() && !stored.contains_key(&key);
        let mut claims = stored.get(&key).cloned().unwrap_or_default();
        claims.is_incomplete |= predates_claims;
        if let Some(state) = saved {
            // The checkpoint of a snapshot names a temporary slot.
            let is_proved_by_checkpoint = predates_claims && context.startup != Startup::Snapshot;
            if is_proved_by_checkpoint || claims.slots.contains_key(&state.slot) {
                claims.slots.insert(state.slot.clone(), SlotClaim::Owned);
            }
        }
        Ok(Self {
            claims,
            key,
            stored,
            store,
        })
    }

    /// Makes the claims durable, if they have changed.
    pub async fn save(&mut self) -> Result<()> {
        if self.stored.get(&self.key) == Some(&self.claims) {
            return Ok(());
        }
        let mut updated = self.stored.clone();
        updated.insert(self.key.clone(), self.claims.clone());
        let bytes = postcard::to_vec(&(FORMAT, &updated)).expect("claims have only plain data");
        self.store.save_claims(bytes).await?;
        self.stored = updated;
        Ok(())
    }
}

fn decode(bytes: &[u8]) -> Result<BTreeMap<DatabaseKey, Claims>> {
    if bytes.is_empty() {
        return Ok(BTreeMap::new());
    }
    let claims = bytes
        .strip_prefix(&[FORMAT])
        .and_then(|bytes| postcard::from_bytes(bytes).ok());
    let cause = "the state directory was not written by a PostgreSQL source of this version";
    claims.ok_or_else(|| {
        Error::stop(
            cause,
            "use the version and source that wrote it, or another --state-dir",
        )
    })
}

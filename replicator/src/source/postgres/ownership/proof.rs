//! Proofs of ownership. Their fields are private, and only they can remove a slot, a sender, a publication or a member.

use postgres_protocol::escape::{escape_identifier, escape_literal};

use super::claims::{Claims, MemberClaim, SlotClaim};
use super::comment::PublicationComment;
use crate::config::Startup;
use crate::source::Takeover;
use crate::source::postgres::Context;
use crate::source::postgres::catalog::{Catalog, Inventory, Relation};
use crate::source::postgres::slot::Slot;
use crate::source::postgres::state::State;
use crate::source::postgres::wire::{Connection, Outcome};

pub struct OwnedSlot {
    name: String,
}

impl OwnedSlot {
    pub fn prove_by_claim(name: &str, slot: &Slot, claims: &Claims) -> Option<Self> {
        let is_claimed = slot.fits && claims.slots.get(name) == Some(&SlotClaim::Owned);
        is_claimed.then(|| Self { name: name.to_owned() })
    }

    /// The publication's comment names the slot and the destination. A publication that holds tables which this pipeline does not select,
    /// and that no other pipeline shares, shows that the slot serves another pipeline file.
    pub fn prove_by_comment(context: &Context, slot: &Slot, catalog: &Catalog) -> Option<Self> {
        let name = &context.settings.slot;
        let comment = catalog.inventory.parse_comment()?;
        let serves_other_tables = catalog.has_unselected_members && comment.slots.len() == 1;
        // A snapshot never makes a slot that outlives it.
        let makes_slots = context.startup != Startup::Snapshot;
        let is_listed = comment.slots.contains(name) && comment.destinations.contains(&context.destination_digest);
        let is_proved = slot.fits && makes_slots && is_listed && !serves_other_tables;
        is_proved.then(|| Self { name: name.clone() })
    }

    /// Fails if the slot is in use.
    pub async fn drop_slot(self, connection: &mut Connection) -> Outcome<()> {
        connection
            .query(&format!(
                "SELECT pg_drop_replication_slot({})",
                escape_literal(&self.name)
            ))
            .await
            .map(drop)
    }
}

/// What a start may do with the slot that `slot.name` names.
pub enum SlotAccess {
    Absent,
    Owned(OwnedSlot),
    /// The user or the server vouches for it, but the state directory does not. It is reused where possible, so that a
    /// start that is rejected later leaves its unread changes in place.
    HandedOver(OwnedSlot),
    Foreign,
}

impl SlotAccess {
    pub fn determine(
        context: &Context,
        slot: Option<&Slot>,
        claims: &Claims,
        catalog: &Catalog,
        takeover: Takeover,
    ) -> Self {
        let Some(slot) = slot else { return Self::Absent };
        let name = &context.settings.slot;
        if let Some(proof) = OwnedSlot::prove_by_claim(name, slot, claims) {
            return Self::Owned(proof);
        }
        let is_requested = takeover == Takeover::Requested || context.startup == Startup::Committed;
        if slot.fits && is_requested {
            return Self::HandedOver(OwnedSlot { name: name.clone() });
        }
        OwnedSlot::prove_by_comment(context, slot, catalog).map_or(Self::Foreign, Self::HandedOver)
    }
}

/// A WAL sender that an earlier session of this pipeline left behind.
pub struct OwnedSender<'a> {
    pid: i32,
    application_name: &'a str,
}

impl<'a> OwnedSender<'a> {
    /// `sender_name` is unique to the pipeline's state directory.
    pub fn prove(slot: &Slot, sender_name: &'a str) -> Option<Self> {
        let holder = slot.holder.as_ref()?;
        let is_own = holder.name.as_deref() == Some(sender_name);
        is_own.then_some(Self {
            pid: holder.pid,
            application_name: sender_name,
        })
    }

    /// The statement checks the name again, since the process id may have been reused.
    pub async fn terminate(&self, connection: &mut Connection) -> Outcome<()> {
        let sql = format!(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE pid = {} AND application_name = {}",
            self.pid,
            escape_literal(self.application_name)
        );
        connection.query(&sql).await.map(drop)
    }
}

/// A relation that this pipeline added to a publication.
pub struct OwnedMember<'a> {
    publication: &'a str,
    relation: &'a Relation,
}

impl<'a> OwnedMember<'a> {
    pub fn prove(relation: &'a Relation, inventory: &'a Inventory, claims: &Claims) -> Option<Self> {
        let row = inventory.find_member_row(relation.oid)?;
        let claim = *claims.members.get(&inventory.publication_name)?.get(&relation.oid)?;
        let is_claimed = claim == MemberClaim::Intended || claim == MemberClaim::Added(row);
        is_claimed.then_some(Self {
            publication: &inventory.publication_name,
            relation,
        })
    }

    pub fn build_drop_statement(&self) -> String {
        let publication = escape_identifier(self.publication);
        format!(
            "ALTER PUBLICATION {publication} DROP TABLE ONLY {}",
            self.relation.sql_name()
        )
    }
}

/// A publication that cdcbench made, and that this pipeline uses.
pub struct OwnedPublication<'a> {
    inventory: &'a Inventory,
    comment: PublicationComment,
}

impl<'a> OwnedPublication<'a> {
    pub fn prove(inventory: &'a Inventory, slot: &str, claims: &Claims, saved: Option<&State>) -> Option<Self> {
        let comment = read_comment(inventory, slot, saved)?;
        let is_own_slot = |listed: &String| listed == slot || claims.slots.contains_key(listed);
        let is_used = comment.slots.is_empty() || comment.slots.iter().any(is_own_slot);
        is_used.then_some(Self { inventory, comment })
    }

    pub fn get_comment(&self) -> &PublicationComment {
        &self.comment
    }

    /// `None` while the publication holds anything, which someone else must have added.
    pub fn build_drop_statement(&self) -> Option<String> {
        let publication = self.inventory.publication.as_ref()?;
        let is_empty = publication.tables.is_empty() && publication.schemas.is_empty() && !publication.all_tables;
        is_empty.then(|| {
            format!(
                "DROP PUBLICATION {}",
                escape_identifier(&self.inventory.publication_name)
            )
        })
    }
}

/// The publication's comment, if cdcbench wrote it. One that names no slot may be any pipeline's, so it counts only if
/// the checkpoint names the publication, or the publication is named after `slot`.
pub fn read_comment(inventory: &Inventory, slot: &str, saved: Option<&State>) -> Option<PublicationComment> {
    let comment = inventory.parse_comment()?;
    let is_in_checkpoint = saved.is_some_and(|state| Some(state.publication) == inventory.get_publication_oid());
    let is_attributable = !comment.slots.is_empty() || is_in_checkpoint || inventory.publication_name == slot;
    is_attributable.then_some(comment)
}

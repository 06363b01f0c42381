//! What a start, a plan and a teardown all look at first: the server, the saved state and the claims.

use super::Context;
use super::catalog::Catalog;
use super::ownership::{ClaimSet, OwnedSender, SlotAccess};
use super::preflight::Server;
use super::slot::Slot;
use super::state::State;
use super::wire::Connection;
use crate::config::Startup;
use crate::model::Result;
use crate::source::{Finding, OpenRequest, Takeover};

pub struct Survey {
    pub server: Server,
    /// `None` also if the checkpoint belongs to another cluster or database.
    pub saved: Option<State>,
    has_foreign_checkpoint: bool,
    /// The `application_name` of this pipeline's WAL senders.
    pub sender_name: String,
    pub owned: ClaimSet,
    takeover: Takeover,
}

impl Survey {
    pub async fn read(connection: &mut Connection, context: &Context, request: &OpenRequest) -> Result<Self> {
        let server = Server::read(connection, context).await?;
        let system = server.get_system_identifier();
        let decoded = request
            .resume
            .as_ref()
            .map(|checkpoint| State::decode(&checkpoint.state))
            .transpose()?;
        let saved = decoded.filter(|state| state.belongs_to(&system, &context.settings.database));
        let has_foreign_checkpoint = request.resume.is_some() && saved.is_none();
        let new_sender_name = || format!("cdcbench {}", request.pipeline_id);
        let sender_name = saved
            .as_ref()
            .map_or_else(new_sender_name, |state| state.sender_name.clone());
        let owned = ClaimSet::load(request.claims.clone(), context, &system, saved.as_ref())?;
        Ok(Self {
            server,
            saved,
            has_foreign_checkpoint,
            sender_name,
            owned,
            takeover: request.takeover,
        })
    }

    /// Reads the catalog, and recovers the claims that it proves. Nothing is saved.
    pub async fn read_catalog(&mut self, connection: &mut Connection, context: &Context) -> Result<Catalog> {
        let claims = &mut self.owned.claims;
        let catalog = Catalog::read(connection, context, claims).await?;
        claims.recover_members(&catalog, &context.settings.slot, self.saved.as_ref());
        Ok(catalog)
    }

    pub fn determine_slot_access(&self, context: &Context, slot: Option<&Slot>, catalog: &Catalog) -> SlotAccess {
        SlotAccess::determine(context, slot, &self.owned.claims, catalog, self.takeover)
    }

    /// The findings that need no catalog.
    pub fn list_server_findings(&self, context: &Context, slot: Option<&Slot>) -> Vec<Finding> {
        let mut findings = self.server.findings(context, slot);
        if self.has_foreign_checkpoint {
            let text = "the saved state belongs to another PostgreSQL cluster or database; check `hostname` and \
                        `tables`, or start with --start-over to copy every table again";
            findings.push(Finding::Problem(text.to_owned()));
        }
        findings
    }

    pub fn list_slot_findings(&self, context: &Context, slot: Option<&Slot>, access: &SlotAccess) -> Vec<Finding> {
        let name = &context.settings.slot;
        let former_slots = self.owned.claims.slots.keys().filter(|claimed| *claimed != name);
        let describe_former = |former| {
            Finding::Note(format!(
                "the pipeline's former slot {former} keeps WAL until `cdcbench teardown` drops it"
            ))
        };
        former_slots
            .map(describe_former)
            .chain(self.assess_slot(context, slot, access))
            .collect()
    }

    fn assess_slot(&self, context: &Context, slot: Option<&Slot>, access: &SlotAccess) -> Option<Finding> {
        let name = &context.settings.slot;
        let publication = &context.settings.publication;
        let is_first_start = self.saved.is_none();
        if is_first_start && context.startup == Startup::Committed {
            let is_usable = slot.and_then(Slot::confirmed).is_some() && self.server.has_publication;
            return Some(if is_usable {
                Finding::Change(format!("will take over slot {name}, and stream from its position"))
            } else {
                Finding::Problem(format!(
                    "committed-offset needs a valid slot {name} and its publication {publication}; set `slot.name` and \
                     `debezium.publication.name` (Flink CDC's is dbz_publication), or start with initial"
                ))
            });
        }
        // The temporary slot of a running snapshot has no claim, and a slot that does not fit is reported already.
        let is_exempt = slot.is_some_and(|slot| !slot.fits || OwnedSender::prove(slot, &self.sender_name).is_some());
        match access {
            SlotAccess::Absent => Some(Finding::Change(format!("will create slot {name}"))),
            SlotAccess::Owned(_) => {
                is_first_start.then(|| Finding::Change(format!("will replace its own slot {name}")))
            }
            SlotAccess::HandedOver(_) => Some(Finding::Change(format!(
                "will take over slot {name}, and skip its unread changes"
            ))),
            SlotAccess::Foreign if is_exempt => None,
            SlotAccess::Foreign => Some(Finding::Problem(format!(
                "slot {name} exists, and nothing shows that this pipeline made it; set `scan.startup.mode: \
                 committed-offset` to stream from its position, choose another `slot.name`, or start with \
                 --start-over to discard its unread changes"
            ))),
        }
    }
}

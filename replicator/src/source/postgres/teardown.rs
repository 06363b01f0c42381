//! Retires a pipeline: drops its slots, then its publications, then restores the replica identities that it altered.
//!
//! Each step is repeatable, and a claim is released only after its object is gone.

use std::collections::BTreeSet;

use postgres_protocol::escape::escape_identifier;

use super::Context;
use super::catalog::{Catalog, Identity, Inventory, Relation};
use super::ownership::{IdentityClaim, OwnedMember, OwnedPublication, OwnedSlot};
use super::publication::{LOCK_TIMEOUT_OR_DEADLOCK, SHORT_LOCK_TIMEOUT};
use super::slot::{self, Slot};
use super::survey::Survey;
use super::wire::{Connection, Purpose};
use crate::model::{Error, Result};
use crate::source::OpenRequest;

const MAX_LOCK_ATTEMPTS: u32 = 10;
const LOCK_RETRY_INTERVAL: std::time::Duration = std::time::Duration::from_millis(300);

struct Teardown<'a> {
    context: &'a Context,
    connection: Connection,
    survey: Survey,
    report: Vec<String>,
}

/// Returns a line for each thing that it changed or had to leave.
pub async fn tear_down(context: &Context, request: OpenRequest) -> Result<Vec<String>> {
    let mut connection = context.connector.connect(Purpose::Sql).await?;
    let mut survey = Survey::read(&mut connection, context, &request).await?;
    if !survey.server.has_readable_catalog() {
        return Err(Error::stop(
            "the server is a standby",
            "point `hostname` at the primary that the pipeline read",
        ));
    }
    let claims_before_recovery = survey.owned.claims.clone();
    let catalog = survey.read_catalog(&mut connection, context).await?;
    let mut teardown = Teardown {
        context,
        connection,
        survey,
        report: Vec::new(),
    };

    let has_foreign_slot = !teardown.drop_slot(&context.settings.slot, Some(&catalog)).await?;
    if has_foreign_slot {
        // The publication that goes with a foreign slot proves nothing.
        teardown.survey.owned.claims = claims_before_recovery;
    }
    teardown.survey.owned.save().await?;
    let claimed_slots = Vec::from_iter(teardown.survey.owned.claims.slots.keys().cloned());
    for name in claimed_slots.iter().filter(|name| **name != context.settings.slot) {
        teardown.drop_slot(name, None).await?;
    }
    for name in Vec::from_iter(teardown.survey.owned.claims.members.keys().cloned()) {
        teardown.remove_members(&name).await?;
        teardown.drop_publication(&name).await?;
    }
    teardown.survey.owned.claims.slots.clear();
    teardown.survey.owned.save().await?;
    teardown.restore_identities().await?;
    teardown.report_unrecorded_changes(&catalog);
    teardown.survey.owned.save().await?;
    Ok(teardown.report)
}

impl Teardown<'_> {
    /// Returns whether the slot is gone. `catalog` is given for the slot that the pipeline file names.
    async fn drop_slot(&mut self, name: &str, catalog: Option<&Catalog>) -> Result<bool> {
        let prove = |slot: &Slot| {
            let by_claim = OwnedSlot::prove_by_claim(name, slot, &self.survey.owned.claims);
            by_claim.or_else(|| OwnedSlot::prove_by_comment(self.context, slot, catalog?))
        };
        let Some(slot) = Slot::wait_until_released(&mut self.connection, name, &self.survey.sender_name).await? else {
            return Ok(true);
        };
        let Some(proof) = prove(&slot) else {
            self.report
                .push(format!("left slot {name}: nothing shows that this pipeline made it"));
            return Ok(false);
        };
        if let Some(holder) = &slot.holder {
            let cause = format!("slot {name} is in use by process {}", holder.pid);
            return Err(Error::stop(cause, "stop that consumer, and run teardown again"));
        }
        proof.drop_slot(&mut self.connection).await?;
        self.report.push(format!("dropped slot {name}"));
        Ok(true)
    }

    async fn remove_members(&mut self, publication: &str) -> Result<()> {
        let inventory = Inventory::read(&mut self.connection, publication).await?;
        for relation in inventory.list_members() {
            let Some(member) = OwnedMember::prove(relation, &inventory, &self.survey.owned.claims) else {
                continue;
            };
            self.run_with_lock_retries(&member.build_drop_statement()).await?;
            self.report.push(format!(
                "removed table {} from publication {publication}",
                describe_relation(relation)
            ));
        }
        self.survey
            .owned
            .claims
            .members
            .entry(publication.to_owned())
            .or_default()
            .clear();
        Ok(())
    }

    async fn drop_publication(&mut self, name: &str) -> Result<()> {
        let inventory = Inventory::read(&mut self.connection, name).await?;
        if inventory.publication.is_none() {
            return Ok(());
        }
        let Survey { owned, saved, .. } = &self.survey;
        let own_slot = &self.context.settings.slot;
        let Some(publication) = OwnedPublication::prove(&inventory, own_slot, &owned.claims, saved.as_ref()) else {
            self.report.push(format!(
                "left publication {name}: nothing shows that it is this pipeline's"
            ));
            return Ok(());
        };
        let existing_slots = slot::list_names(&mut self.connection).await?;
        let mut comment = publication.get_comment().clone();
        comment.slots.retain(|listed| existing_slots.contains(listed));
        if let Some(other_slot) = comment.slots.first() {
            self.connection.query(&comment.build_statement(name)).await?;
            self.report.push(format!(
                "left publication {name}: the pipeline with slot {other_slot} uses it"
            ));
        } else if let Some(statement) = publication.build_drop_statement() {
            self.run_with_lock_retries(&statement).await?;
            self.report.push(format!("dropped publication {name}"));
        } else {
            let statement = format!("DROP PUBLICATION {}", escape_identifier(name));
            let cause = "it holds tables that this pipeline did not add";
            self.report.push(format!(
                "left publication {name}: {cause}; if nothing reads it, run `{statement}`"
            ));
        }
        Ok(())
    }

    async fn restore_identities(&mut self) -> Result<()> {
        let inventory = Inventory::read(&mut self.connection, &self.context.settings.publication).await?;
        self.survey.owned.claims.reconcile(&inventory);
        for (oid, claim) in self.survey.owned.claims.identities.clone() {
            let relation = &inventory.relations[&oid];
            let table = describe_relation(relation);
            if let Some(publication) = self.find_publication_needing_identity(relation).await? {
                self.report.push(format!(
                    "left the replica identity of table {table}: without it, publication {publication} would make \
                     updates fail; run teardown again once the table has left that publication"
                ));
                continue;
            }
            let identity = spell_former_identity(claim);
            let statement = format!("ALTER TABLE ONLY {} REPLICA IDENTITY {identity}", relation.sql_name());
            self.run_with_lock_retries(&statement).await?;
            self.survey.owned.claims.identities.remove(&oid);
            self.report
                .push(format!("restored REPLICA IDENTITY {identity} on table {table}"));
        }
        Ok(())
    }

    async fn find_publication_needing_identity(&mut self, relation: &Relation) -> Result<Option<String>> {
        let sql = format!(
            "SELECT p.pubname FROM pg_publication p, pg_get_publication_tables(p.pubname::text) published \
             WHERE (p.pubupdate OR p.pubdelete) \
                AND (published.relid = {oid} OR published.relid IN (SELECT relid FROM pg_partition_ancestors({oid}))) \
             ORDER BY 1 LIMIT 1",
            oid = format_args!("{}::oid", relation.oid)
        );
        Ok(self.connection.query(&sql).await?.into_iter().flatten().next())
    }

    /// Names what a release that kept no claims may have altered.
    fn report_unrecorded_changes(&mut self, catalog: &Catalog) {
        if !self.survey.owned.claims.is_incomplete {
            return;
        }
        let leaves = catalog.entries.values().flat_map(|entry| &entry.table.leaves);
        let relations = leaves.filter_map(|leaf| catalog.inventory.relations.get(&leaf.oid));
        let full_identity_tables: BTreeSet<String> = relations
            .filter(|relation| relation.identity == Identity::Full)
            .map(describe_relation)
            .collect();
        let mut line = "the release that first ran this pipeline recorded neither the replica identities that it \
                        altered nor the tables that it added to a publication of yours, so those are left"
            .to_owned();
        if !full_identity_tables.is_empty() {
            let tables = Vec::from_iter(full_identity_tables).join(", ");
            line.push_str(&format!("; it may have set REPLICA IDENTITY FULL on {tables}"));
        }
        self.report.push(line);
    }

    async fn run_with_lock_retries(&mut self, statement: &str) -> Result<()> {
        for _ in 0..MAX_LOCK_ATTEMPTS {
            match self.connection.query(&format!("{SHORT_LOCK_TIMEOUT}{statement}")).await {
                Err(failure) if failure.is(LOCK_TIMEOUT_OR_DEADLOCK) => tokio::time::sleep(LOCK_RETRY_INTERVAL).await,
                outcome => return Ok(outcome.map(drop)?),
            }
        }
        let cause = format!("`{statement}` could not get its lock");
        Err(Error::stop(
            cause,
            "run `cdcbench teardown` once the transaction that holds the table has ended",
        ))
    }
}

fn describe_relation(relation: &Relation) -> String {
    format!("{}.{}", relation.schema, relation.name)
}

/// `USING INDEX` is replaced only after its index was dropped, and then it behaves as `NOTHING`.
fn spell_former_identity(claim: IdentityClaim) -> &'static str {
    match claim.former {
        Identity::Default => "DEFAULT",
        Identity::Full => "FULL",
        Identity::Nothing | Identity::Index => "NOTHING",
    }
}

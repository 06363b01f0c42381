//! Brings the publication, and the replica identities that it needs, in line with the selected tables.

use super::Context;
use super::catalog::{Alteration, Catalog};
use super::ownership::{ClaimSet, Claims};
use super::wire::{Connection, RACED_WITH_DDL};
use crate::model::Result;

pub const LOCK_TIMEOUT_OR_DEADLOCK: &[&str] = &["55P03", "40P01"];
/// The application queues behind a request for an exclusive lock, so that request gives up soon.
pub const SHORT_LOCK_TIMEOUT: &str = "SET LOCAL lock_timeout = '200ms';";

/// Reads the catalog, first running the alterations that can run now.
pub async fn publish_and_read(connection: &mut Connection, context: &Context, owned: &mut ClaimSet) -> Result<Catalog> {
    let catalog = read_and_reconcile(connection, context, owned).await?;
    let is_due = |alteration: &&Alteration| !alteration.is_cleanup || context.is_accepted();
    let alterations: Vec<&Alteration> = catalog.pending.iter().filter(is_due).collect();
    if alterations.is_empty() || catalog.inventory.publication.is_none() {
        return Ok(catalog);
    }
    let publication = &context.settings.publication;
    for alteration in &alterations {
        alteration
            .added_members
            .iter()
            .for_each(|relation| owned.claims.claim_member(publication, *relation));
        alteration
            .identities
            .iter()
            .for_each(|(relation, claim)| owned.claims.claim_identity(*relation, *claim));
    }
    owned.save().await?;
    for alteration in alterations {
        run_alteration(connection, alteration, publication, &mut owned.claims).await?;
    }
    read_and_reconcile(connection, context, owned).await
}

async fn read_and_reconcile(connection: &mut Connection, context: &Context, owned: &mut ClaimSet) -> Result<Catalog> {
    let catalog = Catalog::read(connection, context, &owned.claims).await?;
    owned.claims.reconcile(&catalog.inventory);
    owned.save().await?;
    Ok(catalog)
}

async fn run_alteration(
    connection: &mut Connection,
    alteration: &Alteration,
    publication: &str,
    claims: &mut Claims,
) -> Result<()> {
    let statements = alteration.join_statements();
    let alters_table = !alteration.identities.is_empty();
    let prologue = if alters_table { SHORT_LOCK_TIMEOUT } else { "" };
    match connection.query(&format!("{prologue}{statements}")).await {
        Ok(_) if alters_table => tracing::warn!("ran on the source: {statements}"),
        Ok(_) => tracing::debug!("ran on the source: {statements}"),
        Err(failure) if failure.is(LOCK_TIMEOUT_OR_DEADLOCK) || failure.is(RACED_WITH_DDL) => {
            tracing::warn!("`{statements}` will be tried again: {failure}");
            // Someone else may have added the relation meanwhile.
            alteration
                .added_members
                .iter()
                .for_each(|relation| claims.release_member(publication, *relation));
        }
        Err(failure) => return Err(failure.into()),
    }
    Ok(())
}

//! Starting a session: the publication, the slot, and the position to stream from.

use std::sync::Arc;

use super::Context;
use super::catalog::{Catalog, Entry, Standing, create_statement};
use super::decoder::Decoder;
use super::ownership::{SlotAccess, SlotClaim, read_comment};
use super::point::Lsn;
use super::preflight;
use super::publication::publish_and_read;
use super::slot::{self, Lifetime, Slot};
use super::state::{Followed, ServerIdentity, State};
use super::stream::Stream;
use super::survey::Survey;
use super::tracker::Tracker;
use super::watcher::Watcher;
use super::wire::{Connection, Purpose};
use crate::config::Startup;
use crate::model::{Checkpoint, Error, Result};
use crate::source::{Finding, OpenRequest, Opened, stop_on_problems};
use crate::status::Status;

const DUPLICATE_OBJECT: &[&str] = &["42710"];

struct Session<'a> {
    context: &'a Context,
    status: &'a Arc<Status>,
    survey: Survey,
    sql: Connection,
    sender: Connection,
    server: ServerIdentity,
    /// How far the server's log is flushed.
    end: Lsn,
    slot: Option<Slot>,
}

struct Start {
    state: State,
    position: Lsn,
    catalog: Catalog,
}

pub async fn open(context: &Arc<Context>, request: OpenRequest) -> Result<Opened> {
    let mut sql = context.connector.connect(Purpose::Sql).await?;
    let mut survey = Survey::read(&mut sql, context, &request).await?;
    let slot_name = &context.settings.slot;
    stop_on_problems(&survey.list_server_findings(context, Slot::find(&mut sql, slot_name).await?.as_ref()))?;
    let slot = Slot::find_free(&mut sql, slot_name, &survey.sender_name).await?;
    let access = check_start(&mut sql, context, &mut survey, slot.as_ref()).await?;

    let mut sender = context
        .connector
        .connect(Purpose::Replication(&survey.sender_name))
        .await?;
    let [system, timeline, end, _] = sender.row("IDENTIFY_SYSTEM").await?;
    let server = ServerIdentity { system, timeline };
    let saved = survey.saved.clone();
    let status = &request.status;
    let mut session = Session {
        context,
        status,
        survey,
        sql,
        sender,
        server,
        end: end.parse()?,
        slot,
    };
    let Start {
        state,
        position,
        catalog,
    } = match saved.zip(request.resume.as_ref()) {
        Some((state, checkpoint)) => {
            let position = Lsn(checkpoint.position.last(state.generation).unwrap_or(0));
            session.resume(state, position, access).await?
        }
        None => session.begin(access).await?,
    };

    let Session {
        survey,
        mut sql,
        sender,
        ..
    } = session;
    if !survey.server.synchronous_standbys.is_empty() {
        context.distrust_writers_before(catalog.view.next_xid);
    }
    catalog.view.lsn.flush(&mut sql).await?;
    let create_checkpoint = || Checkpoint {
        position: state.through(position).into(),
        state: state.encode(),
    };
    let checkpoint = request.resume.unwrap_or_else(create_checkpoint);
    let tables = state.tables.values().map(|followed| followed.table.schema()).collect();
    let end_position = state.through(catalog.view.lsn).into();
    let (watcher, catalogs) = Watcher::new(context.clone(), sql, survey.owned, Arc::new(catalog), &request.status);
    let decoder = Decoder::new(
        context.clone(),
        Tracker::new(context.clone(), state, catalogs),
        position,
    );
    let log = Box::new(Stream {
        context: context.clone(),
        connection: sender,
        watcher,
        decoder,
    });
    Ok(Opened {
        checkpoint,
        end_position,
        tables,
        log,
    })
}

/// Stops on the problems that `--plan` lists, before anything on the server is changed.
async fn check_start(
    connection: &mut Connection,
    context: &Context,
    survey: &mut Survey,
    slot: Option<&Slot>,
) -> Result<SlotAccess> {
    let catalog = survey.read_catalog(connection, context).await?;
    let access = survey.determine_slot_access(context, slot, &catalog);
    let mut findings = survey.list_slot_findings(context, slot, &access);
    for finding in &findings {
        if let Finding::Note(text) = finding {
            tracing::warn!("{text}");
        }
    }
    // A resumed stream first delivers what came before a table was rejected.
    if survey.saved.is_none() {
        findings.extend(preflight::table_findings(&catalog, context));
    }
    stop_on_problems(&findings)?;
    Ok(access)
}

impl Session<'_> {
    async fn begin(&mut self, access: SlotAccess) -> Result<Start> {
        let mut catalog = self.publish().await?;
        let starts_at_slot = self.context.startup == Startup::Committed;
        let committed = self.slot.as_ref().and_then(Slot::confirmed).filter(|_| starts_at_slot);
        if committed.is_some() {
            self.claim_slot(SlotClaim::HandedOver).await?;
        } else {
            catalog = self.restart_slot(access, &catalog).await?;
        }
        if let Some((name, _)) = catalog
            .entries
            .iter()
            .find(|(_, entry)| entry.standing != Standing::Ready)
        {
            return Err(Error::retry(format!("table {name} could not be published yet")));
        }
        let follow = |entry: &Entry| Followed::new(entry, catalog.view.next_xid);
        let state = State {
            sender_name: self.survey.sender_name.clone(),
            slot: self.context.settings.slot.clone(),
            server: self.server.clone(),
            publication: catalog.inventory.get_publication_oid().unwrap_or_default(),
            generation: 0,
            tables: catalog
                .entries
                .iter()
                .map(|(name, entry)| (name.clone(), follow(entry)))
                .collect(),
        };
        Ok(Start {
            state,
            position: committed.unwrap_or(catalog.view.lsn),
            catalog,
        })
    }

    async fn resume(&mut self, mut state: State, position: Lsn, access: SlotAccess) -> Result<Start> {
        // A table that the pipeline file no longer names has not been dropped.
        state.tables.retain(|name, _| self.context.matches(name));
        let catalog = self.publish().await?;
        state.complete_migration(&catalog);
        let Some(loss) = self.find_loss(&state, position, &catalog, &access) else {
            return Ok(Start {
                state,
                position,
                catalog,
            });
        };

        tracing::warn!("the log after {position} cannot be read, because {loss}; every table will be read again");
        let catalog = self.restart_slot(access, &catalog).await?;
        state
            .tables
            .values_mut()
            .for_each(|followed| followed.doubt = Some(loss.to_owned()));
        let state = State {
            slot: self.context.settings.slot.clone(),
            server: self.server.clone(),
            publication: catalog.inventory.get_publication_oid().unwrap_or_default(),
            generation: state.generation + 1,
            ..state
        };
        Ok(Start {
            state,
            position: catalog.view.lsn,
            catalog,
        })
    }

    /// Why the stream cannot go on from `position`, if it cannot.
    fn find_loss(&self, state: &State, position: Lsn, catalog: &Catalog, access: &SlotAccess) -> Option<&'static str> {
        let confirmed = self.slot.as_ref().and_then(Slot::confirmed);
        let has_same_slot = matches!(access, SlotAccess::Owned(_)) && state.slot == self.context.settings.slot;
        let losses = [
            // Even with a synchronised slot, Doris may hold commits that the new primary never got.
            (state.server != self.server, "another server was promoted"),
            (self.end < position, "the server has lost the end of its log"),
            (!has_same_slot, "the slot is gone"),
            (confirmed.is_none(), "the slot was invalidated"),
            (confirmed > Some(position), "the slot has moved past it"),
            (
                catalog.inventory.get_publication_oid() != Some(state.publication),
                "the publication was dropped",
            ),
        ];
        losses.into_iter().find(|(holds, _)| *holds).map(|(_, loss)| loss)
    }

    async fn publish(&mut self) -> Result<Catalog> {
        self.survey.owned.save().await?;
        if !self.survey.server.has_publication {
            self.sql
                .query(&create_statement(self.context, self.survey.server.version))
                .await?;
        }
        let catalog = publish_and_read(&mut self.sql, self.context, &mut self.survey.owned).await?;
        stop_on_problems(preflight::publication_problem(&catalog, self.context).as_slice())?;
        self.list_slot_in_comment(&catalog).await?;
        Ok(catalog)
    }

    /// Records that this pipeline uses a publication that another pipeline, or an earlier release, made.
    async fn list_slot_in_comment(&mut self, catalog: &Catalog) -> Result<()> {
        let settings = &self.context.settings;
        let is_owner = catalog
            .inventory
            .publication
            .as_ref()
            .is_some_and(|publication| publication.owned);
        let comment = read_comment(&catalog.inventory, &settings.slot, self.survey.saved.as_ref());
        let Some(mut comment) = comment.filter(|_| is_owner && settings.manages_publication) else {
            return Ok(());
        };
        let is_new_slot = comment.slots.insert(settings.slot.clone());
        let is_new_destination = comment.destinations.insert(self.context.destination_digest.clone());
        if is_new_slot || is_new_destination {
            self.sql.query(&comment.build_statement(&settings.publication)).await?;
        }
        Ok(())
    }

    /// Prepares the slot to stream from the position of the returned catalog, so that no row is older than that
    /// catalog. `published` was read after the publication was made.
    async fn restart_slot(&mut self, access: SlotAccess, published: &Catalog) -> Result<Catalog> {
        let name = &self.context.settings.slot;
        let mut wait = self.status.track_retries(format!("preparing slot {name}"));
        wait.note("it waits for write transactions that are open on the source to end");
        match access {
            SlotAccess::HandedOver(_) if self.slot.as_ref().is_some_and(Slot::is_reusable) => {
                self.claim_slot(SlotClaim::HandedOver).await?;
                tracing::info!("taking over slot {name}, which waits for open write transactions to end");
                // The log is decoded with the catalog of its time, which must already have the publication.
                slot::wait_for_transactions_before(&mut self.sql, published.view.next_xid).await?;
            }
            SlotAccess::Owned(proof) | SlotAccess::HandedOver(proof) => {
                tracing::info!("dropping slot {name}, to create it again");
                proof.drop_slot(&mut self.sql).await?;
                self.create_slot().await?;
            }
            SlotAccess::Absent | SlotAccess::Foreign => self.create_slot().await?,
        }
        self.survey.owned.claims.unconvertible_until = Lsn::default();
        publish_and_read(&mut self.sql, self.context, &mut self.survey.owned).await
    }

    /// Fails if the slot exists.
    async fn create_slot(&mut self) -> Result<()> {
        let name = &self.context.settings.slot;
        if self.context.startup == Startup::Snapshot {
            self.release_slot().await?;
            return Ok(slot::create(&mut self.sender, name, Lifetime::Session).await?);
        }
        self.claim_slot(SlotClaim::Owned).await?;
        let created = slot::create(&mut self.sender, name, Lifetime::Lasting).await;
        if created.as_ref().is_err_and(|failure| failure.is(DUPLICATE_OBJECT)) {
            self.release_slot().await?;
        }
        Ok(created?)
    }

    async fn claim_slot(&mut self, claim: SlotClaim) -> Result<()> {
        self.survey
            .owned
            .claims
            .slots
            .insert(self.context.settings.slot.clone(), claim);
        self.survey.owned.save().await
    }

    async fn release_slot(&mut self) -> Result<()> {
        self.survey.owned.claims.slots.remove(&self.context.settings.slot);
        self.survey.owned.save().await
    }
}

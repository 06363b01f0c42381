//! What must hold on the server, each with its fix.

use postgres_protocol::escape::{escape_identifier, escape_literal};
use serde::Deserialize;

use super::Context;
use super::catalog::{Catalog, Standing, create_statement};
use super::slot::Slot;
use super::wire::{Connection, Outcome};
use crate::source::Finding;

const NEWEST_TESTED_VERSION: u32 = 18;

#[derive(Debug, Deserialize)]
pub struct Server {
    pub version: u32,
    system_identifier: i64,
    wal_level: String,
    is_standby: bool,
    may_replicate: bool,
    may_create: bool,
    may_emit: bool,
    has_free_slot: bool,
    keeps_log_without_limit: bool,
    pub synchronous_standbys: String,
    pub has_publication: bool,
}

impl Server {
    pub async fn read(connection: &mut Connection, context: &Context) -> Outcome<Self> {
        let sql = format!(
            "SELECT json_build_object( \
                'version', current_setting('server_version_num')::int / 10000, \
                'system_identifier', (pg_control_system()).system_identifier, \
                'wal_level', current_setting('wal_level'), \
                'is_standby', pg_is_in_recovery(), \
                'may_replicate', EXISTS (SELECT FROM pg_roles WHERE rolname = current_user AND (rolreplication OR rolsuper) \
                    OR rolname = 'rds_replication' AND pg_has_role(oid, 'MEMBER')), \
                'may_create', has_database_privilege(current_database(), 'CREATE'), \
                'may_emit', (SELECT bool_and(has_function_privilege(oid, 'EXECUTE')) FROM pg_proc \
                    WHERE proname = 'pg_logical_emit_message'), \
                'has_free_slot', (SELECT count(*) FROM pg_replication_slots WHERE slot_name <> {}) \
                    < current_setting('max_replication_slots')::int, \
                'keeps_log_without_limit', current_setting('max_slot_wal_keep_size') = '-1', \
                'synchronous_standbys', current_setting('synchronous_standby_names'), \
                'has_publication', EXISTS (SELECT FROM pg_publication WHERE pubname = {}))",
            escape_literal(&context.settings.slot),
            escape_literal(&context.settings.publication)
        );
        connection.json(&sql).await
    }

    /// As `IDENTIFY_SYSTEM` spells it.
    pub fn get_system_identifier(&self) -> String {
        self.system_identifier.cast_unsigned().to_string()
    }

    pub fn has_readable_catalog(&self) -> bool {
        !self.is_standby
    }

    pub fn findings(&self, context: &Context, slot: Option<&Slot>) -> Vec<Finding> {
        let Context {
            settings, connector, ..
        } = context;
        let (user, database) = (
            escape_identifier(&connector.server.username),
            escape_identifier(&settings.database),
        );
        let (name, publication) = (&settings.slot, &settings.publication);
        let creates = !self.has_publication && settings.manages_publication;
        let problems = [
            (
                self.is_standby,
                "the server is a standby; point `hostname` at the primary".to_owned(),
            ),
            (
                self.wal_level != "logical",
                format!(
                    "wal_level is {}; run `ALTER SYSTEM SET wal_level = logical` and restart the server",
                    self.wal_level
                ),
            ),
            (
                self.synchronous_standbys.contains('*'),
                "synchronous_standby_names has `*`, so commits could wait on the pipeline; name the standbys there"
                    .to_owned(),
            ),
            (
                !self.may_replicate,
                format!("the account may not replicate; run `ALTER ROLE {user} REPLICATION`"),
            ),
            (
                !self.may_emit,
                format!("the account may not call pg_logical_emit_message; grant EXECUTE on it to {user}"),
            ),
            (
                !self.has_free_slot,
                "every replication slot is taken; drop one, or raise max_replication_slots and restart the server"
                    .to_owned(),
            ),
            (
                slot.is_some_and(|slot| !slot.fits),
                format!("slot {name} exists, and belongs to another database or plug-in; choose another `slot.name`"),
            ),
            (
                creates && !self.may_create,
                format!(
                    "the account may not create a publication; run `GRANT CREATE ON DATABASE {database} TO {user}`"
                ),
            ),
            (
                !self.has_publication && !creates,
                format!(
                    "publication {publication} does not exist; create it, or remove `debezium.publication.autocreate.mode: disabled`"
                ),
            ),
        ];
        let changes = [(
            creates,
            format!("will run: {}", create_statement(context, self.version)),
        )];
        let notes = [
            (
                self.version > NEWEST_TESTED_VERSION,
                format!(
                    "PostgreSQL {} is newer than {NEWEST_TESTED_VERSION}, the newest tested release",
                    self.version
                ),
            ),
            (
                self.keeps_log_without_limit,
                "a stopped pipeline makes the server keep its log without limit; set max_slot_wal_keep_size".to_owned(),
            ),
        ];
        let holding = |(holds, text): (bool, String)| holds.then_some(text);
        let problems = problems.into_iter().filter_map(holding).map(Finding::Problem);
        let changes = changes.into_iter().filter_map(holding).map(Finding::Change);
        problems
            .chain(changes)
            .chain(notes.into_iter().filter_map(holding).map(Finding::Note))
            .collect()
    }
}

pub fn publication_problem(catalog: &Catalog, context: &Context) -> Option<Finding> {
    let name = escape_identifier(&context.settings.publication);
    let fix = format!("ALTER PUBLICATION {name} SET (publish = 'insert, update, delete, truncate')");
    (!catalog.publishes_all_operations)
        .then(|| Finding::Problem(format!("publication {name} leaves out some changes; run `{fix}`")))
}

pub fn table_findings(catalog: &Catalog, context: &Context) -> Vec<Finding> {
    let mut findings: Vec<_> = publication_problem(catalog, context).into_iter().collect();
    for (name, entry) in &catalog.entries {
        if let Standing::Refused(why) = &entry.standing {
            findings.push(Finding::Problem(format!("table {name}: {why}")));
        }
        for column in entry.table.columns.iter().filter(|column| !column.streamed) {
            let cost = if entry.table.key.contains(&column.number) {
                "the whole table"
            } else {
                "the row"
            };
            let fix = "PostgreSQL 18 streams stored generated columns";
            let cause = format!(
                "generated column {} is not streamed, so each change reads {cost} again",
                column.name
            );
            findings.push(Finding::Note(format!("table {name}: {cause}; {fix}")));
        }
    }
    findings.extend(
        catalog
            .pending
            .iter()
            .map(|change| Finding::Change(format!("will run: {}", change.join_statements()))),
    );
    findings
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Engine, Pipeline};

    const FILE: &str = "source: {type: postgres, hostname: db, username: u, password: p, tables: a.b.c, slot.name: s}
sink: {type: doris, fenodes: 'fe:8030', username: u}";

    fn problems(is_standby: bool) -> Vec<String> {
        let pipeline = Pipeline::parse(FILE, "pipeline.yaml".as_ref(), &|_| None).unwrap();
        let Engine::Postgres(settings) = &pipeline.source.engine else {
            panic!("the file is for PostgreSQL")
        };
        let server = Server {
            version: 15,
            system_identifier: 1,
            wal_level: "logical".into(),
            is_standby,
            may_replicate: true,
            may_create: true,
            may_emit: true,
            has_free_slot: true,
            keeps_log_without_limit: false,
            synchronous_standbys: String::new(),
            has_publication: true,
        };
        let findings = server.findings(&Context::new(&pipeline, settings), None).into_iter();
        findings
            .filter_map(|finding| {
                if let Finding::Problem(text) = finding {
                    Some(text)
                } else {
                    None
                }
            })
            .collect()
    }

    #[test]
    fn a_standby_is_a_problem() {
        assert!(problems(false).is_empty());
        assert!(problems(true).concat().contains("point `hostname` at the primary"));
    }
}

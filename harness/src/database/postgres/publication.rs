//! The publication that a run provides for a tool that expects one of all tables.

use crate::database::dialect::PublicationSql;

pub(super) const PUBLICATION_SQL: PublicationSql = PublicationSql {
    format_creation,
    format_extension,
};

fn format_creation(name: &str, publishes_via_root: bool) -> String {
    format!(
        "DO $$ BEGIN
           CREATE PUBLICATION {name} FOR ALL TABLES WITH (publish_via_partition_root = {publishes_via_root});
         EXCEPTION WHEN insufficient_privilege THEN NULL;
         END $$"
    )
}

/// Object ids below 16384 are the system's.
fn format_extension(name: &str, publishes_via_root: bool) -> String {
    format!(
        "DO $$ DECLARE new_table regclass; has_rows boolean; BEGIN
           IF NOT EXISTS (SELECT FROM pg_publication WHERE pubname = '{name}') THEN
             CREATE PUBLICATION {name} WITH (publish_via_partition_root = {publishes_via_root});
           END IF;
           FOR new_table IN
             SELECT c.oid FROM pg_class c, pg_publication p
             WHERE p.pubname = '{name}' AND NOT p.puballtables
               AND c.oid >= 16384 AND c.relkind IN ('r', 'p') AND c.relpersistence = 'p' AND NOT c.relispartition
               AND NOT EXISTS (SELECT FROM pg_publication_rel r WHERE r.prpubid = p.oid AND r.prrelid = c.oid)
           LOOP
             EXECUTE format('ALTER PUBLICATION {name} ADD TABLE ONLY %s', new_table);
             EXECUTE format('SELECT EXISTS (SELECT FROM %s)', new_table) INTO has_rows;
             IF has_rows AND EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database()) THEN
               RAISE 'table % got rows before it could be published; a publication of all tables needs a superuser',
                 new_table;
             END IF;
           END LOOP;
         END $$"
    )
}

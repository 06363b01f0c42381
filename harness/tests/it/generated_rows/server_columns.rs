//! Columns that the server maintains.

use super::{ASSERTIONS_TABLE, POLLED_SCENARIO, assert_passed, has_note, list_sampled_tables, run_passing, run_poller};
use crate::support::Folder;

#[test]
fn a_poller_by_updated_at_passes_a_load() {
    let directory = Folder::new();

    let output = run_poller(
        &directory,
        POLLED_SCENARIO,
        "note",
        "updated_at BETWEEN NOW() - INTERVAL 1 HOUR AND NOW(6)",
    );

    assert_passed(&directory, &output);
}

#[test]
fn postgres_defaults_identities_and_triggers_keep_their_columns() {
    run_passing(&format!(
        "source: postgres
tables: [{{name: t, rows: 120}}]
setup:
  - sql: >
      CREATE TABLE t (id INT PRIMARY KEY, position INT GENERATED ALWAYS AS IDENTITY, version INT,
      created_at TIMESTAMPTZ DEFAULT now(), updated_at TIMESTAMPTZ DEFAULT now());
      CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN NEW.updated_at := now(); RETURN NEW; END $$;
      CREATE TRIGGER touch BEFORE UPDATE ON t FOR EACH ROW EXECUTE FUNCTION touch();
      {ASSERTIONS_TABLE}
steps:
  - load: {{rate: 30, for: 1s, mix: {{update: 1}}}}
  - sql: >
      INSERT INTO assertions VALUES
      ('identity', (SELECT count(DISTINCT position) = 120 AND max(position) = 120 FROM t)),
      ('default', (SELECT bool_and(created_at BETWEEN now() - interval '1 hour' AND now()) FROM t)),
      ('trigger', (SELECT bool_and((updated_at > created_at) = (version > 0)) FROM t))"
    ));
}

#[test]
fn a_trigger_that_changes_the_marker_does_not_fail_the_pipeline() {
    let histories = run_passing(
        "source: mariadb
tables: [{name: own, rows: 50}, {name: preset, preset: narrow, rows: 50}]
setup:
  - sql: |
      CREATE TABLE own (id BIGINT PRIMARY KEY, revision INT, total INT);
      CREATE TRIGGER bump_own BEFORE UPDATE ON own FOR EACH ROW SET NEW.revision = OLD.revision + 1;
      CREATE TRIGGER bump_preset BEFORE UPDATE ON preset FOR EACH ROW SET NEW.version = OLD.version + 1;
steps: [load: {rate: 100, for: 1s}]",
    );

    assert_eq!(list_sampled_tables(&histories[0], "update"), ["own"].into());
    assert!(has_note(&histories[0], "No latency from updates of preset"));
}

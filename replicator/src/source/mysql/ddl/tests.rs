use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;

use super::{Dialect, Mode, Statement, find_write_names, parse};
use crate::source::mysql::binlog::Xid;
use crate::source::mysql::history::{Effects, History, Occasion};
use crate::source::mysql::mutation::{config, mutated, mutations};
use crate::source::mysql::server::Flavor;
use crate::source::mysql::state::SourceState;
use crate::source::mysql::table::{Charset, Name, Type};

const TABLE: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT, s VARCHAR(9), e ENUM('x', 'y')) ENGINE=InnoDB";

fn statement(sql: &str) -> Statement {
    parse(sql, "db", Dialect::plain(Flavor::MariaDb, false))
}

fn name(table: &str) -> Name {
    Name {
        database: "db".into(),
        table: table.into(),
    }
}

/// Tables whose names start with an underscore are not replicated.
fn apply(history: &mut History, statement: &Statement) -> Effects {
    history.apply(
        statement,
        &Occasion {
            is_replicated: &|name| !name.table.starts_with('_'),
            lineage: 1,
            mode: Mode::STRICT,
        },
    )
}

fn after(statements: &[&str]) -> (History, Effects) {
    let mut history = History {
        tables: BTreeMap::new(),
        doubted: Default::default(),
        database_charsets: BTreeMap::new(),
        server_charset: Charset::named("latin1"),
        borrowed_from: None,
    };
    let effects = statements
        .iter()
        .fold(Effects::default(), |_, sql| apply(&mut history, &statement(sql)));
    (history, effects)
}

/// Like `id=0 v=1`.
fn columns(history: &History) -> String {
    let columns = history.tables[&name("t")].columns.iter();
    columns
        .map(|column| format!("{}={}", column.name, column.id))
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn clauses_name_old_columns_and_places_name_new_ones() {
    let (history, _) = after(&[
        TABLE,
        "ALTER TABLE t ADD a INT AFTER s, CHANGE v s INT FIRST, CHANGE s v TEXT, DROP e",
    ]);

    assert!(history.doubted.is_empty());
    assert_eq!(history.tables[&name("t")].columns[0].id, 1);
    assert_eq!(columns(&history), "s=1 id=0 a=4 v=2");
}

#[test]
fn a_column_added_under_a_dropped_name_is_a_new_column() {
    assert_eq!(
        columns(&after(&[TABLE, "ALTER TABLE t DROP v, ADD v INT"]).0),
        "id=0 s=2 e=3 v=4"
    );
}

#[test]
fn only_changes_that_can_alter_values_count_as_rewrites() {
    let keeping = [
        "MODIFY v BIGINT NOT NULL",
        "MODIFY s TEXT",
        "MODIFY e ENUM('w','y','x')",
        "ENGINE=Aria",
        "FORCE",
    ];
    let altering = [
        "MODIFY v SMALLINT",
        "MODIFY v INT UNSIGNED",
        "MODIFY s CHAR(9)",
        "MODIFY s VARCHAR(9) COLLATE utf8mb4_bin",
        "MODIFY e ENUM('x')",
        "CONVERT TO CHARSET utf8",
        "DROP PARTITION a, b",
    ];
    let rewrites = |clause: &str| {
        !after(&[TABLE, &format!("ALTER TABLE t {clause}")])
            .1
            .rewritten
            .is_empty()
    };

    assert_eq!(keeping.map(rewrites), [false; 5]);
    assert_eq!(altering.map(rewrites), [true; 7]);
}

#[test]
fn a_table_swapped_for_an_unknown_one_is_doubted_rather_than_dropped() {
    let (history, _) = after(&[TABLE, "CREATE TABLE _new LIKE t", "RENAME TABLE t TO _old, _new TO t"]);

    assert_eq!(Vec::from_iter(history.tables.keys()), [&name("t")]);
    assert!(history.trusted(&name("t")).is_none());
}

#[test]
fn an_unreadable_statement_doubts_only_replicated_tables_that_it_names() {
    let (history, _) = after(&[TABLE, "ALTER TABLE _other ADD x HYPERCUBE"]);
    assert!(history.trusted(&name("t")).is_some());

    let (history, _) = after(&[TABLE, "ALTER TABLE t ADD x HYPERCUBE"]);
    assert!(history.trusted(&name("t")).is_none());
}

#[test]
fn a_unique_key_identifies_rows_only_without_nulls_or_expressions() {
    let create = "CREATE TABLE t (a INT UNIQUE, b INT NOT NULL, c TEXT NOT NULL, UNIQUE ((b + 1)), UNIQUE k (c(5), b))";

    assert_eq!(after(&[create]).0.tables[&name("t")].identity(), [2, 1]);
}

#[test]
fn labels_are_unescaped_by_the_sessions_mode() {
    let labels = |mode: u64| {
        let (mut history, _) = after(&[]);
        let dialect = Dialect::plain(Flavor::MySql, false).with_sql_mode(mode);
        apply(
            &mut history,
            &parse(r"CREATE TABLE t (e ENUM('a\\b', 'it''s  '))", "db", dialect),
        );
        history.tables[&name("t")].columns[0].storage.data_type.clone()
    };

    assert_eq!(labels(0), Type::Enum(vec![r"a\b".into(), "it's".into()]));
    assert_eq!(labels(1 << 20), Type::Enum(vec![r"a\\b".into(), "it's".into()]));
}

#[test]
fn a_statement_that_is_not_known_to_be_harmless_counts_as_a_write() {
    let writes = [
        "WITH c AS (SELECT 1) DELETE FROM t",
        "SELECT `db`.`f`()",
        "ANALYZE UPDATE t SET v = 1",
        "LOAD DATA",
    ];
    let harmless = [
        "ANALYZE TABLE t",
        "DROP TEMPORARY TABLE t",
        "INSERT INTO mysql.heartbeat VALUES (1)",
        "# dummy",
    ];

    assert!(writes.into_iter().all(|sql| statement(sql) == Statement::Write));
    assert!(harmless.into_iter().all(|sql| statement(sql) == Statement::Harmless));
}

#[test]
fn unknown_options_and_attributes_count_as_rewrites() {
    let is_rewrite = |clause: &str| {
        !after(&[TABLE, &format!("ALTER TABLE t {clause}")])
            .1
            .rewritten
            .is_empty()
    };

    assert!(
        ["UNION=(a, b)", "ENGINE=CSV", "MODIFY v INT ENCRYPTED"]
            .into_iter()
            .all(is_rewrite)
    );
    assert!(!is_rewrite(
        "ROW_FORMAT=DYNAMIC COMMENT 'x', MODIFY v INT COMMENT 'y' CHECK (v > 0), LOCK=NONE"
    ));
}

#[test]
fn write_names_tell_targets_from_sources_and_functions() {
    let find_names = |sql| find_write_names(sql, "db", Dialect::plain(Flavor::MariaDb, false));
    let names = find_names("INSERT IGNORE INTO `t` (a) SELECT Upper(s) FROM other.u").unwrap();

    assert_eq!(Vec::from_iter(names.targets), [name("t")]);
    assert!(names.tables.contains(&Name {
        database: "other".into(),
        table: "u".into()
    }));
    assert_eq!(Vec::from_iter(names.functions), ["upper"]);
    for sql in ["UPDATE t SET v = db.f(1)", "UPDATE t SET v = `f`(1)", "SELECT f()"] {
        assert_eq!(find_names(sql), None, "{sql}");
    }
}

#[test]
fn an_xa_decision_names_the_transaction_as_its_prepare_event_does() {
    assert_eq!(
        statement("XA COMMIT X'78',X'',1"),
        Statement::XaCommit(Xid::new(b"x", b""))
    );
}

#[test]
fn a_history_is_read_back_only_in_its_own_format() {
    let state = SourceState::new(after(&[TABLE, "ALTER TABLE t ENGINE=BLACKHOLE"]).0);
    let mut saved = state.encode();
    assert_eq!(SourceState::decode(&saved).unwrap(), state);

    saved[0] += 1;
    assert!(SourceState::decode(&saved).is_err());
}

const CORPUS: &[&str] = &[
    "CREATE OR REPLACE TABLE IF NOT EXISTS `db` . u ( id SERIAL , \
     n NATIONAL CHAR VARYING ( 9 ) BINARY DEFAULT _utf8 'é' 'x' , \
     d DECIMAL ( 9 , 2 ) ZEROFILL DEFAULT - 1.5e3 , b BIT ( 9 ) DEFAULT b'101' , \
     e SET ( 'a' , 0x41 ) , f FLOAT ( 30 ) , \
     x TEXT ( 70000 ) COLLATE latin1_bin , g INT AS ( id + 1 ) STORED , z TIMESTAMP ( 6 ) AS ROW END , \
     CONSTRAINT k PRIMARY KEY USING BTREE ( id DESC , n ( 3 ) ) , \
     FOREIGN KEY ( id ) REFERENCES t ( id ) ON DELETE CASCADE ) \
     DEFAULT CHARSET = utf8 WITH SYSTEM VERSIONING",
    "/* c */ ALTER ONLINE IGNORE TABLE t WAIT 3 ADD COLUMN IF NOT EXISTS ( a INT , b TIME ( 3 ) ) , \
     /*!100000 CHANGE v \"w\" \
     BIGINT FIRST , */ MODIFY s TEXT AFTER id , DROP IF EXISTS e , RENAME COLUMN id TO n , RENAME TO other . t -- end",
    "ALTER TABLE t DROP PRIMARY KEY , ADD UNIQUE ( v , s ) , RENAME INDEX v TO w , DROP CONSTRAINT c , \
     CONVERT TO CHARACTER SET utf8mb4 , ADD FOREIGN KEY f ( v ) REFERENCES t ( id ) ON UPDATE SET NULL",
    "SET STATEMENT a = 1 FOR ALTER TABLE t EXCHANGE PARTITION p WITH TABLE u ;",
    "RENAME TABLE t TO u , u NOWAIT TO db.1t",
    "CREATE UNIQUE INDEX i ON t ( s ( 2 ) )",
    "CREATE TABLE u ( LIKE t )",
    "DROP TABLE IF EXISTS t , `u` /* generated by server */",
    "ALTER DATABASE db COLLATE = utf8mb4_bin",
    "XA ROLLBACK X'7879' , X'' , 1",
];

fn words(sql: &str) -> Vec<String> {
    sql.split(' ').map(str::to_owned).collect()
}

fn follow_damaged(sql: &str, mode: u64) -> Result<(), TestCaseError> {
    let (mut history, _) = after(&[TABLE]);
    let flavor = if mode >> 63 == 0 {
        Flavor::MariaDb
    } else {
        Flavor::MySql
    };
    let dialect = Dialect::plain(flavor, mode & 2 == 0).with_sql_mode(mode & !0x1200);
    apply(&mut history, &parse(sql, "db", dialect));
    find_write_names(sql, "db", dialect);
    for (name, table) in &history.tables {
        prop_assert!(table.identity().iter().all(|&index| index < table.columns.len()));
        crate::source::mysql::cascade::from(&history, name);
    }
    let state = SourceState::new(history);
    prop_assert_eq!(SourceState::decode(&state.encode()).unwrap(), state);
    Ok(())
}

#[test]
fn the_fuzz_corpus_is_understood_before_it_is_damaged() {
    for sql in CORPUS {
        let parsed = statement(sql);
        assert!(
            !matches!(
                parsed,
                Statement::Unclear { .. } | Statement::Write | Statement::Harmless
            ),
            "{sql}: {parsed:?}"
        );
    }
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn fuzzed_words_never_panic_the_parser(
        sql in select(CORPUS),
        damage in mutations(select(words(&CORPUS.join(" ")))),
        mode: u64,
    ) {
        follow_damaged(&mutated(&words(sql), &damage).join(" "), mode)?;
    }

    #[test]
    fn fuzzed_characters_never_panic_the_parser(
        sql in select(CORPUS),
        damage in mutations(select("'\"`\\/*!M-#().,;=+ \n\0é😀09exb".chars().collect::<Vec<_>>())),
        mode: u64,
    ) {
        follow_damaged(&String::from_iter(mutated(&sql.chars().collect::<Vec<_>>(), &damage)), mode)?;
    }
}

//! Schema changes, with the server as the judge of what each statement means.

use rand::RngExt;
use rand::seq::IndexedRandom;

use super::mirror::{Mirror, Site};
use super::samples::{Rng, seeded};

const START: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)";

fn random_clause(rng: &mut Rng, columns: &[String]) -> String {
    let types = [
        "TINYINT",
        "INT",
        "INT UNSIGNED",
        "BIGINT",
        "DECIMAL(6,2)",
        "DECIMAL(9,2)",
        "DECIMAL(9,4)",
        "DOUBLE",
        "CHAR(2)",
        "CHAR(6)",
        "VARCHAR(3)",
        "VARCHAR(9)",
        "VARCHAR(9) CHARSET latin1",
        "BINARY(3)",
        "VARBINARY(5)",
        "ENUM('7','12')",
        "ENUM('12','x','7')",
        "SET('7','12')",
        "SET('12','7')",
        "BIT(8)",
    ];
    let extras = [
        "",
        "",
        "NOT NULL",
        "DEFAULT '7'",
        "NOT NULL DEFAULT '12'",
        "DEFAULT NULL COMMENT 'first, after'",
    ];
    let mut any = |list: &[String]| list.choose(rng).unwrap().clone();
    let (old, other, new) = (
        any(columns),
        any(columns),
        any(&["a", "b", "c", "d", "e", "F", "g"].map(String::from)),
    );
    let place = any(&[
        String::new(),
        String::new(),
        "FIRST".to_owned(),
        format!("AFTER {other}"),
        format!("AFTER {new}"),
    ]);
    let definition = format!("{} {} {place}", types.choose(rng).unwrap(), extras.choose(rng).unwrap());
    match rng.random_range(0..12) {
        _ if old == "id" => format!("ADD {new} {definition}"),
        0..=2 => format!("ADD COLUMN {new} {definition}"),
        3 | 4 => format!("DROP {old}"),
        5 | 6 => format!("MODIFY {old} {definition}"),
        7 | 8 => format!("CHANGE {old} {new} {definition}"),
        9 => format!("RENAME COLUMN {old} TO {new}"),
        10 => format!("DEFAULT CHARSET = {}", ["latin1", "utf8mb4"].choose(rng).unwrap()),
        _ => format!("ADD INDEX ({old}), ALGORITHM = COPY"),
    }
}

pub async fn random_alterations_are_followed_without_the_catalog(site: &Site) {
    let (mut session, mut rng) = (site.database("random").await, seeded());
    session.execute(START).await.unwrap();
    let mut mirror = site.mirror("random").await;
    let mut done = 0;
    while done < 60 {
        let columns: Vec<_> = mirror
            .schema("t")
            .columns
            .iter()
            .map(|column| column.name.clone())
            .collect();
        let clauses: Vec<_> = (0..rng.random_range(1..4))
            .map(|_| random_clause(&mut rng, &columns))
            .collect();
        let alter = format!("ALTER TABLE t {}", clauses.join(", "));
        if session.execute(&alter).await.is_err() {
            continue;
        }
        mirror.assert_equal(&alter).await;
        assert_eq!(mirror.adoptions, 0, "{alter} on {columns:?}");
        done += 1;
        let schema = mirror.schema("t");
        let values = schema.columns.iter().map(|c| {
            if c.name == "id" {
                100 + done
            } else {
                [7, 12, 1234][done % 3]
            }
        });
        let values = values.map(|value| format!("'{value}'")).collect::<Vec<_>>().join(",");
        assert_eq!(
            mirror
                .follow(&mut session, &format!("INSERT IGNORE INTO t VALUES ({values})"))
                .await,
            0,
            "{alter}"
        );
    }
}

pub async fn a_constant_default_needs_no_repair(site: &Site) {
    let mut session = site.database("defaults").await;
    session
        .execute(&format!("{START}; SET time_zone = '+05:30'"))
        .await
        .unwrap();
    let mut mirror = site.mirror("defaults").await;
    let columns = "INT|INT NOT NULL|INT DEFAULT -7|INT DEFAULT '8'|INT DEFAULT (9)|BOOL NOT NULL DEFAULT TRUE|\
        BIGINT UNSIGNED DEFAULT 18446744073709551615|DECIMAL(6,2) DEFAULT 1.005|DECIMAL(6,2) NOT NULL|\
        DECIMAL(50,3) DEFAULT '-.5'|FLOAT DEFAULT 1.1|DOUBLE DEFAULT 1e-3|DOUBLE(5,2) DEFAULT 2.5|BIT DEFAULT b'1'|\
        BIT(12) DEFAULT 0x0102|BIT(12) NOT NULL|YEAR DEFAULT 2024|YEAR NOT NULL|CHAR(5) DEFAULT 'a  '|\
        VARCHAR(9) DEFAULT 'it''s \\\\ é'|VARCHAR(9) DEFAULT 0|VARCHAR(9) NOT NULL|TEXT NOT NULL|TEXT DEFAULT ('x')|\
        VARCHAR(9) CHARSET latin1 DEFAULT 'é'|BINARY(4) DEFAULT 'ab'|BINARY(2) NOT NULL|VARBINARY(4) DEFAULT X'00ff'|\
        ENUM('a','b') NOT NULL|ENUM('a','b') DEFAULT 'B'|SET('p','q') DEFAULT 'q,p'|SET('p') NOT NULL|\
        DATE DEFAULT '2024-2-9'|DATE DEFAULT 20240209|\
        DATETIME(3) DEFAULT '2024-02-09 01:02:03.5'|TIME(1) DEFAULT '-1:2:3'|\
        TIME NOT NULL|TIMESTAMP NULL|TIMESTAMP(2) NOT NULL DEFAULT '2024-02-09 01:02:03'|\
        JSON|JSON DEFAULT ('{\"a\":1}')";
    for (n, column) in columns.split('|').enumerate() {
        assert_eq!(
            mirror
                .follow(&mut session, &format!("ALTER TABLE t ADD c{n} {column}"))
                .await,
            0,
            "{column}"
        );
    }
}

pub async fn awkward_statements_need_no_repair(site: &Site) {
    let mut session = site.database("awkward").await;
    session.execute(START).await.unwrap();
    let mut mirror = site.mirror("awkward").await;
    let mut statements = vec![
        "/* ticket */ ALTER TABLE `m_awkward` . t -- why\n ADD (a INT, `b``c` INT, KEY (a)), /*!50000 ADD 1st INT, */ \
         /*!99999 ADD never INT, */ COMMENT = 'ADD x INT', ENGINE = InnoDB, ALTER v SET DEFAULT 3",
        "ALTER TABLE t RENAME COLUMN a TO v, RENAME COLUMN v TO a, ADD `key` INT CHECK (`key` IS NOT NULL OR TRUE)",
        "SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES,REAL_AS_FLOAT'; \
         ALTER TABLE \"t\" ADD \"名 称?:x\" VARCHAR(9) DEFAULT 'a\\', ADD r REAL; SET sql_mode = ''",
        "SET NAMES latin1; ALTER TABLE t ADD `é` ENUM('é') DEFAULT 'é'; SET NAMES utf8mb4",
        "CREATE UNIQUE INDEX u ON t (id, v); ALTER TABLE t RENAME INDEX u TO w; DROP INDEX w ON t; OPTIMIZE TABLE t",
        "ALTER TABLE t PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN (5), PARTITION q VALUES LESS THAN (500))",
        "ALTER TABLE t ADD PARTITION (PARTITION r VALUES LESS THAN (900))",
        "ALTER TABLE t REMOVE PARTITIONING",
        "CREATE TABLE l LIKE t; CREATE TABLE IF NOT EXISTS t (other INT); \
         CREATE TABLE s (PRIMARY KEY (id)) SELECT id, v FROM t",
        "CREATE VIEW view AS SELECT id FROM t; CREATE USER someone; DROP USER someone; FLUSH TABLES",
        "ALTER DATABASE CHARACTER SET latin1; \
         CREATE TABLE k (a VARCHAR(5) NOT NULL, b NATIONAL CHAR VARYING(3), UNIQUE (a))",
        "INSERT INTO k VALUES ('é', 'é'); RENAME TABLE k TO j; ALTER TABLE l RENAME TO _gone; DROP TABLE s; TRUNCATE t",
    ];
    statements.extend(match site.is_mariadb() {
        true => vec![
            "ALTER ONLINE TABLE IF EXISTS t NOWAIT ADD IF NOT EXISTS v TEXT, ADD COLUMN IF NOT EXISTS h INT INVISIBLE, \
             DROP IF EXISTS nothing, MODIFY IF EXISTS nothing INT /*M!100000 , ADD m INT */",
            "SET STATEMENT lock_wait_timeout = 9 FOR ALTER TABLE t ADD long_key TEXT, ADD UNIQUE (long_key)",
            "SET binlog_alter_two_phase = ON; ALTER TABLE t ADD late INT, ALGORITHM = COPY",
            "CREATE TABLE made (id INT, s DATE NOT NULL, e DATE NOT NULL, PERIOD FOR p (s, e), \
             PRIMARY KEY (id, p WITHOUT OVERLAPS))",
            "INSERT INTO made VALUES (1, '2020-01-01', '2030-01-01'); \
             DELETE FROM made FOR PORTION OF p FROM '2024-01-01' TO '2025-01-01'",
            "CREATE SEQUENCE seq; SELECT NEXTVAL(seq); ALTER TABLE t ADD SYSTEM VERSIONING",
            "SET system_versioning_alter_history = KEEP; ALTER TABLE t ADD later INT DEFAULT 4",
            "UPDATE t SET later = 5; DELETE FROM t WHERE id % 2 = 0; DELETE HISTORY FROM t",
        ],
        false => vec![
            "ALTER TABLE t ADD h INT INVISIBLE, ADD INDEX ((id + 1)), ALTER COLUMN v SET INVISIBLE /*M! , ADD m INT */",
            "ALTER TABLE t ADD after_hidden INT DEFAULT 3",
            "SET sql_generate_invisible_primary_key = ON; CREATE TABLE made (v INT); INSERT INTO made VALUES (1)",
        ],
    });
    for (n, sql) in statements.into_iter().enumerate() {
        let sql = format!("{sql}; INSERT INTO t (id) VALUES ({})", n + 10);
        assert_eq!(
            (mirror.follow(&mut session, &sql).await, mirror.adoptions),
            (0, 0),
            "{sql}"
        );
    }
    assert_eq!(mirror.names(), ["j", "made", "t"]);
    assert_eq!(
        site.mirror("awkward").await.names(),
        mirror.names(),
        "a fresh start passes over views and sequences"
    );
}

pub async fn changes_with_no_row_events_are_repaired(site: &Site) {
    let mut session = site.database("unlogged").await;
    session
        .execute(&format!("{START}; CREATE TABLE bystander (id INT PRIMARY KEY)"))
        .await
        .unwrap();
    let mut mirror = site.mirror("unlogged").await;
    let statements = [
        "ALTER TABLE t ADD made TIMESTAMP(6) DEFAULT CURRENT_TIMESTAMP(6)",
        "ALTER TABLE t ADD g INT AS (v * 2) STORED, ADD h INT AS (v + 1) VIRTUAL",
        "ALTER TABLE t MODIFY g INT AS (v * 3) STORED",
        "ALTER TABLE t DROP g, DROP h, MODIFY v DECIMAL(6,2)",
        "ALTER TABLE t PARTITION BY RANGE (id) (PARTITION p VALUES LESS THAN (2), \
         PARTITION q VALUES LESS THAN MAXVALUE); \
         ALTER TABLE t TRUNCATE PARTITION p",
        "CREATE TABLE _x LIKE t; ALTER TABLE _x REMOVE PARTITIONING; INSERT INTO _x (id) VALUES (1); \
         ALTER TABLE t EXCHANGE PARTITION p WITH TABLE _x",
        "CREATE TABLE _new LIKE t; ALTER TABLE _new ADD c INT DEFAULT 1 FIRST; \
         INSERT INTO _new (id, v) SELECT id, v FROM t; \
         RENAME TABLE t TO _old, _new TO t; DROP TABLE _old; INSERT INTO t (id) VALUES (3)",
        "SET sql_log_bin = 0; ALTER TABLE t ADD unseen DATE FIRST; SET sql_log_bin = 1; INSERT INTO t (id) VALUES (4)",
    ];
    for sql in statements {
        assert_eq!(mirror.follow(&mut session, sql).await, 1, "{sql}");
        assert_eq!(
            mirror.follow(&mut session, "UPDATE t SET v = v + 1").await,
            0,
            "after {sql}"
        );
    }
}

pub async fn a_one_digit_integer_is_a_boolean_only_on_request(site: &Site) {
    let mut session = site.database("flags").await;
    session
        .execute("CREATE TABLE t (id TINYINT(1) PRIMARY KEY, v TINYINT(1))")
        .await
        .unwrap();
    let source = site.source("flags", "reader", "treat-tinyint1-as-boolean.enabled: true");
    let mut mirror = Mirror::open(site, source, None).await;

    mirror.follow(&mut session, "INSERT INTO t VALUES (2, 0), (3, 5)").await;
    assert_eq!(mirror.show("t"), "2,0 3,1");
    mirror.follow(&mut session, "ALTER TABLE t MODIFY v INT").await;
    assert_eq!(mirror.show("t"), "2,0 3,5");
}

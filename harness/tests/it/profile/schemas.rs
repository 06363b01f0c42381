//! A profile keeps the definitions that decide a pipeline's verdict, and none of the data in them.

use super::{assert_mentions, read_scenario, read_scenario_text, run_profile, run_scenario};
use crate::fixture::PipelineFixture;
use crate::support::SourceKind;

/// Every constant has the word `private` or the digits 7777.
const MYSQL_TABLES: &str = "
    CREATE TABLE branch (
      branch_id TINYINT UNSIGNED PRIMARY KEY AUTO_INCREMENT, head_id SMALLINT UNSIGNED,
      city VARCHAR(30) CHARACTER SET latin1 NOT NULL DEFAULT 'private' COMMENT 'private', site POINT NOT NULL);
    CREATE TABLE member (
      member_id SMALLINT UNSIGNED PRIMARY KEY AUTO_INCREMENT, branch_id TINYINT UNSIGNED NOT NULL, active BOOL NOT NULL,
      email VARCHAR(50) COLLATE utf8mb4_bin, points INT CHECK (points < 7777), bonus INT AS (points + 7777) STORED,
      settings JSON, changed TIMESTAMP(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3),
      FOREIGN KEY (branch_id) REFERENCES branch (branch_id) ON UPDATE CASCADE);
    ALTER TABLE branch ADD FOREIGN KEY (head_id) REFERENCES member (member_id) ON DELETE SET NULL;
    CREATE TABLE voucher (code CHAR(4) NOT NULL, member_id SMALLINT UNSIGNED, UNIQUE (code),
      FOREIGN KEY (member_id) REFERENCES member (member_id) ON DELETE CASCADE);
    CREATE TABLE visit (id INT, day DATE, PRIMARY KEY (id, day))
      PARTITION BY RANGE (id) (PARTITION private_low VALUES LESS THAN (7777), PARTITION high VALUES LESS THAN MAXVALUE);
    INSERT INTO branch VALUES (1, NULL, 'private', POINT(7777, 1));
    INSERT INTO member (member_id, branch_id, active, email) VALUES (1, 1, 1, 'private'), (2, 1, 0, NULL);
    INSERT INTO voucher VALUES ('7777', 1)";
const POSTGRES_TABLES: &str = "
    CREATE TYPE tier AS ENUM ('private_a', 'private_b');
    CREATE DOMAIN score AS int CHECK (VALUE < 7777);
    CREATE TABLE member (
      member_id smallserial PRIMARY KEY, branch_id smallint, active bool NOT NULL, tier tier DEFAULT 'private_a',
      email varchar(50) COLLATE \"C\" DEFAULT 'private', points score, bonus int GENERATED ALWAYS AS (points + 7777) STORED,
      words tsvector NOT NULL, tags text[], changed timestamptz NOT NULL DEFAULT now());
    ALTER TABLE member REPLICA IDENTITY FULL;
    CREATE TABLE voucher (code char(4) NOT NULL, member_id smallint REFERENCES member ON DELETE CASCADE);
    CREATE UNIQUE INDEX voucher_code ON voucher (code);
    ALTER TABLE voucher REPLICA IDENTITY USING INDEX voucher_code;
    CREATE TABLE visit (id int GENERATED ALWAYS AS IDENTITY, day date, PRIMARY KEY (id, day)) PARTITION BY RANGE (id);
    CREATE TABLE visit_low PARTITION OF visit FOR VALUES FROM (0) TO (7777);
    CREATE TABLE visit_high PARTITION OF visit DEFAULT;
    CREATE TABLE host (address inet PRIMARY KEY, is_default bool UNIQUE);
    INSERT INTO host VALUES ('10.0.0.1');
    INSERT INTO member (active, words) VALUES (true, 'private'), (false, 'private');
    INSERT INTO voucher VALUES ('7777', 1)";

const MYSQL_CLAUSES: [&str; 9] = [
    "PRIMARY KEY (`member_id`)",
    "`code` char(4) NOT NULL",
    "UNIQUE KEY (`code`)",
    "COLLATE `latin1_swedish_ci` NOT NULL",
    "`bonus` int",
    "`settings` json NULL",
    "DEFAULT CURRENT_TIMESTAMP(3) ON UPDATE CURRENT_TIMESTAMP(3)",
    "REFERENCES `member` (`member_id`) ON DELETE SET NULL ON UPDATE RESTRICT",
    "PARTITION BY KEY (`id`) PARTITIONS 2",
];
const POSTGRES_CLAUSES: [&str; 8] = [
    r#""member_id" smallserial NOT NULL"#,
    r#"COLLATE "C""#,
    r#""bonus" integer GENERATED ALWAYS AS ("points") STORED"#,
    r#"ALTER TABLE "member" REPLICA IDENTITY FULL"#,
    r#"ALTER TABLE "visit_low" REPLICA IDENTITY DEFAULT"#,
    r#"ALTER TABLE "voucher" REPLICA IDENTITY USING INDEX"#,
    r#"REFERENCES "member" ("member_id") ON DELETE CASCADE"#,
    r#"CREATE TABLE "visit_low" PARTITION OF "visit""#,
];

async fn profile_tables(kind: SourceKind, name: &str) -> PipelineFixture<'static> {
    let is_postgres = kind.engine() == cdcbench::engine::Engine::Postgres;
    let mut fixture =
        PipelineFixture::create(kind, name, if is_postgres { POSTGRES_TABLES } else { MYSQL_TABLES }).await;
    let writes = [
        "UPDATE member SET points = 1",
        "UPDATE voucher SET member_id = 2",
        "INSERT INTO voucher VALUES ('b', 1)",
        if is_postgres {
            "INSERT INTO visit (day) VALUES (now())"
        } else {
            "INSERT INTO visit VALUES (1, now())"
        },
    ];
    run_profile(&mut fixture, "pipeline.yaml", &writes.map(str::to_owned))
        .await
        .exits(0);
    fixture
}

#[tokio::test(flavor = "multi_thread")]
async fn a_profile_keeps_keys_partitions_and_column_traits_and_no_constant() {
    // `run_profile` cannot make PostgreSQL 13 publish its counters, so that release has a test of its own.
    for kind in SourceKind::ALL
        .into_iter()
        .filter(|kind| *kind != SourceKind::Postgres13)
    {
        let fixture = profile_tables(kind, "profile_traits").await;
        let scenario = read_scenario(&fixture);
        let setup_steps = scenario["setup"].as_array().unwrap();
        let setup_sql: String = setup_steps.iter().map(|step| step["sql"].as_str().unwrap()).collect();
        let expected_clauses: &[&str] = match kind {
            SourceKind::Mariadb | SourceKind::Mysql => &MYSQL_CLAUSES,
            SourceKind::Postgres | SourceKind::Postgres13 | SourceKind::Postgres18 => &POSTGRES_CLAUSES,
        };
        for clause in expected_clauses {
            assert!(
                setup_sql.contains(clause),
                "{kind:?}: expected `{clause}` in:\n{setup_sql}"
            );
        }
        assert!(
            !setup_sql.contains("7777") && !setup_sql.contains("cdcbench_id"),
            "{setup_sql}"
        );
        assert!(!read_scenario_text(&fixture).contains("private"), "{scenario}");
        // The same kind of server accepts the DDL.
        PipelineFixture::create(kind, "profile_traits_copy", &setup_sql).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_projection_that_keeps_a_smallint_key_passes_on_the_profile() {
    for kind in [SourceKind::Mariadb, SourceKind::Postgres] {
        let fixture = profile_tables(kind, "profile_projection").await;
        let rule = "{source-table: profile_projection.member, projection: 'member_id, branch_id, active'}";
        fixture.configure("", "", &format!("transform: [{rule}]"));
        fixture.run(&["--plan"]).await.exits(0);
        run_scenario(&fixture, "45s").await.exits(0);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_keyless_table_fails_on_the_profile_as_on_the_database() {
    let tables =
        "CREATE TABLE account (id int PRIMARY KEY, balance int); CREATE TABLE journal (account int, delta int);
                  INSERT INTO account VALUES (1, 0)";
    let mut fixture = PipelineFixture::create(SourceKind::Postgres, "profile_keyless", tables).await;
    let writes = ["UPDATE account SET balance = 5; INSERT INTO journal VALUES (1, 5)".to_owned()];
    run_profile(&mut fixture, "pipeline.yaml", &writes).await.exits(0);

    assert_mentions(fixture.run(&["--plan"]).await.exits(1), &["journal", "key"]);
    assert_mentions(run_scenario(&fixture, "45s").await.exits(1), &["journal", "key"]);
}

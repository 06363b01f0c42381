//! A scenario's statement that loses a deadlock.

use cdcbench::engine::Engine;

use crate::fixture::PipelineFixture;
use crate::support::SourceKind;

/// Each makes every other INSERT into `t` fail with the SQLSTATE of a deadlock, starting with the first.
const MARIADB_SETUP: &str = "CREATE TABLE t (id INT PRIMARY KEY);
    CREATE TRIGGER fail BEFORE INSERT ON t FOR EACH ROW BEGIN
      SET @attempts = COALESCE(@attempts, 0) + 1; IF @attempts % 2 = 1 THEN SIGNAL SQLSTATE '40001'; END IF;
    END";
const POSTGRES_SETUP: &str = "CREATE TABLE t (id INT PRIMARY KEY); CREATE SEQUENCE attempts;
    CREATE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      IF nextval('attempts') % 2 = 1 THEN RAISE deadlock_detected; END IF; RETURN NEW;
    END $$;
    CREATE TRIGGER fail BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION fail()";

#[tokio::test]
async fn a_deadlock_victim_is_repeated_only_outside_a_transaction() {
    for kind in [SourceKind::Mariadb, SourceKind::Postgres] {
        let setup = if kind.engine() == Engine::Postgres {
            POSTGRES_SETUP
        } else {
            MARIADB_SETUP
        };
        let fixture = PipelineFixture::create(kind, "isolation_deadlock", setup).await;
        // An `alongside` statement is the first of its session.
        let mut session = fixture
            .up
            .server(fixture.engine)
            .connect(Some(&fixture.name))
            .await
            .unwrap();

        session
            .execute_with_deadlock_retry("INSERT INTO t VALUES (1)")
            .await
            .unwrap();
        session.execute("BEGIN").await.unwrap();
        let error = session
            .execute_with_deadlock_retry("INSERT INTO t VALUES (2)")
            .await
            .unwrap_err();
        session.execute("ROLLBACK").await.unwrap();

        assert!(error.is_deadlock(), "{error}");
        assert_eq!(session.value("SELECT count(*) FROM t").await.unwrap(), "1");
    }
}

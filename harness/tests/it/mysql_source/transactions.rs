//! Transactions that do not simply commit, and changes that the log tells only in part.

use super::mirror::Site;

const START: &str = "CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)";

pub async fn only_what_commits_is_delivered(site: &Site) {
    let mut session = site.database("commits").await;
    session
        .execute(&format!("{START}; CREATE TABLE u (id INT PRIMARY KEY) ENGINE = MyISAM"))
        .await
        .unwrap();
    session
        .execute("XA START 'early'; INSERT INTO t VALUES (9, 90); XA END 'early'; XA PREPARE 'early'")
        .await
        .unwrap();
    let mut mirror = site.mirror("commits").await;
    assert_eq!(
        mirror.follow(&mut session, "XA COMMIT 'early'").await,
        2,
        "its rows came before the stream began"
    );
    let cases = [
        (
            "BEGIN; INSERT INTO u VALUES (1); UPDATE t SET v = 1; SAVEPOINT `a b`; INSERT INTO t VALUES (3, 30); \
             SAVEPOINT later; DELETE FROM t; ROLLBACK TO `A B`; DELETE FROM t WHERE id = 9; COMMIT",
            "1,1 2,1",
        ),
        ("BEGIN; INSERT INTO u VALUES (2); DELETE FROM t; ROLLBACK", "1,1 2,1"),
        (
            "XA START 'x'; INSERT INTO t VALUES (3, 30); XA END 'x'; XA PREPARE 'x'",
            "1,1 2,1",
        ),
        ("XA ROLLBACK 'x'", "1,1 2,1"),
        (
            "XA START 'x', 'b', 7; INSERT INTO t VALUES (4, 40); XA END 'x', 'b', 7; XA PREPARE 'x', 'b', 7",
            "1,1 2,1",
        ),
        ("XA COMMIT 'x', 'b', 7", "1,1 2,1 4,40"),
        (
            "XA START 'y'; DELETE FROM t WHERE id = 1; XA END 'y'; XA COMMIT 'y' ONE PHASE",
            "2,1 4,40",
        ),
    ];
    for (sql, rows) in cases {
        assert_eq!(
            (mirror.follow(&mut session, sql).await, mirror.show("t").as_str()),
            (0, rows),
            "{sql}"
        );
    }
    assert_eq!(mirror.show("u"), "1 2");
}

pub async fn short_images_and_statements_converge(site: &Site) {
    let mut session = site.database("images").await;
    let setup = "CREATE TABLE t (id INT PRIMARY KEY DEFAULT 50, v INT DEFAULT 5, b TEXT, j JSON); \
                 INSERT INTO t VALUES (1, 10, 'b', JSON_OBJECT('a', 1, 'long', REPEAT('x', 200))), (2, 20, 'c', NULL)";
    session.execute(setup).await.unwrap();
    let mut mirror = site.mirror("images").await;
    let partial = if site.is_mariadb() {
        ""
    } else {
        "SET binlog_row_value_options = PARTIAL_JSON;"
    };
    for image in ["MINIMAL", "NOBLOB", "FULL"] {
        let sql = format!(
            "SET binlog_row_image = {image}; {partial} UPDATE t SET v = v + 1; \
             UPDATE t SET id = id + 10 ORDER BY id DESC; \
             UPDATE t SET j = JSON_SET(j, '$.a', v); INSERT INTO t (id) VALUES (3), (4); DELETE FROM t WHERE id = 4"
        );
        assert_eq!(mirror.follow(&mut session, &sql).await, 0, "{image}");
    }
    let unnamed = "SET binlog_row_image = MINIMAL; INSERT INTO t (v) VALUES (1); SET binlog_row_image = FULL";
    assert_eq!(mirror.follow(&mut session, unnamed).await, 1);
    let through_a_trigger = "CREATE TABLE _log (n INT); \
                             CREATE TRIGGER bump AFTER INSERT ON _log FOR EACH ROW UPDATE t SET v = 0; \
                             SET binlog_format = STATEMENT; INSERT INTO _log VALUES (1)";
    assert_eq!(mirror.follow(&mut session, through_a_trigger).await, 1);
}

pub async fn cascades_reach_the_children(site: &Site) {
    let mut session = site.database("cascades").await;
    let setup = "CREATE TABLE _top (id INT PRIMARY KEY); INSERT INTO _top VALUES (1), (2); \
        CREATE TABLE t (id INT PRIMARY KEY, v INT, top INT, FOREIGN KEY (top) REFERENCES _top (id) ON DELETE CASCADE); \
        INSERT INTO t VALUES (1, 0, 1), (2, 0, 1), (3, 0, 1), (4, 0, 2); \
        CREATE TABLE gone (id INT PRIMARY KEY, p INT, \
        FOREIGN KEY (p) REFERENCES t (id) ON DELETE CASCADE ON UPDATE CASCADE); \
        INSERT INTO gone SELECT id, id FROM t";
    session.execute(setup).await.unwrap();
    let mut mirror = site.mirror("cascades").await;
    let cases = [
        (
            "CREATE TABLE kept (id INT PRIMARY KEY, p INT); INSERT INTO kept SELECT id, id FROM t",
            0,
        ),
        (
            "ALTER TABLE kept ADD FOREIGN KEY (p) REFERENCES t (id) ON DELETE SET NULL ON UPDATE SET NULL",
            0,
        ),
        (
            "UPDATE t SET v = 1; DELETE FROM t WHERE id = 1; UPDATE t SET id = 20 WHERE id = 2",
            0,
        ),
        (
            "ALTER TABLE t RENAME COLUMN id TO n; RENAME TABLE t TO u; DELETE FROM u WHERE n = 3",
            0,
        ),
        ("DELETE FROM _top WHERE id = 2", 2),
    ];
    for (sql, repairs) in cases {
        assert_eq!(mirror.follow(&mut session, sql).await, repairs, "{sql}");
    }
    assert_eq!(
        (mirror.show("gone").as_str(), mirror.show("kept").as_str()),
        ("2,20", "1,NULL 2,NULL 3,NULL 4,NULL")
    );
}

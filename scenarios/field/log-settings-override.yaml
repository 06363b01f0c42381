name: log-settings-override
description: Writes from a session that logs short row images, JSON edits or statements all arrive.
source: [mariadb, mysql]
setup:
  - sql: |
      CREATE TABLE t (id INT PRIMARY KEY, v INT);
      INSERT INTO t VALUES (1, 10), (2, 20);
      CREATE TABLE u (id INT PRIMARY KEY, n INT DEFAULT 5, doc JSON, note TEXT);
      INSERT INTO u VALUES (1, 1, JSON_OBJECT('a', 1, 'pad', REPEAT('x', 200)), 'kept'), (2, 2, NULL, 'too');
steps:
  - sql: |
      SET binlog_row_image = MINIMAL;
      UPDATE t SET v = 11 WHERE id = 1;
      UPDATE u SET id = 3 WHERE id = 2;
      INSERT INTO u (id) VALUES (4), (5);
      DELETE FROM u WHERE id = 5;
      SET binlog_row_image = NOBLOB;
      UPDATE u SET n = n + 1;
      SET binlog_row_image = FULL;
  - check
  - sql:
      mariadb: |
        UPDATE u SET doc = JSON_SET(doc, '$.a', 2);
      mysql: |
        SET binlog_row_value_options = PARTIAL_JSON;
        UPDATE u SET doc = JSON_SET(doc, '$.a', 2);
  - check
  - sql: |
      SET binlog_format = STATEMENT;
      UPDATE t SET v = v + 1;
      DELETE u FROM u JOIN t USING (id);

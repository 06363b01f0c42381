name: idle-source
description: >
  While only other tables are written the position keeps moving, so purging the old log costs no repair, and a last
  lone row needs nothing to push it through.
source: [mariadb, mysql, postgres]
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
  - sql: |
      CREATE TABLE elsewhere (id INT PRIMARY KEY, filler TEXT);
      INSERT INTO elsewhere VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
pipeline:
  source:
    tables.exclude: \.*.elsewhere
steps:
  - sql: UPDATE t SET v = 11 WHERE id = 1
  - sql: |
      UPDATE elsewhere SET filler = REPEAT('w', 60000);
      UPDATE elsewhere SET filler = REPEAT('x', 60000);
      INSERT INTO elsewhere SELECT id + 4, filler FROM elsewhere;
  - wait: 3s
  - pipeline: kill
  - wait: 100ms
    during:
      - {source: purge-log}
  - pipeline: start
  - sql: INSERT INTO t VALUES (3, 30)
expect: {repairs: 0}

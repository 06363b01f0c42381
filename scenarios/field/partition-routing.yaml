name: partition-routing
description: >
  Partitions arrive as one table, with rows that move between them, partitions made on the way, and one whose columns
  are in another order. None of it needs a repair.
source: postgres
setup:
  - sql: |
      CREATE TABLE u (id int PRIMARY KEY, a int, b text) PARTITION BY RANGE (id);
      CREATE TABLE u0 PARTITION OF u FOR VALUES FROM (0) TO (10);
      CREATE TABLE backwards (b text, a int, id int NOT NULL);
      ALTER TABLE u ATTACH PARTITION backwards FOR VALUES FROM (10) TO (20);
      INSERT INTO u VALUES (1, 2, 'x'), (11, 12, 'y');
steps:
  - sql: |
      CREATE TABLE u1 PARTITION OF u DEFAULT;
      UPDATE u SET id = 50 WHERE id = 1;
      INSERT INTO u VALUES (12, 13, 'z');
  - check
  - sql: |
      CREATE TABLE u2 PARTITION OF u FOR VALUES FROM (20) TO (30) PARTITION BY HASH (id);
      CREATE TABLE u2a PARTITION OF u2 FOR VALUES WITH (MODULUS 1, REMAINDER 0);
      UPDATE u SET id = 21 WHERE id = 11;
      ALTER TABLE u ADD c int DEFAULT 7;
      UPDATE u SET c = 8 WHERE id = 12;
expect: {repairs: 0}

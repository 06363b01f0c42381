name: stream-largeint-and-milliseconds
description: >
  Claim: LARGEINT needs strings, and DATETIME can lose milliseconds. Values that are sent as strings into LARGEINT and
  DATETIME(3) must arrive exact, and the job must stop at milliseconds for a DATETIME without a precision.
source: mariadb
requires: flink-stream
setup:
  - sql: |
      CREATE TABLE exact (id BIGINT UNSIGNED PRIMARY KEY, paid DATETIME(3));
      CREATE TABLE coarse (id INT PRIMARY KEY, paid DATETIME(3));
      INSERT INTO exact VALUES (18446744073709551615, '2024-02-29 01:02:03.456'), (9007199254740993, NULL);
      INSERT INTO coarse VALUES (1, '2024-02-29 01:02:03');
  - target_sql: >
      CREATE TABLE coarse (id INT, paid DATETIME) UNIQUE KEY(id) DISTRIBUTED BY HASH(id) BUCKETS 1
      PROPERTIES ('replication_num' = '1')
steps:
  - sql: INSERT INTO coarse VALUES (2, '2024-02-29 01:02:03.456')
expect: {outcome: stopped, stop_at_step: 1, stop_mentions: [paid, datetime]}

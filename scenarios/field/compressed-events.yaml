name: compressed-events
description: Compressed events, columns and transactions are read like any others.
source: [mariadb, mysql]
source_settings:
  mariadb: {log_bin_compress: "ON", log_bin_compress_min_len: 64}
  mysql: {binlog_transaction_compression: "ON"}
setup:
  - sql:
      mariadb: |
        CREATE TABLE u (id INT PRIMARY KEY, s TEXT, packed TEXT COMPRESSED, short VARCHAR(300) COMPRESSED);
      mysql: |
        CREATE TABLE u (id INT PRIMARY KEY, s TEXT, packed TEXT, short VARCHAR(300));
  - sql: |
      INSERT INTO u VALUES (9, 'z', REPEAT('é', 999), '');
steps:
  - sql: |
      INSERT INTO u VALUES (1, 'a', 'a', 'a');
      INSERT INTO u VALUES (2, REPEAT('b', 999), REPEAT('c', 999), REPEAT('d', 300)), (3, REPEAT('e', 999), '', NULL);
      UPDATE u SET s = REPEAT('f', 999) WHERE id = 9;
      DELETE FROM u WHERE id = 3;
      ALTER TABLE u ADD c INT DEFAULT 1 COMMENT 'long enough for the statement itself to be compressed';
      INSERT INTO u (id) VALUES (4);
expect:
  repairs: 0

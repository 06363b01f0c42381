name: binary-padding
description: A binary key names the same row in the binlog, which drops its trailing zero bytes, as in the snapshot.
source: [mariadb, mysql]
setup:
  - sql: |
      CREATE TABLE u (k BINARY(4) PRIMARY KEY, v INT);
      INSERT INTO u VALUES (X'FE01', 1), (X'00', 2), (X'4120', 3);
  - sql:
      mariadb: |
        CREATE TABLE ids (k UUID PRIMARY KEY, four INET4, six INET6);
        INSERT INTO ids VALUES ('123e4567-e89b-12d3-a456-426655440000', '10.0.0.0', '2001:db8::'), (UUID(), NULL, '::');
      mysql: |
        CREATE TABLE ids (k BINARY(16) PRIMARY KEY, four BINARY(4), six BINARY(16));
        INSERT INTO ids VALUES (UUID_TO_BIN('123e4567-e89b-12d3-a456-426655440000'), X'0A', X'20010DB8');
steps:
  - check
  - sql: |
      DELETE FROM u WHERE v = 1;
      UPDATE u SET v = v + 10;
      UPDATE ids SET four = NULL WHERE four IS NOT NULL;
expect:
  repairs: 0

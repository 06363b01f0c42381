name: legacy-charsets
description: Each column is decoded in its own character set, as the server would decode it.
source: [mariadb, mysql]
setup:
  - sql: |
      CREATE TABLE copied (
          id INT PRIMARY KEY, a TEXT CHARSET latin1, b TEXT CHARSET gbk, c VARCHAR(9) CHARSET sjis, d CHAR(9) CHARSET utf16,
          e VARCHAR(9) CHARSET cp850, f VARCHAR(9) CHARSET ujis
      );
      CREATE TABLE streamed LIKE copied;
      INSERT IGNORE INTO copied VALUES
          (1, X'80E981', X'D6D0', X'5C82A0B1', X'D83DDE000020', X'82D5', X'8FB0A18EB1A4A2');
steps:
  - check
  - sql: |
      INSERT INTO streamed SELECT * FROM copied;
  - check
  - sql: |
      ALTER TABLE streamed CONVERT TO CHARACTER SET utf8mb4;
      INSERT INTO streamed (id, a) VALUES (2, X'F09F9880');

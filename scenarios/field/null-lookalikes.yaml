name: null-lookalikes
description: NULL, the empty string and text that looks like either stay apart, and NULL never becomes the default.
source: [mariadb, mysql, postgres]
setup:
  - sql: CREATE TABLE u (id INT PRIMARY KEY, s VARCHAR(20) DEFAULT 'default')
  - sql:
      mariadb: |
        INSERT INTO u VALUES (1, NULL), (2, ''), (3, 'NULL'), (4, '\\N'), (5, '\t'), (6, 'a\r'), (7, 'null'), (8, ' '),
          (9, '"\n,\\');
      postgres: |
        INSERT INTO u VALUES (1, NULL), (2, ''), (3, 'NULL'), (4, E'\\N'), (5, E'\t'), (6, E'a\r'), (7, 'null'), (8, ' '),
          (9, E'"\n,\\');
steps:
  - sql: INSERT INTO u SELECT id + 10, s FROM u
  - check
  # The new column has a default in Doris too, which an explicit NULL must not take.
  - sql: |
      ALTER TABLE u ADD added VARCHAR(20) DEFAULT 'default';
      UPDATE u SET added = s WHERE id > 10;

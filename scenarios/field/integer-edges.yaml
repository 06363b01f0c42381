name: integer-edges
description: Unsigned, three-byte, year, one-digit and bit values keep their meaning on both paths.
source: [mariadb, mysql]
setup:
  - sql: |
      CREATE TABLE copied (id BIGINT UNSIGNED PRIMARY KEY, y YEAR, m MEDIUMINT, n INT UNSIGNED, f TINYINT(1), b BIT(64));
      CREATE TABLE streamed LIKE copied;
      INSERT IGNORE INTO copied VALUES
          (~0, 0, -1, 4294967295, 5, ~0),
          (1 << 63, 2155, -8388608, 2147483648, -128, 1 << 63),
          (0, 1901, 8388607, 0, 0, 258);
steps:
  - check
  - sql: |
      INSERT INTO streamed SELECT * FROM copied;
  - check
  - sql: |
      UPDATE copied SET f = 2 WHERE id = ~0;
      DELETE FROM copied WHERE id = 1 << 63;
expect:
  repairs: 0

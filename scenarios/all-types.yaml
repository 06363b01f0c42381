name: all-types
description: Every column type, at its edges, arrives the same through the snapshot and through the stream.
source: [mariadb, mysql, postgres]
setup:
  - sql_file: {mariadb: sql/all-types.mariadb.sql, postgres: sql/all-types.postgres.sql}
steps:
  - check
  - sql_file: {mariadb: sql/all-types-changes.mariadb.sql, postgres: sql/all-types-changes.postgres.sql}

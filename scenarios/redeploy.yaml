name: redeploy
description: >
  The pipeline is stopped and resumes with another file. What was written meanwhile arrives, a table that is new to
  the file is copied, and a new rule also applies to the rows that were there before it.
source: [mariadb, mysql, postgres]
tables:
  - {name: orders, preset: orders, rows: 5000}
setup:
  - sql: |
      CREATE TABLE regions (id INT PRIMARY KEY, name VARCHAR(20), is_open INT);
      INSERT INTO regions VALUES (1, 'north', 1), (2, 'south', 0);
pipeline:
  route:
    - {source-table: '\.*.orders', sink-table: ods.orders}
steps:
  - load: {rate: 500, for: 3s}
  - pipeline: stop
  - sql: |
      UPDATE orders SET note = 'while stopped' WHERE id % 5 = 0;
      CREATE TABLE depots (id INT PRIMARY KEY, region INT);
      INSERT INTO depots VALUES (1, 1), (2, 2);
  - redeploy:
      set: {sink.buffer-flush.interval: 2s}
      pipeline:
        route:
          - {source-table: '\.*.orders', sink-table: ods.orders}
          - {source-table: '\.*.orders', sink-table: archive.orders}
        transform:
          - {source-table: '\.*.regions', projection: '\*, UPPER(name) AS label', filter: is_open = 1}
  - load: {rate: 500, for: 4s}
    during:
      - {at: 2s, kill: pipeline, restart_after: 500ms}

name: time-zones-and-dst
description: >
  With the source and the pipeline in different zones, the two instants of a repeated hour stay an hour apart, and a
  zoneless time that New York skips is unchanged.
source: [mariadb, mysql, postgres]
source_settings:
  mariadb: {default_time_zone: "-05:00"}
  postgres: {timezone: America/New_York, datestyle: "German, DMY"}
pipeline:
  pipeline: {local-time-zone: Asia/Kolkata}
setup:
  - sql:
      mariadb: |
        CREATE TABLE u (id INT PRIMARY KEY, instant TIMESTAMP(6) NULL, wall DATETIME(6));
        SET time_zone = '-04:00';
        INSERT INTO u VALUES (1, '2024-11-03 01:30:00', '2024-03-10 02:30:00.000001');
        SET time_zone = '-05:00';
        INSERT INTO u VALUES (2, '2024-11-03 01:30:00', '2024-11-03 01:30:00');
      postgres: |
        CREATE TABLE u (id int PRIMARY KEY, instant timestamptz, wall timestamp);
        INSERT INTO u VALUES (1, '2024-11-03 01:30:00-04', '2024-03-10 02:30:00.000001');
        INSERT INTO u VALUES (2, '2024-11-03 01:30:00-05', '2024-11-03 01:30:00');
steps:
  - sql: INSERT INTO u SELECT id + 10, instant, wall FROM u

name: enum-set-labels
description: ENUM and SET values arrive as the labels that they had when they were written.
source: [mariadb, mysql]
setup:
  - sql: |
      SET NAMES utf8mb4, sql_mode = '';
      CREATE TABLE copied (id INT PRIMARY KEY, e ENUM('x', 'y'), s SET('p', 'q'), face ENUM('it''s', '😀'));
      CREATE TABLE streamed LIKE copied;
      INSERT IGNORE INTO copied VALUES
          (1, 'y', 'q,p', '😀'),
          (2, 'bad', '', 'it''s');
steps:
  - check
  - sql: |
      SET NAMES utf8mb4, sql_mode = '';
      INSERT INTO streamed SELECT * FROM copied;
  - check
  - sql: |
      ALTER TABLE streamed MODIFY e ENUM('w', 'x', 'y');
      INSERT INTO streamed VALUES (3, 'y', 'q', NULL);
      ALTER TABLE copied MODIFY s SET('q', 'r', 'p');
      INSERT INTO copied VALUES (3, 'x', 'p,r', '😀');

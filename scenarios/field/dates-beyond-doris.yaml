name: dates-beyond-doris
description: A date that Doris cannot hold stops the pipeline by name, rather than turning into NULL or another date.
source: postgres
setup:
  - sql: CREATE TABLE u (id int PRIMARY KEY, due date); INSERT INTO u VALUES (1, '0001-01-01'), (2, '9999-12-31')
steps:
  - sql: INSERT INTO u VALUES (3, '0044-03-15 BC'), (4, 'infinity')
expect: {outcome: stopped, stop_mentions: [.u, due]}

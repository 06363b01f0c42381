name: non-finite-floats
description: NaN and infinities arrive in Doris 4, and stop the pipeline by name on older releases, which cannot load them.
source: postgres
setup:
  - sql: |
      CREATE TABLE u (id int PRIMARY KEY, ratio real, total double precision);
      INSERT INTO u VALUES (1, 0.5, 1e308)
steps:
  - sql: INSERT INTO u VALUES (2, 'NaN', 'Infinity'), (3, '-Infinity', 'NaN')
expect: {outcome: stopped, stop_before_doris: 4, stop_mentions: [.u, ratio]}

name: doris-backpressure
description: >
  The pipeline backs off and catches up, dropping no load, when Doris refuses loads, leaves their outcome in doubt, or
  forgets its labels and tombstones.
source: [mariadb, mysql, postgres]
tables:
  - {name: orders, preset: orders, rows: 10000}
steps:
  - load: {name: refused, rate: 1000, for: 20s}
    during:
      - {at: 1s, doris: compaction-held, for: 4s}
      - {at: 6s, doris: too-many-versions, for: 4s}
      - {at: 14s, doris: txn-limit, times: 3}
  - load: {name: in doubt, rate: 1000, for: 20s}
    during:
      - {at: 1s, doris: publish-timeout, times: 2}
      - {at: 4s, doris: lost-reply, times: 1}
      - {at: 7s, doris: hidden-commit, times: 1}
      - {at: 10s, doris: retried-begin, times: 1}
      - {at: 13s, doris: stuck-prepare, times: 1}
      - {at: 16s, when: before-reply, doris: expire-labels}
      - {at: 17s, doris: remove-tombstones}
expect:
  repairs: 0

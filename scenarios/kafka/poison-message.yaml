name: poison-message
description: A message of malformed JSON stops the consumer, which names its topic, partition and offset.
source: [mariadb, mysql, postgres]
requires: kafka
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
steps:
  - sql: INSERT INTO t VALUES (3, 30), (4, 40), (5, 50), (6, 60), (7, 70), (8, 80)
    during:
      - {kafka: poison}
  - wait: 2s
  # A restart must stop at the same message.
  - pipeline: stop
  - pipeline: start
expect: {outcome: stopped, stop_at_step: 1, stop_mentions: [topic, partition, offset]}

-- Loads the topic that Debezium writes for shop.orders:
--   cdcbench run smoke --source mariadb --pipeline debezium+flink-sql --config examples/flink-sql/from-kafka.sql
SET 'execution.checkpointing.interval' = '1s';
SET 'table.exec.sink.upsert-materialize' = 'NONE';
SET 'table.local-time-zone' = 'UTC';

CREATE TABLE changes (
  id BIGINT,
  order_no STRING,
  user_id BIGINT,
  amount DECIMAL(12, 2),
  status INT,
  note STRING,
  -- Debezium writes DATETIME(3) as milliseconds since 1970.
  create_time BIGINT
) WITH (
  'connector' = 'kafka',
  'properties.bootstrap.servers' = 'kafka.example:9092',
  'topic' = 'prod.shop.orders',
  'scan.startup.mode' = 'earliest-offset',
  'format' = 'debezium-json'
);

CREATE TABLE doris_orders (
  id BIGINT,
  order_no STRING,
  user_id BIGINT,
  amount DECIMAL(12, 2),
  status INT,
  note STRING,
  create_time TIMESTAMP(3),
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'doris',
  'fenodes' = 'doris.example:8030',
  'username' = 'loader',
  'password' = 'replace-me',
  'table.identifier' = 'ods.orders',
  'sink.enable-2pc' = 'true',
  'sink.properties.format' = 'json',
  'sink.properties.read_json_by_line' = 'true',
  'sink.properties.group_commit' = 'off_mode'
);

INSERT INTO doris_orders
SELECT id, order_no, user_id, amount, status, note, TO_TIMESTAMP_LTZ(create_time, 3) FROM changes;

-- Merges the tables orders_N of the databases shard_N into one Doris table:
--   cdcbench run routes/shard-tables --pipeline flink-sql --config examples/flink-sql/merge-shards.sql

-- This statement is for Doris, and the rest are for Flink.
CREATE TABLE merged.orders (
  src_db VARCHAR(256),
  id BIGINT,
  src_table VARCHAR(256),
  order_no VARCHAR(256),
  user_id BIGINT,
  amount DECIMAL(12, 2),
  status INT,
  note VARCHAR(400),
  create_time DATETIME(3)
)
UNIQUE KEY (src_db, id, src_table)
DISTRIBUTED BY HASH (id) BUCKETS 4
PROPERTIES ("replication_num" = "3");

SET 'execution.checkpointing.interval' = '1s';
SET 'parallelism.default' = '1';
SET 'table.exec.sink.upsert-materialize' = 'NONE';

CREATE TABLE shards (
  src_db STRING METADATA FROM 'database_name' VIRTUAL,
  src_table STRING METADATA FROM 'table_name' VIRTUAL,
  id BIGINT,
  order_no STRING,
  user_id BIGINT,
  amount DECIMAL(12, 2),
  status INT,
  note STRING,
  create_time TIMESTAMP(3),
  PRIMARY KEY (id) NOT ENFORCED
) WITH (
  'connector' = 'mysql-cdc',
  'hostname' = 'db.example',
  'username' = 'cdc',
  'password' = 'replace-me',
  'server-id' = '5400-5404',
  'database-name' = 'shard_[0-9]+',
  'table-name' = 'orders_[0-9]+'
);

CREATE TABLE doris_orders (
  src_db STRING,
  src_table STRING,
  id BIGINT,
  order_no STRING,
  user_id BIGINT,
  amount DECIMAL(12, 2),
  status INT,
  note STRING,
  create_time TIMESTAMP(3),
  PRIMARY KEY (src_db, id, src_table) NOT ENFORCED
) WITH (
  'connector' = 'doris',
  'fenodes' = 'doris.example:8030',
  'username' = 'loader',
  'password' = 'replace-me',
  'table.identifier' = 'merged.orders',
  'sink.enable-2pc' = 'true',
  'sink.properties.format' = 'json',
  'sink.properties.read_json_by_line' = 'true',
  'sink.properties.group_commit' = 'off_mode'
);

INSERT INTO doris_orders
SELECT src_db, src_table, id, order_no, user_id, amount, status, note, create_time FROM shards;

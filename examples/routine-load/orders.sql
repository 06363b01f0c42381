-- Loads the table of the `smoke` scenario from the messages that Debezium writes for MariaDB or MySQL.
CREATE DATABASE IF NOT EXISTS sales;
USE sales;

CREATE TABLE orders (
    id BIGINT NOT NULL,
    order_no VARCHAR(256),
    user_id BIGINT,
    amount DECIMAL(12, 2),
    status INT,
    note VARCHAR(400),
    create_time DATETIME(3)
)
UNIQUE KEY (id)
DISTRIBUTED BY HASH (id) BUCKETS 8
PROPERTIES ("replication_num" = "3");

CREATE ROUTINE LOAD load_orders ON orders
WITH MERGE
COLUMNS (
    operation, new_id, old_id, order_no, user_id, amount, status, note, epoch_ms,
    id = coalesce(new_id, old_id),
    -- from_millisecond takes no time before 1970.
    create_time = milliseconds_add(
        days_add(CAST('1970-01-01 00:00:00' AS DATETIME(3)), CAST(CAST(epoch_ms AS BIGINT) DIV 86400000 AS INT)),
        CAST(CAST(epoch_ms AS BIGINT) % 86400000 AS INT)
    )
),
DELETE ON operation = 'd'
PROPERTIES (
    "format" = "json",
    "strict_mode" = "true",
    "max_batch_interval" = "1",
    "jsonpaths" = '["$.op", "$.after.id", "$.before.id", "$.after.order_no", "$.after.user_id", "$.after.amount",
        "$.after.status", "$.after.note", "$.after.create_time"]'
)
FROM KAFKA (
    "kafka_broker_list" = "kafka.example:9092",
    "kafka_topic" = "production.shop.orders",
    "property.kafka_default_offsets" = "OFFSET_BEGINNING"
);

-- Loads an export of shop.orders into a staging table, which then replaces ods.orders.
USE ods;
DROP TABLE IF EXISTS orders_staging;
CREATE TABLE orders_staging LIKE orders;

LOAD LABEL ods.orders_nightly (
  DATA INFILE ("s3://exports/shop/orders/*")
  INTO TABLE orders_staging
  FORMAT AS "json"
  (id, order_no, user_id, amount, status, note, create_time)
) WITH S3 (
  "s3.endpoint" = "https://s3.example",
  "s3.region" = "eu-west-1",
  "s3.access_key" = "example-access-key",
  "s3.secret_key" = "example-password"
) PROPERTIES ("strict_mode" = "true", "timezone" = "UTC");

ALTER TABLE orders REPLACE WITH TABLE orders_staging PROPERTIES ("swap" = "true");

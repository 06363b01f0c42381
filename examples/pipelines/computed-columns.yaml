# A projection with functions of text, numbers and times.
source:
  type: mysql
  hostname: ${SOURCE_HOST}
  port: ${SOURCE_PORT}
  username: ${SOURCE_USER}
  password: ${SOURCE_PASSWORD}
  server-id: ${SERVER_ID}
  server-time-zone: UTC
  tables: shop.orders
sink:
  type: doris
  fenodes: ${DORIS_HTTP}
  username: ${DORIS_USER}
  password: ${DORIS_PASSWORD}
  sink.buffer-flush.interval: 1s
  table.create.properties.replication_num: 1
transform:
  - source-table: shop.orders
    projection: >-
      id, customer AS buyer, UPPER(customer) AS loud, SUBSTR(customer, 2, 3) AS middle,
      CHAR_LENGTH(customer) AS letters, CONCAT(customer, '/', note) AS label,
      REGEXP_REPLACE(customer, '[aeiou]', '*') AS masked, COALESCE(note, 'none') AS remark,
      quantity * 2 + 1 AS odd, quantity / 2 AS half, amount + amount AS twice, ROUND(amount, 1) AS rounded,
      FLOOR(amount) AS whole, CAST(amount AS INT) AS cut, CAST(quantity AS VARCHAR) AS quantity_text,
      CASE WHEN quantity > 4 THEN 'many' ELSE 'few' END AS bulk,
      DATE_FORMAT(placed_at, 'yyyy/MM/dd HH:mm') AS placed, TIMESTAMPADD(MONTH, 1, placed_at) AS due_at,
      TIMESTAMPDIFF(MONTH, placed_at, TO_TIMESTAMP('2024-06-01 00:00:00')) AS age
route:
  - source-table: shop.\.*
    sink-table: computed_columns.<>
    replace-symbol: <>
pipeline:
  name: computed-columns
  parallelism: 1
  local-time-zone: UTC
  schema.change.behavior: evolve

-- Copies shop.orders through a JDBC catalog. Each pass replaces all rows at once.
CREATE CATALOG IF NOT EXISTS shop_mysql PROPERTIES (
  "type" = "jdbc",
  "jdbc_url" = "jdbc:mysql://mysql.example:3306/shop?zeroDateTimeBehavior=convertToNull",
  "driver_url" = "mysql-connector-j-8.4.0.jar",
  "driver_class" = "com.mysql.cj.jdbc.Driver",
  "user" = "reader",
  "password" = "example-password"
);

INSERT OVERWRITE TABLE ods.orders (id, order_no, user_id, amount, status, note, create_time)
SELECT id, order_no, user_id, amount, status, note, create_time FROM shop_mysql.shop.orders;

-- Copies shop.orders into ods.orders, which the job creates, and then follows the binlog.
CREATE JOB shop_orders PROPERTIES ("max_interval" = "5")
ON STREAMING FROM MYSQL (
  "jdbc_url" = "jdbc:mysql://mysql.example:3306",
  "driver_url" = "mysql-connector-j-8.4.0.jar",
  "driver_class" = "com.mysql.cj.jdbc.Driver",
  "user" = "reader",
  "password" = "example-password",
  "database" = "shop",
  "include_tables" = "orders",
  "offset" = "initial"
) TO DATABASE ods ("load.strict_mode" = "true");

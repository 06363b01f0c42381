name: failover
description: A replica that has every commit is promoted behind the same address, and no row is lost or goes back.
source: [mariadb, mysql, postgres]
tables:
  - {name: orders, preset: orders, rows: 2000}
setup:
  - sql: CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 10), (2, 20)
steps:
  - sql:
      mariadb: SET gtid_domain_id = 7; INSERT INTO t VALUES (3, 30)
      mysql: INSERT INTO t VALUES (3, 30)
      postgres: INSERT INTO t VALUES (3, 30)
  - load: {rate: 500, for: 5s}
    during:
      - {at: 2s, source: failover}
  - sql:
      mariadb: SET gtid_domain_id = 7; UPDATE t SET v = 31 WHERE id = 3
      mysql: UPDATE t SET v = 31 WHERE id = 3
      postgres: UPDATE t SET v = 31 WHERE id = 3

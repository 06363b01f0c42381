# Range partitions and AGGREGATE KEY tables. The format is in ../case.rs.

- name: range partitions do not intersect, and LESS THAN starts at the previous one
  steps:
    - sql:
        run: &partitioned_table >-
          CREATE TABLE $db.t (id INT, town VARCHAR(16)) UNIQUE KEY (id) PARTITION BY RANGE (id)
          (PARTITION low VALUES LESS THAN (10), PARTITION high VALUES [("20"), ("30")))
          DISTRIBUTED BY HASH (id) BUCKETS 1 PROPERTIES ("replication_num" = "1")
    - sql: {run: ALTER TABLE $db.t ADD PARTITION other VALUES LESS THAN (25), fails: is intersected with range}
    - sql: {run: ALTER TABLE $db.t ADD PARTITION low VALUES LESS THAN (40), fails: Duplicate partition name}
    - sql: {run: "ALTER TABLE $db.t ADD PARTITION other VALUES [(50), (40))", fails: must smaller than upper}
    - sql: {run: ALTER TABLE $db.t ADD PARTITION top VALUES LESS THAN MAXVALUE}
    - sql: {run: CREATE TABLE $db.twin LIKE $db.t}
    - definition:
        table: twin
        contains:
          - PARTITION BY RANGE(`id`)
          - PARTITION low VALUES [("-2147483648"), ("10"))
          - PARTITION top VALUES [("30"), (MAXVALUE))
    - sql: {run: ALTER TABLE $db.t DROP PARTITION high}
    - sql: {run: ALTER TABLE $db.t DROP PARTITION high, fails: Error in list of partitions}
    - sql: {run: ALTER TABLE $db.t DROP PARTITION IF EXISTS high}
    - sql: {run: TRUNCATE TABLE $db.t PARTITION (high), fails: does not exist}
    - column: {query: SHOW PARTITIONS FROM $db.t, name: PartitionName, contains: [low, top], omits: [high]}
    - await:
        query: SHOW PARTITIONS FROM $db.t WHERE PartitionName = 'top'
        column: Range
        is: "[types: [INT]; keys: [30]; ..types: [INT]; keys: [MAXVALUE]; )"
    - open_fails: {label: named, headers: {partitions: high}, message: "Unknown partition|is not found"}

- name: a partition column is a key, and an integer or a time
  steps:
    - sql:
        run: >-
          CREATE TABLE $db.t (id INT, created DATE) UNIQUE KEY (id) PARTITION BY RANGE (created) ()
          DISTRIBUTED BY HASH (id) PROPERTIES ("replication_num" = "1")
        fails: must be KEY column|could not be aggregated column
    - sql:
        run: >-
          CREATE TABLE $db.t (id VARCHAR(8), seats INT) UNIQUE KEY (id) PARTITION BY RANGE (id) ()
          DISTRIBUTED BY HASH (id) PROPERTIES ("replication_num" = "1")
        fails: cannot be a range partition key
    - sql:
        run: >-
          CREATE TABLE $db.t (id INT, created DATE NULL) UNIQUE KEY (id, created)
          AUTO PARTITION BY RANGE (date_trunc(created, 'month')) ()
          DISTRIBUTED BY HASH (id) PROPERTIES ("replication_num" = "1")
        fails: doesn't support NULL column

- name: a row with no partition is filtered, and a load adds a version only to the partitions that it writes
  steps:
    - sql: {run: *partitioned_table}
    - load: {csv: ["1,Graz", "10,Linz"], fails: too many filtered rows, error_log: no partition for this tuple}
    - load: {csv: ["9,Graz", "20,Wels"], headers: {partitions: high, max_filter_ratio: 1}, counts: [2, 1, 1]}
    - rows: [[20, Wels]]
    - await: {query: "SHOW PARTITIONS FROM $db.t WHERE PartitionName = 'high'", column: VisibleVersion, is: 2}
    - await: {query: "SHOW PARTITIONS FROM $db.t WHERE PartitionName = 'low'", column: VisibleVersion, is: 1}

- name: dropping or truncating a partition removes only its rows
  steps:
    - sql: {run: *partitioned_table}
    - load: {csv: ["1,Graz", "20,Wels"]}
    - sql: {run: TRUNCATE TABLE $db.t PARTITION (low)}
    - rows: [[20, Wels]]
    - load: {csv: ["2,Linz"]}
    - sql: {run: ALTER TABLE $db.t DROP PARTITION high}
    - sql: {run: ALTER TABLE $db.t ADD PARTITION high VALUES LESS THAN (30)}
    - rows: [[2, Linz]]

- name: a load creates the automatic partitions that it needs
  steps:
    - sql:
        run: >-
          CREATE TABLE $db.t (id INT, created DATE NOT NULL) UNIQUE KEY (id, created)
          AUTO PARTITION BY RANGE (date_trunc(created, 'month')) ()
          DISTRIBUTED BY HASH (id) BUCKETS 1 PROPERTIES ("replication_num" = "1")
    - http_query: {run: SHOW PARTITIONS FROM $db.t, rows: 0}
    - load: {csv: ["1,2031-01-31", "2,2031-01-01", "3,2031-03-05"], counts: [3, 3, 0]}
    - http_query: {run: SHOW PARTITIONS FROM $db.t, rows: 2, contains: [p20310101000000, p20310301000000]}

- name: an AGGREGATE KEY table needs a function for each value column, and takes no deletes from a load
  steps:
    - sql:
        run: >-
          CREATE TABLE $db.t (id INT, seats INT) AGGREGATE KEY (id)
          DISTRIBUTED BY HASH (id) PROPERTIES ("replication_num" = "1")
        fails: should specify aggregate type
    - sql:
        run: &aggregate_table >-
          CREATE TABLE $db.t (id INT, total DECIMAL(9,2) SUM, low INT MIN, high INT MAX, town VARCHAR(16) REPLACE,
          note VARCHAR(16) REPLACE_IF_NOT_NULL) AGGREGATE KEY (id)
          DISTRIBUTED BY HASH (id) BUCKETS 1 PROPERTIES ("replication_num" = "1")
    - definition: {table: t, contains: [AGGREGATE KEY(`id`), "`low` int MIN NULL"]}
    - column: {query: DESC $db.t, name: Extra, contains: [SUM, REPLACE_IF_NOT_NULL]}
    - sql: {run: ALTER TABLE $db.t MODIFY COLUMN low INT MAX, fails: Can not change aggregation type}
    - open_fails: {label: delete, headers: {merge_type: DELETE}, message: only supported in unique tables}

- name: an AGGREGATE KEY table merges rows, and ignores a delete sign
  steps:
    - sql: {run: *aggregate_table}
    - load: {csv: ["1,1.25,9,9,Graz,first", "1,-0.50,10,10,Linz,\\N"]}
    - load:
        json: ['{"id":1,"total":2,"__DORIS_DELETE_SIGN__":1}']
        headers: {hidden_columns: __DORIS_DELETE_SIGN__}
    - rows: [[1, "2.75", 9, 10, null, first]]

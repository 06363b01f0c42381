# What an FE decides about Routine Load without reaching a broker. The format is in ../case.rs.

- name: a Routine Load job keeps its name until it is stopped
  steps:
    - create_account
    - create: {columns: "id INT, seats INT"}
    - sql:
        run: &creation >-
          CREATE ROUTINE LOAD $db.trips ON t WITH MERGE
          COLUMNS (operation, new_id, old_id, seats, id = if(operation = 'd', old_id, new_id)),
          DELETE ON operation = 'd'
          PROPERTIES ('format' = 'json', 'max_batch_interval' = '1', 'strict_mode' = 'true',
          'jsonpaths' = '["$.op", "$.after.id", "$.before.id", "$.after.seats"]')
          FROM KAFKA ('kafka_broker_list' = 'kafka.invalid:9092', 'kafka_topic' = 'trips',
          'property.kafka_default_offsets' = 'OFFSET_BEGINNING')
    - column: {query: SHOW ROUTINE LOAD FOR $db.trips, name: TableName, contains: [t]}
    - column: {query: SHOW ROUTINE LOAD FOR $db.trips, name: Progress, contains: ["{}"]}
    - sql: {run: *creation, fails: Name trips already used}
    - sql: {run: RESUME ROUTINE LOAD FOR $db.trips}
    - sql: {run: "ALTER ROUTINE LOAD FOR $db.trips PROPERTIES ('format' = 'csv')", fails: format is invalid property}
    - sql: {run: STOP ROUTINE LOAD FOR $db.trips}
    - sql: {run: PAUSE ROUTINE LOAD FOR $db.trips, fails: There is not operable routine load job}
    - sql: {run: SHOW ROUTINE LOAD FOR $db.trips, fails: There is no job named trips}
    - column: {query: SHOW ALL ROUTINE LOAD FOR $db.trips, name: State, contains: [STOPPED]}
    - sql: {run: *creation}
    - sql: {run: STOP ROUTINE LOAD FOR $db.trips}

- name: Routine Load rejects unknown properties, values outside their limits, and half a MERGE
  steps:
    - create: {columns: "id INT, seats INT"}
    - sql:
        run: >-
          CREATE ROUTINE LOAD $db.trips ON t
          FROM KAFKA ('kafka_broker_list' = 'kafka.invalid:9092', 'kafka_topic' = 'trips', 'kafka_group_id' = 'g')
        fails: kafka_group_id is invalid kafka property
    - sql:
        run: >-
          CREATE ROUTINE LOAD $db.trips ON t PROPERTIES ('max_batch_rows' = '1000')
          FROM KAFKA ('kafka_broker_list' = 'kafka.invalid:9092', 'kafka_topic' = 'trips')
        fails: max_batch_rows should > 200000
    - sql:
        run: >-
          CREATE ROUTINE LOAD $db.trips ON t PROPERTIES ('batch_interval' = '5')
          FROM KAFKA ('kafka_broker_list' = 'kafka.invalid:9092', 'kafka_topic' = 'trips')
        fails: batch_interval is invalid property
    - sql:
        run: >-
          CREATE ROUTINE LOAD $db.trips ON t WITH MERGE
          FROM KAFKA ('kafka_broker_list' = 'kafka.invalid:9092', 'kafka_topic' = 'trips')
        fails: Excepted DELETE ON clause
    - sql:
        run: >-
          CREATE ROUTINE LOAD $db.trips ON t
          FROM KAFKA ('kafka_broker_list' = 'kafka.invalid:9092', 'kafka_topic' = 'trips',
          'kafka_partitions' = '0,1', 'kafka_offsets' = '5')
        fails: Partitions number should be equals to offsets number

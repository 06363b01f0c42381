# What a load does to the rows already in a UNIQUE KEY table. The format is in ../case.rs.

- name: the delete sign deletes, but hidden_columns is ignored beside columns
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - load: {csv: ["1,Graz", "2,Linz", "3,Wels"]}
    - load:
        json: ['{"id":1,"__DORIS_DELETE_SIGN__":1}', '{"id":77,"__DORIS_DELETE_SIGN__":1}']
        headers: {hidden_columns: __DORIS_DELETE_SIGN__}
        counts: [2, 2, 0]
    - load:
        json: ['{"id":2,"__DORIS_DELETE_SIGN__":1}']
        headers: {columns: "id,town,__DORIS_DELETE_SIGN__"}
        counts: [1, 1, 0]
    - load:
        json: ['{"id":3,"__DORIS_DELETE_SIGN__":1}']
        headers: {columns: "id,town", hidden_columns: __DORIS_DELETE_SIGN__}
        counts: [1, 1, 0]
    - rows: [[3, ~]]

- name: a delete needs a value for each NOT NULL column
  steps:
    - create: {columns: "id INT, seats INT NOT NULL"}
    - load: {csv: ["1,40"]}
    - load:
        json: ['{"id":1,"__DORIS_DELETE_SIGN__":1}']
        headers: {columns: "id,seats,__DORIS_DELETE_SIGN__"}
        fails: ""
    - rows: [[1, 40]]
    - load:
        json: ['{"id":1,"seats":0,"__DORIS_DELETE_SIGN__":1}']
        headers: {columns: "id,seats,__DORIS_DELETE_SIGN__"}
        counts: [1, 1, 0]
    - rows: []

- name: merge_type deletes every row, or those that match
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - load: {csv: ["1,Graz", "2,Linz", "3,Wels"]}
    - load: {csv: ["1,Graz"], headers: {merge_type: DELETE}}
    - load: {csv: ["2,Linz,D", "3,Enns,U"], headers: {merge_type: MERGE, columns: "id,town,op", delete: "op='D'"}}
    - rows: [[3, Enns]]

- name: a lower sequence value loses, and an equal one wins
  steps:
    - create: {columns: "id INT, town VARCHAR(16), step BIGINT", properties: {function_column.sequence_col: step}}
    - load: {csv: ["1,Graz,5", "1,Linz,9", "1,Wels,2"], counts: [3, 3, 0]}
    - rows: [[1, Linz, 9]]
    - load: {csv: ["1,Enns,8"], counts: [1, 1, 0]}
    - rows: [[1, Linz, 9]]
    - load: {csv: ["1,Steyr,9"]}
    - rows: [[1, Steyr, 9]]
    - load: {csv: ["1,Krems"], headers: {columns: "id,town"}, fails: need to specify the sequence column}

- name: a delete obeys the sequence, and its tombstone keeps older rows out
  steps:
    - create:
        columns: "id INT, town VARCHAR(16), step BIGINT"
        properties: {function_column.sequence_col: step, disable_auto_compaction: true}
    - load: {csv: ["1,Graz,20,0"], headers: {columns: "id,town,step,__DORIS_DELETE_SIGN__"}}
    - load: {csv: ['1,\N,10,1'], headers: {columns: "id,town,step,__DORIS_DELETE_SIGN__"}}
    - rows: [[1, Graz, 20]]
    - load: {csv: ['1,\N,40,1'], headers: {columns: "id,town,step,__DORIS_DELETE_SIGN__"}}
    - load: {csv: ["1,Linz,30,0"], headers: {columns: "id,town,step,__DORIS_DELETE_SIGN__"}}
    - rows: []
    - load: {csv: ["1,Wels,41,0"], headers: {columns: "id,town,step,__DORIS_DELETE_SIGN__"}}
    - rows: [[1, Wels, 41]]

- name: a hidden sequence column is fed through a header
  steps:
    - create: {columns: "id INT, town VARCHAR(16)", properties: {function_column.sequence_type: bigint}}
    - load: {csv: ["1,Graz,9"], headers: {columns: "id,town,step", function_column.sequence_col: step}}
    - load: {csv: ["1,Linz,8"], headers: {columns: "id,town,step", function_column.sequence_col: step}}
    - load: {csv: ["1,Wels"], fails: need to specify the sequence column}
    - rows: [[1, Graz]]

- name: a partial update keeps the other columns, and a full one resets them
  steps:
    - create: {columns: 'id INT, town VARCHAR(16), seats INT DEFAULT "12"'}
    - load: {csv: ["1,Graz,40", "2,Linz,55"]}
    - load: {csv: ["1,Wels", "3,Enns"], headers: {partial_columns: true, columns: "id,town"}, counts: [2, 2, 0]}
    - load: {csv: ["2,Steyr"], headers: {columns: "id,town"}, counts: [1, 1, 0]}
    - load:
        csv: ["Krems,3"]
        headers: {partial_columns: true, columns: "town,seats"}
        fails: Partial update should include all key columns
    - rows: [[1, Wels, 40], [2, Steyr, 12], [3, Enns, 12]]

- name: a flexible partial update changes only the keys in each row
  since: "3.1"
  waits: true
  steps:
    - create: {columns: "id INT, seats INT, decks INT", properties: {enable_unique_key_skip_bitmap_column: true}}
    - load: {csv: ["1,40,2", "2,55,3", "3,70,4"]}
    - load:
        json: ['{"id":1,"seats":41}', '{"id":2,"decks":null}', '{"id":3,"__DORIS_DELETE_SIGN__":1}']
        headers: {unique_key_update_mode: UPDATE_FLEXIBLE_COLUMNS}
        counts: [3, 3, 0]
    - rows: [[1, 41, 2], [2, 55, ~]]
    - load:
        json: ['{"id":1,"seats":42}']
        headers: {unique_key_update_mode: UPDATE_FLEXIBLE_COLUMNS, columns: "id,seats"}
        fails: Don't support flexible partial update when 'columns' is specified

- name: of the rows for one key in a load, the last wins, be it a delete or not
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - load:
        csv: ["1,Graz,0", "2,Linz,0", "1,Wels,0", '2,\N,1', '3,\N,1', "3,Enns,0"]
        headers: {columns: "id,town,__DORIS_DELETE_SIGN__"}
        counts: [6, 6, 0]
    - rows: [[1, Wels], [3, Enns]]

- name: text keys compare by their bytes, and NULL is one key
  steps:
    - create: {columns: "id VARCHAR(8), seats INT"}
    - load: {json: ['{"id":"a","seats":1}', '{"id":"A","seats":2}', '{"id":null,"seats":3}']}
    - load: {json: ['{"id":"a ","seats":4}', '{"id":"","seats":5}', '{"id":null,"seats":6}']}
    - rows: [[~, 6], ["", 5], [A, 2], [a, 1], ["a ", 4]]

- name: composite keys that differ only in where a byte 0x02 lies are one key
  waits: true
  steps:
    - sql:
        run: >-
          CREATE TABLE $db.t (id VARCHAR(8), port VARCHAR(8), seats INT) UNIQUE KEY(id, port)
          DISTRIBUTED BY HASH(id, port) BUCKETS 1
          PROPERTIES ("replication_num" = "1", "enable_unique_key_merge_on_write" = "true")
    - load: {json: ['{"id":"a\u0002b","port":"c","seats":1}'], counts: [1, 1, 0]}
    - load: {json: ['{"id":"a","port":"b\u0002c","seats":2}'], counts: [1, 1, 0]}
    - rows: [[a, "b\x02c", 2]]

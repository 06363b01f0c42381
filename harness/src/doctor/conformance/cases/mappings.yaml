# JSON paths, column expressions and filters in a load. The format is in ../case.rs.

- name: an FE plans a load that decodes a change event
  steps:
    - create: {columns: "id INT, birthday DATE, created DATETIME(6), note VARCHAR(64)"}
    - load:
        json: ['{"op":"c","after":{"id":1,"days":1,"micros":1,"note":"a"}}']
        headers:
          jsonpaths: '["$.op","$.before.id","$.after.id","$.after.days","$.after.micros","$.after.note"]'
          columns: >-
            op, old_id, new_id, days, micros, raw_note, id = coalesce(new_id, old_id),
            birthday = days_add('1970-01-01', days),
            created = convert_tz(from_microsecond(cast(micros as bigint)), '+00:00', 'Asia/Shanghai'),
            note = case op when 'c' then concat(substr(raw_note, 1, 3), replace(raw_note, 'a', 'b'))
            else ifnull(nullif(raw_note, ''), from_unixtime(cast(micros as bigint) DIV 1000000)) end
          merge_type: MERGE
          delete: op = 'd'
          where: id > 0
    - partition: {table: t, id: original, visible_version: 2}

- name: an expression names only fields and earlier mappings, and a filter only columns
  steps:
    - create: {columns: "id INT, seats INT"}
    - open_fails:
        label: mapping
        headers: {columns: "id, raw, seats = absent + 1"}
        message: "Unknown reference column|Unknown column|unknown reference column"
    - open_fails:
        label: filter
        headers: {columns: "id, raw, seats = raw", where: raw > 1}
        message: "Unknown column|unknown column"

- name: jsonpaths match fields by position, and a path that matches nothing takes the default
  steps:
    - create: {columns: 'id INT, town VARCHAR(16) DEFAULT "none", tags STRING'}
    - load:
        json:
          - '{"row":{"id":1,"a.b":"Gr\u00e4z"},"list":[0,{"x":true}]}'
          - '{"row":{"id":2},"list":[]}'
          - '{"row":{"id":3,"a.b":null},"list":null}'
          - '{"other":1}'
        headers: {jsonpaths: '["$.row.id","$.row.\"a.b\"","$.list[1]"]', max_filter_ratio: 1}
        counts: [4, 3, 1]
        error_log: There is no column matching jsonpaths
    - rows: [[1, Gräz, '{"x":true}'], [2, none, null], [3, null, null]]

- name: json_root applies before strip_outer_array
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - load:
        json: ['{"id":9,"data":[{"id":1,"town":"Graz"},{"id":2,"town":"Linz"}]}', '{"id":8}']
        headers: {json_root: $.data, strip_outer_array: true, max_filter_ratio: 1}
        counts: [3, 2, 1]
    - rows: [[1, Graz], [2, Linz]]

- name: a delete event takes its key from another path
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - load: {csv: ["1,Graz", "2,Linz"]}
    - load:
        json:
          - '{"op":"d","before":{"id":1},"after":null}'
          - '{"op":"u","before":{"id":2},"after":{"id":2,"town":"Wels"}}'
        headers:
          jsonpaths: '["$.op","$.before.id","$.after.id","$.after.town"]'
          columns: op, old_id, new_id, town, id = if(op = 'd', old_id, new_id)
          merge_type: MERGE
          delete: op = 'd'
    - rows: [[2, Wels]]

- name: where unselects rows by their mapped values, and they do not count as filtered
  steps:
    - create: {columns: "id INT, seats INT"}
    - load:
        csv: ["1,4", "2,5", "3,\\N", "10,20"]
        headers: {columns: "id, pairs, seats = pairs * 2", where: "seats BETWEEN 9 AND 99 AND id NOT IN (7, 8)"}
        reply: {Status: Success, NumberTotalRows: 4, NumberLoadedRows: 2, NumberUnselectedRows: 2}
    - rows: [[2, 10], [10, 40]]

- name: arithmetic on an uncast field is in DOUBLE
  steps:
    - create: {columns: "id INT, rounded BIGINT, exact BIGINT, price DECIMAL(20,2), remainder INT"}
    - load:
        csv: ["1,9007199254740993", "2,-7"]
        headers:
          columns: >-
            id, raw, number = cast(raw as bigint), rounded = raw + 0, exact = number + 0, price = number * 0.01,
            remainder = number % 5
    - rows: [[1, 9007199254740992, 9007199254740993, "90071992547409.93", 3], [2, -7, -7, "-0.07", -2]]

- name: time functions count from 1970 in the zone of the load
  steps:
    - create: {columns: "id INT, millis DATETIME(3), micros DATETIME(6), seconds VARCHAR(32), birthday DATE"}
    - load:
        csv: ["1,86400123,-1"]
        headers:
          timezone: "+08:00"
          columns: >-
            id, amount, days, millis = from_millisecond(amount),
            micros = convert_tz(microseconds_add('1970-01-01 00:00:00', amount), '+00:00', '-01:00'),
            seconds = from_unixtime(cast(amount as bigint), '%Y/%m/%d %H:%i:%s'),
            birthday = date_add('1970-01-01', INTERVAL days DAY)
    - rows: [[1, "1970-01-02 08:00:00.123", "1969-12-31 23:01:26.400123", "1972/09/27 08:02:03", "1969-12-31"]]

- name: a time before 1970 fails from_millisecond, and with it the load
  since: "4.0"
  steps:
    - create: {columns: "id INT, created DATETIME(3)"}
    - load:
        csv: ["1,-1"]
        headers: {columns: "id, millis, created = from_millisecond(millis)", max_filter_ratio: 1}
        fails: out of range

- name: text functions count characters, and pass NULL on
  steps:
    - create: {columns: "id INT, part STRING, padded STRING, digits STRING"}
    - load:
        csv: ["1,Gräz,AP8=", "2,\\N,\\N"]
        headers:
          columns: >-
            id, town, encoded, part = concat(substr(town, -2), '-', replace(town, 'r', '')),
            padded = lpad(coalesce(town, ''), 6, '0'), digits = lower(hex(from_base64(encoded)))
    - rows: [[1, äz-Gäz, 00Gräz, 00ff], [2, null, "000000", null]]

- name: strict mode checks a mapped column only against a field of the same name
  since: "4.0"
  steps:
    - create: {columns: "id INT, seats INT"}
    - load: {csv: ["1,x"], headers: {columns: "id, raw, seats = raw", strict_mode: true}, counts: [1, 1, 0]}
    - load:
        csv: ["2,0"]
        headers: {columns: "id, seats, seats = nullif(seats, '0')", strict_mode: true}
        fails: too many filtered rows
    - rows: [[1, null]]

- name: skip_lines leaves out the first lines of a CSV body
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - load: {csv: ["id,town", "1,Graz"], headers: {skip_lines: 1}, counts: [1, 1, 0]}

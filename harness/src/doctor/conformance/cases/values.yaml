# How CSV and JSON text becomes values. The format is in ../case.rs.

- name: in CSV only \N is NULL, an empty field is no default, and a backslash is text
  steps:
    - create: {columns: 'id INT, town VARCHAR(16) DEFAULT "Nowhere", seats INT DEFAULT "12"'}
    - load: {csv: ['1,\N,\N', '2,,', '3,NULL,30', '4,a\nb,31'], counts: [4, 4, 0]}
    - rows: [[1, ~, ~], [2, "", ~], [3, "NULL", 30], [4, 'a\nb', 31]]

- name: enclose protects separators and newlines, and escape protects the quote
  steps:
    - create: {columns: "id INT, town STRING, seats INT"}
    - load:
        csv: ["1,'Cork,Ireland',10", "2,'Upper\nLower',20", "3,'L\\'Aquila',30", "4,'east\\\\west',40"]
        headers: {enclose: "'", escape: '\'}
        counts: [4, 4, 0]
    - rows: [[1, "Cork,Ireland", 10], [2, "Upper\nLower", 20], [3, "L'Aquila", 30], [4, 'east\west', 40]]

- name: separators can be given in hex
  steps:
    - create: {columns: "id INT, town STRING"}
    - load:
        body: "1\x1fCork,\nIreland\x1e2\x1fGraz\x1e"
        headers: {column_separator: '\x1f', line_delimiter: '\x1e'}
        counts: [2, 2, 0]
    - rows: [[1, "Cork,\nIreland"], [2, Graz]]

- name: one bad row fails a load and frees its label, unless the filter ratio allows it
  steps:
    - create: {columns: "id INT, town VARCHAR(16)"}
    - load:
        csv: ["1,Graz", "2,Linz,surplus", "3,Wels", "4,Enns"]
        headers: {label: again}
        fails: too many filtered rows
        error_log: surplus
    - rows: []
    - load:
        csv: ["1,Graz", "2,Linz,surplus", "3,Wels", "4,Enns"]
        headers: {label: again, max_filter_ratio: 0.25}
        counts: [4, 3, 1]
    - rows: [[1, Graz], [3, Wels], [4, Enns]]

- name: a JSON null is NULL, and a missing key is the default
  steps:
    - create: {columns: 'id INT, town VARCHAR(16) DEFAULT "Nowhere", seats INT'}
    - load:
        json: ['{"id":1,"town":null,"seats":40}', '{"id":2}', '{"id":3,"town":"","stray":true}']
        counts: [3, 3, 0]
    - rows: [[1, ~, 40], [2, Nowhere, ~], [3, "", ~]]

- name: a JSON key in the wrong case is silently missing
  steps:
    - create: {columns: "id INT, HomePort VARCHAR(16)"}
    - load:
        json: ['{"id":1,"HomePort":"Riga"}', '{"id":2,"homeport":"Cadiz"}']
        headers: {strict_mode: true}
        counts: [2, 2, 0]
    - load: {json: ['{"id":3,"homeport":"Split"}'], headers: {columns: "id,homeport"}, counts: [1, 1, 0]}
    - rows: [[1, Riga], [2, ~], [3, Split]]

- name: quoted numbers stay exact, and nested JSON is kept as text or parsed
  steps:
    - create: {columns: "id INT, serial LARGEINT, mass DECIMAL(30,10), sunk BOOLEAN, raw STRING, doc JSON"}
    - load:
        json:
          - '{"id":1,"serial":"36893488147419103231","mass":"12345678901234567891.005","sunk":true,
            "raw":{"k":[1,2]},"doc":"{\"m\":  7, \"b\": [null, false]}"}'
        counts: [1, 1, 0]
    - rows:
        - [1, "36893488147419103231", "12345678901234567891.0050000000", 1, '{"k":[1,2]}', '{"m":7,"b":[null,false]}']

- name: a failed cast is a silent NULL unless the load is strict
  steps:
    - create: {columns: "id INT, seats SMALLINT, built DATE"}
    - load:
        json: ['{"id":1,"seats":70000,"built":"0000-00-00"}', '{"id":2,"seats":"few","built":"2029-04-31"}']
        counts: [2, 2, 0]
    - load:
        json: ['{"id":3,"seats":70000,"built":"2029-04-30"}']
        headers: {strict_mode: true}
        fails: too many filtered rows
        error_log: value is incorrect while strict mode is true
    - load: {json: ['{"id":4,"seats":null,"built":null}'], headers: {strict_mode: true}, counts: [1, 1, 0]}
    - rows: [[1, ~, ~], [2, ~, ~], [4, ~, ~]]

- name: the length of a VARCHAR is in bytes
  steps:
    - create: {columns: "id INT, town VARCHAR(5)"}
    - load: {json: ['{"id":1,"town":"Umeå"}'], headers: {strict_mode: true}, counts: [1, 1, 0]}
    - load:
        json: ['{"id":2,"town":"Malmö"}']
        headers: {strict_mode: true}
        fails: ""
        error_log: the length of input is too long than schema
    - rows: [[1, Umeå]]

- name: a load that is not strict cuts a long string
  since: "4.0"
  steps:
    - create: {columns: "id INT, town VARCHAR(5)"}
    - load: {json: ['{"id":1,"town":"Trondheim"}'], counts: [1, 1, 0]}
    - rows: [[1, Trond]]

- name: only a time with an offset is moved to the load's zone
  steps:
    - create: {columns: "id INT, sailed DATETIME(3)"}
    - load:
        json: ['{"id":1,"sailed":"2029-08-14 09:15:00"}', '{"id":2,"sailed":"2029-08-14T22:45:00.5+00:00"}']
        headers: {timezone: "+03:00"}
        counts: [2, 2, 0]
    - rows: [[1, "2029-08-14 09:15:00.000"], [2, "2029-08-15 01:45:00.500"]]

- name: fractional seconds are rounded, and carry into the date
  since: "4.0"
  steps:
    - create: {columns: "id INT, sailed DATETIME(3)"}
    - load: {json: ['{"id":1,"sailed":"2029-11-30 23:59:59.9997"}'], counts: [1, 1, 0]}
    - rows: [[1, "2029-12-01 00:00:00.000"]]

- name: rows older than a column whose default is the text NULL read as null
  steps:
    - create: {columns: "id INT, seats INT"}
    - load: {csv: ["1,40"]}
    - sql: {run: "ALTER TABLE $db.t ADD COLUMN upper_case VARCHAR(8) DEFAULT 'NULL'"}
    - sql: {run: "ALTER TABLE $db.t ADD COLUMN lower_case VARCHAR(8) DEFAULT 'null'"}
    - rows: [[1, 40, ~, "null"]]

- name: a dotted name in the columns header matches no column
  since: "4.0"
  steps:
    - create: {columns: "id INT, `port.name` VARCHAR(16)"}
    - load:
        json: ['{"id":1,"port.name":"Riga"}']
        headers: {strict_mode: true, columns: "`id`,`port.name`"}
        counts: [1, 1, 0]
    - load: {json: ['{"id":2,"port.name":"Cadiz"}'], headers: {strict_mode: true}, counts: [1, 1, 0]}
    - rows: [[1, ~], [2, Cadiz]]

- name: NaN and the infinities are failed casts
  until: "4.0"
  steps:
    - create: {columns: "id INT, draft FLOAT, mass DOUBLE"}
    - load: {json: ['{"id":1,"draft":"NaN","mass":"-Infinity"}'], counts: [1, 1, 0]}
    - load:
        json: ['{"id":2,"draft":"1.5","mass":"Infinity"}']
        headers: {strict_mode: true}
        fails: too many filtered rows
        error_log: value is incorrect while strict mode is true
    - rows: [[1, ~, ~]]

- name: a strict load turns a number that is too large for a FLOAT into an infinity
  since: "4.0"
  steps:
    - create: {columns: "id INT, draft FLOAT"}
    - load: {json: ['{"id":1,"draft":"-4e38"}'], headers: {strict_mode: true}, counts: [1, 1, 0]}
    - rows: [[1, "-Infinity"]]

- name: a FLOAT is parsed as a double, and so is rounded twice
  until: "4.0"
  steps:
    - create: {columns: "id INT, draft FLOAT"}
    - load: {csv: ["1,7.038531e-26", "2,7.038530691851209e-26"], counts: [2, 2, 0]}
    - rows: [[1, "7.0385313e-26"], [2, "7.038531e-26"]]

- name: a change from FLOAT to DOUBLE keeps the bits, not the text
  steps:
    - create: {columns: "id INT, draft FLOAT"}
    - load: {csv: ["1,0.7"]}
    - sql: {run: "ALTER TABLE $db.t MODIFY COLUMN draft DOUBLE"}
    - await: {query: "SHOW ALTER TABLE COLUMN FROM $db", column: State, is: FINISHED}
    - rows: [[1, "0.699999988079071"]]

- name: a strict load clamps a DECIMAL that is too large, and ignores text after its digits
  until: "4.0"
  steps:
    - create: {columns: "id INT, fare DECIMAL(5,2)"}
    - load: {csv: ["1,1234.5", "2,-20000", "3,12.5 EUR"], headers: {strict_mode: true}, counts: [3, 3, 0]}
    - rows: [[1, "999.99"], [2, "-999.99"], [3, "12.50"]]

- name: a strict load rounds a DECIMAL and cuts the fraction of an integer
  steps:
    - create: {columns: "id INT, fare DECIMAL(5,2), seats INT"}
    - load: {csv: ["1,1.005,12.9", "2,-1.005,-12.9"], headers: {strict_mode: true}, counts: [2, 2, 0]}
    - rows: [[1, "1.01", 12], [2, "-1.01", -12]]

- name: dates run from the year 0, which has no leap day, to 9999
  steps:
    - create: {columns: "id INT, built DATE, sailed DATETIME(6)"}
    - load:
        csv: ["1,0000-01-01,0069-12-31 23:59:59.000001", "2,0000-02-29,9999-12-31 23:59:59.999999"]
        counts: [2, 2, 0]
    - rows: [[1, "0000-01-01", "0069-12-31 23:59:59.000001"], [2, ~, "9999-12-31 23:59:59.999999"]]

- name: a JSON string arrives unchanged, but a CHAR ends at its first NUL
  steps:
    - create: {columns: "id INT, code CHAR(8), town VARCHAR(8)"}
    - load:
        json:
          - '{"id":1,"code":"a\u0000b","town":"a\u0000b"}'
          - '{"id":2,"code":" a ","town":"\\N"}'
          - '{"id":3,"code":"null","town":"\"a\""}'
        headers: {strict_mode: true}
        counts: [3, 3, 0]
    - rows: [[1, a, "a\0b"], [2, " a ", '\N'], [3, "null", '"a"']]

- name: a second JSON object on a line is silently dropped
  steps:
    - create: {columns: "id INT, seats INT"}
    - load: {json: ['{"id":1,"seats":40}{"id":2,"seats":55}'], headers: {strict_mode: true}, counts: [1, 1, 0]}
    - rows: [[1, 40]]

- name: a JSON column prints 15 digits of a double and a string up to NUL, and has no integer beyond 64 bits
  until: "4.0"
  steps:
    - create: {columns: "id INT, doc JSON"}
    - load:
        csv: ["1,[0.30000000000000004]", '2,["a\u0000b"]', "3,[18446744073709551615]", "4,[18446744073709551616]"]
        counts: [4, 4, 0]
    - rows: [[1, "[0.3]"], [2, '["a"]'], [3, "[18446744073709551615]"], [4, ~]]

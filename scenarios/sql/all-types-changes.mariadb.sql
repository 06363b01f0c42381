-- The snapshot's values again, now through the binlog: as inserts, and as updates that change the key.

-- With GTIDs, MySQL rejects CREATE TABLE ... SELECT before 8.0.21. There, the INSERTs that follow fill the tables.
SET @has_create_select = FALSE /*!80021 OR TRUE */ /*M! OR TRUE */;
SET @from = IF(@has_create_select, '(PRIMARY KEY (id)) SELECT * FROM', 'LIKE');
SET @sql = CONCAT('CREATE TABLE more_numbers ', @from, ' numbers'); PREPARE creation FROM @sql; EXECUTE creation;
SET @sql = CONCAT('CREATE TABLE more_times ', @from, ' times'); PREPARE creation FROM @sql; EXECUTE creation;
SET @sql = CONCAT('CREATE TABLE more_texts ', @from, ' texts'); PREPARE creation FROM @sql; EXECUTE creation;
SET @sql = CONCAT('CREATE TABLE more_structures ', @from, ' structures'); PREPARE creation FROM @sql; EXECUTE creation;
INSERT INTO more_numbers SELECT * FROM numbers WHERE NOT @has_create_select;
INSERT INTO more_times SELECT * FROM times WHERE NOT @has_create_select;
INSERT INTO more_texts SELECT * FROM texts WHERE NOT @has_create_select;
INSERT INTO more_structures SELECT * FROM structures WHERE NOT @has_create_select;

UPDATE numbers SET id = id + 10;
UPDATE times SET id = id + 10;
UPDATE texts SET id = id + 10;
UPDATE structures SET id = id + 10;

INSERT INTO numbers SELECT * FROM more_numbers;
INSERT INTO times SELECT * FROM more_times;
INSERT INTO texts SELECT * FROM more_texts;
INSERT INTO structures SELECT * FROM more_structures;

UPDATE compound SET v = -v WHERE v = 1;
UPDATE compound SET name = 'é', moment = moment + INTERVAL 1 MICROSECOND WHERE v = 2;
DELETE FROM compound WHERE v = 3;

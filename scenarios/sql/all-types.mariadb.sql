-- One column of each type, for MariaDB and MySQL. Rows 1 to 4 hold low values, high values, awkward ones and NULL.
SET NAMES utf8mb4, time_zone = '+00:00';

CREATE TABLE numbers (
    id INT PRIMARY KEY, flag BOOL, i1 TINYINT, u1 TINYINT UNSIGNED, i2 SMALLINT, u2 SMALLINT UNSIGNED, i3 MEDIUMINT,
    u3 MEDIUMINT UNSIGNED, i4 INT, u4 INT UNSIGNED, i8 BIGINT, u8 BIGINT UNSIGNED, padded INT(6) ZEROFILL,
    f4 FLOAT, f8 DOUBLE, cents FLOAT(7, 2), exact DECIMAL(38, 10), wide DECIMAL(65, 30), tiny DECIMAL(5, 5),
    b1 BIT(1), b12 BIT(12), b64 BIT(64)
);
INSERT INTO numbers VALUES
    (1, -128, -128, 0, -32768, 0, -8388608, 0, -2147483648, 0, -9223372036854775808, 0, 0,
     -3.4028234e38, -1.7976931348623157e308, -99999.99, -9999999999999999999999999999.9999999999,
     -99999999999999999999999999999999999.999999999999999999999999999999, -0.99999, 0, 0, 0),
    (2, 127, 127, 255, 32767, 65535, 8388607, 16777215, 2147483647, 4294967295, 9223372036854775807, ~0, 4294967295,
     3.4028234e38, 1.7976931348623157e308, 99999.99, 9999999999999999999999999999.9999999999,
     99999999999999999999999999999999999.999999999999999999999999999999, 0.99999, 1, 4095, ~0),
    (3, 5, -1, 128, -1, 32768, -1, 8388608, -1, 2147483648, -1, 1 << 63, 42,
     1234567, 0.30000000000000004, 1.1, 0.0000000001, 1000000000.000000001, 0, 1, 258, 1 << 63);

CREATE TABLE times (
    id INT PRIMARY KEY, y YEAR, d DATE, t0 TIME, t2 TIME(2), t6 TIME(6), dt0 DATETIME, dt3 DATETIME(3), dt6 DATETIME(6),
    ts0 TIMESTAMP NULL, ts6 TIMESTAMP(6) NULL
);
INSERT INTO times VALUES
    (1, 1901, '0001-01-01', '-838:59:59', '-838:59:58.99', '-00:00:00.000001', '0001-01-01', '1000-01-01', '0099-01-01',
     '1970-01-01 00:00:01', '1970-01-01 00:00:01.000001'),
    (2, 2155, '9999-12-31', '838:59:59', '838:59:58.99', '23:59:59.999999', '9999-12-31 23:59:59',
     '9999-12-31 23:59:59.999', '9999-12-31 23:59:59.999999', '2038-01-19 03:14:07', '2038-01-19 03:14:07.999999'),
    (3, 0, '2024-02-29', '24:00:00', '-01:02:03.45', '00:00:00', '1969-12-31 23:59:59', '2024-03-10 02:30:00.010',
     '1582-10-10 00:00:00.000001', '2024-11-03 05:30:00', '2024-11-03 06:30:00.5');

CREATE TABLE texts (
    id INT PRIMARY KEY, fixed_text CHAR(4), long_fixed CHAR(255), short VARCHAR(4), long_text VARCHAR(9000), t1 TINYTEXT,
    t2 TEXT, t3 MEDIUMTEXT, t4 LONGTEXT, western VARCHAR(4) CHARSET latin1, utf16 VARCHAR(4) CHARSET utf16,
    one ENUM('small', 'it''s', 'é'), many SET('a', 'b', 'ç'), fixed_bytes BINARY(4), bytes VARBINARY(300), b1 TINYBLOB,
    b2 BLOB, b3 MEDIUMBLOB, b4 LONGBLOB
);
INSERT INTO texts VALUES
    (1, '', '', '', '', '', '', '', '', '', '', 'small', '', '', '', '', '', '', ''),
    (2, '😀😀😀😀', REPEAT('😀', 255), '😀😀😀😀', REPEAT('中', 9000), REPEAT('x', 255), REPEAT('x', 65535),
     REPEAT('é', 70000), REPEAT('y', 300000), 'ÿ€ÿ€', '😀😀😀😀', 'é', 'a,b,ç', X'FFFFFFFF', REPEAT(X'FF', 300),
     REPEAT(X'00', 255), REPEAT(X'80', 65535), REPEAT(X'01', 70000), REPEAT(X'FE', 300000)),
    (3, ' a ', 'NULL', 'a  ', '\\N', '"quoted"', 'tab\tline\nreturn\r', 'back\\slash', '{"not": json', 'é ', ' ',
     'it''s', 'ç,a', X'0100', X'0000', X'5C4E', X'0A', X'0D', X'22');

CREATE TABLE structures (id INT PRIMARY KEY, doc JSON, place POINT, shape GEOMETRY);
INSERT INTO structures VALUES
    (1, 'null', POINT(-180, -90), ST_GeomFromText('LINESTRING(0 0, 1.5 -2.25)')),
    (2, JSON_OBJECT('big', 18446744073709551615, 'list', JSON_ARRAY(1, 2.5e0, TRUE, NULL), 'text', REPEAT('é"', 40000)),
     POINT(0.1, 1e20), ST_GeomFromText('MULTIPOLYGON(((0 0, 9 0, 9 9, 0 0), (2 1, 3 1, 3 2, 2 1)))', 3857)),
    (3, JSON_ARRAY(1.50, CAST('2024-02-29 01:02:03' AS DATETIME), JSON_OBJECT(), '', 1e100), POINT(0, 0),
     ST_GeomFromText('GEOMETRYCOLLECTION(POINT(1 2), MULTIPOINT(3 4, 5 6), MULTILINESTRING((0 0, 1 1)))'));
/*M! ALTER TABLE structures ADD uuid UUID, ADD four INET4, ADD six INET6 */;
/*M! UPDATE structures SET uuid = ELT(id, '00000000-0000-0000-0000-000000000000', 'ffffffff-ffff-ffff-ffff-ffffffffffff', UUID()),
    four = ELT(id, '0.0.0.0', '255.255.255.255', '10.1.0.0'), six = ELT(id, '::', '::ffff:1.2.3.4', '1:0:2:3:4:5:6:0') */;

INSERT INTO numbers (id) VALUES (4);
INSERT INTO times (id) VALUES (4);
INSERT INTO texts (id) VALUES (4);
INSERT INTO structures (id) VALUES (4);

CREATE TABLE compound (
    big BIGINT UNSIGNED, money DECIMAL(9, 2), day DATE, moment DATETIME(6), instant TIMESTAMP(3), clock TIME(1),
    name VARCHAR(9), bytes BINARY(3), label ENUM('z', 'a'), bits BIT(9), v INT,
    PRIMARY KEY (big, money, day, moment, instant, clock, name, bytes, label, bits)
);
INSERT INTO compound
SELECT ~0, 1.50, '2024-02-29', '2024-02-29 01:02:03.000400', '2024-11-03 05:30:00.100', '-01:00:00.5', 'É ', X'01', 1 + v % 2, v, v
FROM (SELECT id AS v FROM numbers) AS counted;

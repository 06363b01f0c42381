-- One column of each type: its lowest values in row 1, its highest in row 2, awkward ones in row 3, NULL in row 4.
CREATE EXTENSION hstore;
CREATE EXTENSION citext;
CREATE EXTENSION ltree;
CREATE TYPE mood AS ENUM ('sad', 'so so', '');
CREATE TYPE pair AS (n int, s text);
CREATE DOMAIN price AS numeric(8, 2) CHECK (VALUE >= 0);
CREATE DOMAIN sale_price AS price;

CREATE TABLE numbers (
    id int PRIMARY KEY, b bool, i2 smallint, i4 int, i8 bigint, o oid, f4 real, f8 double precision,
    exact numeric(38, 10), wide numeric(60, 20), free numeric, cash money, sale sale_price
);
INSERT INTO numbers VALUES
    (1, false, -32768, -2147483648, -9223372036854775808, 0, -3.4028235e38, -1.7976931348623157e308,
     -9999999999999999999999999999.9999999999, -1e39, -1e100, '-92233720368547758.08', 0),
    (2, true, 32767, 2147483647, 9223372036854775807, 4294967295, 3.4028235e38, 1.7976931348623157e308,
     9999999999999999999999999999.9999999999, 1e39, 1e100, '92233720368547758.07', 999999.99),
    (3, true, 0, 0, 0, 1, 1234567, 0.30000000000000004, 0.0000000001, 1e-20, 'NaN', '-0.05', 1.5);

CREATE TABLE times (
    id int PRIMARY KEY, d date, ts timestamp, ts0 timestamp(0), ts3 timestamp(3), tz timestamptz, tz2 timestamptz(2),
    t time, t3 time(3), ttz timetz, span interval
);
INSERT INTO times VALUES
    (1, '0001-01-01', '0001-01-01', '0001-01-01', '1969-12-31 23:59:59.999', '0001-01-02 00:00+00', '1969-12-31 23:59:59.99+00',
     '00:00', '00:00:00.001', '00:00+15:59', '-178000000 years'),
    (2, '9999-12-31', '9999-12-31 23:59:59.999999', '9999-12-31 23:59:59', '9999-12-31 23:59:59.999', '9999-12-31 00:00+00',
     '2038-01-19 03:14:08+00', '24:00', '23:59:59.999', '24:00-15:59', '178000000 years'),
    (3, '1582-10-10', '2024-03-10 02:30:00.000001', '2024-02-29', '2024-02-29 12:00:00.1', '2024-11-03 01:30:00.000001-05',
     '1883-11-18 12:00+05:45', '12:34:56.000001', '12:00', '12:34:56.5+05:30', '1 month -2 days 03:04:05.000006');

CREATE TABLE texts (
    id int PRIMARY KEY, c char(5), v varchar(4), free varchar, t text, n name, q "char", ci citext, e mood,
    raw bytea, bit1 bit, bit10 bit(10), bits varbit, u uuid, j json, jb jsonb, x xml, h hstore, path ltree
);
INSERT INTO texts VALUES
    (1, '', '', '', '', '', '', '', '', '', '0', '0000000000', '', '00000000-0000-0000-0000-000000000000',
     'null', 'null', '', '', ''),
    (2, '😀😀😀😀😀', '😀😀😀😀', repeat('中', 30000), repeat('long ', 100000), repeat('n', 63), 'z', 'MiXed', 'so so',
     decode(repeat('00ff7f', 3000), 'hex'), '1', '1000000011', '000101', 'ffffffff-ffff-ffff-ffff-ffffffffffff',
     '{"b": 1, "a": [1.50, "x"]}', '{"n": 123456789012345678901234567890.10}', '<a b="c">d</a>', 'a=>1, "b c"=>NULL', 'a.b.c'),
    (3, ' a ', E'\\N', 'NULL', E'tab\t line\n return\r quote" slash\\ bell\x07', 'A b', '"', 'É', 'sad',
     '\x5c4e00', '1', '0000000001', '0', '123e4567-e89b-12d3-a456-426614174000',
     '"text"', '[true, null, {"": ""}]', '<!-- é -->', E'"q\\""=>"\n\\\\"', 'top');

CREATE TABLE structures (
    id int PRIMARY KEY, ints int[], grid text[][], moods mood[], stamps timestamptz[], p pair,
    r int4range, tr tstzrange, ip inet, net cidr, mac macaddr, mac8 macaddr8,
    pt point, ln line, seg lseg, bx box, way path, poly polygon, ring circle,
    words tsvector, query tsquery, jp jsonpath, lsn pg_lsn
);
INSERT INTO structures VALUES
    (1, '{}', '{}', '{}', '{}', '(,)', 'empty', '(,)', '0.0.0.0', '0.0.0.0/0', '00:00:00:00:00:00', '00:00:00:00:00:00:00:00',
     '(0,0)', '{1,0,0}', '[(0,0),(0,1)]', '(0,0),(0,0)', '[(0,0)]', '((0,0))', '<(0,0),0>', '', 'a', '$', '0/0'),
    (2, '{1,NULL,-3}', '{{"a,b","NULL"},{NULL,"\"\\"}}', '{sad,"so so",""}', '{"2024-11-03 01:30-04"}', '(1,"a,""b")',
     '[1,5)', '["2024-01-01 00:00+01",)', '2001:db8::1/64', '10.1.0.0/16', 'ff:ff:ff:ff:ff:ff', '08:00:2b:01:02:03:04:05',
     '(1.5,-0.1)', '{1,-1,0.5}', '[(1,2),(3,4)]', '(1,2),(3,4)', '((0,0),(1,1),(2,0))', '((0,0),(1,1),(2,0))', '<(1,2),3>',
     'cat:1A ''it''''s'':2', 'cat & !dog', '$.a[*] ? (@ > 1)', 'FFFFFFFF/FFFFFFFF');
INSERT INTO structures (id, ints) VALUES (3, '[0:1]={7,8}');

-- The types that older releases lack.
DO $$
BEGIN
    IF current_setting('server_version_num')::int >= 140000 THEN
        ALTER TABLE structures ADD mr int4multirange;
        UPDATE structures SET mr = (ARRAY['{}', '{[1,2),[5,9)}'])[id]::int4multirange;
    END IF;
    IF current_setting('server_version_num')::int >= 150000 THEN
        ALTER TABLE numbers ADD hundreds numeric(3, -2), ADD tiny numeric(2, 5);
        UPDATE numbers SET hundreds = (ARRAY[-99900, 99900, 149])[id], tiny = (ARRAY[-0.00099, 0.00099, 0.00001])[id];
    END IF;
END $$;

INSERT INTO numbers (id) VALUES (4);
INSERT INTO times (id) VALUES (4);
INSERT INTO texts (id) VALUES (4);
INSERT INTO structures (id) VALUES (4);

CREATE TABLE keys (
    b bool, n numeric(6, 2), d date, tz timestamptz, u uuid, ci citext, raw bytea, e mood, v int,
    PRIMARY KEY (b, n, d, tz, u, ci, raw, e)
);
INSERT INTO keys SELECT n % 2 = 0, n / 4.0, date '2024-01-01' + n, timestamptz '2024-01-01 00:00+00' + n * interval '1.5 s',
    md5(n::text)::uuid, chr(64 + n) || 'x', int4send(n), 'so so', n FROM generate_series(1, 8) n;

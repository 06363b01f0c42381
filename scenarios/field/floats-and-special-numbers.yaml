name: floats-and-special-numbers
description: Floats keep every digit, and numbers that no DECIMAL can hold arrive as text.
source: [mariadb, mysql, postgres]
source_settings:
  postgres: {extra_float_digits: -5}
setup:
  - sql:
      mariadb: |
        CREATE TABLE u (id INT PRIMARY KEY, f FLOAT, d DOUBLE, n DECIMAL(65, 30));
        INSERT INTO u VALUES (1, 1234567, 0.1e0 + 0.2e0, 0.000000000000000000000000000001),
          (2, 3.40282e38, 1.7976931348623157e308, -99999999999999999999999999999999999.5), (3, 1.17549e-38, 5e-324, 0);
      postgres: |
        CREATE TABLE u (id int PRIMARY KEY, f real, d double precision, n numeric);
        INSERT INTO u VALUES (1, 1234567, 0.1::float8 + 0.2, 'NaN'), (2, 3.40282e38, 1.7976931348623157e308, 1e80),
          (3, 1.17549e-38, 5e-324, '-Infinity'), (4, 7.038531e-26, 1e308, 12.345), (5, -7.038531e-26, '-0', 1e-60);
steps:
  - sql: INSERT INTO u SELECT id + 10, f, d, n FROM u

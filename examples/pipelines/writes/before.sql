-- What MariaDB and PostgreSQL hold when the pipelines start.
CREATE TABLE orders (
  id BIGINT PRIMARY KEY, customer VARCHAR(40) NOT NULL, status VARCHAR(10) NOT NULL, quantity INT NOT NULL,
  amount DECIMAL(12,2) NOT NULL, note VARCHAR(40), placed_at TIMESTAMP(3) NULL
);
INSERT INTO orders VALUES
  (1, 'Amara', 'new', 2, 10.25, NULL, '2024-01-31 08:15:00.250'),
  (2, 'Bjørn', 'paid', 5, -3.75, 'refund', '2024-02-29 23:59:59.999'),
  (3, '陈小明', 'held', 3, 1000000.05, 'test', '2023-12-01 00:00:00'),
  (4, 'zoe', 'new', 8, 0.00, '', NULL),
  (5, 'Emeka', 'paid', 1, 7.50, 'say "hi"', '2024-05-31 12:00:00'),
  (6, 'Farah', 'new', 7, 19.99, 'gift', '2024-03-10 02:30:00');

CREATE TABLE notes (id INT PRIMARY KEY, title VARCHAR(20), body VARCHAR(100), stars INT);
INSERT INTO notes VALUES (1, 'one', 'first', 1), (2, 'two', 'second', 2), (3, 'three', NULL, 3);

CREATE TABLE sales_0 (id INT PRIMARY KEY, total INT);
CREATE TABLE sales_1 (id INT PRIMARY KEY, channel VARCHAR(10), total BIGINT);
INSERT INTO sales_0 VALUES (1, 10), (2, 20);
INSERT INTO sales_1 VALUES (101, 'web', 5000000000), (102, NULL, 30);

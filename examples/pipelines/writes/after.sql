-- What is written once every pipeline has its snapshot.
INSERT INTO orders VALUES
  (7, 'Gita', 'new', 4, 0.05, NULL, '2024-04-30 10:00:00.001'),
  (8, 'Hugo', 'void', 9, 99.95, 'late', '2024-07-01 00:00:00');
UPDATE orders SET status = 'void', quantity = 1 WHERE id = 2;
UPDATE orders SET status = 'paid', note = 'real' WHERE id = 3;
UPDATE orders SET quantity = 6, amount = amount * 3 WHERE id = 5;
DELETE FROM orders WHERE id = 6;

INSERT INTO sales_0 VALUES (3, 30);
UPDATE sales_1 SET channel = 'shop' WHERE id = 102;
DELETE FROM sales_0 WHERE id = 1;

ALTER TABLE notes ADD COLUMN author VARCHAR(20);
INSERT INTO notes VALUES (4, 'four', 'fourth', 4, 'ines');
ALTER TABLE notes DROP COLUMN stars;
UPDATE notes SET body = 'again' WHERE id = 2;
ALTER TABLE notes RENAME COLUMN title TO heading;
INSERT INTO notes VALUES (5, 'five', 'fifth', 'jon');
DELETE FROM notes WHERE id = 1;

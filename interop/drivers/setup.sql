CREATE SCHEMA shop;
USE shop;
CREATE TABLE customers (id INT NOT NULL, name STRING COMMENT 'in full', CONSTRAINT customers_pk PRIMARY KEY (id)) COMMENT 'who buys';
CREATE TABLE orders (
  id BIGINT, customer INT, amount DECIMAL(10, 2), placed TIMESTAMP, tags ARRAY<STRING>,
  CONSTRAINT orders_fk FOREIGN KEY (customer) REFERENCES customers
);
CREATE VIEW large AS SELECT id FROM orders WHERE amount > 100;
CREATE FUNCTION twice(n INT) RETURNS INT RETURN n * 2;
INSERT INTO customers VALUES (1, 'Zoë'), (2, NULL);
INSERT INTO orders VALUES (10, 1, 12.5, TIMESTAMP '2025-01-31 12:00:00.123456', array('a', 'b')), (11, 2, NULL, NULL, NULL);
CREATE SERVICE PRINCIPAL robot;
GRANT USE CATALOG ON CATALOG main TO robot;
GRANT USE SCHEMA ON SCHEMA shop TO robot;
GRANT SELECT ON customers TO robot;

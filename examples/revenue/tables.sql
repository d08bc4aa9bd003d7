-- The tables of revenue.sql, for --init.
CREATE TABLE orders (
  customer INT,
  amount DECIMAL(10, 2),
  placed TIMESTAMP_LTZ(3) METADATA FROM 'timestamp',
  seen AS PROCTIME(),
  WATERMARK FOR placed AS placed - INTERVAL '1' MINUTE
) WITH (
  'connector' = 'kafka', 'topic' = 'orders', 'properties.bootstrap.servers' = '${var:brokers}',
  'scan.startup.mode' = 'earliest-offset', 'format' = 'json');

CREATE TABLE customers (id INT PRIMARY KEY NOT ENFORCED, region STRING) WITH (
  'connector' = 'jdbc', 'url' = 'jdbc:postgresql://${var:database}/shop', 'table-name' = 'customers',
  'username' = 'weir', 'password' = '${env:SHOP_PASSWORD}');

CREATE TABLE revenue (
  region STRING,
  `day` DATE,
  total DECIMAL(12, 2),
  PRIMARY KEY (region, `day`) NOT ENFORCED
) WITH (
  'connector' = 'jdbc', 'url' = 'jdbc:postgresql://${var:database}/shop', 'table-name' = 'revenue',
  'username' = 'weir', 'password' = '${env:SHOP_PASSWORD}');

-- Each region's revenue by day, from Kafka to PostgreSQL. docs/testing.md tests and deploys it.
SET 'table.local-time-zone' = 'UTC';

INSERT INTO revenue
SELECT COALESCE(c.region, 'unknown'), CAST(o.placed AS DATE), SUM(o.amount)
FROM orders o LEFT JOIN customers FOR SYSTEM_TIME AS OF o.seen AS c ON c.id = o.customer
GROUP BY COALESCE(c.region, 'unknown'), CAST(o.placed AS DATE);

-- A minute of made-up trades, with the company names from a file that you may edit while it runs.
-- Change Google to Alphabet in examples/companies.csv, or delete a row, and the table follows.
CREATE TABLE trades (
  stock INT,
  shares INT,
  cents INT,
  ticker AS ARRAY['AAPL', 'AMZN', 'GOOG', 'MSFT', 'NVDA'][stock],
  price AS CAST(100 + 20 * stock + cents / 100.0 AS DECIMAL(6, 2)),
  seen AS PROCTIME()
) WITH (
  'connector' = 'datagen',
  'rows-per-second' = '50',
  'number-of-rows' = '3000',
  'fields.stock.min' = '1', 'fields.stock.max' = '5',
  'fields.shares.min' = '1', 'fields.shares.max' = '500',
  'fields.cents.min' = '0', 'fields.cents.max' = '300'
);

-- The columns and their types come from the file.
CREATE TABLE companies (PRIMARY KEY (Ticker) NOT ENFORCED) WITH (
  'connector' = 'filesystem',
  'path' = 'examples/companies.csv',
  'format' = 'csv',
  'source.monitor-interval' = '1 s'
);

SELECT t.ticker, LAST_VALUE(COALESCE(c.Name, '(not listed)')) AS company, LAST_VALUE(t.price) AS price,
       SUM(t.shares) AS shares
FROM trades t LEFT JOIN companies FOR SYSTEM_TIME AS OF t.seen AS c ON c.Ticker = t.ticker
GROUP BY t.ticker;

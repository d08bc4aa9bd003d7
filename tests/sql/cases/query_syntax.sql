-- Further documented syntax: grouping, joins, subqueries, windows, OVER and patterns.

-- case: group_by_grouping_sets
-- uses: st_companies
SELECT sector, country, COUNT(*) AS n FROM st_companies GROUP BY GROUPING SETS ((sector), (country), ());

-- case: group_by_key_and_rollup
-- uses: st_trades
SELECT side, symbol, trader, SUM(qty) AS q, GROUPING(symbol, trader) AS g FROM st_trades GROUP BY side, ROLLUP
  (symbol, trader);

-- case: rollup_key_is_nullable
SELECT COALESCE(k, 'all') AS k, COUNT(*) AS n FROM (VALUES ('a'), ('b'), ('a')) AS t (k) GROUP BY ROLLUP (k);

-- case: group_by_nothing
-- uses: st_trades
SELECT COUNT(*) AS n FROM st_trades GROUP BY ();

-- case: having_without_group_by
-- uses: st_trades
SELECT SUM(qty) AS q FROM st_trades HAVING COUNT(*) > 3;

-- case: having_on_unselected_aggregate
-- uses: st_trades
SELECT symbol FROM st_trades GROUP BY symbol HAVING MAX(qty) - MIN(qty) > 100 AND symbol <> 'ACME';

-- case: having_with_subquery
-- uses: st_companies, st_trades
SELECT symbol, COUNT(*) AS n FROM st_trades GROUP BY symbol HAVING COUNT(*) > (SELECT COUNT(*) FROM st_companies);

-- case: aggregate_of_subquery
-- uses: st_companies, st_trades
SELECT side, SUM(CASE WHEN symbol IN (SELECT symbol FROM st_companies WHERE country = 'DE') THEN 1 ELSE 0 END) AS
  german FROM st_trades GROUP BY side;

-- case: distinct_over_group_by
-- uses: st_trades
SELECT DISTINCT COUNT(*) AS n FROM st_trades GROUP BY symbol, side;

-- case: group_by_nested_field
-- uses: ex_people
SELECT addr.city AS city, COUNT(*) AS n FROM ex_people GROUP BY addr.city;

-- case: min_max_of_text_and_time
-- uses: st_trades
SELECT side, MIN(trader) AS a, MAX(trader) AS b, MIN(ts) AS c, MAX(CAST(ts AS DATE)) AS d FROM st_trades GROUP BY
  side;

-- case: collect_with_retractions
-- uses: st_accounts
SELECT branch, COLLECT(kind) AS kinds FROM st_accounts GROUP BY branch;

-- case: variance_with_retractions
-- uses: st_accounts
SELECT kind, VAR_POP(CAST(balance AS DOUBLE)) AS v FROM st_accounts GROUP BY kind;

-- case: percentile
-- uses: st_trades
SELECT side, PERCENTILE(qty, 0.5) AS median, PERCENTILE(qty, ARRAY[0.25, 0.9]) AS tails FROM st_trades GROUP BY side;

-- case: json_objectagg
-- uses: st_companies
SELECT country, JSON_OBJECTAGG(KEY name VALUE employees) AS staff FROM st_companies GROUP BY country;

-- case: json_arrayagg
-- uses: st_companies
-- serial
SELECT sector, JSON_ARRAYAGG(name) AS names FROM st_companies GROUP BY sector;

-- case: array_agg_ignore_nulls
-- uses: st_companies
-- serial
SELECT sector, ARRAY_AGG(parent IGNORE NULLS) AS parents, ARRAY_AGG(employees) AS staff FROM st_companies GROUP BY
  sector;

-- case: listagg_distinct
-- uses: st_trades
-- serial
SELECT symbol, LISTAGG(DISTINCT side) AS sides FROM st_trades GROUP BY symbol;

-- case: batch_aggregate_of_nothing
-- uses: st_trades
-- batch
SET 'execution.runtime-mode' = 'batch';
SELECT COUNT(*) AS n, SUM(qty) AS q FROM st_trades WHERE qty < -5;

-- case: batch_window_without_watermark
-- uses: ex_orders
SET 'execution.runtime-mode' = 'batch';
CREATE VIEW timed AS SELECT * FROM ex_orders WHERE placed IS NOT NULL;
SELECT window_start, COUNT(*) AS n FROM TUMBLE(TABLE timed, DESCRIPTOR(placed), INTERVAL '1' DAY)
  GROUP BY window_start, window_end;

-- case: batch_top_n_is_insert_only
-- uses: st_trades
SET 'execution.runtime-mode' = 'batch';
SELECT symbol, SUM(qty) AS q FROM st_trades GROUP BY symbol ORDER BY q DESC, symbol LIMIT 2;

-- case: join_using
-- uses: st_orders, st_payments
SELECT order_id, amount, paid FROM st_orders JOIN st_payments USING (order_id);

-- case: full_join_using_star
-- uses: st_orders, st_payments
SELECT * FROM (SELECT order_id, amount FROM st_orders) FULL JOIN (SELECT paid, order_id FROM st_payments) USING
  (order_id);

-- case: natural_join
-- uses: st_companies, st_trades
SELECT * FROM (SELECT symbol, trade_id FROM st_trades) NATURAL JOIN (SELECT name, symbol FROM st_companies);

-- case: right_join_with_changelog
-- uses: st_accounts, st_customers
SELECT a.account_id, c.name FROM st_accounts a RIGHT JOIN st_customers c ON a.customer_id = c.customer_id;

-- case: three_way_join
-- uses: st_customers, st_orders, st_payments
SELECT c.name, o.order_id, p.payment_id FROM st_customers c JOIN st_orders o ON c.customer_id = o.customer_id LEFT
  JOIN st_payments p ON p.order_id = o.order_id;

-- case: where_makes_left_join_inner
-- uses: st_orders, st_payments
SELECT o.order_id, p.paid FROM st_orders o LEFT JOIN st_payments p ON o.order_id = p.order_id WHERE p.paid > 50;

-- case: join_to_values
-- uses: st_trades
SELECT t.trade_id, v.sign FROM st_trades t JOIN (VALUES ('BUY', 1), ('SELL', -1)) AS v (side, sign) ON t.side =
  v.side;

-- case: join_with_hint
-- uses: st_orders, st_payments
SELECT /*+ STATE_TTL('o' = '1d', 'p' = '1d') */ o.order_id, p.paid FROM st_orders o JOIN st_payments p ON o.order_id
  = p.order_id;

-- case: self_join_of_a_view
-- uses: st_trades
CREATE VIEW totals AS SELECT symbol, SUM(qty) AS q FROM st_trades GROUP BY symbol;
SELECT a.symbol AS smaller, b.symbol AS larger FROM totals a JOIN totals b ON a.q < b.q;

-- case: lateral_subquery
-- uses: st_customers, st_orders
SELECT c.name, o.order_id FROM st_customers c, LATERAL (SELECT order_id FROM st_orders WHERE customer_id =
  c.customer_id AND amount > 100) o;

-- case: lateral_top_one
-- uses: st_customers, st_orders
SELECT c.name, o.amount FROM st_customers c, LATERAL (SELECT amount FROM st_orders WHERE customer_id = c.customer_id
  ORDER BY amount DESC LIMIT 1) o;
-- reference
SELECT c.name, o.amount FROM st_customers c
  JOIN (SELECT customer_id, MAX(amount) AS amount FROM st_orders GROUP BY customer_id) o USING (customer_id);

-- case: not_exists_on_changelog
-- uses: st_accounts, st_customers
SELECT name FROM st_customers c WHERE NOT EXISTS (SELECT * FROM st_accounts a WHERE a.customer_id = c.customer_id
  AND a.kind = 'loan');

-- case: uncorrelated_exists
-- uses: st_companies, st_trades
SELECT name FROM st_companies WHERE EXISTS (SELECT 1 FROM st_trades WHERE qty > 400);

-- case: in_with_two_columns
-- uses: st_orders, st_payments
SELECT order_id FROM st_orders WHERE (order_id, amount) IN (SELECT order_id, paid FROM st_payments);

-- case: in_as_a_value
-- uses: st_companies, st_trades
SELECT name, symbol IN (SELECT symbol FROM st_trades WHERE symbol IS NOT NULL) AS traded FROM st_companies;

-- case: nested_in
-- uses: st_customers, st_orders, st_payments
SELECT name FROM st_customers WHERE customer_id IN (SELECT customer_id FROM st_orders WHERE order_id IN (SELECT
  order_id FROM st_payments WHERE channel = 'card'));

-- case: greater_than_all
-- uses: st_orders, st_payments
SELECT order_id FROM st_orders WHERE amount > ALL (SELECT paid FROM st_payments WHERE paid < 100);

-- case: less_than_some
-- uses: st_companies, st_trades
SELECT name FROM st_companies WHERE employees < SOME (SELECT qty FROM st_trades WHERE qty IS NOT NULL);

-- case: correlated_average
-- uses: st_orders
SELECT order_id FROM st_orders o WHERE amount > (SELECT AVG(amount) FROM st_orders WHERE product = o.product);

-- case: union_distinct
-- uses: st_accounts, st_orders
SELECT customer_id FROM st_orders UNION SELECT customer_id FROM st_accounts;

-- case: except
-- uses: st_companies, st_trades
SELECT symbol FROM st_companies EXCEPT SELECT symbol FROM st_trades;

-- case: intersect_binds_tighter
-- uses: st_orders, st_payments
SELECT 1 AS n UNION SELECT order_id FROM st_orders INTERSECT SELECT order_id FROM st_payments;

-- case: limit_of_union
-- uses: st_orders, st_payments
SELECT amount FROM st_orders UNION ALL SELECT paid FROM st_payments ORDER BY amount DESC LIMIT 4;

-- case: limit_in_subquery
-- uses: st_trades
SELECT COUNT(*) AS n, MIN(price) AS low FROM (SELECT price FROM st_trades ORDER BY price DESC LIMIT 5);

-- case: limit_zero
-- uses: st_trades
SELECT trade_id FROM st_trades LIMIT 0;

-- case: order_by_expression
-- uses: st_trades
SELECT trade_id FROM st_trades ORDER BY price * qty DESC, trade_id LIMIT 3;

-- case: top_n_bound_on_the_left
-- uses: st_trades
SELECT symbol, trade_id FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY symbol ORDER BY qty DESC, trade_id) AS n
  FROM st_trades) WHERE 2 >= n;

-- case: aggregate_of_last_rows
-- uses: st_trades
SELECT side, COUNT(*) AS n, MAX(price) AS high FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY trader, symbol ORDER
  BY ts DESC) AS r FROM st_trades) WHERE r = 1 GROUP BY side;

-- case: window_last_row
-- uses: st_ticks
SELECT window_end, symbol, seq FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY window_start, window_end, symbol
  ORDER BY ts DESC) AS n FROM TUMBLE(TABLE st_ticks, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) WHERE n = 1;

-- case: hop_rows
-- uses: st_ticks
SELECT seq, window_start, window_time FROM HOP(TABLE st_ticks, DESCRIPTOR(ts), INTERVAL '30' SECOND, INTERVAL '1'
  MINUTE) WHERE symbol = 'ACME';

-- case: hop_with_gaps
-- uses: st_trades
SELECT HOP_START(ts, INTERVAL '2' MINUTE, INTERVAL '1' MINUTE) AS opened, COUNT(*) AS n FROM st_trades GROUP BY
  HOP(ts, INTERVAL '2' MINUTE, INTERVAL '1' MINUTE);

-- case: hop_over_changelog
-- uses: st_prices
SELECT window_start, COUNT(*) AS n, SUM(list_price) AS total FROM HOP(TABLE st_prices, DESCRIPTOR(valid_from),
  INTERVAL '5' MINUTE, INTERVAL '10' MINUTE) GROUP BY window_start, window_end;

-- case: cumulate_folds
-- uses: st_trades
SELECT symbol, window_end, SUM(qty) AS q, MIN(trader) AS first_trader FROM CUMULATE(TABLE st_trades, DESCRIPTOR(ts),
  INTERVAL '1' MINUTE, INTERVAL '4' MINUTE) GROUP BY symbol, window_start, window_end;

-- case: window_bound_in_aggregate
-- uses: st_trades
SELECT window_start, MAX(TIMESTAMPDIFF(SECOND, window_start, ts)) AS latest FROM TUMBLE(TABLE st_trades,
  DESCRIPTOR(ts), INTERVAL '2' MINUTE) GROUP BY window_start, window_end;

-- case: window_cube
-- uses: st_trades
SELECT window_end, side, symbol, COUNT(*) AS n FROM TUMBLE(TABLE st_trades, DESCRIPTOR(ts), INTERVAL '10' MINUTE)
  GROUP BY window_start, window_end, CUBE (side, symbol);

-- case: session_with_distinct
-- uses: st_logins
SELECT login, window_start, COUNT(DISTINCT kind) AS kinds FROM SESSION(TABLE st_logins PARTITION BY login,
  DESCRIPTOR(ts), INTERVAL '20' SECOND) GROUP BY login, window_start, window_end;

-- case: group_window_with_having
-- uses: st_trades
SELECT TUMBLE_START(ts, INTERVAL '3' MINUTE) AS opened, side, AVG(qty) AS mean FROM st_trades GROUP BY side,
  TUMBLE(ts, INTERVAL '3' MINUTE) HAVING COUNT(*) > 1;

-- case: window_after_interval_join
-- uses: st_orders, st_payments
SELECT TUMBLE_END(o.order_time, INTERVAL '10' MINUTE) AS closed, SUM(p.paid) AS paid FROM st_orders o JOIN
  st_payments p ON o.order_id = p.order_id AND p.pay_time BETWEEN o.order_time AND o.order_time + INTERVAL '3'
  MINUTE GROUP BY TUMBLE(o.order_time, INTERVAL '10' MINUTE);

-- case: left_interval_join
-- uses: st_orders, st_payments
SELECT o.order_id, p.payment_id FROM st_orders o LEFT JOIN st_payments p ON o.order_id = p.order_id AND o.order_time
  BETWEEN p.pay_time - INTERVAL '1' MINUTE AND p.pay_time;

-- case: window_semi_join
-- uses: st_orders, st_payments
SELECT o.order_id FROM (SELECT * FROM TUMBLE(TABLE st_orders, DESCRIPTOR(order_time), INTERVAL '5' MINUTE)) o WHERE
  o.order_id IN (SELECT order_id FROM (SELECT * FROM TUMBLE(TABLE st_payments, DESCRIPTOR(pay_time), INTERVAL '5'
  MINUTE)) p WHERE o.window_start = p.window_start AND o.window_end = p.window_end);

-- case: over_unbounded_with_distinct
-- uses: st_ticks
SELECT symbol, seq, LAST_VALUE(volume) OVER w AS known, MIN(price) OVER w AS low, COUNT(DISTINCT price) OVER w AS
  levels FROM st_ticks WINDOW w AS (PARTITION BY symbol ORDER BY ts ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT
  ROW);

-- case: over_whole_partition
-- uses: st_companies
-- batch
SELECT name, employees * 100 / SUM(employees) OVER (PARTITION BY sector) AS share FROM st_companies;

-- case: over_following_rows
-- uses: st_ticks
-- batch
SELECT symbol, seq, MAX(price) OVER (PARTITION BY symbol ORDER BY seq ROWS BETWEEN 1 PRECEDING AND 2 FOLLOWING) AS
  high FROM st_ticks;

-- case: over_integer_range
-- uses: st_ticks
-- batch
SELECT symbol, seq, COUNT(*) OVER (PARTITION BY symbol ORDER BY price DESC RANGE BETWEEN 2 PRECEDING AND 1
  FOLLOWING) AS near FROM st_ticks;

-- case: over_of_aggregate
-- uses: st_trades
-- batch
SELECT symbol, SUM(qty) AS q, RANK() OVER (ORDER BY SUM(qty) DESC) AS place FROM st_trades GROUP BY symbol;

-- case: distribution_functions
-- uses: st_ticks
-- batch
SELECT symbol, seq, NTILE(4) OVER (PARTITION BY symbol ORDER BY seq) AS tile, PERCENT_RANK() OVER (PARTITION BY
  symbol ORDER BY price) AS p, CUME_DIST() OVER (PARTITION BY symbol ORDER BY seq) AS c FROM st_ticks;

-- case: lead_with_default
-- uses: st_ticks
-- batch
SELECT symbol, seq, LEAD(price, 2, -1) OVER (PARTITION BY symbol ORDER BY seq) AS ahead FROM st_ticks;

-- case: pattern_v_shape
-- uses: st_ticks
SELECT * FROM st_ticks MATCH_RECOGNIZE (PARTITION BY symbol ORDER BY ts MEASURES S.seq AS opened, LAST(D.seq) AS
  bottom, U.seq AS closed AFTER MATCH SKIP TO LAST U PATTERN (S D+ U) DEFINE D AS (LAST(D.price, 1) IS NULL AND
  D.price < S.price) OR D.price < LAST(D.price, 1), U AS U.price > LAST(D.price));

-- case: pattern_aggregate_in_define
-- The input leaves BOLT's first match undecided, so Flink keeps a later one back unless WITHIN ends the wait.
-- uses: st_ticks
SELECT * FROM st_ticks MATCH_RECOGNIZE (PARTITION BY symbol ORDER BY ts MEASURES FIRST(A.seq) AS opened, LAST(A.seq)
  AS closed, AVG(A.price) AS mean AFTER MATCH SKIP PAST LAST ROW PATTERN (A+ B) DEFINE A AS AVG(A.price) < 15);
-- reference
SELECT * FROM st_ticks MATCH_RECOGNIZE (PARTITION BY symbol ORDER BY ts MEASURES FIRST(A.seq) AS opened, LAST(A.seq)
  AS closed, AVG(A.price) AS mean AFTER MATCH SKIP PAST LAST ROW PATTERN (A+ B) WITHIN INTERVAL '1' DAY
  DEFINE A AS AVG(A.price) < 15);

-- case: pattern_overlapping_runs
-- uses: st_logins
SELECT * FROM st_logins MATCH_RECOGNIZE (PARTITION BY login ORDER BY ts MEASURES FIRST(F.seq) AS opened,
  COUNT(F.seq) AS failures PATTERN (F{2,} K) DEFINE F AS F.kind = 'fail', K AS K.kind <> 'fail');

-- case: pattern_skip_to_first
-- uses: st_ticks
SELECT * FROM st_ticks MATCH_RECOGNIZE (PARTITION BY symbol ORDER BY ts MEASURES A.seq AS opened, C.seq AS closed
  AFTER MATCH SKIP TO FIRST B PATTERN (A B{1,3} C) DEFINE B AS B.price >= A.price, C AS C.price < LAST(B.price));

-- case: left_join_unnest
-- uses: ex_arrays
SELECT id, x FROM ex_arrays LEFT JOIN UNNEST(xs) AS t (x) ON TRUE;

-- case: unnest_constant
SELECT n * 2 AS twice FROM UNNEST(ARRAY[1, 2, 3]) AS t (n);

-- case: unnest_then_group
-- uses: ex_arrays
SELECT w, COUNT(*) AS n FROM ex_arrays, UNNEST(ws) AS t (w) GROUP BY w;

-- case: unnest_multiset
-- uses: st_trades
SELECT side, symbol FROM (SELECT side, COLLECT(symbol) AS symbols FROM st_trades WHERE qty > 100 GROUP BY side),
  UNNEST(symbols) AS t (symbol);

-- case: alter_database_named_as_a_table
-- uses: ex_orders
CREATE DATABASE ex_orders;
ALTER DATABASE ex_orders SET ('format' = 'csv');
SELECT id, item FROM ex_orders;

-- case: json_object_with_colons
-- uses: ex_orders
SELECT JSON_OBJECT('id': id, 'item': item) AS doc FROM ex_orders;

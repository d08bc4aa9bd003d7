-- A retraction must find its row, however the two differ.
-- A LIMIT in a reference only marks the answer as one that may be reached by updates.

-- case: changing_column
-- A UUID is added to a keyed change log before a join. Flink retracts by the key, and is right.
-- uses: branches
CREATE TABLE loans (id INT PRIMARY KEY NOT ENFORCED, branch STRING, days_out INT)
  WITH ('connector' = 'filesystem', 'path' = 'data/loans.json', 'format' = 'debezium-json');
SELECT id, days_out, town, CHAR_LENGTH(trace) AS n
FROM (SELECT *, UUID() AS trace FROM loans) l JOIN branches b ON l.branch = b.branch;

-- case: repeated_event
-- Debezium takes its snapshot twice. Flink needs an option for this.
-- uses: branches
CREATE TABLE loans (id INT PRIMARY KEY NOT ENFORCED, branch STRING, days_out INT)
  WITH ('connector' = 'filesystem', 'path' = 'data/loans_snapshot_twice.json', 'format' = 'debezium-json');
SELECT id, days_out, town FROM loans l JOIN branches b ON l.branch = b.branch;
-- reference
SET 'table.exec.source.cdc-events-duplicate' = 'true';
CREATE TABLE loans (id INT PRIMARY KEY NOT ENFORCED, branch STRING, days_out INT)
  WITH ('connector' = 'filesystem', 'path' = 'data/loans_snapshot_twice.json', 'format' = 'debezium-json');
SELECT id, days_out, town FROM loans l JOIN branches b ON l.branch = b.branch;

-- case: key_only_delete
-- Under PostgreSQL's default replica identity, a delete holds only the key. Flink needs an option.
CREATE TABLE loans (id INT PRIMARY KEY NOT ENFORCED, branch STRING, days_out INT)
  WITH ('connector' = 'filesystem', 'path' = 'data/loans_key_only_delete.json', 'format' = 'debezium-json');
SELECT branch, COUNT(*) AS n, SUM(days_out) AS total FROM loans GROUP BY branch;
-- reference
SET 'table.exec.source.cdc-events-duplicate' = 'true';
CREATE TABLE loans (id INT PRIMARY KEY NOT ENFORCED, branch STRING, days_out INT)
  WITH ('connector' = 'filesystem', 'path' = 'data/loans_key_only_delete.json', 'format' = 'debezium-json');
SELECT branch, COUNT(*) AS n, SUM(days_out) AS total FROM loans GROUP BY branch;

-- case: toast_placeholder
-- An update leaves a large column alone, so Debezium's 'after' has a placeholder for it.
CREATE TABLE notes (id INT PRIMARY KEY NOT ENFORCED, body STRING, hits INT)
  WITH ('connector' = 'filesystem', 'path' = 'data/notes_toast.json', 'format' = 'debezium-json');
SELECT * FROM notes;
-- reference
SELECT * FROM (SELECT CAST(id AS INT) AS id, CAST(body AS STRING) AS body, CAST(hits AS INT) AS hits
FROM (VALUES (1, 'a long text', 2)) AS v(id, body, hits)) ORDER BY 1 LIMIT 99;

-- case: negative_zero_key
-- 0.0 and -0.0 are one group, and the ranking must find its retraction whichever came last.
-- serial
CREATE TABLE frost (celsius DOUBLE)
  WITH ('connector' = 'filesystem', 'path' = 'data/frost.csv.gz', 'format' = 'csv');
SELECT ABS(celsius) AS celsius, n FROM (
  SELECT *, ROW_NUMBER() OVER (ORDER BY n DESC) AS place FROM (SELECT celsius, COUNT(*) AS n FROM frost GROUP BY celsius)) WHERE place <= 9 AND n < 100;
-- reference
SELECT * FROM (SELECT CAST(celsius AS DOUBLE) AS celsius, CAST(n AS BIGINT) AS n
FROM (VALUES (0, 3), (3, 1)) AS v(celsius, n)) ORDER BY 1 LIMIT 99;

-- case: map_order
-- A delete lists the entries of a MAP in another order than the insert did. Flink deletes by the key in a join.
-- uses: branches
-- serial
CREATE TABLE tagged (id INT PRIMARY KEY NOT ENFORCED, branch STRING, tags MAP<STRING, INT>)
  WITH ('connector' = 'filesystem', 'path' = 'data/tagged', 'format' = 'debezium-json');
SELECT id, tags, town FROM tagged t JOIN branches b ON t.branch = b.branch;
-- reference
SELECT * FROM (SELECT 2 AS id, MAP[CAST('z' AS STRING), 3] AS tags, CAST('Hull' AS STRING) AS town FROM (VALUES (1), (2)) AS v(i) WHERE i = 1) ORDER BY 1 LIMIT 99;

-- case: temporal_left_update
-- serial
CREATE TABLE bookings (
  booking INT, room STRING, nights INT, made TIMESTAMP(3),
  WATERMARK FOR made AS made - INTERVAL '30' DAY, PRIMARY KEY (booking) NOT ENFORCED
) WITH ('connector' = 'filesystem', 'path' = 'data/bookings.json', 'format' = 'debezium-json');
CREATE TABLE tariffs (
  room STRING, fee INT, since TIMESTAMP(3),
  WATERMARK FOR since AS since - INTERVAL '30' DAY, PRIMARY KEY (room) NOT ENFORCED
) WITH ('connector' = 'filesystem', 'path' = 'data/tariffs.json', 'format' = 'debezium-json');
SELECT b.booking, b.nights, t.fee
FROM bookings b LEFT JOIN tariffs FOR SYSTEM_TIME AS OF b.made AS t ON b.room = t.room;

-- Counts page views in windows of five seconds, and writes them to ./views_by_page exactly once.
-- Run it with --state-dir, kill it in any way, and run it again: no window is lost or written twice.
SET 'execution.checkpointing.interval' = '2 s';

CREATE TABLE views (
  id BIGINT,
  page AS CONCAT('/page/', CAST(id % 5 AS STRING)),
  viewed_at AS TO_TIMESTAMP_LTZ(1735689600000 + id, 3),
  WATERMARK FOR viewed_at AS viewed_at - INTERVAL '1' SECOND
) WITH (
  'connector' = 'datagen',
  'rows-per-second' = '1000',
  'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '59999'
);

CREATE TABLE views_by_page (window_start TIMESTAMP(3), page STRING, view_count BIGINT)
WITH ('connector' = 'filesystem', 'path' = 'views_by_page', 'format' = 'csv');

INSERT INTO views_by_page
SELECT window_start, page, COUNT(*)
FROM TUMBLE(TABLE views, DESCRIPTOR(viewed_at), INTERVAL '5' SECOND)
GROUP BY window_start, window_end, page;

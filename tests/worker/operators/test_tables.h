// The tables that the queries of these tests read. No connector ever opens them: a test gives their rows itself.
#pragma once

namespace weir {

// A row of each is a key, a value, and a time in seconds.
inline constexpr const char* kTestTables = R"(
  SET 'table.local-time-zone' = 'UTC';

  -- Streams in event time.
  CREATE TABLE a (k INT, v BIGINT, sec BIGINT, ts AS TO_TIMESTAMP_LTZ(sec, 0), pt AS PROCTIME(), WATERMARK FOR ts AS ts)
    WITH ('connector' = 'datagen');
  CREATE TABLE b LIKE a;

  -- Change logs without a key.
  CREATE TABLE c (k INT, v BIGINT, sec BIGINT, pt AS PROCTIME())
    WITH ('connector' = 'filesystem', 'path' = '/c', 'format' = 'debezium-json', 'source.monitor-interval' = '1 s');
  CREATE TABLE d LIKE c;

  CREATE TABLE upserts (k INT PRIMARY KEY NOT ENFORCED, v BIGINT, sec BIGINT, ts AS TO_TIMESTAMP_LTZ(sec, 0),
                        WATERMARK FOR ts AS ts)
    WITH ('connector' = 'upsert-kafka', 'topic' = 'upserts', 'properties.bootstrap.servers' = '127.0.0.1:1',
          'key.format' = 'json', 'value.format' = 'json');

  CREATE TABLE bounded (k INT, v BIGINT, sec BIGINT) WITH ('connector' = 'filesystem', 'path' = '/t', 'format' = 'csv');
  -- Files that are watched.
  CREATE TABLE appended WITH ('source.monitor-interval' = '1 s', 'source.on-change' = 'append') LIKE bounded;
  CREATE TABLE reread WITH ('source.monitor-interval' = '1 s', 'source.on-change' = 'reread') LIKE bounded;
  CREATE TABLE diffed (k INT PRIMARY KEY NOT ENFORCED, v BIGINT, sec BIGINT)
    WITH ('connector' = 'filesystem', 'path' = '/t', 'format' = 'csv', 'source.monitor-interval' = '1 s');

  CREATE TABLE by_key (k BIGINT PRIMARY KEY NOT ENFORCED, v BIGINT) WITH ('connector' = 'blackhole');
)";

}  // namespace weir

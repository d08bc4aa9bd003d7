"""What a Kafka table reads: offsets, keys, metadata, change logs and bad messages."""

import json
import uuid
from collections import Counter

import pytest
from confluent_kafka import TopicPartition

from tests.support.kafka import BOUNDED, UPSERTS, id_messages
from tests.support.live_job import LiveJob
from tests.support.programs import PATIENCE, committed_lines, query, weir


def read_ids(kafka, topic, options, *flags):
    rows = query(kafka.table("t", "id INT", topic, {**BOUNDED, **options}) + "SELECT id FROM t", *flags)
    return sorted(row[0] for row in rows.elements())


def failure(script):
    done = weir("run", "-", script=script)
    assert done.returncode == 1, done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def tens(kafka):
    """Partition 0 holds ids 0 to 9 and partition 1 ids 10 to 19, a second apart. Group `tens` is at 7 and 9."""
    topic = kafka.topic(2)
    messages = enumerate(id_messages(range(20)))
    kafka.write_messages(topic, ({"value": v, "partition": n // 10, "timestamp": 1000 * (n + 1)} for n, v in messages))
    consumer = kafka.consumer({"group.id": "tens"})
    consumer.commit(offsets=[TopicPartition(topic, 0, 7), TopicPartition(topic, 1, 9)], asynchronous=False)
    consumer.close()
    return topic


def start(mode, **more):
    return {"scan.startup.mode": mode, **{f"scan.startup.{key.replace('_', '-')}": v for key, v in more.items()}}


def stop(mode, **more):
    return {"scan.bounded.mode": mode, **{f"scan.bounded.{key.replace('_', '-')}": v for key, v in more.items()}}


def new_group(reset=None):
    return {"properties.group.id": uuid.uuid4().hex, "properties.auto.offset.reset": reset}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, range(20)),
        (start("latest-offset"), []),
        (start("timestamp", timestamp_millis=8000), range(7, 20)),
        (start("timestamp", timestamp_millis=18_500), [18, 19]),
        (start("specific-offsets", specific_offsets="partition:0,offset:9;partition:1,offset:8"), [9, 18, 19]),
        (start("specific-offsets", specific_offsets="partition:1,offset:9"), [*range(10), 19]),
        (start(None) | new_group("earliest"), range(20)),
        (start(None) | new_group("latest"), []),
        (stop("timestamp", timestamp_millis=4000), [0, 1, 2]),
        (stop("timestamp", timestamp_millis=99_000), range(20)),
        (stop("specific-offsets", specific_offsets="partition:0,offset:2;partition:1,offset:1"), [0, 1, 10]),
        (stop("group-offsets") | {"properties.group.id": "tens"}, [*range(7), *range(10, 19)]),
    ],
)
def test_start_and_end(kafka, tens, options, expected):
    assert read_ids(kafka, tens, options, "-p3") == list(expected)


def test_a_group_goes_on_where_the_last_job_ended(kafka):
    topic, options = kafka.topic(), start("group-offsets") | new_group("earliest")
    for ids in ([1, 2, 3], [4, 5], []):
        kafka.write(topic, id_messages(ids))
        assert read_ids(kafka, topic, options) == ids


def test_a_group_without_offsets_is_an_error(kafka, tens):
    assert "no offset for partition 0" in failure(
        kafka.table("t", "id INT", tens, start(None) | new_group()) + "SELECT * FROM t"
    )


def test_lists_and_patterns_of_topics(kafka):
    stem = uuid.uuid4().hex
    for number, suffix in enumerate(["a1", "a2", "a2x"]):
        kafka.write(kafka.topic(name=f"{stem}-{suffix}"), id_messages([number]))
    assert read_ids(kafka, f"{stem}-a1;{stem}-a2x", {}) == [0, 2]
    assert read_ids(kafka, None, {"topic-pattern": stem + r"-a\d"}) == [0, 1]


def test_new_partitions_and_topics_are_read_from_their_start(kafka, tmp_path):
    stem = uuid.uuid4().hex
    options = {"topic-pattern": f"{stem}.*", "scan.topic-partition-discovery.interval": "100ms"}
    table = kafka.table("t", "id INT", None, options | start("latest-offset"))
    with LiveJob(tmp_path, table + "SELECT id FROM t", "-p2") as job:
        job.await_warning("no topic")
        kafka.write(kafka.topic(name=stem), id_messages([1]))
        job.await_table((1,))
        kafka.grow(stem, 3)
        for partition in (1, 2):
            kafka.write(stem, id_messages([partition + 1]), partition=partition)
        job.await_table((1,), (2,), (3,))


def test_bounded_read_ends_at_a_transaction_marker(kafka):
    topic = kafka.topic()
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions(PATIENCE)
    for ids, end in [([1, 2], producer.commit_transaction), ([3], producer.abort_transaction)]:
        producer.begin_transaction()
        for value in id_messages(ids):
            producer.produce(topic, value)
        producer.flush(PATIENCE)
        end(PATIENCE)
    assert read_ids(kafka, topic, {}) == [1, 2]
    assert read_ids(kafka, topic, {"properties.isolation.level": "read_uncommitted"}) == [1, 2, 3]


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_a_read_starts_inside_a_compressed_batch(kafka, codec):
    topic = kafka.topic(settings={"compression.type": codec})
    kafka.write(topic, id_messages(range(100)))
    options = start("specific-offsets", specific_offsets="partition:0,offset:42")
    assert read_ids(kafka, topic, options) == list(range(42, 100))


def test_metadata_columns(kafka):
    topic = kafka.topic(2)
    headers = [("a", b"old"), ("b", None), ("a", b"new")]
    kafka.write(topic, ['[{"id":1},{"id":2}]'], partition=1, timestamp=1500, headers=headers)
    kafka.write(topic, id_messages([3]), partition=1, timestamp=2500)
    columns = """id INT, `topic` STRING METADATA VIRTUAL, part BIGINT METADATA FROM 'partition' VIRTUAL,
        `offset` BIGINT METADATA VIRTUAL, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp',
        kind STRING METADATA FROM 'timestamp-type' VIRTUAL, headers MAP<STRING, BYTES> METADATA"""
    select = "SELECT id, `topic`, part, `offset`, ts, kind, CARDINALITY(headers), CAST(headers['a'] AS STRING) FROM t"
    assert query(kafka.table("t", columns, topic, BOUNDED) + select, "--set=table.local-time-zone=UTC") == {
        (1, topic, 1, 0, "1970-01-01 00:00:01.500", "CreateTime", 2, "new"): 1,
        (2, topic, 1, 0, "1970-01-01 00:00:01.500", "CreateTime", 2, "new"): 1,
        (3, topic, 1, 1, "1970-01-01 00:00:02.500", "CreateTime", 0, None): 1,
    }


def test_key_fields_with_a_prefix(kafka):
    topic = kafka.topic()
    kafka.write_messages(topic, [{"key": '{"id":1}', "value": "10,x"}, {"value": "20,y"}, {"key": '{"id":3}'}])
    options = {"format": None, "value.format": "csv", "value.fields-include": "EXCEPT_KEY"}
    options |= {"key.format": "json", "key.fields": "k_id", "key.fields-prefix": "k_"}
    table = kafka.table("t", "id INT, k_id INT, name STRING", topic, BOUNDED | options)
    assert query(table + "SELECT * FROM t") == {(10, 1, "x"): 1, (20, None, "y"): 1}
    assert query(table + "SELECT k_id FROM t") == {(1,): 1, (None,): 1}
    assert query(table + "SELECT COUNT(*) FROM t") == {(2,): 1}


def test_a_tombstone_is_skipped_in_a_change_log(kafka):
    topic = kafka.topic()
    changes = [
        {"op": "c", "after": {"id": 1, "n": 1}},
        {"op": "c", "after": {"id": 2, "n": 1}},
        {"op": "d", "before": {"id": 1, "n": 1}},
        None,
        {"op": "u", "before": {"id": 2, "n": 1}, "after": {"id": 2, "n": 5}},
    ]
    kafka.write(topic, [change and json.dumps(change) for change in changes], key="k")
    table = kafka.table("t", "id INT, n INT", topic, BOUNDED | {"format": "debezium-json"})
    assert query(table + "SELECT * FROM t") == {(2, 5): 1}


@pytest.mark.parametrize("event_time", ["", ", ts TIMESTAMP(3), WATERMARK FOR ts AS ts"])
def test_a_tombstone_is_a_delete_in_upsert_kafka(kafka, event_time):
    topic = kafka.topic(2)
    value = '{{"n":{},"ts":"2024-01-01 00:00:00"}}'.format
    changes = [(1, value(10)), (2, value(20)), (1, value(11)), (2, None), (3, None), (4, value(40))]
    kafka.write_messages(topic, ({"key": f'{{"id":{key}}}', "value": value} for key, value in changes))
    columns = f"id INT, n INT NOT NULL{event_time}, PRIMARY KEY (id) NOT ENFORCED"
    table = kafka.table("t", columns, topic, BOUNDED | UPSERTS)
    assert query(table + "SELECT id, n FROM t", "-p2") == {(1, 11): 1, (4, 40): 1}
    assert query(table + "SELECT SUM(n) FROM t", "-p2") == {(51,): 1}
    assert query(table + "SELECT id FROM t WHERE n = 10 OR n >= 20", "-p2") == {(4,): 1}


@pytest.mark.parametrize(
    ("time", "rate_at_4"),
    [("TIMESTAMP_LTZ(3) METADATA FROM 'timestamp'", 3), ("AS TO_TIMESTAMP_LTZ(since, 3)", None)],
    ids=["timed-delete", "delete-without-time"],
)
def test_temporal_join_with_upsert_kafka(kafka, time, rate_at_4):
    rates, orders = kafka.topic(), kafka.topic()
    versions = [(1000, '{"rate":2,"since":1000}'), (3000, '{"rate":3,"since":3000}'), (5000, None)]
    kafka.write_messages(rates, ({"key": '{"id":1}', "value": value, "timestamp": at} for at, value in versions))
    kafka.write_messages(orders, ({"value": f'{{"id":1,"n":{n}}}', "timestamp": n * 1000} for n in (2, 4, 6)))
    timed = "ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', WATERMARK FOR ts AS ts"
    columns = f"id INT PRIMARY KEY NOT ENFORCED, rate INT, since BIGINT, ts {time}, WATERMARK FOR ts AS ts"
    script = kafka.table("rates", columns, rates, BOUNDED | UPSERTS)
    script += kafka.table("orders", f"id INT, n INT, {timed}", orders, BOUNDED)
    script += "SELECT n, rate FROM orders o LEFT JOIN rates FOR SYSTEM_TIME AS OF o.ts r ON o.id = r.id"
    assert query(script) == {(2, 2): 1, (4, rate_at_4): 1, (6, None): 1}


def test_a_lookup_waits_for_the_whole_of_an_endless_upsert_table(kafka, tmp_path):
    names, orders = kafka.topic(2), kafka.topic()
    changes = [(key, f'{{"n":{n}}}') for n in range(20) for key in range(500)] + [(2, None)]
    kafka.write_messages(names, ({"key": f'{{"id":{key}}}', "value": value} for key, value in changes))
    kafka.write(orders, id_messages([1, 2, 499]))
    script = kafka.table("names", "id INT PRIMARY KEY NOT ENFORCED, n INT", names, UPSERTS)
    script += kafka.table("orders", "id INT, seen AS PROCTIME()", orders)
    script += "SELECT o.id, n FROM orders o LEFT JOIN names FOR SYSTEM_TIME AS OF o.seen r ON o.id = r.id"
    with LiveJob(tmp_path, script, "-p2") as job:
        job.await_table((1, 19), (2, None), (499, 19))


def test_a_bad_message_is_named_or_skipped_or_put_aside(kafka, tmp_path):
    topic = kafka.topic()
    kafka.write(topic, ['{"id":1}', '{"id":', '{"id":3}'], key="k")
    errors = failure(kafka.table("t", "id INT", topic, BOUNDED) + "SELECT * FROM t")
    assert f"offset 1 in partition 0 of topic '{topic}'" in errors and "dead-letter.path" in errors
    assert read_ids(kafka, topic, {"json.ignore-parse-errors": "true"}) == [1, 3]
    assert read_ids(kafka, topic, {"dead-letter.path": tmp_path}) == [1, 3]
    (letter,) = map(json.loads, committed_lines(tmp_path))
    assert {"topic": topic, "partition": 0, "offset": 1, "key": "aw==", "text": '{"id":'}.items() <= letter.items()


def test_offsets_lost_to_retention_are_an_error_unless_the_table_skips_them(kafka):
    topic = kafka.topic()
    kafka.write(topic, id_messages(range(10)))
    kafka.delete_before(topic, 6)
    options = start("specific-offsets", specific_offsets="partition:0,offset:2")
    errors = failure(kafka.table("t", "id INT", topic, options) + "SELECT * FROM t")
    assert f"offsets 2 to 5 of partition 0 of topic '{topic}' were deleted" in errors
    assert read_ids(kafka, topic, options | {"properties.auto.offset.reset": "earliest"}) == [6, 7, 8, 9]
    assert read_ids(kafka, topic, {}) == [6, 7, 8, 9]


def test_a_crash_in_the_middle_restores_at_another_parallelism(kafka):
    topic = kafka.topic(4)
    kafka.write_messages(topic, ({"value": v, "partition": n % 4} for n, v in enumerate(id_messages(range(20_000)))))
    script = kafka.table("t", "id INT", topic, BOUNDED) + "SELECT COUNT(*), COUNT(DISTINCT id) FROM t"
    drill = ["--set=drill.crash-after-rows=3000", "--set=drill.restart-parallelism=3"]
    assert query(script, "-p2", *drill) == Counter([(20_000, 20_000)])

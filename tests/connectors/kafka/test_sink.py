"""What a Kafka table writes: keys, partitions, metadata and upserts."""

import json
import random
import uuid

import pytest

from tests.support.kafka import AT_LEAST_ONCE, BOUNDED, UPSERTS
from tests.support.programs import file_table, query, sequence_table, weir

GUARANTEES = pytest.mark.parametrize("guarantee", [AT_LEAST_ONCE, {}], ids=["at-least-once", "exactly-once"])


def latest_by_key(kafka, topic):
    rows = {json.loads(m.key())["id"]: m.value() and json.loads(m.value())["n"] for m in kafka.messages(topic)}
    return {key: value for key, value in rows.items() if value is not None}


@GUARANTEES
def test_a_missing_topic_is_created_and_gets_every_row(kafka, guarantee):
    topic, count = uuid.uuid4().hex, 100_000
    script = sequence_table("numbers", count) + kafka.table("t", "id BIGINT", topic, guarantee)
    query(script + "INSERT INTO t SELECT * FROM numbers", "-p2")
    assert kafka.ids(topic) == list(range(count))


def test_keys_go_to_the_partitions_of_java_clients(kafka):
    # The murmur2 hashes that Kafka's own tests give for these keys.
    hashes = {"21": -973932308, "foobar": -790332482, "a-little-bit-long-string": -985981536, "abc": 479470107}
    topic = kafka.topic(7)
    table = kafka.table("t", "k STRING", topic, {"key.format": "raw", "key.fields": "k"})
    query(table + "INSERT INTO t VALUES " + ", ".join(f"('{key}')" for key in hashes))
    partitions = {message.key().decode(): message.partition() for message in kafka.messages(topic)}
    assert partitions == {key: (value & 0x7FFFFFFF) % 7 for key, value in hashes.items()}


@pytest.mark.parametrize(("partitioner", "used"), [("fixed", 2), ("round-robin", 3)])
def test_partitioners(kafka, partitioner, used):
    topic = kafka.topic(3)
    script = sequence_table("numbers", 1000) + kafka.table("t", "id BIGINT", topic, {"sink.partitioner": partitioner})
    query(script + "INSERT INTO t SELECT * FROM numbers", "-p2")
    assert [end > 100 for end in kafka.ends(topic)] == [partition < used for partition in range(3)]


@GUARANTEES
def test_metadata_is_written(kafka, guarantee):
    first, second = kafka.topic(), kafka.topic()
    columns = """ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp', id INT, `offset` BIGINT METADATA VIRTUAL,
        headers MAP<STRING, BYTES> METADATA, `topic` STRING METADATA"""
    table = kafka.table("t", columns, f"{first};{second}", guarantee)
    query(
        f"""{table} INSERT INTO t VALUES
        (TO_TIMESTAMP_LTZ(1500, 3), 1, MAP['a', x'01', 'b', CAST(NULL AS BYTES)], '{first}'),
        (TO_TIMESTAMP_LTZ(2500, 3), 2, CAST(NULL AS MAP<STRING, BYTES>), '{second}')"""
    )
    written = [(m.value(), m.timestamp()[1], m.headers()) for topic in (first, second) for m in kafka.messages(topic)]
    assert written == [(b'{"id":1}', 1500, [("a", b"\1"), ("b", None)]), (b'{"id":2}', 2500, None)]
    done = weir("run", "-", script=table + "INSERT INTO t (id, `topic`) VALUES (3, 'other')")
    assert done.returncode == 1 and "'other', which the table's 'topic' does not allow" in done.stderr


@GUARANTEES
def test_a_message_that_is_too_large_fails_the_job(kafka, guarantee):
    table = kafka.table("t", "text STRING", kafka.topic(settings={"max.message.bytes": "1000"}), guarantee)
    for size, cure in [(2000, "max.message.bytes"), (2_000_000, "properties.max.request.size")]:
        done = weir("run", "-", script=table + f"INSERT INTO t VALUES (REPEAT('x', {size}))")
        assert done.returncode == 1 and cure in done.stderr, done.stderr


def test_a_change_log_comes_back_as_it_was_written(kafka):
    table = kafka.table("t", "k BIGINT, n BIGINT", kafka.topic(), BOUNDED | {"format": "debezium-json"})
    script = (
        sequence_table("numbers", 100) + table + "INSERT INTO t SELECT id % 2, COUNT(*) FROM numbers GROUP BY id % 2;"
    )
    assert query(script + "SELECT * FROM t", "--set=execution.batch-rows=7") == {(0, 50): 1, (1, 50): 1}


@pytest.mark.parametrize("batch_rows", [1, 16])
@pytest.mark.parametrize(
    ("select", "expected"),
    [
        ("SELECT * FROM sums", lambda sums: sums),
        ("SELECT * FROM sums WHERE n % 2 = 0", lambda sums: {k: n for k, n in sums.items() if n % 2 == 0}),
        ("SELECT n, COUNT(*) FROM sums GROUP BY n", lambda sums: {n: [*sums.values()].count(n) for n in sums.values()}),
        ("SELECT n * 100 + k, k FROM sums", lambda sums: {n * 100 + k: k for k, n in sums.items()}),
        (
            "SELECT r, k FROM (SELECT k, ROW_NUMBER() OVER (ORDER BY n DESC, k) AS r FROM sums) WHERE r <= 5",
            lambda sums: dict(enumerate(sorted(sums, key=lambda k: (-sums[k], k))[:5], 1)),
        ),
        (
            "SELECT a.k, COALESCE(b.n, 0) FROM sums a LEFT JOIN (SELECT * FROM sums WHERE n % 2 = 0) b ON a.k = b.k",
            lambda sums: {k: 0 if n % 2 else n for k, n in sums.items()},
        ),
    ],
    ids=["keyed", "filtered", "regrouped", "rekeyed", "ranked", "joined"],
)
def test_upserts_leave_the_result_of_the_query(kafka, tmp_path, batch_rows, select, expected):
    choose = random.Random(batch_rows)
    rows = [(choose.randrange(30), choose.randrange(1, 4)) for _ in range(300)]
    (tmp_path / "in.csv").write_text("".join(f"{k},{n}\n" for k, n in rows))
    topic = kafka.topic(3)
    script = file_table("input", "k BIGINT, n BIGINT", tmp_path / "in.csv")
    script += kafka.table("t", "id BIGINT, n BIGINT, PRIMARY KEY (id) NOT ENFORCED", topic, UPSERTS)
    script += f"CREATE VIEW sums AS SELECT k, SUM(n) AS n FROM input GROUP BY k; INSERT INTO t {select}"
    query(script, "-p3", f"--set=execution.batch-rows={batch_rows}")
    assert latest_by_key(kafka, topic) == expected({key: sum(n for k, n in rows if k == key) for key, _ in rows})
    if select == "SELECT * FROM sums":
        assert None not in kafka.values(topic), "an update was written as a delete and an insert"

"""Settings that Java's client takes, and that librdkafka would refuse as they are."""

import pytest

from tests.support.kafka import AT_LEAST_ONCE, BOUNDED, id_messages
from tests.support.programs import query

SETTINGS = [
    {"max.request.size": 10485760, "retries": 0, "buffer.memory": 1 << 32, "reconnect.backoff.ms": 5000},
    {"fetch.max.bytes": 524288, "max.in.flight.requests.per.connection": 10, "batch.size": 0, "retry.backoff.ms": 0},
    {"acks": 1, "enable.idempotence": "false", "fetch.min.bytes": 0, "fetch.max.bytes": 0, "linger.ms": 0},
    {"fetch.max.bytes": 2**31 - 1, "max.partition.fetch.bytes": 2**31 - 1, "max.request.size": 2**31 - 1},
    {"metadata.max.age.ms": 86400000, "connections.max.idle.ms": -1, "request.timeout.ms": 3600000},
]


@pytest.mark.parametrize("guarantee", [{}, AT_LEAST_ONCE], ids=["default", "at-least-once"])
@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: next(iter(settings)))
def test_one_table_writes_and_reads(kafka, settings, guarantee):
    topic = kafka.topic()
    properties = {f"properties.{name}": value for name, value in (settings | {"group.id": topic}).items()}
    table = kafka.table("t", "id INT", topic, BOUNDED | guarantee | properties)
    assert query(table + "INSERT INTO t VALUES (1), (2); SELECT * FROM t") == {(1,): 1, (2,): 1}


@pytest.mark.parametrize(("commits", "offset"), [("true", 2), ("false", None)])
def test_offsets_are_committed_unless_the_table_says_no(kafka, commits, offset):
    topic = kafka.topic()
    kafka.write(topic, id_messages([1, 2]))
    options = {"properties.group.id": topic, "properties.commit.offsets.on.checkpoint": commits}
    query(kafka.table("t", "id INT", topic, BOUNDED | options) + "SELECT * FROM t")
    assert kafka.committed(topic, topic) == [offset]

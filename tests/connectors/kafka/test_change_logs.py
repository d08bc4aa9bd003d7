"""Change logs in Kafka: their metadata, and the keys of their messages."""

import json

import pytest

from tests.support.kafka import BOUNDED, UPSERTS
from tests.support.programs import failure, query

DEBEZIUM = BOUNDED | {"format": "debezium-json"}


def event(op, millis, **rows):
    return json.dumps({"schema": None, "payload": {"op": op, "source": {"ts_ms": millis, "table": "stock"}, **rows}})


def test_the_metadata_of_a_value_stands_among_that_of_its_message(kafka):
    topic = kafka.topic()
    kafka.write(topic, [None, event("c", 7, after={"id": 1})], key="k")
    columns = """name STRING METADATA FROM 'value.source.table', place BIGINT METADATA FROM 'offset', id INT,
        seen TIMESTAMP_LTZ(3) METADATA FROM 'value.source.timestamp'"""
    script = "SET 'table.local-time-zone' = 'UTC';" + kafka.table("t", columns, topic, DEBEZIUM)
    assert query(script + "TABLE t") == {("stock", 1, 1, "1970-01-01 00:00:00.007"): 1}


@pytest.mark.parametrize("included", ["ALL", "EXCEPT_KEY"])
def test_a_truncate_ends_the_earlier_rows_of_every_partition(kafka, included):
    topic = kafka.topic(2)
    messages = [
        (1, 1, event("c", 1, after={"id": 1, "n": 1})),
        (0, None, event("t", 2)),
        (1, 2, event("c", 3, after={"id": 2, "n": 1})),
        (1, 2, event("u", 4, after={"id": 2, "n": 5})),
        (0, 3, event("c", 5, after={"id": 3, "n": 1})),
        (0, 3, event("d", 6, before={"id": 3})),
        (0, 3, None),
    ]
    for partition, key, value in messages:
        kafka.write(topic, [value], partition=partition, key=key and f'{{"id":{key}}}')
    options = DEBEZIUM | {"key.format": "json", "key.fields": "id", "value.fields-include": included}
    table = kafka.table("t", "id INT PRIMARY KEY NOT ENFORCED, n INT NOT NULL", topic, options)
    assert query(table + "TABLE t", "-p2") == {(2, 5): 1}


def test_a_key_without_the_primary_key_is_bad(kafka):
    topic = kafka.topic()
    kafka.write(topic, ['{"n":1}'], key='{"ID":1}')
    table = kafka.table("t", "id INT PRIMARY KEY NOT ENFORCED, n INT", topic, BOUNDED | UPSERTS)
    assert "column 'id' is NULL" in failure(table + "TABLE t")

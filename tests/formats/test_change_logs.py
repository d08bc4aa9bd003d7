"""Change logs as their programs send them, through the filesystem connector."""

import json

from tests.support.programs import failure, file_table, query


def log_table(tmp_path, columns, events, file_format="debezium-json", more=""):
    (tmp_path / "log").write_text("".join(json.dumps(event) + "\n" for event in events))
    return file_table("t", columns, tmp_path / "log", file_format, more)


def with_schema(op, before=None, after=None, millis=0):
    fields = [
        {"field": "id", "type": "int64"},
        {"field": "amount", "name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "2"}},
        {"field": "made", "type": "int64", "name": "io.debezium.time.MicroTimestamp"},
    ]
    schema = {"type": "struct", "fields": [{"field": side, "fields": fields} for side in ("before", "after")]}
    source = {"table": "orders", "ts_ms": millis, "lsn": millis}
    return {"schema": schema, "payload": {"op": op, "before": before, "after": after, "source": source}}


ORDERS = [
    with_schema("r", after={"id": 9, "amount": "ZQ==", "made": 1}, millis=1),
    with_schema("t", millis=2),
    with_schema("c", after={"id": 1, "amount": "ZQ==", "made": 1709632800123456}, millis=3),
    with_schema("c", after={"id": 2, "amount": "ZQ==", "made": 1}, millis=4),
    with_schema("u", after={"id": 1, "amount": "AMo=", "made": 1709632800123456}, millis=5),
    with_schema("d", before={"id": 2, "amount": None, "made": 0}, millis=6),
    None,
]


def test_debezium_with_no_settings(tmp_path):
    columns = """name STRING METADATA FROM 'source.table', id BIGINT PRIMARY KEY NOT ENFORCED, amount DECIMAL(12, 2),
        log STRING METADATA FROM 'file.name', made TIMESTAMP(6),
        seen TIMESTAMP_LTZ(3) METADATA FROM 'source.timestamp'"""
    script = "SET 'table.local-time-zone' = 'UTC';" + log_table(tmp_path, columns, ORDERS) + "TABLE t;"
    assert query(script, "-p2") == {
        ("orders", 1, 2.02, "log", "2024-03-05 10:00:00.123456", "1970-01-01 00:00:00.005"): 1
    }


def test_a_truncate_without_a_key_is_placed_and_the_cure_named(tmp_path):
    said = failure(log_table(tmp_path, "id BIGINT", ORDERS) + "TABLE t;")
    assert f"{tmp_path}/log:2:1" in said and "PRIMARY KEY" in said and "ignore-parse-errors" not in said


def test_metadata_may_share_its_key_with_a_column(tmp_path):
    events = [{"type": "insert", "table": "seats", "data": {"table": 7}}]
    script = log_table(tmp_path, "`table` INT, origin STRING METADATA FROM 'table'", events, "maxwell-json")
    assert query(script + "TABLE t;") == {(7, "seats"): 1}

"""Avro in Kafka, against Confluent's client as the other reader and writer."""

import base64
import io
import json
import subprocess
from collections import Counter

import fastavro
import pytest
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient, topic_subject_name_strategy
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.support.avro import record
from tests.support.live_job import LiveJob
from tests.support.programs import committed_lines, failure, query
from tests.support.schema_registry import SchemaRegistry
from tests.support.servers import ReservedPort

BOUNDED = {"scan.bounded.mode": "latest-offset"}
NO_RESTART = "SET 'restart-strategy.type' = 'none';"
BY_TOPIC = {"subject.name.strategy": topic_subject_name_strategy}


@pytest.fixture
def registry():
    with SchemaRegistry() as started:
        yield started


def serialize(registry, topic, schema, *records, references=(), **client):
    own = Schema(json.dumps(schema), "AVRO", list(references))
    serializer = AvroSerializer(SchemaRegistryClient({"url": registry.url, **client}), own, conf=BY_TOPIC)
    return [serializer(each, SerializationContext(topic, MessageField.VALUE)) for each in records]


def deserialize(registry, topic, message, field=MessageField.VALUE):
    deserializer = AvroDeserializer(SchemaRegistryClient({"url": registry.url}), conf=BY_TOPIC)
    return deserializer(message, SerializationContext(topic, field))


def confluent(url, **more):
    return {"format": "avro-confluent", "avro-confluent.url": url, **more}


def test_fields_are_added_removed_reordered_and_widened_while_the_job_runs(tmp_path, kafka, registry):
    topic = kafka.topic()
    versions = [
        (record(id="int", cost="float", old="string"), {"id": 1, "cost": 0.5, "old": "x"}, (1, 0.5, None)),
        (record(id="int", cost="float", note=["null", "string"]), {"id": 2, "cost": 1, "note": "n"}, (2, 1.0, "n")),
        (record(unread={"type": "array", "items": "long"}, id="int"), {"unread": [1, 2], "id": 3}, (3, None, None)),
        (record(note="string", cost="double", id="long"), {"id": 2**40, "cost": 0.1, "note": ""}, (2**40, 0.1, "")),
    ]
    script = kafka.table("t", "id BIGINT, cost DOUBLE, note STRING", topic, confluent(registry.url)) + "TABLE t;"
    with LiveJob(tmp_path, NO_RESTART + script) as job:
        expected = []
        for schema, written, read in versions + versions[:1]:
            kafka.write(topic, serialize(registry, topic, schema, written))
            expected.append(read)
            job.await_table(*expected)
    assert sum(request.startswith("GET /schemas/ids/") for request in registry.requests) == len(versions)


def test_a_schema_may_refer_to_other_subjects(kafka, registry):
    topic = kafka.topic()
    address = record("com.shop.Address", city="string")
    SchemaRegistryClient({"url": registry.url}).register_schema("address", Schema(json.dumps(address), "AVRO"))
    reference = SchemaReference("com.shop.Address", "address", 1)
    order = record("com.shop.Order", home="com.shop.Address")
    kafka.write(topic, serialize(registry, topic, order, {"home": {"city": "Oslo"}}, references=[reference]))
    source = kafka.table("t", "home ROW<city STRING>", topic, confluent(registry.url) | BOUNDED)
    assert query(source + "SELECT home.city FROM t;") == {("Oslo",): 1}


def test_confluents_client_reads_the_keys_and_values_of_an_upsert_sink(kafka, registry):
    topic = kafka.topic()
    options = {"connector": "upsert-kafka"}
    for part in ("key", "value"):
        options |= {f"{part}.format": "avro-confluent", f"{part}.avro-confluent.url": registry.url}
    table = kafka.table("t", "name STRING, total INT, PRIMARY KEY (name) NOT ENFORCED", topic, options)
    query(
        table
        + "INSERT INTO t SELECT name, SUM(n) FROM (VALUES ('a', 1), ('b', 2), ('a', 3)) AS v (name, n) GROUP BY name;"
    )
    assert set(registry.subjects) == {f"{topic}-key", f"{topic}-value"}
    last = {
        deserialize(registry, topic, message.key(), MessageField.KEY)["name"]: deserialize(
            registry, topic, message.value()
        )
        for message in kafka.messages(topic)
    }
    assert last == {"a": {"name": "a", "total": 4}, "b": {"name": "b", "total": 2}}


def test_a_sink_registers_its_schema_or_says_why_it_cannot(kafka, registry):
    topic = kafka.topic()
    registry.checks_compatibility = True

    def insert(columns, **more):
        options = confluent(registry.url, **{"avro-confluent.subject": "a/b c"} | more)
        return kafka.table("t", columns, topic, options) + "INSERT INTO t VALUES (1);"

    only_known = {"avro-confluent.properties.auto.register.schemas": "false"}
    assert "does not find the table's schema under the subject 'a/b c'" in failure(insert("n INT", **only_known))
    query(insert("n INT"))
    query(insert("n INT", **only_known))
    assert "incompatible with an earlier schema" in failure(insert("m INT NOT NULL"))
    assert registry.subjects == {"a/b c": [1]}
    assert [deserialize(registry, topic, message.value()) for message in kafka.messages(topic)] == [{"n": 1}] * 2


def test_bad_messages_fail_the_job_or_are_put_aside(tmp_path, kafka, registry):
    topic = kafka.topic()
    good, too_large = serialize(
        registry, topic, record(id="long", name="string"), *({"id": n, "name": "a"} for n in (1, 2**31))
    )
    SchemaRegistryClient({"url": registry.url}).register_schema("other", Schema("message M {}", "PROTOBUF"))
    bad = {
        too_large: "the field 'id' holds 2147483648, which does not fit INT",
        b'{"id":1}': "does not begin with a zero byte",
        good[:-1]: "cut short",
        b"\0\0\0\0\x63": "has no schema with the id 99",
        b"\0\0\0\0\x02\0": "of the type 'PROTOBUF'",
    }
    kafka.write(topic, [good, *bad, None, good])
    options = confluent(registry.url) | BOUNDED
    error = failure(kafka.table("t", "id INT, name STRING", topic, options) + "TABLE t;")
    assert topic in error and bad[too_large] in error and "dead-letter.path" in error

    options["dead-letter.path"] = tmp_path / "dead"
    assert query(kafka.table("t", "id INT, name STRING", topic, options) + "TABLE t;") == {(1, "a"): 2}
    letters = {
        base64.b64decode(letter["bytes"]): letter for letter in map(json.loads, committed_lines(tmp_path / "dead"))
    }
    assert list(letters) == list(bad) and all(bad[message] in letters[message]["reason"] for message in bad)


def test_an_outage_of_the_registry_makes_no_dead_letter(tmp_path, kafka, registry):
    topic = kafka.topic()
    kafka.write(topic, serialize(registry, topic, record(id="int"), {"id": 1}))
    registry.outage = True
    closed = ReservedPort()
    options = confluent(f"http://{closed.address}, {registry.url}/") | {"dead-letter.path": tmp_path / "dead"}
    with LiveJob(tmp_path, kafka.table("t", "id INT", topic, options) + "TABLE t;") as job:
        job.await_warning(f"cannot reach the Schema Registry at 'http://{closed.address}")
        registry.outage = False
        job.await_table((1,))
    assert committed_lines(tmp_path / "dead") == []


@pytest.mark.parametrize("way", ["user-info", "url", "token"])
def test_credentials_come_from_the_environment_and_are_never_shown(kafka, monkeypatch, way):
    topic = kafka.topic()
    header = "Bearer right:1" if way == "token" else "Basic " + base64.b64encode(b"me:right:1").decode()
    with SchemaRegistry() as registry:
        kafka.write(topic, serialize(registry, topic, record(id="int"), {"id": 1}))
        registry.authorization = header

        def script(secret):
            options = {
                "user-info": confluent(registry.url, **{"avro-confluent.basic-auth.user-info": f"me:{secret}"}),
                "url": confluent(registry.url.replace("//", f"//me:{secret}@")),
                "token": confluent(registry.url, **{"avro-confluent.bearer-auth.token": secret}),
            }[way]
            return kafka.table("t", "id INT", topic, options | BOUNDED) + "TABLE t;"

        assert "'REGISTRY_SECRET' is not set" in failure(script("${env:REGISTRY_SECRET}"))
        monkeypatch.setenv("REGISTRY_SECRET", "right:1")
        assert query(script("${env:REGISTRY_SECRET}")) == {(1,): 1}
        monkeypatch.setenv("REGISTRY_SECRET", "hunter2")
        for error in failure(script("hunter2")), failure(script("${env:REGISTRY_SECRET}")):
            assert "status 401" in error and "hunter2" not in error


def test_a_registry_behind_tls_must_be_trusted(tmp_path, kafka):
    topic = kafka.topic()
    new = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=weir"
    new += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        ["openssl", *new.split(), "-keyout", "key", "-out", "ca.pem"], cwd=tmp_path, check=True, capture_output=True
    )
    (tmp_path / "both").write_text((tmp_path / "key").read_text() + (tmp_path / "ca.pem").read_text())
    with SchemaRegistry(certificate=tmp_path / "both") as registry:
        insert = "INSERT INTO t VALUES (1);"
        assert "certificate" in failure(kafka.table("t", "id INT", topic, confluent(registry.url)) + insert)
        trusting = confluent(registry.url, **{"avro-confluent.ssl.truststore.location": tmp_path / "ca.pem"})
        query(kafka.table("t", "id INT", topic, trusting) + insert)
        assert list(registry.subjects) == [f"{topic}-value"]


def test_bare_records_have_the_tables_schema_or_a_declared_one(kafka):
    topic = kafka.topic()
    options = {"format": "avro"} | BOUNDED
    query(
        kafka.table("t", "id BIGINT NOT NULL, name STRING", topic, options)
        + "INSERT INTO t VALUES (1, 'a'), (2, NULL);"
    )
    schema = record(id="long", name=["null", "string"])
    read = [fastavro.schemaless_reader(io.BytesIO(message.value()), schema) for message in kafka.messages(topic)]
    assert read == [{"id": 1, "name": "a"}, {"id": 2, "name": None}]
    assert query(kafka.table("t", "id BIGINT NOT NULL", topic, options) + "TABLE t;") == Counter([(1,), (2,)])
    declared = kafka.table("t", "added INT, name STRING", topic, options | {"avro.schema": json.dumps(schema)})
    assert query(declared + "TABLE t;") == Counter([(None, "a"), (None, None)])

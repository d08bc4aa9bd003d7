"""Logins, TLS, rights, and what a table is told when its options are wrong."""

import subprocess

import pytest
from confluent_kafka.admin import AclBinding, AclOperation, AclPermissionType, ResourcePatternType, ResourceType

from tests.support.kafka import AT_LEAST_ONCE, BOUNDED, UPSERTS, Kafka, id_messages
from tests.support.programs import PATIENCE, failure, query, sequence_table, weir
from tests.support.servers import ReservedPort

PASSWORD = "open-sesame"
STORE_PASSWORD = "store-sesame"
MODULE = "org.apache.kafka.common.security.plain.PlainLoginModule"


def login(password, module=MODULE):
    jaas = f'{module} required username="alice" password="{password}";'
    return {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "PLAIN", "sasl.jaas.config": jaas}


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """One self-signed certificate serves the broker and its clients, in each kind of store."""
    home = tmp_path_factory.mktemp("keys")
    new = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=weir -addext subjectAltName=IP:127.0.0.1"
    trust = f"keytool -importcert -noprompt -file own.crt -storepass {STORE_PASSWORD}"
    for command in [
        f"{new} -keyout own.key -out own.crt",
        f"{new} -keyout other.key -out other.crt",
        f"openssl pkcs12 -export -in own.crt -inkey own.key -out own.p12 -passout pass:{STORE_PASSWORD}",
        f"{trust} -keystore trust.jks -storetype JKS",
        f"{trust} -keystore trust.p12 -storetype PKCS12",
    ]:
        subprocess.run(command.split(), cwd=home, check=True, capture_output=True)
    (home / "own.pem").write_text((home / "own.key").read_text() + (home / "own.crt").read_text())
    return home


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, keys):
    """A broker that creates no topic unasked. Its SSL listener wants a certificate from each client."""
    settings = {
        "auto.create.topics.enable": "false",
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "allow.everyone.if.no.acl.found": "true",
        "sasl.enabled.mechanisms": "PLAIN",
        "listener.name.sasl_plaintext.plain.sasl.jaas.config": f'{MODULE} required user_alice="{PASSWORD}";',
        "listener.name.sasl_ssl.plain.sasl.jaas.config": f'{MODULE} required user_alice="{PASSWORD}";',
        "listener.name.ssl.ssl.client.auth": "required",
        "ssl.keystore.location": keys / "own.p12",
        "ssl.keystore.password": STORE_PASSWORD,
        "ssl.truststore.location": keys / "trust.jks",
    }
    with Kafka(tmp_path_factory.mktemp("guarded"), settings, ["SASL_PLAINTEXT", "SASL_SSL", "SSL"]) as broker:
        yield broker


def secure_table(broker, topic, properties, keys=None, more=None):
    options = {f"properties.{key}": keys / v if key.endswith(".location") else v for key, v in properties.items()}
    options["properties.bootstrap.servers"] = broker.ports[properties["security.protocol"]].address
    return broker.table("t", "id INT", topic, BOUNDED | options | (more or {}))


SASL_SSL = login(PASSWORD) | {"security.protocol": "SASL_SSL"}
SSL = {"security.protocol": "SSL", "ssl.truststore.location": "own.crt", "ssl.truststore.type": "PEM"}
BOTH_WAYS = pytest.mark.parametrize("statement", ["SELECT * FROM t", "INSERT INTO t VALUES (1)"])


@pytest.mark.parametrize(
    "properties",
    [
        login(PASSWORD),
        login("${env:KAFKA_PASSWORD}", "org.apache.flink.kafka.shaded." + MODULE),
        SASL_SSL | {"ssl.truststore.location": "trust.jks"},
        SASL_SSL | {"ssl.truststore.location": "trust.p12", "ssl.truststore.password": STORE_PASSWORD},
        SSL | {"ssl.keystore.location": "own.p12", "ssl.keystore.password": STORE_PASSWORD},
        SSL | {"ssl.keystore.location": "own.pem", "ssl.keystore.type": "PEM"},
    ],
    ids=["plain", "shaded", "jks", "pkcs12", "mutual-pkcs12", "mutual-pem"],
)
def test_the_properties_of_java_clients_work(guarded, keys, properties, monkeypatch):
    monkeypatch.setenv("KAFKA_PASSWORD", PASSWORD)
    table = secure_table(guarded, guarded.topic(), properties, keys)
    assert query(table + "INSERT INTO t VALUES (1), (2); SELECT * FROM t") == {(1,): 1, (2,): 1}


@BOTH_WAYS
@pytest.mark.parametrize(
    ("properties", "words"),
    [
        (login("wrong-sesame"), "check the password of user 'alice'"),
        (SASL_SSL | {"ssl.truststore.location": "other.crt"}, "certificate"),
        (SASL_SSL | {"ssl.truststore.location": "missing.jks"}, "missing.jks"),
        (SASL_SSL | {"ssl.truststore.location": "trust.p12", "ssl.truststore.password": "wrong-sesame"}, "trust.p12"),
    ],
    ids=["password", "certificate", "store", "store-password"],
)
def test_a_refused_login_is_named_without_its_secret(guarded, keys, statement, properties, words):
    done = weir("run", "-", script=secure_table(guarded, guarded.topic(), properties, keys) + statement)
    assert done.returncode == 1 and words in done.stderr and "sesame" not in done.stderr, done.stderr


def table_without_rights(broker, kind, operations, settings=None, more=None):
    """Its topic, groups and transactional ids begin alike. Alice may do all with those of `kind` but `operations`."""
    topic, admin = broker.topic(settings=settings), broker.admin()
    rules = [("User:*", AclOperation.ALL, AclPermissionType.ALLOW)]
    rules += [("User:alice", operation, AclPermissionType.DENY) for operation in operations]
    bindings = [AclBinding(kind, topic, ResourcePatternType.PREFIXED, user, "*", *rule) for user, *rule in rules]
    for creation in admin.create_acls(bindings).values():
        creation.result(PATIENCE)
    # The broker applies changes in their order, so it has the rules once it has this topic.
    broker.topic()
    options = {"sink.transactional-id-prefix": topic} | (more or {})
    return topic, secure_table(broker, topic, login(PASSWORD), more=options)


@pytest.mark.parametrize(
    ("kind", "operation", "guarantee", "cure"),
    [
        (ResourceType.TOPIC, AclOperation.READ, {}, "Write and Read on the topic"),
        (ResourceType.TOPIC, AclOperation.WRITE, {}, "Write and Read on the topic"),
        (ResourceType.TOPIC, AclOperation.WRITE, AT_LEAST_ONCE, "Write on the topic"),
        (ResourceType.GROUP, AclOperation.ALL, {}, "Read on the groups that begin with"),
        (ResourceType.TRANSACTIONAL_ID, AclOperation.ALL, {}, "Write on the transactional ids that begin with"),
    ],
)
def test_a_right_that_a_sink_lacks_is_named_with_its_cure(guarded, kind, operation, guarantee, cure):
    topic, table = table_without_rights(guarded, kind, [operation], more=guarantee)
    errors = failure(table + "INSERT INTO t VALUES (1)")
    assert f"grant this user {cure}" in errors and topic in errors, errors
    assert guarantee or "'at-least-once'" in errors


def test_a_right_that_a_source_lacks_is_named_with_its_cure(guarded):
    topic, table = table_without_rights(guarded, ResourceType.TOPIC, [AclOperation.READ])
    guarded.write(topic, id_messages([1]))
    assert "grant this user Read on the topic" in failure(table + "SELECT * FROM t")


def test_a_user_who_may_only_write_fills_a_topic_with_a_small_limit(guarded):
    denied, small = [AclOperation.READ, AclOperation.DESCRIBE_CONFIGS], {"max.message.bytes": "20000"}
    topic, table = table_without_rights(guarded, ResourceType.TOPIC, denied, small, AT_LEAST_ONCE)
    query(table + sequence_table("numbers", 20_000) + "INSERT INTO t SELECT CAST(id AS INT) FROM numbers")
    assert guarded.ids(topic) == list(range(20_000))


@BOTH_WAYS
def test_a_wrong_topic_is_named(guarded, statement):
    topic = guarded.topic()
    guarded.write(topic, id_messages([1]))
    done = weir("run", "-", script=guarded.table("t", "id INT", topic + "s") + statement)
    assert done.returncode == 1 and f"topic '{topic}s'" in done.stderr, done.stderr


@BOTH_WAYS
def test_a_wrong_address_is_named(guarded, statement):
    port = ReservedPort()
    table = guarded.table("t", "id INT", "any", {"properties.bootstrap.servers": port.address})
    done = weir("run", "-", script=table + statement)
    assert done.returncode == 1 and port.address in done.stderr and "refused" in done.stderr, done.stderr


@pytest.mark.parametrize(
    ("columns", "options", "words"),
    [
        ("id INT", {"properties.bootstrap.servers": None}, "properties.bootstrap.servers"),
        ("id INT", {"topic": "a b"}, "249 letters"),
        ("id INT", {"topic-pattern": "a.*"}, "together with 'topic'"),
        ("id INT", {"scan.startup.mode": None}, "properties.group.id"),
        ("id INT", {"scan.startup.mode": "timestamp"}, "scan.startup.timestamp-millis"),
        ("id INT", {"scan.startup.mode": "specific-offsets", "scan.startup.specific-offsets": "0:1"}, "partition:0"),
        ("id INT", {"scan.startup.mod": "x"}, "scan.startup.mode"),
        ("id INT", {"key.format": "json", "key.fields": "di"}, "'di'"),
        ("id INT", {"properties.linger.ms": "soon"}, "properties.linger.ms"),
        ("id INT", {"properties.partitioner.class": "My"}, "sink.partitioner"),
        ("id INT", {"properties.plugin.library.paths": "x"}, "may not load code"),
        ("id INT", {"properties.sasl.jaas.config": 'x.PlainLoginModule required password="sesame'}, "username"),
        ("id INT", {"format": "debezium-json", "scan.load-shedding.max-lag": 5}, "a table of inserts"),
        ("id INT", UPSERTS, "PRIMARY KEY"),
        ("id INT PRIMARY KEY NOT ENFORCED", {}, "upsert-kafka"),
        ("id INT, epoch INT METADATA FROM 'leader-epoch'", {}, "leader-epoch"),
    ],
)
def test_wrong_options_are_refused(guarded, columns, options, words):
    done = weir("run", "-", script=guarded.table("t", columns, "any", options) + "SELECT * FROM t")
    assert done.returncode == 2 and words in done.stderr and "sesame" not in done.stderr, done.stderr

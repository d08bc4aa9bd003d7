"""Logins, TLS, and what a table is told when its options are wrong."""

import subprocess

import pytest

from tests.support.kafka import BOUNDED, EXACTLY_ONCE, UPSERTS, Kafka, id_messages
from tests.support.programs import query, weir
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


@BOTH_WAYS
def test_a_wrong_topic_is_named(guarded, statement):
    topic = guarded.topic()
    guarded.write(topic, id_messages([1]))
    done = weir("run", "-", script=guarded.table("t", "id INT", topic + "s") + statement)
    assert done.returncode == 1 and f"topic '{topic}s'" in done.stderr, done.stderr


@BOTH_WAYS
def test_a_wrong_address_is_named(guarded, statement):
    port = ReservedPort()
    table = guarded.table("t", "id INT", "any", EXACTLY_ONCE | {"properties.bootstrap.servers": port.address})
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

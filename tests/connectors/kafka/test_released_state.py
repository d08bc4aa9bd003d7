"""The positions, pending transactions and jobs that earlier releases stored."""

import json
import tarfile

import pytest
from confluent_kafka import TopicPartition

from tests.fixtures.record import HERE
from tests.fixtures.record_kafka import ADDRESS_VARIABLE, COPY, ONCE, ROWS, SOURCE
from tests.support.kafka import id_messages
from tests.support.programs import Cluster, wait_until


@pytest.mark.parametrize("archive", sorted(path.name for path in HERE.glob("kafka-*.tar.xz")))
def test_recorded_jobs_go_on(kafka, tmp_path, monkeypatch, archive):
    with tarfile.open(HERE / archive) as files:
        files.extractall(tmp_path)
    known = json.loads((tmp_path / "kafka.json").read_text())
    monkeypatch.setenv(ADDRESS_VARIABLE, kafka.address)
    for topic in (SOURCE, COPY, ONCE):
        kafka.topic(name=topic)
    kafka.write(SOURCE, id_messages(range(ROWS + 10)))
    group = kafka.consumer({"group.id": known["group"]})
    group.commit(offsets=[TopicPartition(ONCE, 0, known["marker"])], asynchronous=False)
    group.close()

    with Cluster(tmp_path) as cluster:
        cluster.start_worker("worker", 2)
        pending = wait_until(lambda: kafka.ids(ONCE), "the pending rows")
        assert pending == list(range(known["landed"], known["landed"] + len(pending)))
        kafka.await_ids(COPY, range(ROWS, ROWS + 10))
    if archive == "kafka-0.1.tar.xz":
        assert kafka.ends(COPY) == [10], "a job that was at least once has begun to use transactions"
    for topic in (SOURCE, COPY, ONCE):
        kafka.delete(topic)

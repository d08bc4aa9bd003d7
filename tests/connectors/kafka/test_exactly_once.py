"""Restores of the exactly-once sink, from checkpoints whose rows Kafka does not have yet."""

import json
import shutil

import pytest

from tests.support.kafka import await_pending_rows
from tests.support.live_job import save
from tests.support.programs import PATIENCE, file_table, rows_read, sequence_table, wait_until

FIRST, ALL = 100, 1000


class Copy:
    """A job that copies the ids in a watched directory to a topic, and has committed the FIRST."""

    def __init__(self, kafka, cluster, home, table_options=None, job_options=None):
        self.kafka, self.cluster, self.topic = kafka, cluster, kafka.topic(2)
        self.input = home / "input"
        self.input.mkdir()
        self.worker = cluster.start_worker("a", 3)
        options = {"sink.transactional-id-prefix": self.topic} | (table_options or {})
        self.script = file_table("numbers", "id INT", self.input, more="'source.monitor-interval' = '20ms'")
        self.script += kafka.table("copy", "id INT, filler STRING", self.topic, options)
        self.script += "INSERT INTO copy SELECT id, REPEAT('x', 500) FROM (SELECT DISTINCT id FROM numbers)"
        self.job = cluster.submit(self.script, 3, {"execution.checkpointing.interval": "100ms", **(job_options or {})})
        self.add(range(FIRST))
        self.await_rows(FIRST)

    def add(self, ids):
        save(self.input / f"{ids[0]}.csv", "".join(f"{each}\n" for each in ids))

    def await_rows(self, count):
        self.kafka.await_ids(self.topic, range(count))

    def await_checkpoints(self, count=2):
        count += self.cluster.ask("status", self.job)["checkpoints"]["completed"]
        self.cluster.await_status(self.job, lambda status: status["checkpoints"]["completed"] >= count, "checkpoints")

    def crash_before_commit(self):
        """Kills the worker when ALL rows are in a completed checkpoint, and only the FIRST are in Kafka."""
        self.await_checkpoints()
        with self.kafka.paused():
            self.add(range(FIRST, ALL))
            await_pending_rows(self.cluster, self.job, b"/kafka-")
            self.worker.kill()

    def resume(self):
        self.worker = self.cluster.start_worker("a", 3)

    def forget_markers(self):
        admin = self.kafka.admin()
        groups = [group.group_id for group in admin.list_consumer_groups().result(PATIENCE).valid]
        for deletion in admin.delete_consumer_groups([each for each in groups if each.startswith(self.topic)]).values():
            deletion.result(PATIENCE)


@pytest.mark.parametrize("parallelism", [1, 2])
def test_pending_rows_are_sent_by_the_subtasks_that_inherit_them(kafka, cluster, tmp_path, parallelism):
    copy = Copy(kafka, cluster, tmp_path, job_options={"drill.restart-parallelism": parallelism})
    copy.crash_before_commit()
    assert kafka.ids(copy.topic) == list(range(FIRST))
    copy.resume()
    copy.add(range(ALL, ALL + 10))
    copy.await_rows(ALL + 10)
    assert cluster.ask("status", copy.job)["parallelism"] == parallelism


def test_restoring_one_checkpoint_twice_repeats_nothing(kafka, cluster, tmp_path):
    copy = Copy(kafka, cluster, tmp_path)
    copy.crash_before_commit()
    cluster.coordinator.kill()
    (cluster.home / "coordinator").rename(tmp_path / "backup")
    for _ in range(2):
        shutil.copytree(tmp_path / "backup", cluster.home / "coordinator")
        cluster.start_coordinator()
        copy.resume()
        copy.await_checkpoints()
        copy.await_rows(ALL)
        copy.worker.kill()
        cluster.coordinator.kill()
        shutil.rmtree(cluster.home / "coordinator")


def test_a_job_from_an_older_savepoint_writes_its_new_output(kafka, cluster, tmp_path):
    copy = Copy(kafka, cluster, tmp_path)
    savepoint = cluster.ask("savepoint", copy.job, tmp_path / "savepoints")["savepoint"]
    copy.add(range(FIRST, ALL))
    copy.await_rows(ALL)
    copy.await_checkpoints(5)
    cluster.ask("cancel", copy.job)
    options = {"execution.checkpointing.interval": "100ms", "execution.state-recovery.path": savepoint}
    cluster.submit(copy.script, 2, options)
    expected = sorted([*range(ALL), *range(FIRST, ALL)])
    wait_until(lambda: len(kafka.ids(copy.topic)) >= len(expected), "the rows after the savepoint")
    assert kafka.ids(copy.topic) == expected


def test_an_empty_interval_restores_without_a_marker(kafka, cluster, tmp_path):
    copy = Copy(kafka, cluster, tmp_path)
    copy.await_checkpoints()
    copy.worker.kill()
    copy.forget_markers()
    copy.resume()
    copy.add(range(FIRST, ALL))
    copy.await_rows(ALL)


def test_a_missing_marker_is_an_error(kafka, cluster, tmp_path):
    copy = Copy(kafka, cluster, tmp_path)
    copy.crash_before_commit()
    copy.forget_markers()
    copy.resume()
    assert "sink.on-missing-marker" in cluster.await_end(copy.job)["failure"]
    assert kafka.ids(copy.topic) == list(range(FIRST))


@pytest.mark.parametrize(("choice", "count"), [("resend", ALL), ("skip", FIRST)])
def test_the_table_may_say_what_a_missing_marker_means(kafka, cluster, tmp_path, choice, count):
    copy = Copy(kafka, cluster, tmp_path, {"sink.on-missing-marker": choice})
    copy.crash_before_commit()
    copy.forget_markers()
    copy.resume()
    copy.await_checkpoints()
    copy.await_rows(count)


def test_damaged_pending_rows_are_named_and_not_sent(kafka, cluster, tmp_path):
    copy = Copy(kafka, cluster, tmp_path)
    copy.crash_before_commit()
    for path in cluster.home.rglob("kafka-*/*"):
        path.write_bytes(path.read_bytes()[:-1] + b"?")
    copy.resume()
    assert "is damaged" in cluster.await_end(copy.job)["failure"]
    assert kafka.ids(copy.topic) == list(range(FIRST))


def test_a_sink_with_no_option_checkpoints_each_second_and_repeats_nothing(kafka, cluster):
    topic, count = kafka.topic(), 1500
    worker = cluster.start_worker("a")
    script = sequence_table("numbers", count, rate=500) + kafka.table("t", "id BIGINT", topic)
    job = cluster.submit(script + "INSERT INTO t SELECT * FROM numbers", 1)
    status = cluster.await_status(job, lambda status: status["checkpoints"]["completed"], "a checkpoint")
    assert rows_read(status) < count
    cluster.await_status(job, lambda later: rows_read(later) > rows_read(status), "rows behind the checkpoint")
    worker.kill()
    cluster.start_worker("b")
    assert cluster.await_end(job)["state"] == "FINISHED"
    assert kafka.ids(topic) == list(range(count))


class DailyTopics:
    """A job that writes each id to the topic of its day."""

    def __init__(self, kafka, cluster, home):
        self.kafka, self.cluster, self.input = kafka, cluster, home / "input"
        self.input.mkdir()
        stem = kafka.topic()
        self.old, self.new = (kafka.topic(name=f"{stem}-{day}") for day in (1, 2))
        self.worker = cluster.start_worker("a")
        options = {"topic-pattern": f"{stem}-.*", "properties.metadata.max.age.ms": 100}
        script = file_table("input", "id INT, t STRING", self.input, "json", "'source.monitor-interval' = '20ms'")
        script += kafka.table("days", "id INT, `topic` STRING METADATA", None, options)
        often = {"execution.checkpointing.interval": "100ms"}
        self.job = cluster.submit(script + "INSERT INTO days SELECT * FROM input", 1, often)

    def add(self, number, *topics):
        save(self.input / f"{number}.json", "".join(json.dumps({"id": number, "t": each}) + "\n" for each in topics))

    def crash_before_commit(self, number, *topics):
        with self.kafka.paused():
            self.add(number, *topics)
            await_pending_rows(self.cluster, self.job, f'{{"id":{number}}}'.encode())
            self.worker.kill()


def test_a_running_job_outlives_its_first_topic(kafka, cluster, tmp_path):
    days = DailyTopics(kafka, cluster, tmp_path)
    days.add(1, days.old)
    kafka.await_ids(days.old, [1])
    kafka.delete(days.old)
    days.add(2, days.new)
    kafka.await_ids(days.new, [2])
    days.crash_before_commit(3, days.new)
    cluster.start_worker("b")
    kafka.await_ids(days.new, [2, 3])
    assert days.old not in kafka.topics()


@pytest.mark.parametrize("both", [False, True])
def test_a_topic_with_pending_rows_may_be_deleted_while_the_job_is_down(kafka, cluster, tmp_path, both):
    days = DailyTopics(kafka, cluster, tmp_path)
    days.add(1, days.old, days.new)
    kafka.await_ids(days.new, [1])
    days.crash_before_commit(2, days.old, *[days.new] * both)
    kafka.delete(days.old)
    cluster.start_worker("b")
    days.add(3, days.new)
    kafka.await_ids(days.new, [1, 2, 3] if both else [1, 3])

"""A sink keeps to what its topics take, and no checkpoint holds a row that they refuse."""

import json
import time

import pytest

from tests.support.kafka import AT_LEAST_ONCE
from tests.support.live_job import LiveJob, save
from tests.support.programs import PATIENCE, committed_lines, file_table, query, sequence_table, wait_until

GUARANTEES = pytest.mark.parametrize("guarantee", [{}, AT_LEAST_ONCE], ids=["default", "at-least-once"])
SMALL = {"max.message.bytes": "10000"}
HOUR = 3_600_000


@GUARANTEES
@pytest.mark.parametrize("by_pattern", [False, True])
def test_batches_fit_a_topic_with_a_small_limit(kafka, guarantee, by_pattern):
    topic, count = kafka.topic(settings=SMALL), 5000
    options = guarantee | {"topic-pattern" if by_pattern else "topic": topic}
    script = sequence_table("numbers", count) + kafka.table("t", "id BIGINT, `topic` STRING METADATA", None, options)
    query(script + f"INSERT INTO t SELECT id, '{topic}' FROM numbers")
    assert kafka.ids(topic) == list(range(count))


def test_a_row_that_fits_once_it_is_compressed_is_written(kafka):
    topic = kafka.topic(settings=SMALL)
    table = kafka.table("t", "id INT, text STRING", topic, {"properties.compression.type": "lz4"})
    query(table + "INSERT INTO t VALUES (1, REPEAT('x', 50000))")
    assert kafka.ids(topic) == [1]


class Copy:
    """An embedded job with state, which writes a message of the given size and age for each line of its input."""

    def __init__(self, kafka, home, settings, options=None):
        self.options = {"key.format": "raw", "key.fields": "k"} | (options or {})
        self.kafka, self.home, self.topic = kafka, home, kafka.topic(settings=settings)
        (home / "input").mkdir()

    def add(self, number, size=1, ahead=0, key="k"):
        row = {"id": number, "size": size, "ms": int(time.time() * 1000) + ahead, "k": key}
        save(self.home / "input" / f"{number}.json", json.dumps(row) + "\n")

    def start(self, options=None):
        watched = "'source.monitor-interval' = '20ms'"
        script = file_table("input", "id INT, size INT, ms BIGINT, k STRING", self.home / "input", "json", watched)
        columns = "id INT, text STRING, k STRING, ts TIMESTAMP_LTZ(3) METADATA FROM 'timestamp'"
        script += self.kafka.table("t", columns, self.topic, self.options | (options or {}))
        script += "INSERT INTO t SELECT id, REPEAT('x', size), k, TO_TIMESTAMP_LTZ(ms, 3) FROM input"
        often = "--set=execution.checkpointing.interval=50ms"
        return LiveJob(self.home, script, "--state-dir", self.home / "state", often)

    def go_on_with_dead_letters(self, ids):
        """Gives the one letter."""
        for added in (10, 11):
            self.add(added)
            ids = [*ids, added]
            with self.start({"dead-letter.path": self.home / "dead"}) as job:
                wait_until(lambda added=added: job.process.poll() or added in self.kafka.ids(self.topic), "the rows")
                assert self.kafka.ids(self.topic) == ids, job.errors.read_text()
        (letter,) = map(json.loads, committed_lines(self.home / "dead"))
        return letter


@pytest.mark.parametrize(
    ("settings", "row", "words"),
    [
        (SMALL, {"size": 10000}, "raise the topic's max.message.bytes"),
        ({"message.timestamp.after.max.ms": str(HOUR)}, {"ahead": 2 * HOUR}, "message.timestamp.after.max.ms"),
        ({"message.timestamp.before.max.ms": str(HOUR)}, {"ahead": -2 * HOUR}, "message.timestamp.before.max.ms"),
        ({"cleanup.policy": "compact"}, {"key": None}, "key.fields"),
    ],
    ids=["large", "ahead", "behind", "keyless"],
)
def test_a_refused_row_fails_the_job_before_a_checkpoint_or_is_put_aside(kafka, tmp_path, settings, row, words):
    copy = Copy(kafka, tmp_path, settings)
    with copy.start() as job:
        copy.add(1, size=9800)
        kafka.await_ids(copy.topic, [1])
        copy.add(2, **row)
        assert job.process.wait(PATIENCE) == 1
    errors = job.errors.read_text()
    assert f"topic '{copy.topic}' cannot take" in errors and words in errors and "dead-letter.path" in errors
    letter = copy.go_on_with_dead_letters([1])
    assert letter["topic"] == copy.topic and json.loads(letter["text"])["id"] == 2 and "offset" not in letter


def test_a_refused_row_that_a_checkpoint_holds_can_be_put_aside(kafka, tmp_path):
    """The sink cannot tell how large a row is once it is compressed, and so leaves it to the broker."""
    copy = Copy(kafka, tmp_path, {"max.message.bytes": "1000"}, {"properties.compression.type": "lz4"})
    copy.add(1)
    copy.add(2, size=500_000)
    copy.add(3)
    with copy.start() as job:
        assert job.process.wait(PATIENCE) == 1
    assert "dead-letter.path" in job.errors.read_text()
    assert json.loads(copy.go_on_with_dead_letters([1, 3])["text"])["id"] == 2

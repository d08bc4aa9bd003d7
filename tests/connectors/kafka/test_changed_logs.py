"""What a source does when a partition's log is damaged, or is not the one that it has read."""

import signal

import pytest

from tests.support.kafka import BOUNDED, id_messages
from tests.support.live_job import LiveJob
from tests.support.programs import PATIENCE, committed_lines, failure, file_table, query, wait_until

EARLIEST = {"properties.auto.offset.reset": "earliest"}


class Copy:
    """An embedded job that copies a topic to files, and goes on from its state each time that it is run."""

    def __init__(self, kafka, home, topic):
        self.kafka, self.home, self.topic = kafka, home, topic

    def start(self, options=None):
        script = self.kafka.table("t", "id INT", self.topic, {"properties.group.id": self.topic} | (options or {}))
        script += file_table("copy", "id INT", self.home / "copy") + "INSERT INTO copy SELECT * FROM t"
        often = "--set=execution.checkpointing.interval=50ms"
        return LiveJob(self.home, script, "--state-dir", self.home / "state", often)

    def ids(self):
        return sorted(map(int, committed_lines(self.home / "copy")))

    def run(self, ids, options=None):
        """Stops once the files hold `ids`, and gives the warnings."""
        with self.start(options) as job:
            wait_until(lambda: len(self.ids()) >= len(ids) or job.process.poll() is not None, "the rows")
            job.interrupt()
        assert self.ids() == list(ids), job.errors.read_text()
        return job.errors.read_text()

    def failure(self, options=None):
        with self.start(options) as job:
            assert job.process.wait(PATIENCE) == 1
        return job.errors.read_text()


def make_again(kafka, topic, ids):
    kafka.delete(topic)
    kafka.write(kafka.topic(name=topic), id_messages(ids))


def write_transactions(kafka, topic, *transactions):
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions(PATIENCE)
    for ids in transactions:
        producer.begin_transaction()
        for value in id_messages(ids):
            producer.produce(topic, value)
        producer.commit_transaction(PATIENCE)


@pytest.mark.parametrize("count", [5, 9, 10, 30])
def test_a_topic_that_was_made_again_is_an_error_unless_the_table_starts_over(kafka, tmp_path, count):
    copy = Copy(kafka, tmp_path, kafka.topic())
    kafka.write(copy.topic, id_messages(range(10)))
    copy.run(range(10))
    make_again(kafka, copy.topic, range(10, 10 + count))
    errors = copy.failure()
    assert f"partition 0 of topic '{copy.topic}'" in errors and "made again" in errors and "auto.offset.reset" in errors
    assert "going on at offset 0" in copy.run(range(10 + count), EARLIEST)


def test_a_marker_in_place_of_the_last_message_is_noticed(kafka, tmp_path):
    copy = Copy(kafka, tmp_path, kafka.topic())
    kafka.write(copy.topic, id_messages(range(10)))
    copy.run(range(10))
    make_again(kafka, copy.topic, [])
    write_transactions(kafka, copy.topic, range(9), range(9))
    assert "made again" in copy.failure()


@pytest.mark.parametrize("kept", [10, 0])
def test_a_partition_that_gave_no_row_is_checked_too(kafka, tmp_path, kept):
    copy, latest = Copy(kafka, tmp_path, kafka.topic(2)), {"scan.startup.mode": "latest-offset"}
    kafka.write(copy.topic, id_messages(range(10)), partition=0)
    kafka.delete_before(copy.topic, 10 - kept)
    with copy.start(latest) as job:
        wait_until(lambda: kafka.committed(copy.topic, copy.topic) == [10, 0], "the start")
        kafka.write(copy.topic, id_messages([1]), partition=1)
        wait_until(copy.ids, "a row of the other partition")
        job.interrupt()
    make_again(kafka, copy.topic, range(30))
    assert "partition 0" in copy.failure(latest)


def test_a_topic_that_is_made_again_under_a_running_job_is_noticed(kafka, tmp_path):
    copy = Copy(kafka, tmp_path, kafka.topic())
    kafka.write(copy.topic, id_messages(range(10)))
    with copy.start() as job:
        wait_until(lambda: len(copy.ids()) == 10, "the rows")
        kafka.delete(copy.topic)
        job.await_warning("cannot read partition 0")
        job.process.send_signal(signal.SIGSTOP)
        kafka.write(kafka.topic(name=copy.topic), id_messages(range(10, 40)))
        job.process.send_signal(signal.SIGCONT)
        assert job.process.wait(PATIENCE) == 1
    assert "made again" in job.errors.read_text() and copy.ids() == list(range(10))


def test_a_log_that_was_truncated_and_has_grown_again_is_an_error(kafka, tmp_path):
    copy = Copy(kafka, tmp_path, kafka.topic())
    kafka.write(copy.topic, id_messages(range(5)))
    size = kafka.log_file(copy.topic).stat().st_size
    kafka.write(copy.topic, id_messages(range(5, 10)))
    copy.run(range(10))
    with kafka.down(), kafka.log_file(copy.topic).open("r+b") as log:
        log.truncate(size)
    kafka.write(copy.topic, id_messages(range(10, 30)))
    assert "at offset 9" in (errors := copy.failure()) and "truncated" in errors


def test_retention_and_transactions_before_the_position_are_no_change(kafka, tmp_path):
    copy = Copy(kafka, tmp_path, kafka.topic())
    write_transactions(kafka, copy.topic, range(5))
    copy.run(range(5))
    kafka.write(copy.topic, id_messages(range(5, 10)))
    copy.run(range(10))
    kafka.delete_before(copy.topic, kafka.ends(copy.topic)[0])
    kafka.write(copy.topic, id_messages(range(10, 15)))
    assert "warning" not in copy.run(range(15))


@pytest.mark.parametrize("codec", ["none", "gzip"])
def test_a_damaged_batch_is_named_and_can_be_left_behind(kafka, codec):
    topic = kafka.topic(settings={"compression.type": codec.replace("none", "uncompressed")})
    kafka.write(topic, id_messages([1]))
    kafka.write(topic, id_messages([2]))
    size = kafka.log_file(topic).stat().st_size
    kafka.write(topic, id_messages([3]))
    with kafka.log_file(topic).open("r+b") as log:
        log.seek(size - 3)
        log.write(b"9")
    errors = failure(kafka.table("t", "id INT", topic, BOUNDED) + "SELECT * FROM t")
    assert f"the batch at offset 1 in partition 0 of topic '{topic}' is damaged" in errors and "restart" not in errors
    behind = {"scan.startup.mode": "specific-offsets", "scan.startup.specific-offsets": "partition:0,offset:2"}
    assert query(kafka.table("t", "id INT", topic, BOUNDED | behind) + "SELECT * FROM t") == {(3,): 1}

"""How a Kafka source moves on: watermarks, restores, committed offsets, lag and load shedding."""

import json
import subprocess

from tests.support.kafka import BOUNDED, id_messages
from tests.support.live_job import LiveJob
from tests.support.programs import committed_lines, file_table, query, rows_read, wait_until

OFTEN = {"execution.checkpointing.interval": "50ms"}
TIMED = "id INT, ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts"
PER_SECOND = """SELECT MIN(id), COUNT(*) FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' SECOND)
    GROUP BY window_start, window_end"""


def copy_job(kafka, source, sink, options=None):
    tables = kafka.table("t", "id INT", source, options) + kafka.table("copy", "id INT", sink)
    return tables + "INSERT INTO copy SELECT * FROM t"


def await_checkpoint(cluster, job):
    """One that begins after this call."""
    count = cluster.ask("status", job)["checkpoints"]["completed"]
    return cluster.await_status(job, lambda status: status["checkpoints"]["completed"] >= count + 2, "a checkpoint")


def test_more_subtasks_than_partitions_do_not_hold_the_watermark(kafka, tmp_path):
    topic = kafka.topic()
    kafka.write(topic, id_messages([0, 500, 1000, 2000]))
    with LiveJob(tmp_path, kafka.table("t", TIMED, topic) + PER_SECOND, "-p4") as job:
        job.await_table((0, 2), (1000, 1))


def test_the_slowest_partition_sets_the_watermark(kafka, tmp_path):
    topic = kafka.topic(2)
    kafka.write(topic, id_messages([0, 1000, 9000]), partition=0)
    kafka.write(topic, id_messages([1, 1001]), partition=1)
    with LiveJob(tmp_path, kafka.table("t", TIMED, topic) + PER_SECOND) as job:
        job.await_table((0, 2))
        kafka.write(topic, id_messages([1002, 2000]), partition=1)
        job.await_table((0, 2), (1000, 3))


def test_a_quiet_partition_becomes_idle(kafka, tmp_path):
    topic = kafka.topic(3)
    kafka.write(topic, id_messages([0, 1000]), partition=0)
    table = kafka.table("t", TIMED, topic, {"scan.watermark.idle-timeout": "100ms"})
    with LiveJob(tmp_path, table + PER_SECOND, "-p2") as job:
        job.await_table((0, 1))


def test_a_backlogged_partition_is_never_idle(kafka):
    """Small fetches leave the reader of the long partition dry again and again, for longer than the timeout."""
    topic, count = kafka.topic(2), 20_000
    producer = kafka.producer({"batch.num.messages": 100})
    for value in id_messages(range(count)):
        producer.produce(topic, value, partition=0)
    producer.produce(topic, id_messages([10**6])[0], partition=1)
    producer.flush()
    options = {"scan.watermark.idle-timeout": "1ms", "properties.max.partition.fetch.bytes": 1000}
    options |= {"properties.queued.min.messages": 1}
    expected = {(first, 1000): 1 for first in range(0, count, 1000)} | {(10**6, 1): 1}
    assert query(kafka.table("t", TIMED, topic, BOUNDED | options) + PER_SECOND) == expected


def test_a_partition_that_was_quiet_since_latest_loses_nothing_at_a_restore(kafka, cluster):
    source, sink = kafka.topic(2), kafka.topic()
    kafka.write(source, id_messages([-1]), partition=1)
    worker = cluster.start_worker("a", 2)
    job = cluster.submit(copy_job(kafka, source, sink, {"scan.startup.mode": "latest-offset"}), options=OFTEN)
    await_checkpoint(cluster, job)
    kafka.write(source, id_messages([1]), partition=0)
    kafka.await_ids(sink, [1])
    worker.kill()
    kafka.write(source, id_messages([2]), partition=1)
    kafka.grow(source, 3)
    kafka.write(source, id_messages([3]), partition=2)
    cluster.start_worker("b", 2)
    kafka.await_ids(sink, [1, 2, 3])


def test_a_broker_missing_at_restore_costs_no_offset(kafka, cluster, tmp_path):
    topic = kafka.topic(2)
    worker = cluster.start_worker("a", 2)
    script = kafka.table("t", "id INT", topic, {"scan.startup.mode": "latest-offset"})
    script += file_table("copy", "id INT", tmp_path / "copy") + "INSERT INTO copy SELECT * FROM t"
    job = cluster.submit(script, options=OFTEN)
    await_checkpoint(cluster, job)
    kafka.write(topic, id_messages([1]), partition=0)
    cluster.await_status(job, rows_read, "the first row")
    await_checkpoint(cluster, job)
    worker.kill()
    for partition in (0, 1):
        kafka.write(topic, id_messages([2 + partition]), partition=partition)
    with kafka.down():
        worker = cluster.start_worker("b", 2)
        cluster.await_status(job, lambda status: "waiting for Kafka" in json.dumps(status), "the warning")
        await_checkpoint(cluster, job)
        worker.kill()
    cluster.start_worker("c", 2)
    wait_until(lambda: len(committed_lines(tmp_path / "copy")) >= 3, "the rows")
    assert sorted(committed_lines(tmp_path / "copy")) == ["1", "2", "3"]


def test_offsets_are_committed_after_each_checkpoint(kafka, cluster):
    topic = kafka.topic(2)
    cluster.start_worker("a", 2)
    cluster.submit(kafka.table("t", "id INT", topic, {"properties.group.id": topic}) + "SELECT * FROM t", options=OFTEN)
    for total in (3, 6):
        kafka.write(topic, id_messages(range(3)), partition=1)
        wait_until(lambda total=total: kafka.committed(topic, topic) == [0, total], "the offsets")


def test_lag_rises_behind_a_slow_sink_and_ends_at_zero(kafka, cluster):
    topic, count = kafka.topic(), 30_000
    values = [json.dumps({"id": n, "filler": "x" * 200}) for n in range(count)]
    kafka.write(topic, values)
    output = cluster.start_worker("a", 1, stdout=subprocess.PIPE).process.stdout
    script = kafka.table("t", "id INT, filler STRING", topic)
    script += "CREATE TABLE p (id INT, filler STRING) WITH ('connector' = 'print'); INSERT INTO p SELECT * FROM t"
    job = cluster.submit(script, 1, {"execution.batch-rows": 10})

    def lag():
        operators = cluster.ask("status", job)["operators"]
        return operators[0].get("lag_rows") if operators else None

    assert count - 2000 < wait_until(lag, "the lag") < count
    # The queue is full, so no fetch tells of these.
    kafka.write(topic, values)
    lines = 0
    while lag() <= count:
        lines += sum(1 for _ in zip(range(10), output))
    for _ in range(2 * count - lines):
        output.readline()
    wait_until(lambda: lag() == 0, "the lag to end")


def test_load_shedding_skips_old_rows_and_counts_them(kafka, cluster, tmp_path):
    topic, count = kafka.topic(), 50_000
    kafka.write(topic, id_messages(range(count)))
    cluster.start_worker("a")
    script = kafka.table("t", "id INT", topic, BOUNDED | {"scan.load-shedding.max-lag": 1000})
    script += file_table("copy", "id INT", tmp_path / "copy") + "INSERT INTO copy SELECT * FROM t"
    source = cluster.await_end(cluster.submit(script, 1))["operators"][0]
    ids = sorted(map(int, committed_lines(tmp_path / "copy")))
    assert len(ids) < count / 2 and len(ids) + source["shed_rows"] == count
    assert ids[-500:] == list(range(count - 500, count))


def test_status_names_the_partition_that_stalls_the_watermark(kafka, cluster):
    cluster.start_worker("a", 2)
    topic = kafka.topic(3)
    for partition, ids in enumerate([[0, 90_000], [1000], [0, 90_000]]):
        kafka.write(topic, id_messages(ids), partition=partition)
    finding = cluster.await_finding(cluster.submit(kafka.table("t", TIMED, topic) + PER_SECOND), "WATERMARK_STALLED")
    assert topic in finding["message"] and "partition 1" in finding["message"]

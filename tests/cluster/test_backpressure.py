import subprocess

from tests.support.programs import SLOWDOWN, rows_read, sequence_table, wait_until
from tests.support.slow_reader import SlowReader

RATE = 500_000 // SLOWDOWN
SMALL_NETWORK = {"network.memory": "256kb", "taskmanager.memory.segment-size": "4kb"}


def shuffled_into(connector, count):
    return (
        sequence_table("numbers", count, RATE)
        + f"CREATE TABLE sink (id BIGINT) WITH ('connector' = '{connector}');"
        + "INSERT INTO sink SELECT id FROM (SELECT id, ROW_NUMBER() OVER (PARTITION BY id ORDER BY PROCTIME()) AS n"
        + " FROM numbers) WHERE n = 1;"
    )


def test_slow_sink_slows_its_source_and_nothing_else(cluster):
    count = 200_000
    workers = [cluster.start_worker(name, 2, SMALL_NETWORK, subprocess.PIPE) for name in "ab"]
    reader = SlowReader([worker.process for worker in workers], RATE // 100)
    # Each job gets one slot of each worker.
    slow = cluster.submit(shuffled_into("print", count))
    cluster.await_status(slow, lambda status: status["operators"][0]["backpressured"] > 0.9, "backpressure")
    other = cluster.submit(shuffled_into("blackhole", count))

    assert cluster.await_end(other)["state"] == "FINISHED"
    status = cluster.ask("status", slow)
    assert len(set(status["workers"])) == 2
    # What is not yet printed is in the buffers or the two pipes.
    assert rows_read(status) - reader.lines < 60_000 < count - rows_read(status)
    for worker in cluster.ask("workers"):
        assert worker["data_connections"] == 1
        assert 0 < worker["network_bytes_peak"] <= 256 << 10

    reader.rate = None
    assert cluster.await_end(slow)["state"] == "FINISHED"
    wait_until(lambda: reader.lines >= count, "all lines")
    assert reader.ids() == list(range(count))
    wait_until(lambda: all(w["network_bytes_used"] == 0 for w in cluster.ask("workers")), "buffers to be returned")


def test_cancel_ends_a_job_whose_client_reads_nothing(cluster, start_weir):
    for name in "ab":
        cluster.start_worker(name, 1, SMALL_NETWORK)
    script = sequence_table("numbers", None) + "SELECT id, COUNT(*) FROM numbers GROUP BY id;"
    start_weir(script, "submit", "--coordinator", cluster.address, "-p2", "--format=json")
    job = wait_until(lambda: cluster.ask("list"), "the job")[0]["id"]
    cluster.await_status(job, lambda s: s["operators"] and s["operators"][0]["backpressured"] > 0.9, "backpressure")

    assert cluster.ask("cancel", job)["state"] == "CANCELED"
    assert [worker["free_slots"] for worker in cluster.ask("workers")] == [1, 1]


def test_row_larger_than_all_buffers_crosses_between_workers(cluster, start_weir):
    for name in "ab":
        cluster.start_worker(name, 1, SMALL_NETWORK)
    script = sequence_table("numbers", 8) + (
        "SELECT CHAR_LENGTH(text) FROM (SELECT DISTINCT REPEAT('x', 1000000 + CAST(id AS INT)) AS text FROM numbers);"
    )
    output, errors = start_weir(script, "submit", "--coordinator", cluster.address, "-p2", "--format=csv").communicate()
    assert all(output.count(str(1_000_000 + number)) == 1 for number in range(8)), errors


def test_job_that_needs_more_buffers_than_there_are_is_refused(cluster):
    cluster.start_worker("a", 40, SMALL_NETWORK)
    status = cluster.await_end(cluster.submit(shuffled_into("blackhole", 10), parallelism=40))
    assert status["state"] == "FAILED"
    assert "network.memory" in status["failure"]

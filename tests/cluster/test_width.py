"""Jobs with more subtasks than could each have a channel to each other."""

import subprocess
from collections import Counter

import pytest

from tests.cluster.test_unaligned import LINES_PER_SECOND, UNALIGNED, assert_exact, await_overtaking, braked_job
from tests.support.programs import committed_lines, file_table, query, rows_read, sequence_table, wait_until
from tests.support.slow_reader import SlowReader

# 64 buffers, which do not shrink.
FEW_BUFFERS = {"network.memory": "256kb", "taskmanager.memory.segment-size": "4kb"}
THREE_SHUFFLES = """SELECT n, COUNT(*) FROM (SELECT c, COUNT(*) AS n FROM (
    SELECT id % 999, COUNT(*) AS c FROM numbers GROUP BY id % 999) GROUP BY c) GROUP BY n"""


@pytest.mark.parametrize(("parallelism", "memory"), [(32, "64mb"), (128, "4mb")])
def test_three_shuffles_fit_at_any_parallelism(parallelism, memory):
    script = sequence_table("numbers", 10_000) + THREE_SHUFFLES + ";"
    assert query(script, f"-p{parallelism}", f"--set=network.memory={memory}") == {(10, 1): 1, (989, 1): 1}


def test_wide_job_is_exact_through_overtaking_barriers_and_a_lost_worker(cluster, tmp_path):
    def start(name):
        worker = cluster.start_worker(name, 5, {"network.memory": "4mb"}, subprocess.PIPE)
        readers.append(SlowReader([worker.process], LINES_PER_SECOND))
        return worker

    readers = []
    victim, _ = start("a"), start("b")
    job = cluster.submit(braked_job(tmp_path), 10, UNALIGNED)
    await_overtaking(cluster.home)
    victim.kill()
    start("c")
    await_overtaking(cluster.home)
    for reader in readers:
        reader.rate = None
    cluster.ask("rescale", job, 7)

    assert cluster.await_end(job)["state"] == "FINISHED"
    assert_exact(tmp_path)
    assert all(worker["network_bytes_peak"] <= 4 << 20 for worker in cluster.ask("workers"))
    wait_until(lambda: all(w["network_bytes_used"] == 0 for w in cluster.ask("workers")), "buffers to be returned")


def test_rescale_that_cannot_start_goes_back(cluster, tmp_path):
    cluster.start_worker("a", 48, FEW_BUFFERS)
    script = sequence_table("numbers", None, rate=5000) + file_table("copy", "id BIGINT", tmp_path / "out")
    script += """INSERT INTO copy SELECT id FROM (
        SELECT id, ROW_NUMBER() OVER (PARTITION BY id ORDER BY PROCTIME()) AS n FROM numbers) WHERE n = 1;"""
    job = cluster.submit(script)
    cluster.await_status(job, rows_read, "rows")

    refused = cluster.run("rescale", job, 48)
    assert refused.returncode == 1
    assert "goes on at parallelism 2" in refused.stderr and "network.memory" in refused.stderr
    cluster.await_status(job, lambda s: (s["state"], s["parallelism"]) == ("RUNNING", 2) and rows_read(s), "going back")
    cluster.ask("rescale", job, 24)
    cluster.await_status(job, rows_read, "rows")
    cluster.ask("stop", job)
    assert set(Counter(committed_lines(tmp_path / "out")).values()) == {1}


def test_operators_that_run_once_are_spread_over_the_workers(cluster, tmp_path):
    workers = [cluster.start_worker(name, 2, stdout=subprocess.PIPE) for name in "ab"]
    script = sequence_table("numbers", 1000, columns="ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts")
    script += "CREATE TABLE printer (n BIGINT) WITH ('connector' = 'print');"
    inserts = ""
    for divisor in (2, 3, 5, 7):
        script += file_table(f"out{divisor}", "n BIGINT", tmp_path / str(divisor))
        script += f"""CREATE VIEW top{divisor} AS SELECT MAX(id) AS n
            FROM TUMBLE(TABLE numbers, DESCRIPTOR(ts), INTERVAL '1' HOUR)
            WHERE id % {divisor} = 0 GROUP BY window_start, window_end;"""
        inserts += f"INSERT INTO printer TABLE top{divisor}; INSERT INTO out{divisor} TABLE top{divisor};"
    job = cluster.submit(f"{script} EXECUTE STATEMENT SET BEGIN {inserts} END;", 4)

    assert cluster.await_end(job)["state"] == "FINISHED"
    assert [committed_lines(tmp_path / name) for name in "2357"] == [["998"], ["999"], ["995"], ["994"]]
    for worker in workers:
        worker.stop()
    assert [len(worker.process.communicate()[0].splitlines()) for worker in workers] == [2, 2]

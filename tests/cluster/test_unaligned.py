"""Checkpoints that store the rows which wait before a slow sink."""

import subprocess
from collections import Counter

import pytest

from tests.cluster.test_chaos import KEYS, expected_windows
from tests.support.programs import (
    PATIENCE,
    committed_lines,
    file_table,
    sequence_table,
    set_flags,
    wait_until,
)
from tests.support.slow_reader import SlowReader

COUNT = 300_000
LINES_PER_SECOND = 4000
UNALIGNED = {"execution.checkpointing.unaligned.enabled": "true", "execution.checkpointing.interval": "50ms"}


def braked_job(home):
    """Each branch prints what it writes to its files. Windows check the watermarks, and running counts the order."""
    timed = "ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts - INTERVAL '0.1' SECOND"
    return f"""
        {sequence_table("numbers", COUNT, columns=timed)}
        {file_table("windows", "first_id BIGINT, n BIGINT, total BIGINT", home / "windows")}
        {file_table("ranks", "id BIGINT, n BIGINT", home / "ranks")}
        CREATE TABLE brake (a BIGINT, b BIGINT) WITH ('connector' = 'print');
        CREATE VIEW summed AS SELECT MIN(id) AS first_id, COUNT(*) AS n, SUM(id) AS total
          FROM TUMBLE(TABLE numbers, DESCRIPTOR(ts), INTERVAL '1' SECOND)
          GROUP BY window_start, window_end, id % {KEYS};
        CREATE VIEW ranked AS SELECT id, COUNT(*) OVER (PARTITION BY id % {KEYS} ORDER BY ts) AS n FROM numbers;
        EXECUTE STATEMENT SET BEGIN
          INSERT INTO windows SELECT * FROM summed;
          INSERT INTO ranks SELECT * FROM ranked;
          INSERT INTO brake SELECT first_id, total FROM summed;
          INSERT INTO brake SELECT * FROM ranked;
        END;"""


def assert_exact(home):
    for name, expected in (
        ("windows", expected_windows(COUNT)),
        ("ranks", Counter(f"{number},{number // KEYS + 1}" for number in range(COUNT))),
    ):
        lines = Counter(committed_lines(home / name))
        assert ((lines - expected).total(), (expected - lines).total()) == (0, 0), f"{name} are wrong"


def overtaken_files(home):
    return list(home.glob("**/state/*-in-flight"))


def await_overtaking(home):
    """Until a checkpoint that began after this call has stored rows, and has been succeeded by another that has."""

    def checkpoints():
        try:
            return {int(path.name.split("-")[0]) for path in overtaken_files(home)}
        except FileNotFoundError:
            return set()

    seen = checkpoints()
    wanted = len(seen) + 4
    wait_until(lambda: seen.update(checkpoints()) or len(seen) >= wanted, "barriers to overtake rows")


def start_run(start_weir, home, parallelism, rate):
    flags = ["--state-dir", home / "job", "-p", parallelism, *set_flags(UNALIGNED)]
    process = start_weir(braked_job(home), "run", *flags)
    SlowReader([process], rate)
    return process


def crash_while_braked(start_weir, home, parallelism):
    process = start_run(start_weir, home, parallelism, LINES_PER_SECOND)
    await_overtaking(home)
    process.kill()
    process.wait()


def test_overtaken_rows_restore_at_any_parallelism(start_weir, tmp_path):
    for parallelism in (2, 2, 3, 1, 4):
        crash_while_braked(start_weir, tmp_path, parallelism)
    process = start_run(start_weir, tmp_path, 2, None)
    assert process.wait(PATIENCE) == 0, process.stderr.read()
    assert_exact(tmp_path)


def test_overtaken_rows_survive_an_edit_that_leaves_their_receivers_alone(start_weir, tmp_path):
    crash_while_braked(start_weir, tmp_path, 2)
    spare = "CREATE TABLE spare (id BIGINT) WITH ('connector' = 'blackhole'); EXECUTE STATEMENT SET BEGIN"
    edited = braked_job(tmp_path).replace("EXECUTE STATEMENT SET BEGIN", f"{spare} INSERT INTO spare VALUES (1);")
    process = start_weir(edited, "run", "--from-savepoint", tmp_path / "job", "-p", 3, stdout=subprocess.DEVNULL)
    assert process.wait(PATIENCE) == 0, process.stderr.read()
    assert_exact(tmp_path)


@pytest.mark.parametrize("damage", ["missing", "changed"])
def test_damaged_file_of_overtaken_rows_is_named(start_weir, tmp_path, damage):
    crash_while_braked(start_weir, tmp_path, 2)
    for path in overtaken_files(tmp_path):
        if damage == "missing":
            path.unlink()
        else:
            path.write_bytes(path.read_bytes()[::-1])
    process = start_run(start_weir, tmp_path, 2, None)
    assert process.wait(PATIENCE) == 1
    assert "-in-flight" in process.stderr.read()


def test_rows_between_workers_are_overtaken_within_their_memory(cluster, tmp_path):
    def start(name):
        worker = cluster.start_worker(name, 1, {"network.memory": "8mb"}, subprocess.PIPE)
        readers.append(SlowReader([worker.process], LINES_PER_SECOND))
        return worker

    readers = []
    victim, _ = start("a"), start("b")
    options = {**UNALIGNED, "execution.checkpointing.aligned-checkpoint-timeout": "50ms"}
    job = cluster.submit(braked_job(tmp_path), options=options)
    await_overtaking(cluster.home)
    victim.kill()
    start("c")
    await_overtaking(cluster.home)
    for reader in readers:
        reader.rate = None

    status = cluster.await_end(job)
    assert (status["state"], status["restarts"]) == ("FINISHED", 1)
    assert_exact(tmp_path)
    assert all(worker["network_bytes_peak"] <= 8 << 20 for worker in cluster.ask("workers"))
    wait_until(lambda: all(w["network_bytes_used"] == 0 for w in cluster.ask("workers")), "buffers to be returned")


def test_barriers_stay_aligned_until_their_timeout(cluster, tmp_path):
    worker = cluster.start_worker("a", 2, stdout=subprocess.PIPE)
    SlowReader([worker.process], 10 * LINES_PER_SECOND)
    options = {
        **UNALIGNED,
        "execution.checkpointing.aligned-checkpoint-timeout": "10min",
        "execution.checkpointing.num-retained": 100,
    }
    job = cluster.submit(braked_job(tmp_path), options=options)
    cluster.await_status(job, lambda status: status["checkpoints"]["completed"] >= 2, "checkpoints")
    assert overtaken_files(cluster.home) == []

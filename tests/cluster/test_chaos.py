"""Kills and pauses daemons under a keyed, windowed job. WEIR_CHAOS_FAULTS sets how often for each seed."""

import os
import random
import signal
import time
from collections import Counter

import pytest

from tests.support.programs import SLOWDOWN, Cluster, committed_lines, file_table, sequence_table, wait_until

FAULTS = int(os.environ.get("WEIR_CHAOS_FAULTS", "8"))
RATE = 20_000 // SLOWDOWN
KEYS = 97
WINDOW = 1000


def job_script(home, count):
    timed = "ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts - INTERVAL '0.1' SECOND"
    return f"""
        {sequence_table("numbers", count, RATE, timed)}
        {file_table("copied", "id BIGINT", home / "copied")}
        {file_table("windows", "first_id BIGINT, n BIGINT, total BIGINT", home / "windows")}
        EXECUTE STATEMENT SET BEGIN
          INSERT INTO copied SELECT DISTINCT id FROM numbers;
          INSERT INTO windows SELECT MIN(id), COUNT(*), SUM(id)
          FROM TUMBLE(TABLE numbers, DESCRIPTOR(ts), INTERVAL '1' SECOND)
          GROUP BY window_start, window_end, id % {KEYS};
        END;"""


def expected_windows(count):
    groups = (
        range(start + key, min(start + WINDOW, count), KEYS) for start in range(0, count, WINDOW) for key in range(KEYS)
    )
    return Counter(f"{ids[0]},{len(ids)},{sum(ids)}" for ids in groups if ids)


class Chaos:
    def __init__(self, cluster, seed):
        self.cluster = cluster
        self.random = random.Random(seed)
        self.workers = {name: self.start(name) for name in "abc"}

    def start(self, name):
        return self.cluster.start_worker(name, 1, {"state.memory": "1mb"})

    def kill_worker(self):
        name = self.random.choice("abc")
        self.workers[name].kill()
        self.workers[name] = self.start(name)

    def pause_worker(self):
        worker = self.workers[self.random.choice("abc")]
        worker.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: len(self.cluster.ask("workers")) < 3, "the worker to be dropped")
        worker.process.send_signal(signal.SIGCONT)

    def kill_coordinator(self):
        self.cluster.coordinator.kill()
        self.cluster.start_coordinator()

    def kill_worker_before_its_commit(self):
        """A frozen coordinator completes no checkpoint, so what is prepared stays so until the worker is dead."""
        name = self.random.choice("abc")
        self.cluster.coordinator.process.send_signal(signal.SIGSTOP)
        time.sleep(self.random.uniform(0, 0.05))
        self.workers[name].kill()
        self.cluster.coordinator.process.send_signal(signal.SIGCONT)
        self.workers[name] = self.start(name)

    def strike(self):
        # The moment is the random part.
        time.sleep(self.random.uniform(0, 0.15))
        faults = [self.kill_worker, self.kill_worker_before_its_commit, self.kill_coordinator, self.pause_worker]
        fault = self.random.choices(faults, weights=[3, 3, 2, 1])[0]
        fault()
        return fault.__name__


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_files_hold_every_row_exactly_once(tmp_path, seed):
    # Enough to outlast the faults.
    count = RATE * (FAULTS * SLOWDOWN // 3 + 3)
    options = {
        # With no pause between checkpoints, nearly every fault meets one.
        "execution.checkpointing.interval": "1ms",
        "restart-strategy.type": "fixed-delay",
        "restart-strategy.fixed-delay.attempts": 10**6,
        "restart-strategy.fixed-delay.delay": "0ms",
    }
    with Cluster(tmp_path / "cluster", {"heartbeat.timeout": f"{600 * min(SLOWDOWN, 5)}ms"}) as cluster:
        chaos = Chaos(cluster, seed)
        job = cluster.submit(job_script(tmp_path, count), parallelism=3, options=options)
        faults = Counter()
        for _ in range(FAULTS):
            cluster.await_status(job, lambda status: status["state"] == "RUNNING", "the job to run")
            faults[chaos.strike()] += 1
        status = cluster.await_status(job, lambda status: status["ended"], "its end", patience=count / RATE * 3 + 60)
    print(
        f"seed {seed}: {dict(faults)}, {status['attempt']} attempts, {status['checkpoints']['completed']} checkpoints"
    )

    assert status["state"] == "FINISHED", status
    assert status["attempt"] > FAULTS // 2
    copies = Counter(map(int, committed_lines(tmp_path / "copied")))
    assert (len(copies), copies.total()) == (count, count), "rows were lost or repeated"
    windows, expected = Counter(committed_lines(tmp_path / "windows")), expected_windows(count)
    assert ((windows - expected).total(), (expected - windows).total()) == (0, 0), "windows are wrong"

"""Each worker prints into a pipe that takes a fixed number of rows a second, so capacity does not depend on the CPU."""

import fcntl
import os
import subprocess
import threading
import time

from tests.support.live_job import append
from tests.support.programs import file_table

ROW = "x" * 1000
ROWS_PER_WORKER = 200
LOW_RATE = 100
WORKERS = 6
OPTIONS = {
    "job.autoscaler.enabled": "true",
    "job.autoscaler.metrics.window": "1500ms",
    "job.autoscaler.stabilization.interval": "500ms",
    "job.autoscaler.scale-down.interval": "1500ms",
}


def read_slowly(pipe):
    fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
    while block := os.read(pipe.fileno(), 4096):
        time.sleep(len(block) / len(ROW) / ROWS_PER_WORKER)


class Load(threading.Thread):
    """Appends `rate` rows a second to a file."""

    def __init__(self, path):
        super().__init__()
        self.path = path
        self.rate = LOW_RATE
        self.rows = 0
        self.ended = threading.Event()

    def run(self):
        while not self.ended.wait(0.25):
            first, self.rows = self.rows, self.rows + self.rate // 4
            append(self.path, "".join(f"{number},{ROW}\n" for number in range(first, self.rows)))


def test_parallelism_follows_a_fivefold_load_both_ways(cluster, tmp_path):
    for number in range(WORKERS):
        pipe = cluster.start_worker(f"w{number}", stdout=subprocess.PIPE).process.stdout
        threading.Thread(target=read_slowly, args=[pipe], daemon=True).start()
    load = Load(tmp_path / "load.csv")
    load.path.touch()
    tailing = "'source.monitor-interval' = '20 ms', 'source.on-change' = 'append'"
    script = f"""{file_table("load", "id BIGINT, text STRING", load.path, more=tailing)}
        CREATE TABLE printer (id BIGINT, text STRING) WITH ('connector' = 'print');
        INSERT INTO printer SELECT DISTINCT id, text FROM load;"""
    job = cluster.submit(script, 1, OPTIONS)
    load.start()
    try:
        calm = cluster.await_status(job, lambda status: status["operators"][0]["rows_out"] > 3 * LOW_RATE, "rows")
        assert calm["parallelism"] == 1
        load.rate = 5 * LOW_RATE
        cluster.await_status(job, lambda status: status["parallelism"] * ROWS_PER_WORKER > load.rate, "more subtasks")
        load.rate = LOW_RATE
        status = cluster.await_status(job, lambda s: (s["parallelism"], s["state"]) == (1, "RUNNING"), "fewer subtasks")
    finally:
        load.ended.set()
        load.join()

    print(*(operation["description"] for operation in status["operations"]), sep="\n")
    steps = [1, *(int(operation["description"].split()[4].rstrip(",")) for operation in status["operations"])]
    peak = steps.index(max(steps))
    assert steps == sorted(steps[:peak]) + sorted(steps[peak:], reverse=True), "it flapped"
    assert status["restarts"] == 0

"""How long checkpoints take when a sink is 100 times slower than its source."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.programs import Cluster, sequence_table
from tests.support.slow_reader import SlowReader

SOURCE_RATE = 500_000
SECONDS = 30
UNALIGNED: dict[str, object] = {"execution.checkpointing.unaligned.enabled": "true"}
# The options of the workers, and those of the job.
MODES: dict[str, tuple[dict[str, object], dict[str, object]]] = {
    "aligned, full buffers": ({"taskmanager.network.memory.buffer-debloat.enabled": "false"}, {}),
    "aligned": ({}, {}),
    "unaligned after 500 ms": ({}, {**UNALIGNED, "execution.checkpointing.aligned-checkpoint-timeout": "500ms"}),
    "unaligned": ({}, UNALIGNED),
}


def job_script(shuffles: int) -> str:
    rows = "numbers"
    for shuffle in range(shuffles):
        numbered = f"SELECT id, ROW_NUMBER() OVER (PARTITION BY id + {shuffle} ORDER BY PROCTIME()) AS n FROM {rows}"
        rows = f"(SELECT id FROM ({numbered}) WHERE n = 1)"
    sink = "CREATE TABLE sink (id BIGINT) WITH ('connector' = 'print');"
    return f"{sequence_table('numbers', None, SOURCE_RATE)} {sink} INSERT INTO sink SELECT id FROM {rows};"


def measure(home: Path, shuffles: int, worker_options: dict[str, object], job_options: dict[str, object]) -> str:
    with Cluster(home) as cluster:
        workers = [cluster.start_worker(name, 1, worker_options, subprocess.PIPE) for name in "ab"]
        reader = SlowReader([worker.process for worker in workers], SOURCE_RATE / 100)
        job = cluster.submit(job_script(shuffles), options={"execution.checkpointing.interval": "1s", **job_options})
        seconds: dict[int, float] = {}
        start = time.monotonic()
        while time.monotonic() - start < SECONDS:
            time.sleep(0.2)
            checkpoints = cluster.ask("status", job)["checkpoints"]
            if checkpoints["completed"]:
                seconds[checkpoints["latest_id"]] = checkpoints["latest_duration_ms"] / 1000
        rate = f"the sink took {reader.lines / (time.monotonic() - start):.0f} rows/s"
        reader.rate = None
    if not seconds:
        return f"no checkpoint in {SECONDS} s; {rate}"
    times = list(seconds.values())
    return f"{len(times)} checkpoints, median {statistics.median(times):.2f} s, worst {max(times):.2f} s; {rate}"


def main() -> None:
    for shuffles in (1, 3):
        for mode, options in MODES.items():
            with tempfile.TemporaryDirectory() as home:
                print(f"{shuffles} shuffle(s), {mode}: {measure(Path(home), shuffles, *options)}", flush=True)


if __name__ == "__main__":
    main()

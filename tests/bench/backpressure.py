"""How long checkpoints take when a sink is 100 times slower than its source."""

import subprocess
import tempfile
import time
from pathlib import Path

from tests.bench.page import Run, median_and_worst, table
from tests.support.programs import Cluster, sequence_table
from tests.support.slow_reader import SlowReader

SOURCE_RATE = 500_000
SECONDS = 30
METHOD = f"""A source offers {SOURCE_RATE:,} rows a second to a `print` sink whose output is read at
{SOURCE_RATE // 100:,}, with one or three keyed shuffles between them. The job runs on two workers for {SECONDS} s in
each mode, and checkpoints each second. The table has the median and the worst duration of a checkpoint."""
UNALIGNED: dict[str, object] = {"execution.checkpointing.unaligned.enabled": "true"}
FULL_BUFFERS: dict[str, object] = {"taskmanager.network.memory.buffer-debloat.enabled": "false"}
# The options of the workers, and those of the job.
MODES: dict[str, tuple[dict[str, object], dict[str, object]]] = {
    "Aligned, with `buffer-debloat.enabled=false`": (FULL_BUFFERS, {}),
    "Aligned (the default)": ({}, {}),
    "Unaligned after 500 ms": ({}, {**UNALIGNED, "execution.checkpointing.aligned-checkpoint-timeout": "500ms"}),
    "Unaligned": ({}, UNALIGNED),
}


def job_script(shuffles: int) -> str:
    rows = "numbers"
    for shuffle in range(shuffles):
        numbered = f"SELECT id, ROW_NUMBER() OVER (PARTITION BY id + {shuffle} ORDER BY PROCTIME()) AS n FROM {rows}"
        rows = f"(SELECT id FROM ({numbered}) WHERE n = 1)"
    sink = "CREATE TABLE sink (id BIGINT) WITH ('connector' = 'print');"
    return f"{sequence_table('numbers', None, SOURCE_RATE)} {sink} INSERT INTO sink SELECT id FROM {rows};"


def measure(shuffles: int, mode: str, duration: float) -> str:
    worker_options, job_options = MODES[mode]
    with tempfile.TemporaryDirectory() as home, Cluster(Path(home)) as cluster:
        workers = [cluster.start_worker(name, 1, worker_options, subprocess.PIPE) for name in "ab"]
        reader = SlowReader([worker.process for worker in workers], SOURCE_RATE / 100)
        job = cluster.submit(job_script(shuffles), options={"execution.checkpointing.interval": "1s", **job_options})
        seconds: dict[int, float] = {}
        start = time.monotonic()
        while time.monotonic() - start < duration:
            time.sleep(0.2)
            checkpoints = cluster.ask("status", job)["checkpoints"]
            if checkpoints["completed"]:
                seconds[checkpoints["latest_id"]] = checkpoints["latest_duration_ms"] / 1000
        reader.rate = None
    return median_and_worst(list(seconds.values())) if seconds else "None completed"


def main() -> None:
    run = Run.from_command_line(__doc__)
    rows = [[mode, *(measure(shuffles, mode, SECONDS * run.scale) for shuffles in (1, 3))] for mode in MODES]
    run.publish("backpressure", METHOD, table(["Barriers", "One shuffle", "Three shuffles"], rows))


if __name__ == "__main__":
    main()

"""Runs a case on Weir."""

import json
import os
import shlex
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Event

from tests.bench.large.answers import checksum_on_weir, expected_checksum
from tests.bench.large.memory_cap import memory_cap
from tests.bench.large.suite import CHECKPOINTS, PARALLELISM, Case, numbers
from tests.bench.nexmark.engines import Failure, Timing, checkpoint_settings, execute, scratch_folder, set_flags
from tests.bench.page import memory_mb


def peak_disk_mb(folder: Path, done: Event) -> float:
    peak = 0
    while not done.wait(0.2):
        size = 0
        for parent, _, names in os.walk(folder):
            for name in names:
                with suppress(FileNotFoundError):
                    size += os.stat(f"{parent}/{name}").st_blocks * 512
        peak = max(peak, size)
    return peak / 2**20


@dataclass
class Outcome:
    timing: Timing
    # Of the worker's own files, without checkpoints.
    disk_mb: float
    last_line: bytes


@dataclass(frozen=True)
class Weir:
    """Each method raises Failure if its run fails."""

    command: str
    budget_mb: int
    cap_mb: int | None
    timeout: float

    def time(self, case: Case) -> Outcome:
        return self._run(case.timed_script(numbers(case.rows)), self.budget_mb, self.cap_mb)

    def time_in_memory(self, case: Case) -> Timing:
        return self._run(case.timed_script(numbers(case.rows)), memory_mb(), None, interval="0").timing

    def check_answer(self, case: Case) -> None:
        script = case.tables(numbers(case.rows)) + checksum_on_weir(case)
        last_line = self._run(script, self.budget_mb, self.cap_mb).last_line
        got, expected = list(json.loads(last_line)["row"].values()) if last_line else None, expected_checksum(case)
        if got != expected:
            raise Failure(f"the count and the checksum of its rows are {got}, but DuckDB's are {expected}")

    def _run(self, script: str, budget_mb: int, cap_mb: int | None, **checkpointing: str) -> Outcome:
        done = Event()
        program, *words = shlex.split(self.command)
        with (
            scratch_folder() as scratch,
            memory_cap(cap_mb) as in_cgroup,
            tempfile.TemporaryFile() as output,
            ThreadPoolExecutor(1) as pool,
        ):
            (scratch / "job.sql").write_text(script)
            (local := scratch / "local").mkdir()
            settings = checkpoint_settings(scratch) | CHECKPOINTS | {"worker.memory": f"{budget_mb}mb"}
            settings |= {f"execution.checkpointing.{key}": value for key, value in checkpointing.items()}
            flags = [f"-p{PARALLELISM}", "--format=json", *set_flags(settings), str(scratch / "job.sql")]
            disk_mb = pool.submit(peak_disk_mb, local, done)
            try:
                command = [*in_cgroup, program, *words, *flags]
                timing = execute(command, output, self.timeout, Path.cwd(), {"TMPDIR": str(local)})
            finally:
                done.set()
            output.seek(max(0, output.tell() - 1000))
            return Outcome(timing, disk_mb.result(), output.read().rstrip().rpartition(b"\n")[2])

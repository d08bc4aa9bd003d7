"""Runs a script on Weir or on Flink, and measures the process."""

import json
import os
import shlex
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import IO

from tests.support.programs import ROOT

Settings = dict[str, str]

TIMED_OUT = "timed out"
FLINK_SQL = ROOT / "tests/flink/flink-sql"


class Failure(Exception):
    """A run that gave a wrong answer or none."""


class Timeout(Failure):
    pass


def brief(problem: object) -> str:
    return " ".join(str(problem).split())[:400]


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="weir-nexmark-") as folder:
        yield Path(folder)


@dataclass
class Timing:
    wall_s: float = 0
    cpu_s: float = 0
    peak_rss_mb: float | None = None
    problem: str | None = None


def execute(
    command: list[str],
    stdout: IO[bytes] | int,
    timeout: float,
    cwd: Path,
    env: Settings | None = None,
    statuses: tuple[int, ...] = (0,),
) -> Timing:
    """Runs a command to its end, and measures the whole process. It must exit with one of `statuses`."""
    expired = threading.Event()
    with tempfile.TemporaryFile() as stderr:
        start = time.perf_counter()
        try:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                cwd=cwd,
                env=os.environ | (env or {}),
                start_new_session=True,
            )
        except OSError as problem:
            raise Failure(problem) from None

        def stop() -> None:
            expired.set()
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)

        timer = threading.Timer(timeout, stop)
        timer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        except BaseException:
            stop()
            process.wait()
            raise
        finally:
            timer.cancel()
        wall = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        if expired.is_set():
            raise Timeout(TIMED_OUT)
        if process.returncode not in statuses:
            stderr.seek(0)
            raise Failure(f"exit {process.returncode}: {stderr.read(2000).decode(errors='replace')}")
    return Timing(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def set_flags(settings: Settings) -> list[str]:
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def checkpoint_settings(scratch: Path) -> Settings:
    """For both engines. Exactly-once is the default mode."""
    return {"execution.checkpointing.interval": "10s", "execution.checkpointing.dir": f"file://{scratch}/checkpoints"}


def run_weir(
    weir: str, flags: list[str], script: str, stdout: IO[bytes] | int, timeout: float, scratch: Path
) -> Timing:
    (scratch / "job.sql").write_text(script)
    program, *words = shlex.split(weir)
    program = os.path.abspath(program) if "/" in program else program
    return execute([program, *words, *flags, str(scratch / "job.sql")], stdout, timeout, scratch)


def run_flink(
    scripts: list[str], parallelism: int, settings: Settings, jvm_flags: str, timeout: float, scratch: Path
) -> list[Path]:
    """Runs scripts in one JVM, and gives a file of JSON lines with the report on each."""
    paths = [scratch / f"{i}.sql" for i in range(len(scripts))]
    for path, script in zip(paths, scripts):
        path.write_text(script)
    command = [str(FLINK_SQL), "-p", str(parallelism), *set_flags(settings), *map(str, paths)]
    reports: list[Path] = []
    with tempfile.TemporaryFile() as output:
        try:
            execute(command, output, timeout, scratch, {"FLINK_JVM_FLAGS": f"{jvm_flags} -Djava.io.tmpdir={scratch}"})
        except Timeout:
            raise
        except Failure as problem:
            output.seek(0)
            errors = (json.loads(line)["error"] for line in output if line.startswith(b'{"error"'))
            raise Failure(next(errors, problem)) from None
        output.seek(0)
        lines = (line for line in output if line.startswith(b"{"))
        for is_title, report in groupby(lines, lambda line: line.startswith(b'{"script"')):
            if not is_title:
                reports.append(paths[len(reports)].with_suffix(".jsonl"))
                with reports[-1].open("wb") as file:
                    file.writelines(report)
    return reports

"""Runs Weir's real programs, for tests and benchmarks."""

import json
import os
import re
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, Self, TypeVar

ROOT = Path(__file__).resolve().parents[2]
PRESET = os.environ.get("WEIR_PRESET", "release")
BIN = ROOT / "build" / PRESET / "bin"
WEIR = str(BIN / "weir")
# Sanitized programs are this many times slower, so they get fewer rows and more time.
SLOWDOWN = 10 if PRESET in ("asan", "tsan") else 1
PATIENCE = 60 if SLOWDOWN == 1 else 300
WITH_HTTP = ("--http", "127.0.0.1:0")

# No program that inherits this asks a cloud machine's metadata service for credentials.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

T = TypeVar("T")


def wait_until(probe: Callable[[], T | None], what: str, patience: float = PATIENCE, pause: float = 0.01) -> T:
    """Gives the probe's first true value."""
    deadline = time.monotonic() + patience
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {patience} s for {what}")
        time.sleep(pause)
    return value


def set_flags(options: dict[str, object] | None) -> list[str]:
    return [f"--set={key}={value}" for key, value in (options or {}).items()]


def weir(
    *arguments: object, script: str = "", cwd: Path | None = None, patience: float = PATIENCE
) -> subprocess.CompletedProcess[str]:
    command = [WEIR, *map(str, arguments)]
    return subprocess.run(command, input=script, capture_output=True, text=True, timeout=patience, cwd=cwd, check=False)


def fold(lines: Iterable[str]) -> Counter[tuple[Any, ...]]:
    """The rows that a JSON change log leaves. It must never retract a row before adding it."""
    table: Counter[tuple[Any, ...]] = Counter()
    for line in lines:
        change = json.loads(line)
        row = tuple(change["row"].values())
        table[row] += 1 if change["op"].startswith("+") else -1
        assert table[row] >= 0, f"{row} is retracted before it is added"
    return +table


def query(script: str, *flags: object) -> Counter[tuple[Any, ...]]:
    """The folded result of an embedded run."""
    done = weir("run", "--format=json", "--set=drill.check-retractions=true", *flags, "-", script=script)
    assert done.returncode == 0, done.stderr
    return fold(done.stdout.splitlines())


def failure(script: str, status: int = 1) -> str:
    """What an embedded run says as it fails."""
    done = weir("run", "-", script=script)
    assert done.returncode == status, done.stderr
    return done.stderr


def sequence_table(name: str, count: int | None, rate: int = 10**9, columns: str = "", more: str = "") -> str:
    """A table whose `id` counts from 0, for ever if there is no `count`."""
    return f"""CREATE TABLE {name} (id BIGINT{columns and ", " + columns}) WITH (
        'connector' = 'datagen', 'rows-per-second' = '{rate}'{more and ", " + more},
        'fields.id.kind' = 'sequence', 'fields.id.start' = '0', 'fields.id.end' = '{(count or 10**15) - 1}');\n"""


def file_table(name: str, columns: str, path: Path, file_format: str = "csv", more: str = "") -> str:
    options = f"'connector' = 'filesystem', 'path' = '{path}', 'format' = '{file_format}'"
    return f"CREATE TABLE {name} ({columns}) WITH ({options}{more and ', ' + more});\n"


def committed_lines(directory: Path) -> list[str]:
    def visible(path: Path) -> bool:
        return path.is_file() and not any(part[0] in "._" for part in path.relative_to(directory).parts)

    return [line for path in directory.rglob("*") if visible(path) for line in path.read_text().splitlines()]


class Daemon:
    def __init__(self, command: list[str], log: Path, stdout: int = subprocess.DEVNULL) -> None:
        self.log = log
        with log.open("w") as errors:
            self.process = subprocess.Popen(command, stdout=stdout, stderr=errors, stdin=subprocess.DEVNULL)
        self.addresses = dict(word.split("=") for word in wait_until(self._listening, f"{log} to listen").split())

    def _listening(self) -> str | None:
        assert self.process.poll() is None, self.log.read_text()
        found = re.search(r'listening on ([^"\n]*)["\n]', self.log.read_text())
        return found[1] if found else None

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def stop(self) -> None:
        """Ends it cleanly, with no wait for a worker's jobs, unless it was killed."""
        self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(signal.SIGINT)
        try:
            assert self.process.wait(PATIENCE) in (0, -signal.SIGKILL), self.log.read_text()[-4000:]
        finally:
            self.kill()

    def memory(self, field: str = "VmRSS") -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split(field + ":")[1].split()[0]) * 1024


class Cluster:
    """A coordinator and its workers on loopback. Leaving it checks that they all shut down cleanly."""

    def __init__(self, home: Path, options: dict[str, object] | None = None, daemon_flags: Sequence[str] = ()) -> None:
        """`options` are the coordinator's, and `daemon_flags` are for the workers too."""
        home.mkdir(parents=True, exist_ok=True)
        self.daemon_flags = daemon_flags
        self.home = home
        self.flags = set_flags({"heartbeat.interval": "100ms", **(options or {})})
        self.daemons: list[Daemon] = []
        self.address = "127.0.0.1:0"
        self.coordinator = self.start_coordinator()
        self.address = self.coordinator.addresses["rpc"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        try:
            for daemon in reversed(self.daemons):
                daemon.stop()
                assert "Sanitizer" not in daemon.log.read_text(), daemon.log.read_text()
        finally:
            for daemon in self.daemons:
                daemon.kill()

    def _start(self, program: str, name: str, flags: list[str], stdout: int = subprocess.DEVNULL) -> Daemon:
        command = [str(BIN / program), "--data-dir", str(self.home / name), *self.daemon_flags, *flags]
        self.daemons.append(Daemon(command, self.home / f"{len(self.daemons)}-{name}.log", stdout))
        return self.daemons[-1]

    def start_coordinator(self) -> Daemon:
        self.coordinator = self._start("weir-coordinator", "coordinator", ["--listen", self.address, *self.flags])
        return self.coordinator

    def start_worker(
        self, name: str, slots: int = 1, options: dict[str, object] | None = None, stdout: int = subprocess.DEVNULL
    ) -> Daemon:
        """Returns once it has joined."""
        flags = ["--coordinator", self.address, "--slots", str(slots), *set_flags(options)]
        worker = self._start("weir-worker", name, flags, stdout)
        wait_until(lambda: "joined the coordinator" in worker.log.read_text(), f"{name} to join")
        return worker

    def ask(self, *arguments: object) -> Any:
        done = weir(*arguments, "--coordinator", self.address, "--format=json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    def run(self, *arguments: object, script: str = "") -> subprocess.CompletedProcess[str]:
        return weir(*arguments, "--coordinator", self.address, script=script)

    def submit(self, script: str, parallelism: int = 2, options: dict[str, object] | None = None) -> str:
        flags = ["--coordinator", self.address, "-p", str(parallelism), *set_flags(options)]
        done = weir("submit", "--detach", *flags, "-", script=script)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def submit_library(
        self, library: Path, *arguments: object, parallelism: int = 2, options: dict[str, object] | None = None
    ) -> str:
        flags = ["--coordinator", self.address, "-p", str(parallelism), *set_flags(options)]
        done = weir("submit", "--detach", *flags, library, "--", *arguments)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def await_status(self, job: str, holds: Callable[[Any], object], what: str, patience: float = PATIENCE) -> Any:
        def probe() -> Any:
            status = self.ask("status", job)
            assert holds(status) or not status["ended"], f"the job ended before {what}: {status}"
            return status if holds(status) else None

        return wait_until(probe, what, patience)

    def await_finding(self, job: str, kind: str) -> Any:
        def of_kind(status: Any) -> list[Any]:
            return [finding for finding in status["findings"] if finding["kind"] == kind]

        return of_kind(self.await_status(job, of_kind, kind))[0]

    def await_end(self, job: str) -> Any:
        return self.await_status(job, lambda status: status["ended"], "its end")

    def worker_of(self, job: str, slot: int = 0) -> Daemon:
        worker_id = self.ask("status", job)["workers"][slot]
        return next(daemon for daemon in reversed(self.daemons) if f"as {worker_id}" in daemon.log.read_text())


def rows_read(status: Any) -> int:
    """By the job's first source, in its latest attempt."""
    return in_attempt(status, 0, "rows_out")


def in_attempt(status: Any, operator: int, count: str) -> int:
    """An operator's count in the latest attempt alone."""
    return sum(subtask[count] for subtask in status["operators"][operator]["subtasks"]) if status["operators"] else 0

"""Times a case on Flink, up to a cap."""

import json
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tests.bench.flink_timings import FlinkTimings, Speed
from tests.bench.large.suite import CHECKPOINTS, PARALLELISM, Case, numbers
from tests.bench.nexmark.engines import FLINK_SQL, Failure, Settings, checkpoint_settings, scratch_folder, set_flags
from tests.bench.nexmark.events import fingerprint
from tests.bench.nexmark.tuning import fast_jvm_flags, fast_settings

JVM_FLAGS = fast_jvm_flags(events_on_heap=1_000_000)


def settings_of(case: Case) -> Settings:
    """Bundles and a local phase pay only where keys repeat within them."""
    bundles = case.query in ("aggregates", "top_n") or (case.query == "deduplication" and case.is_skewed)
    return fast_settings("rocksdb", "mini-batch" if bundles else "plain") | {
        "taskmanager.memory.managed.size": "4g",
        "state.backend.rocksdb.use-bloom-filter": "true",
        "state.backend.rocksdb.compression.per.level": "NO_COMPRESSION;NO_COMPRESSION;LZ4_COMPRESSION",
        "state.backend.rocksdb.timer-service.factory": "ROCKSDB",
        "table.optimizer.agg-phase-strategy": "AUTO" if case.is_skewed else "ONE_PHASE",
    }


def read_positions(pid: int, folder: Path) -> dict[Path, int]:
    """How far a process has read those files of the folder that it has open."""
    positions = {}
    with suppress(OSError):
        for descriptor in os.listdir(f"/proc/{pid}/fd"):
            with suppress(OSError):
                if (path := Path(os.readlink(f"/proc/{pid}/fd/{descriptor}"))).parent == folder:
                    positions[path] = int(Path(f"/proc/{pid}/fdinfo/{descriptor}").read_text().split()[1])
    return positions


def rows_read(pid: int, folder: Path) -> int:
    """A file that is not open counts as read."""
    positions = read_positions(pid, folder)
    return sum(path.read_bytes()[: positions.get(path)].count(b"\n") for path in folder.iterdir())


def time_flink(case: Case, cap_seconds: float) -> Speed:
    """The job alone. The cap counts from its first read, and a job that reaches it has the speed of its sources."""
    folder = numbers(case.rows)
    with scratch_folder() as scratch:
        (scratch / "job.sql").write_text(case.timed_script(folder))
        flags = set_flags(settings_of(case) | checkpoint_settings(scratch) | CHECKPOINTS)
        command = [str(FLINK_SQL), "-p", str(PARALLELISM), *flags, str(scratch / "job.sql")]
        environment = os.environ | {"FLINK_JVM_FLAGS": f"{JVM_FLAGS} -Djava.io.tmpdir={scratch}"}
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment, text=True) as flink:
            try:
                while flink.poll() is None and not read_positions(flink.pid, folder):
                    time.sleep(0.05)
                with suppress(subprocess.TimeoutExpired):
                    flink.wait(cap_seconds)
                was_stopped, done = flink.poll() is None, rows_read(flink.pid, folder)
            finally:
                flink.kill()
            output, _ = flink.communicate()
    report = json.loads(output.splitlines()[-1]) if output else {}
    if was_stopped and "script" in report:
        return Speed(round(done / cap_seconds), stopped_at_row=done)
    if "wall_s" not in report:
        raise Failure(f"Flink failed on {case.name}: {report.get('error', output)}")
    return Speed.of(case.rows, report["wall_s"], report["cpu_s"])


def flink_speed(case: Case, stored: FlinkTimings, cap_seconds: float) -> Speed:
    """Flink runs only if no stored timing holds."""
    name = f"large {case.name}"
    job = fingerprint(case.timed_script(Path()), settings_of(case), CHECKPOINTS, JVM_FLAGS)
    if not (speed := stored.find(name, job)):
        speed = time_flink(case, cap_seconds)
        stored.put(name, job, speed)
    return speed

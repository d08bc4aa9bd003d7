"""Jobs that keep the latest row of each key, and the means to watch them on a cluster."""

import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from tests.support.programs import Cluster, in_attempt, rows_read, sequence_table, set_flags, wait_until
from tests.support.s3 import S3

ROW_BYTES = 250
STATE_SIZES = (500_000_000, 5_000_000_000)
WORKER_OPTIONS: dict[str, object] = {"worker.memory": "512mb"}
PATIENCE = 600
# In seconds.
USUAL_SPEED_OVER = 10
SPEED_OVER = 2
SLOW_FOR_AT_MOST = 60
BUSY_METHOD = f"""A job keeps the latest row of each key, in {ROW_BYTES} bytes that do not compress, on two workers with
`worker.memory={WORKER_OPTIONS["worker.memory"]}` and a checkpoint every 5 s. It changes random keys as fast as it can.
Rows stand still from the sink's last one in the old tasks to its first in the new. The other times count from the
event. Half speed is the end of the first {SPEED_OVER} s in which the job has half the speed that it had before."""
BUSY_TITLES = ["State", "Thousand rows a second", "Event", "Rows stand still", "First new row", "Half speed"]


def trickling_job(keys: int, rate: int) -> str:
    """Fills the state at once with rows of 1 kB that do not compress, and then replaces `rate` of them a second."""
    filler = "'fields.payload.length' = '1000', 'connector' = 'datagen'"
    return f"""
        CREATE TABLE fill (id BIGINT, payload BYTES) WITH ({filler},
          'rows-per-second' = '1000000000',
          'fields.id.kind' = 'sequence', 'fields.id.start' = '1', 'fields.id.end' = '{keys}');
        CREATE TABLE trickle (id BIGINT, payload BYTES) WITH ({filler},
          'rows-per-second' = '{rate}', 'fields.id.min' = '1', 'fields.id.max' = '{keys}');
        CREATE TABLE sink (id BIGINT, payload BYTES) WITH ('connector' = 'blackhole');
        INSERT INTO sink SELECT id, payload FROM (
          SELECT *, ROW_NUMBER() OVER (PARTITION BY id ORDER BY PROCTIME() DESC) AS n
          FROM (SELECT * FROM fill UNION ALL SELECT * FROM trickle)) WHERE n = 1;"""


def busy_job(keys: int, condition: str = "TRUE", added: str = "CAST(NULL AS INT)") -> str:
    """Writes each key once, and then random ones at full speed. To compare event times, it must read the old row."""
    columns = f"""pick BIGINT, payload BYTES, added INT, k AS IF(id < {keys}, id, pick),
        ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts"""
    fields = f"'fields.payload.length' = '{ROW_BYTES}', 'fields.pick.min' = '0', 'fields.pick.max' = '{keys - 1}'"
    return f"""{sequence_table("changes", 10**12, columns=columns, more=fields)}
        CREATE TABLE sink (k BIGINT, payload BYTES, added INT) WITH ('connector' = 'blackhole');
        INSERT INTO sink SELECT k, payload, {added} FROM (
          SELECT *, ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) AS n FROM changes WHERE {condition})
        WHERE n = 1;"""


@contextmanager
def scratch_cluster(on_s3: bool = False) -> Iterator[Cluster]:
    """It has no workers yet."""
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        options: dict[str, object] = {"heartbeat.interval": "50ms"}
        flags = []
        if on_s3:
            s3 = stack.enter_context(S3(home / "s3"))
            options["execution.checkpointing.dir"] = s3.place()
            flags = set_flags(s3.options)
        yield stack.enter_context(Cluster(home / "cluster", options, flags))


def await_status(cluster: Cluster, job: str, holds: Callable[[Any], object], what: str, pause: float = 0.3) -> Any:
    """Asks seldom, so as to leave the cores to the job."""

    def probe() -> Any:
        status = cluster.ask("status", job)
        assert not status["ended"], f"the job ended before {what}: {status['failure']}"
        return status if holds(status) else None

    return wait_until(probe, what, PATIENCE, pause)


def await_checkpoints(cluster: Cluster, job: str, count: int) -> Any:
    target = cluster.ask("status", job)["checkpoints"]["completed"] + count
    return await_status(cluster, job, lambda s: s["checkpoints"]["completed"] >= target, "checkpoints")["checkpoints"]


def rows_written(status: Any) -> int:
    return in_attempt(status, -1, "rows_in")


def await_rows(cluster: Cluster, job: str, attempt: int) -> float:
    """Until all tasks of an attempt after this one run, and the sink has rows. Gives the seconds that it had none."""
    most_rows, last_row_at = 0, time.monotonic()

    def has_new_rows(status: Any) -> bool:
        nonlocal most_rows, last_row_at
        if status["attempt"] == attempt and rows_written(status) > most_rows:
            most_rows, last_row_at = rows_written(status), time.monotonic()
        return bool(status["attempt"] > attempt and status["state"] == "RUNNING" and rows_written(status))

    await_status(cluster, job, has_new_rows, "rows", 0.03)
    return time.monotonic() - last_row_at


def await_fill(cluster: Cluster, job: str, keys: int) -> Any:
    """Gives the status of the checkpoints, once one has all the keys."""
    await_status(cluster, job, lambda status: rows_read(status) >= keys, "the fill")
    return await_checkpoints(cluster, job, 2)


def start_filled(cluster: Cluster, keys: int, rate: int, interval: str, ttl: str = "0") -> str:
    options: dict[str, object] = {"execution.checkpointing.interval": interval, "table.exec.state.ttl": ttl}
    job = cluster.submit(trickling_job(keys, rate), options=options)
    await_fill(cluster, job, keys)
    return job


class BusyJob:
    """A `busy_job` with all its state. `scale` is that of the state and of the times."""

    def __init__(self, cluster: Cluster, state_bytes: int, scale: float) -> None:
        self.cluster, self.keys = cluster, max(1, round(scale * state_bytes / ROW_BYTES))
        share = min(1, max(0.1, scale))
        self.id = cluster.submit(busy_job(self.keys), 2, {"execution.checkpointing.interval": f"{share * 5000:.0f}ms"})
        await_status(cluster, self.id, lambda status: rows_read(status) >= self.keys, "the fill")
        self.usual_speed = next(self._speeds(share * USUAL_SPEED_OVER))

    def _speeds(self, seconds: float) -> Iterator[float]:
        """Rows a second, over a sliding window of that length."""
        samples: list[tuple[float, int]] = []
        while True:
            rows, now = rows_written(self.cluster.ask("status", self.id)), time.monotonic()
            samples.append((now, rows))
            if earlier := [sample for sample in samples if sample[0] <= now - seconds]:
                yield (rows - earlier[-1][1]) / (now - earlier[-1][0])
            time.sleep(seconds / 4)

    def time(self, event: str, cause: Callable[[], object]) -> list[str]:
        """A row for BUSY_TITLES, with the times from the call of `cause`, which comes just after a checkpoint."""
        await_checkpoints(self.cluster, self.id, 1)
        attempt = self.cluster.ask("status", self.id)["attempt"]
        start = time.monotonic()
        cause()
        standstill = await_rows(self.cluster, self.id, attempt)
        flowing = time.monotonic() - start
        for speed in self._speeds(SPEED_OVER):
            waited, is_back = time.monotonic() - start, speed >= self.usual_speed / 2
            if is_back or waited > SLOW_FOR_AT_MOST:
                break
        state = f"{self.keys * ROW_BYTES / 1e6:,.0f} MB in {self.keys:,} keys"
        recovered = f"{waited:.0f} s" if is_back else f"Over {waited:.0f} s"
        return [state, f"{self.usual_speed / 1000:,.0f}", event, f"{standstill:.2f} s", f"{flowing:.1f} s", recovered]

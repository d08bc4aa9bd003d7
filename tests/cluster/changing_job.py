"""A keyed, windowed job whose committed output can be checked wherever it is stopped."""

from collections import Counter
from pathlib import Path
from typing import Any

from tests.support.programs import SLOWDOWN, Cluster, committed_lines, file_table, rows_read, sequence_table

RATE = 10_000 // SLOWDOWN
KEYS = 13
WINDOW = 1000
OPTIONS: dict[str, object] = {"execution.checkpointing.interval": "100ms"}
TIMED = "ts AS TO_TIMESTAMP_LTZ(id, 3), WATERMARK FOR ts AS ts - INTERVAL '0.1' SECOND"


def script(home: Path, more_tables: str = "", more_inserts: str = "") -> str:
    return f"""
        {sequence_table("numbers", None, RATE, TIMED)}
        {file_table("copied", "id BIGINT", home / "copied", more="'sink.rolling-policy.rollover-interval' = '1 h'")}
        {file_table("windows", "first_id BIGINT, n BIGINT, total BIGINT", home / "windows")}
        {more_tables}
        EXECUTE STATEMENT SET BEGIN
          INSERT INTO copied SELECT id FROM numbers;
          INSERT INTO windows SELECT MIN(id), COUNT(*), SUM(id)
          FROM TUMBLE(TABLE numbers, DESCRIPTOR(ts), INTERVAL '1' SECOND)
          GROUP BY window_start, window_end, id % {KEYS};
          {more_inserts}
        END;"""


def await_rows(cluster: Cluster, job: str) -> Any:
    """Until the latest attempt has read enough to leave windows open."""

    def flows(status: Any) -> bool:
        return bool(status["state"] == "RUNNING" and rows_read(status) > WINDOW)

    return cluster.await_status(job, flows, "rows")


def committed_ids(home: Path) -> list[int]:
    return sorted(map(int, committed_lines(home / "copied")))


def windows_of(ids: list[int]) -> Counter[str]:
    groups: dict[tuple[int, int], list[int]] = {}
    for number in ids:
        groups.setdefault((number // WINDOW, number % KEYS), []).append(number)
    return Counter(f"{min(group)},{len(group)},{sum(group)}" for group in groups.values())


def drain_and_check(cluster: Cluster, job: str, home: Path) -> None:
    """Readers stop at different rows, so ids may be missing near the end, but never twice."""
    await_rows(cluster, job)
    cluster.ask("stop", "--drain", job, home / "savepoints")
    ids = committed_ids(home)
    assert len(set(ids)) == len(ids), "rows were repeated"
    whole = next((number for number, found in enumerate(ids) if number != found), len(ids))
    assert whole > ids[-1] - RATE, f"row {whole} of {ids[-1]} was lost"
    assert Counter(committed_lines(home / "windows")) == windows_of(ids)

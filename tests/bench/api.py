"""A keyed, windowed count in the C++ API, beside the same job in SQL."""

import os
import subprocess
import tempfile
import time
from pathlib import Path

from tests.support.programs import BIN, WEIR, file_table, sequence_table

ROWS = 10_000_000
LIBRARY = BIN.parent / "tests/bench/api_jobs/windowed_count.so"
COLUMNS = "auction BIGINT, `time` TIMESTAMP(3)"


def measure(*arguments: object, script: str = "") -> tuple[float, float]:
    """The least seconds and CPU-seconds of three runs."""
    runs = []
    for _ in range(3):
        start, before = time.monotonic(), sum(os.times()[2:4])
        subprocess.run([WEIR, "run", "-p2", *map(str, arguments)], input=script, text=True, check=True)
        runs.append((time.monotonic() - start, sum(os.times()[2:4]) - before))
    return min(run[0] for run in runs), min(run[1] for run in runs)


def compare(path: Path, file_format: str, keys: int) -> None:
    """Each window has a million rows."""
    rows = f"SELECT id * 7919 % 1000003 % {keys}, CAST(TO_TIMESTAMP_LTZ(id / 100, 3) AS TIMESTAMP(3)) FROM ids"
    fill = f"{sequence_table('ids', ROWS)} {file_table('bids', COLUMNS, path, file_format)} INSERT INTO bids {rows}"
    subprocess.run([WEIR, "run", "-p1", "-"], input=fill, text=True, check=True)
    timed = f"{COLUMNS}, WATERMARK FOR `time` AS `time` - INTERVAL '4' SECOND"
    script = f"""{file_table("bids", timed, path, file_format)}
        CREATE TABLE counts WITH ('connector' = 'blackhole') AS SELECT auction, window_start, window_end, COUNT(*) AS n
        FROM TUMBLE(TABLE bids, DESCRIPTOR(`time`), INTERVAL '10' SECOND) GROUP BY auction, window_start, window_end"""
    sql = measure("-", script=script)
    api = measure(LIBRARY, "--", f"--path={path}", f"--format={file_format}")
    print(
        f"{file_format}, {keys:,} keys: SQL {ROWS / sql[0] / 1e6:.1f}M rows/s, API {ROWS / api[0] / 1e6:.1f}M rows/s, "
        f"ratio {sql[0] / api[0]:.2f}; by CPU time {sql[1] / api[1]:.2f}"
    )


def main() -> None:
    for file_format, keys in (("json", 100), ("json", 10_000), ("csv", 10_000), ("csv", 100_000)):
        with tempfile.TemporaryDirectory() as home:
            compare(Path(home) / "bids", file_format, keys)


if __name__ == "__main__":
    main()

"""A keyed, windowed count in the C++ API, beside the same job in SQL."""

import subprocess
import tempfile
import time
from pathlib import Path

from tests.bench.page import Run, table
from tests.support.programs import BIN, WEIR, file_table, sequence_table

ROWS = 10_000_000
METHOD = f"""A job counts {ROWS:,} rows of a file by key in tumbling windows, at parallelism 2. Speeds are millions of
rows a second, the best of three runs."""
LIBRARY = BIN.parent / "tests/bench/api_jobs/windowed_count.so"
COLUMNS = "auction BIGINT, `time` TIMESTAMP(3)"


def measure(*arguments: object, script: str = "") -> float:
    """The least seconds of three runs."""
    runs = []
    for _ in range(3):
        start = time.monotonic()
        subprocess.run([WEIR, "run", "-p2", *map(str, arguments)], input=script, text=True, check=True)
        runs.append(time.monotonic() - start)
    return min(runs)


def compare(path: Path, file_format: str, keys: int, count: int) -> list[str]:
    """Each window has a million rows."""
    rows = f"SELECT id * 7919 % 1000003 % {keys}, CAST(TO_TIMESTAMP_LTZ(id / 100, 3) AS TIMESTAMP(3)) FROM ids"
    fill = f"{sequence_table('ids', count)} {file_table('bids', COLUMNS, path, file_format)} INSERT INTO bids {rows}"
    subprocess.run([WEIR, "run", "-p1", "-"], input=fill, text=True, check=True)
    timed = f"{COLUMNS}, WATERMARK FOR `time` AS `time` - INTERVAL '4' SECOND"
    script = f"""{file_table("bids", timed, path, file_format)}
        CREATE TABLE counts WITH ('connector' = 'blackhole') AS SELECT auction, window_start, window_end, COUNT(*) AS n
        FROM TUMBLE(TABLE bids, DESCRIPTOR(`time`), INTERVAL '10' SECOND) GROUP BY auction, window_start, window_end"""
    sql = measure("-", script=script)
    api = measure(LIBRARY, "--", f"--path={path}", f"--format={file_format}")
    speeds = [f"{count / seconds / 1e6:.1f}" for seconds in (sql, api)]
    return [file_format.upper(), f"{keys:,}", *speeds, f"{sql / api:.2f}"]


def main() -> None:
    run = Run.from_command_line(__doc__)
    rows = []
    for file_format, keys in (("json", 100), ("json", 10_000), ("csv", 10_000), ("csv", 100_000)):
        with tempfile.TemporaryDirectory() as home:
            rows.append(compare(Path(home) / "bids", file_format, keys, run.scaled(ROWS)))
    run.publish("api", METHOD, table(["Input", "Keys", "SQL", "C++ API", "Ratio"], rows))


if __name__ == "__main__":
    main()

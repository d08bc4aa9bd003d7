"""How the time grows with ten times the input, the columns, the keys and the jobs."""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.bench.state import run_measured
from tests.support.programs import Cluster, file_table, sequence_table, wait_until


def best_time(home: Path, script: str) -> float:
    return min(run_measured(home, script, "-p2", "--set=state.memory=8gb")[1] for _ in range(3))


def with_rows(home: Path, count: int) -> float:
    block = "".join(json.dumps({"k": n % 1000, "text": f"row {n}", "price": n / 8}) + "\n" for n in range(100_000))
    with (home / "rows").open("w") as file:
        file.writelines([block] * (count // 100_000))
    table = file_table("t", "k INT, text STRING, price DOUBLE", home / "rows", "json")
    return best_time(home, table + "SELECT MAX(p) FROM (SELECT SUM(price) AS p, MAX(text) FROM t GROUP BY k)")


def with_columns(home: Path, count: int) -> float:
    names = [f"c{n}" for n in range(count)]
    with (home / "rows").open("w") as file:
        file.writelines([json.dumps(dict.fromkeys(names, 7)) + "\n"] * 50_000)
    table = file_table("t", ", ".join(f"{name} BIGINT" for name in names), home / "rows", "json")
    return best_time(home, table + f"SELECT {', '.join(f'SUM({name} + 1)' for name in names)} FROM t GROUP BY c0")


def with_keys(home: Path, count: int) -> float:
    select = f"SELECT MAX(n) FROM (SELECT COUNT(*) AS n FROM t GROUP BY id % {count})"
    return best_time(home, sequence_table("t", 2 * count) + select)


def with_jobs(home: Path, count: int) -> float:
    """All run at once, and are then stopped at a savepoint."""
    script = sequence_table("t", None, 10) + "SELECT id % 10, COUNT(*) FROM t GROUP BY id % 10"
    with Cluster(home / f"cluster{count}", {"heartbeat.interval": "500ms"}) as cluster:
        cluster.start_worker("a", slots=count)
        start = time.monotonic()
        jobs = [cluster.submit(script, parallelism=1) for _ in range(count)]
        wait_until(lambda: all(job["state"] == "RUNNING" for job in cluster.ask("list")), "all to run")
        for job in jobs:
            cluster.ask("stop", job)
        return time.monotonic() - start


MEASURES: dict[str, tuple[Callable[[Path, int], float], int]] = {
    "rows": (with_rows, 2_000_000),
    "columns": (with_columns, 100),
    "keys": (with_keys, 1_000_000),
    "jobs": (with_jobs, 30),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        for name, (measure, usual) in MEASURES.items():
            few, many = (measure(Path(home), count) for count in (usual, 10 * usual))
            print(f"{usual:,} {name}: {few:.2f} s; ten times as many: {many:.2f} s; ratio {many / few:.1f}", flush=True)


if __name__ == "__main__":
    main()

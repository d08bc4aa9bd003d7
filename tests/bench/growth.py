"""How the time grows with ten times the input, the columns, the keys and the jobs."""

import json
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from tests.bench.page import Run, table
from tests.bench.process import run_measured
from tests.support.programs import Cluster, file_table, sequence_table, wait_until

METHOD = "A job is timed at a usual size, and at ten times that. All but the last row are the best of three runs."


def best_time(home: Path, script: str) -> float:
    return min(run_measured(home, script, "-p2", "--set=state.memory=8gb").seconds for _ in range(3))


def with_rows(home: Path, count: int) -> float:
    block = "".join(json.dumps({"k": n % 1000, "text": f"row {n}", "price": n / 8}) + "\n" for n in range(100_000))
    with (home / "rows").open("w") as file:
        file.writelines([block] * max(1, count // 100_000))
    source = file_table("t", "k INT, text STRING, price DOUBLE", home / "rows", "json")
    return best_time(home, source + "SELECT MAX(p) FROM (SELECT SUM(price) AS p, MAX(text) FROM t GROUP BY k)")


def with_columns(home: Path, count: int) -> float:
    names = [f"c{n}" for n in range(count)]
    with (home / "rows").open("w") as file:
        file.writelines([json.dumps(dict.fromkeys(names, 7)) + "\n"] * 50_000)
    source = file_table("t", ", ".join(f"{name} BIGINT" for name in names), home / "rows", "json")
    return best_time(home, source + f"SELECT {', '.join(f'SUM({name} + 1)' for name in names)} FROM t GROUP BY c0")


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
    "{:,} rows of JSON, aggregated": (with_rows, 2_000_000),
    "{:,} columns, each summed": (with_columns, 100),
    "{:,} keys": (with_keys, 1_000_000),
    "{:,} jobs at once, each started and stopped at a savepoint": (with_jobs, 30),
}


def main() -> None:
    run = Run.from_command_line(__doc__)
    rows = []
    with tempfile.TemporaryDirectory() as home:
        for name, (measure, usual) in MEASURES.items():
            size = run.scaled(usual)
            few, many = (measure(Path(home), count) for count in (size, 10 * size))
            rows.append([name.format(size), f"{few:.2f} s", f"{many:.2f} s", f"{many / few:.1f}"])
    run.publish("growth", METHOD, table(["Usual size", "Time", "Ten times the size", "Ratio"], rows))


if __name__ == "__main__":
    main()

"""Loads that are easily quadratic, or held whole in memory, each beside a milder one or beside its budget."""

import gzip
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.bench.nexmark.engines import Failure, Timing, brief, execute
from tests.bench.page import Run, table
from tests.support.programs import WEIR, Cluster, file_table, sequence_table, set_flags, wait_until

METHOD = """Each load is one whose cost easily grows with its square, or that is easily held whole in memory. It runs
once, without checkpoints, and is compared with a milder load or with its `worker.memory`. [The
benchmark](../tests/bench/cliffs.py) has the SQL."""
TIMEOUT = 60
# So that a run which ignores its budget spares the machine.
DATA_LIMIT = "--data=4000000000"
BATCH = {"execution.runtime-mode": "batch"}
SCATTERED = "k AS MOD(id * 2654435761, 4294967311)"


def timed(milliseconds: str) -> str:
    return f"ts AS TO_TIMESTAMP_LTZ({milliseconds}, 3), WATERMARK FOR ts AS ts"


def windowed(select: str, function: str, intervals: str, key: str = "") -> str:
    source = f"{function}(TABLE t, DESCRIPTOR(ts), {intervals})"
    return f"SELECT {select} FROM {source} GROUP BY {key and key + ', '}window_start, window_end"


def discarding(query: str) -> str:
    return f"CREATE TABLE sink WITH ('connector' = 'blackhole') AS {query};"


def rss(timing: Timing) -> float:
    return timing.peak_rss_mb or 0


@dataclass
class Loads:
    """Each public method gives the figure of a Cliff, or raises Failure."""

    home: Path
    run: Run

    def _run(
        self, script: str, options: dict[str, str] | None = None, parallelism: int = 1, may_fail: bool = False
    ) -> Timing:
        (self.home / "job.sql").write_text(script)
        flags = set_flags({"execution.checkpointing.interval": "0", **(options or {})})
        command = ["prlimit", DATA_LIMIT, WEIR, "run", f"-p{parallelism}", *flags, "job.sql"]
        statuses = (0, 1) if may_fail else (0,)
        return execute(command, subprocess.DEVNULL, TIMEOUT, self.home, {"TMPDIR": str(self.home)}, statuses)

    def _rss_over_budget(self, script: str, budget_mb: int, may_fail: bool = False, mode: str = "streaming") -> float:
        options = {"worker.memory": f"{budget_mb}mb", "execution.runtime-mode": mode}
        return rss(self._run(script, options, may_fail=may_fail)) / budget_mb

    def _numbers(self, usual: int, columns: str = "", name: str = "t") -> str:
        return sequence_table(name, self.run.scaled(usual), columns=columns)

    def spilled_groups(self) -> float:
        keys = self.run.scaled(1_000_000)
        picks = f"'fields.k.min' = '1', 'fields.k.max' = '{keys}'"
        script = sequence_table("t", 2 * keys, columns="k BIGINT", more=picks)
        script += discarding("SELECT k, COUNT(*) AS n, SUM(id) AS total FROM t GROUP BY k")
        return self._run(script, {"state.memory": "8mb"}).cpu_s / self._run(script, {"state.memory": "1gb"}).cpu_s

    def top_of_groups(self) -> float:
        groups = "SELECT k, SUM(MOD(id * 7919, 1000003)) AS total FROM t GROUP BY k"
        top = f"SELECT * FROM (SELECT *, ROW_NUMBER() OVER (ORDER BY total DESC) AS n FROM ({groups})) WHERE n <= 10"
        source = self._numbers(300_000, SCATTERED)
        alone, ranked = (self._run(source + discarding(query), {"state.memory": "8mb"}) for query in (groups, top))
        return ranked.cpu_s / alone.cpu_s

    def slices(self) -> float:
        minutes = self.run.scaled(2880)

        def cost(slices: int) -> float:
            query = windowed("k, COUNT(*) AS n", "HOP", f"INTERVAL '1' MINUTE, INTERVAL '{slices}' MINUTE(4)", "k")
            source = sequence_table("t", 10 * minutes, columns=f"k AS MOD(id, 10), {timed('id * 6000')}")
            return self._run(source + discarding(query)).cpu_s / (minutes + slices - 1)

        return cost(1440) / cost(144)

    def running_sum(self) -> float:
        query = discarding("SELECT id, SUM(id) OVER (PARTITION BY MOD(id, 10) ORDER BY k) AS total FROM t")
        few, many = (self._run(self._numbers(rows, SCATTERED) + query, BATCH) for rows in (100_000, 1_000_000))
        return many.cpu_s / few.cpu_s / 10

    def packed_files(self) -> float:
        lines = (f"{n * 100},some text to make a row of the usual length\n" for n in range(self.run.scaled(100_000)))
        packed = gzip.compress("".join(lines).encode(), 1)

        def cost(files: int) -> float:
            (folder := self.home / str(files)).mkdir()
            for number in range(files):
                (folder / f"{number}.csv.gz").write_bytes(packed)
            source = file_table("t", f"ms BIGINT, text STRING, {timed('ms')}", folder)
            return self._run(source + windowed("COUNT(*)", "TUMBLE", "INTERVAL '1' HOUR")).cpu_s / files

        return cost(128) / cost(64)

    def wide_shuffles(self) -> float:
        query = "SELECT MOD(id, 999) AS n FROM t"
        for _ in range(3):
            query = f"SELECT COUNT(*) AS n FROM ({query}) GROUP BY n"
        script = self._numbers(10_000) + discarding(query)
        return rss(self._run(script, parallelism=32)) / rss(self._run(script, parallelism=2)) / 16

    def batch_groups(self) -> float:
        query = discarding(f"SELECT COUNT(*) AS n FROM t GROUP BY MOD(id * 7919, {self.run.scaled(50_000)})")
        few, many = (self._run(self._numbers(rows) + query, BATCH) for rows in (500_000, 5_000_000))
        return rss(many) / rss(few)

    def tumbling_distinct(self) -> float:
        query = windowed("COUNT(DISTINCT id)", "TUMBLE", "INTERVAL '1' DAY")
        return self._rss_over_budget(self._numbers(3_000_000, timed("id / 1000")) + query, 128)

    def sliding_distinct(self) -> float:
        query = windowed("COUNT(DISTINCT id)", "HOP", "INTERVAL '1' MINUTE, INTERVAL '1' DAY")
        return self._rss_over_budget(self._numbers(4096, timed("id / 1000")) + query, 256)

    def sorting(self) -> float:
        query = discarding("SELECT k, id, REPEAT('x', 80) || CAST(id AS STRING) AS text FROM t ORDER BY k")
        return self._rss_over_budget(self._numbers(2_000_000, SCATTERED) + query, 128, mode="batch")

    def huge_array(self) -> float:
        with (self.home / "row.json").open("w") as file:
            file.writelines(['{"a":[', *["{}," * 100_000] * self.run.scaled(150), "{}]}\n"])
        columns = f"a ARRAY<ROW<{', '.join(f'f{n} STRING' for n in range(30))}>>"
        script = file_table("t", columns, self.home / "row.json", "json") + discarding("SELECT a FROM t")
        return self._rss_over_budget(script, 512, may_fail=True)

    def unnested_row(self) -> float:
        (self.home / "row.json").write_text(f'{{"doc": "{"x" * 2**20}", "a": {[1] * self.run.scaled(5000)}}}\n')
        script = file_table("t", "doc STRING, a ARRAY<INT>", self.home / "row.json", "json")
        script += "SELECT SUM(CHAR_LENGTH(doc || CAST(e AS STRING))) FROM t CROSS JOIN UNNEST(a) AS u(e)"
        return self._rss_over_budget(script, 512, may_fail=True)

    def partitions(self) -> float:
        sink = f"""CREATE TABLE sink (id BIGINT, text STRING, p BIGINT) PARTITIONED BY (p)
            WITH ('connector' = 'filesystem', 'path' = '{self.home}/out', 'format' = 'csv');
            INSERT INTO sink SELECT id, REPEAT('x', 90), MOD(id * 7919, 500) FROM t"""
        self._run(self._numbers(1_000_000) + sink)
        return sum(1 for _ in self.home.glob("out/*/*")) / 500

    def backfill(self) -> float:
        rows = self.run.scaled(1_000_000)
        (self.home / "in").mkdir()
        for part in range(2):
            with (self.home / f"in/{part}.csv").open("w") as file:
                file.writelines(f"{n}\n" for n in range(part * rows, (part + 1) * rows))
        script = file_table("t", f"id BIGINT, {timed('id')}", self.home / "in")
        script += discarding(windowed("id, COUNT(*) AS n", "TUMBLE", "INTERVAL '10' SECOND", "id"))

        def most_entries(workers: int) -> int:
            counts = [1]

            def has_ended(status: Any) -> Any:
                counts.append(sum(operator["state_entries"] for operator in status["operators"]))
                return status["ended"]

            with Cluster(self.home / f"cluster{workers}", {"heartbeat.interval": "20ms"}) as cluster:
                for number in range(workers):
                    cluster.start_worker(f"w{number}", 2 // workers, {"worker.memory": "512mb"})
                status = cluster.await_status(cluster.submit(script), has_ended, "its end")
            if status["state"] != "FINISHED":
                raise Failure(status["failure"])
            return max(counts)

        return most_entries(2) / most_entries(1)

    def cancelled_join(self) -> float:
        """The probes begin once `t` is in the state. Each is compared with all of it, and matches nothing."""
        query = """SELECT t.id FROM t JOIN probes ON t.id / 10000000000 = probes.id / 10000000000
            AND MD5(CAST(t.id + probes.id AS STRING)) = '' WHERE probes.id > 3000"""
        script = self._numbers(2_000_000) + sequence_table("probes", None, rate=1000) + discarding(query)
        with Cluster(self.home / "cluster") as cluster:
            stat = Path(f"/proc/{cluster.start_worker('a').process.pid}/stat")

            def is_idle() -> bool:
                """Goes by the clock ticks that the worker has used."""
                before = sum(map(int, stat.read_text().split()[13:15]))
                time.sleep(0.2)
                return sum(map(int, stat.read_text().split()[13:15])) - before < 3

            job = cluster.submit(script, 1, {"execution.checkpointing.interval": "0"})
            time.sleep(5)
            start = time.monotonic()
            cluster.ask("cancel", job)
            wait_until(is_idle, "the worker to rest")
            return time.monotonic() - start


@dataclass(frozen=True)
class Cliff:
    measure: Callable[[Loads], float]
    load: str
    figure: str
    goal: float


OVER_BUDGET = "RSS over budget"
CLIFFS = [
    Cliff(Loads.spilled_groups, "`GROUP BY` of a million keys in 8 MB", "CPU, against all in memory", 5),
    Cliff(Loads.top_of_groups, "Top 10 of 300,000 groups in 8 MB", "CPU, against the groups alone", 6),
    Cliff(Loads.slices, "`HOP` of 1,440 slices", "CPU for a result, against 144", 3),
    Cliff(Loads.running_sum, "Running `SUM` of a million rows in batch mode", "CPU for a row, against a tenth", 2),
    Cliff(Loads.packed_files, "128 gzip files that overlap in time", "CPU for a row, against 64", 2),
    Cliff(Loads.wide_shuffles, "Three shuffles at parallelism 32", "RSS for a subtask, against 2", 1),
    Cliff(Loads.batch_groups, "`GROUP BY` of 5 million rows in batch mode", "RSS, against a tenth", 2),
    Cliff(Loads.tumbling_distinct, "A window of 3 million distinct values in 128 MB", OVER_BUDGET, 1.25),
    Cliff(Loads.sliding_distinct, "`DISTINCT` over 1,440 slices in 256 MB", OVER_BUDGET, 1.25),
    Cliff(Loads.sorting, "`ORDER BY` of 2 million rows in 128 MB", OVER_BUDGET, 1.25),
    Cliff(Loads.huge_array, "A JSON row of 15 million objects in 512 MB, which may fail", OVER_BUDGET, 1.25),
    Cliff(Loads.unnested_row, "A row of 1 MB unnested 5,000 times in 512 MB, which may fail", OVER_BUDGET, 1.25),
    Cliff(Loads.partitions, "A sink with 500 interleaved partitions", "Files for a partition", 2),
    Cliff(Loads.backfill, "Two files, one after the other in time, on two workers", "State, against one worker", 3),
    Cliff(Loads.cancelled_join, "A cancel of a join that searches a hot key", "Seconds until the worker rests", 2),
]


def main() -> None:
    cliffs = {cliff.measure.__name__: cliff for cliff in CLIFFS}
    parser = Run.parser(__doc__)
    parser.add_argument("names", nargs="*", help=f"only these, which leaves the page alone: {', '.join(cliffs)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(cliffs):
        parser.error(f"there is no load {min(unknown)}")
    run = Run(arguments.scale, arguments.page) if arguments.names else Run.of(arguments)
    rows = []
    for name in arguments.names or cliffs:
        cliff = cliffs[name]
        with tempfile.TemporaryDirectory() as home:
            try:
                result = f"{cliff.measure(Loads(Path(home), run)):.2f}"
            except (Failure, TimeoutError) as problem:
                print(f"{name} FAILED: {brief(problem)}", file=sys.stderr)
                result = "Failed"
        rows.append([cliff.load, cliff.figure, result, f"{cliff.goal:g}"])
    run.publish("cliffs", METHOD, table(["Load", "Figure", "Result", "Goal, at most"], rows))
    sys.exit(any("Failed" in row for row in rows))


if __name__ == "__main__":
    main()

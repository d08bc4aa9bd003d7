"""The Nexmark queries under other conditions, each beside the plain embedded run of the same events."""

import shutil
import statistics
import tempfile
from pathlib import Path

from tests.bench.nexmark.events import dataset
from tests.bench.nexmark.suite import EVENTS, PARALLELISM, QUERIES, timed_script
from tests.bench.page import Run, table
from tests.bench.process import run_measured
from tests.support.programs import BIN, WEIR, Cluster, file_table

# So that nothing spills.
AMPLE_MEMORY = "--set=state.memory=8gb"
BID_COLUMNS = "auction_id BIGINT, bidder_id BIGINT, price BIGINT, placed_at TIMESTAMP(3), padding STRING"
RATIO_TITLES = ["Condition", "Ratio", "Lowest"]
METHODS = {
    "parsing": "q0 runs beside other ways to read its rows. Each time is the best of three runs.",
    "two_workers": """The queries run on a coordinator and two worker processes, in turns with the embedded run. Each
        time is the best of five.""",
    "one_core": """The queries run at parallelism 1, held to one core, in turns with the embedded run. Each time is the
        best of five, or of three for the longer input. No second core shortens the start and the end of the process,
        which weigh on the shorter one.""",
    "checkpoints": """The queries run over five times the events, with checkpoints that are synced to the disk as a
        cluster's are, and without. Each time is the best of two runs. The lowest are the queries whose state grows
        fastest, as the same cores sort and write it.""",
    "more_events": "The queries run over ten times the events. Each time is the best of two or three runs.",
}


def seconds(home: Path, script: str, *flags: str, command: tuple[str, ...] = (WEIR, "run"), runs: int = 3) -> float:
    """The best of several runs, so that the first brings the input into the page cache."""

    def once() -> float:
        shutil.rmtree(home / "out", ignore_errors=True)
        return run_measured(home, script, *flags, command=command).seconds

    return min(once() for _ in range(runs))


def ratio_row(condition: str, ratios: dict[str, float]) -> list[str]:
    lowest = ", ".join(f"{query} {ratios[query]:.2f}" for query in sorted(ratios, key=ratios.__getitem__)[:4])
    return [condition, f"{statistics.geometric_mean(ratios.values()):.2f}", lowest]


class Scenarios:
    """Each method that METHODS names gives the figures of its section."""

    def __init__(self, home: Path, run: Run) -> None:
        self.home, self.run = home, run
        self.events = run.scaled(EVENTS)

    def script(self, query: str, times: int = 1) -> str:
        return timed_script(query, times * self.events, self.home / "out")

    def in_turns(self, *flags: str, command: tuple[str, ...], times: int = 1, rounds: int = 5) -> dict[str, float]:
        """So a busy spell of the machine does not fall on one side alone."""
        shared = [AMPLE_MEMORY] if times > 1 else []
        ratios = {}
        for query in QUERIES:
            script = self.script(query, times)
            plain, other = [], []
            for _ in range(self.run.scaled(rounds)):
                plain.append(seconds(self.home, script, "-p2", *shared, runs=1))
                other.append(seconds(self.home, script, *flags, *shared, command=command, runs=1))
            ratios[query] = min(plain) / min(other)
        return ratios

    def two_workers(self) -> str:
        with Cluster(self.home / "cluster", {"heartbeat.interval": "500ms"}) as cluster:
            for name in "ab":
                cluster.start_worker(name)
            ratios = self.in_turns("-p2", command=(WEIR, "submit", "--coordinator", cluster.address))
        return table(RATIO_TITLES, [ratio_row("Two workers, over TCP", ratios)])

    def one_core(self) -> str:
        pinned = ("taskset", "-c", "0", WEIR, "run")
        rows = [
            ratio_row(
                f"{times * self.events:,} events", self.in_turns("-p1", command=pinned, times=times, rounds=rounds)
            )
            for times, rounds in ((1, 5), (5, 3))
        ]
        return table(RATIO_TITLES, rows)

    def checkpoints(self) -> str:
        flags = ("-p2", AMPLE_MEMORY, f"--set=execution.checkpointing.dir={self.home}/checkpoints")
        ratios = {}
        for query in QUERIES:
            script = self.script(query, times=5)
            never, often = (
                seconds(self.home, script, *flags, f"--set=execution.checkpointing.interval={interval}", runs=2)
                for interval in ("0", "1s")
            )
            ratios[query] = never / often
        return table(RATIO_TITLES, [ratio_row("A checkpoint every second, against none", ratios)])

    def more_events(self) -> str:
        ratios = {}
        for query in QUERIES:
            long = seconds(self.home, self.script(query, times=10), "-p2", AMPLE_MEMORY, runs=2)
            ratios[query] = 10 * seconds(self.home, self.script(query), "-p2") / long
        return table(RATIO_TITLES, [ratio_row(f"{10 * self.events:,} events, against {self.events:,}", ratios)])

    def parsing(self) -> str:
        home, script = self.home, self.script("q0")
        files = " ".join(sorted(map(str, (dataset(self.events, PARALLELISM) / "events").iterdir())))
        bare = seconds(home, "", command=("sh", "-c", f"exec {BIN.parent}/test-bin/simdjson_q0 {files}"))
        ratio = bare / seconds(home, script, "-p2")
        bids = file_table("bids_csv", BID_COLUMNS, home / "bids")
        run_measured(home, bids + script.replace("INSERT INTO sink", "INSERT INTO bids_csv"), "-p2")
        copy = f"CREATE TABLE sink ({BID_COLUMNS}) WITH ('connector' = 'blackhole'); INSERT INTO sink TABLE bids_csv"
        count = sum(path.read_bytes().count(b"\n") for path in (home / "bids").iterdir())
        rows = [
            ("q0 against a bare simdjson loop that extracts the same fields", f"{ratio:.2f}"),
            ("q0's rows read from CSV", f"{count / seconds(home, bids + copy, '-p2') / 1e6:.1f} million rows a second"),
        ]
        return table(["Measure", "Result"], rows)


def main() -> None:
    parser = Run.parser(__doc__)
    parser.add_argument("names", nargs="*", default=list(METHODS), help=", ".join(METHODS))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(METHODS):
        parser.error(f"there is no scenario {min(unknown)}")
    run = Run.of(arguments)
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as home:
            figures = getattr(Scenarios(Path(home), run), name)()
        run.publish(f"scenarios {name}", METHODS[name], figures)


if __name__ == "__main__":
    main()

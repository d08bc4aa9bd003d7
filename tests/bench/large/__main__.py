"""Queries whose state is many times worker.memory, on Weir and on Flink with RocksDB."""

import argparse
import signal
import statistics
import sys
from dataclasses import dataclass, replace

from tests.bench.flink_timings import FlinkTimings
from tests.bench.large.flink import flink_speed
from tests.bench.large.suite import PARALLELISM, QUERIES, ROWS, Case
from tests.bench.large.weir import Weir
from tests.bench.nexmark.engines import Failure, brief
from tests.bench.page import PAGE, Run, publish, table
from tests.support.programs import WEIR

BUDGET_MB = 160
# In multiples of the budget.
LEAST_STATE = 5
CAP = 1.5
# Under a cap, a run waits for the disk.
PATIENCE_UNDER_CAP = 5
KEYS = ["uniform", "skewed"]
METHOD = """The [same SQL](../tests/bench/large/suite.py) runs on Weir and on Flink 2.2, over {rows:,} rows of about 200
bytes and half as many keys, at parallelism {parallelism} and with a checkpoint every 5 s. Skewed keys give 40% of the
rows to a few hot ones. Weir has `worker.memory={budget}mb`, and is timed as a whole process. Flink has 4 GB of heap and
4 GB more for RocksDB, with Bloom filters and incremental checkpoints, and is timed by its job alone. Speeds are
thousands of rows a second, each from one run, and the last row has geometric means. "All in memory" is Weir's RSS with
no budget. A further run checks each answer against DuckDB's. Nothing limits the kernel's page cache."""
CAP_METHOD = """The same queries run in a cgroup of {cap} MB, which also holds the page cache. So nearly every key
that is not in Weir's own memory costs a read from the disk."""
STOPPED_METHOD = """A star marks a run of Flink that was stopped before its end. Its speed is that of the rows read by
then, which flatters it: its sources read several batches of 132,000 rows ahead, and its windows have yet to close."""
GROWTH_METHOD = """The same queries run with {scale:g} times the rows and the keys, under the same budget. The ratios
are those of what a row costs, against the usual size."""


@dataclass(frozen=True)
class Figure:
    value: float
    style: str = ",.1f"
    mark: str = ""

    def __str__(self) -> str:
        return f"{self.value:{self.style}}{self.mark}"


Figures = dict[str, Figure]


def measure(case: Case, weir: Weir, stored: FlinkTimings, args: argparse.Namespace, figures: Figures) -> None:
    """Adds to `figures` as it goes, so that a Failure leaves those that came before."""
    flink = None if args.no_flink or args.cap or args.scale > 1 else flink_speed(case, stored, args.flink_seconds)
    if flink:
        figures["Flink"] = Figure(flink.events_per_second / 1000, ",.0f", r"\*" if flink.stopped_at_row else "")
    outcome = weir.time(case)
    timing = outcome.timing
    figures["Weir"] = Figure(case.rows / timing.wall_s / 1000, ",.0f")
    if flink:
        figures["Times Flink"] = Figure(case.rows / timing.wall_s / flink.events_per_second)
    figures["CPU µs a row"] = Figure(timing.cpu_s / case.rows * 1e6, ".2f")
    if args.scale > 1:
        usual = weir.time(replace(case, rows=ROWS)).timing
        figures["Ratio of CPU"] = Figure(timing.cpu_s / usual.cpu_s / args.scale, ".2f")
        figures["Ratio of time"] = Figure(timing.wall_s / usual.wall_s / args.scale, ".2f")
    figures["RSS, MB"] = Figure(timing.peak_rss_mb or 0, ",.0f")
    figures["RSS over budget"] = Figure((timing.peak_rss_mb or 0) / weir.budget_mb, ".2f")
    figures["Disk, MB"] = Figure(outcome.disk_mb, ",.0f")
    if args.quick:
        return
    weir.check_answer(case)
    if args.scale <= 1:
        needed = weir.time_in_memory(case).peak_rss_mb or 0
        figures["All in memory, MB"] = Figure(needed, ",.0f")
        if args.scale == 1 and needed < LEAST_STATE * weir.budget_mb:
            raise Failure(f"it needs only {needed:.0f} MB in memory, less than {LEAST_STATE} times the budget")


def table_of(results: dict[str, Figures]) -> str:
    titles = list(dict.fromkeys(title for figures in results.values() for title in figures))
    means = []
    for title in titles:
        column = [figures[title] for figures in results.values() if title in figures]
        has_mean = len(column) == len(results) and all(figure.value > 0 for figure in column)
        means.append(Figure(statistics.geometric_mean(f.value for f in column), column[0].style) if has_mean else "-")
    rows = [[name, *(figures.get(title, "-") for title in titles)] for name, figures in results.items()]
    return table(["Query", *titles], [*rows, ["**All**", *means]])


def parse_arguments() -> argparse.Namespace:
    parser = Run.parser(__doc__)
    parser.add_argument("names", nargs="*", help=f"only these queries or keys: {', '.join([*QUERIES, *KEYS])}")
    parser.add_argument("--quick", action="store_true", help="skip the check of the answer, and the run in memory")
    parser.add_argument("--no-flink", action="store_true", help="time Weir alone")
    parser.add_argument("--fresh", action="store_true", help="time Flink again")
    parser.add_argument("--flink-seconds", type=float, default=240, help="after which a run of Flink is stopped")
    parser.add_argument("--cap", action="store_true", help=f"hold Weir to {CAP} times its budget, with a cgroup")
    parser.add_argument("--budget", type=int, default=BUDGET_MB, metavar="MB", help="worker.memory")
    parser.add_argument("--timeout", type=float, default=90, help="seconds for one run of Weir, for each usual size")
    parser.add_argument("--weir", help="the command that runs a script, if not this build's")
    args = parser.parse_args()
    if unknown := set(args.names) - {*QUERIES, *KEYS}:
        parser.error(f"there is no query {min(unknown)}")
    return args


def main() -> None:
    args = parse_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stops the engine and cleans up, as Ctrl-C does.
    rows = Run.of(args).scaled(ROWS // 80) * 80
    queries, keys = ([name for name in known if name in args.names] or list(known) for known in (QUERIES, KEYS))
    cap_mb = round(CAP * args.budget) if args.cap else None
    timeout = args.timeout * max(1, args.scale) * (PATIENCE_UNDER_CAP if args.cap else 1)
    weir = Weir(args.weir or f"{WEIR} run", args.budget, cap_mb, timeout)
    stored = FlinkTimings(rows == ROWS, args.fresh)
    results: dict[str, Figures] = {}
    has_failed = False
    for case in (Case(query, key == "skewed", rows) for query in queries for key in keys):
        figures = results[case.name] = {}
        try:
            measure(case, weir, stored, args, figures)
        except Failure as problem:
            print(f"{case.name} FAILED: {brief(problem)}", file=sys.stderr)
            has_failed = True
        print(f"{case.name}: {'; '.join(f'{title} {figure}' for title, figure in figures.items())}", file=sys.stderr)

    if args.cap:
        name, method, is_whole = "large --cap", CAP_METHOD.format(cap=cap_mb), args.scale == 1
    elif args.scale > 1:
        name, method, is_whole = "large --scale 10", GROWTH_METHOD.format(scale=args.scale), args.scale == 10
    else:
        name, method = "large", METHOD.format(rows=rows, parallelism=PARALLELISM, budget=args.budget)
        if any(figure.mark for figures in results.values() for figure in figures.values()):
            method += f" {STOPPED_METHOD}"
        is_whole = args.scale == 1 and not (args.quick or args.no_flink)
    is_whole &= not (args.names or args.weir or has_failed) and args.budget == BUDGET_MB
    publish(args.page or (PAGE if is_whole else None), name, method, table_of(results), stored.stamp())
    sys.exit(has_failed)


if __name__ == "__main__":
    main()

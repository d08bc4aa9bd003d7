"""The Nexmark queries under other conditions, each beside the plain embedded run of the same events."""

import argparse
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.bench.state import run_measured
from tests.support.programs import BIN, ROOT, WEIR, Cluster, file_table

NEXMARK = ROOT / "tests/bench/nexmark/nexmark"
QUERIES = sorted((path.stem for path in (NEXMARK.parent / "queries").glob("q*.sql")), key=lambda name: int(name[1:]))
EVENTS = 2_000_000
# So that nothing spills.
AMPLE_MEMORY = "--set=state.memory=8gb"
BID_COLUMNS = "auction_id BIGINT, bidder_id BIGINT, price BIGINT, placed_at TIMESTAMP(3), padding STRING"


def script_of(query: str, home: Path, events: int = EVENTS) -> str:
    command = [sys.executable, str(NEXMARK), "script", query, "--events", str(events)]
    script = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return re.sub(r"'path' = '[^']*/q10-output'", f"'path' = '{home}/out'", script)


def seconds(home: Path, script: str, *flags: str, command: tuple[str, ...] = (WEIR, "run"), runs: int = 3) -> float:
    """The best of several runs, so that the first brings the input into the page cache."""

    def once() -> float:
        shutil.rmtree(home / "out", ignore_errors=True)
        return run_measured(home, script, *flags, command=command)[1]

    return min(once() for _ in range(runs))


def report(title: str, ratios: dict[str, float]) -> None:
    each = ", ".join(f"{query} {ratios[query]:.2f}" for query in sorted(ratios, key=lambda query: ratios[query]))
    print(f"{title}: geomean {statistics.geometric_mean(ratios.values()):.3f}; {each}", flush=True)


def compare(
    home: Path, title: str, *flags: str, command: tuple[str, ...], events: int = EVENTS, rounds: int = 5
) -> None:
    """The two take turns, so that a busy spell of the machine does not fall on one alone."""
    shared = [AMPLE_MEMORY] if events > EVENTS else []
    ratios = {}
    for query in QUERIES:
        script = script_of(query, home, events)
        turns = [
            (
                seconds(home, script, "-p2", *shared, runs=1),
                seconds(home, script, *flags, *shared, command=command, runs=1),
            )
            for _ in range(rounds)
        ]
        ratios[query] = min(plain for plain, _ in turns) / min(other for _, other in turns)
    report(title, ratios)


def two_workers(home: Path) -> None:
    with Cluster(home / "cluster", {"heartbeat.interval": "500ms"}) as cluster:
        for name in "ab":
            cluster.start_worker(name)
        submit = (WEIR, "submit", "--coordinator", cluster.address)
        compare(home, "two workers over TCP", "-p2", command=submit)


def one_core(home: Path) -> None:
    """At two lengths, as starting and ending the process, which no second core shortens, weighs on a short run."""
    pinned = ("taskset", "-c", "0", WEIR, "run")
    compare(home, "parallelism 1 on one core", "-p1", command=pinned)
    compare(home, "the same on five times the events", "-p1", command=pinned, events=5 * EVENTS, rounds=3)


def checkpoints(home: Path) -> None:
    """On five times the events, so that each run has several. They are synced to the disk, as a cluster's are."""
    flags = ("-p2", AMPLE_MEMORY, f"--set=execution.checkpointing.dir={home}/checkpoints")
    ratios = {}
    for query in QUERIES:
        script = script_of(query, home, 5 * EVENTS)
        never, often = (
            seconds(home, script, *flags, f"--set=execution.checkpointing.interval={interval}", runs=2)
            for interval in ("0", "1s")
        )
        ratios[query] = never / often
    report("checkpoints every second, against none", ratios)


def more_events(home: Path) -> None:
    ratios = {}
    for query in QUERIES:
        long = seconds(home, script_of(query, home, 10 * EVENTS), "-p2", AMPLE_MEMORY, runs=2)
        ratios[query] = 10 * seconds(home, script_of(query, home), "-p2") / long
    report("ten times the events", ratios)


def spilling(home: Path) -> None:
    for query, megabytes in (("q9", 45), ("q18", 16), ("q20", 45)):
        script = script_of(query, home)
        runs = [run_measured(home, script, "-p2", f"--set=state.memory={megabytes}mb") for _ in range(3)]
        elapsed, rss = min(run[1] for run in runs), max(run[2] for run in runs)
        print(f"{query} under state.memory={megabytes}mb: {EVENTS / elapsed:,.0f} events/s in {rss:.0f} MB")


def parsing(home: Path) -> None:
    script = script_of("q0", home)
    files = sorted(map(str, Path(re.findall(r"'path' = '([^']*/events)'", script)[0]).iterdir()))
    bare = seconds(home, "", command=("sh", "-c", f"exec {BIN.parent}/test-bin/simdjson_q0 {' '.join(files)}"))
    print(f"q0 against a bare simdjson loop: {bare / seconds(home, script, '-p2'):.2f}")
    bids = file_table("bids_csv", BID_COLUMNS, home / "bids")
    run_measured(home, bids + script.replace("INSERT INTO sink", "INSERT INTO bids_csv"), "-p2")
    copy = f"CREATE TABLE sink ({BID_COLUMNS}) WITH ('connector' = 'blackhole'); INSERT INTO sink TABLE bids_csv"
    rows = sum(path.read_bytes().count(b"\n") for path in (home / "bids").iterdir())
    print(f"q0 from CSV: {rows / seconds(home, bids + copy, '-p2'):,.0f} rows/s")


def main() -> None:
    scenarios = {f.__name__: f for f in (parsing, two_workers, one_core, spilling, checkpoints, more_events)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(scenarios), help=", ".join(scenarios))
    for name in parser.parse_args().names:
        with tempfile.TemporaryDirectory() as home:
            scenarios[name](Path(home))


if __name__ == "__main__":
    main()

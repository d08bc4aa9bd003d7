"""Runs Nexmark-style queries on Weir and on Apache Flink, over the same files. See README.md."""

import argparse
import signal
import sys
from collections.abc import Callable
from pathlib import Path

from tests.bench.nexmark.answers import record, verify
from tests.bench.nexmark.report import bench
from tests.bench.nexmark.suite import (
    EVENTS,
    PARALLELISM,
    QUERIES,
    timed_script,
)


def script(args: argparse.Namespace) -> int:
    print(timed_script(args.query, args.events, Path("q10-output").resolve(), args.parallelism), end="")
    return 0


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError
    return int(text)


def positives(text: str) -> list[int]:
    return [positive(word) for word in text.split(",")]


def known_query(name: str) -> str:
    if name not in QUERIES:
        raise argparse.ArgumentTypeError(f"{name} is none of {' '.join(QUERIES)}")
    return name


def main() -> int:
    parser = argparse.ArgumentParser("nexmark", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(action: Callable[[argparse.Namespace], int], purpose: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(action.__name__, help=purpose, description=purpose)
        sub.set_defaults(action=action)
        return sub

    verifying = command(verify, "check Weir's answers against those recorded from Flink")
    recording = command(record, "record Flink's answers in expected.json")
    benching = command(bench, "time Weir and Flink")
    printing = command(script, "print the script that bench times, to profile it by hand")
    printing.add_argument("query", type=known_query)
    for sub in verifying, recording, benching:
        sub.add_argument("queries", nargs="*", type=known_query, default=QUERIES, help="default: all")
        sub.add_argument("--timeout", type=positive, default=300, help="seconds for one run")
    for sub in benching, printing:
        sub.add_argument("--events", type=positive, default=EVENTS)
        sub.add_argument("-p", "--parallelism", type=positive, default=PARALLELISM)
    verifying.add_argument("--weir", default="weir run", help="the command that runs a script")
    verifying.add_argument("-p", "--parallelism", type=positives, default="1,2")
    benching.add_argument("--weir", help="the command that runs a script, such as 'build/release/bin/weir run'")
    benching.add_argument("--no-flink", action="store_true", help="time Weir alone")
    benching.add_argument("--flink-backend", choices=["rocksdb", "hashmap", "both"], default="both")
    benching.add_argument("--all-tunings", action="store_true", help="try every Flink tuning, keep the fastest")
    benching.add_argument("--fresh", action="store_true", help="time Flink again")
    benching.add_argument("--json", type=Path, metavar="FILE", help="also write the results there")
    benching.add_argument("--page", type=Path, metavar="FILE", help="a copy of docs/performance.md to write instead")
    args = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Stops the engine and cleans up, as Ctrl-C does.
    try:
        return int(args.action(args))
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())

"""Shows the timings as they come, and writes the whole suite's to the page of figures."""

import argparse
import json
import os
import shlex
import statistics
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from tests.bench.flink_timings import FlinkTimings
from tests.bench.nexmark.engines import (
    TIMED_OUT,
    Timing,
)
from tests.bench.nexmark.events import dataset, read_through
from tests.bench.nexmark.suite import (
    EVENTS,
    PARALLELISM,
    QUERIES,
    STATELESS,
)
from tests.bench.nexmark.timing import Result, measure
from tests.bench.page import PAGE, publish, table
from tests.support.programs import WEIR

METHOD = """Nexmark-style queries run on Weir and on Flink 2.2, with the same SQL over the same JSON files: {events:,}
events of {size:.0f} bytes, parallelism {parallelism}, and checkpoints on. Weir is timed as a whole process, and Flink
by its job alone, tuned and warmed up. [The method](../tests/bench/nexmark/README.md) has the details, and how this
differs from the official suite. Speeds are thousands of events a second: Flink's from one run, and Weir's the median
of five, as each is so short. The last two rows are geometric means."""


@dataclass
class Column:
    """A column of the table. A cell that has no number says why."""

    title: str
    style: str
    cell: Callable[[Result], float | str]

    def mean(self, results: list[Result]) -> float | None:
        numbers = [value for value in map(self.cell, results) if not isinstance(value, str)]
        return statistics.geometric_mean(numbers) if numbers else None

    def show(self, value: float | str | None) -> str:
        return "-" if value is None else value if isinstance(value, str) else self.style.format(value)

    def show_mean(self, results: list[Result]) -> str:
        partial = any(isinstance(self.cell(result), str) for result in results)
        mean = self.mean(results)
        return self.show(mean) + ("*" if partial and mean else "")


def rate_column(title: str, events: float, pick: Callable[[Result], Timing | None]) -> Column:
    def cell(result: Result) -> float | str:
        timing = pick(result)
        assert timing
        if timing.problem:
            return "TIMEOUT" if timing.problem == TIMED_OUT else "FAILED"
        return events / timing.wall_s

    return Column(title, "{:,.0f}", cell)


def ratio_column(title: str, clock: str, backend: str | None = None, style: str = "{:.2f}x") -> Column:
    def cell(result: Result) -> float | str:
        flink, weir = result.peer(backend), result.weir
        if not weir or weir.problem or flink.problem or not getattr(flink, clock):
            return "-"
        return float(getattr(flink, clock)) / max(float(getattr(weir, clock)), 1e-3)

    return Column(title, style, cell)


def rss_column(title: str) -> Column:
    return Column(title, "{:,.0f}", lambda result: result.weir and result.weir.peak_rss_mb or "-")


def table_columns(backends: list[str], args: argparse.Namespace) -> list[Column]:
    def flink_rate(backend: str) -> Column:
        return rate_column(f"{backend} ev/s", args.events, lambda result: result.peer(backend))

    columns = [flink_rate(backend) for backend in backends]
    if not args.weir:
        return [*columns, Column("Flink CPU s", "{:.1f}", lambda result: result.peer().cpu_s or "-")]
    columns.append(rate_column("Weir ev/s", args.events, lambda result: result.weir))
    if len(backends) > 1:
        columns.append(ratio_column("vs rocksdb", "wall_s", "rocksdb"))
    if backends:
        columns += [ratio_column("wall ratio", "wall_s"), ratio_column("CPU ratio", "cpu_s")]
    return [*columns, rss_column("Weir RSS MB")]


def print_row(label: str, cells: Iterable[str]) -> None:
    print(f"{label:<17}" + "".join(f"{cell:>14}" for cell in cells))


def headline(results: list[Result], backends: list[str], args: argparse.Namespace) -> str:
    peer = f"Flink ({'its faster backend' if len(backends) > 1 else ''.join(backends)})"
    if args.weir and backends:
        column, text = ratio_column("", "wall_s"), f"Weir runs at {{}} the speed of {peer}"
    elif args.weir:
        column, text = rate_column("", args.events, lambda result: result.weir), "Weir does {} events/s"
    else:
        column, text = rate_column("", args.events, Result.peer), f"{peer} does {{}} events/s"
    missing = [result.query for result in results if isinstance(column.cell(result), str)]
    note = f", INCOMPLETE without {' '.join(missing)}" if missing else ""
    mean = column.mean(results)
    return f"geomean of {len(results) - len(missing)} queries{note}: " + (
        text.format(column.show(mean)) if mean else "no result"
    )


def page_table(groups: dict[str, list[Result]], events: int) -> str:
    thousands = events / 1000
    columns = [
        rate_column("Flink, RocksDB", thousands, lambda result: result.peer("rocksdb")),
        rate_column("Flink, heap", thousands, lambda result: result.peer("hashmap")),
        rate_column("Weir", thousands, lambda result: result.weir),
        ratio_column("Times RocksDB", "wall_s", "rocksdb", "{:.1f}"),
        ratio_column("Times the faster", "wall_s", None, "{:.1f}"),
        rss_column("Weir's RSS, MB"),
    ]
    rows = [[result.query, *(column.show(column.cell(result)) for column in columns)] for result in groups["all"]]
    rows += [
        [f"**{name.title()}**", *(column.show_mean(group) for column in columns)] for name, group in groups.items()
    ]
    return table(["Query", *(column.title for column in columns)], rows)


def runs_this_build(command: str) -> bool:
    program, *words = shlex.split(command)
    return Path(program).resolve() == Path(WEIR).resolve() and words == ["run"]


def bench(args: argparse.Namespace) -> int:
    backends = ["rocksdb", "hashmap"] if args.flink_backend == "both" else [args.flink_backend]
    if args.no_flink:
        backends = []
    if not backends and not args.weir:
        sys.exit("--no-flink needs --weir")
    size = read_through(dataset(args.events, args.parallelism))
    print(
        f"{args.events:,} events of {size / args.events:.0f} bytes, parallelism {args.parallelism}, "
        f"{len(os.sched_getaffinity(0))} cores"
    )
    is_usual = (args.events, args.parallelism) == (EVENTS, PARALLELISM)
    stored = FlinkTimings(is_usual, args.fresh)
    columns, results = table_columns(backends, args), []
    print_row("query", (column.title for column in columns))
    for query in args.queries:
        results.append(measure(query, backends, stored, args))
        print_row(query, (column.show(column.cell(results[-1])) for column in columns))
    groups = {"all": results, "stateful": [result for result in results if result.query not in STATELESS]}
    for name, group in groups.items():
        print_row(f"geomean {name}", (column.show_mean(group) for column in columns))
    problems = [
        f"{result.query} on {engine}: {timing.problem}"
        for result in results
        for engine, timing in [*result.flink.items(), ("Weir", result.weir)]
        if timing and timing.problem
    ]
    if problems:
        print("* leaves out the queries without a number:", *problems, sep="\n  ")
    print(headline(results, backends, args))
    if args.json:
        means = {name: {column.title: column.mean(group) for column in columns} for name, group in groups.items()}
        report = {
            "events": args.events,
            "bytes": size,
            "parallelism": args.parallelism,
            "problems": problems,
            "geomeans": means,
            "queries": [asdict(result) for result in results],
        }
        args.json.write_text(json.dumps(report, indent=1) + "\n")
    if args.weir and len(backends) == 2 and not problems:
        is_whole = is_usual and args.queries == QUERIES and runs_this_build(args.weir)
        method = METHOD.format(events=args.events, size=size / args.events, parallelism=args.parallelism)
        if page := args.page or (PAGE if is_whole else None):
            publish(page, "nexmark", method, page_table(groups, args.events), stored.stamp())
    return 1 if problems else 0

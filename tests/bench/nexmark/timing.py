"""Times a query on both engines."""

import argparse
import json
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tests.bench.flink_timings import FlinkTimings, Speed
from tests.bench.nexmark.engines import (
    TIMED_OUT,
    Failure,
    Timing,
    brief,
    checkpoint_settings,
    run_flink,
    run_weir,
    scratch_folder,
    set_flags,
)
from tests.bench.nexmark.events import GENERATOR, dataset, fingerprint, read_through
from tests.bench.nexmark.suite import (
    STATELESS,
    insert_script,
    select_script,
)
from tests.bench.nexmark.tuning import TUNINGS, fast_jvm_flags, fast_settings, usual_tunings

# One of them is so short that a moment's stall of the machine doubles it.
WEIR_RUNS = 5


@dataclass
class Result:
    query: str
    # By state backend.
    flink: dict[str, Timing] = field(default_factory=dict)
    weir: Timing | None = None

    def peer(self, backend: str | None = None) -> Timing:
        return self.flink[backend] if backend else fastest(self.flink.values())


def fastest(timings: Iterable[Timing]) -> Timing:
    return min(timings, key=lambda timing: (timing.problem is not None, timing.wall_s))


def time_weir(query: str, args: argparse.Namespace) -> Timing:
    data = dataset(args.events, args.parallelism)
    read_through(data)
    with scratch_folder() as scratch:
        flags = ["-p", str(args.parallelism), *set_flags(checkpoint_settings(scratch))]
        try:
            return run_weir(
                args.weir, flags, insert_script(query, data, scratch / "out"), subprocess.DEVNULL, args.timeout, scratch
            )
        except Failure as problem:
            return Timing(problem=brief(problem))


def median_of_weir(query: str, args: argparse.Namespace) -> Timing:
    """Or the first run that fails."""
    timings = []
    for _ in range(WEIR_RUNS):
        timings.append(time_weir(query, args))
        if timings[-1].problem:
            return timings[-1]
    return sorted(timings, key=lambda timing: timing.wall_s)[WEIR_RUNS // 2]


def time_flink(query: str, backend: str, tuning: str, args: argparse.Namespace) -> Timing:
    """Times the job alone, after the same query has warmed the JVM on a fifth of the events."""
    data, warm_up = (dataset(events, args.parallelism) for events in (args.events, args.events // 5))
    jvm_flags = fast_jvm_flags(args.events if backend == "hashmap" and query not in STATELESS else 0)
    read_through(data)
    with scratch_folder() as scratch:
        scripts = [insert_script(query, warm_up, scratch / "warm-up"), insert_script(query, data, scratch / "out")]
        settings = fast_settings(backend, tuning) | checkpoint_settings(scratch)
        allowance = args.timeout * 1.2 + 60  # Also covers the start of the JVM and the warm-up.
        try:
            _, report = run_flink(scripts, args.parallelism, settings, jvm_flags, allowance, scratch)
        except Failure as problem:
            return Timing(problem=brief(problem))
        timing = Timing(**json.loads(report.read_text()))
    return timing if timing.wall_s <= args.timeout else Timing(problem=TIMED_OUT)


def flink_job(query: str, backend: str, tunings: list[str], events: int, parallelism: int) -> str:
    """Changes when a stored timing no longer holds."""
    settings = [fast_settings(backend, tuning) | checkpoint_settings(Path()) for tuning in tunings]
    script = insert_script(query, Path(), Path())
    return fingerprint(GENERATOR.read_bytes(), events, parallelism, script, settings, fast_jvm_flags(events))


def tunings_of(query: str, all_tunings: bool) -> list[str]:
    if query in STATELESS or not all_tunings:
        return usual_tunings(query)
    has_distinct = "DISTINCT" in select_script(query, Path())
    return [tuning for tuning in TUNINGS if has_distinct or tuning != "distinct-split"]


def best_of_flink(query: str, backend: str, stored: FlinkTimings, args: argparse.Namespace) -> Timing:
    """Under its fastest tuning. It is timed only if no stored timing holds."""
    name, tunings = f"nexmark {query} {backend}", tunings_of(query, args.all_tunings)
    job = flink_job(query, backend, tunings, args.events, args.parallelism)
    if speed := stored.find(name, job):
        return Timing(args.events / speed.events_per_second, args.events * (speed.cpu_us_per_event or 0) / 1e6)
    timing = fastest([time_flink(query, backend, tuning, args) for tuning in tunings])
    if not timing.problem:
        stored.put(name, job, Speed.of(args.events, timing.wall_s, timing.cpu_s))
    return timing


def measure(query: str, backends: list[str], stored: FlinkTimings, args: argparse.Namespace) -> Result:
    result = Result(query)
    if backends and query in STATELESS:  # The backend plays no part, so one run stands for all.
        result.flink = dict.fromkeys(backends, best_of_flink(query, "hashmap", stored, args))
    else:
        result.flink = {backend: best_of_flink(query, backend, stored, args) for backend in backends}
    if args.weir:
        result.weir = median_of_weir(query, args)
    return result

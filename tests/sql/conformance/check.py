"""Runs cases on Weir."""

import argparse
import os
import shlex
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tests.sql.conformance.answers import Mismatch, compare, load_expected, parse
from tests.sql.conformance.cases import Case

# No job asks a cloud machine's metadata service for credentials.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

FAILED_JOB, INVALID_JOB = 1, 2  # Weir's exit statuses: failed while running, refused before
CHECK_RETRACTIONS = "--set=drill.check-retractions=true"
CRASH_POINTS = [20, 6, 2, 1]  # rows that a source subtask reads before the checkpoint


def run_case(case: Case, expected: dict[str, Any], command: list[str], args: argparse.Namespace) -> str:
    """Checks one run, and gives its standard error."""
    done = subprocess.run(
        command,
        cwd=args.dir,
        capture_output=True,
        timeout=args.timeout,
        stdin=subprocess.DEVNULL,
        encoding="utf-8",
        errors="replace",
    )
    if word := case.error or case.fails:
        statuses = [INVALID_JOB] if case.error else [FAILED_JOB, INVALID_JOB]
        if done.returncode not in statuses or word.lower() not in done.stderr.lower():
            raise Mismatch(
                f"expected an exit in {statuses} and a message with {word!r}, "
                f"got exit {done.returncode}: {done.stderr.strip()}"
            )
    elif done.returncode != 0:
        raise Mismatch(f"exit {done.returncode}: {done.stderr.strip()}")
    else:
        compare(expected[case.same_as or case.name], [parse(line) for line in done.stdout.split("\n") if line])
    return done.stderr


def run_with_crashes(
    case: Case, expected: dict[str, Any], command: list[str], parallelism: int, args: argparse.Namespace
) -> None:
    """The drill crashes only a source that has rows left, so one that is too late for the input proves nothing."""
    rescaled = 1 if case.serial else 2 if parallelism == 3 else 3
    crashes = 0
    for rows in CRASH_POINTS:
        drill = [f"--set=drill.crash-after-rows={rows}", f"--set=drill.restart-parallelism={rescaled}"]
        errors = run_case(case, expected, [*command, *drill], args)
        crashes += "middle of its input" in errors and "goes on from checkpoint" in errors
        if crashes == 2:
            return
    if crashes == 0:
        raise Mismatch("no crash came in the middle of the input")


def check_case(case: Case, expected: dict[str, Any], args: argparse.Namespace, scratch: Path) -> str | None:
    script = scratch / f"{case.name.replace('/', '.')}.sql"
    script.write_text(case.script)
    program, *words = shlex.split(args.weir)
    program = str(Path(program).resolve()) if "/" in program else program
    for parallelism in ["1"] if case.serial or case.error else args.parallelism.split(","):
        command = [program, *words, "--format", "json", CHECK_RETRACTIONS, "-p", parallelism, str(script)]
        try:
            if not args.crash:
                run_case(case, expected, command, args)
            elif case.holds_state and "'connector'" in case.script and not (case.error or case.fails):
                run_with_crashes(case, expected, command, int(parallelism), args)
        except (Mismatch, subprocess.TimeoutExpired, OSError, ValueError, KeyError, TypeError) as problem:
            return f"at -p {parallelism}: " + " ".join(str(problem).split())[:400]
    return None


def check(cases: list[Case], args: argparse.Namespace) -> int:
    expected = load_expected(args.dir)
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(args.jobs) as pool:
        problems = list(pool.map(lambda c: check_case(c, expected, args, Path(scratch)), cases))
    for case, problem in zip(cases, problems):
        if problem:
            print(f"FAIL {case.name} {problem}")
    failed = sum(map(bool, problems))
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0

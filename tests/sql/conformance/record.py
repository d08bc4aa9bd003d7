"""Asks Apache Flink for the answers of cases."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from tests.sql.conformance.answers import Mismatch, compare, dump, fold, load_expected, parse
from tests.sql.conformance.cases import CORPUS, Case, load_cases

FLINK_SQL = CORPUS.parent / "flink/flink-sql"


def run_flink(cases: list[Case], root: Path, parallelism: int) -> list[list[dict[str, Any]]]:
    if not cases:
        return []
    with tempfile.TemporaryDirectory() as scratch:
        scripts = [Path(scratch) / f"{i}.sql" for i in range(len(cases))]
        for case, script in zip(cases, scripts):
            script.write_text(case.reference)
        output = subprocess.run(
            [FLINK_SQL, "-p", str(parallelism), *scripts], cwd=root, stdout=subprocess.PIPE, text=True
        ).stdout
    reports: list[list[dict[str, Any]]] = []
    for line in (parse(text) for text in output.split("\n") if text.startswith("{")):
        if "script" in line:
            reports.append([])
        else:
            reports[-1].append(line)
    if len(reports) != len(cases):
        sys.exit(f"Flink stopped after {len(reports)} of {len(cases)} cases")
    return reports


def to_entry(case: Case, report: list[dict[str, Any]]) -> dict[str, Any]:
    error = next((line["error"] for line in report if "error" in line), None)
    ran = any("columns" in line for line in report)
    if case.error:
        if not error or ran:
            raise Mismatch("Flink does not refuse it before it runs")
        return {"case": case.name, "refused": True}
    if error or not ran:
        raise Mismatch(error or "it has no query")
    header, *changes = [line for line in report if "columns" in line or "op" in line]
    entry = {"case": case.name, **header, "rows": fold(changes)}
    compare(entry, changes)  # Flink plans a few updating queries as insert-only
    return entry


def record(cases: list[Case], args: argparse.Namespace) -> int:
    """Records each case from Flink. One that holds state must repeat its answer at parallelism 3."""
    cases = [case for case in cases if not (case.same_as or case.fails)]
    entries: dict[str, Any] = {}
    problems: dict[str, object] = {}
    for case, report in zip(cases, run_flink(cases, args.dir, 1)):
        try:
            entries[case.name] = to_entry(case, report)
        except Mismatch as problem:
            problems[case.name] = problem
    again = [c for c in cases if c.name in entries and not (c.serial or c.error) and c.holds_state]
    for case, report in zip(again, run_flink(again, args.dir, 3)):
        try:
            compare(entries[case.name], [line for line in report if "op" in line])
        except Mismatch as problem:
            problems[case.name] = f"differs at parallelism 3: {problem}"
    known = {n: e for n, e in (load_expected(args.dir) | entries).items() if n not in problems}
    for group in {case.name.split("/")[0] for case in cases}:
        lines = [dump(known[c.name]) + "\n" for c in load_cases(args.dir, [group]) if c.name in known]
        (args.dir / "expected" / f"{group}.jsonl").write_text("".join(lines))
    for name, reason in problems.items():
        print(f"NOT RECORDED {name}: {' '.join(str(reason).split())[:400]}")
    print(f"{len(cases) - len(problems)} recorded, {len(problems)} not")
    return 1 if problems else 0

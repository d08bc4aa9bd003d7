"""Records Flink's answers, and verifies Weir's against them."""

import argparse
import csv
import hashlib
import json
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from tests.bench.nexmark.engines import (
    Failure,
    brief,
    run_flink,
    run_weir,
    scratch_folder,
)
from tests.bench.nexmark.events import dataset, fingerprint
from tests.bench.nexmark.suite import (
    EXPECTED,
    PROCESSING_TIME,
    QUERIES,
    TIE_INVARIANT,
    WRITES_FILES,
    Json,
    insert_script,
    load_expected,
    select_script,
)
from tests.bench.nexmark.tuning import MINI_BATCH, fast_settings, usual_tunings

VERIFY_EVENTS = 200_000


def read_json_lines(lines: Iterable[bytes]) -> Iterator[Json]:
    return (json.loads(line, parse_float=Decimal) for line in lines if line.strip())


def read_partitions(output: Path, columns: list[str]) -> Iterator[Json]:
    """The committed rows of a partitioned CSV table, as inserts."""
    for path in output.glob("*/*/[!._]*"):
        partition = dict(unquote(folder).split("=", 1) for folder in path.parts[-3:-1])
        if not (path.parent / "_SUCCESS").exists():
            raise Failure(f"partition {partition} has no _SUCCESS file")
        with path.open(newline="") as file:
            for values in csv.reader(file):
                yield {"op": "+I", "row": dict(zip(columns[:-2], values, strict=True)) | partition}


def summarize(query: str, changes: Iterable[Json], columns: list[str], insert_only: bool) -> Json:
    """The size, digest and first row of the table that a changelog leaves behind."""
    signs = {"+I": 1} if insert_only else {"+I": 1, "+U": 1, "-U": -1, "-D": -1}
    compared = TIE_INVARIANT.get(query, columns)
    table: Counter[str] = Counter()
    for change in changes:
        row = change["row"]
        if list(row) != columns:
            raise Failure(f"columns are {list(row)}, expected {columns}")
        if change["op"] not in signs:
            raise Failure(f"emits {change['op']!r}, expected only {' '.join(signs)}")
        values = (row[name] for name in compared)
        table[", ".join(str(v) if isinstance(v, Decimal) else repr(v) for v in values)] += signs[change["op"]]
    if -table:
        raise Failure(f"retracts a row that it never emitted: {min(-table)}")
    rows = sorted(table.elements())
    digest = hashlib.sha256("\n".join(rows).encode()).hexdigest()[:32]
    return {"rows": len(rows), "digest": digest, "first": rows[0] if rows else None}


def compare(got: Json, want: Json) -> None:
    if got["rows"] != want["rows"]:
        raise Failure(f"{got['rows']} rows, expected {want['rows']}")
    if got["first"] != want["first"]:
        raise Failure(f"the first row in text order is ({got['first']}), expected ({want['first']})")
    if got["digest"] != want["digest"]:
        raise Failure(f"{got['rows']} rows as expected, but some differ")


@cache
def input_digest() -> str:
    """Covers what the generator writes, so its code may change freely."""
    files = sorted(path for path in dataset(VERIFY_EVENTS, 1).rglob("*") if path.is_file())
    return fingerprint(*(hashlib.sha256(path.read_bytes()).digest() for path in files))


def source_digest(query: str) -> str:
    """Changes when a recorded answer may no longer hold."""
    return fingerprint(input_digest(), select_script(query, Path()))


def verify_query(query: str, want: Json, parallelism: int, args: argparse.Namespace) -> None:
    data, columns, flags = dataset(VERIFY_EVENTS, parallelism), list(want["columns"]), ["-p", str(parallelism)]
    with scratch_folder() as scratch, tempfile.TemporaryFile() as stdout:
        if query == WRITES_FILES:
            run_weir(args.weir, flags, insert_script(query, data, scratch / "out"), stdout, args.timeout, scratch)
            changes = read_partitions(scratch / "out", columns)
        else:
            run_weir(args.weir, [*flags, "--format", "json"], select_script(query, data), stdout, args.timeout, scratch)
            stdout.seek(0)
            changes = read_json_lines(stdout)
        try:
            compare(summarize(query, changes, columns, want["insert_only"]), want)
        except (ValueError, KeyError, TypeError, csv.Error) as problem:
            raise Failure(f"unreadable output: {problem!r}") from None


def verify(args: argparse.Namespace) -> int:
    expected, passed, failed = load_expected(), 0, 0
    for query in args.queries:
        if query == PROCESSING_TIME:
            print(f"SKIP {query} depends on the wall clock")
            continue
        if expected.get(query, {}).get("source") != source_digest(query):
            sys.exit(f"{query} or its input has changed since it was recorded: run `nexmark record {query}`")
        for parallelism in args.parallelism:
            try:
                verify_query(query, expected[query], parallelism, args)
            except Failure as problem:
                print(f"FAIL {query} at -p {parallelism}: {brief(problem)}")
                failed += 1
                break
        else:
            passed += 1
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


def flink_answers(queries: list[str], parallelism: int, tuned: bool, timeout: float) -> Json:
    data, answers = dataset(VERIFY_EVENTS, parallelism), {}

    def run(scripts: dict[str, str], scratch: Path) -> list[Path]:
        texts = []
        for query, text in scripts.items():
            settings = fast_settings("rocksdb", usual_tunings(query)[-1]) if tuned else {}
            if query == "q9":  # Without mini-batch, Flink 2.2 plans its top 1 as insert-only and omits the retractions.
                settings |= MINI_BATCH
            texts.append("".join(f"SET '{key}' = '{value}';\n" for key, value in settings.items()) + text)
        jvm_flags = "-Xmx3g -XX:+UseSerialGC -XX:TieredStopAtLevel=1"
        return run_flink(texts, parallelism, {}, jvm_flags, timeout * len(texts), scratch)

    with scratch_folder() as scratch:
        for query, report in zip(queries, run({query: select_script(query, data) for query in queries}, scratch)):
            changes = read_json_lines(report.read_bytes().splitlines())
            header = next(changes)
            columns = {name: sql_type.split(" *")[0] for name, sql_type in header["columns"]}  # Drops *ROWTIME*.
            answers[query] = {"source": source_digest(query), "columns": columns, "insert_only": header["insert_only"]}
            if query == WRITES_FILES:
                with scratch_folder() as second_scratch:
                    run({query: insert_script(query, data, scratch / "out", columns)}, second_scratch)
                changes = read_partitions(scratch / "out", list(columns))
            if query != PROCESSING_TIME:
                answers[query] |= summarize(query, changes, list(columns), header["insert_only"])
    return answers


def record(args: argparse.Namespace) -> int:
    """One reader of one file sees no late row. Two readers, tuned for speed, must give the same answer."""
    try:
        serial = flink_answers(args.queries, 1, False, args.timeout)
        parallel = flink_answers(args.queries, 2, True, args.timeout)
    except Failure as problem:
        sys.exit(f"Flink failed: {brief(problem)}")
    expected, failed = load_expected(), 0
    for query in args.queries:
        if serial[query] == parallel[query]:
            expected[query] = serial[query]
        else:
            print(f"NOT RECORDED {query}: {serial[query]} at -p 1, but {parallel[query]} at -p 2")
            failed += 1
    lines = (f'"{query}": {json.dumps(expected[query])}' for query in QUERIES if query in expected)
    EXPECTED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    print(f"{len(args.queries) - failed} recorded, {failed} not")
    return 1 if failed else 0

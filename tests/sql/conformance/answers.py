"""Reads recorded answers, and compares a query's changes with one."""

import json
import math
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Any


class Mismatch(Exception):
    pass


def parse(line: str) -> Any:
    return json.loads(line, parse_float=Decimal)


def dump(value: Any) -> str:
    """JSON that keeps a decimal's digits."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{dump(k)}:{dump(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(dump, value)) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value, ensure_ascii=False)


def fold(changes: list[dict[str, Any]]) -> list[list[Any]]:
    """The table that a changelog leaves behind."""
    table: Counter[str] = Counter()
    for change in changes:
        row = dump(list(change["row"].values()))
        if change["op"] in ("+I", "+U"):
            table[row] += 1
        elif change["op"] in ("-U", "-D"):
            table[row] -= 1
        else:
            raise Mismatch(f"unknown op {change['op']!r}")
    for row, count in table.items():
        if count < 0:
            raise Mismatch(f"retracts a row that it never emitted: {row}")
    return [parse(row) for row in sorted(table.elements())]


def same_value(want: Any, got: Any, sql_type: str) -> bool:
    if isinstance(want, dict):
        return (
            isinstance(got, dict)
            and want.keys() == got.keys()
            and all(same_value(want[k], got[k], sql_type) for k in want)
        )
    if isinstance(want, list):
        return (
            isinstance(got, list)
            and len(want) == len(got)
            and all(same_value(w, g, sql_type) for w, g in zip(want, got))
        )
    if type(want) in (int, Decimal) and type(got) in (int, Decimal):
        if "FLOAT" in sql_type or "DOUBLE" in sql_type:
            tolerance = 1e-5 if "FLOAT" in sql_type else 1e-9
            return math.isclose(want, got, rel_tol=tolerance, abs_tol=1e-12)
        return Decimal(want).as_tuple() == Decimal(got).as_tuple()
    return type(want) is type(got) and want == got


def compare(expected: dict[str, Any], changes: list[dict[str, Any]]) -> None:
    names, types = zip(*expected["columns"])
    if changes and tuple(changes[0]["row"]) != names:
        raise Mismatch(f"columns are {list(changes[0]['row'])}, expected {list(names)}")
    if expected["insert_only"] and any(change["op"] != "+I" for change in changes):
        raise Mismatch("emits updates, expected inserts only")
    extra, missing = fold(changes), []
    for want in expected["rows"]:
        match = next((i for i, got in enumerate(extra) if all(map(same_value, want, got, types))), None)
        if match is None:
            missing.append(want)
        else:
            del extra[match]
    if missing or extra:
        raise Mismatch(f"{len(missing)} missing {dump(missing[:2])}, {len(extra)} extra {dump(extra[:2])}")


def load_expected(root: Path) -> dict[str, Any]:
    lines = (line for path in (root / "expected").glob("*.jsonl") for line in path.read_text().split("\n"))
    return {entry["case"]: entry for entry in map(parse, filter(None, lines))}

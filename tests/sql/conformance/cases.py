"""Reads the cases of a corpus."""

import re
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

CORPUS = Path(__file__).resolve().parents[1]
STATEFUL = re.compile(
    r"\b(GROUP BY|COUNT|SUM|MIN|MAX|AVG|JOIN|OVER|DISTINCT|LIMIT|ORDER BY|SESSION|UNION|EXCEPT|"
    r"INTERSECT|EXISTS|IN \(SELECT)\b",
    re.I,
)


@dataclass
class Case:
    name: str
    script: str
    reference: str  # the script that Flink runs to give the answer
    same_as: str | None
    serial: bool
    error: str | None
    fails: str | None

    @property
    def holds_state(self) -> bool:
        return bool(STATEFUL.search(self.script))


def directive(body: str, name: str) -> str | None:
    found = re.search(rf"^-- {name}(?:: *(.*?))? *$", body, re.M)
    return (found[1] or name) if found else None


def load_cases(root: Path, patterns: list[str]) -> list[Case]:
    cases = []
    for path in sorted((root / "cases").glob("*.sql")):
        _, *parts = re.split(r"^-- case: *(\S+) *\n", path.read_text(), flags=re.M)
        for title, body in zip(parts[::2], parts[1::2]):
            name = f"{path.stem}/{title}"
            if patterns and not any(fnmatch(name, p) or fnmatch(path.stem, p) for p in patterns):
                continue
            tables = (directive(body, "uses") or "").replace(",", " ").split()
            ddl = "".join((root / "tables" / f"{table}.sql").read_text() for table in tables)
            script, _, reference = body.partition("\n-- reference\n")
            mode = "SET 'execution.runtime-mode' = 'batch';\n" if directive(body, "batch") else ""
            cases.append(
                Case(
                    name,
                    ddl + script,
                    mode + ddl + (reference or script),
                    directive(body, "same-as"),
                    bool(directive(body, "serial")),
                    directive(body, "error"),
                    directive(body, "fails"),
                )
            )
    return cases

"""Checks Weir's SQL results against those recorded from Apache Flink. See tests/sql/README.md."""

import argparse
import sys
from pathlib import Path

from tests.sql.conformance.answers import dump, load_expected
from tests.sql.conformance.cases import CORPUS, Case, load_cases
from tests.sql.conformance.check import check
from tests.sql.conformance.record import record


def show(cases: list[Case], args: argparse.Namespace) -> int:
    expected = load_expected(args.dir)
    for case in cases:
        entry = expected.get(case.same_as or case.name, {})
        print(f"-- case: {case.name}\n{case.script.strip()}")
        for line in [entry.get("columns", "no result"), *entry.get("rows", [])]:
            print(f"-- {dump(line)}")
    return 0


def main() -> int:
    actions = {"check": check, "show": show, "record": record}
    parser = argparse.ArgumentParser("conform", description=__doc__)
    parser.add_argument("action", choices=actions)
    parser.add_argument("patterns", nargs="*", help="GROUP or GROUP/CASE, with wildcards (default: all)")
    parser.add_argument("--weir", default="weir run", help="the command that runs a script")
    parser.add_argument("-p", "--parallelism", default="1,3")
    parser.add_argument("-j", "--jobs", type=int, default=2)
    parser.add_argument(
        "--crash",
        action="store_true",
        help="run the stateful cases with a crash in the middle, and a restore at another parallelism",
    )
    parser.add_argument("--timeout", type=float, default=30, help="seconds for one run")
    parser.add_argument(
        "--dir", type=lambda text: Path(text).resolve(), default=CORPUS, help="another corpus with this layout"
    )
    args = parser.parse_intermixed_args()
    cases = load_cases(args.dir, args.patterns)
    if not cases:
        sys.exit("no case matches")
    return actions[args.action](cases, args)


if __name__ == "__main__":
    sys.exit(main())

"""The examples, built outside the checkout against the installed SDK, with the system's default compiler."""

import hashlib
import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from tests.support import sdk
from tests.support.manual import blocks
from tests.support.programs import ROOT, WEIR, fold, query, weir

JOBS = ["csv_structs.so", "csv_tuples.so", "broadcast_join.so", "temporal_join.so", "fraud.so", "sessions.so"]


@pytest.fixture(scope="module")
def built(prefix, tmp_path_factory):
    flags = "-DCMAKE_CXX_FLAGS=-O0 -Wall -Wextra -Werror -Wno-missing-field-initializers"
    return sdk.build_project(ROOT / "examples", prefix, tmp_path_factory.mktemp("examples"), flags)


def rows(job, *arguments):
    done = weir("run", "--format=json", job, *arguments)
    assert done.returncode == 0, done.stderr
    return [tuple(json.loads(line)["row"].values()) for line in done.stdout.splitlines()]


def test_the_examples_of_the_first_release_are_unchanged():
    """So this module shows that they compile against today's SDK, and run."""
    names = "broadcast_join.cc csv_structs.cc csv_tuples.cc fraud.cc fraud.h fraud_test.cc functions.cc sessions.cc"
    sources = (ROOT / "examples" / name for name in [*names.split(), "stocks.h", "temporal_join.cc"])
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
    assert digest.startswith("65149942839005e9a0420d0a80f283df"), (
        "an example of release 0.1 has changed. What users wrote then must still compile: mend the SDK, or keep the "
        "old examples in tests/fixtures and build them here too"
    )


@pytest.mark.parametrize("job", [*JOBS, "functions.sql"])
def test_explains_from_anywhere(built, job, tmp_path):
    done = weir("explain", built / job, cwd=tmp_path)
    assert done.returncode == 0 and "Source" in done.stdout, done.stderr


def test_csv_into_structs(built):
    assert rows(built / "csv_structs.so", "--", "--before", 1980) == [
        ("AAPL", "Apple", "1976-04-01"),
        ("MSFT", "Microsoft", "1975-04-04"),
    ]


def test_csv_into_tuples(built):
    totals = rows(built / "csv_tuples.so", "-p", 2)
    assert [total for account, total in totals if account == 1] == [13.5, 653.5, 657.75]


@pytest.mark.parametrize("job", ["broadcast_join.so", "temporal_join.so"])
def test_trades_follow_a_changing_file(built, job, tmp_path):
    companies = tmp_path / "companies.csv"
    shutil.copy(ROOT / "examples/companies.csv", companies)
    command = [WEIR, "run", "-p2", "--format=json", "--set=execution.checkpointing.interval=50ms", built / job]
    with subprocess.Popen([*command, "--", f"--companies={companies}"], stdout=subprocess.PIPE, text=True) as process:
        try:
            quotes = ((row["ticker"], row["company"]) for row in (json.loads(line)["row"] for line in process.stdout))
            assert next(quotes) == ("AAPL", "Apple")
            companies.write_text(companies.read_text().replace("Google", "Alphabet").replace("AMZN", "AMZ"))
            assert ("GOOG", "Alphabet") in quotes
            assert dict(next(quotes) for _ in range(5)) == {
                "AAPL": "Apple",
                "AMZN": None,
                "GOOG": "Alphabet",
                "MSFT": "Microsoft",
                "NVDA": "Nvidia",
            }
        finally:
            process.kill()
    assert len(rows(built / job, "--", "--trades=2")) == 2


def test_fraud(built):
    assert rows(built / "fraud.so", "-p", 2) == [(3, 871.15, "2025-03-01 09:00:40.000")]
    done = subprocess.run(
        ["ctest", "--output-on-failure", "--no-tests=error"], cwd=built, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout


def test_sessions(built):
    done = weir("run", "--format=json", built / "sessions.so")
    lines = done.stdout.splitlines()
    visits = [json.loads(line)["row"] for line in lines if line.startswith("{")]
    assert sorted((visit["user"], visit["pages"]) for visit in visits) == [
        ("ann", ["/"]),
        ("ann", ["/", "/shoes", "/cart"]),
        ("bob", ["/"]),
        ("bob", ["/hats"]),
    ], done.stderr
    assert [line for line in lines if line.startswith("late")] == ["late> +I[ann, /help, 2025-03-01T09:02]"]


def test_functions_from_sql(built):
    done = weir("run", "--format=json", built / "functions.sql")
    assert fold(done.stdout.splitlines()) == Counter([("a***", 8, "/shoes"), ("b***", 3, "/hats")]), done.stderr


def test_the_manuals_examples(built, prefix, tmp_path):
    page = ROOT / "docs/cpp.md"
    (tmp_path / "project").mkdir()
    (tmp_path / "project/trades.cc").write_text(blocks(page, "cpp")[0])
    preamble = "cmake_minimum_required(VERSION 3.25)\nproject(Trades CXX)\n"
    (tmp_path / "project/CMakeLists.txt").write_text(preamble + blocks(page, "cmake")[0])
    job = sdk.build_project(tmp_path / "project", prefix, tmp_path, "-DCMAKE_CXX_FLAGS=-O0") / "trades.so"
    (tmp_path / "trades.csv").write_text("A,1.5,2025-01-01 12:00:00\nA,2.5,2025-01-01 12:00:30\n")
    [row] = rows(job, "--", "--trades", tmp_path / "trades.csv")
    assert (row[0], row[-1]) == ("A", 2)
    assert query(blocks(page, "sql")[0].replace("build/examples", str(built))) == {("A***",): 1}

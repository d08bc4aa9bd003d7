"""The manual's links lead somewhere, its commands exist, and its examples work."""

import functools
import re
import subprocess

import pytest

from tests.support.manual import PAGES, blocks, prose, readers_environment
from tests.support.programs import BIN, PATIENCE, ROOT, weir

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# What the examples take for granted.
TABLES = {
    "trades": "ticker STRING, seen AS PROCTIME()",
    "companies": "ticker STRING, name STRING",
    "orders": "customer INT, amount DECIMAL(10, 2), seen AS PROCTIME()",
    "customers": "id INT, name STRING",
}


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@functools.cache
def help_of(command):
    program, *words = command.split()
    done = subprocess.run([BIN / program, *words, "--help"], capture_output=True, text=True, timeout=PATIENCE)
    assert done.returncode == 0, done.stderr
    return done.stdout


@each_page
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in PAGES[0].read_text()] == []


@each_page
def test_commands_and_their_flags_exist(page):
    lines = "\n".join([*blocks(page, "sh"), *re.findall(r"`([^`]+)`", prose(page))]).replace("\\\n", " ")
    pattern = r"(?:^|\(|\| |-- )(weir [a-z]+\b(?!=)|weir-coordinator|weir-worker)((?: [^|&#()\n]*)?)"
    for command, rest in re.findall(pattern, lines, re.M):
        known = re.findall(r"--[a-z-]+", help_of(command))
        for flag in re.findall(r"(?<= )--[a-z-]+", rest.split(" -- ")[0]):
            assert flag in known, f"{command} {flag}"


@pytest.mark.parametrize(
    "example",
    [
        pytest.param(example, id=page.name)
        for page in PAGES
        for example in blocks(page, "sql")
        if "USING LIBRARY" not in example
    ],
)
def test_sql_is_accepted(example, tmp_path):
    if example.startswith("'"):
        example = f"CREATE TABLE fragment (a INT) WITH ({example});"
    script = ""
    for name, columns in TABLES.items():
        if f"CREATE TABLE {name} " not in example:
            script += f"CREATE TABLE {name} ({columns}) WITH ('connector'='filesystem', 'path'='t', 'format'='csv');"
    script += example + "".join(f"TABLE {name};" for name in re.findall(r"CREATE TABLE (orders) ", example))
    (tmp_path / "companies.csv").write_text("ticker,name\nAAPL,Apple\n")
    done = weir("explain", "-", script=script + "SELECT 1", cwd=tmp_path)
    assert done.returncode == 0, done.stderr


def test_the_first_job_prints_what_its_page_shows(tmp_path):
    page = ROOT / "docs/first-job.md"
    for commands, shown in zip(blocks(page, "sh"), blocks(page, "text"), strict=True):
        done = subprocess.run(
            ["bash", "-ec", commands], cwd=tmp_path, env=readers_environment(), capture_output=True, text=True
        )
        assert (done.returncode, done.stdout) == (0, shown), done.stderr

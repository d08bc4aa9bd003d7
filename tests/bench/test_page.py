"""The writer of the page of figures, and the store of Flink's timings."""

import re

import pytest

from tests.bench import flink_timings
from tests.bench.flink_timings import FlinkTimings, Speed
from tests.bench.page import PAGE, Run, commit, machine, replace_section, table


def sections(page):
    return dict(re.findall(r"<!-- \./dev bench (.*?) -->\n(.*?)<!-- end of \1 -->", page.read_text(), re.S))


@pytest.fixture
def page(tmp_path):
    (tmp_path / "page.md").write_text(PAGE.read_text())
    return tmp_path / "page.md"


def test_a_benchmark_writes_its_own_section_and_nothing_else(page):
    Run(1, page).publish("latency", "How it is\n    measured.", table(["Share", "Delay"], [["p50", r"\1 ms"]]))
    written = sections(page)["latency"]
    method, figures, stamp = written.strip().split("\n\n")
    assert (method, figures) == ("How it is measured.", "| Share | Delay |\n| --- | ---: |\n| p50 | \\1 ms |")
    assert stamp.replace("\n", " ") == f"`./dev bench latency` at commit {commit()}, on {machine()}."
    assert page.read_text().replace(written, sections(PAGE)["latency"]) == PAGE.read_text()


@pytest.mark.parametrize("marker", ["<!-- ./dev bench soak -->\n", "<!-- end of soak -->\n"])
@pytest.mark.parametrize("times", [0, 2])
def test_a_page_with_wrong_markers_is_left_alone(page, marker, times):
    damaged = page.read_text().replace(marker, marker * times)
    page.write_text(damaged)
    with pytest.raises(ValueError, match="once each"):
        replace_section(page, "soak", "figures")
    assert page.read_text() == damaged


@pytest.mark.parametrize(("flags", "written"), [([], PAGE), (["--scale=0.1"], None)])
def test_only_the_usual_size_reaches_the_page(flags, written):
    assert Run.of(Run.parser("").parse_args(flags)).page == written


def test_every_benchmark_has_a_section():
    folder = PAGE.parents[1] / "tests/bench"
    programs = {path.stem for path in folder.glob("*.py") if re.search(r"^def main", path.read_text(), re.M)}
    assert {name.split()[0] for name in sections(PAGE)} == programs | {"nexmark", "large"}


def test_a_timing_of_flink_holds_for_its_job_and_its_machine(tmp_path, monkeypatch):
    monkeypatch.setattr(flink_timings, "CACHE", tmp_path)
    FlinkTimings(is_usual=False).put("q0", "job", Speed.of(1000, wall_s=2, cpu_s=0.003))
    stored = FlinkTimings(is_usual=False)
    assert (stored.find("q0", "another job"), stored.stamp()) == (None, "")
    assert (stored.find("q0", "job"), stored.stamp()) == (Speed(500, 3), f"Flink was timed at commit {commit()}.")
    assert FlinkTimings(is_usual=False, fresh=True).find("q0", "job") is None
    monkeypatch.setattr(flink_timings, "machine", lambda: "another machine")
    assert stored.find("q0", "job") is None

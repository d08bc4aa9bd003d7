"""Writes a benchmark's section of docs/performance.md."""

import argparse
import os
import platform
import re
import statistics
import subprocess
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.support.programs import ROOT

PAGE = ROOT / "docs/performance.md"
FLINK_TIMINGS = ROOT / "tests/bench/flink_timings.json"
WIDTH = 120


def memory_mb() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20


def machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    cores = f"{len(os.sched_getaffinity(0))} {model[1] if model else platform.machine()} cores"
    system = platform.freedesktop_os_release()
    return f"{cores} and {memory_mb() >> 10} GB, with {system['ID'].title()} {system.get('VERSION_ID', '')}".strip()


def commit() -> str:
    """That of the work tree. What benchmarks write does not count as a change."""

    def git(*words: str) -> str:
        return subprocess.run(["git", *words], cwd=ROOT, capture_output=True, text=True, check=False).stdout.strip()

    written = [f":!{path.relative_to(ROOT)}" for path in (PAGE, FLINK_TIMINGS)]
    changed = git("status", "--porcelain", "--untracked-files=no", "--", *written)
    return (git("rev-parse", "--short", "HEAD") or "unknown") + (" with changes" if changed else "")


def table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """The first column names the row, and the others hold figures."""
    rule = ["---", *["---:"] * (len(titles) - 1)]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in (titles, rule, *rows))


def median_and_worst(seconds: Sequence[float]) -> str:
    return f"{statistics.median(seconds):.2f} s, {max(seconds):.2f} s"


def wrap(text: str) -> str:
    return textwrap.fill(" ".join(text.split()), WIDTH, break_long_words=False, break_on_hyphens=False)


def replace_section(page: Path, name: str, body: str) -> None:
    """Fails, and changes nothing, unless the page has the section's two markers once each."""
    begin, end = f"<!-- ./dev bench {name} -->\n", f"<!-- end of {name} -->\n"
    text = page.read_text()
    if (text.count(begin), text.count(end)) != (1, 1) or text.index(begin) > text.index(end):
        raise ValueError(f"{page} must have {begin.strip()} and then {end.strip()}, once each")
    page.write_text(f"{text.partition(begin)[0]}{begin}\n{body}\n\n{end}{text.partition(end)[2]}")


def publish(page: Path | None, name: str, method: str, figures: str, remark: str = "") -> None:
    """Prints the section, and writes it to the page if there is one. `name` is what follows `./dev bench`."""
    stamp = f"`./dev bench {name}` at commit {commit()}, on {machine()}. {remark}"
    body = "\n\n".join([wrap(method), figures, wrap(stamp)])
    print(body, flush=True)
    if page:
        replace_section(page, name, body)


@dataclass(frozen=True)
class Run:
    """How large a benchmark is, and where its figures go."""

    scale: float
    page: Path | None

    @staticmethod
    def parser(description: str | None) -> argparse.ArgumentParser:
        parser = argparse.ArgumentParser(description=description)
        parser.add_argument("--scale", type=float, default=1, help="of the usual size; any other leaves the page alone")
        parser.add_argument("--page", type=Path, metavar="FILE", help="a copy of docs/performance.md to write instead")
        return parser

    @classmethod
    def of(cls, arguments: argparse.Namespace) -> "Run":
        return cls(arguments.scale, arguments.page or (PAGE if arguments.scale == 1 else None))

    @classmethod
    def from_command_line(cls, description: str | None) -> "Run":
        return cls.of(cls.parser(description).parse_args())

    def scaled(self, usual: int, least: int = 1) -> int:
        return max(least, round(usual * self.scale))

    def publish(self, name: str, method: str, figures: str, remark: str = "") -> None:
        if self.scale != 1:
            remark += f" All was at {self.scale:g} of the usual size."
        publish(self.page, name, method, figures, remark)

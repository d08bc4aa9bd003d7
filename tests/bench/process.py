"""Measures a run of the CLI."""

import os
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from tests.support.programs import WEIR


class Measured(NamedTuple):
    output: str
    seconds: float
    peak_rss_mb: float


def run_measured(home: Path, script: str, *flags: str, command: tuple[str, ...] = (WEIR, "run")) -> Measured:
    (home / "job.sql").write_text(script)
    start = time.monotonic()
    run = subprocess.Popen([*command, "--format=json", *flags, home / "job.sql"], stdout=subprocess.PIPE, text=True)
    assert run.stdout
    output = run.stdout.read()
    _, status, usage = os.wait4(run.pid, 0)
    assert status == 0
    return Measured(output, time.monotonic() - start, usage.ru_maxrss * 1024 / 1e6)

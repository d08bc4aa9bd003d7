"""Reads a daemon's metrics as Prometheus does."""

import os
import re
import shutil
import subprocess

from tests.support.programs import Daemon
from tests.support.servers import CACHE
from tests.support.web import fetch


def promtool() -> str:
    """Debian has it only with the server, which installing would start."""
    home = CACHE / "prometheus"
    program = shutil.which("promtool") or str(home / "usr/bin/promtool")
    if not os.path.exists(program):
        home.mkdir(parents=True, exist_ok=True)
        subprocess.run(["apt-get", "download", "-qq", "prometheus"], cwd=home, check=True)
        subprocess.run(["dpkg-deb", "-x", max(home.glob("*.deb")), home], check=True)
    return program


def scrape(daemon: Daemon) -> dict[str, float]:
    """The value of each series, by its name and labels."""
    page = fetch(daemon.addresses["http"], "/metrics").text
    return {series: float(value) for series, value in re.findall(r"^(weir_.*) (\S+)$", page, re.M)}


def values(page: dict[str, float], name: str, job: str = "") -> list[float]:
    return [value for series, value in page.items() if series.split("{")[0] == name and job in series]

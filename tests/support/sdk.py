"""Installs the SDK and builds users' projects against it, as a user would."""

import shutil
import subprocess
from pathlib import Path

from tests.support.programs import BIN


def install(prefix: Path) -> Path:
    subprocess.run(["cmake", "--install", BIN.parent, "--prefix", prefix], check=True, capture_output=True)
    return prefix


def build_project(source: Path, prefix: Path, home: Path, *flags: str) -> Path:
    """Copies the project to `home`, and gives the folder that it is built in."""
    shutil.copytree(source, home / "source")
    configure = ["cmake", "-GNinja", "-S", home / "source", "-B", home / "build", f"-DCMAKE_PREFIX_PATH={prefix}"]
    for command in ([*configure, *flags], ["cmake", "--build", home / "build"]):
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stdout + done.stderr
    return home / "build"


def job_library(name: str) -> Path:
    """One of tests/sdk/cpp/jobs."""
    return BIN.parent / "tests" / "sdk" / "cpp" / f"{name}_job.so"

"""Generates the input, and keeps it in the cache."""

import fcntl
import hashlib
import os
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

GENERATOR = Path(__file__).with_name("generate.cc")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").resolve() / "weir-nexmark"


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def cached(path: Path, make: Callable[[Path], object]) -> Path:
    """Makes a file or folder unless it exists. An interrupted attempt is never taken for it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            with tempfile.TemporaryDirectory(dir=path.parent) as staging:
                make(Path(staging) / path.name)
                (Path(staging) / path.name).rename(path)
            os.sync()  # Keeps the write-back out of the first timing.
    return path


def dataset(events: int, parts: int) -> Path:
    home = CACHE / f"input-{fingerprint(GENERATOR.read_bytes())}"
    generator = cached(
        home / "generate", lambda out: subprocess.run(["g++", "-std=c++20", "-O2", GENERATOR, "-o", out], check=True)
    )
    return cached(
        home / f"{events}x{parts}", lambda out: subprocess.run([generator, str(events), str(parts), out], check=True)
    )


def read_through(data: Path) -> int:
    """Pulls the events into the page cache, and gives their size in bytes."""
    size = 0
    for path in (data / "events").iterdir():
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                size += len(block)
    return size

"""An attached client whose output is watched while its job runs."""

import json
import os
import signal
import subprocess
from collections import Counter
from pathlib import Path
from typing import Any

from tests.support.programs import PATIENCE, WEIR, fold, wait_until


def save(path: Path, text: str) -> None:
    """Replaces the file at once, as a careful editor does."""
    draft = path.with_name(f".{path.name}.draft")
    draft.write_text(text)
    os.replace(draft, path)


def append(path: Path, text: str) -> None:
    with path.open("a") as file:
        file.write(text)


class LiveJob:
    def __init__(self, home: Path, script: str, *flags: object, command: str = "run") -> None:
        home.mkdir(parents=True, exist_ok=True)
        (home / "job.sql").write_text(script)
        self.output = home / "stdout"
        self.errors = home / "stderr"
        arguments = [WEIR, command, "--format=json", *map(str, flags), str(home / "job.sql")]
        with self.output.open("w") as output, self.errors.open("w") as errors:
            self.process = subprocess.Popen(arguments, stdin=subprocess.DEVNULL, stdout=output, stderr=errors, cwd=home)

    def __enter__(self) -> "LiveJob":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()

    def lines(self) -> list[str]:
        """The whole ones. A write that is under way may end inside a character."""
        return [line.decode() for line in self.output.read_bytes().split(b"\n")[:-1]]

    def changes(self) -> list[tuple[Any, ...]]:
        return [(change["op"], *change["row"].values()) for change in map(json.loads, self.lines())]

    def table(self) -> Counter[tuple[Any, ...]]:
        return fold(self.lines())

    def await_table(self, *rows: tuple[Any, ...]) -> None:
        try:
            wait_until(lambda: self.table() == Counter(rows) or self.process.poll() is not None, "the rows")
        finally:
            assert self.table() == Counter(rows), self.errors.read_text()

    def await_warning(self, text: str) -> None:
        wait_until(lambda: text.encode() in self.errors.read_bytes() or self.process.poll() is not None, text)
        assert text in self.errors.read_text(errors="replace")

    def interrupt(self) -> None:
        self.process.send_signal(signal.SIGINT)
        self.process.wait(PATIENCE)

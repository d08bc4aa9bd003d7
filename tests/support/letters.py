"""Reads a `dead-letter.path`."""

import json
from pathlib import Path
from typing import Any

from tests.support.programs import committed_lines

# One crash in the middle of the input, and a restart at another parallelism.
CRASH = ["--set=drill.crash-after-rows=100", "--set=execution.batch-rows=7", "--set=drill.restart-parallelism=3"]


def letters(directory: Path) -> list[Any]:
    return [json.loads(line) for line in committed_lines(directory)]


def values_set_aside(directory: Path, column: str = "id") -> list[Any]:
    return sorted(letter["row"][column] for letter in letters(directory))

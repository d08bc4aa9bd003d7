"""Reads the README and the docs."""

import os
import re
from pathlib import Path

from tests.support.programs import BIN, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)


def blocks(page: Path, *languages: str) -> list[str]:
    return [text for language, text in BLOCK.findall(page.read_text()) if language in languages]


def prose(page: Path) -> str:
    return BLOCK.sub("", page.read_text())


def readers_environment() -> dict[str, str]:
    """With the programs on the PATH."""
    return os.environ | {"PATH": f"{BIN}:{os.environ['PATH']}"}

"""Runs the CLI on a pseudo-terminal, and keeps what a user would see."""

import contextlib
import os
import select
import subprocess
import termios
from collections.abc import Callable
from pathlib import Path

import pyte

from tests.support.programs import PATIENCE, WEIR, wait_until

UP, DOWN, CTRL_C, CTRL_D = "\x1b[A", "\x1b[B", "\x03", "\x04"
# It stands for the right half of a wide character, so that an index into a line is a column.
WIDE = "\0"


class Terminal:
    def __init__(self, home: Path, *arguments: object, columns: int = 140, lines: int = 60) -> None:
        self.screen = pyte.Screen(columns, lines)
        self.stream = pyte.ByteStream(self.screen)
        self.master, slave = os.openpty()
        termios.tcsetwinsize(slave, (lines, columns))
        environment = os.environ | {"TERM": "xterm", "XDG_STATE_HOME": str(home)}
        command = ["setsid", "--ctty", WEIR, *map(str, arguments)]
        self.process = subprocess.Popen(command, stdin=slave, stdout=slave, stderr=slave, env=environment, cwd=home)
        os.close(slave)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self.master)

    def type(self, keys: str) -> None:
        os.write(self.master, keys.encode())

    def cells(self) -> list[str]:
        """The screen's lines, with a character for each column."""
        # Reading fails once the program has ended.
        with contextlib.suppress(OSError):
            for _ in range(16):
                if select.select([self.master], [], [], 0)[0]:
                    self.stream.feed(os.read(self.master, 1 << 14))
        rows = (self.screen.buffer[y] for y in range(self.screen.lines))
        return ["".join(row[x].data[:1] or WIDE for x in range(self.screen.columns)).rstrip() for row in rows]

    def text(self) -> str:
        return "\n".join(self.cells()).replace(WIDE, "").rstrip()

    def await_screen(self, holds: Callable[[str], object]) -> str:
        try:
            return wait_until(lambda: text if holds(text := self.text()) else None, "the screen")
        except TimeoutError as error:
            raise TimeoutError(f"the screen stayed as\n{self.text()}") from error

    def await_text(self, wanted: str) -> str:
        return self.await_screen(lambda text: wanted in text)

    def await_exit(self) -> int:
        self.await_screen(lambda _: self.process.poll() is not None)
        return self.process.wait(PATIENCE)

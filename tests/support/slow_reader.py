"""Makes a `print` sink slow."""

import os
import selectors
import subprocess
import threading
import time
from collections.abc import Iterable
from typing import Any


class SlowReader(threading.Thread):
    """Reads what the processes print, at a number of lines a second until that is set to None."""

    def __init__(self, processes: Iterable[subprocess.Popen[Any]], rate: float | None) -> None:
        super().__init__(daemon=True)
        self.rate = rate
        self.lines = 0
        self.printed = {process.stdout: bytearray() for process in processes if process.stdout}
        self.start()

    def run(self) -> None:
        with selectors.DefaultSelector() as selector:
            for stream, text in self.printed.items():
                selector.register(stream, selectors.EVENT_READ, text)
            while selector.get_map():
                for key, _ in selector.select():
                    chunk = os.read(key.fd, 1024 if self.rate else 1 << 16)
                    if not chunk:
                        selector.unregister(key.fd)
                    key.data.extend(chunk)
                    self.lines += chunk.count(b"\n")
                    if rate := self.rate:
                        time.sleep(chunk.count(b"\n") / rate)

    def ids(self) -> list[int]:
        return sorted(int(line.split(b"[")[1][:-1]) for text in self.printed.values() for line in text.splitlines())

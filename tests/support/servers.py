"""What the modules that start other projects' servers have in common."""

import os
import socket
from pathlib import Path

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "weir"


class ReservedPort:
    """A loopback port that refuses connections, and that the system gives to nobody else. A server may listen on it."""

    def __init__(self) -> None:
        self.socket = socket.socket()
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        self.socket.bind(("127.0.0.1", 0))
        self.number: int = self.socket.getsockname()[1]
        self.address = f"127.0.0.1:{self.number}"

    def __del__(self) -> None:
        self.socket.close()

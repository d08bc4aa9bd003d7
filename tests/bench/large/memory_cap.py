"""A real limit on the memory of one process."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

CGROUPS = Path("/sys/fs/cgroup")


@contextmanager
def memory_cap(limit_mb: int | None) -> Iterator[list[str]]:
    """Makes a cgroup below this process's own, and gives the words that start a command in it. Exits if it may not."""
    if limit_mb is None:
        yield []
        return
    memberships = dict(re.findall(r"^\d+:(.*?):/(.*)", Path("/proc/self/cgroup").read_text(), re.M))
    if "memory" in memberships:
        parent = CGROUPS / "memory" / memberships["memory"]
        limits = {"memory.limit_in_bytes": limit_mb << 20, "memory.swappiness": 0}
    else:
        parent, limits = CGROUPS / memberships[""], {"memory.max": limit_mb << 20, "memory.swap.max": 0}
    group = parent / f"weir-bench-{os.getpid()}"
    with ExitStack() as undo:
        try:
            group.mkdir()
            undo.callback(group.rmdir)
            for name, value in limits.items():
                (group / name).write_text(str(value))
        except OSError as problem:
            sys.exit(
                f"cannot make a cgroup with a limit on memory: {problem}\nUnder systemd, replace --cap with "
                f"--weir 'systemd-run --user --scope -p MemoryMax={limit_mb}M build/release/bin/weir run'"
            )
        yield ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(group / "cgroup.procs")]

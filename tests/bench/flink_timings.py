"""Keeps Flink's timings, so that Weir can be timed again without Flink."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from tests.bench.page import FLINK_TIMINGS, commit, machine
from tests.support.servers import CACHE


@dataclass
class Speed:
    events_per_second: float
    cpu_us_per_event: float | None = None
    rows_out: int | None = None
    # Of a run that was stopped before its end.
    stopped_at_row: int | None = None

    @classmethod
    def of(cls, events: int, wall_s: float, cpu_s: float, rows_out: int | None = None) -> "Speed":
        return cls(round(events / wall_s), round(cpu_s / events * 1e6, 2), rows_out)


class FlinkTimings:
    """A timing holds for one job on one kind of machine. Those of the usual size are kept in the repository."""

    def __init__(self, is_usual: bool, fresh: bool = False) -> None:
        self.path: Path = FLINK_TIMINGS if is_usual else CACHE / FLINK_TIMINGS.name
        self.fresh = fresh
        self.entries: dict[str, Any] = json.loads(self.path.read_text()) if self.path.exists() else {}
        self.commits_used: set[str] = set()

    def find(self, name: str, job: str) -> Speed | None:
        """`job` is a digest of all that Flink is given."""
        entry = self.entries.get(name)
        if self.fresh or not entry or (entry["job"], entry["machine"]) != (job, machine()):
            return None
        self.commits_used.add(entry["commit"])
        return Speed(**entry["speed"])

    def put(self, name: str, job: str, speed: Speed) -> None:
        known = {key: value for key, value in asdict(speed).items() if value is not None}
        self.entries[name] = {"speed": known, "job": job, "commit": commit(), "machine": machine()}
        self.commits_used.add(commit())
        lines = (f"{json.dumps(name)}: {json.dumps(entry)}" for name, entry in self.entries.items())
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self.path.write_text("{\n" + ",\n".join(lines) + "\n}\n")

    def stamp(self) -> str:
        """For the page, of the timings that were found or put."""
        return f"Flink was timed at commit {' and '.join(sorted(self.commits_used))}." if self.commits_used else ""

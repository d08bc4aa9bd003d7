"""What a coordinator spends on a large cluster."""

import re
import subprocess

from tests.bench.page import Run, table
from tests.support.programs import BIN

METHOD = """The coordinator's real state machines and storage code run against workers that answer at once. The job has
five operators joined by all-to-all shuffles, and four state files for each subtask. Times are the coordinator's CPU
time, without gRPC."""
TITLES = ["Workers", "Subtasks", "Start", "A round of heartbeats", "Checkpoint", "Restart", "Memory"]
LINE = r"(\d+) workers, +(\d+) subtasks: start (.*?), heartbeats (.*?), checkpoint (.*?), restart (.*?), (.* MB)"


def main() -> None:
    run = Run.from_command_line(__doc__)
    command = [str(BIN.parent / "test-bin/coordinator_test"), "--gtest_filter=ScaleTest.*"]
    output = subprocess.check_output(command, text=True)
    rows = [(f"{int(workers):,}", f"{int(tasks):,}", *costs) for workers, tasks, *costs in re.findall(LINE, output)]
    assert rows, output
    run.publish("scale", METHOD, table(TITLES, rows))


if __name__ == "__main__":
    main()

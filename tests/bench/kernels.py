"""The hot loops, by Google Benchmark. Flags of that library are passed on, and then the page is left alone."""

import json
import subprocess

from tests.bench.page import Run, table
from tests.support.programs import BIN

METHOD = "Google Benchmark runs the loops that profiles of whole jobs are made of, on batches of 4,096 rows."


def main() -> None:
    arguments, flags = Run.parser(__doc__).parse_known_args()
    run = Run(arguments.scale, arguments.page) if flags else Run.of(arguments)
    command = [str(BIN.parent / "test-bin/kernels"), f"--benchmark_min_time={run.scale / 2}", *flags]
    cases = json.loads(subprocess.check_output([*command, "--benchmark_format=json"]))["benchmarks"]
    rows = [(f"`{case['name']}`", f"{case['items_per_second'] / 1e6:,.1f}") for case in cases]
    run.publish("kernels", METHOD, table(["Loop", "Million rows a second"], rows))


if __name__ == "__main__":
    main()

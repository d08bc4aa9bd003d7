"""Nexmark queries from Kafka to Kafka, on Weir and on Flink with the same broker."""

import argparse
import json
import os
import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.bench.scenarios import script_of
from tests.support.kafka import BOUNDED, Kafka, maven_jars
from tests.support.programs import ROOT, WEIR

CONNECTOR = "org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2"
CASES = [("q1", "at-least-once"), ("q1", "exactly-once"), ("q2", "exactly-once"), ("q11", "exactly-once")]
PARTITIONS = 4
FLINK_JVM = "-Xms3g -Xmx3g -XX:+UseParallelGC -XX:+AlwaysPreTouch -XX:+UseTransparentHugePages"
FLINK_SETTINGS = ["--set", "pipeline.object-reuse=true", "--set", "state.backend.type=hashmap"]
FILE_SOURCE = re.compile(r"WITH \('connector' = 'filesystem', 'path' = '([^']*/events)', 'format' = 'json'\);")
BLACKHOLE = "WITH ('connector' = 'blackhole');"


@dataclass
class Run:
    wall_s: float
    cpu_s: float


class Bench:
    def __init__(self, home: Path, kafka: Kafka, events: int) -> None:
        self.home, self.kafka, self.events = home, kafka, events
        self.inputs: dict[str, str] = {}
        self.flags = ["-p", "2", "--set", "execution.checkpointing.interval=10s"]
        self.flags += ["--set", f"execution.checkpointing.dir=file://{home}/checkpoints"]

    def load(self, directory: str) -> str:
        def messages() -> Iterator[dict[str, object]]:
            parts = [path.open("rb") for path in sorted(Path(directory).iterdir())]
            for number, line in enumerate(line for lines in zip(*parts) for line in lines):
                yield {"value": line.rstrip(), "partition": number % PARTITIONS}

        if directory not in self.inputs:
            self.inputs[directory] = self.kafka.topic(PARTITIONS)
            self.kafka.write_messages(self.inputs[directory], messages())
        return self.inputs[directory]

    def script(self, query: str, guarantee: str, events: int, tuning: dict[str, object]) -> tuple[Path, str]:
        """The job's file, and the topic that it writes."""

        def options(topic: str, more: dict[str, object]) -> str:
            return "WITH" + self.kafka.table("t", "", topic, more).partition("WITH")[2]

        output = self.kafka.topic(PARTITIONS)
        sink = {"sink.delivery-guarantee": guarantee, "sink.transactional-id-prefix": output, **tuning}
        sink["properties.transaction.timeout.ms"] = 600_000
        text = FILE_SOURCE.sub(lambda found: options(self.load(found[1]), BOUNDED), script_of(query, self.home, events))
        (self.home / f"{output}.sql").write_text(text.replace(BLACKHOLE, options(output, sink)))
        return self.home / f"{output}.sql", output

    def count_and_delete(self, topic: str) -> int:
        count = sum(1 for _ in self.kafka.messages(topic))
        admin = self.kafka.admin()
        admin.delete_topics([topic])[topic].result()
        return count

    def weir(self, query: str, guarantee: str) -> tuple[Run, int]:
        """Timed as a whole process."""
        path, output = self.script(query, guarantee, self.events, {})
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        subprocess.run([WEIR, "run", *self.flags, path], check=True)
        after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic() - start
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Run(wall, cpu), self.count_and_delete(output)

    def flink(self, query: str, guarantee: str) -> tuple[Run, int]:
        """Timed by its job alone, after a fifth of the events has warmed the JVM, with batches as large as Weir's."""
        tuning: dict[str, object] = {"properties.batch.size": 524_288, "properties.linger.ms": 5}
        warm_up, _ = self.script(query, guarantee, self.events // 5, tuning)
        path, output = self.script(query, guarantee, self.events, tuning)
        jars = {"FLINK_EXTRA_JARS": str(next(maven_jars("flink-kafka", CONNECTOR).glob("flink-sql-connector-*")))}
        command = [str(ROOT / "tests/flink/flink-sql"), *self.flags, *FLINK_SETTINGS, str(warm_up), str(path)]
        environment = {**os.environ, **jars, "FLINK_JVM_FLAGS": FLINK_JVM}
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=False)
        assert done.returncode == 0, done.stdout
        return Run(**json.loads(done.stdout.splitlines()[-1])), self.count_and_delete(output)

    def report(self, engine: str, run: Run, rows: int) -> None:
        speed, cost = self.events / run.wall_s / 1000, run.cpu_s / self.events * 1e6
        print(f"  {engine}: {speed:,.0f} thousand events a second, {cost:.2f} CPU us an event, {rows:,} rows out")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("queries", nargs="*", help="default: " + " ".join(dict(CASES)))
    parser.add_argument("--events", type=int, default=2_000_000)
    parser.add_argument("--no-flink", action="store_true", help="time Weir alone")
    arguments = parser.parse_args()
    jvm = ["-Xmx1g", "-XX:+UseParallelGC"]
    with tempfile.TemporaryDirectory() as home, Kafka(Path(home) / "kafka", jvm=jvm) as kafka:
        bench = Bench(Path(home), kafka, arguments.events)
        for query, guarantee in CASES:
            if arguments.queries and query not in arguments.queries:
                continue
            print(f"{query}, {guarantee}", flush=True)
            weir, rows = bench.weir(query, guarantee)
            bench.report("Weir", weir, rows)
            if not arguments.no_flink:
                flink, flink_rows = bench.flink(query, guarantee)
                bench.report("Flink", flink, flink_rows)
                assert rows == flink_rows, "the engines disagree"
                print(f"  Flink takes {flink.cpu_s / weir.cpu_s:.1f} times the CPU")


if __name__ == "__main__":
    main()

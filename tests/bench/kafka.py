"""Nexmark queries from Kafka to Kafka, on Weir and on Flink with the same broker."""

import json
import os
import re
import resource
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from tests.bench.flink_timings import FlinkTimings, Speed
from tests.bench.nexmark.engines import FLINK_SQL
from tests.bench.nexmark.events import GENERATOR, fingerprint
from tests.bench.nexmark.suite import EVENTS, insert_script, timed_script
from tests.bench.page import Run, table
from tests.support.kafka import BOUNDED, Kafka, maven_jars
from tests.support.programs import WEIR

CONNECTOR = "org.apache.flink:flink-sql-connector-kafka:5.0.0-2.2"
CASES = [("q1", "at-least-once"), ("q1", "exactly-once"), ("q2", "exactly-once"), ("q11", "exactly-once")]
PARTITIONS = 4
METHOD = f"""Nexmark queries run over {EVENTS:,} JSON events from one topic to another, with {PARTITIONS} partitions and
parallelism 2. Flink 2.2 has its Kafka connector 5.0, heap state and batches as large as Weir's, and is timed warm and
by its job alone. Weir is timed as a whole process. The broker shares the cores, and its CPU time is not counted."""
TITLES = [
    "Query",
    "Rows out",
    "Thousand events a second, Flink and Weir",
    "CPU µs an event, Flink and Weir",
    "Ratio of CPU",
]
FLINK_BATCHES: dict[str, object] = {"properties.batch.size": 524_288, "properties.linger.ms": 5}
FLINK_JVM = "-Xms3g -Xmx3g -XX:+UseParallelGC -XX:+AlwaysPreTouch -XX:+UseTransparentHugePages"
FLINK_SETTINGS = ["--set", "pipeline.object-reuse=true", "--set", "state.backend.type=hashmap"]
FILE_SOURCE = re.compile(r"WITH \('connector' = 'filesystem', 'path' = '([^']*/events)', 'format' = 'json'\);")
BLACKHOLE = "WITH ('connector' = 'blackhole');"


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
        on_files = timed_script(query, events, self.home / "out")
        text = FILE_SOURCE.sub(lambda found: options(self.load(found[1]), BOUNDED), on_files)
        (self.home / f"{output}.sql").write_text(text.replace(BLACKHOLE, options(output, sink)))
        return self.home / f"{output}.sql", output

    def count_and_delete(self, topic: str) -> int:
        count = sum(1 for _ in self.kafka.messages(topic))
        admin = self.kafka.admin()
        admin.delete_topics([topic])[topic].result()
        return count

    def weir(self, query: str, guarantee: str) -> Speed:
        """Timed as a whole process."""
        path, output = self.script(query, guarantee, self.events, {})
        before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
        subprocess.run([WEIR, "run", *self.flags, path], check=True)
        after, wall = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic() - start
        cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        return Speed.of(self.events, wall, cpu, self.count_and_delete(output))

    def flink(self, query: str, guarantee: str) -> Speed:
        """Timed by its job alone, after a fifth of the events has warmed the JVM, with batches as large as Weir's."""
        warm_up, _ = self.script(query, guarantee, self.events // 5, FLINK_BATCHES)
        path, output = self.script(query, guarantee, self.events, FLINK_BATCHES)
        jars = {"FLINK_EXTRA_JARS": str(next(maven_jars("flink-kafka", CONNECTOR).glob("flink-sql-connector-*")))}
        command = [str(FLINK_SQL), *self.flags, *FLINK_SETTINGS, str(warm_up), str(path)]
        environment = {**os.environ, **jars, "FLINK_JVM_FLAGS": FLINK_JVM}
        done = subprocess.run(command, env=environment, stdout=subprocess.PIPE, text=True, check=False)
        assert done.returncode == 0, done.stdout
        return Speed.of(self.events, **json.loads(done.stdout.splitlines()[-1]), rows_out=self.count_and_delete(output))


def flink_job(query: str, events: int) -> str:
    """Changes when a stored timing no longer holds."""
    given = [CONNECTOR, PARTITIONS, FLINK_JVM, FLINK_SETTINGS, FLINK_BATCHES]
    return fingerprint(GENERATOR.read_bytes(), events, insert_script(query, Path(), Path()), given)


def compare(bench: Bench, query: str, guarantee: str, stored: FlinkTimings) -> list[str]:
    name, job = f"kafka {query} {guarantee}", flink_job(query, bench.events)
    if not (flink := stored.find(name, job)):
        flink = bench.flink(query, guarantee)
        stored.put(name, job, flink)
    weir = bench.weir(query, guarantee)
    assert weir.rows_out == flink.rows_out, "the engines disagree"
    assert flink.cpu_us_per_event and weir.cpu_us_per_event
    return [
        f"{query}, {guarantee.replace('-', ' ')}",
        f"{weir.rows_out:,}",
        ", ".join(f"{each.events_per_second / 1000:,.0f}" for each in (flink, weir)),
        ", ".join(f"{each.cpu_us_per_event:.1f}" for each in (flink, weir)),
        f"{flink.cpu_us_per_event / weir.cpu_us_per_event:.1f}",
    ]


def main() -> None:
    parser = Run.parser(__doc__)
    parser.add_argument("queries", nargs="*", help="default: " + " ".join(dict(CASES)))
    parser.add_argument("--fresh", action="store_true", help="time Flink again")
    arguments = parser.parse_args()
    run = Run(arguments.scale, arguments.page) if arguments.queries else Run.of(arguments)
    cases = [case for case in CASES if case[0] in (arguments.queries or dict(CASES))]
    stored = FlinkTimings(run.scale == 1, arguments.fresh)
    jvm = ["-Xmx1g", "-XX:+UseParallelGC"]
    with tempfile.TemporaryDirectory() as home, Kafka(Path(home) / "kafka", jvm=jvm) as kafka:
        bench = Bench(Path(home), kafka, run.scaled(EVENTS))
        rows = [compare(bench, query, guarantee, stored) for query, guarantee in cases]
    run.publish("kafka", METHOD, table(TITLES, rows), stored.stamp())


if __name__ == "__main__":
    main()

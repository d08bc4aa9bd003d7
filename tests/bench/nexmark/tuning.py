"""What makes Flink fast."""

from tests.bench.nexmark.engines import Settings
from tests.bench.page import memory_mb

MINI_BATCH = {
    "table.exec.mini-batch.enabled": "true",
    "table.exec.mini-batch.allow-latency": "2 s",
    "table.exec.mini-batch.size": "50000",
}
TUNINGS: dict[str, Settings] = {
    "plain": {},
    "mini-batch": MINI_BATCH,
    "distinct-split": MINI_BATCH | {"table.optimizer.distinct-agg.split.enabled": "true"},
}
# The tunings that Flink runs a query with, of which the fastest counts. Others run plain.
USUAL_TUNINGS = {
    "q4": ["mini-batch"],
    "q9": ["mini-batch"],
    "q15": ["mini-batch", "distinct-split"],
    "q16": ["mini-batch", "distinct-split"],
    "q17": ["mini-batch"],
    "q18": ["plain", "mini-batch"],
}


def fast_jvm_flags(events_on_heap: int) -> str:
    """The heap is touched before the timing starts, which is slow, so it is only as large as the state needs."""
    heap = min(3072 + events_on_heap // 1000, memory_mb() // 2)
    return f"-Xms{heap}m -Xmx{heap}m -XX:+UseParallelGC -XX:+AlwaysPreTouch -XX:+UseTransparentHugePages"


def usual_tunings(query: str) -> list[str]:
    return USUAL_TUNINGS.get(query, ["plain"])


def fast_settings(backend: str, tuning: str) -> Settings:
    return TUNINGS[tuning] | {
        "state.backend.type": backend,
        "execution.checkpointing.incremental": "true",
        "execution.checkpointing.checkpoints-after-tasks-finish": "false",  # No wait for a final checkpoint.
        "pipeline.object-reuse": "true",
        "taskmanager.memory.managed.size": f"{min(memory_mb() // 6, 8192)}m",
        "taskmanager.memory.network.min": "256m",
        "taskmanager.memory.network.max": "256m",
    }

"""Seeded faults for a cluster of three workers. WEIR_CHAOS_FAULTS sets how many for each seed."""

import os
import random
import signal
import time
from collections import Counter
from collections.abc import Callable

from tests.support.programs import SLOWDOWN, Cluster, Daemon, wait_until

FAULTS = int(os.environ.get("WEIR_CHAOS_FAULTS", "8"))
CLUSTER_OPTIONS: dict[str, object] = {"heartbeat.timeout": f"{600 * min(SLOWDOWN, 5)}ms"}
JOB_OPTIONS: dict[str, object] = {
    # With no pause between checkpoints, nearly every fault meets one.
    "execution.checkpointing.interval": "1ms",
    "restart-strategy.type": "fixed-delay",
    "restart-strategy.fixed-delay.attempts": 10**6,
    "restart-strategy.fixed-delay.delay": "0ms",
}


class Chaos:
    """Starts the workers. A test adds faults of its own to `weights`."""

    def __init__(self, cluster: Cluster, seed: int) -> None:
        self.cluster = cluster
        self.random = random.Random(seed)
        self.workers = {name: self.start(name) for name in "abc"}
        self.weights: dict[Callable[[], None], int] = {
            self.kill_worker: 3,
            self.kill_worker_before_its_commit: 3,
            self.kill_coordinator: 2,
            self.pause_worker: 1,
        }

    def start(self, name: str) -> Daemon:
        return self.cluster.start_worker(name, 1, {"state.memory": "1mb"})

    def kill_worker(self) -> None:
        name = self.random.choice("abc")
        self.workers[name].kill()
        self.workers[name] = self.start(name)

    def pause_worker(self) -> None:
        worker = self.workers[self.random.choice("abc")]
        worker.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: len(self.cluster.ask("workers")) < 3, "the worker to be dropped")
        worker.process.send_signal(signal.SIGCONT)

    def kill_coordinator(self) -> None:
        self.cluster.coordinator.kill()
        self.cluster.start_coordinator()

    def kill_worker_before_its_commit(self) -> None:
        """A frozen coordinator completes no checkpoint, so what is prepared stays so until the worker is dead."""
        name = self.random.choice("abc")
        self.cluster.coordinator.process.send_signal(signal.SIGSTOP)
        time.sleep(self.random.uniform(0, 0.05))
        self.workers[name].kill()
        self.cluster.coordinator.process.send_signal(signal.SIGCONT)
        self.workers[name] = self.start(name)

    def torment(self, job: str, count: int = FAULTS) -> Counter[str]:
        """Strikes each time that the job runs again, and says which faults came."""
        faults: Counter[str] = Counter()
        for _ in range(count):
            self.cluster.await_status(job, lambda status: status["state"] == "RUNNING", "the job to run")
            # The moment is the random part.
            time.sleep(self.random.uniform(0, 0.15))
            fault = self.random.choices(list(self.weights), list(self.weights.values()))[0]
            fault()
            faults[fault.__name__] += 1
        return faults

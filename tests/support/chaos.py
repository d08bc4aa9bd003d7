"""Seeded faults for a cluster of three workers. WEIR_CHAOS_FAULTS sets how many for each seed."""

import itertools
import os
import random
import shutil
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from tests.support.network import Namespaces
from tests.support.programs import PATIENCE, SLOWDOWN, WEIR, Cluster, Daemon, set_flags, wait_until
from tests.support.standbys import StandbyCluster, epoch_led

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

    def __init__(self, cluster: Cluster, seed: int, loses_disks: bool = False) -> None:
        """With `loses_disks`, a worker comes back with an empty one."""
        self.cluster, self.loses_disks = cluster, loses_disks
        self.random = random.Random(seed)
        self.workers = {name: self.start(name) for name in "abc"}
        self.weights: dict[Callable[[], None], int] = {
            self.kill_worker: 3,
            self.kill_worker_before_its_commit: 3,
            self.kill_coordinator: 2,
            self.pause_worker: 1,
        }

    def start(self, name: str) -> Daemon:
        if self.loses_disks:
            shutil.rmtree(self.cluster.home / name, ignore_errors=True)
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

    def choose(self) -> Iterator[Callable[[], None]]:
        """Deals from a shuffled deck, so that no fault stays away for long."""
        while True:
            deck = [fault for fault, weight in self.weights.items() for _ in range(weight)]
            yield from self.random.sample(deck, len(deck))

    def torment(self, job: str, count: int = FAULTS) -> Counter[str]:
        """Strikes each time that the job runs again, and says which faults came."""
        faults: Counter[str] = Counter()
        for fault in itertools.islice(self.choose(), count):
            self.cluster.await_status(job, lambda status: status["state"] == "RUNNING", "the job to run")
            # The moment is the random part.
            time.sleep(self.random.uniform(0, 0.15))
            fault()
            faults[fault.__name__] += 1
        return faults


class StandbyChaos(Chaos):
    """Also strikes at the leader, at etcd and, if the cluster is in namespaces, at the network."""

    cluster: StandbyCluster

    def __init__(self, cluster: StandbyCluster, seed: int) -> None:
        super().__init__(cluster, seed)
        faults = [
            self.kill_worker,
            self.kill_worker_before_its_commit,
            self.pause_worker,
            self.kill_leader,
            self.pause_leader,
            self.restart_etcd,
        ]
        if isinstance(cluster.network, Namespaces):
            self.partition = cluster.network.partition
            faults += [self.cut_off_leader, self.cut_off_worker, self.split_workers]
        self.weights = dict.fromkeys(faults, 1)

    def kill_worker_before_its_commit(self) -> None:
        self.cluster.await_leader()
        super().kill_worker_before_its_commit()

    def kill_leader(self) -> None:
        name = self.cluster.await_leader()
        self.cluster.coordinator.kill()
        self.cluster.start_coordinator(name)
        self.cluster.await_successor()

    def pause_leader(self) -> None:
        """It wakes in the middle of whatever it was doing, while its successor recovers the job or runs it."""
        self.cluster.await_leader()
        leader = self.cluster.coordinator
        leader.process.send_signal(signal.SIGSTOP)
        self.cluster.await_successor()
        time.sleep(self.random.uniform(0, 0.5))
        leader.process.send_signal(signal.SIGCONT)

    def restart_etcd(self) -> None:
        """Half the time, it stays away until the leader has given up."""
        self.cluster.await_leader()
        self.cluster.etcd.kill()
        if self.random.random() < 0.5:
            wait_until(lambda: not epoch_led(self.cluster.coordinator), "the leader to give up")
        self.cluster.etcd.start()

    def cut_off_leader(self) -> None:
        """From all, or from etcd alone, so that it keeps its workers. It still reaches storage."""
        with self.partition(self.cluster.await_leader(), self.random.choice([None, ["etcd"]])):
            self.cluster.await_successor()

    def cut_off_worker(self) -> None:
        with self.partition(self.random.choice("abc")):
            wait_until(lambda: len(self.cluster.ask("workers")) < 3, "the worker to be dropped")

    def split_workers(self) -> None:
        one, other = self.random.sample("abc", 2)
        with self.partition(one, [other]):
            time.sleep(self.random.uniform(0, 0.5))


class Changes:
    """Rescales, upgrades and drains, as faults of a Chaos. Every second one is still under way at the next fault."""

    def __init__(self, chaos: Chaos, job: str, script_of: Callable[[int], str]) -> None:
        """`script_of` gives the job's text for the number of an upgrade."""
        self.chaos, self.job, self.script_of = chaos, job, script_of
        self.counts: Counter[str] = Counter()
        self.under_way: list[subprocess.Popen[str]] = []
        chaos.weights |= dict.fromkeys([self.rescale, self.upgrade, self.drain_worker], 1)

    def rescale(self) -> None:
        now = self.chaos.cluster.ask("status", self.job)["parallelism"]
        self._command("rescale", self.chaos.random.choice([each for each in (1, 2, 3) if each != now]))

    def upgrade(self) -> None:
        path = self.chaos.cluster.home / f"upgrade-{self.counts['upgrade']}.sql"
        path.write_text(self.script_of(self.counts["upgrade"] + 1))
        self._command("upgrade", path)

    def drain_worker(self) -> None:
        name = self.chaos.random.choice("abc")
        self.chaos.workers[name].process.terminate()
        assert self.chaos.workers[name].process.wait(PATIENCE) == 0
        self.chaos.workers[name] = self.chaos.start(name)

    def finish(self) -> None:
        """A command that met a fault may have failed, but must end."""
        while self.under_way:
            command = self.under_way.pop()
            assert command.wait(PATIENCE) in (0, 1), command.communicate()[1]

    def _command(self, name: str, argument: object) -> None:
        self.counts[name] += 1
        cluster = self.chaos.cluster
        if self.counts[name] % 2 == 0:
            words = [WEIR, name, "--coordinator", cluster.address, self.job, str(argument)]
            self.under_way.append(subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True))
            return
        # The fault before may not have been noticed yet, and so spoil the first try.
        self.finish()
        tries = (cluster.run(name, self.job, argument) for _ in range(5))
        assert any(done.returncode == 0 for done in tries), cluster.ask("status", self.job)


class Deploys:
    """What a pipeline of deployments does to a job, as faults of a Chaos. The job leaves one slot for backfills."""

    NAME = "tormented"

    def __init__(self, chaos: Chaos, script_of: Callable[[int], str]) -> None:
        """Starts the job. `script_of` gives its text for the number of a backfill."""
        self.chaos, self.script_of = chaos, script_of
        self.edition = 0
        self.options = JOB_OPTIONS | {
            "execution.checkpointing.externalized-checkpoint-retention": "RETAIN_ON_CANCELLATION"
        }
        self.under_way: list[subprocess.Popen[str]] = []
        self.finish()
        self.job = chaos.cluster.ask("status", self.NAME)["id"]
        chaos.weights = dict.fromkeys([*chaos.weights, self.apply, self.resume, self.kill_backfill, self.backfill], 1)

    def apply(self) -> None:
        """Two at once, of another option."""
        self.finish()
        self.options |= {"execution.checkpointing.timeout": f"{self.chaos.random.randrange(600, 6000)}s"}
        self._begin()
        self._begin()

    def resume(self) -> None:
        """The job ends in the middle of whatever was under way."""
        cluster = self.chaos.cluster
        assert cluster.run("cancel", self.job).returncode == 0
        resumed = cluster.run("resume", self.job)
        # An `apply` may have been quicker.
        assert resumed.returncode == 0 or not cluster.ask("status", self.job)["ended"], resumed.stderr

    def backfill(self) -> None:
        """The next fault meets it in a later round, at the switch, or among its corrections."""
        self.finish()
        self.edition += 1
        command = self._begin()

        def has_read(status: Any) -> bool:
            return command.poll() is not None or not (status["backfill"] or "waiting").startswith("waiting")

        self.chaos.cluster.await_status(self.job, has_read, "the backfill to begin")

    def kill_backfill(self) -> None:
        self.backfill()
        self.chaos.random.choice([self.chaos.kill_worker, self.chaos.kill_coordinator])()

    def finish(self) -> None:
        """Returns once the job runs the latest edition. A command that met a fault may have failed, but must end."""
        while self.under_way:
            self.under_way.pop().communicate(timeout=PATIENCE)
        for _ in range(5):
            wait_until(lambda: len(self.chaos.cluster.ask("workers")) == 3, "the workers")
            command = self._begin()
            errors = self.under_way.pop().communicate(timeout=PATIENCE)[1]
            if command.returncode == 0:
                return
        raise AssertionError(errors)

    def _begin(self) -> subprocess.Popen[str]:
        cluster = self.chaos.cluster
        path = cluster.home / f"edition-{self.edition}.sql"
        if not path.exists():
            path.write_text(self.script_of(self.edition))
        flags = ["--backfill", "--coordinator", cluster.address, "-p", "2", *set_flags(self.options)]
        words = [WEIR, "apply", *flags, self.NAME, str(path)]
        self.under_way.append(subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True))
        return self.under_way[-1]

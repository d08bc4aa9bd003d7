"""A cluster whose three coordinators elect their leader."""

import re
import subprocess
from pathlib import Path

from tests.support.etcd import Etcd
from tests.support.network import Namespaces, Network
from tests.support.programs import SLOWDOWN, Cluster, Daemon, wait_until

SHORT_LEASE: dict[str, object] = {"high-availability.etcd.lease-duration": f"{min(2 * SLOWDOWN, 6)}s"}


def election_options(endpoints: str, storage: object) -> dict[str, object]:
    return {
        "high-availability.type": "etcd",
        "high-availability.etcd.endpoints": endpoints,
        "high-availability.storageDir": storage,
    }


def epoch_led(coordinator: Daemon) -> int:
    """0 unless it believes that it leads."""
    terms = re.findall(r"(no longer )?leading in epoch (\d+)", coordinator.log.read_text())
    return int(terms[-1][1]) if terms and not terms[-1][0] and coordinator.process.poll() is None else 0


class StandbyCluster(Cluster):
    """The coordinators are x, y and z. Each of them, each worker and etcd has a machine of that name."""

    def __init__(self, home: Path, options: dict[str, object] | None = None, network: Network | None = None) -> None:
        self.network = network or Network()
        self.storage = home / "storage"
        self.coordinators: dict[str, Daemon] = {}
        self.daemons = []
        self.etcd = Etcd(home / "etcd", self.network)
        try:
            flags = ["--insecure"] if isinstance(network, Namespaces) else []
            super().__init__(home, {**election_options(self.etcd.url, self.storage), **(options or {})}, flags)
            for name in "yz":
                self.start_coordinator(name)
            self.address = ",".join(daemon.addresses["rpc"] for daemon in self.coordinators.values())
            self.await_leader()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *error: object) -> None:
        try:
            super().__exit__(*error)
        finally:
            self.etcd.kill()

    def start_coordinator(self, name: str = "x") -> Daemon:
        with self.network.on(name) as host:
            address = self.coordinators[name].addresses["rpc"] if name in self.coordinators else f"{host}:0"
            flags = ["--listen", address, "--http", f"{host}:0", *self.flags]
            self.coordinators[name] = self._start("weir-coordinator", name, flags)
        return self.coordinators[name]

    def start_worker(
        self, name: str, slots: int = 1, options: dict[str, object] | None = None, stdout: int = subprocess.DEVNULL
    ) -> Daemon:
        with self.network.on(name) as host:
            return super().start_worker(name, slots, {"worker.host": host, **(options or {})}, stdout)

    def await_leader(self, after: int = 0) -> str:
        """Gives the name of one whose epoch is above `after`. It is `coordinator` and `epoch` from then on."""

        def newest() -> tuple[int, str] | None:
            epoch, name = max((epoch_led(daemon), name) for name, daemon in self.coordinators.items())
            return (epoch, name) if epoch > after else None

        self.epoch, name = wait_until(newest, f"a leader after epoch {after}")
        self.coordinator = self.coordinators[name]
        return name

    def await_successor(self) -> str:
        return self.await_leader(after=self.epoch)

"""A real etcd, of one member."""

import subprocess
from pathlib import Path

from tests.support.network import Network
from tests.support.programs import wait_until
from tests.support.servers import ReservedPort


class Etcd:
    def __init__(self, home: Path, network: Network, certificates: Path | None = None) -> None:
        """With `certificates`, which holds ca.pem, etcd.pem and etcd.key, it speaks TLS and wants a client's too."""
        home.mkdir(parents=True)
        self.data = home / "data"
        self.log = home / "log"
        self.network = network
        with network.on("etcd") as host:
            self.ports = (ReservedPort(), ReservedPort())
        self.url = f"{'https' if certificates else 'http'}://{host}:{self.ports[0].number}"
        peer = f"http://{self.ports[1].address}"
        self.command = [
            "etcd",
            f"--data-dir={self.data}",
            f"--listen-client-urls={self.url}",
            f"--advertise-client-urls={self.url}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=default={peer}",
            # A lone member waits this out before it elects itself.
            "--heartbeat-interval=20",
            "--election-timeout=200",
        ]
        if certificates:
            self.command += [
                "--client-cert-auth",
                f"--trusted-ca-file={certificates}/ca.pem",
                f"--cert-file={certificates}/etcd.pem",
                f"--key-file={certificates}/etcd.key",
            ]
        self.start()

    def start(self) -> None:
        with self.log.open("w") as log, self.network.on("etcd"):
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        try:
            wait_until(self._serves, "etcd to serve")
        except BaseException:
            self.kill()
            raise

    def _serves(self) -> bool:
        assert self.process.poll() is None, self.log.read_text()
        return "ready to serve client requests" in self.log.read_text()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

"""Machines for a test's servers: one loopback for all, or network namespaces that can be cut off from each other."""

import ctypes
import functools
import os
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)


class Network:
    """Loopback."""

    def __enter__(self) -> "Network":
        return self

    def __exit__(self, *_: object) -> None:
        pass

    @contextmanager
    def on(self, machine: str) -> Iterator[str]:
        """What this thread starts meanwhile runs on that machine, whose address it gives."""
        yield "127.0.0.1"


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _this_namespace() -> int:
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


def _enter(namespace: int) -> None:
    _check(LIBC.setns(namespace, CLONE_NEWNET))


def _ip(*commands: str) -> None:
    subprocess.run(["ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


class Namespaces(Network):
    """A router joins the machines, and the thread that enters this runs on it. The host's network is not touched,
    and the namespaces have no names, so they end with their processes."""

    def __enter__(self) -> "Namespaces":
        self.host = _this_namespace()
        self.machines: dict[str, tuple[int, str]] = {}
        _check(LIBC.unshare(CLONE_NEWNET))
        self.router = _this_namespace()
        try:
            Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
            _ip("link set lo up")
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        _enter(self.host)
        for namespace in (self.host, self.router, *(namespace for namespace, _ in self.machines.values())):
            os.close(namespace)

    @contextmanager
    def on(self, machine: str) -> Iterator[str]:
        try:
            if machine not in self.machines:
                self._add(machine)
            namespace, address = self.machines[machine]
            _enter(namespace)
            yield address
        finally:
            _enter(self.router)

    def _add(self, machine: str) -> None:
        number = len(self.machines) + 1
        subnet = f"10.0.{number}"
        _check(LIBC.unshare(CLONE_NEWNET))
        self.machines[machine] = (_this_namespace(), f"{subnet}.2")
        _ip(
            "link set lo up",
            f"link add name eth0 type veth peer name port{number} netns /proc/{os.getpid()}/fd/{self.router}",
            f"address add {subnet}.2/24 dev eth0",
            "link set eth0 up",
            f"route add default via {subnet}.1",
        )
        _enter(self.router)
        _ip(f"address add {subnet}.1/24 dev port{number}", f"link set port{number} up")

    @contextmanager
    def partition(self, machine: str, others: Iterable[str] | None = None) -> Iterator[None]:
        """Drops all packets between the machine and the others, by default all, and tells neither side."""
        near = self.machines[machine][1]
        far = [self.machines[other][1] for other in others or self.machines if other != machine]
        rules = [f"from {a} to {b} blackhole" for address in far for a, b in ((near, address), (address, near))]
        _ip(*(f"rule add {rule}" for rule in rules))
        try:
            yield
        finally:
            _ip(*(f"rule delete {rule}" for rule in rules))


@functools.cache
def can_partition() -> bool:
    try:
        with Namespaces() as network, network.on("probe"):
            return True
    except (OSError, subprocess.CalledProcessError):
        return False

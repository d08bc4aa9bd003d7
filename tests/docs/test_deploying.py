"""docs/deploying.md, and the files in deploy/."""

import contextlib
import os
import re
import shlex
import signal
import subprocess

import pytest
import yaml

from tests.support import s3
from tests.support.manual import blocks, readers_environment
from tests.support.network import Namespaces, can_partition
from tests.support.programs import BIN, PATIENCE, ROOT, Cluster, Daemon, rows_read, sequence_table, wait_until, weir

pytestmark = pytest.mark.skipif(not can_partition(), reason="it needs namespaces")

DEPLOY = ROOT / "deploy"
MACHINES = ["10.0.1.2", "10.0.2.2", "10.0.3.2"]
STEPS = [step for step in blocks(ROOT / "docs/deploying.md", "sh") if step.startswith("# on ")]


class Machines(contextlib.ExitStack):
    """Each has its own network, and sees only its own directory of all that the test has."""

    def __init__(self, home):
        super().__init__()
        self.home = home
        self.daemons = {}
        s3.install()
        self.network = self.enter_context(Namespaces())
        for machine in MACHINES:
            (home / machine).mkdir()
            with self.network.on(machine) as address:
                assert address == machine

    def follow(self, machine, step):
        """Gives what the step prints, unless it starts a daemon."""
        if "scp " in step:
            setup = f'scp() {{ cp "${{@:1:$#-1}}" "{self.home}/${{!#}}.link"; }}; cd {self.home / machine}'
            for other in MACHINES:
                (self.home / f"{other}:.link").symlink_to(other)
        else:
            setup = f"mount --bind {self.home / machine} {self.home}; cd {self.home}"
        command = ["unshare", "--mount", "bash", "-ec", f"{setup}\n{step}\nwait"]
        keys = {"AWS_ACCESS_KEY_ID": s3.ACCESS_KEY, "AWS_SECRET_ACCESS_KEY": s3.SECRET_KEY}
        with self.network.on(machine):
            process = subprocess.Popen(
                command, env=readers_environment() | keys, stdout=subprocess.PIPE, text=True, start_new_session=True
            )
        self.callback(self.kill, process)
        if step.endswith("&\n"):
            self.daemons[machine] = process
            return None
        output = process.communicate(timeout=PATIENCE)[0]
        assert process.returncode == 0
        return output

    @staticmethod
    def kill(process):
        if process.returncode is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class TheirCluster(Cluster):
    """Only asks."""

    def __init__(self):
        self.address = "10.0.1.2:6123"


def test_three_machines_form_a_cluster_and_survive_the_loss_of_one(tmp_path, monkeypatch):
    (tmp_path / "machines").mkdir()
    monkeypatch.setenv("WEIR_CREDENTIALS", str(tmp_path / "machines/10.0.1.2/secrets/client"))
    with Machines(tmp_path / "machines") as machines:
        store = machines.enter_context(s3.S3(tmp_path / "s3"))
        store.client.create_bucket(Bucket="weir")
        machines.enter_context(s3.Gateway(store, lambda _, pass_on: pass_on(), ("10.0.1.1", 9000)))
        cluster = TheirCluster()
        *setting_up, first_job = STEPS
        for step in setting_up:
            for machine in re.findall(r"[\d.]+", step.splitlines()[0]):
                machines.follow(machine, step)
        wait_until(lambda: cluster.run("list").returncode == 0, "the coordinator")
        assert "100000" in machines.follow(MACHINES[0], first_job)

        script = sequence_table("t", None, 2000) + "SELECT id % 1000, COUNT(*) FROM t GROUP BY id % 1000"
        job = cluster.submit(script, 4, {"execution.checkpointing.interval": "200ms"})
        cluster.await_status(job, lambda now: now["checkpoints"]["latest_state_bytes"], "a checkpoint of state")
        machines.kill(machines.daemons[MACHINES[2]])
        subprocess.run(["rm", "-r", machines.home / MACHINES[2] / "data"], check=True)
        machines.follow(MACHINES[2], setting_up[-1])
        status = cluster.await_status(
            job, lambda now: now["restarts"] and now["state"] == "RUNNING" and rows_read(now), "its recovery"
        )
        assert status["restored_checkpoint"] > 0


def starts(command, places, tmp_path):
    """Runs a daemon's command with the test's own paths, until it listens."""
    for theirs, ours in places.items():
        command = [word.replace(theirs, str(ours)) for word in command]
    with Namespaces():
        daemon = Daemon([str(BIN / os.path.basename(command[0])), *command[1:]], tmp_path / "log")
        daemon.stop()
    return daemon.addresses


@pytest.mark.parametrize("daemon", ["coordinator", "worker"])
def test_the_units_start_their_daemons(daemon, tmp_path):
    command = re.search("ExecStart=(.*)", (DEPLOY / f"debian/weir-{daemon}.service").read_text())[1]
    for name, flags in re.findall(r'(\w+)="(.*)"', (DEPLOY / "debian/weir.default").read_text()):
        command = command.replace(f"${name}", flags)
    assert starts(shlex.split(command), {"/etc/weir": DEPLOY / "debian", "/var/lib/weir": tmp_path}, tmp_path)["rpc"]


@pytest.mark.parametrize("manifest", ["coordinators.yaml", "workers.yaml"])
def test_the_manifests_start_their_daemons(manifest, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", "http://127.0.0.1:9")
    assert weir("credentials", tmp_path / "keys").returncode == 0
    config = yaml.safe_load((DEPLOY / "kubernetes/config.yaml").read_text())["data"]
    options = re.sub(r"weir-etcd-\d.weir-etcd", "127.0.0.1", config["weir.yaml"])
    (tmp_path / "weir.yaml").write_text(options.replace("/secrets", f"{tmp_path}/keys/daemon"))
    documents = yaml.safe_load_all((DEPLOY / "kubernetes" / manifest).read_text())
    [pod] = [document["spec"]["template"]["spec"] for document in documents if "template" in document["spec"]]
    places = {
        "/etc/weir": tmp_path,
        "/var/lib/weir": tmp_path / "data",
        "$(POD_IP)": "127.0.0.1",
        "$(WEIR_COORDINATOR)": "127.0.0.1:6123",
    }
    assert starts(pod["containers"][0]["command"], places, tmp_path)["http"].endswith(":8081")

"""Python's stock gRPC client, generated from proto/ alone."""

import subprocess
import sys
from pathlib import Path

from tests.support.programs import ROOT


def generate(home: Path) -> Path:
    protos = sorted((ROOT / "proto").rglob("*.proto"))
    outputs = [f"--python_out={home}", f"--grpc_python_out={home}"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", f"-I{ROOT}/proto", *outputs, *protos], check=True)
    return home

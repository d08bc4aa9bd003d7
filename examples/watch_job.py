"""Lists a cluster's jobs over gRPC, and follows one until it ends.

pip install grpcio-tools
python -m grpc_tools.protoc -I proto --python_out=. --grpc_python_out=. proto/weir/v1/*.proto
PYTHONPATH=. python examples/watch_job.py [--coordinator HOST:PORT] [--credentials DIR] [JOB_ID]
"""

import argparse
from pathlib import Path

import grpc
from weir.v1.coordinator_pb2 import Finding, JobStatus, ListJobsRequest, WatchMetricsRequest
from weir.v1.coordinator_pb2_grpc import CoordinatorStub


def connect(address: str, credentials: Path | None) -> grpc.Channel:
    if credentials is None:
        return grpc.insecure_channel(address)
    authority, key, certificate = ((credentials / name).read_bytes() for name in ("ca.crt", "tls.key", "tls.crt"))
    tls = grpc.ssl_channel_credentials(authority, key, certificate)
    token = grpc.access_token_call_credentials((credentials / "token").read_text().strip())
    # Every daemon's certificate has this name, whatever its host.
    options = [("grpc.ssl_target_name_override", "weir-daemon")]
    return grpc.secure_channel(address, grpc.composite_channel_credentials(tls, token), options)


def main() -> None:
    parser = argparse.ArgumentParser(description="Lists a Weir cluster's jobs, and follows one.")
    parser.add_argument("--coordinator", default="127.0.0.1:6123")
    parser.add_argument("--credentials", type=Path, help="the `monitor` directory that `weir credentials` made")
    parser.add_argument("job_id", nargs="?")
    arguments = parser.parse_args()

    with connect(arguments.coordinator, arguments.credentials) as channel:
        coordinator = CoordinatorStub(channel)
        for job in coordinator.ListJobs(ListJobsRequest()).jobs:
            print(job.id, JobStatus.State.Name(job.state), job.name, flush=True)
        if arguments.job_id is None:
            return
        for job in coordinator.WatchMetrics(WatchMetricsRequest(job_id=arguments.job_id, interval_ms=1000)):
            print(f"{JobStatus.State.Name(job.state)}: {job.rows_read} rows read", flush=True)
            for finding in job.findings:
                print(f"  {Finding.Kind.Name(finding.kind)}: {finding.message}", flush=True)


if __name__ == "__main__":
    main()

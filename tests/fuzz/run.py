"""Runs the fuzzers, from seeds that it takes from the other tests. Their corpora and findings stay in the cache."""

import argparse
import datetime
import io
import json
import os
import re
import struct
import subprocess
import sys
import tarfile
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import fastavro

from tests.sql.conformance.cases import load_cases
from tests.support.programs import ROOT
from tests.support.servers import CACHE

SQL = ROOT / "tests/sql"


def sql_seeds() -> Iterator[bytes]:
    for case in load_cases(SQL, []):
        yield case.script.encode()


def text_seeds(pattern: str) -> Iterator[bytes]:
    for path in sorted((SQL / "data").rglob(pattern)):
        for start in (b"\x00\xf0", b"\x01\x31", b"\x03\x21", b"\x05\xf3", b"\x07\xf1"):
            yield start + path.read_bytes()[:600]


def avro_seeds() -> Iterator[bytes]:
    inner = {"type": "record", "name": "i", "fields": [{"name": "y", "type": "string"}]}
    fields: dict[str, tuple[object, object]] = {
        "id": ("int", 7),
        "name": (["null", "string"], "Ann"),
        "price": ({"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2}, Decimal("1.50")),
        "ratio": ("float", 0.5),
        "paid": ("boolean", True),
        "day": ({"type": "int", "logicalType": "date"}, datetime.date(2024, 1, 5)),
        "at": ({"type": "long", "logicalType": "timestamp-micros"}, 10**15),
        "raw": ({"type": "fixed", "name": "f", "size": 2}, b"ab"),
        "tags": ({"type": "array", "items": "long"}, [1, 2, 3]),
        "inner": (inner, {"y": "z"}),
        "counts": ({"type": "map", "values": ["null", "int"]}, {"a": 1, "b": None}),
        "kind": ({"type": "enum", "name": "e", "symbols": ["A", "B"]}, "B"),
    }
    for names in (list(fields), *(["id", name] for name in list(fields)[1:])):
        schema = {"type": "record", "name": "r", "fields": [{"name": name, "type": fields[name][0]} for name in names]}
        for codec in ("null", "deflate", "snappy", "zstandard", "bzip2", "xz") if len(names) > 2 else ("null",):
            file = io.BytesIO()
            records = [{name: fields[name][1] for name in names}] * 3
            fastavro.writer(file, json.loads(json.dumps(schema)), records, codec, sync_marker=b"0123456789abcdef")
            yield b"\xf1" + file.getvalue()


def frame_seeds() -> Iterator[bytes]:
    batch = struct.pack("<BIB", 1, 2, 0) + struct.pack("<Bqq", 0, 1, 2) + struct.pack("<BBBII", 1, 0, 1, 2, 0) + b"ab"
    for element in range(6):
        yield struct.pack("<HBBI24xQ", 1, 4, element, len(batch), 3) + batch


def checkpoint_seeds() -> Iterator[bytes]:
    for path in (ROOT / "tests/fixtures").glob("savepoints-*.tar.xz"):
        with tarfile.open(path) as archive:
            for member in archive:
                if member.name.endswith("_metadata") and (file := archive.extractfile(member)):
                    stored = file.read()
                    yield from (stored, stored[20:-8])


SEEDS: dict[str, Callable[[], Iterator[bytes]]] = {
    "sql": sql_seeds,
    "csv": lambda: text_seeds("*.csv"),
    "json": lambda: text_seeds("*.json*"),
    "avro": avro_seeds,
    "frame": frame_seeds,
    "checkpoint": checkpoint_seeds,
}


def fuzz(name: str, seconds: int) -> bool:
    home = CACHE / "fuzz" / name
    corpus = home / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(SEEDS[name]()):
        (corpus / f"seed-{number}").write_bytes(seed)
    flags = [f"-max_total_time={seconds}", "-timeout=20", "-rss_limit_mb=4096", f"-artifact_prefix={home}/"]
    command = [ROOT / f"build/fuzz/test-bin/{name}_fuzzer", *flags, corpus, ROOT / "tests/fuzz/inputs" / name]
    with (home / "log").open("w") as log:
        passed = subprocess.run(list(map(str, command)), cwd=SQL, stderr=log, check=False).returncode == 0
    ending = re.findall(r"^(?:Done|SUMMARY|artifact_prefix).*", (home / "log").read_text(errors="replace"), re.M)
    print(f"{name}: {'; '.join(ending)} (see {home}/log)", flush=True)
    return passed


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SEEDS), help=", ".join(SEEDS))
    parser.add_argument("--seconds", type=int, default=600, help="for each")
    arguments = parser.parse_args()
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda name: fuzz(name, arguments.seconds), arguments.names))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())

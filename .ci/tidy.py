"""Runs clang-tidy on all C++, or on that under the paths given, and remembers elsewhere what has passed.

Most of its time goes to third-party headers, so neighbouring files are checked as one translation unit. Those whose
private names clash with an earlier file's are set aside for another.
"""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weir" / "tidy"
INCLUDE_FOLDERS = [ROOT, ROOT / "sdk/cpp", ROOT / "common/plugin"]
GENERATED = ROOT / "build/release/proto"
UNIT_FILES = 40
# The examples are no part of the build.
EXAMPLE_DEFINITIONS = ['-DWEIR_SDK_VERSION=""', '-DWEIR_SOURCE_DIR=""']


@cache
def with_includes(path: Path) -> frozenset[Path]:
    found = {path}
    for name in re.findall(r'^#include [<"](.+\.h)[">]', path.read_text(), re.M):
        for folder in [*INCLUDE_FOLDERS, GENERATED, *([path.parent] if path.parent.name == "examples" else [])]:
            if (folder / name).exists():
                found |= with_includes(folder / name)
    return frozenset(found)


def verdict_of(source: Path) -> Path:
    digest = hashlib.sha256()
    for path in [ROOT / ".clang-tidy", *sorted(with_includes(source))]:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return PASSED / digest.hexdigest()


def definitions_by_source() -> dict[Path, list[str]]:
    commands = json.loads((ROOT / "build/release/compile_commands.json").read_text())
    words = {Path(entry["file"]): shlex.split(entry["command"].replace("-isystem ", "-isystem")) for entry in commands}
    return {source: [word for word in words[source] if word.startswith(("-D", "-isystem"))] for source in words}


def check(sources: list[Path], definitions: dict[Path, list[str]]) -> str:
    """Gives the findings."""
    verdicts = {source: verdict_of(source) for source in sources}
    flags = sorted({flag for source in sources for flag in definitions.get(source, EXAMPLE_DEFINITIONS)})
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as unit:
        unit.write("".join(f'#include "{source}"\n' for source in sources))
        unit.flush()
        includes = [f"-I{folder}" for folder in INCLUDE_FOLDERS]
        compile_flags = ["-std=c++20", "-w", *includes, f"-isystem{GENERATED}", *flags, unit.name]
        syntax = ["clang++-19", "-fsyntax-only", "-ferror-limit=0", *compile_flags]
        compiled = subprocess.run(syntax, capture_output=True, text=True, check=False)
        if compiled.returncode != 0 and len(sources) > 1:
            clashing = set(re.findall(r"^(/[^:]+):\d+:\d+: error", compiled.stderr, re.M))
            aside = [source for source in sources[1:] if str(source) in clashing] or sources[len(sources) // 2 :]
            return check([source for source in sources if source not in aside], definitions) + check(aside, definitions)
        command = ["clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", unit.name, "--"]
        done = subprocess.run([*command, *compile_flags[:-1]], capture_output=True, text=True, check=False)
    faulty = {Path(name) for name in re.findall(r"^(/[^:]+):\d+:\d+: (?:error|note)", done.stdout, re.M)}
    if done.returncode == 0 or (faulty and compiled.returncode == 0):
        for source, verdict in verdicts.items():
            if not faulty & with_includes(source):
                verdict.touch()
    return (done.stdout or done.stderr) if done.returncode != 0 else ""


def main() -> int:
    PASSED.mkdir(parents=True, exist_ok=True)
    names = subprocess.run(["git", "ls-files", "*.cc"], cwd=ROOT, capture_output=True, text=True, check=True).stdout
    by_folder: dict[str, list[Path]] = defaultdict(list)
    for name in names.split():
        if name.startswith(tuple(sys.argv[1:]) or "") and not verdict_of(ROOT / name).exists():
            by_folder[Path(name).parts[0]].append(ROOT / name)
    units = [files[at : at + UNIT_FILES] for files in by_folder.values() for at in range(0, len(files), UNIT_FILES)]
    definitions = definitions_by_source()
    failed = False
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for findings in pool.map(lambda sources: check(sources, definitions), units):
            print(findings, end="", flush=True)
            failed = failed or bool(findings)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())

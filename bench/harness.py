"""What the suites share: starting programs on part of this machine, and Markdown tables."""

import hashlib
import json
import os
import platform
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

BENCH = Path(__file__).resolve().parent
ROOT = BENCH.parent
PROBLEMS = BENCH / "problems"
CORES = sorted(os.sched_getaffinity(0))
NOT_CONVERGED = 3
TIMEOUT_SECONDS = 3600

Settings = Mapping[str, object]
Json = dict[str, Any]


class RunError(Exception):
    """A program failed. The suites print this in the case's row, and go on."""


@dataclass(frozen=True)
class Machine:
    """The part of this machine that a program may use."""

    threads: int = 2
    cores: int = 2
    avx2: bool = False

    def get_pin_command(self) -> list[str]:
        return ["taskset", "-c", ",".join(map(str, CORES[: self.cores]))]

    def get_environment(self) -> dict[str, str]:
        avx2_variants = {
            "PDEC_CPU": "haswell",
            "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
            "OPENBLAS_CORETYPE": "Haswell",
        }
        return {**os.environ, **(avx2_variants if self.avx2 else {})}


TWO_CORES = Machine()
ONE_CORE = Machine(threads=1, cores=1)


@dataclass(frozen=True)
class ProcessResult:
    output: str
    seconds: float
    cpu_seconds: float
    megabytes: float  # peak resident memory

    @property
    def json(self) -> Json:
        return dict(json.loads(self.output.splitlines()[-1]))

    @property
    def error(self) -> float:
        """The largest against `exact` and `reference`. JSON has null for NaN."""
        errors = self.json["errors"].values()
        return max((float("inf" if error is None else error) for error in errors), default=0.0)


def execute(
    command: Sequence[object],
    machine: Machine = TWO_CORES,
    script: str = "",
    timeout: float = TIMEOUT_SECONDS,
) -> ProcessResult:
    """Runs a command in bench/, with `script` as its input."""
    with (
        tempfile.TemporaryFile("w+") as stdin,
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as messages,
    ):
        stdin.write(script)
        stdin.seek(0)
        start_time = time.perf_counter()
        process = subprocess.Popen(
            [*machine.get_pin_command(), *map(str, command)],
            stdin=stdin,
            stdout=output,
            stderr=messages,
            cwd=BENCH,
            env=machine.get_environment(),
        )
        deadline = threading.Timer(timeout, process.kill)
        deadline.daemon = True
        deadline.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        process.returncode = os.waitstatus_to_exitcode(status)
        deadline.cancel()
        output.seek(0)
        messages.seek(0)
        if seconds >= timeout:
            raise RunError(f"stopped after {timeout:.0f} s")
        if process.returncode not in (0, NOT_CONVERGED):
            raise RunError(
                f"exit status {process.returncode}: {extract_error_line(messages.read())}"
            )
        return ProcessResult(
            output.read(), seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
        )


def extract_error_line(messages: str) -> str:
    lines = [line for line in messages.splitlines() if any(map(str.isalpha, line))]
    return next((line for line in lines if "error:" in line.lower()), "".join(lines[:1]))


@dataclass(frozen=True)
class Cache:
    """Results stored in a directory, one file each. Those older than `since` are ignored."""

    directory: Path
    since: float

    def path(self, key: object) -> Path:
        name = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()[:20]
        return self.directory / f"{name}.json"

    def find(self, key: object) -> Json | None:
        path = self.path(key)
        is_valid = path.exists() and path.stat().st_mtime >= self.since
        return dict(json.loads(path.read_text())["result"]) if is_valid else None

    def get_or_measure(self, key: object, measure: Callable[[], Json]) -> Json:
        if (cached := self.find(key)) is not None:
            return cached
        result = measure()
        self.directory.mkdir(parents=True, exist_ok=True)
        temporary = self.path(key).with_suffix(f".{os.getpid()}")
        temporary.write_text(json.dumps({"key": key, "result": result}))
        temporary.replace(self.path(key))
        return result


def format_overrides(settings: Settings) -> list[str]:
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


@dataclass(frozen=True)
class Bench:
    """The command under test, the patterns that select cases, and a directory for their files."""

    pdec: Path
    patterns: Sequence[str]
    scratch: Path
    cache: Cache

    def selects(self, name: str) -> bool:
        return not self.patterns or any(word.lower() in name.lower() for word in self.patterns)

    def directory(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def file(self, text: str) -> Path:
        path = self.directory() / "problem.pde"
        path.write_text(text)
        return path

    def command(self, problem: Path, settings: Settings, threads: int) -> list[object]:
        options = ["--json", "--threads", threads, *format_overrides(settings)]
        return [self.pdec, "run", problem, "-o", self.directory(), *options]

    def solve(
        self, problem: Path, settings: Settings, machine: Machine = TWO_CORES
    ) -> ProcessResult:
        return execute(self.command(problem, settings, machine.threads), machine)

    def peer(self, module: str, request: Settings, machine: Machine = TWO_CORES) -> Json:
        """Runs a module of peers/ in a process of its own. It reads and prints one JSON object."""

        def measure() -> Json:
            completed = execute(
                [sys.executable, "-m", f"peers.{module}"], machine, json.dumps(request)
            )
            return {**completed.json, "megabytes": completed.megabytes}

        source = hashlib.sha256((BENCH / f"peers/{module}.py").read_bytes()).hexdigest()
        key = [module, source, dict(request), repr(machine), describe_hardware()]
        return self.cache.get_or_measure(key, measure)


class Table:
    """Prints each row as it comes, and the heading before the first."""

    def __init__(self, title: str, columns: Sequence[str], note: str = "") -> None:
        self.columns = columns
        self.heading = "\n\n".join(filter(None, [f"\n## {title}", note, self.line(columns)]))
        self.heading += "\n" + "|---" * len(columns) + "|\n"

    def line(self, cells: Iterable[object]) -> str:
        texts = [" ".join(str(cell).replace("|", r"\|").split()) for cell in cells]
        return "| " + " | ".join(texts + [""] * (len(self.columns) - len(texts))) + " |"

    def row(self, *cells: object) -> None:
        print(self.heading + self.line(cells), flush=True)
        self.heading = ""

    @contextmanager
    def case(self, name: str) -> Iterator[Callable[..., None]]:
        """Gives the function that prints this case's row. A failure is printed in its place."""
        try:
            yield lambda *cells: self.row(name, *cells)
        except RunError as failure:
            self.row(name, f"failed: {failure}")


def format_significant(number: float) -> str:
    """Three significant digits."""
    return f"{float(f'{number:.3g}'):g}"


def format_duration(seconds: float) -> str:
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-4 else ("µs", 1e-6)
    return f"{format_significant(seconds / size)} {unit}"


def format_scientific(number: float, digits: int = 2) -> str:
    mantissa, _, exponent = f"{number:.{digits - 1}e}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def format_versions(*packages: str) -> str:
    return ", ".join(f"{package} {metadata.version(package)}" for package in packages)


def read_cpu_info() -> dict[str, str]:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    return {key.strip(): value.strip() for key, _, value in (it.partition(":") for it in lines)}


def list_instruction_sets() -> list[str]:
    flags = read_cpu_info().get("flags", "").split()
    return [name for flag, name in (("avx2", "AVX2"), ("avx512f", "AVX-512")) if flag in flags]


def describe_hardware() -> str:
    info = read_cpu_info()
    processor = info.get("model name", platform.machine())
    if "cpu family" in info:
        processor += f" (family {info['cpu family']}, model {info['model']})"
    kernel = os.environ.get("OPENBLAS_CORETYPE")
    forced = [f"OPENBLAS_CORETYPE={kernel}"] if kernel else []
    return ", ".join([processor, f"{len(CORES)} cores", *list_instruction_sets(), *forced])

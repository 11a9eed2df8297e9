"""Training jobs that pdec and JAX both run, and how their steps are timed."""

import csv
import json
import math
import statistics
import sys
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from harness import (
    PROBLEMS,
    TWO_CORES,
    Bench,
    Json,
    Machine,
    ProcessResult,
    RunError,
    Settings,
    execute,
    list_instruction_sets,
)

REPETITIONS = 5
MIN_STEPS, MAX_STEPS = 3, 10**9

ODE = """use i_pinn
domain x in [0, 1]
field u
diff(u, x, {order}) + u = sin(x)
u = 0 at x = 0
"""
POISSON = """use i_pinn
domain x[{dimensions}] in [0, 1]
field u
laplace(u) + 1 = 0
u = 0 on boundary
"""


@dataclass(frozen=True)
class Workload:
    """I-PINN on a problem of problems/paper, or on `ode` or `poisson`."""

    problem: str = "helmholtz"
    depth: int = 4
    width: int = 32
    points: int = 1024
    edge_points: int = 128  # for each condition
    order: int = 2
    dimensions: int = 2
    precision: str = "f32"
    machine: Machine = TWO_CORES
    changes: Settings = field(default_factory=dict)  # settings that the peer does not support

    def file(self, bench: Bench) -> Path:
        if text := {"ode": ODE, "poisson": POISSON}.get(self.problem):
            return bench.file(text.format(order=self.order, dimensions=self.dimensions))
        return PROBLEMS / f"paper/{self.problem}.pde"

    def settings(self) -> dict[str, object]:
        return {
            "network.depth": self.depth,
            "network.width": self.width,
            "sample.pde": self.points,
            "sample.bc": self.edge_points,
            "sample.ic": self.edge_points,
            "solve.precision": self.precision,
            **self.changes,
        }

    def weight_count(self) -> int:
        """Without the biases."""
        first_layers = 1 if self.changes.get("network.kind") == "mlp" else 3
        outputs = 2 if self.problem == "cavity" else 1
        return self.width * (
            first_layers * self.dimensions + (self.depth - 1) * self.width + outputs
        )

    def gradient_flops(self) -> float:
        """Of the matrix products, forward and back, with the fewest derivative channels."""
        inner, outer = {
            "helmholtz": (4, 4 * self.edge_points),
            "klein_gordon": (4, 4 * self.edge_points),
            "cavity": (8, 12 * self.edge_points),
            "ode": (self.order + 1, 1),
            "poisson": (self.dimensions + 2, self.edge_points),
        }[self.problem]
        hidden = (self.depth - 1) * self.width**2 * (inner * self.points + outer)
        ends = self.weight_count() - (self.depth - 1) * self.width**2
        return 6 * (hidden + ends * (self.points + outer))

    def train(self, bench: Bench, seconds: float) -> ProcessResult:
        return train_for(bench, self.file(bench), self.settings(), seconds, "adam", self.machine)

    def time_with_jax(self, bench: Bench, taylor: bool, seconds: float) -> Json:
        shared = ("problem", "order", "dimensions", "depth", "width", "points", "edge_points")
        request = {name: getattr(self, name) for name in (*shared, "precision")}
        return bench.peer(
            "jax_adam", request | {"taylor": taylor, "seconds": seconds}, self.machine
        )


PAPER = {
    "Helmholtz, 7 x 50": Workload("helmholtz", 7, 50, 128),
    "Klein-Gordon, 7 x 50": Workload("klein_gordon", 7, 50, 128),
    "Cavity, 5 x 30": Workload("cavity", 5, 30, 128),
}


def train_for(
    bench: Bench,
    problem: Path,
    settings: Settings,
    seconds: float,
    optimiser: str = "adam",
    machine: Machine = TWO_CORES,
) -> ProcessResult:
    """Trains for that long, or for a few steps if those take longer."""
    steps = f"{optimiser}.steps"
    completed = bench.solve(
        problem, {**settings, steps: MAX_STEPS, "solve.time_limit": seconds}, machine
    )
    if completed.json["steps"] >= MIN_STEPS:
        return completed
    return bench.solve(problem, {**settings, steps: MIN_STEPS}, machine)


def get_step_seconds(completed: ProcessResult) -> float:
    """The median over a few intervals of the run's history, which excludes the first step."""
    with (Path(completed.json["model"]).parent / "history.csv").open() as file:
        marks = [(int(row["step"]), float(row["seconds"])) for row in csv.DictReader(file)]
    if len(marks) < 2:
        raise RunError(f"it stopped too soon to be timed: {completed.json['stopped']}")
    laps = pairwise(marks[:: max((len(marks) - 1) // REPETITIONS, 1)])
    return statistics.median((end[1] - start[1]) / (end[0] - start[0]) for start, end in laps)


def measure_gemm_rate(bench: Bench, precision: str = "f32", machine: Machine = TWO_CORES) -> float:
    """FLOP/s with OpenBLAS's widest kernel, whichever one the environment names."""
    kernels = {"AVX2": "Haswell", **({} if machine.avx2 else {"AVX-512": "SkylakeX"})}
    usable = [None, *(kernels[name] for name in list_instruction_sets() if name in kernels)]
    return float(
        bench.peer("gemm", {"precision": precision, "kernel": usable[-1]}, machine)["rate"]
    )


def run_library_task(
    bench: Bench,
    task: str,
    path: Path,
    settings: Settings,
    machine: Machine = TWO_CORES,
    **details: object,
) -> Json:
    """Runs a task of library.py, with the libpdec.so that lies beside the command."""
    library = bench.pdec.with_name("libpdec.so")
    if not library.exists():
        raise RunError("libpdec.so is not built")
    model = {
        "library": str(library),
        "path": str(path),
        "overrides": [f"{key}={value}" for key, value in settings.items()],
        "threads": machine.threads,
    }
    request = json.dumps({"task": task, "model": model, "details": details})
    return execute([sys.executable, "-m", "library"], machine, request).json


def measure_first_step(bench: Bench, workload: Workload) -> float:
    arguments = (workload.file(bench), workload.settings(), workload.machine)
    return float(run_library_task(bench, "time_first_step", *arguments)["seconds"])


def format_percentage(fraction: float) -> str:
    return f"{math.floor(fraction * 100)}%"

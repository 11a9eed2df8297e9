"""Reruns the tables of the I-PINN paper, and sets our errors beside the published ones.

The paper is Niu, Guo, Chen, Zhou, Feng and Shi, Neurocomputing 638 (2025) 130167. Each run is kept
in the cache, whichever build made it, so the suite can be stopped and started again.
"""

import argparse
import math
import statistics
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace

from harness import (
    CORES,
    PROBLEMS,
    Bench,
    Json,
    Machine,
    RunError,
    Table,
    execute,
    format_scientific,
)


@dataclass(frozen=True)
class Case:
    problem: str
    bound: float
    k: int | None = None
    depth: int = 7
    width: int = 50
    kind: str = "gated"
    weighting: str = "bounded"
    seed: int = 1

    @property
    def name(self) -> str:
        return " ".join(
            [
                self.problem,
                *([f"k={self.k}"] if self.k else []),
                f"{self.kind} {self.depth}x{self.width} {self.weighting} bound={self.bound:g}",
                f"seed={self.seed}",
            ]
        )

    def settings(self, steps: int) -> dict[str, object]:
        return {
            **({"k": self.k} if self.k else {}),
            "network.kind": self.kind,
            "network.depth": self.depth,
            "network.width": self.width,
            "loss.weighting": self.weighting,
            "loss.bound": self.bound,
            "solve.seed": self.seed,
            "adam.steps": steps,
        }


HELMHOLTZ = Case("helmholtz", 1e2, k=1)
KLEIN_GORDON = Case("klein_gordon", 1e6)
CAVITY = Case("cavity", 50, depth=5, width=30)
EXACT_SOLUTIONS = {"helmholtz": "sin(a1*pi*x)*sin(a2*pi*y)", "klein_gordon": "w"}

METHODS = {
    "PINN": ("mlp", "fixed"),
    "IA-PINN": ("gated", "fixed"),
    "IAW-PINN": ("mlp", "bounded"),
    "I-PINN": ("gated", "bounded"),
}
WIDTHS = (30, 50, 70, 90)

# The published errors: by method, by width in units of 1e-3, by bound in those units, by weighting.
BY_METHOD = {
    "Helmholtz, k = 1": (HELMHOLTZ, (2.68e-1, 2.22e-2, 1.21e-2, 5.26e-3)),
    "Helmholtz, k = 2": (replace(HELMHOLTZ, k=2, bound=1e6), (5.00e-1, 8.43e-2, 1.72, 3.04e-2)),
    "Helmholtz, k = 3": (replace(HELMHOLTZ, k=3, bound=1e6), (2.39e-1, 1.73e-2, 1.90e-1, 4.28e-3)),
    "Helmholtz, k = 4": (replace(HELMHOLTZ, k=4, bound=1e6), (7.09e-1, 3.31e-2, 6.29e-1, 3.80e-3)),
    "Klein-Gordon": (KLEIN_GORDON, (7.21e-2, 1.26e-1, 2.57e-2, 6.70e-3)),
    "Cavity, Re = 100": (CAVITY, (1.47e-1, 1.07e-1, 1.19e-1, 5.12e-2)),
}
BY_WIDTH = {
    "Helmholtz, depth 3": (replace(HELMHOLTZ, depth=3), (11.1, 7.75, 5.36, 4.37)),
    "Helmholtz, depth 5": (replace(HELMHOLTZ, depth=5), (6.74, 6.60, 3.49, 3.77)),
    "Helmholtz, depth 7": (HELMHOLTZ, (7.62, 5.26, 4.30, 3.73)),
    "Klein-Gordon, depth 3": (replace(KLEIN_GORDON, depth=3), (14.3, 10.1, 7.5, 7.3)),
    "Klein-Gordon, depth 5": (replace(KLEIN_GORDON, depth=5), (11.8, 6.8, 6.4, 9.4)),
    "Klein-Gordon, depth 7": (KLEIN_GORDON, (15.3, 6.7, 7.9, 9.0)),
}
BY_BOUND = {
    replace(KLEIN_GORDON, bound=10.0**power): published
    for power, published in enumerate((37.8, 34.4, 9.7, 6.0, 6.0, 5.9, 5.4))
}
BY_WEIGHTING = {
    "`uncertainty`": (replace(HELMHOLTZ, kind="mlp", weighting="uncertainty"), 3.24e-2),
    "`bounded` at 1e3": (replace(HELMHOLTZ, kind="mlp", bound=1e3), 7.15e-3),
}

Errors = dict[Case, float]


def with_method(case: Case, method: str, seed: int) -> Case:
    kind, weighting = METHODS[method]
    return replace(case, kind=kind, weighting=weighting, seed=seed)


def list_cases_by_priority(seeds: list[int]) -> Iterator[Case]:
    """The main table comes first, so that an unfinished run is of the most use."""
    for seed in seeds:
        for case, _ in BY_METHOD.values():
            yield from (with_method(case, method, seed) for method in METHODS)
        if seed == seeds[0]:
            sweeps = [
                *BY_BOUND,
                *(case for case, _ in BY_WEIGHTING.values()),
                *(replace(case, width=width) for width in WIDTHS for case, _ in BY_WIDTH.values()),
            ]
            yield from (replace(case, seed=seed) for case in sweeps)


def measure(bench: Bench, case: Case, steps: int) -> Json:
    machine = Machine(threads=1, cores=len(CORES))
    problem = PROBLEMS / f"paper/{case.problem}.pde"
    command = bench.command(problem, case.settings(steps), machine.threads)
    completed = execute(command, machine, timeout=24 * 3600)
    if completed.json["status"] != "finished":
        raise RunError(completed.json["status"])
    if case.problem not in EXACT_SOLUTIONS:
        return {"error": completed.error}
    columns = ["--expr", "u", "--expr", EXACT_SOLUTIONS[case.problem]]
    evaluate = [
        bench.pdec,
        "eval",
        completed.json["model"],
        "--grid",
        100,
        "--threads",
        1,
        *columns,
    ]
    rows = [line.split(",")[-2:] for line in execute(evaluate, machine).output.splitlines()[1:]]
    actual, expected = ([float(row[column]) for row in rows] for column in (0, 1))
    return {"error": math.dist(actual, expected) / math.hypot(*expected)}


def get_error(bench: Bench, options: argparse.Namespace, case: Case) -> float | None:
    key = ["paper", asdict(case), options.steps]
    result = bench.cache.find(key)
    if not result and not options.cached and bench.selects(case.name):
        try:
            result = bench.cache.get_or_measure(key, lambda: measure(bench, case, options.steps))
            print(f"{case.name}: {format_scientific(result['error'], 3)}", file=sys.stderr)
        except RunError as failure:
            print(f"{case.name}: {failure}", file=sys.stderr)
    return float(result["error"]) if result else None


def print_methods(errors: Errors, seeds: list[int]) -> None:
    table = Table(
        "The four methods",
        ["Problem", "Method", "Paper", "Median", *(f"Seed {seed}" for seed in seeds)],
        "Relative L2 errors on a 100 x 100 grid. The cavity's are of the speed against a converged "
        "solution, which the paper's are not.",
    )
    for name, (case, published) in BY_METHOD.items():
        for method, peer_value in zip(METHODS, published, strict=True):
            pdec_value = [errors.get(with_method(case, method, seed)) for seed in seeds]
            known = [error for error in pdec_value if error is not None]
            figures = [peer_value, statistics.median(known) if known else None, *pdec_value]
            table.row(
                name, method, *("-" if it is None else format_scientific(it, 3) for it in figures)
            )


def print_sweeps(errors: Errors, seed: int) -> None:
    def cell(case: Case, published: float) -> str:
        pdec_value = errors.get(replace(case, seed=seed))
        return f"{'-' if pdec_value is None else format(pdec_value * 1e3, '.1f')} ({published:g})"

    note = f"Errors in units of 1e-3 with seed {seed}, and the paper's in brackets."
    table = Table("I-PINN by size", ["Problem", *(f"Width {width}" for width in WIDTHS)], note)
    for name, (case, row) in BY_WIDTH.items():
        pairs = zip(WIDTHS, row, strict=True)
        table.row(
            name, *(cell(replace(case, width=width), peer_value) for width, peer_value in pairs)
        )
    bounds = [format_scientific(case.bound, 1) for case in BY_BOUND]
    table = Table("I-PINN by bound", ["Bound", *bounds], note)
    table.row("Klein-Gordon, 7 x 50", *(cell(*pair) for pair in BY_BOUND.items()))
    table = Table("With and without a bound", ["Weighting", *BY_WEIGHTING], note)
    table.row("Helmholtz, mlp 7 x 50", *(cell(it, err * 1e3) for it, err in BY_WEIGHTING.values()))


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--seeds", type=int, nargs="+", default=[1, 2, 3], help="the sweeps take the first"
    )
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time, of one thread each")
    parser.add_argument("--steps", type=int, default=40000)
    parser.add_argument("--cached", action="store_true", help="print what is done, and run nothing")


def run(bench: Bench, options: argparse.Namespace) -> bool:
    cases = list(dict.fromkeys(list_cases_by_priority(options.seeds)))
    with ThreadPoolExecutor(options.jobs) as pool:
        actual = list(pool.map(lambda case: get_error(bench, options, case), cases))
    errors = {case: error for case, error in zip(cases, actual, strict=True) if error is not None}
    print_methods(errors, options.seeds)
    print_sweeps(errors, options.seeds[0])
    print(f"\n{len(errors)} of {len(cases)} runs are done, of {options.steps} steps each.")
    return options.cached or all(case in errors for case in cases if bench.selects(case.name))

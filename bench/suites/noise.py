"""Finds a diffusivity from readings with 2% noise, on many draws of that noise.

The true value should lie within three standard errors on at least nine draws in ten.
"""

import argparse
import math
import shutil
import statistics
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module

from harness import (
    CORES,
    PROBLEMS,
    Bench,
    Machine,
    ProcessResult,
    RunError,
    Table,
    format_scientific,
)

STANDARD_ERRORS = 3


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--draws", type=int, default=20)
    parser.add_argument("--jobs", type=int, default=2, help="runs at a time, of one thread each")


def run(bench: Bench, options: argparse.Namespace) -> bool:
    references = import_module("references")  # NumPy and SciPy, which other suites do without

    def run_draw(draw: int) -> ProcessResult | RunError:
        directory = bench.directory()
        problem = directory / "diffusivity.pde"
        shutil.copy(PROBLEMS / "applied" / problem.name, problem)
        references.write(directory / "diffusivity_obs.csv", references.diffusivity_obs(draw))
        try:
            return bench.solve(problem, {}, Machine(threads=1, cores=len(CORES)))
        except RunError as failure:
            return failure

    table = Table(
        "A diffusivity from noisy readings",
        ["Draw", "Status", "D", "Standard error", "Off by, in standard errors", "Seconds"],
        f"200 readings with 2% noise, on one thread. The true value is {references.DIFFUSIVITY}.",
    )
    draws = [draw for draw in range(1, options.draws + 1) if bench.selects(f"draw {draw:02}")]
    z_scores = []
    with ThreadPoolExecutor(options.jobs) as pool:
        for draw, completed in zip(draws, pool.map(run_draw, draws), strict=True):
            if isinstance(completed, RunError):
                table.row(draw, f"failed: {completed}")
                continue
            actual = completed.json["unknowns"]["D"]
            standard_error = completed.json["standard_errors"].get("D") or math.nan
            z_score = (actual - references.DIFFUSIVITY) / standard_error
            figures = [
                format_scientific(actual, 5),
                format_scientific(standard_error),
                f"{z_score:+.2f}",
            ]
            table.row(draw, completed.json["status"], *figures, f"{completed.seconds:.1f}")
            z_scores += (
                [z_score]
                if completed.json["status"] == "converged" and math.isfinite(z_score)
                else []
            )
    covered = sum(abs(z_score) <= STANDARD_ERRORS for z_score in z_scores)
    print(f"\n{covered} of {len(draws)} converged within {STANDARD_ERRORS} standard errors.")
    if z_scores:
        standard_error = math.sqrt(statistics.fmean(z_score**2 for z_score in z_scores))
        print(
            f"The root mean square of the z-scores is {standard_error:.2f}, and should be near 1."
        )
    return 10 * covered >= 9 * len(draws) > 0

"""Measures the CPU time to errors of 1e-3 and 1e-5, beside DeepXDE and Gauss-Newton in JAX.

The cases are named like "burgers patches", "burgers network", "burgers JAX-NG", "burgers DeepXDE".
"""

import argparse

from harness import (
    ONE_CORE,
    PROBLEMS,
    Bench,
    Table,
    format_duration,
    format_scientific,
    format_versions,
)

GOALS = (1e-3, 1e-5)
NAMES = ("helmholtz", "burgers", "kovasznay")
ANSATZES = ("patches", "network")
PEERS = {"JAX-NG": "jax_gauss_newton", "DeepXDE": "deepxde_lbfgs"}


def time_pdec(bench: Bench, name: str, ansatz: str, seed: int) -> list[str]:
    """One run for each goal, with that goal as its tolerance."""
    cells, errors = [], []
    for goal in GOALS:
        settings = {"solve.ansatz": ansatz, "solve.tolerance": goal, "solve.seed": seed}
        settings["solve.time_limit"] = 600  # of wall-clock time, which is not what is measured
        result = bench.solve(PROBLEMS / f"classic/{name}.pde", settings, ONE_CORE)
        cell = format_duration(result.cpu_seconds)
        if result.error > goal:
            cell = f"stops at {format_scientific(result.error)} after {cell}"
        cells.append(cell)
        errors.append(result.error)
    return [*cells, format_scientific(min(errors))]


def time_peer(bench: Bench, name: str, module: str, options: argparse.Namespace) -> list[str]:
    request = {"name": name, "goals": GOALS, "timeout": options.timeout, "seed": options.seed}
    result = bench.peer(module, request, ONE_CORE)
    not_reached = f"not in {result['seconds']:.0f} s"
    cells = [format_duration(seconds) if seconds else not_reached for seconds in result["reached"]]
    return [*cells, format_scientific(result["min_error"])]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--timeout", type=float, default=150, help="CPU seconds for a peer's run")
    parser.add_argument("--seed", type=int, default=1)


def run(bench: Bench, options: argparse.Namespace) -> bool:
    table = Table(
        "Time to an accuracy",
        ["Case", *(f"To {format_scientific(goal, 1)}" for goal in GOALS), "Smallest error"],
        "Relative L2 errors, and CPU time on one core. pdec's time is that of the whole command, "
        "with the goal as `solve.tolerance`. A peer's runs from after its imports until its true "
        f"error first meets the goal. The peers use {format_versions('jax', 'deepxde', 'torch')}.",
    )
    for name in NAMES:
        for solver in (*ANSATZES, *PEERS):
            if not bench.selects(f"{name} {solver}"):
                continue
            with table.case(f"{name.title()}, {solver}") as row:
                if solver in PEERS:
                    row(*time_peer(bench, name, PEERS[solver], options))
                else:
                    row(*time_pdec(bench, name, solver, options.seed))
    return True

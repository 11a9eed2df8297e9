"""Times the engineering jobs beside NGSolve, on one core and at equal error.

NGSolve has a mesh and an order that were chosen by hand for each job. pdec has the loosest
`solve.tolerance`, in steps of a factor of 3, at which its true error is no larger than NGSolve's.
"""

import argparse
import json
import math
import statistics
import sys

from harness import (
    ONE_CORE,
    PROBLEMS,
    Bench,
    Json,
    ProcessResult,
    RunError,
    Table,
    execute,
    format_duration,
    format_scientific,
    format_versions,
)

# The columns of each job's reference table that are compared.
JOBS = {
    "nafems_t4": ["T"],
    "cook_membrane": ["u", "v"],
    "perforated_plate": ["T"],
    "cylinder_scattering": ["re", "im"],
    "dfg_cylinder": ["u", "v", "p"],
    "cavity_re1000": ["u", "v"],
    "conjugate_channel": ["T"],
    "moving_source": ["T"],
    "cantilever_3d": ["u", "w"],
    "heat_sink": ["T"],
}
TOLERANCE_FACTORS = (1000, 300, 100, 30, 10, 3, 1)  # of NGSolve's error


def get_error(summary: Json, name: str) -> float:
    errors = (summary["errors"].get(column) for column in JOBS[name])
    return max(math.inf if error is None else float(error) for error in errors)


def run_ngsolve(name: str) -> ProcessResult:
    request = json.dumps({"name": name, "columns": JOBS[name]})
    return execute([sys.executable, "-m", "peers.ngsolve_jobs"], ONE_CORE, request)


def run_pdec(bench: Bench, name: str, goal: float, timeout: float) -> ProcessResult:
    """The first run that meets `goal`, else the most accurate one within `timeout` seconds."""
    results: list[ProcessResult] = []
    for factor in TOLERANCE_FACTORS:
        remaining = timeout - sum(result.seconds for result in results)
        if results and (
            get_error(results[-1].json, name) <= goal or remaining < results[-1].seconds
        ):
            break
        settings = {"solve.tolerance": f"{factor * goal:.2g}", "solve.time_limit": remaining}
        command = bench.command(PROBLEMS / f"engineering/{name}.pde", settings, threads=1)
        results.append(execute(command, ONE_CORE, timeout=remaining + 5))
    return min(results, key=lambda result: get_error(result.json, name))


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--timeout", type=float, default=18, help="seconds for a job's pdec runs")


def run(bench: Bench, options: argparse.Namespace) -> bool:
    table = Table(
        "Engineering jobs beside NGSolve",
        [
            "Job",
            "pdec's error",
            "NGSolve's",
            "pdec's command",
            "NGSolve's",
            "Ratio",
            "pdec's solve",
            "NGSolve's",
            "Ratio",
        ],
        f"Wall-clock time on one core, beside {format_versions('ngsolve')}. A command is the "
        "whole process: pdec's writes a model, tables, pictures and a report, and NGSolve's starts "
        "Python and writes nothing. A solve includes compiling for pdec, and meshing for NGSolve. "
        "A ratio is pdec's time over NGSolve's.",
    )
    names = [name for name in JOBS if bench.selects(name)]
    run_ngsolve("nafems_t4")  # fills the file cache
    ratios: list[list[float]] = []
    for name in names:
        try:
            peer = run_ngsolve(name)
            goal = get_error(peer.json, name)
            result = run_pdec(bench, name, goal, options.timeout)
        except RunError as failure:
            table.row(name, f"failed: {failure}")
            continue
        error = get_error(result.json, name)
        solve_seconds = result.json["compile_seconds"] + result.json["train_seconds"]
        pairs = [(result.seconds, peer.seconds), (solve_seconds, peer.json["seconds"])]
        cells = [format_scientific(error), format_scientific(goal)]
        for seconds, peer_seconds in pairs:
            ratio = f"{seconds / peer_seconds:.2f}" if error <= goal else "less accurate"
            cells += [format_duration(seconds), format_duration(peer_seconds), ratio]
        table.row(name, *cells)
        if error <= goal:
            ratios.append([seconds / peer_seconds for seconds, peer_seconds in pairs])
    if ratios:
        command, solve = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
        label = f"Geometric mean of {len(ratios)} of {len(names)}"
        table.row(label, "", "", "", "", f"{command:.2f}", "", "", f"{solve:.2f}")
    return 0 < len(ratios) == len(names)

"""Solves the problems of problems/targets.txt, and compares each with its known solution.

PASS: it converged within its error and seconds, or it has no unique solution and was refused.
WRONG: it was called converged, but is off by more than 1e-2 or has no unique solution.
FAIL: anything else.
"""

import argparse
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product

from harness import (
    CORES,
    PROBLEMS,
    Bench,
    Machine,
    ProcessResult,
    RunError,
    Table,
    execute,
    format_scientific,
)

WRONG_ERROR = 1e-2


@dataclass(frozen=True)
class Target:
    name: str
    error: float | None  # None if it must be refused
    seconds: float


def read_targets() -> list[Target]:
    lines = (PROBLEMS / "targets.txt").read_text().splitlines()
    rows = [line.split() for line in lines if line and not line.startswith("#")]
    return [
        Target(name, None if error == "refuse" else float(error), float(seconds))
        for name, error, seconds in rows
    ]


def grade_run(target: Target, completed: ProcessResult, max_seconds: float) -> str:
    status = completed.json["status"]
    if target.error is None:
        wrong, right = status == "converged", status == "not_converged"
    else:
        wrong = status == "converged" and completed.error > WRONG_ERROR
        right = status in ("converged", "finished") and completed.error <= target.error
    return "WRONG" if wrong else "PASS" if right and completed.seconds <= max_seconds else "FAIL"


def run_case(bench: Bench, options: argparse.Namespace, target: Target, seed: int) -> list[object]:
    """The row of one run."""
    settings = {"solve.seed": seed, **dict(text.split("=", 1) for text in options.set)}
    command = bench.command(PROBLEMS / f"{target.name}.pde", settings, options.threads)
    max_seconds = target.seconds * options.slowdown
    try:
        completed = execute(
            command, Machine(options.threads, len(CORES)), timeout=max_seconds + 120
        )
    except RunError as failure:
        return [target.name, seed, "FAIL", failure]
    return [
        target.name,
        seed,
        grade_run(target, completed, max_seconds),
        completed.json["status"],
        format_scientific(completed.error) if completed.json["errors"] else "",
        "refuse" if target.error is None else format_scientific(target.error, 1),
        f"{completed.seconds:.1f}",
        f"{max_seconds:g}",
    ]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seeds", type=int, nargs="+", default=[1])
    parser.add_argument("--threads", type=int, default=2, help="for each run")
    parser.add_argument("--jobs", type=int, default=1, help="runs at a time")
    parser.add_argument("--slowdown", type=float, default=1, help="multiplies the seconds allowed")
    parser.add_argument("--set", action="append", default=[], metavar="K=V", help="as in pdec run")


def run(bench: Bench, options: argparse.Namespace) -> bool:
    table = Table(
        "Problems with known answers",
        ["Problem", "Seed", "Verdict", "Status", "Error", "Target", "Seconds", "Allowed"],
        f"Threads for each run: {options.threads}. Runs at a time: {options.jobs}.",
    )
    targets = [target for target in read_targets() if bench.selects(target.name)]
    verdicts: Counter[object] = Counter()
    with ThreadPoolExecutor(options.jobs) as pool:
        cases = product(targets, options.seeds)
        for row in pool.map(lambda case: run_case(bench, options, *case), cases):
            table.row(*row)
            verdicts[row[2]] += 1
    passed, total = verdicts["PASS"], verdicts.total()
    print(f"\n{passed} of {total} pass, {verdicts['FAIL']} fail, {verdicts['WRONG']} are wrong.")
    return 0 < passed == total

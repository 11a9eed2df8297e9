"""Two MPI ranks beside one, and an estimate for many machines."""

import math
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from features import Section
from features.training import CLASSIC, SMALL, classic_settings
from harness import ONE_CORE, Bench, Settings, Table, execute, format_duration
from workloads import Workload, get_step_seconds, run_library_task

MACHINES = (8, 64)
NETWORKS = {"10 Gb/s": (10e9 / 8, 25e-6), "100 Gb/s": (100e9 / 8, 2e-6)}  # bytes a second, latency

JOBS = {
    "Adam, 7 x 50, 640 points": ("adam", Workload("helmholtz", 7, 50, 128), 500),
    "Adam, 4 x 64, 66,048 points": ("adam", Workload(width=64, points=65536), 6),
    "L-BFGS, 3 x 20, 66,048 points": ("lbfgs", replace(SMALL, points=65536), 11),
    "Gauss-Newton, 3 x 20, 1,536 points": ("gauss_newton", SMALL, 11),
    "Gauss-Newton, 3 x 20, 8,704 points": ("gauss_newton", replace(SMALL, points=8192), 4),
}
SETTINGS = {name: classic_settings(*job) for name, job in JOBS.items()}


def step_on_two_ranks(bench: Bench, settings: Settings) -> float:
    """mpirun refuses root, so root runs the job as `nobody`, in a directory of that user's."""
    with tempfile.TemporaryDirectory(prefix="pdec-ranks-") as name:
        directory = Path(name)
        copies = replace(bench, pdec=Path(shutil.copy(bench.pdec, directory)), scratch=directory)
        command = copies.command(Path(shutil.copy(CLASSIC, directory)), settings, threads=1)
        launch = ["env", "-C", name, f"HOME={name}", "mpirun", "--oversubscribe", "-n", "2"]
        if os.geteuid() == 0:
            for path in (directory, *directory.iterdir()):
                shutil.chown(path, "nobody")
            launch = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", *launch]
        return get_step_seconds(execute([*launch, *command], timeout=120))


def ranks(section: Section) -> None:
    def cells(settings: Settings) -> list[object]:
        one = get_step_seconds(section.bench.solve(CLASSIC, settings, ONE_CORE))
        two = step_on_two_ranks(section.bench, settings)
        return [format_duration(one), format_duration(two), f"{one / two:.2f}"]

    table = Table(
        "Two MPI ranks on this machine",
        ["Job", "Step on one rank", "On two", "Times faster"],
        "Helmholtz, with one thread for each rank.",
    )
    section.fill(table, SETTINGS, cells)


def machines(section: Section) -> None:
    table = Table(
        "An estimate for many machines",
        ["Job", "Machines", "Compute", "Sums", "kB", *(f"Speed-up at {it}" for it in NETWORKS)],
        "For one step. Compute, sums and bytes are measured on the first rank alone, with two "
        "threads. The speed-ups are estimates: each sum goes up and down a binary tree, with 25 µs "
        "a hop at 10 Gb/s and 2 µs at 100 Gb/s.",
    )
    for name, settings in section.select_cases(SETTINGS):
        with table.case(name) as row:
            single_rank = run_library_task(
                section.bench, "simulate_rank", CLASSIC, settings, size=1
            )
            row(1, format_duration(single_rank["seconds"]))
            for size in MACHINES:
                step = run_library_task(
                    section.bench, "simulate_rank", CLASSIC, settings, size=size
                )
                hops = [
                    step["messages"] * latency + step["bytes"] / rate
                    for rate, latency in NETWORKS.values()
                ]
                totals = [step["seconds"] + 2 * math.log2(size) * hop for hop in hops]
                traffic = [f"{step['messages']:.1f}", f"{step['bytes'] / 1e3:,.0f}"]
                speedups = [f"{single_rank['seconds'] / total:.2f}" for total in totals]
                row(size, format_duration(step["seconds"]), *traffic, *speedups)

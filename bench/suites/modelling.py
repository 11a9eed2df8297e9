"""Times each modelling feature of the language on a small and a large input, on one core.

A case is a problem with a size n. Its time is the CPU time of the whole command.
"""

import argparse
import math
import random
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from geometry_files import write_outline, write_tube
from harness import ONE_CORE, Bench, Table, execute, format_duration, format_scientific

LINE = "domain x in [0, 1]\nfield u\n"
SQUARE = "domain x in [0, 1], y in [0, 1]\nfield u\n"
HARMONIC = "field u\nlaplace(u) = 0\nu = x*y on boundary"
FIXED_ENDS = "\nu = 0 on boundary\n"


@dataclass(frozen=True)
class Case:
    size_name: str
    sizes: tuple[int, int]
    format_problem: Callable[[int], str]
    write_inputs: Callable[[Path, int], None] | None = None  # into the problem's directory
    option: str = ""  # of the command, with {n} for the size


def format_pellets(count: int) -> str:
    return f"""shape pellets = union(i in 1..{count}, disk((i - 0.5, 0.5), 0.25))
shape matrix = rect((0, 0), ({count}, 1)) - pellets
domain x in [0, {count}], y in [0, 1]
field T in pellets
field S in matrix
-laplace(T) = 1
laplace(S) = 0
S = 0 on boundary
-dn(T) = 4*(T - S) on interface(pellets, matrix)
dn(T) = 5*dn(S) on interface(pellets, matrix)
"""


def format_scattering(wavenumber: int) -> str:
    return f"""use waves
shape obstacle = disk((0, 0), 0.5)
domain (x, y) in disk((0, 0), 1.5) - obstacle
complex field p
helmholtz(p, {wavenumber}) = 0
p = -exp({wavenumber}i*x) on obstacle
absorbing_second_order(p, {wavenumber}, 1/1.5) = 0 on boundary except obstacle
"""


def format_outputs(count: int) -> str:
    outputs = (
        f"output peak{i} = maximum(u*x^{i}), moment{i} = mean(u*x^{i})\n" for i in range(count // 2)
    )
    return SQUARE + "-laplace(u) = sin(pi*x)*sin(pi*y)" + FIXED_ENDS + "".join(outputs)


def write_conductivity(directory: Path, row_count: int) -> None:
    temperatures = (2 * i / (row_count - 1) - 0.5 for i in range(row_count))
    rows = "".join(f"{value} {math.exp(value)}\n" for value in temperatures)
    (directory / "law.dat").write_text(rows)


def write_source(directory: Path, row_count: int) -> None:
    rows = (f"{1000 * i / (row_count - 1)},{math.exp(i / row_count)}\n" for i in range(row_count))
    (directory / "source.csv").write_text("x [mm],q [kW]\n" + "".join(rows))


def write_readings(directory: Path, row_count: int) -> None:
    """Of a wall with the conductivity exp(u), with noise."""
    rng = random.Random(1)
    positions = (rng.random() for _ in range(row_count))
    rows = (f"{x},{math.log(1 + 4 * x * (1 - x)) + rng.gauss(0, 0.003)}\n" for x in positions)
    (directory / "obs.csv").write_text("x,u\n" + "".join(rows))


def format_fit(declaration: str, conductivity: str) -> str:
    return (
        f'{LINE}unknown {declaration}\ndata obs = "obs.csv"\n'
        f"-div({conductivity}*grad(u)) = 8{FIXED_ENDS}u = obs.u on obs\n"
    )


CASES = {
    "Unknown numbers": Case(
        "rows", (100, 100000), lambda _: format_fit("a = 2, b = 0", "a*exp(b*u)"), write_readings
    ),
    "An unknown function": Case(
        "rows", (100, 100000), lambda _: format_fit("k(s in [0, 0.7]) = 2", "k(u)"), write_readings
    ),
    "Outputs": Case("outputs", (2, 20), format_outputs),
    "Regions and interfaces": Case("pellets", (1, 8), format_pellets),
    "A complex field": Case("wavenumber", (2, 20), format_scattering),
    "Eigenvalues in 1D": Case(
        "modes", (3, 50), lambda n: f"{LINE}eigenvalue l[{n}]\n-u_xx = l*u{FIXED_ENDS}"
    ),
    "Eigenvalues in 2D": Case(
        "modes", (1, 20), lambda n: f"{SQUARE}eigenvalue l[{n}]\n-laplace(u) = l*u{FIXED_ENDS}"
    ),
    "Eigenvalues in 3D": Case(
        "modes",
        (1, 10),
        lambda n: (
            "domain x in [0, 1], y in [0, 1], z in [0, 1]\nfield u\n"
            f"eigenvalue l[{n}]\n-laplace(u) = l*u{FIXED_ENDS}"
        ),
    ),
    "A tabulated law, with `columns`": Case(
        "rows",
        (10, 10000),
        lambda _: (
            f'{LINE}data law = "law.dat" columns (T, k)\n'
            "div(interpolate(law.k, law.T, u)*grad(u)) = 0\nu = x on boundary\n"
        ),
        write_conductivity,
    ),
    "A table with units": Case(
        "rows",
        (10, 10000),
        lambda _: (
            'domain x in [0, 1000 [mm]]\nfield u\ndata source = "source.csv"\n'
            f"-u_xx = interpolate(source.q){FIXED_ENDS}"
        ),
        write_source,
    ),
    "A sweep from a `guess`": Case(
        "values",
        (2, 20),
        lambda _: f"param a = 1\n{LINE}guess u = 4*sin(pi*x)\n-u_xx = a*exp(u){FIXED_ENDS}",
        option="--sweep=a=1:2:{n}",
    ),
    "Bessel functions": Case(
        "wavenumber",
        (2, 20),
        lambda n: (
            f"{SQUARE}laplace(u) + {n}^2*u = 0\nu = bessely(0, {n}*norm((x + 1, y))) on boundary\n"
        ),
    ),
    "Point loads": Case(
        "loads",
        (1, 20),
        lambda n: f"{LINE}-u_xx = sum(i in 1..{n}, delta(x - i/{n + 1})){FIXED_ENDS}",
    ),
    "An imported surface": Case(
        "triangles",
        (1000, 100_000),
        lambda _: f'domain (x, y, z) in import("tube.stl")\n{HARMONIC}',
        write_inputs=write_tube,
    ),
    "An imported surface less a ball": Case(
        "triangles",
        (1000, 100_000),
        lambda _: f'domain (x, y, z) in import("tube.stl") - ball((1, 0, 0.5), 0.3)\n{HARMONIC}',
        write_inputs=write_tube,
    ),
    "A spline outline": Case(
        "vertices",
        (60, 1500),
        lambda _: f'domain (x, y) in spline("outline.dat")\n{HARMONIC}',
        write_inputs=write_outline,
    ),
    "Point sources": Case(
        "sources",
        (1, 4),
        lambda n: (
            f"{SQUARE}-laplace(u) = sum(i in 1..{n}, delta((x, y) - (i/{n + 1}, 0.4))){FIXED_ENDS}"
        ),
    ),
    "An index that depends on x": Case(
        "layers",
        (2, 30),
        lambda n: (
            f"param A = {tuple(range(1, n + 1))}\ndomain x in [0, {n}]\nfield u\n"
            f"-div(A[floor(x) + 1]*grad(u)) = 1{FIXED_ENDS}"
        ),
    ),
}


def measure_case(bench: Bench, case: Case, size: int) -> list[object]:
    problem = bench.file(case.format_problem(size))
    if case.write_inputs:
        case.write_inputs(problem.parent, size)
    options = case.option.format(n=size).split()
    result = execute([*bench.command(problem, {}, ONE_CORE.threads), *options], ONE_CORE)
    summary = result.json
    is_converged = summary["status"] == "converged"
    error = format_scientific(summary["estimated_error"], 1) if is_converged else summary["status"]
    return [f"{size:,}", format_duration(result.cpu_seconds), error]


def add_options(_: argparse.ArgumentParser) -> None:
    pass


def run(bench: Bench, _: argparse.Namespace) -> bool:
    columns = ["CPU time", "Estimated error"]
    table = Table("Modelling features", ["Feature", "Size", "Small", *columns, "Large", *columns])
    for name, case in CASES.items():
        if bench.selects(name):
            with table.case(name) as row:
                small, large = (measure_case(bench, case, size) for size in case.sizes)
                row(case.size_name, *small, *large)
    return True

"""What the language's features cost: shapes, integrals, materials and tables."""

import math
from pathlib import Path

from features import Section
from harness import Bench, Table, execute, format_duration
from workloads import get_step_seconds, train_for

POINTS = 16384
STAR = ", ".join(
    f"({radius * math.cos(math.pi * i / 50):.6f}, {radius * math.sin(math.pi * i / 50):.6f})"
    for i, radius in enumerate((1, 0.7) * 50)
)
HOLES = " - ".join(f"disk(({x}, {y}), 0.3)" for x in range(1, 5) for y in range(1, 5))
SHAPES = {
    "A box": "x in [0, 1], y in [0, 1]",
    "A disk": "(x, y) in disk((0, 0), 1)",
    "A plate with 16 holes": f"(x, y) in rect((0, 0), (5, 5)) - {HOLES}",
    "A star of 100 edges": f"(x, y) in polygon({STAR})",
    "A thin ring": "(x, y) in disk((0, 0), 1) - disk((0, 0), 0.99)",
    "A drilled ball": "(x, y, z) in ball((0, 0, 0), 1) - cylinder((0, 0, -2), (0, 0, 2), 0.3)",
}

LINE, SQUARE = "domain x in [0, 1]\nfield u\n", "domain x in [0, 1], y in [0, 1]\nfield u\n"
TERMS = {
    "None, on a line": LINE + "u_xx = u",
    "A delay": LINE + "u_xx = u(x/2)",
    "An integral with a variable limit": LINE + "u_xx = integral(u(s)*exp(s - x), s, 0, x)",
    "None, on a square": SQUARE + "laplace(u) = u",
    "A normalising integral": SQUARE + "laplace(u) = u\nintegral(u^2) = 1",
    "An integral over the boundary": SQUARE + "laplace(u) = u\nintegral(dn(u) on boundary) = 1",
    "An integral in the equation": SQUARE + "laplace(u) = integral(u^2)",
    "Two materials": SQUARE + "div(if(x < 0.4, 5, 1)*grad(u)) = u",
    "An unknown constant": SQUARE + "unknown k = 1\nlaplace(u) = k*u",
    "A varied parameter": SQUARE + "vary k in [1, 2]\nlaplace(u) = k*u",
}


def shapes(section: Section) -> None:
    def cells(domain: str) -> list[object]:
        problem = section.bench.file(f"domain {domain}\nfield u\nu = 1\nu = 1 on boundary\n")
        settings = {
            "network.depth": 1,
            "network.width": 1,
            "sample.pde": POINTS,
            "sample.bc": POINTS // 4,
        }
        step = get_step_seconds(train_for(section.bench, problem, settings, section.seconds / 2))
        return [format_duration(step), f"{1.25 * POINTS / step / 1e6:.1f}"]

    table = Table(
        "Sampling",
        ["Shape", "Step", "Million points a second"],
        f"Adam on a single neuron, with {POINTS:,} new points inside and {POINTS // 4:,} on the "
        "boundary at each step.",
    )
    section.fill(table, SHAPES, cells)


def terms(section: Section) -> None:
    def cells(text: str) -> list[object]:
        problem = section.bench.file(text + "\nu = 1 on boundary\n")
        settings = {
            "network.depth": 4,
            "network.width": 32,
            "sample.pde": 1024,
        }
        completed = train_for(section.bench, problem, settings, section.seconds / 2)
        return [
            format_duration(completed.json["compile_seconds"]),
            format_duration(get_step_seconds(completed)),
        ]

    table = Table(
        "Integrals and other kinds of term",
        ["Feature", "Compiling", "Step"],
        "Adam on a second-order equation: gated 4 x 32, 1,024 new points a step.",
    )
    section.fill(table, TERMS, cells)


def problem_with_table(bench: Bench, rows: int) -> Path:
    """A fit to obs.csv, which lies beside it."""
    problem = bench.file(SQUARE + 'data obs = "obs.csv"\nu = obs.u on obs\n')
    with problem.with_name("obs.csv").open("w") as file:
        file.write("x,y,u\n")
        positions = ((row / rows, row * math.pi % 1) for row in range(rows))
        file.writelines(f"{x:.9f},{y:.9f},{x * y:.9f}\n" for x, y in positions)
    return problem


def tables(section: Section) -> None:
    def cells(rows: int) -> list[object]:
        problem = problem_with_table(section.bench, rows)
        completed = execute([section.bench.pdec, "check", problem])
        peer_value = section.bench.peer("read_table", {"path": str(problem.with_name("obs.csv"))})
        return [
            format_duration(completed.seconds),
            f"{completed.megabytes:.0f}",
            format_duration(peer_value["seconds"]),
        ]

    table = Table(
        "Tables",
        ["Rows", "`pdec check`", "MB", "`numpy.loadtxt`"],
        "Three columns. pdec's time is that of the whole command, and NumPy's of the one call.",
    )
    section.fill(table, {"100,000": 10**5, "A million": 10**6}, cells)

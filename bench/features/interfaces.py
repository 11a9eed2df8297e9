"""The same jobs through the command, the REPL and the C library."""

from collections.abc import Callable
from functools import cache
from pathlib import Path

from features import Section
from harness import PROBLEMS, ROOT, TWO_CORES, Table, execute, format_duration
from workloads import PAPER, Workload, measure_first_step, run_library_task

HELMHOLTZ = PROBLEMS / "paper/helmholtz.pde"
STEPS = 1000
REPEATS = 50
UNTRAINED = {"adam.steps": 1}


def interfaces(section: Section) -> None:
    bench = section.bench

    def repl(script: str) -> float:
        return execute([bench.pdec, "repl", HELMHOLTZ], script=script).seconds

    def repl_line(line: str, before: str = "") -> float:
        lines = "".join(line.format(n=n / REPEATS) + "\n" for n in range(REPEATS))
        return max(repl(before + lines) - repl(before), 0) / REPEATS

    def library(task: str, path: Path, settings: dict[str, int], **details: object) -> float:
        return float(run_library_task(bench, task, path, settings, TWO_CORES, **details)["seconds"])

    @cache
    def model() -> Path:
        return Path(bench.solve(HELMHOLTZ, UNTRAINED).json["model"])

    def evaluate(expression: str, count: int, calls: int) -> float:
        return library("evaluate", model(), {}, expression=expression, count=count, calls=calls)

    def command(*arguments: object) -> float:
        return execute([bench.pdec, *arguments]).seconds

    def grid(extension: str) -> float:
        return command("eval", model(), "--grid", 1000, "-o", bench.directory() / f"u.{extension}")

    solved = "train adam { steps = 1 }\n:solve\n"
    jobs: dict[str, Callable[[], float]] = {
        "Command: `check`": lambda: command("check", HELMHOLTZ),
        "Command: 1,000 steps, and results": lambda: (
            bench.solve(HELMHOLTZ, {"adam.steps": STEPS}).seconds
        ),
        "Command: `eval` of a million points to .npy": lambda: grid("npy"),
        "Command: `eval` of a million points to .csv": lambda: grid("csv"),
        "Command: `plot`": lambda: command("plot", model(), "-o", bench.directory() / "u.png"),
        "REPL: 1,000 steps": lambda: repl(f"train adam {{ steps = {STEPS} }}\n:solve\n"),
        "REPL: a line that changes a param": lambda: repl_line("param k = {n}"),
        "REPL: a line that differentiates": lambda: repl_line("diff(q*x^{n}, x, 3)"),
        "REPL: a line that reads the solution": lambda: repl_line("u_xx({n}, 0.5)", solved),
        "Library: 1,000 steps": lambda: library("solve", HELMHOLTZ, {"adam.steps": STEPS}),
        "Library: `u` at one point, with ctypes' overhead": lambda: evaluate("u", 1, 2000),
        "Library: `u` at a million points": lambda: evaluate("u", 10**6, 1),
        "Library: `laplace(u)` at 100,000 points": lambda: evaluate("laplace(u)", 10**5, 1),
    }
    table = Table(
        "Through each interface",
        ["Job", "Time"],
        "The paper's Helmholtz problem, gated 7 x 50. A command's time is that of its process.",
    )
    section.fill(table, jobs, lambda job: [format_duration(job())])


def startup(section: Section) -> None:
    table = Table("From loading libpdec to the first step", ["Case", "Time"])
    sizes = {
        f"Helmholtz, {d} x {w}": Workload("helmholtz", d, w, 128) for d, w in ((2, 8), (10, 256))
    }
    section.fill(
        table, PAPER | sizes, lambda it: [format_duration(measure_first_step(section.bench, it))]
    )


def results(section: Section) -> None:
    def cells(problem: Path) -> list[object]:
        directory = str(section.bench.directory())
        completed = run_library_task(
            section.bench, "write_results", problem, UNTRAINED, directory=directory
        )
        return [format_duration(completed["seconds"])]

    problems = {
        "The paper's Helmholtz, 7 x 50": HELMHOLTZ,
        "The paper's cavity, 5 x 30": PROBLEMS / "paper/cavity.pde",
        "A shape with holes, 4 x 32": ROOT / "examples/electrodes.pde",
        "Three dimensions, 4 x 32": section.bench.file(
            "domain (x, y, z) in ball((0, 0, 0), 1)\nfield u\nlaplace(u) = 1\nu = 0 on boundary\n"
        ),
    }
    table = Table(
        "Writing the results", ["Problem", "Time"], "The model, tables, pictures and report."
    )
    section.fill(table, problems, cells)

"""How time and memory grow with the job, and what sharing the cores costs."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from features import Section
from features.language import problem_with_table
from features.training import CLASSIC, SMALL, classic_settings
from harness import ProcessResult, Settings, Table, execute, format_duration
from workloads import PAPER, Workload, get_step_seconds

Job = Callable[[int], tuple[float, float]]  # from a size to seconds and megabytes


def scaling(section: Section) -> None:
    bench = section.bench

    def measure_step(completed: ProcessResult) -> tuple[float, float]:
        return get_step_seconds(completed), completed.megabytes

    def measure_process(completed: ProcessResult) -> tuple[float, float]:
        return completed.seconds, completed.megabytes

    def adam(workload: Workload) -> tuple[float, float]:
        return measure_step(workload.train(bench, section.seconds / 2))

    def second_order(optimiser: str, points: int) -> tuple[float, float]:
        workload = replace(SMALL, points=points * 3 // 4, edge_points=points // 16)
        return measure_step(bench.solve(CLASSIC, classic_settings(optimiser, workload, 6)))

    def long_run(steps: int) -> tuple[float, float]:
        small = Workload(depth=2, width=8, points=64, edge_points=16)
        return measure_process(
            bench.solve(small.file(bench), small.settings() | {"adam.steps": steps})
        )

    def evaluation(points: int) -> tuple[float, float]:
        model = bench.solve(CLASSIC, {"adam.steps": 1}).json["model"]
        options = ["--grid", round(points**0.5), "-o", bench.directory() / "u.npy"]
        return measure_process(execute([bench.pdec, "eval", model, *options]))

    jobs: dict[str, tuple[int, Job]] = {
        "Points in a step of Adam": (100_000, lambda n: adam(Workload(points=n))),
        "Depth in a step of Adam": (4, lambda n: adam(Workload(depth=n))),
        "Dimensions in a step of Adam": (5, lambda n: adam(Workload("poisson", dimensions=n))),
        "Points in a step of L-BFGS": (2048, lambda n: second_order("lbfgs", n)),
        "Points in a step of Gauss-Newton": (2048, lambda n: second_order("gauss_newton", n)),
        "Steps in a run": (5000, long_run),
        "Rows of data in a step of Adam": (
            50_000,
            lambda n: measure_step(bench.solve(problem_with_table(bench, n), {"adam.steps": 6})),
        ),
        "Points in `eval`": (100_000, evaluation),
    }

    def cells(case: tuple[int, Job]) -> list[object]:
        size, job = case
        (small_seconds, small_megabytes), (large_seconds, large_megabytes) = (
            job(size),
            job(10 * size),
        )
        times = [
            format_duration(small_seconds),
            format_duration(large_seconds),
            f"{large_seconds / small_seconds:.1f}",
        ]
        return [f"{size:,}", *times, f"{small_megabytes:.0f}", f"{large_megabytes:.0f}"]

    columns = ["What grows", "From", "Time", "At ten times", "Ratio", "MB", "At ten times"]
    section.fill(Table("Ten times the size", columns), jobs, cells)


def contention(section: Section) -> None:
    def cells(settings: Settings) -> list[object]:
        def train(_: int) -> float:
            return float(section.bench.solve(CLASSIC, settings).json["train_seconds"])

        alone = train(0)
        with ThreadPoolExecutor(2) as pool:
            together = max(pool.map(train, range(2)))
        return [format_duration(alone), format_duration(together), f"{together / alone:.1f}"]

    paper = PAPER["Helmholtz, 7 x 50"].settings() | {"sample.bc": 512}
    jobs = {
        "Adam, 7 x 50": paper | {"adam.steps": round(5000 * section.seconds)},
        "Gauss-Newton, 3 x 20": classic_settings(
            "gauss_newton", SMALL, round(60 * section.seconds)
        ),
    }
    table = Table(
        "Two runs on the same two cores",
        ["Job", "Alone", "The slower of two", "Ratio"],
        "Training time, with two threads each.",
    )
    section.fill(table, jobs, cells)

"""The step of each optimiser, over sizes, orders, dimensions, precisions and instruction sets."""

from dataclasses import replace

from features import Section
from harness import (
    ONE_CORE,
    PROBLEMS,
    Machine,
    Table,
    format_duration,
    format_versions,
    list_instruction_sets,
)
from workloads import (
    PAPER,
    Workload,
    format_percentage,
    get_step_seconds,
    measure_gemm_rate,
    train_for,
)

CLASSIC = PROBLEMS / "classic/helmholtz.pde"
MAX_PEER_POINTS = 100_000  # JAX holds every layer of every point at once

ADAM = {
    "The base case": Workload(),
    "Depth 2": Workload(depth=2),
    "Depth 10": Workload(depth=10),
    "Width 8": Workload(width=8),
    "Width 256": Workload(width=256),
    "64 points": Workload(points=64, edge_points=16),
    "16,384 points": Workload(points=16384),
    "A million points": Workload(points=10**6),
    **{f"Order {n}, one dimension": Workload("ode", order=n, dimensions=1) for n in (1, 4, 6)},
    **{f"{n} dimensions": Workload("poisson", dimensions=n) for n in (3, 10, 50)},
    "float64": Workload(precision="f64"),
    "One thread": Workload(machine=ONE_CORE),
    "mlp": Workload(changes={"network.kind": "mlp"}),
    "sin": Workload(changes={"network.activation": "sin"}),
    "swish": Workload(changes={"network.activation": "swish"}),
    "Gradient weighting": Workload(changes={"loss.weighting": "gradient"}),
}
AVX2_CASES = {
    f"AVX2, {name}": replace(workload, machine=Machine(avx2=True))
    for name, workload in {
        "the base case": Workload(),
        "the paper's": PAPER["Helmholtz, 7 x 50"],
    }.items()
}


def adam(section: Section) -> None:
    def cells(workload: Workload) -> list[object]:
        completed = workload.train(section.bench, section.seconds)
        pdec_value, rate = (
            get_step_seconds(completed),
            measure_gemm_rate(section.bench, workload.precision, workload.machine),
        )
        utilisation = workload.gradient_flops() / pdec_value / rate
        peer_cells = ["", ""]
        if not workload.changes and workload.points <= MAX_PEER_POINTS:
            peer_value = workload.time_with_jax(section.bench, True, section.seconds)[
                "step_seconds"
            ]
            peer_cells = [format_duration(peer_value), f"{peer_value / pdec_value:.1f}"]
        compiled = format_duration(completed.json["compile_seconds"])
        return [
            compiled,
            f"{completed.megabytes:.0f}",
            format_duration(pdec_value),
            format_percentage(utilisation),
            *peer_cells,
        ]

    table = Table(
        "Adam",
        ["Case", "Compiling", "MB", "Step", "Of gemm", "JAX's step", "Times faster"],
        "The base case is I-PINN on Helmholtz: gated 4 x 32, tanh, float32, 1,024 + 4 x 128 new "
        f"points a step, two threads. The peer is Taylor mode in {format_versions('jax')}.",
    )
    section.fill(table, ADAM | (AVX2_CASES if "AVX-512" in list_instruction_sets() else {}), cells)


def classic_settings(optimiser: str, workload: Workload, steps: int = 1) -> dict[str, object]:
    """For CLASSIC, whose one condition has the points of four edges."""
    return workload.settings() | {
        "sample.bc": 4 * workload.edge_points,
        "loss.weighting": "fixed",
        f"{optimiser}.steps": steps,
    }


def newton_flops(workload: Workload) -> float:
    """The Jacobian, the Gram matrix of its smaller side, and the Cholesky factor."""
    min_size, max_size = sorted(
        (workload.points + 4 * workload.edge_points, workload.weight_count())
    )
    return workload.gradient_flops() + min_size**2 * max_size + min_size**3 / 3


SMALL = Workload(depth=3, width=20, precision="f64")
SECOND_ORDER = {
    "L-BFGS, 3 x 20, 1,536 points": ("lbfgs", SMALL),
    "L-BFGS, 4 x 64, 16,896 points": ("lbfgs", Workload(width=64, points=16384, precision="f64")),
    "Gauss-Newton, 2 x 8, 128 points": (
        "gauss_newton",
        replace(SMALL, depth=2, width=8, points=64, edge_points=16),
    ),
    "Gauss-Newton, 3 x 20, 1,536 points": ("gauss_newton", SMALL),
    "Gauss-Newton, the same on one thread": ("gauss_newton", replace(SMALL, machine=ONE_CORE)),
    "Gauss-Newton, 4 x 32, 4,608 points": ("gauss_newton", Workload(points=4096, precision="f64")),
}


def optimisers(section: Section) -> None:
    def cells(case: tuple[str, Workload]) -> list[object]:
        optimiser, workload = case
        settings, seconds = classic_settings(optimiser, workload), 2 * section.seconds
        completed = train_for(
            section.bench, CLASSIC, settings, seconds, optimiser, workload.machine
        )
        flops = workload.gradient_flops() if optimiser == "lbfgs" else newton_flops(workload)
        step, rate = (
            get_step_seconds(completed),
            measure_gemm_rate(section.bench, "f64", workload.machine),
        )
        compiled = format_duration(completed.json["compile_seconds"])
        return [
            compiled,
            f"{completed.megabytes:.0f}",
            format_duration(step),
            format_percentage(flops / step / rate),
        ]

    table = Table(
        "L-BFGS and Gauss-Newton",
        ["Case", "Compiling", "MB", "Step", "Of gemm"],
        "Helmholtz in float64. The percentage counts one gradient for a step of L-BFGS, and for "
        "Gauss-Newton one Jacobian, Gram matrix and Cholesky factor.",
    )
    section.fill(table, SECOND_ORDER, cells)


def gemm(section: Section) -> None:
    def cells(machine: Machine) -> list[object]:
        return [
            f"{measure_gemm_rate(section.bench, it, machine) / 1e9:.0f}" for it in ("f32", "f64")
        ]

    table = Table(
        "The gemm rate",
        ["Case", "float32", "float64"],
        f"GFLOP/s of the OpenBLAS in {format_versions('numpy')}, with its widest kernel.",
    )
    machines = {"Two threads": Machine(), "One thread": ONE_CORE}
    avx2_variants = {"AVX2": Machine(avx2=True)} if "AVX-512" in list_instruction_sets() else {}
    section.fill(table, machines | avx2_variants, cells)

"""Times the Adam step beside the fastest of our JAX programs."""

import argparse
from dataclasses import replace

from harness import Bench, Table, format_duration, format_versions
from workloads import (
    PAPER,
    Workload,
    format_percentage,
    get_step_seconds,
    measure_first_step,
    measure_gemm_rate,
)

SIZES = {
    "Helmholtz, 3 x 20": Workload("helmholtz", 3, 20, 128),
    "Helmholtz, 5 x 37": Workload("helmholtz", 5, 37, 128),
    "Helmholtz, 4 x 128, 4,096 points": Workload("helmholtz", 4, 128, 4096),
}
FORMS = {"Taylor mode": True, "nested jvp": False}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seconds", type=float, default=1, help="of timed steps for each case")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--jvp", action="store_true", help="try nested jvps too, and keep the best")


def run(bench: Bench, options: argparse.Namespace) -> bool:
    steps = Table(
        "The Adam step",
        ["Case", "pdec", "JAX", "JAX's form", "Times faster", "Of the gemm rate"],
        f"I-PINN in float32, with 128 new points for each term. Threads: {options.threads}. "
        f"The median of five intervals, without compiling. "
        f"The peer is {format_versions('jax', 'optax')}.",
    )
    starts = []
    for name, workload in (PAPER | SIZES).items():
        if not bench.selects(name):
            continue
        machine = replace(workload.machine, threads=options.threads, cores=options.threads)
        workload = replace(workload, machine=machine)
        with steps.case(name) as row:
            completed = workload.train(bench, options.seconds)
            forms = [form for form, taylor in FORMS.items() if taylor or options.jvp]
            peers = {it: workload.time_with_jax(bench, FORMS[it], options.seconds) for it in forms}
            form, peer = min(peers.items(), key=lambda pair: pair[1]["step_seconds"])
            pdec_value, peer_value = get_step_seconds(completed), peer["step_seconds"]
            utilisation = (
                workload.gradient_flops() / pdec_value / measure_gemm_rate(bench, machine=machine)
            )
            row(
                format_duration(pdec_value),
                format_duration(peer_value),
                form,
                f"{peer_value / pdec_value:.1f}",
                format_percentage(utilisation),
            )
            firsts = (measure_first_step(bench, workload), peer["first_step_seconds"])
            peaks = (
                f"{megabytes:.0f} MB" for megabytes in (completed.megabytes, peer["megabytes"])
            )
            starts.append([name, *map(format_duration, firsts), *peaks])
    table = Table(
        "Starting, and memory",
        ["Case", "pdec's first step", "JAX's first step", "pdec's peak", "JAX's peak"],
        "pdec's time runs from before libpdec is loaded, and JAX's from after its imports. "
        "pdec's memory is that of the whole command, results included.",
    )
    for start in starts:
        table.row(*start)
    return True

"""Times compiled models beside the same networks, with the same weights, under JAX's jit.

One point is timed through ctypes, whose cost is included.
"""

import argparse
import json
import sys
from pathlib import Path

from harness import (
    Bench,
    Machine,
    Table,
    execute,
    format_duration,
    format_significant,
    format_versions,
)

POINTS = 1_000_000

PROBLEM = """
domain x in [0, 1], y in [0, 1]
field u
laplace(u) = 1
u = 0 on boundary
train adam { steps = 20 }
"""

# Each network, and whether its gradient is evaluated too.
CASES = [
    (("gated", 3, 20, "tanh"), False),
    (("gated", 3, 20, "tanh"), True),
    (("mlp", 3, 20, "tanh"), False),
    (("gated", 3, 20, "sin"), False),
    (("gated", 7, 50, "tanh"), False),
]


def compile_model(bench: Bench, network: tuple[object, ...], machine: Machine) -> dict[str, str]:
    keys = ("network.kind", "network.depth", "network.width", "network.activation")
    solved = bench.solve(bench.file(PROBLEM), dict(zip(keys, network, strict=True)), machine)
    model = Path(solved.json["model"])
    library = model.with_name("libmodel.so")
    execute([bench.pdec, "compile", model, "-o", library], machine)
    return {"model": str(model), "library": str(library)}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--avx2", action="store_true", help="keep both programs to AVX2")


def run(bench: Bench, options: argparse.Namespace) -> bool:
    machine = Machine(options.cores, options.cores, options.avx2)
    columns = ["Network", "pdec", "JAX, float64", "Ratio", "JAX, float32", "One point"]
    note = f"A million points. pdec computes in float64. {format_versions('jax')}."
    table = Table("Compiled models", columns, note)
    for network, with_gradient in CASES:
        name = "{} {} x {} {}".format(*network) + ", with gradient" * with_gradient
        if not bench.selects(name):
            continue
        with table.case(name) as row:
            request = {"count": POINTS, "with_gradient": with_gradient}
            script = json.dumps(compile_model(bench, network, machine) | request)
            seconds = execute([sys.executable, "-m", "peers.model_eval"], machine, script).json
            ratio = seconds["float64"] / seconds["pdec"]
            cells = [format_duration(seconds[key]) for key in ("pdec", "float64", "float32", "one")]
            row(*cells[:2], format_significant(ratio), *cells[2:])
    return True

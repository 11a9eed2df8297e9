"""Times the Python package: its import, evaluation beside the C library, and a sweep.

It uses python/ and libpdec.so of the command's build directory, so configure that with PDEC_PYTHON.
"""

import argparse
import json
import sys

from harness import ONE_CORE, Bench, Table, execute, format_duration


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--sweep", type=int, default=100, help="the number of values")


def run(bench: Bench, options: argparse.Namespace) -> bool:
    request = {"build_directory": str(bench.pdec.parent), "sweep_count": options.sweep}
    result = execute([sys.executable, "-m", "python_package"], ONE_CORE, json.dumps(request))
    table = Table(
        "The Python package",
        ["Job", "CPU time"],
        "One thread, on a patch solution of Laplace's equation on a square.",
    )
    for name, seconds in result.json.items():
        table.row(name, format_duration(seconds))
    return True

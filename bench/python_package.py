"""The measurements of the python suite, in a process of their own."""

import ctypes
import importlib
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

from library import Model
from peers import serve

POINT_COUNT = 10**6
PLATE = """param h = 2
domain x in [0, 1], y in [0, 1]
field T
laplace(T) = 0
T = sin(pi*x) on y = 0
T = 0 on x = 0 or x = 1
dn(T) = -h*T on y = 1
"""


def measure_seconds(call: Callable[[], object], number: int = 1) -> float:
    return min(timeit.repeat(call, timer=time.process_time, number=number, repeat=9)) / number


def measure(build_directory: str, sweep_count: int) -> dict[str, float]:
    sys.path.insert(0, f"{build_directory}/python")
    start_time = time.process_time()
    pdec = importlib.import_module("pdec")
    times = {"`import pdec`, after NumPy": time.process_time() - start_time}

    problem = pdec.Problem(PLATE)
    solution = problem.solve(threads=1)
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "model.safetensors"
        solution.save(path)
        model = Model(f"{build_directory}/libpdec.so", str(path), [], threads=1)
    points, values = np.random.default_rng(1).random((POINT_COUNT, 2)), np.empty(POINT_COUNT)
    x, y = points.T.copy()
    arrays = [ctypes.c_void_p(array.ctypes.data) for array in (points, values)]
    arguments = [model.handle, b"T", ctypes.c_size_t(POINT_COUNT), *arrays]
    times["A million points, `pdec_evaluate` in C"] = measure_seconds(
        lambda: model.call_checked("evaluate", ctypes.c_bool, *arguments)
    )
    times["A million points, `eval`"] = measure_seconds(lambda: solution.eval("T", x=x, y=y))
    times["One point, `eval`"] = measure_seconds(lambda: solution.eval("T", x=0.3, y=0.4), 5000)

    start_time, compile_seconds = time.process_time(), 0.0
    for h in np.linspace(1, 10, sweep_count):
        solution = problem.solve(params={"h": h}, init=solution, threads=1)
        compile_seconds += solution.summary["compile_seconds"]
    times[f"A sweep of {sweep_count} values of a param"] = time.process_time() - start_time
    times["Of that, compiling (wall clock)"] = compile_seconds
    return times


if __name__ == "__main__":
    serve(measure)

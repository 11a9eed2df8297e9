"""The Python package, against known solutions."""

import math
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest

import pdec

matplotlib.use("agg")

SINE = """param k = 1
domain x in [0, 1]
field u
exact u = sin(k*x)
u_xx + k^2*u = 0
u = sin(k*x) on boundary
output area = integral(u)
"""
DISK = """domain (x, y) in disk((0, 0), 1)
field u
laplace(u) = 0
u = x*y on boundary
solve { tolerance = 1e-5 }
"""
DECAY = """time t in [0, 2]
field c
unknown k = 1
c_t = -k*c
c = obs.c on obs
"""
ENDLESS = SINE + "train adam { steps = 1000000000 }\n"
TIMES = np.linspace(0, 2, 21)


@pytest.fixture(scope="module")
def disk():
    return pdec.solve(DISK, threads=2)


def test_a_solution_has_its_summary():
    solution = pdec.solve(SINE, params={"k": np.float64(2)}, settings={"solve.tolerance": 1e-7})
    assert solution.status == "converged"
    assert solution.estimated_error < 1e-6
    assert solution.errors["u"] < 1e-6
    assert solution.outputs == {"area": pytest.approx((1 - math.cos(2)) / 2)}
    assert solution.fields == ("u",)
    assert solution.coordinates == (pdec.Coordinate("x", 0, 1, True),)
    assert solution.eval("u", x=0.5) == pytest.approx(math.sin(1), abs=1e-6)
    assert str(solution).startswith("converged")


def test_eval_broadcasts_and_adds_component_axes(disk):
    x, y = np.linspace(-0.5, 0.5, 8)[::2, None], np.array([0, 1, 2], np.float32) / 4
    np.testing.assert_allclose(disk.eval("u", x=x, y=y), x * y, atol=1e-4)
    gradient = np.stack(np.broadcast_arrays(y, x), axis=-1)
    np.testing.assert_allclose(disk.eval("grad(u)", x=x, y=y), gradient, atol=1e-3)
    np.testing.assert_array_equal(disk.eval("((1, 2), (3, x))", x=[0.5], y=0), [[[1, 2], [3, 0.5]]])
    assert disk.eval("u", x=[], y=0).shape == (0,)
    assert disk.eval("integral(1)") == pytest.approx(math.pi)


def test_eval_reports_invalid_input(disk):
    with pytest.warns(pdec.PdecWarning, match="outside the domain") as record:
        assert math.isnan(disk.eval("u", x=1, y=1))
    assert record[0].filename == __file__
    with pytest.raises(pdec.PdecError, match="coordinate `y`"):
        disk.eval("u", x=0)
    with pytest.raises(TypeError, match="'z' is not a coordinate"):
        disk.eval("u", x=0, z=0)
    with pytest.raises(pdec.PdecError, match="speed"):
        disk.eval("speed", x=0, y=0)


def test_an_error_has_its_source_line(tmp_path):
    path = tmp_path / "bad.pde"
    path.write_text("domain x in [0, 1]\nfield u\nu_x = speed\n")
    with pytest.raises(pdec.PdecError, match="u_x = speed") as caught:
        pdec.solve(str(path))
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.file, error.line, error.column) == (str(path), 3, 7)
    assert error.source_line == "u_x = speed"
    with pytest.raises(FileNotFoundError):
        pdec.solve("missing.pde")
    with pytest.raises(pdec.PdecError, match="tolerance"):
        pdec.solve(SINE, settings={"solve.tolerence": 1})


@pytest.mark.filterwarnings("ignore::pdec.PdecWarning")
def test_a_run_that_does_not_converge_raises_with_its_solution():
    with pytest.raises(pdec.NotConvergedError) as caught:
        pdec.solve(SINE + "u = 5 at x = 0\n", settings={"solve.time_limit": 0.3})
    assert pickle.loads(pickle.dumps(caught.value)).solution.status == "not_converged"


@pytest.mark.parametrize("declaration", ['data obs = "missing.csv"\n', ""])
def test_data_come_from_memory(declaration):
    frame = pd.DataFrame({"name": "a", "t": TIMES, "c (mol/l)": np.exp(-1.5 * TIMES)})
    frame.loc[3, "c (mol/l)"] = np.nan
    solution = pdec.solve(declaration + DECAY, data={"obs": frame})
    assert pickle.loads(pickle.dumps(solution)).unknowns["k"] == pytest.approx(1.5, rel=1e-4)


def test_unknown_function_has_a_band():
    text = DECAY.replace("k = 1", "k(s in [0, 2]) = 1").replace("k*c", "k(t)*c")
    solution = pdec.solve(text, data={"obs": {"t": TIMES, "c": np.exp(-TIMES - TIMES**2 / 2)}})
    band = solution.unknown_functions["k"]
    assert band.values == pytest.approx(1 + band.arguments, rel=1e-4)
    assert (band.standard_errors < 1e-4).all()
    assert solution.unknowns == {}


def test_units_of_columns_are_converted():
    table = {"t (ms)": 1000 * TIMES, "c": np.exp(-1.5 * TIMES)}
    solution = pdec.solve(DECAY.replace("[0, 2]", "[0, 2 [s]]"), data={"obs": table})
    assert solution.unknowns["k"] == pytest.approx(1.5, rel=1e-4)


def test_invalid_data_are_rejected():
    with pytest.raises(ValueError, match="equal length"):
        pdec.Problem(DECAY, data={"obs": {"t": TIMES, "c": [1, 2]}})
    with pytest.raises(pdec.PdecError, match="row 2, column 'c'"):
        pdec.Problem(DECAY, data={"obs": {"t": [0, 1], "c": [1, np.inf]}})
    with pytest.raises(pdec.PdecError, match="does not use it"):
        pdec.Problem(SINE, data={"obs": {"x": [0]}})


def test_each_solve_of_a_problem_is_independent(disk):
    problem = pickle.loads(pickle.dumps(pdec.Problem(SINE)))
    first = problem.solve(params={"k": 2})
    second = problem.solve(params={"k": 2.5}, init=first)
    values = [it.eval("u", x=1) for it in (first, second, problem.solve())]
    np.testing.assert_allclose(values, np.sin([2, 2.5, 1]), atol=1e-5)
    with pytest.raises(pdec.PdecError, match="first guess"):
        problem.solve(init=disk)


def test_files_hold_the_same_solution(disk, tmp_path):
    disk.save(tmp_path / "disk.safetensors")
    disk.write_results(tmp_path / "out")
    for path in (tmp_path / "disk.safetensors", tmp_path / "out"):
        assert pdec.load(path).eval("u", x=0.3, y=0.4) == disk.eval("u", x=0.3, y=0.4)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_processes_solve_after_their_parent(disk, method):
    with multiprocessing.get_context(method).Pool(2) as pool:
        tasks = [pool.apply_async(pdec.solve, [SINE], {"params": {"k": k}}) for k in (1, 2)]
        solutions = [task.get(timeout=120) for task in tasks]
    np.testing.assert_allclose([it.eval("u", x=1) for it in solutions], np.sin([1, 2]), atol=1e-5)


def test_threads_share_a_solution(disk):
    with ThreadPoolExecutor(4) as pool:
        values = list(pool.map(lambda n: disk.eval(f"u + {n}", x=0.5, y=0.5), range(8)))
    np.testing.assert_allclose(values, 0.25 + np.arange(8), atol=1e-4)


def test_ctrl_c_from_another_thread_stops_the_solver():
    """The timer's thread can run only if the solver releases the GIL."""
    timer = threading.Timer(0.3, os.kill, [os.getpid(), signal.SIGINT])
    steps = []

    def record_step(progress):
        steps.append(progress.step)
        if len(steps) == 1:
            timer.start()

    with pytest.raises(KeyboardInterrupt) as caught:
        pdec.solve(ENDLESS, progress=record_step, threads=1)
    assert caught.value.solution.status == "interrupted"
    assert caught.value.solution.summary["steps"] >= steps[-1]


def test_an_exception_in_the_progress_function_is_raised():
    with pytest.raises(ZeroDivisionError):
        pdec.solve(ENDLESS, progress=lambda _: 1 / 0, threads=1)


def test_plot_draws_the_values(disk):
    x, values = disk.plot("u", y=0.5).lines[0].get_data()
    np.testing.assert_allclose(values[abs(x) < 0.8], x[abs(x) < 0.8] / 2, atol=1e-4)
    assert np.isnan(values[abs(x) > 0.9]).all()
    ax = disk.plot("grad(u)")
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x", "y")
    assert ax.collections[0].get_array()[200, 300] == pytest.approx(0.5, abs=1e-3)


def test_to_xarray_labels_the_grid(disk):
    dataset = disk.to_xarray("u", "grad(u)", size=5, y=[0, 0.5])
    assert dataset["grad(u)"].dims == ("x", "y", "component")
    assert dataset["u"].sel(x=-0.5, y=0.5) == pytest.approx(-0.25, abs=1e-4)
    assert disk.to_xarray(y=0.5)["u"].dims == ("x",)


def test_a_typed_client_passes_mypy(tmp_path):
    cache = Path(os.environ.get("PDEC_BUILD_DIR", tmp_path)) / "mypy-cache"
    client = Path(__file__).with_name("typed_client.py")
    command = [sys.executable, "-m", "mypy", "--strict", f"--cache-dir={cache}", client]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_an_eigenproblem_gives_its_eigenvalues_and_modes() -> None:
    solution = pdec.solve(
        "domain x in [0, pi]\nfield u\neigenvalue k2[3]\n-u_xx = k2*u\nu = 0 on boundary"
    )
    assert solution.eigenvalues == pytest.approx([1, 4, 9])
    assert (solution.eigenvalue_errors < 1e-6).all()
    expected = math.sqrt(2 / math.pi) * math.sin(0.6)
    assert solution.eval("mode(u, 2)", x=0.3) == pytest.approx(expected)

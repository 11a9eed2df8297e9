"""A client that test_package.py checks with mypy --strict."""

from pathlib import Path
from typing import assert_type

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

import pdec


def show_progress(progress: pdec.Progress) -> None:
    assert_type(progress.loss, float)


def use_package(path: Path, xs: NDArray[np.float64]) -> None:
    problem = pdec.Problem(path, settings={"solve.ansatz": "patches"}, data={"obs": {"x": xs}})
    try:
        solution = problem.solve(params={"h": 750, "g": (0, -9.81)}, progress=show_progress)
    except pdec.NotConvergedError as error:
        solution = error.solution
    except pdec.PdecError as error:
        assert_type(error.source_line, str | None)
        raise
    assert_type(solution.outputs["drag"], float)
    assert_type(solution.eval("grad(T)", x=xs, y=0.5), NDArray[np.float64])
    assert_type(solution.plot("T"), Axes)
    assert_type(pdec.solve("plate.pde", init=pdec.load(path)).estimated_error, float)
    problem.solve(init="plate.out")  # type: ignore[arg-type]

"""Solution.to_xarray."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import xarray
from numpy.typing import ArrayLike

from ._solution import Solution

MAX_GRID_POINTS = 50_000_000


def create_dataset(
    solution: Solution, expressions: Sequence[str], size: int, given: Mapping[str, ArrayLike]
) -> xarray.Dataset:
    nodes = {it.name: np.linspace(it.low, it.high, size) for it in solution.coordinates}
    for name, values in given.items():
        nodes[solution.coordinates[solution._get_axis(name)].name] = np.asarray(values, np.float64)
    dimensions = [name for name, values in nodes.items() if values.ndim > 0]
    count = math.prod(values.size for values in nodes.values())
    if count > MAX_GRID_POINTS:
        raise ValueError(
            f"a grid of {count} points exceeds the limit of {MAX_GRID_POINTS}; "
            "reduce size, or fix coordinates with keyword arguments"
        )
    grid = nodes | dict(zip(dimensions, np.ix_(*(nodes[it] for it in dimensions)), strict=True))
    variables = {}
    for expression in expressions:
        array = solution._evaluate(expression, grid, warn=False)
        components = ["row", "column"] if array.ndim == len(dimensions) + 2 else ["component"]
        variables[expression] = ([*dimensions, *components][: array.ndim], array)
    attributes = {"status": solution.status, "estimated_error": solution.estimated_error}
    return xarray.Dataset(variables, nodes, attributes)

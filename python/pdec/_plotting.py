"""Solution.plot, with matplotlib."""

from collections.abc import Mapping

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from ._solution import Solution

CURVE_POINTS, MAP_POINTS = 1001, 401


def plot_expression(
    solution: Solution, expression: str, ax: Axes | None, fixed: Mapping[str, float]
) -> Axes:
    extents, mask = solution._get_shape(expression)
    fixed_axes = {solution._get_axis(name) for name in fixed}
    free = [it for axis, it in enumerate(solution.coordinates) if axis not in fixed_axes]
    drawn = [it for it in free if mask >> solution._get_axis(it.name) & 1] or free[:1]
    if not 1 <= len(drawn) <= 2:
        names = ", ".join(it.name for it in drawn) or "none"
        raise ValueError(
            f"a plot of {expression!r} needs one or two free coordinates, but has {names}; "
            "fix a coordinate with a keyword argument"
        )
    size = CURVE_POINTS if len(drawn) == 1 else MAP_POINTS
    nodes = [np.linspace(it.low, it.high, size) for it in drawn]
    grid = dict(zip((it.name for it in drawn), np.meshgrid(*nodes, sparse=True), strict=True))
    centre = {it.name: (it.low + it.high) / 2 for it in free}
    values = solution._evaluate(expression, {**centre, **fixed, **grid}, warn=False)
    label = f"|{expression}|" if extents else expression
    if extents:
        values = np.linalg.norm(values.reshape(*values.shape[: len(drawn)], -1), axis=-1)
    ax = ax or plt.subplots(layout="constrained")[1]
    if len(drawn) == 1:
        ax.plot(nodes[0], values, label=label)
        ax.set_ylabel(label)
    else:
        mesh = ax.pcolormesh(nodes[0], nodes[1], values, rasterized=True)
        ax.figure.colorbar(mesh, ax=ax, label=label)
        ax.set_ylabel(drawn[1].name)
        ax.set_aspect("equal" if drawn[1].is_space else "auto")
    ax.set_xlabel(drawn[0].name)
    ax.set_title(", ".join(f"{name} = {value:g}" for name, value in fixed.items()))
    return ax

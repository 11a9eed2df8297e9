"""A solved problem: its summary, its values, and its files."""

from __future__ import annotations

import json
import math
import os
import threading
import unicodedata
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _core
from ._errors import check_result

if TYPE_CHECKING:
    import xarray
    from matplotlib.axes import Axes
    from numpy.typing import ArrayLike, NDArray

MAX_CACHED_SHAPES = 256


class Coordinate(NamedTuple):
    """A coordinate's range, which for a shape is that of its bounding box."""

    name: str
    low: float
    high: float
    is_space: bool


class FunctionBand(NamedTuple):
    """An unknown function and its standard error at evenly spaced arguments."""

    arguments: NDArray[np.float64]
    values: NDArray[np.float64]
    standard_errors: NDArray[np.float64]


def to_numbers(values: Mapping[str, Any]) -> dict[str, float]:
    """JSON has null for NaN."""
    return {name: math.nan if value is None else value for name, value in values.items()}


class Solution:
    """The result of `solve` or `load`. It is immutable, and threads may share it."""

    def __init__(self, model: _core.Model) -> None:
        summary, text, coordinates, fields = _core.describe_model(model)
        self._model, self._lock = model, threading.Lock()
        self._text = text.decode(errors="replace").rstrip()
        self._shapes: dict[str, tuple[tuple[int, ...], int]] = {}
        self.summary: dict[str, Any] = json.loads(summary)
        self.coordinates = tuple(Coordinate(*item) for item in coordinates)
        self.fields = tuple(fields)
        # Python normalises keyword arguments, so that the micro sign arrives as a Greek mu.
        self._axes = {
            name: axis
            for axis, coordinate in enumerate(self.coordinates)
            for name in (unicodedata.normalize("NFKC", coordinate.name), coordinate.name)
        }

    @property
    def status(self) -> str:
        """One of converged, not_converged, finished (after `train` blocks) and interrupted."""
        return str(self.summary["status"])

    @property
    def estimated_error(self) -> float:
        """The estimated relative error, or NaN."""
        error = self.summary["estimated_error"]
        return math.nan if error is None else float(error)

    @property
    def outputs(self) -> dict[str, float]:
        """The value of each `output` that is a number."""
        return to_numbers(self.summary["outputs"])

    @property
    def unknowns(self) -> dict[str, float]:
        return to_numbers(self.summary["unknowns"])

    @property
    def standard_errors(self) -> dict[str, float]:
        """The standard error of each unknown."""
        return to_numbers(self.summary["standard_errors"])

    @property
    def eigenvalues(self) -> NDArray[np.float64]:
        """The eigenvalues in ascending order; empty without an `eigenvalue`.

        The fields of mode 2 are such as `eval("mode(u, 2)", ...)`.
        """
        return np.array(self.summary["eigenvalues"], np.float64)

    @property
    def eigenvalue_errors(self) -> NDArray[np.float64]:
        """The estimated absolute error of each eigenvalue."""
        return np.array(self.summary["eigenvalue_errors"], np.float64)

    @property
    def unknown_functions(self) -> dict[str, FunctionBand]:
        return {
            name: FunctionBand(*(np.array(band[key], dtype=float) for key in FunctionBand._fields))
            for name, band in self.summary["unknown_functions"].items()
        }

    @property
    def errors(self) -> dict[str, float]:
        """The relative L2 error of each name in `exact` and `reference`."""
        return to_numbers(self.summary["errors"])

    def eval(self, expression: str, /, **coordinates: ArrayLike) -> NDArray[np.float64]:
        """Evaluates an expression at coordinates that broadcast against each other.

        A vector adds a last axis, and a matrix two. Outside the domain the value is NaN, with a
        warning. A scalar at one point is returned as a NumPy scalar.
        """
        return self._evaluate(expression, coordinates, warn=True)

    def _get_shape(self, expression: str) -> tuple[tuple[int, ...], int]:
        """Returns the extents of the value, and the bit mask of the coordinates that it reads."""
        shape = self._shapes.get(expression)
        if shape is None:
            with self._lock:
                result = _core.get_shape(self._model, expression)
            if len(self._shapes) >= MAX_CACHED_SHAPES:
                self._shapes.clear()
            shape = self._shapes[expression] = check_result(result)
        return shape

    def _get_axis(self, name: str) -> int:
        if name not in self._axes:
            names = ", ".join(coordinate.name for coordinate in self.coordinates)
            raise TypeError(f"{name!r} is not a coordinate; the coordinates are {names}")
        return self._axes[name]

    def _evaluate(
        self, expression: str, coordinates: Mapping[str, ArrayLike], warn: bool
    ) -> NDArray[np.float64]:
        extents, _ = self._get_shape(expression)
        columns: list[NDArray[np.float64] | float | None] = [None] * len(self.coordinates)
        arrays = {}
        for name, value in coordinates.items():
            if isinstance(value, (float, int)):
                columns[self._get_axis(name)] = float(value)
            else:
                arrays[self._get_axis(name)] = np.asarray(value, np.float64)
        shape = np.broadcast_shapes(*(it.shape for it in arrays.values())) if arrays else ()
        for axis, array in arrays.items():
            columns[axis] = np.ascontiguousarray(np.broadcast_to(array, shape))
        values = np.empty(shape + extents)
        with self._lock:
            result = _core.evaluate_expression(
                self._model, expression, columns, math.prod(shape), values
            )
        check_result(result, warn)
        return values[()]

    def plot(
        self, expression: str | None = None, /, *, ax: Axes | None = None, **coordinates: float
    ) -> Axes:
        """Draws a curve or a colour map of an expression, by default the first field.

        `coordinates` fix all but one or two coordinates. A vector is drawn as its magnitude.
        Needs matplotlib.
        """
        from ._plotting import plot_expression

        return plot_expression(self, expression or self.fields[0], ax, coordinates)

    def to_xarray(
        self, *expressions: str, size: int = 101, **coordinates: ArrayLike
    ) -> xarray.Dataset:
        """Evaluates the expressions, by default the fields, on a labelled grid. Needs xarray.

        A coordinate that is not given has `size` evenly spaced values.
        """
        from ._dataset import create_dataset

        return create_dataset(self, expressions or self.fields, size, coordinates)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the model file, which `load` and the command read."""
        with self._lock:
            result = _core.save_model(self._model, os.fsencode(path))
        check_result(result)

    def write_results(self, directory: str | os.PathLike[str]) -> None:
        """Writes all that `pdec run` does: the model, tables, VTK files, pictures and report."""
        with self._lock:
            result = _core.write_results(self._model, os.fsencode(directory))
        check_result(result)

    def __reduce__(self) -> tuple[Callable[[bytes], Solution], tuple[bytes]]:
        with self._lock:
            result = _core.serialise_model(self._model)
        return deserialise, (check_result(result),)

    def __str__(self) -> str:
        return self._text

    def __repr__(self) -> str:
        fields, error = ", ".join(self.fields), self.estimated_error
        return f"<pdec.Solution of {fields}: {self.status}, estimated error {error:.1e}>"

    def _repr_html_(self) -> str:
        from ._notebook import format_html

        return format_html(self)


def deserialise(data: bytes) -> Solution:
    return Solution(check_result(_core.deserialise_model(data)))


def load(path: str | os.PathLike[str]) -> Solution:
    """Reads a model file, or the model in the output directory of `pdec run`."""
    return Solution(check_result(_core.load_model(os.fsencode(path))))

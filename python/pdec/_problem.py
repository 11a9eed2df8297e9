"""Compiling and solving."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np

from . import _core
from ._errors import (
    NotConvergedError,
    PdecError,
    SolveInterrupted,
    check_result,
    issue_warnings,
    parse_messages,
    render_messages,
)
from ._progress import Progress, ProgressLine, is_interactive
from ._solution import Solution

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


class Columns(Protocol):
    """A dict of arrays, or a data frame."""

    def keys(self) -> Iterable[Any]: ...
    def __getitem__(self, name: Any, /) -> Any: ...  # noqa: ANN401


Source: TypeAlias = str | os.PathLike[str]
Overrides: TypeAlias = "Mapping[str, ArrayLike] | None"
Data: TypeAlias = Mapping[str, Columns] | None
ProgressOption: TypeAlias = Callable[[Progress], None] | bool | None


def read_source(source: Source) -> tuple[bytes, bytes]:
    """Returns the text and its name. One line that ends in .pde or names a file is a path."""
    if isinstance(source, str):
        is_path = "\n" not in source and (source.endswith(".pde") or os.path.isfile(source))  # noqa: PTH113
        if not is_path:
            return source.encode(), b"<text>"
    path = Path(source).absolute()
    text = path.read_bytes()
    if b"\0" in text:
        raise PdecError(f"{path} is not UTF-8 text; a model is opened with pdec.load")
    return text, os.fsencode(path)


def format_value(name: str, value: ArrayLike) -> str:
    if isinstance(value, str):
        return value
    array = np.asarray(value)
    if array.dtype.kind not in "iuf":
        raise TypeError(f"{name} must be a number, a vector, a matrix or a string, not {value!r}")
    if array.ndim == 0:
        return repr(array.item())
    items = ", ".join(format_value(name, item) for item in array)
    return f"[{items}]" if name.startswith("loss.") else f"({items})"


def pack_table(name: str, table: Columns) -> _core.Table:
    """Omits the columns that are not numeric."""
    columns = {}
    for key in table.keys():  # noqa: SIM118
        if np.asarray(table[key]).dtype.kind in "iufbO":
            try:
                columns[str(key).encode()] = np.asarray(table[key], np.float64)
            except (TypeError, ValueError):
                continue
    shapes = {column.shape for column in columns.values()}
    if len(shapes) != 1 or len(shape := next(iter(shapes))) != 1:
        raise ValueError(
            f"data[{name!r}] needs one-dimensional numeric columns of equal length, "
            f"but their shapes are {sorted(shapes)}"
        )
    return name.encode(), tuple(columns), tuple(it.tobytes() for it in columns.values()), shape[0]


class Problem:
    """A problem, from its text or the path of a .pde file, that can be solved many times.

    `params` and `settings` override those of the text, as `pdec run --set` does. `data` gives
    tables in place of the files of `data` statements. Raises PdecError if the problem is invalid.
    """

    def __init__(
        self,
        source: Source,
        *,
        params: Overrides = None,
        settings: Overrides = None,
        data: Data = None,
    ) -> None:
        self._text, self._name = read_source(source)
        self._overrides = {**(params or {}), **(settings or {})}
        self._tables = {name: pack_table(name, table) for name, table in (data or {}).items()}
        # It is never solved, and so is used only under the GIL. It keeps the last machine code.
        self._code_holder = self._compile({}, None, warn=False)

    def __getstate__(self) -> dict[str, object]:
        return {key: value for key, value in vars(self).items() if key != "_code_holder"}

    def __setstate__(self, state: dict[str, object]) -> None:
        vars(self).update(state)
        self._code_holder = self._compile({}, None, warn=False)

    def _compile(self, overrides: Mapping[str, ArrayLike], data: Data, warn: bool) -> _core.Model:
        merged = {**self._overrides, **overrides}
        texts = tuple(f"{key}={format_value(key, it)}".encode() for key, it in merged.items())
        tables = self._tables | {name: pack_table(name, it) for name, it in (data or {}).items()}
        result = _core.compile_problem(self._text, self._name, texts, tuple(tables.values()))
        return check_result(result, warn)

    def solve(
        self,
        *,
        params: Overrides = None,
        settings: Overrides = None,
        data: Data = None,
        init: Solution | None = None,
        threads: int = 0,
        progress: ProgressOption = None,
    ) -> Solution:
        """Returns a new solution. `params`, `settings` and `data` apply to this solve only.

        `init` is the first guess. With `threads=0` every core is used. `progress` is a function
        that is called up to ten times a second, or whether to show a line of progress; by default
        it is shown in a terminal or a notebook. Raises NotConvergedError or, after Ctrl-C,
        SolveInterrupted, each with the solution attached.
        """
        model = self._compile({**(params or {}), **(settings or {})}, data, warn=True)
        if init is not None:
            with init._lock:
                check_result(_core.set_first_guess(model, init._model))
        line = ProgressLine()
        if not callable(progress):
            progress = line if (is_interactive() if progress is None else progress) else False
        callback = (lambda *state: progress(Progress(*state))) if callable(progress) else None
        _core.reuse_code(model, self._code_holder)
        result = _core.solve_model(model, threads, callback)
        _core.reuse_code(self._code_holder, model)
        line.clear()
        is_solved, exception = check_result(result, warn=False)
        if isinstance(exception, KeyboardInterrupt) and is_solved:
            interrupt = SolveInterrupted()
            interrupt.solution = Solution(model)
            raise interrupt from None
        if exception is not None:
            raise exception
        solution, messages = Solution(model), parse_messages(result[1])
        if solution.status == "not_converged":
            reason = f"not converged: {solution.summary['stopped']}\n{render_messages(messages)}"
            error = NotConvergedError(reason.rstrip(), messages)
            error.solution = solution
            raise error
        issue_warnings(messages)
        return solution


def solve(
    source: Source,
    *,
    params: Overrides = None,
    settings: Overrides = None,
    data: Data = None,
    init: Solution | None = None,
    threads: int = 0,
    progress: ProgressOption = None,
) -> Solution:
    """Solves a problem, given as its text or the path of a .pde file. See Problem.solve."""
    problem = Problem(source, params=params, settings=settings, data=data)
    return problem.solve(init=init, threads=threads, progress=progress)

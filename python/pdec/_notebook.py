"""IPython: the display of a solution, and the cell magic %%pde."""

import base64
import html
import os
import sys
import tempfile
from pathlib import Path
from typing import Any

from . import _core
from ._errors import check_result
from ._problem import solve
from ._solution import Solution


def format_html(solution: Solution) -> str:
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory) / "solution.png"
        with solution._lock:
            result = _core.write_plot(solution._model, os.fsencode(path))
        check_result(result, warn=False)
        picture = base64.b64encode(path.read_bytes()).decode()
    return (
        f"<pre>{html.escape(str(solution))}</pre>"
        f'<img alt="The solution" style="zoom: 0.35; max-width: 100%" '
        f'src="data:image/png;base64,{picture}">'
    )


def load_ipython_extension(shell: Any) -> None:  # noqa: ANN401
    """Registers %%pde."""

    def solve_cell(line: str, cell: str) -> Solution:
        """%%pde [NAME] solves the cell, shows the solution, and assigns it to NAME."""
        name = line.strip()
        if name and not name.isidentifier():
            raise ValueError(f"%%pde takes the name of a variable, not {name!r}")
        solution = solve(cell + "\n")
        if name:
            shell.user_ns[name] = solution
        return solution

    shell.register_magic_function(solve_cell, "cell", "pde")


def register_if_interactive() -> None:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if shell is not None:
        load_ipython_extension(shell)

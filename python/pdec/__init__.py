"""Solves partial differential equations that are written in pdec's language.

solution = pdec.solve("plate.pde", params={"h": 750})
solution.eval("grad(T)", x=xs, y=ys)
"""

from . import _core
from ._errors import Message, NotConvergedError, PdecError, PdecWarning, SolveInterrupted
from ._notebook import load_ipython_extension, register_if_interactive
from ._problem import Problem, solve
from ._progress import Progress
from ._solution import Coordinate, FunctionBand, Solution, load

__all__ = [
    "Coordinate",
    "FunctionBand",
    "Message",
    "NotConvergedError",
    "PdecError",
    "PdecWarning",
    "Problem",
    "Progress",
    "Solution",
    "SolveInterrupted",
    "load",
    "load_ipython_extension",
    "solve",
]
__version__ = _core.get_version()

register_if_interactive()

"""Times calls of libpdec through ctypes, in a process of its own, as peers/ does for others."""

import ctypes
import os
import time
from collections.abc import Callable, Sequence
from ctypes import CFUNCTYPE, POINTER, c_bool, c_char_p, c_double, c_int, c_size_t, c_void_p
from typing import Any

from peers import serve

FAILED = 4

Progress = CFUNCTYPE(c_bool, c_void_p, c_void_p)
Sum = CFUNCTYPE(None, c_void_p, c_size_t, c_void_p)


class Cluster(ctypes.Structure):
    _fields_ = (
        ("rank", c_int),
        ("size", c_int),
        ("sum", Sum),
        ("context", c_void_p),
        ("sparse_solver", c_void_p),
    )


class SolveOptions(ctypes.Structure):
    _fields_ = (
        ("progress", Progress),
        ("context", c_void_p),
        ("folder", c_void_p),
        ("checkpoint_seconds", c_double),
        ("cluster", POINTER(Cluster)),
        ("fresh", c_bool),
    )


class Model:
    """A problem or a saved model. Its messages are printed if a call fails."""

    def __init__(self, library: str, path: str, overrides: Sequence[str], threads: int) -> None:
        self.start_time = time.perf_counter()
        self.library = ctypes.CDLL(library)
        self.messages = c_void_p(self.call("messages_new", c_void_p))
        texts = (c_char_p * (len(overrides) + 1))(*(text.encode() for text in overrides))
        self.handle = c_void_p(self.call_checked("open", c_void_p, path.encode(), texts))
        self.call("set_threads", None, self.handle, threads)
        self.call("set_cpu", None, self.handle, os.environb.get(b"PDEC_CPU"))

    def call(self, name: str, result: type | None, *arguments: object) -> Any:  # noqa: ANN401
        function = self.library[f"pdec_{name}"]
        function.restype = result
        return function(*arguments)

    def fail(self) -> None:
        stream = c_void_p.in_dll(ctypes.CDLL(None), "stderr")
        self.call("messages_print", None, self.messages, stream)
        raise SystemExit(1)

    def call_checked(self, name: str, result: type, *arguments: object) -> int:
        value = self.call(name, result, *arguments, self.messages)
        if not value:
            self.fail()
        return int(value)

    def solve(self, **members: object) -> None:
        options = ctypes.byref(SolveOptions(**members))
        if self.call("solve", c_int, self.handle, options, self.messages) == FAILED:
            self.fail()

    def elapsed(self) -> float:
        """Since before the library was loaded."""
        return time.perf_counter() - self.start_time


def time_first_step(model: Model) -> dict[str, float]:
    times: list[float] = []

    def stop(*_: object) -> bool:
        times.append(model.elapsed())
        return False

    model.solve(progress=Progress(stop))
    return {"seconds": times[0]}


def solve(model: Model) -> dict[str, float]:
    model.solve()
    return {"seconds": model.elapsed()}


def write_results(model: Model, directory: str) -> dict[str, float]:
    model.solve()
    solved = model.elapsed()
    opened = c_void_p(model.call_checked("folder_open", c_void_p, directory.encode(), model.handle))
    model.call_checked("folder_write", c_bool, opened, model.handle)
    return {"seconds": model.elapsed() - solved}


def evaluate(model: Model, expression: str, count: int, calls: int) -> dict[str, float]:
    """At the origin of a plane. The first call compiles, and is left out."""
    points, values = (c_double * (2 * count))(), (c_double * count)()
    function = model.library.pdec_evaluate
    arguments = (expression.encode(), c_size_t(count), points, values)
    model.call_checked("evaluate", c_bool, model.handle, *arguments)
    compiled = model.elapsed()
    for _ in range(calls):
        function(model.handle, *arguments, None)
    return {"seconds": (model.elapsed() - compiled) / calls}


def simulate_rank(model: Model, size: int) -> dict[str, float]:
    """A step of the first of `size` ranks, whose sums are counted but reach no other rank."""
    messages = sent = 0
    marks: list[tuple[float, int, int]] = []

    def count(_: int, doubles: int, __: int) -> None:
        nonlocal messages, sent
        messages, sent = messages + 1, sent + 8 * doubles

    def mark(*_: object) -> bool:
        marks.append((model.elapsed(), messages, sent))
        return True

    cluster = ctypes.pointer(Cluster(0, size, Sum(count)))
    model.solve(progress=Progress(mark), **({"cluster": cluster} if size > 1 else {}))
    totals = zip(("seconds", "messages", "bytes"), marks[0], marks[-1], strict=True)
    return {name: (last - first) / (len(marks) - 1) for name, first, last in totals}


TASKS: list[Callable[..., dict[str, float]]] = [
    time_first_step,
    solve,
    write_results,
    evaluate,
    simulate_rank,
]


def measure(task: str, model: dict[str, Any], details: dict[str, Any]) -> dict[str, float]:
    return {it.__name__: it for it in TASKS}[task](Model(**model), **details)


if __name__ == "__main__":
    serve(measure)

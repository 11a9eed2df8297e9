"""The problems of problems/classic for the peers, and a CPU timer that excludes error checks."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from peers import PROBLEMS

Array = NDArray[np.float64]

VISCOSITY = 0.01 / math.pi
REYNOLDS = 40
DECAY = REYNOLDS / 2 - math.sqrt(REYNOLDS**2 / 4 + 4 * math.pi**2)


def helmholtz_solution(points: Array) -> Array:
    return np.asarray(np.sin(np.pi * points[:, :1]) * np.sin(4 * np.pi * points[:, 1:]))


def kovasznay_solution(points: Array) -> Array:
    wake, phase = np.exp(DECAY * points[:, :1]), 2 * np.pi * points[:, 1:]
    return np.hstack([1 - wake * np.cos(phase), DECAY / (2 * np.pi) * wake * np.sin(phase)])


def burgers_conditions(points: Array) -> Array:
    """The initial condition, which also gives the boundary values."""
    return np.asarray(-np.sin(np.pi * points[:, :1]))


@dataclass(frozen=True)
class Problem:
    low: tuple[float, float]
    high: tuple[float, float]
    conditions: Callable[[Array], Array]  # also the solution, unless there is a table
    table: str | None = None
    outputs: int = 1
    width: int = 30

    def get_reference(self) -> tuple[Array, Array]:
        """Points, and the compared fields there."""
        if self.table:
            rows = np.loadtxt(PROBLEMS / self.table, delimiter=",", skiprows=1)
            return rows[:, :2], rows[:, 2:]
        points = np.random.default_rng(0).uniform(self.low, self.high, (8192, 2))
        return points, self.conditions(points)


CLASSIC = {
    "helmholtz": Problem((-1, -1), (1, 1), helmholtz_solution),
    "burgers": Problem((-1, 0), (1, 1), burgers_conditions, "classic/burgers.csv"),
    "kovasznay": Problem((-0.5, -0.5), (1, 1.5), kovasznay_solution, outputs=3, width=50),
}


@dataclass
class AccuracyTimer:
    """Records the CPU time at which the error first falls below each goal."""

    problem: Problem
    goals: Sequence[float]
    timeout: float
    start_time: float = field(default_factory=time.process_time)
    reached: dict[float, float] = field(default_factory=dict)
    min_error: float = math.inf

    @contextmanager
    def paused(self) -> Iterator[float]:
        now = time.process_time()
        yield now - self.start_time
        self.start_time += time.process_time() - now

    def should_continue(self, predict: Callable[[Array], Array]) -> bool:
        with self.paused() as seconds:
            points, expected = self.problem.get_reference()
            differences = np.asarray(predict(points))[:, : expected.shape[1]] - expected
            error = float(
                np.max(np.linalg.norm(differences, axis=0) / np.linalg.norm(expected, axis=0))
            )
        self.min_error = min(self.min_error, error)
        self.reached = {goal: seconds for goal in self.goals if error <= goal} | self.reached
        return seconds < self.timeout and len(self.reached) < len(self.goals)

    def result(self) -> dict[str, object]:
        return {
            "reached": [self.reached.get(goal) for goal in self.goals],
            "min_error": self.min_error,
            "seconds": time.process_time() - self.start_time,
        }

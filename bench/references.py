#!/usr/bin/env python3
"""Writes the tables of bench/problems and examples, and says how good they are.

Each answer comes from a classical method at two resolutions. The finer one is written, and the
relative difference between the two is printed. Measurements are synthetic, with fixed seeds.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
from numpy.polynomial import chebyshev, legendre
from numpy.typing import NDArray
from scipy.integrate import solve_ivp
from scipy.linalg import expm

from harness import PROBLEMS, ROOT

Array = NDArray[np.float64]
Columns = dict[str, Array]

DIFFUSIVITY = 1.2e-9


def write(path: Path, columns: Columns) -> None:
    rows = np.column_stack(list(columns.values()))
    np.savetxt(path, rows, fmt="%.12g", delimiter=",", header=",".join(columns), comments="")


def grid(first: Array, second: Array) -> tuple[Array, Array]:
    """All pairs, with the second coordinate changing fastest."""
    return np.repeat(first, len(second)), np.tile(second, len(first))


def evolve(
    derivative: Callable[[Array], Sequence[float] | Array],
    start: Sequence[float] | Array,
    times: Array,
    fine: bool,
    method: str = "DOP853",
) -> Array:
    """The state of an autonomous system, with a row for each component."""
    tolerance = 1e-13 if fine else 1e-11
    solved = solve_ivp(
        lambda _, state: derivative(state),
        (0, times[-1]),
        start,
        method,
        times,
        rtol=tolerance,
        atol=tolerance * 1e-6,
    )
    return np.asarray(solved.y)


class Collocation:
    """Polynomials on [0, length], held as their values at Chebyshev points."""

    def __init__(self, degree: int, length: float) -> None:
        self.degree, self.length = degree, length
        self.x = (chebyshev.chebpts2(degree + 1) + 1) * length / 2
        self.to_series = np.linalg.inv(self.basis(self.x))
        derivatives = chebyshev.chebder(self.to_series, scl=2 / length)
        self.derivative = self.basis(self.x)[:, :-1] @ derivatives

    def basis(self, x: Array) -> Array:
        return np.asarray(chebyshev.chebvander(2 * x / self.length - 1, self.degree))

    def get_interpolation_matrix(self, x: Array) -> Array:
        """The matrix that gives the values at x."""
        return np.asarray(self.basis(x) @ self.to_series)


def burgers(fine: bool) -> Columns:
    """The Cole-Hopf integral, by the trapezoidal rule."""
    viscosity = 0.01 / np.pi
    t, x = grid(np.linspace(0, 1, 6), np.linspace(-1, 1, 201))
    spread = np.linspace(-14, 14, 2001 if fine else 1001)
    origins = np.pi * (x[:, None] - np.sqrt(4 * viscosity * t[:, None]) * spread)
    weights = np.exp(-(spread**2) - np.cos(origins) / (2 * np.pi * viscosity))
    return {"x": x, "t": t, "u": -np.average(np.sin(origins), axis=1, weights=weights)}


def van_der_pol(fine: bool) -> Columns:
    t = np.linspace(0, 15, 301)
    y, _ = evolve(lambda s: [s[1], 5 * (1 - s[0] ** 2) * s[1] - s[0]], [2, 0], t, fine)
    return {"t": t, "y": y}


def robertson(fine: bool) -> Columns:
    def derivative(state: Array) -> list[float]:
        a, b, c = state
        net, lost = 0.04 * a - 1e4 * b * c, 3e7 * b**2
        return [-net, net - lost, lost]

    t = np.concatenate([np.linspace(0, 0.0045, 10), np.linspace(0.005, 1, 200)])
    a, b, c = evolve(derivative, [1, 0, 0], t, fine, "LSODA")
    return {"t": t, "a": a, "b": b, "c": c}


def pendulum(fine: bool) -> Columns:
    t = np.linspace(0, 10, 201)
    angle, _ = evolve(lambda s: [s[1], -9.81 * np.sin(s[0])], [2.8, 0], t, fine)
    return {"t": t, "angle": angle}


def lorenz(fine: bool) -> Columns:
    def derivative(state: Array) -> list[float]:
        x, y, z = state
        return [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]

    t = np.linspace(0, 3, 301)
    x, y, z = evolve(derivative, [-8, 7, 27], t, fine)
    return {"t": t, "x": x, "y": y, "z": z}


def clamped_plate(fine: bool) -> Columns:
    """Galerkin's method, on products of even polynomials that vanish twice at the edges."""
    orders = range(2, 62 if fine else 42, 2)
    modes = [legendre.Legendre.basis(order).integ(2, lbnd=-1) for order in orders]
    nodes, weights = legendre.leggauss(80)
    values = [np.array([mode.deriv(order)(nodes) for mode in modes]) for order in range(3)]
    mass, first_order, second_order = ((value * weights) @ value.T for value in values)
    stiffness = (
        np.kron(second_order, mass)
        + 2 * np.kron(first_order, first_order)
        + np.kron(mass, second_order)
    )
    load = values[0] @ weights
    coefficients = np.linalg.solve(stiffness, np.kron(load, load))
    line = np.linspace(-1, 1, 19)
    shapes = np.array([mode(line) for mode in modes]).T
    x, y = grid(line, line)
    return {"x": x, "y": y, "w": np.asarray(np.kron(shapes, shapes) @ coefficients, float)}


def heat_from_a_kink(fine: bool) -> Columns:
    """A Fourier series, after the start."""
    t, x = grid(np.linspace(0.002, 0.1, 15), np.linspace(0, 1, 25))
    k = np.pi * np.arange(1, 200 if fine else 40, 2)[:, None]
    u = np.sum(8 * np.sin(k / 2) / k**2 * np.sin(k * x) * np.exp(-(k**2) * t), axis=0)
    return {"x": x, "t": t, "u": u}


def radiating_slab(fine: bool) -> Columns:
    """The method of lines, in weak form so that the radiation is a load on the last node."""
    k, capacity, length, emission, ambient, surface = 2, 2e6, 0.02, 0.8 * 5.67e-8, 300, 1000
    line = Collocation(28 if fine else 20, length)
    nodes, weights = legendre.leggauss(40)
    values = line.get_interpolation_matrix((nodes + 1) * length / 2)
    mass = (values.T * weights * length / 2) @ values
    stiffness = k * line.derivative.T @ mass @ line.derivative
    inverse_mass = np.linalg.inv(capacity * mass)

    def derivative(temperature: Array) -> Array:
        heat = -stiffness @ (temperature - temperature[0])
        heat[-1] -= emission * (temperature[-1] ** 4 - ambient**4)
        return np.asarray(inverse_mass @ heat)

    start = surface + emission * (surface**4 - ambient**4) * (length**2 - line.x**2) / (
        2 * k * length
    )
    positions, times = np.linspace(0, length, 15), np.linspace(0, 600, 21)
    actual = line.get_interpolation_matrix(positions) @ evolve(
        derivative, start, times, fine, "LSODA"
    )
    x, t = grid(positions, times)
    return {"x": x, "t": t, "T": actual.ravel()}


def love_equation(fine: bool) -> Columns:
    """Nystrom's method."""
    nodes, weights = legendre.leggauss(60 if fine else 30)

    def kernel(x: Array) -> Array:
        return np.asarray(weights / (1 + (x[:, None] - nodes) ** 2) / np.pi)

    at_nodes = np.linalg.solve(np.eye(len(nodes)) - kernel(nodes), np.ones(len(nodes)))
    x = np.linspace(-1, 1, 101)
    return {"x": x, "f": 1 + kernel(x) @ at_nodes}


def rod_conductivity(x: Array) -> Array:
    return np.asarray(0.1 + 0.05 * np.sin(4 * x))


def hidden_source_obs(fine: bool) -> Columns:
    """Collocation in space, and the matrix exponential in time."""
    line = Collocation(48 if fine else 36, 1)
    inner = slice(1, -1)
    spread = ((line.derivative * rod_conductivity(line.x)) @ line.derivative)[inner, inner]
    source = np.sin(np.pi * line.x) ** 3 * (1 + 2 * line.x)
    steady = np.linalg.solve(-spread, source[inner])
    x, t = np.random.default_rng(1).random((2, 200)).round(4)
    states = np.array([steady - expm(spread * time) @ steady for time in t])
    return {
        "x": x,
        "t": t,
        "T": np.sum(line.get_interpolation_matrix(x)[:, inner] * states, axis=1),
    }


def diffusivity_obs(seed: int) -> Columns:
    """Scattered readings, with Gaussian noise of 2% of their root mean square."""
    random = np.random.default_rng(seed)
    x, t = random.uniform(0, 1e-3, 200), random.uniform(0, 200, 200)
    c = np.sin(np.pi * x / 1e-3) * np.exp(-DIFFUSIVITY * (np.pi / 1e-3) ** 2 * t)
    return {"x": x, "t": t, "c": random.normal(c, 0.02 * np.sqrt(np.mean(c**2)))}


def growth_counts() -> Columns:
    t = np.linspace(0.5, 12, 24)
    counts = np.random.default_rng(1).normal(500 / (1 + 49 * np.exp(-0.8 * t)), 8)
    return {"t": t, "N": counts.round()}


SOLVERS = {
    "classic": [burgers],
    "general": [
        van_der_pol,
        robertson,
        pendulum,
        lorenz,
        clamped_plate,
        heat_from_a_kink,
        radiating_slab,
    ],
    "applied": [love_equation, hidden_source_obs],
}


def main() -> None:
    for directory, solvers in SOLVERS.items():
        for solver in solvers:
            coarse, fine = solver(False), solver(True)
            difference = max(
                np.linalg.norm(coarse[c] - fine[c]) / np.linalg.norm(fine[c]) for c in fine
            )
            write(PROBLEMS / directory / f"{solver.__name__}.csv", fine)
            print(
                f"{directory + '/' + solver.__name__:28} the resolutions differ by {difference:.0e}"
            )
    x, t = np.linspace(0, 1, 101), np.linspace(0.1, 3, 30)
    write(PROBLEMS / "applied/hidden_source_rod.csv", {"x": x, "k": rod_conductivity(x)})
    write(PROBLEMS / "applied/diffusivity_obs.csv", diffusivity_obs(0))
    write(PROBLEMS / "ill_posed/only_a_ratio_obs.csv", {"t": t, "y": np.cos(2 * t)})
    write(ROOT / "examples/growth.csv", growth_counts())


if __name__ == "__main__":
    main()

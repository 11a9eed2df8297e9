#!/usr/bin/env python3
"""Writes the tables of problems/unseen_3d, or only the named ones, from NGSolve and from series.

Each is computed at two resolutions. The finer one is written, and their difference is printed.
"""

import sys
from collections.abc import Callable, Sequence

import ngsolve as ng
import numpy as np
from netgen import occ
from ngsolve import ds, dx, grad
from scipy import fft, optimize, special
from scipy.stats import qmc

from harness import PROBLEMS
from peers.ngsolve_jobs import (
    create_box,
    create_circle,
    create_quarter_beam,
    create_taylor_hood,
    generate_mesh,
    generate_tensor_mesh,
    get_strain_energy,
    solve_system,
)
from references import Array, Columns, write

POINT_COUNT = 100


def sample_points(
    low: Sequence[float], high: Sequence[float], contains: Callable[..., object] = lambda *_: True
) -> Array:
    """The first Halton points of a box for which `contains` holds, with a row for each axis."""
    unit = qmc.Halton(len(low), scramble=False).random(20 * POINT_COUNT)[1:]
    points = qmc.scale(unit, low, high).round(6)
    return np.array([point for point in points if contains(*point)][:POINT_COUNT]).T


def create_table(points: Array, times: Sequence[float] = (), **fields: object) -> Columns:
    """Each field has a value for each point, or a row of them for each of `times`."""
    table = dict(zip("xyz", np.tile(points, max(len(times), 1)), strict=False))
    if times:
        table["t"] = np.repeat(times, points.shape[1])
    return table | {name: np.ravel(np.asarray(values)) for name, values in fields.items()}


def solve_tube_sheet(fine: bool) -> Columns:
    """The Laplace transform, inverted on the Talbot contour of Trefethen et al. (2006)."""
    centres = [(0.02 + 0.03 * i, 0.02 + 0.03 * j) for i, j in np.ndindex(6, 4)]
    plate, order, node_count = create_box(0, 0, 0.22, 0.14), 7 if fine else 5, 14 if fine else 12
    for centre in centres:
        plate -= create_circle(*centre, 0.008, "hole")
    mesh = generate_mesh(plate, 0.01, curve_order=order)
    points = sample_points(
        (0, 0), (0.22, 0.14), lambda x, y: min(np.hypot(x - a, y - b) for a, b in centres) > 0.0081
    )
    transform = ng.GridFunction(ng.H1(mesh, order=order, complex=True))
    u, v = transform.space.TnT()
    transfer = mesh.BoundaryCF({"hole": 3000}, default=25)
    angles = np.pi * np.arange(1, node_count, 2) / node_count
    cotangents = 1 / np.tan(0.6407 * angles)
    nodes = node_count * (0.5017 * angles * cotangents - 0.6122 + 0.2645j * angles)
    slopes = 0.5017 * (cotangents - 0.6407 * angles * (1 + cotangents**2)) + 0.2645j
    times = (5, 30, 120)
    rise = np.zeros((len(times), POINT_COUNT))
    for row, time in zip(rise, times, strict=True):
        for node, slope in zip(nodes, slopes, strict=True):
            body = 7850 * 470 * complex(node / time) * u * v + 45 * grad(u) * grad(v)
            solve_system(transform, body * dx + transfer * u * v * ds, 3000 * 70 * v * ds("hole"))
            row += 2 * np.imag(np.exp(node) * slope / node * transform(mesh(*points)).ravel())
    return create_table(points, times, T=rise)


def solve_gray_scott(fine: bool) -> Columns:
    """A cosine series, stepped by Runge-Kutta with an integrating factor."""
    size, step = (160, 0.5) if fine else (128, 1.0)
    line, wavenumbers = 0.5 * (np.arange(size) + 0.5) / size, np.pi / 0.5 * np.arange(size)
    a, b = np.array([[0.2, 0.31], [0.22, 0.3]])[..., None, None]
    seed = np.exp(-((line[:, None] - a) ** 2 + 2 * (line - b) ** 2) / 0.03**2).sum(0)
    rates = np.multiply.outer([2e-5, 1e-5], wavenumbers[:, None] ** 2 + wavenumbers**2)
    decay = np.exp(-step / 2 * rates)

    def transform(u: Array, v: Array) -> Array:
        return np.asarray(fft.dctn([u, v], axes=(1, 2), norm="forward"))

    def react(series: Array) -> Array:
        u, v = fft.idctn(series, axes=(1, 2), norm="forward")
        return step * transform(0.04 * (1 - u) - u * v * v, u * v * v - 0.1 * v)

    points, times = sample_points((0.1, 0.1), (0.4, 0.4)), (200, 400, 600, 800)
    along_x, along_y = np.cos(points[..., None] * wavenumbers) * np.where(wavenumbers, 2, 1)
    state, values = transform(1 - 0.6 * seed, 0.4 * seed), []
    for index in range(1, round(times[-1] / step) + 1):
        first = react(state)
        second = react(decay * (state + first / 2))
        third = react(decay * state + second / 2)
        fourth = react(decay * (decay * state + third))
        state = decay * (decay * (state + first / 6) + (second + third) / 3) + fourth / 6
        if index * step in times:
            values.append(np.sum((along_x @ state) * along_y, axis=2))
    u, v = np.swapaxes(values, 0, 1)
    return create_table(points, times, u=u, v=v)


def solve_pulsed_cylinder(fine: bool) -> Columns:
    """Taylor-Hood elements, with BDF3 and extrapolated convection."""
    order, step = (6, 1 / 800) if fine else (5, 1 / 600)
    channel, cylinder = create_box(0, 0, 1, 0.41), create_circle(0.2, 0.2, 0.05, "cylinder")
    channel.vertices.hpref, cylinder.edges.maxh = 1, 0.02
    mesh = generate_mesh(channel - cylinder, 0.06, hp_levels=1, curve_order=order)
    flow = create_taylor_hood(mesh, order, "left|bottom|top|cylinder")
    (u, p), (v, q) = flow.space.TnT()
    stokes = 1e-3 * ng.InnerProduct(grad(u), grad(v)) - p * ng.div(v) - q * ng.div(u)
    implicit = ng.BilinearForm((11 / 6 / step * u * v + stokes).Compile() * dx).Assemble().mat
    mass = ng.BilinearForm(u * v / step * dx).Assemble().mat
    convection = ng.BilinearForm(flow.space, nonassemble=True)
    convection += (grad(u) * u * v).Compile() * dx(bonus_intorder=2)
    factor = implicit.Inverse(flow.space.FreeDofs(), "umfpack")
    velocity, pressure = flow.components
    velocity.Set((2.4 * ng.y * (0.41 - ng.y) / 0.41**2, 0), definedon=mesh.Boundaries("left"))
    state = flow.vec.FV().NumPy()
    inflow, history = state.copy(), np.zeros((3, len(state)))
    points = sample_points((0, 0), (1, 0.41), lambda x, y: np.hypot(x - 0.2, y - 0.2) > 0.051)
    times, values, load = (0.5, 1.0, 1.5), [], flow.vec.CreateVector()
    for index in range(1, round(times[-1] / step) + 1):
        state[:] = [3, -3, 1] @ history
        convection.Apply(flow.vec, load)
        state[:] = [3, -3 / 2, 1 / 3] @ history
        load.data -= mass * flow.vec
        state[:] = np.sin(np.pi * index * step / 2) ** 4 * inflow
        load.data += implicit * flow.vec
        flow.vec.data -= factor * load
        history = np.vstack([state, history[:2]])
        if round(index * step, 9) in times:
            values.append(ng.CF((velocity, pressure))(mesh(*points)))
    u, v, p = np.moveaxis(np.array(values), 2, 0)
    return create_table(points, times, u=u, v=v, p=p)


def solve_bracket(fine: bool) -> Columns:
    """The half y < 20 mm, in millimetres, graded towards the singular edges."""
    solid = occ.Box((0, 0, 0), (8, 20, 50)) + occ.Box((0, 0, 0), (80, 20, 8))
    solid -= occ.Cylinder((50, 20, -1), occ.Z, r=8, h=10)
    solid.faces.Min(occ.X).name, solid.faces.Max(occ.X).name = "wall", "load"
    solid.faces[occ.Y > 19.9].name = "mirror"
    for edge in solid.edges:
        x, y, z = np.round(tuple(edge.center), 6)
        if (x, z) == (8, 8) or (x == 0 and y < 20):
            edge.hpref = edge.vertices.hpref = 1
    order, levels = (5, 4) if fine else (4, 3)
    mesh = generate_mesh(solid, 9, levels, order)
    fixed = {"dirichletx": "wall", "dirichlety": "wall|mirror", "dirichletz": "wall"}
    displacement = ng.GridFunction(ng.VectorH1(mesh, order=order, **fixed))
    u, v = displacement.space.TnT()
    solve_system(displacement, get_strain_energy(u, v, 210e3, 0.3), -500 / 320 * v[2] * ds("load"))
    points = sample_points(
        (0, 0, 0),
        (0.08, 0.02, 0.05),
        lambda x, y, z: min(x, z) < 0.008 and np.hypot(x - 0.05, y - 0.02) > 0.0081,
    )
    u, _, w = displacement(mesh(*1000 * points)).T / 1000
    return create_table(points, u=u, w=w)


def solve_slender_beam(fine: bool) -> Columns:
    layers = 0.005 * 0.2 ** np.arange(4 if fine else 3, 0, -1)
    axial = [0, *layers, 0.005, 0.015, 0.04, 0.1, 0.5, 0.96, 0.99, 1]
    mesh = generate_tensor_mesh(axial, [0, 0.008, 0.0097, 0.01], [0, 0.004, 0.0048, 0.005])
    displacement = create_quarter_beam(mesh, order=5 if fine else 4)
    u, v = displacement.space.TnT()
    solve_system(displacement, get_strain_energy(u, v, 70e9, 0.33), -2700 * 9.81 * v[2] * dx)
    points = sample_points((0, 0, 0), (1, 0.01, 0.005))
    u, _, w = displacement(mesh(*points)).T
    return create_table(points, u=u, w=w)


def solve_radiating_block(fine: bool) -> Columns:
    """The half x < 30 mm, on a mesh in millimetres, by Newton's method."""
    bore = occ.Cylinder((-1, 15, 18), occ.X, r=5, h=40)
    block = occ.Box((0, 0, 0), (30, 40, 30))
    block.faces.name, bore.faces.name = "outer", "bore"
    block.faces.Max(occ.X).name = "mirror"
    block.faces.Min(occ.X).maxh = 5
    order = 6 if fine else 5
    mesh = generate_mesh(block - bore, 8, curve_order=order)
    temperature = ng.GridFunction(ng.H1(mesh, order=order))
    u, v = temperature.space.TnT()
    temperature.Set(900)
    varying = 34.5e-3 * ng.exp(-0.0033 * (temperature - 273))
    tangent = -0.0033 * varying * grad(temperature) * grad(v)
    emission = 0.8 * 5.670374419e-14
    lhs = ((5.5e-3 + varying) * grad(u) * grad(v) + u * tangent).Compile() * dx
    lhs += (4 * emission * temperature**3 + 1e-5) * u * v * ds("outer")
    rhs = (temperature * tangent).Compile() * dx + 400 / (600 * np.pi) * v * ds("bore")
    rhs += (emission * (3 * temperature**4 + 300**4) + 3e-3) * v * ds("outer")
    for _ in range(4):
        solve_system(temperature, lhs, rhs, symmetric=False)
    points = sample_points(
        (0, 0, 0), (0.03, 0.04, 0.03), lambda _, y, z: np.hypot(y - 0.015, z - 0.018) > 0.0051
    )
    return create_table(points, excess=temperature(mesh(*1000 * points)) - 900)


def solve_quenched_billet(fine: bool) -> Columns:
    """The product of the eigenfunction series of a slab and of a long cylinder."""
    count, diffusivity, times = 80 if fine else 40, 30 / (7850 * 600), (2, 10, 40, 120)
    points = sample_points(
        (-0.03, -0.03, -0.05), (0.03, 0.03, 0.05), lambda x, y, _: np.hypot(x, y) < 0.0299
    )

    def sum_series(
        even: Callable[..., Array], odd: Callable[..., Array], position: Array, size: float
    ) -> Array:
        biot, scale = 1500 * size / 30, 2 if even is special.j0 else 1
        roots = np.array(
            [
                optimize.brentq(lambda s: s * odd(s) - biot * even(s), low, low + np.pi)
                for low in np.pi * np.arange(count)
            ]
        )
        amplitudes = 2 * biot / ((roots**2 + biot**2 + (2 - scale) * biot) * even(roots))
        decay = np.exp(-diffusivity * np.outer(times, (roots / size) ** 2))
        return np.asarray(amplitudes * decay @ even(np.outer(roots, position / size)))

    radial = sum_series(special.j0, special.j1, np.hypot(*points[:2]), 0.03)
    return create_table(points, times, T=800 * radial * sum_series(np.cos, np.sin, points[2], 0.05))


def solve_laser_track(fine: bool) -> Columns:
    """The heat kernel integrated over the root of the elapsed time, with images in the faces."""
    capacity, times = 7850 * 600, (0.3, 0.6, 0.9, 1.2)
    points = sample_points((0.004, 0, -0.004), (0.026, 0.005, 0))
    x, y, z = points[..., None]
    nodes, weights = np.polynomial.legendre.leggauss(400 if fine else 200)
    rise = []
    for time in times:
        root = np.sqrt(time) * (nodes + 1) / 2
        depth = 4 * 30 / capacity * root**2
        spread, centre = 0.002**2 + depth, 0.009 + 0.01 * (time - root**2)
        images = np.arange(-2, 3)[:, None, None]
        along = np.exp(-((x - 0.06 * images - centre) ** 2) / spread)
        along += np.exp(-((x - 0.06 * images + centre) ** 2) / spread)
        across = np.exp(-((y - 0.02 * images) ** 2) / spread)
        down = 2 * np.exp(-((z - 0.016 * images) ** 2) / depth) / np.sqrt(np.pi * depth)
        kernel = along.sum(0) * across.sum(0) * down.sum(0) / (np.pi * spread)
        rise.append(200 / capacity * np.sqrt(time) * (kernel * root) @ weights)
    return create_table(points, times, T=rise)


def main() -> None:
    ng.ngsglobals.msg_level = 0
    directory = PROBLEMS / "unseen_3d"
    for name in sys.argv[1:] or sorted(path.stem for path in directory.glob("*.csv")):
        coarse, fine = map(globals()[f"solve_{name}"], (False, True))
        difference = max(
            np.linalg.norm(coarse[c] - fine[c]) / np.linalg.norm(fine[c]) for c in fine
        )
        write(directory / f"{name}.csv", fine)
        print(f"{name:20} the resolutions differ by {difference:.0e}", flush=True)


if __name__ == "__main__":
    main()

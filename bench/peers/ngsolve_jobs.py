"""The jobs of problems/engineering in NGSolve, with hp meshes and orders tuned for each.

Every system is solved by static condensation and a sparse direct solver.
"""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import ngsolve as ng
import numpy as np
from netgen import occ
from ngsolve import ds, dx, grad, x, y
from ngsolve.meshes import MakeStructured2DMesh, MakeStructured3DMesh
from numpy.typing import NDArray

from peers import PROBLEMS, serve

Object: TypeAlias = Any  # NGSolve has no type annotations
Array = NDArray[np.float64]
Evaluator = Callable[[str, Array], Array]  # from a column's name and points to its values


def create_box(left: float, bottom: float, right: float, top: float) -> Object:
    box = occ.WorkPlane().MoveTo(left, bottom).Rectangle(right - left, top - bottom).Face()
    for low, high, axis in (("left", "right", occ.X), ("bottom", "top", occ.Y)):
        box.edges.Min(axis).name, box.edges.Max(axis).name = low, high
    return box


def create_circle(centre_x: float, centre_y: float, radius: float, name: str) -> Object:
    circle = occ.WorkPlane().Circle(centre_x, centre_y, radius).Face()
    circle.edges.name = name
    return circle


def generate_mesh(shape: Object, size: float, hp_levels: int = 0, curve_order: int = 0) -> Object:
    dimension = 3 if len(shape.solids) else 2
    mesh = ng.Mesh(occ.OCCGeometry(shape, dim=dimension).GenerateMesh(maxh=size))
    if hp_levels:
        mesh.RefineHP(hp_levels, factor=0.2)
    if curve_order:
        mesh.Curve(curve_order)
    return mesh


def generate_tensor_mesh(*lines: Sequence[float]) -> Object:
    """Hexahedra, with the faces back and front along x, left and right, and bottom and top."""

    def map_point(*point: float) -> list[float]:
        return [line[round(s * (len(line) - 1))] for s, line in zip(point, lines, strict=True)]

    nx, ny, nz = (len(line) - 1 for line in lines)
    return MakeStructured3DMesh(hexes=True, nx=nx, ny=ny, nz=nz, mapping=map_point)


def create_quarter_beam(mesh: Object, order: int) -> Object:
    """The displacement where y, z > 0, in a beam that is clamped at x = 0 and bends along z."""
    fixed = {"dirichletx": "back|bottom", "dirichlety": "back|left|bottom", "dirichletz": "back"}
    return ng.GridFunction(ng.VectorH1(mesh, order=order, **fixed))


def get_strain_energy(u: Object, v: Object, young: float, poisson: float) -> Object:
    shear = ng.InnerProduct(ng.Sym(grad(u)), ng.Sym(grad(v)))
    dilatation = poisson / (1 - 2 * poisson) * ng.div(u) * ng.div(v)
    return (young / (1 + poisson) * (shear + dilatation)).Compile() * dx


def create_evaluator(mesh: Object, **fields: Object) -> Evaluator:
    return lambda name, points: np.ravel(fields[name](mesh(*points.T[: mesh.dim])))


def solve_system(solution: Object, lhs: Object, rhs: Object = None, symmetric: bool = True) -> None:
    """Solves lhs = rhs, with the Dirichlet values that `solution` has."""
    space, values = solution.space, solution.vec
    system = ng.BilinearForm(lhs, symmetric=symmetric, condense=True).Assemble()
    load = (ng.LinearForm(space) if rhs is None else ng.LinearForm(rhs)).Assemble().vec
    factor = system.mat.Inverse(space.FreeDofs(True), "sparsecholesky" if symmetric else "umfpack")
    values.data = ng.Projector(space.FreeDofs(), range=False) * values
    work = values.CreateVector()
    work.data = load + system.harmonic_extension_trans * load - system.mat * values
    values.data += factor * work
    work.data = system.harmonic_extension * values + system.inner_solve * load
    values.data += work


def solve_flow(flow: Object, viscosity: float, tolerance: float, region: Object = dx) -> None:
    """Newton's method for steady Navier-Stokes, to a relative step of `tolerance`."""
    (u, p), (v, q) = flow.space.TnT()
    wind = flow.components[0]
    convection = (grad(u) * wind + grad(wind) * u) * v
    stokes = viscosity * ng.InnerProduct(grad(u), grad(v)) - p * ng.div(v) - q * ng.div(u)
    lhs, rhs = (stokes + convection).Compile() * region, (grad(wind) * wind) * v * region
    step = flow.vec.CreateVector()
    for _ in range(30):
        step.data = flow.vec
        solve_system(flow, lhs, rhs, symmetric=False)
        step.data -= flow.vec
        if step.Norm() < tolerance * flow.vec.Norm():
            return
    raise RuntimeError(f"Newton's method did not converge at viscosity {viscosity}")


def create_taylor_hood(mesh: Object, order: int, walls: str, **options: str) -> Object:
    velocity = ng.VectorH1(mesh, order=order, dirichlet=walls, **options)
    return ng.GridFunction(velocity * ng.H1(mesh, order=order - 1, **options))


def solve_nafems_t4() -> Evaluator:
    plate = create_box(0, 0, 0.6, 1)
    plate.edges.Max(occ.X).vertices.hpref = 1
    mesh = generate_mesh(plate, 0.1, hp_levels=4)
    temperature = ng.GridFunction(ng.H1(mesh, order=8, dirichlet="bottom"))
    temperature.Set(100, definedon=mesh.Boundaries("bottom"))
    u, v = temperature.space.TnT()
    solve_system(temperature, 52 * grad(u) * grad(v) * dx + 750 * u * v * ds("top|right"))
    return create_evaluator(mesh, T=temperature)


def solve_cook_membrane() -> Evaluator:
    membrane = occ.WorkPlane().LineTo(48, 44).LineTo(48, 60).LineTo(0, 44).Close().Face()
    membrane.edges.Min(occ.X).name, membrane.edges.Max(occ.X).name = "left", "right"
    membrane.vertices.hpref = 1
    mesh = generate_mesh(membrane, 10, hp_levels=5)
    displacement = ng.GridFunction(ng.VectorH1(mesh, order=6, dirichlet="left"))
    u, v = displacement.space.TnT()
    # Plane stress with E = 1 and nu = 1/3 has mu = lambda = 3/8.
    energy = 2 * ng.InnerProduct(ng.Sym(grad(u)), ng.Sym(grad(v))) + ng.div(u) * ng.div(v)
    solve_system(displacement, (3 / 8 * energy).Compile() * dx, v[1] / 16 * ds("right"))
    return create_evaluator(mesh, u=displacement[0], v=displacement[1])


def solve_perforated_plate() -> Evaluator:
    plate = create_box(0, 0, 1, 1)
    for column, row in np.ndindex(5, 5):
        plate -= create_circle(0.1 + 0.2 * column, 0.1 + 0.2 * row, 0.06, "hole")
    mesh = generate_mesh(plate, 0.05, curve_order=6)
    temperature = ng.GridFunction(ng.H1(mesh, order=6, dirichlet="left|right"))
    temperature.Set(1, definedon=mesh.Boundaries("left"))
    u, v = temperature.space.TnT()
    solve_system(temperature, grad(u) * grad(v) * dx)
    return create_evaluator(mesh, T=temperature)


def solve_cylinder_scattering() -> Evaluator:
    k, radius = 10, 2
    ring = create_circle(0, 0, radius, "outer") - create_circle(0, 0, 1, "inner")
    mesh = generate_mesh(ring, 0.35, curve_order=9)
    wave = ng.GridFunction(ng.H1(mesh, order=9, complex=True))
    u, v = wave.space.TnT()
    beta = 0.5 / (1 / radius - 1j * k)
    alpha = 1j * k - 0.5 / radius + beta / (2 * radius) ** 2
    radiation = (beta * grad(u).Trace() * grad(v).Trace() - alpha * u * v) * ds("outer")
    incident = 1j * k * x * ng.exp(1j * k * x) * v * ds("inner", bonus_intorder=4)
    solve_system(wave, (grad(u) * grad(v) - k**2 * u * v) * dx + radiation, incident)
    return create_evaluator(mesh, re=wave.real, im=wave.imag)


def solve_dfg_cylinder() -> Evaluator:
    channel, cylinder = create_box(0, 0, 2.2, 0.41), create_circle(0.2, 0.2, 0.05, "cylinder")
    channel.vertices.hpref, cylinder.edges.maxh = 1, 0.02
    mesh = generate_mesh(channel - cylinder, 0.1, hp_levels=2, curve_order=7)
    coarse, fine = (create_taylor_hood(mesh, order, "left|bottom|top|cylinder") for order in (3, 7))
    inflow = ng.CF((1.2 * y * (0.41 - y) / 0.41**2, 0))
    coarse.components[0].Set(inflow, definedon=mesh.Boundaries("left"))
    solve_flow(coarse, 1e-3, tolerance=1e-2)
    velocity, pressure = fine.components
    velocity.Set(coarse.components[0])
    solve_flow(fine, 1e-3, tolerance=1e-4)
    return create_evaluator(mesh, u=velocity[0], v=velocity[1], p=pressure)


def solve_cavity_re1000() -> Evaluator:
    mesh = MakeStructured2DMesh(
        nx=10, ny=10, mapping=lambda *point: [(1 - math.cos(math.pi * s)) / 2 for s in point]
    )
    coarse, fine = (create_taylor_hood(mesh, order, ".*") for order in (4, 8))
    for flow in (coarse, fine):
        for coupling in (False, True):  # fixes the pressure at one vertex
            flow.space.FreeDofs(coupling).Clear(flow.components[0].space.ndof)
    lid = ng.CF((16 * (x * (1 - x)) ** 2, 0))
    coarse.components[0].Set(lid, definedon=mesh.Boundaries("top"))
    for reynolds in (100, 400, 1000):
        solve_flow(coarse, 1 / reynolds, tolerance=0.1)
    velocity = fine.components[0]
    velocity.Set(coarse.components[0])
    solve_flow(fine, 1e-3, tolerance=1e-4)
    return create_evaluator(mesh, u=velocity[0], v=velocity[1])


def solve_conjugate_channel() -> Evaluator:
    fluid, wall = create_box(0, 0, 4, 1), create_box(0, -0.25, 4, 0)
    fluid.faces.name, wall.faces.name = "fluid", "wall"
    fluid.edges.Min(occ.Y).name = wall.edges.Max(occ.Y).name = "wetted"
    fluid.vertices.hpref = 1
    mesh = generate_mesh(occ.Glue([fluid, wall]), 0.25, hp_levels=3)
    flow = create_taylor_hood(mesh, 8, "left|wetted|top", definedon="fluid")
    velocity = flow.components[0]
    velocity.Set(ng.CF((ng.IfPos(y, 30 * (y * (1 - y)) ** 2, 0), 0)))
    solve_flow(flow, 1 / 50, tolerance=1e-4, region=dx("fluid"))
    temperature = ng.GridFunction(ng.H1(mesh, order=8, dirichlet="left"))
    u, v = temperature.space.TnT()
    conduction = mesh.MaterialCF({"wall": 10 / 35}, default=1 / 35) * grad(u) * grad(v) * dx
    advection = velocity * grad(u) * v * dx("fluid", bonus_intorder=2)
    heating = 0.1 * ng.sin(math.pi / 4 * x) ** 2 * v * ds("bottom", bonus_intorder=4)
    solve_system(temperature, conduction + advection, heating, symmetric=False)
    return create_evaluator(mesh, T=temperature)


def solve_moving_source() -> Evaluator:
    """Two-stage Radau IIA. Its stages are conjugate in the eigenbasis, so a step is one solve."""
    capacity, step, end_time = 7850 * 470, 1 / 16, 11.5
    mesh = generate_mesh(create_box(0, 0, 0.1, 0.025), 0.006)
    space = ng.H1(mesh, order=8, complex=True)
    u, v = space.TnT()
    eigenvalues, basis = np.linalg.eig([[5 / 12, -1 / 12], [3 / 4, 1 / 4]])
    shift, (first, second) = step * complex(eigenvalues[0]), map(complex, np.linalg.inv(basis)[0])
    mass = ng.BilinearForm(u * v * dx, symmetric=True).Assemble().mat
    implicit = (u * v + shift * 45 / capacity * grad(u) * grad(v)) * dx
    factor = (
        ng.BilinearForm(implicit, symmetric=True).Assemble().mat.Inverse(inverse="sparsecholesky")
    )
    now = ng.Parameter(0)

    def get_heating(delay: float) -> Object:
        distance = x - 0.02 - 0.005 * (now + delay)
        return 2e9 / capacity * ng.exp(-(distance * distance + y * y) / 0.005**2)

    heating = first * get_heating(step / 3) + second * get_heating(step)
    load = ng.LinearForm((shift * heating).Compile() * v * dx)
    rise = ng.GridFunction(space)
    values, history = rise.vec.FV().NumPy(), []
    for index in range(round(end_time / step)):
        now.Set(index * step)
        stage = (factor * (load.Assemble().vec + (first + second) * (mass * rise.vec))).Evaluate()
        values[:] = 2 * np.real(basis[1, 0] * stage.FV().NumPy())
        history.append(values.real.copy())

    def evaluate(name: str, points: Array) -> Array:
        result = np.empty(len(points))
        for output_time in np.unique(points[:, 2]):
            rise.vec.FV().NumPy()[:] = history[round(output_time / step) - 1]
            rows = points[:, 2] == output_time
            result[rows] = create_evaluator(mesh, T=293.15 + rise.real)(name, points[rows])
        return result

    return evaluate


def solve_cantilever_3d() -> Evaluator:
    axial = [0, 0.0004, 0.002, 0.01, 0.05, 0.15, 0.88, 1]
    transverse = [0, 0.04, 0.048, 0.05]
    mesh = generate_tensor_mesh(axial, transverse, transverse)
    displacement = create_quarter_beam(mesh, order=3)
    u, v = displacement.space.TnT()
    solve_system(displacement, get_strain_energy(u, v, 210e9, 0.3), -1e6 * v[2] * ds("front"))
    quarter = create_evaluator(mesh, u=displacement[0], w=displacement[2])
    return lambda name, points: (
        quarter(name, np.abs(points)) * (np.sign(points[:, 2]) if name == "u" else 1)
    )


def solve_heat_sink() -> Evaluator:
    """The quarter x, y < 20 mm, in millimetres, graded towards the fins' roots and the chip."""
    sink, chip = occ.Box((0, 0, 0), (20, 20, 4)), occ.Box((15, 15, -1), (20, 20, 0))
    for start in (0, 9.5, 19):
        sink += occ.Box((start, 0, 4), (min(start + 2, 20), 20, 24))
    solid = occ.Glue([sink, chip.mat("chip")])
    solid.faces[occ.Z > 0.01][occ.X < 19.99][occ.Y < 19.99].name = "cooled"
    for edge in solid.edges:
        x, y, z = np.round(tuple(edge.center), 6)
        if ((y, z) == (10, 4) and 0 < x < 20) or (z == 0 and min(x, y) == 15):
            edge.hpref = edge.vertices.hpref = 1
    mesh = generate_mesh(solid, 5, hp_levels=2)
    rise = ng.GridFunction(ng.H1(mesh, order=3))
    u, v = rise.space.TnT()
    conduction = mesh.MaterialCF({"chip": 0.13}, default=0.2) * grad(u) * grad(v) * dx
    solve_system(rise, conduction + 50e-6 * u * v * ds("cooled"), 0.1 * v * dx("chip"))
    quarter = create_evaluator(mesh, T=298.15 + rise)
    centre = np.array([20, 20, 24])
    return lambda name, points: quarter(name, centre - np.abs(1000 * points - centre))


def measure(name: str, columns: Sequence[str]) -> Mapping[str, object]:
    ng.ngsglobals.msg_level = 0
    start_time = time.perf_counter()
    evaluate: Evaluator = globals()[f"solve_{name}"]()
    seconds = time.perf_counter() - start_time
    table = np.genfromtxt(PROBLEMS / f"engineering/{name}.csv", delimiter=",", names=True)
    axes = [axis for axis in ("x", "y", "z", "t") if axis in (table.dtype.names or ())]
    points = np.column_stack([table[axis] for axis in axes])
    errors = {
        column: np.linalg.norm(evaluate(column, points) - table[column])
        / np.linalg.norm(table[column])
        for column in columns
    }
    return {"seconds": seconds, "errors": errors}


if __name__ == "__main__":
    serve(measure)

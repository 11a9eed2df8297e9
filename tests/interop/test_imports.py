"""Geometry files that Gmsh, meshio and VTK wrote give shapes with known measures and solutions."""

import ctypes
import json
import os
import subprocess

import meshio
import numpy as np
import pytest
from vtkmodules.vtkFiltersCore import vtkMassProperties, vtkTriangleFilter
from vtkmodules.vtkFiltersSources import vtkSuperquadricSource
from vtkmodules.vtkIOGeometry import vtkSTLWriter

INCLUSION = """SetFactory("OpenCASCADE");
Box(1) = {-1, -1, -1, 2, 2, 2}; Sphere(2) = {0, 0, 0, 0.5};
BooleanFragments{Volume{1}; Delete;}{Volume{2}; Delete;}
Physical Volume("core") = {2}; Physical Volume("matrix") = {3};
Physical Surface("skin") = Abs(Boundary{Volume{2};});
Physical Surface("hot side") = Abs(CombinedBoundary{Volume{2, 3};});
Mesh.MeshSizeMax = 0.4; Mesh.MeshSizeFromCurvature = 24; Mesh.MinimumElementsPerTwoPi = 24;
"""
RINGS = """SetFactory("OpenCASCADE");
Disk(1) = {0, 0, 0, 1}; Disk(2) = {0, 0, 0, 0.5};
BooleanFragments{Surface{1}; Delete;}{Surface{2}; Delete;}
Physical Surface("core") = {2}; Physical Surface("ring") = {3}; Physical Surface("all") = {2, 3};
Physical Curve("rim") = Abs(CombinedBoundary{Surface{2, 3};});
Mesh.MeshSizeMax = 0.25;
"""
BRACKET = """SetFactory("OpenCASCADE");
Rectangle(1) = {0, 0, 0, 2, 1, 0.2}; Disk(2) = {0.5, 0.5, 0, 0.2};
BooleanDifference(3) = {Surface{1}; Delete;}{Surface{2}; Delete;};
Extrude{0, 0, 0.3}{Surface{3};}
"""
CUBE_POINTS = np.array([[i & 1, i >> 1 & 1, i >> 2] for i in range(8)], float)
CUBE_QUADS = [[0, 2, 3, 1], [4, 5, 7, 6], [0, 1, 5, 4], [2, 6, 7, 3], [0, 4, 6, 2], [1, 3, 7, 5]]
CUBE_TRIANGLES = np.array([it for a, b, c, d in CUBE_QUADS for it in ([a, b, c], [a, c, d])])


def run_gmsh(directory, script, *arguments):
    (directory / "part.geo").write_text(script)
    subprocess.run(["gmsh", "part.geo", *arguments], cwd=directory, check=True, capture_output=True)


def run_command(pdec, directory, *arguments, **options):
    return subprocess.run(
        [pdec, *arguments], cwd=directory, capture_output=True, text=True, **options
    )


def solve(pdec, directory, problem):
    (directory / "problem.pde").write_text(problem)
    options = ["-o", "out", "--threads", "1", "--json", "--set", "solve.ansatz=patches"]
    result = run_command(pdec, directory, "run", "problem.pde", *options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def check(pdec, directory, problem, **options):
    (directory / "problem.pde").write_text(problem)
    result = run_command(pdec, directory, "check", "problem.pde", **options)
    return result.stdout + result.stderr


def measure(pdec, directory, shape, expression):
    """Evaluates a constant expression, after the shortest possible solve."""
    problem = f"shape part = {shape}\ndomain (x, y, z) in part\nfield u\nu = 0\n"
    (directory / "problem.pde").write_text(
        problem + "network { depth = 1; width = 2 }\ntrain adam { steps = 1 }\n"
        f"output value = {expression}\n"
    )
    options = ["-o", "out", "--threads", "1", "--json"]
    result = run_command(pdec, directory, "run", "problem.pde", *options)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)["outputs"]["value"]


@pytest.mark.parametrize("options", [["-3"], ["-3", "-bin", "-format", "msh22"], ["-2", "-bin"]])
def test_volume_groups_are_materials(pdec, tmp_path, options):
    run_gmsh(tmp_path, INCLUSION, *options, "-o", "part.msh")
    problem = """shape part = import("part.msh")
        domain (x, y, z) in part
        field T
        let square = x^2 + y^2 + z^2
        -div(if(inside(part.core), 10, 1)*grad(T)) = 6
        T = 1 - square on part."hot side"
        exact T = if(square < 0.25, 0.75 + (0.25 - square)/10, 1 - square)
        """
    assert 'sets skin, "hot side"; regions core, matrix' in check(pdec, tmp_path, problem)
    if options == ["-3"]:
        assert solve(pdec, tmp_path, problem)["errors"]["T"] < 1e-8
        (tmp_path / "part.msh").unlink()
        area = 'integral(1 on part."hot side")'
        result = run_command(pdec, tmp_path, "eval", "out", "--expr", area)
        assert float(result.stdout.split()[-1]) == pytest.approx(24, rel=1e-10)


@pytest.mark.parametrize("options", [["-order", "2"], ["-format", "msh22"]])
def test_the_circles_of_a_planar_mesh_are_exact(pdec, tmp_path, options):
    run_gmsh(tmp_path, RINGS, "-2", *options, "-o", "part.msh")
    summary = solve(
        pdec,
        tmp_path,
        """shape part = translate(scale(import("part.msh"), 2), (1, 0))
        domain (x, y) in part.all
        field T
        let square = ((x - 1)^2 + y^2)/4
        -div(if(inside(part.core), 10, 1)*grad(T)) = 1
        T = 0 on part.rim
        exact T = if(square < 0.25, 0.75 + (0.25 - square)/10, 1 - square)
        output area = integral(1 in part.ring)
        """,
    )
    assert summary["errors"]["T"] < 1e-9
    assert summary["outputs"]["area"] == pytest.approx(3 * np.pi, rel=1e-9)


def test_a_step_file_with_fillets_is_solved_on_its_smooth_faces(pdec, tmp_path):
    run_gmsh(tmp_path, BRACKET, "-0", "-o", "part.step")
    problem = """domain (x, y, z) in import("part.step")
        field T
        let f = x^2 - y^2 + z
        laplace(T) = 0
        T = f on z = 0.3
        dn(T) = dot(normal, grad(f)) on boundary except z = 0.3
        exact T = f
        output volume = integral(1)
        solve { tolerance = 1e-4 }
        """
    summary = solve(pdec, tmp_path, problem)
    assert summary["errors"]["T"] < 1e-5
    assert summary["outputs"]["volume"] == pytest.approx(0.3 * 1.84, rel=1e-4)
    assert "needs the program gmsh" in check(
        pdec, tmp_path, problem, env={**os.environ, "PATH": ""}
    )


def test_a_free_form_stl_file_has_the_measures_that_vtk_computes(pdec, tmp_path):
    source = vtkSuperquadricSource(toroidal=True, theta_resolution=48, phi_resolution=24)
    triangles = vtkTriangleFilter(input_connection=source.output_port)
    writer = vtkSTLWriter(input_connection=triangles.output_port, file_name=str(tmp_path / "a.stl"))
    writer.Write()
    mass = vtkMassProperties(input_connection=triangles.output_port)
    actual = measure(pdec, tmp_path, 'import("a.stl")', "integral(1)/integral(1 on boundary)")
    assert actual == pytest.approx(mass.GetVolume() / mass.GetSurfaceArea(), rel=1e-4)


def write_cubes(path, cubes, **options):
    points = np.concatenate([corner + side * CUBE_POINTS for corner, side in cubes])
    triangles = np.concatenate([CUBE_TRIANGLES + 8 * i for i in range(len(cubes))])
    triangles[::5] = triangles[::5, ::-1]
    meshio.write_points_cells(path, points, [("triangle", triangles)], **options)


def test_shells_of_any_orientation_are_joined_or_are_cavities(pdec, tmp_path):
    cubes = [((0, 0, 0), 1), ((1, 0, 0), 1), ((0.1, 0.1, 0.1), 0.5), ((1.5, 0.5, 0.5), 1)]
    write_cubes(tmp_path / "a.stl", cubes, binary=True)
    expression = "integral(1) + 100*integral(1 on boundary) + 1e4*integral(1 on z = 0.1)"
    actual = measure(pdec, tmp_path, 'import("a.stl")', expression)
    assert actual == pytest.approx(2.75 + 100 * 16 + 1e4 * 0.25, rel=1e-7)


def test_mistakes_are_reported_with_their_locations(pdec, tmp_path):
    meshio.write_points_cells(tmp_path / "a.stl", CUBE_POINTS, [("triangle", CUBE_TRIANGLES[1:])])
    problem = 'shape part = import("a.stl")\ndomain (x, y, z) in part\nfield u\nu = 0 on part.top\n'
    assert "not closed: the edge from (0, 0, 0) to (1, 1, 0)" in check(pdec, tmp_path, problem)
    write_cubes(tmp_path / "a.stl", [((0, 0, 0), 1)])
    assert "`part` has no group `top`" in check(pdec, tmp_path, problem)
    text = (tmp_path / "a.stl").read_text()
    (tmp_path / "a.stl").write_text(text.replace("vertex 0.0", "vertex 0,0", 1))
    assert "line 5: expected a number, but found '0,0'" in check(pdec, tmp_path, problem)


def test_a_spline_keeps_corners_and_follows_curves(pdec, tmp_path):
    """Half an ellipse, in Lednicer's order. Its polygon has 0.1% less area."""
    angles = np.linspace(0, np.pi, 41)
    upper = [f"{-2 * np.cos(it):.9f} {np.sin(it):.9f}" for it in angles]
    rows = ["Half an ellipse", "41. 3.", "", *upper, "", "-2 0", "0 0", "2 0"]
    (tmp_path / "half.dat").write_text("\n".join(rows))
    summary = solve(
        pdec,
        tmp_path,
        """shape half = rotate(spline("half.dat"), pi/2)
        domain (x, y) in half & rect((-2, -3), (1, 0))
        field u
        laplace(u) = 0
        u = exp(x)*cos(y) on x = 0 or y = 0
        dn(u) = dot(normal, grad(exp(x)*cos(y))) on half except x = 0
        exact u = exp(x)*cos(y)
        output area = integral(1)
        """,
    )
    assert summary["errors"]["u"] < 1e-8
    assert summary["outputs"]["area"] == pytest.approx(np.pi / 2, rel=1e-5)


def test_a_shared_object_knows_the_cavity_of_an_import(pdec, tmp_path):
    write_cubes(tmp_path / "a.stl", [((0, 0, 0), 1), ((0.1, 0.1, 0.1), 0.5)])
    assert measure(pdec, tmp_path, 'import("a.stl")', "maximum(x + y - z)") == pytest.approx(2)
    assert run_command(pdec, tmp_path, "compile", "out", "-o", "libpart.so").returncode == 0
    points, values = np.array([[0.8, 0.8, 0.8], [0.3, 0.3, 0.3], [1, 1, 1]]), np.zeros(3)
    library = ctypes.CDLL(tmp_path / "libpart.so")
    library.part_eval(ctypes.c_size_t(3), points.ctypes, values.ctypes, None)
    assert list(np.isnan(values)) == [False, True, False]

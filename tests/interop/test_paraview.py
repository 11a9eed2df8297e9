"""VTK's own reader opens the results, and finds the known solution in them."""

import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from vtkmodules.util.numpy_support import vtk_to_numpy
from vtkmodules.vtkFiltersCore import vtkConnectivityFilter, vtkFeatureEdges
from vtkmodules.vtkFiltersGeometry import vtkGeometryFilter
from vtkmodules.vtkIOXML import vtkXMLUnstructuredGridReader

FLOW = """domain (x, y) in rect((0, 0), (2, 1)) - disk((0.5, 0.5), 0.25)
time t in [1, 3]
field u, v
let U = (u, v)
U = (x*t, y)
network { kind = mlp; depth = 1; width = 8 }
train gauss_newton { steps = 30 }
"""
ROD = """domain x in [0, 1]
time t in [0, 0.1]
field u
u_t = u_xx
u = sin(pi*x) at t = 0
u = 0 on boundary
solve { tolerance = 1e-4 }
"""
FRONT = """domain x in [0, 1], y in [0, 1]
field u
u = tanh(60*(x - 0.5))
solve { tolerance = 1e-4; ansatz = network }
"""
DRILLED_BLOCK = """shape hole = cylinder((0.5, 0.5, -1), (0.6, 0.5, 2), 0.2)
domain (x, y, z) in box((0, 0, 0), (2, 1, 1)) - hole - box((1.7, -1, 0.45), (3, 2, 2))
field u
u = 0
output front = tanh(20*(x - 1.2))
network { depth = 1; width = 2 }
train adam { steps = 1 }
"""


def run_command(pdec, directory, *arguments):
    return subprocess.run([pdec, *arguments], cwd=directory, capture_output=True, text=True)


def solve(pdec, directory, problem):
    (directory / "problem.pde").write_text(problem)
    result = run_command(pdec, directory, "run", "problem.pde", "-o", "out", "--threads", "1")
    assert result.returncode == 0, result.stderr
    return directory / "out"


def read_grid(path):
    reader = vtkXMLUnstructuredGridReader()
    reader.SetFileName(path)
    reader.Update()
    assert reader.GetOutput().GetNumberOfCells() > 0
    return reader.GetOutput()


def read_series(path):
    steps = ElementTree.parse(path).iter("DataSet")
    return {float(it.get("timestep")): read_grid(path.parent / it.get("file")) for it in steps}


def get_points(grid):
    return vtk_to_numpy(grid.GetPoints().GetData())


def get_array(grid, name):
    return vtk_to_numpy(grid.GetPointData().GetArray(name))


@pytest.fixture(scope="module")
def flow(pdec, tmp_path_factory):
    return solve(pdec, tmp_path_factory.mktemp("flow"), FLOW)


def test_a_transient_is_a_series_with_vectors(flow):
    series = read_series(flow / "solution.pvd")
    assert list(series) == pytest.approx(np.linspace(1, 3, 11))
    for time, grid in series.items():
        assert grid.GetPointData().GetVectors().GetName() == "U"
        np.testing.assert_allclose(get_array(grid, "U"), get_points(grid) * [time, 1, 0], atol=0.05)


def test_the_mesh_is_connected(flow):
    regions = vtkConnectivityFilter()
    regions.SetInputData(read_grid(flow / "solution.vtu"))
    regions.SetExtractionModeToAllRegions()
    regions.Update()
    assert regions.GetNumberOfExtractedRegions() == 1


def test_eval_writes_a_series_of_tensors(pdec, flow):
    matrix = "((x, t), (y, 2))"
    result = run_command(pdec, flow, "eval", ".", "--grid", "3", "--expr", matrix, "-o", "a&b.pvd")
    assert result.returncode == 0, result.stderr
    series = read_series(flow / "a&b.pvd")
    assert list(series) == [1, 2, 3]
    x, y, _ = get_points(series[3])[-1]
    assert list(get_array(series[3], matrix)[-1]) == [x, 3, 0, y, 2, 0, 0, 0, 0]


def test_a_rod_is_a_series_of_lines_that_a_steady_run_removes(pdec, tmp_path):
    directory = solve(pdec, tmp_path, ROD)
    for time, grid in read_series(directory / "solution.pvd").items():
        expected = np.exp(-(np.pi**2) * time) * np.sin(np.pi * get_points(grid)[:, 0])
        np.testing.assert_allclose(get_array(grid, "u"), expected, atol=2e-3)
    solve(pdec, tmp_path, "domain x in [0, 1]\nfield u\nu = x\n")
    assert not [*directory.glob("*.pvd"), *directory.glob("solution_*")]
    result = run_command(pdec, directory, "eval", ".", "--grid", "3", "-o", "u.pvd")
    assert "needs a problem with space and time" in result.stderr


def test_the_mesh_resolves_a_front(pdec, tmp_path):
    """A uniform mesh of 100 x 100 cells has an error of 0.03 here."""
    grid = read_grid(solve(pdec, tmp_path, FRONT) / "solution.vtu")
    triangles = vtk_to_numpy(grid.GetCells().GetConnectivityArray()).reshape(-1, 3)
    centres = get_points(grid)[triangles].mean(axis=1)
    interpolated = get_array(grid, "u")[triangles].mean(axis=1)
    np.testing.assert_allclose(interpolated, np.tanh(60 * (centres[:, 0] - 0.5)), atol=0.01)


def test_a_solid_has_conforming_tetrahedra_that_resolve_a_front(pdec, tmp_path):
    """The front is narrower than the cells of the first grid."""
    grid = read_grid(solve(pdec, tmp_path, DRILLED_BLOCK) / "solution.vtu")
    cells = vtk_to_numpy(grid.GetCells().GetConnectivityArray()).reshape(-1, 4)
    corners = get_points(grid)[cells]
    volumes = np.linalg.det(corners[:, 1:] - corners[:, :1]) / 6
    assert volumes.min() > 0
    assert volumes.sum() == pytest.approx(2 - 0.04 * np.pi - 0.3 * 0.55, rel=3e-3)
    # A hanging node would add inner faces to the surface.
    surface = vtkGeometryFilter(input_data=grid)
    edges = vtkFeatureEdges(input_connection=surface.output_port, feature_edges=False)
    edges.Update()
    assert edges.GetOutput().GetNumberOfCells() == 0
    triangles = vtk_to_numpy(surface.GetOutput().GetPolys().GetConnectivityArray()).reshape(-1, 3)
    sides = np.diff(get_points(surface.GetOutput())[triangles], axis=1)
    area = np.linalg.norm(np.cross(sides[:, 0], sides[:, 1]), axis=1).sum() / 2
    assert area == pytest.approx(10 - 0.33 + 0.32 * np.pi, rel=3e-3)
    expected = np.tanh(20 * (corners[:, :, 0].mean(axis=1) - 1.2))
    np.testing.assert_allclose(get_array(grid, "front")[cells].mean(axis=1), expected, atol=0.05)

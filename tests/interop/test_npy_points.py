"""`pdec eval --at` reads the .npy files that NumPy writes, and refuses malformed ones."""

import subprocess

import numpy as np
import pytest

POINTS = np.array([[0, 1], [1, 0], [1, 1]])


@pytest.fixture
def evaluate(pdec, source_dir, tmp_path):
    def run(array, version=(1, 0), edit=lambda data: data):
        path = tmp_path / "points.npy"
        with path.open("wb") as file:
            np.lib.format.write_array(file, array, version)
        path.write_bytes(edit(path.read_bytes()))
        model = source_dir / "tests/api/format1/model.safetensors"
        command = [pdec, "eval", model, "--at", path, "--expr", "x + 2*y"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    return run


@pytest.mark.parametrize(
    ("dtype", "order", "version"),
    [("f8", "C", (1, 0)), ("f4", "F", (2, 0)), ("i8", "F", (3, 0)), ("i4", "C", (1, 0))],
)
def test_points_are_read(evaluate, dtype, order, version):
    result = evaluate(np.array(POINTS, dtype=dtype, order=order), version)
    assert result.stdout == "x,y,x + 2*y\n0,1,2\n1,0,1\n1,1,3\n"


@pytest.mark.parametrize(
    ("array", "edit", "message"),
    [
        (POINTS.T, bytes, "has the shape (2, 3)"),
        (POINTS[None], bytes, "a vector or a matrix"),
        (POINTS.astype(">f8"), bytes, "little-endian"),
        (POINTS, lambda data: data[:-1], "does not match its shape"),
        (POINTS, lambda data: data[:40], "ends inside its header"),
        (POINTS, lambda data: data[1:], "is not a .npy file"),
    ],
)
def test_malformed_files_are_refused(evaluate, array, edit, message):
    result = evaluate(array, edit=edit)
    assert result.returncode == 1
    assert message in result.stderr

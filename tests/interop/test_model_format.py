"""The manual's NumPy reader and its C program do what it says."""

import io
import re
import subprocess

import numpy as np
import pytest

PROBLEM = """
domain x in [1, 3]
time t in [0, 5]
field u, v
(u_t, v_t) = (v_x, u_x)
(u, v) = (100 + x, 0) at t = 0
solve { scaling = auto }
train adam { steps = 30; rate = 0.01 }
"""


def first_block(page, language):
    return re.search(f"```{language}\n(.*?)```", page.read_text(), re.DOTALL).group(1)


def output_of(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


@pytest.mark.parametrize(
    "network",
    ["kind = gated; activation = tanh; fourier = 3", "kind = mlp; activation = swish"],
)
def test_numpy_evaluates_a_model(pdec, source_dir, tmp_path, network):
    (tmp_path / "p.pde").write_text(f"{PROBLEM}network {{ depth = 2; width = 5; {network} }}")
    output_of(pdec, "run", "p.pde", "--threads", "1", cwd=tmp_path)
    printed = output_of(pdec, "eval", "p.out", "--grid", "4", cwd=tmp_path)
    rows = np.loadtxt(io.StringIO(printed), delimiter=",", skiprows=1)
    manual = {}
    exec(first_block(source_dir / "docs/model-format.md", "python"), manual)
    values = manual["evaluate"](tmp_path / "p.out/model.safetensors", rows[:, :2])
    np.testing.assert_allclose(values, rows[:, 2:], rtol=1e-11, atol=1e-11)


def test_the_c_example_runs_on_the_shared_library(source_dir, build_dir, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    (tmp_path / "decay.c").write_text(first_block(source_dir / "docs/c-library.md", "c"))
    paths = [f"-I{source_dir}/include", f"-L{build_dir}", f"-Wl,-rpath,{build_dir}"]
    output_of("cc", "-Wall", "-Werror", "decay.c", *paths, "-lpdec", cwd=tmp_path)
    assert output_of("./a.out", cwd=tmp_path) == "y(1) = 0.1353\n"

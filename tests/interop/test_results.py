"""Other people's readers open a run's files, and find the right numbers in them."""

import base64
import csv
import io
import json
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import meshio
import numpy as np
import pytest
from PIL import Image
from safetensors.numpy import load_file

SETTINGS = """
network { kind = mlp; depth = 1; width = 6 }
sample { pde = 64; bc = 32; ic = 32; every = 0 }
train adam { steps = 12 }
"""

MARKUP = '</pre><script>document.title = "ran"</script><img src=x> &amp; ν'
NAME = '<b onclick="x">&amp;.pde'

PLATE = f"""# {MARKUP}
shape hole = disk((0.5, 0.5), 0.25)
domain (x, y) in rect((0, 0), (2, 1)) - hole
field u, ν
exact u = x*y
laplace(u) = 0
rim: (u, ν) = (x*y, 1) on boundary
"""


def output_of(*command, cwd):
    return subprocess.run(command, cwd=cwd, check=True, capture_output=True, text=True).stdout


def solve(pdec, directory, problem):
    (directory / NAME).write_text(problem + SETTINGS)
    output_of(pdec, "run", NAME, "-o", "out", "--threads", "1", cwd=directory)
    return directory / "out"


def rows_of(text):
    return np.loadtxt(io.StringIO(text), delimiter=",", skiprows=1)


def values_at(pdec, run, header, points):
    np.savetxt(run / "points.csv", points, delimiter=",", header=header, comments="")
    printed = output_of(pdec, "eval", ".", "--at", "points.csv", cwd=run)
    return rows_of(printed)[:, points.shape[1] :]


@pytest.fixture(scope="module")
def plate(pdec, tmp_path_factory):
    return solve(pdec, tmp_path_factory.mktemp("plate"), PLATE)


def test_the_model_opens_in_safetensors(plate):
    tensors = load_file(plate / "model.safetensors")
    assert any(tensor.dtype == np.float64 and tensor.size >= 12 for tensor in tensors.values())


def test_the_history_agrees_with_the_summary(plate):
    summary = json.loads((plate / "summary.json").read_text())
    with (plate / "history.csv").open() as file:
        rows = [{key: float(cell) for key, cell in row.items()} for row in csv.DictReader(file)]
    assert rows[-1]["step"] == summary["steps"] == 12
    for term in summary["terms"]:
        assert rows[-1][f"loss of {term['label']}"] == pytest.approx(term["loss"], rel=0.2)
        assert rows[-1][f"weight of {term['label']}"] == pytest.approx(term["weight"], rel=0.2)


def test_the_table_holds_the_fields_within_the_shape(pdec, plate):
    text = (plate / "solution.csv").read_text()
    rows = rows_of(text)
    assert text.startswith("x,y,u,ν\n")
    assert np.hypot(rows[:, 0] - 0.5, rows[:, 1] - 0.5).min() == pytest.approx(0.25)
    np.testing.assert_allclose(rows[:, 2:], values_at(pdec, plate, "x,y", rows[:, :2]), atol=1e-12)


def test_the_mesh_covers_the_shape(pdec, plate):
    mesh = meshio.read(plate / "solution.vtu")
    a, b, c = mesh.points[mesh.cells_dict["triangle"].T]
    areas = np.cross(b - a, c - a)[:, 2] / 2
    assert areas.min() > -1e-12
    assert areas.sum() == pytest.approx(2 - np.pi / 16, rel=1e-3)
    fields = np.column_stack([mesh.point_data["u"], mesh.point_data["ν"]])
    np.testing.assert_allclose(
        fields, values_at(pdec, plate, "x,y", mesh.points[:, :2]), atol=1e-12
    )


def test_a_solid_is_meshed_at_each_time(pdec, tmp_path):
    ball = "domain (x, y, z) in ball((0, 0, 0), 1); time t in [0, 5]; field u; u = x + t"
    run = solve(pdec, tmp_path, ball)
    mesh = meshio.read(run / "solution.vtu")
    assert len(mesh.cells_dict["tetra"]) > 500
    assert np.linalg.norm(mesh.points, axis=1).max() == pytest.approx(1, abs=1e-3)
    assert set(mesh.point_data) == {"u", "t", *(f"u at t = {i / 2:g}" for i in range(11))}
    assert set(mesh.point_data["t"]) == {5}
    for name, time in [("u", 5), ("u at t = 1.5", 1.5)]:
        points = np.column_stack([mesh.points, np.full(len(mesh.points), time)])
        actual = values_at(pdec, run, "x,y,z,t", points)[:, 0]
        np.testing.assert_allclose(mesh.point_data[name], actual, atol=1e-12)


def test_each_format_of_eval_gives_the_same_values(pdec, plate):
    (plate / "three.csv").write_text("y,x\n0.1,0.2\n0.5,0.5\n0.9,1.5\n")
    arguments = [
        "eval",
        ".",
        "--at",
        "three.csv",
        "--expr",
        "if(x < 1, x, -y)",
        "--expr",
        "grad(u)",
    ]
    for ending in ["csv", "npy", "vtu"]:
        assert output_of(pdec, *arguments, "-o", f"values.{ending}", cwd=plate) == ""
    text = (plate / "values.csv").read_text()
    rows = rows_of(text)
    names = next(csv.reader(io.StringIO(text)))
    assert names == ["x", "y", "if(x < 1, x, -y)", "grad(u)[1]", "grad(u)[2]"]
    np.testing.assert_array_equal(rows[:, 2], [0.2, np.nan, -0.9])
    np.testing.assert_array_equal(np.load(plate / "values.npy"), rows)
    cloud = meshio.read(plate / "values.vtu")
    columns = [cloud.points[:, :2], *(cloud.point_data[name] for name in names[2:])]
    np.testing.assert_array_equal(np.column_stack(columns), rows)


def test_pictures_open_and_have_colour(pdec, plate):
    output_of(pdec, "plot", ".", "--expr", "if(x < 1, u, u_x)", "-o", "u.png", cwd=plate)
    output_of(pdec, "plot", ".", "--expr", "if(x < 1, u, u_x)", "-o", "u.svg", cwd=plate)
    for name in ["solution.png", "loss.png", "u.png"]:
        pixels = np.asarray(Image.open(plate / name))
        assert pixels.shape[1] > 1000
        assert (np.ptp(pixels, axis=2) > 40).mean() > 0.002
    drawing = ElementTree.parse(plate / "u.svg").getroot()
    points = float(drawing.get("width").removesuffix("pt"))
    assert Image.open(plate / "u.png").width == pytest.approx(points * 300 / 72, abs=1)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.addresses, self.text = set(), [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.addresses += [value for key, value in attrs if key in {"src", "href"}]

    def handle_data(self, data):
        self.text += data


def test_chromium_shows_the_report_with_no_other_file(plate, tmp_path):
    report = tmp_path / "report.html"
    report.write_bytes((plate / "report.html").read_bytes())
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--window-size=1100,2400"]
    browser += [f"--user-data-dir={tmp_path}/profile", "--disable-background-networking"]
    dumped = output_of(
        *browser, "--dump-dom", "--screenshot=page.png", report.as_uri(), cwd=tmp_path
    )
    page = Page(dumped)
    assert not page.tags & {"script", "b", "link"}
    for text in [MARKUP, NAME, "finished after 12 steps", "rim", "laplace(u) = 0"]:
        assert text in page.text
    pictures = [base64.b64decode(a.removeprefix("data:image/png;base64,")) for a in page.addresses]
    assert pictures == [(plate / name).read_bytes() for name in ["solution.png", "loss.png"]]
    shown = np.asarray(Image.open(tmp_path / "page.png").convert("RGB"))
    assert (np.ptp(shown, axis=2) > 40).mean() > 0.01

"""Runs the example notebook in a Jupyter kernel."""

import math
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).resolve().parents[2] / "examples/plate.ipynb"


def test_the_notebook_runs_and_displays_its_results():
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    notebook.cells.append(nbformat.v4.new_code_cell("float(temperatures[-1])"))
    NotebookClient(notebook, timeout=300, startup_timeout=300).execute()
    results = [it.data for cell in notebook.cells for it in cell.get("outputs", []) if "data" in it]
    assert "<pre>converged" in results[0]["text/html"]
    assert "data:image/png;base64,iVBOR" in results[0]["text/html"]
    assert sum("image/png" in result for result in results) == 2
    expected = math.pi / (math.pi * math.cosh(math.pi) + 16 * math.sinh(math.pi))
    assert float(results[-1]["text/plain"]) == pytest.approx(expected, abs=1e-3)

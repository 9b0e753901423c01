"""The notebook runs, and is stored without outputs."""

import re
from pathlib import Path

import nbformat
from nbclient import NotebookClient

NOTEBOOK = Path(__file__).resolve().parents[1] / "examples" / "benchmark.ipynb"


def test_the_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    notebook = nbformat.read(NOTEBOOK, as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in cells)
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    accuracy, table, figure = (cell.outputs for cell in cells[-3:])
    learned, guessed = map(int, re.findall(r"(\d+)%", "".join(output.text for output in accuracy)))
    assert learned > 2 * guessed
    assert "best_of_a_sweep" in "".join(output.text for output in table)
    assert "image/svg+xml" in figure[-1].data

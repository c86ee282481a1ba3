import nbformat
import pytest
from nbclient import NotebookClient

from tests.cohorts import ROOT


@pytest.mark.slow
def test_the_notebook_goes_from_two_frames_to_a_champion_with_two_workers(client, tmp_path):
    notebook = nbformat.read(ROOT / "examples/notebook.ipynb", as_version=4)

    NotebookClient(notebook, extra_arguments=["--HistoryManager.enabled=False"]).execute(cwd=str(tmp_path))

    nbformat.write(notebook, tmp_path / "executed.ipynb")
    (shown,) = next(cell.outputs for cell in notebook.cells if cell.source == "outcome")
    assert all(text in shown.data["text/html"] for text in ("models:/synthetic-ward/1", "<table", "lupiet_plus"))
    assert int(client.get_model_version_by_alias("synthetic-ward", "champion").version) == 1
    assert "shape: (5, 4)" in notebook.cells[-1].outputs[-1].data["text/plain"]

"""In a real kernel, outside the checkout."""

import pathlib

import nbformat
from nbclient import NotebookClient


def execute(notebook, folder):
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": folder}}).execute()
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def test_the_notebook_runs_and_shows_equations_and_plots(tmp_path):
    notebook = nbformat.read(pathlib.Path(__file__).parents[2] / "examples/double-pendulum.ipynb", 4)
    outputs = execute(notebook, tmp_path)
    assert {"text/markdown", "text/latex", "image/png"} <= {
        kind for o in outputs for kind in o.get("data", {})
    }
    assert not any("Warning" in output.get("text", "") for output in outputs)


def test_progress_shows(tmp_path):
    # A bar is cleared when its run ends, so the cell listens to what is shown.
    code = """
import IPython, lagrangia as lg
def publish(data, **_):
    if "<progress" in data["text/html"]:
        raise StopAsyncIteration
IPython.get_ipython().display_pub.publish = publish
try:
    lg.Study("double-pendulum", solver={"until": 1e6}).run(device="cpu")
except StopAsyncIteration:
    print("shown")
"""
    (output,) = execute(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), tmp_path)
    assert output.text == "shown\n"

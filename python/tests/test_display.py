"""What a notebook and a type checker see."""

import pathlib
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest

import lagrangia as lg

MARKUP = "<img src=x onerror=alert(1)> $a$ &amp;"


def rows(value):
    """Parsing fails unless every tag is closed, and all text escaped."""
    return [[cell.text for cell in row] for row in ElementTree.fromstring(value._repr_html_()).iter("tr")]


def test_a_study_shows_its_size_and_its_keys(rich):
    study = lg.Study(
        rich, initial={"x": lg.values(np.arange(1000))}, plot={"kind": "path", "y": "x", "title": MARKUP}
    )
    entries = dict(rows(study))
    assert entries["system.lagrangian"] == "x'^2/2 - k*x^2/2" and MARKUP in entries["plot[1]"]
    assert "35000 trajectories</strong> 7 k × 1000 x_start × 5 sample" in study._repr_html_()
    assert len(entries["initial.x"]) < 100


def test_a_solution_shows_its_summary_and_its_warnings(tmp_path):
    study = f"[system]\nrates = {{ x = '-x' }}\n[solver]\nuntil = 1\n[parameters]\nidle = 1 # {MARKUP}"
    (tmp_path / "s.toml").write_text(study)
    with pytest.warns(lg.StudyWarning, match="idle"):
        solution = lg.Study(tmp_path / "s.toml").run(device="cpu")
    assert ["trajectories", "1: 1 finished"] in rows(solution)
    assert MARKUP in "".join(ElementTree.fromstring(solution._repr_html_()).itertext())


def test_a_table_shows_its_first_and_last_rows(rich):
    paths = rich.run(device="cpu").paths
    header, *body = rows(paths)
    assert header == list(paths) and len(body) == 11
    assert float(body[-1][header.index("x")]) == pytest.approx(paths["x"][-1], rel=1e-5)


def test_equations_show_as_mathematics(spring):
    assert re.search(r"\$\$ .*\\ddot\{x\}.* \$\$", spring.equations()._repr_markdown_())


def test_the_stub_matches_the_native_module(tmp_path):
    # Alone, so that mypy need not read NumPy, pandas and xarray.
    (tmp_path / "lagrangia").mkdir()
    (tmp_path / "lagrangia/__init__.pyi").touch()
    stub = pathlib.Path(lg.__file__).with_name("_native.pyi")
    (tmp_path / "lagrangia/_native.pyi").write_text(stub.read_text())
    code = "import sys, lagrangia, mypy.stubtest; sys.exit(mypy.stubtest.main())"
    line = [sys.executable, "-c", code, "lagrangia._native"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0 and "Success" in done.stdout, done.stdout + done.stderr

"""Plots on matplotlib's axes hold the table's own numbers."""

import io
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure

import lagrangia as lg

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(scope="module")
def swings():
    return lg.Study(
        system={"coordinates": ["theta_1"], "lagrangian": "theta_1'^2/2 + k*cos(theta_1)"},
        parameters={"k": lg.grid(1, 4, 12)},
        initial={"theta_1": lg.grid(0.5, 3, 10)},
        solver={"until": 6, "precision": "f64"},
        events={"turn": {"crossing": "theta_1'", "record": 4}},
        measure={"spread": {"rms": "theta_1"}},
        plot={"kind": "map", "color": "turn_time", "title": "$5 and $6"},
    ).run(device="cpu")


def axes(**keys):
    return Figure(layout="constrained").add_subplot(**keys)


def rendered(figure):
    figure.savefig(io.BytesIO(), format="png", dpi=40)


def test_a_map_holds_its_cells_and_marks_the_empty_ones(swings):
    ax = axes()
    assert swings.plot(ax=ax) is ax
    marks, values = ax.images
    expected = swings["turn_time"].reshape(12, 10).T[::-1]
    assert np.isnan(expected).any()
    np.testing.assert_allclose(values.get_array().filled(np.nan), expected, rtol=1e-4)
    np.testing.assert_array_equal(marks.get_array()[..., 3] > 0, np.isnan(expected))
    np.testing.assert_allclose(values.get_extent()[:2], [1 - 3 / 22, 4 + 3 / 22])
    assert [label.get_text() for label in ax.get_legend().get_texts()] == ["no turn by $t$ = 6"]
    assert ax.get_title() == r"\$5 and \$6"
    assert ax.get_ylabel() == r"initial $\theta _{\mathrm{1}}$"
    rendered(ax.figure)


def test_lines_take_the_callers_style_and_join_what_is_there(swings):
    with matplotlib.rc_context({"axes.prop_cycle": matplotlib.cycler(color=["teal"]), "lines.linewidth": 7}):
        ax = axes()
        ax.plot([-5, 0], [0, 9])
        swings.plot(ax=[ax, *(axes() for _ in range(9))], kind="curve", y="spread", each="theta_1")
    line = ax.lines[1]
    assert (line.get_color(), line.get_linewidth()) == ("teal", 7)
    np.testing.assert_allclose(line.get_xydata().T, [swings["k"][::10], swings["spread"][::10]])
    assert ax.get_xlim()[0] <= -5 and ax.get_xlim()[1] >= 4


@pytest.mark.parametrize(
    "keys",
    [
        {"kind": "path", "x": "theta_1", "y": "theta_1'", "layer": {"contour": "theta_1'^2 - cos(theta_1)"}},
        {"kind": "path", "y": ["theta_1^2", "2^(-t/2)"], "log_y": True},
        {"kind": "path3d", "x": "theta_1", "y": "theta_1'", "z": "t"},
        {"kind": "band", "y": "theta_1"},
        {"kind": "spectrum", "y": "theta_1"},
        {"kind": "spectrum", "y": "theta_1", "x": "k", "each": "theta_1"},
        {"kind": "convergence", "y": "spread"},
        {"kind": "ensemble", "x": "theta_1", "y": "theta_1'", "color": "k"},
        {"kind": "section", "x": "t", "y": "theta_1", "color": "k"},
        {"kind": "bifurcation", "y": "theta_1"},
        {"kind": "return", "y": "theta_1"},
        {"kind": "scatter", "x": "k", "y": "spread", "layer": {"x": [2], "y": [1], "y_error": 0.5}},
        {"kind": "histogram", "x": "spread"},
        {
            "kind": "contour",
            "x": "theta_1",
            "y": "theta_1'",
            "of": "theta_1'^2 - cos(theta_1)",
            "y_range": [-2, 2],
        },
        {"color": "theta_1"},
    ],
    ids=lambda keys: keys.get("kind", "amended"),
)
def test_every_kind_draws_both_ways(swings, keys):
    figure = swings.plot(ax=Figure(figsize=(14, 10), layout="constrained"), **keys)
    assert figure.axes[0].has_data()
    rendered(figure)
    assert swings.plot(**keys).pdf.startswith(b"%PDF")


def test_dots_stand_at_their_values(swings):
    ax = swings.plot(ax=axes(), kind="scatter", x="k", y="spread", color="theta_1_start", log_y=True)
    (dots,) = ax.collections
    np.testing.assert_allclose(dots.get_offsets().T, [swings["k"], swings["spread"]])
    np.testing.assert_allclose(dots.get_array(), swings["theta_1_start"])
    assert ax.get_yscale() == "log"


def test_the_wrong_axes_are_refused(swings):
    with pytest.raises(lg.InputError, match="has 10 panels"):
        swings.plot(ax=axes(), kind="histogram", x="t", each="theta_1")
    with pytest.raises(lg.InputError, match='projection="3d"'):
        swings.plot(ax=axes(), kind="path3d", x="t", y="t", z="t")
    with pytest.raises(lg.InputError, match="expected matplotlib's axes"):
        swings.plot(ax=3)


def test_a_study_that_opts_out_stays_out_of_new_plots():
    plot = {"kind": "path", "y": "theta", "carry_study": False, "layer": {"y": 0, "label": "level"}}
    solution = lg.Study("pendulum", plot=[plot]).run(device="cpu")
    assert "<study" not in solution.plot(kind="histogram", x="t").svg
    assert ">level<" in solution.plot().svg and ">level<" not in solution.plot(layer=None).svg


def test_a_saved_picture_is_a_study(swings, tmp_path):
    swings.plot(width="86 mm").save(tmp_path / "map.pdf")
    assert lg.Study(tmp_path / "map.pdf").run(device="cpu").plot().png == swings.plot(width="86 mm").png


def test_matplotlib_is_not_imported_until_it_is_needed():
    program = "import sys, lagrangia as lg; lg.Study('pendulum').run(device='cpu').plot()"
    subprocess.run([sys.executable, "-c", f"{program}; sys.exit('matplotlib' in sys.modules)"], check=True)

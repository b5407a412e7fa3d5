"""Periodic orbits and their branches, as frames and as pictures."""

import pytest

import lagrangia as lg


@pytest.fixture(scope="module")
def logistic():
    return lg.Study(
        system={"map": {"x": "r*x*(1 - x)"}},
        parameters={"r": 2.8},
        initial={"x": 0.3},
        solver={"until": 60},
        events={"step": {"every": 1, "record": 60}},
        orbits={"event": "step", "up_to": 2, "follow": {"r": [2.5, 3.5]}},
    ).run(device="cpu")


def test_the_four_tables_come_as_frames(logistic):
    orbits = logistic.orbits.to_pandas()
    (attractor,) = orbits[orbits.stable == 1].itertuples()
    assert (attractor.hits, attractor.x, attractor.multiplier_1_re) == pytest.approx((1, 1 - 1 / 2.8, -0.8))

    hits = logistic.orbit_hits.to_pandas()
    assert list(hits[hits.orbit == attractor.orbit].x) == pytest.approx([attractor.x])

    pairs = logistic.branches.to_pandas().query("hits == 2")
    assert len(pairs) > 5
    assert list(pairs.multiplier_1_re) == pytest.approx(list(4 + 2 * pairs.r - pairs.r**2), abs=1e-6)

    bifurcations = logistic.bifurcations.to_pandas()
    assert list(bifurcations.kind) == ["doubling", "doubling"]
    assert list(bifurcations.r) == pytest.approx([3, 1 + 6**0.5])


def test_a_new_plot_shows_what_was_found(logistic):
    assert ">doubling<" in logistic.plot(kind="branches", y="x").svg
    section = {"kind": "section", "x": "x", "y": "r*x*(1 - x)"}
    assert ">1 hit<" in logistic.plot(**section).svg
    assert ">1 hit<" not in logistic.plot(**section, orbits=False).svg

"""SymPy in and out, against SymPy's own mechanics."""

import pickle

import numpy as np
import pytest
import sympy as sp
from sympy.physics.mechanics import LagrangesMethod, dynamicsymbols

import lagrangia as lg
from conftest import TIGHT, command

t = dynamicsymbols._t
x, a, b = dynamicsymbols(r"x \theta_{1} theta2")
E, lam, g = sp.symbols("E lambda g", positive=True)
i, N = sp.symbols("i N", integer=True)
u, v = sp.symbols("u v")
f, h = sp.symbols("f h", cls=sp.Function)


def test_equations_come_back_as_sympy_derives_them():
    cart = sp.Matrix([x + lam * sp.sin(a), -lam * sp.cos(a)])
    L = x.diff() ** 2 + E * cart.diff(t).dot(cart.diff(t)) / 2 - E * g * cart[1] + sp.E * x * sp.cos(t)
    study = lg.Study(
        system={"coordinates": sp.Matrix([x, a]), "lagrangian": L},
        parameters={E: 2, lam: sp.Rational(1, 3), g: 9.81},
        solver={"until": 1},
    )
    ours, theirs = study.equations().to_sympy(), LagrangesMethod(L, [x, a])
    residuals = sp.Matrix([e.lhs - e.rhs for e in ours.equations]) - theirs.form_lagranges_equations()
    assert ours.coordinates == [x, a]
    assert sp.simplify(ours.mass_matrix - theirs.mass_matrix).is_zero_matrix
    assert abs(sp.simplify(residuals).subs(t, 1).norm().evalf()) < 1e-13


@pytest.mark.parametrize(
    "term",
    [
        sp.E * E + sp.pi + sp.EulerGamma,
        -(x**2) / (3 * E) - 1 / sp.sqrt(x) + (1 - x) ** -2,
        (-x) ** 3 + 2**-x + x ** sp.Rational(-2, 3) + (x**E) ** x + sp.Float("0.12345678901234567") * x,
        sp.Piecewise((1, x > 1), (2, (x > 0) & ~(E < 1) | (x < -5)), (3, True)),
        sp.Max(x, E, 1) + sp.Min(x, -E) + sp.Mod(-x, E) + sp.Abs(x - 1) + sp.ceiling(x) + sp.sign(x),
        sp.atan2(x, -E) + sp.csc(x) + sp.cot(x) + sp.log(x, 3) + sp.exp(-x),
        2 * sp.asinh(x) ** 2 + sp.atanh(x) / sp.acosh(E) + sp.sech(x) + sp.Heaviside(x - 1) + sp.Heaviside(x),
        sp.Derivative(sp.sin(E * x), E),
        sp.acot(-x) + sp.asec(E) + sp.acsc(-E) + sp.acoth(-E) + sp.asech(x) + sp.acsch(-x) + sp.frac(-x),
        sp.sinc(x) + sp.sinc(E - 2) + sp.sinc(x).diff(x),
        sp.real_root(-x, 3) + sp.real_root(x - 1, 5) + sp.real_root(x, 2) + sp.cbrt(x),
        sp.Piecewise((1, sp.Eq(E, 3)), (2, sp.Eq(E, 2) & sp.Ne(x, 1)), (4, True)) + sp.KroneckerDelta(E, 2),
        sp.Piecewise((1, sp.Xor(x > 0, E > 1)), (2, sp.ITE(x > 0, E > 1, E < 1)), (4, True)),
        sp.SingularityFunction(x, 0.1, 2) + sp.SingularityFunction(x, 1, 0) + sp.conjugate(x) * sp.re(x),
        sp.arg(-x) + sp.Piecewise((1, sp.Contains(x, sp.Interval(0, 1))), (0, True)),
        sp.integrate(sp.cos(v * u), (u, 0, E)).subs(v, x),
        2 * sp.Sum((-x) ** i / sp.factorial(i), (i, 0, 6)) / sp.Product(x + i, (i, 1, 3)),
        sp.Sum(i * N * x, (i, 1, N), (N, 1, 3)) - sp.Sum(x**i, (i, 4, 1)),
    ],
)
def test_expressions_keep_their_value(term):
    study = lg.Study(
        system={"coordinates": [x], "lagrangian": E * x.diff() ** 2},
        parameters={E: 2},
        initial={x: 0.3},
        measure={"m": term},
        solver={"until": 1, **TIGHT},
    )
    assert study.run()["m"][0] == pytest.approx(float(term.doit().subs({x: 0.3, E: 2})), rel=1e-14)


@pytest.mark.parametrize("function, values", [(sp.asinh, [-3e8, -1e-12, 0, 2]), (sp.atanh, [1e-17, -0.9])])
def test_inverse_hyperbolic_functions_keep_their_digits(function, values):
    sections = {"initial": {x: values}, "measure": {"m": function(x)}, "solver": {"until": 1, **TIGHT}}
    found = lg.Study(system={"rates": {x: 0}}, **sections).run()["m"]
    np.testing.assert_allclose(found, [float(function(sp.Float(value, 30))) for value in values], rtol=1e-14)


def test_constraints_velocities_and_columns_by_symbol():
    y = dynamicsymbols("y")
    for constraint in [x**2 + y**2 - 1, sp.Eq(x**2 + y**2, 1)]:
        study = lg.Study(
            system={
                "coordinates": (x, y),
                "kinetic": x.diff() ** 2 + y.diff() ** 2,
                "constraints": [constraint],
            },
            initial={x: 1, y.diff(): sp.pi},
            solver={"until": sp.Rational(1, 2), **TIGHT},
        )
        solution = study.run()
        np.testing.assert_allclose([solution[y], solution[x.diff()]], [[1], [-np.pi]], atol=1e-9)
    (equation,) = study.equations().to_sympy().constraints.values()
    assert sp.expand(equation.lhs) == x**2 + y**2 - 1


def test_contacts_and_friction_by_symbol():
    y, mu = dynamicsymbols("y"), sp.Symbol("mu")
    floor = {"holds": y >= 0, "restitution": sp.Rational(1, 2), "friction": mu, "slip": x.diff()}
    study = lg.Study(
        system={
            "coordinates": (x, y),
            "lagrangian": (x.diff() ** 2 + y.diff() ** 2) / 2 - 2 * y,
            "constraints": [floor, x <= 9],
        },
        parameters={mu: 0.1},
        initial={y: 1, x.diff(): 1},
        solver={"until": 6},
    )
    solution = study.run()
    # It lands at t = 1, and friction takes 0.3, 0.15, ... of its speed until it rests at t = 3.
    found = [solution[name][0] for name in ["contact_1_time", "contact_1_stuck_time", "x_dot"]]
    np.testing.assert_allclose(found, [3, 1, 0], atol=1e-2)
    assert study.equations().to_sympy().gaps == [y, 9 - x]


@pytest.mark.parametrize(
    "term",
    [
        sp.I * x,
        sp.DiracDelta(x),
        sp.Eq(x, 1),
        sp.Sum(x**i, (i, 0, sp.oo)),
        sp.im(sp.asin(x), evaluate=False),
        sp.sign(x).diff(x),
        sp.gamma(x),
        sp.oo,
        sp.Piecewise((1, x > 0)),
        sp.Symbol("a b"),
        sp.Dummy("x"),
        sp.Symbol("x"),
    ],
)
def test_what_a_study_cannot_express_is_refused(term):
    with pytest.raises(lg.InputError, match="`system.potential` holds"):
        lg.Study(
            system={"coordinates": [x], "kinetic": x.diff() ** 2, "potential": term}, solver={"until": 1}
        )


def test_conditions_come_back():
    potential = (
        "if(x > 1 and not (x >= 3) or x < -1, x^2, 0) + hypot(x, 2) + x^3*(x > 0) + abs(x) + mod(x, 3)"
    )
    system = {"coordinates": ["x"], "kinetic": "x'^2", "potential": potential}
    found = lg.Study(system=system, solver={"until": 1}).equations().to_sympy()
    assert float(found.potential.subs(x, 1.5)) == pytest.approx(2.25 + 2.5 + 3.375 + 1.5 + 1.5)


def test_every_bundled_system_of_modest_size_converts():
    names = [line.split()[0] for line in command("examples").stdout.splitlines()]
    large = {"chain", "six-joint-arm", "seven-joint-arm", "arm-sensitivity"}
    assert large < set(names)
    for name in sorted(set(names) - large):
        equations = lg.Study(name).equations()
        found = equations.to_sympy()
        assert len(found.equations) == len(equations.to_dict()["coordinates"]) == found.mass_matrix.rows
        assert "$$" in equations._repr_markdown_()


def at(values, term, **sections):
    """A term's value with `x` at each of these, and moving at a speed of 2."""
    sections = {"initial": {x: values, x.diff(): 2}, "measure": {"m": term}, **sections}
    study = lg.Study(
        system={"coordinates": [x], "kinetic": x.diff() ** 2}, solver={"until": 0, **TIGHT}, **sections
    )
    return study.run()["m"]


@pytest.mark.parametrize(
    "term, expected",
    [
        (sp.Abs(x).diff(x), [-1, 0, 1]),
        (sp.Abs(x).diff(t), [-2, 0, 2]),
        (sp.Abs(2 * x - 1).diff(x), [-2, -2, 2]),
        ((sp.Abs(x) ** 3).diff(x), [-12, 0, 27]),
        (sp.Abs(x.diff() - 3).diff(x.diff()), [-1, -1, -1]),
        (sp.Derivative(sp.Abs(x), x), [-1, 0, 1]),
        ((x**2 * sp.Heaviside(x)).diff(x), [0, 0, 6]),
        ((x * sp.Abs(x)).diff(x), [4, 0, 6]),
        ((x * sp.Abs(x)).diff(x, 2), [-2, 0, 2]),
        ((x**2 * sp.sign(x)).diff(x), [4, 0, 6]),
        (sp.Abs(x * x.diff()).diff(x), [-2, 0, 2]),
        (sp.real_root(x * x.diff() ** 2, 3), [-2, 0, 12 ** (1 / 3)]),
        (sp.Max(x, 1).diff(x), [0, 0, 1]),
        (sp.sinc(x).diff(x, 2) * sp.KroneckerDelta(x, 0), [0, -1 / 3, 0]),
    ],
)
def test_slopes_at_corners(term, expected):
    np.testing.assert_allclose(at([-2, 0, 3], term), expected, atol=1e-15)


@pytest.mark.parametrize(
    "term",
    [
        f(x).diff(t),
        f(x).diff(x, 2),
        f(2 * x + 1).diff(t),
        f(f(x)).diff(x),
        f(t + 1).diff(t) + f(t).diff(t) + f(t),
        h(x, x).diff(x),
        h(x, t).diff(t),
        h(x, x.diff()).diff(x).diff(x.diff()),
        sp.Derivative(h(x, t), t),
        sp.Subs(f(u).diff(u), u, 0),
    ],
)
def test_derivatives_of_a_studys_own_functions(term):
    bodies = {f: sp.Lambda(u, sp.sin(u + 1) + u**3), h: sp.Lambda((u, v), u**2 * sp.exp(v) + v)}
    found = at([0.3], term, define={f(u): bodies[f](u), h(u, v): bodies[h](u, v)})
    expected = term.subs(bodies).doit().subs(x.diff(), 2).subs(x, 0.3).subs(t, 0)
    assert found[0] == pytest.approx(float(expected), rel=1e-14)


def test_a_bead_on_a_wire_whose_shape_is_defined_apart():
    L = (x.diff() ** 2 + f(x).diff(t) ** 2) / 2 - f(x)
    ends = []
    for lagrangian, define in [(L, {f(u): sp.cosh(u)}), (L.subs(f(x), sp.cosh(x)).doit(), {})]:
        system = {"coordinates": [x], "lagrangian": lagrangian}
        study = lg.Study(system=system, define=define, initial={x: 1}, solver={"until": 2, **TIGHT})
        ends.append(study.run()[x][0])
    assert ends[0] == pytest.approx(ends[1], rel=1e-10)


@pytest.mark.parametrize("count", [3, 0, -2])
def test_sums_run_over_a_parameter_and_a_family(count):
    m = sp.IndexedBase("m")
    term = sp.Sum(i * m[i**2 + 1], (i, 1, N)) * sp.Product(i + 2, (i, 1, N)) + m[2]
    members = {m[k**2 + 1]: k + 1 for k in {1, *range(1, count + 1), *range(count + 1, 1)}}
    found = at([0], term, parameters={N: count} | members)
    assert found[0] == pytest.approx(float(term.subs(N, count).doit().subs(members)))


def test_an_equation_is_a_crossing_and_a_case():
    rate = sp.Piecewise((1, sp.Eq(x, 0)), (x / sp.tan(x), True))
    study = lg.Study(
        system={"rates": {x: rate}},
        events={"there": {"crossing": sp.Eq(2 * x, x + 0.5), "stop": True}},
        solver={"until": 1, **TIGHT},
    )
    assert study.run()["t"][0] == pytest.approx(float(sp.Integral(sp.tan(u) / u, (u, 0, 0.5))), rel=1e-9)
    with pytest.raises(lg.InputError, match="give it as `crossing`"):
        lg.Study(study, events={"here": {"when": sp.Eq(x, 1)}})


def assuming(value=2, **assumptions):
    k = sp.Symbol("k", **assumptions)
    return lg.Study(
        system={"rates": {x: sp.sqrt(k**2)}}, parameters={"k": value}, solver={"until": 1, **TIGHT}
    )


@pytest.mark.parametrize(
    "fact, holds, right, wrong",
    [
        ("positive", True, 1e-300, 0),
        ("positive", False, 0, 1),
        ("nonnegative", True, 0, -4),
        ("negative", True, -1, 4),
        ("nonpositive", True, 0, 4),
        ("nonzero", True, -1, 0),
        ("integer", True, "0.1*3*10", 2.5),
        ("even", True, -2, 3),
        ("odd", True, -3, 2),
        ("prime", True, 7, 9),
    ],
)
def test_a_value_must_keep_its_symbols_promise(fact, holds, right, wrong):
    assert assuming(right, **{fact: holds}).trajectories == 1
    declared = fact if holds else f"not {fact}"
    with pytest.raises(lg.InputError, match=f"`k` is {wrong},.*`system.rates.x` is declared {declared},"):
        assuming(wrong, **{fact: holds})


@pytest.mark.parametrize(
    "sections",
    [
        {"parameters": {"k": -4}},
        {"parameters": {sp.Symbol("k"): -4}},
        {"parameters": {"k": [1, -4, 2]}},
        {"parameters": {"k": lg.values([1, -4, 2])}},
        {"parameters": {"k": lg.grid(1, 0, 10**9)}},
        {"parameters": {"k": lg.normal(1, 1)}, "ensemble": {"samples": 100}},
        {"parameters": {"k": lg.normal(6, 1)}, "ensemble": {"samples": 10**11}},
        {"parameters": {"k": "(c - 1)^2 - 0.1", "c": lg.values([0, 1, 2])}},
        {"parameters": {"k": None}, "define": {"k": -4}},
        {"parameters": {"k": None, "c": lg.grid(0, 2, 3)}, "define": {"k": "1 - c"}},
        {"ensemble": {"table": {"k": [1, -4]}}},
    ],
)
def test_no_way_of_giving_a_value_breaks_a_promise(sections):
    study = pickle.loads(pickle.dumps(assuming(positive=True)))
    with pytest.raises(lg.InputError, match="`k` .* is declared positive"):
        lg.Study(study, **sections)


def test_promises_bind_files_models_and_families(tmp_path):
    study = assuming(positive=True)
    (tmp_path / "table.csv").write_text("k\n1\n-4\n")
    with pytest.raises(lg.InputError, match="`k` takes the value -4"):
        lg.Study(study, ensemble={"table": tmp_path / "table.csv"})
    model = study.compile()
    assert model(k=3)[x][0] == pytest.approx(3)
    with pytest.raises(lg.InputError, match="`k` is -4"):
        model(k=-4)
    m = sp.IndexedBase("m", positive=True)
    with pytest.raises(lg.InputError, match="`m2` is -1"):
        at([0], sp.Sum(m[i], (i, 1, N)), parameters={N: 2, "m1": 1, "m2": -1})


def test_promises_that_are_kept_or_withdrawn_refuse_nothing():
    study = assuming(positive=True)
    for draw, samples in [(lg.normal(1, 0.25), 20), (lg.normal(1, 0.1), 10**9), (lg.uniform(0, 1), 10**9)]:
        assert lg.Study(study, parameters={"k": draw}, ensemble={"samples": samples}).trajectories == samples
    plain = lg.Study(study, system={"rates": {"x": "abs(k)"}}, parameters={"k": -4})
    assert plain.run()[x][0] == pytest.approx(4)


def test_a_positive_coordinate():
    y = dynamicsymbols("y", positive=True)
    system = {"coordinates": [y], "lagrangian": y.diff() ** 2 / 2 - sp.Abs(y)}
    study = lg.Study(system=system, solver={"until": 1, **TIGHT})
    assert study.equations().to_sympy().potential == y
    with pytest.raises(lg.InputError, match="`y_start` is 0"):
        study.run()
    with pytest.raises(lg.InputError, match="`y_start` takes the value -1"):
        lg.Study(study, initial={"y": lg.values([1, -1])})
    assert study.compile()(y=1)[y][0] == pytest.approx(0.5)
    with pytest.warns(lg.StudyWarning, match="`y` ends at -0.25, but its symbol"):
        lg.Study(study, initial={"y": 0.25}).run()


def end_of(rate, source=None, **sections):
    sections = {"solver": {"until": 1, **TIGHT}, **sections}
    return lg.Study(source, system={"rates": {v: rate}}, **sections).run()["v"][0]


def test_a_studys_own_function_never_replaces_sympys(tmp_path):
    assert end_of("asinh(1)", define={"asinh(u)": sp.asinh(u)}) == pytest.approx(np.arcsinh(1))
    own = {"sinc(u)": "sin(pi*u)/(pi*u)", "sqrt(u)": "7", "diff(u, w)": "u - w", f(u): u**2}
    term = sp.sinc(E) + sp.sqrt(E) + f(E).diff(E)
    expected = pytest.approx(2 * np.sin(0.5) + np.sqrt(0.5) + 1)
    assert end_of(term, define=own, parameters={E: 0.5}) == expected

    base = lg.Study(system={"rates": {v: "sinc(E)"}}, define=own, parameters={E: 0.5}, solver={"until": 1})
    (tmp_path / "base.toml").write_text(base.to_toml())
    for source in [base, tmp_path / "base.toml"]:
        assert end_of(term, source) == expected

    plain = lg.Study(system={"rates": {v: sp.sinc(E)}}, parameters={E: 0.5}, solver={"until": 1})
    assert 'v = "sinc(E)"' in plain.to_toml()
    with pytest.raises(lg.InputError, match="own `sinc` would replace SymPy's in `system.rates.v`"):
        lg.Study(plain, define=own)
    assert end_of(term, plain, define=own) == expected


def test_time_keeps_the_assumptions_of_its_symbol():
    later = sp.Symbol("t", positive=True)
    assert end_of(sp.sqrt(later**2)) == pytest.approx(0.5)
    for solver in [{"start": -1, "until": 0}, {"until": -1}]:
        with pytest.raises(lg.InputError, match="reaches t = -1"):
            end_of(sp.sqrt(later**2), solver=solver)
    q = sp.Function("q")(later)
    with pytest.raises(lg.InputError, match="reaches t = -1"):
        lg.Study(system={"rates": {q: sp.sign(later)}}, solver={"start": -1, "until": 1})
    with pytest.raises(lg.InputError, match="time is continuous"):
        end_of(sp.Symbol("t", integer=True))


def test_signals_and_functions_keep_their_assumptions():
    assert end_of(sp.sqrt(E**2), signals={"E": {"times": [0, 1], "values": [4, 2]}}) == pytest.approx(3)
    with pytest.raises(lg.InputError, match="`E` takes the value -4"):
        end_of(sp.sqrt(E**2), signals={"E": {"times": [0, 1], "values": [4, -4]}})
    height = sp.Function("height", positive=True)
    assert end_of(abs(height(-2)), define={height(u): 1 + u**2}) == pytest.approx(5)
    for define in [{height(u): u}, {height(E): E}, {"height(E)": E}, {"height(u)": "u"}]:
        with pytest.raises(lg.InputError, match="declared positive"):
            end_of(abs(height(-2)), define=define)


def test_a_member_of_a_family_is_a_whole_formula():
    m = sp.IndexedBase("m", positive=True)
    assert end_of(m[1], parameters={m[1]: 3}, measure={"y": m[1]}) == pytest.approx(3)


def test_a_function_of_time_at_another_time_names_no_dummy():
    with pytest.raises(lg.InputError, match=r"define it with another symbol, as `f\(u\)`") as refusal:
        end_of(f(2 * t).diff(t), define={f(t): t**2})
    assert "xi" not in str(refusal.value)
    assert end_of(f(2 * t).diff(t), define={f(u): u**2}) == pytest.approx(4)


def test_an_equation_that_lasts_is_a_condition():
    assert end_of("2*b", define={"b": sp.Eq(E, 1)}, parameters={E: 1}) == pytest.approx(2)
    assert end_of(1, events={"e": {"when": sp.Eq(sp.floor(2 * v), 1), "stop": True}}) == pytest.approx(0.5)
    with pytest.raises(lg.InputError, match="give it as `crossing`"):
        end_of(1, events={"e": {"when": sp.Eq(v, 0.5)}})
    with pytest.raises(lg.InputError, match="give one side"):
        end_of(u, define={u: sp.Eq(u, E**2)}, parameters={E: 1})


def test_nested_sums_are_not_written_out_without_bound():
    assert end_of(sp.Sum(i * N, (i, 1, 3), (N, 1, 4))) == pytest.approx(60)
    j = sp.Symbol("j", integer=True)
    with pytest.raises(lg.InputError):
        end_of(sp.Sum(sp.sin(i * v + j * N), (i, 1, 9000), (j, 1, 9000), (N, 1, 20)))


def test_a_hamiltonian_goes_both_ways() -> None:
    q, p = sp.Function("q")(t), sp.Function("p")(t)
    H = p**2 / 2 - sp.besselj(0, q) + sp.erf(q) * sp.erfc(q)
    study = lg.Study(system={"coordinates": [q], "momenta": [p], "hamiltonian": H}, solver={"until": 1})
    found = study.equations().to_sympy()
    assert found.hamiltonian == H and found.lagrangian is None
    assert [equation.lhs for equation in found.equations] == [q.diff(t), p.diff(t)]
    for equation, rate in zip(found.equations, [H.diff(p), -H.diff(q)], strict=True):
        assert abs((equation.rhs - rate).subs({q: 0.7, p: 0.3}).evalf()) < 1e-13


def test_equations_of_motion_go_both_ways() -> None:
    typed = sp.Eq(2 * x.diff(t, 2), -8 * x)
    study = lg.Study(system={"coordinates": [x], "equations": [typed]}, initial={x: 1}, solver={"until": 1})
    found = study.equations().to_sympy()
    assert found.equations == [typed] and found.mass_matrix == sp.Matrix([[2]])
    np.testing.assert_allclose(study.run(device="cpu")[x], [np.cos(2)], atol=1e-4)

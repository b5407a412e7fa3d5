"""SymPy in and out, against SymPy's own mechanics."""

import numpy as np
import pytest
import sympy as sp
from sympy.physics.mechanics import LagrangesMethod, dynamicsymbols

import lagrangia as lg
from conftest import TIGHT, command

t = dynamicsymbols._t
x, a, b = dynamicsymbols(r"x \theta_{1} theta2")
E, lam, g = sp.symbols("E lambda g", positive=True)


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


@pytest.mark.parametrize(
    "term",
    [sp.I * x, sp.gamma(x), sp.oo, sp.Piecewise((1, x > 0)), sp.Symbol("a b"), sp.Dummy("x"), sp.Symbol("x")],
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

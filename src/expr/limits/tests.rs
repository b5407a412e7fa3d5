use crate::expr::tests::{read, value};
use crate::expr::{Expr, ExprMap, ExprSet, Graph, Notation, Printer};

fn rewritten(text: &str) -> (Graph, [Expr; 2], Expr) {
    let (g, symbols, typed) = read(text);
    let e = g.with_limits(typed, &ExprMap::default(), &ExprSet::from_iter(symbols), &ExprSet::default());
    (g, symbols, e)
}

/// The value, and the first and second derivatives by `a`.
fn jet(text: &str, point: [f64; 2]) -> [f64; 3] {
    let (g, symbols, e) = rewritten(text);
    let slope = g.partial(e, symbols[0]);
    [e, slope, g.partial(slope, symbols[0])].map(|e| value(&g, &symbols, e, point))
}

#[track_caller]
fn assert_jet(text: &str, point: [f64; 2], expected: &[f64]) {
    let got = jet(text, point);
    let is_close = got.iter().zip(expected).all(|(got, expected)| (got - expected).abs() < 1e-10);
    assert!(is_close, "{text} at {point:?}: {got:?}, expected {expected:?}");
}

#[test]
fn quotients_have_their_taylor_series() {
    for (text, spot, expected) in [
        ("a/(1 - exp(-a))", 0.0, [1.0, 0.5, 1.0 / 6.0]),
        ("0.1*(25 - a)/(exp(2.5 - 0.1*a) - 1)", 25.0, [1.0, 0.05, 0.01 / 6.0]),
        ("1/(1 - exp(b - a))*(a - b)", 2.0, [1.0, 0.5, 1.0 / 6.0]),
        ("(1 - exp(-a*b))/a", 0.0, [2.0, -2.0, 8.0 / 3.0]),
        ("b/a - (1 - exp(-a*b))/a^2", 0.0, [2.0, -4.0 / 3.0, 4.0 / 3.0]),
        ("exp(b)*(exp(-a) - exp(-b))/(b - a)", 2.0, [1.0, -0.5, 1.0 / 3.0]),
        ("sin(a)/a", 0.0, [1.0, 0.0, -1.0 / 3.0]),
        ("tan(a)/a", 0.0, [1.0, 0.0, 2.0 / 3.0]),
        ("asin(a)/a + atan(a)/a", 0.0, [2.0, 0.0, -1.0 / 3.0]),
        ("(a - sin(a))/a^3", 0.0, [1.0 / 6.0, 0.0, -1.0 / 60.0]),
        ("cosh(a)/sinh(a) - 1/a", 0.0, [0.0, 1.0 / 3.0, 0.0]),
        ("log(1 + a)/a", 0.0, [1.0, -0.5, 2.0 / 3.0]),
        ("(a^2.5 - 1)/(a - 1)", 1.0, [2.5, 1.875, 0.625]),
        ("a/(sqrt(1 + a) - 1)", 0.0, [2.0, 0.5, -0.25]),
        ("sin(a - 2)/(a^2 - 4)", 2.0, [0.25, -0.0625, 1.0 / 32.0 - 1.0 / 12.0]),
        ("sin(20*a)*(1 - cos(a))/a^3", 0.0, [10.0, 0.0, -4000.0 / 3.0 - 5.0 / 3.0]),
    ] {
        assert_jet(text, [spot, 2.0], &expected);
        assert_jet(text, [spot + 1e-14, 2.0], &expected);
    }
    assert_jet("sin(a)*sin(b)/(a*b)", [0.0; 2], &[1.0, 0.0, -1.0 / 3.0]);
}

#[test]
fn flat_functions_of_a_length_have_slopes_at_zero() {
    for length in ["sqrt(a^2 + b^2)", "hypot(a, b)", "hypot(b, 2*b, a)", "sqrt(b*b + (a^2 + b^2))"] {
        for (text, expected) in [
            ("a*R", &[0.0, 0.0][..]),
            ("(3 + 2*R)*a", &[0.0, 3.0]),
            ("a/(2 + R)", &[0.0, 0.5]),
            ("R^2*a/R", &[0.0, 0.0]),
            ("R^0.5*a", &[0.0, 0.0]),
            ("(2*R)^2.5", &[0.0, 0.0, 0.0]),
            ("R^(2 + b)", &[0.0, 0.0, 2.0]),
            ("a^2*R", &[0.0, 0.0, 0.0]),
            ("3*R*R", &[0.0, 0.0, 6.0]),
            ("3*R*R*R", &[0.0, 0.0, 0.0]),
            ("exp(-(R/2)^2)", &[1.0, 0.0, -0.5]),
            ("cos(2*R)", &[1.0, 0.0, -4.0]),
            ("sin(2*R)/R", &[2.0, 0.0, -8.0 / 3.0]),
            ("R^2*log(R)", &[0.0, 0.0]),
        ] {
            assert_jet(&text.replace('R', length), [0.0; 2], expected);
        }
    }
    assert_jet("hypot(a, a, b)", [0.0, 2.0], &[2.0, 0.0, 1.0]);
}

#[test]
fn powers_and_logarithms_have_limits_at_zero() {
    assert_jet("b^a", [2.5, 0.0], &[0.0; 3]);
    assert_jet("(b/a)^0.5", [2.0, 0.0], &[0.0; 3]);
    assert_jet("(b/a)^0.7", [2.0, 0.0], &[0.0; 3]);
    assert_jet("1/(1 + (2/b)^a)", [2.5, 0.0], &[0.0; 3]);
    assert_jet("a^b", [0.0, 1.0], &[0.0, 1.0, 0.0]);
    assert_jet("a*abs(a)^b", [0.0, 0.5], &[0.0, 0.0]);
    assert_jet("b*log(a/b)", [2.0, 0.0], &[0.0; 3]);
    assert_jet("-a*log2(a) - (1 - a)*log2(1 - a)", [1.0, 0.0], &[0.0]);
    assert_jet("a^3*log(a)", [0.0; 2], &[0.0; 3]);
}

#[test]
fn exponentials_do_not_overflow_in_quotients() {
    for (text, expected) in [
        ("1/(1 + exp(a))", [0.0; 3]),
        ("exp(a)/(1 + exp(a))", [1.0, 0.0, 0.0]),
        ("(1 + exp(a))^-2*exp(a)", [0.0; 3]),
        ("1/(1 + 10^a)^1.5", [0.0; 3]),
        ("log(1 + exp(a))", [1000.0, 1.0, 0.0]),
        ("log(2*cosh(a))", [1000.0, 1.0, 0.0]),
        ("log(exp(a) + exp(b))", [1000.0 + 2f64.ln(), 0.5, 0.25]),
        ("exp(-a)/(exp(-a) + exp(-b))", [0.5, -0.25, 0.0]),
        ("1/cosh(a)^2 + a/sinh(a)", [0.0; 3]),
        ("exp(-exp(a))", [0.0; 3]),
    ] {
        assert_jet(text, [1000.0; 2], &expected);
    }
}

#[test]
fn true_singularities_stay() {
    for (text, order) in [
        ("sin(a)/a^2", 0),
        ("cos(a)/a", 0),
        ("(tanh(100*b) - 1 + sin(a))/a", 0),
        ("(a + 1e-9)/(1 - exp(-a))", 0),
        ("1/tanh(a) - 2/a", 0),
        ("a/hypot(a, a*b)", 0),
        ("log(a)", 0),
        ("a*log(a)", 1),
        ("sqrt(a)", 1),
        ("a^b", 1),
        ("hypot(a, a*b)", 1),
        ("a*sqrt(a)", 2),
    ] {
        let got = jet(text, [0.0, 0.1])[order];
        assert!(!got.is_finite(), "{text}: {got}");
    }
}

#[test]
fn other_formulas_add_nothing_to_the_graph() {
    for text in
        ["sin(a)/(2 + cos(b))", "a/hypot(a, b)^3", "(hypot(a, b) - 1)^2", "exp(-a)/b", "log(a)/(a + b)"]
    {
        let (g, symbols, e) = rewritten(text);
        let (untouched, _, typed) = read(text);
        assert_eq!((e, g.symbol("next")), (typed, untouched.symbol("next")), "{text} in {symbols:?}");
    }
}

#[test]
fn a_search_that_explodes_is_cut_short() {
    // Two spellings of one deep formula: their difference vanishes to every order.
    let mut first = "a".to_owned();
    let mut second = "a".to_owned();
    for _ in 0..30 {
        first = format!("sin(b*{first})/(2 + cos(a))");
        second = format!("sin({second}*b)/(cos(a) + 2)");
    }
    assert_jet(&format!("({first} - {second})/a"), [0.5, 2.0], &[0.0]);
}

#[test]
fn formulas_print_as_typed() {
    for text in ["a/(1 - exp(-a))", "1/tanh(a) - 1/a", "5/(1 + exp(a))", "log(1 + exp(a))", "a*log(a)"] {
        let (g, _, e) = rewritten(text);
        assert_eq!(Printer::new(&g, &[e], Notation::Text).text(e), text);
    }
}

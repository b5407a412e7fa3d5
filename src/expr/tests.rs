use super::*;

struct TwoAngles([Expr; 2], std::cell::Cell<usize>);

impl Scope for TwoAngles {
    fn lookup(&self, name: &str) -> Option<Typed> {
        ["a", "b"].iter().position(|known| *known == name).map(|k| Typed::number(self.0[k]))
    }

    fn moves(&self, _: &str) -> bool {
        false
    }

    fn known_value(&self, _: Expr) -> Option<f64> {
        None
    }

    fn work(&self) -> &std::cell::Cell<usize> {
        &self.1
    }

    fn names(&self) -> Vec<String> {
        Vec::new()
    }
}

pub(super) fn read(text: &str) -> (Graph, [Expr; 2], Expr) {
    let g = Graph::default();
    let symbols = ["a", "b"].map(|name| g.symbol(name));
    let e = Resolver::new(&g, &TwoAngles(symbols, 0.into()), Vec::new())
        .any(&parse(text).unwrap())
        .unwrap()
        .as_number(&g);
    (g, symbols, e)
}

pub(super) fn value(g: &Graph, symbols: &[Expr], e: Expr, point: [f64; 2]) -> f64 {
    let mut evaluator = Evaluator::new(g, symbols, &[e]);
    evaluator.evaluate(&point);
    evaluator.output(0)
}

/// Smooth, bounded and defined everywhere.
fn random_text(random: &mut fastrand::Rng, depth: u32) -> String {
    const LEAVES: [&str; 9] =
        ["a", "b", "0.7", "sin(a)", "cos(a)", "sin(b)", "cos(b)", "sin(a - b)", "cos(2*a + b)"];
    const FORMS: [&str; 14] = [
        "(X + Y)",
        "(X - Y)",
        "(X*Y)",
        "(X*Y)",
        "(-X)^2",
        "X/(3 + cos(Y))",
        "atan2(X, 2 + Y^2)",
        "hypot(X, 1)*tanh(Y)",
        "log(1 + X^2)",
        "asin(sin(X)/2)",
        "acos(cos(X)/2)",
        "sinh(atan(X))/cosh(sin(Y))",
        "(1 + X^2)^cos(Y)",
        "exp(tan(sin(X)))",
    ];
    if depth == 0 {
        return LEAVES[random.usize(..LEAVES.len())].to_owned();
    }
    let [x, y] = [(); 2].map(|()| format!("({})", random_text(random, depth - 1)));
    FORMS[random.usize(..FORMS.len())].replace('X', &x).replace('Y', &y)
}

#[test]
fn operators_bind_as_on_paper() {
    for (text, expected) in [
        ("-a^2", -9.0),
        ("2^3^2", 512.0),
        ("2**-1 + 1/2", 1.0),
        ("a² − 2·b × 1e-1", 8.6),
        ("mod(-1, a) + mod(1, -a)", 0.0),
        ("if(1 < b < a and not a < 0, 5, 6)", 5.0),
        ("a*(b > 1) + clamp(7, 0, b)", 5.0),
        ("np.sin(90°) + wrap(3*pi/2)/pi", 0.5),
    ] {
        let (g, symbols, e) = read(text);
        assert!((value(&g, &symbols, e, [3.0, 2.0]) - expected).abs() < 1e-14, "{text}");
    }
}

#[test]
fn derivatives_match_finite_differences() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let text = random_text(&mut random, 3);
        let (g, symbols, e) = read(&text);
        let [a, b] = [random.f64(), random.f64()];
        let difference =
            (value(&g, &symbols, e, [a + 1e-6, b]) - value(&g, &symbols, e, [a - 1e-6, b])) / 2e-6;
        let derivative = value(&g, &symbols, g.partial(e, symbols[0]), [a, b]);
        assert!((difference - derivative).abs() < 1e-6 * (1.0 + derivative.abs()), "{text}");
    }
}

#[test]
fn rewriting_and_printing_keep_the_value() {
    let mut random = fastrand::Rng::with_seed(2);
    for _ in 0..300 {
        let text = random_text(&mut random, 3);
        let (g, symbols, e) = read(&text);
        let point = [random.f64(), random.f64()];
        let moving = symbols.into_iter().collect();
        let expected = value(&g, &symbols, e, point);
        let mut simplifier = Simplifier::new(&g, &moving);
        let forms = [simplifier.economical(e), simplifier.readable(e), share_angles(&g, &[e], &moving)[0]];
        let mut values = forms.map(|form| value(&g, &symbols, form, point)).to_vec();
        let printer = Printer::new(&g, &[forms[1]], Notation::Text);
        let expand = |text: String, (name, part): &(String, String)| text.replace(name, &format!("({part})"));
        let (again, symbols, reread) =
            read(&printer.intermediates.iter().rev().fold(printer.text(forms[1]).to_owned(), expand));
        values.push(value(&again, &symbols, reread, point));
        assert!(
            values.iter().all(|value| (value - expected).abs() < 1e-10 * (1.0 + expected.abs())),
            "{text}: {values:?}"
        );
        let [low, high] = g.range(e);
        assert!(low - 1e-12 <= expected && expected <= high + 1e-12, "{text}");
    }
}

#[test]
fn identities_contract_and_offsets_stay_whole() {
    for (text, expected) in [
        ("(sin(a)*cos(b))^2 + (sin(a)*sin(b))^2 + cos(a)^2", "1"),
        ("cos(a + b)*cos(a) + sin(a + b)*sin(a)", "cos(b)"),
        ("1 - cos(a)^2", "sin(a)^2"),
        ("(a - 1000)^2", "(-1000 + a)^2"),
    ] {
        let (g, symbols, e) = read(text);
        let simplified = Simplifier::new(&g, &symbols.into_iter().collect()).readable(e);
        assert_eq!(Printer::new(&g, &[simplified], Notation::Text).text(simplified), expected);
    }
}

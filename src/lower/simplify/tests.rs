use super::forms::FormChooser;
use crate::expr::{Evaluator, Expr, ExprMap, Graph, Unary, rounding_bounds, share_angles};
use crate::mechanics::{Particle, State, System};

/// Unit masses on unit rods, in absolute angles.
fn chain(g: &Graph, links: usize) -> System {
    let names: Vec<String> = (0..links).map(|k| format!("q{k}")).collect();
    let state = State::new(g, &names.iter().map(String::as_str).collect::<Vec<_>>(), &[]);
    let mut system = System::empty(g, state.clone());
    let mut position = vec![g.number(0.0); 2];
    for q in state.coordinates {
        position =
            vec![g.add(position[0], g.unary(Unary::Sin, q)), g.sub(position[1], g.unary(Unary::Cos, q))];
        let particle = Particle { mass: g.number(1.0), position: position.clone(), force: Vec::new() };
        system.add_particle(g, &particle, &[g.number(0.0), g.number(-9.81)]);
    }
    system
}

fn accelerations(g: &Graph, system: &System) -> Vec<Expr> {
    FormChooser::new(g, system, &ExprMap::default()).motion().accelerations
}

#[test]
fn a_chain_obeys_its_textbook_equations() {
    let g = Graph::default();
    let n = 6;
    let mut random = fastrand::Rng::with_seed(3);
    let system = chain(&g, n);
    let y: Vec<f64> = (0..2 * n).map(|_| 4.0 * random.f64() - 2.0).collect();
    let mut evaluator = Evaluator::new(&g, &system.state.components(), &accelerations(&g, &system));
    evaluator.evaluate(&y);
    for i in 0..n {
        let term = |j: usize| {
            (n - i.max(j)) as f64
                * (evaluator.output(j) * (y[i] - y[j]).cos() + y[n + j].powi(2) * (y[i] - y[j]).sin())
        };
        assert!(((0..n).map(term).sum::<f64>() + (n - i) as f64 * 9.81 * y[i].sin()).abs() < 1e-10);
    }
    assert!(system.conserves_energy(&g));
}

#[test]
fn a_double_pendulum_costs_what_it_does_by_hand() {
    let g = Graph::default();
    let system = chain(&g, 2);
    let moving = system.state.moving();
    // Two sine-cosine pairs, one division, and 20 products and sums, which fuse into 14.
    assert_eq!(g.cost(&share_angles(&g, &accelerations(&g, &system), &moving), &moving), 2 * 16 + 4 + 20);
}

#[test]
fn an_identity_that_loses_digits_is_not_used() {
    // On a cycloid M = 2 - 2 cos(q), which near the cusp cancels to nothing in f32.
    let g = Graph::default();
    let mut system = System::empty(&g, State::new(&g, &["q"], &[]));
    let q = system.state.coordinates[0];
    let position = vec![g.sub(q, g.unary(Unary::Sin, q)), g.unary(Unary::Cos, q)];
    system.add_particle(
        &g,
        &Particle { mass: g.number(1.0), position, force: Vec::new() },
        &[g.number(0.0), g.number(-1.0)],
    );
    let (value, error) =
        rounding_bounds(&g, &accelerations(&g, &system), |symbol| if symbol == q { 1e-3 } else { 0.0 })[0];
    assert!(error < 1e-5 * value.abs(), "{value} ± {error}");
}

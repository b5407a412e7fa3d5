//! Narrow smooth features, such as a Gaussian kick or a hill that is approached from afar.
//!
//! Far from one, the equations are flat and the error estimate is zero, so steps would grow until one leapt over it.
//! Each saturating function and each denominator is active near a zero of its argument. The *approach rate* is the
//! largest share of the way to such a zero that is covered in unit time, and adaptive steps are bounded by it.

use super::Problem;
use crate::expr::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary};

/// The bounds on a step's length times the approach rate.
pub mod approach {
    use crate::precision::Precision;

    /// A step is planned to stay below this, by the rate at its start.
    pub const PLANNED: f64 = 0.7;
    /// A step is rejected above this, by the rate backwards from its end. One that has leapt over a feature reaches 2.
    pub const ACCEPTED: f64 = 1.5;
    /// No step need be shorter than this share of the elapsed time, so that a harmless zero of a denominator can be passed.
    pub fn min_step(precision: Precision) -> f64 {
        0.5f64.powi(if precision == Precision::F64 { 48 } else { 36 })
    }
}

/// A saturating function is active where its argument is within this of zero.
const ACTIVE_RANGE: f64 = 4.0;
/// A denominator is taken to be at least this many rounding errors from zero, so that steps still change it.
const MIN_DENOMINATOR: f64 = 256.0;
/// A denominator that varies by less than this factor makes no narrow feature.
const MAX_CONTRAST: f64 = 16.0;
/// From this power on, a sine is a train of narrow pulses.
const MIN_SHARP_POWER: f64 = 8.0;

fn saturating_argument(node: Node) -> Option<Expr> {
    match node {
        Node::Unary(
            Unary::Exp
            | Unary::Tanh
            | Unary::Atan
            | Unary::Sinh
            | Unary::Cosh
            | Unary::Sech
            | Unary::Csch
            | Unary::Erf
            | Unary::Erfc,
            a,
        ) => Some(a),
        _ => None,
    }
}

struct Features<'a> {
    g: &'a Graph,
    /// The slope of time and of each component.
    slopes: &'a ExprMap<Expr>,
    changing: ExprSet,
    rounding: f64,
    smallest: f64,
    /// The arguments and the angles that have a rate already.
    seen: ExprSet,
    seen_angles: ExprSet,
    rates: Vec<Expr>,
}

impl Features<'_> {
    /// `argument` is active within `range` of zero.
    fn add(&mut self, argument: Expr, range: Expr) {
        let g = self.g;
        if self.changing.contains(&argument) && self.seen.insert(argument) {
            let speed = g.neg(g.mul(g.unary(Unary::Sign, argument), g.derivative(argument, self.slopes)));
            self.rates.push(g.div(speed, g.add(g.abs(argument), range)));
            self.add_angles(argument, 1.0);
        }
    }

    /// An argument that oscillates can come and go while it is at rest at both ends of a step.
    fn add_angles(&mut self, e: Expr, sharpness: f64) {
        let g = self.g;
        for (part, node) in g.reachable(&[e]) {
            if let Node::Unary(Unary::Sin | Unary::Cos | Unary::Tan | Unary::Bessel(_), angle) = node
                && self.changing.contains(&part)
                && (self.seen_angles.insert(angle) || sharpness > 1.0)
            {
                self.rates.push(g.scale(0.5 * sharpness, g.abs(g.derivative(angle, self.slopes))));
            }
        }
    }

    fn add_denominator(&mut self, denominator: Expr) {
        let g = self.g;
        let mut factors = vec![denominator];
        while let Some(factor) = factors.pop() {
            if !self.changing.contains(&factor) || self.seen.contains(&factor) {
                continue;
            }
            match g.node(factor) {
                Node::Binary(Binary::Mul, a, b) => factors.extend([a, b]),
                Node::Binary(Binary::Div | Binary::Pow, a, _)
                | Node::Unary(Unary::Neg | Unary::Sqrt | Unary::Abs, a)
                | Node::Power(a, _) => factors.push(a),
                _ => self.add_factor(factor),
            }
        }
    }

    fn add_factor(&mut self, factor: Expr) {
        let g = self.g;
        let [low, high] = g.range(factor);
        let is_mild = (low > 0.0 && high < MAX_CONTRAST * low) || (high < 0.0 && low > MAX_CONTRAST * high);
        // The exponential in `1 + exp(x)` has a rate of its own, which allows far longer steps. A series, or a choice
        // between equal forms, stands where a denominator's zero is harmless.
        let is_harmless = |node: Node| {
            saturating_argument(node).is_some()
                || g.is_choice_of_form(node)
                || matches!(node, Node::Unary(Unary::Tail(_), _))
        };
        let saturates =
            g.reachable(&[factor]).iter().any(|&(e, node)| self.changing.contains(&e) && is_harmless(node));
        if !is_mild && !saturates {
            let noise = if low >= 0.0 {
                g.number(0.0)
            } else {
                g.scale(MIN_DENOMINATOR * self.rounding, g.size_of_terms(factor, true))
            };
            self.add(factor, g.add(noise, g.number(self.smallest)));
        }
    }
}

impl Problem {
    /// The approach rate along these slopes, with the fixed inputs folded in. `watched` are the margins of events and
    /// the expressions of extremes. It is zero if the problem has no such feature, or if its steps are fixed.
    pub(super) fn approach_rate(&self, slopes: &ExprMap<Expr>, watched: &[Expr]) -> Expr {
        let g = &*self.graph;
        if !self.solver.is_adaptive() {
            return g.number(0.0);
        }
        let mut roots = self.ode.sources();
        if let Some(to_twin) = self.ode.to_twin() {
            roots.extend(g.substitute_all(&roots, &to_twin));
        }
        roots.extend(self.ode.switches.iter().map(|switch| switch.argument()));
        let integrals =
            self.measures.iter().filter(|measure| measure.is_shown && measure.reduction.is_integral());
        roots.extend(integrals.map(|measure| measure.expr));
        let integrated = g.substitute_all(&roots, &self.ensemble.fixed);
        let all = [&integrated, watched].concat();

        let precision = self.solver.precision;
        let mut features = Features {
            g,
            slopes,
            changing: g.dependents(&all, &self.ode.moving(g)),
            rounding: precision.rounding(),
            smallest: 4.0 * precision.smallest(),
            seen: ExprSet::default(),
            seen_angles: ExprSet::default(),
            rates: Vec::new(),
        };
        for (_, node) in g.reachable(&all) {
            if let Some(argument) = saturating_argument(node) {
                features.add(argument, g.number(ACTIVE_RANGE));
            }
        }
        for (_, node) in g.unguarded(&integrated) {
            match node {
                Node::Binary(Binary::Div, _, a) | Node::Unary(Unary::Log, a) => features.add_denominator(a),
                Node::Power(a, n) if f64::from(n) >= MIN_SHARP_POWER => {
                    features.add_angles(a, f64::from(n).sqrt())
                }
                Node::Binary(Binary::Pow, a, exponent) => match g.value(exponent) {
                    Some(n) if n >= MIN_SHARP_POWER => features.add_angles(a, n.sqrt()),
                    Some(n) if n > 0.0 => {}
                    _ => features.add_denominator(a),
                },
                _ => {}
            }
        }
        // A rate that is NaN, as in a branch that is not taken, is passed over.
        features
            .rates
            .into_iter()
            .fold(g.number(0.0), |largest, rate| g.select(g.less(largest, rate), rate, largest))
    }
}

//! Shortens polynomials in sines and cosines by sin² + cos² = 1 and the angle-sum identities.
//!
//! Angle sums are only ever contracted. Expanding them would cost 2ⁿ terms for n joints in series.

use std::collections::BTreeSet;

use super::factor::plain_sum;
use super::polynomial::{Monomial, Polynomial, same_coefficient};
use super::{Expr, ExprMap, Graph, Node, Unary};

/// Higher powers are left alone: their binomial expansions cancel badly.
const HIGHEST_POWER: i32 = 8;

/// The angles seen so far, each as a sum of terms, so that `(a + b) - a` is known to be `b`.
pub struct Angles<'g> {
    graph: &'g Graph,
    sums: ExprMap<Polynomial>,
}

impl<'g> Angles<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        Self { graph, sums: ExprMap::default() }
    }

    /// The sine or cosine of an angle, as plus or minus one atom.
    pub fn wave(&mut self, op: Unary, angle: &Polynomial) -> Polynomial {
        if let Some(value) = angle.as_constant() {
            return Polynomial::constant(op.apply(value));
        }
        let (sign, angle) = angle.with_leading_plus();
        let argument = plain_sum(self.graph, &angle);
        self.sums.insert(argument, angle);
        let atom = Polynomial::atom(self.graph.unary(op, argument));
        if op == Unary::Sin { atom.scaled(sign) } else { atom }
    }

    /// The function and the angle of an atom that `wave` made.
    pub fn parts(&self, atom: Expr) -> Option<(Unary, Expr)> {
        match self.graph.node(atom) {
            Node::Unary(op @ (Unary::Sin | Unary::Cos), angle) if self.sums.contains_key(&angle) => {
                Some((op, angle))
            }
            _ => None,
        }
    }

    pub fn contract(&mut self, polynomial: &Polynomial) -> Polynomial {
        // Only terms with equal factors outside the sines and cosines can combine.
        let groups = polynomial.grouped(|atom| self.parts(atom).is_none());
        let mut result = Polynomial::default();
        for (cofactor, mut waves) in groups {
            while waves.len() > 1 {
                let Some(shorter) = self.by_squares(&waves).or_else(|| self.by_sums(&waves)) else {
                    break;
                };
                waves = shorter;
            }
            result = result.plus(1.0, &waves.times(&Polynomial::from_iter([(cofactor, 1.0)])));
        }
        result
    }

    fn partner(&self, op: Unary, angle: Expr) -> Expr {
        self.graph.unary(if op == Unary::Sin { Unary::Cos } else { Unary::Sin }, angle)
    }

    /// The best single use of sin² = 1 - cos² or of its mirror image, if any saves a term.
    fn by_squares(&self, waves: &Polynomial) -> Option<Polynomial> {
        let squared = |(atom, n)| (2..=HIGHEST_POWER).contains(&n).then_some(atom);
        let atoms: BTreeSet<Expr> =
            waves.terms().flat_map(|(monomial, _)| monomial.factors().filter_map(squared)).collect();
        let without_square = |atom: Expr| {
            let (op, angle) = self.parts(atom)?;
            let square = Monomial::default().times(self.partner(op, angle), 2);
            let complement = Polynomial::from_iter([(Monomial::default(), 1.0), (square, -1.0)]);
            Some(waves.terms().fold(Polynomial::default(), |sum, (monomial, coefficient)| {
                let squares = monomial.exponent(atom).clamp(0, HIGHEST_POWER) / 2;
                let rest = Polynomial::from_iter([(monomial.clone().times(atom, -2 * squares), 1.0)]);
                sum.plus(coefficient, &(0..squares).fold(rest, |term, _| term.times(&complement)))
            }))
        };
        let best = atoms.into_iter().filter_map(without_square).min_by_key(Polynomial::len)?;
        (best.len() < waves.len()).then_some(best)
    }

    /// Joins every pair of terms that is the sine or cosine of a sum or difference.
    fn by_sums(&mut self, waves: &Polynomial) -> Option<Polynomial> {
        let mut rest = waves.clone();
        let mut joined = Polynomial::default();
        for (monomial, coefficient) in waves.terms() {
            if rest.coefficient(monomial).is_some()
                && let Some((other, both)) = self.join(monomial, coefficient, &rest)
            {
                rest.remove(monomial);
                rest.remove(&other);
                joined = joined.plus(1.0, &both);
            }
        }
        (rest.len() < waves.len()).then(|| rest.plus(1.0, &joined))
    }

    /// A term of `others` that joins with the given one, and their sum.
    fn join(
        &mut self,
        monomial: &Monomial,
        coefficient: f64,
        others: &Polynomial,
    ) -> Option<(Monomial, Polynomial)> {
        let positive = monomial.factors().filter(|&(_, n)| n > 0);
        let waves: Vec<_> = positive.filter_map(|(atom, _)| Some((atom, self.parts(atom)?))).collect();
        for &(first, (f, a)) in &waves {
            for &(second, (g, b)) in &waves {
                // Each pair has one term with cos b in it; it is found from that side.
                if a == b || g != Unary::Cos {
                    continue;
                }
                let common = monomial.clone().times(first, -1).times(second, -1);
                let other = common.clone().times(self.partner(f, a), 1).times(self.partner(g, b), 1);
                let Some(ratio) = others.coefficient(&other).map(|c| c / coefficient) else { continue };
                if !same_coefficient(ratio.abs(), 1.0) {
                    continue;
                }
                // sin a cos b ± cos a sin b = sin(a ± b); cos a cos b ± sin a sin b = cos(a ∓ b).
                let sign = if f == Unary::Sin { ratio.signum() } else { -ratio.signum() };
                let angle = self.sums[&a].clone().plus(sign, &self.sums[&b]);
                let factor = Polynomial::from_iter([(common, coefficient)]);
                return Some((other, self.wave(f, &angle).times(&factor)));
            }
        }
        None
    }
}

//! Turns polynomials back into expressions, arranged for reading or for speed.

use std::collections::BTreeMap;

use super::polynomial::{Monomial, Polynomial, same_coefficient};
use super::{Expr, Graph, Node};

/// Bounds the recursion of Horner's scheme.
const DEEPEST_FACTORING: usize = 32;

/// `coefficient * leading * monomial`, as a person would write it.
fn term(g: &Graph, coefficient: f64, leading: Expr, monomial: &Monomial) -> Expr {
    let (sums, others) = monomial.split(|atom| matches!(g.node(atom), Node::Binary(..)));
    let (functions, symbols) = others.split(|atom| matches!(g.node(atom), Node::Unary(..)));
    let product = |start: Expr, sign: i32| {
        let factors = sums
            .factors()
            .chain(symbols.factors())
            .chain(functions.factors())
            .filter(|(_, n)| n.signum() == sign);
        factors.fold(start, |product, (atom, n)| g.mul(product, g.power(atom, n.abs())))
    };
    let magnitude = g.div(product(g.scale(coefficient.abs(), leading), 1), product(g.number(1.0), -1));
    g.scale(coefficient.signum(), magnitude)
}

/// The terms one after another.
pub fn plain_sum(g: &Graph, polynomial: &Polynomial) -> Expr {
    g.sum(polynomial.terms().map(|(monomial, c)| term(g, c, g.number(1.0), monomial)))
}

/// The polynomial as a number, times a sum, times the factors that all its terms share.
fn common_factors(g: &Graph, polynomial: &Polynomial) -> (f64, Expr, Monomial) {
    let Some((first, leading)) = polynomial.terms().next() else {
        return (0.0, g.number(1.0), Monomial::default());
    };
    let shared = first.factors().fold(Monomial::default(), |shared, (atom, n)| {
        let powers = polynomial.terms().map(|(monomial, _)| monomial.exponent(atom) * n.signum());
        shared.times(atom, powers.min().unwrap_or(0).max(0) * n.signum())
    });
    let alike = polynomial.terms().all(|(_, c)| same_coefficient(c.abs(), leading.abs()));
    let number = if alike { leading } else { leading.signum() };
    let divided = |c: f64| if alike { (c / number).signum() } else { c / number };
    let rest = polynomial.terms().map(|(monomial, c)| (monomial.times_power(&shared, -1), divided(c)));
    (number, plain_sum(g, &rest.collect()), shared)
}

/// One term for each product of moving atoms: `(m1 + m2)*g*l1*sin(theta1)`.
pub fn readable(g: &Graph, polynomial: &Polynomial, moves: impl Fn(Expr) -> bool) -> Expr {
    let mut groups: Vec<_> = polynomial.grouped(moves).into_iter().collect();
    // As textbooks order them: accelerations, which are the youngest symbols, then velocities.
    let youngest_symbol = |monomial: &Monomial| {
        let symbols = monomial.factors().filter(|&(atom, _)| g.name(atom).is_some());
        symbols.map(|(atom, _)| g.name(atom).unwrap_or_default().matches('\'').count()).max()
    };
    groups.sort_by_key(|(monomial, _)| std::cmp::Reverse(youngest_symbol(monomial)));
    g.sum(groups.iter().map(|(monomial, cofactor)| {
        let (number, sum, shared) = common_factors(g, cofactor);
        let (above, below) = shared.split(|atom| shared.exponent(atom) > 0);
        let constant = term(g, number.abs(), sum, &above);
        term(g, number.signum(), constant, &monomial.times_power(&below, 1))
    }))
}

/// Few operations on moving atoms. What does not move is gathered, to be computed once.
pub fn economical(g: &Graph, polynomial: &Polynomial, moves: impl Fn(Expr) -> bool) -> Expr {
    let gathered = polynomial.grouped(moves).into_iter().map(|(monomial, cofactor)| {
        let (number, sum, shared) = common_factors(g, &cofactor);
        (monomial, term(g, number, sum, &shared))
    });
    horner(g, gathered.collect(), 0)
}

/// Repeatedly pulls out the factor that the most terms have.
fn horner(g: &Graph, mut terms: Vec<(Monomial, Expr)>, depth: usize) -> Expr {
    let mut total = g.number(0.0);
    while let Some((atom, sign)) = most_shared(&terms).filter(|_| depth < DEEPEST_FACTORING) {
        let (with, without): (Vec<_>, _) =
            terms.into_iter().partition(|(monomial, _)| monomial.exponent(atom).signum() == sign);
        let least = with.iter().map(|(monomial, _)| monomial.exponent(atom).abs()).min();
        let power = sign * least.unwrap_or(1);
        let inner = with.into_iter().map(|(monomial, c)| (monomial.times(atom, -power), c));
        let cofactor = horner(g, inner.collect(), depth + 1);
        total = g.add(total, g.mul(cofactor, shared_power(g, atom, power)));
        terms = without;
    }
    terms.iter().fold(total, |total, (monomial, coefficient)| {
        // The coefficient goes on last, so that other sums can share the product.
        let powers = monomial.factors().map(|(atom, n)| shared_power(g, atom, n));
        let product = powers.fold(g.number(1.0), |product, power| g.mul(product, power));
        g.add(total, g.mul(*coefficient, product))
    })
}

/// All negative powers of an atom share one division.
fn shared_power(g: &Graph, atom: Expr, exponent: i32) -> Expr {
    g.power(g.power(atom, exponent.signum()), exponent.abs())
}

fn most_shared(terms: &[(Monomial, Expr)]) -> Option<(Expr, i32)> {
    let mut counts = BTreeMap::<(Expr, i32), usize>::new();
    for (atom, n) in terms.iter().flat_map(|(monomial, _)| monomial.factors()) {
        *counts.entry((atom, n.signum())).or_default() += 1;
    }
    let (factor, count) = counts.into_iter().max_by_key(|&(_, count)| count)?;
    (count > 1).then_some(factor)
}

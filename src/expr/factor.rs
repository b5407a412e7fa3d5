//! Turns polynomials back into expressions, arranged for reading or for speed.

use std::collections::{BTreeMap, BTreeSet};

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

/// One term for each product of accelerations and velocities, in that order, as textbooks have it.
/// Their symbols are known by their primes.
pub fn readable(g: &Graph, polynomial: &Polynomial, moves: impl Fn(Expr) -> bool) -> Expr {
    let order = |atom: Expr| {
        let primes = |symbol| g.name(symbol).unwrap_or_default().matches('\'').count();
        g.symbols_in(&[atom]).into_iter().map(primes).max().unwrap_or(0)
    };
    let orders: BTreeMap<Expr, usize> =
        polynomial.atoms().collect::<BTreeSet<_>>().into_iter().map(|a| (a, order(a))).collect();
    let mut groups: Vec<_> = polynomial.grouped(|atom| orders[&atom] > 0).into_iter().collect();
    groups.sort_by_key(|(rates, _)| {
        let atoms = || rates.factors().map(|(atom, _)| atom);
        (std::cmp::Reverse(atoms().map(|atom| orders[&atom]).max()), atoms().max(), atoms().min())
    });
    let mut terms = Vec::new();
    for (rates, coefficient) in groups {
        let parts = coefficient.grouped(&moves);
        let is_bracketed = parts.len() > 1 && !rates.is_one();
        let parts = parts.iter().map(|(monomial, cofactor)| {
            let (number, sum, shared) = common_factors(g, cofactor);
            let (above, below) = shared.split(|atom| shared.exponent(atom) > 0);
            let moving = monomial.times_power(&rates, i32::from(!is_bracketed)).times_power(&below, 1);
            term(g, number.signum(), term(g, number.abs(), sum, &above), &moving)
        });
        if is_bracketed { terms.push(term(g, 1.0, g.sum(parts), &rates)) } else { terms.extend(parts) }
    }
    g.sum(terms)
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

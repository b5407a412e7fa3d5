//! Sums of products of atoms, the form in which like terms meet and cancel.
//!
//! An atom is any expression that is not looked into. Its exponent may be negative.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use super::Expr;

/// Atoms in ascending order, with exponents other than zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Monomial(Vec<(Expr, i32)>);

impl Monomial {
    pub fn factors(&self) -> impl Iterator<Item = (Expr, i32)> {
        self.0.iter().copied()
    }

    pub fn is_one(&self) -> bool {
        self.0.is_empty()
    }

    pub fn exponent(&self, atom: Expr) -> i32 {
        self.factors().find(|&(a, _)| a == atom).map_or(0, |(_, exponent)| exponent)
    }

    pub fn times(mut self, atom: Expr, exponent: i32) -> Self {
        match self.0.binary_search_by_key(&atom, |&(a, _)| a) {
            Ok(i) if self.0[i].1 == -exponent => drop(self.0.remove(i)),
            Ok(i) => self.0[i].1 += exponent,
            Err(i) if exponent != 0 => self.0.insert(i, (atom, exponent)),
            Err(_) => {}
        }
        self
    }

    /// This monomial times `other` to the given power.
    pub fn times_power(&self, other: &Self, power: i32) -> Self {
        other.factors().fold(self.clone(), |product, (atom, n)| product.times(atom, n * power))
    }

    /// The factors that pass the test, and those that do not.
    pub fn split(&self, test: impl Fn(Expr) -> bool) -> (Self, Self) {
        let (passed, failed) = self.factors().partition(|&(atom, _)| test(atom));
        (Self(passed), Self(failed))
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Polynomial(BTreeMap<Monomial, f64>);

/// Whether two coefficients differ only by the rounding of the sums that made them.
pub fn same_coefficient(a: f64, b: f64) -> bool {
    (a - b).abs() <= 8.0 * f64::EPSILON * a.abs().min(b.abs())
}

impl Polynomial {
    pub fn constant(value: f64) -> Self {
        Self::from_iter([(Monomial::default(), value)])
    }

    pub fn atom(atom: Expr) -> Self {
        Self::from_iter([(Monomial::default().times(atom, 1), 1.0)])
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn terms(&self) -> impl Iterator<Item = (&Monomial, f64)> {
        self.0.iter().map(|(monomial, &coefficient)| (monomial, coefficient))
    }

    pub fn atoms(&self) -> impl Iterator<Item = Expr> {
        self.0.keys().flat_map(|monomial| monomial.factors().map(|(atom, _)| atom))
    }

    pub fn coefficient(&self, monomial: &Monomial) -> Option<f64> {
        self.0.get(monomial).copied()
    }

    pub fn as_constant(&self) -> Option<f64> {
        self.0.keys().all(Monomial::is_one).then(|| self.0.values().sum())
    }

    pub fn add_term(&mut self, monomial: Monomial, coefficient: f64) {
        match self.0.entry(monomial) {
            Entry::Occupied(term) if same_coefficient(*term.get(), -coefficient) => drop(term.remove()),
            Entry::Occupied(mut term) => *term.get_mut() += coefficient,
            Entry::Vacant(term) if coefficient != 0.0 => drop(term.insert(coefficient)),
            Entry::Vacant(_) => {}
        }
    }

    pub fn remove(&mut self, monomial: &Monomial) {
        self.0.remove(monomial);
    }

    /// This polynomial plus a multiple of another.
    pub fn plus(mut self, factor: f64, other: &Self) -> Self {
        for (monomial, c) in other.terms() {
            self.add_term(monomial.clone(), factor * c);
        }
        self
    }

    pub fn scaled(&self, factor: f64) -> Self {
        Self::default().plus(factor, self)
    }

    pub fn times(&self, other: &Self) -> Self {
        let row = |(a, x): (&Monomial, f64)| {
            other.terms().map(|(b, y)| (a.times_power(b, 1), x * y)).collect::<Vec<_>>()
        };
        self.terms().flat_map(row).collect()
    }

    /// A sign, and this polynomial times it, such that `p` and `-p` give the same polynomial.
    pub fn with_leading_plus(&self) -> (f64, Self) {
        let leading = self.terms().find(|(monomial, _)| !monomial.is_one()).or(self.terms().next());
        let sign = leading.map_or(1.0, |(_, coefficient)| coefficient.signum());
        (sign, self.scaled(sign))
    }

    /// The terms grouped by their factors that pass the test: each group's cofactor.
    pub fn grouped(&self, test: impl Fn(Expr) -> bool) -> BTreeMap<Monomial, Polynomial> {
        let mut groups = BTreeMap::<Monomial, Polynomial>::new();
        for (monomial, coefficient) in self.terms() {
            let (key, rest) = monomial.split(&test);
            groups.entry(key).or_default().add_term(rest, coefficient);
        }
        groups
    }
}

impl FromIterator<(Monomial, f64)> for Polynomial {
    fn from_iter<T: IntoIterator<Item = (Monomial, f64)>>(terms: T) -> Self {
        let mut sum = Self::default();
        for (monomial, coefficient) in terms {
            sum.add_term(monomial, coefficient);
        }
        sum
    }
}

//! Derives the sine and cosine of a sum from pairs that are needed anyway: four operations in
//! place of a range reduction and two polynomials.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use super::polynomial::{Monomial, Polynomial};
use super::{Expr, ExprMap, ExprSet, Graph, Node, Simplifier, Unary};

/// The search is quadratic in the number of angles that share a term; those past this many keep their own pair.
const MAX_ANGLES: usize = 2000;
/// Each derivation adds a rounding error, so chains of them are cut here.
const MAX_CHAIN: usize = 8;

#[derive(Clone, Copy)]
struct Pair {
    sin: Expr,
    cos: Expr,
    chain: usize,
}

impl Pair {
    fn signed(self, g: &Graph, sign: f64) -> Self {
        Self { sin: g.scale(sign, self.sin), ..self }
    }

    fn plus(self, g: &Graph, other: Self) -> Self {
        Self {
            sin: g.add(g.mul(self.sin, other.cos), g.mul(self.cos, other.sin)),
            cos: g.sub(g.mul(self.cos, other.cos), g.mul(self.sin, other.sin)),
            chain: self.chain.max(other.chain) + 1,
        }
    }
}

/// For each term, the positions of the known angles that have it.
type Holders = FxHashMap<Monomial, Vec<usize>>;

fn sharing_a_term(holders: &Holders, sum: &Polynomial) -> Vec<usize> {
    sum.terms().filter_map(|(monomial, _)| holders.get(monomial)).flatten().copied().collect()
}

/// `roots`, with as few sine-cosine pairs of `moving` angles as sums and differences allow.
pub fn share_angles(g: &Graph, roots: &[Expr], moving: &ExprSet) -> Vec<Expr> {
    let changing = g.dependents(roots, moving);
    let mut simplifier = Simplifier::new(g, moving);
    let mut seen = ExprSet::default();
    let mut wanted = Vec::new();
    for (_, node) in g.reachable(roots) {
        if let Node::Unary(Unary::Sin | Unary::Cos, angle) = node
            && changing.contains(&angle)
            && seen.insert(angle)
        {
            wanted.push((angle, simplifier.expand(angle).with_leading_plus()));
        }
    }
    let size = |sum: &Polynomial| (sum.len(), sum.terms().map(|(_, c)| c.abs()).sum::<f64>().to_bits());
    wanted.sort_by_key(|(_, (_, sum))| size(sum));
    wanted.truncate(MAX_ANGLES);

    let mut known: Vec<(Polynomial, Pair)> = Vec::new();
    let mut holders = Holders::default();
    let mut by_terms = FxHashMap::default();
    let key = |sum: &Polynomial| sum.terms().map(|(m, c)| (m.clone(), c.to_bits())).collect::<Vec<_>>();
    let mut replacements = ExprMap::default();
    for (angle, (sign, sum)) in wanted {
        let split = |(part, first): &(Polynomial, Pair), side: f64| {
            let (rest_sign, rest) = sum.clone().plus(-side, part).with_leading_plus();
            let second: &Pair = by_terms.get(&key(&rest))?;
            Some((first.signed(g, side), second.signed(g, rest_sign)))
        };
        // One of the two parts shares a term with the sum, and the other shares one with the sum or with the first.
        let mut parts = BTreeSet::from_iter(sharing_a_term(&holders, &sum));
        let terms: BTreeSet<&Monomial> =
            parts.iter().flat_map(|&part| known[part].0.terms()).map(|(term, _)| term).collect();
        parts.extend(terms.into_iter().flat_map(|term| &holders[term]));
        let splits =
            parts.iter().flat_map(|&part| [split(&known[part], 1.0), split(&known[part], -1.0)]).flatten();
        let best = splits.min_by_key(|(a, b)| a.chain.max(b.chain)).map(|(a, b)| a.plus(g, b));
        let own = Pair { sin: g.unary(Unary::Sin, angle), cos: g.unary(Unary::Cos, angle), chain: 0 };
        let derived = best.filter(|pair| pair.chain <= MAX_CHAIN);
        let pair = by_terms.get(&key(&sum)).copied().or(derived).unwrap_or(own.signed(g, sign));
        replacements.insert(own.sin, g.scale(sign, pair.sin));
        replacements.insert(own.cos, pair.cos);
        by_terms.insert(key(&sum), pair);
        for (monomial, _) in sum.terms() {
            holders.entry(monomial.clone()).or_default().push(known.len());
        }
        known.push((sum, pair));
    }
    g.substitute_all(roots, &replacements)
}

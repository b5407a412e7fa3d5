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
    // Positions in `known`: of the angles that have a term, and of those that have just these terms.
    let mut holders = FxHashMap::<Monomial, Vec<usize>>::default();
    let mut by_terms = FxHashMap::<_, Vec<usize>>::default();
    let key = |sum: &Polynomial| sum.terms().map(|(m, c)| (m.clone(), c.to_bits())).collect::<Vec<_>>();
    let mut replacements = ExprMap::default();
    for (angle, (sign, sum)) in wanted {
        // The known angles that equal the sum less a part, but for this sign.
        let rests = |part: usize, side: f64| {
            let (rest_sign, rest) = sum.clone().plus(-side, &known[part].0).with_leading_plus();
            Some((rest_sign, by_terms.get(&key(&rest))?))
        };
        let split = |part: usize, side: f64| {
            let (rest_sign, rests) = rests(part, side)?;
            Some((known[part].1.signed(g, side), known[rests[0]].1.signed(g, rest_sign)))
        };
        // Each term of the sum is in one of the two parts, so the holders of its rarest term lead to all splits.
        let holders_of = |(monomial, _)| holders.get(monomial).map_or(&[][..], Vec::as_slice);
        let mut parts = BTreeSet::new();
        for &part in sum.terms().map(holders_of).min_by_key(|holders| holders.len()).unwrap_or_default() {
            for (_, others) in [rests(part, 1.0), rests(part, -1.0)].into_iter().flatten() {
                parts.insert(part);
                parts.extend(others);
            }
        }
        let splits = parts.iter().flat_map(|&part| [split(part, 1.0), split(part, -1.0)]).flatten();
        let best = splits.min_by_key(|(a, b)| a.chain.max(b.chain)).map(|(a, b)| a.plus(g, b));
        let own = Pair { sin: g.unary(Unary::Sin, angle), cos: g.unary(Unary::Cos, angle), chain: 0 };
        let derived = best.filter(|pair| pair.chain <= MAX_CHAIN);
        let same = by_terms.get(&key(&sum)).map(|same| known[same[0]].1);
        let pair = same.or(derived).unwrap_or(own.signed(g, sign));
        replacements.insert(own.sin, g.scale(sign, pair.sin));
        replacements.insert(own.cos, pair.cos);
        by_terms.entry(key(&sum)).or_default().push(known.len());
        for (monomial, _) in sum.terms() {
            holders.entry(monomial.clone()).or_default().push(known.len());
        }
        known.push((sum, pair));
    }
    g.substitute_all(roots, &replacements)
}

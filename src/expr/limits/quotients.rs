//! Removable singularities. About each zero of a divisor, every node is written as `εⁿ R(ε)`, where `R` is regular. A node
//! in which the negative powers cancel takes that form near the spot, and keeps the typed one elsewhere.

use super::Workspace;
use super::slopes::{Slopes, Spot};
use super::spots;
use crate::expr::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Series, Tail, Unary};

/// The highest order of a zero that is looked for in one sum.
const MAX_ORDER: usize = 8;
/// A regular form may have another spot, as `sin(x)*sin(y)/(x*y)` has.
const MAX_NESTING: usize = 3;
/// How many functions of the pivot are asked for its scale.
const MAX_SCALES: usize = 16;
/// Beyond this [`fixed_distance`], a spot does no harm.
pub const NEAR: f64 = 0.05;

/// A node as `ε^order * regular`.
#[derive(Clone, Copy)]
struct Laurent {
    order: i32,
    regular: Expr,
    /// The node as typed, but for the regular forms of its parts.
    value: Expr,
    /// Whether the typed form loses digits near the spot.
    cancels: bool,
}

/// A node's regular form, and where it applies.
#[derive(Clone, Copy)]
struct Repair {
    condition: Expr,
    form: Expr,
}

pub fn rewrite(space: &Workspace, root: Expr) -> Expr {
    rewrite_nested(space, root, MAX_NESTING)
}

fn rewrite_nested(space: &Workspace, root: Expr, nesting: usize) -> Expr {
    let g = &space.graph;
    let nodes = g.reachable(&[root]);
    if nesting == 0 || !space.spend(nodes.len()) {
        return root;
    }
    let users = Users::new(&nodes);
    let mut repairs = ExprMap::<Vec<Repair>>::default();

    for spot in spots::find(space, &nodes) {
        if fixed_distance(space, spot).is_some_and(|distance| distance > NEAR) {
            continue;
        }
        let dependents = users.dependents(g, spot.pivot);
        if !space.spend(dependents.len()) {
            break;
        }
        for (e, repair) in Expansion::new(space, spot, &dependents).repairs(&dependents) {
            repairs.entry(e).or_default().push(repair);
        }
    }
    let mut new = ExprMap::<Expr>::default();
    for (e, node) in nodes {
        let mut rewritten = g.rebuild(node, |a| new[&a]);
        for repair in repairs.get(&e).into_iter().flatten().rev() {
            rewritten =
                g.select(repair.condition, rewrite_nested(space, repair.form, nesting - 1), rewritten);
        }
        new.insert(e, rewritten);
    }
    new[&root]
}

/// How far the fixed inputs put the pivot from the spot, if they decide that: as a share of the spot's value, or of 1 if
/// that is zero.
fn fixed_distance(space: &Workspace, spot: Spot) -> Option<f64> {
    let pivot = space.known(spot.pivot)?;
    let value = space.known(spot.value)?;
    Some((pivot - value).abs() / if value == 0.0 { 1.0 } else { value.abs() })
}

/// The nodes that have each node as an operand.
pub struct Users(ExprMap<Vec<Expr>>);

impl Users {
    pub fn new(nodes: &[(Expr, Node)]) -> Self {
        let mut users = ExprMap::<Vec<Expr>>::default();
        for &(e, node) in nodes {
            for operand in node.operands() {
                users.entry(operand).or_default().push(e);
            }
        }
        Self(users)
    }

    pub fn of(&self, e: Expr) -> &[Expr] {
        self.0.get(&e).map_or(&[], Vec::as_slice)
    }

    /// The pivot, its square if it is a root, and all that uses them. Operands come first.
    fn dependents(&self, g: &Graph, pivot: Expr) -> Vec<Expr> {
        let mut pending = vec![pivot];
        if let Node::Unary(Unary::Sqrt, square) = g.node(pivot) {
            pending.push(square);
        }
        let mut seen = ExprSet::default();
        while let Some(e) = pending.pop() {
            if seen.insert(e) {
                pending.extend(self.of(e));
            }
        }
        let mut dependents = Vec::from_iter(seen);
        dependents.sort_unstable();
        dependents
    }
}

struct Expansion<'s> {
    space: &'s Workspace,
    spot: Spot,
    slopes: Slopes<'s>,
    forms: ExprMap<Laurent>,
}

impl<'s> Expansion<'s> {
    fn new(space: &'s Workspace, spot: Spot, dependents: &[Expr]) -> Self {
        let g = &space.graph;
        // With ε about as large as a function's argument, no power of a unit such as 1e-15 m overflows.
        let argument = |&e: &Expr| match (g.node(e), g.node(spot.pivot)) {
            (Node::Unary(op, a), Node::Symbol(_)) if op != Unary::Neg => Some(a),
            _ => None,
        };
        let arguments = dependents.iter().filter_map(argument).take(MAX_SCALES);
        let mut scales = arguments.filter_map(|a| space.known(g.linear_coefficient(a, spot.pivot)?));
        let scale = scales.find(|scale| scale.is_normal());
        let scale = scale.map_or(0.0, |scale| scale.abs().log2().round());
        let slopes = Slopes::new(space, spot, if scale.abs() > 8.0 { scale.exp2() } else { 1.0 });
        Self { space, spot, slopes, forms: ExprMap::default() }
    }

    fn form(&self, e: Expr) -> Laurent {
        self.forms.get(&e).copied().unwrap_or(Laurent { order: 0, regular: e, value: e, cancels: false })
    }

    fn repairs(mut self, dependents: &[Expr]) -> Vec<(Expr, Repair)> {
        let g = &self.space.graph;
        let mut repairs = Vec::new();
        for &e in dependents {
            let node = g.node(e);
            let divides_by_zero = matches!(node, Node::Binary(Binary::Div, _, b) if self.form(b).order > 0);
            let meets_pole = divides_by_zero || node.operands().any(|a| self.form(a).order < 0);
            let Some(mut form) = self.expand(e, node, meets_pole) else { continue };
            if meets_pole && form.order >= 0 {
                form.value = self.shifted(form, 0);
                repairs.extend(self.repair(e, form).map(|repair| (e, repair)));
            }
            self.forms.insert(e, form);
        }
        repairs
    }

    /// The node divided by `ε^order`, which is no more than its own order.
    fn shifted(&self, form: Laurent, order: i32) -> Expr {
        let g = &self.space.graph;
        g.mul(g.power(self.slopes.distance, form.order - order), form.regular)
    }

    /// `None` for a function of a pole, which has no such form.
    fn expand(&mut self, e: Expr, node: Node, meets_pole: bool) -> Option<Laurent> {
        let g = &self.space.graph;
        let value = g.rebuild(node, |a| self.form(a).value);
        let cancels = node.operands().any(|a| self.form(a).cancels);
        let product = |order: i32, regular| {
            (order.abs() < 1 << 10).then_some(Laurent { order, regular, value, cancels })
        };
        let is_square = g.node(self.spot.pivot) == Node::Unary(Unary::Sqrt, e);
        if e == self.spot.pivot || is_square {
            return Some(self.without_zeros(Laurent { order: 0, regular: e, value: e, cancels: false }));
        }
        match node {
            Node::Unary(Unary::Neg, a) => product(self.form(a).order, g.neg(self.form(a).regular)),
            Node::Power(a, n) => product(self.form(a).order * n, g.power(self.form(a).regular, n)),
            Node::Binary(op @ (Binary::Mul | Binary::Div), a, b) => {
                let [a, b] = [a, b].map(|operand| self.form(operand));
                let order = if op == Binary::Mul { a.order + b.order } else { a.order - b.order };
                product(order, g.binary(op, a.regular, b.regular))
            }
            Node::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                let [a, b] = [a, b].map(|operand| self.form(operand));
                let order = a.order.min(b.order);
                let regular = if order == 0 {
                    value
                } else {
                    g.binary(op, self.shifted(a, order), self.shifted(b, order))
                };
                let sum = self.without_zeros(Laurent { order, regular, value, cancels });
                Some(Laurent { cancels: cancels || sum.order > order, ..sum })
            }
            _ if meets_pole => None,
            _ => {
                let function = self.without_zeros(Laurent { order: 0, regular: value, value, cancels });
                let is_logarithm = matches!(node, Node::Unary(Unary::Log, _));
                Some(Laurent { cancels: cancels || (is_logarithm && function.order > 0), ..function })
            }
        }
    }

    /// Moves each zero of the regular part into the order.
    fn without_zeros(&mut self, mut form: Laurent) -> Laurent {
        for _ in 0..MAX_ORDER {
            if !self.slopes.vanishes(form.regular) {
                break;
            }
            let Some(slope) = self.slopes.slope(form.regular) else { break };
            form.regular = slope;
            form.order += 1;
        }
        form
    }

    fn repair(&self, e: Expr, form: Laurent) -> Option<Repair> {
        let g = &self.space.graph;
        // Beside the spot, only a form that cancels goes wrong.
        let is_harmless =
            !form.cancels && fixed_distance(self.space, self.spot).is_some_and(|distance| distance > 0.0);
        if is_harmless || !self.space.spend(0) {
            return None;
        }
        let typed: ExprSet = g.reachable(&[e]).into_iter().map(|(part, _)| part).collect();
        self.space.spend(typed.len());
        let mut tails = Vec::new();
        let mut conditions = Vec::new();
        for (part, node) in g.reachable(&[form.value]) {
            if let Node::Unary(Unary::Tail(tail), z) = node
                && !typed.contains(&part)
            {
                tails.push(part);
                conditions.push(g.within(z, tail.series.reach()));
            }
        }
        conditions.sort_unstable();
        conditions.dedup();
        Some(match conditions[..] {
            // A factor that has simply cancelled leaves a form for everywhere, if it cancels for all inputs.
            [] if (form.cancels || self.space.moves(e)) && !self.slopes.zero_test.has_used_fixed => {
                Repair { condition: g.number(1.0), form: form.value }
            }
            [] => Repair { condition: g.within(self.slopes.distance, 0.0), form: form.value },
            [condition] => Repair { condition, form: form.value },
            _ => {
                let extended = extend_tails(g, form.value, &tails);
                let any = |a, b| g.binary(Binary::Or, a, b);
                let conditions = conditions.iter().map(|&condition| extend_tails(g, condition, &tails));
                Repair { condition: conditions.fold(g.number(0.0), any), form: extended }
            }
        })
    }
}

/// `root`, with a closed form for each of `tails` beyond its reach. One argument may be small while another is not.
fn extend_tails(g: &Graph, root: Expr, tails: &[Expr]) -> Expr {
    let mut new = ExprMap::<Expr>::default();
    for (e, node) in g.reachable(&[root]) {
        let mut rebuilt = g.rebuild(node, |a| new[&a]);
        if let Node::Unary(Unary::Tail(tail), z) = g.node(rebuilt)
            && tails.contains(&e)
        {
            rebuilt = g.select(g.within(z, tail.series.reach()), rebuilt, closed_form(g, tail, z));
        }
        new.insert(e, rebuilt);
    }
    new[&root]
}

fn closed_form(g: &Graph, tail: Tail, z: Expr) -> Expr {
    let (is_hyperbolic, square) = match g.node(z) {
        Node::Unary(Unary::Neg, square) => (true, square),
        _ => (false, z),
    };
    let x = match g.node(square) {
        Node::Power(x, 2) => x,
        _ => g.unary(Unary::Sqrt, square),
    };
    let over_x = |op| g.div(g.unary(op, x), x);
    let whole = match tail.series {
        Series::Exp => g.unary(Unary::Exp, z),
        Series::Log => g.div(g.unary(Unary::Log, g.add(g.number(1.0), z)), z),
        Series::Sin => over_x(if is_hyperbolic { Unary::Sinh } else { Unary::Sin }),
        Series::Cos => g.unary(if is_hyperbolic { Unary::Cosh } else { Unary::Cos }, x),
        Series::Atan => over_x(if is_hyperbolic { Unary::Atanh } else { Unary::Atan }),
        Series::Asin => over_x(if is_hyperbolic { Unary::Asinh } else { Unary::Asin }),
        Series::Erf => g.scale(std::f64::consts::FRAC_2_SQRT_PI.recip(), over_x(Unary::Erf)),
        Series::Bessel(order) => {
            let leading = g.scale(Series::bessel_factor(order.into()), g.power(x, order.into()));
            g.div(g.unary(Unary::Bessel(order.into()), x), leading)
        }
    };
    let drop_term = |rest, n| g.div(g.sub(rest, g.number(tail.series.coefficient(n))), z);
    (0..usize::from(tail.dropped)).fold(whole, drop_term)
}

//! Finds the switches along which a motion can slide, and writes the equations as Filippov's convex combinations.

use super::saturation::Saturation;
use super::spelling::{compared_size, signed_argument, with_signs};
use crate::expr::{Binary, Expr, ExprMap, ExprSet, Graph, Node, Unary};
use crate::mechanics::{System, slip_sign};
use crate::problem::Problem;

#[derive(Clone, Copy)]
pub struct Relay {
    /// It has the standard sign.
    pub argument: Expr,
    /// The symbol for the sign's value, which is between -1 and 1 while it slides.
    pub value: Expr,
    pub mode: Expr,
    /// Whether the equations compare the argument with zero, as a thermostat's do, rather than take its sign.
    pub is_comparison: bool,
}

#[derive(Clone, Default)]
pub struct Relays {
    pub all: Vec<Relay>,
    /// The parts of the equations that are not linear in a sign, each with the combination of its branches.
    combinations: ExprMap<Expr>,
    pub(super) saturations: Vec<Saturation>,
}

fn is_condition(node: Node) -> bool {
    use Binary::{And, Below, Less, LessEqual, Or, Within};
    matches!(
        node,
        Node::Unary(Unary::Not, _) | Node::Binary(Less | LessEqual | Within | Below | And | Or, ..)
    )
}

/// Whether the node is linear in the operands that `varies` holds for.
fn is_linear(node: Node, varies: impl Fn(Expr) -> bool) -> bool {
    match node {
        Node::Unary(Unary::Neg, _) | Node::Binary(Binary::Add | Binary::Sub, ..) => true,
        Node::Binary(Binary::Mul, a, b) => !(varies(a) && varies(b)),
        Node::Binary(Binary::Div, _, other) | Node::Select(other, ..) => !varies(other),
        _ => false,
    }
}

impl Relays {
    /// The relay that a switch belongs to, and the factor between their arguments.
    pub(super) fn owner(&self, g: &Graph, node: Node) -> Option<(usize, f64)> {
        let (argument, factor) = signed_argument(g, node)?;
        Some((self.all.iter().position(|relay| relay.argument == argument)?, factor))
    }

    /// `e` on one side of relay `j`.
    fn branch(&self, g: &Graph, e: Expr, j: usize, side: f64) -> Expr {
        let mut values = ExprMap::default();
        for (part, node) in g.reachable(&[e]).into_iter().filter(|&(_, node)| g.is_jump(node)) {
            if let Some((_, factor)) = self.owner(g, node).filter(|&(owner, _)| owner == j) {
                let sign = side * factor;
                values.insert(part, g.number(if is_condition(node) { sign.max(0.0) } else { sign }));
            }
        }
        g.substitute(e, &values)
    }

    /// Off the boundary, the other branch may be undefined.
    fn combination(&self, g: &Graph, e: Expr, j: usize) -> Expr {
        let [above, below] = [1.0, -1.0].map(|side| self.branch(g, e, j, side));
        let Relay { argument, value, mode, .. } = self.all[j];
        let mut between = g.scale(0.5, g.add(g.add(above, below), g.mul(value, g.sub(above, below))));
        if self.saturation_at(g, argument).is_some() {
            // A demand that rests on its limit without being held there, as with `ki = 0`, is not beyond it.
            between = g.select(g.is_nonzero(mode), between, self.branch(g, e, j, 0.0));
        }
        let sign = slip_sign(g, mode);
        g.select(g.less(g.number(0.5), sign), above, g.select(g.less(sign, g.number(-0.5)), below, between))
    }

    /// `roots` as linear functions of the relays' values. The error names relays that are multiplied together, or mixed
    /// in some other way that leaves their sliding ambiguous.
    fn linearised(&mut self, g: &Graph, roots: &[Expr]) -> Result<Vec<Expr>, Vec<usize>> {
        self.combinations.clear();
        let mut users = ExprMap::<Vec<usize>>::default();
        let mut new = ExprMap::<Expr>::default();
        for (e, node) in g.reachable(roots) {
            let owner = self.owner(g, node).filter(|_| g.is_jump(node));
            let mut used: Vec<usize> =
                node.operands().filter_map(|a| users.get(&a)).flatten().copied().collect();
            used.extend(owner.map(|(j, _)| j));
            used.sort_unstable();
            used.dedup();
            let linear = match (owner, &used[..]) {
                _ if used.is_empty() || is_condition(node) => e,
                (Some((j, factor)), _) => g.scale(factor, self.all[j].value),
                _ if is_linear(node, |a| users.contains_key(&a)) => g.rebuild(node, |a| new[&a]),
                (None, &[j]) => {
                    let combination = self.combination(g, e, j);
                    *self.combinations.entry(e).or_insert(combination)
                }
                (None, _) => return Err(used),
            };
            new.insert(e, linear);
            if !used.is_empty() {
                users.insert(e, used);
            }
        }
        Ok(roots.iter().map(|root| new[root]).collect())
    }

    /// `roots` with every switch of a relay on the branch that the relay's mode names. So an argument that is held at
    /// zero counts as exactly zero.
    pub(super) fn frozen(&self, g: &Graph, roots: &[Expr]) -> Vec<Expr> {
        let half = g.number(0.5);
        let mut new = ExprMap::<Expr>::default();
        for (e, node) in g.reachable(roots) {
            if let Some(torque) = self.saturated(g, e, |a| new[&a]) {
                new.insert(e, torque);
                continue;
            }
            let rebuilt = g.rebuild(node, |a| new[&a]);
            if let Some((size, holds_at_zero)) = compared_size(g, node)
                && let Some((j, _)) = self.owner(g, g.node(size))
            {
                let slips = g.less(half, g.abs(slip_sign(g, self.all[j].mode)));
                new.insert(e, if holds_at_zero { g.not(slips) } else { slips });
                continue;
            }
            let frozen = self.owner(g, node).map_or(rebuilt, |(j, factor)| {
                let sign = g.scale(factor, slip_sign(g, self.all[j].mode));
                match node {
                    Node::Unary(Unary::Sign, _) => g.scale(factor, self.all[j].value),
                    Node::Binary(Binary::Less, ..) => g.less(half, sign),
                    Node::Binary(Binary::LessEqual, ..) => g.less(g.neg(half), sign),
                    Node::Binary(Binary::Max, a, b) => g.select(g.less(half, sign), new[&b], new[&a]),
                    Node::Binary(Binary::Min, a, b) => g.select(g.less(half, sign), new[&a], new[&b]),
                    _ => g.mul(sign, g.branching(node).expect("it has an owner").argument()),
                }
            });
            new.insert(e, frozen);
        }
        roots.iter().map(|root| new[root]).collect()
    }

    /// `e` with the combination of its branches wherever it depends on a relay in the way that the equations do.
    pub(super) fn combined(&self, g: &Graph, e: Expr) -> Expr {
        let e = g.substitute(e, &self.combinations);
        let all = self.all.iter().copied().filter(|relay| relay.is_comparison).collect();
        Self { all, ..Self::default() }.linearised(g, &[e]).map_or(e, |linear| linear[0])
    }

    /// Whether the node compares a relay's argument with zero, and holds there.
    pub(super) fn holds_at_zero(&self, g: &Graph, node: Node) -> bool {
        matches!(node, Node::Binary(Binary::LessEqual, ..)) && self.owner(g, node).is_some()
    }

    /// `linear` less what sliding relays add; and for each relay, what a value of -1 adds.
    pub fn split(&self, g: &Graph, linear: &[Expr]) -> (Vec<Expr>, Vec<Vec<Expr>>) {
        let linear = self.frozen(g, linear);
        let slipping = self.all.iter().map(|relay| (relay.value, slip_sign(g, relay.mode))).collect();
        let push = |relay: &Relay| g.partials(&linear, relay.value).into_iter().map(|e| g.neg(e)).collect();
        (g.substitute_all(&linear, &slipping), self.all.iter().map(push).collect())
    }
}

impl Problem {
    /// The relays of the system, and its forces and then its rates as linear functions of their values, if they change.
    pub(super) fn find_relays(&self, saturations: &[Saturation]) -> (Relays, Option<Vec<Expr>>) {
        let g = &*self.graph;
        let system = self.ode.system();
        let moving = self.ode.moving(g);
        let coordinates = system.generalized_coordinates().len();
        let driven: ExprSet = system.state.components().into_iter().skip(coordinates).collect();
        let mut roots = [&system.forces[..], &system.rates].concat();
        if g.switches(&roots, &driven).is_empty() {
            return (Relays::default(), None);
        }
        roots = with_signs(g, &roots, &system.state.moving());
        let mut has_cancelled = false;
        let saturations = saturations.iter().map(|own| own.respelt(g, &system.state.moving())).collect();
        let mut relays = Relays { saturations, ..Relays::default() };
        let mut seen = ExprSet::default();
        let signs =
            g.reachable(&roots).into_iter().filter(|(_, node)| matches!(node, Node::Unary(Unary::Sign, _)));
        let signed: ExprSet = signs.filter_map(|(_, node)| Some(signed_argument(g, node)?.0)).collect();
        for (_, node) in g.switches(&roots, &moving).into_iter().filter(|&(_, node)| g.is_jump(node)) {
            let Some((argument, _)) = signed_argument(g, node) else { continue };
            let is_driven =
                g.symbols_in(&[self.fold(argument)]).iter().any(|z| driven.contains(z) && moving.contains(z));
            let is_nested = g
                .reachable(&[argument])
                .iter()
                .any(|&(_, inner)| g.is_jump(inner) && relays.owner(g, inner).is_some());
            if is_driven && !is_nested && compared_size(g, node).is_none() && seen.insert(argument) {
                let is_comparison = !signed.contains(&argument);
                let relay = Relay {
                    argument,
                    value: g.symbol("sign"),
                    mode: g.symbol("friction_mode"),
                    is_comparison,
                };
                // Tests at random points could miss the side of the error on which a demand slides.
                if relays.saturation_at(g, argument).is_some() {
                    relays.all.push(relay);
                    continue;
                }
                match self.without_cancelled(relay, &roots) {
                    Some(smooth) => {
                        roots = smooth;
                        has_cancelled = true;
                    }
                    None => relays.all.extend(self.can_slide(relay, &roots).then_some(relay)),
                }
            }
        }
        loop {
            match relays.linearised(g, &roots) {
                Ok(_) if relays.all.is_empty() && !has_cancelled => return (relays, None),
                Ok(linear) => return (relays, Some(linear)),
                // In `if(abs(v) < 1e-6, 5, 3)*sign(v)` it is the sign that sticks, so a comparison gives way first.
                Err(mixed) => {
                    let last = mixed.iter().copied().max_by_key(|&j| (relays.all[j].is_comparison, j));
                    relays.all.remove(last.expect("two relays are mixed"));
                }
            }
        }
    }

    /// `roots` without a sign that cancels in them. Inverse dynamics cancels a joint's friction, in terms that do not fold,
    /// and the switch of a joint at rest would chatter on rounding errors.
    fn without_cancelled(&self, relay: Relay, roots: &[Expr]) -> Option<Vec<Expr>> {
        let g = &*self.graph;
        let mut alone = Relays { all: vec![relay], ..Relays::default() };
        let linear = alone.linearised(g, roots).expect("one relay is mixed with no other");
        let cancels = alone.combinations.is_empty()
            && g.partials(&linear, relay.value).iter().all(|&jump| self.ode.system().vanishes(g, jump));
        cancels.then(|| g.substitute_all(&linear, &ExprMap::from_iter([(relay.value, g.number(0.0))])))
    }

    /// Whether both sides of a switch could drive its argument to zero.
    fn can_slide(&self, relay: Relay, roots: &[Expr]) -> bool {
        let g = &*self.graph;
        let zero = g.number(0.0);
        let system = self.ode.system();
        let n = system.state.coordinates.len();
        let mut alone = Relays { all: vec![relay], ..Relays::default() };
        let linear = alone.linearised(g, roots).expect("one relay is mixed with no other");
        let mut on_boundary = ExprMap::from_iter([(relay.argument, zero), (relay.mode, zero)]);
        if let Node::Binary(Binary::Sub, a, b) = g.node(relay.argument) {
            on_boundary.insert(g.sub(b, a), zero);
        }
        let jumps = g.substitute_all(
            &g.substitute_all(&g.partials(&linear, relay.value), &on_boundary),
            &self.ensemble.fixed,
        );
        if jumps.iter().all(|&jump| system.vanishes(g, jump)) {
            return false;
        }
        // The momenta would change with a sliding state, and the accelerations have no term for that.
        let sliding: Vec<Expr> = system
            .state
            .first_order
            .iter()
            .zip(&jumps[n..])
            .filter(|(_, jump)| !g.is_zero(**jump))
            .map(|(&z, _)| z)
            .collect();
        if !sliding.is_empty() && g.depends_on(&system.momenta(g), &sliding) {
            return false;
        }
        let forces = jumps[..n].iter().map(|&jump| g.mul(relay.value, jump)).collect();
        let mut responses =
            g.partials(&System { forces, ..self.folded_system() }.motion(g).accelerations, relay.value);
        responses.extend(&jumps[n..]);
        let along = system.state.components()[n..].iter().copied().zip(responses).collect();
        let effect = self.fold(g.mul(self.forwards(), g.derivative(relay.argument, &along)));
        g.range(effect)[0] < 0.0
    }
}

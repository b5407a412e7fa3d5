//! White noise, as a random forcing that is smooth within each fixed step.
//!
//! In a step of length h, with s the fraction of it, a white noise is `ξ(s) = (w + √3 a (1 - 2s)) / √h`, where w and a are
//! standard normal. Its integral is the parabola with the Wiener process's increment and space-time area (Foster, Lyons and
//! Oberhauser, "An optimal polynomial approximation of Brownian motion", 2020). The equations are then ordinary ones,
//! whose solutions tend to Stratonovich's, so events, switches, constraints and tangent vectors act as they always do.
//!
//! ξ and its slope are added components of the state, which are set anew before each step. w and a come from
//! [Threefry](crate::expr::threefry), with the trajectory's key for that noise and the counter `[step, 0]`.
//!
//! A step that is halved keeps the path. With two more normal numbers z and n, its halves have
//! `w/√2 ± (√(3/8) a + z/√8)` and `a/√8 - √(3/8) z ± n/√2`, where the first half takes the plus. The counter for z and n is
//! `[step, node]`: the step itself is node 1, and the halves of node k are 2k and 2k + 1.

use super::methods::Method;
use super::{Direction, MAX_STEPS, Problem, Schedule, Solver, Stepping, Trigger, snapped};
use crate::expr::{Binary, Evaluator, Expr, ExprMap, Graph};

/// The second word of the counter from which a step's bridges are drawn. No node has it.
pub const BRIDGE_COUNTER: u32 = 1 << 30;
/// Each word of a key takes this many bits of a draw.
pub const KEY_WORD: f64 = (1 << 26) as f64;
/// A tight run halves the study's step this often.
const TIGHT_HALVINGS: u32 = 3;
/// A step is halved at most this often to fit in a period.
const MAX_FITTING_HALVINGS: f64 = 10.0;

#[derive(Clone, Debug)]
pub struct WhiteNoise {
    pub symbol: Expr,
    /// A hidden input between 0 and 1, whose digits are the trajectory's key.
    pub key: Expr,
    /// The position of ξ in the state, once [`Problem::carry_noise`] has put it there. Its slope comes next.
    pub position: usize,
    /// How fast a unit of it moves each component, for those that it does move. The fixed inputs are folded in.
    pub gains: ExprMap<Expr>,
    /// Whether white noise moves those gains in turn.
    is_multiplicative: bool,
}

impl WhiteNoise {
    pub fn new(symbol: Expr, key: Expr) -> Self {
        Self { symbol, key, position: 0, gains: ExprMap::default(), is_multiplicative: false }
    }

    /// The factor on its slope within a step. The stages would err more over the slope of a multiplicative noise than
    /// they would gain from it, so that noise is level.
    pub fn area_weight(&self, method: Method) -> f64 {
        match method {
            _ if self.is_multiplicative => 0.0,
            Method::Explicit(tableau) => tableau.area_weight(),
            Method::Map => 0.0,
            Method::Symplectic(_) | Method::Rosenbrock(_) => unreachable!("these are refused with noise"),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Noise {
    /// In order of name. The first also gives the bridges their key.
    pub sources: Vec<WhiteNoise>,
}

impl Noise {
    pub fn is_empty(&self) -> bool {
        self.sources.is_empty()
    }

    /// Whether white noise moves `e` directly, so that its path has no slope. It does a velocity, but not a position.
    pub fn is_rough(&self, g: &Graph, e: Expr) -> bool {
        let is_moved = |symbol: &Expr| self.sources.iter().any(|source| source.gains.contains_key(symbol));
        !self.is_empty() && g.symbols_in(&[e]).iter().any(is_moved)
    }
}

impl Solver {
    /// Halves a fixed step this often, on the same noise paths.
    pub fn halve_step(&mut self, g: &Graph, halvings: u32) {
        if let Stepping::Fixed { dt } = &mut self.stepping {
            *dt = g.scale(0.5f64.powi(halvings as i32), *dt);
            self.halvings += halvings;
            self.max_steps = self.max_steps.map(|steps| steps.saturating_mul(1 << halvings));
        }
    }
}

impl Schedule {
    /// The number of a last step that is cut short, counting from 0; otherwise a number that no step has.
    pub fn short_step(&self) -> f64 {
        snapped(self.duration / self.step).floor()
    }

    /// The factor on the noise in that step. A part of a parabola has less variance than the Wiener process there.
    pub fn short_step_factor(&self, area_weight: f64) -> f64 {
        let s = snapped(self.duration / self.step).fract();
        if s == 0.0 { 1.0 } else { (s + 3.0 * s * (area_weight * (1.0 - s)).powi(2)).sqrt().recip() }
    }
}

impl Problem {
    /// Adds each white noise and its slope to the state. A twin must have been added before, since it follows the system's own components.
    pub fn carry_noise(&mut self) {
        let g = &*self.graph.clone();
        let zero = g.number(0.0);
        if self.noise.is_empty() {
            return;
        }
        let motion = self.ode.motion(g).clone();
        let mut system = self.ode.system().clone();
        system.rates = motion.first_order_rates(&system.rates);
        for k in 0..self.noise.sources.len() {
            let symbol = self.noise.sources[k].symbol;
            if self.is_map() {
                // Its noise is one number for each iteration. It makes nothing rough, and its slope stays zero.
                self.noise.sources[k].position = self.ode.add_component(g, symbol, zero);
                self.ode.add_component(g, g.symbol("no_slope"), zero);
                continue;
            }
            let gains = system.noise_gains(g, &motion.accelerations, symbol);
            let moved: Vec<Expr> =
                self.ode.components().into_iter().filter(|e| gains.contains_key(e)).collect();
            let unfolded: Vec<Expr> = moved.iter().map(|e| gains[e]).collect();
            let folded = g.substitute_all(&unfolded, &self.ensemble.fixed);

            let slope = g.symbol(&format!("{}_change", g.name(symbol).unwrap_or_default()));
            let position = self.ode.add_component(g, symbol, zero);
            self.ode.add_component(g, slope, zero);
            self.ode.set_rate(position, slope);
            let source = &mut self.noise.sources[k];
            source.position = position;
            source.gains = moved.into_iter().zip(folded).filter(|&(_, gain)| !g.is_zero(gain)).collect();
        }
        for k in 0..self.noise.sources.len() {
            let is_rough = self.noise.sources[k].gains.values().any(|&gain| self.noise.is_rough(g, gain));
            self.noise.sources[k].is_multiplicative = is_rough;
        }
    }

    /// Whether white noise moves the surface of the event at this position.
    pub fn is_rough_event(&self, event: usize) -> bool {
        match self.events[event].trigger {
            Trigger::When(watched) | Trigger::Crossing { value: watched, .. } => {
                self.noise.is_rough(&self.graph, self.fold(watched))
            }
            Trigger::Every(_) | Trigger::Switch(_) | Trigger::Jump(_) => false,
        }
    }

    /// A rough path that meets a surface meets it infinitely often, unless the first hit changes something.
    pub fn has_endless_hits(&self, event: usize) -> bool {
        let own = self.ode.layout().own();
        let sets_state = self.events[event].set.iter().any(|(k, _)| own.contains(k));
        !self.noise.is_empty() && !sets_state && self.is_rough_event(event)
    }

    /// Whether an event's `set` moves a rough quantity from its threshold to that same threshold, as a mirror does. It is
    /// tried at one point of the threshold, which Newton's method finds from an arbitrary state.
    pub fn sets_onto_rough_threshold(&self, event: usize) -> bool {
        let g = &*self.graph;
        let margin = match self.events[event].trigger {
            Trigger::When(condition) => super::margin_of(g, self.fold(condition)),
            Trigger::Crossing { value, modulo: None, .. } => self.fold(value),
            _ => return false,
        };
        let components = self.ode.components();
        let set = self.events[event].set.iter().map(|&(k, value)| (components[k], self.fold(value)));
        let set: ExprMap<Expr> = set.collect();
        let symbols = g.symbols_in(&[margin]);
        let Some(&moved) = symbols.iter().find(|&&e| set.contains_key(&e) && self.noise.is_rough(g, e))
        else {
            return false;
        };
        let after = g.substitute(margin, &set);
        let roots = [margin, g.partial(margin, moved), after, g.size_of_terms(after, false)];
        let others = g.symbols_in(&roots);
        let unknown = others.iter().position(|&e| e == moved).expect("the margin holds it");
        let mut point: Vec<f64> = (0..others.len()).map(|k| 0.3 + 0.07 * k as f64).collect();
        let mut evaluator = Evaluator::new(g, &others, &roots);
        for _ in 0..100 {
            evaluator.evaluate(&point);
            point[unknown] -= evaluator.output(0) / evaluator.output(1);
        }
        evaluator.evaluate(&point);
        evaluator.output(2).abs() <= 1e-12 * evaluator.output(3)
    }

    /// Whether a rough crossing has a `direction`, and may not start on the side that it leads away from.
    pub fn has_doubtful_direction(&self, event: usize) -> bool {
        let Trigger::Crossing { value, direction, .. } = self.events[event].trigger else { return false };
        if direction == Direction::Both || !self.is_rough_event(event) {
            return false;
        }
        let start = self.graph.value(self.fold(self.started(&[value])[0]));
        !start.is_some_and(|start| if direction == Direction::Up { start < 0.0 } else { start > 0.0 })
    }

    /// Whether the measure at this position is the `max` or the `min` of a rough quantity.
    pub fn is_rough_extreme(&self, measure: usize) -> bool {
        let measure = &self.measures[measure];
        measure.reduction.is_extreme() && self.noise.is_rough(&self.graph, self.fold(measure.expr))
    }

    /// A bridge between two points of the smooth path lacks the variance of those points. So if there are bridges, the
    /// step is halved until no fixed period or gap in a signal is shorter. Those would cut it as finely anyway.
    pub fn fit_noise_steps_in_periods(&mut self) {
        let g = &*self.graph.clone();
        let Stepping::Fixed { dt } = self.solver.stepping else { return };
        if self.noise.is_empty() {
            return;
        }
        let has_bridges = (0..self.events.len()).any(|k| self.is_rough_event(k))
            || (0..self.measures.len()).any(|k| self.is_rough_extreme(k));
        let periods_in_step = self.events.iter().filter_map(|event| match event.trigger {
            Trigger::Every(period) => g.value(self.fold(g.div(dt, period))),
            _ => None,
        });
        let samples_in_step =
            self.recordings.iter().filter_map(|signal| Some(g.value(self.fold(dt))? / signal.spacing));
        let most = snapped(periods_in_step.chain(samples_in_step).fold(1.0, f64::max));
        let halvings = most.log2().ceil().min(MAX_FITTING_HALVINGS);
        if has_bridges && halvings > 0.0 {
            self.solver.halve_step(g, halvings as u32);
        }
    }

    /// Makes this a tight run on the same noise paths. `steps` is the most that any trajectory took before.
    pub fn refine_noise(&mut self, steps: f64) {
        let room = (f64::from(MAX_STEPS) / steps.max(1.0)).log2().floor().max(0.0) as u32;
        self.solver.method = Method::FOR_NOISE[0];
        self.solver.halve_step(&self.graph, TIGHT_HALVINGS.min(room));
    }

    /// With noise, the least whole number of steps that covers a duration, as a duration. Only at the ends of steps
    /// does a finer run have the same path.
    pub fn in_whole_noise_steps(&self, duration: Expr) -> Expr {
        let g = &*self.graph;
        let (Stepping::Fixed { dt }, false) = (&self.solver.stepping, self.noise.is_empty()) else {
            return duration;
        };
        let steps = g.ceil(g.div(duration, *dt));
        g.mul(g.binary(Binary::Max, steps, g.number(1.0)), *dt)
    }
}

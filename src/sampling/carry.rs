//! An axis along which each trajectory starts where the one before ended.
//!
//! The trajectories that differ only along that axis are a *chain*. The start of each state component is an input, which only
//! running the chain can fill in. `ensemble/chains.rs` does that.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Ensemble, Inputs, Source, Varied};
use crate::expr::{Binary, Expr, ExprMap, Graph};

/// Its multiples, less their whole parts, stay as far apart as any can.
const GOLDEN: f64 = 0.618_033_988_749_895;

#[derive(Clone, Debug)]
pub struct Carry {
    /// The position of the axis.
    pub axis: usize,
    /// The starts that some trajectories had in a run, by index. With them, those trajectories run again without their chains.
    pub known: Option<Arc<BTreeMap<u64, Vec<f64>>>>,
}

impl Ensemble {
    /// Makes `starts`, the symbols for the state's components at the start, carried inputs. A start that is itself swept, drawn
    /// or in a table tells chains apart, so it stays as the input `NAME_first`. `shifts` has the name of each input that is
    /// differentiated by, and the symbol that shifts it.
    pub fn carry_along(&mut self, g: &Graph, axis: usize, starts: &[Expr], shifts: &[(String, Expr)]) {
        let mut firsts = ExprMap::default();
        let mut formulas = self.fixed.clone();
        for input in self.varied.iter_mut().filter(|input| starts.contains(&input.symbol)) {
            if let Source::Derived(formula) = input.source {
                formulas.insert(input.symbol, formula);
                continue;
            }
            input.name = format!("{}_first", input.name.strip_suffix("_start").unwrap_or(&input.name));
            let first = g.symbol(&input.name);
            firsts.insert(std::mem::replace(&mut input.symbol, first), first);
            if let Source::Axis(k) = input.source {
                self.axes[k].name.clone_from(&input.name);
            }
        }
        self.varied.retain(|input| !starts.contains(&input.symbol));
        for (component, &symbol) in starts.iter().enumerate() {
            let first = g.substitute(formulas.get(&symbol).copied().unwrap_or(symbol), &firsts);
            let name = g.name(symbol).unwrap_or_default();
            self.varied.push(Varied {
                name,
                symbol,
                source: Source::Carried { component, first },
                is_shown: true,
            });
            self.fixed.remove(&symbol);
            self.unshifted.remove(&symbol);
        }
        let firsts: Vec<(Expr, Expr)> =
            self.carried().map(|(k, _, first)| (self.varied[k].symbol, first)).collect();
        for (input, shift) in shifts {
            self.carry_slopes(g, input, *shift, &firsts);
        }
        self.carry = Some(Carry { axis, known: None });
    }

    /// The points in a chain. With no carry, each trajectory is a chain of its own.
    pub fn chain_length(&self) -> u64 {
        self.carry.as_ref().map_or(1, |carry| self.axes[carry.axis].points())
    }

    /// The sources that `roots` depend on, through any derived inputs.
    pub fn sources_of(&self, g: &Graph, roots: &[Expr]) -> impl Iterator<Item = &Source> {
        let formulas = self.derived().map(|(k, e)| (self.varied[k].symbol, e)).collect();
        let used = g.symbols_in(&g.substitute_all(roots, &formulas));
        self.varied.iter().filter(move |input| used.contains(&input.symbol)).map(|input| &input.source)
    }

    /// A key for noise that differs from point to point. A start that a path has made must not meet that same path again.
    pub(super) fn renewed_along_chain(&mut self, g: &Graph, name: &str, key: Expr) -> Expr {
        let Some(carry) = &self.carry else { return key };
        let point = g.symbol("point");
        let source = Source::Point(carry.axis);
        self.varied.push(Varied { name: "point".to_owned(), symbol: point, source, is_shown: false });
        let fraction = |e: Expr| g.binary(Binary::Mod, e, g.number(1.0));
        self.precompute(
            g,
            &format!("{name}_of_point"),
            fraction(g.add(key, fraction(g.scale(GOLDEN, point)))),
        )
    }

    /// For each carried start, in the state's order: its position among the inputs, its component, and its first value.
    fn carried(&self) -> impl Iterator<Item = (usize, usize, Expr)> {
        self.varied.iter().enumerate().filter_map(|(k, input)| match input.source {
            Source::Carried { component, first } => Some((k, component, first)),
            _ => None,
        })
    }

    pub(super) fn fill_carried(&self, g: &Graph, indices: &[u64], columns: &mut [&mut [f64]]) {
        let Some(carry) = &self.carry else { return };
        let firsts: Vec<Expr> = self.carried().map(|(_, _, first)| first).collect();
        let firsts = self.evaluate_over(g, &firsts, columns, indices.len());
        for ((k, component, _), first) in self.carried().zip(firsts) {
            for (row, index) in indices.iter().enumerate() {
                let known = carry.known.as_ref().and_then(|known| known.get(index));
                columns[k][row] = known.map_or(first[row], |start| start[component]);
            }
        }
    }

    /// Gives each trajectory its start, if one is carried over. A problem that has been stripped of its columns hands on no
    /// derivatives.
    pub fn set_starts<'s>(
        &self,
        g: &Graph,
        inputs: &mut Inputs,
        start_of: impl Fn(usize) -> Option<&'s [f64]>,
    ) {
        for (k, component, _) in self.carried() {
            for (row, value) in inputs.columns[k].iter_mut().enumerate() {
                *value =
                    start_of(row).map_or(*value, |start| start.get(component).copied().unwrap_or(f64::NAN));
            }
        }
        self.follow_starts(g, inputs);
    }

    /// Works out again the hidden inputs, such as a twin's start, after the carried starts have changed.
    pub fn follow_starts(&self, g: &Graph, inputs: &mut Inputs) {
        if self.carry.is_none() {
            return;
        }
        let (positions, roots): (Vec<usize>, Vec<Expr>) =
            self.derived().filter(|&(k, _)| !self.varied[k].is_shown).unzip();
        for (k, column) in positions.into_iter().zip(self.evaluate_all(g, &roots, inputs)) {
            inputs.columns[k] = column;
        }
    }

    /// Notes the starts that trajectories had in a run. Each comes as its index and its inputs.
    pub fn know_starts(&mut self, rows: impl IntoIterator<Item = (u64, Vec<f64>)>) {
        let positions: Vec<usize> = self.carried().map(|(k, ..)| k).collect();
        if let Some(carry) = &mut self.carry {
            let start_in = |inputs: Vec<f64>| positions.iter().map(|&k| inputs[k]).collect();
            carry.known =
                Some(Arc::new(rows.into_iter().map(|(index, inputs)| (index, start_in(inputs))).collect()));
        }
    }
}

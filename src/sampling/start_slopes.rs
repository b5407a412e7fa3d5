//! The derivatives of carried starts. A point's start is the end of the one before, so its derivatives are carried over too.

use super::{Ensemble, Source, Varied};
use crate::expr::{Expr, ExprMap, ExprSet, Graph};

/// How the carried starts change with one input that is differentiated by.
#[derive(Clone, Debug)]
pub struct StartSlopes {
    input: String,
    shift: Expr,
    /// The inputs `d_x_start_d_INPUT`. They are no numbers after an end that has no derivative.
    carried: Vec<Expr>,
    /// Whether they all are numbers.
    is_known: Expr,
    /// The change of each start. It is zero in place of no number, so that the motion goes on.
    changes: ExprMap<Expr>,
}

impl Ensemble {
    /// Adds a carried input for the derivative of each carried start by `input`, which `shift` moves. `starts` has each
    /// start's symbol and its first value.
    pub(super) fn carry_slopes(&mut self, g: &Graph, input: &str, shift: Expr, starts: &[(Expr, Expr)]) {
        let (symbols, firsts): (Vec<Expr>, Vec<Expr>) = starts.iter().copied().unzip();
        // A swept start is its own shift, and stays as its chain's first value.
        let moved = symbols.iter().position(|&symbol| symbol == shift).map_or(shift, |k| firsts[k]);
        let offset = starts.len() * (1 + self.start_slopes.len());
        let mut carried = Vec::new();
        let mut changes = ExprMap::default();
        let mut all_finite = g.number(1.0);
        for (k, first) in g.partials(&firsts, moved).into_iter().enumerate() {
            let name = format!("d_{}_d_{input}", g.name(symbols[k]).unwrap_or_default());
            let symbol = g.symbol(&name);
            let is_finite = g.less(g.abs(symbol), g.number(f64::MAX));
            let or_zero = g.select(is_finite, symbol, g.number(0.0));
            changes.insert(symbols[k], self.add_hidden(g, &format!("{name}_or_zero"), or_zero));
            all_finite = g.and(all_finite, is_finite);
            let source = Source::Carried { component: offset + k, first };
            self.varied.push(Varied { name, symbol, source, is_shown: true });
            carried.push(symbol);
        }
        let is_known = self.add_hidden(g, &format!("has_slopes_by_{input}"), all_finite);
        self.start_slopes.push(StartSlopes { input: input.to_owned(), shift, carried, is_known, changes });
    }

    fn add_hidden(&mut self, g: &Graph, name: &str, formula: Expr) -> Expr {
        let symbol = g.symbol(name);
        let source = Source::Derived(formula);
        self.varied.push(Varied { name: name.to_owned(), symbol, source, is_shown: false });
        symbol
    }

    /// The inputs that are derivatives of carried starts. A trajectory can start even if they are no numbers.
    pub fn carried_slopes(&self) -> ExprSet {
        self.start_slopes.iter().flat_map(|slopes| slopes.carried.iter().copied()).collect()
    }

    /// How each carried start changes with `shift`.
    pub(super) fn start_changes(&self, shift: Expr) -> ExprMap<Expr> {
        let slopes = self.start_slopes.iter().find(|slopes| slopes.shift == shift);
        slopes.map(|slopes| slopes.changes.clone()).unwrap_or_default()
    }

    /// A derivative by `input`, or no number if the carried start has none.
    pub fn if_start_has_slopes(&self, g: &Graph, input: &str, derivative: Expr) -> Expr {
        match self.start_slopes.iter().find(|slopes| slopes.input == input) {
            Some(slopes) => g.select(g.is_nonzero(slopes.is_known), derivative, g.number(f64::NAN)),
            None => derivative,
        }
    }
}

//! The values that a study gives its inputs, before it is run.

use super::Study;
use crate::error::{Error, Result};
use crate::expr::{Expr, Graph, normalize};
use crate::hint::Hint;
use crate::sampling::{Ensemble, Source, spread};

/// The most values that are worked out for one input, unless the ensemble's table has more rows.
const MAX_VALUES: usize = 1 << 20;
/// The trajectories whose inputs are in memory at a time.
const BATCH: usize = 1 << 16;
/// The chance that any of an input's draws lies beyond the value that stands for its tail.
const TAIL_RISK: f64 = 0.01;

impl Study {
    /// The names of its parameters, its starts (as `x_start`), the definitions that use only those, its signals, and `t`.
    pub fn input_names(&self) -> Vec<String> {
        let mut names: Vec<String> = self.named_inputs().into_iter().map(|(name, _)| name).collect();
        names.extend(self.0.signal_values.iter().map(|(name, _)| name.clone()));
        names.extend(self.0.batched_signals.iter().map(|signal| signal.name.clone()));
        names.push("t".to_owned());
        names
    }

    /// The values that one of [`input_names`](Self::input_names) takes over the ensemble, in no set order.
    ///
    /// Where it takes more than about a million, these are a sample with the ends of its axis, or with the tails of its
    /// distribution as far as the draws may reach. A column of the table is always whole. A signal gives
    /// its samples, and `t` gives the values of `solver.start` and `solver.until`.
    ///
    /// ```
    /// use lagrangia::{Study, Value};
    ///
    /// let fall = Study::builder().coordinates(["y"]).lagrangian("y'^2/2 - g*y").until(1);
    /// let study = fall.parameter("g", Value::rows(vec![1.0, 2.0])).initial("y", "3*g").build()?;
    /// assert_eq!(study.input_values("y_start")?, [3.0, 6.0]);
    /// # Ok::<(), lagrangia::Error>(())
    /// ```
    pub fn input_values(&self, name: &str) -> Result<Vec<f64>> {
        let name = normalize(name);
        let problem = &self.0.problem;
        let values_of = |input| values(&problem.graph, &problem.ensemble, input);
        if name == "t" {
            return Ok([problem.solver.start, problem.solver.until].map(values_of).concat());
        }
        if let Some((_, samples)) = self.0.signal_values.iter().find(|(known, _)| *known == name) {
            return Ok(samples.clone());
        }
        if let Some(signal) = self.0.batched_signals.iter().find(|signal| signal.name == name) {
            let sequences = &signal.sequences;
            return Ok((0..sequences.count()).flat_map(|row| sequences.of_row(row)).collect());
        }
        let inputs = self.named_inputs();
        let Some(&(_, input)) = inputs.iter().find(|(known, _)| *known == name) else {
            let hint = Hint::nearest(&name, self.input_names());
            return Err(Error::Input(format!("the study has no input `{name}`{hint}")));
        };
        Ok(values_of(input))
    }

    /// The names of the functions in its `[define]`, each of which replaces a built-in function of that name.
    pub fn function_names(&self) -> Vec<String> {
        let keys = self.0.recipe.study["define"].as_object().into_iter().flat_map(|entries| entries.keys());
        keys.filter_map(|key| Some(key.split_once('(')?.0.trim().to_owned())).collect()
    }

    fn named_inputs(&self) -> Vec<(String, Expr)> {
        let g = &self.0.problem.graph;
        let ensemble = &self.0.problem.ensemble;
        let mut symbols: Vec<Expr> =
            ensemble.fixed.keys().chain(ensemble.unshifted.keys()).copied().collect();
        symbols.extend(ensemble.shown().iter().map(|input| input.symbol));
        symbols.sort_unstable();
        symbols.dedup();
        let mut inputs: Vec<_> =
            symbols.iter().filter_map(|&symbol| Some((g.name(symbol)?, symbol))).collect();
        let roots: Vec<Expr> = self.0.definitions.iter().map(|&(_, value)| value).collect();
        let others = g.symbols_in(&roots).into_iter().filter(|symbol| symbols.binary_search(symbol).is_err());
        let moving = g.dependents(&roots, &others.collect());
        inputs.extend(self.0.definitions.iter().filter(|(_, value)| !moving.contains(value)).cloned());
        inputs
    }
}

fn values(g: &Graph, ensemble: &Ensemble, input: Expr) -> Vec<f64> {
    if let Some(value) = ensemble.fixed.get(&input).and_then(|&number| g.value(number)) {
        return vec![value];
    }
    let source = ensemble.varied.iter().find(|varied| varied.symbol == input).map(|varied| &varied.source);
    if let Some(&Source::Column(k)) = source {
        return ensemble.table[k].clone();
    }
    let most = MAX_VALUES.max(ensemble.table_rows() as usize);
    let mut values = Vec::new();
    let representatives = ensemble.representatives(g, &[input]);
    let indices = if representatives.size_hint().0 <= most {
        representatives.collect()
    } else {
        if let Some(Source::Draw(distribution)) = source {
            let tail = TAIL_RISK / ensemble.draws() as f64;
            values = vec![0.0; 2];
            distribution.quantiles(&[tail, 1.0 - tail], &mut values);
        }
        let total = ensemble.trajectories();
        [vec![0, total - 1], spread(total, most)].concat()
    };
    let ensemble = narrowed(g, ensemble, input);
    for batch in indices.chunks(BATCH) {
        values.extend(ensemble.evaluate(g, input, &ensemble.inputs(g, batch.to_vec())));
    }
    values
}

/// The ensemble without the varied inputs that this one does not need.
fn narrowed(g: &Graph, ensemble: &Ensemble, input: Expr) -> Ensemble {
    let mut needed = g.symbols_in(&[input]);
    for varied in &ensemble.varied {
        if let Source::Derived(formula) | Source::Carried { first: formula, .. } = varied.source
            && needed.contains(&varied.symbol)
        {
            needed.extend(g.symbols_in(&[formula]));
        }
    }
    let mut narrowed = ensemble.clone();
    narrowed.varied.retain(|varied| needed.contains(&varied.symbol));
    narrowed
}

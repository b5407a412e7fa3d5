//! `[ensemble]`, with the axes and draws of `[parameters]` and `[initial]`: which trajectories there are.

use std::sync::Arc;

use super::inputs::{Input, InputValues};
use super::{carry, distributions, noise, sensitivity, table};
use crate::document::{ARRAY_MARK, Item};
use crate::error::Result;
use crate::expr::{Expr, ExprMap, Graph};
use crate::sampling::{
    Axis, Design, Distribution, Ensemble, MAX_TRAJECTORIES, Sampler, Source, Spacing, Varied,
};
use crate::study::defaults;
use crate::study::scope::Scope;

const KEYS: [&str; 5] = ["samples", "seed", "sampler", "correlations", "table"];
const AXIS_KEYS: [&str; 8] = ["from", "to", "points", "endpoint", "log", "values", "carry", "energy"];
const SAMPLERS: [(&str, Sampler); 3] =
    [("random", Sampler::Random), ("sobol", Sampler::Sobol), ("lhs", Sampler::LatinHypercube)];
/// Above this, two seeds as typed could be one f64.
const MAX_SEED: u64 = (1 << 53) - 1;

/// `velocity` stands for the start that an energy gives, if there is one.
pub fn read(
    scope: Scope,
    root: &Item,
    values: &InputValues,
    columns: &Arc<Vec<Vec<f64>>>,
    velocity: Expr,
) -> Result<Ensemble> {
    let g = scope.graph;
    let carried = carry::axis(root)?;
    let solved = values.by_energy.iter().map(|&(k, _)| (scope.symbols.starts[k], velocity)).collect();
    let (symbols, formulas): (Vec<Expr>, Vec<Expr>) =
        values.of.iter().map(|(&symbol, &e)| (symbol, e)).unzip();
    let formulas: ExprMap<Expr> = symbols.into_iter().zip(g.substitute_all(&formulas, &solved)).collect();
    let hidden_shifts: Vec<&(String, Expr)> =
        values.shifts.iter().filter(|(_, shift)| !values.has_input(*shift)).collect();

    // The ends of an axis and the like may use the fixed inputs, so those come first.
    let fixed = fixed_inputs(g, &formulas, &hidden_shifts);
    let scope = scope.with_ensemble(&fixed);
    let mut ensemble = Ensemble { table: columns.clone(), seed: defaults::SEED, ..fixed.clone() };
    if let Some(table) = root.get("ensemble") {
        table.allow(&KEYS)?;
        ensemble.samples = table.optional("samples", |item| scope.count(item, 1, MAX_TRAJECTORIES))?;
        if let Some(seed) = table.get("seed") {
            ensemble.seed = scope.count(seed, 0, MAX_SEED)?;
        }
        if size(&ensemble) > MAX_TRAJECTORIES as f64 {
            return Err(table.error(format!("there are more than {MAX_TRAJECTORIES} trajectories")));
        }
    }
    for &input in &values.inputs {
        if !fixed.fixed.contains_key(&input.symbol) {
            add_varied(scope, &mut ensemble, input, formulas[&input.symbol])?;
        }
    }
    for (name, shift) in hidden_shifts {
        let name = format!("{name}_shift");
        ensemble.varied.push(Varied { name, symbol: *shift, source: Source::Shift, is_shown: false });
    }
    if let Some(symbol) = values.row {
        let source = Source::Column(columns.len() - 1);
        ensemble.varied.push(Varied { name: "row".to_owned(), symbol, source, is_shown: false });
    }
    if let Some(axis) = carried.and_then(|item| ensemble.axes.iter().position(|axis| axis.name == item.name))
    {
        let shifts = carry::shifts(root, &values.shifts, scope.symbols.starts.len())?;
        ensemble.carry_along(g, axis, &scope.symbols.starts, shifts);
    }
    ensemble.varied.sort_by_key(|input| !input.is_shown);
    ensemble.design = design(scope, root, &ensemble)?;
    Ok(ensemble)
}

/// The number of trajectories so far, in f64 so that it cannot overflow.
fn size(ensemble: &Ensemble) -> f64 {
    let repeats = ensemble.samples.unwrap_or(1) as f64 * ensemble.table_rows() as f64;
    ensemble.axes.iter().fold(repeats, |size, axis| size * axis.points() as f64)
}

/// An ensemble that knows only which inputs are numbers, and which would be but for a shift.
fn fixed_inputs(g: &Graph, formulas: &ExprMap<Expr>, hidden_shifts: &[&(String, Expr)]) -> Ensemble {
    let zeros: ExprMap<Expr> = hidden_shifts.iter().map(|(_, shift)| (*shift, g.number(0.0))).collect();
    let mut ensemble = Ensemble::default();
    for (&symbol, &formula) in formulas {
        if g.value(formula).is_some() {
            ensemble.fixed.insert(symbol, formula);
        }
        if !zeros.is_empty() {
            let unshifted = g.substitute(formula, &zeros);
            if g.value(unshifted).is_some() {
                ensemble.unshifted.insert(symbol, unshifted);
            }
        }
    }
    ensemble
}

fn add_varied(scope: Scope, ensemble: &mut Ensemble, input: Input, formula: Expr) -> Result<()> {
    let Input { symbol, item } = input;
    let name = scope.graph.name(symbol).unwrap_or_default();
    let source = if let Some(k) = table::column_of(item).filter(|&k| k < ensemble.table.len()) {
        Source::Column(k)
    } else if distributions::is_random(item) || noise::is_stationary_start(item) {
        let distribution = if noise::is_stationary_start(item) {
            Distribution::STANDARD_NORMAL
        } else {
            distributions::read(scope, item)?
        };
        if ensemble.samples.is_none() {
            return Err(
                item.error("this is random, so say how many to draw: add [ensemble] with samples = 1000")
            );
        }
        Source::Draw(distribution)
    } else if formula == symbol {
        ensemble.axes.push(Axis { name: name.clone(), spacing: spacing(scope, item)? });
        let size = size(ensemble);
        let max = MAX_TRAJECTORIES as f64;
        if size > max {
            return Err(
                item.error(format!("with this axis there are {size:.3e} trajectories; the most is {max:e}"))
            );
        }
        Source::Axis(ensemble.axes.len() - 1)
    } else {
        Source::Derived(formula)
    };
    let is_shown = !ensemble.unshifted.contains_key(&symbol);
    ensemble.varied.push(Varied { name, symbol, source, is_shown });
    Ok(())
}

fn spacing(scope: Scope, item: &Item) -> Result<Spacing> {
    if item.get(ARRAY_MARK).is_some() {
        let why =
            "this stands for an array that a program gave: give it a value, or a column of `ensemble.table`";
        return Err(item.error(why));
    }
    item.allow(&[&AXIS_KEYS[..], &distributions::SHAPES].concat())?;
    if let Some(values) = item.get("values") {
        item.allow(&["values", "carry"])?;
        let listed = scope.fixed_array(values)?;
        if listed.is_empty() {
            return Err(values.expected("at least one value"));
        }
        return Ok(Spacing::Listed(listed.into()));
    }
    let example = "{ from = 0, to = 1, points = 100 }";
    let from = scope.fixed(item.require("from", example)?)?;
    let to = scope.fixed(item.require("to", example)?)?;
    let log = item.flag("log", false)?;
    let points = scope.count(item.require("points", example)?, 1, MAX_TRAJECTORIES)?;
    if log && (from.signum() != to.signum() || from == 0.0 || to == 0.0) {
        return Err(item.error("with `log`, `from` and `to` must have the same sign and not be zero"));
    }
    if !(to - from).is_finite() {
        return Err(item.error("`from` and `to` are too far apart"));
    }
    let intervals = if item.flag("endpoint", defaults::ENDPOINT)? { points - 1 } else { points };
    Ok(Spacing::Regular { from, to, points, intervals, log })
}

/// How the random inputs of `ensemble` are drawn together.
fn design(scope: Scope, root: &Item, ensemble: &Ensemble) -> Result<Design> {
    let drawn = ensemble.varied.iter().filter(|input| matches!(input.source, Source::Draw(_)));
    let drawn: Vec<String> = drawn.map(|input| input.name.clone()).collect();
    let indices = sensitivity::sobol_entries(root)?;
    if !indices.is_empty() && drawn.is_empty() {
        return Err(indices[0].error(
            "Sobol indices share a variance among random inputs, and there are none: \
             draw some, as in m = { uniform = [1, 2] }",
        ));
    }
    let Some(table) = root.get("ensemble") else { return Ok(Design::default()) };
    let sampler = table.choice_or("sampler", &SAMPLERS, defaults::SAMPLER)?;
    if sampler == Sampler::Sobol
        && (drawn.len() > Design::MAX_SOBOL_INPUTS || ensemble.draws() > Design::MAX_SOBOL_SAMPLES)
    {
        return Err(table.error(format!(
            "`sobol` serves at most {} inputs and {} samples",
            Design::MAX_SOBOL_INPUTS,
            Design::MAX_SOBOL_SAMPLES
        )));
    }
    let mut design = Design::new(sampler, drawn, !indices.is_empty());
    if let Some(item) = table.get("correlations") {
        if !indices.is_empty() {
            return Err(item.error("Sobol indices need independent inputs"));
        }
        design.mixing = Some(distributions::correlation_factor(scope, &design.names, item)?);
    }
    if design.rows() as f64 * size(ensemble) > MAX_TRAJECTORIES as f64 {
        return Err(table.error(format!(
            "with the rows that Sobol indices need, there are more than {MAX_TRAJECTORIES} trajectories"
        )));
    }
    Ok(design)
}

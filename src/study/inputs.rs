//! `[parameters]` and `[initial]`: what is fixed, what is an axis, and what follows from the axes.

use super::document::{Item, Value};
use super::names::Names;
use super::{bodies, controller, draws, sensitivity};
use crate::error::Result;
use crate::expr::{Expr, ExprMap, ExprSet};
use crate::sampling::{Axis, Ensemble, MAX_TRAJECTORIES, Source, Spacing, Varied};

/// Each parameter and start in terms of those that vary by themselves, which stand for themselves.
pub struct Values<'d> {
    document: &'d Item,
    inputs: Vec<(Expr, &'d Item)>,
    pub of: ExprMap<Expr>,
    /// In `[initial]`, a coordinate means its starting value, and `t` the starting time.
    pub at_start: ExprMap<Expr>,
    /// The state component that is given by an energy. It stands for itself until the system is known.
    pub by_energy: Option<(usize, &'d Item)>,
    /// The name of each input that is differentiated by, and the symbol that shifts it.
    pub shifts: Vec<(String, Expr)>,
}

pub fn read<'d>(names: &Names, document: &'d Item) -> Result<Values<'d>> {
    let (g, components) = (names.graph, names.state.components());
    let parameters = document.section("parameters")?.iter().map(|item| (names.symbol(&item.name), item));
    let initial = names.by_component(document.section("initial")?)?;
    let mut inputs: Vec<(Expr, &Item)> =
        parameters.chain(initial.iter().map(|&(k, item)| (names.starts[k], item))).collect();
    let mut energies = initial.iter().copied().filter(|(_, item)| item.get("energy").is_some());
    let by_energy = energies.next();
    if let Some((_, second)) = energies.next() {
        return Err(second.error("an energy can determine only one velocity"));
    }

    let mut at_start: ExprMap<Expr> = components.iter().copied().zip(names.starts.iter().copied()).collect();
    let start = document.get("solver").and_then(|solver| solver.get("start"));
    at_start.insert(names.state.time, start.map_or(Ok(g.number(0.0)), |item| names.constant(item))?);
    let not_for_parameters: ExprSet =
        names.state.moving().into_iter().chain(names.starts.iter().copied()).collect();
    let (mut values, mut pending) = (ExprMap::default(), Vec::new());
    for &(symbol, item) in &inputs {
        match item.value {
            Value::Table(_) if item.get("energy").is_some() && !names.starts.contains(&symbol) => {
                return Err(item.error("an `energy` sets a velocity in [initial]"));
            }
            Value::Table(_) => drop(values.insert(symbol, symbol)),
            Value::Array(_) => return Err(item.error("a list of values is written { values = [...] }")),
            _ if names.starts.contains(&symbol) => {
                pending.push((symbol, item, g.substitute(names.number(item)?, &at_start)))
            }
            _ => pending.push((symbol, item, names.free_of(item, &not_for_parameters)?)),
        }
    }
    let mut implied = bodies::starts(names, document.require("system", "[system]")?, &initial)?;
    if let Some(table) = document.get("controller") {
        implied.extend(controller::starts(names, table, &initial)?);
    }
    for (k, item, e) in implied {
        inputs.push((names.starts[k], item));
        pending.push((names.starts[k], item, g.substitute(e, &at_start)));
    }
    let mut shifts = Vec::new();
    let mut shifted = ExprMap::default();
    for (name, symbol, item) in sensitivity::inputs(names, document)? {
        if by_energy.is_some_and(|(k, _)| names.starts[k] == symbol) {
            return Err(
                item.error("this start follows from an energy: differentiate by the energy, as a parameter")
            );
        } else if inputs.iter().all(|&(known, _)| known != symbol) {
            inputs.push((symbol, item));
            pending.push((symbol, item, g.number(0.0)));
        }
        // An axis or a draw stands for itself already.
        let shift = if values.contains_key(&symbol) {
            symbol
        } else {
            *shifted.entry(symbol).or_insert(g.symbol("shift"))
        };
        values.insert(shift, shift);
        shifts.push((name, shift));
    }
    pending
        .iter_mut()
        .for_each(|(symbol, _, e)| *e = shifted.get(symbol).map_or(*e, |&shift| g.add(*e, shift)));
    let is_missing = |start: &&Expr| inputs.iter().all(|(symbol, _)| symbol != *start);
    values.extend(names.starts.iter().filter(is_missing).map(|&start| (start, g.number(0.0))));
    while !pending.is_empty() {
        let is_ready = |&(_, _, e): &(Expr, &Item, Expr)| {
            g.symbols_in(&[e]).iter().all(|symbol| values.contains_key(symbol))
        };
        let (ready, waiting): (Vec<_>, Vec<_>) = pending.into_iter().partition(is_ready);
        if ready.is_empty() {
            let circle: Vec<&str> = waiting.iter().map(|(_, item, _)| item.name.as_str()).collect();
            return Err(waiting[0]
                .1
                .error(format!("these values depend on each other in a circle: {}", circle.join(", "))));
        }
        for (symbol, item, e) in ready {
            let value = g.substitute(e, &values);
            if g.value(value).is_some_and(|value| !value.is_finite()) {
                return Err(item.error("this is not a finite number"));
            }
            values.insert(symbol, value);
        }
        pending = waiting;
    }
    Ok(Values { document, inputs, of: values, at_start, by_energy, shifts })
}

impl Values<'_> {
    /// Fills in `names.ensemble`, with this in place of the velocity that an energy gives.
    pub fn settle(&self, names: &mut Names, velocity: Expr) -> Result<()> {
        let g = names.graph;
        let solved = self.by_energy.iter().map(|&(k, _)| (names.starts[k], velocity)).collect();
        let (symbols, values): (Vec<Expr>, Vec<Expr>) =
            self.of.iter().map(|(&symbol, &e)| (symbol, e)).unzip();
        let values: ExprMap<Expr> = symbols.into_iter().zip(g.substitute_all(&values, &solved)).collect();
        let fixed =
            values.iter().filter(|(_, value)| g.value(**value).is_some()).map(|(&k, &v)| (k, v)).collect();
        let is_shift = |shift: &Expr| self.inputs.iter().all(|(symbol, _)| symbol != shift);
        let zeros: ExprMap<Expr> = self
            .shifts
            .iter()
            .map(|&(_, shift)| shift)
            .filter(is_shift)
            .map(|shift| (shift, g.number(0.0)))
            .collect();
        let unshifted = values
            .iter()
            .map(|(&symbol, &e)| (symbol, g.substitute(e, &zeros)))
            .filter(|&(_, e)| g.value(e).is_some());
        let unshifted = if zeros.is_empty() { ExprMap::default() } else { unshifted.collect() };
        names.ensemble =
            Ensemble { fixed, unshifted, table: names.ensemble.table.clone(), ..Ensemble::default() };

        (names.ensemble.samples, names.ensemble.seed) = draws::ensemble(names, self.document)?;
        let mut trajectories =
            names.ensemble.samples.unwrap_or(1) as f64 * names.ensemble.table_rows() as f64;
        if trajectories > MAX_TRAJECTORIES as f64 {
            return Err(self
                .document
                .require("ensemble", "")?
                .error(format!("there are more than {MAX_TRAJECTORIES} trajectories")));
        }
        for &(symbol, item) in self.inputs.iter().filter(|(symbol, _)| g.value(values[symbol]).is_none()) {
            let name = g.name(symbol).unwrap_or_default();
            let source = if let Some(&Item { value: Value::Number(k), .. }) = item.get(super::table::COLUMN)
                && (k as usize) < names.ensemble.table.len()
            {
                Source::Column(k as usize)
            } else if draws::SHAPES.iter().any(|shape| item.get(shape).is_some()) {
                let distribution = draws::distribution(names, item)?;
                if names.ensemble.samples.is_none() {
                    return Err(item.error(
                        "this is random, so say how many to draw: add [ensemble] with samples = 1000",
                    ));
                }
                Source::Draw(distribution)
            } else if values[&symbol] == symbol {
                let axis = Axis { name: name.clone(), spacing: spacing(names, item)? };
                trajectories *= axis.points() as f64;
                if trajectories > MAX_TRAJECTORIES as f64 {
                    return Err(item.error(format!(
                        "with this axis there are {trajectories:.3e} trajectories; the most is {:e}",
                        MAX_TRAJECTORIES as f64
                    )));
                }
                names.ensemble.axes.push(axis);
                Source::Axis(names.ensemble.axes.len() - 1)
            } else {
                Source::Derived(values[&symbol])
            };
            let is_shown = !names.ensemble.unshifted.contains_key(&symbol);
            names.ensemble.varied.push(Varied { name, symbol, source, is_shown });
        }
        let shifts = self.shifts.iter().filter(|(_, shift)| zeros.contains_key(shift));
        names.ensemble.varied.extend(shifts.map(|(name, symbol)| Varied {
            name: format!("{name}_shift"),
            symbol: *symbol,
            source: Source::Shift,
            is_shown: false,
        }));
        names.ensemble.varied.sort_by_key(|input| !input.is_shown);
        draws::design(names, self.document)?;
        Ok(())
    }
}

fn spacing(names: &Names, item: &Item) -> Result<Spacing> {
    if item.get(super::columns::MARK).is_some() {
        return Err(item.error(
            "this stands for an array that a program gave: give it a value, or a column of `ensemble.table`",
        ));
    }
    item.allow(
        &[&["from", "to", "points", "endpoint", "log", "values", "energy"][..], &draws::SHAPES].concat(),
    )?;
    if let Some(values) = item.get("values") {
        item.allow(&["values"])?;
        let listed: Vec<f64> =
            values.array()?.iter().map(|value| names.fixed(value)).collect::<Result<_>>()?;
        return if listed.is_empty() {
            Err(values.expected("at least one value"))
        } else {
            Ok(Spacing::Listed(listed))
        };
    }
    let part = |name| item.require(name, "{ from = 0, to = 1, points = 100 }");
    let (from, to, log) = (names.fixed(part("from")?)?, names.fixed(part("to")?)?, item.flag("log", false)?);
    let points = names.count(part("points")?, 1, MAX_TRAJECTORIES)?;
    if log && (from.signum() != to.signum() || from == 0.0 || to == 0.0) {
        return Err(item.error("with `log`, `from` and `to` must have the same sign and not be zero"));
    }
    if !(to - from).is_finite() {
        return Err(item.error("`from` and `to` are too far apart"));
    }
    Ok(Spacing::Regular {
        from,
        to,
        points,
        intervals: points - u64::from(item.flag("endpoint", true)?),
        log,
    })
}

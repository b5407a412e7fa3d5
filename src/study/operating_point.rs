//! A study's equations with some inputs left open, and a point at which to differentiate them.

use super::Study;
use super::sections::table::Tabled;
use super::stages::{Declarations, Dynamics, Inputs, OpenSignal};
use crate::document::{Files, Item};
use crate::error::{Error, Result};
use crate::expr::{Expr, ExprMap, normalize, with_large_stack};
use crate::hint::Hint;
use crate::mechanics::System;
use crate::problem::Problem;
use crate::study::scope::StateNames;

/// A parameter, a signal or a generalized force.
#[derive(Clone)]
pub struct OpenInput {
    pub name: String,
    /// The input changes one for one with this symbol.
    pub shift: Expr,
    /// In terms of the independent inputs and the time.
    value: Expr,
    /// For a signal, a symbol that changes its time derivatives and leaves its value.
    pub bend: Option<Expr>,
}

pub struct OperatingPoint {
    /// As typed: it has no switch's mode, no force law and none of the study's events.
    pub problem: Problem,
    /// In terms of the independent inputs, and with no white noise.
    pub system: System,
    pub inputs: Vec<OpenInput>,
    /// The value of every symbol.
    pub point: ExprMap<f64>,
}

impl Study {
    /// The first trajectory's start, but for what `at` gives: components of the state, `t`, parameters, signals and
    /// `force(COORDINATE)`. The last three may be `inputs`.
    pub fn operating_point(&self, inputs: &[String], at: &[(String, f64)]) -> Result<OperatingPoint> {
        let tidy = |name: &String| normalize(name.trim());
        let inputs: Vec<String> = inputs.iter().map(tidy).collect();
        let at: Vec<(String, f64)> = at.iter().map(|(name, value)| (tidy(name), *value)).collect();
        let tabled = Tabled {
            root: Item::clone(&self.tabled_root),
            columns: self.table.clone(),
            warnings: Vec::new(),
        };
        let mut files = Files { contents: self.recipe.files.clone(), ..Files::default() };
        with_large_stack(|| {
            // A fixed value may have been folded into others, so the study is read again.
            let mut declarations = Declarations::again(&self.root, tabled, &mut files)?;
            declarations.open = inputs.iter().chain(at.iter().map(|(name, _)| name)).cloned().collect();
            let read = Inputs::read(&declarations, &mut files)?;
            let mut problem = Dynamics::read(&read)?.problem;
            problem.recordings.retain(|recording| declarations.symbols.is_used(&recording.name));
            let mut opened = Opened::new(&read, problem);
            opened.move_to(&at)?;
            opened.choose(&inputs)
        })
    }
}

/// Every input that could be chosen or moved.
struct Opened<'a> {
    declarations: &'a Declarations,
    signals: &'a [OpenSignal],
    all: OperatingPoint,
}

impl<'a> Opened<'a> {
    fn new(read: &'a Inputs, problem: Problem) -> Self {
        let g = &*problem.graph;
        let declarations = read.declarations;
        let ensemble = &problem.ensemble;
        let mut values = ensemble.fixed.clone();
        values.extend(ensemble.derived().map(|(k, formula)| (ensemble.varied[k].symbol, formula)));
        values.extend(problem.ode.system().state.white_noises.iter().map(|&noise| (noise, g.number(0.0))));
        let mut system = problem.ode.system().with(g, &values);
        let mut point = problem.at_start(0);

        let mut inputs = Vec::new();
        for item in declarations.root.section("parameters").unwrap_or_default() {
            if let Some((name, shift)) = read.values.shifts.iter().find(|(name, _)| *name == item.name) {
                let value = g.substitute(declarations.symbols.parameter(item), &values);
                inputs.push(OpenInput { name: name.clone(), shift: *shift, value, bend: None });
            }
        }
        for OpenSignal { name, value, shift, bend, .. } in &read.open_signals {
            let value = g.substitute(*value, &values);
            inputs.push(OpenInput { name: name.clone(), shift: *shift, value, bend: Some(*bend) });
        }
        // In typed equations, a force has no place of its own.
        let coordinates = match system.typed_equations() {
            Some(_) => &[],
            None => declarations.symbols.state_names.generalized_coordinates(),
        };
        for (k, coordinate) in coordinates.iter().enumerate() {
            let name = format!("force({})", coordinate.name);
            let shift = g.symbol(&name);
            system.add_force(g, k, shift);
            point.insert(shift, 0.0);
            inputs.push(OpenInput { name, shift, value: shift, bend: None });
        }
        Self {
            declarations,
            signals: &read.open_signals,
            all: OperatingPoint { problem, system, inputs, point },
        }
    }

    fn state_names(&self) -> &StateNames {
        &self.declarations.symbols.state_names
    }

    fn input(&self, name: &str) -> Option<&OpenInput> {
        // A joint may be named as its file names it.
        let coordinate = name
            .strip_prefix("force(")
            .and_then(|rest| self.state_names().position(rest.strip_suffix(')')?.trim()));
        let force = coordinate.map(|k| format!("force({})", self.state_names().components[k]));
        self.all.inputs.iter().find(|input| input.name == force.as_deref().unwrap_or(name))
    }

    fn input_names(&self) -> Vec<String> {
        let sections =
            ["parameters", "signals"].map(|key| self.declarations.root.section(key).unwrap_or_default());
        let forces =
            self.all.inputs.iter().map(|input| input.name.clone()).filter(|name| name.starts_with("force("));
        sections.into_iter().flatten().map(|item| item.name.clone()).chain(forces).collect()
    }

    fn move_to(&mut self, at: &[(String, f64)]) -> Result<()> {
        let components = self.all.system.state.components();
        let time = self.all.system.state.time;
        let mut given = Vec::new();
        let mut moved = Vec::new();
        for (name, value) in at {
            if !value.is_finite() {
                return Err(Error::Input(format!("`{name}` is {value}: expected a finite number")));
            }
            let component = self.state_names().position(name).map(|k| components[k]);
            let symbol = if let Some(input) = self.input(name) {
                moved.push((input.clone(), *value));
                input.shift
            } else if let Some(symbol) = component.or((name == "t").then_some(time)) {
                self.all.point.insert(symbol, *value);
                symbol
            } else {
                let known = [self.state_names().components.clone(), self.input_names()].concat();
                let hint = Hint::nearest(name, &known).or_list("expected `t` or one of", &known);
                return Err(Error::Input(format!(
                    "`{name}` is neither part of the state nor an input{hint}"
                )));
            };
            if given.contains(&symbol) {
                return Err(Error::Input(format!("`{name}` is given twice")));
            }
            given.push(symbol);
        }
        let OperatingPoint { problem, point, .. } = &mut self.all;
        for signal in self.signals {
            point.insert(signal.instant, point[&time]);
        }
        // One parameter may follow from another, and each round settles at least one more.
        for _ in 0..moved.len() {
            for (input, wanted) in &moved {
                point.insert(input.shift, 0.0);
                let unshifted = problem.graph.values_at(&[input.value], |symbol| point[&symbol])[0];
                point.insert(input.shift, wanted - unshifted);
            }
        }
        Ok(())
    }

    fn choose(self, names: &[String]) -> Result<OperatingPoint> {
        let mut inputs: Vec<OpenInput> = Vec::new();
        for name in names {
            let Some(input) = self.input(name) else {
                let known = self.input_names();
                let force = format!("force({name})");
                let hint = if self.input(&force).is_some() {
                    Hint::suggest(&force)
                } else {
                    Hint::nearest(name, &known)
                };
                let hint = hint.or_list("expected one of", &known);
                return Err(Error::Input(format!("`{name}` is not a parameter, a signal or a force{hint}")));
            };
            if inputs.iter().any(|known| known.shift == input.shift) {
                return Err(Error::Input(format!("the input `{name}` is listed twice")));
            }
            inputs.push(input.clone());
        }
        Ok(OperatingPoint { inputs, ..self.all })
    }
}

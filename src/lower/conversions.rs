//! The conversions that start a kernel's trajectories and finish them, for the host and for a device.

use super::clock::Rule;
use super::memory::Memory;
use super::results::Results;
use super::sources::{Lists, Site, Sources};
use crate::kernel::Layout;
use crate::kernel::conversion::{Conversion, ConversionBuilder, Double};
use crate::problem::{Column, Ends, Grid, HitTimes, Problem, Status};
use crate::sampling::Inputs;

/// Whether every input is finite and meets the requirements, as `Problem::feasible` has it.
fn is_feasible<'b>(sources: &Sources<'b>) -> Double<'b> {
    let problem = sources.problem;
    let finite = problem.ensemble.varied.iter().map(|input| sources.expr(input.symbol).is_finite());
    let met =
        problem.requirements.iter().map(|requirement| sources.expr(problem.fold(requirement.margin)).ge(0.0));
    finite.chain(met).fold(sources.b.constant(1.0), Double::and)
}

/// Its outputs are the fields.
fn fill(memory: &Memory, sources: &Sources) -> Conversion {
    let mut fields = vec![sources.b.constant(0.0); memory.fields];
    for feed in &memory.feeds {
        fields[feed.field] = match &feed.rule {
            Rule::Arithmetic(e, rule) => rule(sources.expr(*e)),
            Rule::Scheduled(expr, recipe) => sources.recipe(*expr, recipe.clone()),
        };
    }
    let is_feasible = is_feasible(sources);
    fields[memory.status] = is_feasible.select(Status::Unstarted.code(), Status::Infeasible.code());
    fields[Layout::PROGRESS] = is_feasible.select(0.0, f64::from(Layout::ENDED));
    sources.b.finish(&fields)
}

pub struct HostConversions {
    fill: (Conversion, Lists),
    finish: (Conversion, Lists),
}

impl HostConversions {
    pub fn new(memory: &Memory, problem: &Problem) -> Self {
        let b = ConversionBuilder::default();
        let sources = Sources::new(&b, problem, Site::Host);
        let fill = (fill(memory, &sources), sources.into_lists());

        let sources = Sources::new(&b, problem, Site::Host);
        let results = Results::new(memory, &sources);
        let hits = (0..problem.events.len())
            .flat_map(|k| [Column::Count(k), Column::FirstHit(k), Column::LastHit(k)]);
        let columns = [Column::Time, Column::Steps]
            .into_iter()
            .chain((0..problem.ode.layout().len()).map(Column::State))
            .chain(hits)
            .chain((0..problem.measures.len()).map(Column::Measure));
        let outputs: Vec<Double> = columns.map(|column| results.column(column)).collect();
        Self { fill, finish: (b.finish(&outputs), sources.into_lists()) }
    }

    /// The fields of trajectories at their start.
    pub fn fill(&self, problem: &Problem, inputs: &Inputs) -> Vec<Vec<f64>> {
        let (conversion, lists) = &self.fill;
        conversion.evaluate(&[] as &[Vec<f64>], &lists.of_each(problem, inputs), inputs.len())
    }

    /// How trajectories ended, less their records and paths.
    pub fn finish(&self, memory: &Memory, problem: &Problem, inputs: &Inputs, fields: &[Vec<f64>]) -> Ends {
        let (conversion, lists) = &self.finish;
        let mut columns =
            conversion.evaluate(fields, &lists.of_each(problem, inputs), inputs.len()).into_iter();
        let mut next = || columns.next().expect("`new` lists the columns in this order");
        let mut status = Vec::with_capacity(inputs.len());
        let mut stopped_by = Vec::with_capacity(inputs.len());
        for alike in fields[memory.status].chunk_by(|a, b| a == b) {
            let rows = status.len()..status.len() + alike.len();
            let ending = Status::from_code(alike[0]);
            status.resize(rows.end, ending);
            match (ending, memory.stopped_by) {
                (Status::Stopped, Some(field)) => {
                    stopped_by.extend(fields[field][rows].iter().map(|&event| Some(event as u32)))
                }
                _ => stopped_by.resize(rows.end, (ending == Status::Stopped).then_some(0)),
            }
        }
        Ends {
            status,
            stopped_by,
            rejected: match memory.rejected {
                Some(field) => fields[field].iter().map(|&steps| steps as u32).collect(),
                None => vec![0; inputs.len()],
            },
            time: next(),
            steps: next(),
            state: problem.ode.starts().iter().map(|_| next()).collect(),
            events: (problem.events.iter())
                .map(|_| HitTimes { count: next(), first: next(), last: next(), records: Default::default() })
                .collect(),
            measures: problem.measures.iter().map(|_| next()).collect(),
            paths: Default::default(),
        }
    }
}

pub struct DeviceConversions {
    pub fill: Conversion,
    /// Its outputs are the status, the steps and the rejected steps; then the columns; then each grid's cell, class
    /// and value.
    pub finish: Option<Conversion>,
    pub lists: Lists,
}

impl DeviceConversions {
    /// For a run whose rows come back, and are finished on the host.
    pub fn for_rows(memory: &Memory, problem: &Problem) -> Self {
        let b = ConversionBuilder::default();
        let sources = Sources::new(&b, problem, Site::Device);
        Self { fill: fill(memory, &sources), finish: None, lists: sources.into_lists() }
    }

    pub fn for_statistics(memory: &Memory, problem: &Problem, columns: &[Column], grids: &[&Grid]) -> Self {
        let b = ConversionBuilder::default();
        let sources = Sources::new(&b, problem, Site::Device);
        let fill = fill(memory, &sources);
        let results = Results::new(memory, &sources);
        let mut outputs = vec![results.status, results.column(Column::Steps), results.rejected()];
        outputs.extend(columns.iter().map(|&column| results.counted(column)));
        outputs.extend(grids.iter().flat_map(|grid| results.in_grid(grid)));
        Self { fill, finish: Some(b.finish(&outputs)), lists: sources.into_lists() }
    }
}

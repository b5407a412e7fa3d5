//! The conversions that start a kernel's trajectories and finish them, for the host and for a device.

use super::sources::{Lists, Site, Sources};
use super::{InitialValue, Memory, Output, Results};
use crate::kernel::Layout;
use crate::kernel::conversion::{Conversion, ConversionBuilder, Double};
use crate::problem::{Column, Ends, Grid, Problem, Status};
use crate::sampling::Inputs;

/// Whether every input is finite and meets the requirements, as `Problem::feasible` has it.
fn is_feasible<'b>(sources: &Sources<'b>) -> Double<'b> {
    let problem = sources.problem;
    let finite =
        problem.required_inputs().map(|k| sources.expr(problem.ensemble.varied[k].symbol).is_finite());
    let met = problem.doubtful_margins().into_iter().map(|margin| sources.expr(margin).ge(0.0));
    finite.chain(met).fold(sources.b.constant(1.0), Double::and)
}

/// Its outputs are the fields.
fn fill(memory: &Memory, sources: &Sources) -> Conversion {
    let mut fields = vec![sources.b.constant(0.0); memory.fields];
    for (field, initial) in &memory.initial_values {
        fields[*field] = match initial {
            InitialValue::Arithmetic(expr, rule) => rule(sources.expr(*expr)),
            InitialValue::Scheduled(expr, rule) => sources.scheduled_with(*expr, rule.clone()),
        };
    }
    let is_feasible = is_feasible(sources);
    fields[memory.status] = is_feasible.select(Status::Unstarted.code(), Status::Infeasible.code());
    fields[Layout::PROGRESS] = is_feasible.select(0.0, f64::from(Layout::ENDED));
    sources.b.finish(&fields)
}

pub struct HostConversions {
    fill: Conversion,
    fill_lists: Lists,
    finish: Conversion,
    finish_lists: Lists,
    /// What each output of `finish` is.
    outputs: Vec<Output>,
}

impl HostConversions {
    pub fn new(memory: &Memory, problem: &Problem) -> Self {
        let b = ConversionBuilder::default();
        let fill_sources = Sources::new(&b, problem, Site::Host);
        let fill = fill(memory, &fill_sources);

        let sources = Sources::new(&b, problem, Site::Host);
        let results = Results::new(memory, &sources);
        let mut outputs = Vec::new();
        let mut values = Vec::new();
        for (output, rule) in memory.outputs.iter().filter(|(output, _)| *output != Output::Elapsed) {
            outputs.push(*output);
            values.push(rule(&results));
        }
        let finish = b.finish(&values);
        Self {
            fill,
            fill_lists: fill_sources.into_lists(),
            finish,
            finish_lists: sources.into_lists(),
            outputs,
        }
    }

    /// The fields of trajectories at their start.
    pub fn fill(&self, problem: &Problem, inputs: &Inputs) -> Vec<Vec<f64>> {
        self.fill.evaluate(&[] as &[Vec<f64>], &self.fill_lists.of_each(problem, inputs), inputs.len())
    }

    /// How trajectories ended, less their records and paths.
    pub fn finish(&self, memory: &Memory, problem: &Problem, inputs: &Inputs, fields: &[Vec<f64>]) -> Ends {
        let mut ends = Ends::new(problem, 0);
        ends.status.reserve(inputs.len());
        for alike in fields[memory.status].chunk_by(|a, b| a == b) {
            ends.status.resize(ends.status.len() + alike.len(), Status::from_code(alike[0]));
        }
        let columns = self.finish.evaluate(fields, &self.finish_lists.of_each(problem, inputs), inputs.len());
        for (&output, values) in self.outputs.iter().zip(columns) {
            match output {
                Output::RejectedSteps => ends.rejected = values.iter().map(|&steps| steps as u32).collect(),
                Output::Column(Column::StoppedBy) => {
                    ends.stopped_by =
                        values.iter().map(|&event| (event >= 0.0).then_some(event as u32)).collect();
                }
                Output::Column(column) => *ends.column_mut(column).expect("a numeric result") = values,
                Output::Elapsed => unreachable!("`new` leaves it out"),
            }
        }
        // A kernel that never rejects a step, or is never stopped, has no such output.
        ends.rejected.resize(inputs.len(), 0);
        ends.stopped_by.resize(inputs.len(), None);
        ends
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
        let rejected = results.output(Output::RejectedSteps).unwrap_or(b.constant(0.0));
        let mut outputs = vec![results.status, results.column(Column::Steps), rejected];
        outputs.extend(columns.iter().map(|&column| results.counted(column)));
        outputs.extend(grids.iter().flat_map(|grid| results.in_grid(grid)));
        Self { fill, finish: Some(b.finish(&outputs)), lists: sources.into_lists() }
    }
}

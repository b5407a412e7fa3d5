//! A problem goes in; a kernel comes out, with the means to fill its memory and read it back.
//!
//! A kernel is put together from parts. Each part declares its own variables in the [`Registry`], and holds only
//! parts that are made before it in [`lower`]. A feature that a study does not use folds to nothing.

mod blocks;
mod clock;
mod controllers;
mod events;
mod formulas;
mod host;
mod integrator;
mod lifecycle;
mod listed_times;
mod map_loop;
mod measures;
mod modes;
mod noise;
mod projection;
mod registry;
mod right_hand_side;
mod saver;
mod simplify;
mod state;
mod steppers;
mod time_loop;

use std::fmt::{self, Write};
use std::sync::{Arc, OnceLock};

pub use host::DeviceConversions;

use crate::error::{Error, Result};
use crate::expr::Batch;
use crate::kernel::{Builder, Kernel};
use crate::precision::Precision;
use crate::problem::{Column, Ends, Problem, Watchlist};
use crate::sampling::Inputs;
use clock::Clock;
use events::{Events, IterateEvents};
use formulas::{Formulas, Winding};
use host::{HostConversions, Memory};
use integrator::Integrator;
use lifecycle::Lifecycle;
use map_loop::MapLoop;
use measures::Measures;
use modes::Modes;
use noise::NoisePaths;
use projection::Projector;
use registry::Registry;
use right_hand_side::RightHandSide;
use saver::Saver;
use simplify::Simplified;
use state::State;
use time_loop::TimeLoop;

/// The batch that ends a kernel's data.
#[derive(Clone)]
pub struct SharedBatch {
    pub position: usize,
    pub batch: Arc<Batch>,
}

pub struct Lowered {
    pub kernel: Kernel,
    pub memory: Memory,
    pub batch: Option<SharedBatch>,
    host: HostConversions,
    digest: OnceLock<u32>,
}

impl Lowered {
    /// The fields of trajectories at their start.
    pub fn fill(&self, problem: &Problem, inputs: &Inputs) -> Vec<Vec<f64>> {
        self.host.fill(problem, inputs)
    }

    /// How trajectories ended, from their fields and their tables.
    pub fn ends(&self, problem: &Problem, inputs: &Inputs, fields: &[Vec<f64>], tables: &[f64]) -> Ends {
        let mut ends = self.host.finish(&self.memory, problem, inputs, fields);
        if !tables.is_empty() {
            self.memory.read_tables(problem, inputs, fields, tables, &mut ends);
        }
        problem.postprocess(inputs, &mut ends);
        ends
    }

    /// Tells this kernel from any other.
    pub fn digest(&self) -> u32 {
        *self.digest.get_or_init(|| {
            let mut hasher = TextHasher(crc32fast::Hasher::new());
            write!(hasher, "{:?}", self.kernel).expect("hashing cannot fail");
            hasher.0.finalize()
        })
    }
}

/// Hashes text as it is written, since that of a kernel with a batch can be too long to hold.
struct TextHasher(crc32fast::Hasher);

impl Write for TextHasher {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.update(text.as_bytes());
        Ok(())
    }
}

pub fn lower(problem: &Problem, precision: Precision) -> Result<Lowered> {
    let system = simplify::folded_system(problem, precision);
    let windings = Winding::all(problem);
    let equations = Simplified::new(problem, system, precision);

    let builder = Builder::new(precision);
    let registry = Registry::new(&builder, problem);
    let lifecycle = Lifecycle::new(&registry);
    let clock = Clock::new(&registry);
    let modes = Modes::new(&registry);
    let formulas = Formulas::new(&registry, &clock, &modes, &windings);
    let state = State::new(&registry, &clock, &windings);
    let noise = NoisePaths::new(&registry, &clock, &state);
    let measures = Measures::new(&registry, &clock, &formulas, &equations.measures);
    let rhs = RightHandSide::new(&registry, &formulas, &state, &measures, &equations);
    let watchlist = Watchlist::new(problem);
    let events = Events::new(&registry, &lifecycle, &clock, &formulas, &state, &measures, &watchlist);
    let mut phases = if problem.is_map() {
        registry.output(Column::Steps, |results| results.elapsed());
        let map_loop = MapLoop {
            lifecycle: &lifecycle,
            clock: &clock,
            rhs: &rhs,
            noise: noise.as_ref(),
            events: IterateEvents::new(&registry, &events),
            saver: Saver::new(&registry, &clock, &state),
            projector: Projector::new(&registry, &lifecycle, &formulas, &state, &equations),
        };
        map_loop.phases()
    } else {
        let integrator = Integrator {
            stepper: steppers::for_method(&registry, &lifecycle, &rhs, &equations)?,
            controller: controllers::for_solver(&registry, &lifecycle, &clock, &rhs, &events),
            clock: &clock,
            rhs: &rhs,
            noise: noise.as_ref(),
        };
        let time_loop = TimeLoop {
            b: &builder,
            lifecycle: &lifecycle,
            clock: &clock,
            state: &state,
            measures: &measures,
            events: &events,
            integrator,
            saver: Saver::new(&registry, &clock, &state),
            projector: Projector::new(&registry, &lifecycle, &formulas, &state, &equations),
        };
        time_loop.phases()
    };
    phases.insert(0, formulas.hoisting());
    let mut batch = None;
    if let (Some((position, locate)), Some(shared)) = (formulas.share_batch(), problem.graph.batch()) {
        phases.insert(0, locate);
        batch = Some(SharedBatch { position, batch: shared.clone() });
    }

    if let Some(constant) = formulas.unrepresentable_constant() {
        return Err(Error::Input(format!(
            "the equations hold the number {constant:e}, which is outside the range of {}: \
             choose units that bring it nearer 1, or use `--precision f64`",
            precision.name()
        )));
    }
    let memory = registry.finish(lifecycle.status_field());
    let host = HostConversions::new(&memory, problem);
    Ok(Lowered { kernel: builder.finish(phases), memory, batch, host, digest: OnceLock::new() })
}

#[cfg(test)]
mod tests;

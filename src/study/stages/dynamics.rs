//! The third stage: the equations of motion, their starts, and how they are integrated.

use super::{Declarations, Inputs};
use crate::error::Result;
use crate::ode::Ode;
use crate::problem::{Problem, Saturation};
use crate::report::Landmark;
use crate::study::scope::{Frames, Plant, Scope};
use crate::study::sections::controller::{self, ClosedLoop};
use crate::study::sections::system::{self, Mechanism};
use crate::study::sections::{ensemble, impulses, noise, solver, starts};

pub const SECTIONS: &[&str] = &["controller", "solver"];

pub struct Dynamics<'i> {
    pub inputs: &'i Inputs<'i>,
    /// It watches, measures and saves nothing yet. Its only event is a sampled controller's clock.
    pub problem: Problem,
    frames: Frames,
    pub plant: Plant,
    pub saturations: Vec<Saturation>,
    pub skeleton: Vec<Landmark>,
    pub warnings: Vec<String>,
}

impl<'i> Dynamics<'i> {
    pub fn read(inputs: &'i Inputs<'i>) -> Result<Self> {
        let Declarations { root, robot, symbols, precision, .. } = inputs.declarations;
        let Mechanism { mut system, stated_constraints, frames, skeleton, mut requirements, mut warnings } =
            system::read(inputs.scope(), system::table(root)?, robot.as_ref())?;
        let impulses = impulses::read(inputs.scope(), system::table(root)?, robot.as_ref())?;
        let scope = inputs.scope().with_frames(&frames);
        system::check_derivatives(scope, root, &system, stated_constraints, &inputs.values.shifts)?;

        let ensemble = match starts::velocity_from_energy(scope, &inputs.values, &system)? {
            Some((velocity, requirement)) => {
                // A carried start need not have the energy. Where one that varies has no root, it is no number, and so infeasible.
                if scope.ensemble.carry.is_none() || scope.folded_value(requirement.margin).is_some() {
                    requirements.push(requirement);
                }
                ensemble::read(scope, root, &inputs.values, &inputs.ensemble.table, velocity)?
            }
            None => inputs.ensemble.clone(),
        };
        let scope = scope.with_ensemble(&ensemble);
        let is_lenient = system::table(root)?.flag("project_starts", false)?;
        let (mut starts, on_constraints) =
            starts::projected(scope, &inputs.values, &system, stated_constraints, is_lenient);
        requirements.extend(on_constraints);
        let mut solver = solver::read(scope, solver::table(root)?, *precision, noise::cause(root).is_some())?;
        let forcing = noise::add(scope, root, &mut system, &mut starts.ensemble, &mut solver)?;
        requirements.extend(forcing.requirements);
        warnings.extend(forcing.warnings);
        let ClosedLoop { system, starts, actuators, clock, saturations, requirements: of_controller } =
            controller::close_loop(scope, root, system, starts, &solver, robot.as_ref())?;
        requirements.extend(of_controller);

        let plant = Plant::new(system.clone(), stated_constraints, actuators);
        let mut problem =
            Problem::new(symbols.graph.clone(), starts.ensemble, Ode::new(system, starts.values), solver);
        problem.ode.impulses = impulses;
        problem.noise = forcing.noise;
        problem.events.extend(clock);
        problem.requirements = requirements;
        problem.recordings = inputs.recordings.clone();
        Ok(Self { inputs, problem, frames, plant, saturations, skeleton, warnings })
    }

    pub fn scope(&self) -> Scope<'_> {
        self.inputs
            .scope()
            .with_ensemble(&self.problem.ensemble)
            .with_frames(&self.frames)
            .with_plant(&self.plant)
    }
}

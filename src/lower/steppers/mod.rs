//! One [`Stepper`] for each family of methods. The time loop and the step controllers see only the [`Step`] that it returns,
//! and two numbers of the method: the power of its error estimate, and the pieces in which a step is searched.

mod collocation;
mod explicit;
mod interpolant;
mod jacobian;
mod lu;
mod rosenbrock;

pub use interpolant::{Interpolant, Sample};

use super::lifecycle::Lifecycle;
use super::registry::Registry;
use super::right_hand_side::RightHandSide;
use super::simplify::Simplified;
use crate::error::Result;
use crate::kernel::{Term, Var};
use crate::problem::methods::Method;

pub trait Stepper<'b> {
    /// Attempts a step of this signed size from the current state, and changes no carried variable.
    fn step(&self, size: Term<'b>) -> Step<'b>;

    /// The variables that the method carries from one step to the next.
    fn carried(&self) -> &[Var<'b>] {
        &[]
    }

    /// Updates the carried variables for a step that has been accepted.
    fn accept(&self, _step: &Step<'b>) {}

    /// Renews the carried variables: at the start, and whenever the state or the equations change between steps.
    fn restart(&self) {}

    /// The slope at the current state, if the method has it without evaluating the equations.
    fn known_slope(&self) -> Option<Vec<Term<'b>>> {
        None
    }

    /// Whether steps can be taken untested, in blocks: they must always converge, and keep a NaN or an infinity.
    fn can_run_in_blocks(&self) -> bool {
        false
    }
}

/// What a method makes of one step. Vectors hold the state, and then the measures' integrals.
pub struct Step<'b> {
    /// The signed time of the step.
    pub size: Term<'b>,
    pub origin: Vec<Term<'b>>,
    pub result: Vec<Term<'b>>,
    /// `None` if the method cannot adapt its steps.
    pub error: Option<ErrorEstimate<'b>>,
    /// `None` if the slopes at the ends would cost more evaluations.
    pub slopes: Option<EndSlopes<'b>>,
    /// Whether the mass matrix was singular at some stage.
    pub singular: Term<'b>,
    /// Whether an implicit solve failed.
    pub unconverged: Term<'b>,
    /// Builds the dense output. That may evaluate the equations, so only steps that need it should reach the call.
    pub dense_output: Box<dyn Fn() -> Interpolant<'b> + 'b>,
}

/// The local error of each component.
pub struct ErrorEstimate<'b> {
    pub errors: Vec<Term<'b>>,
    /// An estimate of lower order that tempers the first, as in DOP853.
    pub cruder_errors: Option<Vec<Term<'b>>>,
    /// What rounding adds to the errors however short the step is, and so to the tolerances.
    pub rounding: Option<Vec<Term<'b>>>,
}

pub struct EndSlopes<'b> {
    pub first: Vec<Term<'b>>,
    pub last: Vec<Term<'b>>,
    /// How the motion arrives at the end. It is `last`, but that stiff equations magnify the least error in the state.
    pub arriving: Vec<Term<'b>>,
}

pub fn for_method<'b>(
    registry: &Registry<'b>,
    lifecycle: &'b Lifecycle<'b>,
    rhs: &'b RightHandSide<'b>,
    equations: &'b Simplified<'b>,
) -> Result<Box<dyn Stepper<'b> + 'b>> {
    Ok(match registry.problem.solver.method {
        Method::Explicit(tableau) => Box::new(explicit::RungeKutta::new(registry, lifecycle, rhs, tableau)),
        Method::Symplectic(method) => Box::new(collocation::GaussLegendre { rhs, equations, method }),
        Method::Rosenbrock(method) => {
            Box::new(rosenbrock::LinearlyImplicit::new(registry, lifecycle, rhs, equations, method)?)
        }
        Method::Map => unreachable!("a map has a loop of its own"),
    })
}

/// Component by component, the sum of `vectors` with these weights.
pub fn weighted_sum<'b>(weights: impl IntoIterator<Item = f64>, vectors: &[Vec<Term<'b>>]) -> Vec<Term<'b>> {
    let weights: Vec<f64> = weights.into_iter().collect();
    let component =
        |i: usize| vectors[0][i].builder().sum(weights.iter().zip(vectors).map(|(&w, vector)| vector[i] * w));
    (0..vectors[0].len()).map(component).collect()
}

/// `origin + scale * direction`
pub fn add_scaled<'b>(origin: &[Term<'b>], scale: Term<'b>, direction: &[Term<'b>]) -> Vec<Term<'b>> {
    origin.iter().zip(direction).map(|(&y, &k)| y + scale * k).collect()
}

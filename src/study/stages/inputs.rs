//! The second stage: what each trajectory is given, and which trajectories there are.

use super::Declarations;
use crate::document::{Files, NamedColumns};
use crate::error::Result;
use crate::expr::Expr;
use crate::problem::Recording;
use crate::sampling::Ensemble;
use crate::study::scope::{Scope, Signals};
use crate::study::sections::inputs::{InputValues, StatedInputs};
use crate::study::sections::signals::ReadSignals;
use crate::study::sections::{controller, ensemble, sensitivity, signals, system};

pub const SECTIONS: &[&str] = &["parameters", "signals", "initial", "ensemble"];

pub struct Inputs<'d> {
    pub declarations: &'d Declarations,
    signals: Signals,
    pub recordings: Vec<Recording>,
    pub signal_values: NamedColumns,
    /// The controller's, by coordinate. They are inputs because a start may follow from one.
    targets: Vec<Option<Expr>>,
    pub values: InputValues<'d>,
    /// A velocity that follows from an energy is zero here, since only the next stage knows the system.
    pub ensemble: Ensemble,
}

impl<'d> Inputs<'d> {
    pub fn read(declarations: &'d Declarations, files: &mut Files) -> Result<Self> {
        let root = &declarations.root;
        let scope = declarations.scope();
        let ReadSignals { signals, recordings, values: signal_values } = signals::read(scope, root, files)?;
        let scope = scope.with_signals(&signals);
        let targets =
            root.optional("controller", |table| controller::targets(scope, table))?.unwrap_or_default();
        let scope = scope.with_targets(&targets);

        let stated = StatedInputs::read(scope, root)?;
        let mut implied = system::quaternion_starts(scope, system::table(root)?, &stated.initial)?;
        if let Some(table) = root.get("controller") {
            implied.extend(controller::starts(scope, table, &stated.initial)?);
        }
        let values = stated.solve(scope, implied, sensitivity::differentiated_inputs(scope, root)?)?;
        let ensemble = ensemble::read(scope, root, &values, &declarations.table, scope.graph.number(0.0))?;
        Ok(Self { declarations, signals, recordings, signal_values, targets, values, ensemble })
    }

    pub fn scope(&self) -> Scope<'_> {
        self.declarations
            .scope()
            .with_signals(&self.signals)
            .with_targets(&self.targets)
            .with_ensemble(&self.ensemble)
    }
}

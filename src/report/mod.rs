//! What a study wants made of its results: plots, Sobol indices, a rare event, and the points of an animation.
//!
//! None of it changes the ensemble's kernel or its rows.

mod plots;

pub use plots::*;

use crate::expr::Expr;
use crate::problem::{AttractorSearch, Rare};

#[derive(Clone, Debug, Default)]
pub struct Report {
    pub plots: Vec<Plot>,
    /// The columns whose Sobol indices are wanted.
    pub sobol: Vec<Field>,
    pub rare: Option<Rare>,
    pub orbits: Option<OrbitSearch>,
    pub attractors: Option<AttractorSearch>,
    pub equilibria: Option<EquilibriumSearch>,
    pub has_fit: bool,
    /// Whether a table with a row for each cell is wanted.
    pub has_cells: bool,
    /// The points that an animation shows.
    pub skeleton: Vec<Landmark>,
}

impl Report {
    pub const RARE: &str = "rare";
    pub const ORBITS: &str = "orbits";
    pub const ORBIT_HITS: &str = "orbit_hits";
    pub const BRANCHES: &str = "branches";
    pub const BIFURCATIONS: &str = "bifurcations";
    pub const EQUILIBRIA: &str = "equilibria";
    pub const EQUILIBRIUM_BRANCHES: &str = "equilibrium_branches";
    pub const EQUILIBRIUM_BIFURCATIONS: &str = "equilibrium_bifurcations";
    pub const MANIFOLDS: &str = "manifolds";
    pub const EQUILIBRIUM_MANIFOLDS: &str = "equilibrium_manifolds";
    pub const ATTRACTORS: &str = "attractors";
    pub const FIT: &str = "fit";
    pub const RESIDUALS: &str = "residuals";

    // Tables that only pictures read, and two of their columns, whose names no input can have.
    pub const ANGLES: &str = "angles";
    pub const ORBIT_INPUTS: &str = "orbit_inputs";
    pub const ORBIT_PATHS: &str = "orbit_paths";
    pub const BRANCH_INPUTS: &str = "branch_inputs";
    pub const BRANCH_HITS: &str = "branch_hits";
    pub const EQUILIBRIUM_INPUTS: &str = "equilibrium_inputs";
    pub const EQUILIBRIUM_BRANCH_INPUTS: &str = "equilibrium_branch_inputs";
    pub const PERIOD: &str = "the period";
    pub const BIFURCATION: &str = "the bifurcation";

    pub fn carries_study(&self) -> bool {
        self.plots.iter().all(|plot| plot.carries_study)
    }

    /// The names of the tables that searches make.
    pub fn finding_names(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        if self.rare.is_some() {
            names.push(Self::RARE);
        }
        if let Some(search) = &self.orbits {
            names.extend([Self::ORBITS, Self::ORBIT_HITS]);
            if search.follow.is_some() {
                names.extend([Self::BRANCHES, Self::BIFURCATIONS]);
            }
            names.extend(search.manifolds.as_ref().map(|_| Self::MANIFOLDS));
        }
        if self.has_fit {
            names.extend([Self::FIT, Self::RESIDUALS]);
        }
        if self.attractors.is_some() {
            names.push(Self::ATTRACTORS);
        }
        if let Some(search) = &self.equilibria {
            names.push(Self::EQUILIBRIA);
            if search.follow.is_some() {
                names.extend([Self::EQUILIBRIUM_BRANCHES, Self::EQUILIBRIUM_BIFURCATIONS]);
            }
            names.extend(search.manifolds.as_ref().map(|_| Self::EQUILIBRIUM_MANIFOLDS));
        }
        names
    }
}

/// A parameter along which solutions are continued.
#[derive(Clone, Debug)]
pub struct Follow {
    pub name: String,
    /// In ascending order.
    pub range: [f64; 2],
}

/// The stable and unstable manifolds that a search grows from its saddles.
#[derive(Clone, Debug)]
pub struct ManifoldChoice {
    /// The numbers that the search's table gives the saddles, in rising order. Empty for the default.
    pub of: Vec<usize>,
    /// Of each arm, in sizes of the motion.
    pub length: f64,
}

#[derive(Clone, Debug)]
pub struct EquilibriumSearch {
    pub follow: Option<Follow>,
    pub manifolds: Option<ManifoldChoice>,
}

#[derive(Clone, Debug)]
pub struct OrbitSearch {
    /// The position of the event whose return map is searched.
    pub event: usize,
    /// The most hits in one period.
    pub up_to: usize,
    pub follow: Option<Follow>,
    pub manifolds: Option<ManifoldChoice>,
}

/// A point of the mechanism, for drawing it.
#[derive(Clone, Debug)]
pub struct Landmark {
    pub position: [Expr; 3],
    /// The earlier point that an arm's link joins it to.
    pub parent: Option<usize>,
}

//! What a study wants made of its results: plots, Sobol indices, a rare event, and the points of an animation.
//!
//! None of it changes the ensemble's kernel or its rows.

use crate::expr::Expr;
use crate::problem::{AttractorSearch, Column, Named, Rare, Statistic};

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

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Colormap {
    Viridis,
    Magma,
    Inferno,
    Plasma,
    Cividis,
}

/// A column's value over the two axes of the grid.
#[derive(Clone, Debug)]
pub struct MapPlot {
    /// The positions of the ensemble's axes that go across and up, or why there are no such two.
    /// That is an error only for a run that would draw the map.
    pub axes: Result<[usize; 2], String>,
    pub color: Column,
    pub statistic: Statistic,
    pub color_name: String,
    pub log: bool,
    pub range: Option<(f64, f64)>,
    pub colormap: Colormap,
    /// Whether the hue says which event stopped a trajectory, and `color` only how bright it is.
    pub is_basin: bool,
    /// Whether `color` is the column of `[attractors]`, whose numbers are categories.
    pub is_of_attractors: bool,
}

/// Expressions against one another along some trajectories.
#[derive(Clone, Debug)]
pub struct PathPlot {
    pub x: Named,
    pub y: Vec<Named>,
}

/// A column, with its name.
pub type Field = (String, Column);

/// What is drawn of a column at each point of the grid, under the name that the study gives it.
#[derive(Clone, Debug)]
pub struct CellField {
    pub name: String,
    pub column: Column,
    pub statistic: Statistic,
}

#[derive(Clone, Debug)]
pub enum PlotKind {
    Map(MapPlot),
    Path(PathPlot),
    /// Percentiles of an expression over the ensemble, against time.
    Band(Named),
    /// Two expressions at each recorded hit of an event.
    Hits {
        event: usize,
        x: Named,
        y: Named,
    },
    Scatter {
        x: Field,
        y: Field,
    },
    Histogram {
        x: Field,
        bins: usize,
    },
    /// Columns' means along one axis of the grid, with a line for each point of another.
    Curve {
        axis: usize,
        lines: Option<usize>,
        y: Vec<CellField>,
        /// Whether each mean has a band for its 95% interval.
        has_bands: bool,
    },
    Sobol(Field),
    /// The data, the model and the residuals of a fit.
    Fit {
        /// Positions from 0.
        recordings: Vec<usize>,
    },
    /// Branches with no data under them.
    Branches {
        x: Named,
        y: Named,
    },
}

/// What an overlay shows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Subject {
    OrbitHits,
    OrbitPaths,
    OrbitBranches,
    OrbitManifolds,
    Equilibria,
    EquilibriumBranches,
    EquilibriumManifolds,
}

/// Some of what a search found, to be drawn over a plot's data.
#[derive(Clone, Debug)]
pub struct OverlayChoice {
    pub subject: Subject,
    /// The numbers that the tables give the chosen ones, in rising order. Empty for the default.
    pub numbers: Vec<usize>,
    /// The most hits of an orbit that is drawn.
    pub up_to: usize,
}

impl OverlayChoice {
    pub fn includes(&self, number: usize, hits: usize) -> bool {
        hits <= self.up_to && (self.numbers.is_empty() || self.numbers.binary_search(&number).is_ok())
    }
}

#[derive(Clone, Debug)]
pub struct Plot {
    /// Tells its file from the others'.
    pub name: String,
    pub title: Option<String>,
    pub kind: PlotKind,
    /// Whether x and y are on logarithmic scales. A map has its own.
    pub log: [bool; 2],
    pub overlays: Vec<OverlayChoice>,
}

/// A point of the mechanism, for drawing it.
#[derive(Clone, Debug)]
pub struct Landmark {
    pub position: [Expr; 3],
    /// The earlier point that an arm's link joins it to.
    pub parent: Option<usize>,
}

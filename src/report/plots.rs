//! What a study wants drawn: each plot is one figure, of one or more panels.

use crate::expr::Expr;
use crate::problem::{Column, Named, Reduction, Statistic};

#[derive(Clone, Debug)]
pub struct Plot {
    /// Tells its file from the others'.
    pub name: String,
    pub title: Option<String>,
    /// Row by row. There is at least one.
    pub panels: Vec<PanelPlan>,
    pub columns: usize,
    pub sharing: Sharing,
    pub has_letters: bool,
    pub size: Size,
    /// Whether its file holds the study's text.
    pub carries_study: bool,
}

/// Which panels have the same limits for a quantity that they all show.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Sharing {
    #[default]
    None,
    /// Those in one column, across; and those in one row, up.
    InLine,
    All,
}

/// Lengths are in points, of 1/72 inch.
#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub width: Option<f32>,
    pub height: Option<f32>,
    pub dpi: Option<f32>,
    pub font_size: f32,
}

impl Size {
    /// For a figure whose size is stated.
    pub const DPI: f32 = 300.0;
    pub const MAX_PIXELS: f32 = 1e8;
}

impl Default for Size {
    fn default() -> Self {
        Self { width: None, height: None, dpi: None, font_size: 8.0 }
    }
}

#[derive(Clone, Debug)]
pub struct PanelPlan {
    pub title: Option<String>,
    pub kind: PlotKind,
    /// Across and up.
    pub axes: [AxisChoice; 2],
    pub color: ColorChoice,
    /// Whether a unit is as long across as up, if the study says.
    pub is_equal: Option<bool>,
    /// Whether both axes are lengths, or both angles.
    pub has_like_axes: bool,
    pub overlays: Vec<OverlayChoice>,
    pub layers: Vec<LayerPlan>,
    pub slice: Option<Slice>,
    /// Why it cannot be drawn. That is an error only for a run that would draw it.
    pub fault: Option<String>,
}

impl Plot {
    pub fn new(name: String, kind: PlotKind) -> Self {
        Self {
            name,
            title: None,
            panels: vec![PanelPlan::new(kind)],
            columns: 1,
            sharing: Sharing::InLine,
            has_letters: true,
            size: Size::default(),
            carries_study: true,
        }
    }

    /// Whether trajectories are run for it with their paths saved.
    pub fn draws_paths(&self) -> bool {
        use PlotKind::{Band, Convergence, Ensemble, Path, Space, Spectrum};
        self.panels.iter().any(|panel| {
            matches!(
                panel.kind,
                Path(_) | Space(_) | Spectrum(_) | Convergence(_) | Band(_) | Ensemble { .. }
            )
        })
    }

    /// Whether it is also a film.
    pub fn is_animated(&self) -> bool {
        matches!(self.panels[0].kind, PlotKind::Ensemble { .. })
    }
}

impl PanelPlan {
    pub fn new(kind: PlotKind) -> Self {
        Self {
            title: None,
            kind,
            axes: Default::default(),
            color: ColorChoice::default(),
            is_equal: None,
            has_like_axes: false,
            overlays: Vec::new(),
            layers: Vec::new(),
            slice: None,
            fault: None,
        }
    }
}

/// The trajectories at one point of an axis of the grid.
#[derive(Clone, Copy, Debug)]
pub struct Slice {
    pub axis: usize,
    pub point: u64,
}

/// What a study calls a quantity, in place of its formula.
#[derive(Clone, Debug, Default)]
pub struct Naming {
    pub label: Option<String>,
    pub unit: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum TickChoice {
    #[default]
    Numbers,
    /// Multiples of π, if the axis spans about a turn or a few.
    Angles,
    MultiplesOfPi,
}

#[derive(Clone, Debug, Default)]
pub struct AxisChoice {
    pub naming: Naming,
    pub log: bool,
    pub range: Option<(f64, f64)>,
    pub ticks: TickChoice,
}

#[derive(Clone, Debug, Default)]
pub struct ColorChoice {
    pub naming: Naming,
    pub colormap: Colormap,
    pub log: bool,
    pub range: Option<(f64, f64)>,
    /// The value in the middle of a diverging map.
    pub center: f64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Colormap {
    #[default]
    Viridis,
    Magma,
    Inferno,
    Plasma,
    Cividis,
    Diverging,
    Cyclic,
    /// For counts of points on white.
    Density,
    /// From white to a dark grey, to multiply hues by.
    Shade,
    /// Greys, for data under an overlay.
    Pale,
}

/// A column's value over two axes of the grid.
#[derive(Clone, Debug)]
pub struct MapPlot {
    /// The positions of the ensemble's axes that go across and up.
    pub axes: [usize; 2],
    /// What is shown along each: its input, or a formula of that.
    pub shown: [Named; 2],
    pub color: CellField,
    /// Whether the hue says which event stopped a trajectory, and `color` only how bright it is.
    pub is_basin: bool,
    /// Whether `color` is the column of `[attractors]`, whose numbers are categories.
    pub is_of_attractors: bool,
}

impl MapPlot {
    /// A longer axis is averaged down to this many cells, which bounds the memory.
    pub const MAX_CELLS: u64 = 2048;
}

/// Expressions against one another along some trajectories.
#[derive(Clone, Debug)]
pub struct PathPlot {
    pub x: Named,
    pub y: Vec<Named>,
    /// The time from which they are drawn.
    pub after: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct SpacePlot {
    pub axes: [Named; 3],
    pub z_naming: Naming,
    /// The azimuth and the elevation, in degrees.
    pub view: [f64; 2],
    pub after: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct SpectrumPlot {
    pub y: Vec<Named>,
    pub after: Option<Expr>,
    /// The frequency that counts as 1.
    pub unit: Option<Named>,
    /// The axis of the grid that lies across, if each spectrum is a column of a map.
    pub along: Option<usize>,
}

/// A column as it would be if the run ended at each time.
#[derive(Clone, Debug)]
pub struct Running {
    pub field: Field,
    /// What `reduction` accumulates along the path.
    pub expr: Expr,
    pub reduction: Reduction,
    pub after: Option<Expr>,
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

/// What colours a point.
#[derive(Clone, Debug)]
pub enum Tint {
    /// At the point itself.
    Formula(Named),
    /// Of its trajectory.
    Column(Field),
}

/// The hits that an event records.
#[derive(Clone, Debug)]
pub struct HitSource {
    pub event: usize,
    pub color: Option<Tint>,
    /// What tells a reader when they are: words, a formula and more words.
    pub condition: [String; 3],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ErrorStyle {
    Bands,
    Bars,
}

#[derive(Clone, Debug)]
pub enum Levels {
    /// About this many, at round values.
    Count(usize),
    Listed(Vec<f64>),
}

#[derive(Clone, Debug)]
pub enum PlotKind {
    Map(MapPlot),
    Path(PathPlot),
    Space(SpacePlot),
    Spectrum(SpectrumPlot),
    Convergence(Vec<Running>),
    /// Percentiles of an expression over the ensemble, against time.
    Band(Named),
    /// Two expressions at each recorded hit of an event.
    Hits {
        source: HitSource,
        x: Named,
        y: Named,
    },
    /// An expression at each hit, against the same `lag` hits earlier.
    Return {
        source: HitSource,
        y: Named,
        lag: usize,
    },
    Scatter {
        x: Field,
        y: Field,
        color: Option<Field>,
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
        /// How each mean shows its 95% interval, if it does.
        errors: Option<ErrorStyle>,
    },
    /// Where many trajectories are at each time.
    Ensemble {
        x: Named,
        y: Named,
        /// It is evaluated at the start.
        color: Option<Named>,
    },
    Contour {
        x: Named,
        y: Named,
        /// The formula's text.
        name: String,
        formula: PlaneFormula,
        levels: Levels,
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
    /// A map of this column, which the grid does not allow. The panel's `fault` says why.
    Impossible(String),
}

/// A function of what a panel has across and up, and of nothing else.
#[derive(Clone, Copy, Debug)]
pub struct PlaneFormula {
    pub expr: Expr,
    pub variables: [Expr; 2],
}

#[derive(Clone, Debug)]
pub enum LayerShape {
    Contour {
        formula: PlaneFormula,
        levels: Vec<f64>,
    },
    /// The formula gives the value along this side, from that along the other.
    Curve {
        side: usize,
        formula: PlaneFormula,
    },
    Points {
        /// Across and up. NaN is a gap.
        values: [Vec<f64>; 2],
        /// Half the length of each point's bar, if there are bars.
        errors: [Vec<f64>; 2],
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LayerStyle {
    Solid,
    Dashed,
    Dots,
    Circles,
}

/// What a study draws over a panel's data.
#[derive(Clone, Debug)]
pub struct LayerPlan {
    pub shape: LayerShape,
    pub label: Option<String>,
    pub style: LayerStyle,
    pub color: [u8; 3],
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

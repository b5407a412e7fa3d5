//! The pictures that a study asks for.

use super::{Column, Named};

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
    pub color_name: String,
    pub log: bool,
    pub range: Option<(f64, f64)>,
    pub colormap: Colormap,
}

/// Expressions against one another along some trajectories.
#[derive(Clone, Debug)]
pub struct PathPlot {
    pub x: Named,
    pub y: Vec<Named>,
}

#[derive(Clone, Debug)]
pub enum PlotKind {
    Map(MapPlot),
    Path(PathPlot),
}

#[derive(Clone, Debug)]
pub struct Plot {
    /// Tells its file from the others'.
    pub name: String,
    pub title: Option<String>,
    pub kind: PlotKind,
}
